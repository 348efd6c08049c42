//! The limits of a simulated device. They are an H200's, except where the compute capability sets them.

use crate::code::{Answer, Code, require};

pub(crate) const MULTIPROCESSORS: u32 = 132;
pub(crate) const MAX_THREADS: u32 = 1024;
pub(crate) const WARP: u32 = 32;
pub(crate) const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub(crate) const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
/// The shared memory of a block, unless `cuFuncSetAttribute` has allowed more.
pub(crate) const MAX_SHARED_MEMORY: u32 = 48 << 10;

/// A block gets its shared memory in multiples of this.
const SHARED_MEMORY_STEP: u32 = 128;

/// What one multiprocessor can hold at once.
#[derive(Clone, Copy)]
pub(crate) struct Multiprocessor {
    pub threads: u32,
    pub blocks: u32,
    pub shared_bytes: u32,
    /// The shared memory that the system takes for each block.
    pub reserved_bytes: u32,
    can_exceed_the_default: bool,
}

impl Multiprocessor {
    pub fn of(capability: u32) -> Self {
        let (threads, blocks, shared_kib) = match capability {
            ..70 => (2048, 32, 64),
            70..75 => (2048, 32, 96),
            75..80 => (1024, 16, 64),
            80 => (2048, 32, 164),
            87 => (1536, 16, 164),
            81..90 => (1536, 16, 100),
            90..120 => (2048, 32, 228),
            _ => (1536, 24, 100),
        };
        let reserved_bytes = if capability >= 80 { 1 << 10 } else { 0 };
        Self {
            threads,
            blocks,
            shared_bytes: shared_kib << 10,
            reserved_bytes,
            can_exceed_the_default: capability >= 70,
        }
    }

    /// The most shared memory that `cuFuncSetAttribute` can allow a block.
    pub fn max_shared_bytes_of_a_block(self) -> u32 {
        if self.can_exceed_the_default { self.shared_bytes - self.reserved_bytes } else { MAX_SHARED_MEMORY }
    }

    /// The shared memory that each of so many blocks can have, with what is reserved of it.
    pub fn shared_bytes_for_each(self, blocks: u32) -> u32 {
        self.shared_bytes / blocks / SHARED_MEMORY_STEP * SHARED_MEMORY_STEP
    }

    /// How many blocks of this size it holds at once. Registers, which only machine code has, are not counted.
    pub fn resident_blocks(self, threads: u32, shared_bytes: u64) -> u32 {
        let by_threads = self.threads / threads.next_multiple_of(WARP);
        let needed = (shared_bytes + u64::from(self.reserved_bytes)).next_multiple_of(SHARED_MEMORY_STEP.into());
        let by_memory = u64::from(self.shared_bytes).checked_div(needed).map_or(u32::MAX, |blocks| blocks as u32);
        self.blocks.min(by_threads).min(by_memory)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct LaunchShape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// The dynamic part.
    pub shared_bytes: u32,
    pub is_cooperative: bool,
}

impl LaunchShape {
    pub fn check_fits_the_device(self) -> Answer {
        let fits = |size: [u32; 3], most: [u32; 3]| (0..3).all(|axis| (1..=most[axis]).contains(&size[axis]));
        require(
            fits(self.grid, MAX_GRID) && fits(self.block, MAX_BLOCK) && self.threads() <= MAX_THREADS,
            Code::INVALID_VALUE,
        )
    }

    pub fn threads(self) -> u32 {
        self.block.iter().product()
    }
}

/// The least number of multiprocessors that a green context can have, and the step in which it can have more.
pub(crate) fn partition_rule(capability: u32) -> (u32, u32) {
    match capability {
        ..80 => (2, 2),
        80..90 => (4, 2),
        90.. => (8, 8),
    }
}
