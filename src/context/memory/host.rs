//! A context's source of pinned memory: a host pool of our own, or else registered pages that are kept for reuse.
//!
//! Both kinds stay readable after a reset, so no slice can dangle. Memory from `cuMemHostAlloc` would not.

use super::block_cache::{Block, BlockCache};
use crate::context::Device;
use crate::driver::{Current, DeviceAttribute, DevicePtr, RawPool, RawStream};
use crate::error::{Code, ContextId, Error, Result};
use crate::release;
use crate::sync::Lock;
use scopeguard::ScopeGuard;
use std::alloc::{self, Layout};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Pinned memory of ours, by how it is given back.
#[derive(Clone, Copy)]
pub(crate) enum HostBlock {
    /// From the host pool, which frees without waiting.
    Pooled(u64),
    /// Rust's own memory. Unpinning waits for the device and holds up launches, so it is kept for reuse.
    Registered(Block),
}

impl HostBlock {
    /// What the driver promises for any allocation. In practice blocks are whole pages.
    pub const ALIGNMENT: usize = 256;

    pub fn start(self) -> *mut u8 {
        let (Self::Pooled(address) | Self::Registered(Block { address, .. })) = self;
        std::ptr::with_exposed_provenance_mut(address as usize)
    }
}

pub(crate) fn page_size() -> usize {
    #[cfg(unix)]
    // SAFETY: `sysconf` has no requirements.
    if let Ok(size) = usize::try_from(unsafe { libc::sysconf(libc::_SC_PAGESIZE) }) {
        return size;
    }
    4096
}

struct HostPool {
    raw: RawPool,
    /// It gets only the pool's allocations, so waiting for one never waits for a kernel.
    stream: RawStream,
    /// Something was freed since the last trim.
    has_idle_memory: AtomicBool,
}

impl HostPool {
    fn create(current: Current<'_>, device: Device) -> Result<Option<Self>> {
        if !current.keeps_pool_memory_in_a_reset()
            || device.attribute(DeviceAttribute::HOST_NUMA_MEMORY_POOLS_SUPPORTED)? == 0
        {
            return Ok(None);
        }
        // The answer is -1 on a machine without NUMA.
        let node = current.device_attribute(DeviceAttribute::HOST_NUMA_ID, device.raw)?.max(0);
        // SAFETY: the pool is new, and this runs only if it is not returned.
        let pool =
            scopeguard::guard(current.create_host_pool(node)?, |pool| drop(unsafe { current.destroy_pool(pool) }));
        // Every device may use it, as with registered pages: a slice of it can be copied to any of them.
        for ordinal in 0..current.device_count()? {
            // SAFETY: the pool is alive.
            unsafe { current.let_device_use_pool(*pool, current.device(ordinal)?) }?;
        }
        // Or it would shrink at each synchronize, and growing again takes milliseconds.
        // SAFETY: the pool is alive.
        unsafe { current.keep_pool_memory_until_trimmed(*pool) }?;
        let stream = current.create_non_blocking_stream(0)?;
        Ok(Some(Self { raw: ScopeGuard::into_inner(pool), stream, has_idle_memory: false.into() }))
    }

    fn allocate(&self, current: Current<'_>, bytes: usize) -> Result<u64> {
        // SAFETY: the pool and the stream live as long as the context. Nothing has used the memory yet.
        unsafe {
            let address = current.allocate_from_pool(bytes, self.raw, self.stream)?;
            current.synchronize_stream(self.stream).inspect_err(|_| drop(current.free(address)))?;
            Ok(address.0)
        }
    }

    fn trim(&self, current: Current<'_>) -> Result<bool> {
        let had_idle_memory = self.has_idle_memory.swap(false, Relaxed);
        // SAFETY: the pool lives as long as the context.
        unsafe { current.trim_pool(self.raw, 0) }.map(|()| had_idle_memory)
    }
}

pub(crate) struct HostMemory {
    device: Device,
    /// Made on first use. `None` if the driver has no such pools, or could not make one.
    pool: OnceLock<Option<HostPool>>,
    cache: Lock<BlockCache>,
    /// What large copies of slices go through, while none is using it.
    staging: Lock<Option<HostBlock>>,
}

impl HostMemory {
    pub fn new(device: Device) -> Self {
        Self { device, pool: OnceLock::new(), cache: Lock::new(BlockCache::new(page_size())), staging: Lock::default() }
    }

    fn pool(&self) -> Option<&HostPool> {
        self.pool.get()?.as_ref()
    }

    /// Allocates `bytes`, which is a whole number of pages and not zero. They are not initialized.
    pub fn allocate(&self, current: Current<'_>, bytes: usize) -> Result<HostBlock> {
        if let Some(pool) = self.pool.get_or_init(|| HostPool::create(current, self.device).ok().flatten()) {
            match pool.allocate(current, bytes) {
                // The pool has only one NUMA node's memory.
                Err(error) if error.is(Code::OUT_OF_MEMORY) => {}
                answer => return answer.map(HostBlock::Pooled),
            }
        }
        BlockCache::take_or_grow(&self.cache, bytes, |size| pin_new_pages(current, size)).map(HostBlock::Registered)
    }

    /// Makes a block available to later allocations.
    ///
    /// # Safety
    /// It must be from `self`, and nothing may use it any more.
    pub unsafe fn keep(&self, current: Current<'_>, block: HostBlock) -> Result<()> {
        match block {
            HostBlock::Pooled(address) => {
                // For pool memory this neither waits nor holds up launches.
                // SAFETY: the caller's promise.
                unsafe { current.free(DevicePtr(address)) }?;
                self.pool().inspect(|pool| pool.has_idle_memory.store(true, Relaxed));
            }
            HostBlock::Registered(block) => _ = self.cache.lock()?.put(block),
        }
        Ok(())
    }

    /// Gives a block back to the system, unless it is part of an allocation that is in use.
    ///
    /// # Safety
    /// As for [`Self::keep`].
    pub unsafe fn free(&self, current: Current<'_>, block: HostBlock) -> Result<()> {
        if let HostBlock::Registered(block) = block {
            let allocation = self.cache.lock()?.put_and_remove(block);
            return allocation.map_or(Ok(()), |allocation| unpin_and_free(current, allocation));
        }
        // SAFETY: the caller's promise.
        unsafe { self.keep(current, block) }?;
        self.pool().map_or(Ok(()), |pool| pool.trim(current).map(drop))
    }

    /// Like [`Self::free`], for a context that was reset.
    ///
    /// # Safety
    /// As for [`Self::keep`].
    pub unsafe fn free_after_reset(&self, context: ContextId, block: HostBlock) -> Result<()> {
        match block {
            // SAFETY: the caller's promise.
            HostBlock::Pooled(address) => unsafe { release::free_after_reset(context, DevicePtr(address)) },
            HostBlock::Registered(block) => self.cache.lock()?.put_and_remove(block).into_iter().for_each(free_pages),
        }
        Ok(())
    }

    pub fn has_staging(&self) -> bool {
        self.staging.lock().is_ok_and(|staging| staging.is_some())
    }

    pub fn take_staging(&self) -> Option<HostBlock> {
        self.staging.lock().ok()?.take()
    }

    /// Keeps a block for [`Self::take_staging`], which has none now.
    ///
    /// # Safety
    /// As for [`Self::keep`].
    pub unsafe fn keep_for_staging(&self, block: HostBlock) {
        if let Ok(mut staging) = self.staging.lock() {
            *staging = Some(block);
        }
    }

    /// Makes the staging block idle memory like any other.
    pub fn give_up_staging(&self, current: Current<'_>) -> Result<()> {
        // SAFETY: the promise of `keep_for_staging`.
        self.take_staging().map_or(Ok(()), |block| unsafe { self.keep(current, block) })
    }

    /// Gives the idle memory back to the system, and says whether there was any.
    pub fn trim(&self, current: Current<'_>) -> Result<bool> {
        self.give_up_staging(current)?;
        let pool_had_any = self.pool().map_or(Ok(false), |pool| pool.trim(current))?;
        Ok(self.trim_pages(current)? || pool_had_any)
    }

    fn trim_pages(&self, current: Current<'_>) -> Result<bool> {
        BlockCache::trim(&self.cache, |pages| unpin_and_free(current, pages))
    }

    /// Like [`Self::trim`], for a context that was reset, which has unpinned the pages.
    pub fn trim_after_reset(&self, context: ContextId) -> Result<bool> {
        // SAFETY: the promise of `keep_for_staging`.
        self.take_staging().map_or(Ok(()), |block| unsafe { self.free_after_reset(context, block) })?;
        BlockCache::trim(&self.cache, |pages| {
            free_pages(pages);
            Ok(())
        })
    }

    /// Moves the idle registered pages to another instance of the same context.
    pub fn hand_over_to(&self, successor: &Self) -> Result<()> {
        BlockCache::move_idle_allocations(&self.cache, &successor.cache)
    }

    pub fn has_registered_pages(&self) -> Result<bool> {
        Ok(!self.cache.lock()?.is_empty())
    }

    /// Gives everything back at the context's end.
    pub fn release(&mut self, current: Current<'_>) -> Result<()> {
        let pool_released = self.pool.take().flatten().map_or(Ok(()), |pool| {
            // SAFETY: both are ours, and taking the pool makes this their one destruction.
            unsafe { current.destroy_stream(pool.stream).and(current.destroy_pool(pool.raw)) }
        });
        self.trim_pages(current).and(pool_released)
    }

    /// Like [`Self::release`], for a context that was reset.
    pub fn release_after_reset(&mut self, context: ContextId) -> Result<()> {
        self.trim_after_reset(context)?;
        if let Some(HostPool { raw, .. }) = self.pool.take().flatten() {
            // SAFETY: the pool is ours, belongs to no context, and is destroyed only here.
            release::after_reset(context, move |driver| unsafe { driver.destroy_pool(raw) });
        }
        Ok(())
    }
}

/// Whole pages, so that no other data is pinned with them.
fn page_layout(bytes: usize) -> Result<Layout> {
    Layout::from_size_align(bytes, page_size()).map_err(|_| Error::OutOfHostMemory { bytes })
}

fn pin_new_pages(current: Current<'_>, bytes: usize) -> Result<u64> {
    const PORTABLE: u32 = 1;
    // SAFETY: the cache never asks for zero bytes.
    let start = unsafe { alloc::alloc(page_layout(bytes)?) };
    if start.is_null() {
        return Err(Error::OutOfHostMemory { bytes });
    }
    let pages = Block { address: start.expose_provenance() as u64, size: bytes };
    // SAFETY: the range stays allocated until it is unregistered.
    unsafe { current.register_host(start, bytes, PORTABLE) }.inspect_err(|_| free_pages(pages))?;
    Ok(pages.address)
}

/// If the pages cannot be unpinned they leak, since the driver could still write them.
fn unpin_and_free(current: Current<'_>, pages: Block) -> Result<()> {
    // SAFETY: the cache has just given up this allocation, which we registered in this context.
    unsafe { current.unregister_host(HostBlock::Registered(pages).start()) }.map(|()| free_pages(pages))
}

/// `pages` is a whole allocation of `pin_new_pages` that is not pinned or used any more.
fn free_pages(pages: Block) {
    if let Ok(layout) = page_layout(pages.size) {
        // SAFETY: it was allocated with this layout, and its callers in this file free it once.
        unsafe { alloc::dealloc(HostBlock::Registered(pages).start(), layout) };
    }
}
