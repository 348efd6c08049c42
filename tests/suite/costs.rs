//! The driver calls and heap allocations that the fast paths make. Times are the benchmark's job.

use crate::support::kernels::{Kernels, ONE_THREAD};
use crate::support::*;
use cuscope::{BufferPool, Context, DeviceBuffer, PinnedBuffer, Result, Stream, args};

#[cuscope::test(simulator)]
fn a_scope_asks_the_driver_and_pushes_only_if_it_must() -> Result<()> {
    let (current, other) = two_contexts()?;
    let _scope = current.enter()?;
    assert_eq!(calls(|| drop(current.enter())), ["cuCtxGetCurrent", "cuCtxGetId", "cuCtxGetCurrent"]);
    assert_eq!(calls(|| drop(other.enter())), ["cuCtxGetCurrent", "cuCtxGetId", "cuCtxPushCurrent", "cuCtxPopCurrent"]);
    assert_eq!(calls(|| drop(Context::current())), [""; 0]);
    Ok(())
}

#[cuscope::test(simulator)]
fn scopes_allocate_nothing_to_a_depth_of_8() -> Result<()> {
    fn nest(contexts: &[Context; 2], depth: usize) {
        if depth > 0 {
            contexts[depth % 2].scope(|| Result::Ok(Context::current()).map(|_| nest(contexts, depth - 1))).unwrap();
        }
    }
    let contexts = two_contexts()?.into();
    assert_eq!(heap::measure(|| nest(&contexts, 8)), (0, 0));
    assert_ne!(heap::measure(|| nest(&contexts, 9)).0, 0);
    Ok(())
}

#[cuscope::test(simulator)]
fn unwinding_from_the_bottom_takes_linear_work() -> Result<()> {
    let contexts = <[_; 2]>::from(two_contexts()?);
    let guards = (0..10_000).map(|depth| contexts[depth % 2].enter()).collect::<Result<Vec<_>>>()?;
    assert!(calls(|| drop(guards)).len() < 150_000);
    Ok(())
}

#[cuscope::test(simulator)]
fn a_launch_of_16_arguments_allocates_nothing() -> Result<()> {
    let gpu = Context::primary(0)?;
    let (kernels, stream) = (Kernels::load(&gpu)?, Stream::new_in(&gpu)?);
    let (mut cell, other) = (DeviceBuffer::<u32>::zeroed_in(1, &gpu)?, DeviceBuffer::<u32>::zeroed_in(1, &gpu)?);
    let mut launch = || {
        // SAFETY: the kernel writes one `u32` through its first argument.
        unsafe {
            kernels.wide.launch(
                &stream,
                ONE_THREAD,
                args![&mut cell, &other, 2u8, 3u16, 4f32, 5f64, [6u32; 3], 7, 8, 9, 10, 11, 12, 13, 14, 15],
            )
        }
        .unwrap()
    };
    assert_eq!(heap::measure(&mut launch), (0, 0));
    assert_eq!(gpu.scope(|| Result::Ok(calls(launch)))?, ["cuCtxGetCurrent", "cuCtxGetId", "cuLaunchKernel"]);
    stream.synchronize()
}

#[cuscope::test(simulator)]
fn work_on_a_single_stream_makes_no_event_call() -> Result<()> {
    let gpu = Context::primary(0)?;
    let work = |stream: Stream| {
        let (kernels, mut host) = (Kernels::load(&gpu)?, PinnedBuffer::from_slice_in(&[1; 64], &stream)?);
        let (mut first, mut second) =
            (DeviceBuffer::zeroed_in(64, &stream)?, DeviceBuffer::from_slice_in(&[0; 64], &stream)?);
        let gate = kernels.hold(&stream)?;
        first.copy_from_pinned(&host, &stream)?;
        kernels.add(&stream, &first, &mut second, 1)?;
        first.copy_from(&second)?;
        drop(second);
        first.copy_to_pinned(&mut host, &stream)?;
        gate.open();
        pollster::block_on(stream.done())?;
        assert_eq!((host.as_slice()?, &*first.to_vec()?), (&[2; 64][..], &[2; 64][..]));
        Result::Ok(())
    };
    for stream in [gpu.default_stream()?, Stream::new_in(&gpu)?] {
        let made = calls(|| work(stream).map(|()| settle()).unwrap());
        assert!(made.contains(&"cuModuleUnload") && !made.iter().any(|name| name.contains("Event")), "{made:?}");
    }
    Ok(())
}

#[cuscope::test(simulator)]
fn a_stream_waits_for_a_write_only_once() -> Result<()> {
    let gpu = Context::primary(0)?;
    let (shared, mut target) =
        (DeviceBuffer::<u8>::zeroed_in(8, &gpu)?, DeviceBuffer::zeroed_in(8, &Stream::new_in(&gpu)?)?);
    let made = calls(|| (0..10).for_each(|_| target.copy_from(&shared).unwrap()));
    let events: Vec<_> = made.into_iter().filter(|name| name.contains("Event")).collect();
    assert_eq!(events, ["cuEventCreate", "cuEventRecord", "cuStreamWaitEvent"]);
    Ok(())
}

#[cuscope::test(simulator)]
fn a_buffer_remembers_few_of_its_dropped_readers_even_while_they_are_held_up() -> Result<()> {
    let gpu = Context::primary(0)?;
    let (slow, held_up, kernels) = (Stream::new_in(&gpu)?, cuscope::Event::new_in(&gpu)?, Kernels::load(&gpu)?);
    let (mut shared, other) = (DeviceBuffer::from_slice_in(&[1], &gpu)?, DeviceBuffer::from_slice_in(&[2], &gpu)?);
    let gate = kernels.hold(&slow)?;
    slow.record(&held_up)?;
    for _ in 0..200 {
        let reader = Stream::new_in(&gpu)?;
        reader.wait(&held_up)?;
        DeviceBuffer::zeroed_in(1, &reader)?.copy_from(&shared)?;
    }
    let waits = calls(|| shared.copy_from(&other).unwrap()).into_iter().filter(|&name| name == "cuStreamWaitEvent");
    assert!((1..=16).contains(&waits.count()));
    gate.open();
    Ok(())
}

#[cuscope::test(simulator)]
fn a_pool_asks_the_driver_one_question() -> Result<()> {
    let pool = BufferPool::new(&Stream::new_in(&Context::primary(0)?)?, 4096);
    // SAFETY: it is not read.
    let cycle = || drop(unsafe { DeviceBuffer::<u8>::uninitialized_in(4096, &pool) }.unwrap());
    cycle();
    assert_eq!(calls(cycle), ["cuCtxGetId"]);
    Ok(())
}

/// A plain test, since the leak check of `#[cuscope::test]` allocates for each resource.
#[test]
fn a_buffer_takes_under_256_bytes_of_the_host() -> Result<()> {
    cuscope::sim::install()?;
    let stream = Stream::new_in(&Context::primary(0)?)?;
    let mut buffers = Vec::with_capacity(100);
    assert_eq!(
        heap::measure(|| buffers.extend((0..100).map(|_| DeviceBuffer::<f32>::zeroed_in(1024, &stream).unwrap()))),
        (0, 0)
    );
    assert!(size_of_val(&buffers[0]) < 256);
    Ok(())
}

/// Sorting through the other readers takes a list as long as they are many, which shows as heap traffic.
#[cuscope::test(simulator)]
fn a_new_reader_does_not_go_through_thousands_of_others() -> Result<()> {
    let gpu = Context::primary(0)?;
    let shared = DeviceBuffer::from_slice_in(&[1u8], &gpu)?;
    let targets = (0..3000).map(|_| DeviceBuffer::zeroed_in(1, &Stream::new_in(&gpu)?));
    let mut targets = targets.collect::<Result<Vec<_>>>()?;
    let (allocations, _) = heap::measure(|| targets.iter_mut().for_each(|target| target.copy_from(&shared).unwrap()));
    assert!(allocations < 300, "{allocations}");
    Ok(())
}
