//! Accesses, as the race check is told of them and as a launch's footprint lists them.

use super::Thread;
use crate::lanes::{Lanes, Row, WARP_SIZE};
use crate::program::{Pc, Scope, Strength};
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Effect {
    Read,
    Write,
    /// A store to global memory as Triton makes it. Where a tensor is smaller than the block, several threads load each
    /// element, and all but the one that stores it discard the value. Their loads do not race with that store.
    WriteByOwner,
    /// An atomic other than a compare-and-swap.
    Update,
    CompareAndSwap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AccessKind {
    pub effect: Effect,
    pub strength: Strength,
}

impl AccessKind {
    pub fn writes(self) -> bool {
        self.effect != Effect::Read
    }

    pub fn is_atomic(self) -> bool {
        matches!(self.effect, Effect::Update | Effect::CompareAndSwap)
    }

    /// The threads with whose strong accesses it does not race, or `None` if it is plain.
    pub fn scope(self) -> Option<Scope> {
        match self.strength {
            Strength::Weak => None,
            Strength::Uncached => Some(Scope::Device),
            Strength::Strong(scope) | Strength::Relaxed(scope) => Some(scope),
        }
    }

    pub fn noun(self) -> &'static str {
        match self.effect {
            Effect::Read => "a read",
            Effect::Write | Effect::WriteByOwner => "a write",
            Effect::Update | Effect::CompareAndSwap => "an atomic",
        }
    }
}

/// One instruction's accesses, by some lanes of one warp. Each is aligned to its size.
pub struct WarpAccess<'a> {
    pub kind: AccessKind,
    pub pc: Pc,
    /// The time of its block.
    pub time: u64,
    pub warp: usize,
    pub lanes: Lanes,
    pub addresses: &'a Row,
    /// All 32 lanes take part, and each touches the bytes after the lane before it.
    pub is_coalesced: bool,
    pub size: usize,
    pub changes: &'a Changes,
}

/// For each lane, one bit for each byte that its write changed.
pub type Changes = [u16; WARP_SIZE];

pub struct Race {
    pub lane: usize,
    pub earlier: Thread,
    pub earlier_kind: AccessKind,
}

/// A stretch of global memory that a launch used in one way.
#[derive(Clone, Debug)]
pub struct Touched {
    /// Its addresses.
    pub range: Range<u64>,
    /// What was done to it.
    pub how: Use,
    /// A thread that touched its first byte.
    pub(crate) first: Thread,
}

/// What a launch did to some memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Use {
    /// A plain read.
    Read,
    /// A plain write.
    Write,
    /// An atomic or volatile read.
    AtomicRead,
    /// An atomic, or a volatile write.
    AtomicWrite,
}

impl Use {
    pub(super) fn of(kind: AccessKind) -> Self {
        match (matches!(kind.strength, Strength::Strong(_) | Strength::Relaxed(_)), kind.writes()) {
            (false, false) => Self::Read,
            (false, true) => Self::Write,
            (true, false) => Self::AtomicRead,
            (true, true) => Self::AtomicWrite,
        }
    }
}
