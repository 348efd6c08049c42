//! Global memory for a kernel that is run with no driver.

use super::{Denied, GlobalMemory, Landmark, Memory, Storage};

/// The distance between the starts of two allocations.
const SPACING: u64 = 1 << 40;

/// A list of allocations, which are never freed.
#[derive(Debug, Default)]
pub struct PlainMemory(Vec<Storage>);

impl PlainMemory {
    /// Adds an allocation with these contents, and gives its address.
    pub fn add(&mut self, bytes: &[u8]) -> u64 {
        self.0.push(Storage::with(bytes.to_vec()));
        self.0.len() as u64 * SPACING
    }

    /// Adds an allocation that nothing has written, and gives its address.
    pub fn add_unwritten(&mut self, len: usize) -> u64 {
        self.0.push(Storage::unwritten(len));
        self.0.len() as u64 * SPACING
    }

    /// The contents of the allocation at an address.
    pub fn bytes(&mut self, address: u64) -> Option<&mut [u8]> {
        Some(&mut self.near(address)?.bytes)
    }

    fn near(&mut self, address: u64) -> Option<&mut Storage> {
        self.0.get_mut(((address / SPACING) as usize).checked_sub(1)?)
    }
}

impl GlobalMemory for PlainMemory {
    fn with_allocation(&mut self, address: u64, visit: &mut dyn FnMut(Memory<'_>)) -> Result<(), Denied> {
        let offset = address % SPACING;
        let storage =
            self.near(address).filter(|storage| offset < storage.bytes.len() as u64).ok_or(Denied::Missing)?;
        visit(storage.at(address - offset));
        Ok(())
    }

    fn nearest(&mut self, address: u64) -> Option<Landmark> {
        let start = address.checked_add(SPACING / 2)? / SPACING * SPACING;
        Some(Landmark { start, name: format!("{} bytes at {start:#x}", self.near(start)?.bytes.len()) })
    }
}
