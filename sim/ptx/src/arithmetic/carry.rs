//! The instructions that read or write the carry flag.

use super::Arithmetic;
use super::multiply::product_from;
use super::syntax::{Decoded, take_one_of, take_type_of};
use crate::modifiers::{Modifiers, Refusal};
use crate::types::Type::*;

/// Decodes `add.cc`, `sub.cc`, `mad.cc`, `addc`, `subc` and `madc`.
///
/// A GPU subtracts by adding the complement, so after a subtraction the flag is set if there was *no* borrow. That
/// shows only in code that passes the flag between an addition and a subtraction.
pub fn decode(name: &str, writes_carry: bool, modifiers: &mut Modifiers<'_>) -> Decoded {
    let (reads_carry, is_sub, is_mad) = (name.ends_with('c'), name.starts_with("sub"), name.starts_with("mad"));
    // `ptxas` accepts these forms, but PTX does not say what they do.
    if !writes_carry && modifiers.take_any(&["u16", "s16", "sat"]).is_some() {
        return Err(Refusal::Unsupported);
    }
    let ty = take_type_of(modifiers, &[U32, S32, U64, S64])?;
    let is_high = is_mad && take_one_of(modifiers, &["lo", "hi"])? == "hi";
    let product = product_from(if is_high { ty.bits() } else { 0 }, ty);
    let (mask, bits) = (ty.mask(), ty.bits());

    let results: &[_] = if writes_carry { &[ty, Pred] } else { &[ty] };
    let mut inputs = vec![ty; if is_mad { 3 } else { 2 }];
    inputs.extend(reads_carry.then_some(Pred));
    let mut arithmetic = Arithmetic::with_two_results(results, &inputs, move |[a, b, c, d]| {
        let (left, right, flag) = if is_mad { (product(a, b), c, d) } else { (a, if is_sub { !b } else { b }, c) };
        let carry = if reads_carry { flag & 1 } else { u64::from(is_sub) };
        let sum = u128::from(left & mask) + u128::from(right & mask) + u128::from(carry);
        [sum as u64, (sum >> bits) as u64]
    });
    arithmetic.reads_carry = reads_carry;
    arithmetic.writes_carry = writes_carry;
    Ok(arithmetic)
}
