//! The address space: allocations and their bytes.

use crate::ffi::Address;
use crate::order::History;
use crate::report::Made;
use std::collections::{BTreeMap, BTreeSet};

/// Device addresses lie above every host address, so that one table can hold both kinds.
const DEVICE_BASE: Address = 1 << 60;
/// What memory holds before it is written, so that a missing initialization shows.
const JUNK: u8 = 0xCD;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Plain,
    Pooled,
    /// From `cuMemHostAlloc`.
    Host,
    /// From a memory pool on the host.
    HostPool,
    /// The caller's memory, from `cuMemHostRegister`.
    Registered,
}

impl Kind {
    pub fn is_on_device(self) -> bool {
        matches!(self, Self::Plain | Self::Pooled)
    }
}

pub(crate) struct Allocation {
    pub start: Address,
    pub len: usize,
    pub kind: Kind,
    pub made: Made,
    /// Its stream-ordered free is queued.
    pub freed: bool,
    /// It is pool memory that outlived a reset.
    pub orphaned: bool,
    pub history: History,
    /// For device memory, empty until first touched. For host memory of ours, the backing of `start`.
    storage: Vec<u8>,
}

impl Allocation {
    pub fn name(&self) -> String {
        let place = if self.kind.is_on_device() { "device" } else { "pinned" };
        format!("{} bytes of {place} memory at {:#x}", self.len, self.start)
    }

    pub fn describe(&self) -> String {
        self.made.describe(self.name())
    }

    /// The `len` bytes at `address`, which lie within the allocation.
    pub fn bytes(&mut self, address: Address, len: usize) -> &[u8] {
        if self.kind.is_on_device() {
            return self.bytes_mut(address, len);
        }
        // SAFETY: as in `bytes_mut`, except that the host may read it meanwhile.
        unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(address as usize), len) }
    }

    pub fn bytes_mut(&mut self, address: Address, len: usize) -> &mut [u8] {
        if !self.kind.is_on_device() {
            // SAFETY: pinned memory stays valid until it is unregistered or freed, which removes
            // this allocation; `cuda.h` forbids the host to touch it during a transfer.
            return unsafe { host_bytes(address, len) };
        }
        if self.storage.is_empty() {
            self.storage = vec![JUNK; self.len];
        }
        &mut self.storage[(address - self.start) as usize..][..len]
    }
}

/// # Safety
/// The range must be host memory that nothing else touches while the slice lives.
pub(crate) unsafe fn host_bytes<'a>(address: Address, len: usize) -> &'a mut [u8] {
    let start = std::ptr::with_exposed_provenance_mut(address as usize);
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts_mut(start, len) }
}

#[derive(Default)]
pub(crate) struct Memory {
    allocations: BTreeMap<Address, Allocation>,
    /// Freed device ranges, as size and address. Like the real driver, we reuse them at once.
    spare: BTreeSet<(usize, Address)>,
    reserved: Address,
}

/// The address range that an allocation occupies, with a gap so that an overrun hits nothing.
fn footprint(len: usize) -> usize {
    len.next_multiple_of(512) + 512
}

impl Memory {
    pub fn add_device(&mut self, len: usize, kind: Kind, made: Made) -> Address {
        let size = footprint(len);
        let start = match self.spare.range((size, 0)..(size + 1, 0)).next().copied() {
            Some(range) => {
                self.spare.remove(&range);
                range.1
            }
            None => {
                self.reserved += size as Address;
                DEVICE_BASE + self.reserved - size as Address
            }
        };
        self.add(start, len, kind, made, Vec::new())
    }

    /// Allocates page-aligned host memory, or gives `None` if there is not enough.
    pub fn add_host(&mut self, len: usize, kind: Kind, made: Made) -> Option<Address> {
        let mut storage = Vec::new();
        storage.try_reserve_exact(len.checked_add(4096)?).ok()?;
        storage.resize(len + 4096, JUNK);
        let start = storage.as_mut_ptr().expose_provenance().next_multiple_of(4096);
        Some(self.add(start as Address, len, kind, made, storage))
    }

    pub fn add(&mut self, start: Address, len: usize, kind: Kind, made: Made, storage: Vec<u8>) -> Address {
        let history = History::default();
        let allocation = Allocation { start, len, kind, made, freed: false, orphaned: false, history, storage };
        self.allocations.insert(start, allocation);
        start
    }

    fn remove(&mut self, start: Address) {
        if let Some(allocation) = self.allocations.remove(&start).filter(|a| a.kind.is_on_device()) {
            self.spare.insert((footprint(allocation.len), start));
        }
    }

    /// The allocation that holds all of the range.
    pub fn holding(&mut self, address: Address, len: usize) -> Option<&mut Allocation> {
        let (_, found) = self.allocations.range_mut(..=address).next_back()?;
        let end = (address - found.start).checked_add(len as Address)?;
        (end <= found.len as Address).then_some(found)
    }

    pub fn starting_at(&mut self, start: Address) -> Option<&mut Allocation> {
        self.allocations.get_mut(&start)
    }

    pub fn overlaps(&self, address: Address, len: usize) -> bool {
        let last = self.allocations.range(..address.saturating_add(len as Address)).next_back();
        last.is_some_and(|(_, found)| found.start + found.len as Address > address)
    }

    /// Whether device memory ever had this address.
    pub fn was_allocated(&self, address: Address) -> bool {
        (DEVICE_BASE..DEVICE_BASE + self.reserved).contains(&address)
    }

    pub fn all(&mut self) -> impl Iterator<Item = &mut Allocation> {
        self.allocations.values_mut()
    }

    /// The allocations that someone still has to free.
    pub fn live(&self) -> impl Iterator<Item = &Allocation> {
        self.allocations.values().filter(|allocation| !allocation.freed && !allocation.orphaned)
    }
}

impl crate::state::State {
    /// Lets the device count an allocation's memory as free, as the pool does once a free is queued.
    pub fn mark_freed(&mut self, start: Address) {
        if let Some(allocation) = self.memory.starting_at(start).filter(|a| !a.freed) {
            allocation.freed = true;
            if allocation.kind.is_on_device() {
                self.devices[allocation.made.owner.device].used_memory -= allocation.len;
            }
        }
    }

    pub fn deallocate(&mut self, start: Address) {
        self.mark_freed(start);
        self.memory.remove(start);
    }
}
