//! What each call does, once `abi/` has checked its arguments. `devices`, `capture`, `submit`, `memory` and
//! `modules` serve the other files, which do not use each other.

mod capture;
mod contexts;
mod copies;
mod devices;
mod events;
mod graphs;
mod green;
mod launches;
mod memory;
mod modules;
mod pointers;
mod pools;
mod streams;
mod submit;

pub(crate) use copies::{Side, Timing};
pub(crate) use pointers::PointerFacts;
pub(crate) use streams::PRIORITIES;
