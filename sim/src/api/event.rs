//! Events.

use super::capture::CapturePoint;
use super::work::Work;
use crate::call::Call;
use crate::code::{Answer, Code, require};
use crate::ffi::*;
use crate::order::Clock;
use crate::report::Made;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

const DISABLE_TIMING: u32 = 2;
const INTERPROCESS: u32 = 4;

#[derive(Clone)]
pub(crate) enum Record {
    Never,
    Queued(Clock, Arc<OnceLock<Instant>>),
    Captured(CapturePoint),
}

#[derive(Clone)]
pub(crate) struct Event {
    pub made: Made,
    timed: bool,
    record: Record,
}

impl Call {
    fn find_event(&mut self, handle: EventHandle) -> Answer<Event> {
        self.events.get(&handle).cloned().ok_or_else(|| self.stale("event", handle.0))
    }

    fn event(&mut self, handle: EventHandle) -> Answer<Event> {
        let event = self.find_event(handle)?;
        self.expect_owner("an event", &event.made).map(|()| event)
    }

    /// The moment that a query or a synchronize asks about.
    fn moment(&mut self, event: &Event) -> Answer<Clock> {
        let moment = match &event.record {
            Record::Never => Clock::new(),
            Record::Queued(moment, _) => moment.clone(),
            Record::Captured(point) => return Err(self.refuse_captured_event(point)),
        };
        self.potentially_unsafe().map(|()| moment)
    }
}

pub fn create(call: &mut Call, out: Ptr<EventHandle>, flags: u32) -> Answer {
    let made = Made::here(call.working()?);
    let timed = flags & DISABLE_TIMING == 0;
    require(flags <= 7 && !(timed && flags & INTERPROCESS != 0) && !out.is_null(), Code::INVALID_VALUE)?;
    let handle = EventHandle(call.new_handle());
    call.events.insert(handle, Event { made, timed, record: Record::Never });
    out.put(handle)
}

pub fn destroy(call: &mut Call, handle: EventHandle) -> Answer {
    call.event(handle)?;
    call.events.remove(&handle);
    Ok(())
}

pub fn record(call: &mut Call, handle: EventHandle, stream: StreamHandle) -> Answer {
    let (stream, owner) = call.stream(stream)?;
    let mut event = call.event(handle)?;
    require(event.made.owner == owner, Code::INVALID_HANDLE)?;
    event.record = match call.capture_of(stream)? {
        Some(capture) => Record::Captured(capture.point(stream)),
        None => {
            let time = Arc::new(OnceLock::new());
            call.submit(stream, owner, Work::Timestamp(time.clone()))?;
            Record::Queued(call.queues.end_of(stream), time)
        }
    };
    call.events.insert(handle, event);
    Ok(())
}

pub fn wait(call: &mut Call, stream: StreamHandle, handle: EventHandle, flags: u32) -> Answer {
    let (stream, owner) = call.stream(stream)?;
    require(flags <= 1, Code::INVALID_VALUE)?;
    if flags == 1 {
        return Err(call.unsupported("CU_EVENT_WAIT_EXTERNAL"));
    }
    // The event may belong to any context.
    match call.find_event(handle)?.record {
        Record::Never => Ok(()),
        Record::Captured(point) => call.join_capture(stream, &point),
        Record::Queued(moment, _) => {
            if let Some(capture) = call.capture_of(stream)? {
                capture.ruined = true;
                return Err(Code::STREAM_CAPTURE_ISOLATION);
            }
            if call.config.ignore_waits { Ok(()) } else { call.submit_after(stream, owner, Work::Wait, moment) }
        }
    }
}

pub fn query(call: &mut Call, handle: EventHandle) -> Answer {
    let event = call.event(handle)?;
    let moment = call.moment(&event)?;
    require(call.queues.has_reached(&moment), Code::NOT_READY)?;
    call.queues.observe(&moment);
    Ok(())
}

pub fn synchronize(call: &mut Call, handle: EventHandle) -> Answer {
    let event = call.event(handle)?;
    let moment = call.moment(&event)?;
    call.wait_for(&moment);
    call.healthy(event.made.owner)
}

pub fn elapsed(call: &mut Call, out: Ptr<f32>, start: EventHandle, end: EventHandle) -> Answer {
    let (start, end) = (call.event(start)?, call.event(end)?);
    require(start.timed && end.timed && start.made.owner == end.made.owner, Code::INVALID_HANDLE)?;
    let (Record::Queued(_, start), Record::Queued(_, end)) = (start.record, end.record) else {
        return Err(Code::INVALID_HANDLE);
    };
    let (&start, &end) = start.get().zip(end.get()).ok_or(Code::NOT_READY)?;
    out.put(1e3 * ((end - start).as_secs_f32() - (start - end).as_secs_f32()))
}
