//! The root of a `libcuda` that has the whole simulator in it. The runner carries one, and `sim/make-libcuda` builds one.

#![cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]

use cuscope_sim::{__library, with_entry_points, with_nccl_entry_points};

mod exports;

fn find(symbol: &str) -> *const std::ffi::c_void {
    __library::start_as_libcuda();
    __library::find(symbol)
}
