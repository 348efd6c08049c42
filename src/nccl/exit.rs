//! Keeps NCCL's exit handlers from meeting a join or an unfinished collective.
//!
//! They crash a thread of NCCL's that is still joining. They also unload its kernels, and that waits for the running ones.
//! So our handler comes first. By then no other thread can queue work, so it has the watchers abort each join and see each
//! collective to its end, and then stops them.

use super::failure::{self, ABORT_DELAY};
use super::rank::{Handle, Rank};
use super::watch::PAUSE;
use crate::context::Context;
use crate::driver::{register_handler, wait_for_passes};
use crate::error::{Error, Result};
use crate::release;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

/// The time limit of a group that is all in this process, where no rank will call any more.
const LIMIT_WITH_NO_CALLERS: Duration = Duration::from_secs(2);
/// An abort takes half a second, but does not return while a graph has the communicator's work.
const LONGEST_ABORT: Duration = Duration::from_secs(2);
/// The abort of a join waits for NCCL's calls, which take seconds on a busy device, but for no graph or peer of its own.
const LONGEST_ABORT_OF_A_JOIN: Duration = Duration::from_secs(60);
/// One thread does for all joins. A watcher's key is its rank's address, which this is not.
const KEY_OF_ALL_JOINS: usize = 0;

/// Puts our exit handler ahead of those that NCCL has registered so far. It adds some as it loads, makes an id and joins.
pub(super) fn get_ahead_of_nccl() {
    register_handler();
}

/// Does so again and again while NCCL's own thread may be joining this rank. The watcher cannot, since an abort blocks it.
pub(super) fn stay_ahead_while_joining(rank: Arc<Rank>) -> Result<()> {
    release::watch(KEY_OF_ALL_JOINS, move || {
        let is_aborted = rank.handle.try_lock().is_some_and(|handle| matches!(*handle, Handle::Gone));
        if is_aborted || rank.has_joined.load(SeqCst) || rank.is_released.load(SeqCst) {
            return true;
        }
        get_ahead_of_nccl();
        std::thread::sleep(PAUSE);
        false
    })
}

pub(super) fn end_all_ranks() {
    let Ok(ranks) = failure::ranks() else { return };
    // First, since the abort of a join frees memory, which waits for another group's running collective.
    for rank in ranks.iter().filter(|rank| rank.has_peers_in_this_process()) {
        rank.set_time_limit(rank.time_limit().min(LIMIT_WITH_NO_CALLERS));
    }
    let (had_joins, had_collectives) = (end_joins(&ranks), end_collectives(&ranks));
    if had_joins || had_collectives {
        // Threads that were waiting for collectives are on their way out of the driver.
        wait_for_passes();
    }
}

/// Says whether there were any.
fn end_joins(ranks: &[Arc<Rank>]) -> bool {
    let joining: Vec<_> = ranks.iter().filter(|rank| !rank.has_joined.load(SeqCst)).collect();
    for rank in &joining {
        rank.fail("the process is exiting");
    }
    let since = Instant::now();
    for rank in &joining {
        rank.wait_for_the_abort(LONGEST_ABORT_OF_A_JOIN.saturating_sub(since.elapsed()));
    }
    !joining.is_empty()
}

/// Says whether any was unfinished.
fn end_collectives(ranks: &[Arc<Rank>]) -> bool {
    let since = Instant::now();
    let contexts = Context::all();
    let is_busy = |rank: &Rank| {
        let context = rank.context_among(&contexts);
        context.is_some_and(|context| context.run(|current| rank.collectives.poll(current)) == Ok(false))
    };
    let mut has_waited = false;
    for rank in ranks {
        // Aborting sooner could hand partial data to a rank in another process, which has not failed yet.
        while is_busy(rank) && since.elapsed() < rank.time_limit().saturating_add(ABORT_DELAY + LONGEST_ABORT) {
            has_waited = true;
            std::thread::sleep(Duration::from_millis(1));
        }
    }
    let idle_since = Instant::now();
    for rank in ranks {
        if rank.check().is_err() {
            rank.wait_for_the_abort((ABORT_DELAY + LONGEST_ABORT).saturating_sub(idle_since.elapsed()));
        }
        rank.collectives.spoil(&Error::ShutDown);
        let _ = rank.stop_the_watcher();
    }
    has_waited
}
