//! The instructions with `.approx`.
//!
//! PTX bounds their error and leaves the exact bits open. These are computed in `f64` and rounded, with `libm`, so
//! they lie within the bounds and are the same on every host.

use super::Arithmetic;
use super::float::FloatForm;
use super::format::Format;
use super::syntax::{Decoded, take_one_of, take_type_of};
use crate::modifiers::Modifiers;
use crate::types::Type::{self, *};

/// Decodes a function of one input.
pub fn function(name: &str, modifiers: &mut Modifiers<'_>) -> Decoded {
    let (function, types): (fn(f64) -> f64, &[Type]) = match name {
        "rcp" => (f64::recip, &[F32, F64]),
        "sqrt" => (f64::sqrt, &[F32]),
        "rsqrt" => (|a| a.sqrt().recip(), &[F32, F64]),
        "sin" => (libm::sin, &[F32]),
        "cos" => (libm::cos, &[F32]),
        "lg2" => (libm::log2, &[F32]),
        "ex2" => (libm::exp2, &[F32, F16, F16x2, Bf16, Bf16x2]),
        _ => (libm::tanh, &[F32, F16, F16x2, Bf16, Bf16x2]),
    };
    let ty = take_type_of(modifiers, types)?;
    let ftz = match (name, ty) {
        ("tanh", _) | ("ex2", F16 | F16x2) => false,
        ("ex2", Bf16 | Bf16x2) | ("rcp", F64) => take_one_of(modifiers, &["ftz"]).map(|_| true)?,
        _ => modifiers.take("ftz"),
    };
    if ty == F64 && ftz {
        return Ok(Arithmetic::costly(F64, &[F64], move |[a]| on_upper_word(function, a)));
    }
    let format = Format::of(ty);
    Ok(FloatForm { ftz, ..FloatForm::plain(ty) }.build(move |[a]| format.nearest(function(format.value(a)))))
}

/// The `.ftz.f64` forms read and write only the upper 32 bits.
fn on_upper_word(function: fn(f64) -> f64, input: u64) -> u64 {
    const UPPER: u64 = u64::MAX << 32;
    let result = function(f64::from_bits(Format::Double.flush(input & UPPER)));
    UPPER & if result.is_nan() { u64::MAX >> 1 } else { Format::Double.flush(result.to_bits()) }
}

/// Multiplies by the reciprocal, which is zero where it would be subnormal.
pub fn div(modifiers: &mut Modifiers<'_>) -> Decoded {
    let form = FloatForm::take(modifiers, &[F32])?;
    let format = form.format;
    Ok(form.build(move |[a, b]| {
        let reciprocal = format.value(b).recip();
        let is_subnormal = reciprocal.abs() < f32::MIN_POSITIVE.into();
        form.nearest(format.value(a) * if is_subnormal { 0f64.copysign(reciprocal) } else { reciprocal })
    }))
}
