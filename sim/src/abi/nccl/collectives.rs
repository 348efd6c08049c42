//! Groups, collectives, sends and receives.

#![allow(clippy::too_many_arguments, reason = "they are those of `nccl.h`")]

use crate::model::{
    Address, Call, Collective, CommunicatorHandle as Comm, Element, Kind, NcclAnswer, Reduction, Status, StreamHandle,
};

pub fn start_group(call: &mut Call) -> NcclAnswer {
    call.start_group();
    Ok(())
}

pub fn end_group(call: &mut Call) -> NcclAnswer {
    call.end_group()
}

/// `kind` is `None` if an argument for it is out of range.
fn add(
    call: &mut Call,
    comm: Comm,
    stream: StreamHandle,
    kind: Option<Kind>,
    [source, target]: [Address; 2],
    count: usize,
    element: i32,
) -> NcclAnswer {
    call.in_group(|call| {
        let added = match kind.zip(Element::from_number(element)) {
            Some((kind, element)) => {
                call.add_collective(comm, stream, Collective { kind, element, count, source, target })
            }
            None => Err(Status::INVALID_ARGUMENT),
        };
        added.inspect_err(|&status| call.note_refusal(comm, status))
    })
}

fn to_rank(number: i32) -> Option<usize> {
    number.try_into().ok()
}

pub fn all_reduce(
    call: &mut Call,
    from: Address,
    to: Address,
    count: usize,
    element: i32,
    how: i32,
    comm: Comm,
    stream: StreamHandle,
) -> NcclAnswer {
    add(call, comm, stream, Reduction::from_number(how).map(Kind::AllReduce), [from, to], count, element)
}

pub fn broadcast(
    call: &mut Call,
    from: Address,
    to: Address,
    count: usize,
    element: i32,
    root: i32,
    comm: Comm,
    stream: StreamHandle,
) -> NcclAnswer {
    add(call, comm, stream, to_rank(root).map(|root| Kind::Broadcast { root }), [from, to], count, element)
}

pub fn broadcast_in_place(
    call: &mut Call,
    buffer: Address,
    count: usize,
    element: i32,
    root: i32,
    comm: Comm,
    stream: StreamHandle,
) -> NcclAnswer {
    broadcast(call, buffer, buffer, count, element, root, comm, stream)
}

pub fn reduce(
    call: &mut Call,
    from: Address,
    to: Address,
    count: usize,
    element: i32,
    how: i32,
    root: i32,
    comm: Comm,
    stream: StreamHandle,
) -> NcclAnswer {
    let kind = Reduction::from_number(how).zip(to_rank(root)).map(|(how, root)| Kind::Reduce { how, root });
    add(call, comm, stream, kind, [from, to], count, element)
}

pub fn all_gather(
    call: &mut Call,
    from: Address,
    to: Address,
    count: usize,
    element: i32,
    comm: Comm,
    stream: StreamHandle,
) -> NcclAnswer {
    add(call, comm, stream, Some(Kind::AllGather), [from, to], count, element)
}

pub fn reduce_scatter(
    call: &mut Call,
    from: Address,
    to: Address,
    count: usize,
    element: i32,
    how: i32,
    comm: Comm,
    stream: StreamHandle,
) -> NcclAnswer {
    add(call, comm, stream, Reduction::from_number(how).map(Kind::ReduceScatter), [from, to], count, element)
}

pub fn send(
    call: &mut Call,
    from: Address,
    count: usize,
    element: i32,
    peer: i32,
    comm: Comm,
    stream: StreamHandle,
) -> NcclAnswer {
    add(call, comm, stream, to_rank(peer).map(|to| Kind::Send { to }), [from, 0], count, element)
}

pub fn receive(
    call: &mut Call,
    to: Address,
    count: usize,
    element: i32,
    peer: i32,
    comm: Comm,
    stream: StreamHandle,
) -> NcclAnswer {
    add(call, comm, stream, to_rank(peer).map(|from| Kind::Receive { from }), [0, to], count, element)
}
