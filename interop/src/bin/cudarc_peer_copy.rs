//! What looks like a race in safe cudarc 0.19.10 code, and is none: a copy between two contexts, on their default streams.
//!
//! `memcpy_dtod` drops an event of the source just before it copies, which makes the source's context current.
//! A default stream is the null handle, which means "of the current context". So the copy goes to the source's
//! default stream. The driver orders such a copy with the default streams of both contexts, so the data is right.
//!
//! Usage: `cudarc_peer_copy [CASE] [MIB]`. On a GPU, give it 512 MiB, so that the work takes long enough to overlap.
//!
//! | Case | The copy |
//! |---|---|
//! | `default-stream` | is cudarc's, on the target's default stream |
//! | `new-stream` | is cudarc's, on a stream with a handle of its own: a control that must find nothing stale |
//! | `unordered` | is put on an unrelated stream on purpose: a control that shows that stale elements are seen |
//! | `dropped-source` | is as in `new-stream`, but at the end the source is dropped behind one more copy: a true race |

mod common;

use common::{ROUNDS, SAMPLE, arguments, keep_busy, two_contexts};
use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, DriverError, result};

fn main() -> Result<(), DriverError> {
    let (case, len) = arguments(&["default-stream", "new-stream", "unordered", "dropped-source"]);
    let (first, second) = two_contexts()?;
    let unrelated = if case == "unordered" { Some(first.new_stream()?) } else { None };
    let stream = if case == "default-stream" { second.default_stream() } else { second.new_stream()? };

    let mut source = first.default_stream().alloc_zeros::<u32>(len)?;
    first.default_stream().memcpy_htod(&[1; SAMPLE], &mut source.slice_mut(len - SAMPLE..))?;
    let mut target = stream.alloc_zeros::<u32>(len)?;
    first.synchronize()?;
    second.synchronize()?;

    let mut stale = Vec::new();
    for _ in 0..ROUNDS {
        // Three steps on one stream: write zeros, copy ones over them, and read the ones back.
        keep_busy(&stream, &mut target)?;
        match &unrelated {
            None => stream.memcpy_dtod(&source, &mut target)?,
            Some(unrelated) => copy_unordered(unrelated, &source, &target)?,
        }
        let arrived = stream.clone_dtoh(&target.slice(len - SAMPLE..))?;

        first.synchronize()?;
        second.synchronize()?;
        stale.push(arrived.iter().filter(|&&element| element != 1).count());
    }
    let rounds = stale.iter().filter(|&&count| count > 0).count();
    println!("{case}: stale elements in {rounds} of {ROUNDS} rounds: {stale:?} of the {SAMPLE} read in each");

    if case == "dropped-source" {
        // cudarc notes this read on the source's stream, so the free does not wait for the copy.
        stream.memcpy_dtod(&source, &mut target)?;
        first.bind_to_thread()?;
        drop(source);
        second.synchronize()?;
    }

    // This program is about the copy. `cudarc_drop` shows what happens if a slice's context is not current here.
    drop(target);
    first.bind_to_thread()
}

fn copy_unordered(stream: &CudaStream, source: &CudaSlice<u32>, target: &CudaSlice<u32>) -> Result<(), DriverError> {
    let (from, to) = (source.device_ptr(source.stream()).0, target.device_ptr(target.stream()).0);
    let (from_context, to_context) = (source.context().cu_ctx(), target.context().cu_ctx());
    stream.context().bind_to_thread()?;
    // SAFETY: the slices have the same size, and the caller waits for the copy before it drops them. The race is
    // on device memory that holds plain integers.
    unsafe { result::memcpy_peer_async(to_context, to, from_context, from, source.num_bytes(), stream.cu_stream()) }
}
