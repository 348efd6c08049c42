//! Copies from one context's device memory to another's.

use super::sides::sealed::{Side, Source as _, Target as _};
use super::{Allocation, DeviceBuffer, Rows, copy};
use crate::driver::DevicePtr;
use crate::error::Result;
use crate::order::Access::{Read, Write};
use crate::order::Length;
use crate::stream::{Operation, Stream};
use bytemuck::Pod;

/// A side that is on a device, with its memory.
type DeviceSide<'a, T> = (&'a Allocation, Side<'a, T>);

/// The driver copies one run of bytes between contexts, so rows are packed before and unpacked after.
pub(super) fn copy<T: Pod>(
    (target, to): DeviceSide<'_, T>,
    (source, from): DeviceSide<'_, T>,
    rows: Rows,
    on: &Stream,
) -> Result<()> {
    on.context().must_own("buffer", target.context())?;
    let total = rows.count * rows.len;
    // SAFETY: each of the two uses below writes all of it first.
    let temporary = |stream: &Stream| unsafe { DeviceBuffer::<T>::uninitialized_in(total, stream) };
    // A module's release waits only for its own context, so no other may read its variables.
    if rows.source_stride != rows.len || source.is_variable() {
        // The temporary's free waits for the receiver, so it gets a stream that holds up nothing else. Without a pool,
        // only copies on one stream could share their memory.
        let packing = match source.context().device_memory().has_pool() {
            true => Stream::new_in(source.context())?,
            false => source.stream().clone(),
        };
        let mut packed = temporary(&packing)?;
        copy::copy(packed.target(), from, Rows { target_stride: rows.len, ..rows }.joined(), &packing)?;
        copy::copy(to, packed.source(), Rows { source_stride: rows.len, ..rows }.joined(), on)
    } else if rows.target_stride != rows.len {
        let mut packed = temporary(on)?;
        copy::copy(packed.target(), from, Rows::one(total), on)?;
        copy::copy(to, packed.source(), rows, on)
    } else {
        let (to, from) = (DevicePtr(to.extent.address), DevicePtr(from.extent.address));
        copy_bytes((target, to), (source, from), total * size_of::<T>(), on)
    }
}

/// The copy runs on `on`, in the target's context. The source notes that stream as a reader like any other, so no
/// stream of its own context waits until it is next written or freed.
fn copy_bytes(
    (target, to): (&Allocation, DevicePtr),
    (source, from): (&Allocation, DevicePtr),
    bytes: usize,
    on: &Stream,
) -> Result<()> {
    // Every thread takes two contexts' turns in the same order.
    let mut sides = [(source.stream(), source.operand(Read)), (on, target.operand(Write))];
    sides.sort_by_key(|(stream, _)| stream.context().id());
    let take_turn = |side: usize| sides[side].0.take_turn(&[sides[side].1], Length::OneCall);
    let _turns = loop {
        let first = take_turn(0)?;
        if let Ok(second) = take_turn(1) {
            break (first, second);
        }
        // Foreign work has that side, and only a thread with no turn may wait for it.
        drop(first);
        take_turn(1)?;
    };
    let operands = [source.operand(Read).for_another_context(), target.operand(Write)];
    on.submit(Operation::CopyBetweenContexts, &operands, |stream| {
        let (current, source_context) = (stream.current(), source.context().context_ref());
        source_context.verify(&current)?;
        if bytes == 0 {
            return Ok(());
        }
        target.context().try_peer_access(current, source.context(), || source.is_plain(current));
        // SAFETY: both sides have that size and track this use, and neither context has been reset.
        unsafe { current.copy_peer(to, current.context().raw(), from, source_context.raw(), bytes, stream.raw()) }
    })
}
