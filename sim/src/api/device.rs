//! Starting the driver, and questions about devices.

use crate::call::Call;
use crate::code::{Answer, Code, require};
use crate::ffi::*;
use crate::process;
use crate::state::Device;
use std::ffi::c_char;

pub fn init(call: &mut Call, flags: u32) -> Answer {
    require(flags == 0, Code::INVALID_VALUE)?;
    if !call.devices.is_empty() {
        return Ok(());
    }
    let visible = if call.config.as_library { process::visible_devices()? } else { (0..call.config.devices).collect() };
    require(!visible.is_empty(), Code::NO_DEVICE)?;
    for physical in visible {
        let primary = ContextHandle(call.new_handle());
        call.devices.push(Device { physical, primary, primary_flags: 0, retains: 0, used_memory: 0, fault: None });
    }
    process::start();
    Ok(())
}

pub fn driver_version(call: &mut Call, out: Ptr<i32>) -> Answer {
    out.put(call.config.driver_version)
}

pub fn error_name(_: &mut Call, code: i32, out: Ptr<Opaque>) -> Answer {
    let name = Code(code).name();
    out.put(name.map_or(std::ptr::null(), |name| name.as_ptr().cast()))?;
    require(name.is_some(), Code::INVALID_VALUE)
}

pub fn count(call: &mut Call, out: Ptr<i32>) -> Answer {
    out.put(call.devices.len() as i32)
}

pub fn get(call: &mut Call, out: Ptr<i32>, ordinal: i32) -> Answer {
    call.device(ordinal)?;
    out.put(ordinal)
}

pub fn name(call: &mut Call, out: Ptr<c_char>, capacity: i32, device: i32) -> Answer {
    let name = format!("cuscope simulated GPU {}", call.devices[call.device(device)?].physical);
    // SAFETY: `capacity` is the size of `out`.
    unsafe { out.put_text(&name, capacity.try_into().unwrap_or(0)) }
}

pub fn uuid_of(physical: usize) -> [u8; 16] {
    let mut uuid = *b"..cuscope-sim-id";
    uuid[..2].copy_from_slice(&(physical as u16).to_le_bytes());
    uuid
}

pub fn uuid(call: &mut Call, out: Ptr<[u8; 16]>, device: i32) -> Answer {
    out.put(uuid_of(call.devices[call.device(device)?].physical))
}

pub fn total_memory(call: &mut Call, out: Ptr<usize>, device: i32) -> Answer {
    call.device(device)?;
    out.put(call.config.device_memory)
}

pub const MAX_THREADS: u32 = 1024;
pub const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
pub const MAX_SHARED_MEMORY: u32 = 48 << 10;

/// Answers for the values of `CUdevice_attribute` that mean something here.
pub fn attribute(call: &mut Call, out: Ptr<i32>, attribute: i32, device: i32) -> Answer {
    call.device(device)?;
    out.put(match attribute {
        1 => MAX_THREADS as i32,
        2..=4 => MAX_BLOCK[attribute as usize - 2] as i32,
        5..=7 => MAX_GRID[attribute as usize - 5] as i32,
        8 => MAX_SHARED_MEMORY as i32,
        10 => 32,               // warp size
        16 => 132,              // multiprocessors
        19 | 31 | 41 | 99 => 1, // maps host memory, concurrent kernels, unified addresses, registers host memory
        75 => 9,                // compute capability, major
        76 => 0,                // and minor
        115 => call.config.memory_pools.into(),
        134 => 0, // the host's nearest NUMA node
        142 => call.has_host_pools().into(),
        9..=147 => return Err(call.unsupported(format_args!("attribute {attribute}"))),
        _ => return Err(Code::INVALID_VALUE),
    })
}

pub fn can_access_peer(call: &mut Call, out: Ptr<i32>, device: i32, peer: i32) -> Answer {
    out.put((call.device(device)? != call.device(peer)? && call.config.peer_access).into())
}
