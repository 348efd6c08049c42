//! The thread that finishes the releases which a drop could not make at once.

use super::release::{self, Outcome, Patience, Release};
use crate::driver::process;
use crate::error::Error;
use crate::util::lock;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

const SHORTEST_PAUSE: Duration = Duration::from_micros(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(5);

/// Tries a release, and says whether it has ended.
type Job = Box<dyn FnMut() -> bool + Send>;

struct Queue {
    new: Vec<Job>,
    /// The new jobs, and those that the thread has taken and not ended.
    unfinished: usize,
    has_thread: bool,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue { new: Vec::new(), unfinished: 0, has_thread: false });
static NEW_JOB: Condvar = Condvar::new();
static ALL_FINISHED: Condvar = Condvar::new();

#[cold]
pub(super) fn defer<R: Release>(mut resource: R) {
    let context = resource.owner().id;
    let mut queue = lock(&QUEUE);
    queue.unfinished += 1;
    queue.new.push(Box::new(move || match release::attempt(&mut resource, Patience::MayBlock) {
        Outcome::Ended(released) => {
            release::report::<R>(context, released);
            true
        }
        Outcome::Busy | Outcome::Refused => false,
    }));
    if queue.has_thread {
        return NEW_JOB.notify_one();
    }
    // If this fails the job stays queued, and the next one tries again.
    let started = std::thread::Builder::new().name("cuscope-release".to_owned()).spawn(work);
    queue.has_thread = started.is_ok();
    drop(queue);
    release::report::<R>(context, started.map(drop).map_err(|error| Error::Thread { reason: error.to_string() }));
}

/// Polls, and does not wait on a stream, so that one long kernel does not hold up other releases.
fn work() {
    let mut jobs: Vec<Job> = Vec::new();
    let mut pause = SHORTEST_PAUSE;
    loop {
        let queue = NEW_JOB.wait_while(lock(&QUEUE), |queue| queue.unfinished == 0);
        jobs.append(&mut queue.unwrap_or_else(PoisonError::into_inner).new);
        let before = jobs.len();
        // A job is dropped before it is counted as finished, as its drop may defer another.
        jobs.retain_mut(|job| !job());
        let ended = before - jobs.len();
        let mut queue = lock(&QUEUE);
        queue.unfinished -= ended;
        if queue.unfinished == 0 {
            ALL_FINISHED.notify_all();
        }
        drop(queue);
        pause = if ended > 0 { SHORTEST_PAUSE } else { LONGEST_PAUSE.min(2 * pause) };
        if !jobs.is_empty() {
            std::thread::sleep(pause);
        }
    }
}

/// Waits until the releases that drops have handed to the background are finished, and says whether
/// they were before the timeout.
///
/// Few programs need this. Call it before destroying a context, stream or allocation that cuscope
/// has borrowed, or before measuring free memory. A release that waits for a graph capture cannot
/// finish until the capture ends.
#[must_use = "`false` means that some release is still waiting"]
pub fn finish_releases(timeout: Duration) -> bool {
    if process::is_forked() {
        return true;
    }
    let waited = ALL_FINISHED.wait_timeout_while(lock(&QUEUE), timeout, |queue| queue.unfinished > 0);
    waited.unwrap_or_else(PoisonError::into_inner).0.unfinished == 0
}
