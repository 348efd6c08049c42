//! Streams, events, callbacks, modules and faults.

use super::*;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

static CALLBACK_STATUS: AtomicI32 = AtomicI32::new(-1);

extern "C" fn note_status(_: Handle, status: i32, _: usize) {
    CALLBACK_STATUS.store(status, SeqCst);
}

conformance! {
    fn streams() {
        let context = create();
        let (mut least, mut greatest, mut stream) = (1, 1, 0);
        answers! {
            cuCtxGetStreamPriorityRange(&mut least, &mut greatest) => 0;
            cuStreamCreate(&mut 0, 8) => 1;
            cuStreamCreateWithPriority(&mut 0, 8, 0) => 1;
            cuStreamCreateWithPriority(&mut stream, 1, -100) => 0;
            cuStreamGetFlags(stream, null_mut()) => 1;
            cuStreamGetPriority(stream, null_mut()) => 1;
            cuStreamDestroy_v2(0) => 400;
        }
        let found: (u32, i32, Handle) =
            (get!(|out| cuStreamGetFlags(stream, out)), get!(|out| cuStreamGetPriority(stream, out)), get!(|out| cuStreamGetCtx(0, out)));
        assert!(least == 0 && greatest < 0 && found == (1, greatest, context));
        let gate = hold(function(c"hold"), stream);
        answers! {
            cuStreamQuery(stream) => 600;
            cuStreamQuery(0) => 0;
            cuStreamDestroy_v2(stream) => 0;
        }
        gate.open();
        must!(cuCtxSynchronize());
    }

    fn the_null_stream_and_blocking_streams_wait_for_each_other() {
        create();
        let (blocking, free, kernel, memory) = (get!(|out| cuStreamCreate(out, 0)), foreign::stream(), function(c"hold"), foreign::allocate(8));
        for (slow, waiting) in [(0, blocking), (blocking, 0)] {
            let gate = hold(kernel, slow);
            answers! {
                cuMemsetD8Async(memory, 1, 4, waiting) => 0;
                cuMemsetD8Async(memory + 4, 1, 4, free) => 0;
                cuStreamSynchronize(free) => 0;
                cuStreamQuery(waiting) => 600;
            }
            gate.open();
            must!(cuCtxSynchronize());
        }
    }

    fn events() {
        create();
        let (stream, other, kernel) = (foreign::stream(), foreign::stream(), function(c"hold"));
        let (start, end, untimed, after, mut time) = (event(0), event(0), event(2), event(2), 0.0);
        answers! {
            cuEventCreate(&mut 0, 64) => 1;
            cuEventCreate(&mut 0, 4) => 1;
            cuEventDestroy_v2(0) => 400;
            cuEventRecord(0, stream) => 400;
            cuEventQuery(0) => 400;
            cuEventSynchronize(0) => 400;
            cuStreamWaitEvent(stream, 0, 0) => 400;
            cuStreamWaitEvent(stream, start, 9) => 1;
            cuEventQuery(start) => 0;
            cuEventSynchronize(start) => 0;
            cuStreamWaitEvent(stream, start, 0) => 0;
            cuEventElapsedTime(&mut time, start, end) => 400;
            cuEventRecord(start, stream) => 0;
            cuEventRecord(untimed, stream) => 0;
        }
        let gate = hold(kernel, stream);
        answers! {
            cuEventRecord(end, stream) => 0;
            cuEventQuery(end) => 600;
            cuEventElapsedTime_v2(&mut time, start, end) => 600;
            cuStreamWaitEvent(other, end, 0) => 0;
            cuEventRecord(after, other) => 0;
            cuEventQuery(after) => 600;
        }
        gate.open();
        answers! {
            cuEventSynchronize(after) => 0;
            cuEventQuery(end) => 0;
            cuEventElapsedTime(&mut time, start, untimed) => 400;
            cuEventElapsedTime(&mut time, start, end) => 0;
            cuEventDestroy_v2(end) => 0;
        }
        assert!(time > 0.0);
    }

    fn callbacks() {
        let context = create();
        let stream = foreign::stream();
        foreign::in_host_callback(stream, move || {
            answers! {
                cuCtxGetCurrent(&mut 0) => 800;
                cuCtxGetId(context, &mut 0) => 800;
                cuCtxPushCurrent_v2(context) => 800;
                cuMemAlloc_v2(&mut 0, 8) => 800;
            }
        });
        answers! {
            cuLaunchHostFunc(stream, None, 0) => 1;
            cuStreamAddCallback(stream, Some(note_status), 0, 1) => 1;
            cuStreamAddCallback(stream, Some(note_status), 0, 0) => 0;
            cuStreamSynchronize(stream) => 0;
        }
        assert_eq!(CALLBACK_STATUS.load(SeqCst), 0);
    }

    fn modules() {
        create();
        let path = std::env::temp_dir().join(format!("cuscope-conformance-{}.ptx", std::process::id()));
        std::fs::write(&path, kernels::PTX).unwrap();
        let (file, image, mut log) = (CString::new(path.to_str().unwrap()).unwrap(), ptx(), [0u8; 512]);
        let (mut module, mut wide, mut offset, mut size) = (0, 0, 0, 0);
        let (mut options, mut values) = ([5, 6], [log.as_mut_ptr() as usize, log.len()]);
        answers! {
            cuModuleLoad(&mut 0, c"/no/such/file".as_ptr()) => 301;
            cuModuleLoad(&mut module, file.as_ptr()) => 0;
            cuModuleUnload(module) => 0;
            cuModuleUnload(0) => 400;
            cuModuleLoadData(&mut 0, c"hello".as_ptr()) => 200;
            cuModuleLoadData(&mut 0, c"".as_ptr()) => 200;
            cuModuleLoadDataEx(&mut 0, c".version 7.0\n.target sm_70\n.entry {".as_ptr(), 2, options.as_mut_ptr(), values.as_mut_ptr()) => 218;
            cuModuleLoadDataEx(&mut module, image.as_ptr(), 0, null_mut(), null_mut()) => 0;
            cuModuleGetFunction(&mut 0, module, c"absent".as_ptr()) => 500;
            cuModuleGetFunction(&mut wide, module, c"wide".as_ptr()) => 0;
            cuFuncGetParamInfo(wide, 16, &mut offset, &mut size) => 1;
            cuFuncGetParamInfo(wide, 6, &mut offset, &mut size) => 0;
        }
        std::fs::remove_file(path).unwrap();
        assert!((offset, size) == (32, 12) && String::from_utf8_lossy(&log).contains("line 3"));

        let (poke, memory) = (function(c"poke"), foreign::allocate(4));
        let mut args = [(&raw const memory).cast(), std::ptr::from_ref(&7u32).cast()];
        let args = args.as_mut_ptr();
        answers! {
            cuLaunchKernel(0, 1, 1, 1, 1, 1, 1, 0, 0, args, null_mut()) => 400;
            cuLaunchKernel(poke, 0, 1, 1, 1, 1, 1, 0, 0, args, null_mut()) => 1;
            cuLaunchKernel(poke, 1, 65536, 1, 1, 1, 1, 0, 0, args, null_mut()) => 1;
            cuLaunchKernel(poke, 1, 1, 1, 64, 32, 1, 0, 0, args, null_mut()) => 1;
            cuLaunchKernel(poke, 1, 1, 1, 1, 1, 65, 0, 0, args, null_mut()) => 1;
            cuLaunchKernel(poke, 1, 1, 1, 1, 1, 1, 49153, 0, args, null_mut()) => 1;
            cuLaunchKernel(poke, 1, 1, 1, 1, 1, 1, 0, 0, null_mut(), null_mut()) => 1;
            cuLaunchKernel(poke, 2, 2, 2, 32, 32, 1, 49152, 0, args, null_mut()) => 0;
        }
        assert_eq!(foreign::read(memory, 4), [7, 0, 0, 0]);
    }

    fn a_fault_sticks_to_the_device() {
        let other = create();
        let context = create();
        let (stream, memory, unused, poke) = (foreign::stream(), foreign::allocate(8), event(2), function(c"poke"));
        let gate = hold(function(c"hold"), stream);
        assert_eq!(launch(poke, stream, &[8, 1]), 0);
        must!(cuStreamAddCallback(stream, Some(note_status), 0, 0));
        gate.open();
        crate::support::eventually(|| CALLBACK_STATUS.load(SeqCst) != -1);
        assert_eq!(CALLBACK_STATUS.load(SeqCst), 700);
        answers! {
            cuStreamSynchronize(stream) => 700;
            cuStreamQuery(stream) => 700;
            cuStreamIsCapturing(stream, &mut 0) => 700;
            cuStreamAddCallback(stream, Some(note_status), 0, 0) => 700;
            cuMemFree_v2(memory) => 700;
            cuStreamDestroy_v2(stream) => 700;
            cuEventDestroy_v2(unused) => 700;
            cuThreadExchangeStreamCaptureMode(&mut 0) => 0;
            cuCtxGetDevice(&mut 0) => 0;
            cuCtxGetId(context, &mut 0) => 0;
            cuCtxDestroy_v2(context) => 0;
            cuMemAlloc_v2(&mut 0, 8) => 700;
            cuCtxSynchronize() => 700;
            cuCtxDestroy_v2(other) => 0;
            cuCtxCreate_v2(&mut 0, 0, 0) => 700;
        }
    }
}
