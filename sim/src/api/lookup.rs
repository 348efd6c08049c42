//! `cuGetProcAddress`, and which function came with which version.

use crate::call::{Call, unversioned};
use crate::code::{Answer, Code, require};
use crate::ffi::*;
use std::ffi::c_char;

/// The version that brought a symbol, where that is later than 11.3, which brought the lookup.
fn since(symbol: &str) -> i32 {
    match symbol {
        "cuCtxCreate_v3" | "cuDeviceGetUuid_v2" | "cuGraphInstantiateWithFlags" => 11040,
        "cuCtxGetId" | "cuGetProcAddress_v2" => 12000,
        "cuFuncGetParamInfo" => 12040,
        "cuCtxCreate_v4" => 12050,
        "cuEventElapsedTime_v2" => 12080,
        _ => 0,
    }
}

/// Functions that take other arguments from some version on, in a form that is not simulated.
const CHANGED_IN_13: [&str; 2] = ["cuCtxSynchronize", "cuCtxGetDevice"];

pub fn is_in_this_version(symbol: &str) -> bool {
    // Inside a call the lock is held, and `proc_address_v2` has checked the version.
    since(symbol) == 0 || crate::in_driver_call() || since(symbol) <= crate::state::lock().config.driver_version
}

pub fn proc_address(call: &mut Call, name: Ptr<c_char>, out: Ptr<Opaque>, version: i32, flags: u64) -> Answer {
    require(find(call, name, out, version, flags)? == FOUND, Code::NOT_FOUND)
}

pub fn proc_address_v2(
    call: &mut Call,
    name: Ptr<c_char>,
    out: Ptr<Opaque>,
    version: i32,
    flags: u64,
    status: Ptr<i32>,
) -> Answer {
    let found = find(call, name, out, version, flags)?;
    if status.is_null() { Ok(()) } else { status.put(found) }
}

const FOUND: i32 = 0;
const NO_SUCH_SYMBOL: i32 = 1;
const VERSION_TOO_LOW: i32 = 2;

fn find(call: &mut Call, name: Ptr<c_char>, out: Ptr<Opaque>, version: i32, flags: u64) -> Answer<i32> {
    let name = name.text()?;
    out.put(std::ptr::null())?;
    require(version <= call.config.driver_version && flags <= 2, Code::INVALID_VALUE)?;
    if flags == 2 {
        return Err(call.unsupported("the per-thread default stream"));
    }
    if version >= 13000 && CHANGED_IN_13.contains(&&*name) {
        return Err(call.unsupported(format_args!("{name}_v2")));
    }
    let mut forms = crate::ENTRY_POINTS.iter().filter(|symbol| unversioned(symbol) == name).peekable();
    if forms.peek().is_none() {
        if call.config.as_library {
            crate::process::print(&format!("cuscope-sim: cuGetProcAddress: the simulator has no {name}"));
        }
        return Ok(NO_SUCH_SYMBOL);
    }
    match forms.filter(|symbol| since(symbol) <= version).max().and_then(|symbol| crate::symbol(symbol)) {
        Some(address) => out.put(address).map(|()| FOUND),
        None => Ok(VERSION_TOO_LOW),
    }
}
