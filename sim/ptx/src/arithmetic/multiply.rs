//! Integer products.

use super::Arithmetic;
use super::integer::{INTEGERS, Integer};
use super::syntax::{Decoded, invalid, take_one_of, take_type_of};
use crate::modifiers::Modifiers;
use crate::types::Type::{self, *};

/// The product of two integers of type `ty`, from bit `first_bit` up.
pub fn product_from(first_bit: u32, ty: Type) -> impl Fn(u64, u64) -> u64 + Copy {
    let integer = Integer::of(ty);
    move |a, b| (integer.value(a).wrapping_mul(integer.value(b)) >> first_bit) as u64
}

pub fn mul_or_mad(name: &str, modifiers: &mut Modifiers<'_>) -> Decoded {
    let ty = take_type_of(modifiers, INTEGERS)?;
    let part = take_one_of(modifiers, &["lo", "hi", "wide"])?;
    let result = match (part, ty) {
        ("wide", U16) => U32,
        ("wide", S16) => S32,
        ("wide", U32) => U64,
        ("wide", S32) => S64,
        ("wide", _) => return Err(invalid("`.wide` needs a 16-bit or 32-bit type")),
        _ => ty,
    };
    let form = Form { ty, result, adds: name == "mad" };
    // The host multiplies unsigned 32-bit numbers several at a time, so the common forms have their own code.
    let unsigned = |a: u64, b: u64| u64::from(a as u32).wrapping_mul(u64::from(b as u32));
    // A negative factor is 2^32 less than its bits read as unsigned.
    let excess = |a: u64, b: u64| (a as i32 >> 31) as u32 & b as u32;
    let signed = move |a, b| unsigned(a, b).wrapping_sub(u64::from(excess(a, b).wrapping_add(excess(b, a))) << 32);
    Ok(match (part, ty) {
        ("hi", S32) if form.adds && modifiers.take("sat") => saturating_mad(move |a, b| signed(a, b) >> 32),
        ("lo", U64 | S64) => form.with_product(u64::wrapping_mul),
        ("lo", _) | ("wide", U32) => form.with_product(unsigned),
        ("wide", S32) => form.with_product(signed),
        ("hi", U32) => form.with_product(move |a, b| unsigned(a, b) >> 32),
        ("hi", S32) => form.with_product(move |a, b| signed(a, b) >> 32),
        _ => form.with_product(product_from(if part == "hi" { ty.bits() } else { 0 }, ty)),
    })
}

pub fn mul24_or_mad24(name: &str, modifiers: &mut Modifiers<'_>) -> Decoded {
    let ty = take_type_of(modifiers, &[U32, S32])?;
    let is_high = take_one_of(modifiers, &["lo", "hi"])? == "hi";
    let factor = Integer::new(24, ty.is_signed());
    let first_bit = if is_high { 16 } else { 0 };
    let product = move |a, b| factor.extend(a).wrapping_mul(factor.extend(b)) >> first_bit;
    let form = Form { ty, result: ty, adds: name == "mad24" };
    let saturates = form.adds && is_high && ty == S32 && modifiers.take("sat");
    Ok(if saturates { saturating_mad(product) } else { form.with_product(product) })
}

/// The operands of a multiplication.
struct Form {
    ty: Type,
    result: Type,
    /// Whether a third input is added to the product.
    adds: bool,
}

impl Form {
    fn with_product(self, product: impl Fn(u64, u64) -> u64 + Copy + Send + Sync + 'static) -> Arithmetic {
        let Self { ty, result, adds } = self;
        if adds {
            Arithmetic::cheap(result, &[ty, ty, result], move |[a, b, c]| product(a, b).wrapping_add(c))
        } else {
            Arithmetic::cheap(result, &[ty, ty], move |[a, b]| product(a, b))
        }
    }
}

fn saturating_mad(product: impl Fn(u64, u64) -> u64 + Send + Sync + 'static) -> Arithmetic {
    Arithmetic::costly(S32, &[S32; 3], move |[a, b, c]| (product(a, b) as i32).saturating_add(c as i32) as u64)
}

/// `dp4a` multiplies four bytes of `a` with those of `b`, and `dp2a` two halves of `a` with two bytes of `b`.
pub fn dot_product(name: &str, modifiers: &mut Modifiers<'_>) -> Decoded {
    let (a_type, b_type) = (take_type_of(modifiers, &[U32, S32])?, take_type_of(modifiers, &[U32, S32])?);
    let result = if a_type == U32 && b_type == U32 { U32 } else { S32 };
    let inputs = &[a_type, b_type, result];
    Ok(if name == "dp4a" {
        Arithmetic::cheap(result, inputs, sum_of_products::<4>(a_type, b_type, 0))
    } else {
        let first_byte = if take_one_of(modifiers, &["lo", "hi"])? == "hi" { 2 } else { 0 };
        Arithmetic::cheap(result, inputs, sum_of_products::<2>(a_type, b_type, first_byte))
    })
}

fn sum_of_products<const TERMS: u32>(a_type: Type, b_type: Type, first_byte: u32) -> impl Fn([u64; 3]) -> u64 + Copy {
    let (a_part, b_part) = (Integer::new(32 / TERMS, a_type.is_signed()), Integer::new(8, b_type.is_signed()));
    move |[a, b, c]| {
        let b = b.wrapping_shr(first_byte.wrapping_mul(8));
        let term = |i| (a_part.extend(a >> (32 / TERMS * i)) as u32).wrapping_mul(b_part.extend(b >> (8 * i)) as u32);
        (0..TERMS).map(term).fold(c as u32, u32::wrapping_add).into()
    }
}
