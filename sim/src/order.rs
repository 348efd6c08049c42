//! Finds accesses that nothing orders.
//!
//! Every queued operation has a serial number. It comes after another one if its stream does, through
//! events, or if the host had seen the other finish before this one was queued. The verdict on two
//! accesses thus depends on what the program asked for, and not on which of them happened to run first.

use crate::ffi::{Address, StreamHandle};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

pub(crate) type Serial = u64;

/// For each stream, the last of its operations that comes before some moment.
pub(crate) type Clock = BTreeMap<StreamHandle, Serial>;

/// Set when the host sees an operation finish, to the serial of the last one that was queued by then.
pub(crate) type SeenAt = OnceLock<Serial>;

/// An operation's place among all others.
#[derive(Clone)]
pub(crate) struct Position {
    pub stream: StreamHandle,
    pub serial: Serial,
    /// The work that its stream comes after. It is empty for an operation that touches no memory.
    pub after: Clock,
    pub seen_at: Arc<SeenAt>,
}

impl Position {
    fn follows(&self, access: &Access) -> bool {
        access.was_seen_before(self.serial) || self.after.get(&access.stream).is_some_and(|&last| last >= access.serial)
    }
}

#[derive(Clone)]
pub(crate) struct Access {
    range: Range<Address>,
    write: bool,
    stream: StreamHandle,
    serial: Serial,
    seen_at: Arc<SeenAt>,
    what: Arc<str>,
}

impl Access {
    pub fn new(at: &Position, what: &Arc<str>, address: Address, len: usize, write: bool) -> Self {
        let range = address..address + len as Address;
        Self { range, write, stream: at.stream, serial: at.serial, seen_at: at.seen_at.clone(), what: what.clone() }
    }

    pub fn describe(&self) -> String {
        let verb = if self.write { "write" } else { "read" };
        format!("a {verb} by {} on stream {:#x}", self.what, self.stream.0)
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
