//! The threads that finish the releases which a drop could not make at once.
//!
//! Jobs are sorted into lanes, and each lane that has jobs has a thread to itself. So a job that waits
//! in the driver delays only those that would wait for the same kernels.

use crate::error::{ContextId, Error, Result, hook};
use crate::sync::{Condvar, Lock, MutexGuard};
use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::PoisonError;
use std::time::{Duration, Instant};

/// The pause between two tries of a job doubles from the first of these to the second.
const SHORTEST_PAUSE: Duration = Duration::from_micros(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(5);
/// In a long lane the pauses grow by this for each job, so that polling does not take a whole core.
const PAUSE_FOR_EACH_JOB: Duration = Duration::from_micros(20);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Lane {
    /// Releases in a context that ask whether work is done, and never wait for it.
    Polling(ContextId),
    /// Releases in a context that wait in the driver.
    Blocking(ContextId),
    /// Calls of the drop hook for the other lanes' failures. The hook is user code, and may wait for those lanes.
    Hook,
    /// Jobs that watch a resource. They are no releases, so nothing waits for them.
    #[cfg(feature = "nccl")]
    Watch(usize),
}

/// Names a job. Tickets are ordered by the user's drop that the job stems from.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Ticket {
    /// The number of the job that the user's drop made. The jobs that this one leads to inherit it.
    origin: u64,
    number: u64,
}

struct Job {
    /// Says whether the job has ended.
    try_once: Box<dyn FnMut() -> bool + Send>,
    pause: Duration,
}

#[derive(Default)]
struct LaneState {
    /// By the time of their next try.
    jobs: BTreeMap<(Instant, Ticket), Job>,
    has_thread: bool,
}

struct Queue {
    /// The lanes that have a job, queued or running.
    lanes: BTreeMap<Lane, LaneState>,
    unfinished_releases: BTreeSet<Ticket>,
    unfinished_hook_calls: BTreeSet<Ticket>,
    next_number: u64,
    /// Threads never end, since that runs driver code which the exit could not wait for.
    threads: usize,
}

static QUEUE: Lock<Queue> = Lock::new(Queue {
    lanes: BTreeMap::new(),
    unfinished_releases: BTreeSet::new(),
    unfinished_hook_calls: BTreeSet::new(),
    next_number: 1,
    threads: 0,
});
static JOB_ADDED: Condvar = Condvar::new();
static JOB_FINISHED: Condvar = Condvar::new();

thread_local! {
    /// On one of our threads, the job that it is running.
    static RUNNING: Cell<Option<Ticket>> = const { Cell::new(None) };
    /// On one of our threads, the lane that it serves.
    static LANE: Cell<Option<Lane>> = const { Cell::new(None) };
}

/// Whether a release on this thread comes at a time that the user does not choose. The hook's drops are the user's.
pub(crate) fn is_in_background() -> bool {
    LANE.get().is_some_and(|lane| lane != Lane::Hook)
}

impl Queue {
    fn take_number(&mut self) -> u64 {
        self.next_number += 1;
        self.next_number - 1
    }

    fn unfinished(&mut self, lane: Lane) -> Option<&mut BTreeSet<Ticket>> {
        match lane {
            Lane::Polling(_) | Lane::Blocking(_) => Some(&mut self.unfinished_releases),
            Lane::Hook => Some(&mut self.unfinished_hook_calls),
            #[cfg(feature = "nccl")]
            Lane::Watch(_) => None,
        }
    }

    fn start_missing_threads(&mut self) -> Result<()> {
        while self.threads < self.lanes.len() {
            let thread = std::thread::Builder::new().name("cuscope-release".to_owned());
            thread.spawn(serve_lanes).map_err(|error| Error::Thread { reason: error.to_string() })?;
            self.threads += 1;
        }
        Ok(())
    }
}

/// Has a background thread call `try_once` until it says that it has ended.
///
/// # Errors
/// If the lane's thread could not be started. The job stays queued, and the next one, or
/// `finish_releases`, tries to start the thread again.
pub(super) fn add(lane: Lane, try_once: impl FnMut() -> bool + Send + 'static) -> Result<()> {
    let mut queue = QUEUE.lock()?;
    let number = queue.take_number();
    let ticket = Ticket { origin: RUNNING.get().map_or(number, |parent| parent.origin), number };
    queue.unfinished(lane).map(|tickets| tickets.insert(ticket));
    let job = Job { try_once: Box::new(try_once), pause: SHORTEST_PAUSE };
    queue.lanes.entry(lane).or_default().jobs.insert((Instant::now(), ticket), job);
    JOB_ADDED.notify_all();
    queue.start_missing_threads()
}

/// Has a thread call `look` until it says that it has ended. The job may block those with the same `key`.
#[cfg(feature = "nccl")]
pub(crate) fn watch(key: usize, look: impl FnMut() -> bool + Send + 'static) -> Result<()> {
    add(Lane::Watch(key), look)
}

/// Runs work that takes handles from weak references, and so may turn out to hold a resource's last one.
///
/// The user may have dropped that resource at any time, so every `finish_releases` waits for this work,
/// and for the releases that it leads to.
pub(crate) fn while_holding_hidden_handles<T>(work: impl FnOnce() -> T) -> Result<T> {
    let ticket = {
        let mut queue = QUEUE.lock()?;
        let ticket = Ticket { origin: 0, number: queue.take_number() };
        queue.unfinished_releases.insert(ticket);
        ticket
    };
    let outer = RUNNING.replace(Some(ticket));
    // The hook is told afterwards, or its `finish_releases` would wait for this very work.
    let (value, failures) = hook::hold_back(work);
    RUNNING.set(outer);
    QUEUE.lock()?.unfinished_releases.remove(&ticket);
    JOB_FINISHED.notify_all();
    failures.into_iter().for_each(|failure| hook::report(failure.resource, failure.context, failure.error));
    Ok(value)
}

fn serve_lanes() -> Result<()> {
    let mut queue = QUEUE.lock()?;
    loop {
        queue = match queue.lanes.iter_mut().find(|(_, state)| !state.has_thread) {
            Some((&lane, state)) => {
                state.has_thread = true;
                LANE.set(Some(lane));
                serve_until_empty(lane, queue)?
            }
            None => JOB_ADDED.wait(queue).unwrap_or_else(PoisonError::into_inner),
        };
    }
}

fn serve_until_empty(lane: Lane, mut queue: MutexGuard<'static, Queue>) -> Result<MutexGuard<'static, Queue>> {
    while let Some(next) = queue.lanes.get_mut(&lane).and_then(|state| state.jobs.first_entry()) {
        let (due, ticket) = *next.key();
        let early_by = due.saturating_duration_since(Instant::now());
        if !early_by.is_zero() {
            queue = JOB_ADDED.wait_timeout(queue, early_by).unwrap_or_else(PoisonError::into_inner).0;
            continue;
        }
        let job = next.remove();
        drop(queue);
        let unfinished = try_job(ticket, job);
        queue = QUEUE.lock()?;
        if let Some(mut job) = unfinished {
            let jobs = &mut queue.lanes.entry(lane).or_default().jobs;
            job.pause = (2 * job.pause).min(LONGEST_PAUSE + PAUSE_FOR_EACH_JOB * jobs.len() as u32);
            jobs.insert((Instant::now() + job.pause, ticket), job);
        } else {
            queue.unfinished(lane).map(|tickets| tickets.remove(&ticket));
            JOB_FINISHED.notify_all();
        }
    }
    queue.lanes.remove(&lane);
    Ok(queue)
}

/// Tries a job once, and gives it back unless it has ended.
fn try_job(ticket: Ticket, mut job: Job) -> Option<Job> {
    RUNNING.set(Some(ticket));
    // A job that has ended is dropped in here, since what it owns may have releases of its own.
    let (unfinished, mut failures) = hook::hold_back(move || {
        let has_ended = (job.try_once)();
        if has_ended { None } else { Some(job) }
    });
    if !failures.is_empty() {
        // Without a thread of its own, the call is made when another lane's thread is free.
        let _ = add(Lane::Hook, move || {
            hook::deliver(std::mem::take(&mut failures));
            true
        });
    }
    unfinished
}

/// Waits until the releases of all earlier drops are finished, and says whether they were before the
/// timeout. It waits for what those drops lead to as well, but not for drops that come later.
///
/// Few programs need this. Call it before destroying a context, stream or allocation that cuscope
/// has borrowed, or before measuring free memory. A release that waits for a graph capture cannot
/// finish until the capture ends.
#[must_use = "`false` means that some release is still waiting"]
pub fn finish_releases(timeout: Duration) -> bool {
    let (start, is_in_hook) = (Instant::now(), hook::is_holding_back());
    // A forked child has no releases.
    let Ok(mut queue) = QUEUE.lock() else { return true };
    let first_later_drop = queue.next_number;
    let has_earlier = |tickets: &BTreeSet<Ticket>| tickets.first().is_some_and(|first| first.origin < first_later_drop);
    // A hook that waited for calls of the hook would wait for itself.
    while has_earlier(&queue.unfinished_releases) || (!is_in_hook && has_earlier(&queue.unfinished_hook_calls)) {
        // If this fails, the next round tries again.
        let _ = queue.start_missing_threads();
        let left = timeout.saturating_sub(start.elapsed());
        if left.is_zero() {
            return false;
        }
        queue = JOB_FINISHED.wait_timeout(queue, left.min(LONGEST_PAUSE)).unwrap_or_else(PoisonError::into_inner).0;
    }
    true
}
