//! Modules, and finding their functions and variables.

use super::images::{read_file, read_image, with_options};
use super::pointer::Ptr;
use crate::code::{Answer, Code, require};
use crate::model::{Address, Call, FunctionHandle, ModuleHandle};
use std::ffi::c_char;

pub fn load(call: &mut Call, out: Ptr<ModuleHandle>, image: Ptr<c_char>) -> Answer {
    out.check_not_null()?;
    out.put(call.load_module(&read_image(image)?, &mut String::new())?)
}

pub fn load_file(call: &mut Call, out: Ptr<ModuleHandle>, path: Ptr<c_char>) -> Answer {
    out.check_not_null()?;
    out.put(call.load_module(&read_file(path)?, &mut String::new())?)
}

pub fn load_with_options(
    call: &mut Call,
    out: Ptr<ModuleHandle>,
    image: Ptr<c_char>,
    count: u32,
    options: Ptr<i32>,
    values: Ptr<Ptr<c_char>>,
) -> Answer {
    out.check_not_null()?;
    let image = read_image(image)?;
    // SAFETY: `count` is the length of both arrays.
    out.put(unsafe { with_options(count, options, values, |log| call.load_module(&image, log)) }?)
}

pub fn unload(call: &mut Call, module: ModuleHandle) -> Answer {
    call.unload_module(module)
}

pub fn loading_mode(_: &mut Call, out: Ptr<i32>) -> Answer {
    const LAZY: i32 = 2;
    out.put(LAZY)
}

pub fn function(call: &mut Call, out: Ptr<FunctionHandle>, module: ModuleHandle, name: Ptr<c_char>) -> Answer {
    let name = name.text()?;
    out.put(*call.functions(module)?.get(&name).ok_or(Code::NOT_FOUND)?)
}

pub fn function_count(call: &mut Call, out: Ptr<u32>, module: ModuleHandle) -> Answer {
    out.put(call.functions(module)?.len() as u32)
}

pub fn functions(call: &mut Call, out: Ptr<FunctionHandle>, capacity: u32, module: ModuleHandle) -> Answer {
    let functions = call.functions(module)?.values().copied();
    // SAFETY: `capacity` is the length of the array.
    unsafe { out.put_all(functions.take(capacity as usize)) }
}

/// Stores where a variable is. One of the two results may be left out.
pub(super) fn put_variable(
    address: Ptr<Address>,
    size: Ptr<usize>,
    find: impl FnOnce() -> Answer<(Address, usize)>,
) -> Answer {
    require(!address.is_null() || !size.is_null(), Code::INVALID_VALUE)?;
    let found = find()?;
    address.put_unless_null(found.0)?;
    size.put_unless_null(found.1)
}

pub fn variable(
    call: &mut Call,
    address: Ptr<Address>,
    size: Ptr<usize>,
    module: ModuleHandle,
    name: Ptr<c_char>,
) -> Answer {
    put_variable(address, size, || call.find_variable(module, &name.text()?))
}
