//! `PinnedBuffer`: Rust's own memory, registered with the driver.
//!
//! Memory from `cuMemHostAlloc` would vanish in a reset, under any slice that borrows it.

use super::{Place, size_in_bytes, with_retry};
use crate::context::ledger::Tag;
use crate::context::release::{Owned, Patience, Progress, Release};
use crate::context::{Context, Owner};
use crate::driver::{Driver, process};
use crate::error::{Error, Result};
use crate::stream::{Access, IdleWait, Usage};
use bytemuck::Pod;
use std::alloc::{self, Layout};
use std::fmt;
use std::marker::PhantomData;
use std::ptr::NonNull;

/// An array in page-locked host memory, which the device can copy while kernels run.
///
/// The elements are reached only through [`as_slice`](Self::as_slice) and
/// [`as_mut_slice`](Self::as_mut_slice), which wait for the copies in flight. A drop does not wait:
/// the memory is freed later, once they are done. Pinning is slow, so keep these buffers for reuse.
///
/// ```
/// # cuscope::sim::install()?;
/// use cuscope::{Context, DeviceBuffer, PinnedBuffer, Stream};
///
/// let stream = Stream::new_in(&Context::primary(0)?)?;
/// let mut host = PinnedBuffer::from_slice_in(&[1.5f32; 8], &stream)?;
/// let mut device = DeviceBuffer::zeroed_in(8, &stream)?;
/// device.copy_from_pinned(&host, &stream)?; // returns at once
/// host.as_mut_slice()?.fill(0.0);           // waits for the copy first
/// assert_eq!(device.to_vec()?, [1.5; 8]);
/// # Ok::<(), cuscope::Error>(())
/// ```
pub struct PinnedBuffer<T: Pod> {
    pages: Owned<Pages>,
    len: usize,
    elements: PhantomData<T>,
}

/// Whole pages, so that no other data is pinned with them. They leak unless the release frees them.
struct Pages {
    start: NonNull<u8>,
    layout: Layout,
    usage: Usage,
    idle_wait: IdleWait,
    context: Context,
}

// SAFETY: it owns the memory, as a `Box` would.
unsafe impl Send for Pages {}
// SAFETY: as for `Send`; writing needs `&mut PinnedBuffer`.
unsafe impl Sync for Pages {}

impl Release for Pages {
    const NAME: &'static str = "pinned buffer";

    fn owner(&self) -> &Owner {
        self.context.owner()
    }

    fn release_on_host(&mut self) -> bool {
        self.layout.size() == 0
    }

    fn release(&mut self, driver: &Driver, patience: Patience) -> Result<Progress> {
        if patience == Patience::MustNotBlock {
            return Ok(Progress::MustBlock);
        }
        if !self.idle_wait.is_over(driver, &self.context)? {
            return Ok(Progress::Busy);
        }
        // SAFETY: we registered it in this context, and every copy has ended.
        unsafe { driver.unregister_host(self.start.as_ptr()) }.map(|()| Progress::Done)
    }

    fn after_leaving(&mut self, released: Result<()>) -> Result<()> {
        // `cuda.h` does not say that a reset waits for copies, so the pages leak if one may be running.
        if released.is_ok() || (released == Err(Error::ContextLost) && self.usage.is_free_for(Access::Write)) {
            // SAFETY: it was allocated with this layout, and we or the reset have unregistered it.
            unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) };
        }
        released
    }
}

fn page_size() -> usize {
    #[cfg(unix)]
    // SAFETY: `sysconf` has no requirements.
    if let Ok(size) = usize::try_from(unsafe { libc::sysconf(libc::_SC_PAGESIZE) }) {
        return size;
    }
    4096
}

/// Allocates and registers zeroed pages. The context must be current.
fn pin(driver: &Driver, layout: Layout) -> Result<NonNull<u8>> {
    const PORTABLE: u32 = 1;
    if layout.size() == 0 {
        return Ok(NonNull::new(std::ptr::without_provenance_mut(layout.align())).expect("an alignment is not zero"));
    }
    // SAFETY: the size is not zero.
    let start =
        NonNull::new(unsafe { alloc::alloc_zeroed(layout) }).ok_or(Error::OutOfHostMemory { bytes: layout.size() })?;
    // SAFETY: it was just allocated with this layout, and this runs only if it was not registered.
    let start = scopeguard::guard(start, |start| unsafe { alloc::dealloc(start.as_ptr(), layout) });
    // SAFETY: the range stays allocated until it is unregistered.
    unsafe { driver.register_host(start.as_ptr(), layout.size(), PORTABLE) }?;
    Ok(scopeguard::ScopeGuard::into_inner(start))
}

impl<T: Pod> PinnedBuffer<T> {
    /// `len` zeros, for copies in the innermost scope's context.
    #[track_caller]
    pub fn zeroed(len: usize) -> Result<Self> {
        Self::zeroed_in(len, &Context::innermost()?)
    }

    /// Like [`zeroed`](Self::zeroed), for the context of the given place.
    #[track_caller]
    pub fn zeroed_in(len: usize, place: &impl Place) -> Result<Self> {
        let context = place.kind().context();
        let layout = Layout::from_size_align(size_in_bytes::<T>(len)?, page_size().max(align_of::<T>()));
        let layout = layout.map_err(|_| Error::SizeOverflow { len, element_size: size_of::<T>() })?.pad_to_align();
        let tag = Tag::before::<Pages>(context.id());
        let start = with_retry(
            || context.run(|driver| pin(driver, layout)),
            || Error::OutOfHostMemory { bytes: layout.size() },
        )?;
        let pages =
            Pages { start, layout, usage: Usage::default(), idle_wait: IdleWait::default(), context: context.clone() };
        Ok(Self { pages: Owned::new(pages, tag), len, elements: PhantomData })
    }

    /// A copy of `source`, for copies in the innermost scope's context.
    #[track_caller]
    pub fn from_slice(source: &[T]) -> Result<Self> {
        Self::from_slice_in(source, &Context::innermost()?)
    }

    /// Like [`from_slice`](Self::from_slice), for the context of the given place.
    #[track_caller]
    pub fn from_slice_in(source: &[T], place: &impl Place) -> Result<Self> {
        let mut buffer = Self::zeroed_in(source.len(), place)?;
        buffer.as_mut_slice()?.copy_from_slice(source);
        Ok(buffer)
    }

    /// The elements, once the copies into them are done.
    ///
    /// Once this or the stream's `synchronize` or `done` has seen the copies end, it makes no driver
    /// call, so what the buffer holds then survives a reset.
    pub fn as_slice(&self) -> Result<&[T]> {
        self.wait(Access::Read)?;
        // SAFETY: the memory is ours, aligned and initialized. No copy is writing it, and queuing
        // one needs `&mut self`.
        Ok(unsafe { std::slice::from_raw_parts(self.start().cast(), self.len) })
    }

    /// The elements, once all copies from and into them are done.
    pub fn as_mut_slice(&mut self) -> Result<&mut [T]> {
        self.wait(Access::Write)?;
        // SAFETY: the memory is ours, aligned and initialized. No copy is using it, and queuing one
        // needs a borrow of `self`.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.start().cast(), self.len) })
    }

    fn wait(&self, access: Access) -> Result<()> {
        process::refuse_fork()?;
        match self.usage().is_free_for(access) {
            true => Ok(()),
            false => self.context().run(|driver| self.usage().wait(driver, access, None)),
        }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The context that the memory is registered with.
    pub fn context(&self) -> &Context {
        &self.pages.context
    }

    /// Waits for the context's queued work, releases the memory, and returns the error that a drop
    /// would give to the drop hook.
    pub fn close(self) -> Result<()> {
        self.pages.close()
    }

    pub(super) fn start(&self) -> *mut u8 {
        self.pages.start.as_ptr()
    }

    pub(super) fn usage(&self) -> &Usage {
        &self.pages.usage
    }
}

impl<T: Pod> fmt::Debug for PinnedBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PinnedBuffer").field("len", &self.len).field("context", self.context()).finish_non_exhaustive()
    }
}
