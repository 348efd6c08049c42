//! The sizes of a `BufferPool`'s blocks. A request is rounded up to one of them, so that similar ones share blocks.
//!
//! They are the multiples of 512 up to 8 KiB. From there on, each doubling has eight: 8, 9, ... 15 KiB, then
//! 16, 18, ... 30 KiB, and so on.

const SMALLEST_STEP_LOG: u32 = 9;
const STEPS_IN_A_DOUBLING: usize = 8;

/// One of those sizes, by its place among them. Class 0 has no bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct SizeClass(usize);

impl SizeClass {
    /// The smallest class that holds `bytes`, which is neither zero nor above `isize::MAX`.
    #[inline]
    pub fn of(bytes: usize) -> Self {
        let step_log = bytes.ilog2().saturating_sub(STEPS_IN_A_DOUBLING.ilog2()).max(SMALLEST_STEP_LOG);
        let doublings = (step_log - SMALLEST_STEP_LOG) as usize;
        Self(doublings * STEPS_IN_A_DOUBLING + bytes.div_ceil(1 << step_log))
    }

    /// The `count` smallest classes.
    pub fn first(count: usize) -> impl Iterator<Item = Self> {
        (0..count).map(Self)
    }

    #[inline]
    pub fn index(self) -> usize {
        self.0
    }

    #[inline]
    pub fn bytes(self) -> usize {
        let doublings = (self.0 / STEPS_IN_A_DOUBLING).saturating_sub(1);
        let steps = self.0 - doublings * STEPS_IN_A_DOUBLING;
        steps << SMALLEST_STEP_LOG << doublings
    }
}

#[cfg(test)]
mod tests {
    use super::SizeClass;

    #[test]
    fn blocks_are_large_enough_and_waste_little() {
        for bytes in (0..63).flat_map(|shift| [(1usize << shift), (1 << shift) + 1, (2 << shift) - 1]) {
            let size = SizeClass::of(bytes).bytes();
            assert!(size >= bytes && size - bytes <= (bytes / 8).max(511), "{bytes} -> {size}");
        }
    }

    #[test]
    fn each_class_takes_the_sizes_from_the_one_below_up_to_its_own() {
        for index in 1..SizeClass::of(isize::MAX as usize).index() {
            let (smallest, largest) = (SizeClass(index - 1).bytes() + 1, SizeClass(index).bytes());
            assert_eq!([smallest, largest].map(|bytes| SizeClass::of(bytes).index()), [index; 2]);
        }
    }
}
