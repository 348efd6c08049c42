//! The simulator as `libcuda`. Build it with `sim/make-libcuda DIR`.

#![expect(clippy::missing_safety_doc, reason = "cuda.h documents these functions")]

use cuscope_sim::__library::*;
use std::ffi::{c_char, c_void};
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

/// Exports one symbol. A stub fails by name, and in the C calling convention may ignore its arguments.
macro_rules! export {
    ($symbol:ident) => {
        #[doc(hidden)]
        #[unsafe(no_mangle)]
        pub extern "C" fn $symbol() -> i32 {
            refuse(stringify!($symbol))
        }
    };
    ($symbol:ident ($($arg:ident: $type:ty),*)) => {
        #[doc(hidden)]
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $symbol($($arg: $type),*) -> i32 {
            let Some(address) = target(stringify!($symbol)) else { return refuse(stringify!($symbol)) };
            type Function = unsafe extern "C" fn($($type),*) -> i32;
            // SAFETY: the simulator defines the symbol from this same table, with this signature.
            unsafe { std::mem::transmute::<*const c_void, Function>(address)($($arg),*) }
        }
    };
}

macro_rules! export_all {
    ($($function:ident {
        $($symbol:ident $since:literal $(, per_thread $variant:ident $variant_since:literal)? $(($($arguments:tt)*) = $body:path)?;)*
    })*) => {$($(
        export!($symbol $(($($arguments)*))?);
        $(export!($variant);)?
    )*)*};
}

cuscope_sim::with_entry_points!(export_all);
