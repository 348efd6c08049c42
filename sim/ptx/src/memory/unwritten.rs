//! Which bytes of an allocation nothing has written.

use std::ops::Range;

/// A set of bytes, by their offsets. It takes one bit for each, and no memory while it has all of them or none.
#[derive(Clone, Debug, Default)]
pub struct Unwritten {
    len: usize,
    count: usize,
    /// Empty while `count` is 0 or `len`. A bit is set for a byte that is *not* in the set, so that the system need not
    /// give pages to the parts of a large allocation that are never touched.
    words: Vec<u64>,
}

impl Unwritten {
    /// For `len` bytes that are new.
    pub fn all(len: usize) -> Self {
        Self { len, count: len, words: Vec::new() }
    }

    /// For `len` bytes that have their values.
    pub fn none(len: usize) -> Self {
        Self { len, count: 0, words: Vec::new() }
    }

    /// Whether every byte has been written.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Adds a range of offsets to the set, or takes it out.
    pub fn set(&mut self, range: Range<usize>, is_unwritten: bool) {
        if range.len() == self.len {
            *self = if is_unwritten { Self::all(self.len) } else { Self::none(self.len) };
        } else if self.count != if is_unwritten { self.len } else { 0 } {
            pieces(range).for_each(|(offset, len)| self.put(offset, len, if is_unwritten { u64::MAX } else { 0 }));
        }
    }

    /// The part of the set in a range, for a copy to carry along.
    pub fn part(&self, range: Range<usize>) -> Self {
        if self.words.is_empty() {
            return if self.is_empty() { Self::none(range.len()) } else { Self::all(range.len()) };
        }
        let mut part = Self::none(range.len());
        pieces(range.clone())
            .for_each(|(offset, len)| part.put_anywhere(offset - range.start, len, self.get(offset, len)));
        part
    }

    /// Replaces the part of the set that starts at `start`.
    pub fn set_part(&mut self, start: usize, part: &Self) {
        if part.words.is_empty() {
            return self.set(start..start + part.len, !part.is_empty());
        }
        pieces(0..part.len).for_each(|(offset, len)| self.put_anywhere(start + offset, len, part.get(offset, len)));
    }

    pub(super) fn resize(&mut self, len: usize) {
        let kept = self.part(0..self.len.min(len));
        *self = Self::all(len);
        self.set_part(0, &kept);
    }

    /// One bit for each of `len` bytes, which must lie in one group of 64, as those of an aligned access do.
    #[inline]
    pub(crate) fn get(&self, offset: usize, len: usize) -> u64 {
        self.word(offset / 64) >> (offset % 64) & low_bits(len)
    }

    /// The opposite of `get`.
    #[inline]
    pub(crate) fn put(&mut self, offset: usize, len: usize, bits: u64) {
        let (old, mask) = (self.word(offset / 64), low_bits(len) << (offset % 64));
        let new = old & !mask | bits << (offset % 64) & mask;
        if new == old {
            return;
        }
        if self.words.is_empty() {
            self.words = vec![!old; self.len.div_ceil(64)];
        }
        self.words[offset / 64] = !new;
        self.count = self.count + new.count_ones() as usize - old.count_ones() as usize;
        if self.count == 0 || self.count == self.len {
            self.words = Vec::new();
        }
    }

    fn put_anywhere(&mut self, start: usize, len: usize, bits: u64) {
        pieces(start..start + len).for_each(|(offset, len)| self.put(offset, len, bits >> (offset - start)));
    }

    #[inline]
    fn word(&self, index: usize) -> u64 {
        self.words.get(index).map_or(if self.count == 0 { 0 } else { u64::MAX }, |written| !written)
    }
}

#[inline]
fn low_bits(count: usize) -> u64 {
    u64::MAX >> (64 - count)
}

/// Splits a range at the multiples of 64, into offsets and lengths.
fn pieces(mut range: Range<usize>) -> impl Iterator<Item = (usize, usize)> {
    std::iter::from_fn(move || {
        let (start, len) = (range.start, range.len().min(64 - range.start % 64));
        range.start += len;
        (len > 0).then_some((start, len))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_list_of_flags() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut set, mut flags) = (Unwritten::all(200), vec![true; 200]);
        for _ in 0..5000 {
            let len = random.usize(0..=flags.len());
            let [from, to] = [(); 2].map(|()| random.usize(0..=flags.len() - len));
            match random.u8(0..9) {
                0 => {
                    flags.resize(random.usize(1..300), true);
                    set.resize(flags.len());
                }
                1..4 => {
                    flags.copy_within(from..from + len, to);
                    set.set_part(to, &set.part(from..from + len));
                }
                choice => {
                    flags[to..to + len].fill(choice > 6);
                    set.set(to..to + len, choice > 6);
                }
            }
            assert_eq!(Vec::from_iter((0..flags.len()).map(|offset| set.get(offset, 1) == 1)), flags);
            assert_eq!(set.is_empty(), !flags.contains(&true));
        }
    }
}
