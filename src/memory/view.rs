//! Views of part of a buffer, and the methods that buffers and views have in common.

use super::{Allocation, DeviceBuffer, PinnedBuffer, copy};
use crate::context::Context;
use crate::driver::DevicePtr;
use crate::error::{Error, Result};
use crate::order::Access;
use crate::stream::{Operation, Stream};
use bytemuck::Pod;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};

/// A shared borrow of part of a [`DeviceBuffer`], for copies and launches.
#[derive(Clone, Copy)]
pub struct DeviceView<'a, T: Pod> {
    pub(crate) allocation: &'a Allocation,
    pub(crate) address: DevicePtr,
    len: usize,
    elements: PhantomData<&'a [T]>,
}

/// An exclusive borrow of part of a [`DeviceBuffer`], for copies and launches.
///
/// Uses are ordered for the buffer as a whole, so two streams that write two parts of it take turns.
pub struct DeviceViewMut<'a, T: Pod>(pub(crate) DeviceView<'a, T>);

impl<'a, T: Pod> DeviceView<'a, T> {
    #[inline]
    pub(super) fn whole(allocation: &'a Allocation, len: usize) -> Self {
        Self { allocation, address: allocation.address, len, elements: PhantomData }
    }

    #[inline]
    fn view(&self) -> Self {
        *self
    }

    pub(super) fn bytes(self) -> usize {
        self.len * size_of::<T>()
    }

    fn part(self, range: impl RangeBounds<usize>) -> Result<Self> {
        let start = match range.start_bound() {
            Bound::Included(&start) => Some(start),
            Bound::Excluded(start) => start.checked_add(1),
            Bound::Unbounded => Some(0),
        };
        let end = match range.end_bound() {
            Bound::Included(end) => end.checked_add(1),
            Bound::Excluded(&end) => Some(end),
            Bound::Unbounded => Some(self.len),
        };
        match start.zip(end).filter(|&(start, end)| start <= end && end <= self.len) {
            Some((start, end)) => {
                Ok(Self { address: self.address.offset(start * size_of::<T>()), len: end - start, ..self })
            }
            None => Err(Error::OutOfRange {
                start: start.unwrap_or(usize::MAX),
                end: end.unwrap_or(usize::MAX),
                len: self.len,
            }),
        }
    }

    fn lend(self, stream: &Stream, access: Access) -> Result<u64> {
        stream.submit(Operation::ForeignWork, &[self.allocation.operand(access)], |_| Ok(self.address.0))
    }

    pub(super) fn debug_as(self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(name).field("len", &self.len).field("context", self.allocation.context()).finish_non_exhaustive()
    }
}

impl<T: Pod> DeviceViewMut<'_, T> {
    /// A shared view of the same elements.
    pub fn view(&self) -> DeviceView<'_, T> {
        self.0
    }

    fn view_mut(&mut self) -> DeviceViewMut<'_, T> {
        DeviceViewMut(self.0)
    }
}

/// `$borrow` is how long a slice may live.
macro_rules! reading_methods {
    ($borrow:lifetime) => {
        /// The number of elements.
        pub fn len(&self) -> usize {
            self.view().len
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
        /// [`Error::OutOfRange`] where slicing would panic.
        pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<DeviceView<$borrow, T>> {
            self.view().part(range)
        }

        /// Waits for queued writes, and copies the elements to the host.
        pub fn to_vec(&self) -> Result<Vec<T>> {
            let values = bytemuck::allocation::try_zeroed_vec(self.len());
            let mut values = values.map_err(|()| Error::OutOfHostMemory { bytes: self.view().bytes() })?;
            self.copy_to_slice(&mut values).map(|()| values)
        }

        /// Like [`to_vec`](Self::to_vec), into a slice of the same length.
        pub fn copy_to_slice(&self, target: &mut [T]) -> Result<()> {
            copy::to_slice(target, self.view())
        }

        /// Queues a copy to pinned memory of the same length and context. It does not block.
        pub fn copy_to_pinned(&self, target: &mut PinnedBuffer<T>, stream: &Stream) -> Result<()> {
            copy::to_pinned(target, self.view(), stream)
        }

        /// The `CUdeviceptr`, for other code that *reads* the elements on `stream`.
        ///
        /// The stream is made to wait for queued writes. Queue the foreign work on it before the
        /// buffer is next written or dropped, and before the last handle to the stream is: cuscope
        /// then orders those after it.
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
        /// [`Error::OutOfRange`] where slicing would panic.
        pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<DeviceViewMut<'_, T>> {
            self.view().part(range).map(DeviceViewMut)
        }

        /// Mutable views of the elements before `middle`, and of the rest.
        pub fn split_at_mut(&mut self, middle: usize) -> Result<(DeviceViewMut<'_, T>, DeviceViewMut<'_, T>)> {
            Ok((DeviceViewMut(self.view().part(..middle)?), DeviceViewMut(self.view().part(middle..)?)))
        }

        /// Copies from a slice of the same length. The copy has finished when this returns.
        pub fn copy_from_slice(&mut self, source: &[T]) -> Result<()> {
            copy::from_slice(self.view_mut(), source)
        }

        /// Queues a copy from a buffer or view of the same length, in any context. It does not block.
        ///
        /// It runs on the stream that this memory was allocated on, and is ordered with the other
        /// uses of both sides.
        pub fn copy_from<'s>(&mut self, source: impl Into<DeviceView<'s, T>>) -> Result<()> {
            let target = self.view_mut();
            let stream = target.0.allocation.stream();
            copy::between(target, source.into(), stream)
        }

        /// Like [`copy_from`](Self::copy_from), on another stream of this memory's context.
        pub fn copy_from_on<'s>(&mut self, source: impl Into<DeviceView<'s, T>>, stream: &Stream) -> Result<()> {
            copy::between(self.view_mut(), source.into(), stream)
        }

        /// Queues a copy from pinned memory of the same length and context. It does not block.
        pub fn copy_from_pinned(&mut self, source: &PinnedBuffer<T>, stream: &Stream) -> Result<()> {
            copy::from_pinned(self.view_mut(), source, stream)
        }

        /// The `CUdeviceptr`, for other code that *writes* the elements on `stream`.
        ///
        /// The stream is made to wait for all queued uses. Queue the foreign work on it before the
        /// buffer is next used or dropped, and before the last handle to the stream is: cuscope then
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
