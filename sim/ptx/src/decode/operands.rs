//! An operand as a source, a destination or an address.

use super::names::{Declared, Symbol};
use super::{Builder, Decoded, invalid};
use crate::modifiers::Refusal;
use crate::program::*;
use crate::syntax::{Operand, Parsed};
use crate::types::Type;

/// Whether a register may be wider than the instruction's type, as loads, stores and conversions allow.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Width {
    Exact,
    AtLeast,
}

impl<'a> Builder<'a> {
    pub fn set_guard(&mut self, name: &'a str, runs_if: bool) -> Parsed {
        let predicate = self.register(name, Type::Pred, Width::Exact);
        let predicate = predicate.map_err(|_| self.error(format!("`{name}` is not a predicate that is declared")))?;
        self.guard = Some(Guard { predicate, runs_if });
        Ok(())
    }

    /// The register with this name, which may be one element of a vector, as in `v.x`.
    pub(super) fn declared(&mut self, name: &'a str) -> Option<Declared> {
        let (vector, element) = name.split_once('.').map_or((name, None), |(vector, element)| (vector, Some(element)));
        let Symbol::Register(declared) = self.find(vector)? else { return None };
        let Some(element) = element else { return Some(declared) };
        let index = ["x", "y", "z", "w", "r", "g", "b", "a"].iter().position(|&known| known == element)? as u32 % 4;
        (index < declared.len).then(|| Declared { first: Register(declared.first.0 + index), len: 1, ..declared })
    }

    pub(super) fn register(&mut self, name: &'a str, ty: Type, width: Width) -> Decoded<Register> {
        match self.declared(name) {
            Some(declared) if declared.len == 1 => check_width(name, declared, ty, width).map(|()| declared.first),
            None if name == "_" => Ok(Register::SINK),
            _ => invalid(format!("`{name}` is not a scalar register that is declared")),
        }
    }

    pub(super) fn destination(&mut self, operand: &Operand<'a>, ty: Type, width: Width) -> Decoded<Register> {
        let &Operand::Name(name, 0) = operand else { return invalid("its result must go to a register") };
        self.register(name, ty, width)
    }

    /// `d|p`, or only `d`.
    pub(super) fn destination_pair(&mut self, operand: &Operand<'a>, types: [Type; 2]) -> Decoded<[Register; 2]> {
        let &Operand::Pair(first, second) = operand else {
            return Ok([self.destination(operand, types[0], Width::Exact)?, Register::SINK]);
        };
        Ok([self.register(first, types[0], Width::Exact)?, self.register(second, types[1], Width::Exact)?])
    }

    /// The registers of a vector of `len` elements.
    pub(super) fn destinations(
        &mut self,
        operand: &Operand<'a>,
        len: usize,
        ty: Type,
        width: Width,
    ) -> Decoded<Registers> {
        let registers = match (operand, self.whole_vector(operand, ty, width)?) {
            (_, Some(registers)) => registers,
            (Operand::Vector(items), _) => {
                items.iter().map(|item| self.destination(item, ty, width)).collect::<Decoded<_>>()?
            }
            _ => Registers::from_elem(self.destination(operand, ty, width)?, 1),
        };
        check_len(registers.len(), len).map(|()| registers)
    }

    pub(super) fn sources(&mut self, operand: &Operand<'a>, len: usize, ty: Type, width: Width) -> Decoded<Sources> {
        let sources = match (operand, self.whole_vector(operand, ty, width)?) {
            (_, Some(registers)) => registers.into_iter().map(Source::Register).collect(),
            (Operand::Vector(items), _) => {
                items.iter().map(|item| self.source(item, ty, width)).collect::<Decoded<_>>()?
            }
            _ => Sources::from_elem(self.source(operand, ty, width)?, 1),
        };
        check_len(sources.len(), len).map(|()| sources)
    }

    /// The parts of a register that is declared as a vector or a `.b128`, if the operand is one.
    fn whole_vector(&mut self, operand: &Operand<'a>, ty: Type, width: Width) -> Decoded<Option<Registers>> {
        let &Operand::Name(name, 0) = operand else { return Ok(None) };
        let Some(declared) = self.declared(name).filter(|declared| declared.len > 1) else { return Ok(None) };
        check_width(name, declared, ty, width)?;
        Ok(Some((0..declared.len).map(|index| Register(declared.first.0 + index)).collect()))
    }

    pub(super) fn source(&mut self, operand: &Operand<'a>, ty: Type, width: Width) -> Decoded<Source> {
        match *operand {
            Operand::Number(number) => match number.encode(ty) {
                Some(bits) => Ok(self.immediate(bits)),
                None => invalid("a number does not have the instruction's type"),
            },
            Operand::Not(name) if ty == Type::Pred => {
                let predicate = Source::Register(self.register(name, Type::Pred, Width::Exact)?);
                self.helper("not.pred", &[predicate])
            }
            Operand::Name(name, 0) if self.declared(name).is_some() => {
                self.register(name, ty, width).map(Source::Register)
            }
            Operand::Name(name, offset) if self.declared(name).is_some() && !ty.is_float() => {
                let inputs = [Source::Register(self.register(name, ty, width)?), self.immediate(offset)];
                self.helper("add.u64", &inputs)
            }
            Operand::Name(name, offset) => match Special::named(name) {
                Some(Special::Unsupported) => {
                    self.emit_unsupported(format!("`{name}`"));
                    Ok(self.immediate(0))
                }
                Some(special) if offset == 0 => {
                    self.module.uses_reserved_shared |= name.starts_with("%reserved_smem");
                    Ok(self.in_temporary(|to| Op::ReadSpecial(to, special)))
                }
                _ => self.address_of(name, offset).map(|(address, _)| address),
            },
            Operand::Element(name, index) => self.source(&self.element(name, index)?, ty, width),
            _ => invalid("an operand is not of the right form"),
        }
    }

    /// Turns `array[3]` into the array's name and an offset. No compiler writes a register as the index.
    fn element(&self, name: &'a str, index: Option<u64>) -> Decoded<Operand<'a>> {
        let Some(size) = self.element_size(name) else { return invalid(format!("`{name}` is not a plain array")) };
        Ok(Operand::Name(name, index.ok_or(Refusal::Unsupported)?.wrapping_mul(size)))
    }

    /// The address of a variable or a function, and the space that it is an address in.
    fn address_of(&mut self, name: &'a str, offset: u64) -> Decoded<(Source, Space)> {
        let (address, space) = match self.find(name) {
            Some(Symbol::Variable(Space::Global, index)) => {
                let offset = self.module.data.variables[index].address.wrapping_add(offset);
                return Ok((self.in_temporary(|to| Op::DataAddress(to, offset)), Space::Global));
            }
            Some(Symbol::Variable(space @ (Space::Local | Space::Param), index)) => {
                let offset = self.function.locals.variables[index].address.wrapping_add(offset);
                return Ok((self.in_temporary(|to| Op::FrameAddress(to, offset)), space));
            }
            Some(Symbol::Variable(Space::Shared, index)) => {
                self.function.uses.shared.push(index);
                (self.module.shared.variables[index].address, Space::Shared)
            }
            Some(Symbol::Variable(space, index)) => (self.module.data.variables[index].address, space),
            Some(Symbol::DynamicShared) => (DYNAMIC_SHARED_START, Space::Shared),
            Some(Symbol::KernelParameter(address)) => (address, Space::Param),
            Some(Symbol::Function(index)) => {
                self.module.functions[index].is_address_taken = true;
                (function_address(index), Space::Generic)
            }
            Some(Symbol::Texture) => return Err(Refusal::Unsupported),
            Some(_) => return invalid(format!("`{name}` has no address")),
            None => return invalid(format!("unknown symbol `{name}`")),
        };
        Ok((self.immediate(address.wrapping_add(offset)), space))
    }

    /// An address in brackets, for an instruction that names `space`.
    pub(super) fn address(&mut self, operand: &Operand<'a>, space: Space) -> Decoded<Address> {
        let inside = match *operand {
            Operand::Address(ref inside) => &**inside,
            Operand::Element(name, index) => &self.element(name, index)?,
            _ => return invalid("an address must be in square brackets"),
        };
        let &Operand::Name(name, offset) = inside else {
            return Ok(Address {
                space,
                base: self.source(inside, Type::U64, Width::Exact)?,
                offset: 0,
                mask: u64::MAX,
            });
        };
        if let Some(declared) = self.declared(name) {
            let base = Source::Register(self.register(name, Type::U32, Width::AtLeast)?);
            return Ok(Address { space, base, offset, mask: declared.element.mask() });
        }
        let (base, own_space) = self.address_of(name, 0)?;
        if space != Space::Generic && space != own_space && [space, own_space] != [Space::Local, Space::Param] {
            return invalid(format!("`{name}` is not in the {} space", space.name()));
        }
        Ok(Address { space: own_space, base, offset, mask: u64::MAX })
    }
}

fn check_width(name: &str, declared: Declared, ty: Type, width: Width) -> Decoded {
    let (has, needs) = (declared.element.bits(), ty.bits());
    if has == needs || (width == Width::AtLeast && has > needs && ty != Type::Pred) {
        Ok(())
    } else {
        invalid(format!("the register `{name}` has {has} bits, where {needs} are needed"))
    }
}

fn check_len(has: usize, needs: usize) -> Decoded {
    if has == needs { Ok(()) } else { invalid(format!("an operand has {has} elements, where {needs} are needed")) }
}
