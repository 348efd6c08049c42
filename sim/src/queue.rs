//! Streams as queues of work, and what the host has seen of their progress.
//!
//! Copies and fills run as soon as their turn comes, on whichever thread brings that about. Kernels
//! and host callbacks run on worker threads, so a slow one keeps its stream busy.

use crate::api::work::Work;
use crate::ffi::StreamHandle;
use crate::order::{Clock, Position, SeenAt, Serial};
use crate::state::{self, Life, PROGRESS, State};
use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Condvar, PoisonError, Weak};

pub(crate) struct Operation {
    pub position: Position,
    pub owner: Life,
    pub work: Work,
    /// Operations of other streams that must finish first.
    after: Vec<(StreamHandle, Serial)>,
    /// For a host callback, the work that the host sees finished when it is called.
    proves: Clock,
}

/// A stream with work that the host has not seen finish. Other streams have no queue.
struct Queue {
    owner: Life,
    waiting: VecDeque<Operation>,
    /// The operation that a worker has.
    running: Option<(Position, Work)>,
    /// What the next operation comes after, the stream's own last one included.
    clock: Clock,
    finished: Serial,
    seen: Serial,
    /// The operations after `seen` that touch memory, for as long as a history remembers them.
    unseen: VecDeque<(Serial, Weak<SeenAt>)>,
    last_access: Serial,
    destroyed: bool,
}

#[derive(Default)]
pub(crate) struct Queues {
    streams: BTreeMap<StreamHandle, Queue>,
    serial: Serial,
    for_workers: VecDeque<Operation>,
    idle_workers: usize,
}

static WORK_FOR_WORKERS: Condvar = Condvar::new();

impl Queues {
    /// The moment at which all that is queued on the stream has finished.
    pub fn end_of(&self, stream: StreamHandle) -> Clock {
        self.streams.get(&stream).map(|queue| queue.clock.clone()).unwrap_or_default()
    }

    /// The same for all the streams whose owner passes `filter`, destroyed ones included.
    pub fn end_of_all(&self, filter: impl Fn(Life) -> bool) -> Clock {
        let mut clock = Clock::new();
        self.streams.values().filter(|queue| filter(queue.owner)).for_each(|queue| join(&mut clock, &queue.clock));
        clock
    }

    fn has_finished(&self, stream: StreamHandle, serial: Serial) -> bool {
        self.streams.get(&stream).is_none_or(|queue| queue.finished >= serial)
    }

    pub fn has_reached(&self, moment: &Clock) -> bool {
        moment.iter().all(|(&stream, &serial)| self.has_finished(stream, serial))
    }

    /// Notes that the host has seen the moment pass, which orders all later calls after it.
    pub fn observe(&mut self, moment: &Clock) {
        for (stream, &serial) in moment {
            let Some(queue) = self.streams.get_mut(stream) else { continue };
            queue.seen = queue.seen.max(serial);
            let newly_seen = queue.unseen.partition_point(|(operation, _)| *operation <= serial);
            for seen_at in queue.unseen.drain(..newly_seen).filter_map(|(_, seen_at)| seen_at.upgrade()) {
                seen_at.get_or_init(|| self.serial);
            }
            self.forget_if_idle(*stream);
        }
    }

    pub fn destroy(&mut self, stream: StreamHandle) {
        self.streams.entry(stream).and_modify(|queue| queue.destroyed = true);
        self.forget_if_idle(stream);
    }

    /// Nobody can ask about a destroyed stream, so its last frees and callbacks need not be seen.
    fn forget_if_idle(&mut self, stream: StreamHandle) {
        let Some(queue) = self.streams.get(&stream) else { return };
        let last = queue.clock[&stream];
        if queue.finished >= last && queue.seen >= if queue.destroyed { queue.last_access } else { last } {
            self.streams.remove(&stream);
        }
    }

    pub fn unfinished(&self) -> impl Iterator<Item = (&Position, &Work)> {
        self.streams.values().flat_map(|queue| {
            let running = queue.running.iter().map(|(position, work)| (position, work));
            running.chain(queue.waiting.iter().map(|operation| (&operation.position, &operation.work)))
        })
    }

    /// The serial of the first operation that has not finished.
    pub fn oldest_unfinished(&self) -> Serial {
        self.unfinished().map(|(position, _)| position.serial).min().unwrap_or(Serial::MAX)
    }

    fn push(&mut self, stream: StreamHandle, owner: Life, work: Work, after: &Clock) {
        let before = self.serial;
        self.serial += 1;
        let mut clock = self.end_of(stream);
        join(&mut clock, after);
        clock.retain(|other, serial| self.streams.get(other).is_some_and(|queue| queue.seen < *serial));
        let is_callback = matches!(work, Work::HostFunction(..) | Work::Callback(..));
        let proves = if is_callback { clock.clone() } else { Clock::new() };
        clock.insert(stream, self.serial);
        let touches_memory = matches!(work, Work::Allocate(..) | Work::Free(..) | Work::Copy { .. } | Work::Kernel(_));
        let follows = if touches_memory { clock.clone() } else { Clock::new() };
        let position = Position { stream, serial: self.serial, after: follows, seen_at: Arc::default() };
        let queue = self.streams.entry(stream).or_insert_with(|| Queue {
            owner,
            waiting: VecDeque::new(),
            running: None,
            clock: Clock::new(),
            finished: before,
            seen: before,
            unseen: VecDeque::new(),
            last_access: before,
            destroyed: false,
        });
        if matches!(work, Work::Allocate(..) | Work::Copy { .. } | Work::Kernel(_)) {
            queue.last_access = self.serial;
            if queue.unseen.len() == queue.unseen.capacity() {
                queue.unseen.retain(|(_, seen_at)| seen_at.strong_count() > 0);
                queue.unseen.reserve(queue.unseen.len());
            }
            queue.unseen.push_back((self.serial, Arc::downgrade(&position.seen_at)));
        }
        queue.clock = clock;
        let after = after.iter().map(|(&stream, &serial)| (stream, serial)).collect();
        queue.waiting.push_back(Operation { position, owner, work, after, proves });
    }

    fn take_ready(&mut self, stream: StreamHandle) -> Option<Operation> {
        let next = self.streams.get(&stream).filter(|queue| queue.running.is_none())?.waiting.front()?;
        if !next.after.iter().all(|&(stream, serial)| self.has_finished(stream, serial)) {
            return None;
        }
        self.streams.get_mut(&stream)?.waiting.pop_front()
    }

    fn finish(&mut self, position: &Position) {
        if let Some(queue) = self.streams.get_mut(&position.stream) {
            queue.running = None;
            queue.finished = position.serial;
        }
        self.forget_if_idle(position.stream);
    }

    fn hand_to_worker(&mut self, operation: Operation) {
        if let Some(queue) = self.streams.get_mut(&operation.position.stream) {
            queue.running = Some((operation.position.clone(), operation.work.clone()));
        }
        self.for_workers.push_back(operation);
        if self.for_workers.len() > self.idle_workers {
            self.idle_workers += 1;
            let worker = std::thread::Builder::new().name("cuscope-sim".to_owned());
            worker.spawn(work_forever).expect("the simulator could not start a worker thread");
        }
        WORK_FOR_WORKERS.notify_one();
    }
}

pub(crate) fn join(clock: &mut Clock, other: &Clock) {
    for (&stream, &serial) in other {
        let known = clock.entry(stream).or_default();
        *known = serial.max(*known);
    }
}

impl State {
    /// Queues work behind what the stream has, and behind `after`.
    pub fn enqueue(&mut self, stream: StreamHandle, owner: Life, work: Work, after: &Clock) {
        self.queues.push(stream, owner, work, after);
        self.advance(stream);
    }

    /// Starts all that is ready on a stream, and says whether there was anything.
    fn advance(&mut self, stream: StreamHandle) -> bool {
        let mut any = false;
        while let Some(operation) = self.queues.take_ready(stream) {
            any = true;
            if operation.work.runs_foreign_code() {
                self.queues.hand_to_worker(operation);
            } else {
                self.run(&operation);
                self.queues.finish(&operation.position);
            }
        }
        any
    }

    fn advance_all(&mut self) {
        loop {
            let streams = self.queues.streams.iter().filter(|(_, queue)| !queue.waiting.is_empty());
            let streams: Vec<_> = streams.map(|(&stream, _)| stream).collect();
            if streams.into_iter().filter(|&stream| self.advance(stream)).count() == 0 {
                return;
            }
        }
    }
}

fn work_forever() {
    let mut state = state::lock();
    loop {
        let Some(operation) = state.queues.for_workers.pop_front() else {
            state = WORK_FOR_WORKERS.wait(state).unwrap_or_else(PoisonError::into_inner);
            continue;
        };
        state.queues.idle_workers -= 1;
        state.queues.observe(&operation.proves);
        let fault = state.devices[operation.owner.device].fault;
        drop(state);
        operation.run_foreign_code(fault);
        state = state::lock();
        state.queues.idle_workers += 1;
        state.queues.finish(&operation.position);
        state.advance_all();
        PROGRESS.notify_all();
    }
}
