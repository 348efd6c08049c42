//! The thread that keeps a rank from hanging.
//!
//! NCCL's kernels wait for their peers for ever. So each rank has a watcher, which asks NCCL for errors, and sees that
//! collectives end in time. After a failure it spoils the work that is unfinished, and then aborts the communicator, which
//! ends its kernels. The order matters: every wait that the abort lets go finds the marks already there.

use super::failure;
use super::rank::{Handle, Rank};
use crate::context::Context;
use crate::driver::{ContextRef, Current, helping_the_exit};
use crate::error::{Error, Result, hook};
use crate::order::{UnfinishedUses, expect_failures};
use crate::release;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

pub(super) const PAUSE: Duration = Duration::from_millis(50);

struct Watcher {
    rank: Arc<Rank>,
    /// It may be used only under `Rank::watching`, and only until the rank is released.
    context: ContextRef,
    /// The collectives that were unfinished at that time.
    awaited: (UnfinishedUses, Instant),
}

pub(super) fn start(rank: &Arc<Rank>, context: &Context) -> Result<()> {
    expect_failures();
    // SAFETY: the rank's resource keeps the context alive until it has told the watcher to stay out.
    let context = unsafe { ContextRef::new(context.context_ref().raw(), context.id()) };
    let mut watcher = Watcher { rank: rank.clone(), context, awaited: (UnfinishedUses::default(), Instant::now()) };
    release::watch(Arc::as_ptr(rank).addr(), move || {
        std::thread::sleep(PAUSE);
        // Any other error may pass, so it goes on watching.
        helping_the_exit(|| watcher.look())
            .unwrap_or_else(|error| error == Error::ContextLost || error.is_driver_gone())
    })
}

impl Watcher {
    /// Says whether there is nothing more to watch.
    fn look(&mut self) -> Result<bool> {
        let Self { rank, context, awaited } = self;
        let watching = rank.watching.lock()?;
        if rank.is_released.load(SeqCst) {
            return Ok(true);
        }
        context
            .run(|current| {
                notice_failure(rank, current, awaited)?;
                if rank.check().is_ok() {
                    return Ok(false);
                }
                let abort_at = failure::mark_all(rank, current)?;
                let mut handle = rank.handle.lock()?;
                let Handle::Open(comm) = *handle else { return Ok(true) };
                *handle = Handle::Aborting;
                drop((handle, watching));
                std::thread::sleep(abort_at.saturating_duration_since(Instant::now()));
                // The user may have reset the context meanwhile.
                current.context().verify(&current)?;
                // It ends the kernels at once, but returns only when no graph holds the communicator's work.
                // SAFETY: the handle was open, and marking it has made this its last use. The release waits for `Gone`.
                let aborted = rank.nccl.check("ncclCommAbort", unsafe { (rank.nccl.abort)(comm) });
                if let Err(reason) = aborted {
                    hook::report("communicator", current.id(), Error::Communication { reason });
                }
                Ok(true)
            })
            .inspect(|&has_ended| {
                // Only now has this thread left the context.
                if has_ended
                    && let Ok(mut handle) = rank.handle.lock()
                    && matches!(*handle, Handle::Aborting)
                {
                    *handle = Handle::Gone;
                }
            })
    }
}

fn notice_failure(rank: &Rank, current: Current<'_>, awaited: &mut (UnfinishedUses, Instant)) -> Result<()> {
    // A thread that has the handle is looking for errors itself.
    if let Some(handle) = rank.handle.try_lock()
        && let Handle::Open(comm) = *handle
        // SAFETY: it is the rank's handle, under its lock.
        && let Err(cause) = unsafe { rank.is_ready(comm) }
    {
        rank.fail(&cause);
    }
    let (collectives, since) = awaited;
    if collectives.poll(current)? {
        *awaited = (rank.collectives.unfinished()?, Instant::now());
        // A stream that is never idle is watched by an event, which this records.
        awaited.0.poll(current)?;
    } else if since.elapsed() > rank.time_limit() {
        rank.fail(&format!(
            "a collective did not finish within {:?}, so some rank has died, is late or has not called it",
            rank.time_limit()
        ));
    }
    Ok(())
}
