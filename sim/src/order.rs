//! Finds accesses that nothing orders.
//!
//! Every queued operation has a serial number. When it is queued it also notes, for each other
//! stream with work that the host has not seen finish, how much of that work it is ordered after.
//! The verdict on two accesses thus depends on what the program asked for, and not on which of them
//! happened to run first.

use crate::ffi::{Address, StreamHandle};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

pub(crate) type Serial = u64;

/// For each stream, the last of its operations that comes before some moment.
pub(crate) type Clock = BTreeMap<StreamHandle, Serial>;

/// An operation's place among all others.
#[derive(Clone)]
pub(crate) struct Position {
    pub stream: StreamHandle,
    pub serial: Serial,
    /// The streams with earlier operations that may run beside this one: those after the serial.
    pub beside: Vec<(StreamHandle, Serial)>,
}

impl Position {
    fn follows(&self, access: &Access) -> bool {
        let beside = |&(stream, after): &(StreamHandle, Serial)| stream == access.stream && access.serial > after;
        access.serial <= self.serial && !self.beside.iter().any(beside)
    }
}

#[derive(Clone)]
pub(crate) struct Access {
    range: Range<Address>,
    write: bool,
    stream: StreamHandle,
    serial: Serial,
    what: Arc<str>,
}

impl Access {
    pub fn new(at: &Position, what: &Arc<str>, address: Address, len: usize, write: bool) -> Self {
        let range = address..address + len as Address;
        Self { range, write, stream: at.stream, serial: at.serial, what: what.clone() }
    }

    pub fn describe(&self) -> String {
        let verb = if self.write { "write" } else { "read" };
        format!("a {verb} by {} on stream {:#x}", self.what, self.stream.0)
    }
}

/// The accesses to one allocation that a later one could still race with.
#[derive(Default)]
pub(crate) struct History {
    accesses: Vec<Access>,
    prune_at: usize,
}

impl History {
    /// Adds an access, and returns an earlier one that races with it.
    pub fn add(&mut self, at: &Position, new: Access) -> Option<Access> {
        let race = self.accesses.iter().find(|old| {
            let overlap = old.range.start < new.range.end && new.range.start < old.range.end;
            overlap && (old.write || new.write) && !at.follows(old)
        });
        let race = race.cloned();
        self.accesses.retain(|old| {
            let covered = new.range.start <= old.range.start && old.range.end <= new.range.end;
            !(covered && (new.write || !old.write) && at.follows(old))
        });
        // A kernel that walks an array one element at a time leaves one record, not thousands.
        let continued =
            |old: &&mut Access| old.serial == new.serial && old.write == new.write && old.range.end == new.range.start;
        match self.accesses.iter_mut().find(continued) {
            Some(old) => old.range.end = new.range.end,
            None => self.accesses.push(new),
        }
        race
    }

    /// Once the history has grown, forgets the accesses that `settled` says all later work follows.
    pub fn prune(&mut self, settled: impl Fn(StreamHandle, Serial) -> bool) {
        if self.accesses.len() > self.prune_at.max(32) {
            self.accesses.retain(|access| !settled(access.stream, access.serial));
            self.prune_at = 2 * self.accesses.len();
        }
    }
}
