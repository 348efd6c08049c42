//! The tests that run on the simulator and on a real GPU. It is one program, so that it is small to
//! carry to a machine that has a GPU and no Rust.

mod background;
mod bad_input;
mod between_contexts;
mod bound;
mod buffers;
mod conformance;
mod copies;
mod costs;
mod double_buffering;
mod execution;
mod exit;
mod foreign_work;
mod futures;
mod graphs;
mod harness;
mod hook;
mod kernels;
mod launches;
mod matrix;
mod model;
mod nccl;
mod ordering;
mod out_of_memory;
mod partitions;
mod pinned;
mod places;
mod pool;
mod scopes;
mod simulator;
mod staging;
mod stalls;
mod streams;
mod stress;
mod successive_captures;
mod support;
mod traits;
mod variables;
mod views;
mod waits;
// Elsewhere cudarc does not get the simulator.
#[cfg(target_os = "linux")]
mod with_cudarc;
