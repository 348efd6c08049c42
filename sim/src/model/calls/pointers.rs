//! What the driver knows of an address.

use crate::code::{Answer, Code, require};
use crate::model::access::Reach;
use crate::model::advice::Advice;
use crate::model::call::Call;
use crate::model::handle::{Address, AllocationHandle, ContextHandle, PoolHandle};
use crate::model::memory::MemoryKind;

/// The allocation that an address is in.
pub(crate) struct PointerFacts {
    pub kind: MemoryKind,
    pub start: Address,
    pub len: usize,
    /// No other allocation ever has it.
    pub id: u64,
    /// Null for pool memory, which belongs to no context.
    pub context: ContextHandle,
    pub device: usize,
    pub pool: Option<PoolHandle>,
    /// For pinned memory, the flags that it was allocated or registered with.
    pub flags: u32,
    pub is_synchronous: bool,
    /// Whether kernels of the current context may touch it. It is true if there is none.
    pub is_reachable: bool,
}

impl Call {
    pub(super) fn live_allocation(&self, address: Address, len: usize) -> Answer<AllocationHandle> {
        self.addresses
            .holding(address, len)
            .filter(|&handle| self.objects[handle].can_be_named())
            .ok_or(Code::INVALID_VALUE)
    }

    pub fn pointer_facts(&self, address: Address) -> Answer<PointerFacts> {
        let handle = self.live_allocation(address, 1)?;
        let found = &self.objects[handle];
        Ok(PointerFacts {
            kind: found.kind,
            start: found.start,
            len: found.len,
            id: handle.0 as u64,
            context: if found.kind.is_from_a_pool() { ContextHandle::NULL } else { found.owner.handle },
            device: found.device,
            pool: found.pool,
            flags: found.flags,
            is_synchronous: found.is_synchronous,
            is_reachable: !self.current_context().is_ok_and(|context| self.reach(found, context) == Reach::Denied),
        })
    }

    pub fn set_synchronous(&mut self, address: Address, is_synchronous: bool) -> Answer {
        let handle = self.live_allocation(address, 1)?;
        self.objects[handle].is_synchronous = is_synchronous;
        Ok(())
    }

    /// The advice on the pages of a range of managed memory.
    pub fn advice(&mut self, address: Address, len: usize) -> Answer<&mut [Advice]> {
        let handle = self.live_allocation(address, len)?;
        require(len > 0 && self.objects[handle].kind.is_managed(), Code::INVALID_VALUE)?;
        Ok(self.objects[handle].advice(address, len))
    }
}
