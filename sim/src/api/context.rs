//! Contexts, and each thread's stack of them.

use crate::call::Call;
use crate::code::{Answer, Code, require};
use crate::ffi::*;
use crate::memory::Kind;
use crate::report::Made;
use crate::state::{Context, Life, Stream};

const NULL: ContextHandle = ContextHandle(0);
const ALL_FLAGS: u32 = 0xff;

impl Call {
    fn start_context(&mut self, handle: ContextHandle, device: usize) -> Answer {
        self.devices[device].fault.map_or(Ok(()), Err)?;
        self.context_ids += 1;
        let life = Life { handle, id: self.context_ids, device };
        let made = Made::here(life);
        let null_stream = StreamHandle(self.new_handle());
        self.streams.insert(null_stream, Stream { made: made.clone(), flags: 0, priority: 0, capture: None });
        let (blocking_streams, peers) = Default::default();
        self.contexts.insert(handle, Context { life, null_stream, blocking_streams, peers, launch_blockers: 0, made });
        Ok(())
    }

    /// Destroys a context and what it owns, once the device has finished its work.
    fn end_context(&mut self, handle: ContextHandle, is_reset: bool) {
        let Some(life) = self.contexts.get(&handle).map(|context| context.life) else { return };
        let on_device = self.queues.end_of_all(|owner| owner.device == life.device);
        self.wait_until(|state| state.queues.has_reached(&on_device));
        let own = self.queues.end_of_all(|owner| owner == life);
        self.wait_for(&own);
        if !self.is_alive(life) {
            return;
        }
        let state = &mut **self;
        state.contexts.remove(&handle);
        state.streams.retain(|_, stream| stream.made.owner != life);
        state.captures.retain(|origin, _| state.streams.contains_key(origin));
        state.events.retain(|_, event| event.made.owner != life);
        state.modules.retain(|_, module| module.made.owner != life);
        state.functions.retain(|_, function| state.modules.contains_key(&function.module));
        let mut gone = Vec::new();
        for allocation in state.memory.all().filter(|allocation| allocation.made.owner == life) {
            match allocation.kind {
                Kind::Pooled | Kind::HostPool => allocation.orphaned = is_reset,
                _ => gone.push(allocation.start),
            }
        }
        gone.into_iter().for_each(|start| state.deallocate(start));
    }

    fn is_primary(&self, handle: ContextHandle) -> bool {
        self.devices.iter().any(|device| device.primary == handle)
    }

    /// Resolves a context argument. Passing a destroyed context is undefined; a reset one is not.
    pub fn context(&mut self, handle: ContextHandle) -> Answer<Life> {
        require(handle != NULL, Code::INVALID_CONTEXT)?;
        if !self.contexts.contains_key(&handle) && !self.is_primary(handle) {
            self.violation(format_args!("the context {:#x} was destroyed", handle.0));
        }
        self.contexts.get(&handle).map(|context| context.life).ok_or(Code::CONTEXT_IS_DESTROYED)
    }
}

pub fn retain(call: &mut Call, out: Ptr<ContextHandle>, device: i32) -> Answer {
    out.valid()?;
    let device = call.device(device)?;
    let handle = call.devices[device].primary;
    if !call.contexts.contains_key(&handle) {
        call.start_context(handle, device)?;
    }
    call.devices[device].retains += 1;
    out.put(handle)
}

pub fn release(call: &mut Call, device: i32) -> Answer {
    let device = call.device(device)?;
    if call.devices[device].retains == 0 {
        call.violation(format_args!("the primary context of device {device} is not retained"));
        return Err(Code::INVALID_CONTEXT);
    }
    // The lock is given up while work drains, so the count is judged only when none is left.
    while call.devices[device].retains == 1 {
        let moment = call.queues.end_of_all(|owner| owner.device == device);
        if call.queues.has_reached(&moment) {
            let primary = call.devices[device].primary;
            call.end_context(primary, false);
            break;
        }
        call.wait_until(|state| state.queues.has_reached(&moment));
    }
    call.devices[device].retains = call.devices[device].retains.saturating_sub(1);
    Ok(())
}

pub fn reset(call: &mut Call, device: i32) -> Answer {
    let primary = call.devices[call.device(device)?].primary;
    call.end_context(primary, true);
    Ok(())
}

pub fn primary_state(call: &mut Call, device: i32, flags: Ptr<u32>, active: Ptr<i32>) -> Answer {
    let device = &call.devices[call.device(device)?];
    flags.put(device.primary_flags)?;
    active.put(call.contexts.contains_key(&device.primary).into())
}

/// The flags choose how a thread waits and the like, which changes no answer here.
pub fn set_primary_flags(call: &mut Call, device: i32, flags: u32) -> Answer {
    let device = call.device(device)?;
    require(flags <= ALL_FLAGS, Code::INVALID_VALUE)?;
    call.devices[device].primary_flags = flags;
    Ok(())
}

pub fn create(call: &mut Call, out: Ptr<ContextHandle>, flags: u32, device: i32) -> Answer {
    require(!out.is_null() && flags <= ALL_FLAGS, Code::INVALID_VALUE)?;
    let device = call.device(device)?;
    let handle = ContextHandle(call.new_handle());
    call.start_context(handle, device)?;
    call.this_thread().stack.push(handle);
    out.put(handle)
}

pub fn create_v3(call: &mut Call, out: Ptr<ContextHandle>, _: Ptr<u8>, count: i32, flags: u32, device: i32) -> Answer {
    if count != 0 {
        return Err(call.unsupported("execution affinity"));
    }
    create(call, out, flags, device)
}

pub fn create_v4(call: &mut Call, out: Ptr<ContextHandle>, params: Ptr<[usize; 3]>, flags: u32, device: i32) -> Answer {
    if params.get().is_ok_and(|[affinities, _, graphics]| affinities != 0 || graphics != 0) {
        return Err(call.unsupported("CUctxCreateParams"));
    }
    create(call, out, flags, device)
}

pub fn destroy(call: &mut Call, handle: ContextHandle) -> Answer {
    require(handle != NULL, Code::INVALID_VALUE)?;
    require(!call.is_primary(handle), Code::INVALID_CONTEXT)?;
    call.context(handle)?;
    call.end_context(handle, false);
    if call.top() == Some(handle) {
        call.this_thread().stack.pop();
    }
    Ok(())
}

pub fn push(call: &mut Call, handle: ContextHandle) -> Answer {
    require(handle != NULL, Code::INVALID_VALUE)?;
    let _ = call.context(handle); // pushing a dead context succeeds
    call.this_thread().stack.push(handle);
    Ok(())
}

pub fn pop(call: &mut Call, out: Ptr<ContextHandle>) -> Answer {
    let popped = call.this_thread().stack.pop().ok_or(Code::INVALID_CONTEXT)?;
    if out.is_null() { Ok(()) } else { out.put(popped) }
}

pub fn set_current(call: &mut Call, handle: ContextHandle) -> Answer {
    call.this_thread().stack.pop();
    if handle == NULL { Ok(()) } else { push(call, handle) }
}

pub fn current(call: &mut Call, out: Ptr<ContextHandle>) -> Answer {
    out.put(call.top().unwrap_or(NULL))
}

pub fn id(call: &mut Call, handle: ContextHandle, out: Ptr<u64>) -> Answer {
    let life = if handle == NULL { call.current() } else { call.context(handle) };
    out.put(life?.id)
}

pub fn device(call: &mut Call, out: Ptr<i32>) -> Answer {
    out.put(call.current()?.device as i32)
}

pub fn synchronize(call: &mut Call) -> Answer {
    let life = call.working()?;
    call.refuse_captures_in(life)?;
    let moment = call.queues.end_of_all(|owner| owner == life);
    call.wait_for(&moment);
    call.healthy(life)
}

pub fn enable_peer_access(call: &mut Call, peer: ContextHandle, flags: u32) -> Answer {
    let life = call.working()?;
    require(flags == 0, Code::INVALID_VALUE)?;
    let peer = call.context(peer)?;
    require(peer.device != life.device && call.config.peer_access, Code::PEER_ACCESS_UNSUPPORTED)?;
    let is_new = call.contexts.get_mut(&life.handle).is_some_and(|context| context.peers.insert(peer.id));
    require(is_new, Code::PEER_ACCESS_ALREADY_ENABLED)
}
