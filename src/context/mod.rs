//! Devices, contexts and scopes, and the one path by which every resource is released.

mod background;
mod bound;
mod clock;
mod device;
mod future;
mod guard;
mod handle;
pub(crate) mod ledger;
mod lifetime;
mod owner;
pub(crate) mod release;
pub(crate) mod stack;

pub use background::finish_releases;
pub use bound::ContextBound;
pub(crate) use clock::{Clock, Stamp, Watermark};
pub use device::Device;
pub use future::{FutureExt, InContext};
pub use guard::ContextGuard;
pub use handle::Context;
pub(crate) use lifetime::Attachment;
pub(crate) use owner::Owner;
