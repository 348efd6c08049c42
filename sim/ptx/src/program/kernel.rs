//! A kernel, and what a driver has to know to launch it.

use super::{Module, Op, Space, Special, Strength, Unsupported};
use rustc_hash::FxHashSet;
use std::collections::BTreeSet;
use std::sync::OnceLock;

/// An `.entry` of a module.
#[derive(Debug, Default)]
pub struct Kernel {
    pub(crate) name: String,
    /// Its index among the module's functions.
    pub(crate) function: usize,
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) required_block: Option<[u32; 3]>,
    pub(crate) max_threads: Option<u32>,
    /// A directive or a parameter for which no launch of it is simulated.
    pub(crate) unsupported: Option<Unsupported>,
    pub(crate) shared_bytes: OnceLock<u64>,
    pub(crate) has_identical_threads: OnceLock<bool>,
}

/// Where one parameter is among the bytes of them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Parameter {
    pub offset: usize,
    pub size: usize,
}

impl Kernel {
    /// Its name, as it is in the PTX.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its parameters, in order.
    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// The size of all parameters, with the padding between them.
    pub fn parameter_bytes(&self) -> usize {
        self.parameters.last().map_or(0, |last| last.offset + last.size)
    }

    /// The shape of a block that `.reqntid` asks for.
    pub fn required_block(&self) -> Option<[u32; 3]> {
        self.required_block
    }

    /// The most threads in a block that `.maxntid` allows.
    pub fn max_threads(&self) -> Option<u32> {
        self.max_threads
    }

    /// What keeps every launch of it from being simulated, such as a cluster.
    pub fn unsupported(&self) -> Option<&Unsupported> {
        self.unsupported.as_ref()
    }
}

impl Module {
    /// The size of the shared variables that one of its kernels can reach, through its calls too.
    pub fn shared_bytes(&self, kernel: &Kernel) -> u64 {
        *kernel.shared_bytes.get_or_init(|| {
            let functions = self.reachable_from(kernel.function);
            let used: BTreeSet<usize> =
                functions.iter().flat_map(|&function| &self.functions[function].uses.shared).copied().collect();
            let variables = used.iter().map(|&index| &self.shared.variables[index]);
            variables.fold(0, |end, variable| end.next_multiple_of(variable.alignment) + variable.size)
        })
    }

    /// The size of the local variables that one of its kernels declares itself.
    pub fn local_bytes(&self, kernel: &Kernel) -> u64 {
        self.functions[kernel.function].locals.bytes_in(Space::Local)
    }

    /// Whether all threads of a kernel do the same: they cannot tell each other apart, and do nothing that counts them.
    pub(crate) fn has_identical_threads(&self, kernel: &Kernel) -> bool {
        *kernel.has_identical_threads.get_or_init(|| {
            self.reachable_from(kernel.function).into_iter().all(|function| {
                // A function with no code is the driver's, such as `vprintf`.
                let code = &self.code[self.functions[function].code.clone()];
                !code.is_empty() && code.iter().all(|instruction| is_the_same_in_every_thread(&instruction.op))
            })
        })
    }

    fn reachable_from(&self, start: usize) -> FxHashSet<usize> {
        let (mut reached, mut to_visit) = (FxHashSet::default(), vec![start]);
        let mut indirect_targets = (0..self.functions.len()).filter(|&index| self.functions[index].is_address_taken);
        while let Some(index) = to_visit.pop() {
            if reached.insert(index) {
                let uses = &self.functions[index].uses;
                to_visit.extend(&uses.functions);
                if uses.has_indirect_call {
                    to_visit.extend(indirect_targets.by_ref());
                }
            }
        }
        reached
    }
}

fn is_the_same_in_every_thread(op: &Op) -> bool {
    match op {
        Op::ReadSpecial(_, special) => {
            matches!(special, Special::BlockSize(_) | Special::GridSize(_) | Special::Fixed(_))
        }
        Op::Load(load) => load.strength == Strength::Weak,
        Op::Store(store) => store.strength == Strength::Weak,
        Op::Compute(_) | Op::DataAddress(..) | Op::FrameAddress(..) => true,
        Op::Branch(_) | Op::BranchIndexed(..) | Op::Call(_) | Op::Return | Op::Exit => true,
        _ => false,
    }
}
