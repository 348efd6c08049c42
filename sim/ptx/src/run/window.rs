//! Moves the bytes of a warp's access, within one allocation or variable.

use crate::check::{Changes, Object};
use crate::lanes::{Lanes, Row, WARP_SIZE};
use crate::memory::Unwritten;

/// The memory that some lanes of an access fall in. They have been checked against its bounds.
pub struct Window<'a> {
    pub object: Object,
    pub lanes: Lanes,
    /// If the whole warp touches one run of bytes, how many each lane has.
    pub run: Option<usize>,
    /// Where each lane's access begins in `bytes`.
    pub offsets: &'a [usize; WARP_SIZE],
    pub bytes: &'a mut [u8],
    pub unwritten: &'a mut Unwritten,
    pub changes: &'a mut Changes,
}

/// Calls a method with the size of an element as its constant, so that each lane is one machine instruction.
macro_rules! for_size {
    ($size:expr, $window:ident.$method:ident($($argument:expr),*)) => {
        match $size {
            1 => $window.$method::<1>($($argument),*),
            2 => $window.$method::<2>($($argument),*),
            4 => $window.$method::<4>($($argument),*),
            _ => $window.$method::<8>($($argument),*),
        }
    };
}

impl Window<'_> {
    /// Reads each lane's element of `size` bytes, which is `skip` bytes into its access.
    pub fn read(&self, skip: usize, size: usize, row: &mut Row) {
        for_size!(size, self.read_sized(skip, row));
    }

    fn read_sized<const SIZE: usize>(&self, skip: usize, row: &mut Row) {
        if self.run == Some(SIZE) {
            let (elements, _) = self.bytes[self.offsets[0]..][..SIZE * WARP_SIZE].as_chunks::<SIZE>();
            return row.iter_mut().zip(elements).for_each(|(value, element)| *value = get::<SIZE>(element, 0));
        }
        let bytes = &self.bytes[skip..];
        self.lanes.for_each(|lane| row[lane] = get::<SIZE>(bytes, self.offsets[lane]));
    }

    /// The opposite of `read`, lane after lane.
    pub fn write(&mut self, skip: usize, size: usize, row: &Row) {
        for_size!(size, self.write_sized(skip, row));
    }

    fn write_sized<const SIZE: usize>(&mut self, skip: usize, row: &Row) {
        if self.run == Some(SIZE) {
            let (elements, _) = self.bytes[self.offsets[0]..][..SIZE * WARP_SIZE].as_chunks_mut::<SIZE>();
            for ((element, value), changes) in elements.iter_mut().zip(row).zip(self.changes.iter_mut()) {
                *changes = replace::<SIZE>(element, *value);
            }
            return;
        }
        let bytes = &mut self.bytes[skip..];
        self.lanes.for_each(|lane| {
            self.changes[lane] |= replace::<SIZE>(&mut bytes[self.offsets[lane]..], row[lane]) << skip
        });
    }

    /// Replaces each lane's element with `update(lane, old)`, lane after lane. `old_values` gets what was there.
    pub fn update(&mut self, skip: usize, size: usize, old_values: &mut Row, update: impl Fn(usize, u64) -> u64) {
        for lane in self.lanes.iter() {
            let bytes = &mut self.bytes[self.offsets[lane] + skip..][..size];
            old_values[lane] = bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
            self.changes[lane] = u16::MAX;
            bytes.copy_from_slice(&update(lane, old_values[lane]).to_le_bytes()[..size]);
        }
    }

    /// The bits of each lane's element that are in unwritten bytes, or `None` if there are none.
    #[inline(always)]
    pub fn undefined_bits(&self, skip: usize, size: usize) -> Option<Box<Row>> {
        if self.unwritten.is_empty() { None } else { self.find_undefined_bits(skip, size) }
    }

    fn find_undefined_bits(&self, skip: usize, size: usize) -> Option<Box<Row>> {
        let flags = |lane: usize| self.unwritten.get(self.offsets[lane] + skip, size);
        if self.lanes.iter().all(|lane| flags(lane) == 0) {
            return None;
        }
        let mut bits = [0; WARP_SIZE];
        for lane in self.lanes.iter() {
            bits[lane] = bits_of_bytes(flags(lane));
        }
        Some(Box::new(bits))
    }

    /// Marks each lane's element as written, except for the bytes of which every bit is undefined.
    pub fn mark(&mut self, skip: usize, size: usize, undefined_bits: Option<&Row>) {
        if let Some(bits) = undefined_bits {
            for lane in self.lanes.iter() {
                let flags =
                    bits[lane].to_be_bytes().into_iter().fold(0, |flags, byte| flags << 1 | u64::from(byte == 0xFF));
                self.unwritten.put(self.offsets[lane] + skip, size, flags);
            }
        } else if self.run == Some(size) {
            self.unwritten.set(self.offsets[0]..self.offsets[0] + size * WARP_SIZE, false);
        } else if !self.unwritten.is_empty() {
            // Neighbouring lanes mostly write neighbouring bytes, and are marked in one go.
            let mut run = 0..0;
            for lane in self.lanes.iter() {
                let start = self.offsets[lane] + skip;
                if start != run.end {
                    self.unwritten.set(std::mem::replace(&mut run, start..start), false);
                }
                run.end += size;
            }
            self.unwritten.set(run, false);
        }
    }
}

#[inline(always)]
fn get<const SIZE: usize>(bytes: &[u8], offset: usize) -> u64 {
    let mut value = [0; 8];
    value[..SIZE].copy_from_slice(&bytes[offset..][..SIZE]);
    u64::from_le_bytes(value)
}

/// Stores a value at the start of `bytes`, and gives one bit for each byte that this changed.
#[inline(always)]
fn replace<const SIZE: usize>(bytes: &mut [u8], value: u64) -> u16 {
    let differences = get::<SIZE>(bytes, 0) ^ value & u64::MAX >> (64 - 8 * SIZE);
    bytes[..SIZE].copy_from_slice(&value.to_le_bytes()[..SIZE]);
    nonzero_bytes(differences)
}

/// One bit for each byte that is not zero.
#[inline(always)]
fn nonzero_bytes(value: u64) -> u16 {
    // Adding 0x7F carries into a byte's top bit. The product then gathers the eight top bits in the highest byte.
    const LOW_BITS: u64 = u64::from_le_bytes([0x7F; 8]);
    let top_bits = (((value & LOW_BITS) + LOW_BITS) | value) & !LOW_BITS;
    (top_bits.wrapping_mul(0x0002_0408_1020_4081) >> 56) as u16
}

/// Widens each of the lowest eight bits to a byte.
pub fn bits_of_bytes(flags: u64) -> u64 {
    u64::from_le_bytes(std::array::from_fn(|byte| if flags >> byte & 1 == 1 { 0xFF } else { 0 }))
}
