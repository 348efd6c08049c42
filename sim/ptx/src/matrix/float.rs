//! Sums the products of floats of up to 32 bits.
//!
//! PTX does not define the order or the rounding of these sums. They follow the H100: the published measurements of
//! its tensor cores, and the machine code that ptxas makes for the forms that they lack. Other GPUs differ from it in
//! the last bits.

use super::element::Element;

/// The order in which products are summed.
#[derive(Clone, Copy, Debug)]
pub(super) enum FloatSum {
    /// Starts from C, and adds this many products between one rounding and the next.
    Blocks(usize),
    /// For fp8: one block from the low halves of the registers, one from the high halves, and then C.
    Halves,
    /// For `mma.m8n8k4`: one f32 fused multiply-add for each product, and then C.
    OneByOne,
}

impl FloatSum {
    /// The bits of one element of D. The accumulators are f16 or f32.
    pub fn run(self, a: &[Number], b: &[Number], c: u64, c_type: Element, d_type: Element) -> u64 {
        let c = Number::new(c_type, c);
        let sum_type = if c_type == d_type { d_type } else { Element::F32 };
        let rounded = |sum| Number::new(sum_type, round(sum, sum_type));
        let sum = match self {
            Self::Blocks(len) if a.len() <= len && sum_type == d_type => block_sum(a.iter().zip(b), c),
            Self::Blocks(len) => {
                let blocks = a.chunks(len).zip(b.chunks(len));
                blocks.fold(c, |sum, (a, b)| rounded(block_sum(a.iter().zip(b), sum))).value
            }
            Self::Halves => {
                let half = |half| a.iter().zip(b).enumerate().filter(move |(k, _)| k / 2 % 2 == half).map(|(_, ab)| ab);
                let low = rounded(block_sum(half(0), Number::new(sum_type, 0)));
                f64::from(rounded(block_sum(half(1), low)).value as f32 + c.value as f32)
            }
            Self::OneByOne => {
                let sum = a.iter().zip(b).fold(0.0, |sum, (a, b)| (a.value as f32).mul_add(b.value as f32, sum));
                f64::from(sum + c.value as f32)
            }
        };
        round(sum, d_type)
    }
}

/// A float of up to 32 bits. The product of two is exact in an `f64`.
#[derive(Clone, Copy)]
pub(super) struct Number {
    value: f64,
    /// The exponent as it is stored, so a subnormal has that of the smallest normal number.
    exponent: i32,
}

/// The exponent of zero: so low that a product with it never decides where a sum is cut off.
const ZERO: i32 = -1_000;
/// The exponent of infinity and NaN: so high that it shows even in a product with zero.
const NOT_FINITE: i32 = 10_000;
/// How many bits each term keeps below the largest exponent in its block.
const KEPT_BITS: i32 = 25;

impl Number {
    pub fn new(element: Element, bits: u64) -> Self {
        let (exponent_bits, fraction_bits, bits) = match element {
            Element::E4m3 => (4, 3, bits),
            Element::E5m2 => (5, 2, bits),
            Element::F16 => (5, 10, bits),
            Element::Bf16 => (8, 7, bits),
            // The low 13 bits are dropped, not rounded.
            Element::Tf32 => (8, 10, bits >> 13),
            _ => (8, 23, bits),
        };
        let all_ones = (1 << exponent_bits) - 1;
        let field = (bits >> fraction_bits) as i32 & all_ones;
        let fraction = bits as i32 & ((1 << fraction_bits) - 1);
        let sign = 1 - 2 * (bits >> (exponent_bits + fraction_bits) & 1) as i32;
        // e4m3 has no infinity, and uses its top exponent for numbers, except for one NaN.
        if field == all_ones && (element != Element::E4m3 || fraction == 7) {
            let value = if fraction == 0 { f64::from(sign) * f64::INFINITY } else { f64::NAN };
            return Self { value, exponent: NOT_FINITE };
        }
        let exponent = field.max(1) - all_ones / 2;
        let significand = i32::from(field != 0) << fraction_bits | fraction;
        let value = f64::from(sign * significand) * power_of_two(exponent - fraction_bits);
        match element {
            _ if significand == 0 => Self { value, exponent: ZERO },
            // It is converted to f16 first, in which its subnormals are normal.
            Element::E4m3 => Self { value, exponent: exponent_of(value) },
            _ => Self { value, exponent },
        }
    }
}

/// Lines `c` and the products up with the largest of them, cuts off their low bits, and adds what is left exactly.
fn block_sum<'a>(pairs: impl Iterator<Item = (&'a Number, &'a Number)> + Clone, c: Number) -> f64 {
    let largest = pairs.clone().fold(c.exponent, |largest, (a, b)| largest.max(a.exponent + b.exponent));
    let terms = pairs.map(|(a, b)| a.value * b.value).chain([c.value]);
    if largest >= NOT_FINITE + ZERO {
        return terms.sum();
    }
    let scale = power_of_two(KEPT_BITS - largest);
    terms.map(|term| (term * scale) as i64).sum::<i64>() as f64 * power_of_two(largest - KEPT_BITS)
}

/// An f16 result is rounded to nearest, and an f32 result towards zero. Both overflow to infinity.
fn round(sum: f64, result: Element) -> u64 {
    let exponent = exponent_of(sum);
    match result {
        Element::F16 if sum.is_nan() => 0x7fff,
        Element::F16 => {
            // `from_f64` can round twice, so it is given a number that needs no rounding.
            let last_bit = power_of_two(exponent.max(-14) - 10);
            half::f16::from_f64((sum / last_bit).round_ties_even() * last_bit).to_bits().into()
        }
        _ if sum.is_nan() => 0x7fff_ffff,
        _ => {
            let nearest = sum as f32;
            let was_rounded_up = exponent < 128 && f64::from(nearest).abs() > sum.abs();
            u64::from(nearest.to_bits() - u32::from(was_rounded_up))
        }
    }
}

fn exponent_of(value: f64) -> i32 {
    (value.to_bits() >> 52 & 0x7ff) as i32 - 1023
}

/// Stops at the ends of the range of normal `f64` numbers.
fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent.clamp(-1022, 1023) + 1023) as u64) << 52)
}
