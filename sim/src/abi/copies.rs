//! Copies and fills.

use super::pointer::Ptr;
use crate::code::{Answer, Code, require};
use crate::model::{Address, Call, ContextHandle, Source, StreamHandle, Target};
use bytemuck::Pod;
use std::sync::Arc;

/// Queues a copy between the two sides that `check_sides` gives. A copy of nothing has no sides to check.
fn copy(
    call: &mut Call,
    stream: StreamHandle,
    len: usize,
    blocking: bool,
    check_sides: impl FnOnce(&mut Call) -> Answer<(Source, Target)>,
) -> Answer {
    let stream = call.stream(stream)?;
    if len == 0 {
        return Ok(());
    }
    let (from, to) = check_sides(call)?;
    call.copy(stream, from, to, len, blocking)
}

fn upload_on(call: &mut Call, to: Address, from: Ptr<u8>, len: usize, stream: StreamHandle, blocking: bool) -> Answer {
    copy(call, stream, len, blocking, |call| {
        call.check_range(to, len, None)?;
        if call.is_pinned(from.address(), len) {
            return Ok((Source::Memory(from.address()), Target::Memory(to)));
        }
        // SAFETY: `len` is the size of the source.
        Ok((Source::Staged(Arc::new(unsafe { from.to_vec(len) }?)), Target::Memory(to)))
    })
}

fn download_on(
    call: &mut Call,
    to: Ptr<u8>,
    from: Address,
    len: usize,
    stream: StreamHandle,
    blocking: bool,
) -> Answer {
    copy(call, stream, len, blocking, |call| {
        to.check_not_null()?;
        call.check_range(from, len, None)?;
        let target = if call.is_pinned(to.address(), len) { Target::Memory } else { Target::Pageable };
        Ok((Source::Memory(from), target(to.address())))
    })
}

pub fn upload(call: &mut Call, to: Address, from: Ptr<u8>, len: usize) -> Answer {
    upload_on(call, to, from, len, StreamHandle::NULL, true)
}

pub fn upload_async(call: &mut Call, to: Address, from: Ptr<u8>, len: usize, stream: StreamHandle) -> Answer {
    upload_on(call, to, from, len, stream, false)
}

pub fn download(call: &mut Call, to: Ptr<u8>, from: Address, len: usize) -> Answer {
    download_on(call, to, from, len, StreamHandle::NULL, true)
}

pub fn download_async(call: &mut Call, to: Ptr<u8>, from: Address, len: usize, stream: StreamHandle) -> Answer {
    download_on(call, to, from, len, stream, false)
}

pub fn within(call: &mut Call, to: Address, from: Address, len: usize) -> Answer {
    within_async(call, to, from, len, StreamHandle::NULL)
}

pub fn within_async(call: &mut Call, to: Address, from: Address, len: usize, stream: StreamHandle) -> Answer {
    copy(call, stream, len, false, |call| {
        call.check_ranges(to, from, len)?;
        Ok((Source::Memory(from), Target::Memory(to)))
    })
}

pub fn peer(
    call: &mut Call,
    to: Address,
    to_context: ContextHandle,
    from: Address,
    from_context: ContextHandle,
    len: usize,
) -> Answer {
    peer_async(call, to, to_context, from, from_context, len, StreamHandle::NULL)
}

pub fn peer_async(
    call: &mut Call,
    to: Address,
    to_context: ContextHandle,
    from: Address,
    from_context: ContextHandle,
    len: usize,
    stream: StreamHandle,
) -> Answer {
    copy(call, stream, len, false, |call| {
        for (address, context) in [(to, to_context), (from, from_context)] {
            let named = call.context(context)?;
            call.check_range(address, len, Some(named))?;
        }
        Ok((Source::Memory(from), Target::Memory(to)))
    })
}

pub fn fill<T: Pod>(call: &mut Call, to: Address, value: T, count: usize) -> Answer {
    fill_async(call, to, value, count, StreamHandle::NULL)
}

pub fn fill_async<T: Pod>(call: &mut Call, to: Address, value: T, count: usize, stream: StreamHandle) -> Answer {
    let len = count.saturating_mul(size_of::<T>());
    copy(call, stream, len, false, |call| {
        require(to.is_multiple_of(size_of::<T>() as Address), Code::INVALID_VALUE)?;
        call.check_range(to, len, None)?;
        Ok((Source::Pattern(bytemuck::bytes_of(&value).to_vec()), Target::Memory(to)))
    })
}
