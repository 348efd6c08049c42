//! The list inside a `Usage`: one entry for each stream that has used the memory.
//!
//! A read waits for earlier writes. A write waits for all earlier uses, and then replaces them in the
//! list: whoever waits for that write has waited for them too.

use super::Access;
use super::clock::Stamp;
use super::marker::MarkIndex;
use super::open::OpenStream;
use super::spoiled::RangeCount;
use super::timeline::{Ordered, Timeline};
use super::visits::Visits;
use crate::driver::Current;
use crate::error::Result;
use smallvec::SmallVec;
use std::collections::HashMap;
use std::mem::ManuallyDrop;
use std::sync::Arc;

/// A read looks only at the writers. Once there are this many uses, it *sweeps*: it looks at all the
/// readers too, to remove those that it can.
const FIRST_SWEEP: usize = 16;

/// The address of a stream's timeline.
type StreamKey = usize;

#[inline]
pub(super) fn key_of(timeline: &Arc<Timeline>) -> StreamKey {
    Arc::as_ptr(timeline).addr()
}

/// What one stream has done with the memory.
pub(super) struct Use {
    pub timeline: Arc<Timeline>,
    /// The stamp of its last read or write.
    last: Stamp,
    last_write: Stamp,
    /// It has waited for the writes of all other streams, so it can read again without looking at them.
    follows_all_writes: bool,
    /// The mark that was recorded behind its last marked use.
    mark: Option<MarkIndex>,
}

impl Drop for Use {
    #[inline]
    fn drop(&mut self) {
        self.hold(None);
    }
}

impl Use {
    #[inline]
    fn new(timeline: &Arc<Timeline>) -> Self {
        Self {
            timeline: timeline.clone(),
            last: Stamp::NONE,
            last_write: Stamp::NONE,
            follows_all_writes: false,
            mark: None,
        }
    }

    /// Keeps a mark from being moved, in place of the one before.
    #[inline]
    pub fn hold(&mut self, mark: Option<MarkIndex>) {
        mark.inspect(|&new| self.timeline.mark_holders.add(new));
        std::mem::replace(&mut self.mark, mark).inspect(|&old| self.timeline.mark_holders.remove(old));
    }

    #[inline]
    fn key(&self) -> StreamKey {
        key_of(&self.timeline)
    }

    #[inline]
    pub fn is_done(&self, stamp: Stamp) -> bool {
        self.timeline.progress.is_done(stamp)
    }

    pub fn has_only_read(&self) -> bool {
        self.last_write == Stamp::NONE
    }

    /// The work of this stream that another stream's access must come after.
    pub fn conflict_with(&self, access: Access) -> Stamp {
        if access == Access::Write { self.last } else { self.last_write }
    }

    #[inline]
    pub fn note(&mut self, access: Access, stamp: Stamp) {
        self.last = self.last.max(stamp);
        if access == Access::Write {
            // Not `stamp`, which can be older when two threads queue on one stream.
            self.last_write = self.last;
        }
    }
}

/// An entry's reference to its stream, kept for the next entry. Threads would contend to count a new one.
pub(crate) struct SpareUse(Arc<Timeline>);

/// The uses of one piece of memory, one for each stream.
#[derive(Default)]
pub(super) struct Uses {
    /// Every stream whose write may be unfinished, and those readers that found room here without the heap.
    few: SmallVec<[Use; 3]>,
    /// The other readers. A new reader need not look at them, except in a sweep.
    many: Option<Box<ManyReaders>>,
    pub visits: Visits,
    /// When the memory was last found not to be spoiled.
    was_whole_at: RangeCount,
}

#[derive(Default)]
struct ManyReaders {
    readers: HashMap<StreamKey, Use>,
    /// Twice the number of uses that the last sweep left, which keeps the cost of sweeps linear.
    next_sweep: usize,
}

impl Uses {
    /// `spare` is of the same stream.
    #[inline(always)]
    pub fn beginning_on(stream: &OpenStream, spare: Option<SpareUse>) -> Self {
        let timeline = spare.map_or_else(|| stream.timeline.clone(), |spare| spare.0);
        let stamp = stream.progress().note_work();
        let mut few = SmallVec::new();
        few.push(Use { timeline, last: stamp, last_write: stamp, follows_all_writes: true, mark: None });
        Self { few, many: None, visits: Visits::default(), was_whole_at: RangeCount::default() }
    }

    #[inline(always)]
    pub fn take_spare(&mut self, stream: &OpenStream) -> Option<SpareUse> {
        self.few.last_mut().filter(|last| last.key() == key_of(&stream.timeline))?.hold(None);
        // Keeping the whole entry would need no `unsafe`, but its copies would cost a warm pool a quarter.
        let own = ManuallyDrop::new(self.few.pop()?);
        // SAFETY: `own` is never dropped, so this moves its reference out. It has no mark, and so owns nothing else.
        Some(SpareUse(unsafe { std::ptr::read(&own.timeline) }))
    }

    fn len(&self) -> usize {
        self.few.len() + self.many.as_ref().map_or(0, |many| many.readers.len())
    }

    /// All uses, or only `few`.
    #[inline]
    pub fn iter(&self, with_all_readers: bool) -> impl Iterator<Item = &Use> {
        let many = self.many.as_ref().filter(|_| with_all_readers);
        self.few.iter().chain(many.into_iter().flat_map(|many| many.readers.values()))
    }

    fn iter_mut(&mut self) -> impl Iterator<Item = &mut Use> {
        self.few.iter_mut().chain(self.many.iter_mut().flat_map(|many| many.readers.values_mut()))
    }

    #[inline]
    pub fn find(&mut self, key: StreamKey) -> Option<&mut Use> {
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

    pub fn insert(&mut self, new: Use) {
        if self.few.len() < self.few.inline_size() || !new.is_done(new.last_write) {
            self.few.push(new);
        } else {
            self.many.get_or_insert_default().readers.insert(new.key(), new);
        }
    }

    /// Fails if the last write of some stream is spoiled.
    pub fn check_not_spoiled(&mut self) -> Result<()> {
        let now = RangeCount::now();
        self.iter(true)
            .try_for_each(|found| found.timeline.progress.spoiled.check(found.last_write, self.was_whole_at))?;
        self.was_whole_at = now;
        Ok(())
    }

    /// Whether every use is on this stream, or is known to be done.
    #[inline(always)]
    pub fn end_on(&self, stream: StreamKey) -> bool {
        let is_behind = |found: &Use| found.key() == stream || found.is_done(found.last);
        self.few.iter().all(is_behind) && self.many.as_ref().is_none_or(|many| many.readers.values().all(is_behind))
    }

    /// Takes out a stream's use, or makes a new one.
    pub fn take(&mut self, timeline: &Arc<Timeline>) -> Use {
        self.remove(key_of(timeline)).unwrap_or_else(|| Use::new(timeline))
    }

    /// Notes an access if it has nothing to wait for, and says whether that was so.
    #[inline]
    pub fn claim_without_waiting(&mut self, stream: &OpenStream, access: Access, stamp: Stamp) -> bool {
        let is_only_user = self.few.len() == 1 && self.many.is_none();
        let own = self.find(key_of(&stream.timeline));
        let own = own.filter(|own| is_only_user || (access == Access::Read && own.follows_all_writes));
        let Some(own) = own else { return false };
        own.note(access, stamp);
        self.visits.count_use();
        true
    }

    /// Makes `stream` wait for the uses that conflict with an access, and notes that access.
    pub fn claim_and_wait(
        &mut self,
        current: Current<'_>,
        stream: &OpenStream,
        access: Access,
        stamp: Stamp,
    ) -> Result<()> {
        let is_sweep = self.len() >= self.many.as_ref().map_or(0, |many| many.next_sweep).max(FIRST_SWEEP);
        let own_key = key_of(&stream.timeline);
        let mut removed = SmallVec::<[StreamKey; FIRST_SWEEP]>::new();
        let (mut has_waited_for_all, mut is_takeover) = (true, false);
        for other in self.iter(access == Access::Write || is_sweep).filter(|other| other.key() != own_key) {
            is_takeover |= other.conflict_with(access) != Stamp::NONE;
            // The host never synchronizes a dropped stream, so its read would stay here for ever.
            let is_dropped_reader = || other.is_done(other.last_write) && other.timeline.is_retired();
            // A reset of this stream's context must not make another context's read count as done.
            let is_same_context = other.timeline.context() == current.id();
            let stands_in_for_it = access == Access::Write || (is_sweep && is_same_context && is_dropped_reader());
            // To stand in for a use, this stream has to come after all of it, and not only after its writes.
            let wait_for = if stands_in_for_it { other.last } else { other.last_write };
            let is_finished = other.is_done(other.last);
            let ordered = match other.timeline.order_before(wait_for, stream.live(current)) {
                Err(error) if other.has_only_read() && other.timeline.is_lost_elsewhere(current, &error) => {
                    Ordered::Always
                }
                answer => answer?,
            };
            if ordered == Ordered::OnlyInTheGraph {
                has_waited_for_all = false;
            } else if stands_in_for_it || is_finished {
                removed.push(other.key());
            }
        }
        for key in removed {
            self.remove(key);
        }
        if is_takeover {
            self.visits.begin();
        }
        self.visits.count_use();
        let mut own = self.take(&stream.timeline);
        // The waits that were just queued are work too, and need a stamp from after them. Otherwise this use
        // could pass for done before the uses that it stands in for. `max` keeps a stamp of `END_OF_STREAM`.
        own.note(access, stamp.max(stream.progress().note_work()));
        own.follows_all_writes = has_waited_for_all;
        if access == Access::Write && !has_waited_for_all {
            self.note_unseen_write();
        }
        self.insert(own);
        let remaining = self.len();
        if let Some(many) = self.many.as_mut().filter(|_| is_sweep) {
            many.next_sweep = 2 * remaining;
        }
        Ok(())
    }

    /// Ends the uses that other code had no time limit for, with the work that is queued so far.
    pub fn end_foreign_work(&mut self) {
        for found in self.iter_mut().filter(|found| found.last == Stamp::END_OF_STREAM) {
            found.last = found.timeline.progress.work_so_far();
            found.last_write = found.last_write.min(found.last);
        }
    }

    /// Makes every stream look at the writes again before its next read.
    fn note_unseen_write(&mut self) {
        self.iter_mut().for_each(|other| other.follows_all_writes = false);
    }

    /// Notes an access again, with a later stamp than its claim's.
    ///
    /// Meanwhile another thread may have taken the claim for finished and removed it, or have replaced it.
    /// That thread reads as we do, or uses another part of the memory. Later uses must wait for both.
    #[cold]
    pub fn confirm(&mut self, stream: &OpenStream, access: Access, stamp: Stamp) {
        let mut own = self.take(&stream.timeline);
        if access == Access::Write {
            // A stream that claimed another view meanwhile may have skipped our write as finished.
            self.note_unseen_write();
        }
        own.note(access, stamp);
        self.insert(own);
    }
}
