//! One entry of the thread's stack.

use crate::context::Context;
use crate::driver::EnteredBy;
use crate::memory::HeldPlace;
use std::mem::ManuallyDrop;
use std::num::NonZeroU64;
use std::ops::Deref;

/// Names a frame, uniquely in the process. A thread's ids rise with time, so they also serve as its timestamps.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct FrameId(pub NonZeroU64);

pub(super) struct Frame {
    pub context: FrameContext,
    pub entered_by: EnteredBy,
    /// The stream or pool that was entered, if it was not the context itself.
    pub place: Option<HeldPlace>,
    pub id: FrameId,
    /// The time at which its guard was dropped. The frame outlives its guard while an open frame lies above it.
    pub closed_at: Option<FrameId>,
}

impl Frame {
    #[inline(always)]
    pub fn is_open(&self) -> bool {
        self.closed_at.is_none()
    }
}

/// A frame's handle to its context.
///
/// Cloning a `Context` and dropping the clone are two atomic writes, to a cache line that all threads
/// share. So a frame whose context is that of the frame below borrows that one's reference. This makes
/// a nested scope over ten times faster on 8 threads.
pub(super) struct FrameContext {
    context: ManuallyDrop<Context>,
    is_borrowed: bool,
}

impl FrameContext {
    #[inline(always)]
    pub fn owned(context: &Context) -> Self {
        Self { context: ManuallyDrop::new(context.clone()), is_borrowed: false }
    }

    /// # Safety
    /// Some clone of `context` must be alive whenever the result is dereferenced.
    #[inline(always)]
    pub unsafe fn borrowed(context: &Context) -> Self {
        // SAFETY: a `Context` is only an `Arc`. The copy is never dropped, and the caller keeps its target alive.
        Self { context: ManuallyDrop::new(unsafe { std::ptr::read(context) }), is_borrowed: true }
    }

    /// Takes a reference of its own, so that it can outlive the frame below.
    pub fn make_owned(&mut self) {
        if self.is_borrowed {
            *self = Self::owned(&self.context);
        }
    }
}

impl Deref for FrameContext {
    type Target = Context;
    #[inline(always)]
    fn deref(&self) -> &Context {
        &self.context
    }
}

impl Drop for FrameContext {
    #[inline(always)]
    fn drop(&mut self) {
        if !self.is_borrowed {
            // SAFETY: it is a clone of our own, and this is its one drop.
            unsafe { ManuallyDrop::drop(&mut self.context) };
        }
    }
}
