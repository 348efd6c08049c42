//! What can be a side of a copy.

use super::pinned::Pages;
use super::{Allocation, DeviceBuffer, DeviceView, DeviceViewMut, Extent, PinnedBuffer, PinnedView, PinnedViewMut};
use bytemuck::Pod;
use sealed::{Side, Source, Target};
use std::sync::Arc;

/// What [`Stream::copy`](crate::Stream::copy) can read: a device buffer, a pinned buffer, a view of either, a
/// slice, an array or a `Vec`, also behind an `Arc`.
pub trait CopySource<T>: Source<T> {}

impl<T, S: Source<T> + ?Sized> CopySource<T> for S {}

/// What [`Stream::copy`](crate::Stream::copy) can write: a device buffer, a pinned buffer, a mutable view of
/// either, a slice, an array or a `Vec`.
pub trait CopyTarget<T>: Target<T> {}

impl<T, S: Target<T> + ?Sized> CopyTarget<T> for S {}

#[derive(Clone, Copy)]
pub(super) enum Memory<'a> {
    Device(&'a Allocation),
    Pinned(&'a Pages),
    /// Nothing tracks its uses, so a copy has to end before its borrow does.
    Slice,
}

pub(super) mod sealed {
    use super::{Extent, Memory};

    #[derive(Clone, Copy)]
    #[allow(missing_debug_implementations)]
    pub struct Side<'a, T> {
        pub(in crate::memory) memory: Memory<'a>,
        pub(in crate::memory) extent: Extent<T>,
    }

    pub trait Source<T> {
        fn source(&self) -> Side<'_, T>;
    }

    pub trait Target<T> {
        fn target(&mut self) -> Side<'_, T>;
    }
}

impl<'a, T: Pod> DeviceView<'a, T> {
    fn side(self) -> Side<'a, T> {
        Side { memory: Memory::Device(self.allocation), extent: self.extent }
    }
}

impl<'a, T: Pod> PinnedView<'a, T> {
    fn side(self) -> Side<'a, T> {
        Side { memory: Memory::Pinned(self.pages), extent: self.extent }
    }
}

impl<T> Side<'_, T> {
    /// The same side, from a later element on.
    pub(super) fn skip_bytes(self, bytes: usize) -> Self {
        Self {
            extent: Extent::new(self.extent.address + bytes as u64, self.extent.len - bytes / size_of::<T>()),
            ..self
        }
    }
}

pub(super) fn slice_side<'a, T>(start: *const T, len: usize) -> Side<'a, T> {
    Side { memory: Memory::Slice, extent: Extent::new(start.expose_provenance() as u64, len) }
}

impl<T: Pod> Source<T> for Side<'_, T> {
    fn source(&self) -> Side<'_, T> {
        *self
    }
}

macro_rules! sides {
    ($([$($generics:tt)*] $type:ty: |$this:ident| $source:expr $(, $target:expr)?;)*) => {$(
        sides!(@source [$($generics)*] $type, $this, $source);
        sides!(@target [$($generics)*] $type, $this $(, $target)?);
    )*};
    (@source [$($generics:tt)*] $type:ty, $this:ident, $side:expr) => {
        impl<T: Pod, $($generics)*> Source<T> for $type {
            fn source(&self) -> Side<'_, T> {
                let $this = self;
                $side
            }
        }
    };
    (@target [$($generics:tt)*] $type:ty, $this:ident) => {};
    (@target [$($generics:tt)*] $type:ty, $this:ident, $side:expr) => {
        impl<T: Pod, $($generics)*> Target<T> for $type {
            fn target(&mut self) -> Side<'_, T> {
                let $this = self;
                $side
            }
        }
    };
}

// Each line has the side as a source, and then as a target if it can be one.
sides! {
    [] DeviceBuffer<T>: |buffer| buffer.view().side(), buffer.view().side();
    [] DeviceView<'_, T>: |view| view.side();
    [] DeviceViewMut<'_, T>: |view| view.view().side(), view.view().side();
    [] PinnedBuffer<T>: |buffer| buffer.view().side(), buffer.view().side();
    [] PinnedView<'_, T>: |view| view.side();
    [] PinnedViewMut<'_, T>: |view| view.view().side(), view.view().side();
    [] [T]: |slice| slice_side(slice.as_ptr(), slice.len()), slice_side(slice.as_mut_ptr(), slice.len());
    [const N: usize] [T; N]: |array| array[..].source(), array[..].target();
    [] Vec<T>: |vector| vector[..].source(), vector[..].target();
    [S: Source<T> + ?Sized] Arc<S>: |shared| S::source(shared);
}
