//! Streams, events and partitions as users see them, and the one way in which work reaches a stream.

mod done;
mod event;
mod handle;
mod partition;
mod submit;

pub use done::Done;
pub use event::Event;
pub use handle::Stream;
pub(crate) use partition::GreenContext;
pub use partition::Partition;
pub(crate) use submit::{Operand, Operation};
