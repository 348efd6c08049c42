//! Scopes: the thread's stack of them, and the ways to open one.
//!
//! Start with `stack.rs`. `suspend.rs` and `compact.rs` are the two cases in which frames leave the
//! stack while their scopes are still open.

mod bound;
mod compact;
mod constructors;
mod enter;
mod frame;
mod frames;
mod future;
mod guard;
mod stack;
mod suspend;

pub use bound::{BoundMut, BoundRef, ContextBound};
pub use future::{FutureExt, InContext};
pub use guard::ContextGuard;
#[cfg(feature = "sim")]
pub(crate) use stack::open_scopes;
pub use suspend::outside_scopes;
