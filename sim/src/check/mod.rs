//! The judgments: what counts as a violation, which accesses race, and where a resource came from.
//!
//! Nothing here knows the driver's objects or calls. The model tells it what happened.

mod footprint;
mod journal;
mod order;
mod origin;
mod python;
mod rows;
mod views;
mod violation;

pub(crate) use footprint::{Footprint, LaunchFacts};
pub use journal::{Entry, Journal, Level};
pub(crate) use order::{Access, History, Position, QueueId, SeenAt, Serial, VectorClock};
pub(crate) use origin::{Origin, set_next_origin};
pub(crate) use rows::Rows;
pub(crate) use views::{next_views, set_next_views};
pub(crate) use violation::Reports;
pub use violation::{KINDS, VIOLATION_PREFIX, Violation, ViolationKind};
