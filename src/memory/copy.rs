//! Copies between device, pinned and ordinary memory.

use super::{DeviceView, DeviceViewMut, PinnedBuffer};
use crate::driver::{Driver, RawStream};
use crate::error::{Error, Result};
use crate::stream::Access::{Read, Write};
use crate::stream::Stream;
use bytemuck::Pod;

fn same_length(to: usize, from: usize) -> Result<()> {
    if to == from { Ok(()) } else { Err(Error::LengthMismatch { from, to }) }
}

/// Wraps the driver's call for a copy on a stream.
fn copying(
    on: &Stream,
    bytes: usize,
    enqueue: impl FnOnce(&Driver, RawStream) -> Result<()>,
) -> impl FnOnce(&Driver, RawStream) -> Result<()> {
    move |driver, stream| {
        // A graph would go on using the memory at times that we cannot know.
        on.refuse_capture(driver)?;
        // The addresses of a copy of nothing may be null.
        if bytes == 0 { Ok(()) } else { enqueue(driver, stream) }
    }
}

pub(super) fn from_slice<T: Pod>(DeviceViewMut(to): DeviceViewMut<'_, T>, from: &[T]) -> Result<()> {
    same_length(to.len(), from.len())?;
    let on = to.allocation.stream();
    // SAFETY: both sides have that size, and the copy ends before the slice's borrow does.
    let upload = copying(on, to.bytes(), |driver, stream| unsafe {
        driver.upload(to.address, from.as_ptr().cast(), to.bytes(), stream)
    });
    on.submit_and_wait(&to.allocation.usage, Write, upload)
}

pub(super) fn to_slice<T: Pod>(to: &mut [T], from: DeviceView<'_, T>) -> Result<()> {
    same_length(to.len(), from.len())?;
    let on = from.allocation.stream();
    // SAFETY: both sides have that size, any bytes make a `T`, and the copy ends before the borrow does.
    let download = copying(on, from.bytes(), |driver, stream| unsafe {
        driver.download(to.as_mut_ptr().cast(), from.address, from.bytes(), stream)
    });
    on.submit_and_wait(&from.allocation.usage, Read, download)
}

fn check_pinned<T: Pod>(device: DeviceView<'_, T>, host: &PinnedBuffer<T>, stream: &Stream) -> Result<()> {
    stream.context().must_own("buffer", device.context())?;
    stream.context().must_own("pinned buffer", host.context())
}

pub(super) fn from_pinned<T: Pod>(
    DeviceViewMut(to): DeviceViewMut<'_, T>,
    from: &PinnedBuffer<T>,
    on: &Stream,
) -> Result<()> {
    same_length(to.len(), from.len())?;
    check_pinned(to, from, on)?;
    let upload = copying(on, to.bytes(), |driver, stream| {
        // SAFETY: both sides have that size, and both track this use.
        unsafe { driver.upload(to.address, from.start(), to.bytes(), stream) }
    });
    on.submit([(&to.allocation.usage, Write), (from.usage(), Read)], upload)
}

pub(super) fn to_pinned<T: Pod>(to: &mut PinnedBuffer<T>, from: DeviceView<'_, T>, on: &Stream) -> Result<()> {
    same_length(to.len(), from.len())?;
    check_pinned(from, to, on)?;
    let download = copying(on, from.bytes(), |driver, stream| {
        // SAFETY: both sides have that size, any bytes make a `T`, and both track this use.
        unsafe { driver.download(to.start(), from.address, from.bytes(), stream) }
    });
    on.submit([(to.usage(), Write), (&from.allocation.usage, Read)], download)
}

pub(super) fn between<T: Pod>(
    DeviceViewMut(to): DeviceViewMut<'_, T>,
    from: DeviceView<'_, T>,
    on: &Stream,
) -> Result<()> {
    same_length(to.len(), from.len())?;
    let (target, source, bytes) = (to.allocation, from.allocation, to.bytes());
    on.context().must_own("buffer", target.context())?;
    if source.context() == target.context() {
        // SAFETY: both sides have that size and track this use, and an exclusive borrow overlaps nothing.
        let copy = copying(on, bytes, |driver, stream| unsafe { driver.copy(to.address, from.address, bytes, stream) });
        return on.submit([(&target.usage, Write), (&source.usage, Read)], copy);
    }
    let copy = copying(on, bytes, |driver, stream| {
        target.context().try_peer_access(driver, source.context(), || source.is_plain(driver));
        let (to_context, from_context) = (target.context().context_ref().raw(), source.context().context_ref().raw());
        // SAFETY: both sides have that size and track this use, and both contexts were just verified.
        unsafe { driver.copy_peer(to.address, to_context, from.address, from_context, bytes, stream) }
    });
    on.submit_across(&target.usage, (&source.usage, source.stream()), copy)
}
