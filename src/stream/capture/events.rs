//! The user's events in a capture.
//!
//! An event that is recorded in a capture is unusable outside it, so the graph's edges are made with stand-ins. The real
//! events behave at each replay as they would if the closure ran: one that it waits for without having recorded it is
//! waited for first, and one that it records is recorded.

use crate::context::Context;
use crate::error::{Result, hook};
use crate::order::{DriverEvent, LiveStream, OpenStream};
use crate::stream::Event;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

/// By the events' addresses.
#[derive(Default)]
pub(super) struct CapturedEvents {
    /// Each with its stand-in.
    recorded: BTreeMap<usize, (Event, DriverEvent)>,
    from_outside: BTreeMap<usize, Event>,
}

/// What a replay does with the user's events.
pub(crate) struct ReplayEvents {
    waits_for: Vec<Event>,
    /// A timed one is recorded by a node in its place. The others are recorded after the whole replay, which is faster.
    records: Vec<Event>,
}

fn key_of(event: &Event) -> usize {
    Arc::as_ptr(&event.0).addr()
}

impl CapturedEvents {
    pub fn record(&mut self, lane: LiveStream<'_>, event: &Event) -> Result<()> {
        let (_, stand_in) = match self.recorded.entry(key_of(event)) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert((Event(event.0.clone()), DriverEvent::create(lane.current())?)),
        };
        if event.is_timed() {
            lane.record_at_each_replay(event.driver_event())?;
        }
        lane.record(stand_in)
    }

    pub fn wait(&mut self, lane: LiveStream<'_>, event: &Event) -> Result<()> {
        match self.recorded.get(&key_of(event)) {
            Some((_, stand_in)) => lane.wait_for(stand_in, lane.current().context()),
            None => {
                self.from_outside.entry(key_of(event)).or_insert_with(|| Event(event.0.clone()));
                Ok(())
            }
        }
    }

    /// Destroys the stand-ins.
    pub fn finish(self, context: &Context) -> ReplayEvents {
        let (records, stand_ins): (Vec<Event>, Vec<DriverEvent>) = self.recorded.into_values().unzip();
        for stand_in in stand_ins {
            if let Err(error) = context.run(|current| stand_in.destroy(current)) {
                hook::report(super::NAME, context.id(), error);
            }
        }
        ReplayEvents { waits_for: self.from_outside.into_values().collect(), records }
    }
}

impl ReplayEvents {
    pub fn before_replay(&self, stream: &OpenStream, live: LiveStream<'_>) -> Result<()> {
        for event in &self.waits_for {
            // It may be an event of other code's capture, which draws the stream in. A replay would then ruin that.
            if event.is_shared() {
                stream.share();
            }
            live.wait_for(event.driver_event(), live.current().context())?;
            live.refuse_capture()?;
        }
        Ok(())
    }

    pub fn after_replay(&self, stream: LiveStream<'_>) -> Result<()> {
        // No one can look at an event that only the graph holds.
        let is_needed = |event: &&Event| !event.is_timed() && Arc::strong_count(&event.0) > 1;
        self.records.iter().filter(is_needed).try_for_each(|event| stream.record(event.driver_event()))
    }
}
