//! Foreign work on its worker thread.
//!
//! It counts as touching all the memory that was declared for it, whatever its closure does. So an empty closure is
//! enough to find a missing wait.

use super::access::Reach;
use super::foreign::{Foreign, ForeignBody, ForeignMemory};
use super::handle::{Address, AllocationHandle};
use super::kernel::ClosureMemory;
use super::memory::Allocation;
use super::queues::Operation;
use super::state::{Model, lock};
use crate::check::{Rows, ViolationKind};
use crate::code::{Answer, Code};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

/// Checks another library's access, as that of a kernel in the stream's context.
pub(super) fn touch<'m>(
    model: &'m mut Model,
    by: &Operation,
    name: &Arc<str>,
    address: Address,
    len: usize,
    write: bool,
) -> Option<&'m mut Allocation> {
    let handle = find(model, by, name, address, len)?;
    let reach = model.reach(&model.objects[handle], by.owner);
    if reach != Reach::Allowed {
        let text = format!("{name} in {}: wrong context for {}", by.owner, model.objects.describe(handle));
        model.report_reach(reach, text.clone(), text);
    }
    model.access(by, name, Rows::line(address, len), write)
}

/// The allocation that holds a range. It is reported if there is none.
fn find(model: &mut Model, by: &Operation, name: &str, address: Address, len: usize) -> Option<AllocationHandle> {
    let found = model.mapped_allocation(address, len);
    if found.is_none() {
        model.report_missing(by, name, address, len);
    }
    found
}

pub(super) struct RunningForeign<'a> {
    pub work: &'a Foreign,
    pub operation: &'a Operation,
}

impl RunningForeign<'_> {
    /// After a fault the closure is only dropped.
    pub fn run(&self, fault: Option<Code>) {
        let body = self.work.body_for_a_run();
        // The closure is dropped in here, since that too is the program's code.
        let run = move || body.filter(|_| fault.is_none()).map_or(Ok(()), |body| self.call(&body));
        let outcome = catch_unwind(AssertUnwindSafe(run));
        let mut model = lock();
        let outcome = outcome.unwrap_or_else(|_| {
            model.reports.add(ViolationKind::KernelPanic, format!("the closure of {} panicked", self.work.name));
            Err(Code::LAUNCH_FAILED)
        });
        model.fault = model.fault.or(outcome.err());
    }

    fn call(&self, body: &ForeignBody) -> Answer {
        for declared in &self.work.declared {
            let (address, len) = (declared.range.start, (declared.range.end - declared.range.start) as usize);
            let mut model = lock();
            let touched = touch(&mut model, self.operation, &self.work.name, address, len, declared.is_written);
            let allocation = touched.ok_or(Code::ILLEGAL_ADDRESS)?;
            if declared.is_written {
                allocation.mark_written(address, len);
            }
        }
        body(&ForeignMemory(self)).map_err(|fault| fault.0)
    }

    /// For an access by the closure.
    fn access<'m>(
        &self,
        model: &'m mut Model,
        address: Address,
        len: usize,
        write: bool,
    ) -> Option<&'m mut Allocation> {
        let handle = find(model, self.operation, &self.work.name, address, len)?;
        if !self.work.allows(&(address..address + len as Address), write) {
            let (name, runs_in) = (&self.work.name, self.operation.owner);
            let (verb, memory) = (if write { "write" } else { "read" }, model.objects.describe(handle));
            let text =
                format!("{name} in {runs_in}: a {verb} of {len} bytes at {address:#x} was not declared, in {memory}");
            model.reports.add_once(ViolationKind::Argument, format!("{name}, {verb}"), text);
        }
        Some(&mut model.objects[handle])
    }
}

impl ClosureMemory for RunningForeign<'_> {
    fn read(&self, address: Address, len: usize, receive: &mut dyn FnMut(&[u8])) -> Option<()> {
        receive(self.access(&mut lock(), address, len, false)?.bytes(address, len));
        Some(())
    }

    fn write(&self, address: Address, bytes: &[u8]) -> Option<()> {
        self.access(&mut lock(), address, bytes.len(), true)?.write(address, bytes, None);
        Some(())
    }
}
