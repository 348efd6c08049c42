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

use super::{Footprint, Rows};
use cuscope_ptx::Use;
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
    rows: Rows,
    /// For an interpreted kernel, the parts of its one row that it touched. Anything else touches all of its rows.
    footprint: Option<Footprint>,
    how: Use,
    queue: QueueId,
    serial: Serial,
    seen_at: Arc<SeenAt>,
    /// What made it, such as "kernel `add`".
    what: Arc<str>,
}

impl Access {
    pub fn new(at: &Position, what: &Arc<str>, rows: Rows, write: bool) -> Self {
        let (how, seen_at) = (if write { Use::Write } else { Use::Read }, at.seen_at.clone());
        Self { rows, footprint: None, how, queue: at.queue, serial: at.serial, seen_at, what: what.clone() }
    }

    pub fn of_kernel(at: &Position, what: &Arc<str>, how: Use, footprint: Footprint) -> Self {
        let extent = footprint.extent();
        let rows = Rows::line(extent.start, (extent.end - extent.start) as usize);
        Self { footprint: Some(footprint), how, ..Self::new(at, what, rows, false) }
    }

    /// `address` is one of the bytes that it touched.
    pub fn describe(&self, address: u64) -> String {
        let verb = if self.writes() { "write" } else { "read" };
        let from = self.footprint.as_ref().map(|footprint| format!(" (from {})", footprint.describe(address)));
        format!("a {verb} by {} on stream {:#x}{}", self.what, self.queue.0, from.unwrap_or_default())
    }

    /// If one of the two is an interpreted kernel's, what their race has in common with that of its next launch.
    pub fn cause_of_race_with(&self, other: &Self) -> Option<String> {
        let (first, second) = ((&self.what).min(&other.what), (&self.what).max(&other.what));
        (self.footprint.is_some() || other.footprint.is_some()).then(|| format!("{first} and {second}"))
    }

    fn writes(&self) -> bool {
        matches!(self.how, Use::Write | Use::AtomicWrite)
    }

    fn ranges(&self) -> impl Iterator<Item = Range<u64>> {
        let whole_rows = self.footprint.is_none().then(|| self.rows.iter());
        self.footprint.iter().flat_map(Footprint::ranges).cloned().chain(whole_rows.into_iter().flatten())
    }

    /// The first range that it touched which ends after an address.
    fn range_from(&self, address: u64) -> Option<Range<u64>> {
        match &self.footprint {
            Some(footprint) => footprint.part_from(address).map(|part| part.range.clone()),
            None => self.rows.row_from(address),
        }
    }

    /// A byte for which the two would need an order, given that one of them writes.
    fn conflict(&self, other: &Self) -> Option<u64> {
        let overlap = |own: Range<u64>| {
            other
                .range_from(own.start)
                .filter(|theirs| theirs.start < own.end)
                .map(|theirs| theirs.start.max(own.start))
        };
        if [self.how, other.how] == [Use::AtomicWrite; 2] || overlap(self.rows.extent()).is_none() {
            return None;
        }
        let by_hand =
            || self.footprint.as_ref().zip(other.footprint.as_ref()).is_some_and(|(a, b)| a.synchronizes_with(b));
        self.ranges().find_map(overlap).filter(|_| !by_hand())
    }

    /// Whether all that conflicts with the other access conflicts with this one too.
    fn covers(&self, other: &Self) -> bool {
        let holds = |part: Range<u64>| {
            self.range_from(part.start).is_some_and(|own| own.start <= part.start && part.end <= own.end)
        };
        (self.how == Use::Write || self.how == other.how) && other.ranges().all(holds)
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
    /// Adds an access, and returns an earlier one that races with it, and for which byte.
    /// `oldest_unfinished` gives the serial of the first operation that may still touch memory.
    pub fn add(
        &mut self,
        at: &Position,
        new: Access,
        oldest_unfinished: impl FnOnce() -> Serial,
    ) -> Option<(Access, u64)> {
        let reads = if new.writes() { &self.reads[..] } else { &[] };
        let mut unordered = self.writes.iter().chain(reads).filter(|old| !at.follows(old));
        let race = unordered.find_map(|old| old.conflict(&new).map(|address| (old.clone(), address)));

        // Whatever would race with an access that the new one covers and follows also races with the new one.
        let is_superseded = |old: &Access| at.follows(old) && new.covers(old);
        let is_prune_due = self.reads.len() + self.writes.len() > self.prune_at.max(SHORT);
        if new.writes() {
            self.writes.retain(|old| !is_superseded(old));
        }
        // Not at each of many reads, which would make their cost quadratic.
        if new.writes() || is_prune_due || self.reads.len() <= SHORT {
            self.reads.retain(|old| !is_superseded(old));
        }
        if is_prune_due {
            let oldest = oldest_unfinished().min(at.serial);
            self.reads.retain(|old| !old.was_seen_before(oldest));
            self.writes.retain(|old| !old.was_seen_before(oldest));
            self.prune_at = 2 * (self.reads.len() + self.writes.len());
        }

        // A closure that walks an array one element at a time leaves one record, not thousands.
        let list = if new.writes() { &mut self.writes } else { &mut self.reads };
        let continued = |old: &Access| {
            old.rows.continued_by(new.rows).filter(|_| old.serial == new.serial && new.footprint.is_none())
        };
        match list.iter_mut().rev().take(SHORT).find_map(|old| continued(old).map(|rows| (old, rows))) {
            Some((old, rows)) => old.rows = rows,
            None => list.push(new),
        }
        race
    }
}
