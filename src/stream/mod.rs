//! Streams, events and partitions as users see them, and the one way in which work reaches a stream.

mod capture;
mod done;
mod event;
mod handle;
mod operand;
mod partition;
mod submit;

pub(crate) use capture::{Capture, Dependencies};
pub use done::Done;
pub use event::Event;
pub use handle::Stream;
pub(crate) use operand::{Operand, Resource};
pub(crate) use partition::GreenContext;
pub use partition::Partition;
pub(crate) use submit::Operation;
