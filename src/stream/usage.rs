//! Which streams have used a piece of memory, so that the next one can wait for them.
//!
//! Every method that takes the driver must be called with the memory's context alive and current.

use super::Stream;
use super::timeline::Timeline;
use crate::context::Stamp;
use crate::driver::Driver;
use crate::error::Result;
use crate::util::lock;
use smallvec::SmallVec;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

/// From this many streams on, a new reader takes the place of readers that have been dropped.
const CROWD: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
}

struct Use {
    timeline: Arc<Timeline>,
    last: Stamp,
    last_write: Stamp,
    /// The stream is known to come after every write on the list.
    is_informed: bool,
}

impl Use {
    #[inline]
    fn new(stream: &Stream) -> Self {
        Self { timeline: stream.timeline().clone(), last: Stamp::NONE, last_write: Stamp::NONE, is_informed: false }
    }

    #[inline]
    fn is_on(&self, stream: &Stream) -> bool {
        self.key() == key_of(stream)
    }

    #[inline]
    fn key(&self) -> StreamKey {
        Arc::as_ptr(&self.timeline).addr()
    }

    /// The work of this stream that another access must come after.
    fn conflict(&self, access: Access) -> Stamp {
        if access == Access::Write { self.last } else { self.last_write }
    }

    #[inline]
    fn note(&mut self, access: Access, stamp: Stamp) {
        self.last = self.last.max(stamp);
        if access == Access::Write {
            self.last_write = self.last;
        }
    }
}

/// The address of a stream's timeline.
type StreamKey = usize;

#[inline]
fn key_of(stream: &Stream) -> StreamKey {
    Arc::as_ptr(stream.timeline()).addr()
}

/// The uses of one piece of memory, one for each stream.
#[derive(Default)]
struct Uses {
    /// Every stream that wrote, and as many readers as fit without the heap.
    few: SmallVec<[Use; 3]>,
    /// The other readers. A new reader need not look at them, except to sweep out the finished ones.
    crowd: Option<Box<Crowd>>,
}

#[derive(Default)]
struct Crowd {
    readers: HashMap<StreamKey, Use>,
    /// Twice the number of uses that the last sweep left, which keeps the cost of sweeps linear.
    sweep_at: usize,
}

impl Uses {
    #[inline]
    fn len(&self) -> usize {
        self.few.len() + self.crowd.as_ref().map_or(0, |crowd| crowd.readers.len())
    }

    #[inline]
    fn iter(&self, with_crowd: bool) -> impl Iterator<Item = &Use> {
        let crowd = self.crowd.as_ref().filter(|_| with_crowd);
        self.few.iter().chain(crowd.into_iter().flat_map(|crowd| crowd.readers.values()))
    }

    #[inline]
    fn find(&mut self, key: StreamKey) -> Option<&mut Use> {
        let among_few = self.few.iter_mut().find(|found| found.key() == key);
        among_few.or_else(|| self.crowd.as_mut()?.readers.get_mut(&key))
    }

    fn remove(&mut self, key: StreamKey) -> Option<Use> {
        if let Some(at) = self.few.iter().position(|found| found.key() == key) {
            return Some(self.few.swap_remove(at));
        }
        let removed = self.crowd.as_mut()?.readers.remove(&key);
        self.crowd.take_if(|crowd| crowd.readers.is_empty());
        removed
    }

    fn insert(&mut self, new: Use) {
        if self.few.len() < self.few.inline_size() || !new.timeline.is_done(new.last_write) {
            self.few.push(new);
        } else {
            self.crowd.get_or_insert_default().readers.insert(new.key(), new);
        }
    }

    /// Orders `stream` after the conflicting uses. Returns those that it now stands in for.
    fn take_over(
        &mut self,
        driver: &Driver,
        stream: &Stream,
        access: Access,
        stamp: Stamp,
    ) -> Result<SmallVec<[Use; CROWD]>> {
        let is_sweep_due = self.len() >= self.crowd.as_ref().map_or(0, |crowd| crowd.sweep_at).max(CROWD);
        let mut replaced = SmallVec::<[StreamKey; CROWD]>::new();
        for other in self.iter(access == Access::Write || is_sweep_due).filter(|other| !other.is_on(stream)) {
            let is_dropped_reader = || other.timeline.is_done(other.last_write) && other.timeline.is_retired();
            let replace =
                access == Access::Write || other.timeline.is_done(other.last) || (is_sweep_due && is_dropped_reader());
            let wait_for = if replace { other.last } else { other.last_write };
            // SAFETY: a `Stream` keeps its timeline live.
            unsafe { other.timeline.order_before(driver, wait_for, stream.timeline()) }?;
            if replace {
                replaced.push(other.key());
            }
        }
        let replaced = replaced.into_iter().filter_map(|key| self.remove(key)).collect();
        let mut own = self.remove(key_of(stream)).unwrap_or_else(|| Use::new(stream));
        // Stamped anew, so that whoever waits for this use also waits for the waits above.
        own.note(access, stamp.max(stream.timeline().stamp()));
        own.is_informed = true;
        self.insert(own);
        let left = self.len();
        if let Some(crowd) = self.crowd.as_mut().filter(|_| is_sweep_due) {
            crowd.sweep_at = 2 * left;
        }
        Ok(replaced)
    }
}

#[derive(Default)]
pub(crate) struct Usage(Mutex<Uses>);

impl Usage {
    /// Notes, for memory with no uses yet, that the work queued on `stream` so far may write it.
    #[inline(always)]
    pub fn begin_on(&mut self, stream: &Stream) {
        let timeline = stream.timeline().clone();
        let stamp = timeline.stamp();
        let uses = self.0.get_mut().unwrap_or_else(PoisonError::into_inner);
        uses.few.push(Use { timeline, last: stamp, last_write: stamp, is_informed: true });
    }

    /// Makes `stream` wait for the uses that conflict with an access, and notes that access.
    #[inline(always)]
    pub fn claim(&self, driver: &Driver, stream: &Stream, access: Access, stamp: Stamp) -> Result<()> {
        let mut uses = lock(&self.0);
        let is_alone = uses.few.len() == 1 && uses.crowd.is_none();
        if let Some(own) = uses.find(key_of(stream))
            && (is_alone || (access == Access::Read && own.is_informed))
        {
            own.note(access, stamp);
            return Ok(());
        }
        drop(uses);
        self.claim_from_others(driver, stream, access, stamp)
    }

    /// The slow path of a claim. It may have to wait, so it is in relaxed mode even where its caller is not.
    #[cold]
    fn claim_from_others(&self, driver: &Driver, stream: &Stream, access: Access, stamp: Stamp) -> Result<()> {
        // The lock ends with the closure. Dropping a replaced timeline can reach the drop hook.
        let take_over = || lock(&self.0).take_over(driver, stream, access, stamp);
        stream.context().context_ref().relaxed(driver, take_over)?.map(drop)
    }

    /// Notes an access again, now that it is queued, because the clock ticked since its claim.
    ///
    /// Another thread may have taken the claim for finished and removed it. Its own access does not
    /// overlap ours, or it could not have borrowed the memory, but later ones must wait for both.
    #[cold]
    pub fn confirm(&self, stream: &Stream, access: Access, stamp: Stamp) {
        let mut uses = lock(&self.0);
        let uses = &mut *uses;
        let mut own = uses.remove(key_of(stream)).unwrap_or_else(|| Use::new(stream));
        if access == Access::Write {
            let crowd = uses.crowd.iter_mut().flat_map(|crowd| crowd.readers.values_mut());
            uses.few.iter_mut().chain(crowd).for_each(|other| other.is_informed = false);
        }
        own.note(access, stamp);
        uses.insert(own);
    }

    /// The unfinished uses that conflict with an access, apart from those on `except`.
    fn conflicts(&self, access: Access, except: Option<&Stream>) -> SmallVec<[(Arc<Timeline>, Stamp); 3]> {
        let uses = lock(&self.0);
        let others =
            uses.iter(access == Access::Write).filter(|other| !except.is_some_and(|stream| other.is_on(stream)));
        let unfinished = others.filter(|other| !other.timeline.is_done(other.conflict(access)));
        unfinished.map(|other| (Arc::clone(&other.timeline), other.conflict(access))).collect()
    }

    pub fn is_free_for(&self, access: Access) -> bool {
        self.conflicts(access, None).is_empty()
    }

    /// Says without blocking whether every use is done.
    pub fn poll(&self, driver: &Driver) -> Result<bool> {
        for (timeline, stamp) in self.conflicts(Access::Write, None) {
            if !timeline.poll(driver, stamp)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Blocks until the uses that conflict with an access are done, apart from those on `except`.
    pub fn wait(&self, driver: &Driver, access: Access, except: Option<&Stream>) -> Result<()> {
        self.conflicts(access, except).iter().try_for_each(|(timeline, stamp)| timeline.wait(driver, *stamp))
    }

    /// Whether work that is queued on `stream` from now on comes after every use.
    #[inline]
    pub fn ends_on(&mut self, stream: &Stream) -> bool {
        let uses = self.0.get_mut().unwrap_or_else(PoisonError::into_inner);
        uses.iter(true).all(|found| found.is_on(stream) || found.timeline.is_done(found.last))
    }
}
