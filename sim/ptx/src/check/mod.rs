//! The judgments: which accesses race, which leave their views, and which values were never written.
//!
//! Nothing here runs an instruction. The interpreter tells it what happened.

mod access;
mod clock;
mod conflict;
mod finding;
mod history;
mod order;
mod page;
mod shared;
mod undefined;
mod views;

pub(crate) use access::{AccessKind, Changes, Effect, Race, WarpAccess};
pub use access::{Touched, Use};
pub(crate) use clock::Clock;
pub use finding::{Finding, FindingKind};
pub(crate) use finding::{Object, Thread};
pub(crate) use history::History;
pub(crate) use order::{BlockOrder, Releases};
pub(crate) use shared::SharedHistory;
pub(crate) use undefined::{Origin, Undefined, Value, blend_undefined, spread, trace};
pub(crate) use views::ViewCheck;
pub use views::{View, check_views};
