//! Logical time in a context, by which we know what work is done without asking the driver.
//!
//! Whoever queues work reads the clock *afterwards* and keeps that as the work's stamp. Whoever
//! waits for a stream, or records an event on it, ticks the clock *beforehand*. The wait then covers
//! all of that stream's work with a stamp up to the one that the tick ended. Queuing only reads the
//! clock, so threads do not contend for it.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stamp(u64);

impl Stamp {
    /// The stamp of no work, which is always done.
    pub const NONE: Self = Self(0);
    /// The stamp of work that other code may queue at any time. Only the end of its stream covers it.
    pub const OPEN: Self = Self(u64::MAX);
}

/// A stamp that only rises.
#[derive(Default)]
pub(crate) struct Watermark(AtomicU64);

impl Watermark {
    #[inline]
    pub fn get(&self) -> Stamp {
        Stamp(self.0.load(SeqCst))
    }

    #[inline]
    pub fn raise(&self, stamp: Stamp) {
        if self.get() < stamp {
            self.0.fetch_max(stamp.0, SeqCst);
        }
    }
}

/// Aligned so that a tick does not evict its neighbours from other cores' caches.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Clock {
    ticks: AtomicU64,
    /// Work up to this stamp is done on every stream.
    pub done: Watermark,
}

impl Clock {
    #[inline]
    pub fn now(&self) -> Stamp {
        Stamp(self.ticks.load(SeqCst) + 1)
    }

    /// Ends the present stamp, and returns it.
    pub fn tick(&self) -> Stamp {
        Stamp(self.ticks.fetch_add(1, SeqCst) + 1)
    }
}
