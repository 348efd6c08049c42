//! Contexts, and each thread's stack of them.

use crate::check::{Origin, VectorClock, ViolationKind};
use crate::code::{Answer, Code, require};
use crate::model::call::Call;
use crate::model::handle::{ContextHandle, ContextInstance};
use crate::model::objects::{Context, Object, Stream, StreamKind};
use crate::model::settings::{MAP_HOST, Settings};
use std::collections::BTreeSet;

#[derive(PartialEq)]
enum Ending {
    Destroyed,
    Reset,
}

impl Call {
    fn start_context(&mut self, handle: ContextHandle, device: usize, flags: u32) -> Answer {
        let instance = ContextInstance { handle, id: self.last_context_id + 1, device };
        self.check_no_fault()?;
        self.last_context_id = instance.id;
        let origin = Origin::here();
        let null_stream = self.objects.insert(Stream::new(instance, StreamKind::Null), origin.clone());
        let context = Context {
            instance,
            null_stream,
            settings: Settings::new(flags),
            waits_for: VectorClock::default(),
            peers: BTreeSet::new(),
            attachments: 0,
            launch_blockers: 0,
        };
        self.objects.insert_as(handle, context, origin);
        Ok(())
    }

    /// Destroys a context and what ends with it, once the device has finished its work.
    fn end_context(&mut self, handle: ContextHandle, ending: Ending) {
        let Some(context) = self.objects.get(handle).map(|context| context.instance) else { return };
        let on_device = self.queues.end_of_all(|owner| owner.device == context.device);
        self.wait_until(|model| model.queues.has_finished(&on_device));
        let own = self.queues.end_of_all(|owner| owner == context);
        self.wait_for(&own);
        // If another thread has ended it during those waits, this finds nothing more to do.
        for object in self.objects.remove_context(context) {
            self.clean_up_after(object);
        }
        self.abandon_captures(|model, capture| capture.streams().any(|stream| model.objects.get(stream).is_none()));
        for survivor in self.objects.owned_by(context) {
            if let Object::Allocation(allocation) = survivor {
                allocation.survived_a_reset |= ending == Ending::Reset;
            }
        }
    }

    pub fn retain_primary(&mut self, device: usize) -> Answer<ContextHandle> {
        let handle = self.devices[device].primary;
        if self.objects.get(handle).is_none() {
            self.start_context(handle, device, self.devices[device].primary_flags | MAP_HOST)?;
        }
        self.devices[device].retains += 1;
        Ok(handle)
    }

    pub fn release_primary(&mut self, device: usize) -> Answer {
        if self.devices[device].retains == 0 {
            let what = format!("the primary context of device {device} is not retained");
            self.violation(ViolationKind::InvalidRelease, what);
            return Err(Code::INVALID_CONTEXT);
        }
        // Another thread may retain it while we wait for the device, so the count is judged only when no work is left.
        while self.devices[device].retains == 1 {
            let moment = self.queues.end_of_all(|owner| owner.device == device);
            if self.queues.has_finished(&moment) {
                self.end_context(self.devices[device].primary, Ending::Destroyed);
                break;
            }
            self.wait_until(|model| model.queues.has_finished(&moment));
        }
        self.devices[device].retains = self.devices[device].retains.saturating_sub(1);
        Ok(())
    }

    pub fn reset_primary(&mut self, device: usize) -> Answer {
        let handle = self.devices[device].primary;
        let Some(primary) = self.instance_of(handle) else { return Ok(()) };
        let has_green = self.objects.owned_by(primary).any(|object| matches!(object, Object::Green(_)));
        require(!has_green, Code::NOT_PERMITTED)?;
        self.end_context(handle, Ending::Reset);
        Ok(())
    }

    /// The primary context's flags, and whether it is running.
    pub fn primary_state(&self, device: usize) -> (u32, bool) {
        (self.devices[device].primary_flags, self.objects.get(self.devices[device].primary).is_some())
    }

    pub fn set_primary_flags(&mut self, device: usize, flags: u32) {
        self.devices[device].primary_flags = flags;
        let primary = self.devices[device].primary;
        if let Some(context) = self.objects.get_mut(primary) {
            context.settings.set_flags(flags);
        }
    }

    pub fn settings(&mut self, context: ContextInstance) -> &mut Settings {
        &mut self.objects[context.handle].settings
    }

    /// Makes a context, and pushes it.
    pub fn create_context(&mut self, device: usize, flags: u32) -> Answer<ContextHandle> {
        let handle = ContextHandle(self.objects.new_number());
        self.start_context(handle, device, flags)?;
        self.this_thread().stack.push(handle);
        Ok(handle)
    }

    /// Destroys a context, and pops it if it is on top.
    pub fn destroy_context(&mut self, handle: ContextHandle) -> Answer {
        require(!self.is_primary(handle) && self.as_green(handle).is_none(), Code::INVALID_CONTEXT)?;
        self.context(handle)?;
        self.end_context(handle, Ending::Destroyed);
        if self.top_of_stack() == Some(handle) {
            self.pop_context();
        }
        Ok(())
    }

    pub fn attach_context(&mut self) -> Answer<ContextHandle> {
        let handle = self.current_context()?.handle;
        self.objects[handle].attachments += 1;
        Ok(handle)
    }

    /// It undoes an attachment, or else destroys the context, which must be current.
    pub fn detach_context(&mut self, handle: ContextHandle) -> Answer {
        require(self.current_context()?.handle == handle, Code::INVALID_CONTEXT)?;
        let Some(left) = self.objects[handle].attachments.checked_sub(1) else { return self.destroy_context(handle) };
        self.objects[handle].attachments = left;
        Ok(())
    }

    /// Pushing a dead context succeeds, though a destroyed one is reported.
    pub fn push_context(&mut self, handle: ContextHandle) {
        let _ = self.context(handle);
        self.this_thread().stack.push(handle);
    }

    pub fn pop_context(&mut self) -> Option<ContextHandle> {
        self.this_thread().stack.pop()
    }

    pub fn context_id(&mut self, handle: ContextHandle) -> Answer<u64> {
        let (handle, context) = self.context_or_current(handle)?;
        Ok(self.as_green(handle).map_or(context.id, |green| self.objects[green].id))
    }

    pub fn synchronize_context(&mut self, handle: ContextHandle) -> Answer {
        let (handle, context) = self.context_or_current(handle)?;
        self.check_no_fault()?;
        self.check_no_capture_in(context)?;
        let moment = self.end_of_context(handle);
        self.synchronize(&moment, context)
    }

    pub fn enable_peer_access(&mut self, context: ContextInstance, peer: ContextInstance) -> Answer {
        require(context != peer, Code::INVALID_CONTEXT)?;
        require(self.can_access_peer(context.device, peer.device), Code::PEER_ACCESS_UNSUPPORTED)?;
        require(self.objects[context.handle].peers.insert(peer.id), Code::PEER_ACCESS_ALREADY_ENABLED)
    }

    pub fn disable_peer_access(&mut self, context: ContextInstance, peer: ContextInstance) -> Answer {
        require(self.objects[context.handle].peers.remove(&peer.id), Code::PEER_ACCESS_NOT_ENABLED)
    }
}
