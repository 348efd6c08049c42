//! Graphs of work, and the captures that build them.
//!
//! During a capture, each stream that takes part has a *frontier*: the nodes that its next work will
//! depend on. Work adds a node, which becomes the whole frontier. An event stands for a frontier, and
//! waiting for it adds that frontier to the waiter's. So a fork and a join give a diamond:
//!
//! ```text
//! A: fill x; record e            node 0             A: {0}
//! B: wait for e; kernel k        node 1 after 0     B: {1}
//! A: kernel m                    node 2 after 0     A: {2}
//! B: record f.  A: wait for f                       A: {1, 2}
//! ```
//!
//! Nothing orders nodes 1 and 2, so they race if they conflict.

use super::handle::{ContextInstance, StreamHandle};
use super::work::Work;
use crate::process::ThreadId;
use std::collections::{BTreeMap, BTreeSet};

/// `CUstreamCaptureMode`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum CaptureMode {
    #[default]
    Global = 0,
    ThreadLocal = 1,
    Relaxed = 2,
}

/// Indices of a graph's nodes.
pub(super) type Frontier = BTreeSet<usize>;

#[derive(Clone)]
pub(super) struct Node {
    pub work: Work,
    /// They all have lower indices.
    pub dependencies: Frontier,
}

/// Names a capture, and is never given out twice.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct CaptureId(pub usize);

pub(super) struct Capture {
    /// The stream on which it began, and has to end.
    pub first_stream: StreamHandle,
    pub owner: ContextInstance,
    pub thread: ThreadId,
    pub mode: CaptureMode,
    pub is_ruined: bool,
    nodes: Vec<Node>,
    frontiers: BTreeMap<StreamHandle, Frontier>,
}

impl Capture {
    pub fn new(first_stream: StreamHandle, owner: ContextInstance, thread: ThreadId, mode: CaptureMode) -> Self {
        let frontiers = BTreeMap::from([(first_stream, Frontier::new())]);
        Self { first_stream, owner, thread, mode, is_ruined: false, nodes: Vec::new(), frontiers }
    }

    pub fn streams(&self) -> impl Iterator<Item = StreamHandle> {
        self.frontiers.keys().copied()
    }

    pub fn frontier(&self, stream: StreamHandle) -> Frontier {
        self.frontiers.get(&stream).cloned().unwrap_or_default()
    }

    /// Makes a stream's next work depend on these nodes too. The stream takes part from now on.
    pub fn extend_frontier(&mut self, stream: StreamHandle, nodes: &Frontier) {
        self.frontiers.entry(stream).or_default().extend(nodes);
    }

    pub fn add(&mut self, stream: StreamHandle, work: Work) {
        self.add_graph(stream, &[Node { work, dependencies: Frontier::new() }]);
    }

    /// Adds a copy of a graph, after the stream's frontier.
    pub fn add_graph(&mut self, stream: StreamHandle, graph: &[Node]) {
        let (before, offset) = (self.frontier(stream), self.nodes.len());
        for node in graph {
            let own = node.dependencies.iter().map(|index| offset + index);
            self.nodes
                .push(Node { work: node.work.clone(), dependencies: own.chain(before.iter().copied()).collect() });
        }
        if !graph.is_empty() {
            self.frontiers.insert(stream, (offset..self.nodes.len()).collect());
        }
    }

    /// The graph, unless some stream was forked and not joined again.
    pub fn into_graph(self) -> Option<Vec<Node>> {
        let mut joined = self.frontier(self.first_stream);
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if !joined.contains(&index) {
                return None;
            }
            joined.extend(&node.dependencies);
        }
        Some(self.nodes)
    }
}
