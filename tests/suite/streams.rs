//! Streams and events.

use crate::support::kernels::Kernels;
use crate::support::*;
use cuscope::{BufferPool, Context, DeviceBuffer, Error, Event, PinnedBuffer, Result, Stream};
use std::time::Duration;

#[cuscope::test]
fn a_stream_and_its_event_are_done_only_when_their_work_is() -> Result<()> {
    let gpu = Context::primary(0)?;
    let (kernels, stream, event) = (Kernels::load(&gpu)?, Stream::new_in(&gpu)?, Event::new_in(&gpu)?);
    assert!(stream.is_done()? && event.is_done()?);
    let gate = kernels.hold(&stream)?;
    stream.record(&event)?;
    assert!(!stream.is_done()? && !event.is_done()?);
    gate.open_during(|| event.synchronize())?;
    assert!(event.is_done()?);
    Ok(())
}

#[cuscope::test]
fn two_events_give_the_time_between_them() -> Result<()> {
    let gpu = Context::primary(0)?;
    let (_scope, kernels) = (gpu.enter()?, Kernels::load(&gpu)?);
    let (stream, start, end) = (Stream::new()?, Event::timed()?, Event::timed()?);
    stream.record(&start)?;
    start.synchronize()?;
    let gate = kernels.hold(&stream)?;
    stream.record(&end)?;
    assert!(gate.open_during(|| end.elapsed_since(&start))? >= Duration::from_millis(90));
    assert_eq!(start.elapsed_since(&end)?, Duration::ZERO);
    Ok(())
}

#[cuscope::test]
fn events_that_have_no_time_say_why() -> Result<()> {
    let _scope = Context::primary(0)?.enter()?;
    refused(Event::timed()?.elapsed_since(&Event::timed()?), &["never recorded"]);
    refused(Event::new()?.elapsed_since(&Event::timed()?), &["Event::timed"]);
    Ok(())
}

#[cuscope::test]
fn a_stream_waits_for_an_event_of_any_context() -> Result<()> {
    let (here, there) = two_contexts()?;
    let (slow, event, kernels) = (Stream::new_in(&here)?, Event::new_in(&here)?, Kernels::load(&here)?);
    let waiting = [Stream::new_in(&here)?, Stream::new_in(&there)?];
    let _ready = waiting.iter().map(|stream| DeviceBuffer::<u8>::zeroed_in(1, stream)).collect::<Result<Vec<_>>>()?;
    let gate = kernels.hold(&slow)?;
    slow.record(&event)?;
    for stream in &waiting {
        stream.wait(&event)?;
        let _queued = DeviceBuffer::<u8>::zeroed_in(1, stream)?;
        assert!(!stream.is_done()?);
    }
    gate.open();
    waiting.iter().try_for_each(Stream::synchronize)
}

#[cuscope::test(allow_leaks)]
fn waiting_for_an_event_of_a_reset_context_is_an_error() -> Result<()> {
    let (lost, alive) = two_contexts()?;
    let (event, mut buffer) = (Event::new_in(&lost)?, DeviceBuffer::from_slice_in(&[1], &alive)?);
    let mut stale = DeviceBuffer::from_slice_in(&[2], &lost)?;
    foreign::reset_primary();
    assert!(matches!(buffer.stream().wait(&event), Err(Error::ContextLost)));
    assert!(matches!(buffer.copy_from(&stale), Err(Error::ContextLost)));
    assert!(matches!(stale.copy_from(&buffer), Err(Error::ContextLost)));
    assert_eq!(buffer.to_vec()?, [1]);
    Ok(())
}

#[cuscope::test]
fn priorities_are_clamped() -> Result<()> {
    let _scope = Context::primary(0)?.enter()?;
    assert_eq!(
        [Stream::new()?.priority()?, Stream::with_priority(-1)?.priority()?, Stream::with_priority(9)?.priority()?],
        [0, -1, 0]
    );
    assert!((-99..-1).contains(&Stream::with_priority(-100)?.priority()?));
    Ok(())
}

#[cuscope::test]
fn the_null_stream_can_be_borrowed() -> Result<()> {
    let (gpu, other) = two_contexts()?;
    let _scope = other.enter()?;
    // SAFETY: the null stream lives as long as its context.
    let null = unsafe { Stream::borrow_raw(std::ptr::null_mut(), &gpu) }?;
    let mut buffer = DeviceBuffer::zeroed_in(3, &null)?;
    Kernels::load(&gpu)?.add(&null, &DeviceBuffer::from_slice_in(&[1, 2, 3], &gpu)?, &mut buffer, 1)?;
    assert_eq!((buffer.to_vec()?, null.as_raw()), (vec![2, 3, 4], std::ptr::null_mut()));
    Ok(())
}

#[cuscope::test]
fn no_drop_waits_for_a_running_kernel() -> Result<()> {
    let gpu = Context::primary(0)?;
    let (stream, kernels, finished) = (Stream::new_in(&gpu)?, Kernels::load(&gpu)?, Event::new_in(&gpu)?);
    let (mut buffer, pinned) = (DeviceBuffer::zeroed_in(LARGE, &gpu)?, PinnedBuffer::<u32>::zeroed_in(LARGE, &gpu)?);
    let gate = kernels.hold(&stream)?;
    buffer.copy_from_pinned(&pinned, &stream)?;
    stream.record(&finished)?;
    drop((kernels, pinned, buffer, stream, gpu));
    assert!(!finished.is_done()?);
    drop(finished);
    assert!(!cuscope::finish_releases(Duration::from_millis(20)) && foreign::is_primary_active(0));
    gate.open();
    settle();
    assert!(!foreign::is_primary_active(0));
    Ok(())
}

#[cuscope::test]
fn our_own_streams_work_during_other_codes_capture() -> Result<()> {
    let gpu = Context::primary(0)?;
    let (theirs, kernels) = (Stream::new_in(&gpu)?, Kernels::load(&gpu)?);
    foreign::while_capturing(&gpu, theirs.as_raw() as _, || {
        let (source, stream) = (DeviceBuffer::from_slice_in(&[1, 2], &gpu)?, Stream::new_in(&gpu)?);
        let (mut target, mut host) = (DeviceBuffer::zeroed_in(2, &gpu)?, PinnedBuffer::zeroed_in(2, &gpu)?);
        kernels.add(&stream, &source, &mut target, 1)?;
        target.copy_to_pinned(&mut host, &stream)?;
        assert_eq!(host.as_slice()?, [2, 3]);
        Ok(())
    })
}

#[cuscope::test]
fn calls_that_would_ruin_a_capture_are_refused() -> Result<()> {
    let (gpu, other) = two_contexts()?;
    let stream = Stream::new_in(&gpu)?;
    let pool = BufferPool::new(&stream, 4096);
    drop(DeviceBuffer::from_slice_in(&[7u32], &pool)?);
    let (mut far, mut near) = (DeviceBuffer::<u32>::zeroed_in(1, &other)?, DeviceBuffer::zeroed_in(1, &gpu)?);
    let (mut host, mut buffer) = (PinnedBuffer::zeroed_in(1, &gpu)?, DeviceBuffer::zeroed_in(1, &stream)?);
    let results = foreign::while_capturing(&gpu, stream.as_raw() as _, || {
        [
            stream.synchronize(),
            stream.is_done().map(drop),
            pollster::block_on(stream.done()),
            DeviceBuffer::<u32>::zeroed_in(1, &stream).map(drop),
            DeviceBuffer::<u32>::zeroed_in(1, &pool).map(drop),
            // SAFETY: it is not read.
            unsafe { DeviceBuffer::<u32>::uninitialized_in(1, &pool) }.map(drop),
            buffer.to_vec().map(drop),
            buffer.copy_from_slice(&[1]),
            buffer.copy_to_pinned(&mut host, &stream),
            buffer.copy_from(&near),
            buffer.copy_from(&far),
            far.copy_from(&buffer),
            near.copy_from(&buffer),
        ]
    });
    assert!(results.iter().all(|result| matches!(result, Err(Error::Capturing))), "{results:?}");
    assert_eq!(buffer.to_vec()?, [0]);
    Ok(())
}

#[cuscope::test]
fn a_launch_can_be_captured() -> Result<()> {
    let gpu = Context::primary(0)?;
    let (stream, kernels) = (Stream::new_in(&gpu)?, Kernels::load(&gpu)?);
    // Its fill is still on another stream when the capture takes it over.
    let (source, mut target) = (DeviceBuffer::from_slice_in(&[1, 2], &gpu)?, DeviceBuffer::zeroed_in(2, &gpu)?);
    foreign::while_capturing(&gpu, stream.as_raw() as _, || kernels.add(&stream, &source, &mut target, 5))?;
    assert_eq!(target.to_vec()?, [6, 7]);
    Ok(())
}

#[cuscope::test(simulator, allow_leaks)]
fn a_stream_whose_release_failed_does_not_make_a_later_drop_harmful() -> Result<()> {
    let (gpu, failures) = (Context::primary(0)?, collect_drop_failures());
    let (kernels, capturing, lender) = (Kernels::load(&gpu)?, Stream::new_in(&gpu)?, Stream::new_in(&gpu)?);
    let source = DeviceBuffer::from_slice_in(&[1], &gpu)?;
    // SAFETY: `lender` outlives it.
    let borrowed = unsafe { Stream::borrow_raw(lender.as_raw(), &gpu) }?;
    for (stream, lender) in [(Stream::new_in(&gpu)?, None), (borrowed, Some(lender))] {
        let mut buffer = DeviceBuffer::from_slice_in(&[0], &gpu)?;
        let gate = kernels.hold(&stream)?;
        buffer.copy_from_on(&source, &stream)?;
        cuscope::sim::fail_next("cuEventCreate", OUT_OF_MEMORY);
        gate.open_during(|| drop(stream));
        lender.map_or(Ok(()), Stream::close)?;
        foreign::while_capturing(&gpu, capturing.as_raw() as _, || drop(buffer));
        assert_eq!(failures.lock().unwrap().drain(..).map(|failure| failure.resource).collect::<Vec<_>>(), ["stream"]);
    }
    Ok(())
}

#[cuscope::test]
fn a_fork_and_a_join_can_be_captured_by_another_library() -> Result<()> {
    let gpu = Context::primary(0)?;
    let (first, second, kernels) = (Stream::new_in(&gpu)?, Stream::new_in(&gpu)?, Kernels::load(&gpu)?);
    let (forked, joined) = (cuscope::Event::new_in(&gpu)?, cuscope::Event::new_in(&gpu)?);
    let [mut a, mut b, mut c] = [1, 0, 0].map(|value| DeviceBuffer::from_slice_in(&[value], &gpu).unwrap());
    foreign::while_capturing(&gpu, first.as_raw() as _, || {
        kernels.add(&first, &a, &mut b, 1)?;
        first.record(&forked)?;
        second.wait(&forked)?;
        kernels.add(&second, &b, &mut c, 1)?;
        second.record(&joined)?;
        first.wait(&joined)?;
        kernels.add(&first, &c, &mut a, 1)
    })?;
    assert_eq!([a.to_vec()?, b.to_vec()?, c.to_vec()?], [[4], [2], [3]]);
    kernels.add(&second, &a, &mut b, 1)?;
    assert_eq!(b.to_vec()?, [5]);
    Ok(())
}

#[cuscope::test]
fn streams_that_were_alive_together_leave_nothing_on_the_heap() -> Result<()> {
    let gpu = Context::primary(0)?;
    let make_and_drop = |count| drop((0..count).map(|_| Stream::new_in(&gpu).unwrap()).collect::<Vec<_>>());
    make_and_drop(1);
    let (_, kept) = heap::measure(|| make_and_drop(1000));
    assert!(kept < 4096, "{kept} bytes were kept");
    Ok(())
}
