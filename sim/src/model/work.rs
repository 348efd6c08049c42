//! The kinds of work that a stream can hold.

use super::foreign::Foreign;
use super::handle::{Address, StreamHandle, UserData};
use super::kernel::Launch;
use super::memory::MemoryKind;
use super::nccl::Batch;
use crate::check::Rows;
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

/// All of one allocation. A graph's memory keeps its addresses for as long as a node or queued work shares these.
pub(crate) type Addresses = Arc<Range<Address>>;

#[derive(Clone)]
pub(crate) enum Source {
    /// Device, pinned or managed memory.
    Memory(Rows),
    /// Pageable memory in a graph, which is read at each replay.
    Pageable(Rows),
    /// What pageable memory held during the call.
    Staged(Arc<Vec<u8>>),
    /// A value to repeat.
    Pattern(Vec<u8>),
}

#[derive(Clone, Copy)]
pub(crate) enum Target {
    Memory(Rows),
    /// Pageable memory. Outside a graph, the caller waits for the copy.
    Pageable(Rows),
}

#[derive(Clone)]
pub(crate) enum Work {
    /// Does nothing. It is queued for what it has to come after.
    Wait,
    /// The recording of an event.
    Timestamp(Arc<OnceLock<Instant>>),
    Allocate(Addresses),
    Free(Addresses, MemoryKind),
    Copy {
        from: Source,
        to: Target,
    },
    Kernel(Arc<Launch>),
    Foreign(Arc<Foreign>),
    Collectives(Arc<Batch>),
    HostFunction(unsafe extern "C" fn(UserData), UserData),
    Callback(unsafe extern "C" fn(StreamHandle, i32, UserData), StreamHandle, UserData),
}

impl Work {
    /// Whether it may block, and so needs a worker thread.
    pub fn needs_a_worker(&self) -> bool {
        matches!(self, Self::Kernel(_) | Self::Foreign(_) | Self::Collectives(_)) || self.is_callback()
    }

    pub fn is_callback(&self) -> bool {
        matches!(self, Self::HostFunction(..) | Self::Callback(..))
    }

    pub fn touches_memory(&self) -> bool {
        matches!(
            self,
            Self::Allocate(..)
                | Self::Free(..)
                | Self::Copy { .. }
                | Self::Kernel(_)
                | Self::Foreign(_)
                | Self::Collectives(_)
        )
    }

    /// Whether it is a copy from or to the allocation with this range.
    pub fn copies_within(&self, start: Address, len: usize) -> bool {
        let inside = |rows: &Rows| (start..start + len as Address).contains(&rows.start());
        matches!(self, Self::Copy { from: Source::Memory(rows), .. } if inside(rows))
            || matches!(self, Self::Copy { to: Target::Memory(rows), .. } if inside(rows))
    }
}
