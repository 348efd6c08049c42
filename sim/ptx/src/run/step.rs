//! A warp's turn.

use super::block::{Block, Turn};
use super::frame::Frame;
use super::grid::Grid;
use super::warp::{Path, State, Warp};
use super::{Fault, Step};
use crate::check::FindingKind;
use crate::lanes::{Lanes, Row, WARP_SIZE};
use crate::program::{Guard, Module, Op, Pc, Register, Source, Space};

/// After so many instructions, the paths of a warp rest at their next loop or call.
const TURN_LENGTH: u64 = 20_000;

/// Runs one warp for one turn.
pub struct Runner<'r, 'a> {
    pub grid: &'r mut Grid<'a>,
    pub module: &'a Module,
    pub block: &'r mut Block,
    pub warp: &'r mut Warp,
    /// The path that is running.
    pub path: Path,
    turn: Turn,
    turn_end: u64,
}

impl<'r, 'a> Runner<'r, 'a> {
    pub fn new(grid: &'r mut Grid<'a>, block: &'r mut Block, warp: &'r mut Warp) -> Self {
        let (module, turn_end) = (grid.module, grid.outcome.instructions + TURN_LENGTH);
        Self { grid, module, block, warp, path: Path::default(), turn: Turn::Paused, turn_end }
    }

    #[inline]
    pub fn frame(&self) -> &Frame {
        &self.warp.frames[self.path.frame]
    }

    #[inline]
    pub fn frame_mut(&mut self) -> &mut Frame {
        &mut self.warp.frames[self.path.frame]
    }

    #[inline]
    pub fn row(&self, source: Source) -> &Row {
        self.frame().row(self.module, source)
    }

    /// Gives a register the same value in all of these lanes.
    pub fn set_all(&mut self, register: Register, lanes: Lanes, value: u64) {
        self.frame_mut().set(register, lanes, &[value; WARP_SIZE], None);
    }

    pub fn take_turn(mut self) -> Step<Turn> {
        while let Some((path, catch_up)) = self.warp.take_next() {
            self.path = path;
            self.run_path(catch_up)?;
        }
        Ok(self.turn)
    }

    /// Runs the path until another one may have to go first. Its lanes are then back in the warp, or have exited.
    fn run_path(&mut self, catch_up: Pc) -> Step {
        let code = &self.module.code;
        while self.path.pc < catch_up {
            let instruction = &code[self.path.pc];
            self.grid.outcome.instructions += 1;
            if let Some(guard) = instruction.guard.filter(|_| self.frame().has_undefined()) {
                if self.run_choice(guard)? {
                    continue;
                }
                self.check_defined(Source::Register(guard.predicate), 1, self.path.lanes, "decides a branch");
            }
            let lanes = instruction.guard.map_or(self.path.lanes, |guard| self.lanes_that_pass(guard));
            if lanes.is_empty() {
                self.path.pc += 1;
                continue;
            }
            match &instruction.op {
                Op::Compute(compute) => {
                    self.compute(compute, lanes);
                    self.path.pc += 1;
                    self.run_plain_arithmetic(catch_up);
                    continue;
                }
                &Op::ReadSpecial(to, special) => self.read_special(to, special, lanes),
                &Op::DataAddress(to, offset) => {
                    self.set_all(to, lanes, self.grid.launch.data_address.wrapping_add(offset))
                }
                &Op::FrameAddress(to, offset) => self.set_all(to, lanes, self.frame().start.wrapping_add(offset)),
                &Op::ActiveMask(to) => self.set_all(to, lanes, lanes.0.into()),

                Op::Load(load) => self.run_load(load, lanes)?,
                Op::Store(store) => self.run_store(store, lanes)?,
                Op::Atomic(atomic) => self.run_atomic(atomic, lanes)?,
                &Op::Fence(scope) => self.block.order.fence(self.warp.index, lanes, scope),
                Op::CopyAsync(copy) => self.start_copy(copy, lanes)?,
                Op::CommitCopies => self.warp.copies.commit(lanes),
                &Op::WaitForCopies(pending) => self.finish_copies(lanes, Some(pending))?,
                Op::Mbarrier(mbarrier) => self.run_mbarrier(mbarrier, lanes)?,

                &Op::Sleep(time) => self.sleep(time, lanes),
                &Op::StackAllocate { to, size, alignment } => self.allocate_on_stack(to, size, alignment, lanes)?,
                &Op::StackSave(to) => self.set_all(to, lanes, self.frame().start + self.frame().allocated.end),
                &Op::StackRestore(top) => self.restore_stack(top, lanes),

                &Op::Branch(target) => {
                    let state = if target <= self.path.pc { self.state_after_loop() } else { State::Ready };
                    if lanes == self.path.lanes && state == State::Ready && target < catch_up {
                        self.path.pc = target;
                        continue;
                    }
                    self.warp.add(Path { pc: target, lanes, state, ..self.path });
                    self.let_others_go_on(lanes);
                    return Ok(());
                }
                other => {
                    self.let_others_go_on(lanes);
                    self.path.lanes = lanes;
                    return self.leave_path(other);
                }
            }
            self.path.pc += 1;
        }
        self.warp.add(self.path);
        Ok(())
    }

    /// Moves the path's other lanes past this instruction.
    fn let_others_go_on(&mut self, lanes: Lanes) {
        self.warp.add(Path { pc: self.path.pc + 1, lanes: self.path.lanes - lanes, ..self.path });
    }

    /// Runs an instruction after which the path's lanes may be anywhere.
    fn leave_path(&mut self, op: &Op) -> Step {
        let lanes = self.path.lanes;
        match op {
            Op::Collective(_) => {
                self.warp.add(Path { state: State::AtCollective, ..self.path });
                self.complete_collectives()
            }
            &Op::BranchIndexed(index, list) => self.branch_indexed(index, list),
            Op::Call(call) => self.call(call),
            Op::Return if self.frame().caller.is_some() => self.return_to_caller(),
            Op::Return | Op::Exit => self.exit(),
            &Op::Unsupported(index) => Err(self.unsupported(lanes, &self.module.unsupported[index].what)),
            _ => {
                let thread = self.grid.describe_thread(self.thread(lanes));
                self.grid.outcome.stderr += &format!("kernel `{}`, {thread}: trap\n", self.grid.kernel.name);
                Err(Fault::Trap)
            }
        }
    }

    #[inline]
    pub fn lanes_that_pass(&self, guard: Guard) -> Lanes {
        let row = self.row(Source::Register(guard.predicate));
        // Most predicates are the same in all lanes, which is quicker to see.
        let holds = match row.iter().fold(0, |count, value| count + (value & 1)) as usize {
            0 => Lanes::NONE,
            WARP_SIZE => Lanes::ALL,
            _ => Lanes::matching(|lane| row[lane] & 1 == 1),
        };
        if guard.runs_if { self.path.lanes & holds } else { self.path.lanes - holds }
    }

    /// Whether a path that is about to repeat some code should rest first.
    #[inline]
    pub fn state_after_loop(&mut self) -> State {
        if let Some(space) = self.warp.polls.end_round() {
            self.turn = self.turn.max(if space == Space::Global { Turn::Waited } else { Turn::Paused });
            State::Resting
        } else if self.grid.outcome.instructions >= self.turn_end {
            self.turn = Turn::Worked;
            State::Resting
        } else {
            State::Ready
        }
    }

    fn sleep(&mut self, time: Source, lanes: Lanes) {
        // PTX lets one sleep last a millisecond at most.
        let longest = lanes.iter().map(|lane| self.row(time)[lane] as u32).max().unwrap_or(0);
        self.grid.nanoseconds_slept += u64::from(longest.min(1_000_000));
    }

    fn branch_indexed(&mut self, index: Source, list: usize) -> Step {
        self.check_defined(index, u32::MAX.into(), self.path.lanes, "decides a branch");
        let (targets, state) =
            (&self.module.functions[self.frame().function].branch_targets[list], self.state_after_loop());
        for lane in self.path.lanes.iter() {
            let (index, lanes) = (self.row(index)[lane] as u32, Lanes::only(lane));
            let Some(&pc) = targets.get(index as usize) else {
                self.report_here(
                    FindingKind::InvalidAccess,
                    lanes,
                    format!("branches to target {index} of {}", targets.len()),
                );
                return Err(Fault::IllegalAddress);
            };
            self.warp.add(Path { pc, lanes, state, ..self.path });
        }
        Ok(())
    }

    fn exit(&mut self) -> Step {
        let lanes = self.path.lanes;
        self.warp.live = self.warp.live - lanes;
        self.turn = Turn::Worked;
        if self.warp.live.is_empty() {
            self.grid.ended_warps += 1;
            self.grid.spare_frames.append(&mut self.warp.frames);
            return Ok(());
        }
        self.warp.frames.iter_mut().for_each(|frame| frame.lanes = frame.lanes - lanes);
        // Others may have been waiting only for these lanes.
        self.complete_collectives()
    }
}
