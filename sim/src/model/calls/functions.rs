//! Functions and a library's kernels: their attributes, and what a `CUfunction` argument stands for.

use crate::code::{Answer, Code, require};
use crate::model::call::{Call, Elsewhere};
use crate::model::function::{CLUSTER_SETTINGS, Choices, Profile};
use crate::model::handle::{ContextInstance, FunctionHandle, KernelHandle, ModuleHandle};
use crate::model::objects::{Function, LibraryKernel};
use std::ffi::CStr;

impl Call {
    /// Resolves a `CUfunction` argument. A library's kernel stands for its function in `context`.
    pub(super) fn function_in(
        &mut self,
        handle: FunctionHandle,
        context: Answer<ContextInstance>,
    ) -> Answer<FunctionHandle> {
        let as_kernel = KernelHandle(handle.0);
        if self.objects.get(as_kernel).is_some() {
            return self.function_of_kernel(as_kernel, context?);
        }
        self.function(handle)
    }

    /// The same in the current context.
    pub fn function_or_kernel(&mut self, handle: FunctionHandle) -> Answer<FunctionHandle> {
        self.function_in(handle, self.working_context())
    }

    /// Checks a `CUfunction` argument of a call that takes no kernel in its place.
    pub fn function(&mut self, handle: FunctionHandle) -> Answer<FunctionHandle> {
        require(self.objects.get(KernelHandle(handle.0)).is_none(), Code::INVALID_HANDLE)?;
        self.check_exists(handle)?;
        self.check_use(self.objects[handle].module, Elsewhere::Illegal).map(|()| handle)
    }

    // The next four are for a function that has been resolved.

    pub fn function_name(&self, function: FunctionHandle) -> &CStr {
        &self.objects[function].name
    }

    pub fn module_of_function(&self, function: FunctionHandle) -> ModuleHandle {
        self.objects[function].module
    }

    pub fn profile(&self, function: FunctionHandle) -> Profile {
        let Function { owner, entry, choices, kernel, .. } = &self.objects[function];
        let of_kernel = kernel.and_then(|kernel| self.objects.get(kernel)?.choices.get(&owner.device).copied());
        let choices = choices.or(of_kernel.unwrap_or_default());
        Profile { entry: entry.clone(), choices, capability: self.config.compute_capability }
    }

    pub fn set_function_attribute(&mut self, function: FunctionHandle, attribute: i32, value: i32) -> Answer {
        let chosen = self.choose(&self.profile(function), attribute, value)?;
        self.objects[function].choices = chosen.or(self.objects[function].choices);
        Ok(())
    }

    pub fn kernel_profile(&mut self, kernel: KernelHandle, device: usize) -> Answer<Profile> {
        self.check_exists(kernel)?;
        let LibraryKernel { entry, choices, .. } = &self.objects[kernel];
        let choices = choices.get(&device).copied().unwrap_or_default();
        Ok(Profile { entry: entry.clone(), choices, capability: self.config.compute_capability })
    }

    pub fn set_kernel_attribute(&mut self, kernel: KernelHandle, device: usize, attribute: i32, value: i32) -> Answer {
        let profile = self.kernel_profile(kernel, device)?;
        let chosen = self.choose(&profile, attribute, value)?;
        self.objects[kernel].choices.insert(device, chosen.or(profile.choices));
        Ok(())
    }

    fn choose(&mut self, profile: &Profile, attribute: i32, value: i32) -> Answer<Choices> {
        if CLUSTER_SETTINGS.contains(&attribute) {
            return Err(self.not_simulated("an attribute for clusters"));
        }
        profile.choose(attribute, value)
    }
}
