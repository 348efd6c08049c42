//! A shared handle that skips its reference count where something else keeps the target alive.

use std::mem::ManuallyDrop;
use std::ops::Deref;

/// A clone of an `Arc`-like handle, or an uncounted copy that leans on another holder.
///
/// A clone and its drop are two atomic writes, to a cache line that other threads may want.
pub(crate) struct Lease<H: Clone> {
    handle: ManuallyDrop<H>,
    is_counted: bool,
}

impl<H: Clone> Lease<H> {
    #[inline(always)]
    pub fn counted(handle: &H) -> Self {
        Self { handle: ManuallyDrop::new(handle.clone()), is_counted: true }
    }

    /// # Safety
    /// `H` must be an `Arc` or wrap only that, and some clone of `handle` must be alive whenever the
    /// result is dereferenced.
    #[inline(always)]
    pub unsafe fn leaning(handle: &H) -> Self {
        // SAFETY: the copy is never dropped, and the caller keeps its target alive.
        Self { handle: ManuallyDrop::new(unsafe { std::ptr::read(handle) }), is_counted: false }
    }

    /// Takes a reference of its own, so that it can outlive the holder that it leaned on.
    pub fn make_independent(&mut self) {
        if !self.is_counted {
            *self = Self::counted(&self.handle);
        }
    }
}

impl<H: Clone> Deref for Lease<H> {
    type Target = H;
    #[inline(always)]
    fn deref(&self) -> &H {
        &self.handle
    }
}

impl<H: Clone> Drop for Lease<H> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_counted {
            // SAFETY: it is a clone of our own, and this is its one drop.
            unsafe { ManuallyDrop::drop(&mut self.handle) };
        }
    }
}
