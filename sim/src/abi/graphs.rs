//! Graphs, their executables, and their memory.

use super::pointer::{EdgeData, Ptr};
use crate::code::{Answer, Code, require};
use crate::model::{Call, ExecutableHandle, ExecutableOptions, GraphHandle, NodeHandle, StreamHandle};
use std::ffi::c_char;

// `CUgraphInstantiate_flags`.
const AUTO_FREE_ON_LAUNCH: u64 = 1;
const UPLOAD: u64 = 2;
const DEVICE_LAUNCH: u64 = 4;
const USE_NODE_PRIORITY: u64 = 8;

// `CUgraphMem_attribute`.
const USED_NOW: u32 = 0;
const USED_HIGHEST: u32 = 1;
const RESERVED_NOW: u32 = 2;
const RESERVED_HIGHEST: u32 = 3;

// `CUgraphInstantiateResult` and `CUgraphExecUpdateResult` both begin with these.
const DONE: i32 = 0;
const OTHER_ERROR: i32 = 1;

/// `CUDA_GRAPH_INSTANTIATE_PARAMS`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Instantiation {
    flags: u64,
    upload_stream: StreamHandle,
    error_node: NodeHandle,
    result: i32,
}

/// `CUgraphExecUpdateResultInfo`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct UpdateResult {
    result: i32,
    error_node: NodeHandle,
    error_from_node: NodeHandle,
}

/// Stores a list as the calls on graphs do: as much of it as there is room for, and `blank` in the rest of the room.
///
/// # Safety
/// `out` must be null, or have room for so many.
unsafe fn put_list<T: Copy>(out: Ptr<T>, room: usize, list: impl Iterator<Item = T>, blank: T) -> Answer {
    // SAFETY: the caller's promise.
    if out.is_null() { Ok(()) } else { unsafe { out.put_all(list.chain(std::iter::repeat(blank)).take(room)) } }
}

pub fn nodes(call: &mut Call, graph: GraphHandle, out: Ptr<NodeHandle>, count: Ptr<usize>) -> Answer {
    let nodes = call.graph_nodes(graph)?;
    let room = if out.is_null() { nodes.len() } else { count.get()? };
    // SAFETY: `count` has the length of the array.
    unsafe { put_list(out, room, nodes.iter().copied(), NodeHandle::NULL) }?;
    count.put(nodes.len().min(room))
}

pub fn edges(
    call: &mut Call,
    graph: GraphHandle,
    from: Ptr<NodeHandle>,
    to: Ptr<NodeHandle>,
    count: Ptr<usize>,
) -> Answer {
    edges_with_data(call, graph, from, to, Ptr::NULL, count)
}

pub fn edges_with_data(
    call: &mut Call,
    graph: GraphHandle,
    from: Ptr<NodeHandle>,
    to: Ptr<NodeHandle>,
    data: Ptr<EdgeData>,
    count: Ptr<usize>,
) -> Answer {
    let edges = call.graph_edges(graph)?;
    require(from.is_null() == to.is_null() && (data.is_null() || !from.is_null()), Code::INVALID_VALUE)?;
    let room = if from.is_null() { edges.len() } else { count.get()? };
    // SAFETY: `count` has the length of the three arrays.
    unsafe {
        put_list(from, room, edges.iter().map(|&(from, _)| from), NodeHandle::NULL)?;
        put_list(to, room, edges.iter().map(|&(_, to)| to), NodeHandle::NULL)?;
        put_list(data, room, std::iter::empty(), [0; 8])?;
    }
    count.put(edges.len().min(room))
}

pub fn node_type(call: &mut Call, node: NodeHandle, out: Ptr<i32>) -> Answer {
    out.put(call.node_type(node)? as i32)
}

pub fn destroy(call: &mut Call, graph: GraphHandle) -> Answer {
    call.destroy_graph(graph)
}

fn check_flags(flags: u64) -> Answer<ExecutableOptions> {
    // Priorities are not simulated. The driver does not give that flag back either.
    let flags = flags & !USE_NODE_PRIORITY;
    require(matches!(flags, 0 | AUTO_FREE_ON_LAUNCH | DEVICE_LAUNCH), Code::INVALID_VALUE)?;
    Ok(ExecutableOptions { frees_on_launch: flags == AUTO_FREE_ON_LAUNCH, is_for_devices: flags == DEVICE_LAUNCH })
}

/// The oldest form. With no flags, no node can be at fault, and there is nothing to log.
pub fn instantiate_with_log(
    call: &mut Call,
    out: Ptr<ExecutableHandle>,
    graph: GraphHandle,
    _error_node: Ptr<NodeHandle>,
    _log: Ptr<c_char>,
    _log_len: usize,
) -> Answer {
    instantiate(call, out, graph, 0)
}

pub fn instantiate(call: &mut Call, out: Ptr<ExecutableHandle>, graph: GraphHandle, flags: u64) -> Answer {
    out.check_not_null()?;
    out.put(call.instantiate(graph, check_flags(flags)?)?)
}

pub fn instantiate_with_parameters(
    call: &mut Call,
    out: Ptr<ExecutableHandle>,
    graph: GraphHandle,
    parameters: Ptr<Instantiation>,
) -> Answer {
    let given = parameters.get()?;
    let answer = |result: i32, error_node: NodeHandle| parameters.put(Instantiation { result, error_node, ..given });
    answer(OTHER_ERROR, NodeHandle::NULL)?;
    call.check_graph(graph)?;
    if check_flags(given.flags & !UPLOAD)?.is_for_devices
        && let Some((cause, node)) = call.unfit_for_devices(graph)
    {
        answer(cause as i32, node)?;
    }
    instantiate(call, out, graph, given.flags & !UPLOAD)?;
    if given.flags & UPLOAD != 0 {
        let executable = out.get()?;
        upload(call, executable, given.upload_stream).inspect_err(|_| _ = call.destroy_executable(executable))?;
    }
    answer(DONE, NodeHandle::NULL)
}

pub fn flags(call: &mut Call, executable: ExecutableHandle, out: Ptr<u64>) -> Answer {
    out.put(match call.executable_options(executable)? {
        ExecutableOptions { frees_on_launch: true, .. } => AUTO_FREE_ON_LAUNCH,
        ExecutableOptions { is_for_devices: true, .. } => DEVICE_LAUNCH,
        _ => 0,
    })
}

/// Tries an update, and gives its result with the node at fault.
fn try_update(call: &mut Call, executable: ExecutableHandle, graph: GraphHandle) -> Answer<(i32, NodeHandle)> {
    Ok(call.update(executable, graph)?.map_or((DONE, NodeHandle::NULL), |(change, node)| (change as i32, node)))
}

pub fn update_v1(
    call: &mut Call,
    executable: ExecutableHandle,
    graph: GraphHandle,
    error_node_out: Ptr<NodeHandle>,
    result_out: Ptr<i32>,
) -> Answer {
    error_node_out.check_not_null()?;
    result_out.check_not_null()?;
    let (result, error_node) = try_update(call, executable, graph)?;
    error_node_out.put(error_node)?;
    result_out.put(result)?;
    require(result == DONE, Code::GRAPH_EXEC_UPDATE_FAILURE)
}

pub fn update(call: &mut Call, executable: ExecutableHandle, graph: GraphHandle, out: Ptr<UpdateResult>) -> Answer {
    out.check_not_null()?;
    let (result, error_node) = try_update(call, executable, graph)?;
    out.put(UpdateResult { result, error_node, error_from_node: NodeHandle::NULL })?;
    require(result == DONE, Code::GRAPH_EXEC_UPDATE_FAILURE)
}

pub fn upload(call: &mut Call, executable: ExecutableHandle, stream: StreamHandle) -> Answer {
    let stream = call.stream(stream)?;
    call.upload(executable, stream)
}

pub fn replay(call: &mut Call, executable: ExecutableHandle, stream: StreamHandle) -> Answer {
    let stream = call.stream(stream)?;
    call.replay(executable, stream)
}

pub fn destroy_executable(call: &mut Call, executable: ExecutableHandle) -> Answer {
    call.destroy_executable(executable)
}

pub fn memory_attribute(call: &mut Call, device: i32, attribute: u32, out: Ptr<u64>) -> Answer {
    // Graphs use all that is reserved for them, until it is trimmed.
    let reserved = call.graph_usage(call.device(device)?).reserved;
    match attribute {
        USED_NOW | RESERVED_NOW => out.put(reserved.now),
        USED_HIGHEST | RESERVED_HIGHEST => out.put(reserved.highest),
        _ => Err(Code::INVALID_VALUE),
    }
}

pub fn set_memory_attribute(call: &mut Call, device: i32, attribute: u32, value: Ptr<u64>) -> Answer {
    let usage = call.graph_usage(call.device(device)?);
    require(matches!(attribute, USED_HIGHEST | RESERVED_HIGHEST) && value.get()? == 0, Code::INVALID_VALUE)?;
    usage.reserved.reset_highest();
    Ok(())
}

pub fn trim_memory(call: &mut Call, device: i32) -> Answer {
    call.graph_usage(call.device(device)?).trim_to(0);
    Ok(())
}
