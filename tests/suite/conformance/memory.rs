//! Allocations.

use super::pools::host_pool;
use super::*;
use crate::support::foreign::allocate;
use std::time::Duration;

const DOES_NOT_WAIT: [bool; 2] = [false, false];
const ONLY_WAITS: [bool; 2] = [true, false];
const HOLDS_UP_LAUNCHES: [bool; 2] = [true, true];

/// Says whether `release` waits for a running kernel, and whether it holds up another thread's launch meanwhile.
fn beside_a_kernel(context: Handle, release: impl FnOnce() + Send) -> [bool; 2] {
    let (busy, other, kernel) = (foreign::stream(), foreign::stream(), function(c"hold"));
    let (gate, passed) = (hold(kernel, busy), Gate::new());
    let open_flag = passed.address();
    passed.open();
    std::thread::scope(|scope| {
        let releaser = scope.spawn(|| (foreign::push(context), release()));
        std::thread::sleep(Duration::from_millis(200));
        let launcher =
            scope.spawn(|| (foreign::push(context), assert_eq!(launch(kernel, other, &[open_flag]), SUCCESS)));
        let was_held_up = !crate::support::within(Duration::from_secs(1), || launcher.is_finished());
        let has_waited = was_held_up || !crate::support::within(Duration::from_secs(1), || releaser.is_finished());
        gate.open();
        [has_waited, was_held_up]
    })
}

conformance! {
    fn device_allocations() {
        create();
        let (stream, plain, mut pooled, mut empty) = (foreign::stream(), allocate(16), 0, 1);
        let (mut free, mut total) = (0, 0);
        answers! {
            cuMemGetInfo_v2(&mut free, &mut total) => SUCCESS;
            cuMemAlloc_v2(&mut 0, 0) => INVALID_VALUE;
            cuMemAlloc_v2(null_mut(), 8) => INVALID_VALUE;
            cuMemAlloc_v2(&mut 0, 1 << 50) => OUT_OF_MEMORY;
            cuMemAllocAsync(&mut 0, 1 << 50, stream) => OUT_OF_MEMORY;
            cuMemAllocAsync(&mut empty, 0, stream) => SUCCESS;
            cuMemAllocAsync(&mut pooled, 16, stream) => SUCCESS;
            cuMemFree_v2(0) => SUCCESS;
            cuMemFree_v2(plain + 8) => INVALID_VALUE;
            cuMemFree_v2(plain) => SUCCESS;
            cuMemFree_v2(plain) => INVALID_VALUE;
            cuMemFreeAsync(0, stream) => SUCCESS;
            cuMemFreeAsync(4096, stream) => INVALID_VALUE;
            cuMemFreeAsync(pooled, stream) => SUCCESS;
            cuMemFreeAsync(allocate(16), stream) => SUCCESS;
        }
        assert!(0 < free && free < total && empty == 0 && plain % 256 == 0 && pooled % 256 == 0);
    }

    fn plain_frees_and_unpinning_wait_and_hold_up_launches() {
        let context = create();
        let (plain, pages, locked) = (allocate(64 << 20), vec![0u8; 1 << 20].leak().as_mut_ptr() as usize, pinned(64 << 20) as usize);
        must!(cuMemHostRegister_v2(pages as *mut u8, 1 << 20, 0));
        same!(beside_a_kernel(context, || must!(cuMemFree_v2(plain))), HOLDS_UP_LAUNCHES);
        same!(beside_a_kernel(context, || must!(cuMemHostUnregister(pages as *mut u8))), HOLDS_UP_LAUNCHES);
        same!(beside_a_kernel(context, || must!(cuMemFreeHost(locked as *mut u8))), HOLDS_UP_LAUNCHES);
    }

    fn unloading_and_destroying_another_context_only_wait() {
        let other = create();
        let (context, image) = (create(), ptx());
        let module = get!(|out| cuModuleLoadData(out, image.as_ptr()));
        same!(beside_a_kernel(context, || must!(cuModuleUnload(module))), ONLY_WAITS);
        same!(beside_a_kernel(context, || must!(cuCtxDestroy_v2(other))), ONLY_WAITS);
    }

    fn allocations_and_frees_of_pool_memory_or_on_a_stream_do_not_wait() {
        let context = create();
        let (pool, stream, plain, pages) = (host_pool(), foreign::stream(), allocate(64 << 20), vec![0u8; 1 << 20].leak());
        let pooled = [(); 2].map(|()| get!(|out| cuMemAllocFromPoolAsync(out, 4096, pool, 0)));
        must!(cuCtxSynchronize());
        let all = || {
            must!(cuMemHostRegister_v2(pages.as_mut_ptr(), 1 << 20, 1));
            pinned(1 << 20);
            allocate(64 << 20);
            must!(cuMemFree_v2(pooled[0]));
            must!(cuMemFreeAsync(pooled[1], stream));
            must!(cuMemFreeAsync(plain, stream));
            must!(cuStreamSynchronize(stream));
            must!(cuMemPoolTrimTo(pool, 0));
        };
        same!(beside_a_kernel(context, all), DOES_NOT_WAIT);
    }

    fn rows_are_padded() {
        create();
        let mut pitch = 0;
        let memory = ask!(|out| cuMemAllocPitch_v2(out, &mut pitch, 513, 3, 4));
        same!((pitch, ask!(|out| cuMemGetAddressRange_v2(null_mut(), out, memory))), (1024, 3072));
        answers! {
            cuMemAllocPitch_v2(&mut 0, &mut 0, 8, 8, 3) => INVALID_VALUE;
            cuMemAllocPitch_v2(&mut 0, &mut 0, 0, 8, 4) => INVALID_VALUE;
            cuMemAllocPitch_v2(&mut 0, null_mut(), 8, 8, 4) => INVALID_VALUE;
        }
    }

    fn a_reset_ends_a_registration() {
        let other = create();
        enter_primary();
        let pages = vec![0u8; 8192].leak().as_mut_ptr();
        answers! {
            cuMemHostRegister(pages, 8192, 1) => SUCCESS;
            cuDevicePrimaryCtxReset_v2(0) => SUCCESS;
            cuCtxPushCurrent_v2(other) => SUCCESS;
            cuMemHostGetFlags(&mut 0, pages) => INVALID_VALUE;
        }
    }

    fn host_allocations() {
        create();
        let (mut first, mut second, mut own) = (null_mut(), null_mut(), vec![0u8; 1 << 20]);
        let own = own.as_mut_ptr();
        answers! {
            cuMemHostAlloc(&mut first, 0, 0) => SUCCESS;
            cuMemHostAlloc(&mut first, 64, 1 << 20) => INVALID_VALUE;
            cuMemHostAlloc(&mut first, 64, 1) => SUCCESS;
            cuMemAllocHost_v2(null_mut(), 64) => INVALID_VALUE;
            cuMemAllocHost_v2(&mut second, 64) => SUCCESS;
            cuMemFreeHost(own) => INVALID_VALUE;
            cuMemFreeHost(first) => SUCCESS;
            cuMemFreeHost(second) => SUCCESS;
            cuMemHostRegister_v2(own, 0, 0) => INVALID_VALUE;
            cuMemHostRegister_v2(null_mut(), 64, 0) => INVALID_VALUE;
            cuMemHostUnregister(own) => HOST_MEMORY_NOT_REGISTERED;
            cuMemHostRegister_v2(own, 1 << 20, 1) => SUCCESS;
            cuMemHostRegister_v2(own, 1 << 20, 0) => HOST_MEMORY_ALREADY_REGISTERED;
            cuMemHostRegister_v2(own.wrapping_add(8192), 64, 0) => HOST_MEMORY_ALREADY_REGISTERED;
            cuMemHostUnregister(own) => SUCCESS;
            cuMemHostUnregister(own) => HOST_MEMORY_NOT_REGISTERED;
        }
    }
}
