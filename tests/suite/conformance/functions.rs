//! The attributes and the occupancy of functions.

use super::*;

const MAX_DYNAMIC_SHARED: i32 = 8;
const SHARED_CARVEOUT: i32 = 9;

/// `plain` needs nothing. `bounded` has at most 256 threads, 4,000 bytes of shared memory and 64 of local memory.
const KERNELS: &CStr = c".version 7.0\n.target sm_70\n.address_size 64
.const .align 4 .b8 table[40];
.entry plain() { ret; }
.entry bounded(.param .u64 target) .maxntid 256, 1, 1 {
    .shared .align 4 .b8 tile[4000];
    .local .align 4 .b8 frame[64];
    .reg .u64 %target, %slot; .reg .u32 %index, %value;
    mov.u32 %index, %tid.x;
    mov.u64 %slot, frame;
    mad.wide.u32 %slot, %index, 4, %slot;
    st.local.u32 [%slot], %index;
    ld.local.u32 %value, [frame];
    st.volatile.shared.u32 [tile], %value;
    ld.volatile.shared.u32 %value, [tile];
    ld.param.u64 %target, [target];
    st.global.u32 [%target], %value;
    ret;
}";

/// Makes a context, and gives the module with its two functions.
fn load() -> (Handle, [Handle; 2]) {
    create();
    let module = get!(|out| cuModuleLoadData(out, KERNELS.as_ptr()));
    (module, [c"plain", c"bounded"].map(|name| get!(|out| cuModuleGetFunction(out, module, name.as_ptr()))))
}

fn attribute(function: Handle, attribute: i32) -> i32 {
    ask!(|out| cuFuncGetAttribute(out, attribute, function))
}

fn blocks(function: Handle, threads: i32, shared: usize) -> i32 {
    ask!(|out| cuOccupancyMaxActiveBlocksPerMultiprocessor(out, function, threads, shared))
}

/// The blocks on each multiprocessor, and the threads of a block.
fn best(
    function: Handle,
    shared_for_block: Option<extern "C" fn(i32) -> usize>,
    shared: usize,
    limit: i32,
) -> [i32; 2] {
    let (mut grid, mut block, multiprocessors): (_, _, i32) = (0, 0, get!(|out| cuDeviceGetAttribute(out, 16, 0)));
    answers!(cuOccupancyMaxPotentialBlockSize(&mut grid, &mut block, function, shared_for_block, shared, limit) => SUCCESS;);
    [grid / multiprocessors, block]
}

conformance! {
    #[ignore = "needs compute capability 9.0"]
    fn every_attribute_of_a_function() {
        const LOCAL_SIZE: usize = 3;
        const REGISTERS: usize = 4;
        let (_, [plain, bounded]) = load();
        let expected = [
            (plain, [1024, 0, 40, 0, 0, 70, 90, 0, 49152, -1, 0, 0, 0, 0, 0, 0]),
            (bounded, [256, 4000, 40, 64, 0, 70, 90, 0, 45152, -1, 0, 0, 0, 0, 0, 0]),
        ];
        for (function, expected) in expected {
            let mut found: [i32; 16] = std::array::from_fn(|number| attribute(function, number as i32));
            // Only machine code has registers.
            same!((1..=32).contains(&std::mem::take(&mut found[REGISTERS])), true);
            // A compiler may keep local variables in those.
            same!(found[LOCAL_SIZE] <= expected[LOCAL_SIZE], true);
            found[LOCAL_SIZE] = expected[LOCAL_SIZE];
            same!(found, expected);
        }
        answers! {
            cuFuncGetAttribute(&mut 0, 16, plain) => INVALID_VALUE;
            cuFuncGetAttribute(&mut 0, 0, 0) => INVALID_HANDLE;
        }
    }

    fn what_is_set_for_a_function_is_read_back() {
        let (_, [plain, _]) = load();
        answers! {
            cuFuncSetAttribute(plain, MAX_DYNAMIC_SHARED, 60_000) => SUCCESS;
            cuFuncSetAttribute(plain, SHARED_CARVEOUT, 50) => SUCCESS;
            cuFuncSetAttribute(plain, 0, 64) => INVALID_VALUE;
            cuFuncSetCacheConfig(plain, 1) => SUCCESS;
            cuFuncSetCacheConfig(plain, 4) => INVALID_VALUE;
            cuFuncSetSharedMemConfig(plain, 1) => SUCCESS;
            cuFuncSetSharedMemConfig(plain, 3) => INVALID_VALUE;
        }
        same!([MAX_DYNAMIC_SHARED, SHARED_CARVEOUT].map(|number| attribute(plain, number)), [60_000, 50]);
    }

    fn a_module_lists_its_functions() {
        const LAZY: i32 = 2;
        let (module, functions) = load();
        same!(ask!(|out| cuModuleGetFunctionCount(out, module)), 2);
        let mut listed = [0; 2];
        answers!(cuModuleEnumerateFunctions(listed.as_mut_ptr(), 2, module) => SUCCESS;);
        same!(HashSet::from(listed), HashSet::from(functions));
        same!(text(ask!(|out| cuFuncGetName(out, functions[1]))).as_c_str(), c"bounded");
        same!(ask!(|out| cuFuncGetModule(out, functions[1])), module);
        answers!(cuFuncLoad(functions[1]) => SUCCESS;);
        same!(ask!(|out| cuFuncIsLoaded(out, functions[1])), 1);
        same!(ask!(|out| cuModuleGetLoadingMode(out)), LAZY);
    }

    #[ignore = "needs compute capability 9.0"]
    fn occupancy_follows_threads_blocks_and_shared_memory() {
        let (_, [plain, bounded]) = load();
        same!([1, 64, 65, 96, 256, 1000, 1024, 1025].map(|threads| blocks(plain, threads, 0)), [32, 32, 21, 21, 8, 2, 2, 0]);
        same!([6272, 6273, 20_000, 49152, 49153].map(|shared| blocks(plain, 32, shared)), [32, 31, 11, 4, 0]);
        same!([(256, 0), (257, 0), (32, 10_000)].map(|(threads, shared)| blocks(bounded, threads, shared)), [8, 7, 15]);
        must!(cuFuncSetAttribute(plain, MAX_DYNAMIC_SHARED, 200_000));
        same!([100_000, 200_000].map(|shared| blocks(plain, 32, shared)), [2, 1]);
    }

    #[ignore = "needs compute capability 9.0"]
    fn the_best_block_and_the_shared_memory_that_is_left() {
        extern "C" fn for_each_thread(threads: i32) -> usize {
            threads as usize * 200
        }
        let (_, [plain, bounded]) = load();
        same!([0, 100, 800].map(|limit| best(plain, None, 0, limit)), [[2, 1024], [32, 64], [4, 512]]);
        same!([best(bounded, None, 0, 0), best(bounded, None, 40_000, 0), best(plain, None, 60_000, 0)], [[8, 256], [5, 256], [0, 0]]);
        same!(best(plain, Some(for_each_thread), 0, 0), [5, 224]);
        let left = |function, blocks| -> usize { ask!(|out| cuOccupancyAvailableDynamicSMemPerBlock(out, function, blocks, 64)) };
        same!([left(plain, 1), left(plain, 8), left(plain, 11), left(bounded, 8)], [49152, 29184, 21120, 25184]);
    }

    fn questions_of_occupancy_that_have_no_answer() {
        let (_, [plain, _]) = load();
        same!(ask!(|out| cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(out, plain, 64, 0, 1)), blocks(plain, 64, 0));
        answers! {
            cuOccupancyMaxActiveBlocksPerMultiprocessor(&mut 0, plain, 0, 0) => INVALID_VALUE;
            cuOccupancyMaxActiveBlocksPerMultiprocessor(&mut 0, 0, 32, 0) => INVALID_HANDLE;
            cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&mut 0, plain, 64, 0, 2) => INVALID_VALUE;
            cuOccupancyMaxPotentialBlockSize(&mut 0, &mut 0, plain, None, 0, -1) => INVALID_VALUE;
            cuOccupancyMaxPotentialBlockSizeWithFlags(&mut 0, &mut 0, plain, None, 0, 0, 1) => SUCCESS;
            cuOccupancyMaxPotentialBlockSizeWithFlags(&mut 0, &mut 0, plain, None, 0, 0, 2) => INVALID_VALUE;
            cuOccupancyAvailableDynamicSMemPerBlock(&mut 0, plain, 0, 32) => INVALID_VALUE;
            cuOccupancyAvailableDynamicSMemPerBlock(&mut 0, plain, 3, 1024) => INVALID_VALUE;
        }
    }
}
