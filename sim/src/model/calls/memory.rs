//! Allocating and freeing memory at once, without a stream.

use crate::check::{Origin, ViolationKind};
use crate::code::{Answer, Code, require};
use crate::model::call::{Call, Elsewhere};
use crate::model::config::driver_version;
use crate::model::handle::{Address, AllocationHandle, ContextInstance};
use crate::model::memory::{Allocation, MemoryKind};
use crate::model::state::PROGRESS;

/// What `cuMemFree` and `cuMemFreeAsync` take.
pub(super) const FREEABLE: &[MemoryKind] = &[
    MemoryKind::Plain,
    MemoryKind::Managed,
    MemoryKind::DevicePool,
    MemoryKind::Graph,
    MemoryKind::HostPool,
    MemoryKind::ManagedPool,
];

impl Call {
    /// Finds memory on a device or on the host. The allocation exists once it is given to `add_allocation`.
    pub(super) fn find_memory(
        &mut self,
        owner: ContextInstance,
        device: usize,
        len: usize,
        kind: MemoryKind,
        origin: Origin,
    ) -> Answer<Allocation> {
        let mut allocation = if kind.is_on_device() {
            // A graph's memory has to be free only when the graph is replayed.
            let room = if kind == MemoryKind::Graph { self.config.device_memory } else { self.free_memory(device) };
            require(len <= room, Code::OUT_OF_MEMORY)?;
            Allocation::at(self.addresses.reserve(len), len, kind, owner, origin)
        } else {
            let found = Allocation::on_host(len, kind, owner, origin.clone()).or_else(|| {
                self.addresses.trim_quarantine(0);
                Allocation::on_host(len, kind, owner, origin)
            });
            found.ok_or(Code::OUT_OF_MEMORY)?
        };
        allocation.device = device;
        Ok(allocation)
    }

    /// Allocates memory that is usable at once. `flags` are those of pinned memory.
    pub fn allocate(&mut self, owner: ContextInstance, len: usize, kind: MemoryKind, flags: u32) -> Answer<Address> {
        self.check_potentially_unsafe()?;
        let mut allocation = self.find_memory(owner, owner.device, len, kind, Origin::here())?;
        allocation.flags = flags;
        let handle = self.add_allocation(allocation);
        Ok(self.objects[handle].start)
    }

    pub fn register(&mut self, owner: ContextInstance, start: Address, len: usize, flags: u32) -> Answer {
        self.check_potentially_unsafe()?;
        require(!self.addresses.overlaps(start, len), Code::HOST_MEMORY_ALREADY_REGISTERED)?;
        let mut allocation = Allocation::at(start, len, MemoryKind::Registered, owner, Origin::here());
        allocation.flags = flags;
        self.add_allocation(allocation);
        Ok(())
    }

    /// Finds the allocation that a call is to free, or fails with `missing`.
    pub(super) fn find_to_free(
        &mut self,
        start: Address,
        kinds: &[MemoryKind],
        missing: Code,
    ) -> Answer<AllocationHandle> {
        let can_be_freed = |allocation: &Allocation| kinds.contains(&allocation.kind) && !allocation.is_being_freed;
        let Some(handle) = self.addresses.starting_at(start).filter(|&handle| can_be_freed(&self.objects[handle]))
        else {
            let what =
                format!("there is nothing of this kind to free at {start:#x}: freed twice, or lost with its context");
            self.violation(ViolationKind::InvalidRelease, what);
            return Err(missing);
        };
        // The promise that pool memory outlives a reset came with CUDA 12.8.
        if self.objects[handle].survived_a_reset && driver_version() < 12080 {
            let what = format!("a reset may have freed {}", self.objects.describe(handle));
            self.violation(ViolationKind::InvalidRelease, what);
        }
        Ok(handle)
    }

    /// Frees an allocation now. Unless it is pool memory, that waits for its context and holds up launches there.
    fn free_now(&mut self, handle: AllocationHandle) -> Answer {
        const PORTABLE: u32 = 1;
        let Allocation { owner, kind, start, len, flags, .. } = self.objects[handle];
        let is_for_all_contexts = kind.is_from_a_pool() || kind.is_managed() || flags & PORTABLE != 0;
        self.check_use(handle, if is_for_all_contexts { Elsewhere::Legal } else { Elsewhere::Illegal })?;
        self.check_potentially_unsafe()?;
        // `cuda.h` says that the driver waits for queued work only when it frees these kinds.
        let caller_must_wait = !matches!(kind, MemoryKind::Plain | MemoryKind::Host | MemoryKind::Managed);
        if caller_must_wait && self.queues.unfinished().any(|(_, work)| work.copies_within(start, len)) {
            let memory = if kind.is_from_a_pool() { "pool" } else { "pinned" };
            let what = format!("a copy of the {memory} memory at {start:#x} is still queued");
            self.violation(ViolationKind::ReleasedInUse, what);
        }
        if !kind.is_from_a_pool() {
            self.objects[owner.handle].launch_blockers += 1;
            self.stall(owner);
            if self.is_alive(owner) {
                self.objects[owner.handle].launch_blockers -= 1;
            }
            PROGRESS.notify_all();
        }
        if kind == MemoryKind::Graph {
            self.begin_freeing(handle);
        }
        self.finish_freeing(start);
        Ok(())
    }

    /// Reports a free that fails for want of a current context, though the memory's own is alive. The memory leaks.
    pub fn report_stranded(&mut self, address: Address) {
        if let Some(handle) = self.addresses.starting_at(address).filter(|_| self.current_context().is_err()) {
            let _ = self.check_use(handle, Elsewhere::Illegal);
        }
    }

    pub fn free(&mut self, address: Address) -> Answer {
        if self.current_context() == Err(Code::CONTEXT_IS_DESTROYED) {
            self.report_stranded(address);
            return Err(Code::CONTEXT_IS_DESTROYED);
        }
        self.find_to_free(address, FREEABLE, Code::INVALID_VALUE).and_then(|handle| self.free_now(handle))
    }

    pub fn free_host(&mut self, start: Address) -> Answer {
        self.find_to_free(start, &[MemoryKind::Host], Code::INVALID_VALUE).and_then(|handle| self.free_now(handle))
    }

    pub fn unregister(&mut self, start: Address) -> Answer {
        self.find_to_free(start, &[MemoryKind::Registered], Code::HOST_MEMORY_NOT_REGISTERED)
            .and_then(|handle| self.free_now(handle))
    }
}
