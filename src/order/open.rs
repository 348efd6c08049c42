//! The owner of a stream's handle.

use super::clock::Stamp;
use super::door::Admission;
use super::live::LiveStream;
use super::progress::StreamProgress;
use super::timeline::Timeline;
use crate::driver::{ContextRef, Current, RawStream};
use crate::error::Result;
use crate::release::Progress;
use crate::util::WeakList;
use std::sync::Arc;

/// A stream that has not been released. Whoever can borrow this can use the handle without a lock.
pub(crate) struct OpenStream {
    raw: RawStream,
    /// If not, other code has lent it to us and will destroy it.
    is_ours: bool,
    pub(super) timeline: Arc<Timeline>,
}

impl OpenStream {
    /// # Safety
    /// `raw` must be a stream of the current context, which nothing else destroys before this is released.
    pub(super) unsafe fn new(
        current: Current<'_>,
        raw: RawStream,
        is_ours: bool,
        progress: StreamProgress,
        list: &WeakList<Timeline>,
    ) -> Self {
        // SAFETY: the caller's promise; the release retires or abandons the timeline before the stream can go.
        // If that fails, the context's end does it.
        let timeline = unsafe { Timeline::new(raw, current.context(), progress, list) };
        Self { raw, is_ours, timeline }
    }

    #[inline]
    pub fn live<'a>(&'a self, current: Current<'a>) -> LiveStream<'a> {
        current.assert_is(self.timeline.context());
        // SAFETY: the stream is alive until it is released, after which `self` is not used.
        unsafe { LiveStream::new(current, self.raw, self.progress()) }
    }

    /// The handle, without the proof that it is usable.
    #[inline]
    pub fn as_raw(&self) -> RawStream {
        self.raw
    }

    #[inline]
    pub fn progress(&self) -> &StreamProgress {
        &self.timeline.progress
    }

    /// Notes that other code has the handle, so it may queue work or begin a capture.
    pub fn share(&self) {
        self.timeline.share();
    }

    /// Every call on the stream needs this, unless it is made by the capture that has reserved the stream.
    #[inline]
    pub fn admit(&self) -> Result<Admission<'_>> {
        self.timeline.door.admit()
    }

    /// Waits for other threads' calls on the stream to return, and refuses their later ones.
    pub fn reserve_for_capture(&self, current: Current<'_>) -> Result<()> {
        self.timeline.reserve_for_capture(self.live(current))
    }

    pub fn end_reservation(&self) -> Result<()> {
        self.timeline.end_reservation()
    }

    /// Releases a stream whose work was all captured, so that there is nothing to wait for.
    pub fn discard(self, current: Current<'_>) -> Result<()> {
        self.progress().note_done(Stamp::END_OF_STREAM);
        // SAFETY: consuming `self` keeps it from being used again.
        unsafe { self.release(current) }.map(drop)
    }

    /// Says without blocking whether the work up to `stamp` is done.
    pub fn has_reached(&self, current: Current<'_>, stamp: Stamp) -> Result<bool> {
        self.timeline.poll(current, stamp)
    }

    /// Destroys the stream at once, if it is ours. Its work runs on, and this says `Busy` until that has ended.
    ///
    /// # Safety
    /// From now on `self` may be used only to go on with its release.
    pub unsafe fn release(&self, current: Current<'_>) -> Result<Progress> {
        if !self.timeline.is_retired() {
            if self.timeline.retire(current, |stream| self.needs_no_end_event(stream))? == Progress::Busy {
                return Ok(Progress::Busy);
            }
            if self.is_ours {
                // SAFETY: it is ours. The timeline has let go of the handle, and by the caller's promise so has everyone else.
                unsafe { current.destroy_stream(self.raw) }?;
            }
        }
        self.timeline.finish(current)
    }

    fn needs_no_end_event(&self, stream: LiveStream<'_>) -> Result<bool> {
        let progress = self.progress();
        let is_our_work_done = progress.is_done(progress.last_work());
        if !self.is_ours {
            // What its owner queues on it is their affair, unless it uses our memory.
            return Ok(is_our_work_done);
        }
        Ok((is_our_work_done && !progress.is_shared()) || stream.is_idle()?)
    }

    /// Whether the release has let go of the handle.
    pub fn is_retired(&self) -> bool {
        self.timeline.is_retired()
    }

    /// To be called when a release has ended, even with an error. A stream of ours that could not be
    /// retired leaks, and so stays usable. A borrowed one may be destroyed by its owner at any time now.
    pub fn after_release(&self, context: &ContextRef) {
        if !self.is_ours && !self.timeline.is_retired() {
            self.timeline.abandon(context.run(|current| self.timeline.wait(current, Stamp::END_OF_STREAM)));
        }
    }
}
