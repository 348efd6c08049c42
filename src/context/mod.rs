//! Devices and contexts, and what a context owns.

mod clock;
mod device;
mod handle;
mod instance;
mod memory;

pub(crate) use clock::{Clock, Stamp, Watermark};
pub use device::Device;
pub use handle::Context;
pub(crate) use instance::Attachment;
pub(crate) use memory::{Block, DeviceBlock, HostBlock, KeepsMemory, Request, page_size};
