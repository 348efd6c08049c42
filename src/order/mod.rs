//! Orders the uses of memory across streams, with as few events as it can.
//!
//! Work on one stream runs in order by itself. For work on two, the later stream has to wait for an
//! event on the earlier one. Recording an event after every use would be slow, so we only note a
//! *stamp*, which is a reading of the context's logical clock. An event is recorded when another stream
//! turns out to need that use, and only if nobody has seen the use finish. Memory that keeps passing between
//! streams is the exception: it gets an event right behind the use that is likely to be a stream's last.
//!
//! ```text
//!                            clock   the buffer's uses    driver calls
//! stream A writes a buffer     1     A: wrote at 1        launch
//! stream A writes it again     1     A: wrote at 1        launch
//! stream B reads it            2     A: wrote at 1        record an event on A, which covers stamp 1;
//!                                    B: read at 2           B waits for it; launch
//! the host waits for B         3     the same             synchronize, so B is done up to stamp 2
//! stream A writes it           3     A: wrote at 3        launch, with no wait: the read is known to be done
//! ```
//!
//! | File | What it has |
//! |---|---|
//! | `clock.rs` | stamps, and why a wait covers them |
//! | `progress.rs` | for one stream, which stamps are queued and which are done |
//! | `event.rs`, `live.rs` | safe forms of the driver's calls on events and streams |
//! | `timeline.rs` | how others wait for a stream's stamp, even after the stream is dropped |
//! | `marker.rs`, `visits.rs` | the events that they wait for, and when one is recorded in advance |
//! | `open.rs` | the owner of a stream's handle |
//! | `usage.rs`, `uses.rs` | for one piece of memory, which streams have used it |
//! | `turns.rs` | what stands in for borrows, where memory is reached without one |
//! | `capturing.rs`, `door.rs` | which thread is capturing a graph, and how others are kept off its streams |
//! | `spoiled.rs` | which work has ended without its result |
//! | `context_streams.rs` | all the streams of a context |

mod capturing;
mod clock;
mod context_streams;
mod door;
mod event;
mod live;
mod marker;
mod open;
mod progress;
mod spoiled;
#[cfg(test)]
mod tests;
mod timeline;
mod turns;
mod usage;
mod uses;
mod visits;

pub(crate) use capturing::{is_capturing, refuse_in_capture, set_capturing};
pub(crate) use clock::Stamp;
pub(crate) use context_streams::{ContextStreams, IdleWait};
pub(crate) use door::{Stay, is_staying};
pub(crate) use event::DriverEvent;
pub(crate) use live::LiveStream;
pub(crate) use open::OpenStream;
pub(crate) use spoiled::{ALL_FAILURES, can_fail};
#[cfg(feature = "nccl")]
pub(crate) use spoiled::{Failure, expect_failures};
pub(crate) use turns::{Claim, Length, Turn};
#[cfg(feature = "nccl")]
pub(crate) use usage::UnfinishedUses;
pub(crate) use usage::{Access, Marking, Usage, mark, queue_in_order};
pub(crate) use uses::SpareUse;
