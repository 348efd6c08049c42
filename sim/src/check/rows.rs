//! The bytes that a copy or a fill touches.

use std::ops::Range;

/// `count` rows of `width` bytes, whose starts are `pitch` apart. The rows do not overlap, and end within the addresses.
#[derive(Clone, Copy)]
pub(crate) struct Rows {
    start: u64,
    width: u64,
    pitch: u64,
    count: u64,
}

impl Rows {
    /// One row. If it would pass the last address it ends there, so that no allocation holds it.
    pub fn line(start: u64, len: usize) -> Self {
        let width = (len as u64).min(u64::MAX - start);
        Self { start, width, pitch: width, count: 1 }
    }

    /// `None` if the rows would overlap, or pass the last address.
    pub fn new(start: u64, width: usize, pitch: usize, count: usize) -> Option<Self> {
        if count <= 1 || width == 0 {
            return Some(Self::line(start, width * count));
        }
        let (width, pitch, count) = (width as u64, pitch as u64, count as u64);
        start.checked_add(pitch.checked_mul(count)?)?;
        (width <= pitch).then_some(Self { start, width, pitch, count })
    }

    pub fn start(self) -> u64 {
        self.start
    }

    pub fn width(self) -> usize {
        self.width as usize
    }

    pub fn pitch(self) -> usize {
        self.pitch as usize
    }

    pub fn count(self) -> usize {
        self.count as usize
    }

    /// How many bytes the rows have, without the gaps between them.
    pub fn len(self) -> usize {
        (self.width * self.count) as usize
    }

    /// How many bytes there are from the first to the last, with the gaps.
    pub fn span(self) -> usize {
        (self.pitch * (self.count - 1) + self.width) as usize
    }

    pub fn extent(self) -> Range<u64> {
        self.start..self.start + self.span() as u64
    }

    fn row(self, index: u64) -> Range<u64> {
        let start = self.start + index * self.pitch;
        start..start + self.width
    }

    pub fn iter(self) -> impl Iterator<Item = Range<u64>> {
        (0..self.count).map(move |index| self.row(index))
    }

    /// The first row that ends after an address.
    pub fn row_from(self, address: u64) -> Option<Range<u64>> {
        let index = match address.checked_sub(self.start + self.width) {
            None => 0,
            Some(past_first_row) => past_first_row.checked_div(self.pitch)? + 1,
        };
        (index < self.count).then(|| self.row(index))
    }

    /// The two as one row, if each is one row and the other begins where this one ends.
    pub fn continued_by(self, next: Self) -> Option<Self> {
        let is_continued = self.count == 1 && next.count == 1 && self.extent().end == next.start;
        is_continued.then(|| Self::line(self.start, self.width() + next.width()))
    }
}
