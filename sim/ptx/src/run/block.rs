//! A block in progress. Its warps take turns.

use super::asynchronous::MbarrierState;
use super::barrier::Barrier;
use super::grid::Grid;
use super::report::Cause;
use super::step::Runner;
use super::warp::{State, Warp};
use super::{Fault, Step};
use crate::check::{BlockOrder, FindingKind, Object, Origin, Releases, SharedHistory, Thread};
use crate::lanes::{Lanes, WARP_SIZE};
use crate::memory::Storage;
use rustc_hash::FxHashMap;

/// What the warps of a block share.
pub struct Block {
    pub order: BlockOrder,
    /// The shared memory that it has touched: each variable, with its first generic address.
    pub shared: Vec<(Object, u64, Storage)>,
    pub history: SharedHistory,
    pub releases: Releases,
    pub barriers: [Barrier; 16],
    /// By their generic addresses.
    pub mbarriers: FxHashMap<u64, MbarrierState>,
    /// Where each undefined value that was stored in shared or local memory came from, by its variable and word.
    pub origins: FxHashMap<(Object, u64), Origin>,
}

/// A block that has begun and not ended.
pub struct Resident {
    pub block: Block,
    pub warps: Vec<Warp>,
}

/// How the turn of a block or a warp ended.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Turn {
    /// Its threads wait for others of their block.
    Paused,
    /// Its threads wait for a change in global memory.
    Waited,
    /// It could have gone on.
    Worked,
    Ended,
}

impl Resident {
    pub fn start(grid: &mut Grid<'_>, number: u64) -> Step<Self> {
        let threads = grid.launch.threads_in_block();
        let mut block = Block {
            order: BlockOrder::new(number, grid.warps_in_block),
            shared: Vec::new(),
            history: SharedHistory::default(),
            releases: Releases::default(),
            barriers: Default::default(),
            mbarriers: FxHashMap::default(),
            origins: FxHashMap::default(),
        };
        let mut warps = Vec::new();
        for index in 0..grid.warps_in_block {
            let mut warp = Warp::new(index, Lanes::matching(|lane| index * WARP_SIZE + lane < threads));
            Runner::new(grid, &mut block, &mut warp).enter_kernel()?;
            warps.push(warp);
        }
        Ok(Self { block, warps })
    }

    pub fn take_turn(&mut self, grid: &mut Grid<'_>) -> Step<Turn> {
        let end = grid.outcome.instructions.saturating_add(grid.launch.instruction_limit / 4);
        loop {
            let mut round = None;
            for index in 0..self.warps.len() {
                if self.warps[index].wake() {
                    let turn = Runner::new(grid, &mut self.block, &mut self.warps[index]).take_turn()?;
                    round = round.max(Some(turn));
                    self.complete_barriers(grid.module);
                }
            }
            match round {
                _ if self.warps.iter().all(|warp| warp.live.is_empty()) => return Ok(Turn::Ended),
                None => return Err(self.report_deadlock(grid)),
                Some(Turn::Waited) => return Ok(Turn::Waited),
                Some(_) if grid.outcome.instructions >= end => return Ok(Turn::Worked),
                Some(_) => {}
            }
        }
    }

    pub fn report_endless(&self, grid: &mut Grid<'_>) {
        let paths = self.warps.iter().flat_map(|warp| warp.paths.iter().map(move |path| (warp, path)));
        let Some((warp, path)) = paths.min_by_key(|(_, path)| !matches!(path.state, State::Ready | State::Resting))
        else {
            return;
        };
        let thread = Thread { block: self.block.order.block, thread: warp.thread(path.lanes), pc: path.pc };
        let limit = grid.launch.instruction_limit;
        grid.report(FindingKind::Endless, Cause::Instruction(path.pc), thread, |_| {
            format!("is still running after {limit} warp instructions in which no warp ended")
        });
    }

    /// Reports the threads that wait for their own warp, if there are any, since a barrier then waits for those.
    fn report_deadlock(&self, grid: &mut Grid<'_>) -> Fault {
        let paths = self.warps.iter().flat_map(|warp| warp.paths.iter().map(move |path| (warp, path)));
        let Some((warp, path)) = paths.clone().min_by_key(|(_, path)| path.state != State::AtCollective) else {
            return Fault::Hang;
        };
        let at = |warp: &Warp, lanes, pc| Thread { block: self.block.order.block, thread: warp.thread(lanes), pc };
        let mut text = match path.state {
            State::AtBarrier(number) => self.block.barriers[number].describe(number, &self.warps),
            _ => "waits for other lanes of its warp, which can never arrive".to_owned(),
        };
        let others = paths.filter(|(_, other)| other.pc != path.pc);
        if let Some((other_warp, other)) = others.min_by_key(|(other_warp, _)| other_warp.index != warp.index) {
            text += &format!("; {} waits elsewhere", grid.describe_thread(at(other_warp, other.lanes, other.pc)));
        }
        grid.report(FindingKind::Barrier, Cause::Instruction(path.pc), at(warp, path.lanes, path.pc), |_| text);
        Fault::Hang
    }
}
