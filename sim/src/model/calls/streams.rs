//! Streams, and host callbacks on them.

use crate::check::{VectorClock, ViolationKind};
use crate::code::Answer;
use crate::model::call::Call;
use crate::model::foreign::Foreign;
use crate::model::handle::{GreenHandle, KnownStream, StreamHandle, UserData};
use crate::model::objects::{Stream, StreamKind};
use crate::model::work::Work;
use std::ops::RangeInclusive;
use std::sync::Arc;

/// From the greatest priority to the least.
pub(crate) const PRIORITIES: RangeInclusive<i32> = -5..=0;

impl Call {
    /// Makes a stream in the current context. `flags` is 0 for a blocking one, which takes turns with the null stream.
    pub fn create_stream(&mut self, flags: u32, priority: i32) -> Answer<StreamHandle> {
        let null_stream = self.current_null_stream()?;
        Ok(self.create_stream_beside(null_stream, flags, priority))
    }

    pub fn create_green_stream(&mut self, green: GreenHandle, flags: u32, priority: i32) -> StreamHandle {
        self.create_stream_beside(self.objects[green].null_stream, flags, priority)
    }

    fn create_stream_beside(&mut self, null_stream: StreamHandle, flags: u32, priority: i32) -> StreamHandle {
        let Stream { owner, green, .. } = self.objects[null_stream];
        let priority = priority.clamp(*PRIORITIES.start(), *PRIORITIES.end());
        let stream = Stream { green, flags, priority, ..Stream::new(owner, StreamKind::Created) };
        self.add_stream(stream, (flags == 0).then_some(null_stream))
    }

    pub fn destroy_stream(&mut self, stream: KnownStream) {
        if self.captures.values().any(|capture| capture.first_stream == stream.handle) {
            self.violation(ViolationKind::Capture, "the stream is capturing");
            self.abandon_captures(|_, capture| capture.first_stream == stream.handle);
        }
        self.remove_stream(stream.handle);
    }

    pub fn stream_flags(&self, stream: KnownStream) -> u32 {
        self.objects[stream.handle].flags
    }

    pub fn stream_priority(&self, stream: KnownStream) -> i32 {
        self.objects[stream.handle].priority
    }

    /// The moment that a query or a synchronize asks about.
    fn end_of_stream(&mut self, stream: KnownStream) -> Answer<VectorClock> {
        self.check_not_capturing(stream.handle)?;
        self.check_null_stream_is_usable(stream)?;
        self.check_potentially_unsafe()?;
        let mut moment = self.queues.end_of(stream.handle.queue());
        if self.objects[stream.handle].kind == StreamKind::Null {
            moment.join(&self.implicit_order(stream));
        }
        Ok(moment)
    }

    pub fn query_stream(&mut self, stream: KnownStream) -> Answer {
        let moment = self.end_of_stream(stream)?;
        self.query(&moment)
    }

    pub fn synchronize_stream(&mut self, stream: KnownStream) -> Answer {
        let moment = self.end_of_stream(stream)?;
        self.synchronize(&moment, stream.owner)
    }

    /// `as_given` is the handle that the program passed, which the callback gets back.
    pub fn add_callback(
        &mut self,
        stream: KnownStream,
        as_given: StreamHandle,
        callback: unsafe extern "C" fn(StreamHandle, i32, UserData),
        data: UserData,
    ) -> Answer {
        self.check_not_capturing(stream.handle)?;
        self.submit(stream, Work::Callback(callback, as_given, data))
    }

    pub fn launch_host_function(
        &mut self,
        stream: KnownStream,
        function: unsafe extern "C" fn(UserData),
        data: UserData,
    ) -> Answer {
        self.submit(stream, Work::HostFunction(function, data))
    }

    pub fn submit_foreign(&mut self, stream: KnownStream, mut work: Foreign) -> Answer {
        work.is_captured = self.capture_of(stream.handle)?.is_some();
        self.submit(stream, Work::Foreign(Arc::new(work)))
    }

    /// For work that changes nothing here, but that takes its turn like any other.
    pub fn submit_nothing(&mut self, stream: KnownStream) -> Answer {
        self.check_not_capturing(stream.handle)?;
        self.submit(stream, Work::Wait)
    }

    pub fn is_null_stream(&self, stream: KnownStream) -> bool {
        self.objects[stream.handle].kind == StreamKind::Null
    }
}
