//! The simulated driver itself. It knows nothing of C: `abi/` checks the arguments, and calls this.
//!
//! Each file uses only those above it.
//!
//! | File | What it has |
//! |---|---|
//! | `handle.rs`, `config.rs`, `injection.rs` | the names of objects, and what a test has set up |
//! | `hardware.rs`, `attributes.rs`, `image.rs`, `scope.rs` | what a device can launch and load, and what it says of itself |
//! | `settings.rs` | the flags and limits of a context |
//! | `pool.rs`, `advice.rs` | memory pools, and advice on managed memory |
//! | `memory.rs`, `addresses.rs` | allocations, and where they are |
//! | `kernel.rs`, `foreign.rs`, `nccl/`, `work.rs` | the kinds of work that a stream can hold |
//! | `function.rs` | the attributes and the occupancy of a kernel |
//! | `queues.rs`, `graph.rs`, `capture.rs` | work that is queued, and work that is captured |
//! | `objects.rs` | the one store of all objects |
//! | `state.rs` | all of that together, behind one lock |
//! | `access.rs` | the checks on each access to memory |
//! | `running.rs`, `running_foreign.rs`, `running_collective.rs`, `execute.rs` | running a kernel, foreign work, collectives, and all queued work |
//! | `call.rs` | one call in progress, and the checks that many calls share |
//! | `exit.rs` | the work that is still queued when a program ends |
//! | `calls/` | what each call does |

mod access;
mod addresses;
mod advice;
mod attributes;
mod call;
mod calls;
mod capture;
mod config;
mod execute;
mod exit;
mod foreign;
mod function;
mod graph;
mod handle;
mod hardware;
mod image;
mod injection;
mod kernel;
mod memory;
mod nccl;
mod objects;
mod pool;
mod queues;
mod running;
mod running_collective;
mod running_foreign;
mod scope;
mod settings;
mod state;
mod work;

pub(crate) use advice::Advice;
pub(crate) use call::{
    Call, Form, beside_calls, call_count, dispatch, dispatch_nccl, in_driver_call, refuse, set_tracing,
};
pub(crate) use calls::{CaptureStatus, PRIORITIES, PointerFacts, Side, Timing};
pub(crate) use capture::CaptureMode;
pub(crate) use config::{driver_version, set_driver_version};
pub use foreign::ForeignMemory;
pub(crate) use foreign::{Declared, Foreign};
pub(crate) use function::Profile;
pub(crate) use graph::ExecutableOptions;
pub use handle::*;
pub(crate) use hardware::*;
pub(crate) use image::{ELF_HEADER_LEN, ELF_MAGIC};
pub use injection::CallRecord;
pub use kernel::{Fault, Kernel};
pub(crate) use memory::MemoryKind;
pub(crate) use nccl::{Collective, Element, Kind, NcclAnswer, Presence, Reduction, Status};
pub(crate) use pool::{Location, Place};
pub(crate) use scope::OutOfScope;
pub(crate) use state::lock;
