//! Where variables are. Each has a gap after it, so that an overrun hits nothing.
//!
//! | Space | Its own addresses | Its generic addresses |
//! |---|---|---|
//! | global | those of the driver | the same |
//! | const | offsets into the module's data | the data's address, plus that |
//! | shared | reserved memory, then dynamic memory, then variables | `SHARED_WINDOW`, plus that |
//! | param, local | the kernel's parameters, then one frame for each call | `LOCAL_WINDOW`, plus that |

use std::ops::Range;

/// The size of each window, since shared and local addresses may be kept in 32 bits.
pub const WINDOW_LEN: u64 = 1 << 32;
/// Both windows are above all host and device addresses.
pub const SHARED_WINDOW: u64 = 0x7000_0000_0000_0000;
pub const LOCAL_WINDOW: u64 = 0x7100_0000_0000_0000;

/// The global memory in which a cooperative launch has its grid's barrier.
pub const WORKSPACE: Range<u64> = 0x7200_0000_0000_0000..0x7200_0000_0000_0100;

/// The shared memory that a GPU keeps for cooperative groups, in size as an H200 has it.
pub const RESERVED_SHARED: Range<u64> = 0..288;
pub const DYNAMIC_SHARED_START: u64 = 1 << 10;
pub const SHARED_VARIABLES_START: u64 = 1 << 19;

pub const PARAMETERS_START: u64 = 1 << 10;
pub const FRAMES_START: u64 = 1 << 20;

/// The address of a function is this, plus 16 for each function before it.
const FUNCTIONS_START: u64 = 0x7200_0000;

pub fn function_address(index: usize) -> u64 {
    FUNCTIONS_START + 16 * index as u64
}

pub fn function_at(address: u64) -> Option<usize> {
    let offset = address.checked_sub(FUNCTIONS_START).filter(|offset| offset.is_multiple_of(16))?;
    usize::try_from(offset / 16).ok()
}

/// A state space, as PTX calls a kind of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Generic,
    Global,
    Const,
    Shared,
    Local,
    Param,
}

impl Space {
    pub fn named(word: &str) -> Option<Self> {
        Some(match word {
            "global" => Self::Global,
            "const" => Self::Const,
            // Clusters are not simulated, so each block is a cluster of its own.
            "shared" | "shared::cta" | "shared::cluster" => Self::Shared,
            "local" => Self::Local,
            "param" | "param::entry" | "param::func" => Self::Param,
            _ => return None,
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Generic => "generic",
            Self::Global => "global",
            Self::Const => "const",
            Self::Shared => "shared",
            Self::Local => "local",
            Self::Param => "param",
        }
    }

    /// What makes one of its addresses generic, if the module's data is at `data_address`.
    pub fn window(self, data_address: u64) -> u64 {
        match self {
            Self::Generic | Self::Global => 0,
            Self::Const => data_address,
            Self::Shared => SHARED_WINDOW,
            Self::Local | Self::Param => LOCAL_WINDOW,
        }
    }

    /// Which window a generic address is in: `Shared`, `Local`, or else `Global`.
    pub fn of(generic: u64) -> Self {
        match generic & !(WINDOW_LEN - 1) {
            SHARED_WINDOW => Self::Shared,
            LOCAL_WINDOW => Self::Local,
            _ => Self::Global,
        }
    }
}

pub struct Variable {
    pub name: String,
    pub space: Space,
    pub address: u64,
    pub size: u64,
    pub alignment: u64,
    /// Where it would start with no gaps. This is where a frame keeps its bytes.
    pub packed_offset: u64,
}

impl Variable {
    pub fn range(&self) -> Range<u64> {
        self.address..self.address + self.size
    }

    /// Its size, rounded up to that of the widest access.
    pub fn padded_size(&self) -> u64 {
        self.size.next_multiple_of(16)
    }

    pub fn describe(&self) -> String {
        format!("the {} variable `{}` of {} bytes", self.space.name(), self.name, self.size)
    }
}

/// Variables in the order of their addresses.
#[derive(Default)]
pub struct Layout {
    pub variables: Vec<Variable>,
    /// The address after the last gap.
    pub end: u64,
    /// The sum of the padded sizes.
    pub packed_len: u64,
}

impl Layout {
    pub fn starting_at(address: u64) -> Self {
        Self { end: address, ..Self::default() }
    }

    /// Places a variable after the others, and gives its index.
    pub fn add(&mut self, name: &str, space: Space, size: u64, alignment: u64) -> usize {
        // Only the gaps in a module's data take up memory.
        let gap = match space {
            Space::Shared => 16 << 10,
            Space::Local => 4 << 10,
            _ => 256,
        };
        let address = self.end.next_multiple_of(alignment.max(16));
        let variable =
            Variable { name: name.to_owned(), space, address, size, alignment, packed_offset: self.packed_len };
        self.end = address + size + gap;
        self.packed_len += variable.padded_size();
        self.variables.push(variable);
        self.variables.len() - 1
    }

    /// The index of the variable that holds an address, or else is closest to it.
    pub fn nearest(&self, address: u64) -> Option<usize> {
        let after = self.variables.partition_point(|variable| variable.address <= address);
        let distance = |&index: &usize| {
            let range = self.variables[index].range();
            range.start.saturating_sub(address).max(address.saturating_sub(range.end))
        };
        (after.saturating_sub(1)..self.variables.len().min(after + 1)).min_by_key(distance)
    }

    pub fn bytes_in(&self, space: Space) -> u64 {
        self.variables.iter().filter(|variable| variable.space == space).map(|variable| variable.size).sum()
    }
}
