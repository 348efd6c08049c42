//! The driver's C interface. Each function here reads and checks its arguments, asks the model, and
//! writes the results. It decides nothing else.

mod captures;
mod contexts;
mod copies;
mod devices;
mod entry_points;
mod events;
mod fills;
mod functions;
mod graphs;
mod green;
mod images;
mod launches;
mod libraries;
mod location;
mod lookup;
mod managed;
mod memory;
mod modules;
mod nccl;
mod occupancy;
mod pointer;
mod pointers;
mod pools;
mod settings;
mod streams;
mod table;
mod user_objects;

pub(crate) use entry_points::simulated_function;
pub use entry_points::{ENTRY_POINTS, symbol, symbol_or_stub};
pub use nccl::NCCL_ENTRY_POINTS;
