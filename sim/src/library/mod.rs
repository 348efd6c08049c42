//! What the stand-ins for `libcuda` and the runner are built from. It is not part of the API.

mod settings;

use crate::abi::symbol_or_stub;
use crate::check::ViolationKind;
use crate::code::Code;
use crate::{model, process};
use std::ffi::c_void;
use std::path::Path;
use std::sync::Once;

pub use crate::check::{Entry, Journal, KINDS, Level};
pub use settings::Settings;

/// The function that serves a call of an exported symbol. If the simulated driver is too old to have the symbol, the
/// call is reported and fails.
pub fn find(symbol: &str) -> *const c_void {
    // In the C calling convention, a function may ignore its arguments.
    extern "C" fn not_supported() -> i32 {
        Code::NOT_SUPPORTED.0
    }
    symbol_or_stub(symbol).unwrap_or_else(|| {
        // A forked child must not take the lock.
        if process::ended().is_none() {
            let (major, minor) = (model::driver_version() / 1000, model::driver_version() % 1000 / 10);
            let text = format!("{symbol} is newer than the simulated driver's version, {major}.{minor}");
            model::lock().reports().add(ViolationKind::NotSimulated, text);
        }
        not_supported as *const c_void
    })
}

/// Sets this copy of the simulator up from the environment and the runner's options, the first time that it is called.
pub fn start_as_libcuda() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        model::lock().config().as_library = true;
        crate::print_violations();
        model::set_tracing(std::env::var_os("CUSCOPE_SIM_TRACE").is_some_and(|value| value == "1"));
        if let Some(journal) = process::folder_of_this_code().and_then(|folder| join_run(&folder)) {
            model::lock().reports().send_to(journal);
        }
    });
}

/// If a folder is the runner's, takes the runner's options from there, and gives the journal for this process's reports.
pub fn join_run(folder: &Path) -> Option<Journal> {
    let settings = Settings::read(folder)?;
    settings.apply();
    Some(Journal::join(folder, settings.allowed, settings.strict))
}

/// The library that `forwarder.rs` is the root of. It is empty for a target that it could not be built for.
pub static FORWARDER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/forwarder.so"));

/// The names that are links to a stand-in for `libcuda.so.1`.
pub const OTHER_NAMES: [&str; 3] = ["libcuda.so", "libnccl.so", "libnccl.so.2"];
