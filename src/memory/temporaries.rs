//! The memory of buffers that are made in a capture.
//!
//! It is real memory, allocated at once on a stream that is not captured, and the graph owns it in blocks. When such a
//! buffer is dropped in the closure, later ones get its part of the block. A block has one record of uses, so the new
//! user's work is ordered after the old one's. A buffer that leaves the closure keeps its part, and holds each replay's result.

use super::allocation::{Allocation, SharedAllocation};
use super::free_ranges::{FreeRanges, Part};
use super::{CopySource, DeviceBuffer, Rows};
use crate::context::Context;
use crate::error::Result;
use crate::stream::{Capture, Stream};
use crate::sync::Lock;
use bytemuck::Pod;
use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::{Arc, Weak};

/// As the driver aligns its own allocations.
const ALIGNMENT: usize = 512;

/// A buffer is not cut from a range of more than so many times its size. A small result would spoil a large range for good.
const MOST_PARTS: usize = 64;

#[derive(Default)]
struct Temporaries {
    /// Where the blocks are allocated. It is made when it is first needed.
    stream: Option<Stream>,
    blocks: Vec<SharedAllocation>,
    /// Buffers can be dropped on any thread.
    free: Arc<Lock<FreeRanges>>,
}

/// A buffer's part of a block. Dropping it frees that for the capture's later buffers.
pub(super) struct Lease {
    part: Part,
    free: Weak<Lock<FreeRanges>>,
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(free) = self.free.upgrade()
            && let Ok(mut free) = free.lock()
        {
            free.put(self.part);
        }
    }
}

thread_local! {
    // It has no destructor, so captures work in other thread-locals' destructors.
    static TEMPORARIES: ManuallyDrop<RefCell<Option<Temporaries>>> = const { ManuallyDrop::new(RefCell::new(None)) };
}

fn with_temporaries<T>(work: impl FnOnce(&mut Temporaries) -> T) -> T {
    TEMPORARIES.with(|temporaries| work(temporaries.borrow_mut().get_or_insert_default()))
}

/// To be called at the end of a capture.
pub(crate) fn forget_temporaries() {
    drop(TEMPORARIES.with(|temporaries| temporaries.take()));
}

/// The size of a new block for a buffer. Where sizes keep growing, ranges that are a little too small would pile up.
/// Doubling then leaves room for the next buffers.
fn block_size_for(size: usize, free: &FreeRanges) -> usize {
    let doubled = size.saturating_mul(2);
    if free.sizes(size / 2, size).take(4).sum::<usize>() >= doubled { doubled } else { size }
}

fn real_stream(context: &Context) -> Result<Stream> {
    match with_temporaries(|temporaries| temporaries.stream.clone()) {
        Some(stream) => Ok(stream),
        None => Stream::new_in(context)
            .inspect(|new| with_temporaries(|temporaries| temporaries.stream = Some(new.clone()))),
    }
}

/// Allocates `bytes`, which is not zero, for a buffer on `stream`.
#[cold]
#[track_caller]
pub(super) fn allocate(stream: Stream, bytes: usize) -> Result<Allocation> {
    let (capture, size) = (Capture::of(stream.context())?, bytes.next_multiple_of(ALIGNMENT));
    let free = with_temporaries(|temporaries| temporaries.free.clone());
    let (reused, roomy) =
        free.lock().map(|mut free| (free.take(size, size.saturating_mul(MOST_PARTS)), block_size_for(size, &free)))?;
    let part = match reused {
        Some(part) => part,
        None => {
            // Zeros, since the buffer may be read before the first replay.
            let zeros =
                |size: usize| Capture::paused(|| DeviceBuffer::<u8>::zeroed_in(size, &real_stream(stream.context())?));
            let buffer = zeros(roomy).or_else(|error| if roomy > size { zeros(size) } else { Err(error) })?;
            let memory = buffer.allocation.share()?;
            capture.keep(memory.clone());
            let block = with_temporaries(|temporaries| {
                temporaries.blocks.push(memory);
                temporaries.blocks.len() - 1
            });
            if buffer.len() > size {
                free.lock()?.put(Part { block, offset: size, size: buffer.len() - size });
            }
            Part { block, offset: 0, size }
        }
    };
    let block = with_temporaries(|temporaries| temporaries.blocks[part.block].clone());
    Allocation::of_part(stream, block, part.offset, Lease { part, free: Arc::downgrade(&free) })
}

/// Uploads rows of a slice now, packed, into memory that a graph can copy them from.
pub(super) fn upload_now<T: Pod>(
    source: &impl CopySource<T>,
    rows: Rows,
    context: &Context,
) -> Result<DeviceBuffer<T>> {
    Capture::of(context)?;
    Capture::paused(|| {
        let stream = real_stream(context)?;
        // SAFETY: all of it is written before it is returned.
        let mut packed = unsafe { DeviceBuffer::uninitialized_in(rows.count * rows.len, &stream) }?;
        stream.copy_rows(&mut packed, source, Rows { target_stride: rows.len, ..rows }).map(|()| packed)
    })
}
