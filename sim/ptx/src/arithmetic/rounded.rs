//! The floating-point instructions whose result is the exact one, rounded once.

use super::float::{FLOATS, FloatForm};
use super::format::{Clamp, Format, NEAREST, from_bits, quad, rounding};
use super::syntax::{Decoded, invalid, require};
use super::{Arithmetic, fma};
use crate::modifiers::{Modifiers, Refusal};
use crate::types::Type::*;
use rustc_apfloat::ieee::{Double, Single};
use rustc_apfloat::{Float, Round, StatusAnd};
use std::cmp::Ordering;

/// Decodes `add`, `sub`, `mul`, `fma`, `mad`, `div`, `rcp` and `sqrt`.
pub fn decode(name: &str, modifiers: &mut Modifiers<'_>) -> Decoded {
    let has_halves = matches!(name, "add" | "sub" | "mul" | "fma");
    let mut form = FloatForm::take(modifiers, if has_halves { FLOATS } else { &[F32, F64] })?;
    let is_mixed = form.ty == F32 && has_halves && name != "mul" && modifiers.take_any(&["f16", "bf16"]).is_some();
    if is_mixed {
        return Err(Refusal::Unsupported);
    }
    let is_16_bit = form.format.bits() == 16;
    if matches!(form.ty, F16 | F16x2 | F32) && (has_halves || name == "mad") && modifiers.take("sat") {
        form.clamp = Clamp::Sat;
    } else if is_16_bit && name == "fma" && modifiers.take("relu") {
        form.clamp = Clamp::Relu;
    }
    let round = match name {
        "add" | "sub" | "mul" => modifiers.take_with(rounding).unwrap_or(NEAREST),
        // `div.full` may be off by two units in the last place, so the nearest number will do.
        "div" if form.ty == F32 && modifiers.take("full") => NEAREST,
        _ => modifiers.take_with(rounding).ok_or_else(|| invalid("a rounding modifier is missing"))?,
    };
    // `ptxas` accepts these two forms, but PTX does not say what they do.
    let is_directed_bf16 = name == "fma" && form.format == Format::BFloat && round != NEAREST;
    if is_directed_bf16 || name == "rcp" && form.ty == F64 && modifiers.take("ftz") {
        return Err(Refusal::Unsupported);
    }
    require(round == NEAREST || !is_16_bit, "16-bit floats round only with `.rn`")?;
    Ok(match form.ty {
        _ if round == NEAREST => to_nearest(name, form),
        F32 => directed::<Single>(name, form, round),
        _ => directed::<Double>(name, form, round),
    })
}

/// Rounds to nearest, with the host's arithmetic.
fn to_nearest(name: &str, form: FloatForm) -> Arithmetic {
    match name {
        "add" => on_host(form, |[a, b]| a + b, |[a, b]| a + b),
        "sub" => on_host(form, |[a, b]| a - b, |[a, b]| a - b),
        "mul" => on_host(form, |[a, b]| a * b, |[a, b]| a * b),
        "div" => on_host(form, |[a, b]| a / b, |[a, b]| a / b),
        "rcp" => on_host(form, |[a]| 1.0 / a, |[a]| 1.0 / a),
        "sqrt" => on_host(form, |[a]| a.sqrt(), |[a]| a.sqrt()),
        _ if form.ty == F32 && form.clamp == Clamp::None => fma::nearest_single(form),
        _ if form.ty == F64 => in_doubles(form, |[a, b, c]| libm::fma(a, b, c)),
        _ => in_doubles(form, fma::narrow),
    }
}

/// Builds an instruction from its function on `f64`, and the same on `f32` for speed.
///
/// An `f64` has more than twice the precision of the other formats, so it does no harm to round a sum, a product, a
/// quotient or a root to it first.
fn on_host<const N: usize>(
    form: FloatForm,
    on_doubles: impl Fn([f64; N]) -> f64 + Copy + Send + Sync + 'static,
    on_singles: impl Fn([f32; N]) -> f32 + Copy + Send + Sync + 'static,
) -> Arithmetic {
    form.on_host(in_doubles(form, on_doubles), on_singles)
}

/// Builds an instruction that computes in `f64`, and rounds that to its own format.
fn in_doubles<const N: usize>(
    form: FloatForm,
    on_doubles: impl Fn([f64; N]) -> f64 + Copy + Send + Sync + 'static,
) -> Arithmetic {
    let format = form.format;
    let general = form.build(move |inputs| form.nearest(on_doubles(inputs.map(|input| format.value(input)))));
    if form.ty != F64 {
        return general;
    }
    general.with_shortcut(move |inputs| {
        let result = on_doubles(inputs.map(f64::from_bits));
        (result.to_bits(), result.is_nan())
    })
}

/// Rounds up, down or towards zero, in software.
fn directed<F: Float + 'static>(name: &str, form: FloatForm, round: Round) -> Arithmetic {
    let bits = |result: StatusAnd<F>| result.value.to_bits() as u64;
    let (float, format) = (from_bits::<F>, form.format);
    let value = move |input| format.value(input);
    let divide = move |a, b| form.flush_if_tiny(bits(float(a).div_r(float(b), round)), round, || value(a) / value(b));
    // A tiny sum is exact and a root is never tiny, so neither is rounded up to the smallest normal number.
    match name {
        "add" => form.build(move |[a, b]| bits(float(a).add_r(float(b), round))),
        "sub" => form.build(move |[a, b]| bits(float(a).sub_r(float(b), round))),
        "mul" => form.build(move |[a, b]| {
            form.flush_if_tiny(bits(float(a).mul_r(float(b), round)), round, || value(a) * value(b))
        }),
        "div" => form.build(move |[a, b]| divide(a, b)),
        "rcp" => form.build(move |[a]| divide(format.one(), a)),
        "sqrt" => form.build(move |[a]| directed_sqrt(format, value(a), round)),
        _ => form.build(move |[a, b, c]| {
            let rounded = bits(float(a).mul_add_r(float(b), float(c), round));
            form.flush_if_tiny(rounded, round, || fma::narrow([a, b, c].map(value)))
        }),
    }
}

/// Takes the nearest root, and steps to its neighbor if its exact square lies on the wrong side.
fn directed_sqrt(format: Format, square: f64, round: Round) -> u64 {
    let nearest = format.nearest(square.sqrt());
    let root = quad(format.value(nearest));
    match ((root * root).value.partial_cmp(&quad(square)), round) {
        (Some(Ordering::Less), Round::TowardPositive) => nearest + 1,
        (Some(Ordering::Greater), Round::TowardZero | Round::TowardNegative) => nearest - 1,
        _ => nearest,
    }
}
