//! Green contexts, and the multiprocessors that they are made from.

use crate::check::{Origin, VectorClock};
use crate::code::{Answer, Code, require};
use crate::model::call::Call;
use crate::model::handle::{DescriptorHandle, GreenHandle};
use crate::model::objects::{Descriptor, Green, Stream, StreamKind};
use std::collections::BTreeSet;
use std::ops::Range;

impl Call {
    pub fn describe_multiprocessors(&mut self, device: usize, multiprocessors: Range<u32>) -> DescriptorHandle {
        self.objects.insert(Descriptor { device, multiprocessors }, Origin::here())
    }

    /// A green context retains the primary one for as long as it exists.
    pub fn create_green(&mut self, descriptor: DescriptorHandle, device: usize) -> Answer<GreenHandle> {
        let described = self.objects.get(descriptor).ok_or(Code::INVALID_VALUE)?;
        require(described.device == device, Code::INVALID_DEVICE)?;
        let multiprocessors = described.multiprocessors.clone();
        let primary = self.retain_primary(device)?;
        let (owner, origin) = (self.objects[primary].instance, Origin::here());
        let handle = GreenHandle(self.objects.new_number());
        let null_stream = Stream { green: Some(handle), ..Stream::new(owner, StreamKind::Null) };
        let null_stream = self.objects.insert(null_stream, origin.clone());
        self.last_context_id += 1;
        let green = Green {
            owner,
            id: self.last_context_id,
            multiprocessors,
            null_stream,
            streams: BTreeSet::from([null_stream]),
            waits_for: VectorClock::default(),
        };
        self.objects.insert_as(handle, green, origin);
        Ok(handle)
    }

    /// Checks a green context, and gives its device.
    pub fn check_green(&mut self, green: GreenHandle) -> Answer<usize> {
        let owner = self.context(green.as_context())?;
        require(self.objects.get(green).is_some(), Code::INVALID_CONTEXT).map(|()| owner.device)
    }

    /// Its work runs on. The streams that the program has not destroyed can never be, as `cuda.h` warns.
    pub fn destroy_green(&mut self, green: GreenHandle) -> Answer {
        let device = self.check_green(green)?;
        let null_stream = self.objects[green].null_stream;
        self.remove_stream(null_stream);
        self.objects.remove(green);
        if self.top_of_stack() == Some(green.as_context()) {
            self.pop_context();
        }
        self.release_primary(device)
    }
}
