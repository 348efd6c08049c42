//! The registers and the local memory of one call, for the lanes that made it together.

use crate::check::{Undefined, Value, blend_undefined};
use crate::lanes::{Lanes, Row, WARP_SIZE};
use crate::memory::Storage;
use crate::program::{Function, Layout, Module, Pc, Register, Source, Space, Variable};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Frame {
    pub function: usize,
    /// The lanes that have not returned from it.
    pub lanes: Lanes,
    /// The caller's frame and its call instruction. The kernel has none.
    pub caller: Option<(usize, Pc)>,
    pub depth: usize,
    /// Those of this call and of all that led to it.
    pub stack_registers: usize,

    /// A register that was never written holds whatever an earlier call left there.
    #[expect(clippy::vec_box, reason = "a row is swapped with a result")]
    rows: Vec<Box<Row>>,
    /// Only the registers that have undefined bits.
    undefined: FxHashMap<Register, Box<Undefined>>,

    /// The local address that its variables' addresses are added to.
    pub start: u64,
    /// The local memory of one lane in all of the calls that led to this one.
    pub bytes_below: u64,
    /// For each variable, the bytes of lane 0, then those of lane 1, and so on.
    pub locals: Storage,
    /// What `alloca` has added after the function's variables.
    pub allocated: Layout,
}

impl Frame {
    /// Makes it ready for a new call.
    pub fn reset(&mut self, function: &Function) {
        if self.rows.len() < function.registers {
            self.rows.resize(function.registers, Box::default());
        }
        self.undefined.clear();
        self.allocated = Layout { variables: Vec::new(), ..function.locals };
        self.locals.resize(0);
        self.fit_locals();
        // Parameters are the compiler's own memory, and it copies their padding freely.
        self.locals.unwritten.set(0..self.locals.bytes.len(), false);
        for variable in function.locals.variables.iter().filter(|variable| variable.space == Space::Local) {
            let start = variable.packed_offset as usize * WARP_SIZE;
            self.locals.unwritten.set(start..start + variable.padded_size() as usize * WARP_SIZE, true);
        }
    }

    /// Gives the local memory the size that its variables need.
    pub fn fit_locals(&mut self) {
        self.locals.resize(self.allocated.packed_len as usize * WARP_SIZE);
    }

    /// The variable that holds a local address, or is next to it, with its index.
    pub fn variable_near<'a>(&'a self, module: &'a Module, address: u64) -> Option<(usize, &'a Variable)> {
        let (declared, offset) = (&module.functions[self.function].locals, address.saturating_sub(self.start));
        match self.allocated.nearest(offset).filter(|_| offset >= declared.end) {
            Some(index) => Some((declared.variables.len() + index, &self.allocated.variables[index])),
            None => declared.nearest(offset).map(|index| (index, &declared.variables[index])),
        }
    }

    #[inline(always)]
    pub fn row<'a>(&'a self, module: &'a Module, source: Source) -> &'a Row {
        match source {
            Source::Register(register) => &self.rows[register.0 as usize],
            Source::Immediate(index) => &module.immediates[index as usize],
        }
    }

    #[inline]
    pub fn has_undefined(&self) -> bool {
        !self.undefined.is_empty()
    }

    #[inline]
    pub fn undefined(&self, source: Source) -> Option<&Undefined> {
        match source {
            Source::Register(register) if self.has_undefined() => self.undefined.get(&register).map(|bits| &**bits),
            _ => None,
        }
    }

    #[inline]
    pub fn get(&self, module: &Module, source: Source) -> Value {
        Value { row: *self.row(module, source), undefined: self.undefined(source).cloned().map(Box::new) }
    }

    #[inline]
    pub fn set(&mut self, register: Register, lanes: Lanes, row: &Row, undefined: Option<&Undefined>) {
        // Nothing reads it.
        if register == Register::SINK {
            return;
        }
        lanes.copy(row, &mut self.rows[register.0 as usize]);
        if undefined.is_some() || self.has_undefined() {
            self.set_undefined(register, lanes, undefined);
        }
    }

    /// Like `set`, for a defined row that the caller no longer needs.
    #[inline(always)]
    pub fn take_result(&mut self, register: Register, lanes: Lanes, row: &mut Box<Row>) {
        if lanes == Lanes::ALL && !self.has_undefined() {
            std::mem::swap(&mut self.rows[register.0 as usize], row);
        } else {
            self.set(register, lanes, row, None);
        }
    }

    pub fn set_value(&mut self, register: Register, lanes: Lanes, value: &Value) {
        self.set(register, lanes, &value.row, value.undefined.as_deref());
    }

    fn set_undefined(&mut self, register: Register, lanes: Lanes, undefined: Option<&Undefined>) {
        let mut own = self.undefined.remove(&register);
        blend_undefined(&mut own, lanes, undefined);
        self.undefined.extend(own.map(|own| (register, own)));
    }
}
