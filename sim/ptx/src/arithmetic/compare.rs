//! Comparisons, and selections that depend on them.

use super::Arithmetic;
use super::float::FloatForm;
use super::format::{Format, flush_single, is_pair, single};
use super::integer::{Integer, on_halves};
use super::operation::in_lane;
use super::syntax::{Decoded, invalid, require, take_type_of};
use crate::lanes::WARP_SIZE;
use crate::modifiers::{Modifiers, Refusal};
use crate::types::Type::{self, *};
use std::cmp::Ordering;

const SELECTED: &[Type] = &[B16, B32, B64, U16, U32, U64, S16, S32, S64, F32, F64];
const COMPARED: &[Type] = &[B16, B32, B64, U16, U32, U64, S16, S32, S64, F32, F64, F16, F16x2, Bf16, Bf16x2];

const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
/// One of the two is a NaN.
const UNORDERED: u8 = 8;
const ORDERED: u8 = LESS | EQUAL | GREATER;

/// A comparison such as `.le`, as the set of outcomes for which it holds.
#[derive(Clone, Copy)]
pub struct Comparison(u8);

impl Comparison {
    /// Takes one of the comparisons that `ty` has.
    pub fn take(modifiers: &mut Modifiers<'_>, ty: Type) -> Result<Self, Refusal> {
        let ordered = |word: &str| match word {
            "eq" => Some(EQUAL),
            "ne" => Some(LESS | GREATER),
            _ if matches!(ty, B16 | B32 | B64) => None,
            "lt" => Some(LESS),
            "le" => Some(LESS | EQUAL),
            "gt" => Some(GREATER),
            "ge" => Some(GREATER | EQUAL),
            _ => None,
        };
        let is_unsigned = matches!(ty, U16 | U32 | U64);
        let outcomes = modifiers.take_with(|word| match word {
            "lo" if is_unsigned => ordered("lt"),
            "ls" if is_unsigned => ordered("le"),
            "hi" if is_unsigned => ordered("gt"),
            "hs" if is_unsigned => ordered("ge"),
            "num" if ty.is_float() => Some(ORDERED),
            "nan" if ty.is_float() => Some(UNORDERED),
            _ if ty.is_float() && word.ends_with('u') => Some(ordered(word.strip_suffix('u')?)? | UNORDERED),
            _ => ordered(word),
        });
        outcomes.map(Self).ok_or_else(|| invalid("a comparison for this type is missing"))
    }

    pub fn holds<T: PartialOrd>(self, a: T, b: T) -> bool {
        let outcome = match a.partial_cmp(&b) {
            Some(Ordering::Less) => LESS,
            Some(Ordering::Equal) => EQUAL,
            Some(Ordering::Greater) => GREATER,
            None => UNORDERED,
        };
        self.0 & outcome != 0
    }
}

/// What `set` and `setp` share: a comparison, which may be combined with a predicate.
#[derive(Clone, Copy)]
struct Test {
    ty: Type,
    ftz: bool,
    comparison: Comparison,
    combine: Option<fn(u64, u64) -> u64>,
}

impl Test {
    fn take(modifiers: &mut Modifiers<'_>, allowed: &[Type]) -> Result<Self, Refusal> {
        let ty = take_type_of(modifiers, allowed)?;
        let combine = modifiers.take_with::<fn(u64, u64) -> u64>(|word| match word {
            "and" => Some(|t, c| t & c),
            "or" => Some(|t, c| t | c),
            "xor" => Some(|t, c| t ^ c),
            _ => None,
        });
        let ftz = matches!(ty, F16 | F16x2 | F32) && modifiers.take("ftz");
        Ok(Self { ty, ftz, comparison: Comparison::take(modifiers, ty)?, combine })
    }

    fn inputs(self) -> Vec<Type> {
        [self.ty; 2].into_iter().chain(self.combine.map(|_| Pred)).collect()
    }

    /// Compares two numbers, or the lower ones of two pairs.
    fn holds(self, a: u64, b: u64) -> bool {
        if self.ty.is_float() {
            let form = FloatForm { ftz: self.ftz, ..FloatForm::plain(self.ty) };
            self.comparison.holds(form.format.value(form.read(a)), form.format.value(form.read(b)))
        } else {
            let integer = Integer::of(self.ty);
            self.comparison.holds(integer.rank(a), integer.rank(b))
        }
    }

    fn combined(self, holds: bool, c: u64) -> u64 {
        self.combine.map_or(holds.into(), |combine| combine(holds.into(), c) & 1)
    }
}

/// The second result is the opposite of the first or, for pairs, the result for the upper halves.
pub fn setp(modifiers: &mut Modifiers<'_>) -> Decoded {
    let test = Test::take(modifiers, COMPARED)?;
    let (ty, integer) = (test.ty, Integer::of(test.ty));
    Ok(match ty {
        _ if test.combine.is_some() => general_setp(test),
        F32 if test.ftz => plain_setp(test, |bits| flush_single(single(bits))),
        F32 => plain_setp(test, single),
        F64 => plain_setp(test, f64::from_bits),
        S32 => plain_setp(test, |bits| bits as i32),
        U32 | B32 => plain_setp(test, |bits| bits as u32),
        _ if ty.is_float() => general_setp(test),
        _ => plain_setp(test, move |bits| integer.rank(bits)),
    })
}

fn general_setp(test: Test) -> Arithmetic {
    Arithmetic::with_two_results(&[Pred; 2], &test.inputs(), move |[a, b, c]| {
        let first = test.holds(a, b);
        let second = if is_pair(test.ty) { test.holds(a >> 16, b >> 16) } else { !first };
        [test.combined(first, c), test.combined(second, c)]
    })
}

/// A `setp` with only a comparison, in a form that vectorizes. `key` gives the number that an input stands for.
fn plain_setp<T: PartialOrd>(test: Test, key: impl Fn(u64) -> T + Copy + Send + Sync + 'static) -> Arithmetic {
    // A comparison that holds for NaN is the opposite of one that does not.
    let is_opposite = test.comparison.0 & UNORDERED != 0;
    let outcomes = if is_opposite { !test.comparison.0 & ORDERED } else { test.comparison.0 };
    let (ty, flip) = (test.ty, u64::from(is_opposite));
    match (outcomes & LESS != 0, outcomes & EQUAL != 0, outcomes & GREATER != 0) {
        (false, true, false) => both_predicates(ty, flip, move |a, b| key(a) == key(b)),
        (true, false, false) => both_predicates(ty, flip, move |a, b| key(a) < key(b)),
        (true, true, false) => both_predicates(ty, flip, move |a, b| key(a) <= key(b)),
        (false, false, true) => both_predicates(ty, flip, move |a, b| key(a) > key(b)),
        (false, true, true) => both_predicates(ty, flip, move |a, b| key(a) >= key(b)),
        (true, false, true) => both_predicates(ty, flip, move |a, b| key(a).lt(&key(b)) | key(a).gt(&key(b))),
        _ => general_setp(test),
    }
}

fn both_predicates(ty: Type, flip: u64, holds: impl Fn(u64, u64) -> bool + Copy + Send + Sync + 'static) -> Arithmetic {
    Arithmetic::whole_warp(&[Pred; 2], &[ty; 2], move |_, inputs, [p, q]| {
        for lane in 0..WARP_SIZE {
            let [a, b] = in_lane(inputs, lane);
            p[lane] = u64::from(holds(a, b)) ^ flip;
            q[lane] = p[lane] ^ 1;
        }
    })
}

/// Where the test holds, the result is 1.0 in a float, and all ones in an integer.
pub fn set(modifiers: &mut Modifiers<'_>) -> Decoded {
    let result = take_type_of(modifiers, &[U16, S16, U32, S32, F32, F16, F16x2, Bf16, Bf16x2])?;
    let sources = match result {
        U16 | S16 => &[F16, Bf16],
        F16 | Bf16 => &[SELECTED, &[F16, result]].concat()[..],
        F16x2 | Bf16x2 => &[result],
        F32 => SELECTED,
        _ => COMPARED,
    };
    let test = Test::take(modifiers, sources)?;
    require(!test.ftz || result != Bf16, "unexpected modifier `.ftz`")?;
    let truth = if result.is_float() { Format::of(result).one() } else { u64::MAX };
    Ok(Arithmetic::costly(result, &test.inputs(), move |[a, b, c]| {
        let one_test = |[a, b]: [u64; 2]| test.combined(test.holds(a, b), c) * truth;
        if is_pair(test.ty) { on_halves([a, b], one_test) } else { one_test([a, b]) }
    }))
}

pub fn selp(modifiers: &mut Modifiers<'_>) -> Decoded {
    let ty = take_type_of(modifiers, SELECTED)?;
    Ok(Arithmetic::cheap(ty, &[ty, ty, Pred], |[a, b, c]| b ^ (a ^ b) & c.wrapping_neg()))
}

/// Selects the first input if the third is zero or more.
pub fn slct(modifiers: &mut Modifiers<'_>) -> Decoded {
    let result = take_type_of(modifiers, SELECTED)?;
    let ty = take_type_of(modifiers, &[S32, F32])?;
    let test =
        Test { ty, ftz: ty == F32 && modifiers.take("ftz"), comparison: Comparison(GREATER | EQUAL), combine: None };
    Ok(Arithmetic::costly(result, &[result, result, ty], move |[a, b, c]| if test.holds(c, 0) { a } else { b }))
}
