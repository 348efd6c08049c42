//! The idle blocks of a `BufferPool`.
//!
//! Threads that took their blocks from one list would queue at its lock, and at every reference count that they share.
//! So the list has *shards*. A thread takes blocks from its own, and a buffer goes back to the shard that it came from.
//!
//! The pool's limit is shared out as a *quota* for each shard, within which that needs no other. Only two things lock
//! more than one shard: looking for a block that one's own lacks, and keeping one for which its quota has no room.

use super::allocation::{Allocation, Source, allocate, allocate_once};
use super::size_class::SizeClass;
use crate::context::{DeviceBlock, KeepsMemory};
use crate::driver::driver;
use crate::error::Result;
use crate::order::{SpareUse, Usage};
use crate::release::{self, Blocking};
use crate::stream::{Operation, Stream};
use crate::sync::{BriefLock, SpinMutexGuard};
use smallvec::SmallVec;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

const SHARDS: usize = 16;

pub(super) struct FreeList {
    shards: [Arc<Shard>; SHARDS],
    /// It is used only while all shards are locked. Their quotas never add up to more.
    limit: AtomicUsize,
}

/// The part of a pool that a buffer or a scope holds, and that can outlive the pool.
///
/// Aligned so that two threads' shards do not share a cache line.
#[repr(align(128))]
#[allow(missing_debug_implementations, reason = "only the sealed trait of `Place` names it")]
pub struct Shard {
    pub(super) stream: Stream,
    idle: BriefLock<Idle>,
    list: Weak<FreeList>,
    index: usize,
}

/// Blocks whose every use comes before what is queued on the stream from now on.
#[derive(Default)]
struct Idle {
    /// It grows to the largest class that has been kept.
    by_class: Vec<Vec<IdleBlock>>,
    bytes: usize,
    quota: usize,
}

/// A block, with what its last buffer has left for the next.
pub(super) struct IdleBlock {
    pub block: DeviceBlock,
    pub spare: Option<SpareUse>,
}

type AllShards<'a> = SmallVec<[SpinMutexGuard<'a, Idle>; SHARDS]>;

fn idle_bytes_in(all: &AllShards<'_>) -> usize {
    all.iter().map(|idle| idle.bytes).sum()
}

/// Takes out blocks of classes other than `except`, until at most `keep` bytes are left.
fn evict(all: &mut AllShards<'_>, keep: usize, except: Option<SizeClass>) -> Vec<DeviceBlock> {
    let (mut left, mut evicted) = (idle_bytes_in(all), Vec::new());
    for idle in all {
        for class in SizeClass::first(idle.by_class.len()).filter(|&class| Some(class) != except) {
            while left > keep
                && let Some(IdleBlock { block, .. }) = idle.pop(class)
            {
                left -= class.bytes();
                evicted.push(block);
            }
        }
    }
    evicted
}

/// Gives a shard a quota for what it holds, which fits in the limit, and some room to grow.
fn raise_quota(all: &mut AllShards<'_>, index: usize, limit: usize) {
    let unassigned = |all: &AllShards<'_>| limit - all.iter().map(|idle| idle.quota).sum::<usize>();
    if all[index].bytes.saturating_sub(all[index].quota) > unassigned(all) {
        all.iter_mut().for_each(|idle| idle.quota = idle.bytes);
    }
    all[index].quota = all[index].quota.max(all[index].bytes);
    all[index].quota += unassigned(all) / SHARDS;
}

impl Idle {
    #[inline(always)]
    fn push(&mut self, class: SizeClass, block: IdleBlock) {
        if self.by_class.len() <= class.index() {
            self.by_class.resize_with(class.index() + 1, Vec::new);
        }
        self.bytes += class.bytes();
        self.by_class[class.index()].push(block);
    }

    #[inline(always)]
    fn pop(&mut self, class: SizeClass) -> Option<IdleBlock> {
        let block = self.by_class.get_mut(class.index())?.pop()?;
        self.bytes -= class.bytes();
        Some(block)
    }
}

impl Shard {
    /// The same pool's shard for this thread.
    pub(crate) fn for_this_thread(self: &Arc<Self>) -> Arc<Self> {
        self.list.upgrade().map_or_else(|| self.clone(), |list| list.shard_of_this_thread().clone())
    }

    /// A warm pool makes no allocation, but must still fail as one would: after a reset, and in a capture.
    #[inline(always)]
    pub(super) fn check(&self) -> Result<()> {
        if self.stream.open().progress().is_shared() {
            self.stream.submit(Operation::Allocate, &[], |_| Ok(()))
        } else {
            self.stream.context().context_ref().verify(driver()?)
        }
    }

    #[inline(always)]
    pub(super) fn take_idle(&self, class: SizeClass) -> Option<IdleBlock> {
        self.idle.lock().ok()?.pop(class)
    }

    /// For when [`Self::take_idle`] has found nothing: takes another shard's block, or a new one.
    #[cold]
    pub(super) fn allocate(self: Arc<Self>, bytes: usize) -> Result<Source> {
        let class = SizeClass::of(bytes);
        let from_any_shard = |list: Arc<FreeList>| list.shards.iter().find_map(|shard| shard.take_idle(class));
        if let Some(IdleBlock { block, .. }) = self.list.upgrade().and_then(from_any_shard) {
            return Ok(Source::BufferPool(self, block, class));
        }
        let size = class.bytes();
        let block = match allocate_once(&self.stream, size) {
            // Without the rounding, which could be what does not fit. A block of such a size is not kept.
            Err(error) if error.is_out_of_memory() && bytes != size => {
                return Ok(Source::Context(self.stream.clone(), allocate(&self.stream, bytes)?));
            }
            Err(error) if error.is_out_of_memory() => allocate(&self.stream, size)?,
            block => block?,
        };
        Ok(Source::BufferPool(self, block, class))
    }

    /// Keeps a block if the limit allows, and says whether it did. If so, its record of uses is needed no more.
    #[inline]
    pub(super) fn put(&self, block: DeviceBlock, class: SizeClass, usage: &mut Usage) -> bool {
        let Ok(mut idle) = self.idle.lock() else { return false };
        if class.bytes() <= idle.quota - idle.bytes {
            idle.push(class, IdleBlock { block, spare: usage.take_spare(self.stream.open()) });
            return true;
        }
        drop(idle);
        self.list.upgrade().is_some_and(|list| list.put_beyond_quota(self.index, block, class))
    }
}

impl FreeList {
    pub fn new(stream: &Stream, limit: usize) -> Arc<Self> {
        Arc::new_cyclic(|list| {
            let shard = |index| {
                Arc::new(Shard { stream: stream.clone(), idle: BriefLock::default(), list: list.clone(), index })
            };
            Self { shards: std::array::from_fn(shard), limit: limit.into() }
        })
    }

    #[inline]
    pub fn stream(&self) -> &Stream {
        &self.shards[0].stream
    }

    /// Threads get the shards in turn, in the order in which they first use any pool.
    #[inline]
    pub fn shard_of_this_thread(&self) -> &Arc<Shard> {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local! {
            // It has no destructor, so pools work in other thread-locals' destructors.
            static NUMBER: usize = THREADS.fetch_add(1, Relaxed);
        }
        &self.shards[NUMBER.with(|number| number % SHARDS)]
    }

    fn lock_all(&self) -> Result<AllShards<'_>> {
        self.shards.iter().map(|shard| shard.idle.lock()).collect()
    }

    #[cold]
    fn put_beyond_quota(&self, index: usize, block: DeviceBlock, class: SizeClass) -> bool {
        let Ok(mut all) = self.lock_all() else { return false };
        let limit = self.limit.load(Relaxed);
        let Some(room) = limit.checked_sub(class.bytes()) else { return false };
        // Blocks of other sizes make way, since this is the size that the program uses now.
        let evicted = evict(&mut all, room, Some(class));
        let fits = idle_bytes_in(&all) <= room;
        if fits {
            all[index].push(class, IdleBlock { block, spare: None });
            raise_quota(&mut all, index, limit);
        }
        drop(all);
        self.dispose(evicted);
        fits
    }

    pub fn idle_bytes(&self) -> usize {
        self.lock_all().map_or(0, |all| idle_bytes_in(&all))
    }

    /// Takes out idle blocks until at most `keep` bytes are left.
    pub fn shrink_to(&self, keep: usize) -> Vec<DeviceBlock> {
        self.lock_all().map(|mut all| evict(&mut all, keep, None)).unwrap_or_default()
    }

    /// Takes out all idle blocks, and keeps none from now on.
    pub fn shut(&self) -> Vec<DeviceBlock> {
        let Ok(mut all) = self.lock_all() else { return Vec::new() };
        self.limit.store(0, Relaxed);
        all.iter_mut().for_each(|idle| idle.quota = 0);
        evict(&mut all, 0, None)
    }

    /// Makes blocks into allocations that belong to no pool, for the release path.
    fn owning(&self, blocks: Vec<DeviceBlock>) -> impl Iterator<Item = Allocation> {
        blocks.into_iter().map(|block| Allocation::new(Source::Context(self.stream().clone(), block)))
    }

    pub fn dispose(&self, blocks: Vec<DeviceBlock>) {
        self.owning(blocks).for_each(release::dispose);
    }

    pub fn close(&self, blocks: Vec<DeviceBlock>) -> Result<()> {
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
