//! The streams of one context: its clock, its default stream, and a list of all.

use super::clock::{LogicalClock, Stamp};
use super::door::Door;
use super::open::OpenStream;
use super::progress::StreamProgress;
use super::spoiled::{FailureCount, has_any_failed};
use super::timeline::Timeline;
use super::turns::Turns;
use crate::driver::{Current, RawStream, refuse_ending};
use crate::error::Result;
use crate::release::Progress;
use crate::sync::Lock;
use crate::util::WeakList;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

#[derive(Default)]
pub(crate) struct ContextStreams {
    clock: Arc<LogicalClock>,
    default: OnceLock<OpenStream>,
    /// Held while the default stream is being made, so that only one is.
    making_default: Lock<()>,
    /// A dropped stream stays here until its work has ended, since its release holds its timeline until then.
    timelines: WeakList<Timeline>,
    pub turns: Turns,
    /// Each of our captures shuts it, since a wait for the whole context would ruin them.
    door: Door,
    pub failures: FailureCount,
}

impl ContextStreams {
    /// Makes a non-blocking stream.
    pub fn create(&self, current: Current<'_>, priority: i32) -> Result<OpenStream> {
        let raw = current.create_non_blocking_stream(priority)?;
        // SAFETY: the stream is new, and only its release destroys it.
        Ok(unsafe { self.own(current, raw) })
    }

    /// Takes over a stream, which its release will destroy.
    ///
    /// # Safety
    /// `raw` must be a stream of the current context, which nothing else destroys.
    pub unsafe fn own(&self, current: Current<'_>, raw: RawStream) -> OpenStream {
        // SAFETY: the caller's promise.
        unsafe { self.add(current, raw, true) }
    }

    /// # Safety
    /// `raw` must be a stream of the current context, which stays alive until the result is released.
    pub unsafe fn borrow(&self, current: Current<'_>, raw: RawStream) -> OpenStream {
        // SAFETY: the caller's promise.
        let stream = unsafe { self.add(current, raw, false) };
        stream.share();
        stream
    }

    /// Like [`Self::borrow`], for a stream that we are capturing ourselves, so that its capture refuses nothing.
    ///
    /// # Safety
    /// As for [`Self::borrow`].
    pub unsafe fn borrow_for_capture(&self, current: Current<'_>, raw: RawStream) -> OpenStream {
        // SAFETY: the caller's promise.
        unsafe { self.add(current, raw, false) }
    }

    /// # Safety
    /// As for [`Self::borrow`].
    unsafe fn add(&self, current: Current<'_>, raw: RawStream, is_ours: bool) -> OpenStream {
        let progress = StreamProgress::new(self.clock.clone());
        // SAFETY: the caller's promise.
        unsafe { OpenStream::new(current, raw, is_ours, progress, &self.timelines) }
    }

    #[inline]
    pub fn default_stream(&self) -> Option<&OpenStream> {
        self.default.get()
    }

    /// Makes the default stream, unless it exists.
    pub fn make_default_stream(&self, current: Current<'_>) -> Result<()> {
        let _making = self.making_default.lock()?;
        if self.default.get().is_none() {
            let stream = self.create(current, 0)?;
            self.default.get_or_init(|| stream);
        }
        Ok(())
    }

    pub(super) fn timelines(&self) -> Result<Vec<Arc<Timeline>>> {
        self.timelines.all()
    }

    /// Blocks until all work in the context is done.
    pub fn synchronize(&self, current: Current<'_>) -> Result<()> {
        let _admission = self.door.admit()?;
        let covered = self.clock.tick();
        current.synchronize_context()?;
        self.clock.done_everywhere.raise(covered);
        let timelines = if has_any_failed() { self.timelines()? } else { Vec::new() };
        timelines
            .iter()
            .map(|timeline| timeline.progress.report_spoiled_work())
            .fold(self.failures.check(), Result::and)
    }

    /// Whether some stream may still be waiting for another context. It asks the driver about each.
    #[cfg(feature = "nccl")]
    pub fn waits_for_another_context(&self, current: Current<'_>) -> Result<bool> {
        let mut waits = false;
        for timeline in self.timelines()? {
            let _ = timeline.poll(current, timeline.progress.work_so_far());
            waits |= !timeline.progress.is_done(timeline.progress.last_outside_wait());
        }
        Ok(waits)
    }

    /// Spoils the work of each stream that is not found idle.
    #[cfg(feature = "nccl")]
    pub fn spoil_unfinished_work(&self, current: Current<'_>, failure: &super::Failure) -> Result<()> {
        let is_busy = |timeline: &&Arc<Timeline>| timeline.poll(current, timeline.progress.work_so_far()) != Ok(true);
        self.timelines()?.iter().filter(is_busy).try_for_each(|timeline| timeline.progress.spoil(failure))
    }

    /// Waits for other threads' [`Self::synchronize`] to return, and refuses later ones until [`Self::end_capture`].
    pub fn begin_capture(&self) -> Result<()> {
        self.door.shut()
    }

    pub fn end_capture(&self) {
        self.door.open();
    }

    /// Whether a free is queued on some stream, and has not run yet.
    pub fn has_queued_frees(&self, current: Current<'_>) -> Result<bool> {
        let mut found_any = false;
        // Every stream is polled, so that each one's frees are being watched from now on.
        for timeline in self.timelines()? {
            found_any |= timeline.poll(current, timeline.progress.last_free()) == Ok(false);
        }
        Ok(found_any)
    }

    /// To be called before the context is given back. Pinned memory of other contexts may still know its timelines.
    pub fn end_timelines(&self) -> Result<()> {
        self.timelines()?.iter().for_each(|timeline| timeline.end_with_context());
        Ok(())
    }

    /// Releases the default stream once it is idle, at the context's end.
    pub fn release(&mut self, current: Current<'_>) -> Result<Progress> {
        let Some(default) = self.default.get() else { return Ok(Progress::Done) };
        let (stream, progress) = (default.live(current), default.progress());
        if progress.is_done(progress.work_so_far()) && !progress.is_shared() {
            // Only frees can be left, and they must not be lost with the context.
            stream.synchronize()?;
        } else if !stream.is_idle()? {
            return Ok(Progress::Busy);
        }
        progress.note_done(Stamp::END_OF_STREAM);
        // SAFETY: taking the stream out is what keeps it from being used again.
        self.default.take().map_or(Ok(Progress::Done), |default| unsafe { default.release(current) })
    }
}

/// Waits, without blocking, for all the work that we had queued in a context when it was first asked.
///
/// It goes through the streams one by one, so it takes the same memory however many there are.
#[derive(Default)]
pub(crate) struct IdleWait {
    /// The stamp to wait for, and the numbers of the timelines that may not have reached it.
    remaining: Option<(Stamp, Range<u64>)>,
}

impl IdleWait {
    pub fn is_over(&mut self, current: Current<'_>, streams: &ContextStreams) -> Result<bool> {
        let all_numbers = streams.timelines.numbers()?;
        let (stamp, numbers) = self.remaining.get_or_insert_with(|| (streams.clock.now(), all_numbers));
        loop {
            let next = streams.timelines.first_in(numbers.clone())?;
            // Once the exit has begun, a stream's release gives up, and its timeline goes though its work runs on.
            let Some((number, timeline)) = next else { return refuse_ending().map(|()| true) };
            numbers.start = number;
            if !timeline.poll(current, timeline.progress.work_so_far().min(*stamp))? {
                return Ok(false);
            }
            numbers.start += 1;
        }
    }
}
