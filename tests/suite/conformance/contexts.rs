//! Starting, devices, contexts and the stack.

use super::*;
use crate::support::foreign::{current, pop, push, take_stack};

#[cuscope::test]
fn before_and_after_init() {
    answers! {
        cuCtxGetCurrent(&mut 0) => 3;
        cuDeviceGetCount(&mut 0) => 3;
        cuCtxPopCurrent_v2(&mut 0) => 3;
        cuDriverGetVersion(&mut 0) => 0;
        cuDriverGetVersion(null_mut()) => 1;
        cuInit(0) => 0;
        cuInit(0) => 0;
        cuInit(1) => 1;
        cuCtxGetCurrent(&mut 0) => 0;
    }
    finish();
}

conformance! {
    fn names_and_lookups() {
        let name = get!(|out| cuGetErrorName(201, out));
        // SAFETY: the driver's names are static and end in a NUL.
        assert_eq!(unsafe { CStr::from_ptr(name) }, c"CUDA_ERROR_INVALID_CONTEXT");
        let (mut address, mut status) = (std::ptr::null(), -1);
        answers! {
            cuGetErrorName(31337, &mut std::ptr::null()) => 1;
            cuGetErrorString(201, &mut std::ptr::null()) => 0;
            cuGetErrorString(31337, &mut std::ptr::null()) => 1;
            cuGetProcAddress(c"cuNoSuchThing".as_ptr(), &mut address, 12000, 0) => 500;
            cuGetProcAddress(c"cuCtxGetId".as_ptr(), &mut address, 99000, 0) => 1;
            cuGetProcAddress(c"cuCtxGetId".as_ptr(), &mut address, 12000, 0) => 0;
        }
        assert!(!address.is_null());
        for (name, version, expected) in [(c"cuNoSuchThing", 12000, 1), (c"cuCtxGetId", 11040, 2), (c"cuMemAlloc", 12000, 0)] {
            answers!(cuGetProcAddress_v2(name.as_ptr(), &mut address, version, 0, &mut status) => 0;);
            assert_eq!((status, address.is_null()), (expected, expected != 0), "{name:?}");
        }
    }

    fn devices() {
        let (count, mut name, mut value) = (get!(|out| cuDeviceGetCount(out)), [0xFF; 8], -1);
        answers! {
            cuDeviceGetCount(null_mut()) => 1;
            cuDeviceGet(&mut 0, count - 1) => 0;
            cuDeviceGet(&mut 0, count) => 101;
            cuDeviceGet(&mut 0, -1) => 101;
            cuDeviceGetName(name.as_mut_ptr(), 8, 99) => 101;
            cuDeviceGetName(null_mut(), 8, 0) => 1;
            cuDeviceGetName(name.as_mut_ptr(), 4, 0) => 0;
            cuDeviceGetUuid_v2(&mut [0; 16], 0) => 0;
            cuDeviceGetUuid_v2(&mut [0; 16], 99) => 101;
            cuDeviceTotalMem_v2(&mut 0, 0) => 0;
            cuDeviceTotalMem_v2(&mut 0, 99) => 101;
            cuDeviceGetAttribute(&mut value, 9999, 0) => 1;
            cuDeviceGetAttribute(&mut value, 1, 99) => 101;
            cuDeviceCanAccessPeer(&mut value, 0, 99) => 101;
            cuDeviceCanAccessPeer(&mut value, 0, 0) => 0;
        }
        assert_eq!((value, name[4]), (0, 0xFF));
        let limits: [i32; 9] = [1, 2, 3, 4, 5, 6, 7, 8, 10].map(|attribute| get!(|out| cuDeviceGetAttribute(out, attribute, 0)));
        assert_eq!(limits, [1024, 1024, 1024, 64, i32::MAX, 65535, 65535, 49152, 32]);
    }

    fn with_no_context() {
        let image = ptx();
        answers! {
            cuCtxPopCurrent_v2(&mut 0) => 201;
            cuCtxPushCurrent_v2(0) => 1;
            cuCtxSetCurrent(0) => 0;
            cuCtxGetId(0, &mut 0) => 201;
            cuCtxGetDevice(&mut 0) => 201;
            cuCtxSynchronize() => 201;
            cuCtxDestroy_v2(0) => 1;
            cuCtxGetStreamPriorityRange(&mut 0, &mut 0) => 201;
            cuMemGetInfo_v2(&mut 0, &mut 0) => 201;
            cuMemAlloc_v2(&mut 0, 8) => 201;
            cuMemAllocAsync(&mut 0, 8, 0) => 201;
            cuMemHostAlloc(&mut null_mut(), 8, 0) => 201;
            cuMemHostRegister_v2([0; 8].as_mut_ptr(), 8, 0) => 201;
            cuStreamCreate(&mut 0, 1) => 201;
            cuStreamQuery(0) => 201;
            cuStreamSynchronize(0) => 201;
            cuStreamGetCtx(0, &mut 0) => 201;
            cuEventCreate(&mut 0, 0) => 201;
            cuModuleLoadData(&mut 0, image.as_ptr()) => 201;
        }
    }

    fn the_stack() {
        let primary = foreign::retain_primary();
        assert_eq!(current(), 0);
        push(primary);
        let created = create();
        push(created);
        assert_eq!(take_stack(), [primary, created, created]);
        answers! {
            cuCtxSetCurrent(primary) => 0;
            cuCtxPushCurrent_v2(primary) => 0;
            cuCtxPushCurrent_v2(primary) => 0;
            cuCtxSetCurrent(0) => 0;
            cuCtxSetCurrent(created) => 0;
            cuCtxGetCurrent(null_mut()) => 1;
            cuCtxGetDevice(&mut 0) => 0;
            cuCtxGetId(created, null_mut()) => 1;
        }
        let ids: [u64; 3] = [0, created, primary].map(|context| get!(|out| cuCtxGetId(context, out)));
        assert!(ids[0] == ids[1] && ids[1] != ids[2]);
        assert_eq!(std::thread::spawn(current).join().unwrap(), 0);
        assert_eq!(take_stack(), [primary, created]);
    }

    fn creating_and_destroying() {
        let (mut below, mut above) = (0, 0);
        answers! {
            cuCtxCreate_v2(&mut 0, 0, 99) => 101;
            cuCtxCreate_v2(&mut 0, 1 << 20, 0) => 1;
            cuCtxCreate_v3(&mut 0, null_mut(), 0, 0, 99) => 101;
            cuCtxCreate_v4(&mut 0, null_mut(), 0, 99) => 101;
            cuCtxCreate_v3(&mut below, null_mut(), 0, 0, 0) => 0;
            cuCtxCreate_v4(&mut above, null_mut(), 0, 0) => 0;
            cuCtxEnablePeerAccess(below, 0) => 217;
            cuCtxEnablePeerAccess(below, 1) => 1;
            cuCtxDestroy_v2(below) => 0;
        }
        assert_eq!(current(), above);
        must!(cuCtxDestroy_v2(above));
        assert_eq!(current(), below);
        answers! {
            cuMemAlloc_v2(&mut 0, 8) => 709;
            cuCtxGetId(0, &mut 0) => 709;
            cuCtxSynchronize() => 709;
            cuStreamCreate(&mut 0, 1) => 709;
            cuCtxPopCurrent_v2(null_mut()) => 0;
        }
    }

    fn the_primary_context_and_its_reset() {
        answers! {
            cuDevicePrimaryCtxRelease_v2(0) => 201;
            cuDevicePrimaryCtxReset_v2(0) => 0;
            cuDevicePrimaryCtxRetain(&mut 0, 99) => 101;
            cuDevicePrimaryCtxRelease_v2(99) => 101;
            cuDevicePrimaryCtxReset_v2(99) => 101;
            cuDevicePrimaryCtxGetState(99, &mut 0, &mut 0) => 101;
            cuDevicePrimaryCtxSetFlags_v2(99, 0) => 101;
            cuDevicePrimaryCtxSetFlags_v2(0, 1 << 20) => 1;
            cuDevicePrimaryCtxSetFlags_v2(0, 2) => 0;
        }
        let flags: u32 = get!(|out| cuDevicePrimaryCtxGetState(0, out, &mut 0));
        assert_eq!(flags, 2);
        let primary = foreign::retain_primary();
        push(primary);
        let (old_id, old_memory): (u64, _) = (get!(|out| cuCtxGetId(primary, out)), foreign::allocate(1 << 20));
        answers! {
            cuCtxDestroy_v2(primary) => 201;
            cuDevicePrimaryCtxReset_v2(0) => 0;
            cuCtxGetId(primary, &mut 0) => 709;
            cuCtxPushCurrent_v2(primary) => 0;
            cuMemAlloc_v2(&mut 0, 8) => 709;
        }
        assert!(pop() == primary && !foreign::is_primary_active(0) && foreign::retain_primary() == primary);
        let new_id: u64 = get!(|out| cuCtxGetId(primary, out));
        assert!(new_id != old_id && foreign::allocate(1 << 20) == old_memory);
        for is_still_active in [true, false] {
            foreign::release_primary();
            assert_eq!((foreign::is_primary_active(0), current()), (is_still_active, primary));
        }
    }

    fn the_wrong_context_is_mostly_forgiven() {
        let owner = create();
        let (memory, stream, theirs, poke) = (foreign::allocate(8), foreign::stream(), event(0), function(c"poke"));
        pop();
        answers! {
            cuMemcpyHtoD_v2(memory, [0; 8].as_ptr(), 8) => 201;
            cuMemcpyHtoDAsync_v2(memory, [0; 8].as_ptr(), 8, stream) => 0;
            cuEventRecord(theirs, stream) => 0;
            cuStreamSynchronize(stream) => 0;
        }
        create();
        let other_stream = foreign::stream();
        assert_eq!([stream, other_stream, 0].map(|stream| launch(poke, stream, &[memory, 1])), [0, 400, 400]);
        let found: Handle = get!(|out| cuStreamGetCtx(stream, out));
        assert_eq!(found, owner);
        answers! {
            cuStreamSynchronize(stream) => 0;
            cuEventRecord(theirs, other_stream) => 400;
            cuStreamWaitEvent(other_stream, theirs, 0) => 0;
            cuMemsetD8_v2(memory, 0, 8) => 0;
            cuCtxSynchronize() => 0;
            cuMemFree_v2(memory) => 0;
            cuStreamDestroy_v2(stream) => 0;
            cuEventDestroy_v2(theirs) => 0;
        }
    }
}
