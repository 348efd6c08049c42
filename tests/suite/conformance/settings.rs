//! The flags, limits and preferences of a context.

use super::*;

const SPIN: u32 = 1;
const YIELD: u32 = 2;
const BLOCK: u32 = 4;
const MAP_HOST: u32 = 8;

const STACK_SIZE: i32 = 0;
const PRINTF_FIFO_SIZE: i32 = 1;
const MALLOC_HEAP_SIZE: i32 = 2;
const SYNC_DEPTH: i32 = 3;
const PENDING_LAUNCHES: i32 = 4;
const L2_FETCH_GRANULARITY: i32 = 5;
const SHARED_MEMORY_SIZE: i32 = 7;
const IS_IN_GRAPHICS: i32 = 8;
const FALLBACK_IN_GRAPHICS: i32 = 9;

fn flags() -> u32 {
    ask!(|out| cuCtxGetFlags(out))
}

fn limit(limit: i32) -> usize {
    ask!(|out| cuCtxGetLimit(out, limit))
}

conformance! {
    fn a_context_keeps_its_flags() {
        answers! {
            cuCtxGetFlags(&mut 0) => INVALID_CONTEXT;
            cuCtxSetFlags(0) => INVALID_CONTEXT;
            cuCtxCreate_v2(&mut 0, SPIN | YIELD, 0) => INVALID_VALUE;
            cuCtxCreate_v2(&mut 0, BLOCK | MAP_HOST, 0) => SUCCESS;
        }
        same!(flags(), BLOCK | MAP_HOST);
        answers! {
            cuCtxSetFlags(1 << 20) => INVALID_VALUE;
            cuCtxSetFlags(YIELD) => SUCCESS;
        }
        same!(flags(), YIELD | MAP_HOST);
        create();
        same!(flags(), 0);
    }

    fn a_primary_context_takes_its_devices_flags() {
        must!(cuDevicePrimaryCtxSetFlags_v2(0, YIELD));
        foreign::push(foreign::retain_primary());
        same!(flags(), YIELD | MAP_HOST);
        answers!(cuDevicePrimaryCtxSetFlags_v2(0, BLOCK) => SUCCESS;);
        same!(flags(), BLOCK | MAP_HOST);
        answers!(cuCtxSetFlags(SPIN) => SUCCESS;);
        same!(ask!(|out| cuDevicePrimaryCtxGetState(0, out, &mut 0)), BLOCK);
    }

    #[ignore = "needs compute capability 9.0"]
    fn the_limits_of_a_new_context() {
        create();
        let answer = |limit| {
            let mut value = 0;
            (code!(cuCtxGetLimit(&mut value, limit)), value)
        };
        let expected = [1024, 8_650_752, 8 << 20, 0, 2048, 64, 11_796_480, 232_448, 0, 0];
        for (limit, value) in (0..).zip(expected) {
            let code = if matches!(limit, SYNC_DEPTH | FALLBACK_IN_GRAPHICS) { UNSUPPORTED_LIMIT } else { SUCCESS };
            check(&format!("limit {limit}"), answer(limit), (code, value));
        }
        answers!(cuCtxSetLimit(SYNC_DEPTH, 4) => UNSUPPORTED_LIMIT;);
    }

    fn a_limit_is_rounded_and_holds_for_one_context() {
        answers!(cuCtxGetLimit(&mut 0, STACK_SIZE) => INVALID_CONTEXT;);
        create();
        let changes = [
            (STACK_SIZE, 2001, 2016),
            (PRINTF_FIFO_SIZE, 16 << 20, 16 << 20),
            (MALLOC_HEAP_SIZE, (16 << 20) + 1, (16 << 20) + (64 << 10)),
            (PENDING_LAUNCHES, 4096, 4096),
            (L2_FETCH_GRANULARITY, 32, 32),
        ];
        for (number, asked, given) in changes {
            answers!(cuCtxSetLimit(number, asked) => SUCCESS;);
            check(&format!("limit {number}"), limit(number), given);
        }
        answers! {
            cuCtxGetLimit(&mut 0, 99) => INVALID_VALUE;
            cuCtxGetLimit(null_mut(), STACK_SIZE) => INVALID_VALUE;
            cuCtxSetLimit(99, 0) => INVALID_VALUE;
            cuCtxSetLimit(STACK_SIZE, 1 << 20) => INVALID_VALUE;
            cuCtxSetLimit(L2_FETCH_GRANULARITY, 256) => INVALID_VALUE;
            cuCtxSetLimit(SHARED_MEMORY_SIZE, 1024) => NOT_PERMITTED;
            cuCtxSetLimit(IS_IN_GRAPHICS, 1) => NOT_PERMITTED;
        }
        create();
        same!(limit(STACK_SIZE), 1024);
    }

    fn preferences_for_the_cache_and_for_shared_memory() {
        const PREFER_L1: i32 = 2;
        const FOUR_BYTE_BANKS: i32 = 1;
        const EIGHT_BYTE_BANKS: i32 = 2;
        answers!(cuProfilerStart() => INVALID_CONTEXT;);
        create();
        same!(ask!(|out| cuCtxGetCacheConfig(out)), 0);
        same!(ask!(|out| cuCtxGetSharedMemConfig(out)), FOUR_BYTE_BANKS);
        answers! {
            cuCtxSetCacheConfig(4) => INVALID_VALUE;
            cuCtxSetCacheConfig(PREFER_L1) => SUCCESS;
            cuCtxSetSharedMemConfig(3) => INVALID_VALUE;
            cuCtxSetSharedMemConfig(EIGHT_BYTE_BANKS) => SUCCESS;
            cuCtxResetPersistingL2Cache() => SUCCESS;
            cuProfilerStart() => SUCCESS;
            cuProfilerStop() => SUCCESS;
        }
        same!(ask!(|out| cuCtxGetCacheConfig(out)), PREFER_L1);
        same!(ask!(|out| cuCtxGetSharedMemConfig(out)), FOUR_BYTE_BANKS);
    }
}
