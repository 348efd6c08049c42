//! Memory that graphs allocate and free. These tests need a driver with memory pools.

use super::*;
use crate::support::cu::{Address, UpdateResult};

const AUTO_FREE: u64 = 1;

fn allocate(bytes: usize, stream: Handle) -> Address {
    ask!(|out| cuMemAllocAsync(out, bytes, stream))
}

/// A graph that allocates a byte, sets it and leaves it allocated, and that byte's address.
fn leaving_a_byte(stream: Handle, value: u8) -> (Handle, Address) {
    let mut memory = 0;
    let graph = captured(stream, || {
        memory = allocate(1, stream);
        fill(memory, value, 1, stream);
    });
    (graph, memory)
}

/// A graph that copies a value to `result` through memory of its own.
fn with_a_temporary(stream: Handle, value: u8, result: Address) -> Handle {
    captured(stream, || {
        let temporary = allocate(1, stream);
        fill(temporary, value, 1, stream);
        answers! {
            cuMemcpyDtoDAsync_v2(result, temporary, 1, stream) => SUCCESS;
            cuMemFreeAsync(temporary, stream) => SUCCESS;
        }
    })
}

conformance! {
    fn a_graph_that_frees_what_it_allocates_can_be_replayed() {
        enter_primary();
        let (stream, result) = (foreign::stream(), zeros(1));
        let graph = with_a_temporary(stream, 5, result);
        same!(node_types(graph), vec![10, 2, 1, 11]);
        let runnable = instantiate(graph);
        replay(runnable, stream);
        replay(runnable, foreign::stream());
        same!(foreign::read(result, 1), vec![5]);
    }

    fn what_a_replay_leaves_allocated_has_to_be_freed_before_the_next() {
        enter_primary();
        let stream = foreign::stream();
        let (graph, memory) = leaving_a_byte(stream, 5);
        let runnable = instantiate(graph);
        answers!(cuMemFreeAsync(memory, stream) => INVALID_VALUE;);
        replay(runnable, stream);
        answers! {
            cuGraphLaunch(runnable, stream) => INVALID_VALUE;
            cuMemFreeAsync(memory, stream) => SUCCESS;
        }
        replay(runnable, stream);
        answers!(cuMemFree_v2(memory) => SUCCESS;);
        replay(runnable, stream);
        answers! {
            cuGraphExecDestroy(runnable) => SUCCESS;
            cuGraphDestroy(graph) => SUCCESS;
        }
        same!(foreign::read(memory, 1), vec![5]);
        answers!(cuMemFreeAsync(memory, stream) => SUCCESS;);
    }

    fn a_flag_frees_it_at_the_next_replay() {
        enter_primary();
        let stream = foreign::stream();
        let (graph, memory) = leaving_a_byte(stream, 5);
        let runnable = ask!(|out| cuGraphInstantiateWithFlags(out, graph, AUTO_FREE));
        (0..3).for_each(|_| replay(runnable, stream));
        same!(foreign::read(memory, 1), vec![5]);
    }

    fn another_graph_can_free_it() {
        enter_primary();
        let stream = foreign::stream();
        let (graph, memory) = leaving_a_byte(stream, 5);
        let allocates = instantiate(graph);
        let frees = instantiate(captured(stream, || {
            answers! {
                cuMemFreeAsync(memory, stream) => SUCCESS;
                cuMemFreeAsync(memory, stream) => INVALID_VALUE;
            }
        }));
        [allocates, frees, allocates, frees].into_iter().for_each(|runnable| replay(runnable, stream));
        answers!(cuGraphLaunch(frees, stream) => INVALID_VALUE;);
    }

    fn a_graph_with_memory_has_one_executable_at_a_time() {
        enter_primary();
        let graph = with_a_temporary(foreign::stream(), 5, zeros(1));
        let runnable = instantiate(graph);
        answers! {
            cuGraphInstantiateWithFlags(&mut 0, graph, 0) => NOT_SUPPORTED;
            cuGraphExecDestroy(runnable) => SUCCESS;
            cuGraphInstantiateWithFlags(&mut 0, graph, 0) => SUCCESS;
        }
    }

    fn an_update_cannot_bring_other_memory() {
        enter_primary();
        let (stream, result) = (foreign::stream(), zeros(1));
        let runnable = instantiate(with_a_temporary(stream, 5, result));
        let (other, mut details) = (with_a_temporary(stream, 6, result), UpdateResult::default());
        answers!(cuGraphExecUpdate_v2(runnable, other, &mut details) => GRAPH_EXEC_UPDATE_FAILURE;);
        replay(runnable, stream);
        same!((details.result, foreign::read(result, 1)), (1, vec![5]));
    }

    fn memory_from_a_side_stream_is_not_the_graphs() {
        enter_primary();
        let (stream, side, mut memory) = (foreign::stream(), foreign::stream(), 0);
        let runnable = instantiate(captured(stream, || {
            memory = allocate(1, side);
            answers!(cuStreamSynchronize(side) => SUCCESS;);
            fill(memory, 5, 1, stream);
        }));
        (0..2).for_each(|_| replay(runnable, stream));
        same!(foreign::read(memory, 1), vec![5]);
    }

    fn a_device_keeps_memory_for_graphs_until_it_is_trimmed() {
        const STEP: u64 = 32 << 20;
        enter_primary();
        // Used now, used at most, reserved now and reserved at most.
        let figures = || [0, 1, 2, 3].map(|attribute| ask!(|out| cuDeviceGetGraphMemAttribute(0, attribute, out)));
        let stream = foreign::stream();
        let graph = with_a_temporary(stream, 5, zeros(1));
        same!(figures(), [0; 4]);
        let runnable = instantiate(graph);
        replay(runnable, stream);
        same!((figures(), foreign::is_pool_memory_in_use()), ([STEP; 4], false));
        answers! {
            cuGraphExecDestroy(runnable) => SUCCESS;
            cuGraphDestroy(graph) => SUCCESS;
            cuDeviceGraphMemTrim(0) => SUCCESS;
        }
        same!(figures(), [0, STEP, 0, STEP]);
        answers! {
            cuDeviceSetGraphMemAttribute(0, 1, &0) => SUCCESS;
            cuDeviceSetGraphMemAttribute(0, 3, &0) => SUCCESS;
            cuDeviceSetGraphMemAttribute(0, 3, &1) => INVALID_VALUE;
            cuDeviceSetGraphMemAttribute(0, 0, &0) => INVALID_VALUE;
            cuDeviceGetGraphMemAttribute(0, 4, &mut 0) => INVALID_VALUE;
            cuDeviceGraphMemTrim(99) => INVALID_DEVICE;
        }
        same!(figures(), [0; 4]);
    }
}
