//! Keeps an unfinished collective from hanging the exit.
//!
//! NCCL's exit handler unloads its kernels, and that waits for the running ones. Ours comes first. By then no other thread
//! can queue work, so it lets the watchers see each collective to its end, and then stops them.

use super::failure::{self, ABORT_DELAY};
use super::rank::Rank;
use crate::context::Context;
use crate::driver::wait_for_passes;
use crate::error::Error;
use std::time::{Duration, Instant};

/// The time limit of a group that is all in this process, where no rank will call any more.
const LIMIT_WITH_NO_CALLERS: Duration = Duration::from_secs(2);
/// An abort takes half a second, but does not return while a graph has the communicator's work.
const LONGEST_ABORT: Duration = Duration::from_secs(2);

pub(super) fn end_collectives() {
    let (Ok(ranks), since) = (failure::ranks(), Instant::now()) else { return };
    for rank in ranks.iter().filter(|rank| rank.has_peers_in_this_process()) {
        rank.set_time_limit(rank.time_limit().min(LIMIT_WITH_NO_CALLERS));
    }
    let contexts = Context::all();
    let is_busy = |rank: &Rank| {
        let context = rank.context_among(&contexts);
        context.is_some_and(|context| context.run(|current| rank.collectives.poll(current)) == Ok(false))
    };
    let mut has_waited = false;
    for rank in &ranks {
        // Aborting sooner could hand partial data to a rank in another process, which has not failed yet.
        while is_busy(rank) && since.elapsed() < rank.time_limit().saturating_add(ABORT_DELAY + LONGEST_ABORT) {
            has_waited = true;
            std::thread::sleep(Duration::from_millis(1));
        }
    }
    let idle_since = Instant::now();
    for rank in &ranks {
        if rank.check().is_err() {
            rank.wait_for_the_abort((ABORT_DELAY + LONGEST_ABORT).saturating_sub(idle_since.elapsed()));
        }
        rank.collectives.spoil(&Error::ShutDown);
        let _ = rank.stop_the_watcher();
    }
    if has_waited {
        // Threads that were waiting for the collectives are on their way out of the driver.
        wait_for_passes();
    }
}
