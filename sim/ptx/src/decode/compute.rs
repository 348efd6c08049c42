//! Instructions that go from registers to registers within a lane.

use super::operands::Width;
use super::{Builder, Decoded, exactly, invalid};
use crate::arithmetic::{self, Arithmetic, MAX_INPUTS, Selector};
use crate::modifiers::Modifiers;
use crate::program::*;
use crate::syntax::Operand;
use crate::types::Type;
use std::sync::Arc;

/// `inputs` has at least one source and at most `MAX_INPUTS`.
pub fn compute(operation: Operation, to: [Register; 2], inputs: &[Source]) -> Op {
    let mut from = [inputs[0]; MAX_INPUTS];
    from[..inputs.len()].copy_from_slice(inputs);
    Op::Compute(Compute { operation, to, from })
}

impl<'a> Builder<'a> {
    pub(super) fn arithmetic(&mut self, opcode: &str, operands: &[Operand<'a>]) -> Decoded {
        // Only the video instructions, whose names all begin with a v, have selectors.
        let (plain, selectors): (Vec<_>, Vec<_>) =
            if opcode.starts_with('v') { operands.iter().map(split_selector).unzip() } else { Default::default() };
        let operands = if plain.is_empty() { operands } else { &plain };
        let arithmetic = self.decode_arithmetic(opcode, operands.len().saturating_sub(1), &selectors)?;
        let Some((result, inputs)) = operands.split_first() else { return invalid("it has no operands") };

        let width = if opcode.starts_with("cvt.") { Width::AtLeast } else { Width::Exact };
        let mut from = Sources::new();
        for (input, &ty) in inputs.iter().zip(&arithmetic.inputs) {
            from.push(self.source(input, ty, width)?);
        }
        if arithmetic.reads_carry {
            from.push(Source::Register(self.carry()));
        }
        let to = match arithmetic.results[..] {
            [ty, _] if arithmetic.writes_carry => [self.destination(result, ty, width)?, self.carry()],
            [first, second] => self.destination_pair(result, [first, second])?,
            _ => [self.destination(result, arithmetic.results[0], width)?, Register::SINK],
        };
        let family = family(opcode, &arithmetic);
        self.emit(compute(Operation::Arithmetic(arithmetic, family), to, &from));
        Ok(())
    }

    /// Emits arithmetic that prepares an operand, and gives its result.
    pub(super) fn helper(&mut self, opcode: &str, inputs: &[Source]) -> Decoded<Source> {
        let arithmetic = self.decode_arithmetic(opcode, inputs.len(), &[])?;
        let family = family(opcode, &arithmetic);
        Ok(self.in_temporary(|to| compute(Operation::Arithmetic(arithmetic, family), [to, Register::SINK], inputs)))
    }

    fn decode_arithmetic(
        &mut self,
        opcode: &str,
        inputs: usize,
        selectors: &[Selector<'_>],
    ) -> Decoded<Arc<Arithmetic>> {
        let has_selectors = selectors.iter().any(|selector| selector.suffix.is_some() || selector.is_negated);
        if let Some((_, known)) = self.decoded.get(opcode).filter(|(count, _)| *count == inputs && !has_selectors) {
            return Ok(known.clone());
        }
        let (name, modifiers) = Modifiers::split(opcode);
        let decoded = arithmetic::decode(name, modifiers, inputs, if has_selectors { selectors } else { &[] });
        let decoded = Arc::new(decoded.unwrap_or_else(|| invalid("PTX has no such instruction"))?);
        if !has_selectors {
            self.decoded.insert(opcode.to_owned(), (inputs, decoded.clone()));
        }
        Ok(decoded)
    }

    pub(super) fn mov(&mut self, words: &mut Modifiers<'_>, operands: &[Operand<'a>]) -> Decoded {
        let (ty, len) = super::memory::elements(words)?;
        let [to, from] = exactly(operands)?;
        // The type of the parts, if this operand lists more of them than the instruction's type has.
        let part_type = |operand: &Operand<'_>| match operand {
            Operand::Vector(parts) if parts.len() > len => match ty.bits() as usize * len / parts.len() {
                8 => Ok(Some((Type::B8, parts.len()))),
                16 => Ok(Some((Type::B16, parts.len()))),
                32 => Ok(Some((Type::B32, parts.len()))),
                _ => invalid("its type cannot be split into so many parts"),
            },
            _ => Ok(None),
        };
        match (part_type(to)?, part_type(from)?) {
            (Some((_, count)), _) | (_, Some((_, count))) if count != 2 && count != 4 => {
                return invalid("a value has two parts or four");
            }
            (Some((part, count)), _) => {
                let wholes = self.sources(from, len, ty, Width::Exact)?;
                for (index, to) in self.destinations(to, count, part, Width::Exact)?.into_iter().enumerate() {
                    let (whole, shift) = (wholes[index * len / count], index as u32 * part.bits() % ty.bits());
                    self.emit(compute(Operation::Unpack { shift }, [to, Register::SINK], &[whole]));
                }
            }
            (_, Some((part, count))) => {
                let parts = self.sources(from, count, part, Width::Exact)?;
                for (to, parts) in
                    self.destinations(to, len, ty, Width::Exact)?.into_iter().zip(parts.chunks(count / len))
                {
                    self.emit(compute(
                        Operation::Pack { count: parts.len(), bits: part.bits() },
                        [to, Register::SINK],
                        parts,
                    ));
                }
            }
            (None, None) => {
                let mut sources = self.sources(from, len, ty, Width::Exact)?;
                // All elements are read before any is written, since a vector may be swapped in place.
                for source in sources.iter_mut().filter(|_| len > 1) {
                    *source = self.in_temporary(|to| compute(Operation::Move, [to, Register::SINK], &[*source]));
                }
                for (to, from) in self.destinations(to, len, ty, Width::Exact)?.into_iter().zip(sources) {
                    self.emit(compute(Operation::Move, [to, Register::SINK], &[from]));
                }
            }
        }
        Ok(())
    }

    pub(super) fn convert_address(&mut self, words: &mut Modifiers<'_>, operands: &[Operand<'a>]) -> Decoded {
        let (is_to_space, ty) = (words.take("to"), words.take_type()?);
        let Some(space) = words.take_with(Space::named) else { return invalid("a state space is missing") };
        let operation = if is_to_space { Operation::FromGeneric(space) } else { Operation::ToGeneric(space) };
        if ty.bits() != 64 {
            return invalid("a generic address has 64 bits");
        }
        self.unary(operation, ty, operands)
    }

    pub(super) fn is_in_space(&mut self, words: &mut Modifiers<'_>, operands: &[Operand<'a>]) -> Decoded {
        let Some(space) = words.take_with(Space::named) else { return invalid("a state space is missing") };
        self.unary(Operation::IsIn(space), Type::Pred, operands)
    }

    fn unary(&mut self, operation: Operation, result: Type, operands: &[Operand<'a>]) -> Decoded {
        let [to, from] = exactly(operands)?;
        let (to, from) = (self.destination(to, result, Width::Exact)?, self.source(from, Type::U64, Width::Exact)?);
        self.emit(compute(operation, [to, Register::SINK], &[from]));
        Ok(())
    }
}

/// Splits `-a.b0` into `a` and the rest.
fn split_selector<'a>(operand: &Operand<'a>) -> (Operand<'a>, Selector<'a>) {
    let (Operand::Name(name, 0) | Operand::Minus(name)) = *operand else {
        return (operand.clone(), Selector::default());
    };
    let is_selector = |suffix: &str| suffix.ends_with(|c: char| c.is_ascii_digit());
    let parts = name.rsplit_once('.').filter(|(_, suffix)| is_selector(suffix));
    let selector =
        Selector { suffix: parts.map(|(_, suffix)| suffix), is_negated: matches!(operand, Operand::Minus(_)) };
    (Operand::Name(parts.map_or(name, |(name, _)| name), 0), selector)
}

fn family(opcode: &str, arithmetic: &Arithmetic) -> Family {
    let has_floats = arithmetic.inputs.iter().chain(&arithmetic.results).any(|ty| ty.is_float());
    match opcode.split('.').next().unwrap_or_default() {
        "selp" => Family::Select,
        _ if has_floats => Family::Other,
        "add" => Family::Add,
        "sub" => Family::Subtract,
        "mad" => Family::MultiplyAdd,
        "and" | "or" | "xor" | "not" | "lop3" | "shl" | "shr" | "shf" | "prmt" | "bfe" | "bfi" | "cvt" => {
            Family::Bitwise
        }
        _ => Family::Other,
    }
}
