//! The unused parts of some blocks of memory. A part is cut up when it is taken, and joins its neighbours when it is back.

use std::collections::{BTreeMap, BTreeSet};

/// A block's number, and an offset in it.
type Position = (usize, usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Part {
    pub block: usize,
    pub offset: usize,
    pub size: usize,
}

#[derive(Default)]
pub(super) struct FreeRanges {
    sizes: BTreeMap<Position, usize>,
    by_size: BTreeSet<(usize, Position)>,
}

impl FreeRanges {
    /// The sizes of the ranges from `least` to `most` bytes, smallest first.
    pub fn sizes(&self, least: usize, most: usize) -> impl Iterator<Item = usize> {
        self.between(least, most).map(|&(size, _)| size)
    }

    fn between(&self, least: usize, most: usize) -> impl Iterator<Item = &(usize, Position)> {
        self.by_size.range((least, (0, 0))..=(most, (usize::MAX, usize::MAX)))
    }

    /// Cuts `size` bytes from the smallest range that has them, unless that is larger than `most`.
    pub fn take(&mut self, size: usize, most: usize) -> Option<Part> {
        let (found, (block, offset)) = *self.between(size, most).next()?;
        self.remove((block, offset));
        if found > size {
            self.insert((block, offset + size), found - size);
        }
        Some(Part { block, offset, size })
    }

    pub fn put(&mut self, Part { block, mut offset, mut size }: Part) {
        size += self.remove((block, offset + size));
        if let Some((&before, &its_size)) = self.sizes.range((block, 0)..(block, offset)).next_back()
            && before.1 + its_size == offset
        {
            offset = before.1;
            size += self.remove(before);
        }
        self.insert((block, offset), size);
    }

    fn insert(&mut self, position: Position, size: usize) {
        self.sizes.insert(position, size);
        self.by_size.insert((size, position));
    }

    /// Removes the range that starts at a position, and gives its size, or 0 if there is none.
    fn remove(&mut self, position: Position) -> usize {
        let size = self.sizes.remove(&position).unwrap_or(0);
        self.by_size.remove(&(size, position));
        size
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_never_overlap_and_join_into_their_blocks() {
        let (mut random, mut free, mut taken) =
            (fastrand::Rng::with_seed(1), FreeRanges::default(), Vec::<Part>::new());
        (0..3).for_each(|block| free.put(Part { block, offset: 0, size: 100 }));
        for _ in 0..2000 {
            if let Some(new) = free.take(random.usize(1..40), 100) {
                let is_apart = |old: &Part| old.offset + old.size <= new.offset || new.offset + new.size <= old.offset;
                assert!(
                    new.offset + new.size <= 100 && taken.iter().all(|old| old.block != new.block || is_apart(old))
                );
                taken.push(new);
            }
            if random.bool() && !taken.is_empty() {
                free.put(taken.swap_remove(random.usize(..taken.len())));
            }
        }
        taken.into_iter().for_each(|part| free.put(part));
        assert_eq!(free.sizes(0, 1000).collect::<Vec<_>>(), [100; 3]);
    }
}
