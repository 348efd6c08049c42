//! Memory pools, and allocating and freeing in a stream's order.

use super::location::RawLocation;
use super::pointer::Ptr;
use crate::code::{Answer, Code, require};
use crate::model::{Address, Call, KnownStream, Location, Place, PoolHandle, StreamHandle};

// `CUmemAllocationType`.
const PINNED: i32 = 1;
const MANAGED: i32 = 2;

// `CUmemAccess_flags`.
const NO_ACCESS: u32 = 0;
const READ: u32 = 1;
const READ_AND_WRITE: u32 = 3;

// `CUmemPool_attribute`. The three before these are the policies of reuse, which are `int`s.
const RELEASE_THRESHOLD: usize = 4;
const RESERVED_NOW: usize = 5;
const RESERVED_HIGHEST: usize = 6;
const USED_NOW: usize = 7;
const USED_HIGHEST: usize = 8;

/// The start of a `CUmemPoolProps`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Properties {
    allocation_type: i32,
    handle_types: i32,
    location: RawLocation,
    windows_security: usize,
    max_bytes: usize,
}

/// `CUmemAccessDesc`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Grant {
    location: RawLocation,
    flags: u32,
}

fn stream_with_pools(call: &mut Call, stream: StreamHandle) -> Answer<KnownStream> {
    let stream = call.stream(stream)?;
    require(call.config().memory_pools, Code::NOT_SUPPORTED).map(|()| stream)
}

fn allocate_in(
    call: &mut Call,
    out: Ptr<Address>,
    bytes: usize,
    pool: Option<PoolHandle>,
    stream: StreamHandle,
) -> Answer {
    let stream = stream_with_pools(call, stream)?;
    out.put(0)?;
    if bytes == 0 { Ok(()) } else { out.put(call.allocate_on_stream(stream, bytes, pool)?) }
}

pub fn allocate(call: &mut Call, out: Ptr<Address>, bytes: usize, stream: StreamHandle) -> Answer {
    allocate_in(call, out, bytes, None, stream)
}

pub fn allocate_from(
    call: &mut Call,
    out: Ptr<Address>,
    bytes: usize,
    pool: PoolHandle,
    stream: StreamHandle,
) -> Answer {
    call.pool(pool)?;
    allocate_in(call, out, bytes, Some(pool), stream)
}

pub fn free(call: &mut Call, address: Address, stream: StreamHandle) -> Answer {
    let stream = stream_with_pools(call, stream).inspect_err(|_| call.report_stranded(address))?;
    if address == 0 { Ok(()) } else { call.free_on_stream(stream, address) }
}

/// Checks where a pool is to be, and what type of memory it is to have.
fn check_place(call: &Call, location: RawLocation, allocation_type: i32) -> Answer<Place> {
    match allocation_type {
        PINNED => location.check(call).map(Place::Pinned),
        MANAGED if location.kind == 0 => Ok(Place::Managed(None)),
        MANAGED => Ok(Place::Managed(Some(location.check(call)?))),
        _ => Err(Code::INVALID_VALUE),
    }
}

pub fn create(call: &mut Call, out: Ptr<PoolHandle>, properties: Ptr<Properties>) -> Answer {
    let properties = properties.get()?;
    out.check_not_null()?;
    let place = check_place(call, properties.location, properties.allocation_type).map_err(|code| match code {
        Code::INVALID_DEVICE => Code::INVALID_VALUE,
        other => other,
    })?;
    if properties.handle_types != 0 {
        return Err(call.not_simulated("a memory pool that is shared between processes"));
    }
    out.put(call.create_pool(place, properties.max_bytes as u64)?)
}

pub fn destroy(call: &mut Call, pool: PoolHandle) -> Answer {
    call.destroy_pool(pool)
}

fn on_device(call: &Call, device: i32) -> Answer<Place> {
    Ok(Place::Pinned(Location::Device(call.device(device)?)))
}

pub fn default_of_device(call: &mut Call, out: Ptr<PoolHandle>, device: i32) -> Answer {
    out.put(call.default_pool(on_device(call, device)?)?)
}

pub fn current_of_device(call: &mut Call, out: Ptr<PoolHandle>, device: i32) -> Answer {
    out.put(call.current_pool(on_device(call, device)?)?)
}

pub fn set_current_of_device(call: &mut Call, device: i32, pool: PoolHandle) -> Answer {
    call.set_current_pool(on_device(call, device)?, pool)
}

pub fn default_at(call: &mut Call, out: Ptr<PoolHandle>, location: Ptr<RawLocation>, allocation_type: i32) -> Answer {
    let place = check_place(call, location.get()?, allocation_type)?;
    out.put(call.default_pool(place)?)
}

pub fn current_at(call: &mut Call, out: Ptr<PoolHandle>, location: Ptr<RawLocation>, allocation_type: i32) -> Answer {
    let place = check_place(call, location.get()?, allocation_type)?;
    out.put(call.current_pool(place)?)
}

pub fn set_current_at(call: &mut Call, location: Ptr<RawLocation>, allocation_type: i32, pool: PoolHandle) -> Answer {
    let place = check_place(call, location.get()?, allocation_type)?;
    call.set_current_pool(place, pool)
}

pub fn access(call: &mut Call, out: Ptr<u32>, pool: PoolHandle, location: Ptr<RawLocation>) -> Answer {
    let has_access = call.has_pool_access(pool, location.get()?.check(call)?)?;
    out.put(if has_access { READ_AND_WRITE } else { NO_ACCESS })
}

pub fn set_access(call: &mut Call, pool: PoolHandle, grants: Ptr<Grant>, count: usize) -> Answer {
    call.pool(pool)?;
    // SAFETY: `count` is the length of the array.
    for Grant { location, flags } in unsafe { grants.to_vec(count) }? {
        let Location::Device(device) = location.check(call)? else { return Err(Code::NOT_SUPPORTED) };
        require(flags != READ, Code::NOT_SUPPORTED)?;
        require(flags == NO_ACCESS || flags == READ_AND_WRITE, Code::INVALID_VALUE)?;
        call.set_pool_access(pool, device, flags == READ_AND_WRITE)?;
    }
    Ok(())
}

pub fn attribute(call: &mut Call, pool: PoolHandle, attribute: u32, out: Ptr<u64>) -> Answer {
    let pool = call.pool(pool)?;
    match attribute as usize {
        // SAFETY: `cuda.h` gives these attributes the type `int`.
        policy @ 1..RELEASE_THRESHOLD => unsafe { out.cast::<i32>() }.put(pool.reuse_policies[policy - 1].into()),
        RELEASE_THRESHOLD => out.put(pool.release_threshold),
        RESERVED_NOW => out.put(pool.usage.reserved.now),
        RESERVED_HIGHEST => out.put(pool.usage.reserved.highest),
        USED_NOW => out.put(pool.usage.used.now),
        USED_HIGHEST => out.put(pool.usage.used.highest),
        _ => Err(Code::INVALID_VALUE),
    }
}

pub fn set_attribute(call: &mut Call, pool: PoolHandle, attribute: u32, value: Ptr<u64>) -> Answer {
    let pool = call.pool(pool)?;
    match attribute as usize {
        // SAFETY: `cuda.h` gives these attributes the type `int`.
        policy @ 1..RELEASE_THRESHOLD => pool.reuse_policies[policy - 1] = unsafe { value.cast::<i32>() }.get()? != 0,
        RELEASE_THRESHOLD => pool.release_threshold = value.get()?,
        RESERVED_HIGHEST if value.get()? == 0 => pool.usage.reserved.reset_highest(),
        USED_HIGHEST if value.get()? == 0 => pool.usage.used.reset_highest(),
        _ => return Err(Code::INVALID_VALUE),
    }
    Ok(())
}

pub fn trim(call: &mut Call, pool: PoolHandle, keep: usize) -> Answer {
    call.pool(pool).map(|pool| pool.usage.trim_to(keep as u64))
}
