//! Stream capture.

use super::pointer::{EdgeData, Opaque, Ptr};
use crate::code::{Answer, Code, require};
use crate::model::{Call, CaptureMode, CaptureStatus, GraphHandle, NodeHandle, StreamHandle};

pub fn exchange_mode(call: &mut Call, mode: Ptr<i32>) -> Answer {
    mode.put(call.exchange_capture_mode(mode.get()?))
}

pub fn begin_relaxed(call: &mut Call, stream: StreamHandle) -> Answer {
    begin(call, stream, CaptureMode::Relaxed as i32)
}

pub fn begin(call: &mut Call, stream: StreamHandle, mode: i32) -> Answer {
    let stream = call.stream(stream)?;
    let modes = [CaptureMode::Global, CaptureMode::ThreadLocal, CaptureMode::Relaxed];
    call.begin_capture(stream, modes.into_iter().find(|&known| known as i32 == mode).ok_or(Code::INVALID_VALUE)?)
}

/// A program that does not want the graph passes null for it.
pub fn end(call: &mut Call, stream: StreamHandle, out: Ptr<GraphHandle>) -> Answer {
    let stream = call.stream(stream)?;
    out.put_unless_null(GraphHandle(0))?;
    let graph = call.end_capture(stream)?;
    if out.is_null() { call.destroy_graph(graph) } else { out.put(graph) }
}

pub fn status(call: &mut Call, stream: StreamHandle, status: Ptr<i32>) -> Answer {
    status_and_id(call, stream, status, Ptr::NULL)
}

pub fn status_and_id(call: &mut Call, stream: StreamHandle, status: Ptr<i32>, id: Ptr<u64>) -> Answer {
    info(call, stream, status, id, Ptr::NULL, Ptr::NULL, Ptr::NULL)
}

pub fn info(
    call: &mut Call,
    stream: StreamHandle,
    status: Ptr<i32>,
    id: Ptr<u64>,
    graph: Ptr<GraphHandle>,
    nodes: Ptr<Opaque>,
    count: Ptr<usize>,
) -> Answer {
    info_with_edges(call, stream, status, id, graph, nodes, Ptr::NULL, count)
}

#[expect(clippy::too_many_arguments, reason = "the signature of cuStreamGetCaptureInfo_v3")]
pub fn info_with_edges(
    call: &mut Call,
    stream: StreamHandle,
    status: Ptr<i32>,
    id: Ptr<u64>,
    graph: Ptr<GraphHandle>,
    nodes: Ptr<Opaque>,
    edges: Ptr<Opaque>,
    count: Ptr<usize>,
) -> Answer {
    let stream = call.stream(stream)?;
    require(edges.is_null() || !nodes.is_null(), Code::INVALID_VALUE)?;
    match call.capture_status(stream)? {
        CaptureStatus::None => status.put(0),
        CaptureStatus::Active(handle, dependencies) => {
            status.put(1)?;
            id.put_unless_null(handle.0 as u64)?;
            graph.put_unless_null(handle)?;
            nodes.put_unless_null(dependencies.nodes.as_ptr().cast())?;
            edges.put_unless_null(dependencies.edges.as_ptr().cast())?;
            count.put_unless_null(dependencies.nodes.len())
        }
        CaptureStatus::Ruined => status.put(2),
    }
}

pub fn set_dependencies(
    call: &mut Call,
    stream: StreamHandle,
    nodes: Ptr<NodeHandle>,
    count: usize,
    flags: u32,
) -> Answer {
    set_dependencies_with_edges(call, stream, nodes, Ptr::NULL, count, flags)
}

pub fn set_dependencies_with_edges(
    call: &mut Call,
    stream: StreamHandle,
    nodes: Ptr<NodeHandle>,
    edges: Ptr<EdgeData>,
    count: usize,
    flags: u32,
) -> Answer {
    const REPLACE: u32 = 1;
    let stream = call.stream(stream)?;
    require(flags <= REPLACE, Code::INVALID_VALUE)?;
    // SAFETY: `count` is the length of the array.
    if !edges.is_null() && unsafe { edges.to_vec(count) }?.iter().any(|&edge| edge != [0; 8]) {
        return Err(call.not_simulated("an edge that lets a kernel start early"));
    }
    // SAFETY: `count` is the length of the array.
    let nodes = if count == 0 { Vec::new() } else { unsafe { nodes.to_vec(count) }? };
    call.set_dependencies(stream, &nodes, flags == REPLACE)
}
