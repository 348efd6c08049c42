//! The mistakes that the simulator reports, and the correct programs that it does not.

use crate::support::cu::{code, get, must};
use crate::support::kernels::{Kernels, ONE_THREAD};
use crate::support::*;
use cuscope::{Context, DeviceBuffer, Module, Result, Stream, args, sim};

#[track_caller]
fn assert_reported(parts: &[&str]) {
    let found: Vec<String> = sim::take_violations().iter().map(ToString::to_string).collect();
    assert!(found.len() == 1 && parts.iter().all(|part| found[0].contains(part)), "{found:#?}");
}

#[cuscope::test(simulator)]
fn a_use_or_release_without_the_owner_current() -> Result<()> {
    let (owner, other) = two_contexts()?;
    let scope = owner.enter()?;
    let (memory, stream, event) = (foreign::allocate(64), foreign::stream(), get!(|out| cuEventCreate(out, 0)));
    drop(scope);
    must!(cuStreamDestroy_v2(stream));
    assert_reported(&[
        "cuStreamDestroy with no context current",
        "a stream, owned by context 1 on device 0",
        "made by",
    ]);
    let _scope = other.enter()?;
    must!(cuMemsetD8_v2(memory, 0, 1));
    assert_reported(&["cuMemsetD8 with context 2 on device 1 current", "64 bytes of device memory"]);
    must!(cuMemFree_v2(memory));
    assert_reported(&["cuMemFree", "wrong context"]);
    must!(cuEventDestroy_v2(event));
    assert_reported(&["an event"]);
    Ok(())
}

#[cuscope::test(simulator)]
fn handles_and_addresses_that_are_stale() -> Result<()> {
    let gpu = Context::primary(0)?;
    let doomed = get!(|out| cuCtxCreate_v2(out, 0, 0));
    let (memory, event) = (foreign::allocate(64), get!(|out| cuEventCreate(out, 0)));
    must!(cuCtxDestroy_v2(doomed));
    let _scope = gpu.enter()?;
    assert_eq!(code!(cuEventDestroy_v2(event)), 400);
    assert_reported(&["event", "destroyed"]);
    assert_eq!(code!(cuMemFree_v2(memory)), 1);
    assert_reported(&["freed twice"]);
    assert_eq!(code!(cuCtxGetId(doomed, &mut 0)), 709);
    assert_reported(&["context", "destroyed"]);
    Ok(())
}

#[cuscope::test(simulator)]
fn a_race_whichever_side_runs_first() -> Result<()> {
    let gpu = Context::primary(0)?;
    let (_scope, kernels) = (gpu.enter()?, Kernels::load(&gpu)?);
    let (streams, event) = ([Stream::new()?, Stream::new()?], cuscope::Event::new()?);
    let memory = foreign::allocate(64);
    let fill = |on: usize, offset| must!(cuMemsetD8Async(memory + offset, 1, 32, streams[on].as_raw() as _));

    fill(0, 0);
    fill(1, 32);
    gpu.synchronize()?;
    fill(0, 0);
    streams[0].record(&event)?;
    streams[1].wait(&event)?;
    fill(1, 16);
    streams[1].synchronize()?;
    fill(0, 16);
    assert_eq!(sim::take_violations(), [], "apart, ordered by an event, and ordered by the host");

    fill(1, 0);
    assert_reported(&["race", "nothing orders a write", "64 bytes"]);
    gpu.synchronize()?;

    // The host sees the second one finish, but only after the first was queued.
    let gate = kernels.hold(&streams[0])?;
    fill(0, 0);
    fill(1, 0);
    streams[1].synchronize()?;
    gate.open();
    gpu.synchronize()?;
    assert_reported(&["race"]);
    must!(cuMemFree_v2(memory));
    Ok(())
}

#[cuscope::test(simulator)]
fn a_kernel_that_writes_what_it_was_given_to_read() -> Result<()> {
    let gpu = Context::primary(0)?;
    let (kernels, shared) = (Kernels::load(&gpu)?, DeviceBuffer::from_slice_in(&[0u32], &gpu)?);
    let streams = [Stream::new_in(&gpu)?, Stream::new_in(&gpu)?];
    // SAFETY: not upheld, on purpose; the simulator's memory comes to no harm.
    streams.iter().try_for_each(|stream| unsafe { kernels.poke.launch(stream, ONE_THREAD, args![&shared, 1u32]) })?;
    gpu.synchronize()?;
    assert_reported(&["race", "kernel `poke`", &format!("made at {}", file!())]);
    Ok(())
}

#[cuscope::test(simulator, allow_leaks)]
fn a_kernel_with_no_closure_or_one_that_panics() -> Result<()> {
    let stream = Stream::new_in(&Context::primary(0)?)?;
    let kernel = Module::load_in(".version 7.0\n.target sm_70\n.entry nothing() { ret; }", stream.context())?
        .function("nothing")?;
    // SAFETY: it has no parameters and touches nothing.
    let launch = || unsafe { kernel.launch(&stream, ONE_THREAD, args![]) };
    refused(launch(), &["NOT_SUPPORTED"]);
    assert_reported(&["`nothing`", "register_kernel"]);
    sim::register_kernel("nothing", |k| panic!("grid {:?}, block {:?}", k.grid(), k.block()));
    launch()?;
    refused(stream.synchronize(), &["LAUNCH_FAILED"]);
    assert_reported(&["`nothing` panicked"]);
    Ok(())
}

#[cuscope::test(simulator)]
fn a_use_that_is_not_simulated_fails_by_name() -> Result<()> {
    let _scope = Context::primary(0)?.enter()?;
    assert_eq!(code!(cuStreamQuery(2)), 801);
    assert_reported(&["cuStreamQuery", "per-thread", "not implemented"]);
    assert_eq!(sim::driver_symbol("cuArrayCreate_v2"), None);
    Ok(())
}

#[cuscope::test(simulator)]
#[should_panic(expected = "no function named cuMemAloc")]
fn a_misspelt_injection_is_not_ignored() {
    sim::fail_next("cuMemAloc", 2);
}

#[cuscope::test(simulator)]
#[should_panic(expected = "must be an error")]
fn a_success_cannot_be_injected() {
    sim::fail_after(0, 0);
}
