//! `fma.rn.f32`, the inner loop of most kernels.
//!
//! A portable build cannot use the host's own fused instruction without a call for each lane. But the product of two
//! `f32`s is exact in an `f64`, so a sum in `f64` that is rounded to `f32` is nearly always the right answer.

use super::float::FloatForm;
use super::format::{flush_single, single};
use super::operation::in_lane;
use super::{Arithmetic, Inputs};
use crate::lanes::{Row, WARP_SIZE};
use crate::types::Type::F32;

pub fn nearest_single(form: FloatForm) -> Arithmetic {
    if form.ftz { build(form, flush_single) } else { build(form, |value| value) }
}

/// `flush` is applied to each input.
fn build(form: FloatForm, flush: impl Fn(f32) -> f32 + Copy + Send + Sync + 'static) -> Arithmetic {
    Arithmetic::whole_warp(&[F32], &[F32; 3], move |lanes, inputs, [row, _]| {
        if !round_twice(row, inputs, flush) {
            for lane in lanes.iter() {
                row[lane] = form.apply(in_lane(inputs, lane), |floats| {
                    form.nearest(narrow(floats.map(|bits| single(bits).into())))
                });
            }
        }
    })
}

/// `a * b + c` for formats narrower than `f64`, in a form that can be rounded once more.
///
/// The product is exact. The sum is rounded towards zero, and its lowest bit is set if anything was lost.
#[inline]
pub fn narrow([a, b, c]: [f64; 3]) -> f64 {
    let product = a * b;
    let sum = product + c;
    // Knuth's two-sum gives exactly what the rounding lost.
    let from_c = sum - product;
    let lost = (product - (sum - from_c)) + (c - from_c);
    if lost == 0.0 || !sum.is_finite() {
        return sum;
    }
    let is_too_large = (lost < 0.0) != (sum < 0.0);
    f64::from_bits((sum.to_bits() - u64::from(is_too_large)) | 1)
}

/// Computes every lane in `f64`, and says whether all the results are sure to be right.
///
/// Rounding twice differs from rounding once only if the sum lands halfway between two `f32`s. For a normal result,
/// the 29 bits that are dropped show that. A subnormal one is never trusted, and neither is the smallest normal one
/// or a NaN.
#[inline(always)]
fn round_twice(row: &mut Row, inputs: Inputs<'_>, flush: impl Fn(f32) -> f32) -> bool {
    // These are separate loops so that those on 32-bit values do twice as many lanes at a time.
    let (mut low_words, mut results) = ([0u32; WARP_SIZE], [0f32; WARP_SIZE]);
    for lane in 0..WARP_SIZE {
        let input = |index: usize| f64::from(flush(single(inputs[index][lane])));
        let sum = input(0) * input(1) + input(2);
        (low_words[lane], results[lane]) = (sum.to_bits() as u32, sum as f32);
    }
    let mut doubts = 0;
    for (low_word, result) in low_words.iter().zip(&results) {
        let is_halfway = low_word << 3 == 1 << 31;
        let is_tiny = result.abs().to_bits().wrapping_sub(1) < f32::MIN_POSITIVE.to_bits();
        doubts |= u32::from(is_halfway | is_tiny | result.is_nan());
    }
    for (bits, result) in row.iter_mut().zip(&results) {
        *bits = result.to_bits().into();
    }
    doubts == 0
}
