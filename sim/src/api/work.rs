//! The kinds of work that a stream can hold, and what each does when its turn comes.

use crate::call::{Call, IN_CALLBACK};
use crate::code::{Answer, Code};
use crate::ffi::*;
use crate::kernel::Launch;
use crate::memory::host_bytes;
use crate::order::{Access, Clock};
use crate::queue::{Operation, join};
use crate::state::{Life, PROGRESS, State};
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Instant;

#[derive(Clone)]
pub(crate) enum Source {
    /// Device or pinned memory.
    Memory(Address),
    /// Pageable memory, which is read during the call.
    Staged(Arc<Vec<u8>>),
    /// A value to repeat.
    Pattern(Vec<u8>),
}

#[derive(Clone, Copy)]
pub(crate) enum Target {
    Memory(Address),
    /// Pageable memory, whose caller waits for the copy.
    Pageable(Address),
}

#[derive(Clone)]
pub(crate) enum Work {
    Wait,
    Timestamp(Arc<OnceLock<Instant>>),
    Allocate(Address, usize),
    Free(Address, usize),
    Copy { from: Source, to: Target, len: usize },
    Kernel(Arc<Launch>),
    HostFunction(unsafe extern "C" fn(UserData), UserData),
    Callback(unsafe extern "C" fn(StreamHandle, i32, UserData), StreamHandle, UserData),
}

impl Work {
    pub fn runs_foreign_code(&self) -> bool {
        matches!(self, Self::Kernel(_) | Self::HostFunction(..) | Self::Callback(..))
    }

    pub fn copies_within(&self, start: Address, len: usize) -> bool {
        let inside = |address: &Address| (start..start + len as Address).contains(address);
        matches!(self, Self::Copy { from: Source::Memory(address), .. } if inside(address))
            || matches!(self, Self::Copy { to: Target::Memory(address), .. } if inside(address))
    }
}

impl Call {
    /// Gives work to a stream, or to the capture that the stream takes part in.
    pub fn submit(&mut self, stream: StreamHandle, owner: Life, work: Work) -> Answer {
        match self.capture_of(stream)? {
            Some(capture) => capture.add(stream, work),
            None => self.submit_after(stream, owner, work, Clock::new())?,
        }
        Ok(())
    }

    /// Queues work, behind `after` and whatever the null stream's rules add.
    pub fn submit_after(&mut self, stream: StreamHandle, owner: Life, work: Work, mut after: Clock) -> Answer {
        self.refuse_null_stream_in_capture(stream, owner)?;
        join(&mut after, &self.implicit_order(stream, owner));
        self.enqueue(stream, owner, work, &after);
        Ok(())
    }

    /// The null stream waits for its context's blocking streams, and they wait for it.
    pub fn implicit_order(&self, stream: StreamHandle, owner: Life) -> Clock {
        let context = &self.contexts[&owner.handle];
        let mut after = Clock::new();
        if stream == context.null_stream {
            context.blocking_streams.iter().for_each(|&other| join(&mut after, &self.queues.end_of(other)));
        } else if context.blocking_streams.contains(&stream) {
            after = self.queues.end_of(context.null_stream);
        }
        after
    }

    /// Blocks until the moment has passed, and orders all later calls after it.
    pub fn wait_for(&mut self, moment: &Clock) {
        self.wait_until(|state| state.queues.has_reached(moment));
        self.queues.observe(moment);
    }

    /// Blocks as calls do that wait for a whole context without promising to. It orders nothing.
    pub fn stall(&mut self, context: Life) {
        let moment = self.queues.end_of_all(|owner| owner == context);
        self.wait_until(|state| state.queues.has_reached(&moment));
    }

    /// Like [`Self::stall`], and other threads' launches in the context wait meanwhile.
    pub fn stall_with_launches(&mut self, context: Life) {
        self.contexts.entry(context.handle).and_modify(|context| context.launch_blockers += 1);
        self.stall(context);
        if let Some(context) = self.contexts.get_mut(&context.handle).filter(|found| found.life == context) {
            context.launch_blockers -= 1;
        }
        PROGRESS.notify_all();
    }
}

impl State {
    /// Gives an operation memory to read, and reports a race or a use after free.
    pub fn for_reading(&mut self, by: &Operation, what: &Arc<str>, address: Address, len: usize) -> Option<&[u8]> {
        self.note_access(by, what, address, len, false);
        Some(self.memory.holding(address, len)?.bytes(address, len))
    }

    pub fn for_writing(&mut self, by: &Operation, what: &Arc<str>, address: Address, len: usize) -> Option<&mut [u8]> {
        self.note_access(by, what, address, len, true);
        Some(self.memory.holding(address, len)?.bytes_mut(address, len))
    }

    fn note_access(&mut self, by: &Operation, what: &Arc<str>, address: Address, len: usize, write: bool) {
        let Some(allocation) = self.memory.holding(address, len) else {
            if self.memory.was_allocated(address) {
                let place = format!("{len} bytes at {address:#x}, which are freed or out of bounds");
                self.reports.add(format!("{what} in {} touched {place}", by.owner));
            }
            return;
        };
        let access = Access::new(&by.position, what, address, len, write);
        if let Some(other) = allocation.history.add(&by.position, access.clone(), || self.queues.oldest_unfinished()) {
            let (first, second, memory) = (other.describe(), access.describe(), allocation.describe());
            self.reports.add(format!("race in {}: nothing orders {first} and {second}, to {memory}", by.owner));
        }
    }

    /// Runs work that needs no worker.
    pub fn run(&mut self, operation: &Operation) {
        static NAMES: LazyLock<[Arc<str>; 3]> =
            LazyLock::new(|| ["an allocation", "a free", "a copy or fill"].map(Arc::from));
        let [allocation, free, copy] = &*NAMES;
        match &operation.work {
            Work::Timestamp(time) => drop(time.set(Instant::now())),
            &Work::Allocate(address, len) => self.note_access(operation, allocation, address, len, true),
            &Work::Free(address, len) => {
                self.note_access(operation, free, address, len, true);
                self.deallocate(address);
            }
            Work::Copy { from, to, len } if self.devices[operation.owner.device].fault.is_none() => {
                let copied = self.copy(operation, copy, from, *to, *len);
                self.devices[operation.owner.device].fault = copied.is_none().then_some(Code::ILLEGAL_ADDRESS);
            }
            _ => {}
        }
    }

    fn copy(&mut self, by: &Operation, what: &Arc<str>, from: &Source, to: Target, len: usize) -> Option<()> {
        let read;
        let bytes: &[u8] = match from {
            Source::Staged(bytes) => bytes,
            Source::Pattern(value) => {
                read = value.repeat(len / value.len());
                &read
            }
            &Source::Memory(address) => {
                read = self.for_reading(by, what, address, len)?.to_vec();
                &read
            }
        };
        let target = match to {
            Target::Memory(address) => self.for_writing(by, what, address, len)?,
            // SAFETY: the call that passed this buffer of `len` bytes is waiting for this copy.
            Target::Pageable(address) => unsafe { host_bytes(address, len) },
        };
        target.copy_from_slice(bytes);
        Some(())
    }
}

impl Operation {
    /// Runs a kernel or a callback, without the lock.
    pub fn run_foreign_code(&self, fault: Option<Code>) {
        IN_CALLBACK.set(true);
        match (&self.work, fault) {
            (Work::Kernel(launch), None) => launch.run(self),
            // SAFETY: the caller of `cuLaunchHostFunc` gave this function for this data.
            (&Work::HostFunction(function, data), None) => unsafe { function(data) },
            // SAFETY: the caller of `cuStreamAddCallback` gave this function for this data.
            (&Work::Callback(function, stream, data), _) => unsafe {
                function(stream, fault.map_or(0, |code| code.0), data)
            },
            _ => {}
        }
    }
}
