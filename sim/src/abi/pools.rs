//! Stream-ordered allocation: from a device's one pool, and from pools on the host.

use super::pointer::Ptr;
use crate::code::{Answer, Code, require};
use crate::model::{Address, Call, KnownStream, MemoryKind, PoolHandle, StreamHandle};

const PINNED: i32 = 1;
const DEVICE: i32 = 1;
const HOST_NUMA: i32 = 3;
const RELEASE_THRESHOLD: i32 = 4;

fn stream_with_pools(call: &mut Call, stream: StreamHandle) -> Answer<KnownStream> {
    let stream = call.stream(stream)?;
    require(call.config().memory_pools, Code::NOT_SUPPORTED).map(|()| stream)
}

fn allocate_as(call: &mut Call, out: Ptr<Address>, bytes: usize, stream: StreamHandle, kind: MemoryKind) -> Answer {
    let stream = stream_with_pools(call, stream)?;
    out.put(0)?;
    if bytes == 0 { Ok(()) } else { out.put(call.allocate_on_stream(stream, bytes, kind)?) }
}

pub fn allocate(call: &mut Call, out: Ptr<Address>, bytes: usize, stream: StreamHandle) -> Answer {
    allocate_as(call, out, bytes, stream, MemoryKind::DevicePool)
}

pub fn allocate_from(
    call: &mut Call,
    out: Ptr<Address>,
    bytes: usize,
    pool: PoolHandle,
    stream: StreamHandle,
) -> Answer {
    call.check_pool(pool)?;
    allocate_as(call, out, bytes, stream, MemoryKind::HostPool)
}

pub fn free(call: &mut Call, address: Address, stream: StreamHandle) -> Answer {
    let stream = stream_with_pools(call, stream)?;
    if address == 0 { Ok(()) } else { call.free_on_stream(stream, address) }
}

/// `properties` is the start of a `CUmemPoolProps`: the allocation's type, its handle types, and its location.
pub fn create(call: &mut Call, out: Ptr<PoolHandle>, properties: Ptr<[i32; 4]>) -> Answer {
    let [allocation_type, handle_types, location, _node] = properties.get()?;
    require(allocation_type == PINNED && !out.is_null(), Code::INVALID_VALUE)?;
    if location != HOST_NUMA || handle_types != 0 {
        return Err(call.not_simulated("a memory pool that is shared, or is not on a NUMA node of the host"));
    }
    out.put(call.create_host_pool()?)
}

pub fn destroy(call: &mut Call, pool: PoolHandle) -> Answer {
    call.destroy_pool(pool)
}

/// Each of `grants` is a `CUmemAccessDesc`: a location's type and number, and flags.
pub fn set_access(call: &mut Call, pool: PoolHandle, grants: Ptr<[i32; 3]>, count: usize) -> Answer {
    call.check_pool(pool)?;
    // SAFETY: `count` is the length of the array.
    for [location, device, _flags] in unsafe { grants.to_vec(count) }? {
        require(location == DEVICE, Code::INVALID_VALUE)?;
        call.device(device)?;
    }
    Ok(())
}

/// A simulated pool keeps nothing idle, so its threshold changes no answer.
pub fn set_attribute(call: &mut Call, pool: PoolHandle, attribute: i32, value: Ptr<u64>) -> Answer {
    call.check_pool(pool)?;
    if attribute != RELEASE_THRESHOLD {
        return Err(call.not_simulated(format_args!("setting attribute {attribute} of a pool")));
    }
    value.check_not_null()
}

pub fn trim(call: &mut Call, pool: PoolHandle, _keep: usize) -> Answer {
    call.check_pool(pool)
}
