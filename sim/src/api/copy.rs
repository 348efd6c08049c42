//! Copies and fills.

use super::work::{Source, Target, Work};
use crate::call::Call;
use crate::code::{Answer, Code, require};
use crate::ffi::*;
use crate::state::Life;
use bytemuck::Pod;
use std::sync::Arc;

const NULL_STREAM: StreamHandle = StreamHandle(0);

impl Call {
    /// Checks a range of device memory, and that its owner is current or is `named` by the call.
    fn device_range(&mut self, address: Address, len: usize, named: Option<Life>) -> Answer {
        let Some(found) = self.memory.holding(address, len).filter(|found| !found.freed) else {
            self.violation(format_args!("the {len} bytes at {address:#x} are not inside a live allocation"));
            return Err(Code::INVALID_VALUE);
        };
        if !found.kind.is_on_device() || named == Some(found.made.owner) {
            return Ok(());
        }
        let (name, made) = (found.name(), found.made.clone());
        self.expect_owner(name, &made)
    }

    fn is_pinned(&mut self, start: Ptr<u8>, len: usize) -> bool {
        self.memory.holding(start.address(), len).is_some()
    }

    /// Queues the copy that `prepare` describes, and waits for it if `blocking` or if it must.
    fn transfer(
        &mut self,
        stream: StreamHandle,
        len: usize,
        blocking: bool,
        prepare: impl FnOnce(&mut Self) -> Answer<(Source, Target)>,
    ) -> Answer {
        let (stream, owner) = self.stream(stream)?;
        if len == 0 {
            return Ok(());
        }
        let (from, to) = prepare(self)?;
        let pageable = matches!(to, Target::Pageable(_));
        if pageable && self.capture_of(stream)?.is_some() {
            return Err(self.unsupported("capturing a copy to pageable memory"));
        }
        self.submit(stream, owner, Work::Copy { from, to, len })?;
        if blocking || pageable {
            let moment = self.queues.end_of(stream);
            self.wait_for(&moment);
            self.healthy(owner)?;
        }
        Ok(())
    }

    fn upload(&mut self, to: Address, from: Ptr<u8>, len: usize, stream: StreamHandle, blocking: bool) -> Answer {
        self.transfer(stream, len, blocking, |call| {
            call.device_range(to, len, None)?;
            if call.is_pinned(from, len) {
                return Ok((Source::Memory(from.address()), Target::Memory(to)));
            }
            // SAFETY: `len` is the size of the source.
            Ok((Source::Staged(Arc::new(unsafe { from.to_vec(len) }?)), Target::Memory(to)))
        })
    }

    fn download(&mut self, to: Ptr<u8>, from: Address, len: usize, stream: StreamHandle, blocking: bool) -> Answer {
        self.transfer(stream, len, blocking, |call| {
            to.valid()?;
            call.device_range(from, len, None)?;
            let target = if call.is_pinned(to, len) { Target::Memory } else { Target::Pageable };
            Ok((Source::Memory(from), target(to.address())))
        })
    }
}

pub fn upload(call: &mut Call, to: Address, from: Ptr<u8>, len: usize) -> Answer {
    call.upload(to, from, len, NULL_STREAM, true)
}

pub fn upload_async(call: &mut Call, to: Address, from: Ptr<u8>, len: usize, stream: StreamHandle) -> Answer {
    call.upload(to, from, len, stream, false)
}

pub fn download(call: &mut Call, to: Ptr<u8>, from: Address, len: usize) -> Answer {
    call.download(to, from, len, NULL_STREAM, true)
}

pub fn download_async(call: &mut Call, to: Ptr<u8>, from: Address, len: usize, stream: StreamHandle) -> Answer {
    call.download(to, from, len, stream, false)
}

pub fn within(call: &mut Call, to: Address, from: Address, len: usize) -> Answer {
    within_async(call, to, from, len, NULL_STREAM)
}

pub fn within_async(call: &mut Call, to: Address, from: Address, len: usize, stream: StreamHandle) -> Answer {
    call.transfer(stream, len, false, |call| {
        // With unified addresses, one side may be in any context if the other is in the current one.
        let [to_owner, from_owner] = [to, from].map(|at| call.memory.holding(at, len).map(|found| found.made.owner));
        let current = call.current().ok();
        call.device_range(to, len, to_owner.filter(|_| from_owner == current))?;
        call.device_range(from, len, from_owner.filter(|_| to_owner == current))?;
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
    peer_async(call, to, to_context, from, from_context, len, NULL_STREAM)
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
    call.transfer(stream, len, false, |call| {
        for (address, context) in [(to, to_context), (from, from_context)] {
            let named = call.context(context)?;
            call.healthy(named)?;
            call.device_range(address, len, Some(named))?;
        }
        Ok((Source::Memory(from), Target::Memory(to)))
    })
}

pub fn fill<T: Pod>(call: &mut Call, to: Address, value: T, count: usize) -> Answer {
    fill_async(call, to, value, count, NULL_STREAM)
}

pub fn fill_async<T: Pod>(call: &mut Call, to: Address, value: T, count: usize, stream: StreamHandle) -> Answer {
    let len = count.saturating_mul(size_of::<T>());
    call.transfer(stream, len, false, |call| {
        require(to.is_multiple_of(size_of::<T>() as Address), Code::INVALID_VALUE)?;
        call.device_range(to, len, None)?;
        Ok((Source::Pattern(bytemuck::bytes_of(&value).to_vec()), Target::Memory(to)))
    })
}
