//! Copies between device, pinned and ordinary memory.

use super::sides::sealed::{Side, Source as _};
use super::sides::{CopySource, CopyTarget, Memory, slice_side};
use super::staging::{Direction, Staging, Transfer};
use super::{DeviceView, Rows, between_contexts, temporaries};
use crate::driver::{Copy2d, Copy2dSide, DevicePtr};
use crate::error::{Code, Error, Result};
use crate::order::Access::{self, Read, Write};
use crate::order::{LiveStream, is_capturing, refuse_in_capture};
use crate::stream::{Operand, Operation, Stream};
use bytemuck::Pod;

/// `CU_DEVICE_ATTRIBUTE_MAX_PITCH`, on every device that CUDA 12 supports.
const LONGEST_PITCH: usize = i32::MAX as usize;

impl Stream {
    /// Copies between any two kinds of memory of the same length, of which at least one is on a device.
    ///
    /// The stream must be of the target's context, or for a copy to the host, of the source's. A device source and
    /// pinned memory may be of any context. A copy to or from a slice has finished when this returns. Others only queue.
    ///
    /// ```
    /// # cuscope::sim::install()?;
    /// # use cuscope::{Context, DeviceBuffer, PinnedBuffer, Stream};
    /// # let stream = Stream::new_in(&Context::primary(0)?)?;
    /// let mut staging = PinnedBuffer::<u32>::zeroed_in(4096, &stream)?;
    /// let mut tokens = DeviceBuffer::zeroed_in(16, &stream)?;
    /// staging.as_mut_slice()?[..16].fill(7);
    /// stream.copy(&mut tokens, &staging.slice(..16)?)?;
    /// assert_eq!(tokens.to_vec()?, [7; 16]);
    /// # Ok::<(), cuscope::Error>(())
    /// ```
    pub fn copy<T: Pod>(
        &self,
        target: &mut (impl CopyTarget<T> + ?Sized),
        source: &(impl CopySource<T> + ?Sized),
    ) -> Result<()> {
        let (to, from) = (target.target(), source.source());
        if to.extent.len != from.extent.len {
            return Err(Error::LengthMismatch { from: from.extent.len, to: to.extent.len });
        }
        copy(to, from, Rows::one(to.extent.len), self)
    }

    /// Like [`copy`](Self::copy), for rows with gaps between them. The first row is at the start of each side, and
    /// what lies in the target's gaps stays as it is.
    ///
    /// ```
    /// # cuscope::sim::install()?;
    /// # use cuscope::{Context, DeviceBuffer, Rows, Stream};
    /// # let stream = Stream::new_in(&Context::primary(0)?)?;
    /// let matrix = [1, 2, 3, 4,
    ///               5, 6, 7, 8];
    /// let mut right_half = DeviceBuffer::zeroed_in(4, &stream)?;
    /// stream.copy_rows(&mut right_half, &matrix[2..], Rows { count: 2, len: 2, source_stride: 4, target_stride: 2 })?;
    /// assert_eq!(right_half.to_vec()?, [3, 4, 7, 8]);
    /// # Ok::<(), cuscope::Error>(())
    /// ```
    ///
    /// Between contexts, a side with gaps goes through a temporary buffer on its device.
    ///
    /// # Errors
    /// If the rows overlap on a side, or do not fit in it.
    pub fn copy_rows<T: Pod>(
        &self,
        target: &mut (impl CopyTarget<T> + ?Sized),
        source: &(impl CopySource<T> + ?Sized),
        rows: Rows,
    ) -> Result<()> {
        let (to, from) = (target.target(), source.source());
        rows.check(to.extent.len, from.extent.len)?;
        copy(to, from, rows.joined(), self)
    }
}

/// It leaves the new memory untouched, so that the copy is the only pass over it.
pub(super) fn to_vec<T: Pod>(source: DeviceView<'_, T>) -> Result<Vec<T>> {
    let (mut values, len) = (Vec::<T>::new(), source.len());
    values.try_reserve_exact(len).map_err(|_| Error::OutOfHostMemory { bytes: source.extent.bytes() })?;
    copy(slice_side(values.as_mut_ptr(), len), source.source(), Rows::one(len), source.allocation.stream())?;
    // SAFETY: the copy has written so many elements, and any bytes make a `T`.
    unsafe { values.set_len(len) };
    Ok(values)
}

impl<'a> Memory<'a> {
    fn operand(self, access: Access) -> Option<Operand<'a>> {
        match self {
            Self::Device(allocation) => Some(allocation.operand(access)),
            Self::Pinned(pages) => Some(pages.operand(access)),
            Self::Slice => None,
        }
    }
}

/// Whether the bytes from the first row's start to the last one's end overlap on the two sides.
fn overlap<T>(to: Side<'_, T>, from: Side<'_, T>, rows: Rows) -> bool {
    let end = |side: &Side<'_, T>, stride: usize| {
        side.extent.address + (((rows.count - 1) * stride + rows.len) * size_of::<T>()) as u64
    };
    to.extent.address < end(&from, rows.source_stride) && from.extent.address < end(&to, rows.target_stride)
}

/// The rows fit in both sides, and `to` is borrowed exclusively.
pub(super) fn copy<T: Pod>(to: Side<'_, T>, from: Side<'_, T>, rows: Rows, on: &Stream) -> Result<()> {
    let operation = match (to.memory, from.memory) {
        (Memory::Device(target), Memory::Device(source)) if target.context() != source.context() => {
            refuse_in_capture()?;
            return between_contexts::copy((target, to), (source, from), rows, on);
        }
        // Only two handles to one of a module's variables can do that.
        (Memory::Device(_), Memory::Device(_)) if overlap(to, from, rows) => {
            return Err(Error::invalid("the two sides of the copy overlap: copy through another buffer"));
        }
        // A graph must hold no address on the host, so it gets the values as they are now.
        (Memory::Device(_), Memory::Slice) if is_capturing() => {
            let values = temporaries::upload_now(&from, rows, on.context())?;
            return copy(to, values.source(), Rows { source_stride: rows.len, ..rows }.joined(), on);
        }
        (Memory::Device(_), Memory::Slice) | (Memory::Slice, Memory::Device(_)) => Operation::BlockingCopy,
        (Memory::Device(_), _) | (_, Memory::Device(_)) => Operation::Copy,
        _ => return Err(Error::invalid("both sides of the copy are on the host: copy between their slices")),
    };
    let operands: &[Operand<'_>] = match (to.memory.operand(Write), from.memory.operand(Read)) {
        (Some(target), Some(source)) => &[target, source],
        (Some(only), None) | (None, Some(only)) => &[only],
        (None, None) => &[],
    };
    let is_one_run_of_a_slice = operation == Operation::BlockingCopy && rows.count == 1;
    let transfer = transfer_of(to, from, rows.len * size_of::<T>()).filter(|_| is_one_run_of_a_slice);
    if let Some(staging) = transfer.and_then(|transfer| Staging::prepare(transfer, on.context())) {
        // SAFETY: the run fits, and the copy ends before the slice's borrow does. The device's side tracks this use.
        return on.submit(operation, operands, |stream| unsafe { staging.copy(stream) });
    }
    on.submit(operation, operands, |stream| {
        for side in [to, from] {
            if let Memory::Pinned(pages) = side.memory {
                pages.verify_for(stream.current())?;
            }
        }
        // SAFETY: the rows fit, and a slice's copy ends before its borrow does. The other sides track this use.
        unsafe { queue_rows(stream, to, from, rows) }
    })
}

/// The first `bytes` of a copy between the host and a device. `None` if both sides are on a device.
fn transfer_of<T>(to: Side<'_, T>, from: Side<'_, T>, bytes: usize) -> Option<Transfer> {
    let (direction, host, device) = match (to.memory, from.memory) {
        (Memory::Device(_), Memory::Device(_)) => return None,
        (Memory::Device(_), _) => (Direction::ToDevice, from.extent.address, to.extent.address),
        _ => (Direction::ToHost, to.extent.address, from.extent.address),
    };
    Some(Transfer { direction, host: host as usize, device: DevicePtr(device), bytes })
}

/// # Safety
/// The stream may write the rows of `to` and read those of `from`. At least one side is on the device.
unsafe fn queue_rows<T: Pod>(stream: LiveStream<'_>, to: Side<'_, T>, from: Side<'_, T>, rows: Rows) -> Result<()> {
    let current = stream.current();
    let [row_bytes, to_pitch, from_pitch] =
        [rows.len, rows.target_stride, rows.source_stride].map(|elements| elements * size_of::<T>());
    let is_on_device = |side: Side<'_, T>| matches!(side.memory, Memory::Device(_));
    if row_bytes == 0 {
        // The addresses may be null.
        return Ok(());
    }
    if rows.count > 1 && to_pitch.max(from_pitch) <= LONGEST_PITCH {
        let describe = |side: Side<'_, T>, pitch: usize| match is_on_device(side) {
            true => Copy2dSide::on_device(side.extent.address, pitch),
            false => Copy2dSide::on_host(side.extent.address, pitch),
        };
        let (source, target) = (describe(from, from_pitch), describe(to, to_pitch));
        // SAFETY: the caller's promise; the description is a temporary that lives through the call.
        match unsafe { current.copy_2d(&Copy2d { source, target, row_bytes, rows: rows.count }, stream.raw()) } {
            // `cuda.h` lets the driver refuse a pitch that it did not choose.
            Err(error) if error.is(Code::INVALID_VALUE) => {}
            answer => return answer,
        }
    }
    for row in 0..rows.count {
        let (to, from) = (to.skip_bytes(row * to_pitch), from.skip_bytes(row * from_pitch));
        // SAFETY: the caller's promise; any bytes make a `T`.
        unsafe {
            match transfer_of(to, from, row_bytes) {
                Some(transfer) => transfer.queue(stream),
                None => {
                    current.copy(DevicePtr(to.extent.address), DevicePtr(from.extent.address), row_bytes, stream.raw())
                }
            }
        }?;
    }
    Ok(())
}
