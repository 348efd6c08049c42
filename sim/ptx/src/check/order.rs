//! Which accesses of a launch come before which.
//!
//! Each block has a time, which goes up whenever any of its threads synchronizes. An access is stamped with
//! its block, its thread and that time. It comes before a later access if the later thread
//!
//! - is the same thread; or
//! - has since passed a barrier of the whole block, or a synchronization of the whole warp, with it; or
//! - has a clock that says so. Clocks travel through fences and atomics, and through partial barriers.
//!
//! Most kernels need only the first two rules, and then no thread has a clock.
//!
//! ```text
//! block 0, thread 5                      time  block 1, thread 0
//! st [data]                               0
//! fence      keeps {block 0 thread 5: 1}  1
//! atom [flag]   leaves that at the flag   1    ld.volatile [flag]   takes it from the flag
//!                                              ld [data]            after the store, since 0 < 1
//! ```

use super::Clock;
use crate::lanes::{Lanes, WARP_SIZE};
use crate::program::Scope;
use rustc_hash::FxHashMap;

/// A clock has a key for each thread of a block, for each warp, and for the block as a whole.
const FIRST_WARP_KEY: usize = 1024;
const BLOCK_KEY: usize = FIRST_WARP_KEY + 32;

fn key(block: u64, part: usize) -> u64 {
    block << 11 | part as u64
}

/// How an earlier access stands to a thread: before it, or else unordered and so far away.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Distance {
    Ordered,
    SameWarp,
    SameBlock,
    OtherBlock,
}

#[derive(Clone, Default)]
struct ThreadClocks {
    /// What comes before the thread's next access.
    known: Clock,
    /// What its relaxed reads have found, which it will know after its next fence.
    pending: Clock,
    /// What came before its last fence, and before its last one for the whole device.
    fenced_for_block: Clock,
    fenced_for_device: Clock,
}

impl ThreadClocks {
    fn join(&mut self, other: &Self) {
        self.known.join(&other.known);
        self.pending.join(&other.pending);
        self.fenced_for_block.join(&other.fenced_for_block);
        self.fenced_for_device.join(&other.fenced_for_device);
    }
}

pub struct BlockOrder {
    pub block: u64,
    pub time: u64,
    /// The time after the last barrier of the whole block.
    barrier_time: u64,
    /// The time after each warp's last synchronization as a whole.
    warp_times: Vec<u64>,
    /// The same for its last shuffle or vote as a whole, which comes only after reads.
    exchange_times: Vec<u64>,
    /// Empty until a thread needs one.
    threads: Vec<ThreadClocks>,
}

impl BlockOrder {
    pub fn new(block: u64, warps: usize) -> Self {
        let (warp_times, exchange_times) = (vec![0; warps], vec![0; warps]);
        Self { block, time: 0, barrier_time: 0, warp_times, exchange_times, threads: Vec::new() }
    }

    /// Whether the threads of a warp may differ in what comes before them.
    pub fn has_clocks(&self) -> bool {
        !self.threads.is_empty()
    }

    /// How an access by `other` of `block` at `time` stands to `thread` of this block.
    #[inline(always)]
    pub fn distance(&self, thread: usize, block: u64, other: usize, time: u64, was_read: bool) -> Distance {
        let distance = if block != self.block {
            Distance::OtherBlock
        } else if other == thread || time < self.barrier_time {
            return Distance::Ordered;
        } else if other / WARP_SIZE != thread / WARP_SIZE {
            Distance::SameBlock
        } else if time < self.warp_times[thread / WARP_SIZE]
            || (was_read && time < self.exchange_times[thread / WARP_SIZE])
        {
            return Distance::Ordered;
        } else {
            Distance::SameWarp
        };
        if self.has_clocks() && self.knows(thread, block, other, time) { Distance::Ordered } else { distance }
    }

    #[inline(never)]
    fn knows(&self, thread: usize, block: u64, other: usize, time: u64) -> bool {
        let parts = [BLOCK_KEY, FIRST_WARP_KEY + other / WARP_SIZE, other];
        parts.into_iter().any(|part| time < self.threads[thread].known.get(key(block, part)))
    }

    fn clocks(&mut self, warp: usize, lane: usize) -> &mut ThreadClocks {
        self.threads.resize_with(self.warp_times.len() * WARP_SIZE, Default::default);
        &mut self.threads[warp * WARP_SIZE + lane]
    }

    /// What any of the lanes has learned from others.
    fn known_to(&self, warp: usize, lanes: Lanes) -> Clock {
        let mut clock = Clock::default();
        if self.has_clocks() {
            lanes.iter().for_each(|lane| clock.join(&self.threads[warp * WARP_SIZE + lane].known));
        }
        clock
    }

    /// All that comes before the present moment of these lanes, their own accesses included.
    pub fn past_of(&mut self, warp: usize, lanes: Lanes) -> Clock {
        self.time += 1;
        let mut clock = Clock::default();
        clock.include(key(self.block, BLOCK_KEY), self.barrier_time);
        if lanes == Lanes::ALL {
            clock.include(key(self.block, FIRST_WARP_KEY + warp), self.time);
        } else {
            clock.include(key(self.block, FIRST_WARP_KEY + warp), self.warp_times[warp]);
            lanes.iter().for_each(|lane| clock.include(key(self.block, warp * WARP_SIZE + lane), self.time));
        }
        clock.join(&self.known_to(warp, lanes));
        clock
    }

    /// Puts what the clock has before the later accesses of these lanes.
    pub fn learn(&mut self, warp: usize, lanes: Lanes, clock: &Clock) {
        if !clock.is_empty() {
            lanes.iter().for_each(|lane| self.clocks(warp, lane).known.join(clock));
        }
    }

    /// A shuffle, a vote or the like. PTX gives those no ordering, but cooperative groups rely on two things: that
    /// the lanes' earlier reads are done, and that one lane can wait for all. Their own writes stay unordered.
    pub fn exchange(&mut self, warp: usize, lanes: Lanes, live: Lanes) {
        if lanes == live {
            self.time += 1;
            self.exchange_times[warp] = self.time;
        }
        self.share(lanes.iter().map(|lane| warp * WARP_SIZE + lane));
    }

    /// The threads share what they have learned, and their fences: after a barrier, one of them can signal for all.
    pub fn share(&mut self, threads: impl Iterator<Item = usize> + Clone) {
        if self.has_clocks() {
            let mut all = ThreadClocks::default();
            threads.clone().for_each(|thread| all.join(&self.threads[thread]));
            threads.for_each(|thread| self.threads[thread] = all.clone());
        }
    }

    /// `bar.warp.sync`. `live` is the warp's lanes that have not exited.
    pub fn synchronize_lanes(&mut self, warp: usize, lanes: Lanes, live: Lanes) {
        if lanes == live {
            self.time += 1;
            self.warp_times[warp] = self.time;
        } else {
            let past = self.past_of(warp, lanes);
            self.learn(warp, lanes, &past);
        }
        self.share(lanes.iter().map(|lane| warp * WARP_SIZE + lane));
    }

    /// A barrier at which all threads of the block have waited.
    pub fn synchronize_block(&mut self) {
        self.time += 1;
        self.barrier_time = self.time;
        self.share(0..self.threads.len());
    }

    /// A fence with no scope only acquires.
    pub fn fence(&mut self, warp: usize, lanes: Lanes, scope: Option<Scope>) {
        for lane in lanes.iter() {
            let clocks = self.clocks(warp, lane);
            clocks.known.join(&std::mem::take(&mut clocks.pending));
            let Some(scope) = scope else { continue };
            let past = self.past_of(warp, Lanes::only(lane));
            let clocks = self.clocks(warp, lane);
            if scope == Scope::Device {
                clocks.fenced_for_device = past.clone();
            }
            clocks.fenced_for_block = past;
        }
    }
}

/// The clocks that atomic and volatile writes have left in memory, by the address of a 4-byte word.
#[derive(Default)]
pub struct Releases {
    for_device: FxHashMap<u64, Clock>,
    /// By the block too.
    for_block: FxHashMap<(u64, u64), Clock>,
}

fn words(address: u64, size: usize) -> impl Iterator<Item = u64> {
    (address & !3..address + size as u64).step_by(4)
}

impl Releases {
    /// A strong write by a thread passes on what came before the thread's last fence.
    pub fn release(&mut self, order: &BlockOrder, thread: usize, scope: Scope, address: u64, size: usize) {
        let Some(clocks) = order.threads.get(thread).filter(|clocks| !clocks.fenced_for_block.is_empty()) else {
            return;
        };
        for word in words(address, size) {
            self.for_block.entry((order.block, word)).or_default().join(&clocks.fenced_for_block);
            if scope == Scope::Device && !clocks.fenced_for_device.is_empty() {
                self.for_device.entry(word).or_default().join(&clocks.fenced_for_device);
            }
        }
    }

    /// A strong read by a thread takes what has been passed on there.
    pub fn acquire(
        &self,
        order: &mut BlockOrder,
        thread: usize,
        scope: Scope,
        is_relaxed: bool,
        address: u64,
        size: usize,
    ) {
        for word in words(address, size) {
            let for_device = self.for_device.get(&word).filter(|_| scope == Scope::Device);
            for clock in [for_device, self.for_block.get(&(order.block, word))].into_iter().flatten() {
                let clocks = order.clocks(thread / WARP_SIZE, thread % WARP_SIZE);
                if is_relaxed { clocks.pending.join(clock) } else { clocks.known.join(clock) }
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.for_block.is_empty()
    }

    /// The words through which threads of other blocks, or of other launches, can acquire.
    pub fn words_for_device(&self) -> impl Iterator<Item = u64> {
        self.for_device.keys().copied()
    }
}
