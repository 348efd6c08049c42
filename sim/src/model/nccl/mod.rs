//! What the simulated NCCL knows. `calls/communicators.rs` and `calls/collectives.rs` have its calls.
//!
//! The communicators that were made from one id are a *clique*. A collective is work on a stream. When its turn comes it
//! reads its source, and puts that into a *meeting*. Once every rank has, each computes its own result and writes it:
//!
//! ```text
//! rank 0   reads [1, 2]   waits ...........   writes [11, 22]
//! rank 1                  reads [10, 20]      writes [11, 22]
//! ```
//!
//! So the race check sees each access on the stream of its own rank. A rank's nth collective meets the others' nth,
//! as on a GPU, and a send meets the receive with the same number between those two ranks.

mod clique;
mod collective;
mod element;

pub(crate) use clique::Presence;
pub(super) use clique::{Clique, CliqueId, Cliques, Communicator, Meeting, MeetingId, Part, name_ranks};
pub(super) use collective::Batch;
pub(crate) use collective::{Collective, Kind};
pub(crate) use element::{Element, Reduction};

use super::handle::{CommunicatorHandle, KnownStream};
use crate::code::Code;

/// An `ncclResult_t` other than success.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Status(pub i32);

pub(crate) type NcclAnswer<T = ()> = Result<T, Status>;

impl Status {
    pub const CUDA_ERROR: Self = Self(1);
    pub const INVALID_ARGUMENT: Self = Self(4);
    pub const INVALID_USAGE: Self = Self(5);
    pub const REMOTE_ERROR: Self = Self(6);
    pub const IN_PROGRESS: Self = Self(7);

    pub fn unless(self, holds: bool) -> NcclAnswer {
        if holds { Ok(()) } else { Err(self) }
    }
}

/// The answer when a call of NCCL's own into the driver fails.
impl From<Code> for Status {
    fn from(_: Code) -> Self {
        Self::CUDA_ERROR
    }
}

/// A thread's calls since its `ncclGroupStart`. A call outside a group is a group of its own.
#[derive(Default)]
pub(super) struct OpenGroup {
    pub depth: usize,
    pub joining: Vec<CommunicatorHandle>,
    pub calls: Vec<(CommunicatorHandle, KnownStream, Collective)>,
    pub failure: Option<Status>,
}
