//! The types of a matrix's elements.

use crate::types::Type;

/// An element type, named as in PTX.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub(super) enum Element {
    B1, U4, S4, U8, S8, S32,
    E4m3, E5m2, F16, Bf16, Tf32, F32, F64,
}

use Element::*;

impl Element {
    #[rustfmt::skip]
    pub fn named(word: &str) -> Option<Self> {
        Some(match word {
            "b1" => B1, "u4" => U4, "s4" => S4, "u8" => U8, "s8" => S8, "s32" => S32,
            "e4m3" => E4m3, "e5m2" => E5m2, "f16" => F16, "bf16" => Bf16, "tf32" => Tf32, "f32" => F32, "f64" => F64,
            _ => return None,
        })
    }

    pub fn bits(self) -> usize {
        match self {
            B1 => 1,
            U4 | S4 => 4,
            U8 | S8 | E4m3 | E5m2 => 8,
            F16 | Bf16 => 16,
            S32 | Tf32 | F32 => 32,
            F64 => 64,
        }
    }

    /// The type of a register that holds these elements.
    pub fn register_type(self) -> Type {
        match self {
            F16 => Type::F16x2,
            F32 => Type::F32,
            F64 => Type::F64,
            S32 => Type::S32,
            _ => Type::B32,
        }
    }

    /// How many elements share a register. The first is in the lowest bits.
    pub fn per_register(self) -> usize {
        (32 / self.bits()).max(1)
    }

    /// Whether A can have this type while B has the other.
    pub fn multiplies_with(self, other: Self) -> bool {
        self == other
            || matches!((self, other), (U4, S4) | (S4, U4) | (U8, S8) | (S8, U8) | (E4m3, E5m2) | (E5m2, E4m3))
    }

    /// Whether products of this type can be summed in an accumulator of the other.
    pub fn accumulates_in(self, accumulator: Self) -> bool {
        matches!(
            (self, accumulator),
            (B1 | U4 | S4 | U8 | S8, S32) | (E4m3 | E5m2 | F16, F16 | F32) | (Bf16 | Tf32, F32) | (F64, F64)
        )
    }

    /// The value of an integer element.
    pub fn integer(self, bits: u64) -> i64 {
        let unused = 64 - self.bits();
        if matches!(self, S4 | S8 | S32) { (bits << unused) as i64 >> unused } else { bits as i64 }
    }
}
