//! The arithmetic of views: a run of elements at an address, and its parts.

use crate::error::{Error, Result};
use std::any::type_name;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};

/// `len` elements, on the device or on the host. Their size in bytes does not overflow.
#[derive(Clone, Copy)]
pub(crate) struct Extent<T> {
    pub address: u64,
    pub len: usize,
    elements: PhantomData<T>,
}

impl<T> Extent<T> {
    #[inline]
    pub fn new(address: u64, len: usize) -> Self {
        Self { address, len, elements: PhantomData }
    }

    pub fn bytes(self) -> usize {
        self.len * size_of::<T>()
    }

    pub fn part(self, range: impl RangeBounds<usize>) -> Result<Self> {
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
                Ok(Self::new(self.address.wrapping_add((start * size_of::<T>()) as u64), end - start))
            }
            None => Err(Error::OutOfRange {
                start: start.unwrap_or(usize::MAX),
                end: end.unwrap_or(usize::MAX),
                len: self.len,
            }),
        }
    }

    /// The same bytes as other elements. With no bytes the address may be misaligned.
    pub fn cast<U>(self) -> Result<Extent<U>> {
        let (address, bytes, size, alignment) = (self.address, self.bytes(), size_of::<U>(), align_of::<U>() as u64);
        let refuse = |why: String| Err(Error::invalid(format!("cannot cast to `{}`: {why}", type_name::<U>())));
        if bytes == 0 {
            Ok(Extent::new(address, 0))
        } else if !bytes.is_multiple_of(size) {
            refuse(format!("the view's {bytes} bytes are not a multiple of its size, {size}; slice the view first"))
        } else if !address.is_multiple_of(alignment) {
            let past = address % alignment;
            refuse(format!(
                "the view starts {past} bytes past a multiple of its alignment, {alignment}; move its start"
            ))
        } else {
            Ok(Extent::new(address, bytes / size))
        }
    }
}
