//! Copies and fills.

use crate::check::ViolationKind;
use crate::code::{Answer, Code};
use crate::model::call::{Call, Elsewhere, KnownStream};
use crate::model::handle::{Address, ContextInstance};
use crate::model::work::{Source, Target, Work};

impl Call {
    /// Checks one side of a copy. Device memory must be the current context's, or that of `other_owner`.
    pub fn check_range(&mut self, address: Address, len: usize, other_owner: Option<ContextInstance>) -> Answer {
        let Some(handle) = self.addresses.holding(address, len).filter(|&handle| !self.objects[handle].is_being_freed)
        else {
            let what = format!("the {len} bytes at {address:#x} are not inside a live allocation");
            self.violation(ViolationKind::InvalidAccess, what);
            return Err(Code::INVALID_VALUE);
        };
        let allocation = &self.objects[handle];
        if !allocation.kind.is_on_device() || other_owner == Some(allocation.owner) {
            Ok(())
        } else {
            self.check_use(handle, Elsewhere::Illegal)
        }
    }

    /// Checks both sides of a copy that names no context. One may be in any context if the other is in the current one.
    pub fn check_ranges(&mut self, to: Address, from: Address, len: usize) -> Answer {
        let [to_owner, from_owner] =
            [to, from].map(|address| self.allocation_holding(address, len).map(|found| found.owner));
        let current = self.current_context().ok();
        self.check_range(to, len, to_owner.filter(|_| from_owner == current))?;
        self.check_range(from, len, from_owner.filter(|_| to_owner == current))
    }

    pub fn is_pinned(&self, address: Address, len: usize) -> bool {
        self.addresses.holding(address, len).is_some()
    }

    /// Queues a copy. It waits for it if `blocking`, and also if the target is pageable memory.
    pub fn copy(&mut self, stream: KnownStream, from: Source, to: Target, len: usize, blocking: bool) -> Answer {
        let is_pageable = matches!(to, Target::Pageable(_));
        if is_pageable && self.capture_of(stream.handle)?.is_some() {
            return Err(self.not_simulated("capturing a copy to pageable memory"));
        }
        self.submit(stream, Work::Copy { from, to, len })?;
        if blocking || is_pageable {
            let moment = self.queues.end_of(stream.handle.queue());
            self.synchronize(&moment, stream.owner)?;
        }
        Ok(())
    }
}
