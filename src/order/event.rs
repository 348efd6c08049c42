//! An event's handle, with safe forms of the driver's calls on it.

use crate::driver::{Current, RawEvent, refuse_ending};
use crate::error::{ContextId, Result};
use std::time::{Duration, Instant};

const SHORTEST_SLEEP: Duration = Duration::from_micros(20);
const LONGEST_SLEEP: Duration = Duration::from_millis(1);

/// An event that is alive, unless its context was reset. Dropping it does not destroy it.
///
/// Each method takes the token of the event's own context, which proves that there was no reset.
pub(crate) struct DriverEvent {
    raw: RawEvent,
    context: ContextId,
}

impl DriverEvent {
    pub fn create(current: Current<'_>, is_timed: bool) -> Result<Self> {
        Ok(Self { raw: current.create_event(is_timed)?, context: current.id() })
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
        if !current.has_sleeping_waits()? {
            // SAFETY: `handle` gives a live event.
            return unsafe { current.synchronize_event(self.handle(current)) };
        }
        // The driver would spin all the same, unless the event had been made with a flag of its own.
        let start = Instant::now();
        while !self.is_done(current)? {
            refuse_ending()?;
            std::thread::sleep((start.elapsed() / 16).clamp(SHORTEST_SLEEP, LONGEST_SLEEP));
        }
        Ok(())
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
