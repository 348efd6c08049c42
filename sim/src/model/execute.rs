//! Runs queued work when its turn comes.
//!
//! Copies and fills run at once, under the lock, on whichever thread made them ready. Kernels and host
//! callbacks run on worker threads without the lock, so a slow one keeps its stream busy and no other.

use super::handle::{Address, ContextInstance};
use super::kernel::{GlobalMemory, Launch};
use super::memory::{Allocation, host_bytes};
use super::queues::Operation;
use super::state::{Model, PROGRESS, lock};
use super::work::{Source, Target, Work};
use crate::check::{Access, QueueId, Serial, VectorClock, ViolationKind};
use crate::code::Code;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, LazyLock, PoisonError};
use std::time::Instant;

static WORK_FOR_WORKERS: Condvar = Condvar::new();

thread_local!(static IS_WORKER: Cell<bool> = const { Cell::new(false) });

/// Whether this thread is in a host callback or a kernel's closure, where the driver must not be called.
pub(super) fn is_in_callback() -> bool {
    IS_WORKER.get()
}

impl Model {
    /// Queues work behind what the queue has, and behind `waits_for`.
    pub(super) fn enqueue(&mut self, queue: QueueId, owner: ContextInstance, work: Work, waits_for: VectorClock) {
        self.queues.push(queue, owner, work, waits_for);
        self.advance(queue);
    }

    /// Starts all that is ready in a queue, and says whether there was anything.
    fn advance(&mut self, queue: QueueId) -> bool {
        let mut has_started_any = false;
        while let Some(operation) = self.queues.start_next(queue) {
            has_started_any = true;
            if operation.work.needs_a_worker() {
                self.hand_to_worker(operation);
            } else {
                self.run(&operation);
                self.queues.finish(&operation);
            }
        }
        has_started_any
    }

    fn advance_all(&mut self) {
        let mut has_started_any = true;
        while has_started_any {
            has_started_any = false;
            for queue in self.queues.with_waiting_work() {
                has_started_any |= self.advance(queue);
            }
        }
    }

    fn hand_to_worker(&mut self, operation: Operation) {
        self.workers.ready.push_back(operation);
        if self.workers.ready.len() > self.workers.idle {
            self.workers.idle += 1;
            let worker = std::thread::Builder::new().name("cuscope-sim".to_owned());
            worker.spawn(work_forever).expect("the simulator could not start a worker thread");
        }
        WORK_FOR_WORKERS.notify_one();
    }

    /// Runs work that needs no worker.
    fn run(&mut self, operation: &Operation) {
        static NAMES: LazyLock<[Arc<str>; 3]> =
            LazyLock::new(|| ["an allocation", "a free", "a copy or fill"].map(Arc::from));
        let [allocation, free, copy] = &*NAMES;
        let device = operation.owner.device;
        match &operation.work {
            Work::Timestamp(time) => _ = time.set(Instant::now()),
            // For the race check, an allocation and a free each write all of the memory.
            &Work::Allocate(address, len) => _ = self.access(operation, allocation, address, len, true),
            &Work::Free(address, len) => {
                self.access(operation, free, address, len, true);
                self.remove_allocation(address);
            }
            Work::Copy { from, to, len } if self.devices[device].fault.is_none() => {
                let copied = self.copy(operation, copy, from, *to, *len);
                self.devices[device].fault = copied.is_none().then_some(Code::ILLEGAL_ADDRESS);
            }
            _ => {}
        }
    }

    fn copy(&mut self, by: &Operation, what: &Arc<str>, from: &Source, to: Target, len: usize) -> Option<()> {
        let bytes: &[u8] = match from {
            Source::Staged(bytes) => bytes,
            Source::Pattern(value) => &value.repeat(len / value.len()),
            &Source::Memory(address) => &Vec::from(self.access(by, what, address, len, false)?.bytes(address, len)),
        };
        let target = match to {
            Target::Memory(address) => self.access(by, what, address, len, true)?.bytes_mut(address, len),
            // SAFETY: the call that passed this buffer of `len` bytes is waiting for this copy.
            Target::Pageable(address) => unsafe { host_bytes(address, len) },
        };
        target.copy_from_slice(bytes);
        Some(())
    }

    /// Gives an operation the allocation that holds a range, and reports a race or a use after free.
    fn access(
        &mut self,
        by: &Operation,
        what: &Arc<str>,
        address: Address,
        len: usize,
        write: bool,
    ) -> Option<&mut Allocation> {
        let Some(handle) = self.addresses.holding(address, len) else {
            if self.addresses.was_allocated(address) {
                let place = format!("{len} bytes at {address:#x}, which are freed or out of bounds");
                self.reports.add(ViolationKind::InvalidAccess, format!("{what} in {} touched {place}", by.owner));
            }
            return None;
        };
        let access = Access::new(&by.position, what, address, len, write);
        let oldest_unfinished = || self.queues.unfinished().map(|(serial, _)| serial).min().unwrap_or(Serial::MAX);
        if let Some(other) = self.objects[handle].history.add(&by.position, access.clone(), oldest_unfinished) {
            let (first, second, memory) = (other.describe(), access.describe(), self.objects.describe(handle));
            let text = format!("race in {}: nothing orders {first} and {second}, to {memory}", by.owner);
            self.reports.add(ViolationKind::Race, text);
        }
        Some(&mut self.objects[handle])
    }
}

fn work_forever() {
    IS_WORKER.set(true);
    let mut model = lock();
    loop {
        let Some(operation) = model.workers.ready.pop_front() else {
            model = WORK_FOR_WORKERS.wait(model).unwrap_or_else(PoisonError::into_inner);
            continue;
        };
        model.workers.idle -= 1;
        model.queues.mark_seen(&operation.seen_when_called);
        let fault = model.devices[operation.owner.device].fault;
        drop(model);
        run_programs_code(&operation, fault);
        model = lock();
        model.workers.idle += 1;
        model.queues.finish(&operation);
        model.advance_all();
        PROGRESS.notify_all();
    }
}

/// Runs a kernel or a callback. After a fault, only the callbacks of `cuStreamAddCallback` are run.
fn run_programs_code(operation: &Operation, fault: Option<Code>) {
    match (&operation.work, fault) {
        (Work::Kernel(launch), None) => RunningKernel { launch, operation }.run(),
        // SAFETY: the caller of `cuLaunchHostFunc` gave this function for this data.
        (&Work::HostFunction(function, data), None) => unsafe { function(data) },
        // SAFETY: the caller of `cuStreamAddCallback` gave this function for this data.
        (&Work::Callback(function, stream, data), _) => unsafe {
            function(stream, fault.map_or(0, |code| code.0), data)
        },
        _ => {}
    }
}

struct RunningKernel<'a> {
    launch: &'a Launch,
    operation: &'a Operation,
}

impl RunningKernel<'_> {
    fn run(&self) {
        let outcome = catch_unwind(AssertUnwindSafe(|| self.launch.run(self))).unwrap_or_else(|_| {
            lock().reports.add(ViolationKind::KernelPanic, format!("the closure of {} panicked", self.launch.name));
            Err(Code::LAUNCH_FAILED)
        });
        if let Err(code) = outcome {
            lock().devices[self.operation.owner.device].fault.get_or_insert(code);
        }
    }

    /// Like [`Model::access`]. It also reports device memory of a context that the kernel's may not reach.
    fn access<'m>(
        &self,
        model: &'m mut Model,
        address: Address,
        len: usize,
        write: bool,
    ) -> Option<&'m mut Allocation> {
        let (name, runs_in) = (&self.launch.name, self.operation.owner);
        if let Some(handle) = model.addresses.holding(address, len) {
            let Allocation { owner, kind, .. } = model.objects[handle];
            let is_peer = model.objects.get(runs_in.handle).is_some_and(|context| context.peers.contains(&owner.id));
            if kind.is_on_device() && owner != runs_in && !is_peer {
                let text = format!("{name} in {runs_in}: wrong context for {}", model.objects.describe(handle));
                model.reports.add(ViolationKind::WrongContext, text);
            }
        }
        model.access(self.operation, name, address, len, write)
    }
}

impl GlobalMemory for RunningKernel<'_> {
    fn read(&self, address: Address, len: usize, receive: &mut dyn FnMut(&[u8])) -> Option<()> {
        receive(self.access(&mut lock(), address, len, false)?.bytes(address, len));
        Some(())
    }

    fn write(&self, address: Address, bytes: &[u8]) -> Option<()> {
        self.access(&mut lock(), address, bytes.len(), true)?.bytes_mut(address, bytes.len()).copy_from_slice(bytes);
        Some(())
    }
}
