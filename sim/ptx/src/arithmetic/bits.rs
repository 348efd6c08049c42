//! The instructions that count, find and move bits and bytes.

use super::Arithmetic;
use super::integer::Integer;
use super::syntax::{Decoded, take_one_of, take_type_of};
use crate::modifiers::{Modifiers, Refusal};
use crate::types::Type::*;

const NOT_FOUND: u64 = u32::MAX as u64;

/// A mask of the lowest `count` bits.
fn low_bits(count: u32) -> u64 {
    !u64::MAX.unbounded_shl(count)
}

/// Takes `.clamp` or `.wrap`, and returns what it does to a count of bits.
pub fn take_count_mode(modifiers: &mut Modifiers<'_>) -> Result<impl Fn(u64) -> u32 + Copy + use<>, Refusal> {
    let mask = if take_one_of(modifiers, &["clamp", "wrap"])? == "wrap" { 31 } else { u32::MAX };
    Ok(move |count| (count as u32 & mask).min(32))
}

pub fn count_or_reverse(name: &str, modifiers: &mut Modifiers<'_>) -> Decoded {
    let ty = take_type_of(modifiers, &[B32, B64])?;
    let (mask, unused) = (ty.mask(), 64 - ty.bits());
    Ok(match name {
        "popc" => Arithmetic::cheap(U32, &[ty], move |[a]| (a & mask).count_ones().into()),
        "clz" => Arithmetic::costly(U32, &[ty], move |[a]| ((a & mask).leading_zeros() - unused).into()),
        _ => Arithmetic::costly(ty, &[ty], move |[a]| a.reverse_bits() >> unused),
    })
}

/// Finds the highest bit that differs from the sign.
pub fn bfind(modifiers: &mut Modifiers<'_>) -> Decoded {
    let ty = take_type_of(modifiers, &[U32, U64, S32, S64])?;
    let (integer, counts_from_top) = (Integer::of(ty), modifiers.take("shiftamt"));
    Ok(Arithmetic::costly(U32, &[ty], move |[a]| {
        let a = integer.value(a);
        match a.max(!a).checked_ilog2() {
            None => NOT_FOUND,
            Some(position) if counts_from_top => (ty.bits() - 1 - position).into(),
            Some(position) => position.into(),
        }
    }))
}

/// Finds the n-th set bit, upwards or downwards from a base.
pub fn fns(modifiers: &mut Modifiers<'_>) -> Decoded {
    take_type_of(modifiers, &[B32])?;
    Ok(Arithmetic::costly(B32, &[B32, U32, S32], |[mask, base, offset]| {
        let (base, offset) = (base as u32, offset as i32);
        let mut set_bits = (0..32).filter(|position| mask >> position & 1 == 1);
        let found = match offset {
            0 => set_bits.find(|&position| position == base),
            1.. => set_bits.filter(|&position| position >= base).nth(offset as usize - 1),
            _ => set_bits.filter(|&position| position <= base).nth_back(offset.unsigned_abs() as usize - 1),
        };
        found.filter(|_| base < 32).map_or(NOT_FOUND, u64::from)
    }))
}

/// The low `length` bits of `value`, widened to 64 bits.
fn extend_field(value: u64, length: u32, is_signed: bool) -> u64 {
    if length == 0 { 0 } else { Integer::new(length.min(64), is_signed).extend(value) }
}

/// Extracts a field of bits.
pub fn bfe(modifiers: &mut Modifiers<'_>) -> Decoded {
    let ty = take_type_of(modifiers, &[U32, U64, S32, S64])?;
    let (integer, is_signed) = (Integer::of(ty), ty.is_signed());
    Ok(Arithmetic::costly(ty, &[ty, U32, U32], move |[a, start, length]| {
        extend_field((integer.value(a) >> (start as u8).min(64)) as u64, (length as u8).into(), is_signed)
    }))
}

/// Inserts a field of bits.
pub fn bfi(modifiers: &mut Modifiers<'_>) -> Decoded {
    let ty = take_type_of(modifiers, &[B32, B64])?;
    Ok(Arithmetic::costly(ty, &[ty, ty, U32, U32], |[a, b, start, length]| {
        let start = u32::from(start as u8);
        let field = low_bits((length as u8).into()).unbounded_shl(start);
        a.unbounded_shl(start) & field | b & !field
    }))
}

/// Widens the low bits, with their sign or with zeros.
pub fn szext(modifiers: &mut Modifiers<'_>) -> Decoded {
    let ty = take_type_of(modifiers, &[U32, S32])?;
    let count = take_count_mode(modifiers)?;
    Ok(Arithmetic::costly(ty, &[ty, U32], move |[a, length]| extend_field(a, count(length), ty == S32)))
}

/// Makes a mask from its start and length.
pub fn bmsk(modifiers: &mut Modifiers<'_>) -> Decoded {
    take_type_of(modifiers, &[B32])?;
    let count = take_count_mode(modifiers)?;
    Ok(Arithmetic::costly(B32, &[B32; 2], move |[start, length]| low_bits(count(length)) << count(start)))
}

/// Picks four of the eight bytes in two registers.
pub fn prmt(modifiers: &mut Modifiers<'_>) -> Decoded {
    take_type_of(modifiers, &[B32])?;
    // A mode is a table of four controls, from which the low bits of `c` choose. With no mode, `c` is the control.
    let mode: Option<[u64; 4]> = modifiers.take_with(|word| match word {
        "f4e" => Some([0x3210, 0x4321, 0x5432, 0x6543]),
        "b4e" => Some([0x5670, 0x6701, 0x7012, 0x0123]),
        "rc8" => Some([0x0000, 0x1111, 0x2222, 0x3333]),
        "ecl" => Some([0x3210, 0x3211, 0x3222, 0x3333]),
        "ecr" => Some([0x0000, 0x1110, 0x2210, 0x3210]),
        "rc16" => Some([0x1010, 0x3232, 0x1010, 0x3232]),
        _ => None,
    });
    Ok(Arithmetic::costly(B32, &[B32; 3], move |[a, b, c]| {
        let bytes = (b << 32 | a & 0xffff_ffff).to_le_bytes();
        let control = mode.map_or(c, |controls| controls[c as usize % 4]);
        // Each hexadecimal digit names a byte. Its top bit asks for that byte's sign in all eight bits.
        let pick = |digit: u64| {
            let byte = bytes[digit as usize % 8];
            if digit & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 }
        };
        u32::from_le_bytes([pick(control), pick(control >> 4), pick(control >> 8), pick(control >> 12)]).into()
    }))
}
