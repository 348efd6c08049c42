//! Modules, their functions and their variables.

use super::pointer::Ptr;
use crate::code::{Answer, Code, require};
use crate::model::{Address, Call, ELF_HEADER_LEN, ELF_MAGIC, FunctionHandle, ModuleHandle};
use cuscope_ptx::fatbin;
use std::collections::BTreeMap;
use std::ffi::c_char;

const JIT_ERROR_LOG: i32 = 5;
const JIT_ERROR_LOG_SIZE: i32 = 6;
const MAX_DYNAMIC_SHARED_SIZE: i32 = 8;
const PREFERRED_SHARED_CARVEOUT: i32 = 9;

pub fn load(call: &mut Call, out: Ptr<ModuleHandle>, image: Ptr<c_char>) -> Answer {
    out.check_not_null()?;
    out.put(call.load_module(&read_image(image)?, &mut String::new())?)
}

pub fn load_file(call: &mut Call, out: Ptr<ModuleHandle>, path: Ptr<c_char>) -> Answer {
    out.check_not_null()?;
    let mut image = std::fs::read(path.text()?).map_err(|_| Code::FILE_NOT_FOUND)?;
    // PTX may have been saved with its NUL.
    if !image.starts_with(ELF_MAGIC) && !fatbin::has_magic(&image) {
        image.truncate(image.iter().position(|&byte| byte == 0).unwrap_or(image.len()));
    }
    out.put(call.load_module(&image, &mut String::new())?)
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
    let mut given = BTreeMap::new();
    for index in 0..count as usize {
        // SAFETY: `count` is the length of both arrays.
        let (option, value) = unsafe { (options.at(index), values.at(index)) };
        given.insert(option.get()?, value.get()?);
    }
    let mut log = String::new();
    let loaded = call.load_module(&read_image(image)?, &mut log);
    if let (Some(buffer), Some(size)) = (given.get(&JIT_ERROR_LOG), given.get(&JIT_ERROR_LOG_SIZE)) {
        // SAFETY: the second option is the size of the buffer in the first.
        let _ = unsafe { buffer.put_text(&log, size.address() as u32 as usize) };
    }
    out.put(loaded?)
}

pub fn unload(call: &mut Call, module: ModuleHandle) -> Answer {
    call.unload_module(module)
}

pub fn function(call: &mut Call, out: Ptr<FunctionHandle>, module: ModuleHandle, name: Ptr<c_char>) -> Answer {
    out.put(call.find_function(module, &name.text()?)?)
}

pub fn parameter(
    call: &mut Call,
    function: FunctionHandle,
    index: usize,
    offset: Ptr<usize>,
    size: Ptr<usize>,
) -> Answer {
    let found = *call.parameters(function)?.get(index).ok_or(Code::INVALID_VALUE)?;
    offset.put(found.offset)?;
    size.put_unless_null(found.size)
}

pub fn variable(
    call: &mut Call,
    address: Ptr<Address>,
    size: Ptr<usize>,
    module: ModuleHandle,
    name: Ptr<c_char>,
) -> Answer {
    require(!address.is_null() || !size.is_null(), Code::INVALID_VALUE)?;
    let found = call.find_variable(module, &name.text()?)?;
    address.put_unless_null(found.0)?;
    size.put_unless_null(found.1)
}

pub fn set_attribute(call: &mut Call, function: FunctionHandle, attribute: i32, value: i32) -> Answer {
    call.check_function(function)?;
    match attribute {
        MAX_DYNAMIC_SHARED_SIZE => call.allow_dynamic_shared(function, value.try_into().or(Err(Code::INVALID_VALUE))?),
        // A hint, as a percentage or -1 for the default.
        PREFERRED_SHARED_CARVEOUT => require((-1..=100).contains(&value), Code::INVALID_VALUE),
        11..=15 => Err(call.not_simulated("an attribute for clusters")),
        _ => Err(Code::INVALID_VALUE),
    }
}

/// Reads an image as the driver does: PTX up to its NUL, and a binary as far as its header says.
fn read_image(image: Ptr<c_char>) -> Answer<Vec<u8>> {
    // Neither magic number has a zero byte.
    let start = image.c_string()?;
    // SAFETY: `cuda.h` asks for a whole image, and a binary one has its header and the length that is in that.
    let read = |len| unsafe { image.to_vec(len) }.map(|bytes| bytemuck::cast_slice(&bytes).to_vec());
    if start.starts_with(ELF_MAGIC) {
        read(ELF_HEADER_LEN)
    } else if fatbin::has_magic(&start) {
        read(fatbin::total_len(&read(fatbin::HEADER_LEN)?).ok_or(Code::INVALID_IMAGE)?)
    } else {
        Ok(start)
    }
}
