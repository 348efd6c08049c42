//! `cuGetProcAddress`.

use super::entry_points::{EntryPoint, forms_of};
use super::pointer::{Opaque, Ptr};
use crate::code::{Answer, Code, require};
use crate::model::{Call, driver_version};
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
