//! Compares the race check with a search of all pairs of accesses, on random programs that only barriers order.

use crate::case::{kernel, number_from_environment};
use cuscope_ptx::FindingKind;
use fastrand::Rng;

/// The bytes that a program can touch.
const LEN: u32 = 512;

#[derive(Clone, Copy, Debug)]
enum Step {
    BlockBarrier,
    WarpBarrier,
    Access(Access),
}

/// Each of `count` threads from `first` on touches `size` bytes, at `start + tid * stride` modulo `LEN`.
#[derive(Clone, Copy, Debug)]
struct Access {
    /// `None` for all blocks.
    block: Option<u32>,
    first: u32,
    count: u32,
    start: u32,
    stride: u32,
    size: u32,
    /// What each byte gets, or `None` for a read.
    value: Option<u8>,
}

#[derive(Debug)]
struct Program {
    blocks: u32,
    threads: u32,
    is_shared: bool,
    steps: Vec<Step>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    /// Only writes of the same value are unordered.
    NoRace,
    /// A read gets the same value before and after a write that it is not ordered with. The check may say either.
    HarmlessRace,
    Race,
}

/// One thread's access to one byte.
#[derive(Clone, Copy)]
struct Event {
    block: u32,
    thread: u32,
    /// How many barriers of the block came before it, and how many of either kind.
    block_phase: usize,
    warp_phase: usize,
    value: Option<u8>,
}

impl Event {
    fn is_ordered_with(self, other: Self) -> bool {
        self.block == other.block
            && (self.thread == other.thread
                || self.block_phase != other.block_phase
                || (self.thread / 32 == other.thread / 32 && self.warp_phase != other.warp_phase))
    }
}

impl Access {
    fn random(rng: &mut Rng, blocks: u32, threads: u32) -> Self {
        let size = 1 << rng.u32(..4);
        let (first, count) = match rng.u8(..4) {
            0 => (0, threads),
            1 => (rng.u32(..threads), rng.u32(1..40)),
            _ => (rng.u32(..threads), 1),
        };
        Self {
            block: (rng.u8(..4) > 0).then(|| rng.u32(..blocks)),
            first,
            count,
            start: rng.u32(..3) * size,
            stride: [0, size, size, 8][rng.usize(..4)],
            size,
            value: rng.bool().then(|| rng.u8(..3)),
        }
    }

    fn ptx(self) -> String {
        let Self { block, first, count, start, stride, size, value } = self;
        let in_block = block.map_or(String::new(), |block| format!("setp.eq.and.u32 p, bid, {block}, p;"));
        let access = match value {
            Some(byte) => format!("st.u{} [d1], {:#x}", size * 8, u64::from_le_bytes([byte; 8]) >> (64 - size * 8)),
            None => format!("ld.u{} d2, [d1]", size * 8),
        };
        format!(
            "sub.u32 r0, tid, {first}; setp.lt.u32 p, r0, {count}; {in_block} \
             mad.lo.u32 r0, tid, {stride}, {start}; rem.u32 r0, r0, {LEN}; mad.wide.u32 d1, r0, 1, d0; @p {access};"
        )
    }
}

impl Program {
    fn random(rng: &mut Rng) -> Self {
        let (blocks, threads) = (rng.u32(1..=2), [2, 32, 40, 64, 96][rng.usize(..5)]);
        let steps = (0..rng.usize(2..10)).map(|_| match rng.u8(..6) {
            0 => Step::BlockBarrier,
            1 => Step::WarpBarrier,
            _ => Step::Access(Access::random(rng, blocks, threads)),
        });
        Self { blocks, threads, steps: steps.collect(), is_shared: rng.bool() }
    }

    fn ptx(&self) -> String {
        let shared = format!(".shared .align 8 .b8 tile[{LEN}]; cvta.shared.u64 d0, tile;");
        let steps = self.steps.iter().map(|step| match step {
            Step::BlockBarrier => "\nbar.sync 0;".to_owned(),
            Step::WarpBarrier => "\nbar.warp.sync -1;".to_owned(),
            Step::Access(access) => format!("\n{}", access.ptx()),
        });
        [if self.is_shared { shared } else { "mov.b64 d0, a;".to_owned() }].into_iter().chain(steps).collect()
    }

    fn events_by_byte(&self) -> Vec<Vec<Event>> {
        let mut events = vec![Vec::new(); (LEN * self.blocks) as usize];
        let (mut block_phase, mut warp_phase) = (0, 0);
        for &step in &self.steps {
            let Step::Access(access) = step else {
                block_phase += usize::from(matches!(step, Step::BlockBarrier));
                warp_phase += 1;
                continue;
            };
            for block in (0..self.blocks).filter(|&block| access.block.is_none_or(|only| only == block)) {
                for thread in access.first..self.threads.min(access.first + access.count) {
                    let start = (access.start + thread * access.stride) % LEN + u32::from(self.is_shared) * block * LEN;
                    for byte in start..start + access.size {
                        events[byte as usize].push(Event {
                            block,
                            thread,
                            block_phase,
                            warp_phase,
                            value: access.value,
                        });
                    }
                }
            }
        }
        events
    }

    fn verdict(&self) -> Verdict {
        let initial = if self.is_shared { None } else { Some(0) };
        let verdict_on = |events: &[Event], index: usize| {
            let event = events[index];
            // What it writes, or would read if only the writes that come before it were made.
            let mut earlier = events[..=index].iter().rev().filter(|earlier| earlier.is_ordered_with(event));
            let value = earlier.find_map(|earlier| earlier.value).or(initial);
            let writes = events.iter().filter(|other| other.value.is_some() && !other.is_ordered_with(event));
            let verdicts = writes.map(|write| match (write.value == value, event.value) {
                (true, Some(_)) => Verdict::NoRace,
                (true, None) => Verdict::HarmlessRace,
                (false, _) => Verdict::Race,
            });
            verdicts.max()
        };
        let worst = |events: &Vec<Event>| (0..events.len()).filter_map(|index| verdict_on(events, index)).max();
        self.events_by_byte().iter().filter_map(worst).max().unwrap_or(Verdict::NoRace)
    }

    /// Whether the check's answer is one that the verdict rules out.
    fn is_misjudged(&self, verdict: Verdict) -> bool {
        let outcome = kernel(&self.ptx()).blocks(self.blocks).threads(self.threads).run().outcome;
        assert_eq!(outcome.fault, None, "{}", self.ptx());
        outcome.findings.iter().any(|finding| finding.kind == FindingKind::Race) != (verdict == Verdict::Race)
    }

    /// Drops the steps that the check is also wrong without.
    fn shrunk(mut self, verdict: Verdict) -> Self {
        for index in (0..self.steps.len()).rev() {
            let step = self.steps.remove(index);
            if self.verdict() != verdict || !self.is_misjudged(verdict) {
                self.steps.insert(index, step);
            }
        }
        self
    }
}

#[track_caller]
fn check_programs_with(verdict: Verdict) {
    let count = number_from_environment("CUSCOPE_RACE_PROGRAMS", 2000);
    let programs = (0..count).map(|seed| Program::random(&mut Rng::with_seed(seed)));
    let programs: Vec<_> = programs.filter(|program| program.verdict() == verdict).collect();
    assert!(programs.len() as u64 > count / 4, "too few programs are of this sort");
    let misjudged = programs.into_iter().filter(|program| program.is_misjudged(verdict));
    let misjudged: Vec<_> = misjudged.map(|program| format!("{:?}", program.shrunk(verdict))).collect();
    assert!(misjudged.is_empty(), "{} programs:\n{}", misjudged.len(), misjudged.join("\n"));
}

#[test]
fn no_race_is_invented() {
    check_programs_with(Verdict::NoRace);
}

#[test]
fn no_race_between_different_values_is_missed() {
    check_programs_with(Verdict::Race);
}
