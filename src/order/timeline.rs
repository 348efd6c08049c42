//! How others wait for a stream to reach a stamp.
//!
//! A buffer remembers the timelines of the streams that used it. It must not keep those streams alive,
//! so a timeline outlives its stream, and an event at the end of the stream's work then stands in for it.
//!
//! Pinned memory and a copy's source are used by streams of any context, so the one who asks may be in another. A
//! timeline then enters its own. It does not keep that alive either, but a context ends all its timelines before it goes.

use super::clock::Stamp;
use super::door::{Door, pause};
use super::event::DriverEvent;
use super::live::LiveStream;
use super::marker::{MarkHolders, MarkIndex, Marker, Markers};
use super::progress::StreamProgress;
use crate::driver::{ContextRef, Current, RawStream};
use crate::error::{ContextId, Error, Result};
use crate::release::Progress;
use crate::sync::{Lock, RwLock, RwLockReadGuard};
use crate::util::{ListEntry, WeakList};
use std::sync::{Arc, PoisonError};

/// What [`Timeline::order_before`] has achieved.
#[derive(PartialEq, Eq)]
pub(super) enum Ordered {
    Always,
    /// Both streams are in other code's capture. Outside that graph, nothing has waited.
    OnlyInTheGraph,
}

/// A stream goes through these in order, and may skip the second.
enum State {
    Live(RawStream),
    /// The stream was dropped while it had work, and this event comes after all of that.
    Draining(DriverEvent),
    /// All its work is done. An error says that we could not find out, and is what later waits get.
    Ended(Result<()>),
}

/// Aligned so that threads with a stream each do not share a cache line.
#[repr(align(128))]
pub(super) struct Timeline {
    pub progress: StreamProgress,
    pub door: Door,
    /// It may be used only under the lock of `state`, and only until that is `Ended`.
    context: ContextRef,
    /// Held for reading around each use of the stream or of an event, so that neither is destroyed meanwhile.
    /// A forked child never takes it, since it gets no token and releases nothing.
    state: RwLock<State>,
    markers: Lock<Markers>,
    pub mark_holders: MarkHolders,
    _entry: ListEntry<Self>,
}

impl Timeline {
    /// A timeline that is on `list` for as long as it lives.
    ///
    /// # Safety
    /// `raw` must be a stream of `context` that stays alive until `retire` or `abandon` has let go of it.
    /// The context must not be destroyed before the timeline has ended.
    pub unsafe fn new(
        raw: RawStream,
        context: &ContextRef,
        progress: StreamProgress,
        list: &WeakList<Self>,
    ) -> Arc<Self> {
        // SAFETY: the caller's promise; it is not used once the timeline has ended.
        let context = unsafe { ContextRef::new(context.raw(), context.id) };
        Arc::new_cyclic(|timeline| Self {
            progress,
            door: Door::default(),
            context,
            state: RwLock::new(State::Live(raw)),
            markers: Lock::default(),
            mark_holders: MarkHolders::default(),
            _entry: list.add(timeline.clone()),
        })
    }

    /// Notes that other code has the stream's handle.
    pub fn share(&self) {
        if !self.progress.is_shared() {
            // `poll` queries a stream that is not shared under this lock, and a query would ruin a capture.
            let _markers = self.markers.lock();
            self.progress.set_shared();
        }
    }

    pub fn context(&self) -> ContextId {
        self.context.id
    }

    /// Whether the error of a wait says that this stream's context is gone, and that is not the current one.
    /// Its reads then matter no more, and have left the memory as it was.
    pub fn is_lost_elsewhere(&self, current: Current<'_>, error: &Error) -> bool {
        matches!(error, Error::ContextLost) && current.id() != self.context.id
    }

    fn state(&self) -> RwLockReadGuard<'_, State> {
        self.state.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// The handle that `State::Live` holds, for as long as that state is borrowed.
    fn live<'a>(&'a self, current: Current<'a>, raw: &'a RawStream) -> LiveStream<'a> {
        current.assert_is(self.context.id);
        // SAFETY: the stream is alive until the state changes, by the promise of `new`.
        unsafe { LiveStream::new(current, *raw, &self.progress) }
    }

    /// Runs `work` with this timeline's context current. The caller holds `state`, and has seen that it is not `Ended`.
    fn in_own_context<T>(&self, current: Current<'_>, work: impl FnOnce(Current<'_>) -> Result<T>) -> Result<T> {
        if current.id() == self.context.id { work(current) } else { self.context.run(work) }
    }

    /// Makes all later work on `waiter` come after this stream's work up to `stamp`.
    pub fn order_before(&self, stamp: Stamp, waiter: LiveStream<'_>) -> Result<Ordered> {
        if self.progress.is_done(stamp) {
            return Ok(Ordered::Always);
        }
        match waiter.refuse_capture() {
            Err(Error::Capturing) if self.add_dependency_in_capture(waiter)? => return Ok(Ordered::OnlyInTheGraph),
            // A graph cannot depend on work outside it, so that work has to finish first.
            Err(Error::Capturing) => self.wait(waiter.current(), stamp)?,
            answer => answer.and_then(|()| self.make_wait(stamp, waiter))?,
        }
        Ok(Ordered::Always)
    }

    /// If other code is capturing both streams into one graph, makes `waiter` depend on this one there. Says whether it did.
    fn add_dependency_in_capture(&self, waiter: LiveStream<'_>) -> Result<bool> {
        let (state, current) = (self.state(), waiter.current());
        let State::Live(raw) = &*state else { return Ok(false) };
        if current.id() != self.context.id {
            return Ok(false);
        }
        let stream = self.live(current, raw);
        let capture = stream.foreign_capture()?;
        if capture.is_none() || capture != waiter.foreign_capture()? {
            return Ok(false);
        }
        // Not a marker, which would be unusable outside the capture afterwards.
        waiter.wait_for_stream(stream).map(|()| true)
    }

    fn make_wait(&self, stamp: Stamp, waiter: LiveStream<'_>) -> Result<()> {
        let current = waiter.current();
        match &*self.state() {
            State::Live(raw) => {
                let mut markers = self.markers.lock()?;
                if markers.first_event_after(stamp).is_none() && !markers.is_captured {
                    self.in_own_context(current, |own| markers.for_streams.record(self.live(own, raw)))?;
                }
                // No event covers the end of the stream. One that comes after all that is queued has to do.
                let event = markers.first_event_after(stamp).or(markers.for_streams.event.as_ref());
                event.map_or(Ok(()), |event| waiter.wait_for(event, &self.context))
            }
            State::Draining(end) => {
                waiter.wait_for(self.markers.lock()?.first_event_after(stamp).unwrap_or(end), &self.context)
            }
            State::Ended(outcome) => outcome.clone(),
        }
    }

    /// Records a mark behind all that is queued on `stream`, which is this timeline's.
    pub fn mark(&self, stream: LiveStream<'_>) -> Result<MarkIndex> {
        self.markers.lock()?.mark(stream, &self.mark_holders)
    }

    /// Blocks until the work up to `stamp` is done.
    pub fn wait(&self, current: Current<'_>, stamp: Stamp) -> Result<()> {
        if self.progress.is_done(stamp) {
            return Ok(());
        }
        let work_so_far = stamp.min(self.progress.work_so_far());
        let _admission = loop {
            match self.door.admit() {
                Ok(admission) => break admission,
                Err(_) if self.poll(current, work_so_far)? => return Ok(()),
                Err(_) => pause(),
            }
        };
        match &*self.state() {
            State::Live(raw) => self.in_own_context(current, |own| self.wait_on(self.live(own, raw), stamp)),
            State::Draining(end) => {
                self.in_own_context(current, |own| end.synchronize(own))?;
                self.progress.note_done(Stamp::END_OF_STREAM);
                Ok(())
            }
            State::Ended(outcome) => outcome.clone(),
        }
    }

    /// Waits for the first mark behind the work, or else for the whole stream.
    fn wait_on(&self, stream: LiveStream<'_>, stamp: Stamp) -> Result<()> {
        // The mark is taken out, so that nobody moves it meanwhile.
        let mark = self.markers.lock()?.first_mark_after(stamp).map(std::mem::take);
        let Some(Marker { event: Some(event), covers }) = mark else { return stream.synchronize() };
        let waited = event.synchronize(stream.current()).map(|()| self.progress.note_done(covers));
        let surplus = self.markers.lock()?.keep_spare(event);
        waited.and(surplus.map_or(Ok(()), |event| event.destroy(stream.current())))
    }

    /// Says without blocking whether the work up to `stamp` is done. It cannot ruin a capture.
    pub fn poll(&self, current: Current<'_>, stamp: Stamp) -> Result<bool> {
        if self.progress.is_done(stamp) {
            return Ok(true);
        }
        match &*self.state() {
            State::Ended(outcome) => outcome.clone().map(|()| self.progress.is_done(stamp)),
            state => self.in_own_context(current, |own| self.ask_the_driver(own, state, stamp)),
        }
    }

    fn ask_the_driver(&self, current: Current<'_>, state: &State, stamp: Stamp) -> Result<bool> {
        let (progress, mut markers) = (&self.progress, self.markers.lock()?);
        match state {
            State::Live(_) if markers.is_captured => {
                // No real work can be added, so the event stands for every stamp so far.
                markers.for_streams.covers = progress.tick();
                markers.for_streams.poll(current, progress)?;
            }
            State::Live(raw) => {
                let stream = self.live(current, raw);
                // On a shared stream a capture could begin at any moment, so it is watched only through events.
                if !progress.is_shared() && stream.is_idle()? {
                    return Ok(true);
                }
                markers.for_polling.poll(current, progress)?;
                markers.for_streams.poll(current, progress)?;
                if !progress.is_done(stamp) && progress.is_done(markers.for_polling.covers) {
                    markers.for_polling.record(stream)?;
                }
            }
            State::Draining(end) if end.is_done(current)? => progress.note_done(Stamp::END_OF_STREAM),
            State::Draining(_) => markers.for_polling.poll(current, progress)?,
            State::Ended(outcome) => outcome.clone()?,
        }
        Ok(progress.is_done(stamp))
    }

    /// Keeps everyone else off the stream, and leaves them an event in its place, so that it can be captured.
    pub fn reserve_for_capture(&self, stream: LiveStream<'_>) -> Result<()> {
        self.door.shut_alone()?;
        let recorded = self.markers.lock().and_then(|mut markers| {
            markers.for_streams.record(stream)?;
            markers.is_captured = true;
            Ok(())
        });
        recorded.inspect_err(|_| self.door.open())
    }

    /// Undoes [`Self::reserve_for_capture`].
    pub fn end_reservation(&self) -> Result<()> {
        self.markers.lock()?.is_captured = false;
        self.door.open();
        Ok(())
    }

    /// Whether the stream has been dropped, so that no work can be added to it.
    pub fn is_retired(&self) -> bool {
        self.state.try_read().is_ok_and(|state| !matches!(*state, State::Live(_)))
    }

    /// Lets go of the stream's handle, and leaves an event at its end unless `needs_no_event` says that
    /// all work that concerns us is done. Says `Busy` while another thread is waiting on the stream.
    pub fn retire(
        &self,
        current: Current<'_>,
        needs_no_event: impl FnOnce(LiveStream<'_>) -> Result<bool>,
    ) -> Result<Progress> {
        let Ok(mut state) = self.state.try_write() else { return Ok(Progress::Busy) };
        let State::Live(raw) = &*state else { return Ok(Progress::Done) };
        let stream = self.live(current, raw);
        let end = if needs_no_event(stream)? {
            None
        } else {
            let marker = &mut self.markers.lock()?.for_streams;
            marker.record(stream)?;
            marker.event.take()
        };
        if end.is_none() {
            self.progress.note_done(Stamp::END_OF_STREAM);
        }
        *state = end.map_or(State::Ended(Ok(())), State::Draining);
        Ok(Progress::Done)
    }

    /// Destroys the events of a retired stream once its work is done. Says `Busy` until then.
    pub fn finish(&self, current: Current<'_>) -> Result<Progress> {
        if !self.poll(current, Stamp::END_OF_STREAM)? {
            return Ok(Progress::Busy);
        }
        let Ok(mut state) = self.state.try_write() else { return Ok(Progress::Busy) };
        let end = match std::mem::replace(&mut *state, State::Ended(Ok(()))) {
            State::Draining(end) => Some(end),
            State::Live(_) | State::Ended(_) => None,
        };
        let events = end.into_iter().chain(std::mem::take(&mut *self.markers.lock()?).into_events());
        events.map(|event| event.destroy(current)).fold(Ok(()), Result::and).map(|()| Progress::Done)
    }

    /// Lets go of the handle of a stream that could not be retired. `drained` is how waiting for its work went.
    pub fn abandon(&self, drained: Result<()>) {
        if drained.is_ok() {
            self.progress.note_done(Stamp::END_OF_STREAM);
        }
        *self.state.write().unwrap_or_else(PoisonError::into_inner) = State::Ended(drained);
    }

    /// Ends the timeline if its stream's release has not, because the context is about to go.
    pub fn end_with_context(&self) {
        let has_ended = matches!(*self.state(), State::Ended(_));
        if !has_ended {
            self.abandon(Err(Error::ContextLost));
        }
    }
}
