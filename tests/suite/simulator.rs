//! The mistakes that the simulator reports, and the correct programs that it does not.

use crate::support::cu::{Address, Handle, code, get, must};
use crate::support::kernels::{Kernels, ONE_THREAD, PTX};
use crate::support::*;
use cuscope::sim::ViolationKind::*;
use cuscope::{Context, ContextGuard, DeviceBuffer, Event, Function, Module, Result, Stream, args, sim};

#[cuscope::test(simulator)]
fn a_release_with_no_context_current() -> Result<()> {
    let owner = Context::primary(0)?;
    let stream = owner.scope(|| Result::Ok(foreign::stream()))?;
    must!(cuStreamDestroy_v2(stream));
    let parts = ["cuStreamDestroy with no context current", "a stream, owned by context 1 on device 0", "made by"];
    assert_reported(WrongContext, &parts);
    Ok(())
}

#[cuscope::test(simulator, allow_leaks)]
fn a_use_under_another_context() -> Result<()> {
    let (owner, other) = two_contexts()?;
    let memory = owner.scope(|| Result::Ok(foreign::allocate(64)))?;
    let _scope = other.enter()?;
    must!(cuMemsetD8_v2(memory, 0, 1));
    assert_reported(WrongContext, &["cuMemsetD8 with context 2 on device 1 current", "64 bytes of device memory"]);
    Ok(())
}

#[cuscope::test(simulator)]
fn a_release_under_another_context() -> Result<()> {
    let (owner, other) = two_contexts()?;
    let (memory, event) = owner.scope(|| Result::Ok((foreign::allocate(64), get!(|out| cuEventCreate(out, 0)))))?;
    let _scope = other.enter()?;
    must!(cuMemFree_v2(memory));
    assert_reported(WrongContext, &["cuMemFree"]);
    must!(cuEventDestroy_v2(event));
    assert_reported(WrongContext, &["an event"]);
    Ok(())
}

#[cuscope::test(devices = 2)]
fn a_free_that_fails_under_a_dead_context() -> Result<()> {
    let (owner, other) = two_contexts()?;
    foreign::push(foreign::handle(&owner));
    let (plain, pooled) = (foreign::allocate(64), get!(|out| cuMemAllocAsync(out, 32, 0)));
    foreign::push(foreign::handle(&other));
    must!(cuDevicePrimaryCtxReset_v2(1));
    assert_eq!(code!(cuMemFree_v2(plain)), CONTEXT_IS_DESTROYED);
    assert_reported(WrongContext, &["cuMemFree with a dead context current", "64 bytes"]);
    assert_eq!(code!(cuMemFreeAsync(pooled, 0)), CONTEXT_IS_DESTROYED);
    assert_reported(WrongContext, &["cuMemFreeAsync with a dead context current", "32 bytes"]);
    foreign::pop();
    must!(cuMemFree_v2(plain));
    must!(cuMemFreeAsync(pooled, 0));
    foreign::pop();
    Ok(())
}

#[cuscope::test(simulator)]
fn a_buffer_of_arguments_that_ends_too_early() -> Result<()> {
    let context = Context::primary(0)?;
    let (_scope, kernels, memory) = (context.enter()?, Kernels::load(&context)?, foreign::allocate(4));
    let (poke, size) = (kernels.poke.as_raw() as Handle, 8usize);
    let mut extra = [1, &raw const memory as usize, 2, &raw const size as usize, 0];
    must!(cuLaunchKernel(poke, 1, 1, 1, 1, 1, 1, 0, 0, std::ptr::null_mut(), extra.as_mut_ptr().cast()));
    assert_reported(Argument, &["kernel `poke` takes 12 bytes of arguments, and got 8"]);
    must!(cuMemFree_v2(memory));
    Ok(())
}

#[cuscope::test(simulator)]
fn freed_pinned_memory_is_not_taken_for_pageable_memory() -> Result<()> {
    let _scope = Context::primary(0)?.enter()?;
    let (device, host): (_, *mut u8) = (foreign::allocate(64), get!(|out| cuMemHostAlloc(out, 64, 0)));
    must!(cuMemFreeHost(host));
    assert_eq!(code!(cuMemcpyAsync(host as Address, device, 64, 0)), INVALID_VALUE);
    assert_reported(InvalidAccess, &["not inside a live allocation"]);
    must!(cuMemFree_v2(device));
    Ok(())
}

/// This is what `cuda.h` says. An H200 with driver 580 answers `PEER_ACCESS_UNSUPPORTED`.
#[cuscope::test(simulator)]
fn a_context_is_no_peer_of_itself() -> Result<()> {
    let _scope = Context::primary(0)?.enter()?;
    assert_eq!(code!(cuCtxEnablePeerAccess(foreign::current(), 0)), INVALID_CONTEXT);
    Ok(())
}

/// Makes something in a context that is then destroyed, and enters another.
fn from_a_destroyed_context<T>(make: impl FnOnce() -> T) -> Result<(T, ContextGuard)> {
    let scope = Context::primary(0)?.enter()?;
    let doomed = get!(|out| cuCtxCreate_v2(out, 0, 0));
    let made = make();
    must!(cuCtxDestroy_v2(doomed));
    Ok((made, scope))
}

#[cuscope::test(simulator)]
fn an_event_of_a_destroyed_context() -> Result<()> {
    let (event, _scope) = from_a_destroyed_context(|| get!(|out| cuEventCreate(out, 0)))?;
    assert_eq!(code!(cuEventDestroy_v2(event)), INVALID_HANDLE);
    assert_reported(StaleHandle, &["event", "destroyed"]);
    Ok(())
}

#[cuscope::test(simulator)]
fn the_handle_of_a_destroyed_context() -> Result<()> {
    let (context, _scope) = from_a_destroyed_context(foreign::current)?;
    assert_eq!(code!(cuCtxGetId(context, &mut 0)), CONTEXT_IS_DESTROYED);
    assert_reported(StaleHandle, &["context", "destroyed"]);
    Ok(())
}

#[cuscope::test(simulator)]
fn freeing_memory_of_a_destroyed_context() -> Result<()> {
    let (memory, _scope) = from_a_destroyed_context(|| foreign::allocate(64))?;
    assert_eq!(code!(cuMemFree_v2(memory)), INVALID_VALUE);
    assert_reported(InvalidRelease, &["freed twice"]);
    Ok(())
}

#[cuscope::test(simulator)]
fn filling_memory_of_a_destroyed_context() -> Result<()> {
    let (memory, _scope) = from_a_destroyed_context(|| foreign::allocate(64))?;
    assert_eq!(code!(cuMemsetD8_v2(memory, 0, 1)), INVALID_VALUE);
    assert_reported(InvalidAccess, &["not inside a live allocation"]);
    Ok(())
}

/// Two streams, and 64 bytes that they fill without cuscope's ordering.
struct Rig {
    streams: [Stream; 2],
    memory: Address,
    _scope: ContextGuard,
}

impl Rig {
    fn new() -> Result<Self> {
        let _scope = Context::primary(0)?.enter()?;
        Ok(Self { streams: [Stream::new()?, Stream::new()?], memory: foreign::allocate(64), _scope })
    }

    fn raw(&self, stream: usize) -> Handle {
        self.streams[stream].as_raw() as Handle
    }

    /// Writes 32 bytes.
    fn fill(&self, stream: usize, offset: u64) {
        must!(cuMemsetD8Async(self.memory + offset, 1, 32, self.raw(stream)));
    }

    fn order(&self, earlier: usize, later: usize) -> Result<()> {
        let event = Event::new()?;
        self.streams[earlier].record(&event)?;
        self.streams[later].wait(&event)
    }

    /// Captures a graph that forks from the first stream to the second and joins again, and replays it between other writes.
    fn replay_with_a_branch(&self, in_the_branches: impl FnOnce()) -> Result<()> {
        must!(cuStreamBeginCapture_v2(self.raw(0), 0));
        self.fill(0, 16);
        self.order(0, 1)?;
        in_the_branches();
        self.order(1, 0)?;
        self.fill(0, 16);
        let graph = get!(|out| cuStreamEndCapture(self.raw(0), out));
        let runnable = get!(|out| cuGraphInstantiateWithFlags(out, graph, 0));
        self.fill(0, 16);
        must!(cuGraphLaunch(runnable, self.raw(0)));
        self.fill(0, 16);
        must!(cuGraphExecDestroy(runnable));
        must!(cuGraphDestroy(graph));
        Ok(())
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        must!(cuMemFree_v2(self.memory));
    }
}

#[cuscope::test(simulator)]
fn writes_to_different_bytes_do_not_race() -> Result<()> {
    let rig = Rig::new()?;
    rig.fill(0, 0);
    rig.fill(1, 32);
    assert_eq!(sim::take_violations(), []);
    Ok(())
}

#[cuscope::test(simulator)]
fn rectangles_race_only_where_their_rows_meet() -> Result<()> {
    let rig = Rig::new()?;
    let fill = |stream, offset, width, height| {
        must!(cuMemsetD2D8Async(rig.memory + offset, 16, 1, width, height, rig.raw(stream)))
    };
    fill(0, 0, 8, 4);
    fill(1, 8, 8, 4);
    assert_eq!(sim::take_violations(), []);
    fill(1, 55, 1, 1);
    assert_reported(Race, &["64 bytes"]);
    Ok(())
}

#[cuscope::test(simulator)]
fn writes_that_an_event_orders_do_not_race() -> Result<()> {
    let rig = Rig::new()?;
    rig.fill(0, 0);
    rig.order(0, 1)?;
    rig.fill(1, 16);
    assert_eq!(sim::take_violations(), []);
    Ok(())
}

#[cuscope::test(simulator)]
fn writes_that_the_host_orders_do_not_race() -> Result<()> {
    let rig = Rig::new()?;
    rig.fill(0, 0);
    rig.streams[0].synchronize()?;
    rig.fill(1, 16);
    assert_eq!(sim::take_violations(), []);
    Ok(())
}

#[cuscope::test(simulator)]
fn writes_that_nothing_orders_race() -> Result<()> {
    let rig = Rig::new()?;
    rig.fill(0, 0);
    rig.fill(1, 16);
    assert_reported(Race, &["nothing orders a write", "64 bytes"]);
    Ok(())
}

#[cuscope::test(simulator)]
fn writes_race_even_if_the_later_one_runs_first_and_is_waited_for() -> Result<()> {
    let rig = Rig::new()?;
    let gate = Kernels::load(rig.streams[0].context())?.hold(&rig.streams[0])?;
    rig.fill(0, 0);
    rig.fill(1, 0);
    rig.streams[1].synchronize()?;
    gate.open();
    rig.streams[0].synchronize()?;
    assert_reported(Race, &[]);
    Ok(())
}

#[cuscope::test(simulator)]
fn an_elapsed_time_shows_that_the_work_is_over() -> Result<()> {
    let (rig, end) = (Rig::new()?, Event::timed()?);
    let raw = end.as_raw() as Handle;
    rig.fill(0, 0);
    must!(cuEventRecord(raw, rig.raw(0)));
    eventually(|| code!(cuEventElapsedTime(&mut 0.0, raw, raw)) == SUCCESS);
    rig.fill(1, 0);
    assert_eq!(sim::take_violations(), []);
    Ok(())
}

#[cuscope::test(simulator)]
fn a_contexts_event_covers_what_the_context_waits_for() -> Result<()> {
    let (rig, first) = (Rig::new()?, Event::new()?);
    rig.fill(0, 0);
    must!(cuEventRecord(first.as_raw() as Handle, rig.raw(0)));
    let between = get!(|out| cuCtxCreate_v2(out, 0, 0));
    let second = get!(|out| cuEventCreate(out, 2));
    must!(cuCtxWaitEvent(between, first.as_raw() as Handle));
    must!(cuCtxRecordEvent(between, second));
    foreign::pop();
    must!(cuStreamWaitEvent(rig.raw(1), second, 0));
    rig.fill(1, 0);
    must!(cuCtxDestroy_v2(between));
    assert_eq!(sim::take_violations(), []);
    Ok(())
}

#[cuscope::test(simulator)]
fn the_branches_of_a_graph_race_with_each_other() -> Result<()> {
    let rig = Rig::new()?;
    rig.replay_with_a_branch(|| [0, 1].into_iter().for_each(|stream| rig.fill(stream, 0)))?;
    assert_reported(Race, &["64 bytes"]);
    Ok(())
}

#[cuscope::test(simulator)]
fn a_branch_of_a_graph_does_not_race_with_what_comes_before_or_after() -> Result<()> {
    let rig = Rig::new()?;
    rig.replay_with_a_branch(|| [(0, 0), (1, 32)].into_iter().for_each(|(stream, offset)| rig.fill(stream, offset)))?;
    assert_eq!(sim::take_violations(), []);
    Ok(())
}

#[cuscope::test(simulator)]
fn a_free_on_a_capturing_stream() -> Result<()> {
    let rig = Rig::new()?;
    let answer = foreign::while_capturing(rig.streams[0].context(), rig.raw(0), || {
        code!(cuMemFreeAsync(rig.memory, rig.raw(0)))
    });
    assert_eq!(answer, INVALID_VALUE);
    assert_reported(Capture, &["capturing stream"]);
    Ok(())
}

#[cuscope::test(simulator)]
fn a_call_in_a_host_callback() -> Result<()> {
    let rig = Rig::new()?;
    foreign::in_host_callback(rig.raw(0), || _ = code!(cuCtxSynchronize()));
    rig.streams[0].synchronize()?;
    assert_reported(InHostCallback, &["cuCtxSynchronize"]);
    Ok(())
}

#[cuscope::test(simulator, allow_leaks)]
fn unloading_a_module_whose_kernel_is_queued() -> Result<()> {
    let rig = Rig::new()?;
    let module = std::mem::ManuallyDrop::new(Module::load(PTX)?);
    let gate = Kernels::from_module(&module)?.hold(&rig.streams[0])?;
    let raw = module.as_raw() as Handle;
    gate.open_during(|| must!(cuModuleUnload(raw)));
    assert_reported(ReleasedInUse, &["a kernel is still queued"]);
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
    let found = sim::take_violations();
    assert_eq!(found.iter().map(sim::Violation::kind).collect::<Vec<_>>(), [Argument, Race]);
    let parts = ["kernel `poke`", &format!("made at {}", file!())];
    assert!(found.iter().all(|found| parts.iter().all(|part| found.to_string().contains(part))), "{found:#?}");
    Ok(())
}

fn launch_a_kernel_named_nothing(stream: &Stream) -> Result<()> {
    let kernel: Function = Module::load_in(".version 7.0\n.target sm_70\n.entry nothing() { ret; }", stream.context())?
        .function("nothing")?;
    // SAFETY: it has no parameters and touches nothing.
    unsafe { kernel.launch(stream, ONE_THREAD, args![]) }
}

#[cuscope::test(simulator)]
fn a_kernel_needs_no_closure() -> Result<()> {
    let stream = Stream::new_in(&Context::primary(0)?)?;
    launch_a_kernel_named_nothing(&stream)?;
    stream.synchronize()
}

#[cuscope::test(simulator, allow_leaks)]
fn a_kernel_whose_closure_panics() -> Result<()> {
    let stream = Stream::new_in(&Context::primary(0)?)?;
    sim::register_kernel("nothing", |k| panic!("grid {:?}, block {:?}", k.grid(), k.block()));
    launch_a_kernel_named_nothing(&stream)?;
    refused(stream.synchronize(), &["LAUNCH_FAILED"]);
    assert_reported(KernelPanic, &["`nothing` panicked"]);
    Ok(())
}

#[cuscope::test(simulator)]
fn a_use_that_is_not_simulated_fails_by_name() -> Result<()> {
    let _scope = Context::primary(0)?.enter()?;
    assert_eq!(code!(cuCtxCreate_v3(&mut 0, [0u32; 2].as_mut_ptr().cast(), 1, 0, 0)), NOT_SUPPORTED);
    assert_reported(NotSimulated, &["cuCtxCreate", "execution affinity", "not implemented"]);
    Ok(())
}

#[cuscope::test(simulator)]
fn the_default_streams_of_two_threads_race_and_are_no_leaks() -> Result<()> {
    const PER_THREAD_STREAM: Handle = 2;
    let rig = Rig::new()?;
    let (context, memory) = (foreign::current(), rig.memory);
    let fill = move || {
        foreign::push(context);
        must!(cuMemsetD8Async(memory, 1, 8, PER_THREAD_STREAM));
        foreign::pop();
    };
    std::thread::spawn(fill).join().unwrap();
    fill();
    assert_reported(Race, &["64 bytes"]);
    Ok(())
}

#[cuscope::test(simulator)]
fn a_function_that_is_not_simulated_has_no_address() {
    assert_eq!(sim::driver_symbol("cuArrayCreate_v2"), None);
}

#[cuscope::test(simulator)]
fn a_lookup_of_a_form_that_is_not_simulated_gives_a_stub_that_names_that_form() {
    for (version, flags, symbol) in [(2000, 0, "cuMemcpyAtoA "), (3020, 0, "cuMemcpyAtoA_v2 "), (13000, 2, "_v2_ptds ")]
    {
        let address = get!(|out| cuGetProcAddress(c"cuMemcpyAtoA".as_ptr(), out, version, flags));
        assert_eq!(sim::take_violations(), []);
        // SAFETY: a stub reads no argument.
        let stub = unsafe { std::mem::transmute::<*const std::ffi::c_void, extern "C" fn() -> i32>(address) };
        assert_eq!(stub(), NOT_SUPPORTED);
        assert_reported(NotSimulated, &[symbol]);
    }
}

#[cuscope::test(simulator)]
fn a_need_for_arrays_or_textures_is_explained_once() {
    for name in [c"cuArrayCreate", c"cuTexObjectCreate", c"cuArrayCreate"] {
        let address = get!(|out| cuGetProcAddress(name.as_ptr(), out, 13000, 0));
        // SAFETY: a stub reads no argument.
        let stub = unsafe { std::mem::transmute::<*const std::ffi::c_void, extern "C" fn() -> i32>(address) };
        assert_eq!(stub(), NOT_SUPPORTED);
    }
    assert_reported(NotSimulated, &["cuArrayCreate_v2 is not implemented", "needs a real GPU"]);
}

#[cuscope::test(simulator)]
fn a_need_for_the_runtime_library_is_explained_once_and_a_probe_is_not() {
    let (of_nvrtc, of_cudart) =
        (0xda9151d3_3ae6_cc41_a5c0_4f26d533e328_u128, 0x6bd5fb6c_5bf4_e74a_8987_d93912fd9df9_u128);
    let ask_for = |table: u128| code!(cuGetExportTable(&mut std::ptr::null(), &table.to_be_bytes()));
    assert_eq!((ask_for(of_nvrtc), sim::take_violations()), (INVALID_VALUE, vec![]));
    assert_eq!([ask_for(of_cudart), ask_for(of_cudart)], [NOT_SUPPORTED; 2]);
    assert_reported(NotSimulated, &["runtime library", "cuBLAS"]);
}

#[cuscope::test(simulator)]
#[should_panic(expected = "no function named cuMemAloc")]
fn a_misspelt_injection_is_not_ignored() {
    sim::fail_next("cuMemAloc", OUT_OF_MEMORY);
}

#[cuscope::test(simulator)]
#[should_panic(expected = "must be an error")]
fn a_success_cannot_be_injected() {
    sim::fail_after(0, SUCCESS);
}
