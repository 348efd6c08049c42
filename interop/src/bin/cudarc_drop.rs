//! A mistake in safe cudarc 0.19.10 code: a slice that is dropped while another context is current.
//!
//! The drop frees on the slice's stream, but does not make the slice's context current first. A default stream is the
//! null handle, which means "of the current context". So the free goes to the other context's default stream.
//!
//! Usage: `cudarc_drop [CASE] [MIB]`. On a GPU, give it 512 MiB, so that the work takes long enough to overlap.
//!
//! | Case | Current at the drop |
//! |---|---|
//! | `dead-context` | a context that has been dropped: the free fails |
//! | `live-context` | another context: the free does not wait for the work that still uses the slice |
//! | `own-context` | the slice's context, in both of those programs: a control that must find nothing wrong |

mod common;

use common::{ROUNDS, SAMPLE, arguments, keep_busy, two_contexts};
use cudarc::driver::{CudaContext, DevicePtr, DriverError};
use std::sync::Arc;

fn main() -> Result<(), DriverError> {
    let (case, len) = arguments(&["dead-context", "live-context", "own-context"]);
    let (first, second) = two_contexts()?;
    let is_control = case == "own-context";
    if case != "dead-context" {
        drop_in_use(&first, &second, len, is_control)?;
    }
    if case != "live-context" {
        drop_after_context(&first, second, len, is_control)?;
    }
    Ok(())
}

/// Drops a slice of `first` after the whole of `second`.
fn drop_after_context(
    first: &Arc<CudaContext>,
    second: Arc<CudaContext>,
    len: usize,
    is_control: bool,
) -> Result<(), DriverError> {
    let free_mib = || first.synchronize().and_then(|()| first.mem_get_info()).map(|(free, _)| free >> 20);
    let slice = first.default_stream().alloc_zeros::<u32>(len)?;
    let size_mib = slice.num_bytes() >> 20;
    drop(second);
    // Asking makes `first` current, and the context that is gone must be current at the drop.
    let before = std::thread::scope(|scope| scope.spawn(free_mib).join().expect("it does not panic"))?;

    if is_control {
        first.bind_to_thread()?;
    }
    drop(slice);
    // cudarc keeps the error of a drop, and the context's next call fails with it.
    let answer = first.check_err();

    let returned = free_mib()?.saturating_sub(before);
    println!("after a context: the free answered {answer:?}; {returned} MiB came back for a slice of {size_mib} MiB");
    Ok(())
}

/// Drops a slice of `first` that queued work still writes to, and looks for that work in the next slice of `second`.
fn drop_in_use(
    first: &Arc<CudaContext>,
    second: &Arc<CudaContext>,
    len: usize,
    is_control: bool,
) -> Result<(), DriverError> {
    let (first_stream, second_stream) = (first.default_stream(), second.default_stream());
    for _ in 0..ROUNDS {
        let mut slice = first_stream.alloc_zeros::<u32>(len)?;
        let address = slice.device_ptr(&first_stream).0;
        keep_busy(&first_stream, &mut slice)?;

        if is_control { first } else { second }.bind_to_thread()?;
        drop(slice);
        let answer = first.check_err();

        // If this gets the same memory too early, the zeros that are still queued land on its ones.
        let mut next = second_stream.alloc_zeros::<u32>(len)?;
        let place = if next.device_ptr(&second_stream).0 == address { "the same" } else { "another" };
        second_stream.memcpy_htod(&[1; SAMPLE], &mut next.slice_mut(..SAMPLE))?;
        first.synchronize()?;
        let lost = second_stream.clone_dtoh(&next.slice(..SAMPLE))?.iter().filter(|&&element| element != 1).count();
        drop(next);
        second.synchronize()?;
        println!(
            "in use: the free answered {answer:?}; the next slice, at {place} address, lost {lost} of {SAMPLE} elements"
        );
    }
    Ok(())
}
