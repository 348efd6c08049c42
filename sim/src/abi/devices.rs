//! Starting the driver, and questions about devices.

use super::pointer::{Opaque, Ptr};
use crate::code::{Answer, Code, require};
use crate::model::{
    self, Call, MAX_BLOCK, MAX_GRID, MAX_RESIDENT_THREADS, MAX_SHARED_MEMORY, MAX_THREADS, MULTIPROCESSORS,
};
use std::ffi::c_char;

pub fn init(call: &mut Call, flags: u32) -> Answer {
    require(flags == 0, Code::INVALID_VALUE)?;
    call.start()
}

pub fn driver_version(_: &mut Call, out: Ptr<i32>) -> Answer {
    out.put(model::driver_version())
}

pub fn error_name(_: &mut Call, code: i32, out: Ptr<Opaque>) -> Answer {
    let name = Code(code).name();
    out.put(name.map_or(std::ptr::null(), |name| name.as_ptr().cast()))?;
    require(name.is_some(), Code::INVALID_VALUE)
}

pub fn count(call: &mut Call, out: Ptr<i32>) -> Answer {
    out.put(call.device_count() as i32)
}

pub fn get(call: &mut Call, out: Ptr<i32>, ordinal: i32) -> Answer {
    call.device(ordinal)?;
    out.put(ordinal)
}

pub fn name(call: &mut Call, out: Ptr<c_char>, capacity: i32, device: i32) -> Answer {
    let name = call.device_name(call.device(device)?);
    // SAFETY: `capacity` is the size of `out`.
    unsafe { out.put_text(&name, capacity.try_into().unwrap_or(0)) }
}

pub fn uuid(call: &mut Call, out: Ptr<[u8; 16]>, device: i32) -> Answer {
    out.put(call.device_uuid(call.device(device)?))
}

pub fn total_memory(call: &mut Call, out: Ptr<usize>, device: i32) -> Answer {
    call.device(device)?;
    out.put(call.config().device_memory)
}

/// Answers for the values of `CUdevice_attribute` that mean something here.
pub fn attribute(call: &mut Call, out: Ptr<i32>, attribute: i32, device: i32) -> Answer {
    call.device(device)?;
    let capability = call.config().compute_capability;
    out.put(match attribute {
        1 => MAX_THREADS as i32,
        2..=4 => MAX_BLOCK[attribute as usize - 2] as i32,
        5..=7 => MAX_GRID[attribute as usize - 5] as i32,
        8 => MAX_SHARED_MEMORY as i32,
        10 => 32, // warp size
        16 => MULTIPROCESSORS as i32,
        39 => MAX_RESIDENT_THREADS as i32,
        // It maps host memory, overlaps kernels, has unified addresses and cooperative launches, and registers host memory.
        19 | 31 | 41 | 95 | 99 => 1,
        75 => capability as i32 / 10,
        76 => capability as i32 % 10,
        97 => model::max_shared_memory_on_request(capability) as i32,
        115 => call.config().memory_pools.into(),
        134 => 0, // the host's nearest NUMA node
        142 => call.config().has_host_pools().into(),
        9..=147 => return Err(call.not_simulated(format_args!("attribute {attribute}"))),
        _ => return Err(Code::INVALID_VALUE),
    })
}

pub fn can_access_peer(call: &mut Call, out: Ptr<i32>, device: i32, peer: i32) -> Answer {
    out.put(call.can_access_peer(call.device(device)?, call.device(peer)?).into())
}
