//! The instructions that compute registers from registers.
//!
//! [`decode`] reads an instruction's modifiers once, and returns a function that computes it for a whole warp.
//! Where PTX leaves a result open, it is the one that NVIDIA's GPUs are known to give.

mod approximate;
mod atomic;
mod bits;
mod carry;
mod compare;
mod convert;
mod float;
mod fma;
mod format;
mod integer;
mod logic;
mod multiply;
mod operation;
mod rounded;
mod syntax;
#[cfg(test)]
mod tests;
mod video;

pub use atomic::{Update, atomic};
pub use operation::{Arithmetic, Inputs, MAX_INPUTS, Results};

use crate::modifiers::{Modifiers, Refusal};
use crate::types::Type;
use syntax::{Decoded, require, take_one_of};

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
    let decoded = video::decode(name, &mut modifiers, input_count, selectors).or_else(|| {
        let decoded = decode_plain(name, &mut modifiers, input_count)?;
        let are_whole = selectors.iter().all(|selector| selector.suffix.is_none() && !selector.is_negated);
        Some(require(are_whole, "only a video instruction can negate an operand or select a part of it").and(decoded))
    })?;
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
fn decode_plain(name: &str, modifiers: &mut Modifiers<'_>, input_count: usize) -> Option<Decoded> {
    let is_float = modifiers.clone().take_with(Type::named).is_some_and(Type::is_float);
    Some(match name {
        "div" if is_float && modifiers.take("approx") => approximate::div(modifiers),
        "rcp" | "sqrt" if modifiers.take("approx") => approximate::function(name, modifiers),
        "rsqrt" | "sin" | "cos" | "lg2" | "ex2" | "tanh" => {
            take_one_of(modifiers, &["approx"]).and_then(|_| approximate::function(name, modifiers))
        }
        "add" | "sub" | "mul" | "mad" | "div" if is_float => rounded::decode(name, modifiers),
        "fma" | "rcp" | "sqrt" => rounded::decode(name, modifiers),
        "abs" | "neg" if is_float => float::abs_or_neg(name, modifiers),
        "min" | "max" if is_float => float::min_or_max(name, modifiers, input_count),
        "copysign" => float::copysign(modifiers),
        "testp" => float::testp(modifiers),
        "setp" => compare::setp(modifiers),
        "set" => compare::set(modifiers),
        "selp" => compare::selp(modifiers),
        "slct" => compare::slct(modifiers),
        "cvt" => convert::decode(modifiers),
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
