//! Modules, and their variables.

use crate::check::{Origin, ViolationKind};
use crate::code::{Answer, Code, require};
use crate::model::call::{Call, Elsewhere};
use crate::model::function::Choices;
use crate::model::handle::{Address, ContextInstance, FunctionHandle, ModuleHandle};
use crate::model::image::{self, HOW_TO_GET_PTX, Refusal};
use crate::model::kernel::Entry;
use crate::model::memory::MemoryKind;
use crate::model::objects::{Function, Module};
use crate::model::scope::OutOfScope;
use crate::model::work::Work;
use std::collections::BTreeMap;
use std::sync::Arc;

impl Call {
    /// Parses PTX, or the PTX in a fatbin. What the compiler would say goes to `log`.
    pub(super) fn compile(&mut self, image: &[u8], log: &mut String) -> Answer<Arc<cuscope_ptx::Module>> {
        match image::parse(image, self.config.compute_capability) {
            Ok(code) => Ok(Arc::new(code)),
            Err(Refusal::Invalid(code, text)) => {
                *log = text;
                Err(code)
            }
            Err(Refusal::OnlyMachineCode) => {
                *log = HOW_TO_GET_PTX.to_owned();
                self.out_of_scope(OutOfScope::MachineCode);
                Err(Code::NO_BINARY_FOR_GPU)
            }
        }
    }

    /// Loads an image into the current context.
    pub fn load_module(&mut self, image: &[u8], log: &mut String) -> Answer<ModuleHandle> {
        let owner = self.working_context()?;
        let origin = Origin::here();
        let code = self.compile(image, log)?;
        self.stall(owner);
        self.working_context()?;
        self.add_module(code, owner, origin)
    }

    pub(super) fn add_module(
        &mut self,
        code: Arc<cuscope_ptx::Module>,
        owner: ContextInstance,
        origin: Origin,
    ) -> Answer<ModuleHandle> {
        let data_address = self.allocate_variables(&code, owner, &origin)?;
        let module =
            Module { owner, code: code.clone(), data_address, functions: BTreeMap::new(), is_of_a_library: false };
        let module = self.objects.insert(module, origin.clone());
        for (index, kernel) in code.kernels().enumerate() {
            let entry = Entry { module: code.clone(), index };
            let function =
                Function { owner, module, name: entry.c_name(), entry, choices: Choices::default(), kernel: None };
            let function = self.objects.insert(function, origin.clone());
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
        let kind =
            if code.managed_variables().is_empty() { MemoryKind::ModuleData } else { MemoryKind::ManagedModuleData };
        let allocation = self.find_memory(owner, owner.device, len, kind, origin.clone())?;
        let handle = self.add_allocation(allocation);
        self.objects[handle].with_memory(&mut |memory| {
            code.initialize(memory.bytes, memory.start);
            memory.unwritten.set(0..len, false);
        });
        Ok(Some(self.objects[handle].start))
    }

    pub fn unload_module(&mut self, module: ModuleHandle) -> Answer {
        self.check_use(module, Elsewhere::Illegal)?;
        require(!self.objects[module].is_of_a_library, Code::NOT_PERMITTED)?;
        self.check_potentially_unsafe()?;
        self.remove_module(module);
        Ok(())
    }

    /// Waits for the module's context, and takes the module away. It may have ended with that context already.
    pub(super) fn remove_module(&mut self, module: ModuleHandle) {
        let Some(Module { owner, data_address, functions, .. }) = self.objects.get(module) else { return };
        let (owner, data_address) = (*owner, *data_address);
        let functions: Vec<FunctionHandle> = functions.values().copied().collect();
        if self.queues.unfinished().any(|(_, work)| matches!(work, Work::Kernel(launch) if launch.module == module)) {
            let what = format!("a kernel is still queued from {}", self.objects.describe(module));
            self.violation(ViolationKind::ReleasedInUse, what);
        }
        self.stall(owner);
        // Its context may have ended during that wait, and the address may have another owner.
        if let Some(address) = self.objects.remove(module).and(data_address) {
            self.remove_allocation(address);
        }
        for function in functions {
            self.objects.remove(function);
        }
    }

    /// Its functions, by their names.
    pub fn functions(&mut self, module: ModuleHandle) -> Answer<&BTreeMap<String, FunctionHandle>> {
        self.check_use(module, Elsewhere::Illegal)?;
        Ok(&self.objects[module].functions)
    }

    /// The address and the size of a `.global` or `.const` variable.
    pub fn find_variable(&mut self, module: ModuleHandle, name: &str) -> Answer<(Address, usize)> {
        require(!self.functions(module)?.contains_key(name), Code::INVALID_VALUE)?;
        let Module { code, data_address, .. } = &self.objects[module];
        let (start, range) = data_address.zip(code.variable(name)).ok_or(Code::NOT_FOUND)?;
        Ok((start + range.start, (range.end - range.start) as usize))
    }
}
