//! The floating-point formats, and rounding to them.
//!
//! A float is passed around as its bits, in a `u64` with zeros above them.

use crate::types::Type;
use half::{bf16, f16};
use rustc_apfloat::ieee::{self, IeeeFloat, Quad, Semantics};
use rustc_apfloat::{Float, FloatConvert, Round};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// Has no infinity, and only one NaN of each sign.
    E4m3,
    E5m2,
    Half,
    BFloat,
    /// The top 19 bits of a `Single`.
    Tf32,
    Single,
    Double,
}

struct Tf32Semantics;

impl Semantics for Tf32Semantics {
    const BITS: usize = 19;
    const EXP_BITS: usize = 8;
}

impl Format {
    /// The format of a float type, or of each float in a pair.
    pub fn of(ty: Type) -> Self {
        match ty {
            Type::E4m3x2 => Self::E4m3,
            Type::E5m2x2 => Self::E5m2,
            Type::F16 | Type::F16x2 => Self::Half,
            Type::Bf16 | Type::Bf16x2 => Self::BFloat,
            Type::Tf32 => Self::Tf32,
            Type::F32 => Self::Single,
            _ => Self::Double,
        }
    }

    /// How many bits the exponent and the fraction have.
    #[inline]
    fn fields(self) -> (u32, u32) {
        match self {
            Self::E4m3 => (4, 3),
            Self::E5m2 => (5, 2),
            Self::Half => (5, 10),
            Self::BFloat => (8, 7),
            Self::Tf32 => (8, 10),
            Self::Single => (8, 23),
            Self::Double => (11, 52),
        }
    }

    #[inline]
    pub fn bits(self) -> u32 {
        let (exponent, fraction) = self.fields();
        1 + exponent + fraction
    }

    #[inline]
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    #[inline]
    pub fn sign(self) -> u64 {
        1 << (self.bits() - 1)
    }

    #[inline]
    pub fn smallest_normal(self) -> u64 {
        1 << self.fields().1
    }

    /// All the bits of the exponent.
    #[inline]
    pub fn infinity(self) -> u64 {
        self.sign() - self.smallest_normal()
    }

    #[inline]
    pub fn one(self) -> u64 {
        self.infinity() >> 1 & self.infinity()
    }

    /// The largest finite number.
    pub fn largest(self) -> u64 {
        if self == Self::E4m3 { 0x7e } else { self.infinity() - 1 }
    }

    #[inline]
    pub fn magnitude(self, bits: u64) -> u64 {
        bits & (self.sign() - 1)
    }

    #[inline]
    pub fn is_nan(self, bits: u64) -> bool {
        self.magnitude(bits) > if self == Self::E4m3 { self.largest() } else { self.infinity() }
    }

    /// The NaN that an instruction returns. Only `f64` instructions pass on one from their `inputs`.
    pub fn nan_from(self, inputs: &[u64]) -> u64 {
        const QUIET: u64 = 1 << 51;
        match self {
            Self::Double => inputs.iter().find(|&&input| self.is_nan(input)).unwrap_or(&(0xfff << 52)) | QUIET,
            _ => self.sign() - 1,
        }
    }

    /// Turns a subnormal number into a zero of the same sign.
    #[inline]
    pub fn flush(self, bits: u64) -> u64 {
        if bits & self.infinity() == 0 { bits & self.sign() } else { bits }
    }

    /// The exact value.
    #[inline(always)]
    pub fn value(self, bits: u64) -> f64 {
        match self {
            Self::E4m3 => e4m3_value(bits),
            Self::E5m2 => f16::from_bits((bits << 8) as u16).to_f32().into(),
            Self::Half => f16::from_bits(bits as u16).to_f32().into(),
            Self::BFloat => single(bits << 16).into(),
            Self::Tf32 => single(bits << 13).into(),
            Self::Single => single(bits).into(),
            Self::Double => f64::from_bits(bits),
        }
    }

    /// Rounds to the nearest number, on the host's own hardware where it can.
    #[inline(always)]
    pub fn nearest(self, value: f64) -> u64 {
        match self {
            Self::Half => f16::from_f32(narrow_to_odd(value)).to_bits().into(),
            Self::BFloat => bf16::from_f32(narrow_to_odd(value)).to_bits().into(),
            Self::Single => (value as f32).to_bits().into(),
            Self::Double => value.to_bits(),
            _ => self.round(quad(value), NEAREST),
        }
    }

    /// Rounds in software. A `Quad` holds every PTX float and integer exactly.
    pub fn round(self, value: Quad, round: Round) -> u64 {
        match self {
            Self::E4m3 => convert::<_, ieee::Float8E4M3FN>(value, round),
            Self::E5m2 => convert::<_, ieee::Float8E5M2>(value, round),
            Self::Half => convert::<_, ieee::Half>(value, round),
            Self::BFloat => convert::<_, ieee::BFloat>(value, round),
            Self::Tf32 => convert::<_, IeeeFloat<Tf32Semantics>>(value, round),
            Self::Single => convert::<_, ieee::Single>(value, round),
            Self::Double => convert::<_, ieee::Double>(value, round),
        }
    }
}

/// The rounding of `.rn`.
pub const NEAREST: Round = Round::NearestTiesToEven;

/// The rounding that a modifier such as `rz` asks for.
pub fn rounding(word: &str) -> Option<Round> {
    match word {
        "rn" => Some(NEAREST),
        "rz" => Some(Round::TowardZero),
        "rm" => Some(Round::TowardNegative),
        "rp" => Some(Round::TowardPositive),
        _ => None,
    }
}

/// Whether the type is two floats packed together.
pub fn is_pair(ty: Type) -> bool {
    matches!(ty, Type::F16x2 | Type::Bf16x2 | Type::E4m3x2 | Type::E5m2x2)
}

/// The `f32` in the low bits.
#[inline]
pub fn single(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

/// [`Format::flush`] for an `f32`, in a form that vectorizes.
#[inline]
pub fn flush_single(value: f32) -> f32 {
    let keep = if value.abs() < f32::MIN_POSITIVE { 1 << 31 } else { u32::MAX };
    f32::from_bits(value.to_bits() & keep)
}

pub fn from_bits<F: Float>(bits: u64) -> F {
    F::from_bits(bits.into())
}

#[inline(never)]
pub fn quad(value: f64) -> Quad {
    from_bits::<ieee::Double>(value.to_bits()).convert(&mut false).value
}

#[inline(never)]
fn e4m3_value(bits: u64) -> f64 {
    f64::from_bits(convert::<_, ieee::Double>(from_bits::<ieee::Float8E4M3FN>(bits & 0xff), NEAREST))
}

fn convert<From: FloatConvert<To>, To: Float>(value: From, round: Round) -> u64 {
    value.convert_r(round, &mut false).value.to_bits() as u64
}

/// Rounds towards zero, and sets the lowest bit if anything was lost.
///
/// Rounding to nearest twice can be wrong, because the first step can make a tie. This first step cannot.
#[inline]
fn narrow_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    let (before, after) = (value.abs(), f64::from(nearest).abs());
    f32::from_bits((nearest.to_bits() - u32::from(after > before)) | u32::from(after != before))
}

/// What `.sat` and `.relu` do to a result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Clamp {
    None,
    /// To the range from 0 to 1. A NaN becomes 0.
    Sat,
    /// To 0 or more. A NaN stays.
    Relu,
}

impl Clamp {
    #[inline]
    pub fn apply(self, format: Format, bits: u64) -> u64 {
        match self {
            Self::None => bits,
            Self::Relu if format.is_nan(bits) => bits,
            _ if format.is_nan(bits) || bits & format.sign() != 0 => 0,
            Self::Sat => bits.min(format.one()),
            Self::Relu => bits,
        }
    }
}
