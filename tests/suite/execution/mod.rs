//! Kernels that the simulator runs from their PTX: the mistakes that it reports, and their correct twins.
//!
//! The harness fails a test that leaves a violation, so a test that takes none shows that there was none.

mod arguments;
mod foreign_work;
mod graphs;
mod memory;
mod pool_access;
mod races;
mod running;

use crate::support::cu::{Handle, get, must};
use crate::support::kernels::ONE_THREAD;
use crate::support::*;
use cuscope::sim::ViolationKind::*;
use cuscope::{Context, DeviceBuffer, KernelArg, LaunchConfig, Module, Result, Stream, args, sim};
use std::panic::Location;

const PTX: &str = include_str!("../../fixtures/execution.ptx");

/// How many threads [`GRID`] has.
const LEN: usize = 128;
const GRID: LaunchConfig = LaunchConfig::new([2, 1, 1], [64, 1, 1]);

/// The kernels of `fixtures/execution.ptx`, and a stream for them.
#[derive(Clone)]
struct Rig {
    module: Module,
    stream: Stream,
}

impl Rig {
    fn new() -> Result<Self> {
        Self::on(0)
    }

    fn on(device: usize) -> Result<Self> {
        let gpu = Context::primary(device)?;
        Ok(Self { module: Module::load_in(PTX, &gpu)?, stream: Stream::new_in(&gpu)? })
    }

    fn with_another_stream(&self) -> Result<Self> {
        Ok(Self { stream: Stream::new_in(self.stream.context())?, ..self.clone() })
    }

    fn raw_stream(&self) -> Handle {
        self.stream.as_raw() as Handle
    }

    fn launch(&self, kernel: &str, config: LaunchConfig, args: &[&dyn KernelArg]) -> Result<()> {
        // SAFETY: often not upheld, on purpose; the simulator keeps a kernel to the memory that it simulates.
        unsafe { self.module.function(kernel)?.launch(&self.stream, config, args) }
    }

    fn run(&self, kernel: &str, config: LaunchConfig, args: &[&dyn KernelArg]) -> Result<()> {
        self.launch(kernel, config, args)?;
        self.stream.synchronize()
    }

    /// Zeroes that are ready for any stream, and what a report says of where they were made.
    #[track_caller]
    fn zeroes(&self, len: usize) -> Result<(DeviceBuffer<u32>, String)> {
        let buffer = DeviceBuffer::zeroed_in(len, &self.stream)?;
        self.stream.synchronize()?;
        Ok((buffer, made_here()))
    }
}

#[track_caller]
fn made_here() -> String {
    format!("made at {}:{}", Location::caller().file(), Location::caller().line())
}

/// How a report names the line of the PTX that has this comment.
fn line(comment: &str) -> String {
    format!("PTX line {}", 1 + PTX.lines().position(|line| line.ends_with(comment)).expect(comment))
}

/// How a report names a thread on that line.
fn at(block: u32, thread: u32, comment: &str) -> String {
    format!("block ({block}, 0, 0), thread ({thread}, 0, 0) at {}", line(comment))
}

/// What `fill` writes.
fn indices(len: usize) -> Vec<u32> {
    (0..len as u32).collect()
}
