//! Follows the values that were read from memory which nothing had written.
//!
//! Reading such memory is no mistake: libraries load padding, and discard it. So a register only remembers which of
//! its bits are undefined. To learn which bits of a result are, the instruction is run again with other junk in
//! place of the undefined inputs, and the bits that change are undefined. That needs no rule for each instruction.
//!
//! ```text
//! ld.u32   a, [p]        the upper half was never written     a = 0x????0007
//! and.b32  b, a, 0xff    7 with any junk                      b = 0x00000007
//! add.u32  c, a, 1       changes with the junk                c = 0x????????
//! ```

use super::Object;
use crate::lanes::{Lanes, Row, WARP_SIZE};
use crate::program::Pc;
use crate::types::Type;

/// The load that first brought an undefined value into a register.
#[derive(Clone, Copy)]
pub struct Origin {
    pub pc: Pc,
    pub object: Object,
    /// Whether arithmetic has been done on it since. A value that has only been moved may be a struct's padding.
    pub is_computed: bool,
    /// The first branch on it that only chose between values.
    pub branch: Option<Pc>,
}

impl Origin {
    pub fn new(pc: Pc, object: Object) -> Self {
        Self { pc, object, is_computed: false, branch: None }
    }
}

#[derive(Clone)]
pub struct Undefined {
    pub bits: Row,
    pub origin: Origin,
}

impl Undefined {
    /// The lanes in which any of the bits of `mask` is undefined.
    pub fn lanes(&self, mask: u64) -> Lanes {
        Lanes::matching(|lane| self.bits[lane] & mask != 0)
    }
}

/// What a register holds in each lane.
#[derive(Clone, Default)]
pub struct Value {
    pub row: Row,
    pub undefined: Option<Box<Undefined>>,
}

impl Value {
    pub fn defined(row: Row) -> Self {
        Self { row, undefined: None }
    }

    /// Puts a piece into bits that are zero, from `shift` up.
    pub fn insert(&mut self, piece: &Self, shift: u32) {
        let insert = |whole: &mut Row, piece: &Row| (0..WARP_SIZE).for_each(|lane| whole[lane] |= piece[lane] << shift);
        insert(&mut self.row, &piece.row);
        if let Some(piece) = &piece.undefined {
            let none = || Box::new(Undefined { bits: [0; WARP_SIZE], origin: piece.origin });
            insert(&mut self.undefined.get_or_insert_with(none).bits, &piece.bits);
        }
    }

    pub fn shifted_down(&self, shift: u32) -> Self {
        let shifted = |row: &Row| row.map(|bits| bits >> shift);
        let undefined = self.undefined.as_ref().map(|own| Box::new(Undefined { bits: shifted(&own.bits), ..**own }));
        Self { row: shifted(&self.row), undefined }
    }

    /// Takes over some lanes of another value.
    pub fn blend(&mut self, lanes: Lanes, row: &Row, undefined: Option<&Undefined>) {
        lanes.copy(row, &mut self.row);
        blend_undefined(&mut self.undefined, lanes, undefined);
    }
}

/// Replaces some lanes' undefined bits. It leaves `None` if no bit is undefined.
pub fn blend_undefined(own: &mut Option<Box<Undefined>>, lanes: Lanes, new: Option<&Undefined>) {
    match new.filter(|new| !(new.lanes(u64::MAX) & lanes).is_empty()) {
        Some(new) => {
            let own = own.get_or_insert_with(|| Box::new(Undefined { bits: [0; WARP_SIZE], origin: new.origin }));
            own.origin = new.origin;
            lanes.copy(&new.bits, &mut own.bits);
        }
        None => {
            own.take_if(|own| {
                lanes.copy(&[0; WARP_SIZE], &mut own.bits);
                own.bits == [0; WARP_SIZE]
            });
        }
    }
}

/// Each is small, large, negative or NaN as a number of any width. `None` stands for the bits of another input,
/// which turns an equality true.
const JUNK: [Option<u8>; 7] = [Some(0x00), Some(0xFF), Some(0x7F), Some(0x80), Some(0xFE), Some(0x01), None];

/// Runs an instruction, and gives its results with their undefined bits.
pub fn trace(inputs: &[Value], run: impl Fn(&[Row]) -> Vec<Row>) -> Vec<Value> {
    let mut rows: Vec<Row> = inputs.iter().map(|input| input.row).collect();
    let mut results: Vec<Value> = run(&rows).into_iter().map(Value::defined).collect();
    let Some(origin) = inputs.iter().find_map(|input| Some(input.undefined.as_ref()?.origin)) else { return results };
    // First all inputs get the same junk. Then each gets its own, so that the difference of two is not always 0.
    let rounds = (0..2).map(|round| (round, 0)).chain((0..JUNK.len()).map(|round| (round, 1)));
    for (round, step) in rounds {
        for (index, input) in inputs.iter().enumerate() {
            let Some(undefined) = &input.undefined else { continue };
            let other = &inputs[usize::from(index == 0) % inputs.len()].row;
            rows[index] = std::array::from_fn(|lane| {
                let junk =
                    JUNK[(round + step * index) % JUNK.len()].map_or(other[lane], |byte| u64::from_le_bytes([byte; 8]));
                input.row[lane] & !undefined.bits[lane] | junk & undefined.bits[lane]
            });
        }
        for (result, row) in results.iter_mut().zip(run(&rows)).filter(|(result, row)| result.row != *row) {
            let undefined =
                result.undefined.get_or_insert_with(|| Box::new(Undefined { bits: [0; WARP_SIZE], origin }));
            (0..WARP_SIZE).for_each(|lane| undefined.bits[lane] |= result.row[lane] ^ row[lane]);
        }
    }
    results
}

/// Makes the whole of a number undefined if any of its bits is. Each half of a packed pair is a number of its own.
pub fn spread(bits: u64, ty: Type) -> u64 {
    let is_pair = matches!(ty, Type::U16x2 | Type::S16x2 | Type::F16x2 | Type::Bf16x2 | Type::E4m3x2 | Type::E5m2x2);
    let low = if is_pair { ty.mask() >> (ty.bits() / 2) } else { ty.mask() };
    [low, ty.mask() & !low].into_iter().filter(|part| bits & part != 0).sum()
}
