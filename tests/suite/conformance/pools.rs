//! Memory pools.

use super::*;
use crate::support::cu::{Address, Location, PoolProperties};
use crate::support::foreign::{allocate, read};

const ATTRIBUTE_CONTEXT: i32 = 1;
const PINNED: i32 = 1;
const READ_AND_WRITE: i32 = 3;
const MIB: u64 = 1 << 20;

// `CUmemPool_attribute`.
const REUSE_OPPORTUNISTIC: i32 = 2;
const RELEASE_THRESHOLD: i32 = 4;
const RESERVED_NOW: i32 = 5;
const RESERVED_HIGHEST: i32 = 6;
const USED_NOW: i32 = 7;
const USED_HIGHEST: i32 = 8;

fn pool_at(location: Location) -> Handle {
    get!(|out| cuMemPoolCreate(out, &PoolProperties::at(location)))
}

/// A pool on the host that device 0 can read and write.
pub fn host_pool() -> Handle {
    let pool = pool_at(Location::HOST_NODE);
    must!(cuMemPoolSetAccess(pool, &[1, 0, READ_AND_WRITE], 1));
    pool
}

fn attribute(pool: Handle, attribute: i32) -> u64 {
    ask!(|out| cuMemPoolGetAttribute(pool, attribute, out))
}

fn usage(pool: Handle) -> [u64; 4] {
    [USED_NOW, USED_HIGHEST, RESERVED_NOW, RESERVED_HIGHEST].map(|number| attribute(pool, number))
}

fn allocate_from(pool: Handle, bytes: u64) -> Address {
    get!(|out| cuMemAllocFromPoolAsync(out, bytes as usize, pool, 0))
}

fn access(pool: Handle, from: Location) -> i32 {
    ask!(|out| cuMemPoolGetAccess(out, pool, &from)) as i32
}

conformance! {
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
            cuMemPoolCreate(&mut 0, &PoolProperties::at(Location::HOST_NODE)) => OUT_OF_MEMORY;
            cuMemAlloc_v2(&mut 0, 1 << 20) => SUCCESS;
        }
    }

    fn the_default_pool_keeps_its_memory_through_a_reset() {
        enter_primary();
        let pool = get!(|out| cuDeviceGetDefaultMemPool(out, 0));
        let old = allocate_from(pool, 64 * MIB);
        must!(cuCtxSynchronize());
        foreign::reset_primary();
        foreign::retain_primary();
        let new = get!(|out| cuMemAllocAsync(out, 64 << 20, 0));
        must!(cuCtxSynchronize());
        same!((old == new, attribute(pool, RESERVED_NOW)), (false, 128 * MIB));
        answers! {
            cuMemFree_v2(old) => SUCCESS;
            cuMemPoolTrimTo(pool, 0) => SUCCESS;
            cuMemsetD8_v2(new, 1, 64) => SUCCESS;
        }
        same!(attribute(pool, RESERVED_NOW), 64 * MIB);
    }

    fn a_pool_counts_what_is_used_and_what_it_holds() {
        create();
        let pool = pool_at(Location::device(0));
        same!(usage(pool), [0; 4]);
        let (small, large) = (allocate_from(pool, 1000), allocate_from(pool, 8 * MIB));
        same!(usage(pool), [1000 + 8 * MIB, 1000 + 8 * MIB, 32 * MIB, 32 * MIB]);
        must!(cuMemFreeAsync(large, 0));
        must!(cuCtxSynchronize());
        same!(usage(pool), [1000, 1000 + 8 * MIB, 32 * MIB, 32 * MIB]);
        answers!(cuMemPoolSetAttribute(pool, USED_HIGHEST, &0) => SUCCESS;);
        same!(attribute(pool, USED_HIGHEST), 1000);
        must!(cuMemFreeAsync(small, 0));
        must!(cuCtxSynchronize());
        answers!(cuMemPoolSetAttribute(pool, RESERVED_HIGHEST, &0) => SUCCESS;);
        same!(usage(pool), [0, 1000, 0, 0]);
    }

    fn a_pool_with_a_threshold_keeps_its_memory_until_it_is_trimmed() {
        create();
        let pool = pool_at(Location::device(0));
        same!([RELEASE_THRESHOLD, REUSE_OPPORTUNISTIC].map(|number| attribute(pool, number)), [0, 1]);
        answers! {
            cuMemPoolSetAttribute(pool, RELEASE_THRESHOLD, &u64::MAX) => SUCCESS;
            cuMemPoolSetAttribute(pool, REUSE_OPPORTUNISTIC, &0) => SUCCESS;
            cuMemPoolSetAttribute(pool, USED_HIGHEST, &1) => INVALID_VALUE;
            cuMemPoolSetAttribute(pool, USED_NOW, &0) => INVALID_VALUE;
            cuMemPoolGetAttribute(pool, 99, &mut 0) => INVALID_VALUE;
            cuMemPoolGetAttribute(0, USED_NOW, &mut 0) => INVALID_VALUE;
            cuMemFreeAsync(allocate_from(pool, 40 * MIB), 0) => SUCCESS;
            cuCtxSynchronize() => SUCCESS;
        }
        same!([RELEASE_THRESHOLD, REUSE_OPPORTUNISTIC, RESERVED_NOW].map(|number| attribute(pool, number)), [u64::MAX, 0, 64 * MIB]);
        must!(cuMemPoolTrimTo(pool, 0));
        same!(attribute(pool, RESERVED_NOW), 0);
    }

    fn a_pool_has_a_place_and_may_have_a_size() {
        create();
        let (mut limited, mut untyped) = (PoolProperties::at(Location::device(0)), PoolProperties::at(Location::device(0)));
        (limited.max_bytes, untyped.allocation_type) = (64 << 20, 0);
        let pool = get!(|out| cuMemPoolCreate(out, &limited));
        answers! {
            cuMemAllocFromPoolAsync(&mut 0, 60 << 20, pool, 0) => SUCCESS;
            cuMemAllocFromPoolAsync(&mut 0, 8 << 20, pool, 0) => OUT_OF_MEMORY;
            cuMemPoolCreate(&mut 0, &untyped) => INVALID_VALUE;
            cuMemPoolCreate(&mut 0, &PoolProperties::at(Location::device(99))) => INVALID_VALUE;
            cuMemPoolCreate(&mut 0, &PoolProperties::at(Location(4, 0))) => INVALID_VALUE;
            cuMemPoolCreate(&mut 0, &PoolProperties::at(Location::HOST)) => SUCCESS;
        }
    }

    fn a_stream_allocates_from_its_devices_current_pool() {
        create();
        let (default, own, device) = (get!(|out| cuDeviceGetDefaultMemPool(out, 0)), pool_at(Location::device(0)), Location::device(0));
        let current = || [ask!(|out| cuDeviceGetMemPool(out, 0)), ask!(|out| cuMemGetMemPool(out, &device, PINNED))];
        same!((current(), ask!(|out| cuMemGetDefaultMemPool(out, &device, PINNED))), ([default; 2], default));
        answers! {
            cuDeviceGetDefaultMemPool(&mut 0, 99) => INVALID_DEVICE;
            cuMemGetDefaultMemPool(&mut 0, &device, 0) => INVALID_VALUE;
            cuMemPoolDestroy(default) => INVALID_VALUE;
            cuDeviceSetMemPool(0, host_pool()) => INVALID_VALUE;
            cuMemSetMemPool(&device, PINNED, default) => SUCCESS;
            cuDeviceSetMemPool(0, own) => SUCCESS;
        }
        let memory = get!(|out| cuMemAllocAsync(out, 512, 0));
        same!((current(), [own, default].map(|pool| attribute(pool, USED_NOW))), ([own; 2], [512, 0]));
        answers! {
            cuMemPoolDestroy(own) => SUCCESS;
            cuMemsetD8_v2(memory, 3, 1) => SUCCESS;
        }
        same!((current(), read(memory, 1)), ([default; 2], vec![3]));
    }

    fn a_pool_is_open_to_its_own_place_only() {
        create();
        let (on_device, on_host) = (pool_at(Location::device(0)), pool_at(Location::HOST_NODE));
        same!([on_device, on_host].map(|pool| access(pool, Location::device(0))), [READ_AND_WRITE, 0]);
        same!([on_device, on_host].map(|pool| access(pool, Location::HOST_NODE)), [0, READ_AND_WRITE]);
        answers! {
            cuMemPoolSetAccess(on_device, &[1, 0, READ_AND_WRITE], 1) => SUCCESS;
            cuMemPoolSetAccess(on_device, &[1, 0, 0], 1) => INVALID_DEVICE;
            cuMemPoolSetAccess(on_device, &[1, 99, READ_AND_WRITE], 1) => INVALID_DEVICE;
            cuMemPoolSetAccess(on_device, &[3, 0, READ_AND_WRITE], 1) => NOT_SUPPORTED;
            cuMemPoolSetAccess(on_host, &[1, 0, 1], 1) => NOT_SUPPORTED;
            cuMemPoolSetAccess(on_host, &[1, 0, 2], 1) => INVALID_VALUE;
        }
    }

    fn a_kernel_reaches_a_pool_only_while_it_has_access() {
        create();
        let (pool, poke) = (pool_at(Location::HOST_NODE), function(c"poke"));
        let memory = allocate_from(pool, 4);
        must!(cuCtxSynchronize());
        for (flags, answer) in [(READ_AND_WRITE, SUCCESS), (0, ILLEGAL_ADDRESS)] {
            answers!(cuMemPoolSetAccess(pool, &[1, 0, flags], 1) => SUCCESS;);
            same!((access(pool, Location::device(0)), launch(poke, 0, &[memory, 1])), (flags, SUCCESS));
            answers!(cuCtxSynchronize() => answer;);
        }
    }

    fn with_a_dead_context_current_only_a_named_stream_can_free() {
        let owner = create();
        let (stream, done) = (foreign::stream(), event(2));
        let (pooled, plain) = (get!(|out| cuMemAllocAsync(out, 8, 0)), foreign::allocate(8));
        must!(cuCtxSynchronize());
        enter_primary();
        foreign::release_primary();
        answers! {
            cuMemFreeAsync(pooled, 0) => CONTEXT_IS_DESTROYED;
            cuMemFree_v2(plain) => CONTEXT_IS_DESTROYED;
            cuEventDestroy_v2(done) => SUCCESS;
            cuMemFreeAsync(pooled, stream) => SUCCESS;
            cuCtxSetCurrent(owner) => SUCCESS;
            cuMemFree_v2(plain) => SUCCESS;
        }
    }
}
