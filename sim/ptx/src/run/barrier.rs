//! The 16 barriers of a block. A warp arrives as a whole, and counts as 32 threads.

use super::block::Resident;
use super::collective::collective_at;
use super::step::Runner;
use super::warp::{Path, State, Warp};
use super::{Fault, Step};
use crate::check::{Clock, FindingKind, Value};
use crate::lanes::{Lanes, WARP_SIZE};
use crate::program::{BarrierAction, CollectiveKind, Module};

#[derive(Default)]
pub struct Barrier {
    /// The threads that it waits for, or 0 for all that have not exited.
    expected: usize,
    arrived_warps: usize,
    /// For `bar.red`: how many threads have arrived, and how many of them with a true predicate.
    threads: u32,
    true_threads: u32,
    /// What came before the warps that arrived and went on.
    passed: Clock,
}

impl Barrier {
    fn expected_warps(&self, warps: &[Warp]) -> usize {
        match self.expected {
            0 => warps.iter().filter(|warp| !warp.live.is_empty()).count(),
            threads => threads.div_ceil(WARP_SIZE),
        }
    }

    pub fn describe(&self, number: usize, warps: &[Warp]) -> String {
        let (arrived, expected) = (self.arrived_warps, self.expected_warps(warps));
        format!("waits at barrier {number}, which only {arrived} of the {expected} warps that it needs can ever reach")
    }
}

impl Runner<'_, '_> {
    /// For a warp whose live lanes have all reached a barrier instruction.
    pub fn arrive_at_barrier(&mut self, action: BarrierAction, parts: &[Path], inputs: &[Value]) -> Step {
        let (warp, lanes) = (self.warp.index, self.warp.live);
        let [number, expected] = [0, 1].map(|index| inputs[index].row[lanes.first().unwrap_or(0)] as u32 as usize);
        if let Some(undefined) = &inputs[2].undefined {
            self.report_undefined(undefined.origin, undefined.lanes(1), |_| "decides a barrier's result".to_owned());
        }
        let Some(barrier) = self.block.barriers.get_mut(number) else {
            self.report_here(FindingKind::Barrier, lanes, format!("uses barrier {number}, but a block has only 16"));
            return Err(Fault::Hang);
        };
        barrier.expected = expected;
        barrier.arrived_warps += 1;
        barrier.threads += lanes.0.count_ones();
        barrier.true_threads += (lanes & Lanes::matching(|lane| inputs[2].row[lane] & 1 == 1)).0.count_ones();
        if action == BarrierAction::Arrive {
            barrier.passed.join(&self.block.order.past_of(warp, Lanes::ALL));
        }
        for &part in parts {
            // A warp that only arrives rests, so that the barrier can complete before the warp arrives again.
            let (pc, state) = match action {
                BarrierAction::Arrive => (part.pc + 1, State::Resting),
                _ => (part.pc, State::AtBarrier(number)),
            };
            self.warp.add(Path { pc, state, ..part });
        }
        Ok(())
    }
}

impl Resident {
    pub fn complete_barriers(&mut self, module: &Module) {
        for number in 0..self.block.barriers.len() {
            let barrier = &self.block.barriers[number];
            if barrier.arrived_warps > 0 && barrier.arrived_warps >= barrier.expected_warps(&self.warps) {
                self.complete_barrier(number, module);
            }
        }
    }

    fn complete_barrier(&mut self, number: usize, module: &Module) {
        let Barrier { threads, true_threads, mut passed, .. } = std::mem::take(&mut self.block.barriers[number]);
        let waiting = |warp: &Warp| warp.lanes_in(State::AtBarrier(number));
        let order = &mut self.block.order;
        if self.warps.iter().all(|warp| waiting(warp) == warp.live) {
            order.synchronize_block();
            // Nothing before this can race with anything after it.
            self.block.history.clear();
        } else {
            let warps = self.warps.iter().filter(|warp| !waiting(warp).is_empty());
            warps.clone().for_each(|warp| passed.join(&order.past_of(warp.index, Lanes::ALL)));
            warps.clone().for_each(|warp| order.learn(warp.index, Lanes::ALL, &passed));
            order.share(warps.flat_map(|warp| warp.index * WARP_SIZE..(warp.index + 1) * WARP_SIZE));
        }
        for warp in &mut self.warps {
            for path in warp.take_lanes(waiting(warp)) {
                let collective = collective_at(module, path.pc);
                let result = match collective.kind {
                    CollectiveKind::Barrier(BarrierAction::All) => (true_threads == threads).into(),
                    CollectiveKind::Barrier(BarrierAction::Any) => (true_threads > 0).into(),
                    _ => true_threads.into(),
                };
                for &to in &collective.to {
                    warp.frames[path.frame].set(to, path.lanes, &[result; WARP_SIZE], None);
                }
                warp.add(Path { pc: path.pc + 1, state: State::Ready, ..path });
            }
        }
    }
}
