//! Instructions that go from registers to registers within a lane.

use super::frame::Frame;
use super::step::Runner;
use super::warp::Path;
use crate::arithmetic::{Inputs, Results};
use crate::check::{Value, spread, trace};
use crate::lanes::{Lanes, Row, WARP_SIZE};
use crate::program::{
    Compute, FRAMES_START, Family, Instruction, LOCAL_WINDOW, Module, Op, Operation, Pc, Register, Space,
};

impl Runner<'_, '_> {
    pub fn compute(&mut self, compute: &Compute, lanes: Lanes) {
        let frame = &mut self.warp.frames[self.path.frame];
        if frame.has_undefined() && compute.from.iter().any(|&source| frame.undefined(source).is_some()) {
            return self.compute_with_undefined(compute, lanes);
        }
        let (module, data_address) = (self.module, self.grid.launch.data_address);
        with_operands(frame, module, compute, lanes, &mut self.grid.results, |inputs, results| {
            apply(&compute.operation, module, data_address, lanes, inputs, results);
        });
    }

    /// Runs the arithmetic that comes next, up to `end`, as long as it needs no check. Most instructions run here.
    #[inline(never)]
    pub fn run_plain_arithmetic(&mut self, end: Pc) {
        let (module, Path { frame, pc: start, lanes, .. }) = (self.module, self.path);
        let (frame, results) = (&mut self.warp.frames[frame], &mut self.grid.results);
        let mut pc = start;
        while pc < end
            && !frame.has_undefined()
            && let Instruction { op: Op::Compute(compute), guard: None, .. } = &module.code[pc]
            && let Operation::Arithmetic(arithmetic, _) = &compute.operation
        {
            with_operands(frame, module, compute, lanes, results, |inputs, results| {
                arithmetic.run(lanes, inputs, results)
            });
            pc += 1;
        }
        self.grid.outcome.instructions += (pc - start) as u64;
        self.path.pc = pc;
    }

    #[cold]
    fn compute_with_undefined(&mut self, compute: &Compute, lanes: Lanes) {
        let count = match &compute.operation {
            Operation::Arithmetic(arithmetic, _) => arithmetic.inputs.len(),
            Operation::Pack { count, .. } => *count,
            _ => 1,
        };
        let inputs: Vec<Value> =
            compute.from[..count].iter().map(|&source| self.frame().get(self.module, source)).collect();
        let mut results = trace(&inputs, |rows| {
            let (inputs, mut results) = (std::array::from_fn(|index| &rows[index % count]), Results::default());
            apply(&compute.operation, self.module, self.grid.launch.data_address, lanes, inputs, &mut results);
            results.map(|row| *row).into()
        });
        if let Operation::Arithmetic(arithmetic, family) = &compute.operation {
            let keeps_bits_apart = match family {
                Family::Bitwise => Lanes::ALL,
                Family::Select => {
                    Lanes::ALL - inputs[2].undefined.as_ref().map_or(Lanes::NONE, |choice| choice.lanes(1))
                }
                _ => Lanes::NONE,
            };
            for (result, &ty) in results.iter_mut().zip(&arithmetic.results) {
                if let Some(undefined) = &mut result.undefined {
                    undefined.origin.is_computed |= !(lanes - keeps_bits_apart).is_empty();
                }
                for (lane, bits) in
                    result.undefined.iter_mut().flat_map(|undefined| undefined.bits.iter_mut().enumerate())
                {
                    *bits = if keeps_bits_apart.contains(lane) { *bits & ty.mask() } else { spread(*bits, ty) };
                }
            }
        }
        for (&to, result) in compute.to.iter().zip(&results) {
            self.frame_mut().set_value(to, lanes, result);
        }
    }
}

/// Gives `run` an instruction's inputs, which are all defined, and stores its results.
#[inline(always)]
fn with_operands(
    frame: &mut Frame,
    module: &Module,
    compute: &Compute,
    lanes: Lanes,
    results: &mut Results,
    run: impl FnOnce(Inputs<'_>, &mut Results),
) {
    let row = |index: usize| frame.row(module, compute.from[index]);
    run([row(0), row(1), row(2), row(3), row(4)], results);
    frame.take_result(compute.to[0], lanes, &mut results[0]);
    if compute.to[1] != Register::SINK {
        frame.take_result(compute.to[1], lanes, &mut results[1]);
    }
}

#[inline(always)]
fn apply(
    operation: &Operation,
    module: &Module,
    data_address: u64,
    lanes: Lanes,
    inputs: Inputs<'_>,
    results: &mut Results,
) {
    let first = inputs[0];
    match *operation {
        Operation::Arithmetic(ref arithmetic, _) => arithmetic.run(lanes, inputs, results),
        Operation::Move => *results[0] = *first,
        Operation::Pack { count, bits } => *results[0] = pack(&inputs[..count], bits),
        Operation::Unpack { shift } => *results[0] = first.map(|value| value >> shift),
        Operation::ToGeneric(space) => *results[0] = add(first, space.window(data_address)),
        Operation::FromGeneric(space) => *results[0] = add(first, space.window(data_address).wrapping_neg()),
        Operation::IsIn(space) => *results[0] = first.map(|address| is_in(space, address, module, data_address).into()),
    }
}

fn add(row: &Row, offset: u64) -> Row {
    std::array::from_fn(|lane| row[lane].wrapping_add(offset))
}

fn pack(parts: &[&Row], bits: u32) -> Row {
    let mut packed = [0; WARP_SIZE];
    for part in parts.iter().rev() {
        packed = std::array::from_fn(|lane| packed[lane] << bits | part[lane] & ((1 << bits) - 1));
    }
    packed
}

/// `isspacep`. A kernel's parameters count as global memory too.
fn is_in(space: Space, generic: u64, module: &Module, data_address: u64) -> bool {
    let is_parameter = (LOCAL_WINDOW..LOCAL_WINDOW + FRAMES_START).contains(&generic);
    match space {
        Space::Const => {
            let offset = generic.wrapping_sub(data_address);
            let variable = module.data.nearest(offset).map(|index| &module.data.variables[index]);
            variable.is_some_and(|variable| variable.space == Space::Const && variable.range().contains(&offset))
        }
        Space::Param => is_parameter,
        _ if is_parameter => space == Space::Global,
        _ => space == Space::of(generic),
    }
}
