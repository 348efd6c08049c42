//! A kernel on its worker thread: its way to memory, and what becomes of its mistakes.
//!
//! The model's lock is taken for each access and let go after it, so that kernels on different streams really overlap.

use super::access::Reach;
use super::handle::{Address, AllocationHandle};
use super::hardware::MULTIPROCESSORS;
use super::kernel::{Behaviour, ClosureMemory, Launch, Program};
use super::memory::Allocation;
use super::queues::Operation;
use super::state::{Model, lock};
use crate::check::{Access, Footprint, LaunchFacts, Rows, ViolationKind};
use crate::code::Code;
use cuscope_ptx::{Denied, Fault, FindingKind, GlobalMemory, Landmark, Memory, Outcome, Touched, Use, check_views};
use std::collections::BTreeMap;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

pub(super) struct RunningKernel<'a> {
    launch: &'a Launch,
    operation: &'a Operation,
    /// The allocations that an interpreted kernel has touched, by their starts, with their ends.
    touched: BTreeMap<Address, (Address, AllocationHandle)>,
    /// The simulated time that an interpreted kernel has taken.
    duration: Option<Duration>,
}

impl<'a> RunningKernel<'a> {
    pub fn run(launch: &'a Launch, operation: &'a Operation) -> Option<Duration> {
        let mut kernel = Self { launch, operation, touched: BTreeMap::new(), duration: None };
        let outcome = catch_unwind(AssertUnwindSafe(|| match &launch.behaviour {
            Behaviour::Closure(body) => launch.run_closure(body, &kernel),
            Behaviour::Ptx(program) => kernel.interpret(program),
        }));
        let mut model = lock();
        let outcome = outcome.unwrap_or_else(|_| {
            let what = if matches!(launch.behaviour, Behaviour::Closure(_)) { "closure" } else { "interpreter" };
            model.reports.add(ViolationKind::KernelPanic, format!("the {what} of {} panicked", launch.name));
            Err(Code::LAUNCH_FAILED)
        });
        match outcome {
            Ok(()) => {}
            Err(Code::NOT_SUPPORTED) => model.fail_next_wait(operation, Code::NOT_SUPPORTED),
            Err(code) => _ = model.fault.get_or_insert(code),
        }
        kernel.duration
    }

    fn interpret(&mut self, program: &Program) -> Result<(), Code> {
        let Launch { shape, parameters, views, .. } = self.launch;
        let mut launch = cuscope_ptx::Launch::new(shape.grid, shape.block, parameters);
        launch.dynamic_shared_bytes = shape.shared_bytes;
        launch.views = views;
        launch.data_address = program.data_address;
        launch.is_cooperative = shape.is_cooperative;
        launch.multiprocessors = MULTIPROCESSORS;
        launch.partition = Some(program.multiprocessors.clone());
        launch.resident_blocks = program.resident_blocks as usize;
        launch.instruction_limit = program.instruction_limit;
        launch.keeps_real_time = true;
        let outcome = program.entry.module.run(program.entry.kernel(), &launch, self);
        self.duration = Some(Duration::from_nanos(outcome.nanoseconds));

        if !outcome.stdout.is_empty() {
            let mut stdout = std::io::stdout().lock();
            let _ = stdout.write_all(outcome.stdout.as_bytes()).and_then(|()| stdout.flush());
        }
        outcome.stderr.lines().for_each(crate::process::print);
        let facts = LaunchFacts::new(&program.entry.module, shape.grid, shape.block, &outcome);
        let parts = self.parts_by_allocation(&outcome.footprint);
        let mut model = lock();
        self.report_findings(&mut model, &outcome);
        for (start, parts) in parts {
            let footprints = parts.into_iter().map(|(how, parts)| (how, Footprint::new(&facts, parts)));
            self.check_footprints(&mut model, start, footprints.collect(), outcome.fault.is_some());
        }
        match outcome.fault {
            None => Ok(()),
            Some(Fault::IllegalAddress) => Err(Code::ILLEGAL_ADDRESS),
            Some(Fault::MisalignedAddress) => Err(Code::MISALIGNED_ADDRESS),
            Some(Fault::Trap) => Err(Code::LAUNCH_FAILED),
            Some(Fault::Assertion) => Err(Code::ASSERT),
            // What a GPU with a watchdog answers.
            Some(Fault::Hang) => Err(Code::LAUNCH_TIMEOUT),
            Some(Fault::Unsupported) => Err(Code::NOT_SUPPORTED),
        }
    }

    fn report_findings(&self, model: &mut Model, outcome: &Outcome) {
        for finding in &outcome.findings {
            let (kind, advice) = match finding.kind {
                FindingKind::InvalidAccess => (ViolationKind::InvalidAccess, ""),
                FindingKind::Unreachable => (ViolationKind::WrongContext, ""),
                FindingKind::Argument => (ViolationKind::Argument, ""),
                FindingKind::Race => (ViolationKind::Race, ""),
                FindingKind::Uninitialized => (ViolationKind::Uninitialized, ""),
                FindingKind::Barrier => (ViolationKind::Barrier, ""),
                FindingKind::Endless => (
                    ViolationKind::Endless,
                    "; if it needs more, call `set_instruction_limit` or pass `--instruction-limit`",
                ),
                FindingKind::Unsupported => {
                    (ViolationKind::NotSimulated, "; `register_kernel` can stand in for the kernel")
                }
            };
            let (name, owner) = (&self.launch.name, self.operation.owner);
            let text = format!("{name} in {owner}, {}{advice}", finding.text);
            model.reports.add_once(kind, format!("{name}, line {}", finding.line), text);
        }
    }

    /// Sorts what was touched by the start of its allocation, and then by use.
    fn parts_by_allocation(&self, footprint: &[Touched]) -> BTreeMap<Address, BTreeMap<Use, Vec<Touched>>> {
        let mut sorted = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
        for touched in footprint {
            // Two pinned allocations can lie side by side.
            let overlapping =
                self.touched.range(..touched.range.end).rev().take_while(|(_, (end, _))| *end > touched.range.start);
            for (&start, &(end, _)) in overlapping {
                let mut part = touched.clone();
                part.range = part.range.start.max(start)..part.range.end.min(end);
                sorted.entry(start).or_default().entry(part.how).or_default().push(part);
            }
        }
        sorted
    }

    /// Compares the launch's accesses to one allocation with those of other streams and devices.
    fn check_footprints(
        &self,
        model: &mut Model,
        start: Address,
        footprints: Vec<(Use, Footprint)>,
        has_faulted: bool,
    ) {
        let (name, owner, (_, handle)) = (&self.launch.name, self.operation.owner, self.touched[&start]);
        let who = || footprints.first().map(|(_, first)| first.describe(start)).unwrap_or_default();
        let Some(allocation) = model.objects.get(handle).filter(|allocation| allocation.is_mapped) else {
            // A fault has reported the use after free already.
            if !has_faulted {
                let memory =
                    model.memory_near(start).map_or_else(|| format!("the memory at {start:#x}"), |near| near.name);
                let text = format!("race in {owner}: {name}, {}, was still running at the free of {memory}", who());
                model.reports.add(ViolationKind::Race, text);
            }
            return;
        };
        let reach = model.reach(allocation, owner);
        if reach != Reach::Allowed {
            let text = format!("{name} in {owner}, {}: wrong context for {}", who(), allocation.describe());
            model.report_reach(reach, format!("{name}, {start}"), text);
        }
        // A kernel may poll a flag that a copy on any stream sets.
        for (how, footprint) in footprints.into_iter().filter(|(how, _)| *how != Use::AtomicRead) {
            let access = Access::of_kernel(&self.operation.position, name, how, footprint);
            model.record_access(self.operation, handle, access);
        }
    }

    /// Like [`Model::access`], for a closure. It also checks the kernel's context and its views.
    fn access<'m>(
        &self,
        model: &'m mut Model,
        address: Address,
        len: usize,
        write: bool,
    ) -> Option<&'m mut Allocation> {
        let (name, runs_in) = (&self.launch.name, self.operation.owner);
        if let Some(allocation) = model.mapped_allocation(address, len).map(|handle| &model.objects[handle]) {
            let reach = model.reach(allocation, runs_in);
            let wrong_context = (reach != Reach::Allowed).then(|| allocation.describe());
            let range = address..address + len as Address;
            if let Err((view, problem)) = check_views(&self.launch.views, &allocation.range(), &range, write) {
                let verb = if write { "write" } else { "read" };
                let text =
                    format!("{name} in {runs_in}: a {verb} of {len} bytes {problem}, in {}", allocation.describe());
                model.reports.add_once(ViolationKind::Argument, format!("{name}, argument {}", view.argument), text);
            }
            if let Some(memory) = wrong_context {
                let text = format!("{name} in {runs_in}: wrong context for {memory}");
                model.report_reach(reach, text.clone(), text);
            }
        }
        model.access(self.operation, name, Rows::line(address, len), write)
    }
}

impl ClosureMemory for RunningKernel<'_> {
    fn read(&self, address: Address, len: usize, receive: &mut dyn FnMut(&[u8])) -> Option<()> {
        receive(self.access(&mut lock(), address, len, false)?.bytes(address, len));
        Some(())
    }

    fn write(&self, address: Address, bytes: &[u8]) -> Option<()> {
        self.access(&mut lock(), address, bytes.len(), true)?.write(address, bytes, None);
        Some(())
    }
}

impl GlobalMemory for RunningKernel<'_> {
    fn with_allocation(&mut self, address: u64, visit: &mut dyn FnMut(Memory<'_>)) -> Result<(), Denied> {
        let (mut model, runs_in) = (lock(), self.operation.owner);
        let handle = model.mapped_allocation(address, 1).ok_or(Denied::Missing)?;
        let allocation = &model.objects[handle];
        if model.reach(allocation, runs_in) == Reach::Denied {
            return Err(Denied::Unreachable);
        }
        self.touched.entry(allocation.start).or_insert((allocation.range().end, handle));
        let allocation = &mut model.objects[handle];
        allocation.catch_up_with(self.operation.position.serial, address..address + 1);
        allocation.with_memory(visit);
        Ok(())
    }

    fn nearest(&mut self, address: u64) -> Option<Landmark> {
        lock().memory_near(address)
    }
}
