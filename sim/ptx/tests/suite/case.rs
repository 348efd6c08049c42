//! Wraps a few lines of PTX into a kernel, runs it, and judges what came of it.
//!
//! The lines can use these registers:
//!
//! | Name | Holds |
//! |---|---|
//! | `a`, `b` | the two arguments, each a pointer to 1,024 zeros |
//! | `junk` | a pointer to 1,024 bytes that nothing has written |
//! | `tid`, `bid` | the thread's and the block's number in x |
//! | `mine` | `a + 4 * tid` |
//! | `first`, `block0` | whether `tid`, or `bid`, is 0 |
//! | `r0` to `r7`, `d0` to `d3`, `p`, `q` | nothing yet: 32 bits, 64 bits and predicates |
//!
//! `«wrong|right»` makes twins of a kernel: one has a mistake, and the other must be silent. A finding must be at
//! the line that ends in `// here`. In its expected words, `THERE` stands for the line that ends in `// there`.

use cuscope_ptx::{
    Denied, Fault, FindingKind, GlobalMemory, Landmark, Launch, Memory, Module, Outcome, PlainMemory, View,
};
use std::ops::Range;

pub const HEADER: &str = ".version 8.0\n.target sm_80\n.address_size 64\n";

const START: &str = "
.entry test(.param .u64 param_a, .param .u64 param_b, .param .u64 param_junk) {
    .reg .b64 a, b, junk, mine, d<4>; .reg .b32 tid, bid, r<8>; .reg .pred first, block0, p, q;
    ld.param.u64 a, [param_a]; ld.param.u64 b, [param_b]; ld.param.u64 junk, [param_junk];
    mov.u32 tid, %tid.x; mov.u32 bid, %ctaid.x; mad.wide.u32 mine, tid, 4, a;
    setp.eq.u32 first, tid, 0; setp.eq.u32 block0, bid, 0;
";

#[derive(Clone)]
pub struct Case {
    declarations: String,
    body: String,
    grid: [u32; 3],
    block: [u32; 3],
    views: Option<[(Range<u64>, bool); 2]>,
    denial_of_b: Option<Denied>,
    adjust: fn(&mut Launch<'_>),
}

/// A kernel with this body, for one thread.
pub fn kernel(body: &str) -> Case {
    let (declarations, body) = (String::new(), body.to_owned());
    Case { declarations, body, grid: [1; 3], block: [1; 3], views: None, denial_of_b: None, adjust: |_| {} }
}

impl Case {
    /// Puts these declarations before the kernel.
    pub fn after(self, declarations: &str) -> Self {
        Self { declarations: declarations.to_owned(), ..self }
    }

    pub fn threads(self, count: u32) -> Self {
        Self { block: [count, 1, 1], ..self }
    }

    pub fn blocks(self, count: u32) -> Self {
        Self { grid: [count, 1, 1], ..self }
    }

    pub fn shape(self, grid: [u32; 3], block: [u32; 3]) -> Self {
        Self { grid, block, ..self }
    }

    /// Makes `a` and `b` views of these parts of one allocation. The flags say which may be written.
    pub fn views(self, a: (Range<u64>, bool), b: (Range<u64>, bool)) -> Self {
        Self { views: Some([a, b]), ..self }
    }

    /// Has the memory refuse `b`'s allocation.
    pub fn denying_b(self, denial: Denied) -> Self {
        Self { denial_of_b: Some(denial), ..self }
    }

    pub fn launched(self, adjust: fn(&mut Launch<'_>)) -> Self {
        Self { adjust, ..self }
    }

    fn text(&self) -> String {
        format!("{HEADER}{}{START}{}\n}}\n", self.declarations, self.body)
    }

    pub fn run(&self) -> Run {
        self.run_text(self.text())
    }

    /// Expects no finding and no fault, and gives the words of `a`.
    #[track_caller]
    pub fn is_silent(&self) -> Vec<u32> {
        self.run().is_silent()
    }

    /// Expects one finding from the wrong twin, which then runs to its end, and none from the right one.
    #[track_caller]
    pub fn reports(&self, kind: FindingKind, words: &[&str]) {
        self.twin(0).has(None, kind, words);
        self.twin(1).is_silent();
    }

    /// Like `reports`, for a mistake that stops the kernel.
    #[track_caller]
    pub fn faults(&self, fault: Fault, kind: FindingKind, words: &[&str]) {
        self.twin(0).has(Some(fault), kind, words);
        self.twin(1).is_silent();
    }

    /// Runs the wrong twin for 0, and the right one for 1.
    pub fn twin(&self, side: usize) -> Run {
        let choose = |(index, part)| if index % 2 == 0 { part } else { str::split(part, '|').nth(side).unwrap() };
        self.run_text(self.text().split(['«', '»']).enumerate().map(choose).collect())
    }

    fn run_text(&self, text: String) -> Run {
        let module = Module::parse(&text).unwrap_or_else(|error| panic!("{error}\n{text}"));
        let mut plain = PlainMemory::default();
        let mut pointers = [plain.add(&[0; 1024]), plain.add(&[0; 1024]), plain.add_unwritten(1024)];
        let (a, data) = (pointers[0], plain.add(&vec![0; module.data_len() as usize]));
        module.initialize(plain.bytes(data).unwrap(), data);
        let mut views = Vec::new();
        for (argument, (part, is_writable)) in self.views.clone().into_iter().flatten().enumerate() {
            pointers[argument] = a + part.start;
            views.push(View { argument, range: a + part.start..a + part.end, is_writable });
        }
        let mut launch = Launch::new(self.grid, self.block, bytemuck::bytes_of(&pointers));
        (launch.data_address, launch.views, launch.instruction_limit) = (data, &views, 1_000_000);
        (self.adjust)(&mut launch);
        let mut memory = Denying { plain, denied: self.denial_of_b.map(|denial| (pointers[1], denial)) };
        let outcome = module.run(module.kernels().last().unwrap(), &launch, &mut memory);
        let words = memory.plain.bytes(a).unwrap().chunks(4).map(bytemuck::pod_read_unaligned).collect();
        Run { text, outcome, words }
    }
}

pub struct Run {
    text: String,
    pub outcome: Outcome,
    /// The contents of `a`'s allocation.
    pub words: Vec<u32>,
}

impl Run {
    #[track_caller]
    pub fn is_silent(&self) -> Vec<u32> {
        let Outcome { findings, fault, .. } = &self.outcome;
        assert!(findings.is_empty() && fault.is_none(), "not silent: {fault:?}, {findings:?}\n{}", self.text);
        self.words.clone()
    }

    /// Expects exactly one finding.
    #[track_caller]
    pub fn has(&self, fault: Option<Fault>, kind: FindingKind, words: &[&str]) {
        let Outcome { findings, .. } = &self.outcome;
        let [finding] = &findings[..] else { panic!("expected one finding: {findings:?}\n{}", self.text) };
        let here = marked_line(&self.text, "// here").expect("no line is marked");
        assert_eq!((self.outcome.fault, finding.kind, finding.line), (fault, kind, here), "{}", finding.text);
        let there = format!("PTX line {}", marked_line(&self.text, "// there").unwrap_or(0));
        for words in words.iter().map(|words| words.replace("THERE", &there)).chain([format!("PTX line {here}")]) {
            assert!(finding.text.contains(&words), "{words:?} is not in {:?}", finding.text);
        }
    }
}

/// `PlainMemory`, with one address that is freed or out of reach.
struct Denying {
    plain: PlainMemory,
    denied: Option<(u64, Denied)>,
}

impl GlobalMemory for Denying {
    fn with_allocation(&mut self, address: u64, visit: &mut dyn FnMut(Memory<'_>)) -> Result<(), Denied> {
        match self.denied {
            Some((denied, denial)) if denied == address => Err(denial),
            _ => self.plain.with_allocation(address, visit),
        }
    }

    fn nearest(&mut self, address: u64) -> Option<Landmark> {
        self.plain.nearest(address)
    }
}

pub fn marked_line(text: &str, mark: &str) -> Option<u32> {
    text.lines().position(|line| line.ends_with(mark)).map(|index| index as u32 + 1)
}

pub fn number_from_environment(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect(name))
}
