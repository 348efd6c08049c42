//! Copies of parts and of rows, pinned memory between contexts, and peers.

use crate::support::cu::Handle;
use crate::support::kernels::Kernels;
use crate::support::*;
use cuscope::{Context, CopySource, DeviceBuffer, Error, PinnedBuffer, Result, Rows, Stream, sim};

#[cuscope::test]
fn parts_of_a_pinned_buffer_are_copied() -> Result<()> {
    let stream = Stream::new_in(&Context::primary(0)?)?;
    let (values, mut device) = (pattern(4096, 1), DeviceBuffer::zeroed_in(16, &stream)?);
    let mut staging = PinnedBuffer::from_slice_in(&values, &stream)?;
    refused(stream.copy(&mut device, &staging), &["4096", "16", "slice"]);
    stream.copy(&mut device, &staging.slice(100..)?.slice(..16)?)?;
    let (mut front, mut back) = staging.slice_mut(..32)?.into_split(16)?;
    stream.copy(&mut back, &device)?;
    front.as_mut_slice()?.fill(0);
    assert_eq!(back.as_slice()?, &values[100..116]);
    assert_eq!(staging.as_slice()?, [&[0; 16], &values[100..116], &values[32..]].concat());
    refused(stream.copy(&mut [0; 4096], &staging), &["both sides", "host"]);
    Ok(())
}

/// Copies rows into every kind of target, and compares with a loop on the CPU.
fn check_rows(
    source: &(impl CopySource<u8> + ?Sized),
    values: &[u8],
    rows: Rows,
    stream: &Stream,
    to_host: bool,
) -> Result<()> {
    let blank = vec![0xEE; rows.count * rows.target_stride + 3];
    let mut expected = blank.clone();
    for row in 0..rows.count {
        expected[1 + row * rows.target_stride..][..rows.len]
            .copy_from_slice(&values[row * rows.source_stride..][..rows.len]);
    }
    let mut device = DeviceBuffer::from_slice_in(&blank, stream)?;
    stream.copy_rows(&mut device.slice_mut(1..)?, source, rows)?;
    assert!(device.to_vec()? == expected, "{rows:?}");
    if to_host {
        let (mut pinned, mut plain) = (PinnedBuffer::from_slice_in(&blank, stream)?, blank);
        stream.copy_rows(&mut pinned.slice_mut(1..)?, source, rows)?;
        stream.copy_rows(&mut plain[1..], source, rows)?;
        assert!(pinned.as_slice()? == expected && plain == expected, "{rows:?}");
    }
    Ok(())
}

#[cuscope::test]
fn rows_are_copied_between_all_kinds_of_memory() -> Result<()> {
    let (gpu, other) = two_contexts()?;
    let (stream, mut random) = (Stream::new_in(&gpu)?, fastrand::Rng::with_seed(3));
    let values: Vec<u8> = (0..1 << 20).map(|_| random.u8(..)).collect();
    let (near, far) = (DeviceBuffer::from_slice_in(&values, &gpu)?, DeviceBuffer::from_slice_in(&values, &other)?);
    let pinned = PinnedBuffer::from_slice_in(&values, &other)?;
    for round in 0..60 {
        let (count, len) =
            if round == 0 { (70_000, 3) } else { (random.usize(..5), random.usize(..300) >> random.u8(..8)) };
        let [source_stride, target_stride] = [(); 2].map(|()| len + random.usize(..3));
        let (rows, start) = (Rows { count, len, source_stride, target_stride }, random.usize(..4));
        check_rows(&near.slice(start..)?, &values[start..], rows, &stream, true)?;
        check_rows(&far.slice(start..)?, &values[start..], rows, &stream, false)?;
        check_rows(&pinned.slice(start..)?, &values[start..], rows, &stream, false)?;
        check_rows(&values[start..], &values[start..], rows, &stream, false)?;
    }
    Ok(())
}

#[cuscope::test]
fn rows_may_be_further_apart_than_the_drivers_longest_pitch() -> Result<()> {
    const STRIDE: usize = (1 << 28) + 1;
    let stream = Stream::new_in(&Context::primary(0)?)?;
    // SAFETY: only the two rows are read.
    let mut planes = unsafe { DeviceBuffer::<u64>::uninitialized_in(STRIDE + 2, &stream) }?;
    stream.copy_rows(&mut planes, &[1, 2, 3, 4], Rows { count: 2, len: 2, source_stride: 2, target_stride: STRIDE })?;
    assert_eq!([planes.slice(..2)?.to_vec()?, planes.slice(STRIDE..)?.to_vec()?], [[1, 2], [3, 4]]);
    Ok(())
}

#[cuscope::test]
fn rows_that_do_not_fit_are_refused() -> Result<()> {
    let stream = Stream::new_in(&Context::primary(0)?)?;
    let (mut target, fitting) =
        (DeviceBuffer::zeroed_in(6, &stream)?, Rows { count: 2, len: 2, source_stride: 3, target_stride: 4 });
    let mut copy = |rows| stream.copy_rows(&mut target, &[1; 5], rows);
    refused(copy(Rows { source_stride: 4, ..fitting }), &["need 6 elements", "source has 5"]);
    refused(copy(Rows { target_stride: 5, ..fitting }), &["need 7 elements", "target has 6"]);
    refused(copy(Rows { target_stride: 1, ..fitting }), &["overlap", "target stride of 1"]);
    refused(copy(Rows { count: usize::MAX, source_stride: usize::MAX, ..fitting }), &["source has 5"]);
    copy(Rows { count: usize::MAX, len: 0, source_stride: usize::MAX, target_stride: 0 })?;
    copy(Rows { count: 1, len: 1, source_stride: usize::MAX, target_stride: 0 })?;
    assert_eq!(target.to_vec()?, [1, 0, 0, 0, 0, 0]);
    Ok(())
}

#[cuscope::test]
fn a_pinned_buffer_carries_data_between_contexts_with_no_wait_on_the_host() -> Result<()> {
    let (gpu, other) = two_contexts()?;
    let (near, far, kernels) = (Stream::new_in(&gpu)?, Stream::new_in(&other)?, Kernels::load(&other)?);
    let (source, mut target) =
        (DeviceBuffer::from_slice_in(&pattern(LARGE, 1), &far)?, DeviceBuffer::zeroed_in(LARGE, &near)?);
    let mut staging = PinnedBuffer::zeroed_in(LARGE, &gpu)?;
    let gate = kernels.hold(&far)?;
    source.copy_to_pinned(&mut staging, &far)?;
    target.copy_from_pinned(&staging, &near)?;
    assert!(!near.is_done()?);
    assert_current(None);
    gate.open_during(|| staging.as_mut_slice().map(|values| values.fill(0)))?;
    assert_pattern(&target.to_vec()?, 1);
    Ok(())
}

#[cuscope::test]
fn a_pinned_buffer_outlives_the_contexts_that_it_served() -> Result<()> {
    let (gpu, failures) = (Context::primary(0)?, collect_drop_failures());
    let mut staging = PinnedBuffer::zeroed_in(LARGE, &gpu)?;
    for seed in 0..3 {
        let visitor = Context::create(0)?;
        DeviceBuffer::from_slice_in(&pattern(LARGE, seed), &visitor)?
            .copy_to_pinned(&mut staging, &Stream::new_in(&visitor)?)?;
        drop(visitor);
        if seed == 1 {
            settle();
        }
        assert_pattern(staging.as_slice()?, seed);
    }
    settle();
    assert!(live("context ") <= 3 && failures.lock().unwrap().is_empty());
    Ok(())
}

#[cuscope::test]
fn a_pinned_buffer_that_is_dropped_in_another_contexts_copy_is_kept_until_that_ends() -> Result<()> {
    let (gpu, other) = two_contexts()?;
    let (kernels, mut target) = (Kernels::load(&other)?, DeviceBuffer::zeroed_in(LARGE, &other)?);
    let (staging, stream) = (PinnedBuffer::from_slice_in(&pattern(LARGE, 1), &gpu)?, Stream::new_in(&other)?);
    let gate = kernels.hold(&stream)?;
    target.copy_from_pinned(&staging, &stream)?;
    drop(staging);
    assert!(!cuscope::finish_releases(std::time::Duration::from_millis(50)));
    gate.open();
    assert_pattern(&target.to_vec()?, 1);
    Ok(())
}

#[cuscope::test(simulator, allow_leaks)]
fn a_pinned_buffer_never_enters_a_context_that_ended_with_an_error() -> Result<()> {
    let (gpu, visitor, _failures) = (Context::primary(0)?, Context::create(1)?, collect_drop_failures());
    let (mut staging, stream) = (PinnedBuffer::<u8>::zeroed_in(1, &gpu)?, Stream::new_in(&visitor)?);
    DeviceBuffer::zeroed_in(1, &visitor)?.copy_to_pinned(&mut staging, &stream)?;
    sim::fail_next("cuStreamQuery", UNKNOWN);
    drop((stream, visitor));
    settle();
    assert_eq!(staging.as_slice(), Err(Error::ContextLost));
    Ok(())
}

#[cuscope::test(allow_leaks)]
fn pinned_memory_of_a_context_that_was_reset_is_refused_elsewhere() -> Result<()> {
    let (gpu, other) = two_contexts()?;
    let (staging, mut target) = (PinnedBuffer::from_slice_in(&[1], &gpu)?, DeviceBuffer::zeroed_in(1, &other)?);
    foreign::reset_primary();
    assert_eq!(other.default_stream()?.copy(&mut target, &staging), Err(Error::ContextLost));
    assert_eq!(target.to_vec()?, [0]);
    Ok(())
}

/// Each device's kernel writes the other's buffer, which faults without peer access.
fn poke_both_ways() -> Result<()> {
    let contexts = [Context::primary(0)?, Context::primary(1)?];
    let mut cells =
        [DeviceBuffer::from_slice_in(&[0u32], &contexts[1])?, DeviceBuffer::from_slice_in(&[0], &contexts[0])?];
    contexts[0].enable_peer_access(&contexts[1])?;
    contexts[1].enable_peer_access(&contexts[0])?;
    assert_current(None);
    for (context, cell) in contexts.iter().zip(&mut cells) {
        let (kernels, address) = (Kernels::load(context)?, cell.device_ptr_mut(&cell.stream().clone())?);
        context.scope(|| Result::Ok(foreign::launch(kernels.poke.as_raw() as Handle, 0, &[address, 7])))?;
        context.synchronize()?;
        assert_eq!(cell.to_vec()?, [7]);
    }
    Ok(())
}

#[cuscope::test(devices = 2)]
fn peers_reach_each_others_pool_memory() -> Result<()> {
    poke_both_ways()
}

#[cuscope::test(simulator)]
fn peers_reach_each_others_plain_memory() -> Result<()> {
    sim::set_memory_pools(false);
    poke_both_ways()
}

#[cuscope::test(simulator)]
fn devices_that_are_not_peers_are_named() -> Result<()> {
    sim::set_peer_access(false);
    refused(Context::primary(1)?.enable_peer_access(&Context::primary(0)?), &["devices 1 and 0", "through the host"]);
    Ok(())
}

#[cuscope::test]
fn contexts_of_one_device_need_no_peer_access() -> Result<()> {
    let (gpu, other) = (Context::primary(0)?, Context::create(0)?);
    gpu.enable_peer_access(&other)?;
    assert_eq!(DeviceBuffer::from_slice_in(&[1], &gpu)?.try_clone_in(&other)?.to_vec()?, [1]);
    Ok(())
}

#[cuscope::test(simulator)]
fn rows_go_one_by_one_if_the_driver_refuses_their_pitch() -> Result<()> {
    let stream = Stream::new_in(&Context::primary(0)?)?;
    let source = DeviceBuffer::from_slice_in(&[1, 2, 3, 4], &stream)?;
    sim::fail_next("cuMemcpy2DAsync", INVALID_VALUE);
    check_rows(&source, &[1, 2, 3, 4], Rows { count: 2, len: 1, source_stride: 3, target_stride: 2 }, &stream, false)
}
