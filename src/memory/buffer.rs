//! `DeviceBuffer`, and the ways to make one.

use super::allocation::{Allocation, Source, allocate};
use super::size_class::SizeClass;
use super::{DeviceView, DeviceViewMut, HeldPlace, Place, PlaceKind, size_in_bytes, temporaries};
use crate::driver::DevicePtr;
use crate::error::{Error, Result};
use crate::order::{Access, is_capturing};
use crate::release::{AutoRelease, LeakRecord};
use crate::stream::{Operation, Stream};
use bytemuck::Pod;
use std::fmt;
use std::marker::PhantomData;

/// An array in a device's memory. It can be used and dropped on any thread, under any context or none.
///
/// It remembers the streams that use it, so its memory is never freed, overwritten or read by the
/// host before the work that is queued on it is done.
///
/// ```
/// # cuscope::sim::install()?;
/// use cuscope::{Context, DeviceBuffer};
///
/// let gpu = Context::primary(0)?;
/// let mut buffer = DeviceBuffer::<u16>::zeroed_in(4, &gpu)?;
/// buffer.slice_mut(2..)?.copy_from_slice(&[5, 6])?;
/// assert_eq!(buffer.to_vec()?, [0, 0, 5, 6]);
/// # Ok::<(), cuscope::Error>(())
/// ```
pub struct DeviceBuffer<T: Pod> {
    pub(crate) allocation: AutoRelease<Allocation>,
    len: usize,
    elements: PhantomData<T>,
}

impl<T: Pod> DeviceBuffer<T> {
    /// Like [`zeroed`](Self::zeroed), in the given place.
    #[track_caller]
    pub fn zeroed_in(len: usize, place: &impl Place) -> Result<Self> {
        Self::zeroed_at(len, place.kind().hold())
    }

    /// The constructors that end in `_at` take over a handle to the place, which the buffer then keeps.
    #[track_caller]
    pub(crate) fn zeroed_at(len: usize, place: HeldPlace) -> Result<Self> {
        // SAFETY: all of it is written before it is returned.
        let buffer = unsafe { Self::uninitialized_at(len, place) }?;
        let (allocation, bytes) = (&*buffer.allocation, len * size_of::<T>());
        if bytes > 0 {
            buffer.stream().submit(Operation::FirstWrite, &[allocation.operand(Access::Write)], |stream| {
                // SAFETY: the range is the buffer's, which tracks this use.
                unsafe { stream.current().fill_bytes(allocation.address, 0, bytes, stream.raw()) }
            })?;
        }
        Ok(buffer)
    }

    /// Like [`from_slice`](Self::from_slice), in the given place.
    #[track_caller]
    pub fn from_slice_in(source: &[T], place: &impl Place) -> Result<Self> {
        Self::from_slice_at(source, place.kind().hold())
    }

    #[track_caller]
    pub(crate) fn from_slice_at(source: &[T], place: HeldPlace) -> Result<Self> {
        // SAFETY: all of it is written before it is returned.
        let mut buffer = unsafe { Self::uninitialized_at(source.len(), place) }?;
        buffer.copy_from_slice(source).map(|()| buffer)
    }

    /// Like [`uninitialized`](Self::uninitialized), in the given place.
    ///
    /// # Safety
    /// Each element must be written before it is read. Until then it may hold an earlier user's data.
    #[inline]
    #[track_caller]
    pub unsafe fn uninitialized_in(len: usize, place: &impl Place) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::uninitialized_at(len, place.kind().hold()) }
    }

    /// # Safety
    /// As for [`Self::uninitialized_in`].
    #[inline]
    #[track_caller]
    pub(crate) unsafe fn uninitialized_at(len: usize, place: HeldPlace) -> Result<Self> {
        let (bytes, owner) = (size_in_bytes::<T>(len)?, place.kind().context().id());
        if bytes == 0 {
            // SAFETY: no memory is named.
            return unsafe { Self::borrow_raw(0, len, &place.into_stream()?) };
        }
        if is_capturing() {
            let allocation = temporaries::allocate(place.into_stream()?, bytes)?;
            return Ok(Self::new(allocation, len, LeakRecord::after::<Allocation>(owner)));
        }
        let leak_record = LeakRecord::before::<Allocation>(owner);
        // Each arm makes the buffer itself. Passing them all through one value would slow a warm pool with copies.
        match place {
            HeldPlace::Pool(shard) => {
                shard.check()?;
                let class = SizeClass::of(bytes);
                match shard.take_idle(class) {
                    Some(idle) => Ok(Self::of_block(Allocation::of_idle_block(shard, idle, class), len, leak_record)),
                    None => Ok(Self::of_block(Allocation::new(shard.allocate(bytes)?), len, leak_record)),
                }
            }
            HeldPlace::Context(_) | HeldPlace::Stream(_) => {
                let stream = place.into_stream()?;
                let block = allocate(&stream, bytes)?;
                Ok(Self::of_block(Allocation::new(Source::Context(stream, block)), len, leak_record))
            }
        }
    }

    #[inline(always)]
    #[track_caller]
    fn of_block(allocation: Allocation, len: usize, leak_record: LeakRecord) -> Self {
        // The block may be one that we kept, which the driver knows only as its first user's.
        #[cfg(feature = "sim")]
        cuscope_sim::reuse_memory(allocation.address.0, len * size_of::<T>(), std::panic::Location::caller());
        Self::new(allocation, len, leak_record)
    }

    /// Like [`try_clone`](Self::try_clone), in the given place, which may be of another context.
    #[track_caller]
    pub fn try_clone_in(&self, place: &impl Place) -> Result<Self> {
        // SAFETY: all of it is written before it is returned.
        let mut clone = unsafe { Self::uninitialized_in(self.len, place) }?;
        clone.copy_from(self).map(|()| clone)
    }

    /// Uses device memory that other code owns, such as a PyTorch tensor's. cuscope never frees it.
    ///
    /// Our uses come after the work that is queued on `stream` so far. When the buffer is dropped,
    /// `stream` is made to wait for them, so its owner can go on using the memory there.
    ///
    /// # Errors
    /// If `address` is null or misaligned.
    ///
    /// # Safety
    /// `address` must point to `len` initialized elements in the stream's context, whose pending uses
    /// are all on `stream`. Until the buffer is dropped, other code must not free or write them, nor
    /// read them if we write. After a drop in a capture or a host callback, that holds until
    /// [`finish_releases`](crate::finish_releases) has returned `true`.
    #[track_caller]
    pub unsafe fn borrow_raw(address: u64, len: usize, stream: &Stream) -> Result<Self> {
        if size_in_bytes::<T>(len)? > 0 && (address == 0 || !address.is_multiple_of(align_of::<T>() as u64)) {
            let align = align_of::<T>();
            return Err(Error::invalid(format!(
                "the address {address:#x} is null or not a multiple of {align}, the element's alignment"
            )));
        }
        stream.context().run(|_| Ok(()))?;
        let allocation = Allocation::new(Source::Borrowed(stream.clone(), DevicePtr(address)));
        Ok(Self::new(allocation, len, LeakRecord::after::<Allocation>(stream.context().id())))
    }

    #[inline]
    pub(crate) fn new(allocation: Allocation, len: usize, leak_record: LeakRecord) -> Self {
        Self { allocation: AutoRelease::new(allocation, leak_record), len, elements: PhantomData }
    }

    /// A shared view of the whole buffer.
    #[inline]
    pub fn view(&self) -> DeviceView<'_, T> {
        DeviceView::whole(&self.allocation, self.len)
    }

    /// A mutable view of the whole buffer.
    #[inline]
    pub fn view_mut(&mut self) -> DeviceViewMut<'_, T> {
        DeviceViewMut(self.view())
    }

    /// The stream that the buffer was allocated on. Copies that name no stream run there.
    pub fn stream(&self) -> &Stream {
        self.allocation.stream()
    }

    /// Releases the memory, and returns the error that a drop would give to the drop hook.
    ///
    /// On a device with no memory pool a drop keeps the memory for reuse. This frees it, which waits
    /// for the context's running kernels and holds up its launches. Memory that a [`Graph`](crate::Graph) uses is
    /// released with that.
    pub fn close(self) -> Result<()> {
        Allocation::close(self.allocation)
    }
}

impl<T: Pod> fmt::Debug for DeviceBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().debug_as("DeviceBuffer", f)
    }
}
