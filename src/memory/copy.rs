//! Copies between device, pinned and ordinary memory.

use super::{DeviceView, DeviceViewMut, PinnedBuffer};
use crate::error::{Error, Result};
use crate::order::Access::{Read, Write};
use crate::order::LiveStream;
use crate::stream::{Event, Operation, Stream};
use bytemuck::Pod;

fn same_length(to: usize, from: usize) -> Result<()> {
    if to == from { Ok(()) } else { Err(Error::LengthMismatch { from, to }) }
}

/// Skips the driver's call for a copy of nothing, whose addresses may be null.
fn unless_empty(
    bytes: usize,
    copy: impl FnOnce(LiveStream<'_>) -> Result<()>,
) -> impl FnOnce(LiveStream<'_>) -> Result<()> {
    move |stream| if bytes == 0 { Ok(()) } else { copy(stream) }
}

pub(super) fn from_slice<T: Pod>(DeviceViewMut(to): DeviceViewMut<'_, T>, from: &[T]) -> Result<()> {
    same_length(to.len(), from.len())?;
    let upload = unless_empty(to.bytes(), |stream| {
        // SAFETY: both sides have that size, and the copy ends before the slice's borrow does.
        unsafe { stream.current().upload(to.address, from.as_ptr().cast(), to.bytes(), stream.raw()) }
    });
    to.allocation.stream().submit(Operation::BlockingCopy, &[to.allocation.operand(Write)], upload)
}

pub(super) fn to_slice<T: Pod>(to: &mut [T], from: DeviceView<'_, T>) -> Result<()> {
    same_length(to.len(), from.len())?;
    let download = unless_empty(from.bytes(), |stream| {
        // SAFETY: both sides have that size, any bytes make a `T`, and the copy ends before the borrow does.
        unsafe { stream.current().download(to.as_mut_ptr().cast(), from.address, from.bytes(), stream.raw()) }
    });
    from.allocation.stream().submit(Operation::BlockingCopy, &[from.allocation.operand(Read)], download)
}

pub(super) fn from_pinned<T: Pod>(
    DeviceViewMut(to): DeviceViewMut<'_, T>,
    from: &PinnedBuffer<T>,
    on: &Stream,
) -> Result<()> {
    same_length(to.len(), from.len())?;
    let upload = unless_empty(to.bytes(), |stream| {
        // SAFETY: both sides have that size, and both track this use.
        unsafe { stream.current().upload(to.address, from.start(), to.bytes(), stream.raw()) }
    });
    on.submit(Operation::Copy, &[to.allocation.operand(Write), from.operand(Read)], upload)
}

pub(super) fn to_pinned<T: Pod>(to: &mut PinnedBuffer<T>, from: DeviceView<'_, T>, on: &Stream) -> Result<()> {
    same_length(to.len(), from.len())?;
    let download = unless_empty(from.bytes(), |stream| {
        // SAFETY: both sides have that size, any bytes make a `T`, and both track this use.
        unsafe { stream.current().download(to.start(), from.address, from.bytes(), stream.raw()) }
    });
    on.submit(Operation::Copy, &[from.allocation.operand(Read), to.operand(Write)], download)
}

pub(super) fn between<T: Pod>(
    DeviceViewMut(to): DeviceViewMut<'_, T>,
    from: DeviceView<'_, T>,
    on: &Stream,
) -> Result<()> {
    same_length(to.len(), from.len())?;
    if from.context() != to.context() {
        return between_contexts(to, from, on);
    }
    let copy = unless_empty(to.bytes(), |stream| {
        // SAFETY: both sides have that size and track this use, and an exclusive borrow overlaps nothing.
        unsafe { stream.current().copy(to.address, from.address, to.bytes(), stream.raw()) }
    });
    on.submit(Operation::Copy, &[to.allocation.operand(Write), from.allocation.operand(Read)], copy)
}

/// The copy runs on `on`, in the target's context. But the source must not remember a stream of a context
/// that it does not keep alive, so its own stream stands in as the reader:
///
/// ```text
/// the source's stream:   record `ready`                                         wait for `copied`
/// on:                                     wait for `ready`, copy, record `copied`
/// ```
fn between_contexts<T: Pod>(to: DeviceView<'_, T>, from: DeviceView<'_, T>, on: &Stream) -> Result<()> {
    let (target, source) = (to.allocation, from.allocation);
    on.context().must_own("buffer", target.context())?;
    let (target_context, source_context) = (target.context().context_ref(), source.context().context_ref());
    let (ready, copied) = (Event::new_in(source.context())?, Event::new_in(target.context())?);
    let copy = unless_empty(to.bytes(), |stream| {
        let current = stream.current();
        target.context().try_peer_access(current, source.context(), || source.is_plain(current));
        // SAFETY: both sides have that size and track this use, and waiting for `ready` has verified the source's context.
        unsafe {
            current.copy_peer(
                to.address,
                target_context.raw(),
                from.address,
                source_context.raw(),
                to.bytes(),
                stream.raw(),
            )
        }
    });

    source.stream().submit(Operation::Copy, &[source.operand(Read)], |stream| stream.record(ready.driver_event()))?;
    on.submit(Operation::Copy, &[target.operand(Write)], |stream| {
        stream.wait_for(ready.driver_event(), source_context)?;
        // If the source's stream cannot be made to wait for the copy, the copy must end before the source's borrow does.
        let queued = copy(stream).and_then(|()| stream.record(copied.driver_event())).and_then(|()| {
            source.stream().submit(Operation::Event, &[source.operand(Read)], |stream| {
                stream.wait_for(copied.driver_event(), target_context)
            })
        });
        queued.inspect_err(|_| drop(stream.drain()))
    })
}
