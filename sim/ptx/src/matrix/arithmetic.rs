//! How a tensor core sums the products of one row of A and one column of B.

use super::element::Element;
use super::float::FloatSum;
use super::syntax::{invalid, take_all};
use crate::modifiers::{Modifiers, Refusal};
use rustc_apfloat::ieee::Double;
use rustc_apfloat::{Float, Round};

#[derive(Clone, Copy, Debug)]
pub(super) enum Arithmetic {
    /// `b1` with `.and` counts as this too, since the product of two bits is their and.
    Integer {
        saturates: bool,
    },
    /// `b1` with `.xor`.
    CountDifferences,
    Double(Round),
    /// Floats of up to 32 bits.
    Float(FloatSum),
}

impl Arithmetic {
    /// Takes the modifiers that go with A's type.
    pub fn take(a: Element, modifiers: &mut Modifiers<'_>) -> Result<Self, Refusal> {
        Ok(match a {
            Element::B1 => {
                take_all(modifiers, &["popc"])?;
                match modifiers.take_any(&["and", "xor"]).ok_or_else(|| invalid("`.and` or `.xor` is missing"))? {
                    "and" => Self::Integer { saturates: false },
                    _ => Self::CountDifferences,
                }
            }
            Element::U4 | Element::S4 | Element::U8 | Element::S8 => {
                Self::Integer { saturates: modifiers.take("satfinite") }
            }
            Element::F64 => Self::Double(match modifiers.take_any(&["rn", "rz", "rm", "rp"]) {
                Some("rz") => Round::TowardZero,
                Some("rm") => Round::TowardNegative,
                Some("rp") => Round::TowardPositive,
                _ => Round::NearestTiesToEven,
            }),
            Element::E4m3 | Element::E5m2 => Self::Float(FloatSum::Halves),
            _ => Self::Float(FloatSum::Blocks(16)),
        })
    }
}

pub(super) fn integer_sum(a: &[i64], b: &[i64], c: u64, saturates: bool) -> u64 {
    let sum = Element::S32.integer(c) + a.iter().zip(b).map(|(a, b)| a * b).sum::<i64>();
    u64::from(if saturates { sum.clamp(i32::MIN.into(), i32::MAX.into()) } else { sum } as u32)
}

pub(super) fn count_differences(a: &[u64], b: &[u64], c: u64) -> u64 {
    u64::from((c + a.iter().zip(b).map(|(a, b)| a ^ b).sum::<u64>()) as u32)
}

/// A chain of fused multiply-adds.
pub(super) fn double_sum(a: &[u64], b: &[u64], c: u64, round: Round) -> u64 {
    a.iter().zip(b).fold(c, |sum, (&a, &b)| {
        if round == Round::NearestTiesToEven {
            return f64::from_bits(a).mul_add(f64::from_bits(b), f64::from_bits(sum)).to_bits();
        }
        let [a, b, sum] = [a, b, sum].map(|bits| Double::from_bits(bits.into()));
        a.mul_add_r(b, sum, round).value.to_bits() as u64
    })
}
