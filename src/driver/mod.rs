//! The CUDA driver: one table of entry points, and the sources that fill it.

mod checked;
mod handles;
pub(crate) mod installed;
pub(crate) mod process;
mod start;
mod table;

pub(crate) use checked::Attribute;
pub(crate) use handles::*;
#[cfg(feature = "sim")]
pub(crate) use start::{Source, choose, chosen, is_started};
pub(crate) use start::{driver, held_driver, running};
pub(crate) use table::Driver;
