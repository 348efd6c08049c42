//! Finds races inside a launch.
//!
//! For each piece of memory it keeps two accesses of each class: plain reads, plain writes, strong reads and strong
//! writes. A new access is compared with those, and then replaces the one of its class that is nearer to it. So the two
//! that stay are as far apart as possible, and a later write cannot be ordered after both merely by being near one.
//!
//! ```text
//! warp 0 lane 0 reads x     keeps (0, 0)
//! warp 0 lane 1 reads x     keeps (0, 0) and (0, 1)
//! warp 1 lane 0 reads x     keeps (0, 0) and (1, 0)
//! warp 1 lane 1 reads x     keeps (0, 0) and (1, 1)
//! warp 1 synchronizes, and its lane 0 writes x: a race with (0, 0)
//! ```

use super::Thread;
use super::order::{BlockOrder, Distance};
use super::page::{PAGE_BYTES, Page, Record};
use crate::lanes::{Lanes, Row, WARP_SIZE};
use crate::program::{Pc, Scope, Strength};
use rustc_hash::FxHashMap;
use std::ops::Range;

const THREAD_BITS: u32 = 10;
const MAX_STAMPS: usize = (1 << (Record::BITS - THREAD_BITS)) - 1;

/// The two planes of plain writes, and as bits, the planes of all writes.
const PLAIN_WRITES: [usize; 2] = [2, 3];
const ALL_WRITES: u16 = 0b1100_1100;
/// The plane of a plain write whose value has been replaced since. No later store can be equal to both.
const OVERWRITTEN: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Effect {
    Read,
    Write,
    /// A store to global memory as Triton makes it. Where a tensor is smaller than the block, several threads load each
    /// element, and all but the one that stores it discard the value. Their loads do not race with that store.
    WriteByOwner,
    /// An atomic other than a compare-and-swap.
    Update,
    CompareAndSwap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AccessKind {
    pub effect: Effect,
    pub strength: Strength,
}

impl AccessKind {
    pub fn writes(self) -> bool {
        self.effect != Effect::Read
    }

    pub fn is_atomic(self) -> bool {
        matches!(self.effect, Effect::Update | Effect::CompareAndSwap)
    }

    /// The threads with whose strong accesses it does not race, or `None` if it is plain.
    pub fn scope(self) -> Option<Scope> {
        match self.strength {
            Strength::Weak => None,
            Strength::Uncached => Some(Scope::Device),
            Strength::Strong(scope) | Strength::Relaxed(scope) => Some(scope),
        }
    }

    pub fn noun(self) -> &'static str {
        match self.effect {
            Effect::Read => "a read",
            Effect::Write | Effect::WriteByOwner => "a write",
            Effect::Update | Effect::CompareAndSwap => "an atomic",
        }
    }

    fn first_plane(self) -> usize {
        2 * usize::from(self.writes()) + 4 * usize::from(self.strength != Strength::Weak)
    }
}

/// One instruction's accesses, by some lanes of one warp. Each is aligned to its size.
pub struct WarpAccess<'a> {
    pub kind: AccessKind,
    pub pc: Pc,
    /// The time of its block.
    pub time: u64,
    pub warp: usize,
    pub lanes: Lanes,
    pub addresses: &'a Row,
    pub size: usize,
    pub changes: &'a Changes,
}

/// For each lane, one bit for each byte that its write changed.
pub type Changes = [u16; WARP_SIZE];

pub struct Race {
    pub lane: usize,
    pub earlier: Thread,
    pub earlier_kind: AccessKind,
}

/// What the records of one instruction in one block have in common.
#[derive(Clone, Copy)]
struct Stamp {
    block: u64,
    time: u64,
    pc: u32,
    kind: AccessKind,
    /// The lanes that took part, in any warp.
    lanes: Lanes,
}

#[derive(Default)]
pub struct History {
    /// A record's stamp number is its index here, plus one.
    stamps: Vec<Stamp>,
    /// The number of each instruction's last stamp.
    last_stamps: FxHashMap<(Pc, AccessKind), u32>,
    pages: Vec<Page>,
    page_indexes: FxHashMap<u64, usize>,
}

/// One lane's access, as it is compared with earlier ones.
struct Newcomer<'a> {
    stamps: &'a [Stamp],
    order: &'a BlockOrder,
    kind: AccessKind,
    pc: u32,
    thread: usize,
    is_changing: bool,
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
    fn visit<const IS_CHUNK: bool>(&self, page: &mut Page, unit: usize, record: Record) -> Option<Record> {
        let set = |page: &mut Page, plane, record| {
            if IS_CHUNK { page.set_chunk(plane, unit, record) } else { page.set(plane, unit, record) }
        };
        let race = self.find_race(page, unit);
        let first = self.kind.first_plane();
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

fn stamp_index(record: Record) -> usize {
    ((record >> THREAD_BITS) as usize).wrapping_sub(1)
}

fn thread_of(record: Record) -> usize {
    record as usize % (1 << THREAD_BITS)
}

impl History {
    /// Whether it must be replaced with an empty one before the next access.
    pub fn is_full(&self) -> bool {
        self.stamps.len() == MAX_STAMPS
    }

    pub fn clear(&mut self) {
        self.stamps.clear();
        self.last_stamps.clear();
        self.pages.clear();
        self.page_indexes.clear();
    }

    /// Records an instruction's accesses, and gives the first race that they make.
    pub fn add(&mut self, access: &WarpAccess<'_>, order: &BlockOrder) -> Option<Race> {
        let first_thread = access.warp * WARP_SIZE;
        let first_record = self.stamp_number(access, order) << THREAD_BITS | first_thread as Record;
        let (lane, record) = match self.add_at_once(access, order, first_record) {
            Some(race) => (0, race?),
            None => self.add_by_lane(access, order, first_record)?,
        };
        Some(Race { lane, earlier: self.thread(record), earlier_kind: self.stamps[stamp_index(record)].kind })
    }

    fn thread(&self, record: Record) -> Thread {
        let Stamp { block, pc, .. } = self.stamps[stamp_index(record)];
        Thread { block, thread: thread_of(record), pc: pc as Pc }
    }

    fn stamp_number(&mut self, access: &WarpAccess<'_>, order: &BlockOrder) -> u32 {
        let number = self.last_stamps.entry((access.pc, access.kind)).or_default();
        let last = self.stamps.get((*number as usize).wrapping_sub(1));
        if last.is_none_or(|stamp| (stamp.block, stamp.time) != (order.block, access.time)) {
            self.stamps.push(Stamp {
                block: order.block,
                time: access.time,
                pc: access.pc as u32,
                kind: access.kind,
                lanes: Lanes::NONE,
            });
            *number = self.stamps.len() as u32;
        }
        let stamp = &mut self.stamps[*number as usize - 1];
        stamp.lanes = stamp.lanes | access.lanes;
        *number
    }

    /// The index of the page that holds an address, with units no larger than `size`.
    #[inline]
    fn page_index(&mut self, address: u64, size: usize) -> usize {
        let unit_shift = size.trailing_zeros();
        let index = self.page_indexes.get(&(address / PAGE_BYTES)).copied().unwrap_or_else(|| {
            self.page_indexes.insert(address / PAGE_BYTES, self.pages.len());
            self.pages.push(Page::new(unit_shift));
            self.pages.len() - 1
        });
        if self.pages[index].unit_shift > unit_shift {
            self.pages[index].split(unit_shift);
        }
        index
    }

    /// Judges a whole warp by its lane 0, if it touches exactly one chunk, in the same way as all before it did.
    /// Gives `None` if that is not so.
    fn add_at_once(&mut self, access: &WarpAccess<'_>, order: &BlockOrder, record: Record) -> Option<Option<Record>> {
        let (start, size) = (access.addresses[0], access.size as u64);
        let strays = |all, (lane, &address): (u64, &u64)| all | address ^ (start + (lane << size.trailing_zeros()));
        let is_consecutive = || (0..).zip(access.addresses).fold(0, strays) == 0;
        if access.lanes != Lanes::ALL || start & (size * WARP_SIZE as u64 - 1) != 0 || !is_consecutive() {
            return None;
        }
        let index = self.page_index(start, access.size);
        let page = &mut self.pages[index];
        let unit = (start % PAGE_BYTES) as usize >> page.unit_shift;
        if 1 << page.unit_shift != size
            || !Lanes(page.planes_in_use.into()).iter().all(|plane| page.is_uniform(plane, unit))
        {
            return None;
        }
        let has_records =
            |planes: u16| Lanes((planes & page.planes_in_use).into()).iter().any(|plane| page.get(plane, unit) != 0);
        let changing_lanes: u16 = access.changes.iter().map(|&bytes| u16::from(bytes != 0)).sum();
        let do_lanes_differ = ![0, WARP_SIZE].contains(&changing_lanes.into()) && has_records(ALL_WRITES);
        if do_lanes_differ || (order.has_clocks() && has_records(u16::MAX)) {
            return None;
        }
        let (thread, is_changing) = (thread_of(record), changing_lanes > 0);
        let newcomer =
            Newcomer { stamps: &self.stamps, order, kind: access.kind, pc: access.pc as u32, thread, is_changing };
        Some(newcomer.visit::<true>(page, unit, record))
    }

    fn add_by_lane(
        &mut self,
        access: &WarpAccess<'_>,
        order: &BlockOrder,
        first_record: Record,
    ) -> Option<(usize, Record)> {
        let mut race = None;
        let (mut page_number, mut index) = (u64::MAX, 0);
        for lane in access.lanes.iter() {
            let (address, record) = (access.addresses[lane], first_record + lane as Record);
            if address / PAGE_BYTES != page_number {
                (page_number, index) = (address / PAGE_BYTES, self.page_index(address, access.size));
            }
            let page = &mut self.pages[index];
            let first_unit = (address % PAGE_BYTES) as usize >> page.unit_shift;
            for part in 0..access.size >> page.unit_shift {
                let (unit, unit_bytes) = (first_unit + part, 1 << page.unit_shift);
                let is_changing = u32::from(access.changes[lane]) >> (part * unit_bytes) & ((1 << unit_bytes) - 1) != 0;
                let (stamps, thread, pc) = (&self.stamps, thread_of(record), access.pc as u32);
                let newcomer = Newcomer { stamps, order, kind: access.kind, pc, thread, is_changing };
                if let Some(earlier) = newcomer.visit::<false>(page, unit, record) {
                    race.get_or_insert((lane, earlier));
                }
            }
        }
        race
    }

    /// Adds each stretch of memory that was used in one way to `footprint`.
    pub fn add_footprint(&self, footprint: &mut Vec<Touched>) {
        let mut pages = Vec::from_iter(&self.page_indexes);
        pages.sort_unstable();
        // The second plane of a class has a record only where the first has one.
        for plane in (0..OVERWRITTEN).step_by(2) {
            for &(number, &index) in &pages {
                let page = &self.pages[index];
                page.stretches(plane, |unit, len, record| {
                    let start = number * PAGE_BYTES + (unit << page.unit_shift) as u64;
                    let end = start + (len << page.unit_shift) as u64;
                    let how = Use::of(self.stamps[stamp_index(record)].kind);
                    match footprint.last_mut() {
                        Some(last) if last.how == how && last.range.end == start => last.range.end = end,
                        _ => footprint.push(Touched { range: start..end, how, first: self.thread(record) }),
                    }
                });
            }
        }
    }
}

/// A stretch of global memory that a launch used in one way.
#[derive(Clone, Debug)]
pub struct Touched {
    /// Its addresses.
    pub range: Range<u64>,
    /// What was done to it.
    pub how: Use,
    /// A thread that touched its first byte.
    pub(crate) first: Thread,
}

/// What a launch did to some memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Use {
    /// A plain read.
    Read,
    /// A plain write.
    Write,
    /// An atomic or volatile read.
    AtomicRead,
    /// An atomic, or a volatile write.
    AtomicWrite,
}

impl Use {
    fn of(kind: AccessKind) -> Self {
        match (matches!(kind.strength, Strength::Strong(_) | Strength::Relaxed(_)), kind.writes()) {
            (false, false) => Self::Read,
            (false, true) => Self::Write,
            (true, false) => Self::AtomicRead,
            (true, true) => Self::AtomicWrite,
        }
    }
}
