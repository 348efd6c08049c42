//! Loading kernels and launching them.

mod args;
mod config;
mod function;
mod image;
mod limits;
mod module;
mod passing;

pub use args::KernelArg;
pub use config::LaunchConfig;
pub use function::Function;
pub use module::Module;
pub use passing::{pass, same_type};
