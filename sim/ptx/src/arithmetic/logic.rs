//! Bitwise logic and shifts.

use super::Arithmetic;
use super::bits::take_count_mode;
use super::integer::Integer;
use super::operation::fill;
use super::syntax::{Decoded, take_one_of, take_type_of};
use crate::modifiers::Modifiers;
use crate::types::Type::{self, *};

pub fn bitwise(name: &str, modifiers: &mut Modifiers<'_>) -> Decoded {
    let ty = take_type_of(modifiers, &[Pred, B16, B32, B64])?;
    let mask = ty.mask();
    Ok(match name {
        "and" => Arithmetic::cheap(ty, &[ty; 2], |[a, b]| a & b),
        "or" => Arithmetic::cheap(ty, &[ty; 2], |[a, b]| a | b),
        "xor" => Arithmetic::cheap(ty, &[ty; 2], |[a, b]| a ^ b),
        _ => Arithmetic::cheap(ty, &[ty], move |[a]| a ^ mask),
    })
}

/// C's `!`.
pub fn cnot(modifiers: &mut Modifiers<'_>) -> Decoded {
    let ty = take_type_of(modifiers, &[B16, B32, B64])?;
    let mask = ty.mask();
    Ok(Arithmetic::cheap(ty, &[ty], move |[a]| u64::from(a & mask == 0)))
}

/// Any function of three bits, given by its truth table.
pub fn lop3(modifiers: &mut Modifiers<'_>) -> Decoded {
    take_type_of(modifiers, &[B32])?;
    let Some(operator) = modifiers.take_any(&["and", "or"]) else {
        return Ok(mostly_uniform(&[B32; 4], look_up));
    };
    let is_and = operator == "and";
    Ok(Arithmetic::with_two_results(&[B32, Pred], &[B32, B32, B32, B32, Pred], move |[a, b, c, table, q]| {
        let result = look_up([a, b, c, table]);
        let is_nonzero = u64::from(result as u32 != 0);
        [result, if is_and { is_nonzero & q } else { is_nonzero | q }]
    }))
}

#[inline]
fn look_up([a, b, c, table]: [u64; 4]) -> u64 {
    let choose = |condition: u64, if_set: u64, if_clear: u64| condition & if_set | !condition & if_clear;
    let entry = |index: u32| (table >> index & 1).wrapping_neg();
    let by_c = |index| choose(c, entry(index + 1), entry(index));
    choose(a, choose(b, by_c(6), by_c(4)), choose(b, by_c(2), by_c(0)))
}

pub fn shl(modifiers: &mut Modifiers<'_>) -> Decoded {
    Ok(shift(take_type_of(modifiers, &[B16, B32, B64])?, u64::unbounded_shl))
}

pub fn shr(modifiers: &mut Modifiers<'_>) -> Decoded {
    let ty = take_type_of(modifiers, &[B16, B32, B64, U16, U32, U64, S16, S32, S64])?;
    let (integer, mask) = (Integer::of(ty), ty.mask());
    Ok(match ty {
        S32 => shift(ty, |a, count| ((a as i32).unbounded_shr(count) as u32).into()),
        S16 | S64 => shift(ty, move |a, count| (integer.extend(a) as i64).unbounded_shr(count) as u64),
        _ => shift(ty, move |a, count| (a & mask).unbounded_shr(count)),
    })
}

fn shift(ty: Type, compute: impl Fn(u64, u32) -> u64 + Copy + Send + Sync + 'static) -> Arithmetic {
    mostly_uniform(&[ty, U32], move |[a, count]| compute(a, count as u32))
}

/// An instruction whose last input is usually a constant, and whose result has the type of the first.
///
/// If that input is the same in every lane, the work on it is done once, and the rest vectorizes.
fn mostly_uniform<const N: usize>(
    inputs: &[Type; N],
    compute: impl Fn([u64; N]) -> u64 + Copy + Send + Sync + 'static,
) -> Arithmetic {
    Arithmetic::whole_warp(&inputs[..1], inputs, move |_, inputs, [row, _]| {
        let (compute, last) = (compute, inputs[N - 1]);
        if last.iter().fold(0, |differences, value| differences | (value ^ last[0])) != 0 {
            return fill(row, inputs, compute);
        }
        let constant = last[0];
        fill(row, inputs, |mut values| {
            values[N - 1] = constant;
            compute(values)
        });
    })
}

/// Shifts the 64 bits of two registers, and keeps the half that they are shifted towards.
pub fn shf(modifiers: &mut Modifiers<'_>) -> Decoded {
    take_type_of(modifiers, &[B32])?;
    let is_left = take_one_of(modifiers, &["l", "r"])? == "l";
    let count = take_count_mode(modifiers)?;
    Ok(mostly_uniform(&[B32, B32, U32], move |[low, high, c]| {
        (high << 32 | low & 0xffff_ffff) >> if is_left { 32 - count(c) } else { count(c) }
    }))
}
