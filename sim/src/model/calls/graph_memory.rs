//! Memory that graphs allocate and free.
//!
//! A capture only sets its addresses aside. Each replay allocates it, and it then lasts until something frees it: that
//! graph, another one, or a call. The addresses go back once it is free and no graph has a node for it.

use crate::check::{Origin, ViolationKind};
use crate::code::{Answer, Code, require};
use crate::model::call::Call;
use crate::model::graph::Node;
use crate::model::handle::{Address, AllocationHandle, KnownStream, PoolHandle};
use crate::model::memory::{Allocation, MemoryKind};
use crate::model::pool::{Location, Place, Usage};
use crate::model::work::{Addresses, Work};
use std::collections::BTreeMap;
use std::sync::Arc;

impl Call {
    /// The memory is like the pool's, but does not come from it.
    pub(super) fn allocate_in_graph(&mut self, stream: KnownStream, len: usize, pool: PoolHandle) -> Answer<Address> {
        let Place::Pinned(Location::Device(device)) = self.pool(pool)?.place else {
            return Err(self.not_simulated("allocating host or managed memory in a graph"));
        };
        self.sweep_graph_memory();
        let mut allocation = self.find_memory(stream.owner, device, len, MemoryKind::Graph, Origin::here())?;
        allocation.devices_with_access.clone_from(&self.objects[pool].devices_with_access);
        let (start, addresses) = (allocation.start, Arc::new(allocation.range()));
        self.add_allocation(allocation);
        self.graph_memory.insert(start, addresses.clone());
        self.submit(stream, Work::Allocate(addresses)).map(|()| start)
    }

    pub(super) fn free_in_graph(&mut self, stream: KnownStream, start: Address) -> Answer {
        let Some(addresses) = self.graph_memory.get(&start).cloned() else {
            self.violation(ViolationKind::Capture, "only a graph's own memory can be freed on a capturing stream");
            return Err(Code::INVALID_VALUE);
        };
        if self.capture_of(stream.handle)?.is_some_and(|(_, capture)| !capture.freed.insert(start)) {
            let what = format!("the graph frees the memory at {start:#x} twice");
            self.violation(ViolationKind::InvalidRelease, what);
            return Err(Code::INVALID_VALUE);
        }
        self.submit(stream, Work::Free(addresses, MemoryKind::Graph))
    }

    fn graph_allocation(&self, addresses: &Addresses) -> AllocationHandle {
        self.addresses.starting_at(addresses.start).expect("a graph's memory lasts as long as its addresses are shared")
    }

    /// Counts a replay's allocations and frees, or fails and changes nothing. It gives the frees that have to come
    /// before the replay, which `frees_on_launch` allows.
    pub(super) fn account_for_replay(&mut self, nodes: &[Node], frees_on_launch: bool) -> Answer<Vec<Work>> {
        let mut left_over = Vec::new();
        for node in nodes {
            if let Some(Work::Allocate(addresses)) = node.work()
                && !self.objects[self.graph_allocation(addresses)].is_being_freed
            {
                require(frees_on_launch, Code::INVALID_VALUE)?;
                left_over.push(Work::Free(addresses.clone(), MemoryKind::Graph));
            }
        }
        // Each allocation or free, in order, with whether it is an allocation.
        let steps = left_over.iter().chain(nodes.iter().filter_map(Node::work)).filter_map(|work| match work {
            Work::Allocate(addresses) => Some((self.graph_allocation(addresses), true)),
            Work::Free(addresses, _) => Some((self.graph_allocation(addresses), false)),
            _ => None,
        });
        let steps: Vec<(AllocationHandle, bool)> = steps.collect();
        self.try_steps(&steps)?;
        for (handle, allocates) in steps {
            if allocates { self.begin_allocating(handle) } else { self.begin_freeing(handle) }
        }
        Ok(left_over)
    }

    /// Checks that each allocation would have room, and that each free would find its memory allocated.
    fn try_steps(&mut self, steps: &[(AllocationHandle, bool)]) -> Answer {
        let mut room = BTreeMap::new();
        let mut is_allocated = BTreeMap::new();
        for &(handle, allocates) in steps {
            let Allocation { start, len, device, is_being_freed, .. } = self.objects[handle];
            let room = room.entry(device).or_insert_with(|| self.free_memory(device));
            let was_allocated = is_allocated.insert(start, allocates).unwrap_or(!is_being_freed);
            if allocates {
                *room = room.checked_sub(len).ok_or(Code::OUT_OF_MEMORY)?;
            } else if was_allocated {
                *room += len;
            } else {
                let what = format!("the graph frees {}", self.objects.describe(handle));
                self.violation(ViolationKind::InvalidRelease, what);
                return Err(Code::INVALID_VALUE);
            }
        }
        Ok(())
    }

    /// Gives back the addresses of the memory that is free, and that nothing can allocate again. It looks only once
    /// there is twice as much as after the last time, which keeps the cost linear.
    fn sweep_graph_memory(&mut self) {
        if self.graph_memory.len() < 2 * self.graph_memory_after_sweep {
            return;
        }
        for (start, addresses) in std::mem::take(&mut self.graph_memory) {
            let allocation = &self.objects[self.graph_allocation(&addresses)];
            if Arc::strong_count(&addresses) == 1 && allocation.is_being_freed && !allocation.is_mapped {
                self.remove_allocation(start);
            } else {
                self.graph_memory.insert(start, addresses);
            }
        }
        self.graph_memory_after_sweep = self.graph_memory.len();
    }

    pub fn graph_usage(&mut self, device: usize) -> &mut Usage {
        &mut self.devices[device].graph_usage
    }
}
