//! The module and the function that are being built.

use super::names::{LabelUse, NameScope, Symbol};
use crate::arithmetic::Arithmetic;
use crate::lanes::WARP_SIZE;
use crate::limits;
use crate::program::*;
use crate::syntax::{ParseError, Parsed};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::sync::Arc;

const MAX_CONSTANT_BYTES: u64 = 64 << 10;

#[derive(Default)]
pub struct Builder<'a> {
    pub module: Module,
    pub function: Function,
    /// What the next instruction gets.
    pub line: u32,
    pub guard: Option<Guard>,
    pub location: Location,
    /// What the next load gets.
    pub padding: u16,

    pub(super) module_scope: NameScope<'a>,
    pub(super) inner_scopes: Vec<NameScope<'a>>,
    pub(super) label_uses: Vec<LabelUse<'a>>,
    /// Registers for values on their way to an instruction, and how many of them the present one has taken.
    temporaries: Vec<Register>,
    pub(super) temporaries_in_use: usize,
    /// Instructions with the same opcode and number of inputs share their decoding.
    pub(super) decoded: FxHashMap<String, (usize, Arc<Arithmetic>)>,
    /// The line of each function's first call.
    pub(super) first_calls: BTreeMap<usize, u32>,
    /// The function's `.param` variables whose scope has ended, by their name, size and alignment. Each call declares
    /// its own, so without using them again a function with many calls would overflow its stack.
    pub(super) spare_parameters: FxHashMap<(&'a str, u64, u64), usize>,
    carry: Option<Register>,
    immediates: FxHashMap<u64, u32>,
    aliases: Vec<(usize, usize)>,
    constant_bytes: u64,
}

impl<'a> Builder<'a> {
    pub fn new(module: Module) -> Self {
        Self { module, ..Self::default() }
    }

    pub fn error(&self, message: impl Into<String>) -> ParseError {
        ParseError::invalid(self.line, message)
    }

    pub fn unsupported(&self, what: String) -> Unsupported {
        Unsupported { what, line: self.line }
    }

    pub fn emit(&mut self, op: Op) {
        self.module.code.push(Instruction { op, guard: self.guard, line: self.line, source: self.location });
    }

    pub fn emit_unsupported(&mut self, what: String) {
        self.emit(Op::Unsupported(self.module.unsupported.len()));
        self.module.unsupported.push(self.unsupported(what));
    }

    pub(super) fn immediate(&mut self, value: u64) -> Source {
        let rows = &mut self.module.immediates;
        Source::Immediate(*self.immediates.entry(value).or_insert_with(|| {
            rows.push([value; WARP_SIZE]);
            rows.len() as u32 - 1
        }))
    }

    fn new_register(&mut self) -> Register {
        self.function.registers += 1;
        Register(self.function.registers as u32 - 1)
    }

    /// The register that holds the carry flag.
    pub(super) fn carry(&mut self) -> Register {
        let register = self.carry.unwrap_or_else(|| self.new_register());
        *self.carry.insert(register)
    }

    /// Emits an instruction whose result is an operand of the one that is being decoded.
    pub(super) fn in_temporary(&mut self, op: impl FnOnce(Register) -> Op) -> Source {
        if self.temporaries_in_use == self.temporaries.len() {
            let register = self.new_register();
            self.temporaries.push(register);
        }
        let register = self.temporaries[self.temporaries_in_use];
        self.temporaries_in_use += 1;
        self.emit(op(register));
        Source::Register(register)
    }

    pub(super) fn check_limits(&self) -> Parsed {
        if self.function.registers > limits::REGISTERS {
            return Err(self.error(format!("a function may use at most {} registers", limits::REGISTERS)));
        }
        if self.module.immediates.len() > limits::IMMEDIATES {
            return Err(self.error(format!("a module may have at most {} different immediates", limits::IMMEDIATES)));
        }
        Ok(())
    }

    pub fn declare_variable(
        &mut self,
        name: &'a str,
        space: Space,
        size: u64,
        alignment: u64,
        is_extern: bool,
    ) -> Parsed<Symbol> {
        if space == Space::Param
            && let Some(index) = self.spare_parameters.remove(&(name, size, alignment))
        {
            return self.define(name, Symbol::Variable(space, index));
        }
        let (layout, most) = match space {
            Space::Shared if is_extern && size == 0 => return self.define(name, Symbol::DynamicShared),
            Space::Shared => (&mut self.module.shared, WINDOW_LEN),
            Space::Local | Space::Param => (&mut self.function.locals, WINDOW_LEN),
            _ => (&mut self.module.data, 4 * limits::VARIABLE_BYTES),
        };
        // The driver loads a module with a variable that nothing defines. Every access to it is out of bounds.
        let size = if is_extern && space != Space::Shared { 0 } else { size };
        let index = layout.add(name, space, size, alignment);
        let is_full = layout.end > most;
        self.constant_bytes += if space == Space::Const { size } else { 0 };
        if is_full || self.constant_bytes > MAX_CONSTANT_BYTES {
            return Err(self.error(format!("with `{name}`, the {} variables are too large", space.name())));
        }
        self.define(name, Symbol::Variable(space, index))
    }

    pub fn add_alias(&mut self, alias: usize, original: usize) {
        self.aliases.push((alias, original));
    }

    pub fn begin_function(&mut self) {
        let start = self.module.code.len();
        self.function =
            Function { code: start..start, registers: Register::SINK.0 as usize + 1, ..Function::default() };
        self.location = Location::default();
        self.temporaries.clear();
        self.spare_parameters = FxHashMap::default();
        self.carry = None;
        self.open_scope();
    }

    pub fn end_function(&mut self, index: usize) -> Parsed {
        self.close_scope();
        self.check_limits()?;
        self.function.code.end = self.module.code.len();
        self.resolve_labels()?;
        let earlier = &mut self.module.functions[index];
        if earlier.code.is_empty() {
            self.function.is_address_taken = earlier.is_address_taken;
            *earlier = std::mem::take(&mut self.function);
        }
        Ok(())
    }

    /// Replaces the numbers from `use_label` with the labels' places.
    fn resolve_labels(&mut self) -> Parsed {
        let resolve = |label: LabelUse<'_>| {
            label.target.ok_or_else(|| ParseError::invalid(label.line, format!("unknown label `{}`", label.name)))
        };
        let targets: Vec<Pc> = self.label_uses.drain(..).map(resolve).collect::<Parsed<_>>()?;
        for instruction in &mut self.module.code[self.function.code.clone()] {
            if let Op::Branch(target) = &mut instruction.op {
                *target = targets[*target];
            }
        }
        self.function.branch_targets.iter_mut().flatten().for_each(|target| *target = targets[*target]);
        Ok(())
    }

    pub fn finish(mut self) -> Parsed<Module> {
        for &(alias, original) in &self.aliases {
            self.module.functions[alias].alias_of = Some(original);
            self.module.functions[alias].uses.functions.push(original);
        }
        for (&index, &line) in &self.first_calls {
            let Function { name, code, .. } = self.module.function(index);
            if !code.is_empty() || SystemCall::named(name).is_some() {
                continue;
            }
            // The device's heap and dynamic parallelism.
            if !["malloc", "free", "cuda", "__cuda", "cnp"].iter().any(|prefix| name.starts_with(prefix)) {
                return Err(ParseError::invalid(line, format!("unresolved extern function `{name}`")));
            }
            self.module.unsupported.push(Unsupported { what: format!("a call of `{name}`"), line });
        }
        Ok(self.module)
    }
}
