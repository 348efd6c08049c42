//! Pinned memory is out of reach while a copy is in flight.

use crate::support::kernels::Kernels;
use crate::support::*;
use cuscope::{Context, DeviceBuffer, PinnedBuffer, Result, Stream};

fn rig() -> Result<(Stream, Kernels, DeviceBuffer<u32>)> {
    let gpu = Context::primary(0)?;
    Ok((Stream::new_in(&gpu)?, Kernels::load(&gpu)?, DeviceBuffer::from_slice_in(&pattern(LARGE, 1), &gpu)?))
}

#[cuscope::test]
fn reading_waits_for_a_copy_into_it() -> Result<()> {
    let (stream, kernels, device) = rig()?;
    let mut host = PinnedBuffer::zeroed_in(LARGE, &stream)?;
    let gate = kernels.hold(&stream)?;
    device.copy_to_pinned(&mut host, &stream)?;
    drop(stream);
    gate.open_during(|| host.as_slice().map(|values| assert_pattern(values, 1)))
}

#[cuscope::test]
fn changing_waits_for_a_copy_out_of_it_and_reading_does_not() -> Result<()> {
    let (stream, kernels, mut device) = rig()?;
    let mut host = PinnedBuffer::from_slice_in(&pattern(LARGE, 2), &stream)?;
    let gate = kernels.hold(&stream)?;
    device.copy_from_pinned(&host, &stream)?;
    assert_pattern(host.as_slice()?, 2);
    assert!(!stream.is_done()?);
    gate.open_during(|| host.as_mut_slice().map(|values| values.fill(0)))?;
    assert_pattern(&device.to_vec()?, 2);
    Ok(())
}

#[cuscope::test(allow_leaks)]
fn dropping_or_forgetting_anything_in_mid_copy_is_safe() -> Result<()> {
    let (stream, kernels, mut first) = rig()?;
    let mut second = DeviceBuffer::zeroed_in(LARGE, &stream)?;
    let (dropped, forgotten) = (
        PinnedBuffer::from_slice_in(&pattern(LARGE, 2), &stream)?,
        PinnedBuffer::from_slice_in(&pattern(LARGE, 3), &stream)?,
    );
    let gate = kernels.hold(&stream)?;
    first.copy_from_pinned(&dropped, &stream)?;
    second.copy_from_pinned(&forgotten, &stream)?;
    drop(dropped);
    std::mem::forget((forgotten, stream.done(), stream));
    // If the pages had been freed, this would most likely get them.
    let overwriting = std::hint::black_box(vec![9u32; LARGE]);
    gate.open();
    assert_pattern(&first.to_vec()?, 2);
    assert_pattern(&second.to_vec()?, 3);
    drop(overwriting);
    Ok(())
}

#[cuscope::test]
fn a_copy_overlaps_with_a_kernel() -> Result<()> {
    let (copying, kernels, device) = rig()?;
    let (computing, mut host) = (Stream::new_in(copying.context())?, PinnedBuffer::zeroed_in(LARGE, &copying)?);
    let gate = kernels.hold(&computing)?;
    device.copy_to_pinned(&mut host, &copying)?;
    assert_pattern(host.as_slice()?, 1);
    assert!(!computing.is_done()?);
    gate.open();
    Ok(())
}

#[cuscope::test(allow_leaks)]
fn a_slice_stays_valid_through_a_reset() -> Result<()> {
    let mut host = PinnedBuffer::from_slice_in(&pattern(LARGE, 4), &Context::primary(0)?)?;
    let values = host.as_mut_slice()?;
    foreign::reset_primary();
    values[0] = 4;
    assert_pattern(host.as_slice()?, 4);
    Ok(())
}

#[cuscope::test]
fn empty_and_zero_sized_ones_work() -> Result<()> {
    let stream = Stream::new_in(&Context::primary(0)?)?;
    let (mut empty, units) = (PinnedBuffer::<u128>::zeroed_in(0, &stream)?, PinnedBuffer::<()>::zeroed_in(3, &stream)?);
    DeviceBuffer::zeroed_in(0, &stream)?.copy_to_pinned(&mut empty, &stream)?;
    assert!(empty.is_empty() && empty.as_mut_slice()?.is_empty() && units.as_slice()?.len() == 3);
    assert_eq!(live("pinned"), 0);
    Ok(())
}

#[cuscope::test(simulator, allow_leaks)]
fn pages_of_a_lost_context_are_kept_while_a_copy_may_be_running() -> Result<()> {
    let (stream, kernels, device) = rig()?;
    let mut host = PinnedBuffer::zeroed_in(LARGE, &stream)?;
    let gate = kernels.hold(&stream)?;
    device.copy_to_pinned(&mut host, &stream)?;
    cuscope::sim::fail_next("cuCtxGetId", CONTEXT_IS_DESTROYED);
    assert!(heap::measure(|| drop(host)).1 > -(LARGE as isize));
    gate.open();
    stream.synchronize()
}

#[cuscope::test(simulator)]
fn pinning_tries_again_when_memory_is_short() -> Result<()> {
    cuscope::sim::set_memory_pools(false);
    let gpu = Context::primary(0)?;
    cuscope::sim::fail_next("cuMemHostRegister", OUT_OF_MEMORY);
    let first = PinnedBuffer::from_slice_in(&[1], &gpu)?;
    assert_eq!(first.as_slice()?, [1]);
    (0..2).for_each(|_| cuscope::sim::fail_next("cuMemHostRegister", OUT_OF_MEMORY));
    refused(PinnedBuffer::from_slice_in(&[1], &gpu), &["on the host"]);
    Ok(())
}

#[cuscope::test(simulator)]
fn pages_are_registered_when_the_host_pool_is_full() -> Result<()> {
    let gpu = Context::primary(0)?;
    cuscope::sim::fail_next("cuMemAllocFromPoolAsync", OUT_OF_MEMORY);
    let made = calls(|| assert_eq!(PinnedBuffer::from_slice_in(&[1], &gpu).unwrap().as_slice(), Ok(&[1][..])));
    assert!(made.contains(&"cuMemHostRegister"), "{made:?}");
    Ok(())
}

#[cuscope::test(simulator, devices = 3)]
fn every_device_may_use_the_host_pool_as_it_may_registered_pages() -> Result<()> {
    let gpu = Context::primary(1)?;
    let made = calls(|| drop(PinnedBuffer::<u8>::zeroed_in(1, &gpu).unwrap()));
    assert_eq!(made.iter().filter(|&&name| name == "cuMemPoolSetAccess").count(), 3);
    Ok(())
}
