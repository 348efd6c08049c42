//! An event's handle, with safe forms of the driver's calls on it.

use crate::driver::{Current, RawEvent, refuse_ending};
use crate::error::{ContextId, Result};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

const SHORTEST_SLEEP: Duration = Duration::from_micros(20);
const LONGEST_SLEEP: Duration = Duration::from_millis(1);

/// An event that is alive, unless its context was reset. Dropping it does not destroy it.
///
/// Each method takes the token of the event's own context, which proves that there was no reset.
pub(crate) struct DriverEvent {
    raw: RawEvent,
    context: ContextId,
    /// It was made with the flag that lets the driver's wait sleep.
    sleeps: bool,
    pub(super) recordings: AtomicU64,
}

impl DriverEvent {
    /// For ordering streams.
    pub fn create(current: Current<'_>) -> Result<Self> {
        Self::with_flags(current, false, false)
    }

    /// For a user, who may wait for it.
    pub fn create_for_waits(current: Current<'_>, is_timed: bool) -> Result<Self> {
        Self::with_flags(current, is_timed, current.has_sleeping_waits()?)
    }

    fn with_flags(current: Current<'_>, is_timed: bool, sleeps: bool) -> Result<Self> {
        Ok(Self { raw: current.create_event(is_timed, sleeps)?, context: current.id(), sleeps, recordings: 0.into() })
    }

    /// The handle, without the proof that it is usable.
    pub fn as_raw(&self) -> RawEvent {
        self.raw
    }

    pub(super) fn context(&self) -> ContextId {
        self.context
    }

    /// The handle, which is usable while the token lives.
    pub(super) fn handle(&self, current: Current<'_>) -> RawEvent {
        current.assert_is(self.context);
        self.raw
    }

    pub fn is_done(&self, current: Current<'_>) -> Result<bool> {
        // SAFETY: `handle` gives a live event.
        unsafe { current.is_event_done(self.handle(current)) }
    }

    pub fn synchronize(&self, current: Current<'_>) -> Result<()> {
        // Without the event's own flag the driver spins, whatever the context's flags say.
        if !self.sleeps && current.has_sleeping_waits()? {
            let (start, recordings) = (Instant::now(), self.recordings.load(Relaxed));
            // An event that keeps being recorded might never be found done.
            while !self.is_done(current)? && self.recordings.load(Relaxed) == recordings {
                refuse_ending()?;
                std::thread::sleep((start.elapsed() / 16).clamp(SHORTEST_SLEEP, LONGEST_SLEEP));
            }
        }
        // SAFETY: `handle` gives a live event.
        unsafe { current.synchronize_event(self.handle(current)) }
    }

    pub fn milliseconds_since(&self, current: Current<'_>, start: &Self) -> Result<f32> {
        // SAFETY: `handle` gives a live event.
        unsafe { current.elapsed_milliseconds(start.handle(current), self.handle(current)) }
    }

    /// It does not wait for the event, and streams that wait for it go on doing so.
    pub fn destroy(self, current: Current<'_>) -> Result<()> {
        // SAFETY: `handle` gives a live event, and consuming `self` makes this its one destruction.
        unsafe { current.destroy_event(self.handle(current)) }
    }
}
