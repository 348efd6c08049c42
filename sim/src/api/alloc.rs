//! Allocating and freeing device and pinned memory.

use super::work::Work;
use crate::call::Call;
use crate::code::{Answer, Code, require};
use crate::ffi::*;
use crate::memory::Kind;
use crate::report::Made;
use crate::state::Life;

const FREEABLE: [Kind; 3] = [Kind::Plain, Kind::Pooled, Kind::HostPool];

impl Call {
    fn allocate(&mut self, made: Made, bytes: usize, kind: Kind) -> Answer<Address> {
        let owner = made.owner;
        let free = self.config.device_memory.saturating_sub(self.devices[owner.device].used_memory);
        require(bytes <= free, Code::OUT_OF_MEMORY)?;
        self.devices[owner.device].used_memory += bytes;
        Ok(self.memory.add_device(bytes, kind, made))
    }

    /// Finds the allocation that a call is to free, or fails with `missing`.
    fn check_free(&mut self, start: Address, kinds: &[Kind], missing: Code) -> Answer<(Kind, usize, Life)> {
        let found = self.memory.starting_at(start).filter(|found| kinds.contains(&found.kind) && !found.freed);
        let Some(found) = found else {
            self.violation(format_args!(
                "there is nothing of this kind to free at {start:#x}: freed twice, or lost with its context"
            ));
            return Err(missing);
        };
        let (kind, len, made, name, orphaned) =
            (found.kind, found.len, found.made.clone(), found.name(), found.orphaned);
        // The promise that pool memory outlives a reset came with CUDA 12.8.
        if orphaned && self.config.driver_version < 12080 {
            self.violation(format_args!("a reset may have freed {}", made.describe(&name)));
        }
        self.expect_owner(name, &made)?;
        self.potentially_unsafe()?;
        Ok((kind, len, made.owner))
    }

    fn unpin(&mut self, start: Address, kind: Kind, missing: Code) -> Answer {
        let (_, len, owner) = self.check_free(start, &[kind], missing)?;
        if kind == Kind::Registered && self.queues.unfinished().any(|(_, work)| work.copies_within(start, len)) {
            self.violation(format_args!("a copy of the pinned memory at {start:#x} is still queued"));
        }
        self.stall_with_launches(owner);
        self.deallocate(start);
        Ok(())
    }

    /// The stream of a stream-ordered allocation or free.
    fn pool_stream(&mut self, stream: StreamHandle) -> Answer<(StreamHandle, Life)> {
        let found = self.stream(stream)?;
        require(self.config.memory_pools, Code::NOT_SUPPORTED).map(|()| found)
    }

    /// Makes a stream-ordered allocation. `take` gets the memory from its pool.
    pub fn allocate_on_stream(
        &mut self,
        out: Ptr<Address>,
        bytes: usize,
        stream: StreamHandle,
        take: impl FnOnce(&mut Self, Made) -> Answer<Address>,
    ) -> Answer {
        let (stream, owner) = self.pool_stream(stream)?;
        out.put(0)?;
        if bytes == 0 {
            return Ok(());
        }
        if self.capture_of(stream)?.is_some() {
            return Err(self.unsupported("allocation in a graph"));
        }
        self.potentially_unsafe()?;
        self.refuse_null_stream_in_capture(stream, owner)?;
        let address = take(self, Made::here(owner))?;
        self.submit(stream, owner, Work::Allocate(address, bytes))?;
        out.put(address)
    }
}

pub fn info(call: &mut Call, free: Ptr<usize>, total: Ptr<usize>) -> Answer {
    let used = call.devices[call.working()?.device].used_memory;
    free.put(call.config.device_memory.saturating_sub(used))?;
    total.put(call.config.device_memory)
}

pub fn plain(call: &mut Call, out: Ptr<Address>, bytes: usize) -> Answer {
    let owner = call.working()?;
    require(bytes > 0 && !out.is_null(), Code::INVALID_VALUE)?;
    call.potentially_unsafe()?;
    out.put(call.allocate(Made::here(owner), bytes, Kind::Plain)?)
}

pub fn pooled(call: &mut Call, out: Ptr<Address>, bytes: usize, stream: StreamHandle) -> Answer {
    call.allocate_on_stream(out, bytes, stream, |call, made| {
        super::pool::reserve_addresses()?;
        call.allocate(made, bytes, Kind::Pooled)
    })
}

/// Answers which context an address belongs to. Pool memory belongs to none.
pub fn pointer_attribute(call: &mut Call, out: Ptr<ContextHandle>, attribute: i32, address: Address) -> Answer {
    const CONTEXT: i32 = 1;
    if attribute != CONTEXT {
        return Err(call.unsupported(format_args!("pointer attribute {attribute}")));
    }
    let found = call.memory.holding(address, 1).ok_or(Code::INVALID_VALUE)?;
    out.put(if matches!(found.kind, Kind::Pooled | Kind::HostPool) {
        ContextHandle(0)
    } else {
        found.made.owner.handle
    })
}

pub fn free(call: &mut Call, address: Address) -> Answer {
    if address == 0 {
        return Ok(());
    }
    require(call.current() != Err(Code::CONTEXT_IS_DESTROYED), Code::CONTEXT_IS_DESTROYED)?;
    let (kind, len, owner) = call.check_free(address, &FREEABLE, Code::INVALID_VALUE)?;
    if kind == Kind::Plain {
        call.stall_with_launches(owner);
    } else if call.queues.unfinished().any(|(_, work)| work.copies_within(address, len)) {
        call.violation(format_args!("a copy of the pool memory at {address:#x} is still queued"));
    }
    call.deallocate(address);
    Ok(())
}

pub fn free_async(call: &mut Call, address: Address, stream: StreamHandle) -> Answer {
    let (stream, owner) = call.pool_stream(stream)?;
    if address == 0 {
        return Ok(());
    }
    if call.capture_of(stream)?.is_some() {
        call.violation("only a graph's own memory can be freed on a capturing stream");
        return Err(Code::INVALID_VALUE);
    }
    let (_, len, _) = call.check_free(address, &FREEABLE, Code::INVALID_VALUE)?;
    call.refuse_null_stream_in_capture(stream, owner)?;
    call.mark_freed(address);
    call.submit(stream, owner, Work::Free(address, len))
}

pub fn host(call: &mut Call, out: Ptr<usize>, bytes: usize, flags: u32) -> Answer {
    let made = Made::here(call.working()?);
    require(flags <= 7, Code::INVALID_VALUE)?;
    out.put(0)?;
    if bytes == 0 {
        return Ok(());
    }
    call.potentially_unsafe()?;
    out.put(call.memory.add_host(bytes, Kind::Host, made).ok_or(Code::OUT_OF_MEMORY)? as usize)
}

pub fn host_without_flags(call: &mut Call, out: Ptr<usize>, bytes: usize) -> Answer {
    host(call, out, bytes, 0)
}

pub fn free_host(call: &mut Call, start: Ptr<u8>) -> Answer {
    if start.is_null() { Ok(()) } else { call.unpin(start.address(), Kind::Host, Code::INVALID_VALUE) }
}

pub fn register(call: &mut Call, start: Ptr<u8>, bytes: usize, flags: u32) -> Answer {
    let made = Made::here(call.working()?);
    require(!start.is_null() && bytes > 0 && flags <= 15, Code::INVALID_VALUE)?;
    call.potentially_unsafe()?;
    require(!call.memory.overlaps(start.address(), bytes), Code::HOST_MEMORY_ALREADY_REGISTERED)?;
    call.memory.add(start.address(), bytes, Kind::Registered, made, Vec::new());
    Ok(())
}

pub fn unregister(call: &mut Call, start: Ptr<u8>) -> Answer {
    start.valid()?;
    call.unpin(start.address(), Kind::Registered, Code::HOST_MEMORY_NOT_REGISTERED)
}
