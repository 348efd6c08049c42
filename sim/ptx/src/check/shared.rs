//! Finds races in a block's shared memory, with a shortcut for tiles.
//!
//! Most reads of shared memory are of a tile that nothing writes until the next barrier, which ends the history. So a
//! plain read far from all writes is only put in a list. The list is entered in the history if a write comes near it.

use super::access::{AccessKind, Effect, Race, WarpAccess};
use super::history::History;
use super::order::BlockOrder;
use crate::lanes::{Lanes, Row};
use crate::program::{Pc, Strength};

/// A longer list is entered anyway, which bounds its memory.
const MAX_LISTED: usize = 1024;

#[derive(Default)]
pub struct SharedHistory {
    history: History,
    listed: Vec<ListedRead>,
    /// All that the list reads, and all that has been written.
    read: Span,
    written: Span,
}

struct ListedRead {
    kind: AccessKind,
    pc: Pc,
    time: u64,
    warp: usize,
    lanes: Lanes,
    is_coalesced: bool,
    size: usize,
    /// Shared addresses differ only in their lower half.
    addresses: [u32; 32],
}

/// From the lowest byte of some accesses to the highest.
#[derive(Clone, Copy)]
struct Span {
    first: u32,
    last: u32,
}

impl Default for Span {
    fn default() -> Self {
        Self { first: u32::MAX, last: 0 }
    }
}

impl Span {
    fn meets(self, other: Self) -> bool {
        self.first <= other.last && other.first <= self.last
    }

    fn include(&mut self, other: Self) {
        *self = Self { first: self.first.min(other.first), last: self.last.max(other.last) };
    }
}

impl SharedHistory {
    pub fn clear(&mut self) {
        self.history.clear();
        self.listed.clear();
        (self.read, self.written) = Default::default();
    }

    /// Like [`History::add`].
    #[inline]
    pub fn add(&mut self, access: &WarpAccess<'_>, order: &BlockOrder) -> Option<Race> {
        let WarpAccess { kind, pc, time, warp, lanes, is_coalesced, size, .. } = *access;
        let addresses: [u32; 32] = std::array::from_fn(|lane| access.addresses[lane] as u32);
        let (first, last) = addresses.iter().fold((u32::MAX, 0), |(first, last), &at| (first.min(at), last.max(at)));
        let span = Span { first, last: last.saturating_add(size as u32 - 1) };
        if self.listed.len() == MAX_LISTED || (kind.writes() && span.meets(self.read)) {
            self.enter_listed(access.addresses[0] & !u64::from(u32::MAX), order);
        }
        if kind.writes() {
            self.written.include(span);
        } else if (kind.effect, kind.strength) == (Effect::Read, Strength::Weak) && !span.meets(self.written) {
            self.read.include(span);
            self.listed.push(ListedRead { kind, pc, time, warp, lanes, is_coalesced, size, addresses });
            return None;
        }
        enter(&mut self.history, access, order)
    }

    fn enter_listed(&mut self, window: u64, order: &BlockOrder) {
        for ListedRead { kind, pc, time, warp, lanes, is_coalesced, size, addresses } in self.listed.drain(..) {
            let addresses: &Row = &addresses.map(|address| window | u64::from(address));
            // No write has come near these, so they make no race.
            enter(
                &mut self.history,
                &WarpAccess { kind, pc, time, warp, lanes, addresses, is_coalesced, size, changes: &[0; 32] },
                order,
            );
        }
        self.read = Span::default();
    }
}

fn enter(history: &mut History, access: &WarpAccess<'_>, order: &BlockOrder) -> Option<Race> {
    if history.is_full() {
        history.clear();
    }
    history.add(access, order)
}
