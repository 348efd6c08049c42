//! Graphs: work that is captured once and replayed many times.
//!
//! `stream/capture/` has what happens during a capture, and `memory/temporaries.rs` the memory that is made in one.

mod executable;
mod handle;

#[cfg(feature = "sim")]
pub use executable::switch_off_keeping;
pub use handle::Graph;
