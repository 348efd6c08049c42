//! Allocations.

use super::*;
use crate::support::foreign::{allocate, read};
use std::time::Duration;

const ATTRIBUTE_CONTEXT: i32 = 1;
const RELEASE_THRESHOLD: i32 = 4;

/// `CUmemPoolProps` for pinned memory on the host's first NUMA node.
fn host_pool_properties() -> [i32; 22] {
    let mut properties = [0; 22];
    properties[..4].copy_from_slice(&[1, 0, 3, 0]);
    properties
}

/// A pool on the host that device 0 can read and write.
fn host_pool() -> Handle {
    let pool = get!(|out| cuMemPoolCreate(out, &host_pool_properties()));
    must!(cuMemPoolSetAccess(pool, &[1, 0, 3], 1));
    pool
}

/// Says whether a launch was held up while another thread was in `release` beside a running kernel.
fn holds_up_launches(context: Handle, release: impl FnOnce() + Send) -> bool {
    let (busy, other, kernel) = (foreign::stream(), foreign::stream(), function(c"hold"));
    let (gate, passed) = (hold(kernel, busy), Gate::new());
    let open_flag = passed.address();
    passed.open();
    std::thread::scope(|scope| {
        scope.spawn(|| (foreign::push(context), release()));
        std::thread::sleep(Duration::from_millis(200));
        let launcher =
            scope.spawn(|| (foreign::push(context), assert_eq!(launch(kernel, other, &[open_flag]), SUCCESS)));
        let was_held_up = !crate::support::within(Duration::from_secs(1), || launcher.is_finished());
        gate.open();
        was_held_up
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

    fn pool_memory_outlives_its_context() {
        create();
        let doomed = create();
        let pooled = get!(|out| cuMemAllocAsync(out, 8, 0));
        answers! {
            cuMemsetD8_v2(pooled, 5, 8) => SUCCESS;
            cuCtxSynchronize() => SUCCESS;
            cuCtxDestroy_v2(doomed) => SUCCESS;
        }
        assert_eq!(read(pooled, 8), [5; 8]);
        answers!(cuMemFree_v2(pooled) => SUCCESS;);
    }

    fn pool_memory_outlives_a_reset() {
        foreign::push(foreign::retain_primary());
        let pool = host_pool();
        let (on_device, on_host) = (get!(|out| cuMemAllocAsync(out, 8, 0)), get!(|out| cuMemAllocFromPoolAsync(out, 8, pool, 0)));
        foreign::reset_primary();
        answers!(cuMemFree_v2(on_device) => CONTEXT_IS_DESTROYED;);
        foreign::pop();
        answers! {
            cuMemFree_v2(on_device) => SUCCESS;
            cuMemPoolDestroy(pool) => SUCCESS;
            cuMemFree_v2(on_host) => SUCCESS;
        }
        assert!(!foreign::is_primary_active(0));
    }

    fn a_pool_on_the_host() {
        let context = create();
        let (pool, stream, memory, mut empty) = (host_pool(), foreign::stream(), allocate(8), 1);
        let pinned = get!(|out| cuMemAllocFromPoolAsync(out, 4096, pool, stream));
        answers! {
            cuMemPoolSetAttribute(pool, RELEASE_THRESHOLD, &u64::MAX) => SUCCESS;
            cuMemAllocFromPoolAsync(&mut empty, 0, pool, stream) => SUCCESS;
            cuMemAllocFromPoolAsync(&mut 0, 1 << 60, pool, stream) => OUT_OF_MEMORY;
            cuMemAllocFromPoolAsync(&mut 0, 8, 0, stream) => INVALID_VALUE;
            cuMemsetD8Async(memory, 6, 8, stream) => SUCCESS;
            cuMemcpyDtoHAsync_v2(pinned as *mut u8, memory, 8, stream) => SUCCESS;
            cuStreamSynchronize(stream) => SUCCESS;
            cuPointerGetAttribute(&mut 0, ATTRIBUTE_CONTEXT, 4096) => INVALID_VALUE;
        }
        // SAFETY: it is host memory of that size, and the copy has ended.
        assert_eq!(unsafe { *(pinned as *const [u8; 8]) }, [6; 8]);
        let owners: [Handle; 3] = [memory + 1, pinned, get!(|out| cuMemAllocAsync(out, 8, stream))]
            .map(|address| get!(|out| cuPointerGetAttribute(out, ATTRIBUTE_CONTEXT, address)));
        assert_eq!(owners, [context, 0, 0]);
        answers! {
            cuMemFree_v2(pinned) => SUCCESS;
            cuMemPoolTrimTo(pool, 0) => SUCCESS;
            cuMemPoolTrimTo(0, 0) => INVALID_VALUE;
            cuMemPoolDestroy(pool) => SUCCESS;
            cuMemPoolDestroy(0) => INVALID_VALUE;
        }
    }

    #[cfg(target_os = "linux")]
    fn pools_need_address_space() {
        create();
        let _limit = crate::support::limit_address_space(16 << 30);
        answers! {
            cuMemAllocAsync(&mut 0, 1, 0) => OUT_OF_MEMORY;
            cuMemPoolCreate(&mut 0, &host_pool_properties()) => OUT_OF_MEMORY;
            cuMemAlloc_v2(&mut 0, 1 << 20) => SUCCESS;
        }
    }

    fn plain_frees_and_unpinning_hold_up_launches_and_pool_frees_do_not() {
        let context = create();
        let (plain, pages) = (allocate(64 << 20), vec![0u8; 1 << 20].leak().as_mut_ptr() as usize);
        must!(cuMemHostRegister_v2(pages as *mut u8, 1 << 20, 0));
        let pooled = get!(|out| cuMemAllocFromPoolAsync(out, 4096, host_pool(), 0));
        must!(cuCtxSynchronize());
        assert!(holds_up_launches(context, || must!(cuMemFree_v2(plain))));
        assert!(holds_up_launches(context, || must!(cuMemHostUnregister(pages as *mut u8))));
        assert!(!holds_up_launches(context, || must!(cuMemFree_v2(pooled))));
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
