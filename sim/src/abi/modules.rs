//! Modules, their functions, and launches.

use super::pointer::Ptr;
use crate::code::{Answer, Code, require};
use crate::model::{Call, FunctionHandle, LaunchShape, ModuleHandle, StreamHandle};
use std::collections::BTreeMap;
use std::ffi::c_char;

const JIT_ERROR_LOG: i32 = 5;
const JIT_ERROR_LOG_SIZE: i32 = 6;

pub fn load(call: &mut Call, out: Ptr<ModuleHandle>, image: Ptr<c_char>) -> Answer {
    out.check_not_null()?;
    out.put(call.load_module(&image.text()?, &mut String::new())?)
}

pub fn load_file(call: &mut Call, out: Ptr<ModuleHandle>, path: Ptr<c_char>) -> Answer {
    out.check_not_null()?;
    let image = std::fs::read(path.text()?).map_err(|_| Code::FILE_NOT_FOUND)?;
    out.put(call.load_module(&String::from_utf8_lossy(&image), &mut String::new())?)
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
    let loaded = call.load_module(&image.text()?, &mut log);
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
    offset.put(found.0)?;
    size.put_unless_null(found.1)
}

#[expect(clippy::too_many_arguments, reason = "the signature of cuLaunchKernel")]
pub fn launch(
    call: &mut Call,
    function: FunctionHandle,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    shared: u32,
    stream: StreamHandle,
    args: Ptr<Ptr<u8>>,
    extra: Ptr<usize>,
) -> Answer {
    let stream = call.stream_for_launch(stream)?;
    let parameters = call.parameters(function)?;
    call.check_same_context(function, stream)?;
    let shape =
        LaunchShape { grid: [grid_x, grid_y, grid_z], block: [block_x, block_y, block_z], shared_bytes: shared };
    require(shape.fits_the_device(), Code::INVALID_VALUE)?;
    if !extra.is_null() {
        return Err(call.not_simulated("passing arguments in `extra`"));
    }
    // SAFETY: `cuda.h` asks for one pointer for each parameter, to a value of that parameter's size.
    let read = |(index, (_, size))| unsafe { args.at(index).get()?.to_vec(size) };
    let args = parameters.into_iter().enumerate().map(read).collect::<Answer<_>>()?;
    call.launch(function, stream, shape, args)
}
