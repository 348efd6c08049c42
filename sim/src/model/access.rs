//! The checks on an access to memory by queued work.

use super::handle::{Address, AllocationHandle, ContextInstance};
use super::memory::Allocation;
use super::queues::Operation;
use super::state::Model;
use super::work::Work;
use crate::check::{Access, Origin, Rows, Serial, ViolationKind};
use cuscope_ptx::Landmark;
use std::sync::Arc;

/// Whether a context's kernels may touch an allocation.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reach {
    Allowed,
    /// It is pool memory that another context on the device allocated. That is legal, though against cuscope's rules.
    SameDevice,
    Denied,
}

impl Model {
    /// Gives an operation the allocation that holds a range, and reports a race or a use after free.
    pub(super) fn access(
        &mut self,
        by: &Operation,
        what: &Arc<str>,
        rows: Rows,
        write: bool,
    ) -> Option<&mut Allocation> {
        let (address, len) = (rows.start(), rows.span());
        let Some(handle) = self.mapped_allocation(address, len) else {
            // A kernel's closure gets a fault for any other address, and may go on without that memory.
            if self.addresses.was_allocated(address) || !matches!(by.work, Work::Kernel(_)) {
                self.report_missing(by, what, address, len);
            }
            return None;
        };
        self.record_access(by, handle, Access::new(&by.position, what, rows, write));
        self.objects[handle].catch_up_with(by.position.serial, rows.extent());
        Some(&mut self.objects[handle])
    }

    /// Reports an access that is not inside one allocation.
    pub(super) fn report_missing(&mut self, by: &Operation, what: &str, address: Address, len: usize) {
        let near = self.memory_near(address).map(|memory| format!(", from {}", memory.place_of(address)));
        let place = format!("{len} bytes at {address:#x}, which are freed or out of bounds");
        let text = format!("{what} in {} touched {place}{}", by.owner, near.unwrap_or_default());
        self.reports.add(ViolationKind::InvalidAccess, text);
    }

    /// Adds an access to its allocation's history, and reports the race that it makes.
    pub(super) fn record_access(&mut self, by: &Operation, handle: AllocationHandle, access: Access) {
        let oldest_unfinished = || self.queues.unfinished().map(|(serial, _)| serial).min().unwrap_or(Serial::MAX);
        let allocation = &mut self.objects[handle];
        let Some((other, address)) = allocation.history.add(&by.position, access.clone(), oldest_unfinished) else {
            return;
        };
        let (first, second, memory) = (other.describe(address), access.describe(address), allocation.describe());
        let text = format!("race in {}: nothing orders {first} and {second}, to {memory}", by.owner);
        match access.cause_of_race_with(&other) {
            Some(cause) => self.reports.add_once(ViolationKind::Race, format!("{cause}, {}", allocation.origin), text),
            None => self.reports.add(ViolationKind::Race, text),
        }
    }

    /// Plain device memory is reached by peer access between contexts, and pool memory by its pool's grants to devices.
    pub(super) fn reach(&self, allocation: &Allocation, context: ContextInstance) -> Reach {
        let Allocation { kind, owner, device, .. } = *allocation;
        if !kind.is_from_a_pool() || kind.is_managed() {
            let is_peer = || self.objects.get(context.handle).is_some_and(|own| own.peers.contains(&owner.id));
            return if !kind.is_on_device() || owner == context || is_peer() { Reach::Allowed } else { Reach::Denied };
        }
        if !allocation.devices_with_access.contains(&context.device) {
            return Reach::Denied;
        }
        let is_a_neighbours = kind.is_on_device() && [device, owner.device] == [context.device; 2] && owner != context;
        if is_a_neighbours && self.is_alive(owner) { Reach::SameDevice } else { Reach::Allowed }
    }

    /// Reports a kernel's use of memory that is not its context's, once for each cause.
    pub(super) fn report_reach(&mut self, reach: Reach, cause: String, text: String) {
        match reach {
            Reach::Allowed => {}
            Reach::SameDevice => self.reports.add_legal_once(ViolationKind::WrongContext, cause, text),
            Reach::Denied => self.reports.add_once(ViolationKind::WrongContext, cause, text),
        }
    }

    /// Names the allocation that holds an address or is next to it, even one that has been freed.
    pub(super) fn memory_near(&self, address: Address) -> Option<Landmark> {
        self.addresses.nearest(address, |handle| self.objects.describe(handle))
    }

    /// Notes that the program gives some device memory to a new user, for the work that is queued from now on.
    pub fn reuse(&mut self, address: Address, len: usize, origin: Origin) {
        if let Some(handle) = self.addresses.holding(address, len) {
            let last_queued = self.queues.last_serial();
            self.objects[handle].reuse_after(last_queued, address..address + len as Address, origin);
        }
    }
}
