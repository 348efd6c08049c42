//! Memory that is kept for reuse, because giving it back to the driver would hold up launches.
//!
//! Usually a block is one whole allocation, and is reused only for a request of nearly its size. Then
//! each can be given back on its own. But a program whose sizes keep changing would pile up blocks that
//! fit nothing. So once the cache would hold more than twice the peak use, it cuts requests out of
//! larger blocks, and grows by one allocation of twice the peak, which has room for any mix of sizes.
//!
//! For example, with buffers of 1, 2, 3, ... MiB, one at a time, the first three get an allocation
//! each. A fourth would make that 10 MiB for a peak of 4, so the cache allocates 8, and cuts the
//! buffers of 4 to 8 MiB out of that.

use crate::error::Result;
use crate::sync::Lock;
use std::collections::{BTreeMap, BTreeSet};

/// A range of addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Block {
    pub address: u64,
    pub size: usize,
}

impl Block {
    fn end(self) -> u64 {
        self.address + self.size as u64
    }
}

/// The largest block that wastes little on a request for `size` bytes.
pub(super) fn largest_close_fit(size: usize) -> usize {
    size.saturating_add(size / 8)
}

/// It only does the bookkeeping. Its owner allocates and frees.
pub(super) struct BlockCache {
    /// Blocks are cut at multiples of this.
    alignment: usize,
    /// The size of each allocation, by its address.
    allocations: BTreeMap<u64, usize>,
    idle_by_address: BTreeMap<u64, usize>,
    idle_by_size: BTreeSet<(usize, u64)>,
    held_bytes: usize,
    used_bytes: usize,
    peak_bytes: usize,
}

impl BlockCache {
    pub fn new(alignment: usize) -> Self {
        Self {
            alignment,
            allocations: BTreeMap::new(),
            idle_by_address: BTreeMap::new(),
            idle_by_size: BTreeSet::new(),
            held_bytes: 0,
            used_bytes: 0,
            peak_bytes: 0,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.allocations.is_empty()
    }

    /// Hands out at least `size` bytes: an idle block, or else part or all of what `allocate` gives.
    pub fn take_or_grow(cache: &Lock<Self>, size: usize, allocate: impl Fn(usize) -> Result<u64>) -> Result<Block> {
        let wanted = {
            let mut cache = cache.lock()?;
            match cache.take(size) {
                Some(block) => return Ok(block),
                None => cache.size_to_grow_by(size),
            }
        };
        // Without the lock, which drops need.
        let allocation = match allocate(wanted) {
            Err(error) if error.is_out_of_memory() && wanted > size => Block { address: allocate(size)?, size },
            address => Block { address: address?, size: wanted },
        };
        Ok(cache.lock()?.grow(allocation, size))
    }

    /// The size of the allocation to make for a request that no idle block serves.
    fn size_to_grow_by(&self, size: usize) -> usize {
        let budget = self.peak_bytes.max(self.used_bytes.saturating_add(size)).saturating_mul(2);
        if self.held_bytes.saturating_add(size) > budget { budget } else { size }
    }

    /// Hands out an idle block of at least `size` bytes.
    fn take(&mut self, size: usize) -> Option<Block> {
        let &(found_size, address) = self.idle_by_size.range((size, 0)..).next()?;
        let found = Block { address, size: found_size };
        // A small buffer in a large allocation would keep all of it from being given back.
        let is_wasteful = self.is_whole(found) && found.size > largest_close_fit(size);
        if is_wasteful && self.size_to_grow_by(size) == size {
            return None;
        }
        self.remove_idle(found);
        Some(self.hand_out(found, size))
    }

    /// Adds a new allocation, and hands out `size` bytes of it.
    fn grow(&mut self, allocation: Block, size: usize) -> Block {
        self.allocations.insert(allocation.address, allocation.size);
        self.held_bytes += allocation.size;
        self.hand_out(allocation, size)
    }

    /// Takes back a block that nothing uses any more, and returns it joined with its idle neighbours.
    pub fn put(&mut self, mut block: Block) -> Block {
        self.used_bytes -= block.size;
        // Two allocations can be adjacent, and a block must not span them.
        if !self.allocations.contains_key(&block.end())
            && let Some(&size) = self.idle_by_address.get(&block.end())
        {
            self.remove_idle(Block { address: block.end(), size });
            block.size += size;
        }
        if !self.allocations.contains_key(&block.address)
            && let Some((&address, &size)) = self.idle_by_address.range(..block.address).next_back()
            && (Block { address, size }).end() == block.address
        {
            self.remove_idle(Block { address, size });
            block = Block { address, size: size + block.size };
        }
        self.add_idle(block);
        block
    }

    /// Like [`Self::put`]. If that leaves a whole allocation idle, removes it for the owner to free.
    pub fn put_and_remove(&mut self, block: Block) -> Option<Block> {
        let joined = self.put(block);
        self.is_whole(joined).then(|| self.remove_allocation(joined))
    }

    /// Removes the allocations that are wholly idle, and returns them.
    fn remove_idle_allocations(&mut self) -> Vec<Block> {
        self.peak_bytes = self.used_bytes;
        let idle = self.idle_by_address.iter().map(|(&address, &size)| Block { address, size });
        let whole: Vec<Block> = idle.filter(|&block| self.is_whole(block)).collect();
        whole.into_iter().map(|block| self.remove_allocation(block)).collect()
    }

    /// Calls `free` on each allocation that is wholly idle, even after one has failed, and says whether there were any.
    pub fn trim(cache: &Lock<Self>, free: impl Fn(Block) -> Result<()>) -> Result<bool> {
        let idle = cache.lock()?.remove_idle_allocations();
        // Without the lock, which drops need.
        idle.iter().copied().map(free).fold(Ok(()), Result::and).map(|()| !idle.is_empty())
    }

    /// Moves the allocations that are wholly idle to another cache.
    pub fn move_idle_allocations(from: &Lock<Self>, to: &Lock<Self>) -> Result<()> {
        let idle = from.lock()?.remove_idle_allocations();
        let mut to = to.lock()?;
        for allocation in idle {
            let block = to.grow(allocation, allocation.size);
            to.put(block);
        }
        Ok(())
    }

    fn hand_out(&mut self, mut block: Block, size: usize) -> Block {
        let cut = size.next_multiple_of(self.alignment);
        if block.size > largest_close_fit(cut) {
            self.add_idle(Block { address: block.address + cut as u64, size: block.size - cut });
            block.size = cut;
        }
        self.used_bytes += block.size;
        self.peak_bytes = self.peak_bytes.max(self.used_bytes);
        block
    }

    fn is_whole(&self, block: Block) -> bool {
        self.allocations.get(&block.address) == Some(&block.size)
    }

    fn remove_allocation(&mut self, block: Block) -> Block {
        self.remove_idle(block);
        self.allocations.remove(&block.address);
        self.held_bytes -= block.size;
        block
    }

    fn add_idle(&mut self, block: Block) {
        self.idle_by_address.insert(block.address, block.size);
        self.idle_by_size.insert((block.size, block.address));
    }

    fn remove_idle(&mut self, block: Block) {
        self.idle_by_address.remove(&block.address);
        self.idle_by_size.remove(&(block.size, block.address));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_are_aligned_and_disjoint_and_every_allocation_comes_back() {
        for seed in 0..20 {
            let (mut random, mut cache) = (fastrand::Rng::with_seed(seed), BlockCache::new(512));
            let (mut allocations, mut live) = (Vec::<Block>::new(), Vec::<Block>::new());
            for _ in 0..2000 {
                if random.usize(..16) < live.len() {
                    cache.put(live.swap_remove(random.usize(..live.len())));
                    continue;
                }
                let size = 256 * (1 + (random.usize(..4096) >> random.u8(..12)));
                let block = cache.take(size).unwrap_or_else(|| {
                    let address = allocations.last().map_or(512, |last| last.end().next_multiple_of(512));
                    allocations.push(Block { address, size: cache.size_to_grow_by(size) });
                    cache.grow(*allocations.last().unwrap(), size)
                });
                assert!(block.size >= size && block.address % 512 == 0);
                assert!(allocations.iter().any(|whole| whole.address <= block.address && block.end() <= whole.end()));
                assert!(live.iter().all(|other| other.end() <= block.address || block.end() <= other.address));
                live.push(block);
            }
            live.into_iter().for_each(|block| _ = cache.put(block));
            assert_eq!(cache.remove_idle_allocations(), allocations);
            assert!(cache.is_empty());
        }
    }
}
