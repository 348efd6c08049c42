//! The types that PTX gives to registers, variables and instructions.

/// A type, named as in PTX.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
#[rustfmt::skip]
pub enum Type {
    Pred,
    B8, B16, B32, B64, B128,
    U8, U16, U32, U64, U16x2,
    S8, S16, S32, S64, S16x2,
    F16, F16x2, Bf16, Bf16x2, Tf32, F32, F64,
    E4m3x2, E5m2x2,
}

use Type::*;

impl Type {
    /// The type for a word such as `u32`, which has no dot.
    #[rustfmt::skip]
    pub fn named(word: &str) -> Option<Self> {
        Some(match word {
            "pred" => Pred,
            "b8" => B8, "b16" => B16, "b32" => B32, "b64" => B64, "b128" => B128,
            "u8" => U8, "u16" => U16, "u32" => U32, "u64" => U64, "u16x2" => U16x2,
            "s8" => S8, "s16" => S16, "s32" => S32, "s64" => S64, "s16x2" => S16x2,
            "f16" => F16, "f16x2" => F16x2, "bf16" => Bf16, "bf16x2" => Bf16x2,
            "tf32" => Tf32, "f32" => F32, "f64" => F64,
            "e4m3x2" => E4m3x2, "e5m2x2" => E5m2x2,
            _ => return None,
        })
    }

    /// The width. A predicate has one bit.
    pub fn bits(self) -> u32 {
        match self {
            Pred => 1,
            B8 | U8 | S8 => 8,
            B16 | U16 | S16 | F16 | Bf16 | E4m3x2 | E5m2x2 => 16,
            B32 | U32 | S32 | U16x2 | S16x2 | F16x2 | Bf16x2 | Tf32 | F32 => 32,
            B64 | U64 | S64 | F64 => 64,
            B128 => 128,
        }
    }

    /// The size in memory.
    pub fn bytes(self) -> usize {
        self.bits().div_ceil(8) as usize
    }

    /// The bits of a 64-bit register that a value of this type takes up.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits().min(64))
    }

    /// Whether it is one signed integer.
    pub fn is_signed(self) -> bool {
        matches!(self, S8 | S16 | S32 | S64)
    }

    /// Whether it is one float, or several packed together.
    pub fn is_float(self) -> bool {
        matches!(self, F16 | F16x2 | Bf16 | Bf16x2 | Tf32 | F32 | F64 | E4m3x2 | E5m2x2)
    }

    /// Widens the value in the low bits to 64 bits: with its sign if the type is signed, or else with zeros.
    pub fn extend(self, value: u64) -> u64 {
        let unused = 64 - self.bits().min(64);
        if self.is_signed() { ((value << unused) as i64 >> unused) as u64 } else { value & self.mask() }
    }
}
