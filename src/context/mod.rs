//! Devices, contexts and scopes, and the one path by which every resource is released.

mod background;
mod block_cache;
mod bound;
mod clock;
mod device;
mod device_memory;
mod future;
mod guard;
mod handle;
mod host_memory;
mod idle_memory;
pub(crate) mod ledger;
mod lifetime;
mod owner;
pub(crate) mod release;
pub(crate) mod stack;

pub use background::finish_releases;
pub(crate) use block_cache::Block;
pub use bound::ContextBound;
pub(crate) use clock::{Clock, Stamp, Watermark};
pub use device::Device;
pub(crate) use device_memory::DeviceBlock;
pub use future::{FutureExt, InContext};
pub use guard::ContextGuard;
pub use handle::Context;
pub(crate) use host_memory::{HostBlock, page_size};
pub(crate) use idle_memory::{KeepsMemory, Request};
pub(crate) use lifetime::Attachment;
pub(crate) use owner::Owner;
