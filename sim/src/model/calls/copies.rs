//! Copies and fills.

use crate::check::{Rows, ViolationKind};
use crate::code::{Answer, Code, require};
use crate::model::access::Reach;
use crate::model::addresses::could_be_on_host;
use crate::model::call::{Call, Elsewhere};
use crate::model::handle::{AllocationHandle, ContextHandle, ContextInstance, KnownStream};
use crate::model::memory::{MemoryKind, read_host};
use crate::model::settings::SYNCHRONOUS_COPIES;
use crate::model::work::{Source, Target, Work};
use std::sync::Arc;

/// What a call says of one side of its copy.
#[derive(Clone, Copy)]
pub(crate) enum Side {
    /// A `CUdeviceptr`, which must lie in an allocation.
    Device(Rows),
    /// An address that may also be pageable memory. The caller vouches that it can then be read or written.
    Anywhere(Rows),
    /// A `CUdeviceptr` whose context the call names.
    Peer(Rows, ContextHandle),
}

impl Side {
    fn rows(self) -> Rows {
        let (Self::Device(rows) | Self::Anywhere(rows) | Self::Peer(rows, _)) = self;
        rows
    }
}

/// Whether a call has a stream argument. One that has none may wait for its copy.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Timing {
    Synchronous,
    Asynchronous,
}

impl Call {
    /// The allocation that holds rows of memory. It must be live.
    fn check_rows(&mut self, rows: Rows) -> Answer<AllocationHandle> {
        let (address, len) = (rows.start(), rows.span());
        self.live_allocation(address, len).inspect_err(|_| {
            let what = format!("the {len} bytes at {address:#x} are not inside a live allocation");
            self.violation(ViolationKind::InvalidAccess, what);
        })
    }

    /// The allocation that holds one side of a copy, or `None` for pageable memory.
    fn check_side(&mut self, side: Side) -> Answer<Option<AllocationHandle>> {
        let rows = side.rows();
        if let Side::Anywhere(_) = side {
            require(rows.start() != 0, Code::INVALID_VALUE)?;
            // The program may have more memory after a range that it has registered.
            let may_go_on =
                self.allocation_holding(rows.start(), 1).is_none_or(|first| first.kind == MemoryKind::Registered);
            if could_be_on_host(rows.start())
                && !self.addresses.is_freed(rows.start())
                && may_go_on
                && self.addresses.holding(rows.start(), rows.span()).is_none()
            {
                return Ok(None);
            }
        }
        self.check_rows(rows).map(Some)
    }

    /// The context of one side of a copy, if that is device memory.
    fn device_owner(&self, side: Option<AllocationHandle>) -> Option<ContextInstance> {
        side.map(|handle| &self.objects[handle]).filter(|found| found.kind.is_on_device()).map(|found| found.owner)
    }

    /// Device memory should be the current context's, unless the call names its context, or copies it from or to
    /// memory of the current one.
    fn check_owner(&mut self, side: Side, own: Option<AllocationHandle>, other: Option<AllocationHandle>) -> Answer {
        let owner = self.device_owner(own);
        let is_expected = match side {
            Side::Peer(_, context) => Some(self.context(context)?) == owner,
            _ => self.device_owner(other).is_some_and(|other| Ok(other) == self.current_context()),
        };
        match own {
            Some(handle) if owner.is_some() && !is_expected => self.check_use(handle, Elsewhere::Legal),
            _ => Ok(()),
        }
    }

    /// Whether a call with no stream argument waits for work on this memory. Host memory always makes it wait.
    fn makes_calls_wait(&self, memory: Option<AllocationHandle>, stream: KnownStream) -> bool {
        let context_waits = self.objects[stream.owner.handle].settings.flags & SYNCHRONOUS_COPIES != 0;
        let memory = memory.map(|handle| &self.objects[handle]);
        context_waits || memory.is_none_or(|found| !found.kind.is_on_device() || found.is_synchronous)
    }

    fn wait_for_stream(&mut self, stream: KnownStream) -> Answer {
        let moment = self.queues.end_of(stream.handle.queue());
        self.synchronize(&moment, stream.owner)
    }

    /// Queues a copy. Both sides have rows of one width, and equally many. A copy of nothing has no sides to check.
    pub fn copy(&mut self, stream: KnownStream, to: Side, from: Side, timing: Timing) -> Answer {
        if to.rows().len() == 0 {
            return Ok(());
        }
        let (to_memory, from_memory) = (self.check_side(to)?, self.check_side(from)?);
        self.check_owner(to, to_memory, from_memory)?;
        self.check_owner(from, from_memory, to_memory)?;
        if timing == Timing::Synchronous {
            self.check_not_capturing(stream.handle)?;
        }
        let is_captured = self.capture_of(stream.handle)?.is_some();
        let source = match from_memory {
            Some(_) => Source::Memory(from.rows()),
            None if is_captured => Source::Pageable(from.rows()),
            // SAFETY: the caller of a copy vouches for its pageable memory, as `Side::Anywhere` says.
            None => Source::Staged(Arc::new(unsafe { read_host(from.rows()) })),
        };
        let target = if to_memory.is_some() { Target::Memory(to.rows()) } else { Target::Pageable(to.rows()) };
        let waits = match timing {
            Timing::Synchronous => [to_memory, from_memory].into_iter().any(|side| self.makes_calls_wait(side, stream)),
            Timing::Asynchronous => to_memory.is_none() && !is_captured,
        };
        let others = self.others_to_take_turns_with(stream, [(to, to_memory), (from, from_memory)]);
        for &other in &others {
            let mut end = self.implicit_order(other);
            end.join(&self.queues.end_of(other.handle.queue()));
            self.submit_after(stream, Work::Wait, end)?;
        }
        self.submit(stream, Work::Copy { from: source, to: target })?;
        for other in others {
            self.submit_after(other, Work::Wait, self.queues.end_of(stream.handle.queue()))?;
        }
        if waits { self.wait_for_stream(stream) } else { Ok(()) }
    }

    /// On a null stream, a copy between two contexts counts as being on both their null streams. This gives those that
    /// are not the stream itself. The CUDA programming guide describes it, under "Peer-to-Peer Memory Copy".
    fn others_to_take_turns_with(
        &self,
        stream: KnownStream,
        sides: [(Side, Option<AllocationHandle>); 2],
    ) -> Vec<KnownStream> {
        if !self.is_null_stream(stream) {
            return Vec::new();
        }
        let context_of = |(side, memory): (Side, Option<AllocationHandle>)| {
            // Unless the call names a context, the pool memory of a device counts as that of any context there.
            let found = &self.objects[memory?];
            let is_local = found.kind.is_from_a_pool() && found.device == stream.owner.device;
            self.device_owner(memory)
                .map(|owner| if is_local && !matches!(side, Side::Peer(..)) { stream.owner } else { owner })
        };
        let [Some(to), Some(from)] = sides.map(context_of) else { return Vec::new() };
        if to == from {
            return Vec::new();
        }
        let others = [to, from].into_iter().filter(|&owner| owner != stream.owner && self.is_alive(owner));
        others.map(|owner| KnownStream { handle: self.objects[owner.handle].null_stream, owner, green: None }).collect()
    }

    /// A copy that names its contexts. It cannot be captured.
    pub fn copy_between(
        &mut self,
        stream: KnownStream,
        to: (Rows, ContextHandle),
        from: (Rows, ContextHandle),
        timing: Timing,
    ) -> Answer {
        if to.0.len() == 0 {
            return Ok(());
        }
        self.check_not_capturing(stream.handle)?;
        self.context(to.1).and(self.context(from.1))?;
        self.copy(stream, Side::Peer(to.0, to.1), Side::Peer(from.0, from.1), timing)
    }

    /// Queues a fill with a value of one, two or four bytes.
    pub fn fill(&mut self, stream: KnownStream, to: Rows, value: &[u8], timing: Timing) -> Answer {
        if to.len() == 0 {
            return Ok(());
        }
        let handle = self.check_rows(to)?;
        if self.objects[handle].kind.is_on_device() {
            let is_reachable = self.reach(&self.objects[handle], stream.owner) != Reach::Denied;
            self.check_use(handle, if is_reachable { Elsewhere::Legal } else { Elsewhere::Illegal })?;
        }
        let is_captured = self.capture_of(stream.handle)?.is_some();
        let waits = timing == Timing::Synchronous && !is_captured && self.makes_calls_wait(Some(handle), stream);
        self.submit(stream, Work::Copy { from: Source::Pattern(value.to_vec()), to: Target::Memory(to) })?;
        if waits { self.wait_for_stream(stream) } else { Ok(()) }
    }
}
