//! The CUDA driver: one table of entry points, and the sources that fill it.

mod attributes;
mod checked;
mod context;
mod exit;
mod handles;
pub(crate) mod installed;
mod lookup;
mod process;
mod start;
mod table;

pub use attributes::{DeviceAttribute, FunctionAttribute};
pub(crate) use context::{ContextRef, Current, EnteredBy, pop_context};
pub(crate) use exit::refuse_ending;
#[cfg(feature = "nccl")]
pub(crate) use exit::{LAST_STEP, helping_the_exit, is_ending, register_handler, wait_for_passes};
pub(crate) use handles::*;
pub use lookup::driver_function;
pub(crate) use process::has_address_limit;
#[cfg(feature = "sim")]
pub(crate) use start::{Source, choose, chosen, is_started};
pub(crate) use start::{driver, held_driver};
pub(crate) use table::Driver;
