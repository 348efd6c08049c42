//! `BufferPool`: device memory kept for reuse on one stream.

use super::free_list::FreeList;
use crate::context::KeepsMemory;
use crate::error::Result;
use crate::release::LeakRecord;
use crate::stream::Stream;
use crate::util::ListEntry;
use std::fmt;
use std::sync::Arc;

/// Keeps the memory of dropped buffers for the next ones, so that they need no allocation.
///
/// A pool is a [`Place`](crate::Place), and what comes from it is an ordinary
/// [`DeviceBuffer`](crate::DeviceBuffer) on the pool's stream. It may outlive the pool. The safe
/// constructors overwrite all of it, so no user sees another's bytes. Any number of threads can share a pool.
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
    _entry: ListEntry<dyn KeepsMemory>,
    _leak_record: LeakRecord,
}

impl BufferPool {
    /// A pool for buffers on `stream` that keeps at most `limit` bytes idle. Buffers that are in use
    /// do not count.
    #[track_caller]
    pub fn new(stream: &Stream, limit: usize) -> Self {
        let free_list = FreeList::new(stream, limit);
        let entry = stream.context().add_buffer_pool(Arc::<FreeList>::downgrade(&free_list));
        Self { free_list, _entry: entry, _leak_record: LeakRecord::named("pool", stream.context().id()) }
    }

    /// The stream of the pool's buffers.
    #[inline]
    pub fn stream(&self) -> &Stream {
        self.free_list.stream()
    }

    /// How much memory the pool is keeping.
    pub fn idle_bytes(&self) -> usize {
        self.free_list.idle_bytes()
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
