//! Captures and their replays.

mod capturing;
mod keeping;
mod random_programs;
mod threads;

use crate::support::kernels::Kernels;
use crate::support::*;
use cuscope::{Context, DeviceBuffer, Error, Graph, Result, Stream, sim};

struct Rig {
    gpu: Context,
    kernels: Kernels,
    stream: Stream,
}

impl Rig {
    fn new() -> Result<Self> {
        let gpu = Context::primary(0)?;
        Ok(Self { kernels: Kernels::load(&gpu)?, stream: Stream::new_in(&gpu)?, gpu })
    }

    /// A buffer on the default stream.
    fn cell(&self, value: u32) -> Result<DeviceBuffer<u32>> {
        DeviceBuffer::from_slice_in(&[value], &self.gpu)
    }

    /// Queues `source + amount` into a new buffer, in the innermost scope.
    fn added(&self, source: &DeviceBuffer<u32>, amount: u32) -> Result<DeviceBuffer<u32>> {
        let mut sum = DeviceBuffer::zeroed(source.len())?;
        self.kernels.add(&Stream::current()?, source, &mut sum, amount).map(|()| sum)
    }

    /// A graph that adds 1 to each element.
    fn counting(&self, buffer: &mut DeviceBuffer<u32>) -> Result<Graph> {
        Ok(self.stream.capture(|| self.added(buffer, 1).and_then(|sum| buffer.copy_from(&sum)))?.0)
    }
}
