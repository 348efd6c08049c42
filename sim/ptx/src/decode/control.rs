//! Branches, calls, and the other instructions that act on the thread itself.

use super::memory::constant;
use super::operands::Width;
use super::{Builder, Decoded, Symbol, invalid};
use crate::modifiers::Modifiers;
use crate::program::*;
use crate::syntax::{Number, Operand};
use crate::types::Type;

impl<'a> Builder<'a> {
    pub(super) fn control(&mut self, name: &str, words: &mut Modifiers<'_>, operands: &[Operand<'a>]) -> Decoded {
        words.take("uni");
        let op = match (name, operands) {
            ("bra", &[Operand::Name(label, 0)]) => Op::Branch(self.use_label(label)),
            ("brx", &[ref index, Operand::Name(list, 0)]) if words.take("idx") => {
                let Some(Symbol::BranchTargets(list)) = self.find(list) else {
                    return invalid(format!("`{list}` is not a list of branch targets"));
                };
                Op::BranchIndexed(self.source(index, Type::U32, Width::Exact)?, list)
            }
            ("call", _) => Op::Call(Box::new(self.call(operands)?)),
            ("ret", []) => Op::Return,
            ("exit", []) => Op::Exit,
            ("trap" | "brkpt", []) => Op::Trap,
            _ => return invalid("its operands are not of the right form"),
        };
        self.emit(op);
        Ok(())
    }

    /// `call (results), function, (arguments), prototype`, of which only the function must be there.
    fn call(&mut self, operands: &[Operand<'a>]) -> Decoded<Call> {
        let (results, operands) = leading_list(operands);
        let &[Operand::Name(name, 0), ref operands @ ..] = operands else { return invalid("its function is missing") };
        let (arguments, operands) = leading_list(operands);
        let callee = match (self.find(name), operands) {
            (Some(Symbol::Function(index)), []) => {
                self.function.uses.functions.push(index);
                self.first_calls.entry(index).or_insert(self.line);
                Callee::Function(index)
            }
            (Some(Symbol::Register(_)), [Operand::Name(..)]) => {
                self.function.uses.has_indirect_call = true;
                Callee::Indirect(Source::Register(self.register(name, Type::U64, Width::Exact)?))
            }
            _ => {
                return invalid(format!(
                    "`{name}` is neither a function that is declared, nor a register with a prototype"
                ));
            }
        };
        if results.iter().any(|result| !matches!(result, Operand::Name(..))) {
            return invalid("its result must go to a register or a parameter");
        }
        let mut slots = |list: &[Operand<'a>]| list.iter().map(|operand| self.slot(operand)).collect::<Decoded<_>>();
        Ok(Call { callee, arguments: slots(arguments)?, results: slots(results)? })
    }

    fn slot(&mut self, operand: &Operand<'a>) -> Decoded<Slot> {
        match *operand {
            Operand::Name(name, 0) => match self.find(name) {
                Some(Symbol::Variable(Space::Param, index)) => Ok(Slot::Variable(index)),
                Some(Symbol::Register(declared)) if declared.len == 1 => {
                    Ok(Slot::Value(Source::Register(declared.first)))
                }
                _ => invalid(format!("`{name}` is not a register or a parameter")),
            },
            Operand::Number(Number::Single(_)) => self.source(operand, Type::F32, Width::Exact).map(Slot::Value),
            _ => self.source(operand, Type::B64, Width::Exact).map(Slot::Value),
        }
    }

    pub(super) fn thread_state(&mut self, name: &str, words: &mut Modifiers<'_>, operands: &[Operand<'a>]) -> Decoded {
        let ty = words.take_type()?;
        let op = match (name, operands) {
            ("activemask", [to]) => Op::ActiveMask(self.destination(to, ty, Width::Exact)?),
            ("nanosleep", [time]) => Op::Sleep(self.source(time, ty, Width::Exact)?),
            ("stacksave", [to]) => Op::StackSave(self.destination(to, ty, Width::Exact)?),
            ("stackrestore", [top]) => Op::StackRestore(self.source(top, ty, Width::Exact)?),
            ("alloca", [to, size, alignment @ ..]) if alignment.len() < 2 => {
                let alignment = alignment.first().map_or(Ok(8), constant)?;
                if !alignment.is_power_of_two() || alignment > 1 << 23 {
                    return invalid("its alignment must be a power of two, up to 2^23");
                }
                let (to, size) = (self.destination(to, ty, Width::Exact)?, self.source(size, ty, Width::Exact)?);
                Op::StackAllocate { to, size, alignment }
            }
            _ => return invalid("it has the wrong number of operands"),
        };
        self.emit(op);
        Ok(())
    }
}

/// Splits off the list in round brackets that the operands begin with. It is empty if they begin with none.
fn leading_list<'o, 'a>(operands: &'o [Operand<'a>]) -> (&'o [Operand<'a>], &'o [Operand<'a>]) {
    match operands {
        [Operand::List(list), rest @ ..] => (list, rest),
        all => (&[], all),
    }
}
