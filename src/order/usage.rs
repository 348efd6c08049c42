//! Which streams have used a piece of memory, so that the next one can wait for them.
//!
//! Queuing work takes three steps, in `queue_in_order`:
//!
//! 1. **Claim.** Under the memory's lock, make the stream wait as needed, and note the use with the present stamp.
//! 2. Queue the work, without the lock.
//! 3. **Confirm.** If the clock has ticked since the claim, note the use again with the new stamp.
//!
//! The third step is there because the first stamp was read too early. Say we claim at stamp 5. Before
//! our work is queued, another thread synchronizes the stream, and so learns that it is done up to 5.
//! Our work would pass for finished. But that thread ticked the clock, so we confirm at 6. Our own claim
//! ticks it too if it records an event, and confirming then changes nothing that matters.
//!
//! Rust's borrows keep out any use of the *same bytes* that conflicts with ours until we have confirmed.
//! But one record serves a whole buffer, so another thread can be writing another view of it meanwhile.
//! For memory that is also reached without a borrow, `turns.rs` keeps such uses out.

use super::clock::Stamp;
use super::context_streams::ContextStreams;
use super::live::LiveStream;
use super::marker::MarkIndex;
use super::open::OpenStream;
use super::spoiled::has_any_failed;
use super::timeline::Timeline;
use super::uses::{SpareUse, Uses, key_of};
use crate::driver::Current;
use crate::error::{ContextId, Error, Result, hook};
use crate::sync::{Lock, MutexGuard};
use smallvec::SmallVec;
use std::sync::{Arc, OnceLock};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
}

/// When an operation is followed by a mark, which lets others wait for it and not for what is queued later.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Marking {
    Never,
    /// If another stream is likely to take some of its memory over next.
    BeforeATakeover,
    Always,
}

/// A stream, and the stamp that it has to reach.
struct Conflict {
    timeline: Arc<Timeline>,
    stamp: Stamp,
    has_only_read: bool,
}

type Conflicts = SmallVec<[Conflict; 3]>;

/// The uses that were unfinished at some moment.
#[derive(Default)]
pub(crate) struct UnfinishedUses(Conflicts);

impl UnfinishedUses {
    /// Asks the driver, without blocking, whether they are all done now.
    pub fn poll(&self, current: Current<'_>) -> Result<bool> {
        for Conflict { timeline, stamp, has_only_read } in &self.0 {
            match hook::postpone(|| timeline.poll(current, *stamp)) {
                Ok(true) => {}
                Err(error) if *has_only_read && timeline.is_lost_elsewhere(current, &error) => {}
                answer => return answer,
            }
        }
        Ok(true)
    }
}

/// The record of who has used a piece of memory. Streams of other contexts use pinned memory, and read in copies.
#[derive(Default)]
pub(crate) struct Usage {
    /// Most memory has one owner, and its record takes no heap.
    own: Lock<Uses>,
    /// Where the record is once it has been shared.
    shared: OnceLock<Arc<Shared>>,
}

struct Shared {
    uses: Lock<Uses>,
    /// What every use gives from now on.
    failure: OnceLock<Error>,
}

impl Usage {
    #[inline(always)]
    fn lock(&self) -> Result<MutexGuard<'_, Uses>> {
        if self.shared.get().is_none() {
            let own = self.own.lock()?;
            // `share` moves the record under this lock.
            if self.shared.get().is_none() {
                return Ok(own);
            }
        }
        self.shared.get().expect("a record stays shared").uses.lock()
    }

    /// Gives another handle to the same record, for someone who will use the memory without a borrow of it.
    pub fn share(&self) -> Result<Self> {
        let mut own = self.own.lock()?;
        let shared = self
            .shared
            .get_or_init(|| Arc::new(Shared { uses: Lock::new(std::mem::take(&mut *own)), failure: OnceLock::new() }));
        Ok(Self { own: Lock::default(), shared: shared.clone().into() })
    }

    /// A new record, whose first use waits for the uses that `earlier` has now.
    pub fn after(earlier: &Self) -> Result<Self> {
        let mut uses = Uses::default();
        for Conflict { timeline, stamp, .. } in earlier.conflicts(Access::Write)? {
            let mut found = uses.take(&timeline);
            found.note(Access::Write, stamp);
            uses.insert(found);
        }
        Ok(Self { own: Lock::new(uses), shared: OnceLock::new() })
    }

    /// What all handles to a shared record have in common.
    #[inline]
    pub fn shared_key(&self) -> Option<usize> {
        self.shared.get().map(|shared| Arc::as_ptr(shared).addr())
    }

    /// Fails if the memory may hold what a failed collective has left, or was computed from that.
    #[inline(always)]
    pub fn check_not_spoiled(&self) -> Result<()> {
        match self.shared.get().and_then(|shared| shared.failure.get()) {
            Some(error) => Err(error.clone()),
            None if has_any_failed() => self.check_writes_not_spoiled(),
            None => Ok(()),
        }
    }

    /// It is kept apart so that programs with no failed collective do not pay for it.
    #[cold]
    fn check_writes_not_spoiled(&self) -> Result<()> {
        self.lock()?.check_not_spoiled()
    }

    /// Makes every later use of a shared record fail.
    #[cfg(feature = "nccl")]
    pub fn spoil(&self, error: &Error) {
        self.shared.get().inspect(|shared| _ = shared.failure.set(error.clone()));
    }

    /// Notes that all work which is queued in a context so far may read the memory.
    pub fn note_reads_by_all(&self, streams: &ContextStreams) -> Result<()> {
        let (timelines, mut uses) = (streams.timelines()?, self.lock()?);
        for timeline in &timelines {
            let mut found = uses.take(timeline);
            found.note(Access::Read, timeline.progress.work_so_far());
            uses.insert(found);
        }
        Ok(())
    }

    /// Notes that other code has queued an access on `stream` since that was claimed.
    pub fn confirm(&self, stream: &OpenStream, access: Access) -> Result<()> {
        self.lock().map(|mut uses| uses.confirm(stream, access, stream.progress().note_work()))
    }

    /// Whether another stream is likely to take the memory over after its latest use.
    pub fn expects_a_takeover(&self) -> bool {
        self.lock().is_ok_and(|uses| uses.visits.may_be_over())
    }

    fn hold_mark(&self, stream: &OpenStream, mark: Option<MarkIndex>) {
        if let Ok(mut uses) = self.lock()
            && let Some(own) = uses.find(key_of(&stream.timeline))
        {
            own.hold(mark);
        }
    }

    /// For memory that was just allocated on `stream`: notes that the work queued there so far may write it.
    #[inline(always)]
    pub fn beginning_on(stream: &OpenStream, spare: Option<SpareUse>) -> Self {
        Self { own: Lock::new(Uses::beginning_on(stream, spare)), shared: OnceLock::new() }
    }

    /// For memory that is given up: takes out the entry of `stream`, for the next record that begins on that.
    #[inline(always)]
    pub fn take_spare(&mut self, stream: &OpenStream) -> Option<SpareUse> {
        self.own.get_mut().take_spare(stream)
    }

    /// Says whether another stream is likely to take the memory over after this use.
    #[inline(always)]
    fn claim(&self, current: Current<'_>, stream: &OpenStream, access: Access, stamp: Stamp) -> Result<bool> {
        let mut uses = self.lock()?;
        if uses.claim_without_waiting(stream, access, stamp) {
            return Ok(uses.visits.may_be_over());
        }
        drop(uses);
        self.claim_and_wait(current, stream, access, stamp)
    }

    /// A capturing stream cannot wait for work outside its graph, so the host waits in its place, with the
    /// lock held. Hence this is in relaxed capture mode even where its caller is not.
    #[cold]
    fn claim_and_wait(&self, current: Current<'_>, stream: &OpenStream, access: Access, stamp: Stamp) -> Result<bool> {
        let claim = |current: Current<'_>| {
            let mut uses = self.lock()?;
            uses.claim_and_wait(current, stream, access, stamp).map(|()| uses.visits.may_be_over())
        };
        hook::postpone(|| current.relaxed(claim))
    }

    /// Orders `stream` for an access that other code may queue on it at any time from now on.
    pub fn claim_for_other_code(&self, current: Current<'_>, stream: &OpenStream, access: Access) -> Result<()> {
        self.claim(current, stream, access, stream.progress().note_foreign_work()).map(drop)
    }

    /// The uses that conflict with an access and are not known to be done.
    fn conflicts(&self, access: Access) -> Result<Conflicts> {
        self.conflicts_except_on(None, access)
    }

    #[inline]
    fn conflicts_except_on(&self, except: Option<&OpenStream>, access: Access) -> Result<Conflicts> {
        let mut found = Conflicts::new();
        for other in self.lock()?.iter(access == Access::Write) {
            let stamp = other.conflict_with(access);
            if !other.is_done(stamp) && except.is_none_or(|stream| !Arc::ptr_eq(&stream.timeline, &other.timeline)) {
                found.push(Conflict { timeline: other.timeline.clone(), stamp, has_only_read: other.has_only_read() });
            }
        }
        Ok(found)
    }

    /// Whether the host may make an access now, as far as we know without asking the driver.
    pub fn is_free_for(&self, access: Access) -> Result<bool> {
        Ok(self.conflicts(access)?.is_empty())
    }

    /// Whether a stream of some context other than `owner` may still be using the memory.
    pub fn is_in_use_outside(&self, owner: ContextId) -> bool {
        self.conflicts(Access::Write).map_or(true, |all| all.iter().any(|found| found.timeline.context() != owner))
    }

    /// The uses so far that are not known to be done.
    pub fn unfinished(&self) -> Result<UnfinishedUses> {
        self.conflicts(Access::Write).map(UnfinishedUses)
    }

    /// Asks the driver, without blocking, whether every use is done.
    pub fn poll(&self, current: Current<'_>) -> Result<bool> {
        self.unfinished()?.poll(current)
    }

    /// For memory that is given up, so that no use can be added: like [`Self::poll`], for the streams other than `own`.
    pub fn poll_last_uses_elsewhere(&self, current: Current<'_>, own: &OpenStream) -> Result<bool> {
        self.lock()?.end_foreign_work();
        UnfinishedUses(self.conflicts_except_on(Some(own), Access::Write)?).poll(current)
    }

    /// Blocks until the uses that conflict with an access are done, apart from those on `except`.
    pub fn wait(&self, current: Current<'_>, access: Access, except: Option<&OpenStream>) -> Result<()> {
        for Conflict { timeline, stamp, has_only_read } in &self.conflicts_except_on(except, access)? {
            match hook::postpone(|| timeline.wait(current, *stamp)) {
                Err(error) if *has_only_read && timeline.is_lost_elsewhere(current, &error) => {}
                answer => answer?,
            }
        }
        Ok(())
    }

    /// Whether work that is queued on `stream` from now on comes after every use, so that a free can be
    /// queued there with no wait. It takes `&mut self` only to spare the lock.
    #[inline(always)]
    pub fn ends_on(&mut self, stream: &OpenStream) -> bool {
        let own_key = key_of(&stream.timeline);
        match self.shared.get() {
            None => self.own.get_mut().end_on(own_key),
            Some(shared) => shared.uses.lock().is_ok_and(|uses| uses.end_on(own_key)),
        }
    }
}

/// Queues work on a stream, after the uses that conflict with its accesses, and notes those accesses.
#[inline(always)]
pub(crate) fn queue_in_order<'a, T>(
    current: Current<'_>,
    stream: &OpenStream,
    accesses: impl Iterator<Item = (&'a Usage, Access)> + Clone,
    marking: Marking,
    queue: impl FnOnce(LiveStream<'_>) -> Result<T>,
) -> Result<T> {
    let claimed_at = stream.progress().note_work();
    let mut expects_a_takeover = false;
    for (usage, access) in accesses.clone() {
        expects_a_takeover |= usage.claim(current, stream, access, claimed_at)?;
    }
    // Even if this fails it may have queued something, so the claims are confirmed either way.
    let queued = queue(stream.live(current));
    let stamp = stream.progress().note_work();
    if stamp != claimed_at {
        for (usage, access) in accesses.clone() {
            usage.lock()?.confirm(stream, access, stamp);
        }
    }
    let needs_mark = marking == Marking::Always || (marking == Marking::BeforeATakeover && expects_a_takeover);
    if needs_mark && queued.is_ok() {
        mark(current, stream, accesses.map(|(usage, _)| usage));
    }
    queued
}

/// Records a mark behind the latest use of this memory on `stream`, which has been confirmed.
///
/// A failure is no error: whoever needs an event then records one, and meets the error if it lasts.
#[cold]
pub(crate) fn mark<'a>(current: Current<'_>, stream: &OpenStream, memory: impl Iterator<Item = &'a Usage> + Clone) {
    // Letting go first allows the same event to be used again.
    memory.clone().for_each(|usage| usage.hold_mark(stream, None));
    let mark = current.relaxed(|current| stream.timeline.mark(stream.live(current))).ok();
    memory.for_each(|usage| usage.hold_mark(stream, mark));
}
