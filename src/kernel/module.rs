//! Modules.

use super::Function;
use super::image::Image;
use crate::context::{Context, Request};
use crate::driver::{ContextRef, Current, RawModule};
use crate::error::{Code, Error, Result};
use crate::memory::{Allocation, DeviceBuffer, Extent};
use crate::order::{Access, IdleWait, Usage, is_capturing};
use crate::release::{AutoRelease, Blocking, LeakRecord, Progress, Release};
use crate::stream::{Operand, Resource, Stream};
use crate::sync::Lock;
use crate::util::KeptAlive;
use bytemuck::Pod;
use std::ffi::{CString, c_void};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

/// Compiled kernels, loaded in one context. Clones and [`Function`]s keep it loaded, and so does
/// any kernel that is still queued.
///
/// See [`Function::launch`] for an example.
#[derive(Clone)]
pub struct Module(Arc<AutoRelease<ModuleResource>>);

struct ModuleResource {
    raw: RawModule,
    idle_wait: IdleWait,
    /// One record for all its variables, since any kernel may use any of them.
    variables: Usage,
    /// Until a variable has been asked for, launches spare themselves that record.
    has_lent_a_variable: AtomicBool,
    /// Held while that is set and the earlier launches are noted.
    lending: Lock<()>,
    context: Context,
}

impl Release for ModuleResource {
    const NAME: &'static str = "module";

    fn context_ref(&self) -> &ContextRef {
        self.context.context_ref()
    }

    fn release(&mut self, current: Current<'_>, blocking: Blocking) -> Result<Progress> {
        if blocking == Blocking::Forbidden {
            return Ok(Progress::MustBlock);
        }
        if !self.idle_wait.is_over(current, self.context.streams())? {
            return Ok(Progress::Busy);
        }
        // SAFETY: the module is ours, no `Function` is left, and every launch has ended.
        unsafe { current.unload_module(self.raw) }.map(|()| Progress::Done)
    }
}

impl Module {
    /// Like [`load`](Self::load), in the given context.
    #[track_caller]
    pub fn load_in(image: impl AsRef<[u8]>, context: &Context) -> Result<Self> {
        let image = Image::new(image.as_ref())?;
        let leak_record = LeakRecord::before::<ModuleResource>(context.id());
        // SAFETY: an `Image` is whole and ends in a NUL.
        let load = || context.run(|current| unsafe { current.load_module(image.bytes()) });
        let raw = Request::DriverObject(context.device()).make(load)?;
        let (idle_wait, variables, has_lent_a_variable, lending) = Default::default();
        let resource =
            ModuleResource { raw, idle_wait, variables, has_lent_a_variable, lending, context: context.clone() };
        Ok(Self(Arc::new(AutoRelease::new(resource, leak_record))))
    }

    /// Like [`load_file`](Self::load_file), in the given context.
    #[track_caller]
    pub fn load_file_in(path: impl AsRef<Path>, context: &Context) -> Result<Self> {
        let path = path.as_ref();
        let image = std::fs::read(path).map_err(|error| Error::ModuleFile {
            path: path.into(),
            kind: error.kind(),
            reason: error.to_string(),
        })?;
        Self::load_in(image, context).map_err(|error| match error {
            Error::InvalidModule { reason } => Error::InvalidModule { reason: format!("{}: {reason}", path.display()) },
            other => other,
        })
    }

    /// The kernel with this name.
    ///
    /// # Errors
    /// [`Error::KernelNotFound`] if there is none.
    pub fn function(&self, name: &str) -> Result<Function> {
        let not_found = || Error::KernelNotFound { name: name.to_owned() };
        let symbol = CString::new(name).ok().filter(|_| !name.is_empty()).ok_or_else(not_found)?;
        self.context().run(|current| {
            // SAFETY: the module is loaded, and the name ends in a NUL.
            let found = unsafe { current.function(self.0.raw, symbol.as_ptr()) };
            let raw = found.map_err(|error| if error.is(Code::NOT_FOUND) { not_found() } else { error })?;
            // SAFETY: the kernel was just found in this module.
            unsafe { Function::new(current, self, raw, name) }
        })
    }

    /// A `__device__` or `__constant__` variable, as a buffer that keeps the module loaded.
    ///
    /// Its uses come after the module's earlier launches on all streams, and before its later ones. The launches are
    /// not ordered among themselves by it. While [foreign work](Stream::foreign_work) has a variable, other threads'
    /// launches of the module wait, and this thread can use the module only on that stream.
    ///
    /// ```
    /// # cuscope::sim::install()?;
    /// # let _scope = cuscope::Context::primary(0)?.enter()?;
    /// let module = cuscope::Module::load(".version 7.0 .target sm_52 .address_size 64 .visible .const .f32 scale[2];")?;
    /// module.variable("scale")?.copy_from_slice(&[0.5f32, 2.0])?;
    /// assert_eq!(module.variable::<f32>("scale")?.to_vec()?, [0.5, 2.0]);
    /// # Ok::<(), cuscope::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there is no such variable, or its size or alignment does not fit `T`.
    #[track_caller]
    pub fn variable<T: Pod>(&self, name: &str) -> Result<DeviceBuffer<T>> {
        let not_found = || {
            Error::invalid(format!(
                "the module has no variable named {name:?}: check the spelling, and that it is not `static`"
            ))
        };
        let symbol = CString::new(name).ok().filter(|_| !name.is_empty()).ok_or_else(not_found)?;
        let mut bytes = 0;
        // SAFETY: the module is loaded, the name ends in a NUL, and `bytes` is writable.
        let found = self.context().run(|current| unsafe { current.variable(&mut bytes, self.0.raw, symbol.as_ptr()) });
        // The second is the answer for a kernel's name.
        let is_unknown = |error: &Error| error.is(Code::NOT_FOUND) || error.is(Code::INVALID_VALUE);
        let address = found.map_err(|error| if is_unknown(&error) { not_found() } else { error })?;
        let elements = Extent::<u8>::new(address.0, bytes).cast::<T>().map_err(|_| {
            let (element, size, alignment) = (std::any::type_name::<T>(), size_of::<T>(), align_of::<T>());
            Error::invalid(format!(
                "the variable {name:?}, of {bytes} bytes at {:#x}, is no array of `{element}`, whose size is {size} and alignment {alignment}",
                address.0
            ))
        })?;
        let usage = self.0.variables.share()?;
        let lending = self.0.lending.lock()?;
        if !self.0.has_lent_a_variable.swap(true, SeqCst) {
            usage.note_reads_by_all(self.context().streams())?;
        }
        drop(lending);
        let allocation = Allocation::of_variable(self.context().default_stream()?, address, usage, self.0.clone());
        Ok(DeviceBuffer::new(allocation, elements.len, LeakRecord::named("variable", self.context().id())))
    }

    /// What a launch of one of its kernels needs.
    #[inline]
    pub(super) fn operand(&self) -> Operand<'_> {
        let operand = Operand::new(self.context(), self);
        // A graph's replays may come after a variable has been asked for.
        match self.0.has_lent_a_variable.load(SeqCst) || is_capturing() {
            true => operand.borrowed(&self.0.variables, Access::Read),
            false => operand,
        }
    }

    /// Notes a launch that was queued while another thread asked for the first variable, which may have missed it.
    #[inline]
    pub(super) fn after_launch(&self, launched_with: Operand<'_>, stream: &Stream) -> Result<()> {
        match !launched_with.has_memory() && self.0.has_lent_a_variable.load(SeqCst) {
            true => self.0.variables.confirm(stream.open(), Access::Read),
            false => Ok(()),
        }
    }

    /// The context that the module is loaded in.
    #[inline]
    pub fn context(&self) -> &Context {
        &self.0.context
    }

    /// The `CUmodule`, for other libraries. They must not unload it.
    pub fn as_raw(&self) -> *mut c_void {
        self.0.raw.0
    }

    /// Drops this handle. If it was the last, waits for the context's queued work, unloads the
    /// module and returns any error.
    pub fn close(self) -> Result<()> {
        Arc::into_inner(self.0).map_or(Ok(()), AutoRelease::close)
    }
}

impl Resource for Module {
    fn name(&self) -> &'static str {
        "kernel"
    }

    fn keep(&self) -> Result<KeptAlive> {
        Ok(self.0.clone())
    }
}

/// Clones are equal. Each load gives a module of its own, even of the same image.
impl PartialEq for Module {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Module {}

impl Hash for Module {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").field("raw", &self.as_raw()).field("context", self.context()).finish()
    }
}
