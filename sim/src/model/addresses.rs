//! Which allocation has which addresses, and which had them last.

use super::handle::{Address, AllocationHandle, ContextInstance};
use super::memory::{Allocation, MemoryKind, PAGE, describe};
use crate::check::Origin;
use cuscope_ptx::Landmark;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// Device addresses lie above every host address, so that one table can hold both kinds.
const DEVICE_BASE: Address = 1 << 60;

/// Whether the host could have memory at an address.
pub(super) fn could_be_on_host(address: Address) -> bool {
    (PAGE as Address..DEVICE_BASE / 2).contains(&address)
}

#[derive(Default)]
pub(super) struct AddressSpace {
    /// The length and the handle of each allocation, by its start.
    allocations: BTreeMap<Address, (usize, AllocationHandle)>,
    /// Freed device ranges, as size and address. Like the real driver, we reuse them at once.
    spare: BTreeSet<(usize, Address)>,
    /// What each of those and of the quarantined ones held last, by its start, for the report of a use after free.
    freed: BTreeMap<Address, (usize, ContextInstance, Origin)>,
    /// The host memory that was freed last, oldest first, with its start. It is kept, so that the allocator does not
    /// give its addresses to anything else, and a use of them is known to be one after the free.
    quarantine: VecDeque<(Address, Vec<u8>)>,
    quarantined_bytes: usize,
    /// How many device addresses have been given out.
    reserved: Address,
}

/// The address range that a device allocation occupies, with a gap so that an overrun hits nothing.
fn footprint(len: usize) -> usize {
    len.next_multiple_of(512) + 512
}

/// The last entry at or below an address, and the first above it.
fn neighbours<T>(map: &BTreeMap<Address, T>, address: Address) -> impl Iterator<Item = (&Address, &T)> {
    map.range(..=address).next_back().into_iter().chain(map.range(address.saturating_add(1)..).next())
}

impl AddressSpace {
    /// Finds addresses for device memory.
    pub fn reserve(&mut self, len: usize) -> Address {
        let size = footprint(len);
        if let Some(&range) = self.spare.range((size, 0)..(size + 1, 0)).next() {
            self.spare.remove(&range);
            self.freed.remove(&range.1);
            return range.1;
        }
        let start = DEVICE_BASE + self.reserved;
        self.reserved += size as Address;
        start
    }

    pub fn insert(&mut self, start: Address, len: usize, handle: AllocationHandle) {
        self.allocations.insert(start, (len, handle));
    }

    pub fn remove(&mut self, allocation: Allocation) {
        const MAX_QUARANTINED_BYTES: usize = 4 << 20;
        let Allocation { kind, start, len, owner, origin, storage, .. } = allocation;
        self.allocations.remove(&start);
        if kind.is_on_device() {
            self.spare.insert((footprint(len), start));
        } else if kind != MemoryKind::Registered && storage.len() <= MAX_QUARANTINED_BYTES {
            self.quarantined_bytes += storage.len();
            self.quarantine.push_back((start, storage));
        } else {
            return;
        }
        self.freed.insert(start, (len, owner, origin));
        self.trim_quarantine(MAX_QUARANTINED_BYTES);
    }

    pub fn trim_quarantine(&mut self, keep: usize) {
        while self.quarantined_bytes > keep
            && let Some((start, storage)) = self.quarantine.pop_front()
        {
            self.quarantined_bytes -= storage.len();
            self.freed.remove(&start);
        }
    }

    /// Whether an address is in memory that is known to be freed.
    pub fn is_freed(&self, address: Address) -> bool {
        self.freed.range(..=address).next_back().is_some_and(|(&start, &(len, ..))| address - start < len as Address)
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

    /// The closest allocation, live or freed, if one is near enough for the address to be meant for it.
    pub fn nearest(&self, address: Address, describe_live: impl Fn(AllocationHandle) -> String) -> Option<Landmark> {
        // The host has other memory all around a pinned allocation, and that may even be close to null.
        let near: Address = if address >= DEVICE_BASE / 2 { 1 << 32 } else { PAGE as Address };
        let live = neighbours(&self.allocations, address).map(|(&start, &(len, _))| (start, len));
        let freed = neighbours(&self.freed, address).map(|(&start, &(len, ..))| (start, len));
        let distance = |&(start, len): &(Address, usize)| {
            start.saturating_sub(address).max(address.saturating_sub(start + len as Address))
        };
        let (start, _) = live.chain(freed).min_by_key(distance).filter(|closest| distance(closest) < near)?;
        let name = match self.freed.get(&start) {
            Some((len, owner, origin)) => {
                let place = if could_be_on_host(start) { "freed host" } else { "freed device" };
                describe(place, start, *len, *owner, origin)
            }
            None => describe_live(self.starting_at(start)?),
        };
        Some(Landmark { start, name })
    }

    /// Whether device memory ever had this address, or host memory that is known to be freed.
    pub fn was_allocated(&self, address: Address) -> bool {
        (DEVICE_BASE..DEVICE_BASE + self.reserved).contains(&address) || self.is_freed(address)
    }
}
