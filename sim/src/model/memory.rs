//! Allocations, their bytes, and their addresses.

use super::handle::{Address, AllocationHandle, ContextInstance};
use crate::check::History;
use std::collections::{BTreeMap, BTreeSet};

/// Device addresses lie above every host address, so that one table can hold both kinds.
const DEVICE_BASE: Address = 1 << 60;
/// What memory holds before it is written, so that a missing initialization shows.
const JUNK: u8 = 0xCD;
const PAGE: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MemoryKind {
    /// From `cuMemAlloc`.
    Plain,
    /// From `cuMemAllocAsync`.
    DevicePool,
    /// From `cuMemHostAlloc`.
    Host,
    /// From a memory pool on the host.
    HostPool,
    /// The caller's memory, from `cuMemHostRegister`.
    Registered,
}

impl MemoryKind {
    pub fn is_on_device(self) -> bool {
        matches!(self, Self::Plain | Self::DevicePool)
    }

    pub fn is_from_a_pool(self) -> bool {
        matches!(self, Self::DevicePool | Self::HostPool)
    }
}

pub(super) struct Allocation {
    pub owner: ContextInstance,
    pub kind: MemoryKind,
    pub start: Address,
    pub len: usize,
    /// Its stream-ordered free is queued.
    pub is_being_freed: bool,
    /// It is pool memory, and its context has been reset since.
    pub survived_a_reset: bool,
    pub history: History,
    /// Device memory's bytes, from their first use on. For host memory of ours, what `start` points into.
    storage: Vec<u8>,
}

impl Allocation {
    /// Device memory, or the caller's own.
    pub fn at(start: Address, len: usize, kind: MemoryKind, owner: ContextInstance) -> Self {
        let (history, storage) = Default::default();
        Self { owner, kind, start, len, is_being_freed: false, survived_a_reset: false, history, storage }
    }

    /// Page-aligned host memory, or `None` if there is not enough.
    pub fn on_host(len: usize, kind: MemoryKind, owner: ContextInstance) -> Option<Self> {
        let mut storage = Vec::new();
        storage.try_reserve_exact(len.checked_add(PAGE)?).ok()?;
        storage.resize(len + PAGE, JUNK);
        let start = storage.as_mut_ptr().expose_provenance().next_multiple_of(PAGE);
        Some(Self { storage, ..Self::at(start as Address, len, kind, owner) })
    }

    pub fn name(&self) -> String {
        let place = if self.kind.is_on_device() { "device" } else { "pinned" };
        format!("{} bytes of {place} memory at {:#x}", self.len, self.start)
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
pub(super) unsafe fn host_bytes<'a>(address: Address, len: usize) -> &'a mut [u8] {
    let start = std::ptr::with_exposed_provenance_mut(address as usize);
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts_mut(start, len) }
}

/// Which allocation has which addresses.
#[derive(Default)]
pub(super) struct AddressSpace {
    /// The length and the handle of each allocation, by its start.
    allocations: BTreeMap<Address, (usize, AllocationHandle)>,
    /// Freed device ranges, as size and address. Like the real driver, we reuse them at once.
    spare: BTreeSet<(usize, Address)>,
    /// How many device addresses have been given out.
    reserved: Address,
}

/// The address range that a device allocation occupies, with a gap so that an overrun hits nothing.
fn footprint(len: usize) -> usize {
    len.next_multiple_of(512) + 512
}

impl AddressSpace {
    /// Finds addresses for device memory.
    pub fn reserve(&mut self, len: usize) -> Address {
        let size = footprint(len);
        if let Some(&range) = self.spare.range((size, 0)..(size + 1, 0)).next() {
            self.spare.remove(&range);
            return range.1;
        }
        let start = DEVICE_BASE + self.reserved;
        self.reserved += size as Address;
        start
    }

    pub fn insert(&mut self, start: Address, len: usize, handle: AllocationHandle) {
        self.allocations.insert(start, (len, handle));
    }

    pub fn remove(&mut self, allocation: &Allocation) {
        self.allocations.remove(&allocation.start);
        if allocation.kind.is_on_device() {
            self.spare.insert((footprint(allocation.len), allocation.start));
        }
    }

    /// The allocation that holds all of the range.
    pub fn holding(&self, address: Address, len: usize) -> Option<AllocationHandle> {
        let (&start, &(size, handle)) = self.allocations.range(..=address).next_back()?;
        let end = (address - start).checked_add(len as Address)?;
        (end <= size as Address).then_some(handle)
    }

    pub fn starting_at(&self, start: Address) -> Option<AllocationHandle> {
        self.allocations.get(&start).map(|&(_, handle)| handle)
    }

    pub fn overlaps(&self, address: Address, len: usize) -> bool {
        let last = self.allocations.range(..address.saturating_add(len as Address)).next_back();
        last.is_some_and(|(&start, &(size, _))| start + size as Address > address)
    }

    /// Whether device memory ever had this address.
    pub fn was_allocated(&self, address: Address) -> bool {
        (DEVICE_BASE..DEVICE_BASE + self.reserved).contains(&address)
    }
}
