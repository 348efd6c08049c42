//! What a rank's failure takes with it. All of that is marked before any rank is aborted.
//!
//! An aborted kernel does not just stop: it passes on whatever it has, and the work behind it runs on that. So:
//!
//! 1. The unfinished work of the rank's context is spoiled, and that of contexts which wait for another.
//! 2. Any other communicator with an unfinished collective in those contexts fails too, since it could send partial data.
//! 3. The same is done for each rank of this process that has failed by now, until there are no more.
//!
//! Ranks in other processes cannot be marked from here. They get a moment to meet their own time limit.

use super::exit;
use super::rank::Rank;
use crate::context::Context;
use crate::driver::{Current, LAST_STEP, is_ending};
use crate::error::{Error, Result};
use crate::order::{ALL_FAILURES, Failure};
use crate::release::while_holding_hidden_handles;
use crate::sync::Lock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

/// The time between marking a rank that has unfinished collectives, and aborting it.
pub(super) const ABORT_DELAY: Duration = Duration::from_secs(1);
/// Marking takes one pause of the watcher's. But the watcher may not have started, and it ends at a reset.
const LONGEST_MARKING: Duration = Duration::from_secs(1);

/// The ranks of this process. It is held while a failure is counted.
static RANKS: Lock<Vec<Weak<Rank>>> = Lock::new(Vec::new());

pub(super) fn register(rank: &Arc<Rank>) -> Result<()> {
    LAST_STEP.get_or_init(|| exit::end_all_ranks);
    let mut ranks = RANKS.lock()?;
    // The exit has looked at the list, or is about to.
    if is_ending() {
        return Err(Error::ShutDown);
    }
    ranks.retain(|known| known.strong_count() > 0);
    ranks.push(Arc::downgrade(rank));
    Ok(())
}

/// The ranks of this process that have not been released.
pub(super) fn ranks() -> Result<Vec<Arc<Rank>>> {
    RANKS.lock().map(|known| unreleased(&known))
}

fn unreleased(known: &[Weak<Rank>]) -> Vec<Arc<Rank>> {
    known.iter().filter_map(Weak::upgrade).filter(|rank| !rank.is_released.load(SeqCst)).collect()
}

/// Marks the work of every rank that has failed, as `first` has, and says when to abort that one.
pub(super) fn mark_all(first: &Rank, current: Current<'_>) -> Result<Instant> {
    while_holding_hidden_handles(|| {
        let contexts = Context::all();
        // A stream that other code has is found idle only by a second look, so this is the first.
        contexts.iter().for_each(|context| _ = waits_for_another(context));
        std::thread::sleep(Duration::from_millis(2));

        let known = RANKS.lock()?;
        let ranks = unreleased(&known);
        let unmarked = |rank: &Arc<Rank>| rank.check().err().filter(|_| rank.abort_at.get().is_none());
        while let Some((rank, error)) = ranks.iter().find_map(|rank| Some((rank, unmarked(rank)?))) {
            let delay = match mark(rank, error, current, &contexts, &ranks)? {
                false => Duration::ZERO,
                true if Arc::ptr_eq(&rank.failure, &first.failure) => ABORT_DELAY,
                // Its collectives are behind those of the first, and should be stopped before they can start.
                true => ABORT_DELAY / 2,
            };
            rank.abort_at.get_or_init(|| Instant::now() + delay);
        }
        Ok(*first.abort_at.get().expect("it has failed, so it has been marked"))
    })?
}

/// Waits until the watchers have marked those of these ranks that have failed. A call does this before it gives the error,
/// or the marks could spoil the work with which the user recovers.
#[cold]
pub(super) fn wait_until_marked<'a>(ranks: impl IntoIterator<Item = &'a Rank>) {
    let since = Instant::now();
    for rank in ranks.into_iter().filter(|rank| rank.check().is_err()) {
        // Under the lock, the ranks that failed with it have been marked too.
        let is_unmarked = || RANKS.lock().is_ok_and(|_known| rank.abort_at.get().is_none());
        while is_unmarked() && !is_ending() && since.elapsed() < LONGEST_MARKING {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

fn waits_for_another(context: &Context) -> bool {
    context.run(|own| context.streams().waits_for_another_context(own)) == Ok(true)
}

/// Marks all work that could be waiting for one of the rank's collectives, and says whether any of those is unfinished.
fn mark(rank: &Rank, error: Error, current: Current<'_>, contexts: &[Context], ranks: &[Arc<Rank>]) -> Result<bool> {
    let failure = Failure { error, handle: rank.users_handle.clone() };
    let is_idle = |rank: &Rank| rank.collectives.poll(current) == Ok(true);
    let _marking = ALL_FAILURES.begin(&failure)?;
    let own = rank.context_among(contexts);
    let _marking_own = own.map(|own| own.streams().failures.begin(&failure)).transpose()?;
    rank.collectives.spoil(&failure.error);
    if is_idle(rank) {
        return Ok(false);
    }
    for context in contexts.iter().filter(|&context| Some(context) == own || waits_for_another(context)) {
        let _marking = (Some(context) != own).then(|| context.streams().failures.begin(&failure)).transpose()?;
        match context.run(|current| context.streams().spoil_unfinished_work(current, &failure)) {
            // Nothing of such a context can be read any more.
            Err(Error::ContextLost) => continue,
            spoiled => spoiled?,
        }
        for other in ranks.iter().filter(|other| other.context == context.id() && !is_idle(other)) {
            other.fail(&format!("a collective may be queued behind one that has failed ({})", failure.error));
        }
    }
    Ok(true)
}

/// Tells the operations that are under way in a context of a failure.
pub(super) fn count(context: &Context, failure: &Failure) -> Result<()> {
    let _alone = RANKS.lock()?;
    ALL_FAILURES.begin(failure).and(context.streams().failures.begin(failure)).map(drop)
}
