//! Views of part of a buffer, and the methods that buffers and views have in common.

use super::{Allocation, DeviceBuffer, Extent, PinnedBuffer, copy, fill};
use crate::context::Context;
use crate::error::Result;
use crate::order::Access;
use crate::stream::{Operation, Stream};
use bytemuck::Pod;
use std::fmt;
use std::ops::RangeBounds;
use std::sync::Arc;

/// A shared borrow of part of a [`DeviceBuffer`], for copies and launches.
#[derive(Clone, Copy)]
pub struct DeviceView<'a, T: Pod> {
    pub(crate) allocation: &'a Allocation,
    pub(crate) extent: Extent<T>,
}

/// An exclusive borrow of part of a [`DeviceBuffer`], for copies and launches.
///
/// Uses are ordered for the buffer as a whole, so two streams that write two parts of it take turns.
pub struct DeviceViewMut<'a, T: Pod>(pub(crate) DeviceView<'a, T>);

impl<'a, T: Pod> DeviceView<'a, T> {
    #[inline]
    pub(super) fn whole(allocation: &'a Allocation, len: usize) -> Self {
        Self { allocation, extent: Extent::new(allocation.address.0, len) }
    }

    #[inline]
    fn view(&self) -> Self {
        *self
    }

    fn part(self, range: impl RangeBounds<usize>) -> Result<Self> {
        Ok(Self { extent: self.extent.part(range)?, ..self })
    }

    /// Views of the elements before `middle`, and of the rest.
    pub fn split_at(self, middle: usize) -> Result<(Self, Self)> {
        Ok((self.part(..middle)?, self.part(middle..)?))
    }

    /// The same bytes, as elements of another type.
    ///
    /// # Errors
    /// If the bytes are not a whole number of them, or do not start at a multiple of their alignment.
    /// A buffer starts at a multiple of 256.
    pub fn cast<U: Pod>(self) -> Result<DeviceView<'a, U>> {
        Ok(DeviceView { allocation: self.allocation, extent: self.extent.cast()? })
    }

    fn lend(self, stream: &Stream, access: Access) -> Result<u64> {
        stream.submit(Operation::ForeignWork, &[self.allocation.operand(access)], |_| Ok(self.extent.address))
    }

    pub(super) fn debug_as(self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(name)
            .field("len", &self.extent.len)
            .field("context", self.allocation.context())
            .finish_non_exhaustive()
    }
}

impl<'a, T: Pod> DeviceViewMut<'a, T> {
    /// A shared view of the same elements.
    pub fn view(&self) -> DeviceView<'_, T> {
        self.0
    }

    /// A shorter borrow of the same elements, for the methods that consume a view.
    pub fn view_mut(&mut self) -> DeviceViewMut<'_, T> {
        DeviceViewMut(self.0)
    }

    /// Like [`view`](Self::view), but the result lives as long as this view could have.
    pub fn into_view(self) -> DeviceView<'a, T> {
        self.0
    }

    /// Like [`slice_mut`](Self::slice_mut), but the result lives as long as this view could have.
    pub fn into_slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        self.0.part(range).map(Self)
    }

    /// Like [`split_at_mut`](Self::split_at_mut), but the results live as long as this view could have.
    pub fn into_split(self, middle: usize) -> Result<(Self, Self)> {
        self.0.split_at(middle).map(|(before, rest)| (Self(before), Self(rest)))
    }

    /// The same bytes, as elements of another type. With this, one allocation can hold many tensors:
    ///
    /// ```
    /// # cuscope::sim::install()?;
    /// # let gpu = cuscope::Context::primary(0)?;
    /// let mut arena = cuscope::DeviceBuffer::<u8>::zeroed_in(1024, &gpu)?;
    /// let (weights, tokens) = arena.split_at_mut(768)?;
    /// let (mut weights, tokens) = (weights.cast::<f32>()?, tokens.cast::<u16>()?);
    /// weights.fill(0.5)?;
    /// assert_eq!((weights.len(), tokens.len()), (192, 128));
    /// # Ok::<(), cuscope::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`DeviceView::cast`].
    pub fn cast<U: Pod>(self) -> Result<DeviceViewMut<'a, U>> {
        self.0.cast().map(DeviceViewMut)
    }
}

/// `$borrow` is how long a slice may live.
macro_rules! reading_methods {
    ($borrow:lifetime) => {
        /// The number of elements.
        pub fn len(&self) -> usize {
            self.view().extent.len
        }

        /// Whether there are no elements.
        pub fn is_empty(&self) -> bool {
            self.len() == 0
        }

        /// The context that owns the memory.
        pub fn context(&self) -> &Context {
            self.view().allocation.context()
        }

        /// A shared view of a range of the elements.
        ///
        /// # Errors
        /// [`Error::OutOfRange`](crate::Error::OutOfRange) where slicing would panic.
        pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<DeviceView<$borrow, T>> {
            self.view().part(range)
        }

        /// Waits for queued writes, and copies the elements to the host.
        pub fn to_vec(&self) -> Result<Vec<T>> {
            copy::to_vec(self.view())
        }

        /// Like [`to_vec`](Self::to_vec), into a slice of the same length.
        pub fn copy_to_slice(&self, target: &mut [T]) -> Result<()> {
            self.view().allocation.stream().copy(target, &self.view())
        }

        /// Queues a copy to pinned memory of the same length. It does not block. For a part of a pinned buffer,
        /// use [`Stream::copy`].
        pub fn copy_to_pinned(&self, target: &mut PinnedBuffer<T>, stream: &Stream) -> Result<()> {
            stream.copy(target, &self.view())
        }

        /// The `CUdeviceptr`, for other code that *reads* the elements on `stream`.
        ///
        /// The stream is made to wait for queued writes. Queue the foreign work on it before the
        /// buffer is next written (by a graph too) or dropped, and before the last handle to the stream is: cuscope
        /// then orders those after it. The use lasts for as long as the stream does, which
        /// [`Stream::foreign_work`] avoids.
        pub fn device_ptr(&self, stream: &Stream) -> Result<u64> {
            self.view().lend(stream, Access::Read)
        }
    };
}

macro_rules! writing_methods {
    () => {
        /// A mutable view of a range of the elements.
        ///
        /// # Errors
        /// [`Error::OutOfRange`](crate::Error::OutOfRange) where slicing would panic.
        pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<DeviceViewMut<'_, T>> {
            self.view().part(range).map(DeviceViewMut)
        }

        /// Mutable views of the elements before `middle`, and of the rest.
        pub fn split_at_mut(&mut self, middle: usize) -> Result<(DeviceViewMut<'_, T>, DeviceViewMut<'_, T>)> {
            self.view_mut().into_split(middle)
        }

        /// Queues work that sets every element to `value`, on the stream that this memory was allocated on.
        /// It does not block.
        pub fn fill(&mut self, value: T) -> Result<()> {
            let target = self.view_mut();
            let stream = target.0.allocation.stream();
            fill::fill(target, value, stream)
        }

        /// Like [`fill`](Self::fill), on another stream of this memory's context.
        pub fn fill_on(&mut self, value: T, stream: &Stream) -> Result<()> {
            fill::fill(self.view_mut(), value, stream)
        }

        /// Copies from a slice of the same length. The copy has finished when this returns.
        pub fn copy_from_slice(&mut self, source: &[T]) -> Result<()> {
            let mut target = self.view_mut();
            target.0.allocation.stream().copy(&mut target, source)
        }

        /// Queues a copy from a buffer or view of the same length, in any context. It does not block.
        ///
        /// It runs on the stream that this memory was allocated on, and is ordered with the other
        /// uses of both sides.
        pub fn copy_from<'s>(&mut self, source: impl Into<DeviceView<'s, T>>) -> Result<()> {
            let mut target = self.view_mut();
            target.0.allocation.stream().copy(&mut target, &source.into())
        }

        /// Like [`copy_from`](Self::copy_from), on another stream of this memory's context.
        pub fn copy_from_on<'s>(&mut self, source: impl Into<DeviceView<'s, T>>, stream: &Stream) -> Result<()> {
            stream.copy(&mut self.view_mut(), &source.into())
        }

        /// Queues a copy from pinned memory of the same length. It does not block. For a part of a pinned buffer,
        /// use [`Stream::copy`].
        pub fn copy_from_pinned(&mut self, source: &PinnedBuffer<T>, stream: &Stream) -> Result<()> {
            stream.copy(&mut self.view_mut(), source)
        }

        /// The `CUdeviceptr`, for other code that *writes* the elements on `stream`.
        ///
        /// The stream is made to wait for all queued uses. Queue the foreign work on it before the
        /// buffer is next used (by a graph too) or dropped, and before the last handle to the stream is: cuscope then
        /// orders those after it.
        pub fn device_ptr_mut(&mut self, stream: &Stream) -> Result<u64> {
            self.view().lend(stream, Access::Write)
        }
    };
}

impl<T: Pod> DeviceBuffer<T> {
    reading_methods!('_);
    writing_methods!();
}

impl<'a, T: Pod> DeviceView<'a, T> {
    reading_methods!('a);
}

impl<T: Pod> DeviceViewMut<'_, T> {
    reading_methods!('_);
    writing_methods!();
}

impl<'a, T: Pod> From<&'a DeviceBuffer<T>> for DeviceView<'a, T> {
    fn from(buffer: &'a DeviceBuffer<T>) -> Self {
        buffer.view()
    }
}

impl<'a, T: Pod> From<&'a Arc<DeviceBuffer<T>>> for DeviceView<'a, T> {
    fn from(buffer: &'a Arc<DeviceBuffer<T>>) -> Self {
        buffer.view()
    }
}

impl<'a, T: Pod> From<&'a DeviceViewMut<'_, T>> for DeviceView<'a, T> {
    fn from(view: &'a DeviceViewMut<'_, T>) -> Self {
        view.view()
    }
}

impl<'a, T: Pod> From<&DeviceView<'a, T>> for DeviceView<'a, T> {
    fn from(view: &Self) -> Self {
        *view
    }
}

impl<'a, T: Pod> From<&'a mut DeviceBuffer<T>> for DeviceViewMut<'a, T> {
    fn from(buffer: &'a mut DeviceBuffer<T>) -> Self {
        buffer.view_mut()
    }
}

impl<'a, T: Pod> From<&'a mut DeviceViewMut<'_, T>> for DeviceViewMut<'a, T> {
    fn from(view: &'a mut DeviceViewMut<'_, T>) -> Self {
        view.view_mut()
    }
}

impl<T: Pod> fmt::Debug for DeviceView<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.debug_as("DeviceView", f)
    }
}

impl<T: Pod> fmt::Debug for DeviceViewMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.debug_as("DeviceViewMut", f)
    }
}
