//! The simulator as `libcuda`. Build it with `sim/make-libcuda DIR`.

#![expect(clippy::missing_safety_doc, reason = "cuda.h documents these functions")]

use cuscope_sim::__library::*;
use std::ffi::c_void;
use std::sync::{Once, OnceLock};

/// Looks a symbol up, given as a pointer and a length. Answers null if there is none.
type Lookup = unsafe extern "C" fn(*const u8, usize) -> *const c_void;

static FORWARD_TO: OnceLock<Lookup> = OnceLock::new();

/// Sends every later call to another copy of the simulator.
///
/// `#[cuscope::test]` links its own copy, where the test registers kernels and reads violations.
/// With this, libraries that load `libcuda` themselves reach that same copy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuscope_sim_forward_to(lookup: Lookup) {
    let _ = FORWARD_TO.set(lookup);
}

fn target(name: &str) -> Option<*const c_void> {
    static CONFIGURED: Once = Once::new();
    if let Some(lookup) = FORWARD_TO.get() {
        // SAFETY: the pointer and the length are those of a `str`.
        return Some(unsafe { lookup(name.as_ptr(), name.len()) }).filter(|address| !address.is_null());
    }
    CONFIGURED.call_once(configure_from_environment);
    cuscope_sim::symbol(name)
}

macro_rules! export {
    ($($name:ident($($arg:ident: $type:ty),*) = $body:path;)*) => {$(
        #[doc(hidden)]
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name($($arg: $type),*) -> i32 {
            let Some(address) = target(stringify!($name)) else { return refuse(stringify!($name)) };
            type Function = unsafe extern "C" fn($($type),*) -> i32;
            // SAFETY: the simulator defines the symbol from this same list, with this signature.
            unsafe { std::mem::transmute::<*const c_void, Function>(address)($($arg),*) }
        }
    )*};
}

cuscope_sim::with_entry_points!(export);

/// Exports functions that fail by name. In the C calling convention they may ignore their arguments.
macro_rules! not_simulated {
    ($($name:ident)*) => {$(
        #[doc(hidden)]
        #[unsafe(no_mangle)]
        pub extern "C" fn $name() -> i32 {
            $crate::refuse(stringify!($name))
        }
    )*};
}

mod not_simulated;
