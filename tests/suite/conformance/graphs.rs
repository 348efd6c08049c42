//! Graphs, their executables, and replays.

use super::*;
use crate::support::cu::{Address, Instantiation, UpdateResult};

// `CUgraphInstantiate_flags`.
const AUTO_FREE: u64 = 1;
const UPLOAD: u64 = 2;
const DEVICE_LAUNCH: u64 = 4;
const NODE_PRIORITY: u64 = 8;

/// The flag of a record or a wait that concerns work outside the graph.
const EXTERNAL: u32 = 1;

extern "C" fn do_nothing(_: usize) {}

fn poke(kernel: Handle, stream: Handle, memory: Address, value: u64) {
    same!(launch(kernel, stream, &[memory, value]), SUCCESS);
}

/// What an update answers: its code, its result, and the index of the node that it blames.
fn update(runnable: Handle, graph: Handle) -> (i32, i32, Option<usize>) {
    let mut details = UpdateResult::default();
    let code = code!(cuGraphExecUpdate_v2(runnable, graph, &mut details));
    (code, details.result, nodes_of(graph).iter().position(|&node| node == details.error_node))
}

conformance! {
    fn a_graph_lists_its_nodes_and_edges() {
        create();
        let (stream, kernel, memory, outside) = (foreign::stream(), function(c"poke"), zeros(8), event(2));
        let graph = captured(stream, || {
            poke(kernel, stream, memory, 1);
            answers! {
                cuMemcpyDtoDAsync_v2(memory + 4, memory, 4, stream) => SUCCESS;
                cuMemsetD8Async(memory, 0, 4, stream) => SUCCESS;
                cuLaunchHostFunc(stream, Some(do_nothing), 0) => SUCCESS;
                cuStreamWaitEvent(stream, outside, EXTERNAL) => SUCCESS;
                cuEventRecordWithFlags(outside, stream, EXTERNAL) => SUCCESS;
            }
        });
        same!(node_types(graph), vec![0, 1, 2, 3, 6, 7]);
        let (nodes, mut from, mut to, mut data, mut count) = (nodes_of(graph), [9; 6], [9; 6], [9; 6], 6);
        answers!(cuGraphGetEdges_v2(graph, from.as_mut_ptr(), to.as_mut_ptr(), data.as_mut_ptr(), &mut count) => SUCCESS;);
        same!((count, &from[..5], &to[..5], &data[..5]), (5, &nodes[..5], &nodes[1..], &[0; 5][..]));
        same!([from[5], to[5]], [0, 0]);

        let (mut some, mut count) = ([9; 3], 2);
        answers! {
            cuGraphGetNodes(graph, some.as_mut_ptr(), &mut count) => SUCCESS;
            cuGraphGetNodes(0, null_mut(), &mut 0) => INVALID_VALUE;
            cuGraphGetEdges(graph, from.as_mut_ptr(), null_mut(), &mut 1) => INVALID_VALUE;
            cuGraphNodeGetType(0, &mut 0) => INVALID_VALUE;
        }
        same!((count, some), (2, [nodes[0], nodes[1], 9]));
    }

    fn a_copys_node_says_where_its_sides_are() {
        create();
        let (stream, memory, locked, mut pageable) = (foreign::stream(), zeros(8), pinned(4), [0u8; 4]);
        let pageable = pageable.as_mut_ptr();
        let graph = captured(stream, || {
            answers! {
                cuMemcpyDtoDAsync_v2(memory + 4, memory, 4, stream) => SUCCESS;
                cuMemcpyHtoDAsync_v2(memory, pageable, 4, stream) => SUCCESS;
                cuMemcpyDtoHAsync_v2(locked, memory, 4, stream) => SUCCESS;
                cuMemcpyAsync(memory + 4, memory, 4, stream) => SUCCESS;
                cuMemcpyAsync(memory, pageable as Address, 4, stream) => SUCCESS;
                cuMemcpyAsync(locked as Address, memory, 4, stream) => SUCCESS;
                cuMemsetD8Async(memory, 0, 4, stream) => SUCCESS;
            }
        });
        // The type, host address and device address of each side, and then the size.
        let describe = |node: Handle| {
            let words = ask!(|out| cuGraphMemcpyNodeGetParams(node, out));
            [4, 15, 22].map(|first| [words[first] & 0xff, words[first + 1], words[first + 2]])
        };
        let (nodes, size) = (nodes_of(graph), [4, 1, 1]);
        let (device, host, unified) = (|at| [2, 0, at], |at| [1, at as u64, 0], |at| [4, 0, at]);
        same!(describe(nodes[0]), [device(memory), device(memory + 4), size]);
        same!(describe(nodes[1]), [host(pageable), device(memory), size]);
        same!(describe(nodes[2]), [device(memory), host(locked), size]);
        same!(describe(nodes[3]), [unified(memory), unified(memory + 4), size]);
        same!(describe(nodes[4]), [unified(pageable as Address), unified(memory), size]);
        same!(describe(nodes[5]), [unified(memory), unified(locked as Address), size]);
        answers!(cuGraphMemcpyNodeGetParams(nodes[6], &mut [0; 25]) => INVALID_VALUE;);
    }

    fn the_flags_of_an_executable_are_checked_and_kept() {
        create();
        let (stream, kernel, memory) = (foreign::stream(), function(c"poke"), zeros(4));
        let graph = captured(stream, || poke(kernel, stream, memory, 1));
        for flags in [0, AUTO_FREE, DEVICE_LAUNCH, AUTO_FREE | NODE_PRIORITY] {
            let runnable = ask!(|out| cuGraphInstantiateWithFlags(out, graph, flags));
            same!(ask!(|out| cuGraphExecGetFlags(runnable, out)), flags & !NODE_PRIORITY);
        }
        answers! {
            cuGraphInstantiateWithFlags(&mut 0, graph, AUTO_FREE | DEVICE_LAUNCH) => INVALID_VALUE;
            cuGraphInstantiateWithFlags(&mut 0, graph, UPLOAD) => INVALID_VALUE;
            cuGraphInstantiateWithFlags(&mut 0, graph, 1 << 20) => INVALID_VALUE;
            cuGraphExecGetFlags(0, &mut 0) => INVALID_VALUE;
        }
    }

    fn every_way_to_instantiate_gives_a_graph_that_runs() {
        create();
        let (stream, memory) = (foreign::stream(), zeros(3));
        let graph = |index| captured(stream, || fill(memory + index, 7, 1, stream));
        let mut parameters = Instantiation { flags: UPLOAD, upload_stream: stream, error_node: 9, result: 9 };
        let runnables = [
            ask!(|out| cuGraphInstantiate(out, graph(0), null_mut(), null_mut(), 0)),
            ask!(|out| cuGraphInstantiate_v2(out, graph(1), &mut 0, [0; 64].as_mut_ptr(), 64)),
            ask!(|out| cuGraphInstantiateWithParams(out, graph(2), &mut parameters)),
        ];
        same!((parameters.result, parameters.error_node), (0, 0));
        same!(ask!(|out| cuGraphExecGetFlags(runnables[2], out)), 0);
        answers! {
            cuGraphUpload(runnables[0], stream) => SUCCESS;
            cuGraphUpload(0, stream) => INVALID_VALUE;
            cuStreamSynchronize(stream) => SUCCESS;
        }
        same!(foreign::read(memory, 3), vec![0; 3]);
        runnables.into_iter().for_each(|runnable| replay(runnable, stream));
        same!(foreign::read(memory, 3), vec![7; 3]);
    }

    fn a_refused_instantiation_says_why() {
        create();
        let stream = foreign::stream();
        let refusal = |graph, flags| {
            let mut parameters = Instantiation { flags, ..Default::default() };
            (code!(cuGraphInstantiateWithParams(&mut 0, graph, &mut parameters)), parameters.result, parameters.error_node)
        };
        let on_host = captured(stream, || must!(cuLaunchHostFunc(stream, Some(do_nothing), 0)));
        same!(refusal(on_host, DEVICE_LAUNCH), (INVALID_VALUE, 3, nodes_of(on_host)[0]));
        same!(refusal(on_host, DEVICE_LAUNCH | AUTO_FREE), (INVALID_VALUE, 1, 0));
        same!(refusal(captured(stream, || ()), DEVICE_LAUNCH), (INVALID_VALUE, 1, 0));
    }

    fn an_update_changes_only_later_replays() {
        create();
        let (stream, kernel, memory) = (foreign::stream(), function(c"poke"), zeros(12));
        let graph = |index: u64| captured(stream, || poke(kernel, stream, memory + 4 * index, index + 1));
        let (runnable, second, third) = (instantiate(graph(0)), graph(1), graph(2));
        let gate = hold(function(c"hold"), stream);
        answers!(cuGraphLaunch(runnable, stream) => SUCCESS;);
        gate.open_during(|| same!(update(runnable, second), (SUCCESS, 0, None)));
        replay(runnable, stream);
        same!(foreign::read(memory, 9), vec![1, 0, 0, 0, 2, 0, 0, 0, 0]);
        same!(ask!(|out| cuGraphExecUpdate(runnable, third, &mut 0, out)), 0);
        replay(runnable, stream);
        same!(foreign::read(memory + 8, 1), vec![3]);
    }

    fn an_update_of_another_shape_changes_nothing() {
        create();
        let (stream, branch, kernel, memory) = (foreign::stream(), foreign::stream(), function(c"poke"), zeros(8));
        let (host, first) = (pinned(4), || poke(kernel, stream, memory, 1));
        let copy = |on| must!(cuMemcpyDtoDAsync_v2(memory + 4, memory, 4, on));
        let runnable = instantiate(captured(stream, || {
            first();
            copy(stream);
        }));
        let shorter = captured(stream, first);
        let forked = captured(stream, || {
            order_after(branch, stream);
            first();
            copy(branch);
            order_after(stream, branch);
        });
        let with_a_fill = captured(stream, || {
            first();
            fill(memory + 4, 9, 4, stream);
        });
        let from_the_host = captured(stream, || {
            first();
            must!(cuMemcpyHtoDAsync_v2(memory + 4, host, 4, stream));
        });
        same!(update(runnable, shorter), (GRAPH_EXEC_UPDATE_FAILURE, 2, None));
        same!(update(runnable, forked).1, 2);
        same!(update(runnable, with_a_fill), (GRAPH_EXEC_UPDATE_FAILURE, 3, Some(1)));
        same!(update(runnable, from_the_host), (GRAPH_EXEC_UPDATE_FAILURE, 5, Some(1)));
        same!(update(0, shorter), (INVALID_VALUE, 0, None));
        replay(runnable, stream);
        same!(foreign::read(memory, 8), vec![1, 0, 0, 0, 1, 0, 0, 0]);
    }

    fn host_memory_is_read_at_each_replay() {
        create();
        let (stream, memory, host, pageable) = (foreign::stream(), zeros(2), pinned(1), Box::into_raw(Box::new(1u8)));
        let runnable = instantiate(captured(stream, || {
            must!(cuMemcpyHtoDAsync_v2(memory, pageable, 1, stream));
            must!(cuMemcpyHtoDAsync_v2(memory + 1, host, 1, stream));
        }));
        // SAFETY: each points to a byte that nothing else uses until the replay.
        unsafe { (*pageable, *host) = (2, 3) };
        replay(runnable, stream);
        same!(foreign::read(memory, 2), vec![2, 3]);
    }

    fn an_executable_outlives_its_stream_and_runs_on_when_destroyed() {
        create();
        let (first, second, memory) = (foreign::stream(), foreign::stream(), zeros(1));
        replay(instantiate(captured(first, || ())), first);
        let runnable = instantiate(captured(first, || fill(memory, 1, 1, first)));
        must!(cuStreamDestroy_v2(first));
        let gate = hold(function(c"hold"), second);
        answers! {
            cuGraphLaunch(runnable, second) => SUCCESS;
            cuGraphExecDestroy(runnable) => SUCCESS;
            cuStreamQuery(second) => NOT_READY;
        }
        gate.open();
        must!(cuStreamSynchronize(second));
        same!(foreign::read(memory, 1), vec![1]);
    }

    fn each_node_runs_in_the_context_of_its_capture() {
        let (other, branch, theirs, their_kernel) = (create(), foreign::stream(), zeros(4), function(c"poke"));
        let (_, stream, ours, our_kernel) = (create(), foreign::stream(), zeros(4), function(c"poke"));
        replay(instantiate(captured(stream, || poke(our_kernel, stream, ours, 1))), branch);
        same!(foreign::read(ours, 1), vec![1]);
        let both = captured(stream, || {
            poke(our_kernel, stream, ours, 2);
            order_after(branch, stream);
            foreign::push(other);
            poke(their_kernel, branch, theirs, 3);
            order_after(stream, branch);
            foreign::pop();
        });
        replay(instantiate(both), stream);
        same!([foreign::read(ours, 1)[0], foreign::read(theirs, 1)[0]], [2, 3]);
    }

    fn an_external_event_orders_a_replay_and_other_streams() {
        create();
        let [before, stream, after] = [(); 3].map(|()| foreign::stream());
        let (start, end, memory) = (event(2), event(2), zeros(1));
        answers! {
            cuEventRecordWithFlags(end, stream, EXTERNAL) => ILLEGAL_STATE;
            cuStreamWaitEvent(stream, start, EXTERNAL) => ILLEGAL_STATE;
            cuEventRecordWithFlags(end, stream, 2) => INVALID_VALUE;
        }
        let runnable = instantiate(captured(stream, || {
            answers!(cuStreamWaitEvent(stream, start, EXTERNAL) => SUCCESS;);
            fill(memory, 1, 1, stream);
            answers!(cuEventRecordWithFlags(end, stream, EXTERNAL) => SUCCESS;);
        }));
        replay(runnable, stream);
        let gate = hold(function(c"hold"), before);
        answers! {
            cuEventRecordWithFlags(start, before, 0) => SUCCESS;
            cuGraphLaunch(runnable, stream) => SUCCESS;
            cuStreamWaitEvent(after, end, 0) => SUCCESS;
        }
        fill(memory, 2, 1, after);
        pause();
        same!([stream, after].map(|stream| code!(cuStreamQuery(stream))), [NOT_READY; 2]);
        gate.open();
        must!(cuEventSynchronize(end));
        must!(cuCtxSynchronize());
        same!(foreign::read(memory, 1), vec![2]);
    }
}
