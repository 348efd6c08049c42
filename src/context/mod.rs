//! Devices and contexts, and what a context owns.

mod device;
mod handle;
mod instance;
mod memory;
mod peers;

pub use device::Device;
pub use handle::Context;
pub(crate) use memory::{Block, DeviceBlock, HostBlock, KeepsMemory, Request, page_size};
