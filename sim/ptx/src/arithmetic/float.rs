//! What all floating-point instructions share, and the ones that do not round.

use super::Arithmetic;
use super::format::{Clamp, Format, NEAREST, flush_single, is_pair, quad, single};
use super::integer::on_halves;
use super::syntax::{Decoded, require, take_one_of, take_type_of};
use crate::modifiers::{Modifiers, Refusal};
use crate::types::Type::{self, *};
use rustc_apfloat::Round;

/// The types of most floating-point instructions.
pub const FLOATS: &[Type] = &[F16, F16x2, Bf16, Bf16x2, F32, F64];

/// An instruction's type, and what it does to its inputs and its result.
#[derive(Clone, Copy)]
pub struct FloatForm {
    pub ty: Type,
    pub format: Format,
    /// Whether subnormal inputs and results become zeros.
    pub ftz: bool,
    pub clamp: Clamp,
}

impl FloatForm {
    /// The form with no modifiers.
    pub fn plain(ty: Type) -> Self {
        Self { ty, format: Format::of(ty), ftz: false, clamp: Clamp::None }
    }

    /// Takes the type, and `.ftz` if the type has it.
    pub fn take(modifiers: &mut Modifiers<'_>, allowed: &[Type]) -> Result<Self, Refusal> {
        let ty = take_type_of(modifiers, allowed)?;
        Ok(Self { ftz: matches!(ty, F16 | F16x2 | F32) && modifiers.take("ftz"), ..Self::plain(ty) })
    }

    /// The float in the low bits, after `.ftz`.
    #[inline]
    pub fn read(self, bits: u64) -> u64 {
        let bits = bits & self.format.mask();
        if self.ftz { self.format.flush(bits) } else { bits }
    }

    /// Applies `.ftz` to a result that may have been rounded up to the smallest normal number.
    ///
    /// A GPU rounds as if the exponent had no lower limit, and flushes what is then below that number. IEEE 754 calls
    /// this tininess after rounding. It keeps one more bit than a subnormal number has, so fewer values are rounded up.
    #[inline]
    pub fn flush_if_tiny(self, rounded: u64, round: Round, unrounded: impl Fn() -> f64) -> u64 {
        let (format, smallest) = (self.format, self.format.smallest_normal());
        if !self.ftz || format.magnitude(rounded) != smallest {
            return rounded;
        }
        // Twice the value is a normal number, so it is rounded with all of its bits.
        let doubled = format.round(quad(2.0 * unrounded()), round);
        if format.magnitude(doubled) < 2 * smallest { rounded & format.sign() } else { rounded }
    }

    /// Rounds a result to the nearest number, and applies [`Self::flush_if_tiny`].
    #[inline]
    pub fn nearest(self, value: f64) -> u64 {
        self.flush_if_tiny(self.format.nearest(value), NEAREST, || value)
    }

    /// Computes one lane. `compute` sees one float from each input, and may return any NaN.
    #[inline]
    pub fn apply<const N: usize>(self, inputs: [u64; N], compute: impl Fn([u64; N]) -> u64) -> u64 {
        let one_float = |inputs: [u64; N]| {
            let result = self.read(compute(inputs.map(|input| self.read(input))));
            let result = if self.format.is_nan(result) { self.format.nan_from(&inputs) } else { result };
            self.clamp.apply(self.format, result)
        };
        if is_pair(self.ty) { on_halves(inputs, one_float) } else { one_float(inputs) }
    }

    /// The instruction that does [`Self::apply`] in each lane.
    pub fn build<const N: usize>(self, compute: impl Fn([u64; N]) -> u64 + Send + Sync + 'static) -> Arithmetic {
        Arithmetic::costly(self.ty, &[self.ty; N], move |inputs| self.apply(inputs, &compute))
    }

    /// Lets the host compute an `f32` instruction that does not clamp.
    ///
    /// `general` decides where `compute` gives NaN, and with `.ftz` also where it gives the smallest normal number.
    pub fn on_host<const N: usize>(
        self,
        general: Arithmetic,
        compute: impl Fn([f32; N]) -> f32 + Copy + Send + Sync + 'static,
    ) -> Arithmetic {
        match self {
            Self { ty: F32, clamp: Clamp::None, ftz: false, .. } => general.with_shortcut(move |inputs| {
                let result = compute(inputs.map(single));
                (result.to_bits().into(), result.is_nan())
            }),
            Self { ty: F32, clamp: Clamp::None, ftz: true, .. } => general.with_shortcut(move |inputs| {
                let result = flush_single(compute(inputs.map(single).map(flush_single)));
                (result.to_bits().into(), result.is_nan() | (result.abs() == f32::MIN_POSITIVE))
            }),
            _ => general,
        }
    }
}

pub fn abs_or_neg(name: &str, modifiers: &mut Modifiers<'_>) -> Decoded {
    let form = FloatForm::take(modifiers, FLOATS)?;
    let sign = form.format.sign();
    Ok(match name {
        "abs" => form.on_host(form.build(move |[a]| a & !sign), |[a]| a.abs()),
        _ => form.on_host(form.build(move |[a]| a ^ sign), |[a]| -a),
    })
}

/// The smaller or the larger of two floats. A number wins over a NaN, and -0 is less than +0.
pub fn extreme(format: Format, is_min: bool, [a, b]: [u64; 2]) -> u64 {
    let rank = |bits: u64| if bits & format.sign() == 0 { bits as i64 } else { !format.magnitude(bits) as i64 };
    if format.is_nan(b) || !format.is_nan(a) && (rank(a) < rank(b)) == is_min { a } else { b }
}

pub fn min_or_max(name: &str, modifiers: &mut Modifiers<'_>, input_count: usize) -> Decoded {
    let form = FloatForm::take(modifiers, FLOATS)?;
    if form.ty == F32 && input_count == 3 {
        return Err(Refusal::Unsupported);
    }
    let (format, is_min) = (form.format, name == "min");
    let mut take = |word| form.ty != F64 && modifiers.take(word);
    let (nan_wins, xorsign) = (take("NaN"), take("xorsign"));
    require(take("abs") == xorsign, "`.xorsign` and `.abs` go together")?;
    let general = form.build(move |[a, b]| {
        if nan_wins && (format.is_nan(a) || format.is_nan(b)) {
            format.nan_from(&[])
        } else if xorsign {
            extreme(format, is_min, [format.magnitude(a), format.magnitude(b)]) | (a ^ b) & format.sign()
        } else {
            extreme(format, is_min, [a, b])
        }
    });
    Ok(match (xorsign, is_min) {
        (true, _) => general,
        (false, true) => form.on_host(general, |[a, b]| min_unless_nan(a, b)),
        (false, false) => form.on_host(general, |[a, b]| -min_unless_nan(-a, -b)),
    })
}

/// The smaller of two numbers, or NaN if either is one.
#[inline]
fn min_unless_nan(a: f32, b: f32) -> f32 {
    // The two choices differ only for zeros and NaNs, where combining their bits gives -0 and a NaN.
    let choose = |a: f32, b: f32| if a < b { a } else { b }.to_bits();
    f32::from_bits(choose(a, b) | choose(b, a))
}

/// The second input, with the sign of the first.
pub fn copysign(modifiers: &mut Modifiers<'_>) -> Decoded {
    let ty = take_type_of(modifiers, &[F32, F64])?;
    let sign = Format::of(ty).sign();
    Ok(Arithmetic::cheap(ty, &[ty; 2], move |[a, b]| a & sign | b & !sign))
}

pub fn testp(modifiers: &mut Modifiers<'_>) -> Decoded {
    let ty = take_type_of(modifiers, &[F32, F64])?;
    let format = Format::of(ty);
    let (normal, infinity) = (format.smallest_normal(), format.infinity());
    let test = take_one_of(modifiers, &["finite", "infinite", "number", "notanumber", "normal", "subnormal"])?;
    let magnitudes = match test {
        "finite" => 0..infinity,
        "infinite" => infinity..infinity + 1,
        "number" => 0..infinity + 1,
        "notanumber" => infinity + 1..format.sign(),
        "normal" => normal..infinity,
        _ => 1..normal,
    };
    // PTX counts the zeros as normal numbers.
    let includes_zero = test == "normal";
    Ok(Arithmetic::costly(Pred, &[ty], move |[a]| {
        let magnitude = format.magnitude(a);
        u64::from(magnitudes.contains(&magnitude) || includes_zero && magnitude == 0)
    }))
}
