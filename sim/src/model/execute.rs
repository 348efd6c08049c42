//! Runs queued work when its turn comes.
//!
//! Copies and fills run at once, under the lock, on whichever thread made them ready. Kernels and host
//! callbacks run on worker threads without the lock, so a slow one keeps its stream busy and no other.

use super::handle::ContextInstance;
use super::memory::{host_bytes, read_host};
use super::queues::Operation;
use super::running::RunningKernel;
use super::running_collective::RunningCollectives;
use super::running_foreign::RunningForeign;
use super::state::{Model, PROGRESS, lock};
use super::work::{Addresses, Source, Target, Work};
use crate::check::{QueueId, Rows, VectorClock};
use crate::code::{Answer, Code};
use std::cell::Cell;
use std::sync::{Arc, Condvar, LazyLock, PoisonError};
use std::time::Duration;

static WORK_FOR_WORKERS: Condvar = Condvar::new();

thread_local!(static IS_WORKER: Cell<bool> = const { Cell::new(false) });

/// Whether this thread is in a host callback or a kernel's closure, where the driver must not be called.
pub(super) fn is_in_callback() -> bool {
    IS_WORKER.get()
}

impl Model {
    /// Queues work behind what the queue has, and behind `waits_for`.
    pub(super) fn enqueue(&mut self, queue: QueueId, owner: ContextInstance, work: Work, waits_for: VectorClock) {
        if let Some(device) = self.devices.get_mut(owner.device) {
            device.operations_queued += u64::from(work.touches_memory());
        }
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
                self.queues.finish(&operation, None);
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

    /// For work that ends without its result: a kernel that is not simulated to its end, or a collective that would hang.
    pub(super) fn fail_next_wait(&mut self, operation: &Operation, code: Code) {
        self.devices[operation.owner.device].given_up.push((operation.position.queue, operation.position.serial, code));
    }

    /// Fails, once, for the work that was given up and that the host has seen finish.
    pub(super) fn take_refusals(&mut self, device: usize) -> Answer {
        let given_up = &mut self.devices[device].given_up;
        let seen = given_up.extract_if(.., |&mut (queue, serial, _)| self.queues.was_seen(queue, serial));
        seen.last().map_or(Ok(()), |(.., code)| Err(code))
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
        match &operation.work {
            Work::Timestamp(time) => _ = time.set(operation.start),
            // For the race check, an allocation and a free each write all of the memory.
            Work::Allocate(addresses) => {
                if let Some(handle) = self.addresses.starting_at(addresses.start) {
                    self.objects[handle].is_mapped = true;
                }
                self.access(operation, allocation, all_of(addresses), true);
            }
            Work::Free(addresses, _) => {
                self.access(operation, free, all_of(addresses), true);
                self.finish_freeing(addresses.start);
            }
            Work::Copy { from, to } if self.fault.is_none() => {
                let copied = self.copy(operation, copy, from, *to);
                self.fault = copied.is_none().then_some(Code::ILLEGAL_ADDRESS);
            }
            _ => {}
        }
    }

    fn copy(&mut self, by: &Operation, what: &Arc<str>, from: &Source, to: Target) -> Option<()> {
        let (Target::Memory(to_rows) | Target::Pageable(to_rows)) = to;
        let width = to_rows.width();
        // For each row, which of its bytes nothing has written.
        let mut unwritten = Vec::new();
        let bytes: &[u8] = match from {
            Source::Staged(bytes) => bytes,
            Source::Pattern(value) => &value.repeat(to_rows.len() / value.len()),
            // SAFETY: a program has to keep the host memory of a graph's copy valid for every replay.
            &Source::Pageable(rows) => &unsafe { read_host(rows) },
            &Source::Memory(rows) => {
                let source = self.access(by, what, rows, false)?;
                unwritten.extend(rows.iter().map(|row| source.unwritten_part(row.start, width)));
                let mut bytes = Vec::with_capacity(rows.len());
                rows.iter().for_each(|row| bytes.extend_from_slice(source.bytes(row.start, width)));
                &{ bytes }
            }
        };
        let rows_and_bytes = to_rows.iter().zip(bytes.chunks(width));
        if let Target::Memory(_) = to {
            let (target, mut unwritten) = (self.access(by, what, to_rows, true)?, unwritten.into_iter());
            rows_and_bytes.for_each(|(row, bytes)| target.write(row.start, bytes, unwritten.next()));
        } else {
            // SAFETY: the call that passed this buffer is waiting for this copy, or else has captured it in a graph,
            // for whose replays the program has to keep the buffer valid.
            rows_and_bytes.for_each(|(row, bytes)| unsafe { host_bytes(row.start, width) }.copy_from_slice(bytes));
        }
        Some(())
    }
}

fn all_of(addresses: &Addresses) -> Rows {
    Rows::line(addresses.start, (addresses.end - addresses.start) as usize)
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
        let mut fault = model.fault;
        // Such a callback is how a program waits without blocking.
        if matches!(operation.work, Work::Callback(..)) {
            fault = fault.or(model.take_refusals(operation.owner.device).err());
        }
        let is_skipped = model.is_exiting && operation.work.is_callback();
        drop(model);
        let duration = if is_skipped { None } else { run_programs_code(&operation, fault) };
        model = lock();
        model.workers.idle += 1;
        model.queues.finish(&operation, duration);
        model.advance_all();
        PROGRESS.notify_all();
    }
}

/// Runs a kernel, foreign work, collectives or a callback. After a fault, only the callbacks of `cuStreamAddCallback` are run.
/// It gives the simulated time of a kernel that was interpreted.
fn run_programs_code(operation: &Operation, fault: Option<Code>) -> Option<Duration> {
    match (&operation.work, fault) {
        (Work::Kernel(launch), None) => return RunningKernel::run(launch, operation),
        (Work::Collectives(batch), None) => RunningCollectives { batch, operation }.run(),
        (Work::Foreign(work), _) => RunningForeign { work, operation }.run(fault),
        // SAFETY: the caller of `cuLaunchHostFunc` gave this function for this data.
        (&Work::HostFunction(function, data), None) => unsafe { function(data) },
        // SAFETY: the caller of `cuStreamAddCallback` gave this function for this data.
        (&Work::Callback(function, stream, data), _) => unsafe {
            function(stream, fault.map_or(0, |code| code.0), data)
        },
        _ => {}
    }
    None
}
