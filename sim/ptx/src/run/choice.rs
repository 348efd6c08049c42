//! Branches on an undefined value that only choose between values.
//!
//! With `-G`, `a < b ? b : a` is a branch, and CUB runs such code on the padding of a partial tile. If neither side
//! does more than compute and load, the branch is treated as `selp` is: what it writes becomes undefined, and is
//! reported only if it is used.

use super::Step;
use super::step::Runner;
use super::transfer::all_bits_of;
use crate::check::{Origin, Undefined};
use crate::lanes::{Lanes, WARP_SIZE};
use crate::program::{Guard, Instruction, Op, Pc, Register, Source, Strength};

/// Where the two sides of the branch at `start` meet, and the registers that they write, if they only choose values.
fn choice_at(code: &[Instruction], start: Pc) -> Option<(Pc, Vec<Register>)> {
    const LONGEST: usize = 64;
    let (mut pc, mut end, mut written) = (start, start + 1, Vec::new());
    while pc < end {
        match &code[pc].op {
            &Op::Branch(target) if target > pc && target <= start + LONGEST => end = end.max(target),
            op @ Op::Compute(_) if pc > start => op.for_each_result(|register| written.push(register)),
            Op::Load(load) if pc > start && load.strength == Strength::Weak => written.extend(&load.to),
            _ => return None,
        }
        pc += 1;
    }
    (!written.is_empty()).then_some((end, written))
}

impl Runner<'_, '_> {
    /// If the running instruction is such a branch, runs the path up to where its sides meet, and says so.
    #[cold]
    pub fn run_choice(&mut self, guard: Guard) -> Step<bool> {
        let (code, start, all) = (&self.module.code, self.path.pc, self.path.lanes);
        let Some(undefined) = self.frame().undefined(Source::Register(guard.predicate)) else { return Ok(false) };
        let (unsure, origin) = (all & undefined.lanes(1), undefined.origin);
        let Some((end, written)) = choice_at(code, start).filter(|_| !unsure.is_empty()) else { return Ok(false) };

        let mut resumes_at = [start; WARP_SIZE];
        for (pc, instruction) in (start..).zip(&code[start..end]) {
            self.path.pc = pc;
            self.grid.outcome.instructions += 1;
            let mut lanes = all & Lanes::matching(|lane| resumes_at[lane] <= pc);
            if let Some(guard) = instruction.guard {
                self.check_defined(Source::Register(guard.predicate), 1, lanes - unsure, "decides a branch");
                lanes = lanes & self.lanes_that_pass(guard);
            }
            match &instruction.op {
                _ if lanes.is_empty() => {}
                &Op::Branch(target) => lanes.for_each(|lane| resumes_at[lane] = target),
                Op::Compute(compute) => self.compute(compute, lanes),
                Op::Load(load) => self.run_load(load, lanes)?,
                _ => unreachable!("`choice_at` allows no other instruction"),
            }
        }

        let origin = Origin { is_computed: true, branch: origin.branch.or(Some(start)), ..origin };
        let undefined = Undefined { bits: all_bits_of(unsure), origin };
        for register in written {
            let row = *self.row(Source::Register(register));
            self.frame_mut().set(register, unsure, &row, Some(&undefined));
        }
        self.path.pc = end;
        Ok(true)
    }
}
