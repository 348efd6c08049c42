//! Keeps a future's open scopes while it is not being polled.
//!
//! Between polls the thread must be as it was, so those frames are lifted off the stack and stored in
//! the future. The next poll puts them back, perhaps on another thread.

use super::frame::{Frame, FrameId};
use super::stack::{Cleanup, with_stack};
use crate::sync::Lock;
use std::collections::BTreeSet;

/// The suspended frames whose guards are alive. A guard can leave its future and be dropped while the
/// future is suspended. It cannot reach its frame then, so it removes the frame's id from here.
static STILL_OPEN: Lock<BTreeSet<FrameId>> = Lock::new(BTreeSet::new());

/// Notes that a suspended frame is not to be put back, and says whether it was still open.
pub(super) fn forget_frame(id: FrameId) -> bool {
    STILL_OPEN.lock().is_ok_and(|mut open| open.remove(&id))
}

/// The scopes that a future holds open, innermost first.
#[derive(Default)]
pub(super) struct SuspendedScopes(Vec<Frame>);

impl SuspendedScopes {
    /// Leaves the scopes that were opened after `base`, and keeps those that are still open.
    pub fn suspend_above(&mut self, base: FrameId) {
        let mut cleanup = Cleanup::default();
        let lifted = with_stack(|stack| stack.lift(&mut cleanup, |_, top| top.id != base));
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
