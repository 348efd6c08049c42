//! A borrowed stream handle, with safe forms of the driver's calls on it.

use super::event::DriverEvent;
use super::progress::StreamProgress;
use crate::driver::{ContextRef, Current, DevicePtr, RawStream};
use crate::error::{Code, Error, Result, hook};
use std::sync::atomic::Ordering::Relaxed;

/// Proof that a stream is alive, and that its context is current.
#[derive(Clone, Copy)]
pub(crate) struct LiveStream<'a> {
    current: Current<'a>,
    raw: RawStream,
    progress: &'a StreamProgress,
}

impl<'a> LiveStream<'a> {
    /// # Safety
    /// `raw` must be the stream that `progress` describes, be of the current context, and stay alive for `'a`.
    #[inline]
    pub(super) unsafe fn new(current: Current<'a>, raw: RawStream, progress: &'a StreamProgress) -> Self {
        Self { current, raw, progress }
    }

    #[inline]
    pub fn current(self) -> Current<'a> {
        self.current
    }

    #[inline]
    pub fn raw(self) -> RawStream {
        self.raw
    }

    #[inline]
    pub fn progress(self) -> &'a StreamProgress {
        self.progress
    }

    /// Fails if the stream is capturing a graph. That is other code's capture: ours keep callers out at the door.
    #[inline]
    pub fn refuse_capture(self) -> Result<()> {
        // SAFETY: `self` proves that the stream is alive.
        let is_capturing = self.progress.is_shared() && unsafe { self.current.is_capturing(self.raw) }?;
        if is_capturing { Err(Error::Capturing) } else { Ok(()) }
    }

    /// The number of the capture that other code has drawn the stream into.
    pub fn foreign_capture(self) -> Result<Option<u64>> {
        // SAFETY: `self` proves that the stream is alive.
        if self.progress.is_shared() { unsafe { self.current.capture_id(self.raw) } } else { Ok(None) }
    }

    pub fn priority(self) -> Result<i32> {
        // SAFETY: `self` proves that the stream is alive.
        unsafe { self.current.stream_priority(self.raw) }
    }

    /// Blocks until all that is queued is done. It refuses a capturing stream, whose capture that would ruin.
    pub fn synchronize(self) -> Result<()> {
        self.refuse_capture()?;
        let covered = self.progress.tick();
        // SAFETY: `self` proves that the stream is alive.
        unsafe { self.current.synchronize_stream(self.raw) }?;
        self.progress.note_done(covered);
        Ok(())
    }

    /// Whether all that is queued is done. It refuses a capturing stream, whose capture that would ruin.
    pub fn is_idle(self) -> Result<bool> {
        self.refuse_capture()?;
        let covered = self.progress.tick();
        // SAFETY: `self` proves that the stream is alive.
        let is_idle = unsafe { self.current.is_stream_idle(self.raw) }?;
        if is_idle {
            self.progress.note_done(covered);
        }
        Ok(is_idle)
    }

    /// Synchronizes. If that call fails, still returns only when the stream is idle or cannot be asked any more.
    pub fn drain(self) -> Result<()> {
        let synchronized = self.synchronize();
        while synchronized.is_err() && self.is_idle() == Ok(false) {
            std::thread::yield_now();
        }
        synchronized
    }

    /// Queues a free of pool memory. A capture that other code has just begun makes it fail, and is not harmed.
    ///
    /// # Safety
    /// The memory must be ours to free, and this stream must be behind every use of it.
    #[inline]
    pub unsafe fn free(self, address: DevicePtr) -> Result<()> {
        // SAFETY: the caller's promise, and `self` proves that the stream is alive.
        let try_once = || match unsafe { self.current.free_async(address, self.raw) } {
            Err(_) if self.refuse_capture() == Err(Error::Capturing) => Err(Error::Capturing),
            answer => answer,
        };
        match try_once() {
            // This is a capture's answer, and one may have begun and ended around the call.
            Err(error) if error.is(Code::INVALID_VALUE) && self.progress.is_shared() => try_once(),
            answer => answer,
        }
    }

    /// Records an event of this stream's context.
    pub fn record(self, event: &DriverEvent) -> Result<()> {
        event.recordings.fetch_add(1, Relaxed);
        // SAFETY: `self` proves that the stream is alive, and `handle` gives a live event.
        unsafe { self.current.record_event(event.handle(self.current), self.raw) }
    }

    /// In a capture, adds a node that records an event at each replay.
    pub fn record_at_each_replay(self, event: &DriverEvent) -> Result<()> {
        const EXTERNAL: u32 = 1;
        // SAFETY: `self` proves that the stream is alive, and `handle` gives a live event.
        unsafe { self.current.record_event_with_flags(event.handle(self.current), self.raw, EXTERNAL) }
    }

    /// Makes later work wait for an event of the context `owner`, which need not be this stream's.
    pub fn wait_for(self, event: &DriverEvent, owner: &ContextRef) -> Result<()> {
        assert_eq!(event.context(), owner.id, "the event is of another context");
        if owner.id != self.current.id() {
            owner.verify(&self.current)?;
        }
        // SAFETY: `self` proves that the stream is alive. The event's context is current, or was just verified.
        unsafe { self.current.wait_for_event(self.raw, event.as_raw(), 0) }?;
        if owner.id != self.current.id() {
            self.progress.note_outside_wait();
        }
        Ok(())
    }

    /// Makes later work wait for all that is queued on another stream of this context, through an event of its own.
    pub fn wait_for_stream(self, other: Self) -> Result<()> {
        let event = DriverEvent::create(self.current)?;
        let waited = other.record(&event).and_then(|()| self.wait_for(&event, self.current.context()));
        if let Err(error) = event.destroy(self.current) {
            hook::report("event", self.current.id(), error);
        }
        waited
    }
}
