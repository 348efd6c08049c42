//! The values of the special registers.

use super::step::Runner;
use crate::lanes::{Lanes, Row, WARP_SIZE};
use crate::program::{Register, Special, WORKSPACE};

/// The x, y and z of the block or thread with this number.
pub fn coordinates(number: u64, size: [u32; 3]) -> [u64; 3] {
    let [x, y, _] = size.map(u64::from);
    [number % x, number / x % y, number / x / y]
}

impl Runner<'_, '_> {
    pub fn read_special(&mut self, to: Register, special: Special, lanes: Lanes) {
        let (launch, block) = (self.grid.launch, self.block.order.block);
        let value = match special {
            Special::ThreadIndex(axis) => {
                let row = thread_indexes(self.warp.index, launch.block, axis);
                return self.frame_mut().set(to, lanes, &row, None);
            }
            Special::Lane => return self.frame_mut().set(to, lanes, &std::array::from_fn(|lane| lane as u64), None),
            Special::LaneMask(sides) => {
                let mask = |lane: usize| {
                    let parts = [(1 << lane) - 1, 1 << lane, u32::MAX << lane << 1];
                    parts.into_iter().zip(sides).map(|(part, is_in)| if is_in { u64::from(part) } else { 0 }).sum()
                };
                return self.frame_mut().set(to, lanes, &std::array::from_fn(mask), None);
            }
            Special::BlockSize(axis) => launch.block[axis].into(),
            Special::BlockIndex(axis) => coordinates(block, launch.grid)[axis],
            Special::GridSize(axis) => launch.grid[axis].into(),
            Special::Warp => self.warp.index as u64,
            Special::Multiprocessor => {
                let usable = launch.partition.clone().unwrap_or(0..launch.multiprocessors);
                u64::from(usable.start) + block % usable.len().max(1) as u64
            }
            Special::Multiprocessors => launch.multiprocessors.into(),
            Special::Time(shift) => self.grid.read_clock() >> shift,
            Special::Workspace(shift) if launch.is_cooperative => WORKSPACE.start >> shift,
            Special::DynamicShared => launch.dynamic_shared_bytes.into(),
            // A GPU gives out shared memory in steps of 128 bytes.
            Special::TotalShared => (self.module.shared_bytes(self.grid.kernel)
                + u64::from(launch.dynamic_shared_bytes))
            .next_multiple_of(128),
            Special::Fixed(value) => value,
            Special::Workspace(_) | Special::Unsupported => 0,
        };
        self.set_all(to, lanes, value);
    }
}

/// Counts up from the first lane's coordinates, which is faster than a division for each lane.
fn thread_indexes(warp: usize, size: [u32; 3], axis: usize) -> Row {
    let mut next = coordinates((warp * WARP_SIZE) as u64, size);
    std::array::from_fn(|_| {
        let index = next[axis];
        next[0] += 1;
        for axis in 0..2 {
            if next[axis] == size[axis].into() {
                (next[axis], next[axis + 1]) = (0, next[axis + 1] + 1);
            }
        }
        index
    })
}
