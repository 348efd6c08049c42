//! How work gets onto a stream.

use crate::check::VectorClock;
use crate::code::Answer;
use crate::model::call::Call;
use crate::model::graph::Action;
use crate::model::handle::{ContextHandle, ContextInstance, GreenHandle, KnownStream};
use crate::model::work::Work;

impl Call {
    /// Gives work to a stream, or to the capture that the stream takes part in.
    pub(super) fn submit(&mut self, stream: KnownStream, work: Work) -> Answer {
        match self.capture_of(stream.handle)? {
            Some(_) => self.add_node(stream, Action::Work(work)),
            None => self.submit_after(stream, work, VectorClock::default()),
        }
    }

    /// Queues work behind `waits_for`, and behind whatever the null stream's rules add.
    pub(super) fn submit_after(&mut self, stream: KnownStream, work: Work, mut waits_for: VectorClock) -> Answer {
        self.check_null_stream_is_usable(stream)?;
        waits_for.join(&self.implicit_order(stream));
        self.add_context_waits(&mut waits_for, stream.owner, stream.green);
        self.enqueue(stream.handle.queue(), stream.owner, work, waits_for);
        Ok(())
    }

    /// Adds to a moment what all later work of a context, or of a green context in it, has to come after.
    pub(super) fn add_context_waits(
        &self,
        moment: &mut VectorClock,
        owner: ContextInstance,
        green: Option<GreenHandle>,
    ) {
        moment.join(&self.objects[owner.handle].waits_for);
        if let Some(green) = green {
            moment.join(&self.objects[green].waits_for);
        }
    }

    /// Makes all later work of a context, on every stream, come after a moment.
    pub(super) fn order_context_after(&mut self, context: ContextHandle, moment: &VectorClock) {
        let model = &mut **self;
        let waits_for = match model.as_green(context) {
            Some(green) => &mut model.objects[green].waits_for,
            None => &mut model.objects[context].waits_for,
        };
        waits_for.join(moment);
        waits_for.retain(|queue, serial| !model.queues.was_seen(queue, serial));
    }

    /// The null stream waits for its context's blocking streams, and they wait for it.
    pub(super) fn implicit_order(&self, stream: KnownStream) -> VectorClock {
        let mut moment = VectorClock::default();
        for other in &self.objects[stream.handle].takes_turns_with {
            moment.join(&self.queues.end_of(other.queue()));
        }
        moment
    }
}
