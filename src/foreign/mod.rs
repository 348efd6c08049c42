//! What other libraries need to work on our streams and buffers.

#[cfg(feature = "cust-raw")]
mod cust;
#[cfg(feature = "cudarc")]
pub mod with_cudarc;
mod work;

pub use work::ForeignScope;
