//! Driver functions that cuscope does not wrap.

use super::held_driver;
use crate::error::{Code, Error, Result};
use std::ffi::{CString, c_void};

/// The address of a function of the driver that cuscope uses, be that the installed one or the simulator.
///
/// It works as `cuGetProcAddress` does. The name has no suffix such as `_v2`. The version, such as 12000 for CUDA 12.0,
/// is that of the `cuda.h` whose signature you are going to call it with.
///
/// ```
/// # cuscope::sim::install()?;
/// use cuscope::{Context, driver_function};
///
/// type GetLimit = unsafe extern "C" fn(*mut usize, i32) -> i32;
/// let (_scope, mut stack_size) = (Context::primary(0)?.enter()?, 0);
/// let address = driver_function("cuCtxGetLimit", 12000)?;
/// // SAFETY: that is its signature in CUDA 12.0, and the result is writable.
/// let code = unsafe { std::mem::transmute::<*const _, GetLimit>(address)(&mut stack_size, 0) };
/// assert_eq!((code, stack_size), (0, 1024));
/// # Ok::<(), cuscope::Error>(())
/// ```
///
/// # Errors
/// If that version has no such function, and [`Error::DriverTooOld`] if the driver is older than the version.
pub fn driver_function(name: &str, cuda_version: i32) -> Result<*const c_void> {
    /// `CU_GET_PROC_ADDRESS_LEGACY_STREAM`: null is the null stream, as it is in cuscope.
    const LEGACY_STREAM: u64 = 1;
    let not_found = || {
        Error::invalid(format!(
            "the driver has no function {name:?} in version {cuda_version}: \
             leave out a suffix such as `_v2`, and write CUDA 12.4 as 12040"
        ))
    };
    let (driver, _hold) = held_driver()?;
    driver.require_version(cuda_version, "the function that was asked for")?;
    let symbol = CString::new(name).map_err(|_| not_found())?;
    // SAFETY: the name ends in a NUL.
    match unsafe { driver.function_address(symbol.as_ptr(), cuda_version, LEGACY_STREAM) } {
        Ok(address) if address.is_null() => Err(not_found()),
        Err(error) if error.is(Code::NOT_FOUND) || error.is(Code::INVALID_VALUE) => Err(not_found()),
        answer => answer,
    }
}
