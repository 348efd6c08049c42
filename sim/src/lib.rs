//! A simulated CUDA driver for tests.
//!
//! It speaks the driver's C interface, through [`symbol`], and answers as the real driver does. It
//! also reports *violations*: mistakes that the real driver forgives or crashes on, such as a free
//! under the wrong context, a stale handle, or two accesses to one memory range that nothing orders.
//!
//! There is one simulator in a process. Most users reach it through `#[cuscope::test]`, which gives
//! each test a process. The script `make-libcuda` builds it as a shared library for other programs.

mod api;
mod call;
mod code;
mod control;
mod entries;
mod ffi;
mod kernel;
mod memory;
mod order;
mod process;
mod ptx;
mod queue;
mod report;
mod state;

pub use control::*;
pub use entries::{ENTRY_POINTS, symbol};
pub use kernel::{Fault, Kernel, register_kernel};
pub use report::{VIOLATION_PREFIX, Violation};

/// What the shared library's exports are built from.
#[doc(hidden)]
pub mod __library {
    pub use crate::ffi::*;
    pub use crate::process::{configure_from_environment, refuse};
}
