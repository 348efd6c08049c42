//! Finds accesses that nothing orders.
//!
//! The verdict on two accesses depends on what the program asked for, and never on which of them
//! happened to run first. Operations are numbered as they are queued. One comes after another if
//!
//! - they are in one queue, or events chain their queues together, which its vector clock records; or
//! - the host had seen the other finish before this one was queued.
//!
//! ```text
//! serial  the program               its vector clock
//!   1     A: write x                A:1
//!   2     A: record e               A:2
//!   3     B: wait for e             A:2 B:3
//!   4     B: read x                 A:2 B:4      after 1, by its clock
//!   5     C: read x                 C:5          races with 1
//!         the host waits for A                   1 is now "seen at 5"
//!   6     D: read x                 D:6          after 1, since that was seen before 6
//! ```

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

/// An operation's number, among all in the process.
pub(crate) type Serial = u64;

/// Names a sequence of operations: a stream, by its handle, or one branch of a graph's replay.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct QueueId(pub usize);

/// A moment in the program: for each queue, the last of its operations that comes before that moment.
#[derive(Clone, Default)]
pub(crate) struct VectorClock(BTreeMap<QueueId, Serial>);

impl VectorClock {
    /// Moves this moment on to come after the other one too.
    pub fn join(&mut self, other: &Self) {
        other.iter().for_each(|(queue, serial)| self.include(queue, serial));
    }

    /// Moves this moment on to come after one operation too.
    pub fn include(&mut self, queue: QueueId, serial: Serial) {
        let last = self.0.entry(queue).or_default();
        *last = serial.max(*last);
    }

    pub fn iter(&self) -> impl Iterator<Item = (QueueId, Serial)> {
        self.0.iter().map(|(&queue, &serial)| (queue, serial))
    }

    pub fn retain(&mut self, keep: impl Fn(QueueId, Serial) -> bool) {
        self.0.retain(|&queue, &mut serial| keep(queue, serial));
    }

    fn comes_after(&self, queue: QueueId, serial: Serial) -> bool {
        self.0.get(&queue).is_some_and(|&last| last >= serial)
    }
}

/// Set when the host sees an operation finish, to the serial of the last one that was queued by then.
pub(crate) type SeenAt = OnceLock<Serial>;

/// An operation's place among all others.
#[derive(Clone)]
pub(crate) struct Position {
    pub queue: QueueId,
    pub serial: Serial,
    /// What it comes after, itself included. It is empty for an operation that touches no memory.
    pub clock: VectorClock,
    pub seen_at: Arc<SeenAt>,
}

impl Position {
    fn follows(&self, access: &Access) -> bool {
        access.was_seen_before(self.serial) || self.clock.comes_after(access.queue, access.serial)
    }
}

/// One read or write of a range of addresses.
#[derive(Clone)]
pub(crate) struct Access {
    range: Range<u64>,
    write: bool,
    queue: QueueId,
    serial: Serial,
    seen_at: Arc<SeenAt>,
    /// What made it, such as "kernel `add`".
    what: Arc<str>,
}

impl Access {
    pub fn new(at: &Position, what: &Arc<str>, address: u64, len: usize, write: bool) -> Self {
        let range = address..address + len as u64;
        Self { range, write, queue: at.queue, serial: at.serial, seen_at: at.seen_at.clone(), what: what.clone() }
    }

    pub fn describe(&self) -> String {
        let verb = if self.write { "write" } else { "read" };
        format!("a {verb} by {} on stream {:#x}", self.what, self.queue.0)
    }

    fn was_seen_before(&self, serial: Serial) -> bool {
        self.seen_at.get().is_some_and(|&seen_at| seen_at < serial)
    }
}

/// A history of up to this many accesses is tidied at every access.
const SHORT: usize = 32;

/// The accesses to one allocation that a later one could still race with.
#[derive(Default)]
pub(crate) struct History {
    reads: Vec<Access>,
    writes: Vec<Access>,
    /// The length at which a long history is next tidied.
    prune_at: usize,
}

impl History {
    /// Adds an access, and returns an earlier one that races with it. `oldest_unfinished` gives the
    /// serial of the first operation that may still touch memory.
    pub fn add(&mut self, at: &Position, new: Access, oldest_unfinished: impl FnOnce() -> Serial) -> Option<Access> {
        let reads = if new.write { &self.reads[..] } else { &[] };
        let overlaps = |old: &Access| old.range.start < new.range.end && new.range.start < old.range.end;
        let race = self.writes.iter().chain(reads).find(|old| overlaps(old) && !at.follows(old)).cloned();

        // Whatever would race with an access that the new one covers and follows also races with the new one.
        let is_superseded =
            |old: &Access| new.range.start <= old.range.start && old.range.end <= new.range.end && at.follows(old);
        let is_prune_due = self.reads.len() + self.writes.len() > self.prune_at.max(SHORT);
        if new.write {
            self.writes.retain(|old| !is_superseded(old));
        }
        // Not at each of many reads, which would make their cost quadratic.
        if new.write || is_prune_due || self.reads.len() <= SHORT {
            self.reads.retain(|old| !is_superseded(old));
        }
        if is_prune_due {
            let oldest = oldest_unfinished().min(at.serial);
            self.reads.retain(|old| !old.was_seen_before(oldest));
            self.writes.retain(|old| !old.was_seen_before(oldest));
            self.prune_at = 2 * (self.reads.len() + self.writes.len());
        }

        // A kernel that walks an array one element at a time leaves one record, not thousands.
        let list = if new.write { &mut self.writes } else { &mut self.reads };
        let mut recent = list.iter_mut().rev().take(SHORT);
        match recent.find(|old| old.serial == new.serial && old.range.end == new.range.start) {
            Some(old) => old.range.end = new.range.end,
            None => list.push(new),
        }
        race
    }
}
