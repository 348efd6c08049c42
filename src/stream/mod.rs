//! Streams and events, and the record of which stream used what.

mod done;
mod event;
mod handle;
mod registry;
mod submit;
mod timeline;
mod usage;

pub use done::Done;
pub use event::Event;
pub use handle::Stream;
pub(crate) use registry::IdleWait;
pub(crate) use usage::{Access, Usage};
