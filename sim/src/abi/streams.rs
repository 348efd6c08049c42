//! Streams, and host callbacks on them.

use super::pointer::{HostFn, Ptr, StreamCallback};
use crate::code::{Answer, Code, require};
use crate::model::{Call, ContextHandle, GreenHandle, PRIORITIES, StreamHandle, UserData};

pub(super) const NON_BLOCKING: u32 = 1;

pub fn priority_range(call: &mut Call, least: Ptr<i32>, greatest: Ptr<i32>) -> Answer {
    call.working_context()?;
    least.put_unless_null(*PRIORITIES.end())?;
    greatest.put_unless_null(*PRIORITIES.start())
}

pub fn create(call: &mut Call, out: Ptr<StreamHandle>, flags: u32) -> Answer {
    create_with_priority(call, out, flags, 0)
}

pub fn create_with_priority(call: &mut Call, out: Ptr<StreamHandle>, flags: u32, priority: i32) -> Answer {
    call.working_context()?;
    require(flags <= NON_BLOCKING && !out.is_null(), Code::INVALID_VALUE)?;
    out.put(call.create_stream(flags, priority)?)
}

pub fn destroy(call: &mut Call, stream: StreamHandle) -> Answer {
    let is_special = matches!(stream, StreamHandle::NULL | StreamHandle::LEGACY | StreamHandle::PER_THREAD);
    require(!is_special, Code::INVALID_HANDLE)?;
    call.stream(stream).map(|stream| call.destroy_stream(stream))
}

pub fn context(call: &mut Call, stream: StreamHandle, out: Ptr<ContextHandle>) -> Answer {
    let stream = call.find_stream(stream)?;
    out.put(stream.green.map_or(stream.owner.handle, GreenHandle::as_context))
}

pub fn contexts(call: &mut Call, stream: StreamHandle, out: Ptr<ContextHandle>, green: Ptr<GreenHandle>) -> Answer {
    let stream = call.find_stream(stream)?;
    require(!out.is_null() || !green.is_null(), Code::INVALID_VALUE)?;
    out.put_unless_null(stream.owner.handle)?;
    green.put_unless_null(stream.green.unwrap_or(GreenHandle(0)))
}

pub fn device(call: &mut Call, stream: StreamHandle, out: Ptr<i32>) -> Answer {
    out.put(call.find_stream(stream)?.owner.device as i32)
}

pub fn id(call: &mut Call, stream: StreamHandle, out: Ptr<u64>) -> Answer {
    out.put(call.find_stream(stream)?.handle.0 as u64)
}

pub fn flags(call: &mut Call, stream: StreamHandle, out: Ptr<u32>) -> Answer {
    let stream = call.stream(stream)?;
    out.put(call.stream_flags(stream))
}

pub fn priority(call: &mut Call, stream: StreamHandle, out: Ptr<i32>) -> Answer {
    let stream = call.stream(stream)?;
    out.put(call.stream_priority(stream))
}

pub fn query(call: &mut Call, stream: StreamHandle) -> Answer {
    let stream = call.stream(stream)?;
    call.query_stream(stream)
}

pub fn synchronize(call: &mut Call, stream: StreamHandle) -> Answer {
    let stream = call.stream(stream)?;
    call.synchronize_stream(stream)
}

pub fn add_callback(
    call: &mut Call,
    handle: StreamHandle,
    callback: StreamCallback,
    data: UserData,
    flags: u32,
) -> Answer {
    let stream = call.stream(handle)?;
    require(flags == 0, Code::INVALID_VALUE)?;
    call.add_callback(stream, handle, callback.ok_or(Code::INVALID_VALUE)?, data)
}

pub fn launch_host_function(call: &mut Call, stream: StreamHandle, function: HostFn, data: UserData) -> Answer {
    let stream = call.stream(stream)?;
    call.launch_host_function(stream, function.ok_or(Code::INVALID_VALUE)?, data)
}
