//! Starting, devices, contexts and the stack.

use super::*;
use crate::support::foreign::{current, pop, push, take_stack};

#[cuscope::test]
fn before_and_after_init() {
    answers! {
        cuCtxGetCurrent(&mut 0) => NOT_INITIALIZED;
        cuDeviceGetCount(&mut 0) => NOT_INITIALIZED;
        cuCtxPopCurrent_v2(&mut 0) => NOT_INITIALIZED;
        cuDriverGetVersion(&mut 0) => SUCCESS;
        cuDriverGetVersion(null_mut()) => INVALID_VALUE;
        cuInit(0) => SUCCESS;
        cuInit(0) => SUCCESS;
        cuInit(1) => INVALID_VALUE;
        cuCtxGetCurrent(&mut 0) => SUCCESS;
    }
    finish();
}

conformance! {
    fn names_and_lookups() {
        let name = get!(|out| cuGetErrorName(INVALID_CONTEXT, out));
        // SAFETY: the driver's names are static and end in a NUL.
        assert_eq!(unsafe { CStr::from_ptr(name) }, c"CUDA_ERROR_INVALID_CONTEXT");
        let (mut address, mut status) = (std::ptr::null(), -1);
        answers! {
            cuGetErrorName(31337, &mut std::ptr::null()) => INVALID_VALUE;
            cuGetErrorString(INVALID_CONTEXT, &mut std::ptr::null()) => SUCCESS;
            cuGetErrorString(31337, &mut std::ptr::null()) => INVALID_VALUE;
            cuGetExportTable(&mut std::ptr::null(), &[7; 16]) => INVALID_VALUE;
            cuGetProcAddress(c"cuNoSuchThing".as_ptr(), &mut address, 12000, 0) => NOT_FOUND;
            cuGetProcAddress(c"cuCtxGetId".as_ptr(), &mut address, 99000, 0) => INVALID_VALUE;
            cuGetProcAddress(c"cuCtxGetId".as_ptr(), &mut address, 12000, 0) => SUCCESS;
        }
        assert!(!address.is_null());
        for (name, version, expected) in [(c"cuNoSuchThing", 12000, 1), (c"cuCtxGetId", 11040, 2), (c"cuMemAlloc", 12000, 0)] {
            answers!(cuGetProcAddress_v2(name.as_ptr(), &mut address, version, 0, &mut status) => SUCCESS;);
            assert_eq!((status, address.is_null()), (expected, expected != 0), "{name:?}");
        }
    }

    fn a_lookup_gives_the_form_that_its_version_had() {
        let lookup = |version| -> *const std::ffi::c_void { get!(|out| cuGetProcAddress(c"cuCtxCreate".as_ptr(), out, version, 0)) };
        assert_eq!([lookup(3020), lookup(11040), lookup(12050)], [lookup(11030), lookup(12040), lookup(13000)]);
        assert!(lookup(11030) != lookup(11040) && lookup(12040) != lookup(12050));
    }

    fn devices() {
        let (count, mut name, mut value) = (get!(|out| cuDeviceGetCount(out)), [0xFF; 8], -1);
        answers! {
            cuDeviceGetCount(null_mut()) => INVALID_VALUE;
            cuDeviceGet(&mut 0, count - 1) => SUCCESS;
            cuDeviceGet(&mut 0, count) => INVALID_DEVICE;
            cuDeviceGet(&mut 0, -1) => INVALID_DEVICE;
            cuDeviceGetName(name.as_mut_ptr(), 8, 99) => INVALID_DEVICE;
            cuDeviceGetName(null_mut(), 8, 0) => INVALID_VALUE;
            cuDeviceGetName(name.as_mut_ptr(), 4, 0) => SUCCESS;
            cuDeviceGetUuid_v2(&mut [0; 16], 0) => SUCCESS;
            cuDeviceGetUuid_v2(&mut [0; 16], 99) => INVALID_DEVICE;
            cuDeviceTotalMem_v2(&mut 0, 0) => SUCCESS;
            cuDeviceTotalMem_v2(&mut 0, 99) => INVALID_DEVICE;
            cuDeviceGetAttribute(&mut value, 9999, 0) => INVALID_VALUE;
            cuDeviceGetAttribute(&mut value, 1, 99) => INVALID_DEVICE;
            cuDeviceCanAccessPeer(&mut value, 0, 99) => INVALID_DEVICE;
            cuDeviceCanAccessPeer(&mut value, 0, 0) => SUCCESS;
        }
        assert_eq!((value, name[4]), (0, 0xFF));
        let limits: [i32; 9] = [1, 2, 3, 4, 5, 6, 7, 8, 10].map(|attribute| get!(|out| cuDeviceGetAttribute(out, attribute, 0)));
        assert_eq!(limits, [1024, 1024, 1024, 64, i32::MAX, 65535, 65535, 49152, 32]);
    }

    fn with_no_context() {
        let image = ptx();
        answers! {
            cuCtxPopCurrent_v2(&mut 0) => INVALID_CONTEXT;
            cuCtxPushCurrent_v2(0) => INVALID_VALUE;
            cuCtxSetCurrent(0) => SUCCESS;
            cuCtxGetId(0, &mut 0) => INVALID_CONTEXT;
            cuCtxGetDevice(&mut 0) => INVALID_CONTEXT;
            cuCtxSynchronize() => INVALID_CONTEXT;
            cuCtxDestroy_v2(0) => INVALID_VALUE;
            cuCtxGetStreamPriorityRange(&mut 0, &mut 0) => INVALID_CONTEXT;
            cuMemGetInfo_v2(&mut 0, &mut 0) => INVALID_CONTEXT;
            cuMemAlloc_v2(&mut 0, 8) => INVALID_CONTEXT;
            cuMemAllocAsync(&mut 0, 8, 0) => INVALID_CONTEXT;
            cuMemHostAlloc(&mut null_mut(), 8, 0) => INVALID_CONTEXT;
            cuMemHostRegister_v2([0; 8].as_mut_ptr(), 8, 0) => INVALID_CONTEXT;
            cuStreamCreate(&mut 0, 1) => INVALID_CONTEXT;
            cuStreamQuery(0) => INVALID_CONTEXT;
            cuStreamSynchronize(0) => INVALID_CONTEXT;
            cuStreamGetCtx(0, &mut 0) => INVALID_CONTEXT;
            cuEventCreate(&mut 0, 0) => INVALID_CONTEXT;
            cuModuleLoadData(&mut 0, image.as_ptr()) => INVALID_CONTEXT;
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
            cuCtxSetCurrent(primary) => SUCCESS;
            cuCtxPushCurrent_v2(primary) => SUCCESS;
            cuCtxPushCurrent_v2(primary) => SUCCESS;
            cuCtxSetCurrent(0) => SUCCESS;
            cuCtxSetCurrent(created) => SUCCESS;
            cuCtxGetCurrent(null_mut()) => INVALID_VALUE;
            cuCtxGetDevice(&mut 0) => SUCCESS;
            cuCtxGetId(created, null_mut()) => INVALID_VALUE;
        }
        let ids: [u64; 3] = [0, created, primary].map(|context| get!(|out| cuCtxGetId(context, out)));
        assert!(ids[0] == ids[1] && ids[1] != ids[2]);
        assert_eq!(std::thread::spawn(current).join().unwrap(), 0);
        assert_eq!(take_stack(), [primary, created]);
    }

    fn creating_and_destroying() {
        let (mut below, mut above) = (0, 0);
        answers! {
            cuCtxCreate_v2(&mut 0, 0, 99) => INVALID_DEVICE;
            cuCtxCreate_v2(&mut 0, 1 << 20, 0) => INVALID_VALUE;
            cuCtxCreate_v3(&mut 0, null_mut(), 0, 0, 99) => INVALID_DEVICE;
            cuCtxCreate_v4(&mut 0, null_mut(), 0, 99) => INVALID_DEVICE;
            cuCtxCreate_v3(&mut below, null_mut(), 0, 0, 0) => SUCCESS;
            cuCtxCreate_v4(&mut above, null_mut(), 0, 0) => SUCCESS;
            cuCtxEnablePeerAccess(below, 0) => PEER_ACCESS_UNSUPPORTED;
            cuCtxEnablePeerAccess(below, 1) => INVALID_VALUE;
            cuCtxDestroy_v2(below) => SUCCESS;
        }
        assert_eq!(current(), above);
        must!(cuCtxDestroy_v2(above));
        assert_eq!(current(), below);
        answers! {
            cuMemAlloc_v2(&mut 0, 8) => CONTEXT_IS_DESTROYED;
            cuCtxGetId(0, &mut 0) => CONTEXT_IS_DESTROYED;
            cuCtxSynchronize() => CONTEXT_IS_DESTROYED;
            cuStreamCreate(&mut 0, 1) => CONTEXT_IS_DESTROYED;
            cuCtxPopCurrent_v2(null_mut()) => SUCCESS;
        }
    }

    fn the_primary_context_and_its_reset() {
        answers! {
            cuDevicePrimaryCtxRelease_v2(0) => INVALID_CONTEXT;
            cuDevicePrimaryCtxReset_v2(0) => SUCCESS;
            cuDevicePrimaryCtxRetain(&mut 0, 99) => INVALID_DEVICE;
            cuDevicePrimaryCtxRelease_v2(99) => INVALID_DEVICE;
            cuDevicePrimaryCtxReset_v2(99) => INVALID_DEVICE;
            cuDevicePrimaryCtxGetState(99, &mut 0, &mut 0) => INVALID_DEVICE;
            cuDevicePrimaryCtxSetFlags_v2(99, 0) => INVALID_DEVICE;
            cuDevicePrimaryCtxSetFlags_v2(0, 1 << 20) => INVALID_VALUE;
            cuDevicePrimaryCtxSetFlags_v2(0, 2) => SUCCESS;
        }
        let flags: u32 = get!(|out| cuDevicePrimaryCtxGetState(0, out, &mut 0));
        assert_eq!(flags, 2);
        let primary = foreign::retain_primary();
        push(primary);
        let (old_id, old_memory): (u64, _) = (get!(|out| cuCtxGetId(primary, out)), foreign::allocate(1 << 20));
        answers! {
            cuCtxDestroy_v2(primary) => INVALID_CONTEXT;
            cuDevicePrimaryCtxReset_v2(0) => SUCCESS;
            cuCtxGetId(primary, &mut 0) => CONTEXT_IS_DESTROYED;
            cuCtxPushCurrent_v2(primary) => SUCCESS;
            cuMemAlloc_v2(&mut 0, 8) => CONTEXT_IS_DESTROYED;
        }
        assert!(pop() == primary && !foreign::is_primary_active(0) && foreign::retain_primary() == primary);
        let new_id: u64 = get!(|out| cuCtxGetId(primary, out));
        assert_ne!(new_id, old_id);
        // A GPU usually gives out the old address again. The simulator always does, so that a stale free shows.
        let new_memory = foreign::allocate(1 << 20);
        if cuscope::sim::is_active() {
            assert_eq!(new_memory, old_memory);
        }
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
            cuMemcpyHtoD_v2(memory, [0; 8].as_ptr(), 8) => INVALID_CONTEXT;
            cuMemcpyHtoDAsync_v2(memory, [0; 8].as_ptr(), 8, stream) => SUCCESS;
            cuEventRecord(theirs, stream) => SUCCESS;
            cuStreamSynchronize(stream) => SUCCESS;
        }
        create();
        let other_stream = foreign::stream();
        assert_eq!([stream, other_stream, 0].map(|stream| launch(poke, stream, &[memory, 1])), [SUCCESS, INVALID_HANDLE, INVALID_HANDLE]);
        let found: Handle = get!(|out| cuStreamGetCtx(stream, out));
        assert_eq!(found, owner);
        answers! {
            cuStreamSynchronize(stream) => SUCCESS;
            cuEventRecord(theirs, other_stream) => INVALID_HANDLE;
            cuStreamWaitEvent(other_stream, theirs, 0) => SUCCESS;
            cuMemsetD8_v2(memory, 0, 8) => SUCCESS;
            cuCtxSynchronize() => SUCCESS;
            cuMemFree_v2(memory) => SUCCESS;
            cuStreamDestroy_v2(stream) => SUCCESS;
            cuEventDestroy_v2(theirs) => SUCCESS;
        }
    }

    fn the_first_forms_of_calls_still_work() {
        let context = create();
        answers! {
            cuStreamDestroy(foreign::stream()) => SUCCESS;
            cuEventDestroy(event(0)) => SUCCESS;
        }
        same!(ask!(|out| cuCtxPopCurrent(out)), context);
        answers!(cuCtxPushCurrent(context) => SUCCESS;);
        same!(current(), context);
        answers! {
            cuCtxDestroy(context) => SUCCESS;
            cuDevicePrimaryCtxSetFlags(0, 0) => SUCCESS;
            cuDevicePrimaryCtxRetain(&mut 0, 0) => SUCCESS;
            cuDevicePrimaryCtxRelease(0) => SUCCESS;
            cuDevicePrimaryCtxReset(0) => SUCCESS;
        }
        same!((current(), foreign::is_primary_active(0)), (0, false));
    }

    fn a_context_can_be_named_where_it_is_not_current() {
        let context = create();
        let (stream, kernel) = (foreign::stream(), function(c"hold"));
        let gate = hold(kernel, stream);
        pop();
        same!(ask!(|out| cuCtxGetDevice_v2(out, context)), 0);
        same!(ask!(|out| cuCtxGetApiVersion(context, out)), 3020);
        same!(gate.open_during(|| [code!(cuCtxSynchronize_v2(context)), code!(cuStreamQuery(stream))]), [SUCCESS; 2]);
        answers! {
            cuCtxGetDevice_v2(&mut 0, 0) => INVALID_CONTEXT;
            cuCtxGetApiVersion(0, &mut 0) => INVALID_CONTEXT;
            cuCtxSynchronize_v2(0) => INVALID_CONTEXT;
        }
    }

    fn peer_access_is_disabled_only_once() {
        let last_device = get!(|out| cuDeviceGetCount(out)) as i32 - 1;
        let peer = get!(|out| cuCtxCreate_v2(out, 0, last_device));
        create();
        if code!(cuCtxEnablePeerAccess(peer, 0)) == SUCCESS {
            answers!(cuCtxDisablePeerAccess(peer) => SUCCESS;);
        }
        answers! {
            cuCtxDisablePeerAccess(peer) => PEER_ACCESS_NOT_ENABLED;
            cuCtxDisablePeerAccess(0) => INVALID_CONTEXT;
        }
    }

    fn an_event_orders_all_the_streams_of_two_contexts() {
        let waiting = create();
        let (late, memory, theirs) = (foreign::stream(), foreign::allocate(1), event(2));
        let busy = create();
        let (all_work, idle, kernel) = (event(2), foreign::stream(), function(c"hold"));
        let gate = hold(kernel, foreign::stream());
        answers! {
            cuCtxRecordEvent(busy, theirs) => INVALID_HANDLE;
            cuCtxRecordEvent(busy, all_work) => SUCCESS;
            cuCtxWaitEvent(waiting, all_work) => SUCCESS;
            cuStreamQuery(idle) => SUCCESS;
            cuMemsetD8Async(memory, 1, 1, late) => SUCCESS;
        }
        pause();
        answers! {
            cuEventQuery(all_work) => NOT_READY;
            cuStreamQuery(late) => NOT_READY;
        }
        gate.open();
        answers! {
            cuStreamSynchronize(late) => SUCCESS;
            cuEventQuery(all_work) => SUCCESS;
        }
    }

    fn the_last_detach_destroys_a_context() {
        answers!(cuCtxAttach(&mut 0, 0) => INVALID_CONTEXT;);
        let (below, context) = (create(), create());
        same!(ask!(|out| cuCtxAttach(out, 0)), context);
        answers! {
            cuCtxAttach(&mut 0, 1) => INVALID_VALUE;
            cuCtxDetach(below) => INVALID_CONTEXT;
            cuCtxDetach(context) => SUCCESS;
        }
        same!(foreign::current(), context);
        answers!(cuCtxDetach(context) => SUCCESS;);
        same!(foreign::current(), below);
    }
}
