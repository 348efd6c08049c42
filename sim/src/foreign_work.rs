//! How a test queues a closure in place of another library's work.

use crate::code::Code;
use crate::model::{Declared, Fault, Foreign, ForeignMemory, Form, StreamHandle, dispatch};
use std::ffi::c_void;
use std::fmt;
use std::sync::Arc;

/// Work that another library would queue on a stream, such as a cuBLAS call, with a closure to stand in for it.
///
/// The work counts as touching all the memory that is named here, whatever the closure does. It is checked as a kernel
/// is: for races, for memory that is freed, and for memory that its stream's context cannot reach. What it writes counts
/// as initialized afterwards.
#[derive(Clone, Debug)]
#[must_use = "nothing happens until `queue` is called"]
pub struct ForeignWork {
    name: String,
    declared: Vec<Declared>,
}

impl ForeignWork {
    /// Reports call the work by this name.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), declared: Vec::new() }
    }

    /// Says that it reads `bytes` bytes at `address`.
    pub fn reads(self, address: u64, bytes: usize) -> Self {
        self.declare(address, bytes, false)
    }

    /// Says that it writes `bytes` bytes at `address`. It may read them too.
    pub fn writes(self, address: u64, bytes: usize) -> Self {
        self.declare(address, bytes, true)
    }

    fn declare(mut self, address: u64, bytes: usize, is_written: bool) -> Self {
        if bytes > 0 {
            self.declared.push(Declared { range: address..address.saturating_add(bytes as u64), is_written });
        }
        self
    }

    /// Queues the work on a `CUstream`, whose context should be current. Null is the null stream.
    ///
    /// The closure runs on a worker thread and keeps the stream busy until it returns. Like a host callback, it must not
    /// call the driver. On a stream that is capturing it becomes a node, and runs at each replay.
    ///
    /// # Errors
    /// If the simulator is not the driver, or would refuse a launch on that stream.
    pub fn queue(
        self,
        stream: *mut c_void,
        body: impl Fn(&ForeignMemory<'_>) -> Result<(), Fault> + Send + Sync + 'static,
    ) -> Result<(), NotQueued> {
        let work = Foreign::new(&self.name, self.declared, Arc::new(body));
        let form = Form { function: "ForeignWork::queue", symbol: "ForeignWork::queue", is_per_thread: false };
        let code = dispatch(form, |call| {
            let stream = call.stream(StreamHandle(stream.addr()))?;
            call.submit_foreign(stream, work)
        });
        if code == 0 { Ok(()) } else { Err(NotQueued { name: self.name, code: Code(code) }) }
    }
}

/// Why [`ForeignWork::queue`] has failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NotQueued {
    name: String,
    code: Code,
}

impl fmt::Display for NotQueued {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the foreign work `{}` was not queued: ", self.name)?;
        match (self.code, self.code.name()) {
            (Code::NOT_INITIALIZED, _) => {
                write!(f, "it needs the simulator, which is not the driver or is not started")
            }
            (_, Some(name)) => write!(f, "{}", name.to_string_lossy()),
            (code, None) => write!(f, "CUDA error {}", code.0),
        }
    }
}

impl std::error::Error for NotQueued {}
