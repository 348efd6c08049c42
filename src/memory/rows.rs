//! The shape of a strided copy.

use crate::error::{Error, Result};

/// The shape of [`Stream::copy_rows`](crate::Stream::copy_rows). All sizes are in elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rows {
    /// How many rows are copied.
    pub count: usize,
    /// How many elements of each are copied.
    pub len: usize,
    /// The distance from the start of one row to that of the next, in the source.
    pub source_stride: usize,
    /// The same, in the target.
    pub target_stride: usize,
}

impl Rows {
    pub(super) fn one(len: usize) -> Self {
        Self { count: 1, len, source_stride: len, target_stride: len }
    }

    pub(super) fn check(self, target_len: usize, source_len: usize) -> Result<()> {
        self.check_side("source", self.source_stride, source_len)?;
        self.check_side("target", self.target_stride, target_len)
    }

    fn check_side(self, side: &str, stride: usize, available: usize) -> Result<()> {
        let Self { count, len, .. } = self;
        if count == 0 || len == 0 {
            return Ok(());
        }
        if count > 1 && stride < len {
            return Err(Error::invalid(format!(
                "rows of {len} elements overlap at a {side} stride of {stride}: the stride must be at least their length"
            )));
        }
        let needed = (count as u128 - 1) * stride as u128 + len as u128;
        if needed > available as u128 {
            return Err(Error::invalid(format!(
                "{count} rows of {len} at a stride of {stride} need {needed} elements, and the {side} has {available}"
            )));
        }
        Ok(())
    }

    /// The same copy as one row, if neither side has a gap. The rows have been checked.
    pub(super) fn joined(self) -> Self {
        let has_gaps =
            self.count > 1 && self.len > 0 && (self.source_stride, self.target_stride) != (self.len, self.len);
        if has_gaps { self } else { Self::one(self.count * self.len) }
    }
}
