//! `BufferPool`: device memory kept for reuse on one stream.

use super::allocation::{Allocation, Source, allocate, allocate_once};
use crate::context::{DeviceBlock, KeepsMemory};
use crate::driver::driver;
use crate::error::Result;
use crate::release::{self, Blocking, LeakRecord};
use crate::stream::{Operation, Stream};
use crate::sync::Lock;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

/// Keeps the memory of dropped buffers for the next ones, so that they need no allocation.
///
/// A pool is a [`Place`](crate::Place), and what comes from it is an ordinary
/// [`DeviceBuffer`](crate::DeviceBuffer) on the pool's stream. It may outlive the pool. The safe
/// constructors overwrite all of it, so no user sees another's bytes.
///
/// ```
/// # cuscope::sim::install()?;
/// use cuscope::{BufferPool, Context, DeviceBuffer, Stream};
///
/// let stream = Stream::new_in(&Context::primary(0)?)?;
/// let pool = BufferPool::new(&stream, 64 << 20);
/// let _scope = pool.enter()?;
/// for request in 0..100 {
///     let input = DeviceBuffer::from_slice(&[request; 1024])?; // allocates only once
/// }
/// assert_eq!(pool.idle_bytes(), 4096);
/// # Ok::<(), cuscope::Error>(())
/// ```
pub struct BufferPool {
    pub(super) free_list: Arc<FreeList>,
    _leak_record: LeakRecord,
}

/// The part of a pool that its buffers share, so that they can outlive it.
///
/// Aligned so that threads with a pool each do not share a cache line.
#[repr(align(128))]
#[allow(missing_debug_implementations, reason = "only the sealed trait of `Place` names it")]
pub struct FreeList {
    pub(super) stream: Stream,
    idle: Lock<Idle>,
}

/// Blocks whose every use comes before what is queued on the stream from now on.
struct Idle {
    by_size: BTreeMap<usize, Vec<DeviceBlock>>,
    bytes: usize,
    limit: usize,
}

/// Rounds a size up by at most an eighth, or to 512, so that similar sizes share blocks.
#[inline]
fn block_size(bytes: usize) -> usize {
    let step = (1 << bytes.ilog2().saturating_sub(3)).max(512);
    (bytes + (step - 1)) & !(step - 1)
}

impl Idle {
    /// Takes out blocks of sizes other than `except`, until at most `keep` bytes are left.
    fn evict(&mut self, keep: usize, except: Option<usize>) -> Vec<DeviceBlock> {
        let mut evicted = Vec::new();
        for (&size, blocks) in self.by_size.iter_mut().filter(|(size, _)| Some(**size) != except) {
            while self.bytes > keep
                && let Some(block) = blocks.pop()
            {
                self.bytes -= size;
                evicted.push(block);
            }
        }
        evicted
    }
}

impl FreeList {
    /// `bytes` is not zero.
    #[inline]
    pub(super) fn allocate(self: &Arc<Self>, bytes: usize) -> Result<Source> {
        // A warm pool makes no allocation, but must still fail as one would: after a reset, and in a capture.
        if self.stream.open().progress().is_shared() {
            self.stream.submit(Operation::Allocate, &[], |_| Ok(()))?;
        } else {
            self.stream.context().context_ref().verify(driver()?)?;
        }
        let size = block_size(bytes);
        match self.take(size) {
            Some(block) => Ok(Source::BufferPool(self.clone(), block, size)),
            None => self.allocate_new(bytes, size),
        }
    }

    #[cold]
    fn allocate_new(self: &Arc<Self>, bytes: usize, size: usize) -> Result<Source> {
        let block = match allocate_once(&self.stream, size) {
            // Without the rounding, which could be what does not fit. A block of such a size is not kept.
            Err(error) if error.is_out_of_memory() && bytes != size => {
                return Ok(Source::Context(self.stream.clone(), allocate(&self.stream, bytes)?));
            }
            Err(error) if error.is_out_of_memory() => allocate(&self.stream, size)?,
            block => block?,
        };
        Ok(Source::BufferPool(self.clone(), block, size))
    }

    /// Keeps a block if the limit allows, and says whether it did.
    #[inline]
    pub(super) fn put(&self, block: DeviceBlock, size: usize) -> bool {
        let Ok(mut idle) = self.idle.lock() else { return false };
        let Some(room) = idle.limit.checked_sub(size) else { return false };
        // Blocks of other sizes make way, since this is the size that the program uses now.
        let evicted = if idle.bytes > room { idle.evict(room, Some(size)) } else { Vec::new() };
        let fits = idle.bytes <= room;
        if fits {
            idle.bytes += size;
            idle.by_size.entry(size).or_default().push(block);
        }
        drop(idle);
        if !evicted.is_empty() {
            self.dispose(evicted);
        }
        fits
    }

    #[inline]
    fn take(&self, size: usize) -> Option<DeviceBlock> {
        let mut idle = self.idle.lock().ok()?;
        let block = idle.by_size.get_mut(&size)?.pop()?;
        idle.bytes -= size;
        Some(block)
    }

    /// Makes blocks into allocations that belong to no pool, for the release path.
    fn owning(&self, blocks: Vec<DeviceBlock>) -> impl Iterator<Item = Allocation> {
        blocks.into_iter().map(|block| Allocation::new(Source::Context(self.stream.clone(), block)))
    }

    /// Takes out idle blocks until at most `keep` bytes are left.
    fn shrink_to(&self, keep: usize) -> Vec<DeviceBlock> {
        self.idle.lock().map(|mut idle| idle.evict(keep, None)).unwrap_or_default()
    }

    /// Takes out all idle blocks, and keeps none from now on.
    fn shut(&self) -> Vec<DeviceBlock> {
        if let Ok(mut idle) = self.idle.lock() {
            idle.limit = 0;
        }
        self.shrink_to(0)
    }

    fn dispose(&self, blocks: Vec<DeviceBlock>) {
        self.owning(blocks).for_each(release::dispose);
    }

    fn close(&self, blocks: Vec<DeviceBlock>) -> Result<()> {
        self.owning(blocks).map(release::close).fold(Ok(()), Result::and)
    }
}

impl KeepsMemory for FreeList {
    fn release_idle(&self, blocking: Blocking) -> Result<bool> {
        let blocks = self.shrink_to(0);
        let found_any = !blocks.is_empty();
        match blocking {
            Blocking::Forbidden => self.dispose(blocks),
            Blocking::Allowed => self.close(blocks)?,
        }
        Ok(found_any)
    }
}

impl BufferPool {
    /// A pool for buffers on `stream` that keeps at most `limit` bytes idle. Buffers that are in use
    /// do not count.
    #[track_caller]
    pub fn new(stream: &Stream, limit: usize) -> Self {
        let idle = Lock::new(Idle { by_size: BTreeMap::new(), bytes: 0, limit });
        let free_list = Arc::new(FreeList { stream: stream.clone(), idle });
        stream.context().add_buffer_pool(Arc::<FreeList>::downgrade(&free_list));
        Self { free_list, _leak_record: LeakRecord::named("pool", stream.context().id()) }
    }

    /// The stream of the pool's buffers.
    #[inline]
    pub fn stream(&self) -> &Stream {
        &self.free_list.stream
    }

    /// How much memory the pool is keeping.
    pub fn idle_bytes(&self) -> usize {
        self.free_list.idle.lock().map_or(0, |idle| idle.bytes)
    }

    /// Releases idle memory until at most `keep` bytes are left, and returns the first error. The pool
    /// goes on working, with the same limit.
    ///
    /// A pool also empties itself before any of cuscope's allocations on its device fails. This is for
    /// making room for other libraries. Each block is released as by [`DeviceBuffer::close`](crate::DeviceBuffer::close).
    pub fn trim(&self, keep: usize) -> Result<()> {
        self.free_list.close(self.free_list.shrink_to(keep))
    }

    /// Releases the idle memory, and returns the first error that a drop would give to the drop hook.
    pub fn close(self) -> Result<()> {
        self.free_list.close(self.free_list.shut())
    }
}

impl Drop for BufferPool {
    fn drop(&mut self) {
        self.free_list.dispose(self.free_list.shut());
    }
}

impl fmt::Debug for BufferPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BufferPool").field("stream", self.stream()).field("idle_bytes", &self.idle_bytes()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::block_size;

    #[test]
    fn blocks_are_large_enough_and_waste_little() {
        for bytes in (0..63).flat_map(|shift| [(1usize << shift), (1 << shift) + 1, (2 << shift) - 1]) {
            let size = block_size(bytes);
            assert!(size >= bytes && size - bytes <= (bytes / 8).max(511), "{bytes} -> {size}");
            assert_eq!(block_size(size), size);
        }
    }
}
