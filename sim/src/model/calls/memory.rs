//! Allocating and freeing device and pinned memory, and pools on the host.

use crate::check::{Origin, ViolationKind};
use crate::code::{Answer, Code, require};
use crate::model::call::{Call, Elsewhere, KnownStream};
use crate::model::config::{driver_version, has_addresses_for_a_pool};
use crate::model::handle::{Address, AllocationHandle, ContextHandle, ContextInstance, PoolHandle};
use crate::model::memory::{Allocation, MemoryKind};
use crate::model::objects::Pool;
use crate::model::state::PROGRESS;
use crate::model::work::Work;

/// What `cuMemFree` and `cuMemFreeAsync` take.
const FREEABLE: [MemoryKind; 3] = [MemoryKind::Plain, MemoryKind::DevicePool, MemoryKind::HostPool];

impl Call {
    pub(super) fn new_allocation(
        &mut self,
        owner: ContextInstance,
        len: usize,
        kind: MemoryKind,
        origin: Origin,
    ) -> Answer<AllocationHandle> {
        let allocation = if kind.is_on_device() {
            require(len <= self.free_memory(owner), Code::OUT_OF_MEMORY)?;
            Allocation::at(self.addresses.reserve(len), len, kind, owner, origin)
        } else {
            Allocation::on_host(len, kind, owner, origin).ok_or(Code::OUT_OF_MEMORY)?
        };
        Ok(self.add_allocation(allocation))
    }

    /// Allocates memory that is usable at once.
    pub fn allocate(&mut self, owner: ContextInstance, len: usize, kind: MemoryKind) -> Answer<Address> {
        self.check_potentially_unsafe()?;
        self.new_allocation(owner, len, kind, Origin::here()).map(|handle| self.objects[handle].start)
    }

    /// Allocates from a pool, for the work that is queued on a stream from now on.
    pub fn allocate_on_stream(&mut self, stream: KnownStream, len: usize, kind: MemoryKind) -> Answer<Address> {
        if self.capture_of(stream.handle)?.is_some() {
            return Err(self.not_simulated("allocation in a graph"));
        }
        self.check_potentially_unsafe()?;
        self.check_null_stream_is_usable(stream)?;
        require(kind == MemoryKind::HostPool || has_addresses_for_a_pool(), Code::OUT_OF_MEMORY)?;
        let handle = self.new_allocation(stream.owner, len, kind, Origin::here())?;
        let address = self.objects[handle].start;
        self.submit(stream, Work::Allocate(address, len)).map(|()| address)
    }

    pub fn register(&mut self, owner: ContextInstance, start: Address, len: usize) -> Answer {
        self.check_potentially_unsafe()?;
        require(!self.addresses.overlaps(start, len), Code::HOST_MEMORY_ALREADY_REGISTERED)?;
        self.add_allocation(Allocation::at(start, len, MemoryKind::Registered, owner, Origin::here()));
        Ok(())
    }

    /// Finds the allocation that a call is to free, or fails with `missing`.
    fn check_free(&mut self, start: Address, kinds: &[MemoryKind], missing: Code) -> Answer<AllocationHandle> {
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
        self.check_use(handle, Elsewhere::Illegal)?;
        self.check_potentially_unsafe().map(|()| handle)
    }

    /// Frees an allocation now. Unless it is pool memory, that waits for its context and holds up launches there.
    fn free_now(&mut self, handle: AllocationHandle) {
        let Allocation { owner, kind, start, len, .. } = self.objects[handle];
        // `cuda.h` says that the driver waits for queued work only when it frees the other two kinds.
        let caller_must_wait = !matches!(kind, MemoryKind::Plain | MemoryKind::Host);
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
        self.remove_allocation(start);
    }

    pub fn free(&mut self, address: Address) -> Answer {
        require(self.current_context() != Err(Code::CONTEXT_IS_DESTROYED), Code::CONTEXT_IS_DESTROYED)?;
        self.check_free(address, &FREEABLE, Code::INVALID_VALUE).map(|handle| self.free_now(handle))
    }

    pub fn free_host(&mut self, start: Address) -> Answer {
        self.check_free(start, &[MemoryKind::Host], Code::INVALID_VALUE).map(|handle| self.free_now(handle))
    }

    pub fn unregister(&mut self, start: Address) -> Answer {
        self.check_free(start, &[MemoryKind::Registered], Code::HOST_MEMORY_NOT_REGISTERED)
            .map(|handle| self.free_now(handle))
    }

    pub fn free_on_stream(&mut self, stream: KnownStream, address: Address) -> Answer {
        if self.capture_of(stream.handle)?.is_some() {
            self.violation(ViolationKind::Capture, "only a graph's own memory can be freed on a capturing stream");
            return Err(Code::INVALID_VALUE);
        }
        let handle = self.check_free(address, &FREEABLE, Code::INVALID_VALUE)?;
        self.check_null_stream_is_usable(stream)?;
        self.begin_freeing(handle);
        let len = self.objects[handle].len;
        self.submit(stream, Work::Free(address, len))
    }

    /// The context that an address belongs to. Pool memory belongs to none.
    pub fn context_of(&self, address: Address) -> Answer<ContextHandle> {
        let found = self.allocation_holding(address, 1).ok_or(Code::INVALID_VALUE)?;
        Ok(if found.kind.is_from_a_pool() { ContextHandle::NULL } else { found.owner.handle })
    }

    pub fn create_host_pool(&mut self) -> Answer<PoolHandle> {
        require(self.config.has_host_pools(), Code::NOT_SUPPORTED)?;
        require(has_addresses_for_a_pool(), Code::OUT_OF_MEMORY)?;
        Ok(self.objects.insert(Pool, Origin::here()))
    }

    pub fn check_pool(&mut self, pool: PoolHandle) -> Answer {
        self.check_exists(pool).or(Err(Code::INVALID_VALUE))
    }

    /// What was allocated from the pool stays valid until it is freed.
    pub fn destroy_pool(&mut self, pool: PoolHandle) -> Answer {
        self.check_pool(pool)?;
        self.objects.remove(pool);
        Ok(())
    }
}
