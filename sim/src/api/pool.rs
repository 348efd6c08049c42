//! Memory pools on the host. The only pool on a device is the one behind `cuMemAllocAsync`.

use crate::call::Call;
use crate::code::{Answer, Code, require};
use crate::ffi::*;
use crate::memory::Kind;
use crate::report::Origin;
use crate::state::State;

const PINNED: i32 = 1;
const DEVICE: i32 = 1;
const HOST_NUMA: i32 = 3;
const RELEASE_THRESHOLD: i32 = 4;

impl State {
    pub fn has_host_pools(&self) -> bool {
        self.config.memory_pools && self.config.driver_version >= 12090
    }
}

/// Fails if `ulimit -v` leaves no room for the addresses that a pool reserves. An H100's pool found
/// room in 250 GiB, and none in 100.
pub fn reserve_addresses() -> Answer {
    #[cfg(target_os = "linux")]
    {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
        // SAFETY: `limit` is writable.
        unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) };
        require(limit.rlim_cur >> 30 >= 200, Code::OUT_OF_MEMORY)?;
    }
    Ok(())
}

impl Call {
    fn pool(&mut self, handle: PoolHandle) -> Answer {
        if self.pools.contains_key(&handle) {
            return Ok(());
        }
        self.stale("memory pool", handle.0);
        Err(Code::INVALID_VALUE)
    }
}

/// `properties` is the start of a `CUmemPoolProps`: the allocation's type, its handle types, and its location.
pub fn create(call: &mut Call, out: Ptr<PoolHandle>, properties: Ptr<[i32; 4]>) -> Answer {
    let [allocation_type, handle_types, location, _node] = properties.get()?;
    require(allocation_type == PINNED && !out.is_null(), Code::INVALID_VALUE)?;
    if location != HOST_NUMA || handle_types != 0 {
        return Err(call.unsupported("a memory pool that is shared, or is not on a NUMA node of the host"));
    }
    require(call.has_host_pools(), Code::NOT_SUPPORTED)?;
    reserve_addresses()?;
    let handle = PoolHandle(call.new_handle());
    call.pools.insert(handle, Origin::here());
    out.put(handle)
}

/// What was allocated from the pool stays valid until it is freed.
pub fn destroy(call: &mut Call, pool: PoolHandle) -> Answer {
    call.pool(pool)?;
    call.pools.remove(&pool);
    Ok(())
}

/// Each of `grants` is a `CUmemAccessDesc`: a location's type and number, and flags.
pub fn set_access(call: &mut Call, pool: PoolHandle, grants: Ptr<[i32; 3]>, count: usize) -> Answer {
    call.pool(pool)?;
    // SAFETY: `count` is the length of the array.
    for [location, device, _flags] in unsafe { grants.to_vec(count) }? {
        require(location == DEVICE, Code::INVALID_VALUE)?;
        call.device(device)?;
    }
    Ok(())
}

/// A simulated pool keeps nothing idle, so its threshold changes no answer.
pub fn set_attribute(call: &mut Call, pool: PoolHandle, attribute: i32, value: Ptr<u64>) -> Answer {
    call.pool(pool)?;
    if attribute != RELEASE_THRESHOLD {
        return Err(call.unsupported(format_args!("setting attribute {attribute} of a pool")));
    }
    value.valid()
}

pub fn trim(call: &mut Call, pool: PoolHandle, _keep: usize) -> Answer {
    call.pool(pool)
}

pub fn allocate(call: &mut Call, out: Ptr<Address>, bytes: usize, pool: PoolHandle, stream: StreamHandle) -> Answer {
    call.pool(pool)?;
    call.allocate_on_stream(out, bytes, stream, |call, made| {
        call.memory.add_host(bytes, Kind::HostPool, made).ok_or(Code::OUT_OF_MEMORY)
    })
}
