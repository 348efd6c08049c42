//! Scopes, and what each name in them means.

use super::Builder;
use crate::program::{Pc, Register, Space};
use crate::syntax::Parsed;
use crate::types::Type;
use rustc_hash::FxHashMap;

#[derive(Clone, Copy)]
pub enum Symbol {
    Register(Declared),
    /// The `%r` of `%r<100>`, which is not a register itself.
    RegisterPrefix,
    /// An index into the layout of its space.
    Variable(Space, usize),
    /// An `.extern .shared` array. All of them start at the same address.
    DynamicShared,
    /// Its address in the param space.
    KernelParameter(u64),
    Function(usize),
    /// An index into the function's lists of `.branchtargets`.
    BranchTargets(usize),
    Prototype,
    Texture,
}

/// A register as PTX declares it. A vector or a `.b128` is `len` of ours in a row, each of type `element`.
#[derive(Clone, Copy)]
pub struct Declared {
    pub first: Register,
    pub len: u32,
    pub element: Type,
}

/// `%r<100>`. Each of them becomes a register at its first use.
#[derive(Clone, Copy)]
struct NumberedRegisters {
    ty: Type,
    vector_len: u64,
    count: u64,
}

/// A branch may name a label that comes later, so labels are resolved when their scope ends.
pub struct LabelUse<'a> {
    pub name: &'a str,
    pub line: u32,
    pub target: Option<Pc>,
}

#[derive(Default)]
pub struct NameScope<'a> {
    symbols: FxHashMap<&'a str, Symbol>,
    numbered: FxHashMap<&'a str, NumberedRegisters>,
    /// For the variables that are arrays.
    element_sizes: FxHashMap<&'a str, u64>,
    labels: FxHashMap<&'a str, Pc>,
    /// Indexes into the function's uses of labels.
    unresolved: Vec<usize>,
}

impl<'a> Builder<'a> {
    pub fn open_scope(&mut self) {
        self.inner_scopes.push(NameScope::default());
    }

    pub fn close_scope(&mut self) {
        let Some(scope) = self.inner_scopes.pop() else { return };
        for (name, symbol) in scope.symbols {
            if let Symbol::Variable(Space::Param, index) = symbol {
                let variable = &self.function.locals.variables[index];
                self.spare_parameters.insert((name, variable.size, variable.alignment), index);
            }
        }
        for index in scope.unresolved {
            let label_use = &mut self.label_uses[index];
            label_use.target = scope.labels.get(label_use.name).copied();
            if let (None, Some(outer)) = (label_use.target, self.inner_scopes.last_mut()) {
                outer.unresolved.push(index);
            }
        }
    }

    pub fn is_in_module_scope(&self) -> bool {
        self.inner_scopes.is_empty()
    }

    fn innermost(&mut self) -> &mut NameScope<'a> {
        self.inner_scopes.last_mut().unwrap_or(&mut self.module_scope)
    }

    pub fn define(&mut self, name: &'a str, symbol: Symbol) -> Parsed<Symbol> {
        match self.innermost().symbols.insert(name, symbol) {
            None => Ok(symbol),
            // An `.extern` declaration may come before the definition.
            Some(Symbol::Variable(Space::Global | Space::Const, index))
                if self.module.data.variables[index].size == 0 =>
            {
                Ok(symbol)
            }
            Some(Symbol::DynamicShared) => Ok(symbol),
            Some(_) => Err(self.error(format!("`{name}` is declared twice"))),
        }
    }

    /// Gives the index of the function with this name, which may have been declared before.
    pub fn declare_function(&mut self, name: &'a str) -> Parsed<usize> {
        let next = self.module.functions.len();
        let Symbol::Function(index) = *self.module_scope.symbols.entry(name).or_insert(Symbol::Function(next)) else {
            return Err(self.error(format!("`{name}` is declared twice")));
        };
        self.function.name = name.to_owned();
        if index == next {
            self.module.functions.push(Default::default());
        }
        Ok(index)
    }

    pub fn declare_register(&mut self, name: &'a str, ty: Type, vector_len: u64) -> Parsed<Symbol> {
        let declared = self.new_registers(ty, vector_len);
        self.define(name, Symbol::Register(declared))
    }

    pub fn declare_registers(&mut self, prefix: &'a str, ty: Type, vector_len: u64, count: u64) -> Symbol {
        self.innermost().numbered.insert(prefix, NumberedRegisters { ty, vector_len, count });
        Symbol::RegisterPrefix
    }

    fn new_registers(&mut self, ty: Type, vector_len: u64) -> Declared {
        let (element, len) = if ty == Type::B128 { (Type::B64, 2) } else { (ty, vector_len as u32) };
        let first = Register(self.function.registers as u32);
        self.function.registers += len as usize;
        Declared { first, len, element }
    }

    pub fn note_array(&mut self, name: &'a str, element_size: u64) {
        self.innermost().element_sizes.insert(name, element_size);
    }

    pub(super) fn element_size(&self, name: &str) -> Option<u64> {
        let scope = self.inner_scopes.iter().rfind(|scope| scope.symbols.contains_key(name));
        scope.unwrap_or(&self.module_scope).element_sizes.get(name).copied()
    }

    pub fn declare_label(&mut self, name: &'a str) -> Parsed {
        let pc = self.module.code.len();
        match self.innermost().labels.insert(name, pc) {
            None => Ok(()),
            Some(_) => Err(self.error(format!("the label `{name}` is declared twice"))),
        }
    }

    pub fn declare_branch_targets(&mut self, name: &'a str, labels: &[&'a str]) -> Parsed {
        let uses = labels.iter().map(|label| self.use_label(label)).collect();
        self.function.branch_targets.push(uses);
        self.define(name, Symbol::BranchTargets(self.function.branch_targets.len() - 1)).map(drop)
    }

    /// Gives a number that stands for the label until the function ends.
    pub(super) fn use_label(&mut self, name: &'a str) -> usize {
        let index = self.label_uses.len();
        self.label_uses.push(LabelUse { name, line: self.line, target: None });
        self.innermost().unresolved.push(index);
        index
    }

    pub fn find(&mut self, name: &'a str) -> Option<Symbol> {
        let (prefix, number) = name.split_at(name.trim_end_matches(|c: char| c.is_ascii_digit()).len());
        for depth in (0..self.inner_scopes.len()).rev() {
            let scope = &self.inner_scopes[depth];
            if let Some(&symbol) = scope.symbols.get(name) {
                return Some(symbol);
            }
            let has_number = |numbered: &&NumberedRegisters| number.parse().is_ok_and(|n: u64| n < numbered.count);
            if let Some(&numbered) = scope.numbered.get(prefix).filter(has_number) {
                let symbol = Symbol::Register(self.new_registers(numbered.ty, numbered.vector_len));
                self.inner_scopes[depth].symbols.insert(name, symbol);
                return Some(symbol);
            }
        }
        self.module_scope.symbols.get(name).copied()
    }
}
