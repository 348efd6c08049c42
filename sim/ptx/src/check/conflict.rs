//! Judges one lane's access against the records of one unit of memory, and chooses which record it replaces.
//!
//! The planes of a page come in pairs: plain reads, plain writes, strong reads and strong writes.

use super::access::{AccessKind, Effect};
use super::order::{BlockOrder, Distance};
use super::page::{Page, Record};
use crate::lanes::{Lanes, WARP_SIZE};
use crate::program::{Scope, Strength};

pub const THREAD_BITS: u32 = 10;
/// The two planes of plain writes, and as bits, the planes of all writes.
const PLAIN_WRITES: [usize; 2] = [2, 3];
pub const ALL_WRITES: u16 = 0b1100_1100;
/// The plane of a plain write whose value has been replaced since. No later store can be equal to both.
pub const OVERWRITTEN: usize = 8;

/// What the records of one instruction in one block have in common.
#[derive(Clone, Copy)]
pub struct Stamp {
    pub block: u64,
    pub time: u64,
    pub pc: u32,
    pub kind: AccessKind,
    /// The lanes that took part, in any warp.
    pub lanes: Lanes,
}

/// One lane's access, as it is compared with earlier ones.
pub struct Newcomer<'a> {
    pub stamps: &'a [Stamp],
    pub order: &'a BlockOrder,
    pub kind: AccessKind,
    pub pc: u32,
    pub thread: usize,
    pub is_changing: bool,
}

impl Newcomer<'_> {
    #[inline(always)]
    fn distance(&self, record: Record) -> Distance {
        let Some(stamp) = self.stamps.get(stamp_index(record)) else { return Distance::Ordered };
        self.order.distance(self.thread, stamp.block, thread_of(record), stamp.time, !stamp.kind.writes())
    }

    /// An earlier access to the unit that this one races with.
    #[inline(always)]
    fn find_race(&self, page: &Page, unit: usize) -> Option<Record> {
        let planes = page.planes_in_use & if self.kind.writes() { u16::MAX } else { ALL_WRITES };
        for plane in Lanes(planes.into()).iter() {
            let record = page.get(plane, unit);
            let distance = self.distance(record);
            if distance != Distance::Ordered
                && (plane == OVERWRITTEN || !self.is_harmless(record, distance, page, unit))
            {
                return Some(record);
            }
        }
        None
    }

    /// Whether it is no race with an earlier access, although nothing orders the two.
    fn is_harmless(&self, record: Record, distance: Distance, page: &Page, unit: usize) -> bool {
        let earlier = self.stamps[stamp_index(record)].kind;
        if let Some(scopes) = self.kind.scope().zip(earlier.scope())
            && (distance < Distance::OtherBlock || scopes == (Scope::Device, Scope::Device))
        {
            return true;
        }
        let writes = PLAIN_WRITES.map(|plane| page.get(plane, unit));
        // Whether the first of the plain reads here was made by this instruction of the block.
        let was_read_at = |pc: u32| {
            let read = self.stamps.get(stamp_index(page.get(0, unit)));
            distance < Distance::OtherBlock && read.is_some_and(|read| read.pc == pc)
        };
        match (earlier.effect, self.kind.effect) {
            (Effect::Read, Effect::WriteByOwner) if distance < Distance::OtherBlock && page.get(1, unit) != 0 => true,
            (Effect::WriteByOwner, Effect::Read) if was_read_at(self.pc) => true,
            // A loop around a compare-and-swap takes its first guess from a plain read.
            (Effect::Read, Effect::CompareAndSwap) | (Effect::CompareAndSwap, Effect::Read) => true,
            (Effect::Write | Effect::WriteByOwner, Effect::Write | Effect::WriteByOwner) => !self.is_changing,
            // Threads store the same value, and each reads it back. Two plain writes are kept only if they are equal.
            (Effect::Read, Effect::Write | Effect::WriteByOwner) => {
                let came_first = |write: Record| stamp_index(write) < stamp_index(record);
                !self.is_changing
                    && writes.into_iter().any(|write| came_first(write) && self.distance(write) != Distance::Ordered)
            }
            (Effect::Write | Effect::WriteByOwner, Effect::Read) => {
                let has_stored_too = |write: Record| match self.distance(write) {
                    Distance::Ordered => true,
                    Distance::SameWarp => self.stamps[stamp_index(write)].lanes.contains(self.thread % WARP_SIZE),
                    _ => false,
                };
                earlier.scope().is_none() && !writes.contains(&0) && writes.into_iter().any(has_stored_too)
            }
            _ => false,
        }
    }

    /// Checks the access to one unit, and records it for that unit or for its whole chunk.
    #[inline(always)]
    pub fn visit<const IS_CHUNK: bool>(&self, page: &mut Page, unit: usize, record: Record) -> Option<Record> {
        let set = |page: &mut Page, plane, record| {
            if IS_CHUNK { page.set_chunk(plane, unit, record) } else { page.set(plane, unit, record) }
        };
        let race = self.find_race(page, unit);
        let first = 2 * usize::from(self.kind.writes()) + 4 * usize::from(self.kind.strength != Strength::Weak);
        if first == PLAIN_WRITES[0] && self.is_changing {
            match page.get(first, unit) {
                0 => {}
                replaced => set(page, OVERWRITTEN, replaced),
            }
            set(page, first, record);
            if page.get(first + 1, unit) != 0 {
                set(page, first + 1, 0);
            }
            return race;
        }
        let to_first = self.distance(page.get(first, unit));
        let is_first_nearer = to_first == Distance::Ordered || to_first < self.distance(page.get(first + 1, unit));
        set(page, if is_first_nearer { first } else { first + 1 }, record);
        race
    }
}

pub fn stamp_index(record: Record) -> usize {
    ((record >> THREAD_BITS) as usize).wrapping_sub(1)
}

pub fn thread_of(record: Record) -> usize {
    record as usize % (1 << THREAD_BITS)
}
