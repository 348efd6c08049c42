//! A drop in one of another library's captures is finished in the background, perhaps just as the next one begins.
//! A wait for earlier work would ruin that capture, so the background must not make the stream wait.

use crate::support::cu::{get, must};
use crate::support::kernels::Kernels;
use crate::support::*;
use cuscope::{BufferPool, Context, DeviceBuffer, Result, Stream, finish_releases, sim, with_context};
use std::time::Duration;

/// Unlike `foreign::while_capturing`, it makes no call that waits for a running kernel.
fn in_an_empty_capture(stream: &Stream, work: impl FnOnce()) -> Result<()> {
    with_context!(stream, {
        must!(cuStreamBeginCapture_v2(stream.as_raw() as _, 0));
        work();
        let graph = get!(|out| cuStreamEndCapture(stream.as_raw() as _, out));
        must!(cuGraphDestroy(graph));
    })
}

/// Drops buffers of `home` in its capture, while another stream has yet to read them.
fn drop_beside_a_reader(make: impl Fn(&Stream) -> Result<DeviceBuffer<u32>>) -> Result<()> {
    let gpu = Context::primary(0)?;
    let (kernels, home, reader) = (Kernels::load(&gpu)?, Stream::new_in(&gpu)?, Stream::new_in(&gpu)?);
    for is_lent_to_the_reader in [false, true] {
        let (mut buffer, mut sum) = (make(&home)?, DeviceBuffer::zeroed_in(1, &reader)?);
        buffer.copy_from_slice(&[7])?;
        let gate = kernels.hold(&reader)?;
        kernels.add(&reader, &buffer, &mut sum, 1)?;
        if is_lent_to_the_reader {
            // This use has no known end, and must not keep the release from ever finishing.
            buffer.device_ptr(&reader)?;
        }
        in_an_empty_capture(&home, || drop(buffer))?;
        assert!(!finish_releases(Duration::from_millis(50)), "the release did not wait for the reader");
        assert!(within(Duration::from_secs(1), || home.is_done().unwrap()), "the stream was made to wait");
        gate.open();
        settle();
        assert_eq!(sum.to_vec()?, [8]);
    }
    Ok(())
}

#[cuscope::test]
fn a_free_waits_for_a_reader_off_the_stream() -> Result<()> {
    drop_beside_a_reader(|home| DeviceBuffer::zeroed_in(1, home))
}

#[cuscope::test(simulator)]
fn so_does_memory_that_is_kept_for_want_of_a_pool() -> Result<()> {
    sim::set_memory_pools(false);
    drop_beside_a_reader(|home| DeviceBuffer::zeroed_in(1, home))
}

#[cuscope::test]
fn so_does_a_pools_block() -> Result<()> {
    let pool = std::cell::OnceCell::new();
    drop_beside_a_reader(|home| DeviceBuffer::zeroed_in(1, pool.get_or_init(|| BufferPool::new(home, 4096))))
}

#[cuscope::test]
fn so_does_borrowed_memory() -> Result<()> {
    let lent = DeviceBuffer::from_slice_in(&[0u32], &Context::primary(0)?)?;
    // SAFETY: `lent` outlives the buffers and their releases, and is not used meanwhile.
    drop_beside_a_reader(|home| unsafe { DeviceBuffer::borrow_raw(lent.device_ptr(home)?, 1, home) })
}

/// A short capture can begin and end around one call, which then fails although the stream is never seen capturing.
#[cuscope::test(simulator)]
fn a_release_that_met_an_unseen_capture_is_tried_again() -> Result<()> {
    let (gpu, failures) = (Context::primary(0)?, collect_drop_failures());
    let (kernels, home, reader) = (Kernels::load(&gpu)?, Stream::new_in(&gpu)?, Stream::new_in(&gpu)?);
    let mut sum = DeviceBuffer::zeroed_in(1, &reader)?;
    for (capturing, call) in [(&home, "cuMemFreeAsync"), (&reader, "cuEventQuery")] {
        let buffer = DeviceBuffer::from_slice_in(&[7], &home)?;
        kernels.add(&reader, &buffer, &mut sum, 1)?;
        in_an_empty_capture(capturing, || {
            drop(buffer);
            sim::fail_next(call, INVALID_VALUE);
        })?;
        settle();
        assert_eq!((sim::cancel_failures(), failures.lock().unwrap().len()), (0, 0), "{call}");
    }
    Ok(())
}

#[cuscope::test(simulator, allow_leaks)]
fn a_drop_by_the_hook_makes_the_stream_wait_at_once_like_any_of_the_users() -> Result<()> {
    let gpu = Context::primary(0)?;
    let (kernels, home, reader) = (Kernels::load(&gpu)?, Stream::new_in(&gpu)?, Stream::new_in(&gpu)?);
    let (lent, mut sum) = (DeviceBuffer::from_slice_in(&[7u32], &home)?, DeviceBuffer::zeroed_in(1, &reader)?);
    // SAFETY: `lent` outlives it, and is not used meanwhile.
    let borrowed = unsafe { DeviceBuffer::borrow_raw(lent.device_ptr(&home)?, 1, &home) }?;
    let (failing, gate) = (DeviceBuffer::from_slice_in(&[0u32], &home)?, kernels.hold(&reader)?);
    kernels.add(&reader, &borrowed, &mut sum, 1)?;
    let borrowed = std::sync::Mutex::new(Some(borrowed));
    cuscope::set_drop_hook(move |_| drop(borrowed.lock().unwrap().take()));
    in_an_empty_capture(&home, || {
        drop(failing);
        sim::fail_next("cuMemFreeAsync", OUT_OF_MEMORY);
    })?;
    assert!(finish_releases(Duration::from_secs(5)), "the drop was put off");
    assert!(!home.is_done()?);
    gate.open_during(|| home.synchronize())
}
