//! `PinnedBuffer`: host memory that the device can copy directly.

use super::{Extent, PinnedView, PinnedViewMut, Place, size_in_bytes};
use crate::context::{Context, HostBlock, Request, page_size};
use crate::driver::{ContextRef, Current};
use crate::error::{Error, Result};
use crate::order::{Access, Usage};
use crate::release::{AutoRelease, Blocking, LeakRecord, Progress, Release};
use crate::stream::Operand;
use bytemuck::Pod;
use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;

/// An array in page-locked host memory, which the device can copy while kernels run. One context pins
/// it, and the streams of any context can copy it.
///
/// The elements are reached only through [`as_slice`](Self::as_slice) and
/// [`as_mut_slice`](Self::as_mut_slice), which wait for the copies in flight. A drop does not wait:
/// once they are done, the context keeps the memory for its next pinned buffers, until
/// [`Context::trim_memory`] or its own end.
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
    pages: AutoRelease<Pages>,
    len: usize,
    elements: PhantomData<T>,
}

pub(super) struct Pages {
    /// `None` for a buffer of no bytes.
    block: Option<HostBlock>,
    usage: Usage,
    context: Context,
}

impl Pages {
    pub fn operand(&self, access: Access) -> Operand<'_> {
        Operand::without_owner().borrowed(&self.usage, access)
    }

    /// Checks that the memory is still pinned, for a copy in any context.
    pub fn verify_for(&self, current: Current<'_>) -> Result<()> {
        if current.id() == self.context.id() { Ok(()) } else { self.context_ref().verify(&current) }
    }

    /// Blocks until the host may make an access.
    pub fn wait(&self, access: Access) -> Result<()> {
        if !self.usage.is_free_for(access)? {
            self.context.run(|current| self.usage.wait(current, access, None))?;
        }
        self.usage.check_not_spoiled()
    }
}

impl Release for Pages {
    const NAME: &'static str = "pinned buffer";

    fn context_ref(&self) -> &ContextRef {
        self.context.context_ref()
    }

    fn release_without_driver(&mut self) -> bool {
        self.block.is_none()
    }

    fn release(&mut self, current: Current<'_>, blocking: Blocking) -> Result<Progress> {
        if !self.usage.poll(current)? {
            return Ok(Progress::Busy);
        }
        let memory = self.context.host_memory();
        // SAFETY: the block is this context's, every copy has ended, and no slice borrows it any more.
        unsafe {
            match (self.block.take(), blocking) {
                (Some(block), Blocking::Forbidden) => memory.keep(current, block)?,
                (Some(block), Blocking::Allowed) => memory.free(current, block)?,
                (None, _) => {}
            }
        }
        Ok(Progress::Done)
    }

    fn after_leaving(&mut self, released: Result<()>) -> Result<()> {
        // `cuda.h` does not say that a reset waits for copies, so the pages leak if one may be running.
        if let (Err(Error::ContextLost), Some(block)) = (&released, self.block)
            && self.usage.is_free_for(Access::Write)?
        {
            // SAFETY: the block is this context's, every copy has ended, and no slice borrows it any more.
            unsafe { self.context.host_memory().free_after_reset(self.context.id(), block) }?;
        }
        released
    }
}

impl<T: Pod> PinnedBuffer<T> {
    /// Like [`zeroed`](Self::zeroed), pinned by the context of the given place.
    #[track_caller]
    pub fn zeroed_in(len: usize, place: &impl Place) -> Result<Self> {
        // SAFETY: the buffer has room for `len` elements, all are written, and zeros are a valid `T`.
        unsafe {
            let buffer = Self::uninitialized_in(len, place.kind().context())?;
            buffer.start().cast::<T>().write_bytes(0, len);
            Ok(buffer)
        }
    }

    /// Like [`from_slice`](Self::from_slice), pinned by the context of the given place.
    #[track_caller]
    pub fn from_slice_in(source: &[T], place: &impl Place) -> Result<Self> {
        // SAFETY: the buffer is new, has room for as many elements, and all are written.
        unsafe {
            let buffer = Self::uninitialized_in(source.len(), place.kind().context())?;
            buffer.start().cast::<T>().copy_from_nonoverlapping(source.as_ptr(), source.len());
            Ok(buffer)
        }
    }

    /// # Safety
    /// Every element must be written before the buffer is used.
    #[track_caller]
    unsafe fn uninitialized_in(len: usize, context: &Context) -> Result<Self> {
        let bytes = match size_in_bytes::<T>(len)? {
            0 => 0,
            // `start` skips up to this much to align the elements.
            bytes if align_of::<T>() > HostBlock::ALIGNMENT => (bytes + align_of::<T>()).next_multiple_of(page_size()),
            bytes => bytes.next_multiple_of(page_size()),
        };
        if bytes > isize::MAX as usize {
            return Err(Error::SizeOverflow { len, element_size: size_of::<T>() });
        }
        let leak_record = LeakRecord::before::<Pages>(context.id());
        let allocate =
            |current: Current<'_>| (bytes > 0).then(|| context.host_memory().allocate(current, bytes)).transpose();
        let block = match Request::PinnedBuffer.make(|| context.run(allocate)) {
            Err(error) if error.is_out_of_memory() => return Err(Error::OutOfHostMemory { bytes }),
            block => block?,
        };
        let pages = Pages { block, usage: Usage::default(), context: context.clone() };
        Ok(Self { pages: AutoRelease::new(pages, leak_record), len, elements: PhantomData })
    }

    /// The elements, once the copies into them are done.
    ///
    /// Once this or the stream's `synchronize` or `done` has seen the copies end, it makes no driver
    /// call, so what the buffer holds then survives a reset.
    pub fn as_slice(&self) -> Result<&[T]> {
        self.view().as_slice()
    }

    /// The elements, once all copies from and into them are done.
    pub fn as_mut_slice(&mut self) -> Result<&mut [T]> {
        self.view_mut().into_mut_slice()
    }

    /// A shared view of the whole buffer.
    pub fn view(&self) -> PinnedView<'_, T> {
        PinnedView { pages: &self.pages, extent: Extent::new(self.start().expose_provenance() as u64, self.len) }
    }

    /// A mutable view of the whole buffer.
    pub fn view_mut(&mut self) -> PinnedViewMut<'_, T> {
        PinnedViewMut(self.view())
    }

    /// A shared view of a range of the elements, for [`Stream::copy`](crate::Stream::copy).
    ///
    /// # Errors
    /// [`Error::OutOfRange`] where slicing would panic.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<PinnedView<'_, T>> {
        self.view().slice(range)
    }

    /// Like [`slice`](Self::slice), for a mutable view.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<PinnedViewMut<'_, T>> {
        self.view_mut().into_slice(range)
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The context that has pinned the memory.
    pub fn context(&self) -> &Context {
        &self.pages.context
    }

    /// Waits for the copies in flight, gives the memory back to the system, and returns the error that
    /// a drop would give to the drop hook.
    ///
    /// Where the driver has no memory pool on the host, that waits for the context's running kernels
    /// and holds up its launches.
    pub fn close(self) -> Result<()> {
        self.pages.close()
    }

    fn start(&self) -> *mut u8 {
        match self.pages.block {
            Some(block) => block.start().map_addr(|address| address.next_multiple_of(align_of::<T>())),
            None => std::ptr::dangling_mut::<T>().cast(),
        }
    }
}

impl<T: Pod> fmt::Debug for PinnedBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PinnedBuffer").field("len", &self.len).field("context", self.context()).finish_non_exhaustive()
    }
}
