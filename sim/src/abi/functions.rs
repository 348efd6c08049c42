//! Questions about a function, and its settings.

use super::pointer::{Opaque, Ptr};
use super::settings::{check_bank_size, check_cache_preference};
use crate::code::{Answer, Code};
use crate::model::{Call, FunctionHandle, ModuleHandle, Profile};

fn profile(call: &mut Call, function: FunctionHandle) -> Answer<Profile> {
    call.function(function).map(|function| call.profile(function))
}

pub fn attribute(call: &mut Call, out: Ptr<i32>, attribute: i32, function: FunctionHandle) -> Answer {
    out.put(profile(call, function)?.attribute(attribute)?)
}

pub fn set_attribute(call: &mut Call, function: FunctionHandle, attribute: i32, value: i32) -> Answer {
    let function = call.function(function)?;
    call.set_function_attribute(function, attribute, value)
}

pub fn set_cache_preference(call: &mut Call, function: FunctionHandle, preference: i32) -> Answer {
    call.function(function)?;
    check_cache_preference(preference)
}

pub fn set_bank_size(call: &mut Call, function: FunctionHandle, size: i32) -> Answer {
    call.function(function)?;
    check_bank_size(size)
}

pub(super) fn put_parameter(profile: &Profile, index: usize, offset: Ptr<usize>, size: Ptr<usize>) -> Answer {
    let found = profile.parameters().get(index).ok_or(Code::INVALID_VALUE)?;
    offset.put(found.offset)?;
    size.put_unless_null(found.size)
}

pub fn parameter(
    call: &mut Call,
    function: FunctionHandle,
    index: usize,
    offset: Ptr<usize>,
    size: Ptr<usize>,
) -> Answer {
    put_parameter(&profile(call, function)?, index, offset, size)
}

pub fn name(call: &mut Call, out: Ptr<Opaque>, function: FunctionHandle) -> Answer {
    let function = call.function(function)?;
    out.put(call.function_name(function).as_ptr().cast())
}

pub fn module(call: &mut Call, out: Ptr<ModuleHandle>, function: FunctionHandle) -> Answer {
    let function = call.function(function)?;
    out.put(call.module_of_function(function))
}

/// A function is loaded with its module.
pub fn loading_state(call: &mut Call, out: Ptr<i32>, function: FunctionHandle) -> Answer {
    const LOADED: i32 = 1;
    call.function(function)?;
    out.put(LOADED)
}

pub fn load(call: &mut Call, function: FunctionHandle) -> Answer {
    call.function(function).map(drop)
}
