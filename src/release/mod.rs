//! The one path by which every resource is released.
//!
//! A resource says how it is released by implementing `Release`, and its public type holds it in an
//! `AutoRelease`. Dropping that calls `attempt`, which enters the resource's context and lets it try.
//! What cannot be done at once goes to a background thread, which calls `attempt` until it has ended.

mod background;
pub(crate) mod leaks;

pub use background::finish_releases;
#[cfg(feature = "nccl")]
pub(crate) use background::watch;
pub(crate) use background::{is_in_background, while_holding_hidden_handles};
pub(crate) use leaks::LeakRecord;

use crate::driver::{CaptureMode, ContextRef, Current, DevicePtr, Driver, held_driver};
use crate::error::{ContextId, Error, Result, hook};
use background::Lane;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::time::Duration;

/// Whether a release may make a call that waits for the device. It may in `close`, and in the
/// background once it has answered `MustBlock`.
///
/// Buffers never answer that. So for them `Allowed` means that the user has asked, and only then do
/// they make a call that holds up launches.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Blocking {
    Forbidden,
    Allowed,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Progress {
    Done,
    /// Queued work stands in the way. Try again later.
    Busy,
    /// The call that is left waits for the device. Try again with `Blocking::Allowed`.
    MustBlock,
}

/// A kind of resource. Its own `Drop` gives nothing back to the driver, so it leaks unless it is released.
pub(crate) trait Release: Send + Sized + 'static {
    /// What errors and the drop hook call it.
    const NAME: &'static str;

    /// The context that owns it. The resource must keep that from being destroyed.
    fn context_ref(&self) -> &ContextRef;

    /// Releases the resource if that needs no driver call, and says whether it did.
    #[inline]
    fn release_without_driver(&mut self) -> bool {
        false
    }

    /// Runs in relaxed capture mode. It is run again only after `Busy`, `MustBlock` or `Error::Capturing`.
    fn release(&mut self, current: Current<'_>, blocking: Blocking) -> Result<Progress>;

    /// Runs once at the end, after the context was left or could not be entered, unless the driver is gone.
    #[inline]
    fn after_leaving(&mut self, released: Result<()>) -> Result<()> {
        released
    }
}

/// How one attempt at a release went.
enum Outcome {
    Ended(Result<()>),
    Busy,
    MustBlock,
    /// This thread is in a host callback, or the stream is capturing. Waiting here might never end.
    Refused,
}

#[inline]
fn attempt<R: Release>(resource: &mut R, blocking: Blocking) -> Outcome {
    if resource.release_without_driver() {
        return Outcome::Ended(Ok(()));
    }
    // A copy, since the release borrows the resource mutably.
    // SAFETY: the resource keeps its context from being destroyed until `after_leaving`.
    let context = unsafe { ContextRef::new(resource.context_ref().raw(), resource.context_ref().id) };
    let released = match context.run(|current| resource.release(current, blocking)) {
        Ok(Progress::Done) => Ok(()),
        Ok(Progress::Busy) => return Outcome::Busy,
        Ok(Progress::MustBlock) => return Outcome::MustBlock,
        Err(Error::InHostCallback | Error::Capturing) => return Outcome::Refused,
        Err(error) if error.is_driver_gone() => return Outcome::Ended(Ok(())),
        Err(error) => Err(error),
    };
    Outcome::Ended(resource.after_leaving(released))
}

#[inline]
pub(crate) fn report<R: Release>(context: ContextId, released: Result<()>) {
    if let Err(error) = released {
        hook::report(R::NAME, context, error);
    }
}

/// Hands a release to a background thread.
#[cold]
fn defer<R: Release>(resource: R, blocking: Blocking) {
    let context = resource.context_ref().id;
    let lane = match blocking {
        Blocking::Forbidden => Lane::Polling(context),
        Blocking::Allowed => Lane::Blocking(context),
    };
    let mut waiting = Some(resource);
    let queued = background::add(lane, move || {
        let Some(mut resource) = waiting.take() else { return true };
        match attempt(&mut resource, blocking) {
            Outcome::Ended(released) => report::<R>(context, released),
            Outcome::MustBlock => defer(resource, Blocking::Allowed),
            Outcome::Busy | Outcome::Refused => waiting = Some(resource),
        }
        waiting.is_none()
    });
    report::<R>(context, queued);
}

/// Gives back something of a context that was reset, which the reset did not destroy.
///
/// It runs in the background, where no context is current: under the dead one the driver would refuse.
/// The hook has been told of the reset, so a failure is not reported.
pub(crate) fn after_reset(context: ContextId, release: impl Fn(&Driver) -> Result<()> + Send + 'static) {
    let _ = background::add(Lane::Polling(context), move || {
        if let Ok((driver, _hold)) = held_driver()
            && let Ok(mode) = driver.set_capture_mode(CaptureMode::RELAXED)
        {
            let _ = (release(driver), driver.set_capture_mode(mode));
        }
        true
    });
}

/// Frees pool memory of a context that was reset, if the driver promises that the reset left it allocated.
///
/// # Safety
/// The memory must be ours to free.
pub(crate) unsafe fn free_after_reset(context: ContextId, address: DevicePtr) {
    after_reset(context, move |driver| match driver.keeps_pool_memory_in_a_reset() {
        // SAFETY: the caller's promise; the address still names that memory, and its streams are gone.
        true => unsafe { driver.free(address) },
        false => Ok(()),
    });
}

/// Releases a resource as a drop does.
pub(crate) fn dispose<R: Release>(resource: R) {
    drop(AutoRelease::new(resource, LeakRecord::NONE));
}

/// Releases a resource now, waiting for queued work if it has to.
pub(crate) fn close<R: Release>(mut resource: R) -> Result<()> {
    loop {
        match attempt(&mut resource, Blocking::Allowed) {
            Outcome::Ended(Err(error)) if !error.is_driver_gone() => return Err(error),
            Outcome::Ended(_) => return Ok(()),
            Outcome::Busy | Outcome::MustBlock => std::thread::sleep(Duration::from_micros(50)),
            Outcome::Refused => {
                defer(resource, Blocking::Forbidden);
                return Ok(());
            }
        }
    }
}

/// A resource that is released when this is dropped or closed.
pub(crate) struct AutoRelease<R: Release> {
    resource: ManuallyDrop<R>,
    leak_record: LeakRecord,
}

impl<R: Release> AutoRelease<R> {
    #[inline]
    pub fn new(resource: R, leak_record: LeakRecord) -> Self {
        Self { resource: ManuallyDrop::new(resource), leak_record }
    }

    pub fn close(self) -> Result<()> {
        let mut this = ManuallyDrop::new(self);
        this.leak_record.clear();
        // SAFETY: `this` is never dropped or used again.
        close(unsafe { ManuallyDrop::take(&mut this.resource) })
    }
}

impl<R: Release> Drop for AutoRelease<R> {
    #[inline]
    fn drop(&mut self) {
        // Only a context's own end waits here. An error goes to the hook.
        match attempt(&mut *self.resource, Blocking::Forbidden) {
            Outcome::Ended(released) => {
                report::<R>(self.resource.context_ref().id, released);
                // SAFETY: the field is not used after this.
                unsafe { ManuallyDrop::drop(&mut self.resource) };
            }
            outcome => {
                let blocking =
                    if matches!(outcome, Outcome::MustBlock) { Blocking::Allowed } else { Blocking::Forbidden };
                // SAFETY: the field is not used after this.
                defer(unsafe { ManuallyDrop::take(&mut self.resource) }, blocking);
            }
        }
    }
}

impl<R: Release> Deref for AutoRelease<R> {
    type Target = R;
    #[inline]
    fn deref(&self) -> &R {
        &self.resource
    }
}

impl<R: Release> DerefMut for AutoRelease<R> {
    fn deref_mut(&mut self) -> &mut R {
        &mut self.resource
    }
}
