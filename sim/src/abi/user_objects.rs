//! User objects.

use super::pointer::{HostFn, Ptr};
use crate::code::{Answer, Code, require};
use crate::model::{Call, GraphHandle, UserData, UserObjectHandle};

/// `CU_USER_OBJECT_NO_DESTRUCTOR_SYNC`, which every object must have.
const NO_DESTRUCTOR_SYNC: u32 = 1;
/// `CU_GRAPH_USER_OBJECT_MOVE`.
const MOVE: u32 = 1;

fn check_count(count: u32) -> Answer<u64> {
    require(count.cast_signed() > 0, Code::INVALID_VALUE).map(|()| count.into())
}

pub fn create(
    call: &mut Call,
    out: Ptr<UserObjectHandle>,
    data: UserData,
    destructor: HostFn,
    count: u32,
    flags: u32,
) -> Answer {
    require(flags == NO_DESTRUCTOR_SYNC && !out.is_null(), Code::INVALID_VALUE)?;
    out.put(call.create_user_object(destructor.ok_or(Code::INVALID_VALUE)?, data, check_count(count)?))
}

pub fn retain(call: &mut Call, object: UserObjectHandle, count: u32) -> Answer {
    call.retain_user_object(object, check_count(count)?)
}

pub fn release(call: &mut Call, object: UserObjectHandle, count: u32) -> Answer {
    call.release_user_object(object, check_count(count)?)
}

pub fn retain_in_graph(
    call: &mut Call,
    graph: GraphHandle,
    object: UserObjectHandle,
    count: u32,
    flags: u32,
) -> Answer {
    require(flags <= MOVE, Code::INVALID_VALUE)?;
    call.retain_in_graph(graph, object, check_count(count)?, flags == MOVE)
}

pub fn release_from_graph(call: &mut Call, graph: GraphHandle, object: UserObjectHandle, count: u32) -> Answer {
    call.release_from_graph(graph, object, check_count(count)?)
}
