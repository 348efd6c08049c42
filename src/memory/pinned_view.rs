//! Views of part of a pinned buffer.

use super::Extent;
use super::pinned::Pages;
use crate::error::Result;
use crate::order::Access;
use bytemuck::Pod;
use std::fmt;
use std::ops::RangeBounds;

/// A shared borrow of part of a [`PinnedBuffer`](crate::PinnedBuffer), for [`Stream::copy`](crate::Stream::copy).
#[derive(Clone, Copy)]
pub struct PinnedView<'a, T: Pod> {
    pub(super) pages: &'a Pages,
    pub(super) extent: Extent<T>,
}

/// An exclusive borrow of part of a [`PinnedBuffer`](crate::PinnedBuffer), for [`Stream::copy`](crate::Stream::copy).
///
/// Uses are ordered for the buffer as a whole, so changing one part waits for the copies of all parts.
pub struct PinnedViewMut<'a, T: Pod>(pub(super) PinnedView<'a, T>);

impl<'a, T: Pod> PinnedView<'a, T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.extent.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// A view of a range of the elements.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        Ok(Self { pages: self.pages, extent: self.extent.part(range)? })
    }

    /// The same bytes as elements of another type, as with [`DeviceView::cast`](crate::DeviceView::cast).
    pub fn cast<U: Pod>(self) -> Result<PinnedView<'a, U>> {
        Ok(PinnedView { pages: self.pages, extent: self.extent.cast()? })
    }

    /// The elements, once the copies into the buffer are done.
    pub fn as_slice(&self) -> Result<&'a [T]> {
        self.pages.wait(Access::Read)?;
        // SAFETY: the memory is the buffer's, aligned and initialized. No copy is writing it, and queuing
        // one needs an exclusive borrow of these elements.
        Ok(unsafe { std::slice::from_raw_parts(self.start(), self.len()) })
    }

    fn start(self) -> *mut T {
        match self.extent.bytes() {
            0 => std::ptr::dangling_mut(),
            _ => std::ptr::with_exposed_provenance_mut(self.extent.address as usize),
        }
    }
}

impl<'a, T: Pod> PinnedViewMut<'a, T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A shared view of the same elements.
    pub fn view(&self) -> PinnedView<'_, T> {
        self.0
    }

    /// A shorter borrow of the same elements, for the methods that consume a view.
    pub fn view_mut(&mut self) -> PinnedViewMut<'_, T> {
        PinnedViewMut(self.0)
    }

    /// A view of a range of the elements.
    pub fn into_slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        self.0.slice(range).map(Self)
    }

    /// Views of the elements before `middle`, and of the rest.
    pub fn into_split(self, middle: usize) -> Result<(Self, Self)> {
        Ok((Self(self.0.slice(..middle)?), Self(self.0.slice(middle..)?)))
    }

    /// The same bytes as elements of another type, as with [`DeviceView::cast`](crate::DeviceView::cast).
    pub fn cast<U: Pod>(self) -> Result<PinnedViewMut<'a, U>> {
        self.0.cast().map(PinnedViewMut)
    }

    /// The elements, once the copies into the buffer are done.
    pub fn as_slice(&self) -> Result<&[T]> {
        self.view().as_slice()
    }

    /// The elements, once all copies from and into the buffer are done.
    pub fn as_mut_slice(&mut self) -> Result<&mut [T]> {
        self.view_mut().into_mut_slice()
    }

    pub(super) fn into_mut_slice(self) -> Result<&'a mut [T]> {
        self.0.pages.wait(Access::Write)?;
        // SAFETY: the memory is the buffer's, aligned and initialized. No copy is using it, and queuing one
        // needs a borrow of these elements, which we have exclusively.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.0.start(), self.len()) })
    }
}

impl<T: Pod> fmt::Debug for PinnedView<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PinnedView").field("len", &self.len()).finish_non_exhaustive()
    }
}

impl<T: Pod> fmt::Debug for PinnedViewMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PinnedViewMut").field("len", &self.len()).finish_non_exhaustive()
    }
}
