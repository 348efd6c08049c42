//! The events that we record on a stream for our own needs.

use super::clock::Stamp;
use super::event::DriverEvent;
use super::live::LiveStream;
use super::progress::StreamProgress;
use crate::driver::Current;
use crate::error::{Code, Error, Result};
use crate::release::is_in_background;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// How many marks a stream has. With more that are needed at once, the oldest is moved, and a later one stands in for it.
const MARKS: usize = 16;

/// An event, and how far it reaches. The event is made when it is first needed.
#[derive(Default)]
pub(super) struct Marker {
    pub event: Option<DriverEvent>,
    /// The stream's work up to this stamp comes before the event's last recording.
    pub covers: Stamp,
}

impl Marker {
    /// Records the event behind all that is queued.
    pub fn record(&mut self, stream: LiveStream<'_>) -> Result<()> {
        stream.refuse_capture()?;
        let event = match &self.event {
            Some(event) => event,
            None => self.event.insert(DriverEvent::create(stream.current())?),
        };
        self.covers = Stamp::NONE;
        let covers = stream.progress().tick();
        stream.record(event)?;
        // Recording does no harm to a capture that began just now, but using the event would.
        stream.refuse_capture()?;
        // That capture may even have ended again. The driver then takes the event for invalid until its next recording.
        if stream.progress().is_shared() && is_in_background() {
            let answer = event.is_done(stream.current());
            answer.map_err(|error| if error.is(Code::INVALID_VALUE) { Error::Capturing } else { error })?;
        }
        self.covers = covers;
        Ok(())
    }

    /// Asks whether the event is done, unless its work is known to be, and notes the answer.
    pub fn poll(&self, current: Current<'_>, progress: &StreamProgress) -> Result<()> {
        if let Some(event) = &self.event
            && !progress.is_done(self.covers)
            && event.is_done(current)?
        {
            progress.note_done(self.covers);
        }
        Ok(())
    }
}

/// Names one of a stream's marks.
#[derive(Clone, Copy)]
pub(super) struct MarkIndex(u8);

/// For each mark, how many uses count on its staying where it is. This only decides which mark is moved next.
#[derive(Default)]
pub(super) struct MarkHolders([AtomicU32; MARKS]);

impl MarkHolders {
    pub fn add(&self, mark: MarkIndex) {
        self.0[usize::from(mark.0)].fetch_add(1, Relaxed);
    }

    pub fn remove(&self, mark: MarkIndex) {
        self.0[usize::from(mark.0)].fetch_sub(1, Relaxed);
    }
}

#[derive(Default)]
pub(super) struct Markers {
    /// Recorded right behind a use, before anyone needs them. `visits.rs` says when.
    marks: [Marker; MARKS],
    /// What other streams wait for where no mark serves. It is recorded again whenever one of them needs later work.
    pub for_streams: Marker,
    /// What `poll` asks about. It is not recorded again while it is pending: on a stream that is never
    /// idle it would keep moving, and never be reached.
    pub for_polling: Marker,
    /// One of our captures has the stream, so it can be neither recorded on nor queried. `for_streams` comes after all
    /// its real work.
    pub is_captured: bool,
}

impl Markers {
    /// Records a mark behind all that is queued. It makes an event only if all that it has are needed.
    pub fn mark(&mut self, stream: LiveStream<'_>, holders: &MarkHolders) -> Result<MarkIndex> {
        let cost_of_moving = |&index: &usize| {
            let Marker { event, covers } = &self.marks[index];
            let is_needed = holders.0[index].load(Relaxed) > 0 && !stream.progress().is_done(*covers);
            (is_needed, event.is_none(), *covers)
        };
        let index = (0..MARKS).min_by_key(cost_of_moving).expect("there are marks");
        self.marks[index].record(stream).map(|()| MarkIndex(index as u8))
    }

    /// The first mark behind the work with this stamp.
    pub fn first_mark_after(&mut self, stamp: Stamp) -> Option<&mut Marker> {
        self.marks.iter_mut().filter(|mark| mark.covers >= stamp).min_by_key(|mark| mark.covers)
    }

    /// The first event that another stream can wait for, to come after the work with this stamp.
    pub fn first_event_after(&self, stamp: Stamp) -> Option<&DriverEvent> {
        let behind = self.marks.iter().chain([&self.for_streams]).filter(|marker| marker.covers >= stamp);
        behind.min_by_key(|marker| marker.covers)?.event.as_ref()
    }

    /// Keeps an event for a later mark, or gives it back if there is no room.
    pub fn keep_spare(&mut self, event: DriverEvent) -> Option<DriverEvent> {
        match self.marks.iter_mut().find(|mark| mark.event.is_none()) {
            Some(empty) => empty.event.replace(event),
            None => Some(event),
        }
    }

    pub fn into_events(self) -> impl Iterator<Item = DriverEvent> {
        self.marks.into_iter().chain([self.for_streams, self.for_polling]).filter_map(|marker| marker.event)
    }
}
