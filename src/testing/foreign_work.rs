//! The simulator's foreign work, with cuscope's error type.

use crate::error::{Error, Result};
use cuscope_sim::{Fault, ForeignMemory};
use std::ffi::c_void;

/// Work that another library would queue on a stream, such as a cuBLAS call, with a closure to stand in for it.
///
/// The work counts as touching all the memory that is named here, whatever the closure does. It is checked as a kernel
/// is: for races, for memory that is freed, and for memory that its stream's context cannot reach. What it writes counts
/// as initialized afterwards.
///
/// ```
/// use cuscope::{Context, DeviceBuffer, Stream, sim};
///
/// sim::install()?;
/// let _scope = Context::primary(0)?.enter()?;
/// let (stream, mut buffer) = (Stream::new()?, DeviceBuffer::<u32>::zeroed(1)?);
/// let address = buffer.device_ptr_mut(&stream)?;
/// sim::ForeignWork::new("set").writes(address, 4).queue(stream.as_raw(), move |memory| memory.write(address, &[7u32]))?;
/// assert_eq!(buffer.to_vec()?, [7]);
/// # Ok::<(), cuscope::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing happens until `queue` is called"]
pub struct ForeignWork(cuscope_sim::ForeignWork);

impl ForeignWork {
    /// Reports call the work by this name.
    pub fn new(name: impl Into<String>) -> Self {
        Self(cuscope_sim::ForeignWork::new(name))
    }

    /// Says that it reads `bytes` bytes at `address`.
    pub fn reads(self, address: u64, bytes: usize) -> Self {
        Self(self.0.reads(address, bytes))
    }

    /// Says that it writes `bytes` bytes at `address`. It may read them too.
    pub fn writes(self, address: u64, bytes: usize) -> Self {
        Self(self.0.writes(address, bytes))
    }

    /// Queues the work on any library's `CUstream`, whose context should be current.
    ///
    /// The closure runs on a worker thread and keeps the stream busy until it returns. Like a host callback, it must not
    /// call the driver. On a stream that is capturing it becomes a node, and runs at each replay.
    ///
    /// # Errors
    /// If the simulator is not the driver, or would refuse a launch on that stream.
    pub fn queue(
        self,
        stream: *mut c_void,
        body: impl Fn(&ForeignMemory<'_>) -> std::result::Result<(), Fault> + Send + Sync + 'static,
    ) -> Result<()> {
        self.0.queue(stream, body).map_err(|error| Error::invalid(error.to_string()))
    }
}
