//! Stream capture and graphs.

use super::pointer::Ptr;
use crate::code::{Answer, Code};
use crate::model::{Call, CaptureMode, GraphHandle, StreamHandle};

pub fn exchange_mode(call: &mut Call, mode: Ptr<i32>) -> Answer {
    mode.put(call.exchange_capture_mode(mode.get()?))
}

pub fn capture_status(call: &mut Call, stream: StreamHandle, out: Ptr<i32>) -> Answer {
    let stream = call.stream(stream)?;
    out.put(call.capture_status(stream)?)
}

pub fn begin_capture(call: &mut Call, stream: StreamHandle, mode: i32) -> Answer {
    let stream = call.stream(stream)?;
    let modes = [CaptureMode::Global, CaptureMode::ThreadLocal, CaptureMode::Relaxed];
    call.begin_capture(stream, modes.into_iter().find(|&known| known as i32 == mode).ok_or(Code::INVALID_VALUE)?)
}

pub fn end_capture(call: &mut Call, stream: StreamHandle, out: Ptr<GraphHandle>) -> Answer {
    let stream = call.stream(stream)?;
    out.put(GraphHandle(0))?;
    out.put(call.graph_from_capture(stream)?)
}

pub fn instantiate(call: &mut Call, out: Ptr<GraphHandle>, graph: GraphHandle, _flags: u64) -> Answer {
    out.check_not_null()?;
    out.put(call.instantiate_graph(graph)?)
}

pub fn replay(call: &mut Call, graph: GraphHandle, stream: StreamHandle) -> Answer {
    let stream = call.stream(stream)?;
    call.replay_graph(graph, stream)
}

pub fn destroy(call: &mut Call, graph: GraphHandle) -> Answer {
    call.destroy_graph(graph)
}
