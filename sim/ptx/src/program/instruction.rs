//! Instructions as the interpreter runs them, with every name and modifier resolved.
//!
//! An operand is a register or an immediate. Anything else, such as `%tid.x` or a variable's address, is
//! put in a register by an extra instruction just before.

use super::{Space, Special};
use crate::arithmetic::{Arithmetic, MAX_INPUTS, Update};
use crate::matrix::{Product, Transfer};
use crate::types::Type;
use smallvec::SmallVec;
use std::sync::Arc;

/// The index of an instruction in its module.
pub type Pc = usize;

/// A register of a function. It has 64 bits, so a `.b128` or a vector takes several.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Register(pub u32);

impl Register {
    /// The register that takes the results which nothing reads.
    pub const SINK: Self = Self(0);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Register(Register),
    /// An index into the module's immediates.
    Immediate(u32),
}

pub type Registers = SmallVec<[Register; 4]>;
pub type Sources = SmallVec<[Source; 4]>;

pub struct Instruction {
    pub op: Op,
    pub guard: Option<Guard>,
    pub line: u32,
    pub source: Location,
}

/// `@p` or `@!p`.
#[derive(Clone, Copy)]
pub struct Guard {
    pub predicate: Register,
    pub runs_if: bool,
}

/// What `.loc` says. Line 0 stands for none.
#[derive(Clone, Copy, Default)]
pub struct Location {
    pub own: SourceLine,
    /// The outermost call that it was inlined into.
    pub inlined_at: SourceLine,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct SourceLine {
    pub file: u32,
    pub line: u32,
}

pub enum Op {
    Compute(Compute),
    ReadSpecial(Register, Special),
    /// The address at an offset into the module's data.
    DataAddress(Register, u64),
    /// The address at an offset into this call's frame.
    FrameAddress(Register, u64),
    ActiveMask(Register),

    Load(Box<Load>),
    Store(Box<Store>),
    Atomic(Box<Atomic>),
    /// With `None` it only acquires.
    Fence(Option<Scope>),
    CopyAsync(Box<CopyAsync>),
    CommitCopies,
    /// Waits until no more than so many groups of asynchronous copies are pending.
    WaitForCopies(u32),
    Mbarrier(Box<Mbarrier>),
    Collective(Box<Collective>),

    Branch(Pc),
    /// Its second part is an index into the function's lists of branch targets.
    BranchIndexed(Source, usize),
    Call(Box<Call>),
    Return,
    Exit,
    Trap,
    Sleep(Source),
    StackAllocate {
        to: Register,
        size: Source,
        alignment: u64,
    },
    StackSave(Register),
    StackRestore(Source),

    /// An index into the module's list of what is not simulated.
    Unsupported(usize),
}

impl Op {
    /// Calls `visit` with each register that it writes.
    pub fn for_each_result(&self, mut visit: impl FnMut(Register)) {
        match self {
            Self::Compute(compute) => compute.to.into_iter().for_each(visit),
            Self::Load(load) => load.to.iter().copied().for_each(visit),
            Self::Atomic(atomic) => atomic.to.iter().copied().for_each(visit),
            Self::Collective(collective) => collective.to.iter().copied().for_each(visit),
            Self::Mbarrier(mbarrier) => visit(mbarrier.to),
            Self::Call(call) => {
                for result in &call.results {
                    if let &Slot::Value(Source::Register(to)) = result {
                        visit(to);
                    }
                }
            }
            Self::ReadSpecial(to, _)
            | Self::DataAddress(to, _)
            | Self::FrameAddress(to, _)
            | Self::ActiveMask(to)
            | Self::StackAllocate { to, .. }
            | Self::StackSave(to) => visit(*to),
            _ => {}
        }
    }
}

/// An instruction whose results depend only on the same lane's inputs.
pub struct Compute {
    pub operation: Operation,
    pub to: [Register; 2],
    pub from: [Source; MAX_INPUTS],
}

pub enum Operation {
    Arithmetic(Arc<Arithmetic>, Family),
    Move,
    /// Joins `count` values of `bits` each, with the first one lowest.
    Pack {
        count: usize,
        bits: u32,
    },
    /// Moves the bits from `shift` up to the bottom.
    Unpack {
        shift: u32,
    },
    ToGeneric(Space),
    FromGeneric(Space),
    IsIn(Space),
}

/// What the checks have to know about an arithmetic instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Add,
    Subtract,
    MultiplyAdd,
    Select,
    /// It only moves and masks bits, as code that packs a struct does.
    Bitwise,
    Other,
}

#[derive(Clone, Copy)]
pub struct Address {
    pub space: Space,
    pub base: Source,
    /// Added with wrapping, so it may be negative.
    pub offset: u64,
    /// The bits that the sum has: 32 or 64 ones.
    pub mask: u64,
}

/// The threads with which an atomic or a fence agrees.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    Block,
    Device,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Strength {
    Weak,
    /// Weak by PTX's rules, but it bypasses the L1 cache. CUB used such accesses as atomics until version 2.1.
    Uncached,
    /// Atomic or volatile. Its read acquires, even if it does not say so, as code from before Volta expects.
    Strong(Scope),
    /// `ld.relaxed` or `st.relaxed`. Its read acquires only once a fence follows.
    Relaxed(Scope),
}

pub struct Load {
    pub address: Address,
    pub strength: Strength,
    pub element: Type,
    pub to: Registers,
    /// One bit for each byte that the compiler has marked as unused. Those never count as undefined.
    pub padding: u16,
}

pub struct Store {
    pub address: Address,
    pub strength: Strength,
    pub element: Type,
    pub from: Sources,
}

/// `atom`, or `red`, whose results go to a register that nothing reads.
pub struct Atomic {
    pub address: Address,
    pub scope: Scope,
    pub kind: AtomicKind,
    pub element: Type,
    pub in_global: Update,
    pub in_shared: Update,
    pub to: Registers,
    /// The operands b and c of each element.
    pub from: SmallVec<[[Source; 2]; 2]>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AtomicKind {
    Exchange,
    CompareAndSwap,
    Other,
}

pub struct CopyAsync {
    pub to: Address,
    pub from: Address,
    pub size: usize,
    /// How many bytes are read. The rest are zeros.
    pub read_size: Source,
}

pub struct Mbarrier {
    pub address: Address,
    pub action: MbarrierAction,
    pub to: Register,
    /// The count, the state or the parity that the action takes.
    pub value: Source,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MbarrierAction {
    Init,
    Invalidate,
    Arrive,
    ArriveAndDrop,
    /// `cp.async.mbarrier.arrive`, whose value is 1 with `.noinc` and otherwise 0.
    ArriveAfterCopies,
    TestState,
    TestParity,
}

/// An instruction that lanes of a warp run together, once all that it names have reached it.
pub struct Collective {
    pub kind: CollectiveKind,
    pub members: Members,
    pub to: Registers,
    pub from: Sources,
}

#[derive(Clone, Copy)]
pub enum Members {
    Mask(Source),
    WholeWarp,
    /// Those that happen to run together, as before Volta.
    Active,
}

pub enum CollectiveKind {
    Exchange(Exchange),
    SyncWarp,
    /// Its inputs are the barrier's number, the count of threads or 0 for all, and a predicate.
    Barrier(BarrierAction),
    Product(Arc<Product>),
    /// Its inputs are the stride, and then the registers that a store stores.
    Transfer(Arc<Transfer>, Address),
}

/// An instruction that gives each lane a value made of other lanes' values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exchange {
    ShuffleUp,
    ShuffleDown,
    ShuffleButterfly,
    ShuffleIndexed,
    VoteAll,
    VoteAny,
    VoteUniform,
    Ballot,
    MatchAny(Type),
    MatchAll(Type),
    Reduce(Reduction),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reduction {
    Add,
    Min(Type),
    Max(Type),
    And,
    Or,
    Xor,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BarrierAction {
    Arrive,
    Sync,
    Count,
    All,
    Any,
}

pub struct Call {
    pub callee: Callee,
    pub arguments: Vec<Slot>,
    pub results: Vec<Slot>,
}

#[derive(Clone, Copy)]
pub enum Callee {
    Function(usize),
    Indirect(Source),
}

/// A function that the driver provides.
#[derive(Clone, Copy)]
pub enum SystemCall {
    Print,
    FailAssertion,
}

impl SystemCall {
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "vprintf" => Some(Self::Print),
            "__assertfail" => Some(Self::FailAssertion),
            _ => None,
        }
    }
}

/// Where one side of a call keeps an argument or a result.
#[derive(Clone, Copy)]
pub enum Slot {
    Value(Source),
    /// An index into the function's locals.
    Variable(usize),
}
