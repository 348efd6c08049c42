//! Streams.

use super::work::Work;
use crate::call::Call;
use crate::code::{Answer, Code, require};
use crate::ffi::*;
use crate::order::Clock;
use crate::queue::join;
use crate::report::Made;
use crate::state::{Life, Stream};

const NON_BLOCKING: u32 = 1;
const GREATEST_PRIORITY: i32 = -5;

pub fn priority_range(call: &mut Call, least: Ptr<i32>, greatest: Ptr<i32>) -> Answer {
    call.working()?;
    // Either pointer may be null.
    let _ = (least.put(0), greatest.put(GREATEST_PRIORITY));
    Ok(())
}

pub fn create(call: &mut Call, out: Ptr<StreamHandle>, flags: u32) -> Answer {
    create_with_priority(call, out, flags, 0)
}

pub fn create_with_priority(call: &mut Call, out: Ptr<StreamHandle>, flags: u32, priority: i32) -> Answer {
    let owner = call.working()?;
    require(flags <= NON_BLOCKING && !out.is_null(), Code::INVALID_VALUE)?;
    let handle = StreamHandle(call.new_handle());
    let priority = priority.clamp(GREATEST_PRIORITY, 0);
    call.streams.insert(handle, Stream { made: Made::here(owner), flags, priority, capture: None });
    if let Some(context) = call.contexts.get_mut(&owner.handle).filter(|_| flags != NON_BLOCKING) {
        context.blocking_streams.insert(handle);
    }
    out.put(handle)
}

pub fn destroy(call: &mut Call, handle: StreamHandle) -> Answer {
    require(handle.0 > 2, Code::INVALID_HANDLE)?;
    let (handle, owner) = call.stream(handle)?;
    if let Some(origin) = call.streams[&handle].capture {
        call.violation("the stream is capturing");
        call.close_capture(origin);
    }
    call.streams.remove(&handle);
    call.queues.destroy(handle);
    let state = &mut **call;
    if let Some(context) = state.contexts.get_mut(&owner.handle) {
        // The null stream still waits for the work of a blocking stream that was destroyed.
        let matters =
            |stream: &StreamHandle| state.streams.contains_key(stream) || !state.queues.end_of(*stream).is_empty();
        context.blocking_streams.retain(matters);
    }
    Ok(())
}

pub fn context(call: &mut Call, handle: StreamHandle, out: Ptr<ContextHandle>) -> Answer {
    out.put(call.find_stream(handle)?.1.owner.handle)
}

pub fn flags(call: &mut Call, handle: StreamHandle, out: Ptr<u32>) -> Answer {
    let (handle, _) = call.stream(handle)?;
    out.put(call.streams[&handle].flags)
}

pub fn priority(call: &mut Call, handle: StreamHandle, out: Ptr<i32>) -> Answer {
    let (handle, _) = call.stream(handle)?;
    out.put(call.streams[&handle].priority)
}

/// The moment that a query or a synchronize asks about.
fn end(call: &mut Call, handle: StreamHandle) -> Answer<(Clock, Life)> {
    let (handle, owner) = call.stream(handle)?;
    call.refuse_in_capture(handle)?;
    call.refuse_null_stream_in_capture(handle, owner)?;
    call.potentially_unsafe()?;
    let mut moment = call.queues.end_of(handle);
    if handle == call.contexts[&owner.handle].null_stream {
        join(&mut moment, &call.implicit_order(handle, owner));
    }
    Ok((moment, owner))
}

pub fn query(call: &mut Call, handle: StreamHandle) -> Answer {
    let (moment, _) = end(call, handle)?;
    require(call.queues.has_reached(&moment), Code::NOT_READY)?;
    call.queues.observe(&moment);
    Ok(())
}

pub fn synchronize(call: &mut Call, handle: StreamHandle) -> Answer {
    let (moment, owner) = end(call, handle)?;
    call.wait_for(&moment);
    call.healthy(owner)
}

pub fn add_callback(
    call: &mut Call,
    handle: StreamHandle,
    callback: StreamCallback,
    data: UserData,
    flags: u32,
) -> Answer {
    let (stream, owner) = call.stream(handle)?;
    let callback = callback.filter(|_| flags == 0).ok_or(Code::INVALID_VALUE)?;
    call.refuse_in_capture(stream)?;
    call.submit(stream, owner, Work::Callback(callback, handle, data))
}

pub fn launch_host_function(call: &mut Call, handle: StreamHandle, function: HostFn, data: UserData) -> Answer {
    let (stream, owner) = call.stream(handle)?;
    call.submit(stream, owner, Work::HostFunction(function.ok_or(Code::INVALID_VALUE)?, data))
}
