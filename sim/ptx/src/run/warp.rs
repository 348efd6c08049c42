//! A warp in progress.
//!
//! Lanes that are at the same instruction of the same call form a path, and run together. A branch can split a path.
//! The path that runs next is the one in the deepest call with the earliest instruction, so lanes that have split
//! meet again where their code does. A path that loops for long, or waits for memory to change, rests until the warp's
//! next turn. That lets the other lanes go on, as they do since Volta.

use super::asynchronous::Copies;
use super::frame::Frame;
use crate::lanes::{Lanes, Row, WARP_SIZE};
use crate::program::{Pc, Space};
use std::cmp::Reverse;

#[derive(Clone, Copy, Default)]
pub struct Path {
    /// An index into the warp's frames.
    pub frame: usize,
    pub pc: Pc,
    pub lanes: Lanes,
    pub state: State,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum State {
    #[default]
    Ready,
    Resting,
    /// It waits for other lanes of its warp.
    AtCollective,
    /// It waits for other warps, at the barrier with this number.
    AtBarrier(usize),
}

#[derive(Default)]
pub struct Warp {
    pub index: usize,
    /// The lanes that exist and have not exited.
    pub live: Lanes,
    /// All of its paths but the one that is running.
    pub paths: Vec<Path>,
    /// The kernel's own frame is first. One with no lanes in it is free.
    pub frames: Vec<Frame>,
    pub copies: Copies,
    pub polls: Polls,
    /// Where each lane's last store to global memory ended.
    pub store_ends: Row,
}

/// Tells a loop that waits from one that works: it polls the same memory again, and finds the same value.
#[derive(Default)]
pub struct Polls {
    /// A hash of the polls since a path last went round a loop or made a call, or 0 if there were none.
    this_round: u64,
    has_global: bool,
    /// Those of the last rounds. There are several, since one loop may have several calls, or several paths.
    earlier_rounds: [u64; 4],
}

impl Polls {
    /// Notes an access that a loop may be waiting on. `facts` are its operands and its answer.
    pub fn note(&mut self, address: u64, facts: impl Iterator<Item = u64>) {
        let mix = |hash: u64, fact: u64| (hash.rotate_left(23) ^ fact).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        self.this_round = facts.fold(mix(self.this_round, address), mix) | 1;
        self.has_global |= Space::of(address) == Space::Global;
    }

    /// The memory that the warp waits on, if this round has repeated an earlier one.
    #[inline]
    pub fn end_round(&mut self) -> Option<Space> {
        if self.this_round == 0 {
            return None;
        }
        let is_repeat = self.earlier_rounds.contains(&self.this_round);
        self.earlier_rounds.rotate_right(1);
        self.earlier_rounds[0] = std::mem::take(&mut self.this_round);
        let space = if std::mem::take(&mut self.has_global) { Space::Global } else { Space::Shared };
        is_repeat.then_some(space)
    }
}

impl Warp {
    pub fn new(index: usize, live: Lanes) -> Self {
        Self { index, live, ..Self::default() }
    }

    /// The number in its block of the first of these lanes.
    pub fn thread(&self, lanes: Lanes) -> usize {
        self.index * WARP_SIZE + lanes.first().unwrap_or(0)
    }

    /// Adds a path, or joins its lanes to one that is at the same place.
    pub fn add(&mut self, path: Path) {
        let is_same = |other: &&mut Path| (other.frame, other.pc, other.state) == (path.frame, path.pc, path.state);
        match self.paths.iter_mut().find(is_same) {
            Some(other) => other.lanes = other.lanes | path.lanes,
            None if path.lanes.is_empty() => {}
            None => self.paths.push(path),
        }
    }

    /// Takes some lanes out of their paths, and gives those parts.
    pub fn take_lanes(&mut self, lanes: Lanes) -> smallvec::SmallVec<[Path; 2]> {
        let parts = self.paths.iter().map(|path| Path { lanes: path.lanes & lanes, ..*path });
        let parts = parts.filter(|part| !part.lanes.is_empty()).collect();
        self.paths.retain_mut(|path| {
            path.lanes = path.lanes - lanes;
            !path.lanes.is_empty()
        });
        parts
    }

    pub fn lanes_in(&self, state: State) -> Lanes {
        self.paths.iter().filter(|path| path.state == state).fold(Lanes::NONE, |lanes, path| lanes | path.lanes)
    }

    /// Ends the rest of its paths, and says whether any can run.
    pub fn wake(&mut self) -> bool {
        for path in self.take_lanes(self.lanes_in(State::Resting)) {
            self.add(Path { state: State::Ready, ..path });
        }
        self.paths.iter().any(|path| path.state == State::Ready)
    }

    /// Takes out the path that runs next. It also gives the instruction at which that would catch up with another.
    pub fn take_next(&mut self) -> Option<(Path, Pc)> {
        let ready = (0..self.paths.len()).filter(|&index| self.paths[index].state == State::Ready);
        let rank = |&index: &usize| (Reverse(self.frames[self.paths[index].frame].depth), self.paths[index].pc);
        let path = self.paths.swap_remove(ready.min_by_key(rank)?);
        let ahead = self.paths.iter().filter(|other| other.state == State::Ready && other.frame == path.frame);
        Some((path, ahead.map(|other| other.pc).min().unwrap_or(Pc::MAX)))
    }
}
