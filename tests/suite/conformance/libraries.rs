//! Libraries and their kernels, which belong to no context.

use super::*;

const MAX_DYNAMIC_SHARED: i32 = 8;

/// `add` adds its argument to `total`, which starts at 5.
const COUNTER: &CStr = c".version 7.0\n.target sm_70\n.address_size 64
.global .u32 total = 5;
.entry add(.param .u32 amount) {
    .reg .u32 %amount;
    ld.param.u32 %amount, [amount];
    red.global.add.u32 [total], %amount;
    ret;
}
.entry other() { ret; }";

pub fn load(image: &CStr) -> Handle {
    get!(|out| cuLibraryLoadData(out, image.as_ptr(), null_mut(), null_mut(), 0, null_mut(), null_mut(), 0))
}

/// The library, and its kernel `add`.
fn counter() -> (Handle, Handle) {
    let library = load(COUNTER);
    (library, get!(|out| cuLibraryGetKernel(out, library, c"add".as_ptr())))
}

/// In the current context.
fn total(library: Handle) -> u8 {
    must!(cuCtxSynchronize());
    foreign::read(get!(|out| cuLibraryGetGlobal(out, null_mut(), library, c"total".as_ptr())), 1)[0]
}

conformance! {
    fn a_library_is_described_with_no_context() {
        let (library, add) = counter();
        let mut listed = [0; 2];
        same!(ask!(|out| cuLibraryGetKernelCount(out, library)), 2);
        answers!(cuLibraryEnumerateKernels(listed.as_mut_ptr(), 2, library) => SUCCESS;);
        same!(listed.contains(&add), true);
        same!(ask!(|out| cuKernelGetLibrary(out, add)), library);
        same!(text(ask!(|out| cuKernelGetName(out, add))).as_c_str(), c"add");
        same!(ask!(|out| cuKernelGetAttribute(out, 0, add, 0)), 1024);
        answers! {
            cuKernelGetParamInfo(add, 0, &mut 0, &mut 0) => INVALID_CONTEXT;
            cuKernelGetAttribute(&mut 0, 0, add, 99) => INVALID_DEVICE;
            cuLibraryGetKernel(&mut 0, library, c"absent".as_ptr()) => NOT_FOUND;
            cuLibraryGetModule(&mut 0, library) => INVALID_CONTEXT;
            cuKernelGetFunction(&mut 0, add) => INVALID_CONTEXT;
            cuLibraryGetGlobal(&mut 0, &mut 0, library, c"total".as_ptr()) => INVALID_CONTEXT;
            cuLibraryUnload(library) => SUCCESS;
        }
        same!(foreign::is_primary_active(0), false);
    }

    fn what_a_library_does_not_have() {
        create();
        let (library, _) = counter();
        answers! {
            cuLibraryGetGlobal(&mut 0, &mut 0, library, c"absent".as_ptr()) => NOT_FOUND;
            cuLibraryGetGlobal(null_mut(), null_mut(), library, c"total".as_ptr()) => INVALID_VALUE;
            cuLibraryGetManaged(&mut 0, &mut 0, library, c"total".as_ptr()) => NOT_FOUND;
            cuLibraryGetUnifiedFunction(&mut 0, library, c"add".as_ptr()) => INVALID_VALUE;
            cuLibraryGetKernel(&mut 0, 0, c"add".as_ptr()) => INVALID_HANDLE;
            cuLibraryUnload(0) => INVALID_HANDLE;
            cuKernelGetFunction(&mut 0, 0) => INVALID_HANDLE;
        }
    }

    fn a_library_is_loaded_from_a_file_or_refused() {
        create();
        let path = std::env::temp_dir().join(format!("cuscope-library-{}.ptx", std::process::id()));
        std::fs::write(&path, COUNTER.to_bytes()).unwrap();
        let file = CString::new(path.to_str().unwrap()).unwrap();
        let library = ask!(|out| cuLibraryLoadFromFile(out, file.as_ptr(), null_mut(), null_mut(), 0, null_mut(), null_mut(), 0));
        same!(total(library), 5);
        std::fs::remove_file(path).unwrap();
        answers!(cuLibraryLoadFromFile(&mut 0, file.as_ptr(), null_mut(), null_mut(), 0, null_mut(), null_mut(), 0) => FILE_NOT_FOUND;);
        // A real driver may put off compiling until a kernel is needed.
        let first_error = |image: &CStr| {
            let mut library = 0;
            match code!(cuLibraryLoadData(&mut library, image.as_ptr(), null_mut(), null_mut(), 0, null_mut(), null_mut(), 0)) {
                SUCCESS => code!(cuLibraryGetModule(&mut 0, library)),
                error => error,
            }
        };
        same!([c"hello", c".version 7.0\n.target sm_70\n.entry {"].map(first_error), [INVALID_IMAGE, INVALID_PTX]);
    }

    fn a_kernel_runs_in_its_streams_context_on_that_contexts_variables() {
        let (library, add) = counter();
        create();
        let first_stream = foreign::stream();
        create();
        same!([launch(add, first_stream, &[1]), launch(add, 0, &[10])], [SUCCESS; 2]);
        let (module, function) = (ask!(|out| cuLibraryGetModule(out, library)), ask!(|out| cuKernelGetFunction(out, add)));
        same!(ask!(|out| cuModuleGetFunction(out, module, c"add".as_ptr())), function);
        same!([launch(function, 0, &[100]), launch(function, first_stream, &[100])], [SUCCESS, INVALID_HANDLE]);
        answers!(cuModuleUnload(module) => NOT_PERMITTED;);
        same!(total(library), 115);
        foreign::pop();
        same!(total(library), 6);
        answers!(cuLibraryUnload(library) => SUCCESS;);
    }

    fn a_library_outlives_a_reset_and_its_variables_do_not() {
        enter_primary();
        let (library, add) = counter();
        same!((launch(add, 0, &[1]), total(library)), (SUCCESS, 6));
        foreign::reset_primary();
        foreign::retain_primary();
        same!((launch(add, 0, &[2]), total(library)), (SUCCESS, 7));
    }

    fn a_functions_own_attribute_comes_before_its_kernels() {
        create();
        let (_, add) = counter();
        let function = get!(|out| cuKernelGetFunction(out, add));
        let both = || [ask!(|out| cuKernelGetAttribute(out, MAX_DYNAMIC_SHARED, add, 0)), ask!(|out| cuFuncGetAttribute(out, MAX_DYNAMIC_SHARED, function))];
        answers!(cuKernelSetAttribute(MAX_DYNAMIC_SHARED, 60_000, add, 0) => SUCCESS;);
        same!(both(), [60_000; 2]);
        answers! {
            cuFuncSetAttribute(function, MAX_DYNAMIC_SHARED, 50_000) => SUCCESS;
            cuKernelSetAttribute(MAX_DYNAMIC_SHARED, 55_000, add, 0) => SUCCESS;
            cuKernelSetAttribute(MAX_DYNAMIC_SHARED, 1 << 20, add, 0) => INVALID_VALUE;
            cuKernelSetCacheConfig(add, 1, 0) => SUCCESS;
            cuKernelSetCacheConfig(add, 1, 99) => INVALID_DEVICE;
        }
        same!(both(), [55_000, 50_000]);
    }

    fn a_kernel_stands_for_a_function_only_in_questions_of_occupancy() {
        create();
        let ((_, add), mut size) = (counter(), 0);
        same!(ask!(|out| cuOccupancyMaxActiveBlocksPerMultiprocessor(out, add, 1024, 0)) > 0, true);
        same!((ask!(|out| cuKernelGetParamInfo(add, 0, out, &mut size)), size), (0, 4));
        answers! {
            cuKernelGetParamInfo(add, 1, &mut 0, &mut 0) => INVALID_VALUE;
            cuFuncGetAttribute(&mut 0, 0, add) => INVALID_HANDLE;
            cuFuncSetAttribute(add, MAX_DYNAMIC_SHARED, 1024) => INVALID_HANDLE;
            cuFuncGetParamInfo(add, 0, &mut 0, &mut 0) => INVALID_HANDLE;
            cuFuncGetName(&mut std::ptr::null(), add) => INVALID_HANDLE;
            cuFuncGetModule(&mut 0, add) => INVALID_HANDLE;
        }
    }
}
