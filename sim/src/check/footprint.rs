//! What an interpreted kernel touched, for the check of races between streams.

use cuscope_ptx::{Module, Outcome, Touched, Use};
use std::ops::Range;
use std::sync::Arc;

/// What all accesses of one launch have in common.
pub(crate) struct LaunchFacts {
    module: Arc<Module>,
    grid: [u32; 3],
    block: [u32; 3],
    /// The addresses that it wrote atomically after a fence, in order, and the ranges that it may have polled.
    released: Vec<u64>,
    polled: Vec<Range<u64>>,
}

impl LaunchFacts {
    pub fn new(module: &Arc<Module>, grid: [u32; 3], block: [u32; 3], outcome: &Outcome) -> Arc<Self> {
        let atomics =
            outcome.footprint.iter().filter(|touched| matches!(touched.how, Use::AtomicRead | Use::AtomicWrite));
        let polled = atomics.map(|touched| touched.range.clone()).collect();
        Arc::new(Self { module: module.clone(), grid, block, released: outcome.released.clone(), polled })
    }

    pub fn describe_first_access(&self, touched: &Touched) -> String {
        self.module.describe_first_access(touched, self.grid, self.block)
    }

    fn signals(&self, other: &Self) -> bool {
        other.polled.iter().any(|range| {
            let first = self.released.partition_point(|&word| word + 4 <= range.start);
            self.released.get(first).is_some_and(|&word| word < range.end)
        })
    }
}

/// The parts of one allocation that a launch used in one way. They are in order, and there is at least one.
#[derive(Clone)]
pub(crate) struct Footprint {
    launch: Arc<LaunchFacts>,
    parts: Arc<[Touched]>,
}

impl Footprint {
    pub fn new(launch: &Arc<LaunchFacts>, mut parts: Vec<Touched>) -> Self {
        parts.sort_by_key(|part| part.range.start);
        parts.dedup_by(|next, kept| {
            let overlaps = next.range.start <= kept.range.end;
            if overlaps {
                kept.range.end = kept.range.end.max(next.range.end);
            }
            overlaps
        });
        Self { launch: launch.clone(), parts: parts.into() }
    }

    /// From its first byte to its last.
    pub fn extent(&self) -> Range<u64> {
        self.parts[0].range.start..self.parts[self.parts.len() - 1].range.end
    }

    pub fn ranges(&self) -> impl Iterator<Item = &Range<u64>> {
        self.parts.iter().map(|part| &part.range)
    }

    /// The first part that ends after an address.
    pub fn part_from(&self, address: u64) -> Option<&Touched> {
        self.parts.get(self.parts.partition_point(|part| part.range.end <= address))
    }

    /// Names the thread that began the part which holds an address.
    pub fn describe(&self, address: u64) -> String {
        self.part_from(address).map(|part| self.launch.describe_first_access(part)).unwrap_or_default()
    }

    /// Whether one of the two launches polls a flag that the other sets after a fence. They then order their
    /// accesses themselves, in a way that is not followed here.
    pub fn synchronizes_with(&self, other: &Self) -> bool {
        self.launch.signals(&other.launch) || other.launch.signals(&self.launch)
    }
}
