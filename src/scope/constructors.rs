//! The constructors that take their context or place from the innermost scope. Each calls its `_in` twin.

use super::stack;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::kernel::Module;
use crate::memory::{DeviceBuffer, HeldPlace, PinnedBuffer, PlaceKind};
use crate::stream::{Event, Partition, Stream};
use bytemuck::Pod;
use std::path::Path;

fn innermost_context() -> Result<Context> {
    Context::current().ok_or(Error::NoContext)
}

#[inline]
pub(super) fn innermost_place() -> Result<HeldPlace> {
    stack::innermost(|frame| frame.place.clone().unwrap_or_else(|| HeldPlace::Context(frame.context.clone())))
        .ok_or(Error::NoContext)
}

impl<T: Pod> DeviceBuffer<T> {
    /// `len` zeros, in the innermost scope's place.
    ///
    /// # Errors
    /// [`Error::NoContext`] outside every scope, and [`Error::OutOfMemory`].
    #[track_caller]
    pub fn zeroed(len: usize) -> Result<Self> {
        Self::zeroed_at(len, innermost_place()?)
    }

    /// A copy of `source`, in the innermost scope's place. The copy has finished when this returns.
    #[track_caller]
    pub fn from_slice(source: &[T]) -> Result<Self> {
        Self::from_slice_at(source, innermost_place()?)
    }

    /// `len` elements that are not initialized, in the innermost scope's place.
    ///
    /// # Safety
    /// Each element must be written before it is read. Until then it may hold an earlier user's data.
    #[inline]
    #[track_caller]
    pub unsafe fn uninitialized(len: usize) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::uninitialized_at(len, innermost_place()?) }
    }

    /// A new buffer in the same context, with a queued copy of the elements. It needs no scope.
    ///
    /// It comes from the stream or pool that this one did, unless the innermost scope is a stream or pool of that context.
    #[track_caller]
    pub fn try_clone(&self) -> Result<Self> {
        self.try_clone_in(&self.context().entered_place().unwrap_or_else(|| self.allocation.place()))
    }
}

impl<T: Pod> PinnedBuffer<T> {
    /// `len` zeros, pinned by the innermost scope's context.
    #[track_caller]
    pub fn zeroed(len: usize) -> Result<Self> {
        Self::zeroed_in(len, &innermost_context()?)
    }

    /// A copy of `source`, pinned by the innermost scope's context.
    #[track_caller]
    pub fn from_slice(source: &[T]) -> Result<Self> {
        Self::from_slice_in(source, &innermost_context()?)
    }
}

impl Stream {
    /// A new non-blocking stream in the innermost scope's context, and in its [`Partition`] if it has one.
    #[track_caller]
    pub fn new() -> Result<Self> {
        Self::with_priority(0)
    }

    /// A new stream with a priority. 0 is the default, and lower numbers run first. The driver clamps
    /// it to the device's range.
    #[track_caller]
    pub fn with_priority(priority: i32) -> Result<Self> {
        let place = innermost_place()?;
        match place.kind().partition() {
            Some(partition) => Self::create(priority, partition.context(), Some(partition)),
            None => Self::with_priority_in(priority, place.kind().context()),
        }
    }
}

impl Event {
    /// A new event in the innermost scope's context. It keeps no time, which makes it cheaper.
    #[track_caller]
    pub fn new() -> Result<Self> {
        Self::new_in(&innermost_context()?)
    }

    /// A new event that can be used with [`elapsed_since`](Self::elapsed_since).
    #[track_caller]
    pub fn timed() -> Result<Self> {
        Self::timed_in(&innermost_context()?)
    }
}

impl Module {
    /// Loads PTX, a cubin or a fatbin into the innermost scope's context.
    ///
    /// PTX may have any line ends, a byte-order mark, and a final NUL or none. The driver waits for
    /// the context's running kernels, so load modules before you queue work. Load only images that
    /// you would run: cuscope checks their extent, and the driver trusts their contents.
    ///
    /// # Errors
    /// [`Error::InvalidModule`], with the compiler's log if there is one.
    #[track_caller]
    pub fn load(image: impl AsRef<[u8]>) -> Result<Self> {
        Self::load_in(image, &innermost_context()?)
    }

    /// Like [`load`](Self::load), from a file.
    #[track_caller]
    pub fn load_file(path: impl AsRef<Path>) -> Result<Self> {
        Self::load_file_in(path, &innermost_context()?)
    }
}

impl Partition {
    /// Splits the multiprocessors of the innermost scope's device into a part for each size, and one more for the rest.
    ///
    /// Each size is rounded up to the device's step, which is 8 on an H100. The parts of one split are disjoint.
    ///
    /// # Errors
    /// If the sizes leave no multiprocessor for the rest, if the context is not a primary one, and
    /// [`Error::DriverTooOld`] before CUDA 12.5.
    #[track_caller]
    pub fn split(sizes: &[u32]) -> Result<Vec<Self>> {
        Self::split_in(sizes, &innermost_context()?)
    }
}
