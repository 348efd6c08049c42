//! Checks the forms that use the host's arithmetic against `rustc_apfloat`, on seeded random inputs.

use super::{run, try_decode};
use crate::arithmetic::format::{Format, from_bits};
use crate::lanes::{Row, WARP_SIZE};
use crate::types::Type;
use fastrand::Rng;
use rustc_apfloat::ieee::{BFloat, Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert};
use std::array;

/// A float with long runs of equal bits, which make ties likely. A wild one may also be tiny, huge or a NaN.
fn random_float(random: &mut Rng, format: Format, is_wild: bool) -> u64 {
    let unit = format.smallest_normal();
    let mut run_of_ones = || u64::MAX >> random.u32(..64);
    let fraction = (run_of_ones() ^ run_of_ones() ^ run_of_ones()) % unit;
    let exponent = match random.u8(..6) {
        0 if is_wild => 0,
        1 if is_wild => format.infinity(),
        2 if is_wild => random.u64(..) & format.infinity(),
        _ => format.one() - 14 * unit + random.u64(..28) * unit,
    };
    random.u64(..) & format.sign() | exponent | fraction
}

/// Compares `opcode` with `expected` on inputs of type `F`. The bits of an `f64` NaN are not compared.
fn check<F: Float, const N: usize>(opcode: &str, expected: impl Fn([F; N]) -> u128) {
    let arithmetic = try_decode(opcode, N).expect(opcode).expect(opcode);
    let (format, result_type) = (Format::of(arithmetic.inputs[0]), arithmetic.results[0]);
    let (result_format, ftz) = (Format::of(result_type), opcode.contains("ftz"));
    let flush = |bits| if ftz { format.flush(bits) } else { bits };
    let mut random = Rng::with_seed(4);
    for warp in 0..1000 {
        // A doubt in one lane sends a whole warp down the slow path, so half of the warps have the same in all.
        let inputs: [Row; N] = array::from_fn(|_| {
            let row: Row = array::from_fn(|_| random_float(&mut random, format, warp % 4 < 2));
            if warp % 2 == 0 { row } else { [row[0]; WARP_SIZE] }
        });
        let [results, _] = run(&arithmetic, &mut random, &inputs);
        for (lane, result) in results.into_iter().enumerate() {
            let (inputs, result) = (inputs.map(|row| row[lane]), result & result_type.mask());
            let mut expected = expected(inputs.map(|input| from_bits(flush(input)))) as u64;
            if result_type.is_float() {
                if result_format.is_nan(expected) && result_format.is_nan(result) && opcode.contains("f64") {
                    continue;
                }
                expected = if result_format.is_nan(expected) { result_format.nan_from(&[]) } else { flush(expected) };
            }
            assert_eq!(result, expected, "{opcode} {inputs:x?}");
        }
    }
}

fn check_arithmetic<F: Float>(ty: &str) {
    check(&format!("add.{ty}"), |[a, b]: [F; 2]| (a + b).value.to_bits());
    check(&format!("sub.{ty}"), |[a, b]: [F; 2]| (a - b).value.to_bits());
    check(&format!("mul.{ty}"), |[a, b]: [F; 2]| (a * b).value.to_bits());
    check(&format!("fma.rn.{ty}"), |[a, b, c]: [F; 3]| a.mul_add(b, c).value.to_bits());
    check(&format!("setp.eq.{ty}"), |[a, b]: [F; 2]| (a == b).into());
    check(&format!("setp.le.{ty}"), |[a, b]: [F; 2]| (a <= b).into());
    check(&format!("setp.neu.{ty}"), |[a, b]: [F; 2]| (a != b).into());
    check(&format!("setp.gtu.{ty}"), |[a, b]: [F; 2]| (!a.le(&b)).into());
    check(&format!("setp.ltu.{ty}"), |[a, b]: [F; 2]| (!a.ge(&b)).into());
}

fn check_conversion<To: Float, From: FloatConvert<To>>(opcode: &str) {
    check(opcode, |[a]: [From; 1]| a.convert(&mut false).value.to_bits());
}

#[test]
fn arithmetic() {
    check_arithmetic::<Half>("f16");
    check_arithmetic::<BFloat>("bf16");
    check_arithmetic::<Single>("f32");
    check_arithmetic::<Single>("ftz.f32");
    check_arithmetic::<Double>("f64");
    check("div.rn.f32", |[a, b]: [Single; 2]| (a / b).value.to_bits());
    check("min.NaN.ftz.f32", |[a, b]: [Single; 2]| a.minimum(b).to_bits());
    check("max.NaN.f32", |[a, b]: [Single; 2]| a.maximum(b).to_bits());
}

#[test]
fn conversions() {
    check_conversion::<Half, Single>("cvt.rn.f16.f32");
    check_conversion::<Half, Double>("cvt.rn.f16.f64");
    check_conversion::<BFloat, Single>("cvt.rn.bf16.f32");
    check_conversion::<BFloat, Double>("cvt.rn.bf16.f64");
    check_conversion::<Single, Double>("cvt.rn.f32.f64");
    check_conversion::<Single, Half>("cvt.f32.f16");
    check_conversion::<Double, Single>("cvt.f64.f32");
    check("cvt.rzi.s32.f32", |[a]: [Single; 1]| a.to_i128(32).value as u128 & u128::from(Type::S32.mask()));
}
