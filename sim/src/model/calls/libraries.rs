//! Libraries and their kernels, which belong to no context.

use crate::check::Origin;
use crate::code::{Answer, Code, require};
use crate::model::call::Call;
use crate::model::handle::{Address, ContextInstance, FunctionHandle, KernelHandle, LibraryHandle, ModuleHandle};
use crate::model::kernel::Entry;
use crate::model::objects::{Library, LibraryKernel, Object};
use std::collections::BTreeMap;
use std::ffi::CStr;

impl Call {
    pub fn load_library(&mut self, image: &[u8], log: &mut String) -> Answer<LibraryHandle> {
        let origin = Origin::here();
        let code = self.compile(image, log)?;
        let library = Library { code: code.clone(), kernels: BTreeMap::new(), modules: Vec::new() };
        let library = self.objects.insert(library, origin.clone());
        for (index, kernel) in code.kernels().enumerate() {
            let entry = Entry { module: code.clone(), index };
            let found = LibraryKernel { library, name: entry.c_name(), entry, choices: BTreeMap::new() };
            let handle = self.objects.insert(found, origin.clone());
            self.objects[library].kernels.insert(kernel.name().to_owned(), handle);
        }
        Ok(library)
    }

    pub fn unload_library(&mut self, library: LibraryHandle) -> Answer {
        self.kernels(library)?;
        let Some(Object::Library(library)) = self.objects.remove(library) else { return Ok(()) };
        for kernel in library.kernels.into_values() {
            self.objects.remove(kernel);
        }
        library.modules.into_iter().for_each(|module| self.remove_module(module));
        Ok(())
    }

    /// Its kernels, by their names.
    pub fn kernels(&mut self, library: LibraryHandle) -> Answer<&BTreeMap<String, KernelHandle>> {
        self.check_exists(library)?;
        Ok(&self.objects[library].kernels)
    }

    /// A library's module in a context. Its first use there loads it.
    pub fn module_of_library(&mut self, library: LibraryHandle, context: ContextInstance) -> Answer<ModuleHandle> {
        self.check_exists(library)?;
        let Library { code, modules, .. } = &self.objects[library];
        let mut modules: Vec<ModuleHandle> =
            modules.iter().copied().filter(|&module| self.objects.get(module).is_some()).collect();
        if let Some(&loaded) = modules.iter().find(|&&module| self.objects[module].owner == context) {
            return Ok(loaded);
        }
        // The contexts would have to share the managed variables, and not the others.
        if !modules.is_empty() && !code.managed_variables().is_empty() {
            return Err(self.not_simulated("using a library that has managed variables in two contexts"));
        }
        let module = self.add_module(code.clone(), context, self.objects.origin(library))?;
        self.objects[module].is_of_a_library = true;
        for (name, function) in self.objects[module].functions.clone() {
            self.objects[function].kernel = Some(self.objects[library].kernels[&name]);
        }
        modules.push(module);
        self.objects[library].modules = modules;
        Ok(module)
    }

    pub fn find_managed_variable(&mut self, library: LibraryHandle, name: &str) -> Answer<(Address, usize)> {
        self.check_exists(library)?;
        require(self.objects[library].code.managed_variables().iter().any(|managed| managed == name), Code::NOT_FOUND)?;
        let module = self.module_of_library(library, self.working_context()?)?;
        self.find_variable(module, name)
    }

    pub fn function_of_kernel(&mut self, kernel: KernelHandle, context: ContextInstance) -> Answer<FunctionHandle> {
        let library = self.library_of_kernel(kernel)?;
        let module = self.module_of_library(library, context)?;
        Ok(self.objects[module].functions[self.objects[kernel].entry.kernel().name()])
    }

    pub fn library_of_kernel(&mut self, kernel: KernelHandle) -> Answer<LibraryHandle> {
        self.check_exists(kernel).map(|()| self.objects[kernel].library)
    }

    pub fn kernel_name(&mut self, kernel: KernelHandle) -> Answer<&CStr> {
        self.check_exists(kernel).map(|()| self.objects[kernel].name.as_c_str())
    }
}
