//! Replaying a graph.

use crate::check::{QueueId, VectorClock, ViolationKind};
use crate::code::{Answer, Code};
use crate::model::call::Call;
use crate::model::graph::{Action, Node};
use crate::model::handle::{ContextInstance, ExecutableHandle, KnownStream};
use crate::model::objects::Recording;
use crate::model::work::Work;
use std::sync::{Arc, OnceLock};

type Branch = (QueueId, ContextInstance);

impl Call {
    /// There is nothing to upload here, but it takes its turn among the replays.
    pub fn upload(&mut self, executable: ExecutableHandle, stream: KnownStream) -> Answer {
        self.check_executable(executable)?;
        self.check_not_capturing(stream.handle)?;
        self.submit_after(stream, Work::Wait, self.objects[executable].last_replay.clone())?;
        self.objects[executable].last_replay = self.queues.end_of(stream.handle.queue());
        Ok(())
    }

    pub fn replay(&mut self, executable: ExecutableHandle, stream: KnownStream) -> Answer {
        self.check_executable(executable)?;
        self.check_not_capturing(stream.handle)?;
        self.check_null_stream_is_usable(stream)?;
        let nodes = self.objects[executable].nodes.clone();
        nodes.iter().try_for_each(|node| self.check_node(node, executable))?;
        let frees = self.account_for_replay(&nodes, self.objects[executable].options.frees_on_launch)?;
        self.submit_after(stream, Work::Wait, self.objects[executable].last_replay.clone())?;
        frees.into_iter().try_for_each(|free| self.submit(stream, free))?;
        let spare = std::mem::take(&mut self.objects[executable].branches);
        self.objects[executable].branches = self.queue_nodes(&nodes, stream, spare);
        self.objects[executable].last_replay = self.queues.end_of(stream.handle.queue());
        Ok(())
    }

    /// A graph keeps neither its contexts, its events nor its modules' variables alive. The real driver may crash where this fails.
    fn check_node(&mut self, node: &Node, executable: ExecutableHandle) -> Answer {
        if !self.is_alive(node.owner) {
            let what = format!("{} has ended, and has work in {}", node.owner, self.objects.describe(executable));
            self.violation(ViolationKind::StaleHandle, what);
            return Err(Code::CONTEXT_IS_DESTROYED);
        }
        match node.action {
            Action::RecordEvent(event) | Action::WaitForEvent(event) => self.check_exists(event),
            Action::Work(Work::Kernel(ref launch)) if launch.has_variables() => self.check_exists(launch.module),
            Action::Work(_) => Ok(()),
        }
    }

    /// Queues each node after its dependencies and nothing else, and makes the stream wait for them all.
    ///
    /// A chain of nodes in one context shares a queue, and the first chain may have the stream's own. Each other branch
    /// gets a queue of its own, so that the race check sees it as running beside the rest. It takes those from `spare`
    /// while it can, and gives the ones that it has used.
    fn queue_nodes(&mut self, nodes: &[Node], stream: KnownStream, spare: Vec<Branch>) -> Vec<Branch> {
        let own_queue = stream.handle.queue();
        let start = self.queues.end_of(own_queue);
        let (mut spare, mut branches) = (spare.into_iter(), Vec::new());
        // For each node that is queued: its end, and its queue for as long as it is the last in there.
        let mut ends: Vec<VectorClock> = Vec::new();
        let mut last_in: Vec<Option<QueueId>> = Vec::new();
        for node in nodes {
            let mut in_its_context = node.dependencies.iter().filter(|&&other| nodes[other].owner == node.owner);
            let continued = in_its_context.find_map(|&dependency| last_in[dependency].take());
            let starts_on_stream = ends.is_empty() && node.owner == stream.owner;
            let queue = continued.or(starts_on_stream.then_some(own_queue)).unwrap_or_else(|| {
                let reused = spare.next().filter(|&(_, owner)| owner == node.owner);
                let branch = reused.map_or_else(|| QueueId(self.objects.new_number()), |(queue, _)| queue);
                branches.push((branch, node.owner));
                branch
            });
            let mut waits_for = start.clone();
            node.dependencies.iter().for_each(|&dependency| waits_for.join(&ends[dependency]));
            self.queue_action(&node.action, queue, node.owner, waits_for);
            ends.push(self.queues.end_of(queue));
            last_in.push(Some(queue));
        }
        let mut end = VectorClock::default();
        branches.iter().for_each(|&(branch, _)| end.join(&self.queues.end_of(branch)));
        self.enqueue(own_queue, stream.owner, Work::Wait, end);
        branches.iter().for_each(|&(branch, _)| self.queues.close(branch));
        branches
    }

    fn queue_action(&mut self, action: &Action, queue: QueueId, owner: ContextInstance, mut waits_for: VectorClock) {
        match *action {
            Action::Work(ref work) => self.enqueue(queue, owner, work.clone(), waits_for),
            Action::RecordEvent(event) => {
                let time = Arc::new(OnceLock::new());
                self.enqueue(queue, owner, Work::Timestamp(time.clone()), waits_for);
                self.objects[event].recording = Recording::Queued(self.queues.end_of(queue), time);
            }
            Action::WaitForEvent(event) => {
                if let Recording::Queued(moment, _) = &self.objects[event].recording {
                    waits_for.join(moment);
                }
                self.enqueue(queue, owner, Work::Wait, waits_for);
            }
        }
    }
}
