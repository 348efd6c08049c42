//! Events.

use super::pointer::Ptr;
use crate::code::{Answer, Code, require};
use crate::model::{Call, EventHandle, StreamHandle};

const DISABLE_TIMING: u32 = 2;
const INTERPROCESS: u32 = 4;
const ALL_FLAGS: u32 = 7;
/// `CU_EVENT_RECORD_EXTERNAL` and `CU_EVENT_WAIT_EXTERNAL`.
const EXTERNAL: u32 = 1;

pub fn create(call: &mut Call, out: Ptr<EventHandle>, flags: u32) -> Answer {
    let context = call.working_context()?;
    let is_timed = flags & DISABLE_TIMING == 0;
    require(flags <= ALL_FLAGS && !(is_timed && flags & INTERPROCESS != 0) && !out.is_null(), Code::INVALID_VALUE)?;
    out.put(call.create_event(context, is_timed))
}

pub fn destroy(call: &mut Call, event: EventHandle) -> Answer {
    call.destroy_event(event)
}

pub fn record(call: &mut Call, event: EventHandle, stream: StreamHandle) -> Answer {
    record_with_flags(call, event, stream, 0)
}

pub fn record_with_flags(call: &mut Call, event: EventHandle, stream: StreamHandle, flags: u32) -> Answer {
    let stream = call.stream(stream)?;
    match flags {
        0 => call.record_event(event, stream),
        EXTERNAL => call.record_event_in_graph(event, stream),
        _ => Err(Code::INVALID_VALUE),
    }
}

pub fn wait(call: &mut Call, stream: StreamHandle, event: EventHandle, flags: u32) -> Answer {
    let stream = call.stream(stream)?;
    match flags {
        0 => call.wait_for_event(stream, event),
        EXTERNAL => call.wait_for_event_in_graph(stream, event),
        _ => Err(Code::INVALID_VALUE),
    }
}

pub fn query(call: &mut Call, event: EventHandle) -> Answer {
    call.query_event(event)
}

pub fn synchronize(call: &mut Call, event: EventHandle) -> Answer {
    call.synchronize_event(event)
}

pub fn elapsed(call: &mut Call, out: Ptr<f32>, start: EventHandle, end: EventHandle) -> Answer {
    out.put(call.elapsed_milliseconds(start, end)?)
}
