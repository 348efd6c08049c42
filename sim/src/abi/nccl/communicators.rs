//! Ids and communicators.

use crate::abi::pointer::Ptr;
use crate::model::{Call, CommunicatorHandle as Comm, NcclAnswer, Presence, Status};

/// 2.28.9.
const VERSION: i32 = 22809;

/// `ncclUniqueId`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct UniqueId([u8; 128]);

/// The start of `ncclConfig_t`, which every version has.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Config {
    size: usize,
    magic: u32,
    version: u32,
    blocking: i32,
}

fn put<T: Copy>(out: Ptr<T>, value: T) -> NcclAnswer {
    out.put(value).or(Err(Status::INVALID_ARGUMENT))
}

pub fn version(_: &mut Call, out: Ptr<i32>) -> NcclAnswer {
    put(out, VERSION)
}

pub fn new_id(call: &mut Call, out: Ptr<UniqueId>) -> NcclAnswer {
    let text = call.new_clique_id();
    put(out, UniqueId(std::array::from_fn(|index| text.get(index).copied().unwrap_or(0))))
}

pub fn init(call: &mut Call, out: Ptr<Comm>, size: i32, id: UniqueId, rank: i32) -> NcclAnswer {
    init_with_config(call, out, size, id, rank, Ptr::NULL)
}

pub fn init_with_config(
    call: &mut Call,
    out: Ptr<Comm>,
    size: i32,
    id: UniqueId,
    rank: i32,
    config: Ptr<Config>,
) -> NcclAnswer {
    const MAGIC: u32 = 0xcafe_beef;
    const UNSET: i32 = i32::MIN;
    let answer = call.in_group(|call| {
        put(out, Comm::NULL)?;
        Status::INVALID_ARGUMENT.unless((0..size).contains(&rank))?;
        let is_blocking = match config.get().ok() {
            None | Some(Config { magic: MAGIC, blocking: 1 | UNSET, .. }) => true,
            Some(Config { magic: MAGIC, blocking: 0, .. }) => false,
            Some(_) => return Err(Status::INVALID_ARGUMENT),
        };
        let device = call.current_device()?;
        put(out, call.join_clique(&id.0, rank as usize, size as usize, device, is_blocking)?)
    });
    answer.inspect_err(|&status| {
        if status != Status::IN_PROGRESS {
            let _ = out.put(Comm::NULL);
        }
    })
}

pub fn init_all(call: &mut Call, out: Ptr<Comm>, count: i32, devices: Ptr<i32>) -> NcclAnswer {
    Status::INVALID_ARGUMENT.unless(!out.is_null() && count >= 0)?;
    call.start()?;
    // SAFETY: `count` is the length of the array, if there is one.
    let devices = unsafe { devices.to_vec(count as usize) }.unwrap_or_else(|_| (0..count).collect());
    let devices = devices.into_iter().map(|device| call.device(device).or(Err(Status::INVALID_ARGUMENT)));
    let devices = devices.collect::<NcclAnswer<Vec<usize>>>()?;
    Status::INVALID_USAGE.unless((1..devices.len()).all(|rank| !devices[..rank].contains(&devices[rank])))?;

    let (id, before) = (call.new_clique_id(), call.top_of_stack());
    let joined = call.in_group(|call| {
        devices.iter().enumerate().try_for_each(|(rank, &device)| {
            // SAFETY: `count` is the length of this array too.
            put(unsafe { out.at(rank) }, call.join_clique(&id, rank, devices.len(), device, true)?)
        })
    });
    if let Some(before) = before {
        call.pop_context();
        call.push_context(before);
    }
    joined
}

pub fn finalize(call: &mut Call, comm: Comm) -> NcclAnswer {
    if comm == Comm::NULL { Ok(()) } else { call.finalize_communicator(comm) }
}

pub fn destroy(call: &mut Call, comm: Comm) -> NcclAnswer {
    if comm == Comm::NULL { Ok(()) } else { call.end_communicator(comm, Presence::Destroyed) }
}

pub fn abort(call: &mut Call, comm: Comm) -> NcclAnswer {
    if comm == Comm::NULL { Ok(()) } else { call.end_communicator(comm, Presence::Aborted) }
}

pub fn state(call: &mut Call, comm: Comm, out: Ptr<i32>) -> NcclAnswer {
    put(out, call.communicator_state(comm)?.map_or(0, |status| status.0))
}

pub fn rank(call: &mut Call, comm: Comm, out: Ptr<i32>) -> NcclAnswer {
    call.communicator_facts(comm).and_then(|(rank, ..)| put(out, rank as i32))
}

pub fn size(call: &mut Call, comm: Comm, out: Ptr<i32>) -> NcclAnswer {
    call.communicator_facts(comm).and_then(|(_, size, _)| put(out, size as i32))
}

pub fn device(call: &mut Call, comm: Comm, out: Ptr<i32>) -> NcclAnswer {
    call.communicator_facts(comm).and_then(|(.., device)| put(out, device as i32))
}
