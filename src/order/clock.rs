//! Logical time in a context, by which we know what work is done without asking the driver.
//!
//! Two rules make it work:
//!
//! 1. Whoever queues work reads the clock *afterwards*, and keeps that reading as the work's stamp.
//!    (`usage.rs` also takes a provisional stamp beforehand.)
//! 2. Whoever waits for a stream, or records an event on it, ticks the clock *beforehand*.
//!
//! Suppose a tick takes the clock from 5 to 6. Work with a stamp of 5 or less read the clock before
//! that tick, so it was queued before the wait began, and the wait *covers* it. Queuing only reads the
//! clock, so threads do not contend for it.

use crate::sync::atomic::{AtomicU64, Ordering::SeqCst};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stamp(u64);

impl Stamp {
    /// The stamp of no work, which is always done.
    pub const NONE: Self = Self(0);
    /// The stamp of work that other code may queue at any time. Only the end of its stream covers it.
    pub const END_OF_STREAM: Self = Self(u64::MAX);
}

/// The highest of the stamps that it was given.
#[derive(Default)]
pub(super) struct HighestStamp(AtomicU64);

impl HighestStamp {
    #[inline]
    pub fn get(&self) -> Stamp {
        Stamp(self.0.load(SeqCst))
    }

    #[inline]
    pub fn raise(&self, stamp: Stamp) {
        // Reading first avoids a write to a shared cache line.
        if self.get() < stamp {
            self.0.fetch_max(stamp.0, SeqCst);
        }
    }
}

/// Aligned so that a tick does not evict its neighbours from other cores' caches.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct LogicalClock {
    /// One less than the time, which starts at 1 because 0 is `Stamp::NONE`.
    ticks: AtomicU64,
    /// Work up to this stamp is done on every stream of the context.
    pub done_everywhere: HighestStamp,
}

impl LogicalClock {
    #[inline]
    pub fn now(&self) -> Stamp {
        Stamp(self.ticks.load(SeqCst) + 1)
    }

    /// Moves the clock on, and returns the time that it showed before. A wait that begins now covers that stamp.
    pub fn tick(&self) -> Stamp {
        Stamp(self.ticks.fetch_add(1, SeqCst) + 1)
    }
}
