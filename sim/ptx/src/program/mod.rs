//! A module once it is parsed: its instructions, functions and variables.

mod instruction;
mod kernel;
mod layout;
mod special;
mod target;

pub(crate) use instruction::*;
pub use kernel::{Kernel, Parameter};
pub(crate) use layout::*;
pub(crate) use special::Special;
pub use target::{Target, Version};

use crate::lanes::Row;
use rustc_hash::FxHashMap;
use std::fmt;
use std::ops::Range;

/// A parsed PTX module.
#[derive(Default)]
pub struct Module {
    pub(crate) version: Version,
    pub(crate) target: Target,
    /// The instructions of all functions. An index into it is a [`Pc`].
    pub(crate) code: Vec<Instruction>,
    /// Each immediate value, repeated for every lane.
    pub(crate) immediates: Vec<Row>,
    pub(crate) functions: Vec<Function>,
    pub(crate) kernels: Vec<Kernel>,
    /// The `.global` and `.const` variables. Their addresses are offsets into the module's data.
    pub(crate) data: Layout,
    pub(crate) initial_values: Vec<InitialValue>,
    pub(crate) managed_variables: Vec<String>,
    /// The `.shared` variables of all functions.
    pub(crate) shared: Layout,
    /// Whether it asks where the reserved shared memory is. If not, an access to that is a stray one.
    pub(crate) uses_reserved_shared: bool,
    /// The paths that `.file` has numbered.
    pub(crate) files: FxHashMap<u32, String>,
    pub(crate) unsupported: Vec<Unsupported>,
}

#[derive(Default)]
pub(crate) struct Function {
    pub name: String,
    /// Empty if the function is only declared.
    pub code: Range<Pc>,
    pub registers: usize,
    pub parameters: Vec<Slot>,
    pub results: Vec<Slot>,
    /// The `.local` and `.param` variables. Their addresses are offsets into a call's frame.
    pub locals: Layout,
    /// The lists that `.branchtargets` declares.
    pub branch_targets: Vec<Vec<Pc>>,
    pub uses: Uses,
    pub alias_of: Option<usize>,
    /// Whether an indirect call could reach it.
    pub is_address_taken: bool,
}

/// What a function names, by index. A kernel's shared memory follows from it.
#[derive(Default)]
pub(crate) struct Uses {
    pub shared: Vec<usize>,
    pub functions: Vec<usize>,
    pub has_indirect_call: bool,
}

/// A part of a variable's initializer.
pub(crate) struct InitialValue {
    pub offset: u64,
    pub size: u8,
    pub value: u64,
    /// The value is an offset into the module's data, and stands for the address of that.
    pub is_address: bool,
    /// The bits below this one are dropped, for an address that is given byte by byte.
    pub shift: u8,
}

/// Something in a module that is not simulated. It fails only the launch that reaches it.
#[derive(Clone, Debug)]
pub struct Unsupported {
    pub(crate) what: String,
    pub(crate) line: u32,
}

impl fmt::Display for Unsupported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at PTX line {}", self.what, self.line)
    }
}

impl Module {
    /// Its `.version`.
    pub fn version(&self) -> Version {
        self.version
    }

    /// Its `.target`.
    pub fn target(&self) -> Target {
        self.target
    }

    /// Its kernels, in the order of the text.
    pub fn kernels(&self) -> std::slice::Iter<'_, Kernel> {
        self.kernels.iter()
    }

    /// All that it has and that is not simulated.
    pub fn unsupported(&self) -> &[Unsupported] {
        &self.unsupported
    }

    /// How many bytes of global memory its `.global` and `.const` variables need.
    pub fn data_len(&self) -> u64 {
        self.data.end
    }

    /// The size of its `.const` variables.
    pub fn constant_bytes(&self) -> u64 {
        self.data.bytes_in(Space::Const)
    }

    /// Where a `.global` or `.const` variable is in the module's data.
    pub fn variable(&self, name: &str) -> Option<Range<u64>> {
        self.data.variables.iter().find(|variable| variable.name == name && variable.size > 0).map(Variable::range)
    }

    /// The names of its `__managed__` variables. They lie among the others, and run like them.
    pub fn managed_variables(&self) -> &[String] {
        &self.managed_variables
    }

    /// Gives the variables their initial values. `data` has [`data_len`](Self::data_len) bytes, and is at `address`.
    pub fn initialize(&self, data: &mut [u8], address: u64) {
        data.fill(0);
        for initial in &self.initial_values {
            let value = initial.value.wrapping_add(if initial.is_address { address } else { 0 }) >> initial.shift;
            let size = usize::from(initial.size);
            data[initial.offset as usize..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
        }
    }

    /// A function, or the one that it is an alias of.
    pub(crate) fn function(&self, index: usize) -> &Function {
        &self.functions[self.functions[index].alias_of.unwrap_or(index)]
    }

    /// For example, "PTX line 40 (saxpy.cu:7)".
    pub(crate) fn place(&self, pc: Pc) -> String {
        let Instruction { line, source, .. } = self.code[pc];
        let name = |at: SourceLine| Some(format!("{}:{}", self.files.get(&at.file).filter(|_| at.line > 0)?, at.line));
        match (name(source.own), name(source.inlined_at)) {
            (Some(own), Some(caller)) => format!("PTX line {line} ({own}, inlined at {caller})"),
            (Some(only), None) | (None, Some(only)) => format!("PTX line {line} ({only})"),
            (None, None) => format!("PTX line {line}"),
        }
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").field("target", &self.target).field("kernels", &self.kernels).finish_non_exhaustive()
    }
}
