//! Where a context gets device memory and pinned memory, and what it keeps of them for reuse.

mod block_cache;
mod device;
mod host;
mod idle;

pub(crate) use block_cache::Block;
pub(crate) use device::{DeviceBlock, DeviceMemory};
pub(crate) use host::{HostBlock, HostMemory, page_size};
pub(crate) use idle::{KeepsMemory, Request};
