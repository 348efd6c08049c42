//! Closures that stand in for another library's work.

use crate::support::cu::{Handle, code, get, must};
use crate::support::kernels::Kernels;
use crate::support::*;
use cuscope::sim::ViolationKind::*;
use cuscope::sim::{self, ForeignWork};
use cuscope::{Context, DeviceBuffer, Result, Stream};
use std::sync::{Arc, Mutex, mpsc};

/// Queues `to = 2 * from` over four elements, as a library would.
fn double(from: u64, to: u64, stream: &Stream) -> Result<()> {
    let work = ForeignWork::new("double").reads(from, 16).writes(to, 16);
    work.queue(stream.as_raw(), move |memory| {
        let doubled: Vec<u32> = memory.read::<u32>(from, 4)?.iter().map(|value| 2 * value).collect();
        memory.write(to, &doubled)
    })
}

#[cuscope::test(simulator)]
fn it_computes_in_its_streams_order() -> Result<()> {
    let _scope = Context::primary(0)?.enter()?;
    let (stream, input, mut output) =
        (Stream::new()?, DeviceBuffer::from_slice(&[1u32, 2, 3, 4])?, DeviceBuffer::<u32>::zeroed(4)?);
    double(input.device_ptr(&stream)?, output.device_ptr_mut(&stream)?, &stream)?;
    drop(input);
    assert_eq!(output.to_vec()?, [2, 4, 6, 8]);
    Ok(())
}

#[cuscope::test(simulator)]
fn it_keeps_only_its_own_stream_busy() -> Result<()> {
    let _scope = Context::primary(0)?.enter()?;
    let (busy, other, (open, gate)) = (Stream::new()?, Stream::new()?, mpsc::channel());
    let gate = Mutex::new(gate);
    ForeignWork::new("slow").queue(busy.as_raw(), move |_| {
        gate.lock().unwrap().recv().unwrap();
        Ok(())
    })?;
    ForeignWork::new("quick").queue(other.as_raw(), |_| Ok(()))?;
    other.synchronize()?;
    assert_eq!(code!(cuStreamQuery(busy.as_raw() as Handle)), NOT_READY);
    open.send(()).unwrap();
    busy.synchronize()
}

/// Runs two pieces of work with empty closures, on streams that nothing orders.
fn side_by_side(
    first: impl Fn(ForeignWork, u64) -> ForeignWork,
    second: impl Fn(ForeignWork, u64) -> ForeignWork,
) -> Result<()> {
    let _scope = Context::primary(0)?.enter()?;
    let (memory, streams) = (foreign::allocate(64), [Stream::new()?, Stream::new()?]);
    first(ForeignWork::new("first"), memory).queue(streams[0].as_raw(), |_| Ok(()))?;
    second(ForeignWork::new("second"), memory).queue(streams[1].as_raw(), |_| Ok(()))?;
    must!(cuCtxSynchronize());
    must!(cuMemFree_v2(memory));
    Ok(())
}

#[cuscope::test(simulator)]
fn what_it_declares_races_even_if_the_closure_is_empty() -> Result<()> {
    side_by_side(|work, memory| work.writes(memory, 33), |work, memory| work.reads(memory + 32, 32))?;
    assert_reported(Race, &["foreign work `first`", "foreign work `second`", "64 bytes of device memory"]);
    Ok(())
}

#[cuscope::test(simulator)]
fn two_reads_and_writes_side_by_side_do_not_race() -> Result<()> {
    side_by_side(|work, memory| work.reads(memory, 64), |work, memory| work.reads(memory, 64))?;
    side_by_side(|work, memory| work.writes(memory, 32), |work, memory| work.writes(memory + 32, 32).reads(0, 0))?;
    assert_eq!(sim::take_violations(), []);
    Ok(())
}

#[cuscope::test(simulator)]
fn only_what_it_writes_counts_as_initialized() -> Result<()> {
    let context = Context::primary(0)?;
    let _scope = context.enter()?;
    let (kernels, stream, memory) = (Kernels::load(&context)?, Stream::new()?, foreign::allocate(8));
    let mut result = DeviceBuffer::<u32>::zeroed(1)?;
    ForeignWork::new("half").writes(memory, 4).reads(memory + 4, 4).queue(stream.as_raw(), |_| Ok(()))?;
    for (source, reports) in [(memory, 0), (memory + 4, 1)] {
        let args = [source, result.device_ptr_mut(&stream)?, 1, 1];
        assert_eq!(foreign::launch(kernels.add.as_raw() as Handle, stream.as_raw() as Handle, &args), SUCCESS);
        stream.synchronize()?;
        assert_eq!(
            sim::take_violations().iter().map(|found| found.kind()).collect::<Vec<_>>(),
            vec![Uninitialized; reports]
        );
    }
    must!(cuMemFree_v2(memory));
    Ok(())
}

#[cuscope::test(simulator)]
fn an_access_that_was_not_declared_is_reported() -> Result<()> {
    let _scope = Context::primary(0)?.enter()?;
    let (stream, buffer) = (Stream::new()?, DeviceBuffer::<u32>::zeroed(4)?);
    let address = buffer.device_ptr(&stream)?;
    let work = ForeignWork::new("sloppy").reads(address, 8);
    work.clone().queue(stream.as_raw(), move |memory| memory.write(address, &[1u32]))?;
    stream.synchronize()?;
    assert_reported(Argument, &["foreign work `sloppy`", "a write of 4 bytes", "not declared"]);
    work.queue(stream.as_raw(), move |memory| memory.read::<u32>(address, 3).map(drop))?;
    stream.synchronize()?;
    assert_reported(Argument, &["a read of 12 bytes", "not declared"]);
    Ok(())
}

#[cuscope::test(simulator, allow_leaks)]
fn freed_memory_is_a_fault() -> Result<()> {
    let _scope = Context::primary(0)?.enter()?;
    let (stream, memory) = (Stream::new()?, foreign::allocate(16));
    must!(cuMemFree_v2(memory));
    double(memory, memory, &stream)?;
    refused(stream.synchronize(), &["ILLEGAL_ADDRESS"]);
    assert_reported(InvalidAccess, &["foreign work `double`", "16 bytes of freed device memory"]);
    refused(double(memory, memory, &stream), &["`double` was not queued", "ILLEGAL_ADDRESS"]);
    Ok(())
}

#[cuscope::test(devices = 2)]
fn memory_of_another_device_is_reported() -> Result<()> {
    let (own, other) = two_contexts()?;
    let _outer = other.enter()?;
    let theirs = foreign::allocate(16);
    own.scope(|| {
        let stream = Stream::new()?;
        ForeignWork::new("gemm").reads(theirs, 16).queue(stream.as_raw(), |_| Ok(()))?;
        stream.synchronize()
    })?;
    assert_reported(WrongContext, &["foreign work `gemm` in context 1 on device 0", "owned by context 2 on device 1"]);
    must!(cuMemFree_v2(theirs));
    Ok(())
}

#[cuscope::test(simulator, allow_leaks)]
fn a_panic_fails_the_wait() -> Result<()> {
    let _scope = Context::primary(0)?.enter()?;
    let stream = Stream::new()?;
    ForeignWork::new("broken").queue(stream.as_raw(), |_| panic!("on purpose"))?;
    refused(stream.synchronize(), &["LAUNCH_FAILED"]);
    assert_reported(KernelPanic, &["foreign work `broken`"]);
    Ok(())
}

#[cuscope::test(simulator)]
fn in_a_graph_it_runs_at_each_replay() -> Result<()> {
    let _scope = Context::primary(0)?.enter()?;
    let (stream, mut buffer) = (Stream::new()?, DeviceBuffer::from_slice(&[1u32, 2, 3, 4])?);
    let (raw, address) = (stream.as_raw() as Handle, buffer.device_ptr_mut(&stream)?);
    must!(cuStreamBeginCapture_v2(raw, 0));
    double(address, address, &stream)?;
    let graph = get!(|out| cuStreamEndCapture(raw, out));
    let runnable = get!(|out| cuGraphInstantiateWithFlags(out, graph, 0));
    (0..3).for_each(|_| must!(cuGraphLaunch(runnable, raw)));
    must!(cuGraphExecDestroy(runnable));
    must!(cuGraphDestroy(graph));
    assert_eq!(buffer.to_vec()?, [8, 16, 24, 32]);
    Ok(())
}

#[cuscope::test(simulator)]
fn its_closure_may_own_resources() -> Result<()> {
    let _scope = Context::primary(0)?.enter()?;
    let stream = Stream::new()?;
    let queue_an_owner = || {
        let owned = Arc::new(Stream::new()?);
        let watch = Arc::downgrade(&owned);
        ForeignWork::new("owner").queue(stream.as_raw(), move |_| {
            let _kept = &owned;
            Ok(())
        })?;
        Result::Ok(watch)
    };
    let direct = queue_an_owner()?;
    stream.synchronize()?;
    assert_eq!(direct.strong_count(), 0);
    settle();
    let streams = live("stream");

    must!(cuStreamBeginCapture_v2(stream.as_raw() as Handle, 2));
    let captured = queue_an_owner()?;
    let graph = get!(|out| cuStreamEndCapture(stream.as_raw() as Handle, out));
    assert_eq!((captured.strong_count(), live("stream")), (1, streams + 1));
    must!(cuGraphDestroy(graph));
    eventually(|| live("stream") == streams);
    Ok(())
}

#[cuscope::test(simulator)]
fn with_no_simulator_running_it_says_so() {
    refused(ForeignWork::new("gemm").queue(std::ptr::null_mut(), |_| Ok(())), &["`gemm`", "it needs the simulator"]);
}
