//! The instructions that compute registers from registers.
//!
//! [`decode`] reads an instruction's modifiers once, and returns a function that computes it for a whole warp.
//! Where PTX leaves a result open, it is the one that NVIDIA's GPUs are known to give.

mod atomic;
mod bits;
mod carry;
mod integer;
mod logic;
mod multiply;
mod operation;
mod syntax;

pub use atomic::{Update, atomic};
pub use operation::{Arithmetic, Inputs, MAX_INPUTS, Results};

use crate::modifiers::{Modifiers, Refusal};
use syntax::{Decoded, require};

/// What follows an operand of a video instruction (`.b0`, `.h10`, `.b3210`, without the dot), and a `-` before it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Selector<'a> {
    /// The part of the register that the operand names.
    pub suffix: Option<&'a str>,
    /// Whether there is a `-` before the operand.
    pub is_negated: bool,
}

/// Modifiers that are not simulated. `oob` belongs to tensor copies, and the others need sm_100 or later.
const UNSUPPORTED: &[&str] = &[
    "oob", "rs", "f32x2", "u8x4", "s8x4", "e2m1x2", "e2m3x2", "e3m2x2", "e2m1x4", "e2m3x4", "e3m2x4", "e4m3x4",
    "e5m2x4", "ue8m0x2", "s2f6x2",
];

/// Decodes an instruction, or returns `None` if `name` is not an arithmetic one.
///
/// `input_count` does not count the carry flag. `selectors` has the destination's and then each input's, or is empty
/// if no operand has one.
pub fn decode(
    name: &str,
    mut modifiers: Modifiers<'_>,
    input_count: usize,
    selectors: &[Selector<'_>],
) -> Option<Result<Arithmetic, Refusal>> {
    let is_unsupported = modifiers.take_any(UNSUPPORTED).is_some();
    let has_selector = selectors.iter().any(|selector| selector.suffix.is_some() || selector.is_negated);
    let decoded = decode_plain(name, &mut modifiers)?.and_then(|arithmetic| {
        require(!has_selector, "only a video instruction can negate an operand or select a part of it")?;
        Ok(arithmetic)
    });
    if is_unsupported {
        return Some(Err(Refusal::Unsupported));
    }
    Some(decoded.and_then(|arithmetic| {
        modifiers.finish()?;
        let expected = arithmetic.inputs.len() - usize::from(arithmetic.reads_carry);
        require(input_count == expected, format_args!("expected {} operands", expected + 1))?;
        Ok(arithmetic)
    }))
}

/// Decodes an instruction whose operands are whole registers.
fn decode_plain(name: &str, modifiers: &mut Modifiers<'_>) -> Option<Decoded> {
    Some(match name {
        "add" | "sub" | "mad" if modifiers.take("cc") => carry::decode(name, true, modifiers),
        "addc" | "subc" | "madc" => carry::decode(name, modifiers.take("cc"), modifiers),
        "add" | "sub" => integer::add_or_sub(name, modifiers),
        "div" | "rem" => integer::div_or_rem(name, modifiers),
        "abs" | "neg" => integer::abs_or_neg(name, modifiers),
        "min" | "max" => integer::min_or_max(name, modifiers),
        "sad" => integer::sad(modifiers),
        "mul" | "mad" => multiply::mul_or_mad(name, modifiers),
        "mul24" | "mad24" => multiply::mul24_or_mad24(name, modifiers),
        "dp4a" | "dp2a" => multiply::dot_product(name, modifiers),
        "popc" | "clz" | "brev" => bits::count_or_reverse(name, modifiers),
        "bfind" => bits::bfind(modifiers),
        "fns" => bits::fns(modifiers),
        "bfe" => bits::bfe(modifiers),
        "bfi" => bits::bfi(modifiers),
        "szext" => bits::szext(modifiers),
        "bmsk" => bits::bmsk(modifiers),
        "prmt" => bits::prmt(modifiers),
        "and" | "or" | "xor" | "not" => logic::bitwise(name, modifiers),
        "cnot" => logic::cnot(modifiers),
        "lop3" => logic::lop3(modifiers),
        "shl" => logic::shl(modifiers),
        "shr" => logic::shr(modifiers),
        "shf" => logic::shf(modifiers),
        _ => return None,
    })
}
