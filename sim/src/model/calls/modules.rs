//! Modules, their functions and their variables.

use crate::check::{Origin, ViolationKind};
use crate::code::{Answer, Code, require};
use crate::model::call::{Call, Elsewhere};
use crate::model::handle::{Address, ContextInstance, FunctionHandle, ModuleHandle};
use crate::model::hardware::{MAX_SHARED_MEMORY, Multiprocessor};
use crate::model::image::{self, HOW_TO_GET_PTX, Refusal};
use crate::model::kernel::Entry;
use crate::model::memory::MemoryKind;
use crate::model::objects::{Function, Module};
use crate::model::scope::OutOfScope;
use crate::model::work::Work;
use cuscope_ptx::Parameter;
use std::collections::BTreeMap;
use std::sync::Arc;

impl Call {
    /// Loads PTX, or the PTX in a fatbin, into the current context. What the compiler would say goes to `log`.
    pub fn load_module(&mut self, image: &[u8], log: &mut String) -> Answer<ModuleHandle> {
        let owner = self.working_context()?;
        let origin = Origin::here();
        let code = match image::parse(image, self.config.compute_capability) {
            Ok(code) => Arc::new(code),
            Err(Refusal::Invalid(code, text)) => {
                *log = text;
                return Err(code);
            }
            Err(Refusal::OnlyMachineCode) => {
                *log = HOW_TO_GET_PTX.to_owned();
                self.out_of_scope(OutOfScope::MachineCode);
                return Err(Code::NO_BINARY_FOR_GPU);
            }
        };
        self.stall(owner);
        self.working_context()?;
        let data_address = self.allocate_variables(&code, owner, &origin)?;
        let module = Module { owner, code: code.clone(), data_address, functions: BTreeMap::new() };
        let module = self.objects.insert(module, origin.clone());
        for (index, kernel) in code.kernels().enumerate() {
            let entry = Entry { module: code.clone(), index };
            let function =
                self.objects.insert(Function { owner, module, entry, max_dynamic_shared: None }, origin.clone());
            self.objects[module].functions.insert(kernel.name().to_owned(), function);
        }
        Ok(module)
    }

    fn allocate_variables(
        &mut self,
        code: &cuscope_ptx::Module,
        owner: ContextInstance,
        origin: &Origin,
    ) -> Answer<Option<Address>> {
        if code.data_len() == 0 {
            return Ok(None);
        }
        let len = usize::try_from(code.data_len()).or(Err(Code::OUT_OF_MEMORY))?;
        let allocation = self.find_memory(owner, owner.device, len, MemoryKind::ModuleData, origin.clone())?;
        let handle = self.add_allocation(allocation);
        self.objects[handle].with_memory(&mut |memory| {
            code.initialize(memory.bytes, memory.start);
            memory.unwritten.set(0..len, false);
        });
        Ok(Some(self.objects[handle].start))
    }

    pub fn unload_module(&mut self, module: ModuleHandle) -> Answer {
        self.check_use(module, Elsewhere::Illegal)?;
        self.check_potentially_unsafe()?;
        if self.queues.unfinished().any(|(_, work)| matches!(work, Work::Kernel(launch) if launch.module == module)) {
            let what = format!("a kernel is still queued from {}", self.objects.describe(module));
            self.violation(ViolationKind::ReleasedInUse, what);
        }
        let functions: Vec<FunctionHandle> = self.objects[module].functions.values().copied().collect();
        let data_address = self.objects[module].data_address;
        self.stall(self.objects[module].owner);
        // Its context may have ended during that wait, and the address may have another owner.
        if let Some(address) = self.objects.remove(module).and(data_address) {
            self.remove_allocation(address);
        }
        for function in functions {
            self.objects.remove(function);
        }
        Ok(())
    }

    pub fn find_function(&mut self, module: ModuleHandle, name: &str) -> Answer<FunctionHandle> {
        self.check_use(module, Elsewhere::Illegal)?;
        self.objects[module].functions.get(name).copied().ok_or(Code::NOT_FOUND)
    }

    /// The address and the size of a `.global` or `.const` variable.
    pub fn find_variable(&mut self, module: ModuleHandle, name: &str) -> Answer<(Address, usize)> {
        self.check_use(module, Elsewhere::Illegal)?;
        let Module { code, data_address, functions, .. } = &self.objects[module];
        require(!functions.contains_key(name), Code::INVALID_VALUE)?;
        let (start, range) = data_address.zip(code.variable(name)).ok_or(Code::NOT_FOUND)?;
        Ok((start + range.start, (range.end - range.start) as usize))
    }

    pub fn check_function(&mut self, function: FunctionHandle) -> Answer {
        self.check_exists(function)?;
        self.check_use(self.objects[function].module, Elsewhere::Illegal)
    }

    /// Checks a function, and gives its parameters.
    pub fn parameters(&mut self, function: FunctionHandle) -> Answer<Vec<Parameter>> {
        self.check_function(function)?;
        Ok(self.objects[function].entry.kernel().parameters().to_vec())
    }

    /// For a function that has been checked.
    pub fn allow_dynamic_shared(&mut self, function: FunctionHandle, bytes: u32) -> Answer {
        let total = self.objects[function].entry.shared_bytes() + u64::from(bytes);
        let most = Multiprocessor::of(self.config.compute_capability).max_shared_bytes_of_a_block();
        require(total <= most.into(), Code::INVALID_VALUE)?;
        self.objects[function].max_dynamic_shared = Some(bytes);
        Ok(())
    }

    pub(super) fn check_shared_memory(&self, function: FunctionHandle, dynamic_bytes: u32) -> Answer {
        let Function { entry, max_dynamic_shared, .. } = &self.objects[function];
        let fits_by_default = entry.shared_bytes() + u64::from(dynamic_bytes) <= MAX_SHARED_MEMORY.into();
        require(max_dynamic_shared.map_or(fits_by_default, |most| dynamic_bytes <= most), Code::INVALID_VALUE)
    }
}
