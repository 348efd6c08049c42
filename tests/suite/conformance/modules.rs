//! Loads, launches and faults. The answers are those of an H200 with CUDA 13.0.

use super::*;
use crate::support::cu::Address;
use std::ffi::c_void;

const HEADER: &str = ".version 8.0\n.target sm_70\n.address_size 64\n";
const CUBIN_FOR_SM_80: &[u8] = include_bytes!("../../fixtures/kernels.sm_80.cubin");
const FATBIN: &[u8] = include_bytes!("../../fixtures/kernels.fatbin");
const MAX_DYNAMIC_SHARED: i32 = 8;
const CARVEOUT: i32 = 9;
const MULTIPROCESSOR_COUNT: i32 = 16;
const MAX_THREADS_PER_MULTIPROCESSOR: i32 = 39;
const MAX_SHARED_ON_REQUEST: i32 = 97;

/// A module with the kernel `k`, whose body finds its one argument in `%out`.
fn source(before: &str, attributes: &str, body: &str) -> String {
    format!(
        "{HEADER}{before}\n.visible .entry k(.param .u64 out) {attributes} {{
            .reg .b32 %r<4>; .reg .b64 %d<5>, %out; .reg .pred %p;
            ld.param.u64 %out, [out];
            {body}
            ret;
        }}\n"
    )
}

fn with_body(body: &str) -> String {
    source("", "", body)
}

fn with_header(version: &str, target: &str) -> String {
    with_body("").replace(HEADER, &format!(".version {version}\n.target {target}\n.address_size 64\n"))
}

fn with_parameter_bytes(version: &str, bytes: usize) -> String {
    format!(".version {version}\n.target sm_70\n.address_size 64\n.entry k(.param .b8 p[{bytes}]) {{ ret; }}")
}

/// Checks what loading each text answers.
fn check_loads(cases: &[(String, i32)]) {
    for (text, expected) in cases {
        let image = CString::new(text.as_str()).unwrap();
        check(&format!("loading {text:?}"), code!(cuModuleLoadData(&mut 0, image.as_ptr())), *expected);
    }
}

fn load(text: &str) -> Handle {
    let image = CString::new(text).unwrap();
    get!(|out| cuModuleLoadData(out, image.as_ptr()))
}

fn kernel_of(module: Handle) -> Handle {
    get!(|out| cuModuleGetFunction(out, module, c"k".as_ptr()))
}

fn attribute(which: i32) -> i32 {
    get!(|out| cuDeviceGetAttribute(out, which, 0))
}

/// The driver may read a binary's header in place, so it must be aligned.
fn aligned(image: &[u8]) -> Vec<u64> {
    let mut words = vec![0; image.len() / 8 + 1];
    bytemuck::cast_slice_mut(&mut words)[..image.len()].copy_from_slice(image);
    words
}

/// The kernel `k`, and the zeroed words that its argument points to.
struct Rig {
    kernel: Handle,
    out: Address,
}

impl Rig {
    fn new(text: &str) -> Self {
        Self::of(load(text))
    }

    fn of(module: Handle) -> Self {
        let out = foreign::allocate(64);
        must!(cuMemsetD8_v2(out, 0, 64));
        Self { kernel: kernel_of(module), out }
    }

    fn args(&self) -> [*const c_void; 1] {
        [(&raw const self.out).cast()]
    }

    fn launch(&self, [x, y, z]: [u32; 3], shared: u32) -> i32 {
        code!(cuLaunchKernel(self.kernel, 1, 1, 1, x, y, z, shared, 0, self.args().as_mut_ptr(), null_mut()))
    }

    fn launch_cooperative(&self, blocks: u32, threads: u32) -> i32 {
        code!(cuLaunchCooperativeKernel(self.kernel, blocks, 1, 1, threads, 1, 1, 0, 0, self.args().as_mut_ptr()))
    }

    fn words<const N: usize>(&self) -> [u32; N] {
        bytemuck::pod_read_unaligned(&foreign::read(self.out, 4 * N))
    }
}

/// Runs one thread of a kernel, and checks the error that it leaves on the device.
fn check_fault(before: &str, body: &str, expected: i32) {
    create();
    assert_eq!(Rig::new(&source(before, "", body)).launch([1; 3], 0), SUCCESS);
    answers! {
        cuCtxSynchronize() => expected;
        cuMemAlloc_v2(&mut 0, 8) => expected;
    }
}

const STORE_BLOCK_SIZE: &str = "mov.u32 %r0, %ntid.x; mov.u32 %r1, %ntid.y; mov.u32 %r2, %ntid.z;
    st.u32 [%out], %r0; st.u32 [%out+4], %r1; st.u32 [%out+8], %r2; red.add.u32 [%out+12], 1;";
const SHARED_1000: &str = ".shared .align 4 .b8 s[1000]; st.volatile.shared.u8 [s], 1;";

conformance! {
    fn ptx_versions() {
        create();
        check_loads(&[
            (with_header("7.0", "sm_70"), SUCCESS),
            (with_header("99.9", "sm_70"), UNSUPPORTED_PTX_VERSION),
            // These two were never released.
            (with_header("7.9", "sm_70"), UNSUPPORTED_PTX_VERSION),
            (with_header("8.9", "sm_70"), UNSUPPORTED_PTX_VERSION),
            (with_header("8", "sm_70"), INVALID_PTX),
            (with_header("6.5", "sm_80"), INVALID_PTX),
        ]);
    }

    fn ptx_targets() {
        create();
        let old = ["sm_10", "sm_20", "sm_35", "sm_52", "compute_70", "sm_70, texmode_independent"];
        check_loads(&old.map(|target| (with_header("8.0", target), SUCCESS)));
        check_loads(&["sm_999", "sm_81"].map(|target| (with_header("8.0", target), INVALID_PTX)));
    }

    fn what_ptx_must_begin_with() {
        create();
        check_loads(&[
            (HEADER.to_owned(), SUCCESS),
            (format!("// a\n/* b */ {}", with_body("")), SUCCESS),
            (with_body("").replace(".address_size 64\n", ""), SUCCESS),
            (format!(".target sm_70\n{}", with_body("")), INVALID_IMAGE),
            (".version 8.0\n.entry k() { ret; }".to_owned(), INVALID_PTX),
        ]);
    }

    fn declarations_without_a_definition() {
        create();
        check_loads(&[
            (source(".extern .func g();", "", ""), SUCCESS),
            (source(".extern .func g();", "", "call g;"), INVALID_PTX),
            (source(".func g();", "", "call g;"), INVALID_PTX),
            (source(".extern .func g();\n.func unused() { call g; ret; }", "", ""), INVALID_PTX),
            (source(".extern .global .u32 v;", "", ""), SUCCESS),
            (source(".extern .global .u32 v;", "", "ld.global.u32 %r1, [v]; st.u32 [%out], %r1;"), SUCCESS),
            (with_body("") + ".extern .entry e(.param .u64 a);", SUCCESS),
            (with_body("") + ".extern .entry e(.param .u64 a)\n", INVALID_PTX),
        ]);
    }

    fn mistakes_in_ptx() {
        create();
        let bodies = [
            "mov.u32 %undeclared, 1;",
            "bra nowhere;",
            "frob.u32 %r1;",
            "add.u32 %d1, %r1, %r1;",
            "redux.sync.add.u32 %r1, %r1, -1; // needs sm_80",
            "// é",
            ";",
        ];
        check_loads(&bodies.map(|body| (with_body(body), INVALID_PTX)));
        check_loads(&[
            (with_body("") + ".entry k() { ret; }", INVALID_PTX),
            (source("", ".reqntid 32 .maxntid 32", ""), INVALID_PTX),
        ]);
    }

    fn the_sizes_that_a_module_may_declare() {
        create();
        check_loads(&[
            (format!("{HEADER}.entry k(.param .align 0x8 .b8 p[0x10]) {{ ret; }}"), SUCCESS),
            (with_parameter_bytes("8.0", 4097), SUCCESS),
            (with_parameter_bytes("8.0", 4353), INVALID_PTX),
            (with_parameter_bytes("8.1", 32764), SUCCESS),
            (with_parameter_bytes("8.1", 32765), INVALID_PTX),
            (with_body(".shared .b8 s[49153]; st.volatile.shared.u8 [s], 1;"), SUCCESS),
            (source(".visible .const .b8 c[65537];", "", ""), INVALID_PTX),
            (source(".visible .global .b8 g[400000000000];", "", ""), OUT_OF_MEMORY),
        ]);
    }

    #[ignore = "needs a GPU of compute capability 9.0"]
    fn what_compute_capability_9_refuses() {
        create();
        check_loads(&["sm_89", "sm_90", "sm_90a"].map(|target| (with_header("8.8", target), SUCCESS)));
        check_loads(&["sm_100", "sm_100f", "sm_120a"].map(|target| (with_header("8.8", target), INVALID_PTX)));
        check_loads(&[(HEADER.replace("64", "32") + ".entry k() { ret; }", INVALID_PTX)]);
        answers! {
            cuModuleLoadData(&mut 0, aligned(CUBIN_FOR_SM_80).as_ptr().cast()) => NO_BINARY_FOR_GPU;
        }
    }

    fn loading_a_fatbin() {
        create();
        let (fatbin, text) = (aligned(FATBIN), ptx());
        for image in [fatbin.as_ptr().cast(), text.as_ptr().cast()] {
            let module = get!(|out| cuModuleLoadFatBinary(out, image));
            let (poke, memory) = (get!(|out| cuModuleGetFunction(out, module, c"poke".as_ptr())), foreign::allocate(4));
            assert_eq!(launch(poke, 0, &[memory, 7]), SUCCESS);
            assert_eq!(foreign::read(memory, 4), [7, 0, 0, 0]);
        }
    }

    fn only_a_defined_kernel_is_a_function() {
        create();
        let module = load(&(source(".visible .func g() { ret; }", "", "") + ".extern .entry e(.param .u64 a);"));
        answers! {
            cuModuleGetFunction(&mut 0, module, c"g".as_ptr()) => NOT_FOUND;
            cuModuleGetFunction(&mut 0, module, c"e".as_ptr()) => NOT_FOUND;
        }
    }

    fn finding_a_variable() {
        create();
        let module = load(&source(".global .u32 a[3] = {1, 2}; .const .u16 c; .visible .global .u8 v; .shared .u32 s;", "", ""));
        let (mut address, mut sizes) = (0, [0; 3]);
        answers! {
            cuModuleGetGlobal_v2(&mut 0, &mut sizes[0], module, c"a".as_ptr()) => SUCCESS;
            cuModuleGetGlobal_v2(&mut 0, &mut sizes[1], module, c"c".as_ptr()) => SUCCESS;
            cuModuleGetGlobal_v2(&mut 0, &mut sizes[2], module, c"v".as_ptr()) => SUCCESS;
            cuModuleGetGlobal_v2(&mut 0, &mut 0, module, c"s".as_ptr()) => NOT_FOUND;
            cuModuleGetGlobal_v2(&mut 0, &mut 0, module, c"absent".as_ptr()) => NOT_FOUND;
            cuModuleGetGlobal_v2(&mut 0, &mut 0, module, c"k".as_ptr()) => INVALID_VALUE;
            cuModuleGetGlobal_v2(null_mut(), null_mut(), module, c"a".as_ptr()) => INVALID_VALUE;
            cuModuleGetGlobal_v2(&mut address, null_mut(), module, c"a".as_ptr()) => SUCCESS;
            cuMemFree_v2(address) => INVALID_VALUE;
        }
        assert_eq!(sizes, [12, 2, 1]);
        assert_eq!(foreign::read(address, 12), [1, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0]);
    }

    fn a_kernel_sees_what_the_host_wrote_to_a_constant() {
        create();
        let module = load(&source(".visible .const .u32 c = 1;", "", "ld.const.u32 %r0, [c]; st.u32 [%out], %r0;"));
        let address = get!(|out| cuModuleGetGlobal_v2(out, null_mut(), module, c"c".as_ptr()));
        must!(cuMemcpyHtoD_v2(address, [9, 0, 0, 0].as_ptr(), 4));
        let rig = Rig::of(module);
        assert_eq!((rig.launch([1; 3], 0), rig.words()), (SUCCESS, [9]));
    }

    fn a_required_block_size() {
        create();
        let rig = Rig::new(&source("", ".reqntid 32, 2", ""));
        let answers = [[32, 2, 1], [64, 1, 1], [32, 1, 1], [32, 4, 1]].map(|block| rig.launch(block, 0));
        assert_eq!(answers, [SUCCESS, INVALID_VALUE, INVALID_VALUE, INVALID_VALUE]);
    }

    fn a_block_of_one_thread_means_the_required_size() {
        create();
        let rig = Rig::new(&source("", ".reqntid 32, 2", STORE_BLOCK_SIZE));
        assert_eq!(rig.launch([1; 3], 0), SUCCESS);
        assert_eq!(rig.words(), [32, 2, 1, 64], "%ntid, and the number of threads that ran");
    }

    fn a_largest_block_size() {
        create();
        let rig = Rig::new(&source("", ".maxntid 32, 2", ""));
        let answers = [[32, 2, 1], [64, 1, 1], [1, 1, 1], [65, 1, 1]].map(|block| rig.launch(block, 0));
        assert_eq!(answers, [SUCCESS, SUCCESS, SUCCESS, INVALID_VALUE]);
    }

    fn static_and_dynamic_shared_memory_share_48_kib() {
        create();
        let rig = Rig::new(&with_body(SHARED_1000));
        assert_eq!([48152, 48153].map(|bytes| rig.launch([1; 3], bytes)), [SUCCESS, INVALID_VALUE]);
    }

    fn setting_the_limit_of_dynamic_shared_memory() {
        create();
        let (rig, most) = (Rig::new(&with_body(SHARED_1000)), attribute(MAX_SHARED_ON_REQUEST) - 1000);
        answers! {
            cuFuncSetAttribute(rig.kernel, MAX_DYNAMIC_SHARED, -1) => INVALID_VALUE;
            cuFuncSetAttribute(rig.kernel, MAX_DYNAMIC_SHARED, most + 1) => INVALID_VALUE;
        }
        for limit in [most, 10] {
            must!(cuFuncSetAttribute(rig.kernel, MAX_DYNAMIC_SHARED, limit));
            assert_eq!([limit, limit + 1].map(|bytes| rig.launch([1; 3], bytes as u32)), [SUCCESS, INVALID_VALUE]);
        }
    }

    fn setting_other_attributes() {
        const MAX_THREADS: i32 = 0;
        create();
        let kernel = kernel_of(load(&with_body("")));
        answers! {
            cuFuncSetAttribute(kernel, CARVEOUT, 50) => SUCCESS;
            cuFuncSetAttribute(kernel, CARVEOUT, -1) => SUCCESS;
            cuFuncSetAttribute(kernel, CARVEOUT, 101) => INVALID_VALUE;
            cuFuncSetAttribute(kernel, CARVEOUT, -2) => INVALID_VALUE;
            cuFuncSetAttribute(kernel, MAX_THREADS, 1) => INVALID_VALUE;
            cuFuncSetAttribute(kernel, 99, 1) => INVALID_VALUE;
        }
    }

    fn a_kernel_reads_the_sizes_of_its_shared_memory() {
        create();
        let rig = Rig::new(&with_body(
            ".shared .align 4 .b8 s[100]; st.volatile.shared.u8 [s], 1;
             mov.u32 %r0, %dynamic_smem_size; st.u32 [%out], %r0; mov.u32 %r0, %total_smem_size; st.u32 [%out+4], %r0;",
        ));
        assert_eq!(rig.launch([1; 3], 10), SUCCESS);
        // The total is rounded up to a unit that depends on the device.
        assert!(matches!(rig.words(), [10, 128 | 256]), "{:?}", rig.words::<2>());
    }

    fn a_cooperative_grid_must_fit_on_the_device() {
        create();
        let rig = Rig::new(&with_body(""));
        let most = (attribute(MULTIPROCESSOR_COUNT) * (attribute(MAX_THREADS_PER_MULTIPROCESSOR) / 1024)) as u32;
        let answers = [most, most + 1].map(|blocks| rig.launch_cooperative(blocks, 1024));
        assert_eq!(answers, [SUCCESS, COOPERATIVE_LAUNCH_TOO_LARGE]);
    }

    #[ignore = "needs a GPU of compute capability 9.0"]
    fn a_multiprocessor_holds_32_small_blocks() {
        create();
        let (rig, most) = (Rig::new(&with_body("")), 32 * attribute(MULTIPROCESSOR_COUNT) as u32);
        let answers = [most, most + 1].map(|blocks| rig.launch_cooperative(blocks, 32));
        assert_eq!(answers, [SUCCESS, COOPERATIVE_LAUNCH_TOO_LARGE]);
    }

    fn the_blocks_of_a_cooperative_grid_can_wait_for_each_other() {
        create();
        // Each block arrives, waits for the others or for five seconds, and is counted if they all came.
        let rig = Rig::new(&with_body(
            "red.add.u32 [%out], 1;
             mov.u32 %r1, %nctaid.x;
             mov.u64 %d0, %globaltimer;
             add.u64 %d0, %d0, 5000000000;
         AGAIN:
             ld.volatile.u32 %r0, [%out];
             mov.u64 %d1, %globaltimer;
             setp.lt.u64 %p, %d1, %d0;
             setp.lt.and.u32 %p, %r0, %r1, %p;
             @%p bra AGAIN;
             setp.eq.u32 %p, %r0, %r1;
             @%p red.add.u32 [%out+4], 1;",
        ));
        let blocks = 2 * attribute(MULTIPROCESSOR_COUNT) as u32;
        assert_eq!((rig.launch_cooperative(blocks, 1), rig.words()), (SUCCESS, [blocks; 2]));
    }

    fn the_fault_of_a_trap() {
        check_fault("", "trap;", LAUNCH_FAILED);
    }

    fn the_fault_of_a_breakpoint() {
        check_fault("", "brkpt;", LAUNCH_FAILED);
    }

    fn the_fault_of_an_assertion() {
        check_fault(
            ".extern .func __assertfail(.param .b64 a, .param .b64 b, .param .b32 c, .param .b64 d, .param .b64 e);
             .global .b8 text[2] = {120, 0};",
            "cvta.global.u64 %d1, text; mov.b32 %r1, 7; mov.b64 %d4, 1; call __assertfail, (%d1, %d1, %r1, %d1, %d4);",
            ASSERT,
        );
    }

    fn the_fault_of_a_null_pointer() {
        check_fault("", "mov.u64 %d1, 0; st.global.u32 [%d1], 1;", ILLEGAL_ADDRESS);
    }

    fn the_fault_of_a_misaligned_global_address() {
        check_fault("", "st.global.u32 [%out+1], 1;", MISALIGNED_ADDRESS);
    }

    fn the_fault_of_a_misaligned_shared_address() {
        let body = ".shared .align 4 .b8 s[16];
            mov.u32 %r1, s; mov.u32 %r2, %ntid.x; add.u32 %r1, %r1, %r2; st.volatile.shared.u32 [%r1], 1;";
        check_fault("", body, MISALIGNED_ADDRESS);
    }

    fn the_fault_of_leaving_shared_memory() {
        check_fault("", ".shared .align 4 .b8 s[16]; st.volatile.shared.u32 [s+1000000], 1;", ILLEGAL_ADDRESS);
    }

    fn the_fault_of_leaving_local_memory() {
        let body = ".local .align 4 .b8 s[16]; mov.u64 %d2, s; mov.u32 %r2, %ntid.x;
            mad.wide.u32 %d2, %r2, 4000000, %d2; ld.local.u32 %r1, [%d2]; st.u32 [%out], %r1;";
        check_fault("", body, ILLEGAL_ADDRESS);
    }

    fn the_fault_of_overflowing_the_stack() {
        let recursive = ".func f(.reg .b64 a, .reg .b32 n) {
            .reg .pred q; .reg .b32 m;
            setp.eq.u32 q, n, 0; @q ret; sub.u32 m, n, 1; call f, (a, m); st.volatile.u32 [a], n; ret;
        }";
        check_fault(recursive, "mov.b32 %r1, 100000; call f, (%out, %r1);", ILLEGAL_ADDRESS);
    }

    fn the_fault_of_calling_what_is_no_function() {
        let body = "mov.u64 %d1, 0x12345670; mov.u32 %r1, %ntid.x; mad.wide.u32 %d1, %r1, 16, %d1;
            prototype: .callprototype _ (); call %d1, prototype;";
        check_fault("", body, ILLEGAL_ADDRESS);
    }
}
