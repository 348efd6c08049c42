//! Contexts, and each thread's stack of them.

use super::pointer::Ptr;
use crate::code::{Answer, Code, require};
use crate::model::{Call, ContextHandle};

const ALL_FLAGS: u32 = 0xff;

pub fn retain(call: &mut Call, out: Ptr<ContextHandle>, device: i32) -> Answer {
    out.check_not_null()?;
    out.put(call.retain_primary(call.device(device)?)?)
}

pub fn release(call: &mut Call, device: i32) -> Answer {
    call.release_primary(call.device(device)?)
}

pub fn reset(call: &mut Call, device: i32) -> Answer {
    call.reset_primary(call.device(device)?);
    Ok(())
}

pub fn primary_state(call: &mut Call, device: i32, flags: Ptr<u32>, active: Ptr<i32>) -> Answer {
    let (primary_flags, is_active) = call.primary_state(call.device(device)?);
    flags.put(primary_flags)?;
    active.put(is_active.into())
}

pub fn set_primary_flags(call: &mut Call, device: i32, flags: u32) -> Answer {
    let device = call.device(device)?;
    require(flags <= ALL_FLAGS, Code::INVALID_VALUE)?;
    call.set_primary_flags(device, flags);
    Ok(())
}

pub fn create(call: &mut Call, out: Ptr<ContextHandle>, flags: u32, device: i32) -> Answer {
    require(!out.is_null() && flags <= ALL_FLAGS, Code::INVALID_VALUE)?;
    out.put(call.create_context(call.device(device)?)?)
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
    let instance = if context == ContextHandle::NULL { call.current_context() } else { call.context(context) };
    out.put(instance?.id)
}

pub fn device(call: &mut Call, out: Ptr<i32>) -> Answer {
    out.put(call.current_context()?.device as i32)
}

pub fn synchronize(call: &mut Call) -> Answer {
    call.synchronize_context(call.working_context()?)
}

pub fn enable_peer_access(call: &mut Call, peer: ContextHandle, flags: u32) -> Answer {
    let context = call.working_context()?;
    require(flags == 0, Code::INVALID_VALUE)?;
    let peer = call.context(peer)?;
    call.enable_peer_access(context, peer)
}
