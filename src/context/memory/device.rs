//! A context's source of device memory: the driver's pool, or else plain allocations that are kept for reuse.

use super::block_cache::{Block, BlockCache, largest_close_fit};
use crate::driver::{Current, DevicePtr, RawStream, has_address_limit};
use crate::error::{Code, Result};
use crate::order::{LiveStream, Stamp};
use crate::sync::Lock;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// What the driver aligns its own allocations to.
const ALIGNMENT: usize = 512;

/// Device memory of ours, by how it is given back.
#[derive(Clone, Copy)]
pub(crate) enum DeviceBlock {
    /// From the driver's pool. It is freed on a stream.
    Pooled(DevicePtr),
    /// From `cuMemAlloc`, whose free waits for the device and holds up launches. It is kept for reuse.
    Plain(Block),
}

impl DeviceBlock {
    #[inline]
    pub fn address(self) -> DevicePtr {
        match self {
            Self::Pooled(address) => address,
            Self::Plain(block) => DevicePtr(block.address),
        }
    }
}

/// A stream's handle, a block's size and its address.
type ParkingPlace = (usize, usize, u64);

fn parking_place(stream: RawStream, block: Block) -> ParkingPlace {
    (stream.0.addr(), block.size, block.address)
}

pub(crate) struct DeviceMemory {
    has_pool: AtomicBool,
    pool_has_worked: AtomicBool,
    cache: Lock<BlockCache>,
    /// Dropped blocks that work on one stream may still use, each with the stamp of that work. Until
    /// it is done they are reused only on that stream, as in the driver's pool.
    parked: Lock<BTreeMap<ParkingPlace, Stamp>>,
}

impl DeviceMemory {
    pub fn new(has_pool: bool) -> Self {
        let cache = Lock::new(BlockCache::new(ALIGNMENT));
        Self { has_pool: has_pool.into(), pool_has_worked: false.into(), cache, parked: Lock::default() }
    }

    pub fn has_pool(&self) -> bool {
        self.has_pool.load(Relaxed)
    }

    /// Allocates `bytes`, which is not zero, for work that is queued on `stream` from now on.
    #[inline]
    pub fn allocate(&self, stream: LiveStream<'_>, bytes: usize) -> Result<DeviceBlock> {
        if self.has_pool() {
            // SAFETY: a `LiveStream` is alive.
            match unsafe { stream.current().allocate_async(bytes, stream.raw()) } {
                // The pool reserves more addresses than the device has memory, which `ulimit -v` can forbid.
                Err(error) if error.is(Code::OUT_OF_MEMORY) && has_address_limit() => {}
                answer => {
                    // Reading first avoids a write to a shared cache line.
                    if answer.is_ok() && !self.pool_has_worked.load(Relaxed) {
                        self.pool_has_worked.store(true, Relaxed);
                    }
                    return answer.map(DeviceBlock::Pooled);
                }
            }
        }
        let block = self.allocate_plain(stream.current(), bytes, stream.raw())?;
        // A pool that has worked was only short of memory this time.
        self.has_pool.store(self.pool_has_worked.load(Relaxed), Relaxed);
        Ok(DeviceBlock::Plain(block))
    }

    fn allocate_plain(&self, current: Current<'_>, bytes: usize, stream: RawStream) -> Result<Block> {
        if let Some(block) = self.take_parked(bytes, stream) {
            return Ok(block);
        }
        BlockCache::take_or_grow(&self.cache, bytes, |size| Ok(current.allocate(size)?.0))
    }

    fn take_parked(&self, bytes: usize, stream: RawStream) -> Option<Block> {
        let mut parked = self.parked.lock().ok()?;
        let smallest = parking_place(stream, Block { address: 0, size: bytes });
        let largest = Block { address: u64::MAX, size: largest_close_fit(bytes.next_multiple_of(ALIGNMENT)) };
        let (&place, _) = parked.range(smallest..=parking_place(stream, largest)).next()?;
        parked.remove(&place);
        let (_, size, address) = place;
        Some(Block { address, size })
    }

    /// Offers a block to later allocations on `stream`, whose work up to `stamp` may still use it.
    pub fn park(&self, block: Block, stream: RawStream, stamp: Stamp) -> Result<()> {
        self.parked.lock()?.insert(parking_place(stream, block), stamp);
        Ok(())
    }

    /// Whether a block is parked with this stamp.
    pub fn is_parked(&self, block: Block, stream: RawStream, stamp: Stamp) -> Result<bool> {
        Ok(self.parked.lock()?.get(&parking_place(stream, block)) == Some(&stamp))
    }

    /// Withdraws the offer of a block if it is parked with this stamp, and says whether it was.
    pub fn unpark(&self, block: Block, stream: RawStream, stamp: Stamp) -> Result<bool> {
        let (mut parked, place) = (self.parked.lock()?, parking_place(stream, block));
        Ok(parked.get(&place) == Some(&stamp) && parked.remove(&place).is_some())
    }

    /// Keeps a block that nothing uses any more, for any stream.
    pub fn keep(&self, block: Block) -> Result<()> {
        self.cache.lock()?.put(block);
        Ok(())
    }

    /// Frees a block that nothing uses any more, unless it is part of an allocation that is in use.
    pub fn free(&self, current: Current<'_>, block: Block) -> Result<()> {
        let allocation = self.cache.lock()?.put_and_remove(block);
        allocation.map_or(Ok(()), |allocation| free_allocation(current, allocation))
    }

    /// Frees the idle allocations, and says whether there were any.
    pub fn trim(&self, current: Current<'_>) -> Result<bool> {
        BlockCache::trim(&self.cache, |allocation| free_allocation(current, allocation))
    }

    /// Moves the idle allocations to another instance of the same context.
    pub fn hand_over_to(&self, successor: &Self) -> Result<()> {
        BlockCache::move_idle_allocations(&self.cache, &successor.cache)
    }

    pub fn has_plain_allocations(&self) -> Result<bool> {
        Ok(!self.cache.lock()?.is_empty())
    }
}

fn free_allocation(current: Current<'_>, allocation: Block) -> Result<()> {
    // SAFETY: the cache has just given up this allocation of ours, of which no part is in use.
    unsafe { current.free(DevicePtr(allocation.address)) }
}
