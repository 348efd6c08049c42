//! One rank's call of a collective, a send or a receive.

use super::{CliqueId, Element, Reduction};
use crate::model::handle::Address;
use std::fmt;
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    AllReduce(Reduction),
    Broadcast { root: usize },
    Reduce { how: Reduction, root: usize },
    AllGather,
    ReduceScatter(Reduction),
    Send { to: usize },
    Receive { from: usize },
}

#[derive(Clone, Copy)]
pub(crate) struct Collective {
    pub kind: Kind,
    pub element: Element,
    /// As the call takes it: the elements of the shorter side.
    pub count: usize,
    pub source: Address,
    pub target: Address,
}

/// One communicator's calls of one group, which run together.
pub(crate) struct Batch {
    pub(in crate::model) clique: CliqueId,
    pub rank: usize,
    pub calls: Vec<Collective>,
    /// The communicator counts these, to know whether a stream or a graph has its work.
    pub _holds_communicator: Arc<()>,
}

impl Kind {
    pub fn function(self) -> &'static str {
        match self {
            Self::AllReduce(_) => "ncclAllReduce",
            Self::Broadcast { .. } => "ncclBroadcast",
            Self::Reduce { .. } => "ncclReduce",
            Self::AllGather => "ncclAllGather",
            Self::ReduceScatter(_) => "ncclReduceScatter",
            Self::Send { .. } => "ncclSend",
            Self::Receive { .. } => "ncclRecv",
        }
    }

    pub fn reduction(self) -> Option<Reduction> {
        match self {
            Self::AllReduce(how) | Self::Reduce { how, .. } | Self::ReduceScatter(how) => Some(how),
            _ => None,
        }
    }

    /// Its root, or its peer.
    pub fn named_rank(self) -> Option<usize> {
        match self {
            Self::Broadcast { root } | Self::Reduce { root, .. } => Some(root),
            Self::Send { to: peer } | Self::Receive { from: peer } => Some(peer),
            _ => None,
        }
    }
}

impl Collective {
    /// How many bytes a rank reads, in a clique of `size`.
    pub fn source_bytes(&self, rank: usize, size: usize) -> usize {
        let parts = match self.kind {
            Kind::Broadcast { root } => usize::from(root == rank),
            Kind::Receive { .. } => 0,
            Kind::ReduceScatter(_) => size,
            _ => 1,
        };
        self.count.saturating_mul(self.element.size).saturating_mul(parts)
    }

    /// What a rank writes. `sources` has what each rank of the meeting has read, in the order of the ranks.
    pub fn result(&self, rank: usize, sources: &[&[u8]]) -> Vec<u8> {
        let reduce = |sources: &[&[u8]], how| self.element.reduce.expect("the call has checked the type")(sources, how);
        match self.kind {
            Kind::AllReduce(how) => reduce(sources, how),
            Kind::Reduce { how, root } if root == rank => reduce(sources, how),
            Kind::ReduceScatter(how) => {
                let part = self.count * self.element.size;
                reduce(&sources.iter().map(|source| &source[rank * part..][..part]).collect::<Vec<&[u8]>>(), how)
            }
            // Only the root or the sender has read anything.
            Kind::Broadcast { .. } | Kind::Receive { .. } | Kind::AllGather => sources.concat(),
            Kind::Reduce { .. } | Kind::Send { .. } => Vec::new(),
        }
    }

    /// The first thing in which two calls of one meeting differ, and must not.
    pub fn disagreement(&self, other: &Self) -> Option<&'static str> {
        let is_pair = matches!(self.kind, Kind::Send { .. } | Kind::Receive { .. });
        let differences = [
            (!is_pair && self.kind.function() != other.kind.function(), "operation"),
            (self.element.name != other.element.name, "type"),
            (self.count != other.count, "count"),
            (self.kind.reduction() != other.kind.reduction(), "reduction"),
            (!is_pair && self.kind.named_rank() != other.kind.named_rank(), "root"),
        ];
        differences.into_iter().find_map(|(differs, what)| differs.then_some(what))
    }
}

/// For example, "ncclReduce of 4 f32 (Sum, root 0)".
impl fmt::Display for Collective {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} {}", self.kind.function(), self.count, self.element.name)?;
        match self.kind {
            Kind::AllReduce(how) | Kind::ReduceScatter(how) => write!(f, " ({how:?})"),
            Kind::Broadcast { root } => write!(f, " (root {root})"),
            Kind::Reduce { how, root } => write!(f, " ({how:?}, root {root})"),
            Kind::AllGather => Ok(()),
            Kind::Send { to } => write!(f, " to rank {to}"),
            Kind::Receive { from } => write!(f, " from rank {from}"),
        }
    }
}
