//! Keeps open scopes off the thread: a future's while it is not being polled, and all of them during a callback.
//!
//! Between polls the thread must be as it was, so those frames are lifted off the stack and stored in
//! the future. The next poll puts them back, perhaps on another thread.

use super::compact::can_lift;
use super::frame::{Frame, FrameId};
use super::stack::{Cleanup, Stack, with_stack};
use crate::driver::driver;
use crate::error::{Error, Result};
use crate::sync::Lock;
use std::collections::BTreeSet;

/// The suspended frames whose guards are alive. A guard can leave its future and be dropped while the
/// future is suspended. It cannot reach its frame then, so it removes the frame's id from here.
static STILL_OPEN: Lock<BTreeSet<FrameId>> = Lock::new(BTreeSet::new());

/// Notes that a suspended frame is not to be put back, and says whether it was still open.
pub(super) fn forget_frame(id: FrameId) -> bool {
    STILL_OPEN.lock().is_ok_and(|mut open| open.remove(&id))
}

/// Scopes that are open but off the stack, innermost first.
#[derive(Default)]
pub(super) struct SuspendedScopes(Vec<Frame>);

impl SuspendedScopes {
    /// Leaves scopes for as long as `should_lift` says so of the innermost, and keeps those that are still open.
    pub fn suspend_while(&mut self, should_lift: impl Fn(&Stack, &Frame) -> bool) {
        let mut cleanup = Cleanup::default();
        let lifted = with_stack(|stack| stack.lift(&mut cleanup, should_lift));
        if !lifted.is_empty()
            && let Ok(mut open) = STILL_OPEN.lock()
        {
            open.extend(lifted.iter().map(|frame| frame.id));
        }
        self.0.extend(lifted);
    }

    pub fn resume(&mut self) {
        let mut cleanup = Cleanup::default();
        while let Some(frame) = self.0.pop() {
            let is_still_open = forget_frame(frame.id);
            if is_still_open {
                with_stack(|stack| stack.put_back(&mut cleanup, frame));
            } else {
                cleanup.frames.push(frame);
            }
        }
    }
}

impl Drop for SuspendedScopes {
    fn drop(&mut self) {
        for frame in &self.0 {
            forget_frame(frame.id);
        }
    }
}

/// Runs a callback outside all of this thread's scopes, with the context current that the thread had before the
/// outermost of them, or none. The scopes are entered again afterwards, after a panic too.
///
/// A library calls its user's code through this, so that the user does not find the library's context current.
///
/// ```
/// # cuscope::sim::install()?;
/// use cuscope::{Context, outside_scopes};
///
/// let gpu = Context::primary(0)?;
/// let _scope = gpu.enter()?;
/// assert_eq!(outside_scopes(Context::current)?, None);
/// assert_eq!(Context::current(), Some(gpu));
/// # Ok::<(), cuscope::Error>(())
/// ```
///
/// # Errors
/// If another library has made a context current inside one of the scopes, since that could not be put back.
/// The callback is not run then.
pub fn outside_scopes<T>(callback: impl FnOnce() -> T) -> Result<T> {
    let has_frames = || with_stack(|stack| stack.frames.len() > 0);
    if has_frames() {
        // In a host callback or a forked child, this names the cause.
        driver()?.current_context()?;
    }
    let mut ours = SuspendedScopes::default();
    ours.suspend_while(can_lift);
    if has_frames() {
        ours.resume();
        return Err(Error::invalid(
            "cannot leave the scopes, since another library has made a context current inside them: pop that context first",
        ));
    }
    let _resume = scopeguard::guard(ours, |mut ours| {
        // A guard that has left the callback is the newest, so its scope goes on top.
        let mut newer = SuspendedScopes::default();
        newer.suspend_while(|_, _| true);
        ours.resume();
        newer.resume();
    });
    Ok(callback())
}
