//! Graphs, their nodes, and the executables that are made from them.

use super::addresses::could_be_on_host;
use super::handle::{ContextInstance, EventHandle, ExecutableHandle, UserData, UserObjectHandle};
use super::work::{Source, Target, Work};
use crate::check::{QueueId, Rows, VectorClock};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// Indices of a graph's nodes.
pub(super) type Frontier = BTreeSet<usize>;

/// How many references there are to each user object.
pub(super) type References = BTreeMap<UserObjectHandle, u64>;

/// `CUgraphNodeType`, as far as a capture makes them.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum NodeType {
    Kernel = 0,
    Copy = 1,
    Fill = 2,
    HostFunction = 3,
    Empty = 5,
    WaitForEvent = 6,
    RecordEvent = 7,
    Allocate = 10,
    Free = 11,
}

/// `CUgraphExecUpdateResult`, for an update that is refused.
#[derive(Clone, Copy)]
pub(crate) enum Change {
    Other = 1,
    Topology = 2,
    NodeType = 3,
    Parameters = 5,
    Function = 7,
    Attributes = 8,
}

#[derive(Clone)]
pub(super) enum Action {
    Work(Work),
    /// The event is one that the program uses outside the graph.
    RecordEvent(EventHandle),
    WaitForEvent(EventHandle),
}

#[derive(Clone)]
pub(super) struct Node {
    /// The context of the stream that it was captured on. It runs there, whichever stream replays it.
    pub owner: ContextInstance,
    pub action: Action,
    /// The function whose call was captured.
    pub made_by: &'static str,
    /// They all have lower indices.
    pub dependencies: Frontier,
}

impl Node {
    pub fn work(&self) -> Option<&Work> {
        if let Action::Work(work) = &self.action { Some(work) } else { None }
    }

    pub fn node_type(&self) -> NodeType {
        match &self.action {
            Action::Work(Work::Kernel(_) | Work::Foreign(_) | Work::Collectives(_)) => NodeType::Kernel,
            Action::Work(Work::Copy { from: Source::Pattern(_), .. }) => NodeType::Fill,
            Action::Work(Work::Copy { .. }) => NodeType::Copy,
            Action::Work(Work::HostFunction(..) | Work::Callback(..)) => NodeType::HostFunction,
            Action::Work(Work::Wait | Work::Timestamp(_)) => NodeType::Empty,
            Action::Work(Work::Allocate(_)) => NodeType::Allocate,
            Action::Work(Work::Free(..)) => NodeType::Free,
            Action::RecordEvent(_) => NodeType::RecordEvent,
            Action::WaitForEvent(_) => NodeType::WaitForEvent,
        }
    }

    /// The source and the target of a copy, each with whether it is on the host.
    pub fn copy_sides(&self) -> Option<[(Rows, bool); 2]> {
        let Work::Copy { from: from @ (Source::Memory(source) | Source::Pageable(source)), to } = self.work()? else {
            return None;
        };
        let (Target::Memory(target) | Target::Pageable(target)) = *to;
        let on_host = sides_on_host(from, *to);
        Some([(*source, on_host[0]), (target, on_host[1])])
    }

    /// What keeps an update from putting another node in its place, if anything does.
    pub fn change_to(&self, new: &Self) -> Option<Change> {
        if self.dependencies != new.dependencies {
            return Some(Change::Topology);
        }
        if self.node_type() != new.node_type() {
            return Some(Change::NodeType);
        }
        match self.work().zip(new.work())? {
            (Work::Kernel(_), Work::Kernel(_)) if self.owner != new.owner => Some(Change::Function),
            (Work::Kernel(old), Work::Kernel(new)) => {
                (old.shape.is_cooperative != new.shape.is_cooperative).then_some(Change::Attributes)
            }
            (Work::Allocate(old), Work::Allocate(new)) | (Work::Free(old, _), Work::Free(new, _)) => {
                (old != new).then_some(Change::Other)
            }
            (Work::Copy { from, to }, Work::Copy { from: new_from, to: new_to }) => {
                (sides_on_host(from, *to) != sides_on_host(new_from, *new_to)).then_some(Change::Parameters)
            }
            _ => None,
        }
    }
}

/// For each side of a copy, whether it is host memory.
fn sides_on_host(from: &Source, to: Target) -> [bool; 2] {
    let (Target::Memory(to) | Target::Pageable(to)) = to;
    let is_from_host = matches!(from, Source::Memory(rows) | Source::Pageable(rows) if could_be_on_host(rows.start()));
    [is_from_host, could_be_on_host(to.start())]
}

pub(super) struct Graph {
    pub owner: ContextInstance,
    pub nodes: Vec<Node>,
    pub user_objects: References,
    /// The last one that was made from it, which may have been destroyed since.
    pub executable: Option<ExecutableHandle>,
}

pub(super) struct Executable {
    pub owner: ContextInstance,
    pub nodes: Arc<[Node]>,
    pub user_objects: References,
    pub options: ExecutableOptions,
    /// The end of its last replay, which the next one waits for, on whichever stream.
    pub last_replay: VectorClock,
    /// The queues of its branches, with their contexts. Replays share them, which keeps vector clocks small.
    pub branches: Vec<(QueueId, ContextInstance)>,
}

/// The flags that an executable was made with.
#[derive(Clone, Copy, Default)]
pub(crate) struct ExecutableOptions {
    /// A replay first frees what the last one has left allocated.
    pub frees_on_launch: bool,
    /// Kernels may launch it, which limits what it can hold.
    pub is_for_devices: bool,
}

/// Something of the program's, which graphs keep alive.
pub(super) struct UserObject {
    pub destructor: unsafe extern "C" fn(UserData),
    pub data: UserData,
    /// How many references the program has, and how many graphs and executables have.
    pub references: u64,
    pub of_graphs: u64,
    /// The end of the replays that still had it when their executables let it go.
    pub last_use: VectorClock,
}
