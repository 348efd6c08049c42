//! Runs one case in the current context.

use crate::Result;
use crate::case::{Argument, Case};
use cuscope::{DeviceBuffer, Function, KernelArg, LaunchConfig, Module, Stream, sim};
use std::ffi::c_void;
use std::mem::transmute;
use std::path::Path;

/// A kernel that wants more dynamic shared memory than this must ask for it.
const DEFAULT_SHARED_BYTES: u32 = 48 * 1024;
/// `CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES`.
const MAX_DYNAMIC_SHARED_SIZE: i32 = 8;
/// On a GPU, an output with no initial value starts as this, so that a byte left unwritten is plain to see.
const UNWRITTEN: u8 = 0xcd;

enum Prepared<'a> {
    Value(&'a [u8]),
    Input(DeviceBuffer<u8>),
    Output(DeviceBuffer<u8>),
}

/// Returns the bytes of each output.
pub fn run(corpus: &Path, module: &Module, stream: &Stream, case: &Case) -> Result<Vec<Vec<u8>>> {
    let function = module.function(&case.kernel)?;
    if case.shared_bytes > DEFAULT_SHARED_BYTES {
        allow_shared_bytes(&function, case.shared_bytes)?;
    }
    let mut arguments = case.arguments.iter().map(|argument| prepare(corpus, argument)).collect::<Result<Vec<_>>>()?;
    let config = LaunchConfig::new(case.grid, case.block).with_shared_bytes(case.shared_bytes);
    if case.cooperative {
        launch_cooperatively(&function, stream, config, &mut arguments)?;
    } else {
        launch(&function, stream, config, &mut arguments)?;
    }
    stream.synchronize()?;
    let outputs = arguments.iter().filter_map(|argument| match argument {
        Prepared::Output(buffer) => Some(buffer.to_vec()),
        _ => None,
    });
    Ok(outputs.collect::<cuscope::Result<_>>()?)
}

fn prepare<'a>(corpus: &Path, argument: &'a Argument) -> Result<Prepared<'a>> {
    Ok(match argument {
        Argument::Value(bytes) => Prepared::Value(bytes),
        Argument::Input { data, .. } => Prepared::Input(DeviceBuffer::from_slice(&data.read(corpus)?)?),
        Argument::Output(output) => Prepared::Output(match &output.initial {
            Some(data) => DeviceBuffer::from_slice(&data.read(corpus)?)?,
            // SAFETY: the kernel of such a case writes all of it, before anything reads it.
            None if sim::is_active() => unsafe { DeviceBuffer::uninitialized(output.bytes()) }?,
            None => DeviceBuffer::from_slice(&vec![UNWRITTEN; output.bytes()])?,
        }),
    })
}

fn launch(function: &Function, stream: &Stream, config: LaunchConfig, arguments: &mut [Prepared]) -> Result<()> {
    let mut boxed: Vec<Box<dyn KernelArg + '_>> = Vec::new();
    for argument in arguments {
        boxed.push(match argument {
            Prepared::Value(bytes) => by_value(bytes)?,
            Prepared::Input(buffer) => Box::new(&*buffer),
            Prepared::Output(buffer) => Box::new(buffer),
        });
    }
    let list: Vec<&dyn KernelArg> = boxed.iter().map(AsRef::as_ref).collect();
    // SAFETY: each case is a correct launch of its kernel, and this list serves no other.
    Ok(unsafe { function.launch(stream, config, &list) }?)
}

/// An argument's size is part of its type.
fn by_value(bytes: &[u8]) -> Result<Box<dyn KernelArg>> {
    macro_rules! array_of {
        ($($size:literal)*) => {
            match bytes.len() {
                $($size => Ok(Box::new(<[u8; $size]>::try_from(bytes)?)),)*
                size => Err(format!("`by_value` has no type of {size} bytes").into()),
            }
        };
    }
    array_of!(1 2 4 8 12 16 24 32 48 64 128 256)
}

fn launch_cooperatively(
    function: &Function,
    stream: &Stream,
    config: LaunchConfig,
    arguments: &mut [Prepared],
) -> Result<()> {
    type Launch =
        unsafe extern "C" fn(*mut c_void, u32, u32, u32, u32, u32, u32, u32, *mut c_void, *const *const u8) -> i32;
    let mut values = Vec::new();
    for argument in arguments {
        values.push(match argument {
            Prepared::Value(bytes) => bytes.to_vec(),
            Prepared::Input(buffer) => buffer.device_ptr(stream)?.to_ne_bytes().to_vec(),
            Prepared::Output(buffer) => buffer.device_ptr_mut(stream)?.to_ne_bytes().to_vec(),
        });
    }
    let pointers: Vec<*const u8> = values.iter().map(Vec::as_ptr).collect();
    let LaunchConfig { grid: [gx, gy, gz], block: [bx, by, bz], shared_bytes, .. } = config;
    call_driver("cuLaunchCooperativeKernel", |address| {
        // SAFETY: `cuda.h` gives the function this signature.
        let launch = unsafe { transmute::<*const c_void, Launch>(address) };
        // SAFETY: each case is a correct launch of its kernel, and the buffers know of their use on this stream.
        unsafe { launch(function.as_raw(), gx, gy, gz, bx, by, bz, shared_bytes, stream.as_raw(), pointers.as_ptr()) }
    })
}

fn allow_shared_bytes(function: &Function, bytes: u32) -> Result<()> {
    type SetAttribute = unsafe extern "C" fn(*mut c_void, i32, i32) -> i32;
    let bytes = i32::try_from(bytes)?;
    call_driver("cuFuncSetAttribute", |address| {
        // SAFETY: `cuda.h` gives the function this signature, and the kernel is loaded.
        unsafe { transmute::<*const c_void, SetAttribute>(address)(function.as_raw(), MAX_DYNAMIC_SHARED_SIZE, bytes) }
    })
}

fn call_driver(name: &str, call: impl FnOnce(*const c_void) -> i32) -> Result<()> {
    match call(sim::driver_symbol(name).ok_or_else(|| format!("the driver has no {name}"))?) {
        0 => Ok(()),
        code => Err(format!("{name} failed with code {code}").into()),
    }
}
