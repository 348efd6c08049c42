//! One rank's handle, and its release.

use super::library::{Nccl, RawComm, Status};
use crate::context::Context;
use crate::driver::{ContextRef, Current, refuse_ending};
use crate::error::{ContextId, Error, Result};
use crate::order::Usage;
use crate::release::{Blocking, Progress, Release};
use crate::stream::Stream;
use crate::sync::Lock;
use crate::util::KeptAlive;
use std::result::Result as StdResult;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

/// How long `close` waits for NCCL to flush, before it aborts instead.
const LONGEST_FLUSH: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub(super) enum Handle {
    Open(RawComm),
    /// The watcher is about to call `ncclCommAbort`, or is in it.
    Aborting,
    Gone,
}

/// What a communicator shares with its watcher.
pub(super) struct Rank {
    pub nccl: &'static Nccl,
    pub number: usize,
    pub size: usize,
    pub context: ContextId,
    /// NCCL allows one thread at a time on a communicator.
    pub handle: Lock<Handle>,
    /// Each collective counts as a write of this, which keeps them in one order on all streams.
    pub collectives: Usage,
    /// The first failure. Ranks that were made together share it.
    pub failure: Arc<OnceLock<Error>>,
    /// Set once the work that the failure spoils has been marked.
    pub abort_at: OnceLock<Instant>,
    pub time_limit_millis: AtomicU64,
    /// Alive for as long as the user's `Communicator` is.
    pub users_handle: Weak<()>,
    /// Held while the watcher is in the context.
    pub watching: Lock<()>,
    /// Until then, a thread of NCCL's may be joining.
    pub has_joined: AtomicBool,
    pub is_released: AtomicBool,
}

impl Rank {
    pub fn time_limit(&self) -> Duration {
        Duration::from_millis(self.time_limit_millis.load(SeqCst))
    }

    pub fn set_time_limit(&self, limit: Duration) {
        self.time_limit_millis.store(limit.as_millis().try_into().unwrap_or(u64::MAX), SeqCst);
    }

    /// Notes a failure, and gives the first that there was. The watcher does the rest.
    pub fn fail(&self, cause: &str) -> Error {
        let reason = format!("rank {} of {}: {cause}", self.number, self.size);
        self.failure.get_or_init(|| Error::Communication { reason }).clone()
    }

    pub fn check(&self) -> Result<()> {
        self.failure.get().map_or(Ok(()), |error| Err(error.clone()))
    }

    /// Whether NCCL has finished the last call. The error says what has gone wrong.
    ///
    /// # Safety
    /// `comm` must be this rank's handle, under its lock.
    pub unsafe fn is_ready(&self, comm: RawComm) -> StdResult<bool, String> {
        let mut state = Status::SUCCESS;
        // SAFETY: the caller's promise; `state` is writable.
        self.nccl.check("ncclCommGetAsyncError", unsafe { (self.nccl.state)(comm, &mut state) })?;
        Ok(self.nccl.check("NCCL", state)? == Status::SUCCESS)
    }

    /// Waits until NCCL has finished the last call, for which it may need the other ranks.
    ///
    /// # Safety
    /// As for [`Self::is_ready`].
    pub unsafe fn wait_until_ready(&self, comm: RawComm, since: Instant, if_late: &str) -> Result<()> {
        // SAFETY: the caller's promise.
        while !unsafe { self.is_ready(comm) }.map_err(|cause| self.fail(&cause))? {
            self.check().and(refuse_ending())?;
            match since.elapsed() {
                waited if waited > self.time_limit() => {
                    return Err(self.fail(&format!("{if_late} within {:?}", self.time_limit())));
                }
                // Most calls take some microseconds, on a thread of NCCL's.
                waited if waited < Duration::from_millis(1) => std::thread::yield_now(),
                _ => std::thread::sleep(Duration::from_micros(200)),
            }
        }
        Ok(())
    }

    /// Lets NCCL send what our kernels have written. It returns only when NCCL's own thread has left the driver, or is
    /// late, so that the caller's hold on the exit covers that thread too.
    ///
    /// # Safety
    /// As for [`Self::is_ready`], and no graph may hold the communicator's work.
    unsafe fn flush(&self, comm: RawComm) -> StdResult<(), String> {
        let since = Instant::now();
        // SAFETY: the caller's promise.
        self.nccl.check("ncclCommFinalize", unsafe { (self.nccl.finalize)(comm) })?;
        // SAFETY: the caller's promise.
        while !unsafe { self.is_ready(comm) }? {
            if since.elapsed() > LONGEST_FLUSH {
                return Err(format!("NCCL has not sent the last of its data within {LONGEST_FLUSH:?}"));
            }
            std::thread::sleep(Duration::from_micros(200));
        }
        Ok(())
    }

    /// Whether it came from `Communicator::all` with other ranks that still exist. Only those share their failure.
    pub fn has_peers_in_this_process(&self) -> bool {
        Arc::strong_count(&self.failure) > 1
    }

    pub fn context_among<'a>(&self, contexts: &'a [Context]) -> Option<&'a Context> {
        contexts.iter().find(|context| context.id() == self.context)
    }

    pub fn stop_the_watcher(&self) -> Result<()> {
        self.watching.lock().map(|_watcher_is_out| self.is_released.store(true, SeqCst))
    }

    /// Waits until the watcher has aborted a rank that has failed. It gives up after `limit`, since NCCL's abort
    /// stops the communicator's threads first, and then waits for its graphs.
    pub fn wait_for_the_abort(&self, limit: Duration) {
        let since = Instant::now();
        while since.elapsed() < limit && self.handle.lock().is_ok_and(|handle| !matches!(*handle, Handle::Gone)) {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

/// A communicator, which its handle and its graphs hold.
pub(super) struct RankResource {
    pub rank: Arc<Rank>,
    /// The streams and memory of calls that have failed. NCCL may use them until it is aborted.
    pub abandoned: Lock<Vec<(Stream, Vec<KeptAlive>)>>,
    pub context: Context,
    /// Only `close` flushes first. That is done on a thread of NCCL's, which ruins any capture in global mode.
    /// `ncclCommDestroy` flushes too, on the caller's thread, but has no time limit and reports no failure.
    pub is_closing: bool,
}

impl Drop for RankResource {
    fn drop(&mut self) {
        // The watcher still needs the context, for an abort that may take any time, or for the exit.
        if !self.rank.is_released.load(SeqCst) {
            std::mem::forget((self.context.clone(), std::mem::take(self.abandoned.get_mut())));
        }
    }
}

impl Release for RankResource {
    const NAME: &'static str = "communicator";

    fn context_ref(&self) -> &ContextRef {
        self.context.context_ref()
    }

    fn release(&mut self, current: Current<'_>, blocking: Blocking) -> Result<Progress> {
        let (rank, nccl) = (&*self.rank, self.rank.nccl);
        // NCCL's exit handlers come right after ours, which has stopped the watcher.
        if rank.is_released.load(SeqCst) {
            return Ok(Progress::Done);
        }
        // The watcher ends collectives that would not end by themselves.
        if !rank.collectives.poll(current)? {
            return Ok(Progress::Busy);
        }
        if blocking == Blocking::Forbidden {
            return Ok(Progress::MustBlock);
        }
        let mut handle = rank.handle.lock()?;
        let comm = match *handle {
            Handle::Gone => return Ok(Progress::Done),
            Handle::Open(comm) if rank.check().is_ok() => comm,
            Handle::Open(_) | Handle::Aborting => return Ok(Progress::Busy),
        };
        *handle = Handle::Gone;
        // SAFETY: the handle was open, we have its lock, and no graph holds its work.
        let flushed = if self.is_closing { unsafe { rank.flush(comm) } } else { Ok(()) };
        let (call, end) =
            if flushed.is_ok() { ("ncclCommDestroy", nccl.destroy) } else { ("ncclCommAbort", nccl.abort) };
        // SAFETY: the handle is ours, and marking it as gone has made this its last use.
        let ended = nccl.check(call, unsafe { end(comm) });
        flushed.and(ended).map(|_| Progress::Done).map_err(|reason| Error::Communication { reason })
    }

    fn after_leaving(&mut self, released: Result<()>) -> Result<()> {
        let is_aborting = matches!(*self.rank.handle.lock()?, Handle::Aborting);
        if !is_aborting {
            self.rank.stop_the_watcher()?;
        }
        released
    }
}
