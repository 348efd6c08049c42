//! Events.

use crate::check::{Origin, QueueId, VectorClock};
use crate::code::{Answer, Code, require};
use crate::model::call::{Call, Elsewhere};
use crate::model::graph::Action;
use crate::model::handle::{ContextHandle, ContextInstance, EventHandle, KnownStream};
use crate::model::objects::{Event, Recording};
use crate::model::work::Work;
use std::sync::{Arc, OnceLock};

impl Call {
    pub fn create_event(&mut self, owner: ContextInstance, is_timed: bool) -> EventHandle {
        self.objects.insert(Event { owner, is_timed, recording: Recording::Never }, Origin::here())
    }

    pub fn destroy_event(&mut self, event: EventHandle) -> Answer {
        self.check_use(event, Elsewhere::Legal)?;
        self.objects.remove(event);
        Ok(())
    }

    fn check_recordable(&mut self, event: EventHandle, stream: KnownStream) -> Answer {
        self.check_use(event, Elsewhere::Legal)?;
        require(self.objects[event].owner == stream.owner, Code::INVALID_HANDLE)
    }

    pub fn record_event(&mut self, event: EventHandle, stream: KnownStream) -> Answer {
        self.check_recordable(event, stream)?;
        self.objects[event].recording = match self.capture_of(stream.handle)? {
            Some((id, capture)) => Recording::Captured(id, capture.frontier(stream.handle)),
            None => {
                let time = Arc::new(OnceLock::new());
                self.submit(stream, Work::Timestamp(time.clone()))?;
                Recording::Queued(self.queues.end_of(stream.handle.queue()), time)
            }
        };
        Ok(())
    }

    /// The event may belong to any context.
    pub fn wait_for_event(&mut self, stream: KnownStream, event: EventHandle) -> Answer {
        self.check_exists(event)?;
        match self.objects[event].recording.clone() {
            Recording::Never => Ok(()),
            Recording::Captured(id, frontier) => self.join_capture(stream.handle, id, &frontier),
            Recording::Queued(moment, _) => {
                // A graph cannot depend on work outside it.
                if let Some((_, capture)) = self.capture_of(stream.handle)? {
                    capture.is_ruined = true;
                    return Err(Code::STREAM_CAPTURE_ISOLATION);
                }
                if self.config.ignore_waits { Ok(()) } else { self.submit_after(stream, Work::Wait, moment) }
            }
        }
    }

    /// Captures a node that records an event at each replay, for work outside the graph.
    pub fn record_event_in_graph(&mut self, event: EventHandle, stream: KnownStream) -> Answer {
        self.check_recordable(event, stream)?;
        self.add_node(stream, Action::RecordEvent(event))
    }

    /// Captures a node that waits for what an event stands for at each replay.
    pub fn wait_for_event_in_graph(&mut self, stream: KnownStream, event: EventHandle) -> Answer {
        self.check_exists(event)?;
        self.add_node(stream, Action::WaitForEvent(event))
    }

    /// Makes an event stand for all the work that a context has, on every stream.
    pub fn record_context_event(&mut self, handle: ContextHandle, event: EventHandle) -> Answer {
        let context = self.context(handle)?;
        self.check_exists(event)?;
        require(self.objects[event].owner == context, Code::INVALID_HANDLE)?;
        self.check_no_capture_in(context)?;
        // The time is taken in a queue of its own, so that no stream has to wait for the others.
        let (queue, time) = (QueueId(self.objects.new_number()), Arc::new(OnceLock::new()));
        let mut all_work = self.end_of_context(handle);
        self.add_context_waits(&mut all_work, context, self.as_green(handle));
        self.enqueue(queue, context, Work::Timestamp(time.clone()), all_work);
        self.objects[event].recording = Recording::Queued(self.queues.end_of(queue), time);
        self.queues.close(queue);
        Ok(())
    }

    pub fn context_wait_for_event(&mut self, handle: ContextHandle, event: EventHandle) -> Answer {
        let context = self.context(handle)?;
        self.check_exists(event)?;
        self.check_no_capture_in(context)?;
        match self.objects[event].recording.clone() {
            Recording::Never => {}
            Recording::Queued(moment, _) => self.order_context_after(handle, &moment),
            Recording::Captured(id, _) => {
                self.ruin(Code::STREAM_CAPTURE_UNSUPPORTED, |found, _| found == id)?;
                return Err(Code::INVALID_VALUE);
            }
        }
        Ok(())
    }

    /// The moment that a query or a synchronize asks about.
    fn moment_of(&mut self, event: EventHandle) -> Answer<VectorClock> {
        self.check_use(event, Elsewhere::Legal)?;
        let moment = match self.objects[event].recording.clone() {
            Recording::Never => VectorClock::default(),
            Recording::Queued(moment, _) => moment,
            // Asking ruins the capture. Once that has ended, the event is unusable until it is recorded again.
            Recording::Captured(id, _) => {
                self.ruin(Code::CAPTURED_EVENT, |found, _| found == id)?;
                return Err(Code::INVALID_VALUE);
            }
        };
        self.check_potentially_unsafe().map(|()| moment)
    }

    pub fn query_event(&mut self, event: EventHandle) -> Answer {
        let moment = self.moment_of(event)?;
        self.query(&moment)
    }

    pub fn synchronize_event(&mut self, event: EventHandle) -> Answer {
        let moment = self.moment_of(event)?;
        let owner = self.objects[event].owner;
        self.synchronize(&moment, owner)
    }

    /// Negative if `start` is the later one.
    pub fn elapsed_milliseconds(&mut self, start: EventHandle, end: EventHandle) -> Answer<f32> {
        self.check_use(start, Elsewhere::Legal)?;
        self.check_use(end, Elsewhere::Legal)?;
        let (start, end) = (&self.objects[start], &self.objects[end]);
        require(start.is_timed && end.is_timed && start.owner == end.owner, Code::INVALID_HANDLE)?;
        let (Recording::Queued(mut moment, start), Recording::Queued(later, end)) =
            (start.recording.clone(), end.recording.clone())
        else {
            return Err(Code::INVALID_HANDLE);
        };
        let (&start, &end) = start.get().zip(end.get()).ok_or(Code::NOT_READY)?;
        // An answer proves that both have passed, as a query's does.
        moment.join(&later);
        self.queues.mark_seen(&moment);
        Ok(1e3 * if start <= end { (end - start).as_secs_f32() } else { -(start - end).as_secs_f32() })
    }
}
