//! Foreign work: a closure that stands in for what another library queues on a stream.

use super::handle::Address;
use super::kernel::{ClosureMemory, Fault, read_elements, write_elements};
use bytemuck::Pod;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

pub(crate) type ForeignBody = Arc<dyn Fn(&ForeignMemory<'_>) -> Result<(), Fault> + Send + Sync>;

/// Memory that the work was said to read or to write.
#[derive(Clone, Debug)]
pub(crate) struct Declared {
    pub range: Range<Address>,
    pub is_written: bool,
}

pub(crate) struct Foreign {
    /// As reports have it: "foreign work `gemm`".
    pub name: Arc<str>,
    pub declared: Vec<Declared>,
    /// In a graph it may run again, so it keeps its closure.
    pub is_captured: bool,
    body: Mutex<Option<ForeignBody>>,
}

impl Foreign {
    pub fn new(name: &str, declared: Vec<Declared>, body: ForeignBody) -> Self {
        let name = format!("foreign work `{name}`").into();
        Self { name, declared, is_captured: false, body: Mutex::new(Some(body)) }
    }

    /// The closure, for one run. Outside a graph that is its last, so it is dropped before the work counts as finished.
    pub(super) fn body_for_a_run(&self) -> Option<ForeignBody> {
        let mut body = self.body.lock().unwrap_or_else(PoisonError::into_inner);
        if self.is_captured { body.clone() } else { body.take() }
    }

    /// Whether an access is within one declared range. What may be written may also be read.
    pub(super) fn allows(&self, access: &Range<Address>, write: bool) -> bool {
        let allowing = self.declared.iter().filter(|declared| declared.is_written || !write);
        allowing.map(|declared| &declared.range).any(|range| range.start <= access.start && access.end <= range.end)
    }
}

impl Drop for Foreign {
    /// This may run under the model's lock, and dropping what the closure has captured may call the driver.
    fn drop(&mut self) {
        if let Some(body) = self.body.get_mut().unwrap_or_else(PoisonError::into_inner).take() {
            std::thread::spawn(move || drop(body));
        }
    }
}

/// The way to memory for a closure of [`ForeignWork`](crate::ForeignWork).
pub struct ForeignMemory<'a>(pub(super) &'a dyn ClosureMemory);

impl ForeignMemory<'_> {
    /// Reads `len` elements at `address`. It is a violation unless the work was said to read or write them.
    ///
    /// # Errors
    /// If they are misaligned, or not all inside one allocation.
    pub fn read<T: Pod>(&self, address: u64, len: usize) -> Result<Vec<T>, Fault> {
        read_elements(self.0, address, len)
    }

    /// Writes `values` at `address`. It is a violation unless the work was said to write them.
    ///
    /// # Errors
    /// If they are misaligned, or not all inside one allocation.
    pub fn write<T: Pod>(&self, address: u64, values: &[T]) -> Result<(), Fault> {
        write_elements(self.0, address, values)
    }
}

impl fmt::Debug for ForeignMemory<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ForeignMemory").finish_non_exhaustive()
    }
}
