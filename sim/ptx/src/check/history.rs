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
use super::access::{AccessKind, Race, Touched, Use, WarpAccess};
use super::conflict::{ALL_WRITES, Newcomer, OVERWRITTEN, Stamp, THREAD_BITS, stamp_index, thread_of};
use super::order::BlockOrder;
use super::page::{PAGE_BYTES, Page, Record};
use crate::lanes::{Lanes, WARP_SIZE};
use crate::program::Pc;
use rustc_hash::FxHashMap;

const MAX_STAMPS: usize = (1 << (Record::BITS - THREAD_BITS)) - 1;

#[derive(Default)]
pub struct History {
    /// A record's stamp number is its index here, plus one.
    stamps: Vec<Stamp>,
    /// The number of each instruction's last stamp.
    last_stamps: FxHashMap<(Pc, AccessKind), u32>,
    pages: Vec<Page>,
    page_indexes: FxHashMap<u64, usize>,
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
        if !access.is_coalesced || start & (size * WARP_SIZE as u64 - 1) != 0 {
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
