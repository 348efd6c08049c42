//! Checks that a kernel keeps to the views that it was given.
//!
//! An address alone cannot show that a loop over one view has run into the next. So before a launch, the kernel's
//! code is searched for the registers that can only hold one argument's pointer plus an offset. An access through
//! such a register must lie in that view. Any other access must lie in some view of its allocation, if there is one.

use crate::program::{Compute, Family, Kernel, Module, Op, Operation, PARAMETERS_START, Register, Source, Space};
use std::ops::Range;

/// The memory that the host has lent to a kernel through one argument.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct View {
    /// The index of the argument.
    pub argument: usize,
    /// Its addresses.
    pub range: Range<u64>,
    /// Whether the kernel may write it.
    pub is_writable: bool,
}

/// Judges an access to an allocation by its address alone. It may span several views that are next to each other.
///
/// # Errors
/// The view that it breaks, and words that go on from "a write of 4 bytes".
pub fn check_views<'v>(
    views: &'v [View],
    allocation: &Range<u64>,
    access: &Range<u64>,
    is_write: bool,
) -> Result<(), (&'v View, String)> {
    let inside = views.iter().filter(|view| allocation.start <= view.range.start && view.range.start < allocation.end);
    judge(inside, access, is_write)
}

fn judge<'v>(
    views: impl Iterator<Item = &'v View> + Clone,
    access: &Range<u64>,
    is_write: bool,
) -> Result<(), (&'v View, String)> {
    // The first byte that no view allows.
    let mut next = access.start;
    while let Some(view) = views.clone().find(|view| view.range.contains(&next) && (view.is_writable || !is_write)) {
        next = view.range.end;
        if next >= access.end {
            return Ok(());
        }
    }
    let distance = |view: &&View| view.range.start.saturating_sub(next).max((next + 1).saturating_sub(view.range.end));
    let Some(view) = views.min_by_key(distance) else { return Ok(()) };
    let (argument, offset) = (view.argument, next.wrapping_sub(view.range.start) as i64);
    let text = if view.range.contains(&next) {
        format!("goes through argument {argument}, which was passed as `&`")
    } else {
        let len = view.range.end - view.range.start;
        format!("reaches byte {offset} of argument {argument}, outside the view of {len} bytes that was passed")
    };
    Err((view, text))
}

/// What a register can hold, anywhere in the kernel.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Holds {
    /// No instruction that writes it has been looked at yet.
    NothingYet,
    /// Nothing that is made from a view's pointer.
    Other,
    /// The pointer of one of these views, each a bit, plus an offset.
    Pointer(u64),
    Unknown,
}

use Holds::*;

impl Holds {
    fn or(self, other: Self) -> Self {
        match (self, other) {
            (NothingYet, only) | (only, NothingYet) => only,
            (Other, Other) => Other,
            (Pointer(a), Pointer(b)) => Pointer(a | b),
            _ => Unknown,
        }
    }

    fn plus(self, other: Self) -> Self {
        match (self, other) {
            (NothingYet, _) | (_, NothingYet) => NothingYet,
            (Other, only) | (only, Other) => only,
            _ => Unknown,
        }
    }

    /// After an operation whose result is no longer the pointer plus an offset.
    fn scrambled(self) -> Self {
        if let Pointer(_) = self { Unknown } else { self }
    }
}

pub(crate) struct ViewCheck<'a> {
    views: &'a [View],
    /// For each register of the kernel itself. It is empty if nothing is known.
    registers: Vec<Holds>,
}

impl<'a> ViewCheck<'a> {
    pub fn new(module: &Module, kernel: &Kernel, views: &'a [View]) -> Self {
        // Compilers' code settles in two or three passes.
        const MAX_PASSES: usize = 16;
        if !views.is_empty() {
            let mut check = Self { views, registers: vec![NothingYet; module.functions[kernel.function].registers] };
            if (0..MAX_PASSES).any(|_| !check.pass(module, kernel)) {
                return check;
            }
        }
        Self { views, registers: Vec::new() }
    }

    /// Looks at each instruction once, and says whether that changed anything.
    fn pass(&mut self, module: &Module, kernel: &Kernel) -> bool {
        let before = self.registers.clone();
        for instruction in &module.code[module.functions[kernel.function].code.clone()] {
            match &instruction.op {
                Op::Compute(compute) => {
                    self.add(compute.to[0], self.result_of(compute));
                    self.add(compute.to[1], Other);
                }
                Op::Load(load) => {
                    for (offset, &to) in (0..).step_by(load.element.bytes()).zip(&load.to) {
                        let view = match (load.address.space, load.address.base) {
                            (Space::Param, Source::Immediate(base)) if load.element.bits() == 64 => {
                                let address = module.immediates[base as usize][0].wrapping_add(load.address.offset);
                                self.view_at(kernel, address.wrapping_add(offset))
                            }
                            _ => None,
                        };
                        self.add(to, view.map_or(Other, |index| Pointer(1 << index)));
                    }
                }
                other => other.for_each_result(|to| self.add(to, Other)),
            }
        }
        self.registers != before
    }

    /// The index of the view whose pointer is the parameter at this address.
    fn view_at(&self, kernel: &Kernel, address: u64) -> Option<usize> {
        let start = |view: &View| kernel.parameters.get(view.argument).map(|at| PARAMETERS_START + at.offset as u64);
        self.views.iter().take(u64::BITS as usize).position(|view| start(view) == Some(address))
    }

    fn add(&mut self, register: Register, holds: Holds) {
        let known = &mut self.registers[register.0 as usize];
        *known = known.or(holds);
    }

    fn result_of(&self, compute: &Compute) -> Holds {
        let inputs = compute.from.map(|source| match source {
            Source::Register(register) => self.registers[register.0 as usize],
            Source::Immediate(_) => Other,
        });
        let [a, b, c, ..] = inputs;
        match compute.operation {
            Operation::Move | Operation::ToGeneric(Space::Global) | Operation::FromGeneric(Space::Global) => a,
            Operation::Arithmetic(_, Family::Add) => a.plus(b),
            Operation::Arithmetic(_, Family::Subtract) => a.plus(b.scrambled()),
            Operation::Arithmetic(_, Family::MultiplyAdd) => a.scrambled().plus(b.scrambled()).plus(c),
            Operation::Arithmetic(_, Family::Select) => a.or(b),
            _ => inputs.into_iter().map(Holds::scrambled).fold(Other, Holds::plus),
        }
    }

    /// The views that an address in this register of the kernel itself must lie in, each a bit, or 0 if not known.
    pub fn candidates(&self, base: Source) -> u64 {
        let Source::Register(register) = base else { return 0 };
        if let Some(&Pointer(views)) = self.registers.get(register.0 as usize) { views } else { 0 }
    }

    fn among(&self, candidates: u64) -> impl Iterator<Item = &'a View> + Clone {
        (0..u64::BITS).zip(self.views).filter(move |(index, _)| candidates >> index & 1 == 1).map(|(_, view)| view)
    }

    /// A quick test for a warp's accesses together. If it fails, `check` must judge each.
    pub fn allows_all(&self, candidates: u64, is_write: bool, holds_all: impl Fn(&Range<u64>) -> bool) -> bool {
        let mut views = self.among(if candidates == 0 { u64::MAX } else { candidates });
        self.views.is_empty() || views.any(|view| (view.is_writable || !is_write) && holds_all(&view.range))
    }

    pub fn check(
        &self,
        candidates: u64,
        allocation: &Range<u64>,
        access: &Range<u64>,
        is_write: bool,
    ) -> Result<(), (&'a View, String)> {
        if candidates == 0 {
            check_views(self.views, allocation, access, is_write)
        } else {
            judge(self.among(candidates), access, is_write)
        }
    }
}
