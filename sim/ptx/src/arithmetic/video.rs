//! The video instructions, which compute on the bytes and halves of 32-bit registers.
//!
//! On `sm_90`, `ptxas` emulates the scalar ones with other instructions, and the results do not always follow the
//! ISA's pseudocode. This module gives the GPU's results, and says "Unlike the ISA" wherever the two differ.

use super::bits::take_count_mode;
use super::compare::Comparison;
use super::integer::Integer;
use super::syntax::{Decoded, invalid, require, take_type_of};
use super::{Arithmetic, Selector};
use crate::modifiers::{Modifiers, Refusal};
use crate::types::Type::{self, *};

/// What an instruction does to two numbers, with no limit on the size of the result.
type Operation = Box<dyn Fn(i128, i128) -> i128 + Send + Sync>;

/// The selectors of the destination and the three inputs.
type Selectors<'a> = [Selector<'a>; 4];

/// Returns `None` if `name` is not a video instruction.
pub fn decode(
    name: &str,
    modifiers: &mut Modifiers<'_>,
    input_count: usize,
    selectors: &[Selector<'_>],
) -> Option<Decoded> {
    let stem = name.strip_suffix(['2', '4']).unwrap_or(name);
    let count = name[stem.len()..].parse().unwrap_or(1);
    let exists = match stem {
        "vadd" | "vsub" | "vabsdiff" | "vmin" | "vmax" | "vset" => true,
        "vshl" | "vshr" | "vmad" => count == 1,
        "vavrg" => count > 1,
        _ => false,
    };
    let selectors = std::array::from_fn(|operand| selectors.get(operand).copied().unwrap_or_default());
    exists.then(|| decode_parts(stem, count, modifiers, input_count, selectors))
}

/// Decodes an instruction that computes `count` parts at once.
fn decode_parts(
    stem: &str,
    count: u32,
    modifiers: &mut Modifiers<'_>,
    input_count: usize,
    selectors: Selectors<'_>,
) -> Decoded {
    require(selectors[3].suffix.is_none(), "the last operand cannot have a selector")?;
    let result = if stem == "vset" { U32 } else { take_type_of(modifiers, &[U32, S32])? };
    let a = take_type_of(modifiers, &[U32, S32])?;
    let b = take_type_of(modifiers, if matches!(stem, "vshl" | "vshr") { &[U32] } else { &[U32, S32] })?;
    // Unlike the ISA, `vset` gives its third input the type of its first.
    let c = if stem == "vset" { a } else { result };
    let form = Form { result, inputs: [a, b, c], saturates: stem != "vset" && modifiers.take("sat") };
    if stem == "vmad" {
        return vmad(form, modifiers, selectors);
    }
    require(selectors.iter().all(|selector| !selector.is_negated), "only `vmad` can negate an operand")?;
    let operation = take_operation(stem, modifiers)?;
    if count == 1 {
        scalar(stem, form, operation, modifiers, input_count, selectors)
    } else {
        simd(form, count, operation, modifiers, selectors)
    }
}

/// What every video instruction has.
struct Form {
    result: Type,
    inputs: [Type; 3],
    saturates: bool,
}

fn take_operation(stem: &str, modifiers: &mut Modifiers<'_>) -> Result<Operation, Refusal> {
    Ok(match stem {
        "vadd" => Box::new(|a, b| a + b),
        "vsub" => Box::new(|a, b| a - b),
        "vabsdiff" => Box::new(|a, b| (a - b).abs()),
        "vmin" => Box::new(i128::min),
        "vmax" => Box::new(i128::max),
        // The average rounds away from zero.
        "vavrg" => Box::new(|a, b| (a + b + (a + b).signum()) / 2),
        "vset" => {
            let comparison = Comparison::take(modifiers, S32)?;
            Box::new(move |a, b| comparison.holds(a, b).into())
        }
        _ => {
            let (count, is_left) = (take_count_mode(modifiers)?, stem == "vshl");
            Box::new(move |a, b| if is_left { a << count(b as u64) } else { a >> count(b as u64) })
        }
    })
}

/// A byte, a half or the whole of a register.
#[derive(Clone, Copy)]
struct Part {
    start: u32,
    bits: u32,
    integer: Integer,
}

impl Part {
    fn new(index: u32, bits: u32, ty: Type) -> Self {
        Self { start: index * bits, bits, integer: Integer::new(bits, ty.is_signed()) }
    }

    /// The part that a scalar instruction's operand names.
    fn named(selector: Selector<'_>, ty: Type) -> Result<Self, Refusal> {
        match selector.suffix.map(str::as_bytes) {
            None => Ok(Self::new(0, 32, ty)),
            Some(&[b'b', digit @ b'0'..=b'3']) => Ok(Self::new((digit - b'0').into(), 8, ty)),
            Some(&[b'h', digit @ b'0'..=b'1']) => Ok(Self::new((digit - b'0').into(), 16, ty)),
            Some(_) => Err(wrong_selector(selector)),
        }
    }

    fn read(self, register: u64) -> i128 {
        self.integer.value(register >> self.start)
    }

    /// Returns `register` with `value` in this part.
    fn merge(self, value: i128, register: u64) -> u64 {
        let mask = ((1 << self.bits) - 1) << self.start;
        (value as u64) << self.start & mask | register & !mask
    }

    fn saturate_if(self, saturates: bool, value: i128) -> i128 {
        if saturates { self.integer.saturate(value) } else { value }
    }
}

fn wrong_selector(selector: Selector<'_>) -> Refusal {
    invalid(format!("unexpected selector `.{}`", selector.suffix.unwrap_or_default()))
}

/// One operation, whose result may be combined with a third input or merged into it.
fn scalar(
    stem: &str,
    form: Form,
    operation: Operation,
    modifiers: &mut Modifiers<'_>,
    input_count: usize,
    selectors: Selectors<'_>,
) -> Decoded {
    let destination = Part::named(selectors[0], form.result)?;
    let (a_part, b_part) = (Part::named(selectors[1], form.inputs[0])?, Part::named(selectors[2], form.inputs[1])?);
    let (is_shift, is_sum) = (matches!(stem, "vshl" | "vshr"), matches!(stem, "vadd" | "vsub"));
    let second = take_second_operation(modifiers, form.inputs[2], is_sum || is_shift && form.saturates);
    let merges = selectors[0].suffix.is_some();
    require(!merges || second.is_none(), "a second operation cannot write to a part of a register")?;
    // `ptxas` also accepts a third input that nothing uses.
    let inputs = &form.inputs[..if merges || second.is_some() || input_count == 3 { 3 } else { 2 }];
    Ok(Arithmetic::costly(form.result, inputs, move |[a, b, c]| {
        let mut value = operation(a_part.read(a), b_part.read(b));
        if form.saturates {
            value = if is_shift {
                saturate_shift(form.result, value)
            } else {
                saturate_scalar(form.result, destination, value)
            };
        }
        match &second {
            Some(second) => second(value, Integer::of(form.inputs[2]).value(c)) as u64,
            // Unlike the ISA, `.h1` gets the upper half of the result. Every other part gets the lowest bits.
            None if (destination.start, destination.bits) == (16, 16) => destination.merge(value >> 16, c),
            None => destination.merge(value, c),
        }
    }))
}

/// Takes `.add`, `.min` or `.max`, which combine a result with a third input of type `ty`.
///
/// Unlike the ISA, `.min` and `.max` compare 64-bit numbers with the signedness of `ty`, so a negative result can be
/// the larger one. The result of a sum, a difference or a saturated shift `is_cut` to an `s32` first.
fn take_second_operation(modifiers: &mut Modifiers<'_>, ty: Type, is_cut: bool) -> Option<Operation> {
    let (result, compared) = (Integer::of(if is_cut { S32 } else { S64 }), Integer::new(64, ty.is_signed()));
    let widen = move |value: i128| compared.value(result.extend(value as u64));
    Some(match modifiers.take_any(&["add", "min", "max"])? {
        "add" => Box::new(|value, c| value + c),
        "min" => Box::new(move |value, c| widen(value).min(c)),
        _ => Box::new(move |value, c| widen(value).max(c)),
    })
}

/// Unlike the ISA, `.sat` sees only the low 34 bits of a shift, and clamps to 32 bits even for a part of a register.
fn saturate_shift(result: Type, value: i128) -> i128 {
    Integer::of(result).saturate(Integer::new(34, true).value(value as u64))
}

/// What `.sat` does in the scalar instructions other than the shifts and `vmad`.
fn saturate_scalar(result: Type, destination: Part, value: i128) -> i128 {
    match (destination.bits, result) {
        // Unlike the ISA, a byte or a half is clamped as if it were unsigned, so a negative result becomes the largest.
        (8 | 16, _) => destination.integer.saturate((value as u64).into()),
        // Unlike the ISA, a whole `u32` has no upper limit, so it wraps around.
        (_, U32) => value.max(0),
        _ => destination.integer.saturate(value),
    }
}

fn vmad(form: Form, modifiers: &mut Modifiers<'_>, [d, a, b, c]: Selectors<'_>) -> Decoded {
    require(d.suffix.is_none() && !d.is_negated, "`vmad` writes a whole register")?;
    let (a_part, b_part) = (Part::named(a, form.inputs[0])?, Part::named(b, form.inputs[1])?);
    let plus_one = modifiers.take("po");
    let (negates_product, negates_c) = (a.is_negated != b.is_negated, c.is_negated);
    require(!plus_one || !(a.is_negated || b.is_negated || negates_c), "`.po` cannot negate an operand")?;
    require(!(negates_product && negates_c), "the product and the addend cannot both be negated")?;
    let scale = match modifiers.take_any(&["shr7", "shr15"]) {
        Some("shr7") => 7,
        Some(_) => 15,
        None => 0,
    };
    // The inputs decide whether the result is signed, whatever type the destination has.
    let is_signed = form.inputs[..2].contains(&S32) || negates_product || negates_c;
    let whole = Part::new(0, 32, if is_signed { S32 } else { U32 });
    let negate_if = |is_negated: bool, value: i64| if is_negated { -value } else { value };
    // Unlike the ISA, all three inputs are `s32`s once their parts are selected, whatever their types.
    let signed = |value: i128| i64::from(value as i32);
    Ok(Arithmetic::costly(form.result, &form.inputs, move |[a, b, c]| {
        let product = negate_if(negates_product, signed(a_part.read(a)) * signed(b_part.read(b)));
        let sum = product + negate_if(negates_c, signed(c.into())) + i64::from(plus_one);
        let scaled = if is_signed { sum >> scale } else { (sum as u64 >> scale) as i64 };
        whole.saturate_if(form.saturates, scaled.into()) as u64
    }))
}

/// Two or four operations, whose results are added to the third input or merged into it.
fn simd(
    form: Form,
    count: u32,
    operation: Operation,
    modifiers: &mut Modifiers<'_>,
    [d, a, b, _]: Selectors<'_>,
) -> Decoded {
    let adds = !form.saturates && modifiers.take("add");
    let written = indices(d, count, 0)?;
    if !written.is_sorted_by(|low, high| low < high) || written.iter().any(|&index| index >= count) {
        return Err(wrong_selector(d));
    }
    let (from_a, from_b) = (indices(a, count, 0)?, indices(b, count, count)?);
    require([&from_a, &from_b].iter().all(|from| from.len() == count as usize), "a selector has the wrong length")?;
    let part = |index, ty| Part::new(index, 32 / count, ty);
    let parts_of = |&index: &u32| {
        let (a, b) = (from_a[index as usize], from_b[index as usize]);
        [part(index, form.result), part(a, form.inputs[0]), part(b, form.inputs[1])]
    };
    let parts: Vec<_> = written.iter().map(parts_of).collect();
    Ok(Arithmetic::costly(form.result, &form.inputs, move |[a, b, c]| {
        // Either selector can name any part of either input.
        let both = b << 32 | a & U32.mask();
        parts.iter().fold(c, |result, [destination, a, b]| {
            let value = destination.saturate_if(form.saturates, operation(a.read(both), b.read(both)));
            if adds { result.wrapping_add(value as u64) } else { destination.merge(value, result) }
        })
    }))
}

/// The digits of a selector such as `b7531`, from the last to the first. With none, they count up from `first`.
fn indices(selector: Selector<'_>, count: u32, first: u32) -> Result<Vec<u32>, Refusal> {
    let Some(suffix) = selector.suffix else {
        return Ok((first..first + count).collect());
    };
    let digits = suffix.strip_prefix(if count == 2 { 'h' } else { 'b' }).filter(|digits| !digits.is_empty());
    let indices = digits.and_then(|digits| digits.chars().rev().map(|digit| digit.to_digit(2 * count)).collect());
    indices.ok_or_else(|| wrong_selector(selector))
}
