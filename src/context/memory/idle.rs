//! Giving idle memory back: when the user asks, and before an allocation fails.

use crate::context::{Context, Device};
use crate::error::{Error, Result, hook};
use crate::release::{Blocking, finish_releases, while_holding_hidden_handles};
use crate::util::ListEntry;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

/// How long an allocation waits for memory. A release can be waiting for a capture that this very thread has to end.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

/// Something that keeps a context's device memory for reuse, as a `BufferPool` does.
pub(crate) trait KeepsMemory: Send + Sync {
    /// Releases what is idle, as a drop does or as `close` does, and says whether there was anything.
    fn release_idle(&self, blocking: Blocking) -> Result<bool>;
}

/// What an allocation is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Request {
    DeviceBuffer(Device),
    PinnedBuffer,
    /// A module or a context, which takes device memory inside the driver.
    DriverObject(Device),
}

impl Context {
    /// Gives back the memory that this context keeps for reuse: the idle blocks of its
    /// [`BufferPool`](crate::BufferPool)s, of dropped pinned buffers, of [large copies](crate::set_copy_threads), and of
    /// dropped device buffers on a device that has no memory pool.
    ///
    /// Where the driver has no pool for a block, freeing it waits for the context's running kernels and
    /// holds up all its launches. So do not call this while a kernel waits for a later launch.
    pub fn trim_memory(&self) -> Result<()> {
        while_holding_hidden_handles(|| self.trim_device_memory(Blocking::Allowed).and(self.trim_host_memory()))?
            .map(drop)
    }

    pub(crate) fn add_buffer_pool(&self, pool: Weak<dyn KeepsMemory>) -> ListEntry<dyn KeepsMemory> {
        self.0.buffer_pools.add(pool)
    }

    fn trim_device_memory(&self, blocking: Blocking) -> Result<bool> {
        let pools: Vec<Arc<dyn KeepsMemory>> = self.0.buffer_pools.all()?;
        let mut answers: Vec<Result<bool>> = pools.iter().map(|pool| pool.release_idle(blocking)).collect();
        if self.device_memory().has_plain_allocations()? {
            answers.push(self.run(|current| self.device_memory().trim(current)));
        }
        answers.into_iter().try_fold(false, |found_any, answer| Ok(answer? || found_any))
    }

    fn trim_host_memory(&self) -> Result<bool> {
        match self.run(|current| self.host_memory().trim(current)) {
            Err(Error::ContextLost) if self.host_memory().trim_after_reset(self.id())? => Ok(true),
            answer => answer,
        }
    }

    /// Waits for the frees that are queued on our streams, and says whether it had to. The driver
    /// cannot give their memory to a larger allocation until they have run.
    fn wait_for_queued_frees(&self, deadline: Instant) -> bool {
        let mut has_waited = false;
        while self.run(|current| self.streams().has_queued_frees(current)) == Ok(true) && Instant::now() < deadline {
            has_waited = true;
            std::thread::sleep(Duration::from_millis(1));
        }
        has_waited
    }
}

impl Request {
    /// Allocates. While memory is short, makes room and tries again.
    #[inline(always)]
    pub fn make<T>(self, allocate: impl Fn() -> Result<T>) -> Result<T> {
        match allocate() {
            Err(error) if error.is_out_of_memory() => self.make_room_and_retry(error, &allocate),
            answer => answer,
        }
    }

    #[cold]
    pub fn make_room_and_retry<T>(self, shortage: Error, allocate: &dyn Fn() -> Result<T>) -> Result<T> {
        let deadline = Instant::now() + LONGEST_WAIT;
        // Each step says whether it may have helped. Releases that end can leave more memory idle.
        for step in [Self::give_back_idle_memory, Self::wait_for_releases, Self::give_back_idle_memory] {
            if step(self, deadline) {
                match allocate() {
                    Err(error) if error.is_out_of_memory() => {}
                    answer => return answer,
                }
            }
        }
        Err(shortage)
    }

    fn give_back_idle_memory(self, deadline: Instant) -> bool {
        while_holding_hidden_handles(|| self.trim_contexts(deadline)).unwrap_or(false)
    }

    fn trim_contexts(self, deadline: Instant) -> bool {
        let mut has_helped = false;
        for context in Context::all() {
            let trimmed = match self {
                Self::PinnedBuffer => context.trim_host_memory(),
                Self::DeviceBuffer(device) | Self::DriverObject(device) if device == context.device() => {
                    let trimmed = context.trim_device_memory(Blocking::Forbidden);
                    has_helped |= context.wait_for_queued_frees(deadline);
                    trimmed
                }
                _ => continue,
            };
            match trimmed {
                Ok(found_any) => has_helped |= found_any,
                Err(Error::ContextLost) => {}
                Err(error) => hook::report("idle memory", context.id(), error),
            }
        }
        has_helped
    }

    fn wait_for_releases(self, deadline: Instant) -> bool {
        let has_waited = !finish_releases(Duration::ZERO);
        let _ = finish_releases(deadline.saturating_duration_since(Instant::now()));
        // A buffer is cheap to ask for, and another thread or process may have freed memory meanwhile.
        has_waited || !matches!(self, Self::DriverObject(_))
    }
}
