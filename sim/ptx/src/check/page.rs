//! The records of accesses to 4 KiB of memory, kept small.
//!
//! A page is cut into units as large as its smallest access so far. A plane has one record for each unit, and takes
//! no memory until it is used. Where a whole warp touched 32 units in a row, one record stands for all of them.

use crate::lanes::WARP_SIZE;

pub const PAGE_BYTES: u64 = 4096;
pub const PLANES: usize = 9;

/// An access: the number of its stamp in the upper 22 bits, and its thread in the lower 10. Zero is none.
pub type Record = u32;

/// The records of 32 units.
#[derive(Clone, Default)]
enum Chunk {
    #[default]
    Empty,
    /// The first is by lane 0 of a warp, and each of the others by the next lane.
    Consecutive(Record),
    Listed(Box<[Record; WARP_SIZE]>),
}

impl Chunk {
    #[inline]
    fn get(&self, index: usize) -> Record {
        match self {
            Self::Empty => 0,
            Self::Consecutive(first) => first + index as Record,
            Self::Listed(records) => records[index],
        }
    }
}

pub struct Page {
    /// A unit has 2 to this power bytes.
    pub unit_shift: u32,
    /// One bit for each plane that is in use.
    pub planes_in_use: u16,
    planes: [Vec<Chunk>; PLANES],
}

impl Page {
    pub fn new(unit_shift: u32) -> Self {
        Self { unit_shift, planes_in_use: 0, planes: Default::default() }
    }

    pub fn units(&self) -> usize {
        PAGE_BYTES as usize >> self.unit_shift
    }

    #[inline]
    pub fn get(&self, plane: usize, unit: usize) -> Record {
        self.planes[plane].get(unit / WARP_SIZE).map_or(0, |chunk| chunk.get(unit % WARP_SIZE))
    }

    #[inline(always)]
    pub fn set(&mut self, plane: usize, unit: usize, record: Record) {
        match self.planes[plane].get_mut(unit / WARP_SIZE) {
            Some(Chunk::Listed(records)) => records[unit % WARP_SIZE] = record,
            _ => self.list_and_set(plane, unit, record),
        }
    }

    #[cold]
    fn list_and_set(&mut self, plane: usize, unit: usize, record: Record) {
        let chunk = self.chunk(plane, unit);
        let mut records = Box::new(std::array::from_fn(|index| chunk.get(index)));
        records[unit % WARP_SIZE] = record;
        *chunk = Chunk::Listed(records);
    }

    /// Whether, in this plane, the first record of the chunk that holds `unit` stands for all 32.
    pub fn is_uniform(&self, plane: usize, unit: usize) -> bool {
        !matches!(self.planes[plane].get(unit / WARP_SIZE), Some(Chunk::Listed(_)))
    }

    /// Sets a whole chunk to a warp's records, from that of lane 0.
    pub fn set_chunk(&mut self, plane: usize, unit: usize, first: Record) {
        *self.chunk(plane, unit) = if first == 0 { Chunk::Empty } else { Chunk::Consecutive(first) };
    }

    #[inline]
    fn chunk(&mut self, plane: usize, unit: usize) -> &mut Chunk {
        if self.planes[plane].is_empty() {
            self.planes[plane] = vec![Chunk::Empty; self.units() / WARP_SIZE];
            self.planes_in_use |= 1 << plane;
        }
        &mut self.planes[plane][unit / WARP_SIZE]
    }

    /// Each stretch of units that a plane has records for, as its first unit, its length and its first record.
    pub fn stretches(&self, plane: usize, mut visit: impl FnMut(usize, usize, Record)) {
        for (first, chunk) in (0..).step_by(WARP_SIZE).zip(&self.planes[plane]) {
            match chunk {
                Chunk::Empty => {}
                Chunk::Consecutive(record) => visit(first, WARP_SIZE, *record),
                Chunk::Listed(records) => {
                    (first..)
                        .zip(**records)
                        .filter(|&(_, record)| record != 0)
                        .for_each(|(unit, record)| visit(unit, 1, record));
                }
            }
        }
    }

    /// Changes to smaller units, each with the record of the one that it was part of.
    #[cold]
    pub fn split(&mut self, unit_shift: u32) {
        let old = std::mem::replace(self, Self::new(unit_shift));
        for plane in (0..PLANES).filter(|plane| old.planes_in_use >> plane & 1 == 1) {
            for unit in 0..self.units() {
                match old.get(plane, unit >> (old.unit_shift - unit_shift)) {
                    0 => {}
                    record => self.set(plane, unit, record),
                }
            }
        }
    }
}
