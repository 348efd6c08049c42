//! What each call does, once `abi/` has checked its arguments. Each file has the calls on one kind of object.

mod capture;
mod collectives;
mod communicators;
mod contexts;
mod copies;
mod devices;
mod events;
mod functions;
mod graph_memory;
mod graphs;
mod green;
mod launches;
mod libraries;
mod memory;
mod modules;
mod pointers;
mod pools;
mod replay;
mod streams;
mod submit;
mod user_objects;

pub(crate) use capture::CaptureStatus;
pub(crate) use copies::{Side, Timing};
pub(crate) use pointers::PointerFacts;
pub(crate) use streams::PRIORITIES;
