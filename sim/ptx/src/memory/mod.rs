//! Bytes, and which of them nothing has written.

mod plain;
mod unwritten;

pub use plain::PlainMemory;
pub use unwritten::Unwritten;

/// What memory holds before it is written, so that a missing initialization shows.
const JUNK: u8 = 0xCD;

/// The device's memory, as one launch sees it.
pub trait GlobalMemory {
    /// Calls `visit` with the allocation that holds `address`.
    ///
    /// # Errors
    /// If there is none, or the kernel may not touch it.
    fn with_allocation(&mut self, address: u64, visit: &mut dyn FnMut(Memory<'_>)) -> Result<(), Denied>;

    /// The allocation that holds `address`, or held it, or is next to it.
    fn nearest(&mut self, address: u64) -> Option<Landmark>;
}

/// A piece of memory from which a report counts the place of an access.
#[derive(Debug)]
pub struct Landmark {
    /// The address of its first byte.
    pub start: u64,
    /// What a report calls it.
    pub name: String,
}

impl Landmark {
    /// Says which of its bytes an address is. The number may be negative, or past the end.
    pub fn place_of(&self, address: u64) -> String {
        format!("byte {} of {}", address.wrapping_sub(self.start) as i64, self.name)
    }
}

/// Why a kernel cannot have an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Denied {
    /// There is none at the address.
    Missing,
    /// It belongs to a device or a context that the kernel's has no access to.
    Unreachable,
}

/// One allocation, for the time of one access.
#[derive(Debug)]
pub struct Memory<'a> {
    /// The address of its first byte.
    pub start: u64,
    /// All of it.
    pub bytes: &'a mut [u8],
    /// Which of its bytes nothing has written.
    pub unwritten: &'a mut Unwritten,
}

/// Memory that the interpreter owns.
#[derive(Debug, Default)]
pub(crate) struct Storage {
    pub bytes: Vec<u8>,
    pub unwritten: Unwritten,
}

impl Storage {
    pub fn unwritten(len: usize) -> Self {
        Self { bytes: vec![JUNK; len], unwritten: Unwritten::all(len) }
    }

    pub fn with(bytes: Vec<u8>) -> Self {
        Self { unwritten: Unwritten::none(bytes.len()), bytes }
    }

    /// Drops the bytes from `len` on, or adds unwritten ones.
    pub fn resize(&mut self, len: usize) {
        self.bytes.resize(len, JUNK);
        self.unwritten.resize(len);
    }

    pub fn at(&mut self, start: u64) -> Memory<'_> {
        Memory { start, bytes: &mut self.bytes, unwritten: &mut self.unwritten }
    }
}
