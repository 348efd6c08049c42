//! The memory of buffers that are made in a capture.
//!
//! It is real memory, allocated at once on a stream that is not captured, and the graph owns it. When such a buffer is
//! dropped in the closure, the next one gets its block. The block's record in the graph goes with it, so the new user's
//! work is ordered after the old one's. A buffer that leaves the closure keeps its block, and holds each replay's result.

use super::allocation::{Allocation, SharedAllocation};
use super::{CopySource, DeviceBuffer, Rows};
use crate::context::Context;
use crate::error::Result;
use crate::release::AutoRelease;
use crate::stream::{Capture, Stream};
use bytemuck::Pod;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::mem::ManuallyDrop;
use std::sync::{Arc, Weak};

/// The driver's alignment, so smaller blocks would save nothing.
const SMALLEST_BLOCK: usize = 512;

#[derive(Default)]
struct Temporaries {
    /// Where the blocks are allocated. It is made when it is first needed.
    stream: Option<Stream>,
    /// By size. The capture holds each of them.
    blocks: BTreeMap<usize, Vec<Weak<AutoRelease<Allocation>>>>,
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

/// Whether only the capture holds a block.
fn is_idle(block: &Weak<AutoRelease<Allocation>>) -> bool {
    block.strong_count() == 1
}

impl Temporaries {
    /// A block that is at most half wasted. Otherwise a small result could keep a large temporary's block for good.
    fn take_idle(&self, size: usize) -> Option<SharedAllocation> {
        let fitting = self.blocks.range(size..=size.saturating_mul(2));
        fitting.flat_map(|(_, blocks)| blocks.iter().rev()).find(|block| is_idle(block))?.upgrade()
    }

    /// Where sizes keep growing, blocks that are too small would pile up. Doubling then leaves room for the next ones.
    fn size_for(&self, size: usize) -> usize {
        let too_small = self.blocks.range(size / 2..size);
        let idle_bytes: usize =
            too_small.map(|(size, blocks)| size * blocks.iter().filter(|block| is_idle(block)).count()).sum();
        if idle_bytes >= 2 * size { size.saturating_mul(2) } else { size }
    }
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
    let (capture, size) = (Capture::of(stream.context())?, bytes.max(SMALLEST_BLOCK));
    if let Some(block) = with_temporaries(|temporaries| temporaries.take_idle(size)) {
        return Allocation::of_shared(stream, block);
    }
    // Zeros, since the buffer may be read before the first replay.
    let zeros = |size: usize| Capture::paused(|| DeviceBuffer::<u8>::zeroed_in(size, &real_stream(stream.context())?));
    let roomy = with_temporaries(|temporaries| temporaries.size_for(size));
    let buffer = zeros(roomy).or_else(|error| if roomy > size { zeros(size) } else { Err(error) })?;
    let block = buffer.allocation.share()?;
    with_temporaries(|temporaries| temporaries.blocks.entry(buffer.len()).or_default().push(Arc::downgrade(&block)));
    capture.keep(block.clone());
    Allocation::of_shared(stream, block)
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
