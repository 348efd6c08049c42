//! What we know of one stream's progress without asking the driver.

use super::clock::{HighestStamp, LogicalClock, Stamp};
use super::spoiled::{Failure, SpoiledStamps, has_any_failed};
use crate::error::Result;
use crate::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::Arc;

pub(crate) struct StreamProgress {
    clock: Arc<LogicalClock>,
    /// The stamp of the last work that we queued. Frees do not count: nothing has to stay alive for them.
    last_work: HighestStamp,
    last_free: HighestStamp,
    /// Work up to this stamp is done.
    done: HighestStamp,
    /// Other code has the stream's handle, so it may queue work or begin a capture.
    is_shared: AtomicBool,
    /// The stamp of its last wait for another context.
    last_outside_wait: HighestStamp,
    pub(super) spoiled: SpoiledStamps,
}

impl StreamProgress {
    pub(super) fn new(clock: Arc<LogicalClock>) -> Self {
        let (last_work, last_free, done, is_shared, last_outside_wait, spoiled) = Default::default();
        Self { clock, last_work, last_free, done, is_shared, last_outside_wait, spoiled }
    }

    /// Notes that work has just been queued, and returns a stamp for all that is queued so far.
    #[inline]
    pub fn note_work(&self) -> Stamp {
        let stamp = self.clock.now();
        self.last_work.raise(stamp);
        stamp
    }

    /// Notes that other code may queue work on our memory at any time from now on.
    pub(super) fn note_foreign_work(&self) -> Stamp {
        self.last_work.raise(Stamp::END_OF_STREAM);
        Stamp::END_OF_STREAM
    }

    /// Notes that a free has just been queued.
    #[inline]
    pub fn note_free(&self) {
        self.last_free.raise(self.clock.now());
    }

    /// To be called right before a wait, a query or a recording. Returns the stamp that this will cover.
    pub fn tick(&self) -> Stamp {
        self.clock.tick()
    }

    pub fn note_done(&self, stamp: Stamp) {
        self.done.raise(stamp);
    }

    /// Whether the work up to `stamp` is known to be done. It may be done without our knowing.
    #[inline]
    pub fn is_done(&self, stamp: Stamp) -> bool {
        stamp <= self.done.get() || stamp <= self.clock.done_everywhere.get()
    }

    pub(super) fn last_work(&self) -> Stamp {
        self.last_work.get()
    }

    pub(super) fn last_free(&self) -> Stamp {
        self.last_free.get()
    }

    /// A stamp for the work that has been queued so far. Unlike `last_work`, it is never the stream's end.
    pub(super) fn work_so_far(&self) -> Stamp {
        self.last_work().min(self.clock.now())
    }

    #[inline]
    pub fn is_shared(&self) -> bool {
        self.is_shared.load(SeqCst)
    }

    pub(super) fn set_shared(&self) {
        self.is_shared.store(true, SeqCst);
    }

    pub(super) fn note_outside_wait(&self) {
        self.last_outside_wait.raise(self.note_work());
    }

    #[cfg(feature = "nccl")]
    pub(super) fn last_outside_wait(&self) -> Stamp {
        self.last_outside_wait.get()
    }

    /// Spoils all work so far that is not known to be done.
    #[cold]
    pub fn spoil(&self, failure: &Failure) -> Result<()> {
        self.spoiled.add(self.done.get().max(self.clock.done_everywhere.get()), self.tick(), failure)
    }

    /// To be called after the user's wait for the whole stream.
    pub fn report_spoiled_work(&self) -> Result<()> {
        if has_any_failed() { self.spoiled.report() } else { Ok(()) }
    }
}
