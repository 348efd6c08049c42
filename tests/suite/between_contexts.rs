//! What a copy between contexts costs its sender. `ordering.rs` has its races.

use crate::support::kernels::Kernels;
use crate::support::*;
use cuscope::{Context, DeviceBuffer, Result, Rows, Stream, sim};

#[cuscope::test(simulator)]
fn a_warm_copy_takes_at_most_24_calls_and_makes_no_event() -> Result<()> {
    let (gpu, other) = two_contexts()?;
    let (mut source, mut target) = (DeviceBuffer::zeroed_in(8, &gpu)?, DeviceBuffer::zeroed_in(8, &other)?);
    for round in 0..20 {
        source.fill(round)?;
        let made = calls(|| target.copy_from(&source).unwrap());
        let is_cheap = made.len() <= 24 && !made.contains(&"cuEventCreate") && !made.contains(&"cuEventDestroy");
        assert!(round < 2 || is_cheap, "round {round}: {made:?}");
    }
    assert_eq!(target.to_vec()?, [19; 8]);
    Ok(())
}

#[cuscope::test]
fn the_sender_goes_on_until_it_writes_the_source() -> Result<()> {
    let (gpu, other) = two_contexts()?;
    let (sender, kernels, far_kernels) = (Stream::new_in(&gpu)?, Kernels::load(&gpu)?, Kernels::load(&other)?);
    let mut source = DeviceBuffer::from_slice_in(&pattern(large(), 1), &sender)?;
    let (mut near, mut far) = (DeviceBuffer::zeroed_in(large(), &sender)?, DeviceBuffer::zeroed_in(large(), &other)?);
    let gate = far_kernels.hold(far.stream())?;
    far.copy_from(&source)?;
    kernels.add(&sender, &source, &mut near, 1)?;
    eventually(|| sender.is_done().unwrap());

    kernels.add(&sender, &near, &mut source, 100)?;
    assert!(!within(std::time::Duration::from_millis(50), || sender.is_done().unwrap()));
    gate.open();
    assert_pattern(&far.to_vec()?, 1);
    Ok(())
}

#[cuscope::test]
fn the_senders_write_waits_for_the_copy_and_not_for_what_follows_it() -> Result<()> {
    let (gpu, other) = two_contexts()?;
    let far_kernels = Kernels::load(&other)?;
    let (mut source, mut target) = (DeviceBuffer::from_slice_in(&[1u32], &gpu)?, DeviceBuffer::zeroed_in(1, &other)?);
    target.copy_from(&source)?;
    let gate = far_kernels.hold(target.stream())?;
    source.fill(2)?;
    eventually(|| source.stream().is_done().unwrap());
    assert!(!target.stream().is_done()?);
    gate.open();
    assert_eq!(target.to_vec()?, [1]);
    Ok(())
}

#[cuscope::test]
fn a_source_outlives_the_contexts_that_copied_from_it() -> Result<()> {
    let (gpu, failures) = (Context::primary(0)?, collect_drop_failures());
    let mut source = DeviceBuffer::<u32>::zeroed_in(LARGE, &gpu)?;
    for round in 0..3 {
        drop(source.try_clone_in(&Context::create(0)?)?);
        if round == 1 {
            settle();
        }
        source.fill(round)?;
        assert_eq!(source.slice(..1)?.to_vec()?, [round]);
    }
    source.close()?;
    settle();
    assert!(failures.lock().unwrap().is_empty());
    Ok(())
}

#[cuscope::test(allow_leaks)]
fn a_source_stays_usable_when_its_receiver_is_reset() -> Result<()> {
    let (receiver, sender) = two_contexts()?;
    let (mut written, closed) =
        (DeviceBuffer::from_slice_in(&[1], &sender)?, DeviceBuffer::from_slice_in(&[2], &sender)?);
    let _copies = [written.try_clone_in(&receiver)?, closed.try_clone_in(&receiver)?];
    foreign::reset_primary();
    written.fill(3)?;
    assert_eq!(written.to_vec()?, [3]);
    closed.close()
}

#[cuscope::test(simulator, allow_leaks)]
fn a_reset_senders_source_is_not_freed_under_the_copy() -> Result<()> {
    let ((sender, receiver), _failures) = (two_contexts()?, collect_drop_failures());
    let source = DeviceBuffer::from_slice_in(&[7u32; 64], &sender)?;
    let (kernels, mut target) = (Kernels::load(&receiver)?, DeviceBuffer::zeroed_in(64, &receiver)?);
    let gate = kernels.hold(target.stream())?;
    target.copy_from(&source)?;
    foreign::reset_primary();
    drop(source);
    settle();
    let _next = DeviceBuffer::from_slice_in(&[9u32; 64], &Context::primary(0)?)?;
    gate.open();
    target.to_vec().map(|values| assert_eq!(values, [7; 64]))
}

#[cuscope::test]
fn the_senders_write_waits_only_for_the_copy_on_a_dropped_stream() -> Result<()> {
    let (gpu, other) = two_contexts()?;
    let (kernels, stream) = (Kernels::load(&other)?, Stream::new_in(&other)?);
    let (mut source, mut target) = (DeviceBuffer::from_slice_in(&[1u32], &gpu)?, DeviceBuffer::zeroed_in(1, &other)?);
    stream.copy(&mut target, &source)?;
    let gate = kernels.hold(&stream)?;
    drop(stream);
    source.fill(2)?;
    eventually(|| source.stream().is_done().unwrap());
    gate.open();
    Ok(())
}

#[cuscope::test]
fn the_sender_may_reach_its_wait_after_the_receiver_is_destroyed() -> Result<()> {
    let gpu = Context::primary(0)?;
    let (kernels, mut source) = (Kernels::load(&gpu)?, DeviceBuffer::from_slice_in(&[1u32], &gpu)?);
    let copy = source.try_clone_in(&Context::create(cuscope::Device::count()? - 1)?)?;
    let gate = kernels.hold(source.stream())?;
    source.fill(2)?;
    gate.open_during(|| (drop(copy), settle()));
    source.to_vec().map(|values| assert_eq!(values, [2]))
}

fn queued_strided_copies_share_their_temporary(has_pools: bool) -> Result<()> {
    sim::set_memory_pools(has_pools);
    sim::set_device_memory(16 << 20);
    let ((gpu, other), len) = (two_contexts()?, 1 << 20);
    let (kernels, stream) = (Kernels::load(&other)?, Stream::new_in(&other)?);
    let source = DeviceBuffer::from_slice_in(&vec![1u8; 4 * len], &gpu)?;
    let mut target = DeviceBuffer::zeroed_in(2 * len, &stream)?;
    let gate = kernels.hold(&stream)?;
    for _ in 0..20 {
        stream.copy_rows(&mut target, &source, Rows { count: 2, len, source_stride: 2 * len, target_stride: len })?;
    }
    gate.open();
    target.to_vec().map(|values| assert!(values == vec![1; 2 * len]))
}

#[cuscope::test(simulator)]
fn queued_strided_copies_share_their_pool_memory() -> Result<()> {
    queued_strided_copies_share_their_temporary(true)
}

#[cuscope::test(simulator)]
fn queued_strided_copies_share_their_plain_memory() -> Result<()> {
    queued_strided_copies_share_their_temporary(false)
}
