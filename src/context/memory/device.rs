//! A context's source of device memory: the driver's pool, or else plain allocations that are kept for reuse.
//!
//! Every method that takes the driver must be called with the context alive and current.

use super::block_cache::{Block, BlockCache, largest_close_fit};
use crate::context::Stamp;
use crate::driver::{DevicePtr, Driver, RawStream, process};
use crate::error::{Code, Result};
use crate::util::lock;
use std::collections::BTreeMap;
use std::sync::Mutex;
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
    cache: Mutex<BlockCache>,
    /// Dropped blocks that work on one stream may still use, each with the stamp of that work. Until
    /// it is done they are reused only on that stream, as in the driver's pool.
    parked: Mutex<BTreeMap<ParkingPlace, Stamp>>,
}

impl DeviceMemory {
    pub fn new(has_pool: bool) -> Self {
        Self { has_pool: has_pool.into(), cache: Mutex::new(BlockCache::new(ALIGNMENT)), parked: Mutex::default() }
    }

    /// Allocates `bytes`, which is not zero, for work that is queued on `stream` from now on.
    ///
    /// # Safety
    /// The stream must be live.
    #[inline]
    pub unsafe fn allocate(&self, driver: &Driver, bytes: usize, stream: RawStream) -> Result<DeviceBlock> {
        if self.has_pool.load(Relaxed) {
            // SAFETY: the caller's promise.
            match unsafe { driver.allocate_async(bytes, stream) } {
                // The pool reserves more addresses than the device has memory, which `ulimit -v` can forbid.
                Err(error) if error.is(Code::OUT_OF_MEMORY) && process::has_address_limit() => {}
                answer => return answer.map(DeviceBlock::Pooled),
            }
        }
        let block = self.allocate_plain(driver, bytes, stream)?;
        self.has_pool.store(false, Relaxed);
        Ok(DeviceBlock::Plain(block))
    }

    fn allocate_plain(&self, driver: &Driver, bytes: usize, stream: RawStream) -> Result<Block> {
        if let Some(block) = self.take_parked(bytes, stream) {
            return Ok(block);
        }
        BlockCache::take_or_grow(&self.cache, bytes, |size| Ok(driver.allocate(size)?.0))
    }

    fn take_parked(&self, bytes: usize, stream: RawStream) -> Option<Block> {
        let mut parked = lock(&self.parked);
        let smallest = parking_place(stream, Block { address: 0, size: bytes });
        let largest = Block { address: u64::MAX, size: largest_close_fit(bytes.next_multiple_of(ALIGNMENT)) };
        let (&place, _) = parked.range(smallest..=parking_place(stream, largest)).next()?;
        parked.remove(&place);
        let (_, size, address) = place;
        Some(Block { address, size })
    }

    /// Offers a block to later allocations on `stream`, whose work up to `stamp` may still use it.
    pub fn park(&self, block: Block, stream: RawStream, stamp: Stamp) {
        lock(&self.parked).insert(parking_place(stream, block), stamp);
    }

    /// Whether no allocation has taken a block since it was parked with this stamp.
    pub fn is_parked(&self, block: Block, stream: RawStream, stamp: Stamp) -> bool {
        lock(&self.parked).get(&parking_place(stream, block)) == Some(&stamp)
    }

    /// Withdraws the offer of a block, and says whether it was still open.
    pub fn unpark(&self, block: Block, stream: RawStream, stamp: Stamp) -> bool {
        let (mut parked, place) = (lock(&self.parked), parking_place(stream, block));
        parked.get(&place) == Some(&stamp) && parked.remove(&place).is_some()
    }

    /// Keeps a block that nothing uses any more, for any stream.
    pub fn keep(&self, block: Block) {
        lock(&self.cache).put(block);
    }

    /// Frees a block that nothing uses any more, unless it is part of an allocation that is in use.
    pub fn free(&self, driver: &Driver, block: Block) -> Result<()> {
        let allocation = lock(&self.cache).put_and_remove(block);
        allocation.map_or(Ok(()), |allocation| free_allocation(driver, allocation))
    }

    /// Frees the idle allocations, and says whether there were any.
    pub fn trim(&self, driver: &Driver) -> Result<bool> {
        let idle = lock(&self.cache).remove_idle_allocations();
        let freed = idle.iter().map(|&allocation| free_allocation(driver, allocation));
        freed.fold(Ok(()), Result::and).map(|()| !idle.is_empty())
    }

    pub fn has_plain_allocations(&self) -> bool {
        !lock(&self.cache).is_empty()
    }
}

fn free_allocation(driver: &Driver, allocation: Block) -> Result<()> {
    // SAFETY: the cache has just given up this allocation of ours, of which no part is in use.
    unsafe { driver.free(DevicePtr(allocation.address)) }
}
