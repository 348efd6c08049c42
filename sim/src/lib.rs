//! A simulated CUDA driver for tests.
//!
//! It speaks the driver's C interface, through [`symbol`], and answers as the real driver does. It
//! also reports *violations*: mistakes that the real driver forgives or crashes on, such as a free
//! under the wrong context, a stale handle, or two accesses to one memory range that nothing orders.
//! It runs kernels from their PTX, with `cuscope-ptx`, and reports their mistakes too.
//!
//! There is one simulator in a process. Most users reach it through `#[cuscope::test]`, which gives
//! each test a process. The script `make-libcuda` builds it as a shared library for other programs.

mod abi;
mod check;
mod code;
mod control;
mod model;
mod process;

pub use abi::{ENTRY_POINTS, symbol};
pub use check::{VIOLATION_PREFIX, Violation, ViolationKind};
pub use control::*;
pub use cuscope_ptx::View;
pub use model::{CallRecord, Fault, Kernel};

/// What the shared library is built from. It is not part of the API.
#[doc(hidden)]
pub mod __library {
    use crate::check::{ViolationKind, print_violation};
    use crate::{code::Code, model};

    pub use crate::abi::{HostFn, Opaque, Ptr, StreamCallback, symbol_or_stub};
    pub use crate::model::{
        Address, ContextHandle, EventHandle, FunctionHandle, GraphHandle, ModuleHandle, PoolHandle, StreamHandle,
        UserData,
    };

    /// Answers a call that is not simulated.
    pub fn refuse(symbol: &str) -> i32 {
        print_violation(ViolationKind::NotSimulated, &format!("{symbol} is not implemented by the simulator"));
        Code::NOT_SUPPORTED.0
    }

    /// Sets the simulator up as a stand-in for `libcuda`.
    pub fn configure_from_environment() {
        model::lock().config().as_library = true;
        crate::print_violations();
        model::set_tracing(std::env::var_os("CUSCOPE_SIM_TRACE").is_some_and(|value| value == "1"));
    }
}
