//! Buffers belong to their context, wherever they are used.

use crate::support::cu::must;
use crate::support::kernels::Kernels;
use crate::support::*;
use cuscope::{Context, DeviceBuffer, Error, Result, Stream, sim};
use std::any::Any;

#[cuscope::test(stderr = silent)]
fn two_contexts_and_a_buffer_drop_in_all_six_orders() -> Result<()> {
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let first = Context::primary(0)?;
        let buffer = first.scope(|| DeviceBuffer::from_slice(&[1u8; 80]))?;
        let second = other_context()?;
        let (mut expected, guard) = (foreign::handle(&second), second.enter()?);
        let mut all: [Option<Box<dyn Any>>; 3] =
            [Some(Box::new(first)), Some(Box::new((second, guard))), Some(Box::new(buffer))];
        for which in order {
            all[which] = None;
            expected = if which == 1 { 0 } else { expected };
            assert_eq!(foreign::current(), expected, "{order:?}");
            // Without a memory pool, the context frees what it kept in the background.
            settle();
            assert_eq!(foreign::is_primary_active(0), all[0].is_some() || all[2].is_some(), "{order:?}");
        }
        assert!(!foreign::is_pool_memory_in_use());
    }
    Ok(())
}

#[cuscope::test(stderr = silent)]
fn threads_that_never_touched_cuda_share_a_context_and_a_buffer() -> Result<()> {
    let gpu = Context::primary(0)?;
    let shared = DeviceBuffer::from_slice_in(&pattern(1000, 3), &gpu)?;
    let work = || {
        assert_pattern(&shared.to_vec().unwrap(), 3);
        let mut own = gpu.scope(|| DeviceBuffer::zeroed(1000)).unwrap();
        own.copy_from(&shared).unwrap();
        assert_pattern(&own.to_vec().unwrap(), 3);
        drop(own);
        assert_current(None);
    };
    std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(work))));
    Ok(())
}

fn copies_every_way() -> Result<()> {
    let (first, second) = two_contexts()?;
    let mut here = DeviceBuffer::<u32>::zeroed_in(8, &first)?;
    assert_eq!(here.to_vec()?, [0; 8]);
    here.copy_from_slice(&[1, 2, 3, 4, 5, 6, 7, 8])?;
    let (low, mut high) = here.split_at_mut(6)?;
    high.copy_from(low.slice(1..=2)?)?;
    let mut there = DeviceBuffer::from_slice_in(&[9; 5], &second)?;
    there.slice_mut(1..4)?.copy_from(here.slice(2..)?.slice(3..)?)?;
    here.slice_mut(..2)?.copy_from_on(there.slice(..2)?, &Stream::new_in(&first)?)?;
    let mut back = [0; 5];
    there.copy_to_slice(&mut back)?;
    assert_eq!((here.to_vec()?, back), (vec![9, 6, 3, 4, 5, 6, 2, 3], [9, 6, 2, 3, 9]));
    assert_current(None);
    here.close()
}

#[cuscope::test]
fn copies_reach_the_right_elements() -> Result<()> {
    copies_every_way()
}

#[cuscope::test(simulator)]
fn devices_without_a_pool_or_peer_access_work_too() {
    sim::set_memory_pools(false);
    sim::set_peer_access(false);
    let made = calls(|| copies_every_way().unwrap());
    assert!(
        made.contains(&"cuMemAlloc") && !made.contains(&"cuMemAllocAsync") && !made.contains(&"cuCtxEnablePeerAccess")
    );
}

fn peer_access_calls(work: impl FnOnce() -> Result<()>) -> usize {
    calls(|| work().unwrap()).iter().filter(|&&name| name == "cuCtxEnablePeerAccess").count()
}

#[cuscope::test(simulator)]
fn peer_access_is_enabled_once_for_each_direction_for_plain_memory() -> Result<()> {
    sim::set_memory_pools(false);
    let _alive = two_contexts()?;
    assert_eq!(peer_access_calls(|| (0..3).try_for_each(|_| copies_every_way())), 2);
    Ok(())
}

#[cuscope::test(simulator)]
fn a_copy_of_pool_memory_leaves_peer_access_to_the_program() -> Result<()> {
    let (first, second) = two_contexts()?;
    copies_every_way()?;
    let _scope = first.enter()?;
    must!(cuCtxEnablePeerAccess(foreign::handle(&second), 0));
    Ok(())
}

#[cuscope::test(simulator)]
fn borrowed_memory_gets_peer_access_only_if_it_is_plain() -> Result<()> {
    let (lender, other) = two_contexts()?;
    let (_scope, mut target) = (lender.enter()?, DeviceBuffer::<u8>::zeroed_in(8, &other)?);
    let stream = Stream::new()?;
    let pooled = cu::get!(|out| cuMemAllocAsync(out, 8, stream.as_raw() as _));
    for (address, expected) in [(pooled, 0), (foreign::allocate(8), 1)] {
        // SAFETY: its one pending use is on that stream, and it is freed only after the copy.
        let source = unsafe { DeviceBuffer::borrow_raw(address, 8, &stream) }?;
        assert_eq!(peer_access_calls(|| target.copy_from(&source)), expected);
        drop(source);
        stream.synchronize()?;
        must!(cuMemFree_v2(address));
    }
    Ok(())
}

#[cuscope::test]
fn a_copy_does_not_keep_the_other_context_alive() -> Result<()> {
    let mut kept = DeviceBuffer::from_slice_in(&[4], &other_context()?)?;
    let mut passing = DeviceBuffer::zeroed_in(1, &Context::primary(0)?)?;
    passing.copy_from(&kept)?;
    kept.copy_from(&passing)?;
    drop(passing);
    settle();
    assert!(!foreign::is_primary_active(0));
    assert_eq!(kept.to_vec()?, [4]);
    Ok(())
}

#[cuscope::test]
fn empty_buffers_and_zero_sized_elements_allocate_nothing() -> Result<()> {
    let (first, second) = two_contexts()?;
    let (mut empty, units) =
        (DeviceBuffer::<f64>::zeroed_in(0, &first)?, DeviceBuffer::from_slice_in(&[(); 9], &first)?);
    empty.copy_from_slice(&[])?;
    empty.copy_from(&DeviceBuffer::from_slice_in(&[], &second)?)?;
    assert!(empty.is_empty() && empty.to_vec()?.is_empty());
    assert_eq!((units.len(), units.slice(2..)?.to_vec()?.len()), (9, 7));
    assert_eq!(DeviceBuffer::<()>::zeroed_in(usize::MAX, &first)?.len(), usize::MAX);
    assert!(!foreign::is_pool_memory_in_use());
    Ok(())
}

#[cuscope::test]
fn foreign_memory_is_ordered_with_its_stream_and_not_freed() -> Result<()> {
    let gpu = Context::primary(0)?;
    let (_scope, kernels, ours) = (gpu.enter()?, Kernels::load(&gpu)?, Stream::new()?);
    let (memory, raw) = (foreign::allocate(4 * large()), foreign::stream());
    let source = DeviceBuffer::from_slice(&vec![5; large()])?;
    // SAFETY: the stream is destroyed only after `settle`.
    let theirs = unsafe { Stream::borrow_raw(raw as _, &gpu) }?;
    let gate = kernels.hold(&theirs)?;
    must!(cuMemsetD32Async(memory, 1, large(), raw));
    // SAFETY: its one pending use is on that stream, and it is not touched until the drop.
    let mut tensor = unsafe { DeviceBuffer::<u32>::borrow_raw(memory, large(), &theirs) }?;
    kernels.add(&ours, &source, &mut tensor, 2)?;
    drop((tensor, theirs));
    must!(cuMemsetD32Async(memory, 3, 1, raw));
    gate.open();
    must!(cuStreamSynchronize(raw));
    let values = foreign::read(memory, 4 * large());
    assert_eq!((values[0], values[4], values[4 * large() - 4]), (3, 7, 7));
    settle();
    must!(cuMemFree_v2(memory));
    must!(cuStreamDestroy_v2(raw));
    Ok(())
}

#[cuscope::test(simulator)]
fn a_copy_from_a_slice_has_ended_even_when_the_wait_fails() -> Result<()> {
    let gpu = Context::primary(0)?;
    let mut buffer = DeviceBuffer::<u32>::zeroed_in(4, &gpu)?;
    let gate = Kernels::load(&gpu)?.hold(buffer.stream())?;
    sim::fail_next("cuStreamSynchronize", UNKNOWN);
    gate.open_during(|| {
        assert!(matches!(buffer.copy_from_slice(&[1; 4]), Err(Error::Driver { code: UNKNOWN, .. })));
        assert!(buffer.stream().is_done().unwrap());
    });
    Ok(())
}

#[cuscope::test(simulator)]
fn memory_whose_release_is_under_way_is_not_missed() -> Result<()> {
    sim::set_memory_pools(false);
    sim::set_device_memory(1000);
    let gpu = Context::primary(0)?;
    let first = DeviceBuffer::<u8>::zeroed_in(1000, &gpu)?;
    let gate = Kernels::load(&gpu)?.hold(first.stream())?;
    drop(first);
    assert_eq!(gate.open_during(|| DeviceBuffer::<u8>::zeroed_in(1000, &gpu))?.to_vec()?, [0; 1000]);
    Ok(())
}
