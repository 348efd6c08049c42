//! Work that is queued, and what the host has seen of its progress.
//!
//! Each stream has a queue, and so has each branch of a graph's replay. An operation goes through four stages:
//!
//! 1. **Waiting**, until the operations before it in its queue, and those that it was told to come after, have finished.
//! 2. **Running.** `execute.rs` does that.
//! 3. **Finished.** Other queues can go on, but the program does not know it yet.
//! 4. **Seen**: the host has learnt that it finished, from a synchronize, a query or a callback.
//!
//! The last two differ because a program may rely only on what it has seen. Say A writes x, the write
//! happens to finish at once, and the host then queues a read of x on B without waiting for A. The data
//! is right, but it is a race. If the host synchronizes A first, the write is seen, and all that is queued
//! from then on comes after it.
//!
//! A queue is removed once all its operations are finished and seen, so memory does not grow with the number
//! of streams that ever were. A missing queue thus counts as finished and seen. If its stream is destroyed,
//! only the operations that touch memory have to be seen: the host will seldom ask about the others.
//!
//! Events measure a simulated time. An operation starts when it was queued or when the last one that it waits for ended,
//! and takes as long as it really does, unless it is an interpreted kernel, which counts its own time. So two kernels
//! overlap as on a GPU, however many cores the host has to run them.

use super::handle::ContextInstance;
use super::memory::MemoryKind;
use super::work::Work;
use crate::check::{Position, QueueId, SeenAt, Serial, VectorClock};
use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

pub(super) struct Operation {
    pub position: Position,
    /// Its queue's owner, for the worker that has only the operation.
    pub owner: ContextInstance,
    pub work: Work,
    /// For a host callback, all the work that comes before it. That work counts as seen when the callback runs.
    pub seen_when_called: VectorClock,
    /// The simulated time of its start. While it waits, that of its queueing.
    pub start: Instant,
    /// For each operation that has to finish before it can start, where the time of that will be noted.
    awaited_ends: Vec<Arc<OnceLock<Instant>>>,
}

struct Queue {
    owner: ContextInstance,
    waiting: VecDeque<Operation>,
    /// The operation that a worker thread has.
    running: Option<(Serial, Work)>,
    /// The real time at which its last operation started, and the simulated time at which the last finished one ended.
    really_started: Instant,
    ended: Instant,
    /// For its unfinished operations that others wait for, where their ends are to be noted.
    awaited: BTreeMap<Serial, Arc<OnceLock<Instant>>>,
    /// What the next operation will come after, this queue's last one included.
    clock: VectorClock,
    last_queued: Serial,
    last_finished: Serial,
    last_seen: Serial,
    /// The last operation that touches memory, frees aside.
    last_access: Serial,
    /// Those of such operations that are not seen yet, each with the cell in which the race check looks for
    /// when it was. The cell is gone if that check has forgotten the operation.
    unseen_accesses: VecDeque<(Serial, Weak<SeenAt>)>,
    /// Its stream is destroyed, or it is a branch of a graph, so the host will not ask about it.
    is_closed: bool,
}

impl Queue {
    /// A stream's queue may have existed before, and events may still name its old operations. Starting the
    /// marks at `now` keeps those finished and seen.
    fn new(owner: ContextInstance, now: Serial) -> Self {
        Self {
            owner,
            waiting: VecDeque::new(),
            running: None,
            really_started: Instant::now(),
            ended: Instant::now(),
            awaited: BTreeMap::new(),
            clock: VectorClock::default(),
            last_queued: now,
            last_finished: now,
            last_seen: now,
            last_access: now,
            unseen_accesses: VecDeque::new(),
            is_closed: false,
        }
    }

    fn note_access(&mut self, position: &Position) {
        self.last_access = position.serial;
        if self.unseen_accesses.len() == self.unseen_accesses.capacity() {
            self.unseen_accesses.retain(|(_, seen_at)| seen_at.strong_count() > 0);
            // Room for as many again keeps the cost of these sweeps linear.
            self.unseen_accesses.reserve(self.unseen_accesses.len());
        }
        self.unseen_accesses.push_back((position.serial, Arc::downgrade(&position.seen_at)));
    }

    fn is_needed(&self) -> bool {
        let must_be_seen = if self.is_closed { self.last_access } else { self.last_queued };
        self.last_finished < self.last_queued || self.last_seen < must_be_seen
    }
}

#[derive(Default)]
pub(super) struct Queues {
    queues: BTreeMap<QueueId, Queue>,
    last_serial: Serial,
    /// How far the simulated time is ahead of the real one, so that nothing that the host has seen lies in the future.
    lead: Duration,
}

impl Queues {
    /// Adds an operation that comes after the queue's others, and after `waits_for`.
    pub fn push(&mut self, id: QueueId, owner: ContextInstance, work: Work, waits_for: VectorClock) {
        let mut clock = self.end_of(id);
        clock.join(&waits_for);
        // What the host has seen needs no entry: the race check orders this after it by its `SeenAt`. So
        // clocks name only the queues that are busy, and stay small.
        clock.retain(|other, serial| self.queues.get(&other).is_some_and(|queue| queue.last_seen < serial));
        let seen_when_called = if work.is_callback() { clock.clone() } else { VectorClock::default() };

        let (mut start, mut awaited_ends) = (Instant::now() + self.lead, Vec::new());
        for (other, serial) in waits_for.iter() {
            match self.queues.get_mut(&other) {
                Some(queue) if queue.last_finished < serial => {
                    awaited_ends.push(queue.awaited.entry(serial).or_default().clone())
                }
                Some(queue) => start = start.max(queue.ended),
                None => {}
            }
        }

        let queue = self.queues.entry(id).or_insert_with(|| Queue::new(owner, self.last_serial));
        self.last_serial += 1;
        clock.include(id, self.last_serial);
        let clock_for_race_check = if work.touches_memory() { clock.clone() } else { VectorClock::default() };
        let position =
            Position { queue: id, serial: self.last_serial, clock: clock_for_race_check, seen_at: Arc::default() };
        // A free takes the memory and its record of accesses away, unless it is a graph's. A later access is reported
        // as a use after free.
        if work.touches_memory() && !matches!(work, Work::Free(_, kind) if kind != MemoryKind::Graph) {
            queue.note_access(&position);
        }
        queue.clock = clock;
        queue.last_queued = self.last_serial;
        queue.waiting.push_back(Operation { position, owner, work, seen_when_called, start, awaited_ends });
    }

    /// Takes a queue's next operation, if that can run now. It counts as running until `finish`.
    pub fn start_next(&mut self, id: QueueId) -> Option<Operation> {
        let queue = self.queues.get_mut(&id).filter(|queue| queue.running.is_none())?;
        let next = queue.waiting.front_mut()?;
        while let Some(end) = next.awaited_ends.last() {
            next.start = next.start.max(*end.get()?);
            next.awaited_ends.pop();
        }
        next.start = next.start.max(queue.ended);
        let operation = queue.waiting.pop_front()?;
        queue.really_started = Instant::now();
        queue.running = Some((operation.position.serial, operation.work.clone()));
        Some(operation)
    }

    /// `duration` is given for work that has counted its own time.
    pub fn finish(&mut self, operation: &Operation, duration: Option<Duration>) {
        if let Some(queue) = self.queues.get_mut(&operation.position.queue) {
            queue.ended = operation.start + duration.unwrap_or_else(|| queue.really_started.elapsed());
            if let Some(end) = queue.awaited.remove(&operation.position.serial) {
                let _ = end.set(queue.ended);
            }
            queue.running = None;
            queue.last_finished = operation.position.serial;
        }
        self.remove_unless_needed(operation.position.queue);
    }

    /// Notes that the host has seen a moment pass, which orders all later calls after it.
    pub fn mark_seen(&mut self, moment: &VectorClock) {
        for (id, serial) in moment.iter() {
            let Some(queue) = self.queues.get_mut(&id) else { continue };
            queue.last_seen = queue.last_seen.max(serial);
            self.lead = self.lead.max(queue.ended.saturating_duration_since(Instant::now()));
            let newly_seen = queue.unseen_accesses.partition_point(|(access, _)| *access <= serial);
            for seen_at in queue.unseen_accesses.drain(..newly_seen).filter_map(|(_, seen_at)| seen_at.upgrade()) {
                // Operations with a higher serial than this are queued from now on, and so come after it.
                let _ = seen_at.set(self.last_serial);
            }
            self.remove_unless_needed(id);
        }
    }

    /// Notes that the host will not ask about a queue. What is there runs on.
    pub fn close(&mut self, id: QueueId) {
        self.queues.entry(id).and_modify(|queue| queue.is_closed = true);
        self.remove_unless_needed(id);
    }

    fn remove_unless_needed(&mut self, id: QueueId) {
        if self.queues.get(&id).is_some_and(|queue| !queue.is_needed()) {
            self.queues.remove(&id);
        }
    }

    pub fn last_serial(&self) -> Serial {
        self.last_serial
    }

    /// Whether a queue has work that is unfinished or unseen.
    pub fn has_work(&self, id: QueueId) -> bool {
        self.queues.contains_key(&id)
    }

    /// The moment at which all that a queue has now is finished.
    pub fn end_of(&self, id: QueueId) -> VectorClock {
        self.queues.get(&id).map(|queue| queue.clock.clone()).unwrap_or_default()
    }

    /// The same for all the queues whose owner passes `filter`, closed ones included.
    pub fn end_of_all(&self, filter: impl Fn(ContextInstance) -> bool) -> VectorClock {
        let mut moment = VectorClock::default();
        self.queues.values().filter(|queue| filter(queue.owner)).for_each(|queue| moment.join(&queue.clock));
        moment
    }

    pub fn has_finished(&self, moment: &VectorClock) -> bool {
        moment.iter().all(|(id, serial)| self.queues.get(&id).is_none_or(|queue| queue.last_finished >= serial))
    }

    pub fn was_seen(&self, id: QueueId, serial: Serial) -> bool {
        self.queues.get(&id).is_none_or(|queue| queue.last_seen >= serial)
    }

    pub fn with_waiting_work(&self) -> Vec<QueueId> {
        self.queues.iter().filter(|(_, queue)| !queue.waiting.is_empty()).map(|(&id, _)| id).collect()
    }

    /// The work that worker threads have, with its contexts.
    pub fn running(&self) -> impl Iterator<Item = (ContextInstance, &Work)> {
        self.queues.values().filter_map(|queue| Some((queue.owner, &queue.running.as_ref()?.1)))
    }

    /// The operations that are running or waiting.
    pub fn unfinished(&self) -> impl Iterator<Item = (Serial, &Work)> {
        self.queues.values().flat_map(|queue| {
            let running = queue.running.iter().map(|(serial, work)| (*serial, work));
            running.chain(queue.waiting.iter().map(|operation| (operation.position.serial, &operation.work)))
        })
    }
}
