//! Work that ends without its result, and without the driver's knowing.
//!
//! A collective whose peer has died runs until we abort it. The driver then takes it for finished, and runs the work behind
//! it on partial data. All of that work is still unfinished just before the abort. So at that moment we *spoil* the
//! unfinished stamps of every stream that could be waiting for it:
//!
//! ```text
//! stream A   wrote w at 3, which is known to be done;   all-reduce of x at 4;   wrote y at 4      4 is spoiled
//! stream B   wrote z at 4, and is idle                                                            nothing is
//! ```
//!
//! Memory whose last write is spoiled, here x and y, gives the error at every later use. So nothing spreads further.

use super::clock::Stamp;
use crate::error::{Error, Result};
use crate::sync::Lock;
use std::sync::Weak;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::SeqCst};

/// The cause of some spoiled work.
#[derive(Clone)]
pub(crate) struct Failure {
    pub error: Error,
    /// The user's handle to what has failed. Streams go on reporting the error until that is dropped.
    pub handle: Weak<()>,
}

impl Failure {
    fn is_held(&self) -> bool {
        self.handle.strong_count() > 0
    }
}

/// Counts failures twice: it is odd while one is being marked. An operation that sees it change may have missed the marks.
#[derive(Default)]
pub(crate) struct FailureCount {
    count: AtomicU64,
    last: Lock<Option<Failure>>,
}

/// Those of all contexts.
pub(crate) static ALL_FAILURES: FailureCount = FailureCount { count: AtomicU64::new(0), last: Lock::new(None) };

static CAN_FAIL: AtomicBool = AtomicBool::new(false);

/// Whether the process has made a communicator. Until then, operations need not watch for failures.
#[inline(always)]
pub(crate) fn can_fail() -> bool {
    cfg!(feature = "nccl") && CAN_FAIL.load(SeqCst)
}

#[cfg(feature = "nccl")]
pub(crate) fn expect_failures() {
    CAN_FAIL.store(true, SeqCst);
}

/// Until this is true, there are no marks to look at.
#[inline(always)]
pub(crate) fn has_any_failed() -> bool {
    ALL_FAILURES.get() != 0
}

impl FailureCount {
    #[inline(always)]
    pub fn get(&self) -> u64 {
        self.count.load(SeqCst)
    }

    /// The count, once no failure is being marked.
    #[inline(always)]
    pub fn settled(&self) -> Result<u64> {
        loop {
            match self.get() {
                count if count.is_multiple_of(2) => return Ok(count),
                _ => crate::driver::refuse_ending().map(|()| super::door::pause())?,
            }
        }
    }

    /// The last failure, if there has been one since the count was `before`.
    #[inline(always)]
    pub fn since(&self, before: u64) -> Option<Failure> {
        if self.get() == before { None } else { self.last() }
    }

    #[cold]
    fn last(&self) -> Option<Failure> {
        self.last.lock().ok()?.clone()
    }

    /// Fails while the handle to what has last failed is alive.
    pub fn check(&self) -> Result<()> {
        self.since(0).filter(Failure::is_held).map_or(Ok(()), |failure| Err(failure.error))
    }

    /// Keeps new operations waiting until the result is dropped. Only one thread at a time may do this.
    #[cfg(feature = "nccl")]
    pub fn begin(&self, failure: &Failure) -> Result<impl Sized> {
        *self.last.lock()? = Some(failure.clone());
        self.count.fetch_add(1, SeqCst);
        Ok(scopeguard::guard((), |()| _ = self.count.fetch_add(1, SeqCst)))
    }
}

/// How many ranges have been spoiled, on all streams.
static RANGES: AtomicU32 = AtomicU32::new(0);

/// A moment, as the number of ranges that had been spoiled by then.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RangeCount(u32);

impl RangeCount {
    pub fn now() -> Self {
        Self(RANGES.load(SeqCst))
    }
}

struct Range {
    earlier_ranges: RangeCount,
    after: Stamp,
    up_to: Stamp,
    failure: Failure,
    is_reported: bool,
}

/// The spoiled stamps of one stream.
#[derive(Default)]
pub(super) struct SpoiledStamps(Lock<Vec<Range>>);

impl SpoiledStamps {
    pub fn add(&self, after: Stamp, up_to: Stamp, failure: &Failure) -> Result<()> {
        let mut ranges = self.0.lock()?;
        let earlier_ranges = RangeCount(RANGES.fetch_add(1, SeqCst));
        ranges.push(Range { earlier_ranges, after, up_to, failure: failure.clone(), is_reported: false });
        Ok(())
    }

    /// Fails if the work with this stamp is spoiled. Other code's work has no stamp but the stream's end, so it counts
    /// as spoiled by every range since `was_whole_at`.
    pub fn check(&self, stamp: Stamp, was_whole_at: RangeCount) -> Result<()> {
        let holds = |range: &&Range| match stamp {
            Stamp::END_OF_STREAM => range.earlier_ranges >= was_whole_at,
            _ => range.after < stamp && stamp <= range.up_to,
        };
        self.0.lock()?.iter().find(holds).map_or(Ok(()), |range| Err(range.failure.error.clone()))
    }

    /// For a wait on the whole stream. It fails at least once for each failure, and for as long as that one's handle lives.
    pub fn report(&self) -> Result<()> {
        let mut reported = Ok(());
        for range in self.0.lock()?.iter_mut().filter(|range| !range.is_reported || range.failure.is_held()) {
            range.is_reported = true;
            reported = Err(range.failure.error.clone());
        }
        reported
    }
}
