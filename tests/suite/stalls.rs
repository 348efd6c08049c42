//! A drop never leads to a call that holds up launches, and what it keeps stays in proportion.

use crate::support::kernels::Kernels;
use crate::support::*;
use cuscope::{BufferPool, Context, DeviceBuffer, PinnedBuffer, Result, Stream, finish_releases, sim};
use std::time::Duration;

const MIB: usize = 1 << 20;

/// Defines each test twice: with the driver's memory pools, and as on a driver that has none.
macro_rules! with_and_without_pools {
    ($(fn $name:ident($gpu:ident) $body:block)*) => {$(
        mod $name {
            use super::*;

            fn run($gpu: &Context) -> Result<()> {
                $body
                Ok(())
            }

            #[cuscope::test]
            fn with_pools() -> Result<()> {
                run(&Context::primary(0)?)
            }

            #[cfg(target_os = "linux")]
            #[cuscope::test]
            fn without_pools() -> Result<()> {
                let gpu = Context::primary(0)?;
                let _limit = limit_address_space(16 << 30);
                run(&gpu)
            }
        }
    )*};
}

/// Drops `resource` beside another library's kernel, which runs until after a later launch.
fn assert_launch_is_not_held_up<T>(gpu: &Context, resource: T) -> Result<()> {
    let (kernels, stream) = (Kernels::load(gpu)?, Stream::new_in(gpu)?);
    let (source, mut target) = (DeviceBuffer::from_slice_in(&[1], &stream)?, DeviceBuffer::zeroed_in(1, &stream)?);
    let unseen = kernels.hold_unseen()?;
    drop(resource);
    let is_released = finish_releases(Duration::from_secs(2));
    std::thread::scope(|scope| {
        let launcher = scope.spawn(|| kernels.add(&stream, &source, &mut target, 1));
        let has_launched = within(Duration::from_secs(5), || launcher.is_finished());
        unseen.open();
        gpu.synchronize()?;
        assert!(has_launched && is_released, "launched: {has_launched}, released: {is_released}");
        launcher.join().unwrap()
    })
}

with_and_without_pools! {
    fn a_dropped_pinned_buffer_holds_up_no_launch(gpu) {
        assert_launch_is_not_held_up(gpu, PinnedBuffer::<u8>::zeroed_in(64 * MIB, gpu)?)?;
    }

    fn a_dropped_device_buffer_holds_up_no_launch(gpu) {
        assert_launch_is_not_held_up(gpu, DeviceBuffer::<u8>::zeroed_in(64 * MIB, gpu)?)?;
    }

    fn a_dropped_pool_holds_up_no_launch(gpu) {
        let pool = BufferPool::new(&gpu.default_stream()?, 64 * MIB);
        drop(DeviceBuffer::<u8>::zeroed_in(64 * MIB, &pool)?);
        assert_launch_is_not_held_up(gpu, pool)?;
    }

    fn requests_beside_a_running_kernel_reuse_their_pinned_memory(gpu) {
        let (kernels, busy, stream) = (Kernels::load(gpu)?, Stream::new_in(gpu)?, Stream::new_in(gpu)?);
        let mut device = DeviceBuffer::zeroed_in(MIB / 4, &stream)?;
        let _gate = kernels.hold(&busy)?;
        let before = heap::live_bytes();
        for request in 0..100 {
            let host = PinnedBuffer::from_slice_in(&pattern(MIB / 4, request), gpu)?;
            device.copy_from_pinned(&host, &stream)?;
            assert_pattern(&device.to_vec()?, request);
        }
        assert!(finish_releases(Duration::from_secs(2)));
        assert!(heap::live_bytes() < before + 8 * MIB, "from {before} to {} bytes", heap::live_bytes());
    }

    fn a_pinned_buffer_shows_nothing_of_the_last_one(gpu) {
        drop(PinnedBuffer::from_slice_in(&[0xAAu8; 5000], gpu)?);
        assert_eq!(PinnedBuffer::<u8>::zeroed_in(5000, gpu)?.as_slice()?, [0; 5000]);
    }

    fn pinned_memory_is_not_reused_while_a_copy_is_queued(gpu) {
        let (kernels, stream) = (Kernels::load(gpu)?, Stream::new_in(gpu)?);
        let mut device = DeviceBuffer::zeroed_in(1000, &stream)?;
        let gate = kernels.hold(&stream)?;
        device.copy_from_pinned(&PinnedBuffer::from_slice_in(&pattern(1000, 1), gpu)?, &stream)?;
        let _next = PinnedBuffer::from_slice_in(&pattern(1000, 2), gpu)?;
        gate.open();
        assert_pattern(&device.to_vec()?, 1);
    }

    fn device_memory_goes_to_another_stream_only_when_its_work_is_done(gpu) {
        let (kernels, slow, other) = (Kernels::load(gpu)?, Stream::new_in(gpu)?, Stream::new_in(gpu)?);
        let (source, mut seen) = (DeviceBuffer::from_slice_in(&pattern(1000, 1), &slow)?, DeviceBuffer::zeroed_in(1000, &slow)?);
        let gate = kernels.hold(&slow)?;
        seen.copy_from(&source)?;
        drop(source);
        let _next = gate.open_during(|| DeviceBuffer::from_slice_in(&pattern(1000, 2), &other))?;
        assert_pattern(&seen.to_vec()?, 1);
    }

    fn pinned_elements_are_aligned(gpu) {
        #[derive(Clone, Copy)]
        #[repr(C, align(65536))]
        struct Wide([u8; 65536]);
        // SAFETY: it is only bytes, with no padding.
        unsafe impl bytemuck::Zeroable for Wide {}
        // SAFETY: as for `Zeroable`.
        unsafe impl bytemuck::Pod for Wide {}
        let bytes = [PinnedBuffer::<u8>::zeroed_in(1, gpu)?, PinnedBuffer::zeroed_in(1, gpu)?];
        assert_eq!(bytes[1].as_slice()?.as_ptr().addr() % 4096, 0);
        assert!(PinnedBuffer::<Wide>::zeroed_in(2, gpu)?.as_slice()?.as_ptr().is_aligned());
    }
}

fn small_device_without_pools(bytes: usize) -> Result<Context> {
    sim::set_memory_pools(false);
    sim::set_device_memory(bytes);
    Context::primary(0)
}

#[cuscope::test(simulator)]
fn requests_on_a_busy_device_without_a_pool_never_run_out() -> Result<()> {
    let gpu = small_device_without_pools(64 * MIB)?;
    let (kernels, busy) = (Kernels::load(&gpu)?, Stream::new_in(&gpu)?);
    let _gate = kernels.hold(&busy)?;
    for _ in 0..640 {
        let stream = Stream::new_in(&gpu)?;
        assert_eq!(DeviceBuffer::<u8>::zeroed_in(MIB, &stream)?.slice(..1)?.to_vec()?, [0]);
    }
    assert_eq!(gpu.free_memory()?, 63 * MIB);
    Ok(())
}

#[cuscope::test(simulator)]
fn requests_that_run_ahead_of_their_stream_share_one_block() -> Result<()> {
    let gpu = small_device_without_pools(64 * MIB)?;
    let (kernels, stream) = (Kernels::load(&gpu)?, Stream::new_in(&gpu)?);
    let _gate = kernels.hold(&stream)?;
    (0..640).try_for_each(|_| DeviceBuffer::<u8>::zeroed_in(MIB, &stream).map(drop))?;
    assert_eq!(gpu.free_memory()?, 63 * MIB);
    Ok(())
}

/// Makes each batch of buffers in turn, and checks the memory that is held against the largest batch.
fn assert_held_in_proportion(batches: impl Iterator<Item = Vec<usize>>) -> Result<()> {
    const TOTAL: usize = 1 << 40;
    let (gpu, mut peak) = (small_device_without_pools(TOTAL)?, 0);
    for sizes in batches {
        // SAFETY: they are not read.
        let make = |&size| unsafe { DeviceBuffer::<u8>::uninitialized_in(size, &gpu) };
        drop(sizes.iter().map(make).collect::<Result<Vec<_>>>()?);
        settle();
        peak = peak.max(sizes.iter().sum());
        let held = TOTAL - gpu.free_memory()?;
        assert!(held <= 5 * peak, "{held} bytes are held for a peak of {peak}");
    }
    Ok(())
}

#[cuscope::test(simulator)]
fn growing_sizes_leave_idle_memory_in_proportion() -> Result<()> {
    assert_held_in_proportion((1..500).map(|step| vec![step * MIB]))
}

#[cuscope::test(simulator)]
fn phases_of_other_sizes_leave_idle_memory_in_proportion() -> Result<()> {
    assert_held_in_proportion((0..10).chain((0..10).rev()).map(|shift| vec![MIB << shift; 512 >> shift]))
}

#[cuscope::test(simulator)]
fn random_sizes_leave_idle_memory_in_proportion() -> Result<()> {
    let mut random = fastrand::Rng::with_seed(0);
    let mut size = move || 512 + (random.usize(..64 * MIB) >> random.u8(..16));
    assert_held_in_proportion((0..300).map(|_| (0..8).map(|_| size()).collect()))
}

#[cuscope::test(simulator)]
fn a_block_that_goes_round_on_a_busy_stream_never_reaches_another() -> Result<()> {
    let gpu = small_device_without_pools(64 * MIB)?;
    let (kernels, busy, other) = (Kernels::load(&gpu)?, Stream::new_in(&gpu)?, Stream::new_in(&gpu)?);
    let _gate = kernels.hold(&busy)?;
    // A shared stream is watched with one event, so the clock stands still and every drop gets the same stamp.
    busy.as_raw();
    // SAFETY: they are not read.
    let take = |stream| unsafe { DeviceBuffer::<u8>::uninitialized_in(512, stream) };
    let going_round = take(&busy)?.device_ptr(&busy)?;
    let mut on_the_other = Vec::new();
    for _ in 0..5000 {
        drop(take(&busy)?);
        on_the_other.push(take(&other)?);
    }
    assert!(on_the_other.iter().all(|buffer| buffer.device_ptr(&other) != Ok(going_round)));
    Ok(())
}

#[cuscope::test(simulator)]
fn a_context_that_is_opened_again_takes_over_what_its_end_would_have_freed() -> Result<()> {
    let gpu = small_device_without_pools(64 * MIB)?;
    drop((DeviceBuffer::from_slice_in(&[1u8], &gpu)?, PinnedBuffer::from_slice_in(&[1u8], &gpu)?));
    // The old handle's release waits for this callback.
    let (finish, finished) = std::sync::mpsc::channel::<()>();
    let default_stream = gpu.default_stream()?.as_raw() as usize;
    cuscope::with_context!(gpu, { foreign::in_host_callback(default_stream, move || _ = finished.recv()) })?;
    drop(gpu);
    let _reopened = Context::primary(0)?;
    drop(finish);
    settle();
    assert_eq!((live("device memory"), live("pinned memory")), (1, 1));
    Ok(())
}
