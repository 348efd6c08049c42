//! Tests of the parser, the scheduler and the checks, through the public API. `case.rs` says how to read them.

mod accesses;
mod async_copies;
mod calls;
mod case;
mod declarations;
mod errors;
mod fuzz;
mod identical_threads;
mod idioms;
mod large_modules;
mod ordering;
mod output;
mod progress;
mod race_oracle;
mod races;
mod reports;
mod unsupported;
mod unwritten;
mod views;
