//! Graphs, and their replay.

use crate::check::{Origin, QueueId, VectorClock};
use crate::code::{Answer, Code};
use crate::model::call::{Call, KnownStream};
use crate::model::graph::Node;
use crate::model::handle::{ContextInstance, GraphHandle};
use crate::model::objects::Graph;
use crate::model::work::Work;
use std::sync::Arc;

impl Call {
    fn add_graph(&mut self, owner: ContextInstance, nodes: Arc<[Node]>) -> GraphHandle {
        self.objects.insert(Graph { owner, nodes, last_replay: VectorClock::default() }, Origin::here())
    }

    fn check_graph(&mut self, graph: GraphHandle) -> Answer {
        self.check_exists(graph).or(Err(Code::INVALID_VALUE))
    }

    pub fn graph_from_capture(&mut self, stream: KnownStream) -> Answer<GraphHandle> {
        let nodes = self.end_capture(stream)?;
        Ok(self.add_graph(stream.owner, nodes.into()))
    }

    pub fn instantiate_graph(&mut self, graph: GraphHandle) -> Answer<GraphHandle> {
        self.check_graph(graph)?;
        Ok(self.add_graph(self.objects[graph].owner, self.objects[graph].nodes.clone()))
    }

    pub fn destroy_graph(&mut self, graph: GraphHandle) -> Answer {
        self.check_graph(graph)?;
        self.objects.remove(graph);
        Ok(())
    }

    pub fn replay_graph(&mut self, graph: GraphHandle, stream: KnownStream) -> Answer {
        self.check_graph(graph)?;
        let nodes = self.objects[graph].nodes.clone();
        if let Some((_, capture)) = self.capture_of(stream.handle)? {
            capture.add_graph(stream.handle, &nodes);
            return Ok(());
        }
        self.submit_after(stream, Work::Wait, self.objects[graph].last_replay.clone())?;
        self.queue_nodes(&nodes, stream);
        self.objects[graph].last_replay = self.queues.end_of(stream.handle.queue());
        Ok(())
    }

    /// Queues each node after its dependencies and nothing else, and makes the stream wait for them all.
    ///
    /// A chain of nodes shares a queue, and the first chain has the stream's own. Each other branch gets
    /// a new queue, so that the race check sees it as running beside the rest.
    fn queue_nodes(&mut self, nodes: &[Node], stream: KnownStream) {
        let own_queue = stream.handle.queue();
        let start = self.queues.end_of(own_queue);
        let mut branches: Vec<QueueId> = Vec::new();
        // For each node that is queued: its end, and its queue for as long as it is the last in there.
        let mut ends: Vec<VectorClock> = Vec::new();
        let mut last_in: Vec<Option<QueueId>> = Vec::new();
        for node in nodes {
            let continued = node.dependencies.iter().find_map(|&dependency| last_in[dependency].take());
            let queue = continued.or(ends.is_empty().then_some(own_queue)).unwrap_or_else(|| {
                let branch = QueueId(self.objects.new_number());
                branches.push(branch);
                branch
            });
            let mut waits_for = start.clone();
            node.dependencies.iter().for_each(|&dependency| waits_for.join(&ends[dependency]));
            self.enqueue(queue, stream.owner, node.work.clone(), waits_for);
            ends.push(self.queues.end_of(queue));
            last_in.push(Some(queue));
        }
        let mut end = VectorClock::default();
        branches.iter().for_each(|&branch| end.join(&self.queues.end_of(branch)));
        self.enqueue(own_queue, stream.owner, Work::Wait, end);
        branches.into_iter().for_each(|branch| self.queues.close(branch));
    }
}
