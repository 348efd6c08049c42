//! Allocating and freeing memory that is not from a pool.

use super::pointer::Ptr;
use crate::code::{Answer, Code, require};
use crate::model::{Address, Call, MemoryKind};

const ALL_ALLOCATION_FLAGS: u32 = 7;
const ALL_REGISTRATION_FLAGS: u32 = 15;

pub fn info(call: &mut Call, free: Ptr<usize>, total: Ptr<usize>) -> Answer {
    free.put(call.free_memory(call.working_context()?.device))?;
    total.put(call.config().device_memory)
}

pub fn allocate(call: &mut Call, out: Ptr<Address>, bytes: usize) -> Answer {
    let context = call.working_context()?;
    require(bytes > 0 && !out.is_null(), Code::INVALID_VALUE)?;
    out.put(call.allocate(context, bytes, MemoryKind::Plain, 0)?)
}

/// `width` is in bytes.
pub fn allocate_rows(
    call: &mut Call,
    out: Ptr<Address>,
    pitch: Ptr<usize>,
    width: usize,
    height: usize,
    element_size: u32,
) -> Answer {
    const ROW_ALIGNMENT: usize = 512;
    call.working_context()?;
    require([4, 8, 16].contains(&element_size) && !pitch.is_null(), Code::INVALID_VALUE)?;
    let padded = width.checked_next_multiple_of(ROW_ALIGNMENT).ok_or(Code::OUT_OF_MEMORY)?;
    allocate(call, out, padded.saturating_mul(height))?;
    pitch.put(padded)
}

pub fn free(call: &mut Call, address: Address) -> Answer {
    if address == 0 { Ok(()) } else { call.free(address) }
}

pub fn allocate_host(call: &mut Call, out: Ptr<usize>, bytes: usize, flags: u32) -> Answer {
    let context = call.working_context()?;
    require(flags <= ALL_ALLOCATION_FLAGS, Code::INVALID_VALUE)?;
    out.put(0)?;
    if bytes == 0 { Ok(()) } else { out.put(call.allocate(context, bytes, MemoryKind::Host, flags)? as usize) }
}

pub fn allocate_host_without_flags(call: &mut Call, out: Ptr<usize>, bytes: usize) -> Answer {
    allocate_host(call, out, bytes, 0)
}

pub fn free_host(call: &mut Call, start: Ptr<u8>) -> Answer {
    if start.is_null() { Ok(()) } else { call.free_host(start.address()) }
}

pub fn register(call: &mut Call, start: Ptr<u8>, bytes: usize, flags: u32) -> Answer {
    let context = call.working_context()?;
    require(!start.is_null() && bytes > 0 && flags <= ALL_REGISTRATION_FLAGS, Code::INVALID_VALUE)?;
    call.register(context, start.address(), bytes, flags)
}

pub fn unregister(call: &mut Call, start: Ptr<u8>) -> Answer {
    start.check_not_null()?;
    call.unregister(start.address())
}
