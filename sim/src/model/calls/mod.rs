//! What each call does, once `abi/` has checked its arguments. `devices`, `capture`, `submit`, `memory`,
//! `contexts`, `modules`, `libraries` and `functions` serve the files after them in that list, and all others.

mod capture;
mod contexts;
mod copies;
mod devices;
mod events;
mod functions;
mod graphs;
mod green;
mod launches;
mod libraries;
mod memory;
mod modules;
mod pointers;
mod pools;
mod streams;
mod submit;

pub(crate) use copies::{Side, Timing};
pub(crate) use pointers::PointerFacts;
pub(crate) use streams::PRIORITIES;
