//! The 32 threads of a warp, which PTX calls its lanes.

use std::ops::{BitAnd, BitOr, Sub};

/// How many threads a warp has.
pub const WARP_SIZE: usize = 32;

/// One register's value in each lane of a warp.
pub type Row = [u64; WARP_SIZE];

/// A set of lanes, with lane 0 in the lowest bit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lanes(pub u32);

impl Lanes {
    /// The empty set.
    pub const NONE: Self = Self(0);
    /// The whole warp.
    pub const ALL: Self = Self(u32::MAX);

    /// The set of one lane.
    pub fn only(lane: usize) -> Self {
        Self(1 << lane)
    }

    /// The lanes for which `test` holds.
    pub fn matching(test: impl Fn(usize) -> bool) -> Self {
        Self((0..WARP_SIZE).fold(0, |set, lane| set | u32::from(test(lane)) << lane))
    }

    /// Whether there is no lane in the set.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Whether `lane` is in the set.
    pub fn contains(self, lane: usize) -> bool {
        self.0 >> lane & 1 == 1
    }

    /// The lowest lane.
    pub fn first(self) -> Option<usize> {
        (!self.is_empty()).then(|| self.0.trailing_zeros() as usize % WARP_SIZE)
    }

    /// Like `iter().for_each`, but the loop over a whole warp can be unrolled and vectorized.
    #[inline(always)]
    pub fn for_each(self, visit: impl FnMut(usize)) {
        if self == Self::ALL { (0..WARP_SIZE).for_each(visit) } else { self.iter().for_each(visit) }
    }

    /// Copies these lanes of a row.
    #[inline]
    pub fn copy(self, from: &Row, to: &mut Row) {
        if self == Self::ALL {
            *to = *from;
        } else {
            self.iter().for_each(|lane| to[lane] = from[lane]);
        }
    }

    /// The lanes, from the lowest up.
    pub fn iter(mut self) -> impl Iterator<Item = usize> + Clone {
        std::iter::from_fn(move || {
            let lane = self.first()?;
            self.0 &= self.0 - 1;
            Some(lane)
        })
    }
}

impl BitAnd for Lanes {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Lanes {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Sub for Lanes {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}
