//! `cuGetProcAddress`.

use super::entry_points::{EntryPoint, forms_of};
use super::pointer::{Opaque, Ptr};
use crate::code::{Answer, Code, require};
use crate::model::{Call, driver_version};
use crate::process;
use std::ffi::c_char;

const PER_THREAD_DEFAULT_STREAM: u64 = 2;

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

fn find(call: &mut Call, name: Ptr<c_char>, out: Ptr<Opaque>, version: i32, flags: u64) -> Answer<Status> {
    let name = name.text()?;
    out.put(std::ptr::null())?;
    require(version <= driver_version() && flags <= PER_THREAD_DEFAULT_STREAM, Code::INVALID_VALUE)?;
    if flags == PER_THREAD_DEFAULT_STREAM {
        return Err(call.not_simulated("the per-thread default stream"));
    }
    let forms: Vec<&EntryPoint> = forms_of(&name).filter(|form| !form.is_per_thread).collect();
    if forms.iter().all(|form| form.address().is_none()) {
        if call.config().as_library {
            process::print(&format!("cuscope-sim: cuGetProcAddress: the simulator has no {name}"));
        }
        return Ok(Status::NoSuchSymbol);
    }
    let Some(wanted) = forms.iter().rposition(|form| form.since <= version) else { return Ok(Status::VersionTooLow) };
    // A form from before those that are simulated gets the next one, as the macros in `cuda.h` would give it.
    match forms[wanted..].iter().find_map(|form| form.address()) {
        Some(address) => out.put(address).map(|()| Status::Found),
        None => Err(call.not_simulated(forms[wanted].symbol)),
    }
}
