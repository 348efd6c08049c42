//! What a run reports.

use crate::program::Pc;

/// A mistake that a kernel made.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// What sort of mistake it is.
    pub kind: FindingKind,
    /// The line of the PTX text.
    pub line: u32,
    /// Names the block, the thread, the line and the memory.
    pub text: String,
}

/// What sort of mistake a [`Finding`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FindingKind {
    /// An access was out of bounds, misaligned or to freed memory, or a call or a branch led nowhere.
    InvalidAccess,
    /// An access was to memory that the kernel's device or context cannot reach.
    Unreachable,
    /// An access broke the terms of a [`View`](crate::View).
    Argument,
    /// Nothing orders two threads' accesses to the same bytes, of which one is a write.
    Race,
    /// A value that nothing wrote reached global memory, a branch or an address.
    Uninitialized,
    /// A barrier or a warp's synchronization can never complete, or was misused.
    Barrier,
    /// The kernel reached its limit of instructions.
    Endless,
    /// The kernel reached something that is not simulated.
    Unsupported,
}

/// One thread at one instruction. Blocks and threads are numbered with x first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Thread {
    pub block: u64,
    pub thread: usize,
    pub pc: Pc,
}

/// An allocation or a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Object {
    /// By its first address.
    Allocation(u64),
    /// By its index in the module's data.
    Data(usize),
    /// By its index in the module's shared variables.
    Shared(usize),
    DynamicShared,
    ReservedShared,
    /// By the index of its function, and its own among that one's locals. Those of `alloca` come after them.
    Local(usize, usize),
    Parameters,
    Workspace,
}
