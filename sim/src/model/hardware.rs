//! The limits of a simulated device. They are an H100's, except where the compute capability sets them.

use crate::code::{Answer, Code, require};

pub(crate) const MULTIPROCESSORS: u32 = 132;
pub(crate) const MAX_THREADS: u32 = 1024;
pub(crate) const MAX_RESIDENT_THREADS: u32 = 2048;
pub(crate) const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub(crate) const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
/// The shared memory of a block, unless `cuFuncSetAttribute` has allowed more.
pub(crate) const MAX_SHARED_MEMORY: u32 = 48 << 10;

/// The most shared memory that `cuFuncSetAttribute` can allow a block.
pub(crate) fn max_shared_memory_on_request(capability: u32) -> u32 {
    match capability {
        ..70 => MAX_SHARED_MEMORY,
        70..75 => 96 << 10,
        75..80 => 64 << 10,
        80 | 87 => 163 << 10,
        90..120 => 227 << 10,
        _ => 99 << 10,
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

    /// How many such blocks the device holds at once. Registers, which only machine code has, are not counted.
    pub fn resident_blocks(self, static_shared_bytes: u64, capability: u32) -> u64 {
        const RESERVED: u64 = 1 << 10;
        let by_threads = MAX_RESIDENT_THREADS / self.threads().next_multiple_of(32);
        let by_memory = (u64::from(max_shared_memory_on_request(capability)) + RESERVED)
            / (static_shared_bytes + u64::from(self.shared_bytes) + RESERVED);
        u64::from(MULTIPROCESSORS) * by_memory.min(by_threads.min(32).into())
    }
}
