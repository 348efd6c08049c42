//! Loading kernels and launching them.

mod args;
mod function;
mod image;
mod module;

pub use args::KernelArg;
pub use function::{Function, LaunchConfig};
pub use module::Module;
