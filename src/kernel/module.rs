//! Modules.

use super::Function;
use super::image::Image;
use crate::context::{Context, Request};
use crate::driver::{ContextRef, Current, RawModule};
use crate::error::{Code, Error, Result};
use crate::order::IdleWait;
use crate::release::{AutoRelease, Blocking, LeakRecord, Progress, Release};
use std::ffi::{CString, c_void};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::path::Path;
use std::sync::Arc;

/// Compiled kernels, loaded in one context. Clones and [`Function`]s keep it loaded, and so does
/// any kernel that is still queued.
///
/// See [`Function::launch`] for an example.
#[derive(Clone)]
pub struct Module(Arc<AutoRelease<ModuleResource>>);

struct ModuleResource {
    raw: RawModule,
    idle_wait: IdleWait,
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
        Ok(Self(Arc::new(AutoRelease::new(
            ModuleResource { raw, idle_wait: IdleWait::default(), context: context.clone() },
            leak_record,
        ))))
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
