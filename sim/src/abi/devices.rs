//! Starting the driver, and questions about devices.

use super::pointer::{Opaque, Ptr};
use crate::code::{Answer, Code, require};
use crate::model::{self, Call};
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

pub fn attribute(call: &mut Call, out: Ptr<i32>, attribute: i32, device: i32) -> Answer {
    out.put(call.device_attribute(call.device(device)?, attribute)?)
}

pub fn compute_capability(call: &mut Call, major: Ptr<i32>, minor: Ptr<i32>, device: i32) -> Answer {
    call.device(device)?;
    let capability = call.config().compute_capability as i32;
    major.put(capability / 10)?;
    minor.put(capability % 10)
}

/// `out` is a `CUdevprop`, whose fields are attributes 1 to 14 in order.
pub fn properties(call: &mut Call, out: Ptr<[i32; 14]>, device: i32) -> Answer {
    let device = call.device(device)?;
    let mut fields = [0; 14];
    for (field, attribute) in fields.iter_mut().zip(1..) {
        *field = call.device_attribute(device, attribute)?;
    }
    out.put(fields)
}

pub fn pci_bus_id(call: &mut Call, out: Ptr<c_char>, capacity: i32, device: i32) -> Answer {
    let (domain, bus) = call.pci_address(call.device(device)?);
    let id = format!("{domain:04X}:{bus:02X}:00.0");
    let capacity = capacity.try_into().unwrap_or(0);
    // SAFETY: `capacity` is the size of `out`.
    unsafe { out.put_text(&id, capacity) }?;
    require(id.len() < capacity, Code::INVALID_VALUE)
}

/// The id is "domain:bus:device.function", in which the domain or the function may be left out.
pub fn by_pci_bus_id(call: &mut Call, out: Ptr<i32>, id: Ptr<c_char>) -> Answer {
    let id = id.text()?;
    let numbers: Result<Vec<u32>, _> = id.split([':', '.']).map(|part| u32::from_str_radix(part, 16)).collect();
    let (domain, bus, slot) = match numbers.or(Err(Code::INVALID_VALUE))?[..] {
        [bus, slot, _function] if id.contains('.') => (0, bus, slot),
        [domain, bus, slot] | [domain, bus, slot, _] => (domain, bus, slot),
        _ => return Err(Code::INVALID_VALUE),
    };
    let found = (0..call.device_count()).find(|&device| slot == 0 && call.pci_address(device) == (domain, bus));
    out.put(found.ok_or(Code::INVALID_DEVICE)? as i32)
}

/// `attribute` is a `CUdevice_P2PAttribute`.
pub fn peer_attribute(call: &mut Call, out: Ptr<i32>, attribute: i32, from: i32, to: i32) -> Answer {
    const PERFORMANCE_RANK: i32 = 1;
    const ACCESS: i32 = 2;
    const NATIVE_ATOMICS: i32 = 3;
    const ARRAY_ACCESS: i32 = 4;
    const ONLY_SOME_ATOMICS: i32 = 5;
    let (from, to) = (call.device(from)?, call.device(to)?);
    require(from != to, Code::INVALID_DEVICE)?;
    match attribute {
        ACCESS | NATIVE_ATOMICS => out.put(call.can_access_peer(from, to).into()),
        PERFORMANCE_RANK | ARRAY_ACCESS | ONLY_SOME_ATOMICS => out.put(0),
        _ => Err(Code::INVALID_VALUE),
    }
}

pub fn can_access_peer(call: &mut Call, out: Ptr<i32>, device: i32, peer: i32) -> Answer {
    out.put(call.can_access_peer(call.device(device)?, call.device(peer)?).into())
}
