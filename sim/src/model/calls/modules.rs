//! Modules, their functions, and launches.

use crate::check::{Origin, ViolationKind};
use crate::code::{Answer, Code, require};
use crate::model::call::{Call, KnownStream};
use crate::model::handle::{FunctionHandle, ModuleHandle, StreamHandle};
use crate::model::kernel::{Body, Launch};
use crate::model::objects::{Function, Module};
use crate::model::ptx::{self, Entry};
use crate::model::work::Work;
use std::collections::BTreeMap;
use std::sync::Arc;

pub(crate) const MAX_THREADS: u32 = 1024;
pub(crate) const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub(crate) const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
pub(crate) const MAX_SHARED_MEMORY: u32 = 48 << 10;

#[derive(Clone, Copy)]
pub(crate) struct LaunchShape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
}

impl LaunchShape {
    pub fn fits_the_device(self) -> bool {
        let fits = |size: [u32; 3], most: [u32; 3]| (0..3).all(|axis| (1..=most[axis]).contains(&size[axis]));
        fits(self.grid, MAX_GRID)
            && fits(self.block, MAX_BLOCK)
            && self.block.iter().product::<u32>() <= MAX_THREADS
            && self.shared_bytes <= MAX_SHARED_MEMORY
    }
}

impl Call {
    /// Loads PTX into the current context. What the compiler would say goes to `log`.
    pub fn load_module(&mut self, image: &str, log: &mut String) -> Answer<ModuleHandle> {
        let owner = self.working_context()?;
        let origin = Origin::here();
        // The magic numbers of ELF and of a fatbin, as they read in lossy UTF-8.
        if image.starts_with("\x7fELF") || image.starts_with("P\u{fffd}U\u{fffd}") {
            *log = "the simulator loads only PTX".to_owned();
            return Err(self.not_simulated("loading a cubin or a fatbin"));
        }
        let entries = ptx::parse(image).map_err(|(code, text)| {
            *log = text;
            code
        })?;
        self.stall(owner);
        self.working_context()?;
        let module = self.objects.insert(Module { owner, functions: BTreeMap::new() }, origin.clone());
        for entry in entries {
            let name = entry.name.clone();
            let function = self.objects.insert(Function { owner, module, entry: Arc::new(entry) }, origin.clone());
            self.objects[module].functions.insert(name, function);
        }
        Ok(module)
    }

    pub fn unload_module(&mut self, module: ModuleHandle) -> Answer {
        self.check_use(module)?;
        self.check_potentially_unsafe()?;
        if self.queues.unfinished().any(|(_, work)| matches!(work, Work::Kernel(launch) if launch.module == module)) {
            let what = format!("a kernel is still queued from {}", self.objects.describe(module));
            self.violation(ViolationKind::ReleasedInUse, what);
        }
        let functions: Vec<FunctionHandle> = self.objects[module].functions.values().copied().collect();
        self.stall(self.objects[module].owner);
        self.objects.remove(module);
        for function in functions {
            self.objects.remove(function);
        }
        Ok(())
    }

    pub fn find_function(&mut self, module: ModuleHandle, name: &str) -> Answer<FunctionHandle> {
        self.check_use(module)?;
        self.objects[module].functions.get(name).copied().ok_or(Code::NOT_FOUND)
    }

    /// Checks a function, and gives the offset and the size of each of its parameters.
    pub fn parameters(&mut self, function: FunctionHandle) -> Answer<Vec<(usize, usize)>> {
        self.check_exists(function)?;
        self.check_use(self.objects[function].module)?;
        Ok(self.objects[function].entry.parameters.clone())
    }

    /// Resolves a launch's stream, once no other thread is in a call that holds up launches there.
    pub fn stream_for_launch(&mut self, handle: StreamHandle) -> Answer<KnownStream> {
        let context = self.find_stream(handle)?.owner.handle;
        self.wait_until(|model| model.objects.get(context).is_none_or(|context| context.launch_blockers == 0));
        self.stream(handle)
    }

    /// For a function that `parameters` has checked.
    pub fn check_same_context(&self, function: FunctionHandle, stream: KnownStream) -> Answer {
        require(self.objects[function].owner == stream.owner, Code::INVALID_HANDLE)
    }

    /// For a function that `parameters` has checked. `args` has the bytes of each argument.
    pub fn launch(
        &mut self,
        function: FunctionHandle,
        stream: KnownStream,
        shape: LaunchShape,
        args: Vec<Vec<u8>>,
    ) -> Answer {
        let (module, entry) = (self.objects[function].module, self.objects[function].entry.clone());
        let (name, body) = (format!("kernel `{}`", entry.name).into(), self.body_of(&entry)?);
        self.submit(
            stream,
            Work::Kernel(Arc::new(Launch { name, module, body, grid: shape.grid, block: shape.block, args })),
        )
    }

    fn body_of(&mut self, entry: &Entry) -> Answer<Body> {
        match self.kernels.get(&entry.name) {
            Some(body) => Ok(body.clone()),
            // The shared library has no way to register kernels, but can run one that does nothing.
            None if entry.is_empty && self.config.as_library => Ok(Arc::new(|_| Ok(()))),
            None => {
                let what = format!("kernel `{}` has no closure: give it one with `register_kernel`", entry.name);
                self.violation(ViolationKind::NotSimulated, what);
                Err(Code::NOT_SUPPORTED)
            }
        }
    }
}
