//! The default stream that each thread has in each context.

use super::*;

const LEGACY: Handle = 1;
const PER_THREAD: Handle = 2;

fn id(stream: Handle) -> u64 {
    ask!(|out| cuStreamGetId(stream, out))
}

conformance! {
    fn each_thread_has_one_in_each_context() {
        answers!(cuStreamQuery(PER_THREAD) => INVALID_CONTEXT;);
        create();
        let in_another_context = id(PER_THREAD);
        let context = create();
        let on_another_thread = std::thread::spawn(move || {
            foreign::push(context);
            id(PER_THREAD)
        });
        let ids = [id(PER_THREAD), id(0), id(foreign::stream()), in_another_context, on_another_thread.join().unwrap()];
        same!(HashSet::from(ids).len(), ids.len());
        same!([id(PER_THREAD), id(LEGACY)], [ids[0], ids[1]]);
        same!(ask!(|out| cuStreamGetCtx(PER_THREAD, out)), context);
        same!(ask!(|out| cuStreamGetDevice(PER_THREAD, out)), 0);
        same!(ask!(|out| cuStreamGetFlags(PER_THREAD, out)), 0);
        answers! {
            cuStreamDestroy_v2(PER_THREAD) => INVALID_HANDLE;
            cuStreamGetId(0, null_mut()) => INVALID_VALUE;
            cuStreamGetDevice(0, null_mut()) => INVALID_VALUE;
        }
    }

    fn null_means_it_in_the_per_thread_forms() {
        create();
        let (kernel, memory, blocking) = (function(c"hold"), foreign::allocate(1), get!(|out| cuStreamCreate(out, 0)));
        same!(ask!(|out| cuStreamGetId_ptsz(0, out)), id(PER_THREAD));
        same!(ask!(|out| cuStreamGetId_ptsz(LEGACY, out)), id(0));
        let gate = hold(kernel, blocking);
        answers! {
            cuMemsetD8_v2_ptds(memory, 4, 1) => SUCCESS;
            cuStreamSynchronize(PER_THREAD) => SUCCESS;
            cuStreamQuery_ptsz(0) => SUCCESS;
            cuStreamQuery(blocking) => NOT_READY;
        }
        gate.open();
        same!(foreign::read(memory, 1), vec![4]);
    }

    fn it_takes_turns_with_the_null_stream() {
        create();
        let (kernel, memory) = (function(c"hold"), foreign::allocate(1));
        for (slow, waiting) in [(0, PER_THREAD), (PER_THREAD, 0)] {
            let gate = hold(kernel, slow);
            answers!(cuMemsetD8Async(memory, 1, 1, waiting) => SUCCESS;);
            pause();
            answers!(cuStreamQuery(waiting) => NOT_READY;);
            gate.open();
            must!(cuCtxSynchronize());
        }
    }

    fn its_work_goes_on_after_its_thread_has_ended() {
        let context = create();
        let memory = foreign::allocate(1);
        let fill = move || {
            foreign::push(context);
            answers!(cuMemsetD8Async(memory, 9, 1, PER_THREAD) => SUCCESS;);
        };
        std::thread::spawn(fill).join().unwrap();
        same!(foreign::read(memory, 1), vec![9]);
    }

    fn it_can_be_captured() {
        create();
        answers! {
            cuStreamBeginCapture_v2_ptsz(LEGACY, 0) => STREAM_CAPTURE_UNSUPPORTED;
            cuStreamBeginCapture_v2_ptsz(0, 0) => SUCCESS;
            cuStreamIsCapturing(LEGACY, &mut 0) => STREAM_CAPTURE_IMPLICIT;
            cuStreamEndCapture(PER_THREAD, &mut 0) => SUCCESS;
        }
    }
}
