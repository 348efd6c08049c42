//! What each call does, once `abi/` has checked its arguments. `devices`, `capture` and `submit`
//! serve the other files, which do not use each other.

mod capture;
mod contexts;
mod copies;
mod devices;
mod events;
mod graphs;
mod memory;
mod modules;
mod streams;
mod submit;

pub(crate) use modules::{LaunchShape, MAX_BLOCK, MAX_GRID, MAX_SHARED_MEMORY, MAX_THREADS};
pub(crate) use streams::PRIORITIES;
