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

use super::libcuda;
use crate::driver::{self, Source, installed};
use crate::error::Result;
use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

pub use super::foreign_work::ForeignWork;
#[doc(inline)]
pub use cuscope_sim::{
    CallRecord, Fault, ForeignMemory, Kernel, Violation, ViolationKind, cancel_failures, fail_after, fail_next,
    fail_rank, ignore_stream_waits, live_resources, record_calls, register_kernel, set_collective_patience,
    set_compute_capability, set_device_memory, set_devices, set_driver_version, set_instruction_limit,
    set_memory_pools, set_peer_access, take_violations,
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

/// cuscope's calls go through the process's `libcuda`, which passes them on to this copy.
static FORWARDED: AtomicBool = AtomicBool::new(false);

/// Chooses the simulator, for cuscope and for every library that loads `libcuda`.
pub(super) fn install_for_test() -> std::result::Result<(), String> {
    let is_forwarding = libcuda::take_over()?;
    // A program that is linked to the driver is tested through that link.
    FORWARDED.store(is_forwarding && cfg!(feature = "cust-raw"), SeqCst);
    install().map_err(|error| error.to_string())
}
