//! A launch in progress, and the order in which its blocks run.
//!
//! Blocks run one after another, each to its end if it can. Only when no block has ended for a whole round, because
//! they wait for one that has not begun, is another one started beside them. So most launches hold one block.
//!
//! Tests often keep a stream busy with a long loop that ignores its thread's index, launched with a thousand threads.
//! Where all threads are identical, two warps of two blocks stand for them. Those leave the same values, unless the
//! threads race, and then they show that race.

use super::block::{Resident, Turn};
use super::frame::Frame;
use super::report::Cause;
use super::{Fault, Launch, Outcome, Step};
use crate::arithmetic::Results;
use crate::check::{FindingKind, History, Releases, ViewCheck};
use crate::lanes::WARP_SIZE;
use crate::memory::{GlobalMemory, Storage};
use crate::program::{Kernel, Module, WORKSPACE};
use rustc_hash::FxHashMap;
use std::time::{Duration, Instant};

/// The simulated time that each warp instruction takes, which is about what it takes here.
const NANOSECONDS_FOR_AN_INSTRUCTION: u64 = 100;

pub struct Grid<'a> {
    pub module: &'a Module,
    pub kernel: &'a Kernel,
    pub launch: &'a Launch<'a>,
    pub global: &'a mut dyn GlobalMemory,
    pub parameters: Storage,
    pub workspace: Storage,

    /// For global memory. Each block has its own of these two for shared memory.
    pub history: History,
    pub releases: Releases,
    pub views: ViewCheck<'a>,
    /// The index of each cause's finding.
    pub reported: FxHashMap<(FindingKind, Cause), usize>,

    /// How many blocks are run, and how many warps of each.
    blocks: u64,
    pub warps_in_block: usize,

    pub outcome: Outcome,
    really_started: Instant,
    pub nanoseconds_slept: u64,
    pub ended_warps: u64,
    /// Frames of calls that have returned, whose memory is used again.
    pub spare_frames: Vec<Frame>,
    /// Where each arithmetic instruction puts its results first.
    pub results: Results,
}

impl<'a> Grid<'a> {
    pub fn new(
        module: &'a Module,
        kernel: &'a Kernel,
        launch: &'a Launch<'a>,
        global: &'a mut dyn GlobalMemory,
    ) -> Self {
        let mut blocks = launch.grid.iter().fold(1, |product, &size| u64::saturating_mul(product, size.into()));
        let mut warps_in_block = launch.threads_in_block().div_ceil(WARP_SIZE);
        if module.has_identical_threads(kernel) {
            (blocks, warps_in_block) = (blocks.min(2), warps_in_block.min(2));
        }
        Self {
            blocks,
            warps_in_block,
            module,
            kernel,
            launch,
            global,
            parameters: Storage::with(launch.parameters.to_vec()),
            workspace: Storage::with(vec![0; (WORKSPACE.end - WORKSPACE.start) as usize]),
            history: History::default(),
            releases: Releases::default(),
            views: ViewCheck::new(module, kernel, launch.views),
            reported: FxHashMap::default(),
            outcome: Outcome::default(),
            really_started: Instant::now(),
            nanoseconds_slept: 0,
            ended_warps: 0,
            spare_frames: Vec::new(),
            results: Results::default(),
        }
    }

    /// What `%globaltimer` and `%clock` read. It depends only on what has run, so that a run is repeatable.
    fn time(&self) -> u64 {
        (self.outcome.instructions * NANOSECONDS_FOR_AN_INSTRUCTION).wrapping_add(self.nanoseconds_slept)
    }

    /// A kernel that watches the clock means to take that long, or to give the host that long. It is held back for no
    /// longer than the limit on instructions would last, so that an endless one is still found soon.
    pub fn read_clock(&self) -> u64 {
        const SHORTEST_SLEEP: Duration = Duration::from_millis(1);
        let time = self.time();
        if self.launch.keeps_real_time {
            let longest = self.launch.instruction_limit.saturating_mul(NANOSECONDS_FOR_AN_INSTRUCTION);
            let lead = Duration::from_nanos(time.min(longest)).saturating_sub(self.really_started.elapsed());
            if lead >= SHORTEST_SLEEP {
                std::thread::sleep(lead);
            }
        }
        time
    }

    pub fn run(mut self) -> Outcome {
        self.outcome.fault = self.run_blocks().err();
        self.outcome.nanoseconds = self.time();
        self.drop_what_races_explain();
        self.history.add_footprint(&mut self.outcome.footprint);
        self.outcome.footprint.retain(|touched| !WORKSPACE.contains(&touched.range.start));
        self.outcome.released = self.releases.words_for_device().filter(|word| !WORKSPACE.contains(word)).collect();
        self.outcome.released.sort_unstable();
        self.outcome
    }

    fn run_blocks(&mut self) -> Step {
        let mut to_start = 0..self.blocks;
        let mut residents: Vec<Resident> = Vec::new();
        // The instructions since a warp last ended.
        let mut fruitless = 0;
        let mut has_a_block_ended = false;
        while !(residents.is_empty() && to_start.is_empty()) {
            if (residents.is_empty() || (!has_a_block_ended && residents.len() < self.launch.resident_blocks))
                && let Some(number) = to_start.next()
            {
                residents.push(Resident::start(self, number)?);
            }
            has_a_block_ended = false;
            let mut index = 0;
            while let Some(resident) = residents.get_mut(index) {
                let (instructions, ended_warps) = (self.outcome.instructions, self.ended_warps);
                let turn = resident.take_turn(self)?;
                if self.ended_warps != ended_warps {
                    fruitless = 0;
                } else if index == 0 || turn == Turn::Waited {
                    // Other blocks' work does not count, or blocks that take turns would add up to the limit.
                    fruitless += self.outcome.instructions - instructions;
                }
                if fruitless >= self.launch.instruction_limit.max(1) {
                    resident.report_endless(self);
                    return Err(Fault::Hang);
                }
                if turn == Turn::Ended {
                    residents.remove(index);
                    has_a_block_ended = true;
                } else {
                    index += 1;
                }
            }
        }
        Ok(())
    }
}
