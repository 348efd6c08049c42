//! Graphs, and making executables of them.

use crate::check::{Origin, Rows, VectorClock, ViolationKind};
use crate::code::{Answer, Code, require};
use crate::model::call::Call;
use crate::model::graph::{Change, Executable, ExecutableOptions, Node, NodeType};
use crate::model::handle::{ExecutableHandle, GraphHandle, NodeHandle};
use crate::model::objects::Object;

/// `CUgraphInstantiateResult`, for a graph that kernels cannot launch.
#[derive(Clone, Copy)]
pub(crate) enum Unfit {
    Empty = 1,
    Operation = 3,
    SeveralContexts = 4,
}

impl Call {
    pub fn check_graph(&mut self, graph: GraphHandle) -> Answer {
        self.check_exists(graph).or(Err(Code::INVALID_VALUE))
    }

    pub(super) fn check_executable(&mut self, executable: ExecutableHandle) -> Answer {
        self.check_exists(executable).or(Err(Code::INVALID_VALUE))
    }

    pub fn graph_nodes(&mut self, graph: GraphHandle) -> Answer<Vec<NodeHandle>> {
        self.check_graph(graph)?;
        Ok((0..self.objects[graph].nodes.len()).map(|index| graph.node(index)).collect())
    }

    /// Each edge, as a node and one that depends on it.
    pub fn graph_edges(&mut self, graph: GraphHandle) -> Answer<Vec<(NodeHandle, NodeHandle)>> {
        self.check_graph(graph)?;
        let mut edges = Vec::new();
        for (index, node) in self.objects[graph].nodes.iter().enumerate() {
            edges.extend(node.dependencies.iter().map(|&dependency| (graph.node(dependency), graph.node(index))));
        }
        Ok(edges)
    }

    pub fn node_type(&mut self, node: NodeHandle) -> Answer<NodeType> {
        self.check_graph(node.graph())?;
        self.objects[node.graph()].nodes.get(node.index()).map(Node::node_type).ok_or(Code::INVALID_VALUE)
    }

    /// As [`Node::copy_sides`], with the function that made the node.
    pub fn copy_of_node(&mut self, node: NodeHandle) -> Answer<([(Rows, bool); 2], &'static str)> {
        self.check_graph(node.graph())?;
        let node = self.objects[node.graph()].nodes.get(node.index()).ok_or(Code::INVALID_VALUE)?;
        Ok((node.copy_sides().ok_or(Code::INVALID_VALUE)?, node.made_by))
    }

    pub fn destroy_graph(&mut self, graph: GraphHandle) -> Answer {
        self.check_graph(graph)?;
        if self.captures.contains_key(&graph) {
            self.violation(ViolationKind::Capture, "the graph is still being captured");
            return Err(Code::ILLEGAL_STATE);
        }
        self.remove_graph(graph);
        Ok(())
    }

    pub(super) fn remove_graph(&mut self, graph: GraphHandle) {
        if let Some(Object::Graph(graph)) = self.objects.remove(graph) {
            self.release_references(graph.user_objects, &VectorClock::default());
        }
    }

    /// Why kernels could not launch a graph that has been checked, and the node at fault.
    pub fn unfit_for_devices(&self, graph: GraphHandle) -> Option<(Unfit, NodeHandle)> {
        let nodes = &self.objects[graph].nodes;
        let Some(first) = nodes.first() else { return Some((Unfit::Empty, NodeHandle::NULL)) };
        nodes.iter().enumerate().find_map(|(index, node)| match node.node_type() {
            _ if node.owner != first.owner => Some((Unfit::SeveralContexts, graph.node(index))),
            NodeType::Kernel | NodeType::Copy | NodeType::Fill => None,
            _ => Some((Unfit::Operation, graph.node(index))),
        })
    }

    pub fn instantiate(&mut self, handle: GraphHandle, options: ExecutableOptions) -> Answer<ExecutableHandle> {
        self.check_graph(handle)?;
        require(!options.is_for_devices || self.unfit_for_devices(handle).is_none(), Code::INVALID_VALUE)?;
        // A graph's memory has one address, so two executables would share it.
        let graph = &self.objects[handle];
        let has_memory = graph.nodes.iter().any(|node| matches!(node.node_type(), NodeType::Allocate | NodeType::Free));
        let has_executable = graph.executable.is_some_and(|executable| self.objects.get(executable).is_some());
        require(!(has_memory && has_executable), Code::NOT_SUPPORTED)?;

        let (owner, nodes) = (graph.owner, graph.nodes.as_slice().into());
        let (user_objects, last_replay) = (self.copy_references(handle), VectorClock::default());
        let executable = Executable { owner, nodes, user_objects, options, last_replay, branches: Vec::new() };
        let executable = self.objects.insert(executable, Origin::here());
        self.objects[handle].executable = Some(executable);
        Ok(executable)
    }

    pub fn executable_options(&mut self, executable: ExecutableHandle) -> Answer<ExecutableOptions> {
        self.check_executable(executable).map(|()| self.objects[executable].options)
    }

    /// Gives an executable the nodes of a graph, for its later replays. They are paired in the order of their capture.
    /// If the graph differs too much, nothing changes, and the answer says how and at which node.
    pub fn update(&mut self, handle: ExecutableHandle, graph: GraphHandle) -> Answer<Option<(Change, NodeHandle)>> {
        self.check_executable(handle)?;
        self.check_graph(graph)?;
        let (old, new) = (&self.objects[handle].nodes, &self.objects[graph].nodes);
        if old.len() != new.len() {
            return Ok(Some((Change::Topology, NodeHandle::NULL)));
        }
        for (index, (old, new)) in old.iter().zip(new).enumerate() {
            if let Some(change) = old.change_to(new) {
                return Ok(Some((change, graph.node(index))));
            }
        }
        let (nodes, references) = (new.as_slice().into(), self.copy_references(graph));
        let executable = &mut self.objects[handle];
        executable.nodes = nodes;
        let replaced = std::mem::replace(&mut executable.user_objects, references);
        let last_replay = executable.last_replay.clone();
        self.release_references(replaced, &last_replay);
        Ok(None)
    }

    /// A replay that is queued runs on.
    pub fn destroy_executable(&mut self, executable: ExecutableHandle) -> Answer {
        self.check_executable(executable)?;
        if let Some(Object::Executable(executable)) = self.objects.remove(executable) {
            self.release_references(executable.user_objects, &executable.last_replay);
        }
        Ok(())
    }
}
