//! Calls, the stack, and the functions that the driver provides.

use super::access::Access;
use super::special::coordinates;
use super::step::Runner;
use super::transfer::{PLAIN_READ, PLAIN_WRITE};
use super::warp::{Path, State};
use super::{Fault, Step};
use crate::check::{AccessKind, FindingKind, Value};
use crate::lanes::{Lanes, WARP_SIZE};
use crate::program::*;
use crate::{limits, printf};

/// The most output that one launch keeps. A GPU's buffer for it is smaller.
const MAX_PRINTED_BYTES: usize = 64 << 20;

/// The value of an argument or a result, in pieces of up to 8 bytes.
type Pieces = Vec<Value>;

impl Runner<'_, '_> {
    pub fn enter_kernel(&mut self) -> Step {
        let kernel = self.grid.kernel;
        self.path =
            Path { pc: self.module.functions[kernel.function].code.start, lanes: self.warp.live, ..Path::default() };
        if let Some(unsupported) = &kernel.unsupported {
            return Err(self.unsupported(self.path.lanes, &unsupported.to_string()));
        }
        self.push_frame(kernel.function, None)?;
        self.warp.add(self.path);
        Ok(())
    }

    /// Moves the running path to the start of a function, in a new frame.
    fn push_frame(&mut self, index: usize, caller: Option<(usize, Pc)>) -> Step {
        let function = &self.module.functions[index];
        let (depth, start, bytes_below) = caller.map_or((0, FRAMES_START, 0), |(caller, _)| {
            let caller = &self.warp.frames[caller];
            let end = (caller.start + caller.allocated.end).next_multiple_of(4096);
            (caller.depth + 1, end, caller.bytes_below + caller.allocated.packed_len)
        });
        self.check_stack(depth, start + function.locals.end, bytes_below + function.locals.packed_len)?;
        let stack_registers =
            function.registers + caller.map_or(0, |(caller, _)| self.warp.frames[caller].stack_registers);
        if stack_registers > limits::STACK_REGISTERS {
            return Err(self.overflow(format!("{} registers", limits::STACK_REGISTERS)));
        }
        let frames = &mut self.warp.frames;
        let free = frames.iter().position(|frame| frame.lanes.is_empty()).unwrap_or_else(|| {
            frames.push(self.grid.spare_frames.pop().unwrap_or_default());
            frames.len() - 1
        });
        let frame = &mut frames[free];
        frame.reset(function);
        (frame.function, frame.lanes, frame.caller) = (index, self.path.lanes, caller);
        (frame.depth, frame.start, frame.bytes_below, frame.stack_registers) =
            (depth, start, bytes_below, stack_registers);
        (self.path.frame, self.path.pc) = (free, function.code.start);
        Ok(())
    }

    fn check_stack(&mut self, depth: usize, end: u64, bytes: u64) -> Step {
        if depth > limits::CALL_DEPTH {
            Err(self.overflow(format!("{} calls", limits::CALL_DEPTH)))
        } else if bytes > limits::LOCAL_BYTES || end > WINDOW_LEN {
            Err(self.overflow(format!("{} bytes of local memory", limits::LOCAL_BYTES)))
        } else {
            Ok(())
        }
    }

    fn overflow(&mut self, limit: String) -> Fault {
        self.bad_call(format!("overflows its stack, which holds {limit}"))
    }

    pub fn call(&mut self, call: &Call) -> Step {
        let from = self.path;
        let targets = match call.callee {
            Callee::Function(index) => [function_address(index); WARP_SIZE],
            Callee::Indirect(address) => {
                self.check_defined(address, u64::MAX, from.lanes, "is used as an address");
                *self.row(address)
            }
        };
        let (mut remaining, state) = (from.lanes, self.state_after_loop());
        while let Some(first) = remaining.first() {
            let lanes = remaining & Lanes::matching(|lane| targets[lane] == targets[first]);
            self.path = Path { lanes, state, ..from };
            self.call_function(call, targets[first])?;
            self.warp.add(self.path);
            remaining = remaining - lanes;
        }
        Ok(())
    }

    fn call_function(&mut self, call: &Call, address: u64) -> Step {
        let Some(index) = function_at(address).filter(|&index| index < self.module.functions.len()) else {
            return Err(self.bad_call(format!("calls {address:#x}, which is not a function of its module")));
        };
        let index = self.module.functions[index].alias_of.unwrap_or(index);
        let function = &self.module.functions[index];
        if (call.arguments.len(), call.results.len()) != (function.parameters.len(), function.results.len()) {
            return Err(self.bad_call(format!("calls `{}` with other parameters than it has", function.name)));
        }
        let arguments = self.read_slots(&call.arguments)?;
        if !function.code.is_empty() {
            self.push_frame(index, Some((self.path.frame, self.path.pc)))?;
            return self.write_slots(&function.parameters, &arguments);
        }
        let result = match (SystemCall::named(&function.name), &arguments[..]) {
            (Some(SystemCall::Print), [format, values]) => self.print(&format[0], &values[0])?,
            (Some(SystemCall::FailAssertion), [condition, file, line, function, _]) => {
                return Err(self.fail_assertion([condition, file, function].map(|text| &text[0]), &line[0]));
            }
            _ => return Err(self.unsupported(self.path.lanes, &format!("a call of `{}`", function.name))),
        };
        self.write_slots(&call.results, &[vec![result]])?;
        self.path.pc += 1;
        Ok(())
    }

    fn bad_call(&mut self, text: String) -> Fault {
        self.report_here(FindingKind::InvalidAccess, self.path.lanes, text);
        Fault::IllegalAddress
    }

    pub fn return_to_caller(&mut self) -> Step {
        let results = self.read_slots(&self.module.functions[self.frame().function].results)?;
        let (lanes, frame) = (self.path.lanes, self.frame_mut());
        frame.lanes = frame.lanes - lanes;
        (self.path.frame, self.path.pc) = frame.caller.unwrap_or_default();
        if let Op::Call(call) = &self.module.code[self.path.pc].op {
            self.write_slots(&call.results, &results)?;
        }
        self.warp.add(Path { pc: self.path.pc + 1, state: State::Ready, ..self.path });
        Ok(())
    }

    /// The accesses that together cover a variable of the running frame.
    fn accesses_to(&self, index: usize, kind: AccessKind) -> impl ExactSizeIterator<Item = Access> + use<> {
        let variable = &self.module.functions[self.frame().function].locals.variables[index];
        let (start, lanes) = (LOCAL_WINDOW + self.frame().start + variable.address, self.path.lanes);
        let size = 1 << variable.size.trailing_zeros().min(3);
        let offsets = (0..variable.size as usize).step_by(size);
        offsets.map(move |offset| Access::at(Space::Param, kind, size, lanes, [start + offset as u64; WARP_SIZE]))
    }

    /// Each has at least one piece.
    fn read_slots(&mut self, slots: &[Slot]) -> Step<Vec<Pieces>> {
        let mut read = |slot: &Slot| match *slot {
            Slot::Value(source) => Ok(vec![self.frame().get(self.module, source)]),
            Slot::Variable(index) => {
                let accesses = self.accesses_to(index, PLAIN_READ);
                let mut pieces = vec![Value::default(); accesses.len().max(1)];
                accesses.zip(pieces.chunks_mut(1)).try_for_each(|(mut access, piece)| self.load(&mut access, piece))?;
                Ok(pieces)
            }
        };
        slots.iter().map(&mut read).collect()
    }

    fn write_slots(&mut self, slots: &[Slot], values: &[Pieces]) -> Step {
        let lanes = self.path.lanes;
        for (slot, pieces) in slots.iter().zip(values) {
            match *slot {
                Slot::Value(Source::Register(to)) => self.frame_mut().set_value(to, lanes, &pieces[0]),
                Slot::Value(Source::Immediate(_)) => {}
                Slot::Variable(index) => {
                    let accesses = self.accesses_to(index, PLAIN_WRITE);
                    if accesses.len().max(1) != pieces.len() {
                        return Err(self.bad_call("passes a value of another size than its parameter's".to_owned()));
                    }
                    accesses
                        .zip(pieces.chunks(1))
                        .try_for_each(|(mut access, piece)| self.store(&mut access, piece))?;
                }
            }
        }
        Ok(())
    }

    /// `alloca`. All lanes get the largest size that one of them asks for.
    pub fn allocate_on_stack(&mut self, to: Register, size: Source, alignment: u64, lanes: Lanes) -> Step {
        let size = lanes.iter().map(|lane| self.row(size)[lane] as u32).max().unwrap_or(0);
        let frame = self.frame_mut();
        let index = frame.allocated.add("alloca", Space::Local, size.into(), alignment);
        let address = frame.start + frame.allocated.variables[index].address;
        let (depth, end, bytes) =
            (frame.depth, frame.start + frame.allocated.end, frame.bytes_below + frame.allocated.packed_len);
        self.check_stack(depth, end, bytes)?;
        self.frame_mut().fit_locals();
        self.set_all(to, lanes, address);
        Ok(())
    }

    /// Frees what `alloca` has added since `stacksave`, unless other lanes of the call may still need it.
    pub fn restore_stack(&mut self, top: Source, lanes: Lanes) {
        let top = u64::from(self.row(top)[lanes.first().unwrap_or(0)] as u32);
        let frame = self.frame_mut();
        while lanes == frame.lanes
            && let Some(freed) = frame.allocated.variables.pop_if(|last| frame.start + last.address >= top)
        {
            (frame.allocated.end, frame.allocated.packed_len) = (freed.address, freed.packed_offset);
        }
        frame.fit_locals();
    }

    fn print(&mut self, format: &Value, values: &Value) -> Step<Value> {
        let mut result = Value::default();
        for lane in self.path.lanes.iter() {
            let mut read = |address, size| self.load_number(lane, address, size);
            let (text, count) = printf::format(format.row[lane], values.row[lane], &mut read)?;
            if self.grid.outcome.stdout.len() < MAX_PRINTED_BYTES {
                self.grid.outcome.stdout += &text;
            }
            result.row[lane] = count as u64;
        }
        Ok(result)
    }

    /// Prints what a GPU does, for the lanes that fail together. `texts` are the condition, the file and the function.
    fn fail_assertion(&mut self, texts: [&Value; 3], line: &Value) -> Fault {
        let launch = self.grid.launch;
        let list = |[x, y, z]: [u64; 3]| format!("[{x},{y},{z}]");
        for lane in self.path.lanes.iter() {
            let mut read = |address, size| self.load_number(lane, address, size);
            let [condition, file, function] =
                texts.map(|text| printf::read_text(text.row[lane], &mut read).unwrap_or_default());
            let block = list(coordinates(self.block.order.block, launch.grid));
            let thread = list(coordinates(self.warp.thread(Lanes::only(lane)) as u64, launch.block));
            let line = line.row[lane] as u32;
            self.grid.outcome.stderr += &format!(
                "{file}:{line}: {function}: block: {block}, thread: {thread} Assertion `{condition}` failed.\n"
            );
        }
        Fault::Assertion
    }
}
