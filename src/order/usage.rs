//! Which streams have used a piece of memory, so that the next one can wait for them.
//!
//! A read waits for earlier writes. A write waits for all earlier uses, and then replaces them in the
//! list: whoever waits for that write has waited for them too.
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

use super::clock::Stamp;
use super::live::LiveStream;
use super::open::OpenStream;
use super::timeline::Timeline;
use crate::driver::Current;
use crate::error::{Result, hook};
use crate::sync::Lock;
use smallvec::SmallVec;
use std::collections::HashMap;
use std::sync::Arc;

/// A read looks only at the writers. Once there are this many uses, it *sweeps*: it looks at all the
/// readers too, to remove those that it can.
const FIRST_SWEEP: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
}

/// The address of a stream's timeline.
type StreamKey = usize;

#[inline]
fn key_of(timeline: &Arc<Timeline>) -> StreamKey {
    Arc::as_ptr(timeline).addr()
}

/// What one stream has done with the memory.
struct Use {
    timeline: Arc<Timeline>,
    /// The stamp of its last read or write.
    last: Stamp,
    last_write: Stamp,
    /// It has waited for the writes of all other streams, so it can read again without looking at them.
    follows_all_writes: bool,
}

impl Use {
    #[inline]
    fn new(stream: &OpenStream) -> Self {
        Self {
            timeline: stream.timeline.clone(),
            last: Stamp::NONE,
            last_write: Stamp::NONE,
            follows_all_writes: false,
        }
    }

    #[inline]
    fn key(&self) -> StreamKey {
        key_of(&self.timeline)
    }

    #[inline]
    fn is_done(&self, stamp: Stamp) -> bool {
        self.timeline.progress.is_done(stamp)
    }

    /// The work of this stream that another stream's access must come after.
    fn conflict_with(&self, access: Access) -> Stamp {
        if access == Access::Write { self.last } else { self.last_write }
    }

    #[inline]
    fn note(&mut self, access: Access, stamp: Stamp) {
        self.last = self.last.max(stamp);
        if access == Access::Write {
            // Not `stamp`, which can be older when two threads queue on one stream.
            self.last_write = self.last;
        }
    }
}

/// The uses of one piece of memory, one for each stream.
#[derive(Default)]
struct Uses {
    /// Every stream whose write may be unfinished, and those readers that found room here without the heap.
    few: SmallVec<[Use; 3]>,
    /// The other readers. A new reader need not look at them, except in a sweep.
    many: Option<Box<ManyReaders>>,
}

#[derive(Default)]
struct ManyReaders {
    readers: HashMap<StreamKey, Use>,
    /// Twice the number of uses that the last sweep left, which keeps the cost of sweeps linear.
    next_sweep: usize,
}

impl Uses {
    fn len(&self) -> usize {
        self.few.len() + self.many.as_ref().map_or(0, |many| many.readers.len())
    }

    /// All uses, or only `few`.
    #[inline]
    fn iter(&self, with_all_readers: bool) -> impl Iterator<Item = &Use> {
        let many = self.many.as_ref().filter(|_| with_all_readers);
        self.few.iter().chain(many.into_iter().flat_map(|many| many.readers.values()))
    }

    #[inline]
    fn find(&mut self, key: StreamKey) -> Option<&mut Use> {
        let among_few = self.few.iter_mut().find(|found| found.key() == key);
        among_few.or_else(|| self.many.as_mut()?.readers.get_mut(&key))
    }

    fn remove(&mut self, key: StreamKey) -> Option<Use> {
        if let Some(index) = self.few.iter().position(|found| found.key() == key) {
            return Some(self.few.swap_remove(index));
        }
        let removed = self.many.as_mut()?.readers.remove(&key);
        self.many.take_if(|many| many.readers.is_empty());
        removed
    }

    fn insert(&mut self, new: Use) {
        if self.few.len() < self.few.inline_size() || !new.is_done(new.last_write) {
            self.few.push(new);
        } else {
            self.many.get_or_insert_default().readers.insert(new.key(), new);
        }
    }

    /// Takes out a stream's use, or makes a new one.
    fn take(&mut self, stream: &OpenStream) -> Use {
        self.remove(key_of(&stream.timeline)).unwrap_or_else(|| Use::new(stream))
    }

    /// Notes an access if it has nothing to wait for, and says whether that was so.
    #[inline]
    fn claim_without_waiting(&mut self, stream: &OpenStream, access: Access, stamp: Stamp) -> bool {
        let is_only_user = self.few.len() == 1 && self.many.is_none();
        let own = self.find(key_of(&stream.timeline));
        let own = own.filter(|own| is_only_user || (access == Access::Read && own.follows_all_writes));
        own.map(|own| own.note(access, stamp)).is_some()
    }

    /// Makes `stream` wait for the uses that conflict with an access, and notes that access.
    fn claim_and_wait(
        &mut self,
        current: Current<'_>,
        stream: &OpenStream,
        access: Access,
        stamp: Stamp,
    ) -> Result<()> {
        let is_sweep = self.len() >= self.many.as_ref().map_or(0, |many| many.next_sweep).max(FIRST_SWEEP);
        let own_key = key_of(&stream.timeline);
        let mut removed = SmallVec::<[StreamKey; FIRST_SWEEP]>::new();
        for other in self.iter(access == Access::Write || is_sweep).filter(|other| other.key() != own_key) {
            // The host never synchronizes a dropped stream, so its read would stay here for ever.
            let is_dropped_reader = || other.is_done(other.last_write) && other.timeline.is_retired();
            let stands_in_for_it = access == Access::Write || (is_sweep && is_dropped_reader());
            // To stand in for a use, this stream has to come after all of it, and not only after its writes.
            let wait_for = if stands_in_for_it { other.last } else { other.last_write };
            let is_finished = other.is_done(other.last);
            other.timeline.order_before(wait_for, stream.live(current))?;
            if stands_in_for_it || is_finished {
                removed.push(other.key());
            }
        }
        for key in removed {
            self.remove(key);
        }
        let mut own = self.take(stream);
        // The waits that were just queued are work too, and need a stamp from after them. Otherwise this use
        // could pass for done before the uses that it stands in for. `max` keeps a stamp of `END_OF_STREAM`.
        own.note(access, stamp.max(stream.progress().note_work()));
        own.follows_all_writes = true;
        self.insert(own);
        let remaining = self.len();
        if let Some(many) = self.many.as_mut().filter(|_| is_sweep) {
            many.next_sweep = 2 * remaining;
        }
        Ok(())
    }

    /// Notes an access again, with a later stamp than its claim's.
    ///
    /// Meanwhile another thread may have taken the claim for finished and removed it, or have replaced it.
    /// That thread reads as we do, or uses another part of the memory. Later uses must wait for both.
    #[cold]
    fn confirm(&mut self, stream: &OpenStream, access: Access, stamp: Stamp) {
        let mut own = self.take(stream);
        if access == Access::Write {
            // A stream that claimed another view meanwhile may have skipped our write as finished.
            let readers = self.many.iter_mut().flat_map(|many| many.readers.values_mut());
            self.few.iter_mut().chain(readers).for_each(|other| other.follows_all_writes = false);
        }
        own.note(access, stamp);
        self.insert(own);
    }
}

/// Streams, each with the stamp that it has to reach.
type Conflicts = SmallVec<[(Arc<Timeline>, Stamp); 3]>;

/// The record of who has used a piece of memory. For device memory, all those streams are of its context.
#[derive(Default)]
pub(crate) struct Usage(Lock<Uses>);

impl Usage {
    /// For memory that was just allocated on `stream`: notes that the work queued there so far may write it.
    #[inline(always)]
    pub fn begin_on(&mut self, stream: &OpenStream) {
        let stamp = stream.progress().note_work();
        let first = Use { timeline: stream.timeline.clone(), last: stamp, last_write: stamp, follows_all_writes: true };
        self.0.get_mut().few.push(first);
    }

    #[inline(always)]
    fn claim(&self, current: Current<'_>, stream: &OpenStream, access: Access, stamp: Stamp) -> Result<()> {
        let is_claimed = self.0.lock()?.claim_without_waiting(stream, access, stamp);
        if is_claimed { Ok(()) } else { self.claim_and_wait(current, stream, access, stamp) }
    }

    /// A capturing stream cannot wait for work outside its graph, so the host waits in its place, with the
    /// lock held. Hence this is in relaxed capture mode even where its caller is not.
    #[cold]
    fn claim_and_wait(&self, current: Current<'_>, stream: &OpenStream, access: Access, stamp: Stamp) -> Result<()> {
        hook::postpone(|| current.relaxed(|current| self.0.lock()?.claim_and_wait(current, stream, access, stamp)))
    }

    /// Orders `stream` for an access that other code may queue on it at any time from now on.
    pub fn claim_for_other_code(&self, current: Current<'_>, stream: &OpenStream, access: Access) -> Result<()> {
        self.claim(current, stream, access, stream.progress().note_foreign_work())
    }

    /// The uses that conflict with an access and are not known to be done.
    fn conflicts(&self, access: Access) -> Result<Conflicts> {
        let uses = self.0.lock()?;
        let unfinished = uses.iter(access == Access::Write).filter(|other| !other.is_done(other.conflict_with(access)));
        Ok(unfinished.map(|other| (other.timeline.clone(), other.conflict_with(access))).collect())
    }

    /// Whether the host may make an access now, as far as we know without asking the driver.
    pub fn is_free_for(&self, access: Access) -> Result<bool> {
        Ok(self.conflicts(access)?.is_empty())
    }

    /// Asks the driver, without blocking, whether every use is done.
    pub fn poll(&self, current: Current<'_>) -> Result<bool> {
        for (timeline, stamp) in self.conflicts(Access::Write)? {
            if !hook::postpone(|| timeline.poll(current, stamp))? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Blocks until the uses that conflict with an access are done, apart from those on `except`.
    pub fn wait(&self, current: Current<'_>, access: Access, except: Option<&OpenStream>) -> Result<()> {
        for (timeline, stamp) in self.conflicts(access)? {
            if !except.is_some_and(|stream| Arc::ptr_eq(&stream.timeline, &timeline)) {
                hook::postpone(|| timeline.wait(current, stamp))?;
            }
        }
        Ok(())
    }

    /// Whether work that is queued on `stream` from now on comes after every use, so that a free can be
    /// queued there with no wait. It takes `&mut self` only to spare the lock.
    #[inline]
    pub fn ends_on(&mut self, stream: &OpenStream) -> bool {
        let own_key = key_of(&stream.timeline);
        self.0.get_mut().iter(true).all(|found| found.key() == own_key || found.is_done(found.last))
    }
}

/// Queues work on a stream, after the uses that conflict with its accesses, and notes those accesses.
#[inline]
pub(crate) fn queue_in_order<'a, T>(
    current: Current<'_>,
    stream: &OpenStream,
    accesses: impl Iterator<Item = (&'a Usage, Access)> + Clone,
    queue: impl FnOnce(LiveStream<'_>) -> Result<T>,
) -> Result<T> {
    let claimed_at = stream.progress().note_work();
    for (usage, access) in accesses.clone() {
        usage.claim(current, stream, access, claimed_at)?;
    }
    // Even if this fails it may have queued something, so the claims are confirmed either way.
    let queued = queue(stream.live(current));
    let stamp = stream.progress().note_work();
    if stamp != claimed_at {
        for (usage, access) in accesses {
            usage.0.lock()?.confirm(stream, access, stamp);
        }
    }
    queued
}
