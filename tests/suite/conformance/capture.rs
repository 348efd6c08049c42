//! Stream capture and graphs.

use super::*;

const GLOBAL: i32 = 0;
const THREAD_LOCAL: i32 = 1;
const RELAXED: i32 = 2;

/// Checks what a call answers during a capture, and then what ending the capture answers.
macro_rules! in_capture {
    ($stream:expr, $mode:expr; $($name:ident($($arg:expr),*) => $code:expr, $end:expr;)*) => {$(
        must!(cuStreamBeginCapture_v2($stream, $mode));
        answers!($name($($arg),*) => $code;);
        check(concat!("ending after ", stringify!($name($($arg),*))), code!(cuStreamEndCapture($stream, &mut 0)), $end);
    )*};
}

conformance! {
    fn a_graph_runs_when_launched_and_not_before() {
        create();
        let (stream, branch, fork, join) = (foreign::stream(), foreign::stream(), event(2), event(2));
        let (memory, mut graph, mut runnable) = (foreign::allocate(2), 0, 0);
        let status = |stream| -> i32 { get!(|out| cuStreamIsCapturing(stream, out)) };
        answers! {
            cuMemsetD8_v2(memory, 0, 2) => 0;
            cuCtxSynchronize() => 0;
            cuStreamEndCapture(stream, &mut graph) => 401;
            cuStreamBeginCapture_v2(0, GLOBAL) => 900;
            cuStreamBeginCapture_v2(stream, 7) => 1;
            cuStreamBeginCapture_v2(stream, GLOBAL) => 0;
            cuStreamBeginCapture_v2(stream, GLOBAL) => 401;
            cuMemsetD8Async(memory, 1, 2, stream) => 0;
            cuEventRecord(fork, stream) => 0;
            cuStreamWaitEvent(branch, fork, 0) => 0;
            cuMemsetD8Async(memory, 2, 1, branch) => 0;
            cuEventRecord(join, branch) => 0;
            cuStreamWaitEvent(stream, join, 0) => 0;
        }
        assert_eq!([stream, branch, 0].map(status), [1, 1, 0]);
        answers! {
            cuStreamEndCapture(stream, &mut graph) => 0;
            cuEventQuery(join) => 1;
            cuStreamWaitEvent(branch, join, 0) => 1;
            cuGraphInstantiateWithFlags(&mut runnable, 0, 0) => 1;
            cuGraphInstantiateWithFlags(&mut runnable, graph, 0) => 0;
            cuGraphDestroy(graph) => 0;
        }
        assert_eq!((status(branch), foreign::read(memory, 2)), (0, vec![0, 0]));
        answers! {
            cuGraphLaunch(0, stream) => 1;
            cuGraphLaunch(runnable, stream) => 0;
            cuStreamSynchronize(stream) => 0;
            cuGraphExecDestroy(runnable) => 0;
            cuGraphExecDestroy(0) => 1;
            cuGraphDestroy(0) => 1;
        }
        assert_eq!(foreign::read(memory, 2), [2, 1]);
    }

    fn what_ruins_a_capture_depends_on_the_mode() {
        create();
        let (stream, other, recorded) = (foreign::stream(), foreign::stream(), event(2));
        let (plain, pooled) = (foreign::allocate(8), get!(|out| cuMemAllocAsync(out, 8, other)));
        must!(cuEventRecord(recorded, other));
        must!(cuCtxSynchronize());
        in_capture! { stream, GLOBAL;
            cuStreamQuery(other) => 900, 901;
            cuStreamSynchronize(other) => 900, 901;
            cuEventQuery(recorded) => 900, 901;
            cuEventSynchronize(recorded) => 900, 901;
            cuMemAlloc_v2(&mut 0, 8) => 900, 901;
            cuMemAllocAsync(&mut 0, 8, other) => 900, 901;
            cuMemFree_v2(plain) => 900, 901;
            cuMemFreeAsync(pooled, other) => 900, 901;
            cuMemFreeAsync(pooled, stream) => 1, 0;
            cuStreamCreate(&mut 0, 1) => 0, 0;
            cuMemGetInfo_v2(&mut 0, &mut 0) => 0, 0;
            cuMemcpyDtoH_v2([0; 8].as_mut_ptr(), plain, 8) => 0, 0;
        }
        in_capture!(stream, THREAD_LOCAL; cuStreamQuery(other) => 900, 901;);
        in_capture!(stream, RELAXED; cuStreamQuery(other) => 0, 0;);

        let mut mode = RELAXED;
        must!(cuThreadExchangeStreamCaptureMode(&mut mode));
        assert_eq!(mode, GLOBAL);
        in_capture! { stream, GLOBAL;
            cuStreamSynchronize(other) => 0, 0;
            cuMemFree_v2(plain) => 0, 0;
            cuMemFreeAsync(pooled, other) => 0, 0;
            cuStreamQuery(stream) => 900, 901;
            cuStreamSynchronize(stream) => 900, 901;
            cuCtxSynchronize() => 900, 901;
            cuStreamWaitEvent(stream, recorded, 0) => 905, 901;
        }
    }

    fn other_threads_ruin_only_a_global_capture() {
        let context = create();
        let stream = foreign::stream();
        for (mode, answer, end) in [(GLOBAL, 900, 901), (THREAD_LOCAL, 0, 0), (RELAXED, 0, 0)] {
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
            cuStreamIsCapturing(0, &mut 0) => 906, 0;
            cuMemsetD8_v2(memory, 0, 8) => 906, 901;
        }
        let mut status = 0;
        answers! {
            cuStreamBeginCapture_v2(blocking, RELAXED) => 0;
            cuEventRecord(captured, blocking) => 0;
            cuEventQuery(captured) => 907;
            cuStreamIsCapturing(blocking, &mut status) => 0;
            cuMemsetD8Async(memory, 0, 8, blocking) => 901;
            cuStreamEndCapture(blocking, &mut 0) => 901;
            cuStreamBeginCapture_v2(blocking, RELAXED) => 0;
            cuEventRecord(captured, blocking) => 0;
            cuStreamWaitEvent(branch, captured, 0) => 0;
            cuMemsetD8Async(memory, 0, 8, branch) => 0;
            cuStreamEndCapture(blocking, &mut 0) => 904;
        }
        assert_eq!(status, 2);
    }
}
