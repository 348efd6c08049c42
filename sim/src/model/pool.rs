//! Memory pools: where their memory is, who may touch it, and how much they hold.
//!
//! A pool's idle memory is only a figure here. It does not count against the device, so a program that fits in the
//! device's memory runs however its pools are set.

use std::collections::BTreeSet;

/// A real pool grows and shrinks by this much.
const STEP: u64 = 32 << 20;

/// A `CUmemLocation`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Location {
    Device(usize),
    Host,
    /// The host's one NUMA node.
    HostNode,
}

/// What memory a pool has.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Place {
    Pinned(Location),
    /// With its preferred location, if it has one.
    Managed(Option<Location>),
}

/// A number of bytes, and the highest that it has been.
#[derive(Clone, Copy, Default)]
pub(crate) struct Gauge {
    pub now: u64,
    pub highest: u64,
}

impl Gauge {
    fn set(&mut self, bytes: u64) {
        *self = Self { now: bytes, highest: self.highest.max(bytes) };
    }

    pub fn reset_highest(&mut self) {
        self.highest = self.now;
    }
}

#[derive(Default)]
pub(crate) struct Usage {
    /// What the program has allocated and not freed.
    pub used: Gauge,
    /// That, and what is kept idle.
    pub reserved: Gauge,
}

impl Usage {
    pub(super) fn take(&mut self, bytes: u64) {
        self.used.set(self.used.now + bytes);
        self.reserved.set(self.reserved.now.max(self.used.now.next_multiple_of(STEP)));
    }

    pub(super) fn give_back(&mut self, bytes: u64) {
        self.used.set(self.used.now - bytes);
    }

    pub fn trim_to(&mut self, keep: u64) {
        self.reserved.set(keep.min(self.reserved.now).max(self.used.now).next_multiple_of(STEP));
    }
}

pub(crate) struct Pool {
    pub(super) place: Place,
    /// The driver made it, and the program cannot destroy it.
    pub(super) is_default: bool,
    /// 0 if it has no limit.
    pub(super) max_bytes: u64,
    /// The devices whose kernels may touch its memory. All may touch managed memory.
    pub(super) devices_with_access: BTreeSet<usize>,
    /// How much a synchronize leaves in it.
    pub release_threshold: u64,
    /// The three `CU_MEMPOOL_ATTR_REUSE_*` attributes, which are only read back.
    pub reuse_policies: [bool; 3],
    pub usage: Usage,
}

impl Pool {
    pub(super) fn new(place: Place, max_bytes: u64) -> Self {
        let devices_with_access = match place {
            Place::Pinned(Location::Device(device)) => BTreeSet::from([device]),
            _ => BTreeSet::new(),
        };
        let (release_threshold, reuse_policies, usage) = (0, [true; 3], Usage::default());
        Self { place, is_default: false, max_bytes, devices_with_access, release_threshold, reuse_policies, usage }
    }

    pub(super) fn has_room_for(&self, bytes: u64) -> bool {
        self.max_bytes == 0 || self.usage.used.now.saturating_add(bytes).div_ceil(STEP) <= self.max_bytes.div_ceil(STEP)
    }
}
