//! Modules, their functions, and launches.

use super::device::{MAX_BLOCK, MAX_GRID, MAX_SHARED_MEMORY, MAX_THREADS};
use super::work::Work;
use crate::call::Call;
use crate::code::{Answer, Code, require};
use crate::ffi::*;
use crate::kernel::{Body, Launch};
use crate::ptx::{self, Entry};
use crate::report::Made;
use std::collections::BTreeMap;
use std::ffi::c_char;
use std::sync::Arc;

const JIT_ERROR_LOG: i32 = 5;
const JIT_ERROR_LOG_SIZE: i32 = 6;

pub(crate) struct Module {
    pub made: Made,
    functions: BTreeMap<String, FunctionHandle>,
}

#[derive(Clone)]
pub(crate) struct Function {
    pub module: ModuleHandle,
    entry: Arc<Entry>,
}

impl Call {
    fn load(&mut self, image: &str, log: &mut String) -> Answer<ModuleHandle> {
        let made = Made::here(self.working()?);
        // The magic numbers of ELF and of a fatbin, as they read in lossy UTF-8.
        if image.starts_with("\x7fELF") || image.starts_with("P\u{fffd}U\u{fffd}") {
            *log = "the simulator loads only PTX".to_owned();
            return Err(self.unsupported("loading a cubin or a fatbin"));
        }
        let entries = ptx::parse(image).map_err(|(code, text)| {
            *log = text;
            code
        })?;
        self.stall(made.owner);
        self.working()?;
        let module = ModuleHandle(self.new_handle());
        let mut functions = BTreeMap::new();
        for entry in entries {
            let handle = FunctionHandle(self.new_handle());
            functions.insert(entry.name.clone(), handle);
            self.functions.insert(handle, Function { module, entry: Arc::new(entry) });
        }
        self.modules.insert(module, Module { made, functions });
        Ok(module)
    }

    fn module(&mut self, handle: ModuleHandle) -> Answer<Made> {
        let made = self.modules.get(&handle).map(|module| module.made.clone());
        let made = made.ok_or_else(|| self.stale("module", handle.0))?;
        self.expect_owner("a module", &made).map(|()| made)
    }

    fn function(&mut self, handle: FunctionHandle) -> Answer<(Function, Made)> {
        let function = self.functions.get(&handle).cloned().ok_or_else(|| self.stale("function", handle.0))?;
        self.module(function.module).map(|made| (function, made))
    }

    fn body_of(&mut self, entry: &Entry) -> Answer<Body> {
        match self.kernels.get(&entry.name) {
            Some(body) => Ok(body.clone()),
            // The shared library has no way to register kernels, but can run one that does nothing.
            None if entry.is_empty && self.config.as_library => Ok(Arc::new(|_| Ok(()))),
            None => {
                self.violation(format_args!(
                    "kernel `{}` has no closure: give it one with `register_kernel`",
                    entry.name
                ));
                Err(Code::NOT_SUPPORTED)
            }
        }
    }
}

pub fn load(call: &mut Call, out: Ptr<ModuleHandle>, image: Ptr<c_char>) -> Answer {
    out.valid()?;
    out.put(call.load(&image.text()?, &mut String::new())?)
}

pub fn load_file(call: &mut Call, out: Ptr<ModuleHandle>, path: Ptr<c_char>) -> Answer {
    out.valid()?;
    let image = std::fs::read(path.text()?).map_err(|_| Code::FILE_NOT_FOUND)?;
    out.put(call.load(&String::from_utf8_lossy(&image), &mut String::new())?)
}

pub fn load_with_options(
    call: &mut Call,
    out: Ptr<ModuleHandle>,
    image: Ptr<c_char>,
    count: u32,
    options: Ptr<i32>,
    values: Ptr<Ptr<c_char>>,
) -> Answer {
    out.valid()?;
    let mut given = BTreeMap::new();
    for index in 0..count as usize {
        // SAFETY: `count` is the length of both arrays.
        let (option, value) = unsafe { (options.at(index), values.at(index)) };
        given.insert(option.get()?, value.get()?);
    }
    let mut log = String::new();
    let loaded = call.load(&image.text()?, &mut log);
    if let (Some(buffer), Some(size)) = (given.get(&JIT_ERROR_LOG), given.get(&JIT_ERROR_LOG_SIZE)) {
        // SAFETY: the second option is the size of the buffer in the first.
        let _ = unsafe { buffer.put_text(&log, size.address() as u32 as usize) };
    }
    out.put(loaded?)
}

pub fn unload(call: &mut Call, module: ModuleHandle) -> Answer {
    let made = call.module(module)?;
    call.potentially_unsafe()?;
    if call.queues.unfinished().any(|(_, work)| matches!(work, Work::Kernel(launch) if launch.module == module)) {
        call.violation(format_args!("a kernel is still queued from {}", made.describe("a module")));
    }
    call.stall(made.owner);
    call.modules.remove(&module);
    call.functions.retain(|_, function| function.module != module);
    Ok(())
}

pub fn function(call: &mut Call, out: Ptr<FunctionHandle>, module: ModuleHandle, name: Ptr<c_char>) -> Answer {
    call.module(module)?;
    out.put(*call.modules[&module].functions.get(&name.text()?).ok_or(Code::NOT_FOUND)?)
}

pub fn parameter(
    call: &mut Call,
    function: FunctionHandle,
    index: usize,
    offset: Ptr<usize>,
    size: Ptr<usize>,
) -> Answer {
    let found = *call.function(function)?.0.entry.parameters.get(index).ok_or(Code::INVALID_VALUE)?;
    offset.put(found.0)?;
    if size.is_null() { Ok(()) } else { size.put(found.1) }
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
    let context = call.find_stream(stream)?.1.owner.handle;
    call.wait_until(|state| state.contexts.get(&context).is_none_or(|context| context.launch_blockers == 0));
    let (stream, owner) = call.stream(stream)?;
    let (Function { module, entry }, made) = call.function(function)?;
    require(made.owner == owner, Code::INVALID_HANDLE)?;
    let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
    let fits = |size: [u32; 3], most: [u32; 3]| (0..3).all(|axis| (1..=most[axis]).contains(&size[axis]));
    require(fits(grid, MAX_GRID) && fits(block, MAX_BLOCK), Code::INVALID_VALUE)?;
    require(block_x * block_y * block_z <= MAX_THREADS && shared <= MAX_SHARED_MEMORY, Code::INVALID_VALUE)?;
    if !extra.is_null() {
        return Err(call.unsupported("passing arguments in `extra`"));
    }
    // SAFETY: `cuda.h` asks for one pointer for each parameter, to a value of that parameter's size.
    let read = |(index, &(_, size)): (usize, &(usize, usize))| unsafe { args.at(index).get()?.to_vec(size) };
    let args = entry.parameters.iter().enumerate().map(read).collect::<Answer<_>>()?;
    let (name, body) = (format!("kernel `{}`", entry.name).into(), call.body_of(&entry)?);
    call.submit(stream, owner, Work::Kernel(Arc::new(Launch { name, module, body, grid, block, args })))
}
