//! Libraries and their kernels.
//!
//! The two calls that load one have three more arguments, for options that only save memory in a real driver. In the C
//! calling convention, a function may ignore its last arguments.

use super::functions::put_parameter;
use super::images::{read_file, read_image, with_options};
use super::modules::put_variable;
use super::pointer::{Opaque, Ptr};
use super::settings::check_cache_preference;
use crate::code::{Answer, Code};
use crate::model::{Address, Call, FunctionHandle, KernelHandle, LibraryHandle, ModuleHandle};
use std::ffi::c_char;

pub fn load(
    call: &mut Call,
    out: Ptr<LibraryHandle>,
    image: Ptr<c_char>,
    options: Ptr<i32>,
    values: Ptr<Ptr<c_char>>,
    count: u32,
) -> Answer {
    out.check_not_null()?;
    let image = read_image(image)?;
    // SAFETY: `count` is the length of both arrays.
    out.put(unsafe { with_options(count, options, values, |log| call.load_library(&image, log)) }?)
}

pub fn load_file(
    call: &mut Call,
    out: Ptr<LibraryHandle>,
    path: Ptr<c_char>,
    options: Ptr<i32>,
    values: Ptr<Ptr<c_char>>,
    count: u32,
) -> Answer {
    out.check_not_null()?;
    let image = read_file(path)?;
    // SAFETY: `count` is the length of both arrays.
    out.put(unsafe { with_options(count, options, values, |log| call.load_library(&image, log)) }?)
}

pub fn unload(call: &mut Call, library: LibraryHandle) -> Answer {
    call.unload_library(library)
}

pub fn kernel(call: &mut Call, out: Ptr<KernelHandle>, library: LibraryHandle, name: Ptr<c_char>) -> Answer {
    let name = name.text()?;
    out.put(*call.kernels(library)?.get(&name).ok_or(Code::NOT_FOUND)?)
}

pub fn kernel_count(call: &mut Call, out: Ptr<u32>, library: LibraryHandle) -> Answer {
    out.put(call.kernels(library)?.len() as u32)
}

pub fn kernels(call: &mut Call, out: Ptr<KernelHandle>, capacity: u32, library: LibraryHandle) -> Answer {
    let kernels = call.kernels(library)?.values().copied();
    // SAFETY: `capacity` is the length of the array.
    unsafe { out.put_all(kernels.take(capacity as usize)) }
}

pub fn module(call: &mut Call, out: Ptr<ModuleHandle>, library: LibraryHandle) -> Answer {
    out.put(call.module_of_library(library, call.working_context()?)?)
}

pub fn variable(
    call: &mut Call,
    address: Ptr<Address>,
    size: Ptr<usize>,
    library: LibraryHandle,
    name: Ptr<c_char>,
) -> Answer {
    put_variable(address, size, || {
        let module = call.module_of_library(library, call.working_context()?)?;
        call.find_variable(module, &name.text()?)
    })
}

pub fn managed_variable(
    call: &mut Call,
    address: Ptr<Address>,
    size: Ptr<usize>,
    library: LibraryHandle,
    name: Ptr<c_char>,
) -> Answer {
    put_variable(address, size, || call.find_managed_variable(library, &name.text()?))
}

/// Unified function pointers are not simulated. This is a GPU's answer for a library that has none.
pub fn unified_function(call: &mut Call, out: Ptr<Opaque>, library: LibraryHandle, name: Ptr<c_char>) -> Answer {
    out.check_not_null()?;
    name.check_not_null()?;
    call.kernels(library).and(Err(Code::INVALID_VALUE))
}

pub fn function(call: &mut Call, out: Ptr<FunctionHandle>, kernel: KernelHandle) -> Answer {
    out.put(call.function_of_kernel(kernel, call.working_context()?)?)
}

pub fn library(call: &mut Call, out: Ptr<LibraryHandle>, kernel: KernelHandle) -> Answer {
    out.put(call.library_of_kernel(kernel)?)
}

pub fn name(call: &mut Call, out: Ptr<Opaque>, kernel: KernelHandle) -> Answer {
    out.put(call.kernel_name(kernel)?.as_ptr().cast())
}

pub fn attribute(call: &mut Call, out: Ptr<i32>, attribute: i32, kernel: KernelHandle, device: i32) -> Answer {
    out.put(call.kernel_profile(kernel, call.device(device)?)?.attribute(attribute)?)
}

pub fn set_attribute(call: &mut Call, attribute: i32, value: i32, kernel: KernelHandle, device: i32) -> Answer {
    call.set_kernel_attribute(kernel, call.device(device)?, attribute, value)
}

pub fn set_cache_preference(call: &mut Call, kernel: KernelHandle, preference: i32, device: i32) -> Answer {
    call.kernel_profile(kernel, call.device(device)?)?;
    check_cache_preference(preference)
}

pub fn parameter(call: &mut Call, kernel: KernelHandle, index: usize, offset: Ptr<usize>, size: Ptr<usize>) -> Answer {
    put_parameter(&call.kernel_profile(kernel, call.current_context()?.device)?, index, offset, size)
}
