//! The judgments: which accesses race, which leave their views, and which values were never written.
//!
//! Nothing here runs an instruction. The interpreter tells it what happened.

mod clock;
mod finding;
mod history;
mod order;
mod page;
mod undefined;
mod views;

pub(crate) use clock::Clock;
pub use finding::{Finding, FindingKind};
pub(crate) use finding::{Object, Thread};
pub(crate) use history::{AccessKind, Effect, History, Race, WarpAccess};
pub use history::{Touched, Use};
pub(crate) use order::{BlockOrder, Releases};
pub(crate) use undefined::{Origin, Undefined, Value, blend_undefined, spread, trace};
pub(crate) use views::ViewCheck;
pub use views::{View, check_views};
