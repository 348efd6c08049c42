//! What other libraries need to work on our streams and buffers.

#[cfg(feature = "cudarc")]
pub mod cudarc;
#[cfg(feature = "cust-raw")]
mod cust;
mod work;

pub use work::ForeignScope;
pub(crate) use work::is_in_foreign_work;
