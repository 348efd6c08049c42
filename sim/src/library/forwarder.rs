//! The root of a small `libcuda` with no simulator in it. `build.rs` builds it.
//!
//! `#[cuscope::test]` puts it first on the search path of a test's process, and has it forward to the test's own copy.

mod exports;
#[path = "../abi/nccl/table.rs"]
mod nccl_table;
#[path = "../abi/table.rs"]
mod table;

/// Serves the calls that come before the test has begun.
fn find(symbol: &str) -> *const std::ffi::c_void {
    // In the C calling convention, a function may ignore its arguments.
    extern "C" fn not_initialized() -> i32 {
        3 // CUDA_ERROR_NOT_INITIALIZED
    }
    eprintln!("cuscope::test: {symbol} was called before the test began, when there is no simulator yet");
    not_initialized as *const _
}
