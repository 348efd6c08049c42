//! Managed memory. These answers follow `cuda.h`, and have not been compared with a GPU's.

use super::location::RawLocation;
use super::pointer::Ptr;
use crate::code::{Answer, Code, require};
use crate::model::{Address, Advice, Call, Location, MemoryKind, StreamHandle};

// `CUmemAttach_flags`.
const ATTACH_GLOBAL: u32 = 1;
const ATTACH_HOST: u32 = 2;
const ATTACH_SINGLE: u32 = 4;

pub fn allocate(call: &mut Call, out: Ptr<Address>, bytes: usize, flags: u32) -> Answer {
    let context = call.working_context()?;
    require(bytes > 0 && !out.is_null() && [ATTACH_GLOBAL, ATTACH_HOST].contains(&flags), Code::INVALID_VALUE)?;
    out.put(call.allocate(context, bytes, MemoryKind::Managed, 0)?)
}

/// The devices have concurrent managed access, so what memory is attached to restricts nothing.
pub fn attach(call: &mut Call, stream: StreamHandle, address: Address, len: usize, flags: u32) -> Answer {
    let stream = call.stream(stream)?;
    let facts = call.pointer_facts(address)?;
    let is_whole = address == facts.start && (len == 0 || len == facts.len);
    let is_allowed =
        [ATTACH_GLOBAL, ATTACH_HOST].contains(&flags) || (flags == ATTACH_SINGLE && !call.is_null_stream(stream));
    require(facts.kind.is_managed() && is_whole && is_allowed, Code::INVALID_VALUE)?;
    call.submit_nothing(stream)
}

pub fn prefetch(
    call: &mut Call,
    address: Address,
    len: usize,
    to: RawLocation,
    flags: u32,
    stream: StreamHandle,
) -> Answer {
    let (stream, to) = (call.stream(stream)?, to.check_for_managed(call)?);
    require(flags == 0, Code::INVALID_VALUE)?;
    call.advice(address, len)?.iter_mut().for_each(|page| page.last_prefetch = Some(to));
    call.submit_nothing(stream)
}

pub fn prefetch_to_device(call: &mut Call, address: Address, len: usize, device: i32, stream: StreamHandle) -> Answer {
    prefetch(call, address, len, RawLocation::of_device_or_host(device), 0, stream)
}

/// `advice` is a `CUmem_advise`. Those that need no location ignore it.
pub fn advise(call: &mut Call, address: Address, len: usize, advice: i32, location: RawLocation) -> Answer {
    const SET_READ_MOSTLY: i32 = 1;
    const UNSET_READ_MOSTLY: i32 = 2;
    const SET_PREFERRED_LOCATION: i32 = 3;
    const UNSET_PREFERRED_LOCATION: i32 = 4;
    const SET_ACCESSED_BY: i32 = 5;
    const UNSET_ACCESSED_BY: i32 = 6;
    let location = location.check_for_managed(call);
    let accessor = location.and_then(|found| require(found != Location::HostNode, Code::INVALID_VALUE).map(|()| found));
    for page in call.advice(address, len)? {
        match advice {
            SET_READ_MOSTLY => page.is_read_mostly = true,
            UNSET_READ_MOSTLY => page.is_read_mostly = false,
            SET_PREFERRED_LOCATION => page.preferred = Some(location?),
            UNSET_PREFERRED_LOCATION => page.preferred = None,
            SET_ACCESSED_BY => _ = page.accessed_by.insert(accessor?),
            UNSET_ACCESSED_BY => _ = page.accessed_by.remove(&accessor?),
            _ => return Err(Code::INVALID_VALUE),
        }
    }
    Ok(())
}

pub fn advise_for_device(call: &mut Call, address: Address, len: usize, advice: i32, device: i32) -> Answer {
    advise(call, address, len, advice, RawLocation::of_device_or_host(device))
}

/// `attribute` is a `CUmem_range_attribute`.
pub fn attribute(
    call: &mut Call,
    out: Ptr<i32>,
    out_bytes: usize,
    attribute: i32,
    address: Address,
    len: usize,
) -> Answer {
    const READ_MOSTLY: i32 = 1;
    const PREFERRED_LOCATION: i32 = 2;
    const ACCESSED_BY: i32 = 3;
    const LAST_PREFETCH_LOCATION: i32 = 4;
    const PREFERRED_LOCATION_TYPE: i32 = 5;
    const PREFERRED_LOCATION_ID: i32 = 6;
    const LAST_PREFETCH_LOCATION_TYPE: i32 = 7;
    const LAST_PREFETCH_LOCATION_ID: i32 = 8;
    let advice = Advice::common_to(call.advice(address, len)?);
    if attribute == ACCESSED_BY {
        require(out_bytes > 0 && out_bytes.is_multiple_of(4), Code::INVALID_VALUE)?;
        let mut accessors = advice.accessed_by.into_iter();
        let devices = (0..out_bytes / 4).map(|_| RawLocation::of(accessors.next()).as_device_or_host());
        // SAFETY: `out_bytes` is the size of the array.
        return unsafe { out.put_all(devices) };
    }
    require(out_bytes == 4, Code::INVALID_VALUE)?;
    let (preferred, last_prefetch) = (RawLocation::of(advice.preferred), RawLocation::of(advice.last_prefetch));
    out.put(match attribute {
        READ_MOSTLY => advice.is_read_mostly.into(),
        PREFERRED_LOCATION => preferred.as_device_or_host(),
        PREFERRED_LOCATION_TYPE => preferred.kind,
        PREFERRED_LOCATION_ID => preferred.id,
        LAST_PREFETCH_LOCATION => last_prefetch.as_device_or_host(),
        LAST_PREFETCH_LOCATION_TYPE => last_prefetch.kind,
        LAST_PREFETCH_LOCATION_ID => last_prefetch.id,
        _ => return Err(Code::INVALID_VALUE),
    })
}

pub fn attributes(
    call: &mut Call,
    outs: Ptr<Ptr<i32>>,
    sizes: Ptr<usize>,
    attributes: Ptr<i32>,
    count: usize,
    address: Address,
    len: usize,
) -> Answer {
    for index in 0..count {
        // SAFETY: `count` is the length of all three arrays.
        let (out, size, wanted) = unsafe { (outs.at(index), sizes.at(index), attributes.at(index)) };
        attribute(call, out.get()?, size.get()?, wanted.get()?, address, len)?;
    }
    Ok(())
}
