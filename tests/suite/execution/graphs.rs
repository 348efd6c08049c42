//! The mistakes that only the replay of a graph shows.

use crate::support::cu::{Address, Handle, code, get, must};
use crate::support::kernels::Kernels;
use crate::support::*;
use cuscope::sim::{self, ViolationKind::*};
use cuscope::{Context, ContextGuard, Result, Stream};

/// A stream that captures, and a kernel.
struct Rig {
    stream: Stream,
    kernels: Kernels,
    _scope: ContextGuard,
}

impl Rig {
    fn new() -> Result<Self> {
        let context = Context::primary(0)?;
        Ok(Self { _scope: context.enter()?, stream: Stream::new()?, kernels: Kernels::load(&context)? })
    }

    fn raw(&self) -> Handle {
        self.stream.as_raw() as Handle
    }

    fn capture<T>(&self, work: impl FnOnce() -> T) -> (Handle, T) {
        must!(cuStreamBeginCapture_v2(self.raw(), 2));
        let value = work();
        let graph = get!(|out| cuStreamEndCapture(self.raw(), out));
        let runnable = get!(|out| cuGraphInstantiateWithFlags(out, graph, 0));
        must!(cuGraphDestroy(graph));
        (runnable, value)
    }

    fn allocate(&self, bytes: usize) -> Address {
        get!(|out| cuMemAllocAsync(out, bytes, self.raw()))
    }

    fn free(&self, memory: Address) {
        must!(cuMemFreeAsync(memory, self.raw()));
    }

    fn poke(&self, memory: Address) {
        assert_eq!(foreign::launch(self.kernels.poke.as_raw() as Handle, self.raw(), &[memory, 1]), SUCCESS);
    }

    /// What the replay answers, and what the wait for it does.
    fn replay(&self, runnable: Handle) -> [i32; 2] {
        [code!(cuGraphLaunch(runnable, self.raw())), code!(cuStreamSynchronize(self.raw()))]
    }
}

#[cuscope::test(simulator, allow_leaks)]
fn a_graphs_memory_cannot_be_used_after_its_free() -> Result<()> {
    let rig = Rig::new()?;
    let (runnable, ()) = rig.capture(|| {
        let memory = rig.allocate(4);
        rig.free(memory);
        rig.poke(memory);
    });
    assert_eq!(rig.replay(runnable), [SUCCESS, ILLEGAL_ADDRESS]);
    assert_reported(InvalidAccess, &["kernel `poke`", "4 bytes of unallocated graph memory"]);
    Ok(())
}

#[cuscope::test(simulator, allow_leaks)]
fn a_graphs_memory_cannot_be_used_before_a_replay() -> Result<()> {
    let rig = Rig::new()?;
    let (_, memory) = rig.capture(|| rig.allocate(4));
    must!(cuMemsetD8Async(memory, 0, 4, rig.raw()));
    assert_eq!(code!(cuStreamSynchronize(rig.raw())), ILLEGAL_ADDRESS);
    assert_reported(InvalidAccess, &["a copy or fill", "from byte 0 of", "unallocated graph memory"]);
    Ok(())
}

#[cuscope::test(simulator, allow_leaks)]
fn each_replay_finds_its_memory_unwritten() -> Result<()> {
    let rig = Rig::new()?;
    let ((allocates, memory), result) = (rig.capture(|| rig.allocate(4)), foreign::allocate(4));
    for (is_written, reports) in [(true, 0), (false, 1)] {
        must!(cuGraphLaunch(allocates, rig.raw()));
        if is_written {
            rig.poke(memory);
        }
        assert_eq!(foreign::launch(rig.kernels.add.as_raw() as Handle, rig.raw(), &[memory, result, 1, 1]), SUCCESS);
        rig.free(memory);
        rig.stream.synchronize()?;
        assert_eq!(
            sim::take_violations().iter().map(|found| found.kind()).collect::<Vec<_>>(),
            vec![Uninitialized; reports]
        );
    }
    Ok(())
}

#[cuscope::test(simulator)]
fn a_free_that_the_host_has_waited_for_does_not_race_with_the_next_replay() -> Result<()> {
    let (rig, other) = (Rig::new()?, Stream::new()?);
    let (runnable, memory) = rig.capture(|| rig.allocate(4));
    for _ in 0..2 {
        assert_eq!(rig.replay(runnable), [SUCCESS; 2]);
        must!(cuMemFreeAsync(memory, other.as_raw() as Handle));
        other.synchronize()?;
    }
    must!(cuGraphExecDestroy(runnable));
    assert_eq!(sim::take_violations(), []);
    Ok(())
}

#[cuscope::test(simulator)]
fn a_graph_needs_room_for_its_peak_when_it_is_replayed() -> Result<()> {
    const MIB: usize = 1 << 20;
    sim::set_device_memory(64 * MIB);
    let rig = Rig::new()?;
    let in_the_way = foreign::allocate(32 * MIB);
    let (runnable, ()) = rig.capture(|| (0..1000).for_each(|_| rig.free(rig.allocate(48 * MIB))));
    assert_eq!(rig.replay(runnable), [OUT_OF_MEMORY, SUCCESS]);
    must!(cuMemFree_v2(in_the_way));
    assert_eq!(rig.replay(runnable), [SUCCESS; 2]);
    must!(cuGraphExecDestroy(runnable));
    must!(cuMemFree_v2(foreign::allocate(60 * MIB)));
    Ok(())
}

#[cuscope::test(simulator)]
fn what_a_replay_leaves_allocated_is_a_leak() -> Result<()> {
    let rig = Rig::new()?;
    let (runnable, memory) = rig.capture(|| rig.allocate(4));
    assert_eq!(live("graph memory"), 0);
    assert_eq!(rig.replay(runnable), [SUCCESS; 2]);
    must!(cuGraphExecDestroy(runnable));
    assert_eq!(live("graph memory"), 1);
    must!(cuMemFree_v2(memory));
    Ok(())
}

#[cuscope::test(simulator, allow_leaks)]
fn a_replay_after_a_reset_is_refused() {
    must!(cuInit(0));
    foreign::push(foreign::retain_primary());
    let (stream, memory) = (foreign::stream(), foreign::allocate(4));
    must!(cuStreamBeginCapture_v2(stream, 2));
    must!(cuMemsetD8Async(memory, 0, 4, stream));
    let graph = get!(|out| cuStreamEndCapture(stream, out));
    let runnable = get!(|out| cuGraphInstantiateWithFlags(out, graph, 0));
    foreign::reset_primary();
    foreign::retain_primary();
    assert_eq!(code!(cuGraphLaunch(runnable, foreign::stream())), CONTEXT_IS_DESTROYED);
    assert_reported(StaleHandle, &["cuGraphLaunch", "context 1 on device 0 has ended", "an executable graph"]);
    foreign::pop();
}

#[cuscope::test(simulator)]
fn a_capture_that_fails_or_is_abandoned_leaves_no_graph() -> Result<()> {
    let _scope = Context::primary(0)?.enter()?;
    let (first, branch, fork) = (foreign::stream(), foreign::stream(), get!(|out| cuEventCreate(out, 2)));
    must!(cuStreamBeginCapture_v2(first, 0));
    assert_eq!((live("graph"), code!(cuStreamQuery(first))), (1, STREAM_CAPTURE_UNSUPPORTED));
    assert_eq!((code!(cuStreamEndCapture(first, &mut 0)), live("graph")), (STREAM_CAPTURE_INVALIDATED, 0));

    // It begins here, and a stream of a context that is then destroyed takes part.
    must!(cuStreamBeginCapture_v2(first, 2));
    must!(cuEventRecord(fork, first));
    let doomed = get!(|out| cuCtxCreate_v2(out, 0, 0));
    must!(cuStreamWaitEvent(foreign::stream(), fork, 0));
    must!(cuCtxDestroy_v2(doomed));
    assert_eq!(live("graph"), 0);

    must!(cuStreamBeginCapture_v2(branch, 0));
    must!(cuStreamDestroy_v2(branch));
    assert_reported(Capture, &["the stream is capturing"]);
    must!(cuStreamDestroy_v2(first));
    must!(cuEventDestroy_v2(fork));
    Ok(())
}

#[cuscope::test(simulator, allow_leaks)]
fn a_replay_after_its_host_memory_was_unregistered() -> Result<()> {
    let (rig, host) = (Rig::new()?, vec![0u8; 64].leak().as_mut_ptr());
    must!(cuMemHostRegister_v2(host, 64, 0));
    let memory = foreign::allocate(64);
    let (runnable, ()) = rig.capture(|| must!(cuMemcpyHtoDAsync_v2(memory, host, 64, rig.raw())));
    must!(cuMemHostUnregister(host));
    assert_eq!(rig.replay(runnable), [SUCCESS, ILLEGAL_ADDRESS]);
    assert_reported(InvalidAccess, &["a copy or fill", "freed or out of bounds"]);
    Ok(())
}

#[cuscope::test(simulator, allow_leaks)]
fn a_replay_races_with_a_free_that_nothing_orders_it_after() -> Result<()> {
    let (rig, other) = (Rig::new()?, Stream::new()?);
    let (runnable, memory) = rig.capture(|| rig.allocate(4));
    assert_eq!(rig.replay(runnable), [SUCCESS; 2]);
    must!(cuMemFreeAsync(memory, other.as_raw() as Handle));
    assert_eq!(rig.replay(runnable), [SUCCESS; 2]);
    assert_reported(Race, &["by a free", "by an allocation"]);
    Ok(())
}

#[cuscope::test(simulator, allow_leaks)]
fn a_replay_needs_its_module_only_for_variables() -> Result<()> {
    let rig = Rig::new()?;
    let replay_after_unload = |variables: &str| {
        let module = cuscope::Module::load(format!(
            ".version 7.0\n.target sm_70\n.address_size 64\n{variables}\n.entry k() {{ ret; }}"
        ))?;
        let kernel = module.function("k")?.as_raw() as Handle;
        let (runnable, _) = rig.capture(|| foreign::launch(kernel, rig.raw(), &[]));
        drop(module);
        settle();
        Result::Ok(rig.replay(runnable))
    };
    assert_eq!(replay_after_unload("")?, [SUCCESS; 2]);
    assert_eq!(replay_after_unload(".global .u32 count;")?, [INVALID_HANDLE, SUCCESS]);
    assert_reported(StaleHandle, &["cuGraphLaunch", "the module"]);
    Ok(())
}
