//! Finds the installed driver's functions: at run time, or linked through `cust_raw`.

use crate::error::{Error, Result};
use libloading::Library;
use std::ffi::c_void;
use std::sync::OnceLock;

const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

/// Looks a symbol up in the driver's library, which is loaded on first use and never unloaded.
#[cfg_attr(all(feature = "cust-raw", not(feature = "sim")), expect(dead_code))]
pub(crate) fn loaded(symbol: &str) -> Result<Option<*const c_void>> {
    static LOADED: OnceLock<Library> = OnceLock::new();
    let library = match LOADED.get() {
        Some(library) => library,
        None => {
            // SAFETY: the library of this name is the driver, which programs may load at any time.
            let library = unsafe { Library::new(LIBRARY) }.map_err(|error| {
                let cause = std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string);
                Error::DriverNotFound { reason: format!("loading {LIBRARY}: {cause}") }
            })?;
            LOADED.get_or_init(|| library)
        }
    };
    // SAFETY: the symbol is only taken as an address.
    Ok(unsafe { library.get::<*const c_void>(symbol) }.ok().map(|address| *address))
}

/// Loads the driver's PTX compiler, which the driver would do when it first has to compile.
///
/// The compiler registers exit handlers as it is loaded, and ours must be registered after those.
pub(super) fn load_compiler() {
    if cfg!(target_os = "linux") {
        // SAFETY: the library of this name is part of the driver, which loads it at any time.
        // If it is missing, the driver says so when it needs it.
        std::mem::forget(unsafe { Library::new("libnvidia-ptxjitcompiler.so.1") }.ok());
    }
}

/// Looks up a symbol of the table.
pub(super) fn find(symbol: &str) -> Result<Option<*const c_void>> {
    #[cfg(feature = "cust-raw")]
    return Ok(super::table::linked(symbol));
    #[cfg(not(feature = "cust-raw"))]
    loaded(symbol)
}

/// Asks `cust_raw`'s `cuGetProcAddress` for a function in the form it had in `version`.
#[cfg(feature = "cust-raw")]
pub(super) fn proc_address(name: &str, version: i32) -> Option<*const c_void> {
    use crate::error::Code;
    // `cust_raw` declares the result as an enum that lacks newer codes, so take it as an integer.
    type GetProcAddress = unsafe extern "C" fn(*const std::ffi::c_char, *mut *const c_void, i32, u64) -> Code;
    // The version chooses the form, so the name has no suffix.
    let name = std::ffi::CString::new(name.trim_end_matches("_v2")).ok()?;
    let mut address = std::ptr::null();
    // SAFETY: that is the signature in `cuda.h` 11.4; the name ends in a NUL and `address` is writable.
    let code = unsafe {
        let get = std::mem::transmute::<*const c_void, GetProcAddress>(cust_raw::cuGetProcAddress as *const c_void);
        get(name.as_ptr(), &mut address, version, 0)
    };
    (code == Code::SUCCESS && !address.is_null()).then_some(address)
}
