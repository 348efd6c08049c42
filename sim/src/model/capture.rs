//! A capture, which builds a graph from what its streams are given.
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

use super::graph::{Frontier, Node};
use super::handle::{Address, ContextInstance, GraphHandle, NodeHandle, StreamHandle};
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

/// A frontier as `cuStreamGetCaptureInfo` gives it. The program holds pointers into these arrays.
#[derive(Default)]
pub(crate) struct Dependencies {
    pub nodes: Vec<NodeHandle>,
    /// A `CUgraphEdgeData` for each node. Zero means an ordinary edge.
    pub edges: Vec<u64>,
}

pub(super) struct Capture {
    /// The stream on which it began, and has to end.
    pub first_stream: StreamHandle,
    pub owner: ContextInstance,
    pub thread: ThreadId,
    pub mode: CaptureMode,
    pub is_ruined: bool,
    /// The memory that its graph has a node to free.
    pub freed: BTreeSet<Address>,
    frontiers: BTreeMap<StreamHandle, Frontier>,
    /// The nodes that the program has taken out of a frontier. They need no join.
    let_go: Frontier,
    handed_out: BTreeMap<StreamHandle, Dependencies>,
}

impl Capture {
    pub fn new(first_stream: StreamHandle, owner: ContextInstance, thread: ThreadId, mode: CaptureMode) -> Self {
        Self {
            first_stream,
            owner,
            thread,
            mode,
            is_ruined: false,
            freed: BTreeSet::new(),
            frontiers: BTreeMap::from([(first_stream, Frontier::new())]),
            let_go: Frontier::new(),
            handed_out: BTreeMap::new(),
        }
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

    /// Makes a stream's next work depend on these nodes alone.
    pub fn replace_frontier(&mut self, stream: StreamHandle, nodes: Frontier) {
        self.let_go.extend(self.frontiers.insert(stream, nodes).unwrap_or_default());
    }

    /// Lets a stream go that was forked. Its nodes still have to be joined.
    pub fn forget(&mut self, stream: StreamHandle) {
        self.frontiers.remove(&stream);
        self.handed_out.remove(&stream);
    }

    /// Makes a new node the whole of a stream's frontier, and gives what the node depends on.
    pub fn advance(&mut self, stream: StreamHandle, node: usize) -> Frontier {
        self.frontiers.insert(stream, Frontier::from([node])).unwrap_or_default()
    }

    /// The arrays stay where they are until the frontier has changed, and is asked for again.
    pub fn dependencies(&mut self, stream: StreamHandle, graph: GraphHandle) -> &Dependencies {
        let nodes: Vec<NodeHandle> = self.frontier(stream).into_iter().map(|index| graph.node(index)).collect();
        let handed_out = self.handed_out.entry(stream).or_default();
        if handed_out.nodes != nodes {
            *handed_out = Dependencies { edges: vec![0; nodes.len()], nodes };
        }
        handed_out
    }

    /// Whether every stream that was forked has been joined again.
    pub fn has_joined(&self, nodes: &[Node]) -> bool {
        let mut joined = &self.frontier(self.first_stream) | &self.let_go;
        for (index, node) in nodes.iter().enumerate().rev() {
            if !joined.contains(&index) {
                return false;
            }
            joined.extend(&node.dependencies);
        }
        true
    }
}
