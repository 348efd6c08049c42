//! Stream capture.

use super::*;
use std::ptr::null;

pub(super) const GLOBAL: i32 = 0;
const THREAD_LOCAL: i32 = 1;
pub(super) const RELAXED: i32 = 2;

/// Checks what a call answers during a capture, and then what ending the capture answers.
macro_rules! in_capture {
    ($stream:expr, $mode:expr; $($name:ident($($arg:expr),*) => $code:expr, $end:expr;)*) => {$(
        must!(cuStreamBeginCapture_v2($stream, $mode));
        answers!($name($($arg),*) => $code;);
        check(concat!("ending after ", stringify!($name($($arg),*))), code!(cuStreamEndCapture($stream, &mut 0)), $end);
    )*};
}

/// The nodes that a capturing stream's next work will depend on, sorted.
fn dependencies(stream: Handle) -> Vec<Handle> {
    let (mut nodes, mut edges, mut count) = (null(), null(), 0);
    must!(cuStreamGetCaptureInfo_v3(stream, &mut 0, null_mut(), null_mut(), &mut nodes, &mut edges, &mut count));
    // SAFETY: both arrays have `count` elements, until the next call on the stream.
    let pairs = (0..count).map(|index| unsafe { (*nodes.add(index), *edges.add(index)) });
    sorted(pairs.inspect(|&(_, edge)| same!(edge, 0)).map(|(node, _)| node).collect())
}

fn sorted(mut nodes: Vec<Handle>) -> Vec<Handle> {
    nodes.sort();
    nodes
}

conformance! {
    fn a_graph_runs_when_launched_and_not_before() {
        create();
        let (stream, branch, fork, join) = (foreign::stream(), foreign::stream(), event(2), event(2));
        let (memory, mut graph, mut runnable) = (foreign::allocate(2), 0, 0);
        let status = |stream| -> i32 { get!(|out| cuStreamIsCapturing(stream, out)) };
        answers! {
            cuMemsetD8_v2(memory, 0, 2) => SUCCESS;
            cuCtxSynchronize() => SUCCESS;
            cuStreamEndCapture(stream, &mut graph) => ILLEGAL_STATE;
            cuStreamBeginCapture_v2(0, GLOBAL) => STREAM_CAPTURE_UNSUPPORTED;
            cuStreamBeginCapture_v2(stream, 7) => INVALID_VALUE;
            cuStreamBeginCapture_v2(stream, GLOBAL) => SUCCESS;
            cuStreamBeginCapture_v2(stream, GLOBAL) => ILLEGAL_STATE;
            cuMemsetD8Async(memory, 1, 2, stream) => SUCCESS;
            cuEventRecord(fork, stream) => SUCCESS;
            cuStreamWaitEvent(branch, fork, 0) => SUCCESS;
            cuMemsetD8Async(memory, 2, 1, branch) => SUCCESS;
            cuEventRecord(join, branch) => SUCCESS;
            cuStreamWaitEvent(stream, join, 0) => SUCCESS;
        }
        assert_eq!([stream, branch, 0].map(status), [1, 1, 0]);
        answers! {
            cuStreamEndCapture(stream, &mut graph) => SUCCESS;
            cuEventQuery(join) => INVALID_VALUE;
            cuStreamWaitEvent(branch, join, 0) => INVALID_VALUE;
            cuGraphInstantiateWithFlags(&mut runnable, 0, 0) => INVALID_VALUE;
            cuGraphInstantiateWithFlags(&mut runnable, graph, 0) => SUCCESS;
            cuGraphDestroy(graph) => SUCCESS;
        }
        assert_eq!((status(branch), foreign::read(memory, 2)), (0, vec![0, 0]));
        answers! {
            cuGraphLaunch(0, stream) => INVALID_VALUE;
            cuGraphLaunch(runnable, stream) => SUCCESS;
            cuStreamSynchronize(stream) => SUCCESS;
            cuGraphExecDestroy(runnable) => SUCCESS;
            cuGraphExecDestroy(0) => INVALID_VALUE;
            cuGraphDestroy(0) => INVALID_VALUE;
        }
        assert_eq!(foreign::read(memory, 2), [2, 1]);
    }

    fn replays_of_one_graph_take_turns_even_on_two_streams() {
        create();
        let (first, second, kernel, memory) = (foreign::stream(), foreign::stream(), function(c"hold"), foreign::allocate(8));
        must!(cuStreamBeginCapture_v2(first, RELAXED));
        must!(cuMemsetD8Async(memory, 1, 8, first));
        let graph = get!(|out| cuStreamEndCapture(first, out));
        let runnable = get!(|out| cuGraphInstantiateWithFlags(out, graph, 0));
        let gate = hold(kernel, first);
        must!(cuGraphLaunch(runnable, first));
        must!(cuGraphLaunch(runnable, second));
        pause();
        answers!(cuStreamQuery(second) => NOT_READY;);
        gate.open();
        must!(cuStreamSynchronize(second));
    }

    fn what_ruins_a_capture_depends_on_the_mode() {
        create();
        let (stream, other, recorded) = (foreign::stream(), foreign::stream(), event(2));
        let (plain, pooled) = (foreign::allocate(8), get!(|out| cuMemAllocAsync(out, 8, other)));
        must!(cuEventRecord(recorded, other));
        must!(cuCtxSynchronize());
        in_capture! { stream, GLOBAL;
            cuStreamQuery(other) => STREAM_CAPTURE_UNSUPPORTED, STREAM_CAPTURE_INVALIDATED;
            cuStreamSynchronize(other) => STREAM_CAPTURE_UNSUPPORTED, STREAM_CAPTURE_INVALIDATED;
            cuEventQuery(recorded) => STREAM_CAPTURE_UNSUPPORTED, STREAM_CAPTURE_INVALIDATED;
            cuEventSynchronize(recorded) => STREAM_CAPTURE_UNSUPPORTED, STREAM_CAPTURE_INVALIDATED;
            cuMemAlloc_v2(&mut 0, 8) => STREAM_CAPTURE_UNSUPPORTED, STREAM_CAPTURE_INVALIDATED;
            cuMemAllocAsync(&mut 0, 8, other) => STREAM_CAPTURE_UNSUPPORTED, STREAM_CAPTURE_INVALIDATED;
            cuMemFree_v2(plain) => STREAM_CAPTURE_UNSUPPORTED, STREAM_CAPTURE_INVALIDATED;
            cuMemFreeAsync(pooled, other) => STREAM_CAPTURE_UNSUPPORTED, STREAM_CAPTURE_INVALIDATED;
            cuMemFreeAsync(pooled, stream) => INVALID_VALUE, SUCCESS;
            cuStreamCreate(&mut 0, 1) => SUCCESS, SUCCESS;
            cuMemGetInfo_v2(&mut 0, &mut 0) => SUCCESS, SUCCESS;
            cuMemcpyDtoH_v2([0; 8].as_mut_ptr(), plain, 8) => SUCCESS, SUCCESS;
        }
        in_capture!(stream, THREAD_LOCAL; cuStreamQuery(other) => STREAM_CAPTURE_UNSUPPORTED, STREAM_CAPTURE_INVALIDATED;);
        in_capture!(stream, RELAXED; cuStreamQuery(other) => SUCCESS, SUCCESS;);

        let mut mode = RELAXED;
        must!(cuThreadExchangeStreamCaptureMode(&mut mode));
        assert_eq!(mode, GLOBAL);
        in_capture! { stream, GLOBAL;
            cuStreamSynchronize(other) => SUCCESS, SUCCESS;
            cuMemFree_v2(plain) => SUCCESS, SUCCESS;
            cuMemFreeAsync(pooled, other) => SUCCESS, SUCCESS;
            cuStreamQuery(stream) => STREAM_CAPTURE_UNSUPPORTED, STREAM_CAPTURE_INVALIDATED;
            cuStreamSynchronize(stream) => STREAM_CAPTURE_UNSUPPORTED, STREAM_CAPTURE_INVALIDATED;
            cuCtxSynchronize() => STREAM_CAPTURE_UNSUPPORTED, STREAM_CAPTURE_INVALIDATED;
            cuStreamWaitEvent(stream, recorded, 0) => STREAM_CAPTURE_ISOLATION, STREAM_CAPTURE_INVALIDATED;
        }
    }

    fn other_threads_ruin_only_a_global_capture() {
        let context = create();
        let stream = foreign::stream();
        for (mode, answer, end) in [(GLOBAL, STREAM_CAPTURE_UNSUPPORTED, STREAM_CAPTURE_INVALIDATED), (THREAD_LOCAL, SUCCESS, SUCCESS), (RELAXED, SUCCESS, SUCCESS)] {
            must!(cuStreamBeginCapture_v2(stream, mode));
            let allocate = move || {
                foreign::push(context);
                answers!(cuMemAlloc_v2(&mut 0, 8) => answer;);
            };
            std::thread::spawn(allocate).join().unwrap();
            answers!(cuStreamEndCapture(stream, &mut 0) => end;);
        }
    }

    fn the_null_stream_events_and_branches() {
        create();
        let (blocking, branch, captured, memory) = (get!(|out| cuStreamCreate(out, 0)), foreign::stream(), event(2), foreign::allocate(8));
        in_capture! { blocking, RELAXED;
            cuStreamIsCapturing(0, &mut 0) => STREAM_CAPTURE_IMPLICIT, SUCCESS;
            cuMemsetD8_v2(memory, 0, 8) => STREAM_CAPTURE_IMPLICIT, STREAM_CAPTURE_INVALIDATED;
        }
        let mut status = 0;
        answers! {
            cuStreamBeginCapture_v2(blocking, RELAXED) => SUCCESS;
            cuEventRecord(captured, blocking) => SUCCESS;
            cuEventQuery(captured) => CAPTURED_EVENT;
            cuStreamIsCapturing(blocking, &mut status) => SUCCESS;
            cuMemsetD8Async(memory, 0, 8, blocking) => STREAM_CAPTURE_INVALIDATED;
            cuStreamEndCapture(blocking, &mut 0) => STREAM_CAPTURE_INVALIDATED;
            cuStreamBeginCapture_v2(blocking, RELAXED) => SUCCESS;
            cuEventRecord(captured, blocking) => SUCCESS;
            cuStreamWaitEvent(branch, captured, 0) => SUCCESS;
            cuMemsetD8Async(memory, 0, 8, branch) => SUCCESS;
            cuStreamEndCapture(blocking, &mut 0) => STREAM_CAPTURE_UNJOINED;
        }
        assert_eq!(status, 2);
    }

    fn a_capture_has_an_id_and_a_graph() {
        create();
        let (stream, branch, memory) = (foreign::stream(), foreign::stream(), zeros(8));
        let status_and_id = |stream| {
            let mut id = 0;
            (ask!(|out| cuStreamGetCaptureInfo(stream, out, &mut id)), id)
        };
        same!(status_and_id(stream).0, 0);
        answers!(cuStreamBeginCapture(stream) => SUCCESS;);
        fill(memory, 1, 8, stream);
        order_after(branch, stream);
        let (first, mut graph, mut nodes, mut count) = (status_and_id(stream), 0, null(), 0);
        same!((first.0, status_and_id(branch)), (1, first));
        answers! {
            cuStreamGetCaptureInfo(stream, null_mut(), &mut 0) => INVALID_VALUE;
            cuStreamGetCaptureInfo_v3(stream, &mut 0, &mut 0, &mut 0, null_mut(), &mut null(), &mut 0) => INVALID_VALUE;
            cuStreamGetCaptureInfo_v2(branch, &mut 0, null_mut(), &mut graph, &mut nodes, &mut count) => SUCCESS;
        }
        assert_eq!(count, 1);
        // SAFETY: the array has one element, until the next call on the stream.
        same!(vec![unsafe { *nodes }], nodes_of(graph));
        same!(ask!(|out| cuStreamEndCapture(stream, out)), graph);

        // The oldest form captures in relaxed mode.
        answers!(cuStreamBeginCapture(stream) => SUCCESS;);
        same!(status_and_id(stream).1 == first.1, false);
        answers! {
            cuMemAlloc_v2(&mut 0, 8) => SUCCESS;
            cuStreamQuery(stream) => STREAM_CAPTURE_UNSUPPORTED;
        }
        same!(status_and_id(stream).0, 2);
        answers!(cuStreamEndCapture(stream, &mut 0) => STREAM_CAPTURE_INVALIDATED;);
    }

    fn a_join_depends_on_both_branches() {
        create();
        let (stream, branch, memory) = (foreign::stream(), foreign::stream(), zeros(8));
        captured(stream, || {
            same!(dependencies(stream), vec![]);
            order_after(branch, stream);
            fill(memory, 1, 4, stream);
            fill(memory + 4, 2, 4, branch);
            let both = [dependencies(stream), dependencies(branch)].concat();
            order_after(stream, branch);
            same!((both.len(), dependencies(stream)), (2, sorted(both)));
        });
    }

    fn the_program_can_choose_what_the_next_node_depends_on() {
        const ADD: u32 = 0;
        const SET: u32 = 1;
        create();
        let (stream, memory) = (foreign::stream(), zeros(8));
        answers!(cuStreamUpdateCaptureDependencies(stream, null(), 0, SET) => ILLEGAL_STATE;);
        let graph = captured(stream, || {
            fill(memory, 1, 4, stream);
            let first = dependencies(stream);
            answers! {
                cuStreamUpdateCaptureDependencies(stream, null(), 0, 2) => INVALID_VALUE;
                cuStreamUpdateCaptureDependencies(stream, null(), 0, SET) => SUCCESS;
            }
            same!(dependencies(stream), vec![]);
            fill(memory + 4, 2, 4, stream);
            let second = dependencies(stream);
            answers!(cuStreamUpdateCaptureDependencies_v2(stream, first.as_ptr(), null(), 1, ADD) => SUCCESS;);
            same!(dependencies(stream), sorted([&first[..], &second].concat()));
            // The node that is left out needs no join.
            answers!(cuStreamUpdateCaptureDependencies_v2(stream, first.as_ptr(), &0, 1, SET) => SUCCESS;);
        });
        same!(ask!(|out| cuGraphGetEdges(graph, null_mut(), null_mut(), out)), 0);
        replay(instantiate(graph), stream);
        same!(foreign::read(memory, 8), vec![1, 1, 1, 1, 2, 2, 2, 2]);
    }

    fn what_cannot_be_captured() {
        let (other, theirs) = (create(), zeros(8));
        let (own, memory, stream, kernel) = (create(), zeros(8), foreign::stream(), function(c"poke"));
        let runnable = instantiate(captured(stream, || fill(memory, 1, 8, stream)));
        let mut args = [(&raw const memory).cast(), (&raw const memory).cast()];
        in_capture! { stream, RELAXED;
            cuGraphLaunch(runnable, stream) => STREAM_CAPTURE_UNSUPPORTED, STREAM_CAPTURE_INVALIDATED;
            cuGraphUpload(runnable, stream) => STREAM_CAPTURE_UNSUPPORTED, STREAM_CAPTURE_INVALIDATED;
            cuMemcpyPeerAsync(memory, own, theirs, other, 8, stream) => STREAM_CAPTURE_UNSUPPORTED, STREAM_CAPTURE_INVALIDATED;
            cuMemcpyDtoDAsync_v2(memory, theirs, 8, stream) => SUCCESS, SUCCESS;
            cuLaunchKernel(kernel, 1, 1, 1, 2048, 1, 1, 0, stream, args.as_mut_ptr(), null_mut()) => INVALID_VALUE, STREAM_CAPTURE_INVALIDATED;
        }
    }

    fn the_null_stream_cannot_join_a_capture() {
        create();
        let (stream, fork) = (foreign::stream(), event(2));
        answers! {
            cuStreamBeginCapture_v2(stream, RELAXED) => SUCCESS;
            cuEventRecord(fork, stream) => SUCCESS;
            cuStreamWaitEvent(0, fork, 0) => STREAM_CAPTURE_IMPLICIT;
            cuStreamEndCapture(stream, &mut 0) => STREAM_CAPTURE_INVALIDATED;
        }
    }

    fn only_a_relaxed_capture_can_end_on_another_thread() {
        let context = create();
        for (mode, answer) in [(RELAXED, SUCCESS), (GLOBAL, STREAM_CAPTURE_WRONG_THREAD)] {
            let stream = foreign::stream();
            must!(cuStreamBeginCapture_v2(stream, mode));
            let end = move || {
                foreign::push(context);
                answers!(cuStreamEndCapture(stream, &mut 0) => answer;);
            };
            std::thread::spawn(end).join().unwrap();
        }
    }

    fn a_capture_can_end_with_no_place_for_its_graph() {
        create();
        let stream = foreign::stream();
        must!(cuStreamBeginCapture_v2(stream, RELAXED));
        answers!(cuStreamEndCapture(stream, null_mut()) => SUCCESS;);
        same!(ask!(|out| cuStreamIsCapturing(stream, out)), 0);
    }

    fn a_branch_can_be_destroyed_before_the_capture_ends() {
        create();
        let (stream, branch, memory) = (foreign::stream(), foreign::stream(), zeros(2));
        let graph = captured(stream, || {
            order_after(branch, stream);
            fill(memory, 1, 1, branch);
            order_after(stream, branch);
            answers!(cuStreamDestroy_v2(branch) => SUCCESS;);
            fill(memory + 1, 2, 1, stream);
        });
        replay(instantiate(graph), stream);
        same!(foreign::read(memory, 2), vec![1, 2]);
    }
}
