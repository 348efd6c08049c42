//! Integer sums, quotients, signs and extremes.

use super::Arithmetic;
use super::syntax::{Decoded, take_type_of};
use crate::modifiers::Modifiers;
use crate::types::Type::{self, *};

/// The types of most integer instructions.
pub const INTEGERS: &[Type] = &[U16, U32, U64, S16, S32, S64];
const INTEGERS_AND_PAIRS: &[Type] = &[U16, U32, U64, S16, S32, S64, U16x2, S16x2];

/// The width and signedness of an integer, in a form that needs no branches.
#[derive(Clone, Copy)]
pub struct Integer {
    mask: u64,
    /// The sign bit, or 0 if there is none.
    sign: u64,
}

impl Integer {
    /// An integer of 1 to 64 bits.
    pub fn new(bits: u32, is_signed: bool) -> Self {
        Self { mask: u64::MAX >> (64 - bits), sign: u64::from(is_signed) << (bits - 1) }
    }

    pub fn of(ty: Type) -> Self {
        Self::new(ty.bits(), ty.is_signed())
    }

    /// Maps the integer in the low bits to an unsigned one, and keeps the order.
    #[inline]
    pub fn rank(self, bits: u64) -> u64 {
        (bits & self.mask) ^ self.sign
    }

    /// Like [`Self::rank`] for at most 32 bits, but to the `i32` that the host compares fastest.
    #[inline]
    pub fn narrow_rank(self, bits: u64) -> i32 {
        bits as i32 & self.mask as i32 ^ (self.sign as i32 ^ i32::MIN)
    }

    /// Widens the integer in the low bits to 64 bits.
    #[inline]
    pub fn extend(self, bits: u64) -> u64 {
        self.rank(bits).wrapping_sub(self.sign)
    }

    /// The number in the low bits.
    #[inline]
    pub fn value(self, bits: u64) -> i128 {
        i128::from(self.rank(bits)) - i128::from(self.sign)
    }

    /// The nearest number that fits.
    #[inline]
    pub fn saturate(self, value: i128) -> i128 {
        value.clamp(-i128::from(self.sign), i128::from(self.mask - self.sign))
    }
}

/// Applies `compute` to the lower and to the upper 16 bits of the inputs, and packs the two results.
#[inline]
pub fn on_halves<const N: usize>(inputs: [u64; N], compute: impl Fn([u64; N]) -> u64) -> u64 {
    compute(inputs) & 0xffff | compute(inputs.map(|input| input >> 16)) << 16
}

pub fn add_or_sub(name: &str, modifiers: &mut Modifiers<'_>) -> Decoded {
    let ty = take_type_of(modifiers, if name == "add" { INTEGERS_AND_PAIRS } else { INTEGERS })?;
    let saturates = ty == S32 && modifiers.take("sat");
    let add = |[a, b]: [u64; 2]| a.wrapping_add(b);
    let inputs = &[ty; 2];
    Ok(match name {
        "add" if saturates => Arithmetic::costly(ty, inputs, |[a, b]| (a as i32).saturating_add(b as i32) as u64),
        "add" if matches!(ty, U16x2 | S16x2) => Arithmetic::cheap(ty, inputs, move |pairs| on_halves(pairs, add)),
        "add" => Arithmetic::cheap(ty, inputs, add),
        _ if saturates => Arithmetic::costly(ty, inputs, |[a, b]| (a as i32).saturating_sub(b as i32) as u64),
        _ => Arithmetic::cheap(ty, inputs, |[a, b]| a.wrapping_sub(b)),
    })
}

pub fn div_or_rem(name: &str, modifiers: &mut Modifiers<'_>) -> Decoded {
    let ty = take_type_of(modifiers, INTEGERS)?;
    let (integer, is_signed, is_div) = (Integer::of(ty), ty.is_signed(), name == "div");
    Ok(Arithmetic::costly(ty, &[ty; 2], move |[a, b]| {
        let (a, b) = (integer.extend(a), integer.extend(b));
        if b == 0 {
            return u64::MAX;
        }
        let quotient = if is_signed { (a as i64).wrapping_div(b as i64) as u64 } else { a / b };
        if is_div { quotient } else { a.wrapping_sub(quotient.wrapping_mul(b)) }
    }))
}

pub fn abs_or_neg(name: &str, modifiers: &mut Modifiers<'_>) -> Decoded {
    let ty = take_type_of(modifiers, &[S16, S32, S64])?;
    let integer = Integer::of(ty);
    Ok(match name {
        "abs" => Arithmetic::cheap(ty, &[ty], move |[a]| (integer.extend(a) as i64).unsigned_abs()),
        _ => Arithmetic::cheap(ty, &[ty], |[a]| a.wrapping_neg()),
    })
}

pub fn min_or_max(name: &str, modifiers: &mut Modifiers<'_>) -> Decoded {
    let ty = take_type_of(modifiers, INTEGERS_AND_PAIRS)?;
    let relu = matches!(ty, S32 | S16x2) && modifiers.take("relu");
    let is_pair = matches!(ty, U16x2 | S16x2);
    let integer = if is_pair { Integer::new(16, ty == S16x2) } else { Integer::of(ty) };
    let is_min = name == "min";
    let choose = move |[a, b]: [u64; 2]| if (integer.rank(a) < integer.rank(b)) == is_min { a } else { b };
    let choose_and_clamp = move |inputs| Some(choose(inputs)).filter(|&d| !relu || integer.value(d) > 0).unwrap_or(0);
    Ok(if is_pair {
        Arithmetic::costly(ty, &[ty; 2], move |pairs| on_halves(pairs, choose_and_clamp))
    } else if relu {
        Arithmetic::costly(ty, &[ty; 2], choose_and_clamp)
    } else if ty.bits() <= 32 {
        Arithmetic::cheap(ty, &[ty; 2], move |[a, b]| {
            u64::from(if (integer.narrow_rank(a) < integer.narrow_rank(b)) == is_min { a as u32 } else { b as u32 })
        })
    } else {
        Arithmetic::cheap(ty, &[ty; 2], choose)
    })
}

/// The sum of `c` and the absolute difference of `a` and `b`.
pub fn sad(modifiers: &mut Modifiers<'_>) -> Decoded {
    let ty = take_type_of(modifiers, INTEGERS)?;
    let integer = Integer::of(ty);
    Ok(Arithmetic::costly(ty, &[ty; 3], move |[a, b, c]| integer.rank(a).abs_diff(integer.rank(b)).wrapping_add(c)))
}
