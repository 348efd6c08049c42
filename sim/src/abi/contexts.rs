//! Contexts, and each thread's stack of them.

use super::pointer::Ptr;
use crate::code::{Answer, Code, require};
use crate::model::{Call, ContextHandle, EventHandle};

/// Checks `CUctx_flags`. At most one of the three ways to wait may be chosen.
pub(super) fn check_flags(flags: u32) -> Answer {
    const ALL_FLAGS: u32 = 0xff;
    const WAYS_TO_WAIT: u32 = 7;
    require(flags <= ALL_FLAGS && (flags & WAYS_TO_WAIT).count_ones() <= 1, Code::INVALID_VALUE)
}

pub fn retain(call: &mut Call, out: Ptr<ContextHandle>, device: i32) -> Answer {
    out.check_not_null()?;
    out.put(call.retain_primary(call.device(device)?)?)
}

pub fn release(call: &mut Call, device: i32) -> Answer {
    call.release_primary(call.device(device)?)
}

pub fn reset(call: &mut Call, device: i32) -> Answer {
    call.reset_primary(call.device(device)?)
}

pub fn primary_state(call: &mut Call, device: i32, flags: Ptr<u32>, active: Ptr<i32>) -> Answer {
    let (primary_flags, is_active) = call.primary_state(call.device(device)?);
    flags.put(primary_flags)?;
    active.put(is_active.into())
}

pub fn set_primary_flags(call: &mut Call, device: i32, flags: u32) -> Answer {
    let device = call.device(device)?;
    check_flags(flags)?;
    call.set_primary_flags(device, flags);
    Ok(())
}

pub fn create(call: &mut Call, out: Ptr<ContextHandle>, flags: u32, device: i32) -> Answer {
    out.check_not_null()?;
    check_flags(flags)?;
    out.put(call.create_context(call.device(device)?, flags)?)
}

pub fn create_v3(call: &mut Call, out: Ptr<ContextHandle>, _: Ptr<u8>, count: i32, flags: u32, device: i32) -> Answer {
    if count != 0 {
        return Err(call.not_simulated("execution affinity"));
    }
    create(call, out, flags, device)
}

pub fn create_v4(call: &mut Call, out: Ptr<ContextHandle>, params: Ptr<[usize; 3]>, flags: u32, device: i32) -> Answer {
    if params.get().is_ok_and(|[affinities, _, graphics]| affinities != 0 || graphics != 0) {
        return Err(call.not_simulated("CUctxCreateParams"));
    }
    create(call, out, flags, device)
}

pub fn destroy(call: &mut Call, context: ContextHandle) -> Answer {
    require(context != ContextHandle::NULL, Code::INVALID_VALUE)?;
    call.destroy_context(context)
}

pub fn attach(call: &mut Call, out: Ptr<ContextHandle>, flags: u32) -> Answer {
    require(flags == 0 && !out.is_null(), Code::INVALID_VALUE)?;
    out.put(call.attach_context()?)
}

pub fn detach(call: &mut Call, context: ContextHandle) -> Answer {
    call.detach_context(context)
}

pub fn push(call: &mut Call, context: ContextHandle) -> Answer {
    require(context != ContextHandle::NULL, Code::INVALID_VALUE)?;
    call.push_context(context);
    Ok(())
}

pub fn pop(call: &mut Call, out: Ptr<ContextHandle>) -> Answer {
    out.put_unless_null(call.pop_context().ok_or(Code::INVALID_CONTEXT)?)
}

/// Replaces the top of the stack. Null only pops it.
pub fn set_current(call: &mut Call, context: ContextHandle) -> Answer {
    call.pop_context();
    if context != ContextHandle::NULL {
        call.push_context(context);
    }
    Ok(())
}

pub fn current(call: &mut Call, out: Ptr<ContextHandle>) -> Answer {
    out.put(call.top_of_stack().unwrap_or(ContextHandle::NULL))
}

pub fn id(call: &mut Call, context: ContextHandle, out: Ptr<u64>) -> Answer {
    out.put(call.context_id(context)?)
}

pub fn device(call: &mut Call, out: Ptr<i32>) -> Answer {
    device_of(call, out, ContextHandle::NULL)
}

pub fn device_of(call: &mut Call, out: Ptr<i32>, context: ContextHandle) -> Answer {
    out.put(call.context_or_current(context)?.1.device as i32)
}

/// The version of `cuCtxCreate` that brought contexts of this kind.
pub fn api_version(call: &mut Call, context: ContextHandle, out: Ptr<u32>) -> Answer {
    call.context_or_current(context)?;
    out.put(3020)
}

pub fn synchronize(call: &mut Call) -> Answer {
    call.synchronize_context(ContextHandle::NULL)
}

pub fn synchronize_given(call: &mut Call, context: ContextHandle) -> Answer {
    call.synchronize_context(context)
}

pub fn record_event(call: &mut Call, context: ContextHandle, event: EventHandle) -> Answer {
    call.record_context_event(context, event)
}

pub fn wait_for_event(call: &mut Call, context: ContextHandle, event: EventHandle) -> Answer {
    call.context_wait_for_event(context, event)
}

pub fn enable_peer_access(call: &mut Call, peer: ContextHandle, flags: u32) -> Answer {
    let context = call.working_context()?;
    require(flags == 0, Code::INVALID_VALUE)?;
    let peer = call.context(peer)?;
    call.enable_peer_access(context, peer)
}

pub fn disable_peer_access(call: &mut Call, peer: ContextHandle) -> Answer {
    let (context, peer) = (call.working_context()?, call.context(peer)?);
    call.disable_peer_access(context, peer)
}
