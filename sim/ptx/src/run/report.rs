//! The words of a finding, and the rule that a cause is reported once.

use super::Fault;
use super::access::Access;
use super::grid::Grid;
use super::special::coordinates;
use super::step::Runner;
use crate::check::{Finding, FindingKind, Object, Origin, Thread};
use crate::lanes::Lanes;
use crate::memory::Landmark;
use crate::program::{FRAMES_START, LOCAL_WINDOW, Module, Op, PARAMETERS_START, Pc, SHARED_WINDOW, Source, Space};
use std::collections::hash_map::Entry;

/// What findings of one kind have in common if they are one mistake. An unrolled loop repeats a mistake on many
/// lines, so the memory counts, and not the line, where there is any.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Cause {
    Memory(Object),
    Argument(usize),
    Instruction(Pc),
}

pub fn describe_thread(module: &Module, grid: [u32; 3], block: [u32; 3], at: Thread) -> String {
    let list = |[x, y, z]: [u64; 3]| format!("({x}, {y}, {z})");
    let (block, thread) = (list(coordinates(at.block, grid)), list(coordinates(at.thread as u64, block)));
    format!("block {block}, thread {thread} at {}", module.place(at.pc))
}

impl Grid<'_> {
    #[cold]
    pub fn report(&mut self, kind: FindingKind, cause: Cause, by: Thread, text: impl FnOnce(&mut Self) -> String) {
        if let Entry::Vacant(entry) = self.reported.entry((kind, cause)) {
            entry.insert(self.outcome.findings.len());
            let text = format!("{}: {}", self.describe_thread(by), text(self));
            self.outcome.findings.push(Finding { kind, line: self.module.code[by.pc].line, text });
        }
    }

    /// A read that overtakes a write finds nothing written. That is one mistake, and the race is its cause.
    pub fn drop_what_races_explain(&mut self) {
        let races = self.reported.keys().filter(|(kind, _)| *kind == FindingKind::Race);
        let mut explained: Vec<usize> =
            races.filter_map(|&(_, cause)| self.reported.get(&(FindingKind::Uninitialized, cause))).copied().collect();
        explained.sort_unstable();
        explained.into_iter().rev().for_each(|index| _ = self.outcome.findings.remove(index));
    }

    pub fn describe_thread(&self, thread: Thread) -> String {
        describe_thread(self.module, self.launch.grid, self.launch.block, thread)
    }

    pub fn describe(&mut self, object: Object) -> String {
        match object {
            Object::Allocation(start) => {
                self.global.nearest(start).map_or_else(|| format!("the memory at {start:#x}"), |memory| memory.name)
            }
            Object::Data(index) => self.module.data.variables[index].describe(),
            Object::Shared(index) => self.module.shared.variables[index].describe(),
            Object::DynamicShared => format!("the dynamic shared memory of {} bytes", self.launch.dynamic_shared_bytes),
            Object::ReservedShared => "the shared memory that is reserved for the system".to_owned(),
            Object::Local(function, index) => match self.module.functions[function].locals.variables.get(index) {
                Some(variable) => variable.describe(),
                None => "local memory from `alloca`".to_owned(),
            },
            Object::Parameters => format!("the kernel's parameters of {} bytes", self.launch.parameters.len()),
            Object::Workspace => "the grid's barrier".to_owned(),
        }
    }
}

impl<'a> Runner<'_, 'a> {
    /// The first of these lanes, at the running instruction.
    pub fn thread(&self, lanes: Lanes) -> Thread {
        Thread { block: self.block.order.block, thread: self.warp.thread(lanes), pc: self.path.pc }
    }

    pub fn report_here(&mut self, kind: FindingKind, lanes: Lanes, text: String) {
        self.grid.report(kind, Cause::Instruction(self.path.pc), self.thread(lanes), |_| text);
    }

    pub fn unsupported(&mut self, lanes: Lanes, what: &str) -> Fault {
        self.report_here(FindingKind::Unsupported, lanes, format!("{what} is not simulated"));
        Fault::Unsupported
    }

    /// Reports the access of the first of these lanes, which the device would fault on.
    #[cold]
    pub fn refuse(&mut self, access: &Access, lanes: Lanes, kind: FindingKind, problem: &str) {
        if access.is_undefined {
            return;
        }
        let address = access.addresses[lanes.first().unwrap_or(0)];
        let nearest = match self.variable_near(address) {
            Some((object, start)) => Some(Landmark { start, name: self.grid.describe(object) }),
            None => self.grid.global.nearest(address),
        };
        let place = match nearest {
            Some(memory) => memory.place_of(address),
            None => format!("{address:#x}, which is near no allocation"),
        };
        self.report_here(
            kind,
            lanes,
            format!("{} of {} bytes {problem}: it is at {place}", access.kind.noun(), access.size),
        );
    }

    /// The variable at or next to a generic address, and the generic address of its start.
    fn variable_near(&self, address: u64) -> Option<(Object, u64)> {
        match Space::of(address) {
            Space::Shared => {
                let (object, range) = self.shared_object(address);
                Some((object, SHARED_WINDOW + range.start))
            }
            Space::Local if address < LOCAL_WINDOW + FRAMES_START / 2 => {
                Some((Object::Parameters, LOCAL_WINDOW + PARAMETERS_START))
            }
            Space::Local => {
                let frame = &self.warp.frames[self.frame_holding(address)];
                let (index, variable) = frame.variable_near(self.module, address - LOCAL_WINDOW)?;
                Some((Object::Local(frame.function, index), LOCAL_WINDOW + frame.start + variable.address))
            }
            _ => {
                let (index, variable) = self.data_variable(address)?;
                Some((Object::Data(index), self.grid.launch.data_address + variable.address))
            }
        }
    }

    /// Reports it if any of the bits of `mask` is undefined in these lanes, and says whether all are defined.
    #[inline(always)]
    pub fn check_defined(&mut self, source: Source, mask: u64, lanes: Lanes, effect: &str) -> bool {
        !self.frame().has_undefined() || self.check_bits(source, mask, lanes, effect)
    }

    fn check_bits(&mut self, source: Source, mask: u64, lanes: Lanes, effect: &str) -> bool {
        let Some(undefined) = self.frame().undefined(source) else { return true };
        let lanes = lanes & undefined.lanes(mask);
        self.report_undefined(undefined.origin, lanes, |_| effect.to_owned());
        lanes.is_empty()
    }

    /// Does nothing if there are no lanes.
    pub fn report_undefined(&mut self, origin: Origin, lanes: Lanes, effect: impl FnOnce(&mut Grid<'a>) -> String) {
        if lanes.is_empty() {
            return;
        }
        self.grid.report(FindingKind::Uninitialized, Cause::Memory(origin.object), self.thread(lanes), |grid| {
            let (effect, place, object) = (effect(grid), grid.module.place(origin.pc), grid.describe(origin.object));
            let effect = match origin.branch {
                Some(branch) => {
                    format!("decides a branch at {}, and what that chose {effect}", grid.module.place(branch))
                }
                None => effect,
            };
            match grid.module.code[origin.pc].op {
                Op::CopyAsync(_) => {
                    format!("a value {effect}, before the copy of it at {place} into {object} was waited for")
                }
                _ => format!("a value that nothing wrote {effect}; it was read at {place} from {object}"),
            }
        });
    }
}
