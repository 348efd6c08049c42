//! The one way in which work reaches a stream.
//!
//! The caller says what kind of operation it is, and what it reads, writes and needs alive. `submit`
//! checks that all of that belongs to the stream's context, enters the context, decides what a graph
//! capture means for the operation, and orders it after the other users of its memory.
//! In the closure of one of our own captures, it hands the operation to that instead.

use super::capture::Capture;
use super::{Operand, Stream};
use crate::driver::Current;
use crate::error::Result;
use crate::order::{ALL_FAILURES, Length, LiveStream, Marking, Turn, can_fail, is_capturing, queue_in_order};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operation {
    Launch,
    /// Recording an event, or waiting for one.
    Event,
    /// Nothing is queued now. Other code gets the memory's address, and queues its own work later.
    ForeignWork,
    /// Nothing is queued now. Other code queues its work before `Stream::end_loans`.
    Loan,
    /// A copy or a fill.
    Copy,
    CopyBetweenContexts,
    /// A copy to or from a slice. It has ended when `submit` returns, even with an error.
    BlockingCopy,
    /// The fill that makes new memory safe to read.
    FirstWrite,
    Allocate,
    /// Nothing is queued but the waits for the memory's other users, so that this stream can release it.
    TakeBack,
    Free,
    Replay,
    #[cfg(feature = "nccl")]
    Collective,
    HostCallback,
}

impl Operation {
    /// Whether it goes ahead on a stream that other code is capturing. Otherwise it gives `Error::Capturing`.
    #[inline(always)]
    fn can_join_a_foreign_capture(self) -> bool {
        match self {
            // Their callers answer for the graph's replays.
            Self::Launch | Self::Event | Self::ForeignWork | Self::Loan => true,
            // A graph would go on using the memory at times that we cannot know.
            Self::Copy | Self::CopyBetweenContexts | Self::BlockingCopy => false,
            #[cfg(feature = "nccl")]
            Self::Collective => false,
            // The driver cannot capture it.
            Self::Replay => false,
            // These have to happen now, and in a graph they would happen only at each replay.
            Self::FirstWrite | Self::Allocate | Self::TakeBack | Self::Free | Self::HostCallback => false,
        }
    }

    #[inline(always)]
    fn marking(self) -> Marking {
        match self {
            // A loan is marked when it ends.
            Self::Loan | Self::TakeBack => Marking::Never,
            // The source is sure to be taken back, if only to be freed.
            Self::CopyBetweenContexts => Marking::Always,
            _ => Marking::BeforeATakeover,
        }
    }
}

impl Stream {
    /// Queues an operation. `queue` makes its driver call.
    #[inline(always)]
    pub(crate) fn submit<T>(
        &self,
        operation: Operation,
        operands: &[Operand<'_>],
        queue: impl FnOnce(LiveStream<'_>) -> Result<T>,
    ) -> Result<T> {
        let mut has_shared_memory = false;
        for operand in operands {
            if let Some((owner, resource)) = operand.owner.filter(|(owner, _)| *owner != self.context()) {
                self.context().must_own(resource.name(), owner)?;
            }
            has_shared_memory |= operand.memory.is_some_and(|claim| claim.usage.shared_key().is_some());
        }
        if has_shared_memory || is_capturing() || can_fail() {
            return self.submit_with_care(operation, operands, queue);
        }
        self.enter_and_submit(operation, operands, queue)
    }

    /// It is kept apart so that programs with no graph and no collective do not pay for it.
    #[inline(never)]
    fn submit_with_care<T>(
        &self,
        operation: Operation,
        operands: &[Operand<'_>],
        queue: impl FnOnce(LiveStream<'_>) -> Result<T>,
    ) -> Result<T> {
        if is_capturing() {
            return Capture::of(self.context())?.submit(self, operation, operands, queue);
        }
        let _turn = self.take_turn(operands, Length::OneCall)?;
        // Pinned memory may have been written in any context, and the source of a copy may be another's.
        let reaches_other_contexts =
            operation != Operation::Replay && operands.iter().any(|operand| operand.owner.is_none());
        let failures = if reaches_other_contexts { &ALL_FAILURES } else { &self.context().streams().failures };
        let failures_before = failures.settled()?;
        operands.iter().try_for_each(|operand| operand.check_not_spoiled())?;
        let queued = self.enter_and_submit(operation, operands, queue);
        match failures.since(failures_before) {
            None => queued,
            // It writes no data, and an error would lose the memory.
            Some(_) if operation == Operation::Allocate => queued,
            // It has waited, and the marks say whether that was for spoiled work.
            Some(_) if operation == Operation::BlockingCopy => {
                failures.settled()?;
                operands.iter().try_for_each(|operand| operand.check_not_spoiled()).and(queued)
            }
            Some(failure) => self.open().progress().spoil(&failure).and(Err(failure.error)),
        }
    }

    #[inline(always)]
    fn enter_and_submit<T>(
        &self,
        operation: Operation,
        operands: &[Operand<'_>],
        queue: impl FnOnce(LiveStream<'_>) -> Result<T>,
    ) -> Result<T> {
        let context = self.context().context_ref();
        match operation {
            Operation::Launch => context.run_in_threads_capture_mode(
                #[inline(always)]
                |current| self.submit_entered(current, Operation::Launch, operands, queue),
            ),
            _ => context.run(
                #[inline(always)]
                |current| self.submit_entered(current, operation, operands, queue),
            ),
        }
    }

    /// Keeps other threads from queuing work that conflicts with these operands, where borrows do not.
    /// `submit` does this for its own call.
    #[inline(always)]
    pub(crate) fn take_turn(&self, operands: &[Operand<'_>], length: Length) -> Result<Option<Turn<'_>>> {
        self.context().streams().turns.take(self.open(), operands.iter().filter_map(|operand| operand.memory), length)
    }

    /// The part of [`Self::submit`] that comes after entering the context. Releases call it directly,
    /// since they have entered the context already, and are never part of a graph.
    #[inline(always)]
    pub(crate) fn submit_entered<T>(
        &self,
        current: Current<'_>,
        operation: Operation,
        operands: &[Operand<'_>],
        queue: impl FnOnce(LiveStream<'_>) -> Result<T>,
    ) -> Result<T> {
        let (stream, live) = (self.open(), self.open().live(current));
        let _admission = stream.admit()?;
        if !operation.can_join_a_foreign_capture() {
            live.refuse_capture()?;
        }
        let mut accesses =
            operands.iter().filter_map(|operand| operand.memory).map(|claim| (claim.usage, claim.access));
        let queued = match operation {
            Operation::ForeignWork => {
                accesses.try_for_each(|(usage, access)| usage.claim_for_other_code(current, stream, access))?;
                queue(live)
            }
            // Its stamp is taken first, since the callback itself is what tells that the stamp is done.
            Operation::HostCallback => {
                stream.progress().note_work();
                queue(live)
            }
            Operation::Free => queue(live).inspect(|_| stream.progress().note_free()),
            Operation::BlockingCopy => {
                // The caller blocks anyway. Waiting here needs no event, and leaves this stream free.
                accesses.clone().try_for_each(|(usage, access)| usage.wait(current, access, Some(stream)))?;
                // A copy that waited for a collective would be stamped after that one's failure, and could keep the
                // watcher out of the driver.
                if can_fail() {
                    live.synchronize()?;
                }
                // The claim forgets finished writes, so look at them first.
                accesses.clone().try_for_each(|(usage, _)| usage.check_not_spoiled())?;
                let queued = queue_in_order(current, stream, accesses, Marking::Never, queue);
                let drained = live.drain();
                queued.and_then(|value| drained.map(|()| value))
            }
            _ => queue_in_order(current, stream, accesses, operation.marking(), queue),
        };
        // Another thread may have begun a capture since the first check.
        match queued {
            // Then the fill was captured, and the memory still has its old bytes.
            Ok(_) if operation == Operation::FirstWrite => live.refuse_capture().and(queued),
            _ => queued,
        }
    }
}
