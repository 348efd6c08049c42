//! Questions about an address.

use super::pointer::Ptr;
use crate::code::{Answer, Code, require};
use crate::model::{Address, Call, MemoryKind, PointerFacts};

// `CUpointer_attribute`.
const CONTEXT: i32 = 1;
const MEMORY_TYPE: i32 = 2;
const DEVICE_POINTER: i32 = 3;
const HOST_POINTER: i32 = 4;
const P2P_TOKENS: i32 = 5;
const SYNC_MEMOPS: i32 = 6;
const BUFFER_ID: i32 = 7;
const IS_MANAGED: i32 = 8;
const DEVICE_ORDINAL: i32 = 9;
const IS_IPC_CAPABLE: i32 = 10;
const RANGE_START: i32 = 11;
const RANGE_SIZE: i32 = 12;
const IS_MAPPED: i32 = 13;
const HANDLE_TYPES: i32 = 14;
const IS_RDMA_CAPABLE: i32 = 15;
const ACCESS_FLAGS: i32 = 16;
const POOL: i32 = 17;
const MAPPING_SIZE: i32 = 18;
const MAPPING_START: i32 = 19;
const BLOCK_ID: i32 = 20;
const CAN_DECOMPRESS: i32 = 21;

// `CUmemorytype`.
const HOST: u64 = 1;
const DEVICE: u64 = 2;

/// An attribute's value, or `None` if such memory has none. Each allocation is a mapping of its own.
fn value(facts: &PointerFacts, address: Address, attribute: i32) -> Option<u64> {
    const READ_AND_WRITE: u64 = 3;
    Some(match attribute {
        CONTEXT => facts.context.0 as u64,
        MEMORY_TYPE if facts.kind.is_on_device() || facts.kind.is_managed() => DEVICE,
        MEMORY_TYPE => HOST,
        DEVICE_POINTER if facts.is_reachable => address,
        HOST_POINTER if !facts.kind.is_on_device() => address,
        SYNC_MEMOPS => (facts.is_synchronous || facts.kind.is_managed()).into(),
        BUFFER_ID | BLOCK_ID => facts.id,
        IS_MANAGED => facts.kind.is_managed().into(),
        DEVICE_ORDINAL => facts.device as u64,
        RANGE_START if facts.kind == MemoryKind::HostPool => 0,
        RANGE_START | MAPPING_START => facts.start,
        RANGE_SIZE | MAPPING_SIZE => facts.len as u64,
        IS_MAPPED => 1,
        ACCESS_FLAGS if facts.is_reachable => READ_AND_WRITE,
        POOL => facts.pool.map_or(0, |pool| pool.0 as u64),
        // No feature that these announce is simulated.
        ACCESS_FLAGS | IS_IPC_CAPABLE | HANDLE_TYPES | IS_RDMA_CAPABLE | CAN_DECOMPRESS => 0,
        _ => return None,
    })
}

fn put_value(out: Ptr<u64>, attribute: i32, value: u64) -> Answer {
    match attribute {
        CONTEXT | DEVICE_POINTER | HOST_POINTER | BUFFER_ID | RANGE_START | RANGE_SIZE | HANDLE_TYPES | POOL
        | MAPPING_SIZE | MAPPING_START | BLOCK_ID => out.put(value),
        MEMORY_TYPE | SYNC_MEMOPS | IS_MANAGED | DEVICE_ORDINAL | IS_IPC_CAPABLE | IS_MAPPED | IS_RDMA_CAPABLE
        | ACCESS_FLAGS | CAN_DECOMPRESS => {
            // SAFETY: for these attributes, the caller passes a value of four bytes.
            unsafe { out.cast::<u32>() }.put(value as u32)
        }
        _ => Err(Code::INVALID_VALUE),
    }
}

pub fn attribute(call: &mut Call, out: Ptr<u64>, attribute: i32, address: Address) -> Answer {
    let facts = call.pointer_facts(address)?;
    if attribute == P2P_TOKENS && facts.kind.is_on_device() {
        // SAFETY: for this attribute, the caller passes a struct with tokens of eight and of four bytes.
        unsafe { out.cast::<[u32; 3]>() }.put([0; 3])?;
        // `cuda.h` gives the question this side effect.
        return call.set_synchronous(address, true);
    }
    put_value(out, attribute, value(&facts, address, attribute).ok_or(Code::INVALID_VALUE)?)
}

/// Unlike the call for one attribute, it takes any address.
pub fn attributes(call: &mut Call, count: u32, attributes: Ptr<i32>, outs: Ptr<Ptr<u64>>, address: Address) -> Answer {
    const INVALID_DEVICE: i64 = -2;
    require(count > 0, Code::INVALID_VALUE)?;
    // SAFETY: `count` is the length of both arrays.
    let (attributes, outs) = unsafe { (attributes.to_vec(count as usize)?, outs.to_vec(count as usize)?) };
    let facts = call.pointer_facts(address).ok();
    for (attribute, out) in attributes.into_iter().zip(outs) {
        let default = match attribute {
            DEVICE_ORDINAL => INVALID_DEVICE as u64,
            HOST_POINTER if facts.is_none() => address,
            RANGE_START | RANGE_SIZE if facts.is_none() => continue,
            _ => 0,
        };
        put_value(
            out,
            attribute,
            facts.as_ref().and_then(|facts| value(facts, address, attribute)).unwrap_or(default),
        )?;
    }
    Ok(())
}

pub fn set_attribute(call: &mut Call, value: Ptr<u32>, attribute: i32, address: Address) -> Answer {
    require(attribute == SYNC_MEMOPS, Code::INVALID_VALUE)?;
    call.set_synchronous(address, value.get()? != 0)
}

pub fn range(call: &mut Call, start: Ptr<Address>, len: Ptr<usize>, address: Address) -> Answer {
    call.current_context()?;
    let facts = call.pointer_facts(address).or(Err(Code::NOT_FOUND))?;
    start.put_unless_null(facts.start)?;
    len.put_unless_null(facts.len)
}

fn pinned(call: &Call, address: Ptr<u8>) -> Answer<PointerFacts> {
    call.current_context()?;
    let facts = call.pointer_facts(address.address())?;
    require(!facts.kind.is_on_device(), Code::INVALID_VALUE).map(|()| facts)
}

/// Pinned memory is always mapped, at the address that it has on the host.
pub fn mapped_address(call: &mut Call, out: Ptr<Address>, address: Ptr<u8>, flags: u32) -> Answer {
    pinned(call, address)?;
    require(flags == 0, Code::INVALID_VALUE)?;
    out.put(address.address())
}

pub fn host_flags(call: &mut Call, out: Ptr<u32>, address: Ptr<u8>) -> Answer {
    const MAPPED: u32 = 2;
    let facts = pinned(call, address)?;
    require(matches!(facts.kind, MemoryKind::Host | MemoryKind::Registered), Code::INVALID_VALUE)?;
    out.put(facts.flags | MAPPED)
}
