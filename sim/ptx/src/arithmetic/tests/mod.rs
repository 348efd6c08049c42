//! Checks results against the ISA's definitions, and what is refused.

mod against_apfloat;

use super::format::Format;
use super::{Arithmetic, MAX_INPUTS, Results, Selector, atomic, decode};
use crate::lanes::{Lanes, Row, WARP_SIZE};
use crate::modifiers::{Modifiers, Refusal};
use crate::types::Type;
use std::array;

const CASES: [&str; 3] = [include_str!("integer.txt"), include_str!("float.txt"), include_str!("video.txt")];

/// Decodes an opcode that may be followed by selectors, as in `vmad.s32.s32.s32,,-b0,h1`.
fn try_decode(text: &str, input_count: usize) -> Option<Result<Arithmetic, Refusal>> {
    let mut words = text.split(',');
    let (name, modifiers) = Modifiers::split(words.next()?);
    let selectors = words.map(|word| Selector {
        suffix: Some(word.trim_start_matches('-')).filter(|suffix| !suffix.is_empty()),
        is_negated: word.starts_with('-'),
    });
    decode(name, modifiers, input_count, &selectors.collect::<Vec<_>>())
}

/// Runs the whole warp, with random bits above each input's type.
fn run(arithmetic: &Arithmetic, random: &mut fastrand::Rng, inputs: &[Row]) -> [Row; 2] {
    let rows: [Row; MAX_INPUTS] = array::from_fn(|index| {
        array::from_fn(|lane| match arithmetic.inputs.get(index) {
            Some(Type::Pred) => inputs[index][lane] & 1,
            Some(ty) => inputs[index][lane] & ty.mask() | random.u64(..) & !ty.mask(),
            None => random.u64(..),
        })
    });
    let mut results: Results = [[u64::MAX; WARP_SIZE]; 2].map(Box::new);
    arithmetic.run(Lanes::ALL, rows.each_ref(), &mut results);
    results.map(|row| *row)
}

/// Reads bits in hexadecimal, or a decimal number of type `ty`.
fn parse(word: &str, ty: Type) -> u64 {
    match word.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).unwrap(),
        None if ty.is_float() => Format::of(ty).nearest(word.parse().unwrap()),
        None => word.parse::<i64>().unwrap() as u64,
    }
}

/// Each case is a line with an opcode, its inputs, `=` and its results.
fn cases() -> impl Iterator<Item = &'static str> {
    CASES.iter().flat_map(|file| file.lines()).filter(|line| !line.is_empty() && !line.starts_with('#'))
}

#[test]
fn results_match_the_isa() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut wrong = Vec::new();
    for case in cases() {
        let (instruction, expected) = case.split_once(" = ").unwrap();
        let (opcode, inputs) = instruction.split_once(' ').unwrap();
        let reads_carry = ["addc", "subc", "madc"].contains(&Modifiers::split(opcode).0);
        let arithmetic =
            try_decode(opcode, inputs.split(' ').count() - usize::from(reads_carry)).expect(case).expect(case);
        let inputs = inputs.split(' ').zip(&arithmetic.inputs).map(|(word, &ty)| [parse(word, ty); WARP_SIZE]);
        let results = run(&arithmetic, &mut random, &inputs.collect::<Vec<_>>());
        assert_eq!(expected.split(' ').count(), arithmetic.results.len(), "{case}");
        for ((word, &ty), row) in expected.split(' ').zip(&arithmetic.results).zip(results) {
            let is_extended = ty == Type::Pred || opcode.starts_with("cvt") && !ty.is_float();
            let mask = if is_extended { u64::MAX } else { ty.mask() };
            let differs = |&result: &u64| (result ^ parse(word, ty)) & mask != 0;
            wrong.extend(row.into_iter().find(differs).map(|result| format!("{case}, not {:#x}", result & mask)));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn shifts_may_differ_between_lanes() {
    let arithmetic = try_decode("shl.b64", 2).unwrap().unwrap();
    let counts = array::from_fn(|lane| 3 * lane as u64);
    let [results, _] = run(&arithmetic, &mut fastrand::Rng::with_seed(2), &[[1; WARP_SIZE], counts]);
    assert_eq!(results, counts.map(|count| 1u64.unbounded_shl(count as u32)));
}

#[test]
fn wrong_forms_are_refused() {
    for (opcode, input_count, text) in [
        ("add", 2, "a type is missing"),
        ("add.s32", 3, "expected 3 operands"),
        ("add.b32", 2, "unexpected type `.b32`"),
        ("add.sat.u64", 2, "unexpected modifier `.sat`"),
        ("add.rn.rz.f32", 2, "unexpected modifier `.rz`"),
        ("mul.s32", 2, "expected `.lo` or `.hi` or `.wide`"),
        ("fma.f32", 3, "a rounding modifier is missing"),
        ("setp.lt.b32", 2, "a comparison for this type is missing"),
        ("cvt.s32.f32", 1, "an integer rounding modifier is missing"),
        ("cvt.rn.e4m3x2.f32", 2, "`.satfinite` is missing"),
        ("vadd.u32.u32.u32,,b4", 2, "unexpected selector `.b4`"),
        ("vadd4.u32.u32.u32,b01", 3, "unexpected selector `.b01`"),
        ("add.s32,,b0", 2, "only a video instruction can negate an operand or select a part of it"),
    ] {
        assert_eq!(try_decode(opcode, input_count).unwrap().unwrap_err(), Refusal::Invalid(text.to_owned()));
    }
    for opcode in ["fma.rn.f32x2", "max.f32", "fma.rn.f32.bf16", "cvt.rs.f16x2.f32", "cvt.rn.satfinite.e2m1x2.f32"] {
        assert_eq!(try_decode(opcode, 3).unwrap().unwrap_err(), Refusal::Unsupported, "{opcode}");
    }
    assert!(["mov.b32", "vote.all.pred", "vmad2", ""].iter().all(|opcode| try_decode(opcode, 1).is_none()));
}

/// Swaps words between the cases' opcodes, and runs what decodes on extreme values.
#[test]
fn nothing_panics() {
    let mut random = fastrand::Rng::with_seed(3);
    let split = |case: &'static str| case.split(' ').next().unwrap().split_inclusive(['.', ',']).collect();
    let opcodes: Vec<Vec<&str>> = cases().map(split).collect();
    let words = opcodes.concat();
    for _ in 0..20_000 {
        let mut opcode = random.choice(&opcodes).unwrap().clone();
        for word in &mut opcode {
            if random.u8(..4) == 0 {
                *word = random.choice(&words).unwrap();
            }
        }
        for arithmetic in (0..=MAX_INPUTS).filter_map(|count| try_decode(&opcode.concat(), count)?.ok()) {
            let mut extreme = |_| (u64::MAX << random.u32(..64) >> random.u32(..64)).wrapping_add(random.u64(..2));
            let inputs: [Row; MAX_INPUTS] = array::from_fn(|_| array::from_fn(&mut extreme));
            run(&arithmetic, &mut random, &inputs);
        }
    }
}

#[test]
fn atomics_match_the_isa() {
    for (operation, ty, in_global, [old, b, c], expected) in [
        ("inc", Type::U32, true, [4, 5, 0], 5),
        ("inc", Type::U32, true, [5, 5, 0], 0),
        ("dec", Type::U32, true, [0, 5, 0], 5),
        ("dec", Type::U32, true, [6, 3, 0], 3),
        ("dec", Type::U32, true, [3, 3, 0], 2),
        ("cas", Type::B16, true, [1, 0x1_0001, 7], 7),
        ("cas", Type::B32, true, [1, 0x1_0001, 7], 1),
        ("min", Type::S32, true, [1, 0xffff_ffff, 0], 0xffff_ffff),
        ("add", Type::F32, true, [1, 1, 0], 0),
        ("add", Type::F32, false, [1, 1, 0], 2),
        ("add", Type::F16x2, true, [0x3c00_0001, 0x3c00_0001, 0], 0x4000_0002),
        ("max", Type::Bf16, true, [0x7fff, 0x3f80, 0], 0x3f80),
    ] {
        assert_eq!(atomic(operation, ty, in_global).unwrap()(old, b, c) & ty.mask(), expected, "{operation} {ty:?}");
    }
    assert!(atomic("inc", Type::F32, true).is_none());
}
