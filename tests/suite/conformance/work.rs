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
            cuCtxGetStreamPriorityRange(&mut least, &mut greatest) => SUCCESS;
            cuStreamCreate(&mut 0, 8) => INVALID_VALUE;
            cuStreamCreateWithPriority(&mut 0, 8, 0) => INVALID_VALUE;
            cuStreamCreateWithPriority(&mut stream, 1, -100) => SUCCESS;
            cuStreamGetFlags(stream, null_mut()) => INVALID_VALUE;
            cuStreamGetPriority(stream, null_mut()) => INVALID_VALUE;
            cuStreamDestroy_v2(0) => INVALID_HANDLE;
        }
        let found: (u32, i32, Handle) =
            (get!(|out| cuStreamGetFlags(stream, out)), get!(|out| cuStreamGetPriority(stream, out)), get!(|out| cuStreamGetCtx(0, out)));
        assert!(least == 0 && greatest < 0 && found == (1, greatest, context));
        let gate = hold(function(c"hold"), stream);
        answers! {
            cuStreamQuery(stream) => NOT_READY;
            cuStreamQuery(0) => SUCCESS;
            cuStreamDestroy_v2(stream) => SUCCESS;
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
                cuMemsetD8Async(memory, 1, 4, waiting) => SUCCESS;
                cuMemsetD8Async(memory + 4, 1, 4, free) => SUCCESS;
                cuStreamSynchronize(free) => SUCCESS;
                cuStreamQuery(waiting) => NOT_READY;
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
            cuEventCreate(&mut 0, 64) => INVALID_VALUE;
            cuEventCreate(&mut 0, 4) => INVALID_VALUE;
            cuEventDestroy_v2(0) => INVALID_HANDLE;
            cuEventRecord(0, stream) => INVALID_HANDLE;
            cuEventQuery(0) => INVALID_HANDLE;
            cuEventSynchronize(0) => INVALID_HANDLE;
            cuStreamWaitEvent(stream, 0, 0) => INVALID_HANDLE;
            cuStreamWaitEvent(stream, start, 9) => INVALID_VALUE;
            cuEventQuery(start) => SUCCESS;
            cuEventSynchronize(start) => SUCCESS;
            cuStreamWaitEvent(stream, start, 0) => SUCCESS;
            cuEventElapsedTime(&mut time, start, end) => INVALID_HANDLE;
            cuEventRecord(start, stream) => SUCCESS;
            cuEventRecord(untimed, stream) => SUCCESS;
        }
        let gate = hold(kernel, stream);
        answers! {
            cuEventRecord(end, stream) => SUCCESS;
            cuEventQuery(end) => NOT_READY;
            cuEventElapsedTime_v2(&mut time, start, end) => NOT_READY;
            cuStreamWaitEvent(other, end, 0) => SUCCESS;
            cuEventRecord(after, other) => SUCCESS;
            cuEventQuery(after) => NOT_READY;
        }
        gate.open();
        answers! {
            cuEventSynchronize(after) => SUCCESS;
            cuEventQuery(end) => SUCCESS;
            cuEventElapsedTime(&mut time, start, untimed) => INVALID_HANDLE;
            cuEventElapsedTime(&mut time, start, end) => SUCCESS;
            cuEventDestroy_v2(end) => SUCCESS;
        }
        assert!(time > 0.0);
    }

    fn callbacks() {
        let context = create();
        let stream = foreign::stream();
        foreign::in_host_callback(stream, move || {
            answers! {
                cuCtxGetCurrent(&mut 0) => NOT_PERMITTED;
                cuCtxGetId(context, &mut 0) => NOT_PERMITTED;
                cuCtxPushCurrent_v2(context) => NOT_PERMITTED;
                cuMemAlloc_v2(&mut 0, 8) => NOT_PERMITTED;
            }
        });
        answers! {
            cuLaunchHostFunc(stream, None, 0) => INVALID_VALUE;
            cuStreamAddCallback(stream, Some(note_status), 0, 1) => INVALID_VALUE;
            cuStreamAddCallback(stream, Some(note_status), 0, 0) => SUCCESS;
            cuStreamSynchronize(stream) => SUCCESS;
        }
        assert_eq!(CALLBACK_STATUS.load(SeqCst), SUCCESS);
    }

    fn modules() {
        create();
        let path = std::env::temp_dir().join(format!("cuscope-conformance-{}.ptx", std::process::id()));
        std::fs::write(&path, kernels::PTX).unwrap();
        let (file, image, mut log) = (CString::new(path.to_str().unwrap()).unwrap(), ptx(), [0u8; 512]);
        let (mut module, mut wide, mut offset, mut size) = (0, 0, 0, 0);
        let (mut options, mut values) = ([5, 6], [log.as_mut_ptr() as usize, log.len()]);
        answers! {
            cuModuleLoad(&mut 0, c"/no/such/file".as_ptr()) => FILE_NOT_FOUND;
            cuModuleLoad(&mut module, file.as_ptr()) => SUCCESS;
            cuModuleUnload(module) => SUCCESS;
            cuModuleUnload(0) => INVALID_HANDLE;
            cuModuleLoadData(&mut 0, c"hello".as_ptr()) => INVALID_IMAGE;
            cuModuleLoadData(&mut 0, c"".as_ptr()) => INVALID_IMAGE;
            cuModuleLoadDataEx(&mut 0, c".version 7.0\n.target sm_70\n.entry {".as_ptr(), 2, options.as_mut_ptr(), values.as_mut_ptr()) => INVALID_PTX;
            cuModuleLoadDataEx(&mut module, image.as_ptr(), 0, null_mut(), null_mut()) => SUCCESS;
            cuModuleGetFunction(&mut 0, module, c"absent".as_ptr()) => NOT_FOUND;
            cuModuleGetFunction(&mut wide, module, c"wide".as_ptr()) => SUCCESS;
            cuFuncGetParamInfo(wide, 16, &mut offset, &mut size) => INVALID_VALUE;
            cuFuncGetParamInfo(wide, 6, &mut offset, &mut size) => SUCCESS;
        }
        std::fs::remove_file(path).unwrap();
        assert!((offset, size) == (32, 12) && String::from_utf8_lossy(&log).contains("line 3"));

        let (poke, memory) = (function(c"poke"), foreign::allocate(4));
        let mut args = [(&raw const memory).cast(), std::ptr::from_ref(&7u32).cast()];
        let args = args.as_mut_ptr();
        answers! {
            cuLaunchKernel(0, 1, 1, 1, 1, 1, 1, 0, 0, args, null_mut()) => INVALID_HANDLE;
            cuLaunchKernel(poke, 0, 1, 1, 1, 1, 1, 0, 0, args, null_mut()) => INVALID_VALUE;
            cuLaunchKernel(poke, 1, 65536, 1, 1, 1, 1, 0, 0, args, null_mut()) => INVALID_VALUE;
            cuLaunchKernel(poke, 1, 1, 1, 64, 32, 1, 0, 0, args, null_mut()) => INVALID_VALUE;
            cuLaunchKernel(poke, 1, 1, 1, 1, 1, 65, 0, 0, args, null_mut()) => INVALID_VALUE;
            cuLaunchKernel(poke, 1, 1, 1, 1, 1, 1, 49153, 0, args, null_mut()) => INVALID_VALUE;
            cuLaunchKernel(poke, 1, 1, 1, 1, 1, 1, 0, 0, null_mut(), null_mut()) => INVALID_VALUE;
            cuLaunchKernel(poke, 2, 2, 2, 32, 32, 1, 49152, 0, args, null_mut()) => SUCCESS;
        }
        assert_eq!(foreign::read(memory, 4), [7, 0, 0, 0]);
    }

    fn a_fault_sticks_to_every_device() {
        let last_device = get!(|out| cuDeviceGetCount(out)) as i32 - 1;
        let other = get!(|out| cuCtxCreate_v2(out, 0, last_device));
        let context = create();
        let (stream, memory, unused, poke) = (foreign::stream(), foreign::allocate(8), event(2), function(c"poke"));
        let gate = hold(function(c"hold"), stream);
        assert_eq!(launch(poke, stream, &[8, 1]), SUCCESS);
        must!(cuStreamAddCallback(stream, Some(note_status), 0, 0));
        gate.open();
        crate::support::eventually(|| CALLBACK_STATUS.load(SeqCst) != -1);
        assert_eq!(CALLBACK_STATUS.load(SeqCst), ILLEGAL_ADDRESS);
        answers! {
            cuStreamSynchronize(stream) => ILLEGAL_ADDRESS;
            cuStreamQuery(stream) => ILLEGAL_ADDRESS;
            cuStreamIsCapturing(stream, &mut 0) => ILLEGAL_ADDRESS;
            cuStreamAddCallback(stream, Some(note_status), 0, 0) => ILLEGAL_ADDRESS;
            cuMemFree_v2(memory) => ILLEGAL_ADDRESS;
            cuStreamDestroy_v2(stream) => ILLEGAL_ADDRESS;
            cuEventDestroy_v2(unused) => ILLEGAL_ADDRESS;
            cuThreadExchangeStreamCaptureMode(&mut 0) => SUCCESS;
            cuCtxGetDevice(&mut 0) => SUCCESS;
            cuCtxGetId(context, &mut 0) => SUCCESS;
            cuCtxDestroy_v2(context) => SUCCESS;
            cuMemAlloc_v2(&mut 0, 8) => ILLEGAL_ADDRESS;
            cuCtxSynchronize() => ILLEGAL_ADDRESS;
            cuCtxDestroy_v2(other) => SUCCESS;
            cuCtxCreate_v2(&mut 0, 0, 0) => ILLEGAL_ADDRESS;
        }
    }
}
