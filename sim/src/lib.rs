//! A simulated CUDA driver for tests.
//!
//! It speaks the driver's C interface, through [`symbol`], and answers as the real driver does. It
//! also reports *violations*: mistakes that the real driver forgives or crashes on, such as a free
//! under the wrong context, a stale handle, or two accesses to one memory range that nothing orders.
//! It runs kernels from their PTX, with `cuscope-ptx`, and reports their mistakes too. It has NCCL's collectives as well.
//!
//! There is one simulator in a process. Most users reach it through `#[cuscope::test]`, which gives
//! each test a process. For any other program, `cargo install cuscope-sim` gives
//! `cuscope-sim run --devices 4 -- COMMAND`, which runs it with the simulator as its `libcuda`.

mod abi;
mod check;
mod code;
mod control;
mod foreign_work;
mod model;
mod process;

#[doc(hidden)]
pub use abi::NCCL_ENTRY_POINTS;
pub use abi::{ENTRY_POINTS, symbol};
pub use check::{VIOLATION_PREFIX, Violation, ViolationKind};
pub use control::*;
#[doc(hidden)]
pub use cuscope_ptx::View;
pub use foreign_work::{ForeignWork, NotQueued};
pub use model::{CallRecord, Fault, ForeignMemory, Kernel};

#[doc(hidden)]
#[path = "library/mod.rs"]
pub mod __library;
