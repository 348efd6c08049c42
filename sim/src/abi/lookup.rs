//! Looking functions up: `cuGetProcAddress` and `cuGetExportTable`.

use super::entry_points::{EntryPoint, forms_of};
use super::pointer::{Opaque, Ptr};
use crate::code::{Answer, Code, require};
use crate::model::{Call, OutOfScope, driver_version};
use std::ffi::c_char;

const LEGACY_STREAM: u64 = 1;
const PER_THREAD_DEFAULT_STREAM: u64 = 2;
/// The version from which sizes and device addresses have 64 bits.
const WIDE_ADDRESSES: i32 = 3020;

/// `CUdriverProcAddressQueryResult`.
#[derive(PartialEq)]
enum Status {
    Found = 0,
    NoSuchSymbol = 1,
    VersionTooLow = 2,
}

pub fn proc_address(call: &mut Call, name: Ptr<c_char>, out: Ptr<Opaque>, version: i32, flags: u64) -> Answer {
    require(find(call, name, out, version, flags)? == Status::Found, Code::NOT_FOUND)
}

pub fn proc_address_v2(
    call: &mut Call,
    name: Ptr<c_char>,
    out: Ptr<Opaque>,
    version: i32,
    flags: u64,
    status: Ptr<i32>,
) -> Answer {
    status.put_unless_null(find(call, name, out, version, flags)? as i32)
}

fn find(call: &Call, name: Ptr<c_char>, out: Ptr<Opaque>, version: i32, flags: u64) -> Answer<Status> {
    let name = name.text()?;
    out.put(std::ptr::null())?;
    require(version <= driver_version() && flags <= PER_THREAD_DEFAULT_STREAM, Code::INVALID_VALUE)?;
    let per_thread = flags == PER_THREAD_DEFAULT_STREAM || (call.is_per_thread() && flags != LEGACY_STREAM);
    let forms: Vec<&EntryPoint> = forms_of(&name).filter(|entry| per_thread || !entry.form.is_per_thread).collect();
    // A variant follows its form in the table, so it wins where both are old enough.
    let Some(wanted) = forms.iter().rposition(|entry| entry.since <= version) else {
        return Ok(if forms.is_empty() { Status::NoSuchSymbol } else { Status::VersionTooLow });
    };
    // A form with 32-bit addresses is of no use in this process. It gets the next one, as the macros of `cuda.h` give it.
    let wide = forms[wanted..].iter().find(|entry| entry.is_simulated && entry.since == WIDE_ADDRESSES);
    out.put((wide.unwrap_or(&forms[wanted]).address)()).map(|()| Status::Found)
}

/// The driver has tables of private functions for NVIDIA's own libraries, and the simulator has none. NVRTC and others
/// only probe for theirs, and go on without. The runtime library gives up.
pub fn export_table(call: &mut Call, out: Ptr<Opaque>, id: Ptr<[u8; 16]>) -> Answer {
    const FOR_THE_RUNTIME: u128 = 0x6bd5fb6c_5bf4_e74a_8987_d93912fd9df9;
    out.put(std::ptr::null())?;
    if u128::from_be_bytes(id.get()?) == FOR_THE_RUNTIME {
        return Err(call.out_of_scope(OutOfScope::RuntimeLibrary));
    }
    Err(Code::INVALID_VALUE)
}
