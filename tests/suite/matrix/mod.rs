//! Every kind of resource, dropped in every state. A new kind is one entry in `kinds!` below.

mod rows;

use crate::support::cu::{Address, code};
use crate::support::kernels::{FEATURES, Kernels, PTX};
use crate::support::{SUCCESS, silent};
use cuscope::nccl::{Communicator, Reduce};
use cuscope::{
    BufferPool, Context, ContextBound, ContextId, DeviceBuffer, Event, Module, Partition, PinnedBuffer, Result, Stream,
};

/// Makes a resource in the stream's context, and on the stream if it is of a kind that has one.
type Make = fn(&Stream) -> Result<Specimen>;

pub struct Specimen {
    context: ContextId,
    /// Owns the resource. Calling it uses the resource, and checks its data.
    exercise: Box<dyn Fn() -> Result<()> + Send + Sync>,
    /// It is a `ContextBound`, whose value is never released later.
    is_foreign: bool,
    /// It holds a partition, under which the driver refuses a reset.
    forbids_a_reset: bool,
}

fn specimen<T: Send + Sync + 'static>(
    value: T,
    context: fn(&T) -> &Context,
    exercise: fn(&T) -> Result<()>,
) -> Result<Specimen> {
    Ok(Specimen {
        context: context(&value).id(),
        exercise: Box::new(move || exercise(&value)),
        is_foreign: false,
        forbids_a_reset: false,
    })
}

const DATA: [u32; 256] = [0xC0FFEE; 256];

fn holding_data(buffer: DeviceBuffer<u32>) -> Result<Specimen> {
    specimen(buffer, DeviceBuffer::context, |buffer| buffer.to_vec().map(|values| assert_eq!(values, DATA)))
}

/// A buffer that was last written on a stream which is gone, and which nobody has waited for.
fn written_elsewhere(place: &impl cuscope::Place, stream: &Stream) -> Result<Specimen> {
    let mut buffer = DeviceBuffer::zeroed_in(DATA.len(), place)?;
    buffer.copy_from_on(&DeviceBuffer::from_slice_in(&DATA, stream.context())?, &Stream::new_in(stream.context())?)?;
    holding_data(buffer)
}

/// A pinned buffer with a copy that nobody has waited for.
fn pinned_in_use(stream: &Stream) -> Result<Specimen> {
    let pinned = PinnedBuffer::from_slice_in(&DATA, stream)?;
    DeviceBuffer::zeroed_in(256, stream)?.copy_from_pinned(&pinned, stream)?;
    specimen(pinned, PinnedBuffer::context, |pinned| {
        assert_eq!(pinned.as_slice()?, DATA);
        pinned.context().free_memory().map(drop)
    })
}

/// Another library's allocation, which knows nothing of contexts.
struct ForeignMemory(Address);

impl Drop for ForeignMemory {
    fn drop(&mut self) {
        if code!(cuMemFree_v2(self.0)) != SUCCESS {
            rows::note_foreign_failure();
        }
    }
}

fn foreign_memory(stream: &Stream) -> Result<Specimen> {
    let bound = ContextBound::try_new(stream.context(), || {
        let mut address = 0;
        let code = code!(cuMemAlloc_v2(&mut address, 1024));
        if code == SUCCESS { Ok(ForeignMemory(address)) } else { Err(cuscope::Error::NoDevice) }
    })?;
    let made = specimen(bound, ContextBound::context, |bound| bound.with(|memory| assert_ne!(memory.0, 0)))?;
    Ok(Specimen { is_foreign: true, ..made })
}

/// The last owner of a module, a buffer and a temporary, with a replay that nobody has waited for.
fn replayed_graph(stream: &Stream) -> Result<Specimen> {
    let (kernels, input) = (Kernels::load(stream.context())?, DeviceBuffer::from_slice_in(&DATA, stream.context())?);
    let (graph, output) = Stream::new_in(stream.context())?.capture(|| {
        let mut output = DeviceBuffer::zeroed(DATA.len())?;
        kernels.add(stream, &input.try_clone()?, &mut output, 0).map(|()| output)
    })?;
    graph.launch(stream)?;
    specimen(
        (graph, output),
        |(graph, _)| graph.context(),
        |(graph, output)| {
            graph.launch(output.stream())?;
            output.to_vec().map(|values| assert_eq!(values, DATA))
        },
    )
}

/// A group of one rank, with a collective that nobody has waited for.
fn used_communicator(stream: &Stream) -> Result<Specimen> {
    crate::support::ranks::stay_on_loopback();
    rows::note_nccl();
    let communicator = Communicator::all(std::slice::from_ref(stream.context()))?.remove(0);
    communicator.all_reduce(&mut DeviceBuffer::from_slice_in(&DATA, stream)?, Reduce::Sum, stream)?;
    specimen(communicator, Communicator::context, |communicator| {
        let (source, stream) =
            (DeviceBuffer::from_slice_in(&DATA, communicator.context())?, communicator.context().default_stream()?);
        let mut target = DeviceBuffer::zeroed_in(DATA.len(), &stream)?;
        communicator.all_gather(&mut target, &source, &stream)?;
        target.to_vec().map(|values| assert_eq!(values, DATA))
    })
}

fn used_partition(stream: &Stream) -> Result<Specimen> {
    let part = Partition::split_in(&[8], stream.context())?.remove(0);
    let made = specimen(part, Partition::context, |part| {
        DeviceBuffer::from_slice_in(&DATA, &part.new_stream()?)?.to_vec().map(|values| assert_eq!(values, DATA))
    })?;
    Ok(Specimen { forbids_a_reset: true, ..made })
}

macro_rules! rows {
    ($kind:ident $machine:ident $($(#[$condition:meta])* $row:ident($($option:tt)*);)*) => {
        $(rows!(@one $machine $(#[$condition])* $kind $row $($option)*);)*
    };
    (@one any_machine $(#[$condition:meta])* $kind:ident $row:ident $($option:tt)*) => {
        $(#[$condition])*
        #[cuscope::test($($option)*)]
        fn $row() -> cuscope::Result<()> {
            super::rows::$row(super::$kind)
        }
    };
    (@one simulator_without_pools $(#[$condition:meta])* $kind:ident $row:ident $($option:tt)*) => {
        $(#[$condition])*
        #[cuscope::test(simulator, $($option)*)]
        fn $row() -> cuscope::Result<()> {
            cuscope::sim::set_memory_pools(false);
            super::rows::$row(super::$kind)
        }
    };
}

/// Defines a function that makes each kind, and a module with a test for each state.
macro_rules! kinds {
    ($list:ident on $machine:ident: $($kind:ident = |$stream:pat_param| $make:expr;)*) => {
        #[allow(dead_code, reason = "only one list is needed as a whole")]
        const $list: &[Make] = &[$($kind),*];
        $(
            fn $kind($stream: &Stream) -> Result<Specimen> {
                $make
            }

            mod $kind {
                use super::{rows::*, silent};
                rows! { $kind $machine
                    under_another_context(stderr = silent);
                    under_no_context(stderr = silent);
                    on_a_fresh_thread(stderr = silent);
                    while_unwinding(stderr = silent);
                    in_thread_local_destructors(stderr = silent);
                    in_an_exit_handler_registered_before_the_driver(allow_leaks, stderr = only_the_handlers_line);
                    in_an_exit_handler_registered_after_the_driver(allow_leaks, stderr = only_the_handlers_line);
                    #[cfg(unix)]
                    in_a_forked_child(stderr = silent);
                    after_a_reset(allow_leaks, stderr = one_line_about_the_reset);
                    after_a_reset_and_revival(allow_leaks, stderr = one_line_about_the_reset);
                    during_graph_captures(stderr = silent);
                    in_a_host_callback(allow_leaks, stderr = silent);
                    after_a_kernel_fault(allow_leaks, stderr = one_line_for_each_faulted_context);
                    while_ranks_fail(simulator, stderr = silent);
                    with_each_driver_call_failing_in_turn(simulator, allow_leaks, stderr = silent);
                }
            }
        )*
    };
}

kinds! { KINDS on any_machine:
    context = |stream| specimen(stream.context().clone(), |context| context, |context| context.enter().map(drop));
    created_context = |_| holding_data(DeviceBuffer::from_slice_in(&DATA, &Context::create(0)?)?);
    buffer = |stream| holding_data(DeviceBuffer::from_slice_in(&DATA, stream.context())?);
    buffer_of_two_streams = |stream| written_elsewhere(stream, stream);
    pooled_buffer = |stream| written_elsewhere(&BufferPool::new(stream, 1 << 20), stream);
    pool = |stream| {
        let pool = BufferPool::new(stream, 1 << 20);
        drop(DeviceBuffer::from_slice_in(&DATA, &pool)?);
        specimen(pool, |pool| pool.stream().context(), |pool| DeviceBuffer::<u32>::zeroed_in(256, pool).map(drop))
    };
    stream = |stream| specimen(Stream::new_in(stream.context())?, Stream::context, Stream::synchronize);
    // SAFETY: the null stream lives as long as its context.
    borrowed_stream = |stream| specimen(unsafe { Stream::borrow_raw(std::ptr::null_mut(), stream.context()) }?, Stream::context, Stream::synchronize);
    future = |stream| specimen((stream.done(), stream.clone()), |(_, stream)| stream.context(), |(_, stream)| pollster::block_on(stream.done()));
    event = |stream| specimen(Event::new_in(stream.context())?, Event::context, Event::synchronize);
    pinned = |stream| pinned_in_use(stream);
    module = |stream| specimen(Module::load_in(PTX, stream.context())?, Module::context, |module| module.function("add").map(drop));
    function = |stream| specimen(Kernels::load(stream.context())?, |kernels| kernels.add.context(), |kernels| {
        let mut target = DeviceBuffer::zeroed_in(256, kernels.add.context())?;
        kernels.add(&target.stream().clone(), &DeviceBuffer::zeroed_in(256, target.context())?, &mut target, DATA[0])?;
        target.to_vec().map(|values| assert_eq!(values, DATA))
    });
    graph = |stream| replayed_graph(stream);
    variable = |stream| {
        let mut factors = Module::load_in(FEATURES, stream.context())?.variable::<u32>("factors")?;
        factors.fill_on(9, stream)?;
        specimen(factors, DeviceBuffer::context, |factors| factors.to_vec().map(|values| assert_eq!(values, [9; 4])))
    };
    partition = |stream| used_partition(stream);
    communicator = |stream| used_communicator(stream);
    bound = |stream| foreign_memory(stream);
}

// Elsewhere cudarc does not get the simulator.
#[cfg(target_os = "linux")]
kinds! { KINDS_OF_CUDARC on any_machine:
    stream_of_cudarc = |stream| {
        // When one of cudarc's own driver calls fails, it can leak and tell no one.
        rows::note_foreign_failure();
        specimen(cuscope::with_cudarc::CudarcStream::new(stream)?, |shared| shared.stream().context(), |shared| {
            shared.foreign_work(|_| shared.stream().synchronize())
        })
    };
}

kinds! { KINDS_WITHOUT_POOLS on simulator_without_pools:
    buffer_without_a_memory_pool = |stream| written_elsewhere(stream, stream);
    pooled_buffer_without_a_memory_pool = |stream| pooled_buffer(stream);
    graph_without_a_memory_pool = |stream| graph(stream);
    pinned_without_a_memory_pool = |stream| pinned(stream);
}

/// The one row that takes all kinds at once, a thread each, since it has to run so many times.
#[cuscope::test(allow_leaks, repeat = 100, stderr = silent)]
fn by_detached_threads_while_main_returns() -> Result<()> {
    // An exit in the very moment in which NCCL loads is beyond us: see docs/drops.md.
    crate::support::ranks::stay_on_loopback();
    let gpu = Context::primary(0)?;
    let _loads_nccl = cuscope::nccl::Id::new(&gpu);
    rows::by_detached_threads(KINDS.iter().copied())
}
