//! The names of the driver's objects. A handle is a number that is never given out twice, so a stale
//! one is always recognized.

use crate::check::QueueId;
use std::fmt;

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(transparent)]
        pub struct $name(pub(crate) usize);
    )*};
}

handles! {
    /// `CUcontext`.
    ContextHandle,
    /// `CUgreenCtx`. As a `CUcontext`, a green context has the same number.
    GreenHandle,
    /// `CUdevResourceDesc`.
    DescriptorHandle,
    /// `CUstream`.
    StreamHandle,
    /// `CUevent`.
    EventHandle,
    /// `CUmodule`.
    ModuleHandle,
    /// `CUfunction`.
    FunctionHandle,
    /// `CUlibrary`.
    LibraryHandle,
    /// `CUkernel`. Launches and questions of occupancy also take it in place of a `CUfunction`.
    KernelHandle,
    /// `CUgraph`. It also names the capture that builds the graph.
    GraphHandle,
    /// `CUgraphNode`.
    NodeHandle,
    /// `CUgraphExec`.
    ExecutableHandle,
    /// `CUuserObject`.
    UserObjectHandle,
    /// `CUmemoryPool`.
    PoolHandle,
    /// `ncclComm_t`.
    CommunicatorHandle,
    /// A callback's `void *`, which is never read.
    UserData,
}

/// `CUdeviceptr`.
pub type Address = u64;

/// An allocation's name in the store. Programs know it only by its address.
#[derive(Clone, Copy)]
pub(crate) struct AllocationHandle(pub usize);

impl ContextHandle {
    pub(crate) const NULL: Self = Self(0);
}

impl CommunicatorHandle {
    pub(crate) const NULL: Self = Self(0);
}

impl GreenHandle {
    pub(crate) fn as_context(self) -> ContextHandle {
        ContextHandle(self.0)
    }
}

impl GraphHandle {
    pub(crate) fn node(self, index: usize) -> NodeHandle {
        NodeHandle(self.0 << NodeHandle::INDEX_BITS | index)
    }
}

/// A node's handle has its graph's in the high bits, and its index there in the low ones.
impl NodeHandle {
    pub(crate) const NULL: Self = Self(0);
    const INDEX_BITS: u32 = 24;

    pub(crate) fn graph(self) -> GraphHandle {
        GraphHandle(self.0 >> Self::INDEX_BITS)
    }

    pub(crate) fn index(self) -> usize {
        self.0 % (1 << Self::INDEX_BITS)
    }
}

impl StreamHandle {
    pub(crate) const NULL: Self = Self(0);
    /// `CU_STREAM_LEGACY`, another name for the null stream.
    pub(crate) const LEGACY: Self = Self(1);
    pub(crate) const PER_THREAD: Self = Self(2);

    pub(crate) fn queue(self) -> QueueId {
        QueueId(self.0)
    }
}

/// A context from its start to its end. After a reset, a primary context has the same handle and a new id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ContextInstance {
    pub handle: ContextHandle,
    pub id: u64,
    pub device: usize,
}

impl ContextInstance {
    /// The owner of queued work that is no context's, so that no call waits for it.
    pub const NONE: Self = Self { handle: ContextHandle::NULL, id: 0, device: usize::MAX };
}

impl fmt::Display for ContextInstance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "context {} on device {}", self.id, self.device)
    }
}

/// A stream argument that has been checked. For the null stream, `handle` is that of the context's own.
#[derive(Clone, Copy)]
pub(crate) struct KnownStream {
    pub handle: StreamHandle,
    pub owner: ContextInstance,
    pub green: Option<GreenHandle>,
}
