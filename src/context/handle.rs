//! `Context`, the handle that users hold.

use super::Device;
use super::instance::{self, Handle, Ownership};
use super::memory::{DeviceMemory, HostMemory};
use crate::driver::{ContextRef, Current, RawContext, driver};
use crate::error::{ContextId, Error, Result};
use crate::order::{ContextStreams, refuse_in_capture};
use crate::release::AutoRelease;
use std::ffi::c_void;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// A CUDA context. Clones, open scopes and resources all keep it alive.
///
/// Making one does not make it current: [`with_context!`](crate::with_context),
/// [`scope`](Self::scope) and [`enter`](Self::enter) do that, for as long as a scope lasts.
///
/// ```
/// # cuscope::sim::install()?;
/// use cuscope::{Context, DeviceBuffer};
///
/// let gpu = Context::primary(0)?;
/// let buffer = gpu.scope(|| DeviceBuffer::from_slice(&[1, 2, 3]))?;
/// assert_eq!(Context::current(), None);
/// assert_eq!(buffer.context(), &gpu);
/// # Ok::<(), cuscope::Error>(())
/// ```
#[derive(Clone)]
pub struct Context(pub(super) Handle);

impl Context {
    /// The primary context of a device: the one that the CUDA runtime, PyTorch, cudarc and cust share.
    ///
    /// After a reset this gives a new context, which is not equal to the old one.
    ///
    /// # Errors
    /// If there is no usable driver or no such device.
    #[track_caller]
    pub fn primary(ordinal: usize) -> Result<Self> {
        instance::primary(Device::get(ordinal)?).map(Self)
    }

    /// A new context on a device, shared with no other library. Prefer [`primary`](Self::primary):
    /// each context costs hundreds of megabytes, and contexts take turns on the device.
    #[track_caller]
    pub fn create(ordinal: usize) -> Result<Self> {
        instance::create(Device::get(ordinal)?).map(Self)
    }

    /// Uses a `CUcontext` that other code owns. cuscope never destroys it. If it is a primary
    /// context, cuscope retains it as [`primary`](Self::primary) does.
    ///
    /// # Safety
    /// `raw` must be a context's handle. Unless it is a primary context, it must not be destroyed
    /// until the result, its clones, its scopes and its resources are dropped and
    /// [`finish_releases`](crate::finish_releases) has returned `true`. It must not be a green context
    /// that other threads use: such a context may be current on only one thread at a time, and cuscope
    /// makes it current on any thread that uses or releases its resources.
    #[track_caller]
    pub unsafe fn borrow_raw(raw: *mut c_void) -> Result<Self> {
        if raw.is_null() {
            return Err(Error::invalid("the context's handle is null: pass a live CUcontext"));
        }
        // SAFETY: the caller's promise.
        unsafe { instance::borrow(RawContext(raw)) }.map(Self)
    }

    /// Uses the context that the driver has current on this thread, whoever made it so.
    ///
    /// # Errors
    /// [`Error::NoContext`] if there is none.
    ///
    /// # Safety
    /// As for [`borrow_raw`](Self::borrow_raw), for that context.
    #[track_caller]
    pub unsafe fn borrow_current() -> Result<Self> {
        let raw = driver()?.current_context()?;
        // SAFETY: the caller's promise.
        if raw.is_null() { Err(Error::NoContext) } else { unsafe { Self::borrow_raw(raw.0) } }
    }

    /// Waits for all work on all of the context's streams.
    ///
    /// The driver ruins any graph capture that is under way in the context, so during one of cuscope's
    /// this gives [`Error::Capturing`]. [`Stream::synchronize`](crate::Stream::synchronize) ruins none.
    pub fn synchronize(&self) -> Result<()> {
        refuse_in_capture()?;
        self.run(|current| self.streams().synchronize(current))
    }

    /// Makes the waits in this context sleep, or go back to the driver's default, which is to spin on a core.
    ///
    /// A wait that sleeps leaves the core to others, and ends a little later. This sets the context's flag
    /// `CU_CTX_SCHED_BLOCKING_SYNC`, so it holds for other libraries too, and cuscope follows the flag if they set it.
    ///
    /// # Errors
    /// [`Error::DriverTooOld`] before CUDA 12.1.
    pub fn set_sleeping_waits(&self, sleep: bool) -> Result<()> {
        self.run(|current| current.set_sleeping_waits(sleep))
    }

    /// How many bytes of the device's memory are free. Other processes change it at any time.
    pub fn free_memory(&self) -> Result<usize> {
        self.run(|current| current.free_memory())
    }

    /// The device that the context is on.
    pub fn device(&self) -> Device {
        self.0.device
    }

    /// The name by which errors and the drop hook know this context.
    #[inline]
    pub fn id(&self) -> ContextId {
        self.context_ref().id
    }

    /// The `CUcontext`, for other libraries. They must not destroy it.
    pub fn as_raw(&self) -> *mut c_void {
        self.context_ref().raw().0
    }

    /// Drops this handle. If it was the last, releases the context now and returns any error.
    /// Resources hold handles too, until [their release has finished](crate::finish_releases).
    pub fn close(self) -> Result<()> {
        Arc::into_inner(self.0).map_or(Ok(()), AutoRelease::close)
    }
}

impl Context {
    #[inline]
    pub(crate) fn context_ref(&self) -> &ContextRef {
        &self.0.context_ref
    }

    #[inline]
    pub(crate) fn run<T>(&self, work: impl FnOnce(Current<'_>) -> Result<T>) -> Result<T> {
        self.context_ref().run(work)
    }

    #[inline]
    pub(crate) fn streams(&self) -> &ContextStreams {
        &self.0.streams
    }

    pub(crate) fn is_primary(&self) -> bool {
        self.0.ownership == Ownership::Retained
    }

    /// All contexts that have a handle, those that were reset included.
    pub(crate) fn all() -> Vec<Self> {
        instance::all().into_iter().map(Self).collect()
    }

    #[inline]
    pub(crate) fn device_memory(&self) -> &DeviceMemory {
        &self.0.device_memory
    }

    pub(crate) fn host_memory(&self) -> &HostMemory {
        &self.0.host_memory
    }

    /// Fails, naming both, unless `owner` is this context.
    #[inline]
    pub(crate) fn must_own(&self, resource: &'static str, owner: &Self) -> Result<()> {
        if self == owner {
            Ok(())
        } else {
            Err(Error::WrongContext { resource, owner: owner.id(), used_in: self.id() })
        }
    }
}

impl PartialEq for Context {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        // All handles to a context share one allocation.
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Context {}

impl Hash for Context {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id().hash(state);
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").field("id", &self.id().number).field("device", &self.id().device).finish()
    }
}

// A panic leaves nothing in a context half changed.
impl std::panic::UnwindSafe for Context {}
impl std::panic::RefUnwindSafe for Context {}
