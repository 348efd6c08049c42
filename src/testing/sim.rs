//! The simulated driver: several devices, faults on demand and race detection, with no GPU.
//!
//! The feature `sim` only makes it available. [`install`] or [`#[cuscope::test]`](macro@crate::test)
//! chooses it. When a real driver is in use, the functions that set the simulator up do nothing.
//!
//! ```
//! use cuscope::{Context, DeviceBuffer, Error, sim};
//!
//! sim::install()?;
//! let gpu = Context::primary(1)?;
//! sim::fail_next("cuMemcpyHtoDAsync", 999);
//! assert!(matches!(DeviceBuffer::from_slice_in(&[1], &gpu), Err(Error::Driver { code: 999, .. })));
//! assert_eq!(sim::take_violations(), []);
//! # Ok::<(), Error>(())
//! ```

use crate::driver::{self, Source, installed};
use crate::error::Result;
use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

#[doc(inline)]
pub use cuscope_sim::{
    CallRecord, Fault, Kernel, Violation, ViolationKind, cancel_failures, fail_after, fail_next, ignore_stream_waits,
    live_resources, record_calls, register_kernel, set_compute_capability, set_device_memory, set_devices,
    set_driver_version, set_instruction_limit, set_memory_pools, set_peer_access, take_violations,
};

/// Makes the simulator this process's driver. It has two devices unless [`set_devices`] says otherwise.
///
/// # Errors
/// [`Error::DriverAlreadyStarted`](crate::Error::DriverAlreadyStarted) if the installed driver is
/// in use. An attempt to use it that failed does not count.
pub fn install() -> Result<()> {
    if FORWARDED.load(SeqCst) { Ok(()) } else { driver::choose(Source::Simulator) }
}

/// Whether this module's simulator is the driver.
pub fn is_active() -> bool {
    FORWARDED.load(SeqCst) || matches!(driver::chosen(), Ok(Source::Simulator))
}

/// The address of a driver function, such as `cuCtxSetCurrent`, in the simulator if that is active
/// and in the installed driver otherwise. With it a test can play another library on both.
pub fn driver_symbol(name: &str) -> Option<*const c_void> {
    if is_active() { cuscope_sim::symbol(name) } else { installed::loaded(name).ok()? }
}

/// The installed `libcuda` is the simulator, and passes its calls on to this copy.
static FORWARDED: AtomicBool = AtomicBool::new(false);

type Lookup = unsafe extern "C" fn(*const u8, usize) -> *const c_void;

/// If the installed `libcuda` is the simulator, its function that makes it forward all calls.
pub(super) fn installed_copy() -> Option<unsafe extern "C" fn(Lookup)> {
    let address = installed::loaded("cuscope_sim_forward_to").ok()??;
    // SAFETY: the simulator's library defines the symbol with this signature.
    Some(unsafe { std::mem::transmute::<*const c_void, unsafe extern "C" fn(Lookup)>(address) })
}

/// Chooses the simulator. If it is also the installed `libcuda`, our calls go through that, and so
/// do other libraries'. All then meet in the copy that the test controls.
pub(super) fn install_for_test() -> Result<()> {
    unsafe extern "C" fn lookup(name: *const u8, len: usize) -> *const c_void {
        // SAFETY: the library passes the parts of a `str`.
        cuscope_sim::__library::find(unsafe { std::str::from_utf8_unchecked(std::slice::from_raw_parts(name, len)) })
    }
    if let Some(forward_to) = installed_copy() {
        // SAFETY: `lookup` is what the function asks for, and lives as long as the program.
        unsafe { forward_to(lookup) };
        FORWARDED.store(true, SeqCst);
    }
    install()
}
