//! `cvt`, which converts between types.

use super::Arithmetic;
use super::float::FloatForm;
use super::format::{Clamp, Format, NEAREST, is_pair, quad, rounding, single};
use super::integer::Integer;
use super::syntax::{Decoded, invalid, require, take_one_of, take_type_of};
use crate::modifiers::{Modifiers, Refusal};
use crate::types::Type::{self, *};
use half::{bf16, f16};
use rustc_apfloat::ieee::Quad;
use rustc_apfloat::{Float, Round};

/// The types that all convert to each other.
const SCALARS: &[Type] = &[U8, U16, U32, U64, S8, S16, S32, S64, F16, Bf16, F32, F64];

pub fn decode(modifiers: &mut Modifiers<'_>) -> Decoded {
    if modifiers.take("pack") {
        return pack(modifiers);
    }
    let (to, from) = (modifiers.take_type()?, modifiers.take_type()?);
    match (to, from) {
        (F16x2 | Bf16x2 | Tf32, F32) | (E4m3x2 | E5m2x2, F32 | F16x2) | (F16x2, E4m3x2 | E5m2x2) => {
            float_to_float(to, from, modifiers)
        }
        (E4m3x2 | E5m2x2, Bf16x2) | (Bf16x2, E4m3x2 | E5m2x2) => Err(Refusal::Unsupported),
        _ if !SCALARS.contains(&to) || !SCALARS.contains(&from) => Err(invalid("these types cannot be converted")),
        _ => match (to.is_float(), from.is_float()) {
            (false, false) => integer_to_integer(to, from, modifiers),
            (false, true) => float_to_integer(to, from, modifiers),
            (true, false) => integer_to_float(to, from, modifiers),
            (true, true) => float_to_float(to, from, modifiers),
        },
    }
}

fn integer_to_integer(to: Type, from: Type, modifiers: &mut Modifiers<'_>) -> Decoded {
    let (result, input) = (Integer::of(to), Integer::of(from));
    let always_fits =
        [i128::MIN, i128::MAX].map(|far| input.saturate(far)).iter().all(|&end| result.saturate(end) == end);
    Ok(if always_fits {
        Arithmetic::cheap(to, &[from], move |[a]| input.extend(a))
    } else if modifiers.take("sat") {
        Arithmetic::costly(to, &[from], move |[a]| result.saturate(input.value(a)) as u64)
    } else {
        Arithmetic::cheap(to, &[from], move |[a]| result.extend(input.extend(a)))
    })
}

/// The function that a modifier such as `rzi` asks for.
fn integer_rounding(word: &str) -> Option<fn(f64) -> f64> {
    match word {
        "rni" => Some(libm::roundeven),
        "rzi" => Some(libm::trunc),
        "rmi" => Some(libm::floor),
        "rpi" => Some(libm::ceil),
        _ => None,
    }
}

/// Takes `.ftz`, which applies to whichever side is an `f32`.
///
/// Against the ISA, `ptxas` drops it from a conversion to `f16`, so a subnormal input can round away from zero.
fn take_forms(to: Type, from: Type, modifiers: &mut Modifiers<'_>) -> [FloatForm; 2] {
    let ftz = (to == F32 || from == F32 && SCALARS.contains(&to)) && modifiers.take("ftz");
    [to, from].map(|ty| FloatForm { ftz: ftz && ty == F32 && to != F16, ..FloatForm::plain(ty) })
}

fn take_sat(to: Type, from: Type, modifiers: &mut Modifiers<'_>) -> Clamp {
    let has_sat = [to, from].iter().all(|ty| SCALARS.contains(ty) && *ty != Bf16);
    if has_sat && modifiers.take("sat") { Clamp::Sat } else { Clamp::None }
}

fn float_to_integer(to: Type, from: Type, modifiers: &mut Modifiers<'_>) -> Decoded {
    let [_, input] = take_forms(to, from, modifiers);
    // The result saturates with or without `.sat`.
    take_sat(to, from, modifiers);
    if (to, from) == (S32, F32) && modifiers.take("rzi") {
        // C's cast from `float` to `int`, which is Rust's too.
        return Ok(Arithmetic::cheap(to, &[from], |[a]| single(a) as i32 as u64));
    }
    let round =
        modifiers.take_with(integer_rounding).ok_or_else(|| invalid("an integer rounding modifier is missing"))?;
    let result = Integer::of(to);
    let for_nan = if from == F64 || to.bits() == 64 { result.extend(1 << (to.bits() - 1)) } else { 0 };
    Ok(Arithmetic::costly(to, &[from], move |[a]| {
        let value = input.format.value(input.read(a));
        if value.is_nan() { for_nan } else { result.saturate(round(value) as i128) as u64 }
    }))
}

fn integer_to_float(to: Type, from: Type, modifiers: &mut Modifiers<'_>) -> Decoded {
    // No integer becomes a subnormal number, so `.ftz` has nothing to flush.
    let [FloatForm { format, .. }, _] = take_forms(to, from, modifiers);
    let (input, clamp) = (Integer::of(from), take_sat(to, from, modifiers));
    let round = modifiers.take_with(rounding).ok_or_else(|| invalid("a rounding modifier is missing"))?;
    if to == F32 && from.bits() <= 32 && round == NEAREST && clamp == Clamp::None {
        return Ok(match from {
            U32 => Arithmetic::cheap(to, &[from], |[a]| (a as u32 as f32).to_bits().into()),
            _ => Arithmetic::cheap(to, &[from], move |[a]| (input.extend(a) as i32 as f32).to_bits().into()),
        });
    }
    Ok(Arithmetic::costly(to, &[from], move |[a]| {
        let value = input.value(a);
        let fits_f64 = value.unsigned_abs() >> f64::MANTISSA_DIGITS == 0;
        let bits = if fits_f64 && round == NEAREST {
            format.nearest(value as i64 as f64)
        } else {
            format.round(Quad::from_i128(value).value, round)
        };
        clamp.apply(format, bits)
    }))
}

/// A conversion of one float to another.
#[derive(Clone, Copy)]
struct Conversion {
    result: FloatForm,
    input: FloatForm,
    to_whole_number: Option<fn(f64) -> f64>,
    round: Round,
    /// The magnitude that `.satfinite` clamps to, or else infinity.
    limit: f64,
}

impl Conversion {
    fn take(to: Type, from: Type, modifiers: &mut Modifiers<'_>) -> Result<Self, Refusal> {
        // The conversions for machine learning have `.relu` and `.satfinite`, in place of `.ftz` and `.sat`.
        let is_scalar = SCALARS.contains(&to);
        let has_relu = !is_scalar || matches!((to, from), (F16 | Bf16, F32));
        let relu = has_relu && modifiers.take("relu");
        let satfinite = has_relu && from.bits() == 32 && modifiers.take("satfinite");
        let is_classic = is_scalar && !relu && !satfinite;
        let [mut result, mut input] = [to, from].map(FloatForm::plain);
        if is_classic {
            [result, input] = take_forms(to, from, modifiers);
            result.clamp = take_sat(to, from, modifiers);
        } else if relu {
            result.clamp = Clamp::Relu;
        }
        require(satfinite || result.format.bits() != 8, "`.satfinite` is missing")?;

        let round = match (to, from) {
            (Tf32, _) if !relu && modifiers.take("rna") => Round::NearestTiesToAway,
            (E4m3x2 | E5m2x2, _) | (_, E4m3x2 | E5m2x2) => take_one_of(modifiers, &["rn"]).map(|_| NEAREST)?,
            _ if !is_classic => rounding(take_one_of(modifiers, &["rn", "rz"])?).unwrap_or(NEAREST),
            _ if to.bits() < from.bits() => {
                modifiers.take_with(rounding).ok_or_else(|| invalid("a rounding modifier is missing"))?
            }
            _ if to != from && (to == Bf16 || from == Bf16) => modifiers.take_with(rounding).unwrap_or(NEAREST),
            _ => NEAREST,
        };
        if to == Tf32 && satfinite && round != Round::NearestTiesToAway {
            return Err(Refusal::Unsupported);
        }
        let to_whole_number = if to == from { modifiers.take_with(integer_rounding) } else { None };
        let limit = if satfinite { result.format.value(result.format.largest()) } else { f64::INFINITY };
        Ok(Self { result, input, to_whole_number, round, limit })
    }

    /// Converts the float in the low bits.
    fn apply(self, bits: u64) -> u64 {
        let (to, bits) = (self.result.format, self.input.read(bits));
        let value = self.input.format.value(bits).clamp(-self.limit, self.limit);
        let value = self.to_whole_number.map_or(value, |round| round(value));
        let result = match self.round {
            _ if value.is_nan() => convert_nan(to, self.input.format, bits),
            NEAREST => to.nearest(value),
            round => to.round(quad(value), round),
        };
        let result = self.result.flush_if_tiny(result, self.round, || value);
        self.result.clamp.apply(to, self.result.read(result))
    }
}

/// A NaN keeps its sign and the top of its payload between `f32` and `f64`, and from `bf16` to `f32`.
fn convert_nan(to: Format, from: Format, bits: u64) -> u64 {
    match (to, from) {
        (Format::Single, Format::BFloat) => bits << 16,
        (Format::Single, Format::Double) => bits >> 32 & to.sign() | 0x7fc0_0000 | bits >> 29 & 0x3f_ffff,
        (Format::Double, Format::Single) => to.nan_from(&[bits >> 31 << 63 | to.infinity() | to.magnitude(bits << 29)]),
        _ => to.nan_from(&[bits]),
    }
}

fn float_to_float(to: Type, from: Type, modifiers: &mut Modifiers<'_>) -> Decoded {
    let conversion = Conversion::take(to, from, modifiers)?;
    let Conversion { result, input, to_whole_number, round, limit } = conversion;
    let pair = move |upper, lower| conversion.apply(upper) << result.format.bits() | conversion.apply(lower);
    if is_pair(from) {
        return Ok(Arithmetic::costly(to, &[from], move |[a]| pair(a >> input.format.bits(), a)));
    }
    if is_pair(to) {
        return Ok(Arithmetic::costly(to, &[from; 2], move |[a, b]| pair(a, b)));
    }
    // A `tf32` sits in the top of its register.
    let padding = to.bits() - result.format.bits();
    let general = Arithmetic::costly(to, &[from], move |[a]| conversion.apply(a) << padding);
    let is_plain = !result.ftz && !input.ftz && result.clamp == Clamp::None && to_whole_number.is_none();
    Ok(match (to, from) {
        _ if !is_plain || round != NEAREST || limit.is_finite() => general,
        _ if to == from => Arithmetic::cheap(to, &[from], |[a]| a),
        (F32, Bf16) => Arithmetic::cheap(to, &[from], |[a]| a << 16),
        (F32, F16) => general.with_shortcut(|[a]| shortcut(Format::Single, Format::Half, a)),
        (F32, F64) => general.with_shortcut(|[a]| shortcut(Format::Single, Format::Double, a)),
        (F64, F32) => general.with_shortcut(|[a]| shortcut(Format::Double, Format::Single, a)),
        (F16, F32) => general.with_shortcut(|[a]| (f16::from_f32(single(a)).to_bits().into(), single(a).is_nan())),
        (Bf16, F32) => general.with_shortcut(|[a]| (bf16::from_f32(single(a)).to_bits().into(), single(a).is_nan())),
        _ => general,
    })
}

#[inline(always)]
fn shortcut(to: Format, from: Format, bits: u64) -> (u64, bool) {
    let value = from.value(bits);
    (to.nearest(value), value.is_nan())
}

/// Saturates two integers to a few bits each, and shifts them into a third.
fn pack(modifiers: &mut Modifiers<'_>) -> Decoded {
    take_one_of(modifiers, &["sat"])?;
    let to = take_one_of(modifiers, &["u2", "s2", "u4", "s4", "u8", "s8", "u16", "s16"])?;
    take_type_of(modifiers, &[S32])?;
    let bits = to[1..].parse().unwrap_or(16);
    let inputs: &[_] = if bits == 16 { &[S32; 2] } else { &[S32, S32, take_type_of(modifiers, &[B32])?] };
    let field = Integer::new(bits, to.starts_with('s'));
    let narrow = move |value: u64| field.saturate((value as i32).into()) as u64 & ((1 << bits) - 1);
    Ok(Arithmetic::costly(U32, inputs, move |[a, b, c]| ((c << bits | narrow(a)) << bits | narrow(b)) & U32.mask()))
}
