//! What we know about one stream's progress. It outlives the stream, for the buffers that it used.
//!
//! Every method that takes the driver must be called with the stream's context alive and current.

use crate::context::{Clock, Context, Stamp, Watermark};
use crate::driver::ContextRef;
use crate::driver::{Driver, RawEvent, RawStream};
use crate::error::{Error, Result};
use crate::release::{self, Blocking, Progress, Release};
use crate::util::lock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock, RwLockReadGuard};

/// An event of the stream's own, and the work that its last recording covers.
#[derive(Default)]
struct Marker {
    event: Option<RawEvent>,
    covers: Stamp,
}

#[derive(Default)]
struct Markers {
    /// What other streams wait for.
    handover: Marker,
    /// What a release polls. It is never moved while pending, so that it is reached in the end.
    probe: Marker,
}

impl Markers {
    fn destroy(&mut self, driver: &Driver) -> Result<()> {
        // SAFETY: the event is ours and alive, and taking it makes this its one destruction.
        let destroy =
            |marker: &mut Marker| marker.event.take().map_or(Ok(()), |event| unsafe { driver.destroy_event(event) });
        destroy(&mut self.handover).and(destroy(&mut self.probe))
    }
}

/// Aligned so that threads with a stream each do not share a cache line.
#[repr(align(128))]
pub(crate) struct Timeline {
    /// Valid while `is_live` is true, which it is for anyone who holds a `Stream`.
    pub raw: RawStream,
    is_live: RwLock<bool>,
    /// Other code has the handle, so it may queue work or begin a capture.
    is_shared: AtomicBool,
    /// The stamp of the last work that we queued, frees aside.
    latest: Watermark,
    /// The stamp of the last free that we queued.
    pub last_free: Watermark,
    done: Watermark,
    markers: Mutex<Markers>,
    failure: OnceLock<Error>,
    pub clock: Arc<Clock>,
    /// `None` for the default stream, which the context owns.
    context: Option<Context>,
}

impl Timeline {
    pub fn new(raw: RawStream, clock: Arc<Clock>, context: Option<Context>) -> Self {
        let (is_shared, latest, last_free, done, markers, failure) = Default::default();
        Self { raw, is_live: RwLock::new(true), is_shared, latest, last_free, done, markers, failure, clock, context }
    }

    /// Stamps work that has just been queued.
    #[inline]
    pub fn stamp(&self) -> Stamp {
        self.stamp_as(self.clock.now())
    }

    #[inline]
    pub fn stamp_as(&self, stamp: Stamp) -> Stamp {
        self.latest.raise(stamp);
        stamp
    }

    #[inline]
    pub fn is_done(&self, stamp: Stamp) -> bool {
        stamp <= self.done.get() || stamp <= self.clock.done.get()
    }

    pub fn note_done(&self, stamp: Stamp) {
        self.done.raise(stamp);
    }

    /// A stamp that covers what we have queued so far, unless all that is known to be done.
    pub fn outstanding(&self) -> Option<Stamp> {
        let stamp = self.latest.get().min(self.clock.now());
        (!self.is_done(stamp)).then_some(stamp)
    }

    #[inline]
    pub fn is_shared(&self) -> bool {
        self.is_shared.load(SeqCst)
    }

    pub fn share(&self) {
        if !self.is_shared() {
            // `poll` queries an unshared stream under this lock, and a query would ruin a capture.
            let _markers = (!crate::driver::process::is_forked()).then(|| lock(&self.markers));
            self.is_shared.store(true, SeqCst);
        }
    }

    /// Keeps the stream from being retired, and says whether it is live.
    fn hold(&self) -> RwLockReadGuard<'_, bool> {
        self.is_live.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// # Safety
    /// The stream must be live.
    #[inline]
    pub unsafe fn refuse_capture(&self, driver: &Driver) -> Result<()> {
        // SAFETY: the caller's promise.
        if self.is_shared() && unsafe { driver.is_capturing(self.raw) }? { Err(Error::Capturing) } else { Ok(()) }
    }

    /// Records a marker behind all that is queued.
    ///
    /// # Safety
    /// The stream must be live.
    unsafe fn mark(&self, driver: &Driver, marker: &mut Marker) -> Result<()> {
        // SAFETY: the stream is live by the caller's promise, and the event is ours.
        unsafe {
            self.refuse_capture(driver)?;
            let event = match marker.event {
                Some(event) => event,
                None => *marker.event.insert(driver.create_event(false)?),
            };
            marker.covers = Stamp::NONE;
            let covers = self.clock.tick();
            driver.record_event(event, self.raw)?;
            // Recording does no harm to a capture that began just now, but using the event would.
            self.refuse_capture(driver)?;
            marker.covers = covers;
        }
        Ok(())
    }

    /// Makes all later work on `waiter` come after this stream's work up to `stamp`.
    ///
    /// # Safety
    /// `waiter` must be live.
    pub unsafe fn order_before(&self, driver: &Driver, stamp: Stamp, waiter: &Self) -> Result<()> {
        if self.is_done(stamp) {
            return Ok(());
        }
        // SAFETY: the caller's promise.
        match unsafe { waiter.refuse_capture(driver) } {
            // A graph cannot depend on work outside it, so that work has to finish first.
            Err(Error::Capturing) => return self.wait(driver, stamp),
            other => other?,
        }
        let is_live = self.hold();
        let marker = &mut lock(&self.markers).handover;
        if marker.covers < stamp && *is_live {
            // SAFETY: it is live, and held so.
            unsafe { self.mark(driver, marker) }?;
        }
        match marker.event.filter(|_| *is_live || marker.covers >= stamp) {
            // SAFETY: the event is ours, and `waiter` is live by the caller's promise.
            Some(event) => unsafe { driver.wait_for_event(waiter.raw, event, 0) },
            None => self.why_no_marker(),
        }
    }

    /// Blocks until the work up to `stamp` is done.
    pub fn wait(&self, driver: &Driver, stamp: Stamp) -> Result<()> {
        if self.is_done(stamp) {
            return Ok(());
        }
        let is_live = self.hold();
        if *is_live {
            // SAFETY: it is live, and held so.
            return unsafe { self.synchronize(driver) };
        }
        let last = Some(&lock(&self.markers).handover)
            .filter(|marker| marker.covers == Stamp::OPEN)
            .and_then(|marker| marker.event);
        // SAFETY: the event is ours, and lives as long as `self`.
        last.map_or_else(|| self.why_no_marker(), |event| unsafe { driver.synchronize_event(event) })?;
        self.done.raise(Stamp::OPEN);
        Ok(())
    }

    /// A retired stream has no marker at its end if it was idle, or if it was abandoned.
    fn why_no_marker(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// # Safety
    /// The stream must be live.
    pub unsafe fn synchronize(&self, driver: &Driver) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.refuse_capture(driver) }?;
        let covers = self.clock.tick();
        // SAFETY: the caller's promise.
        unsafe { driver.synchronize_stream(self.raw) }?;
        self.done.raise(covers);
        Ok(())
    }

    /// # Safety
    /// The stream must be live, and no capture may begin on it meanwhile.
    pub unsafe fn is_idle(&self, driver: &Driver) -> Result<bool> {
        let covers = self.clock.tick();
        // SAFETY: the caller's promise.
        let is_idle = unsafe { driver.is_stream_idle(self.raw) }?;
        self.done.raise(if is_idle { covers } else { Stamp::NONE });
        Ok(is_idle)
    }

    /// Says without blocking whether the work up to `stamp` is done. It cannot ruin a capture.
    pub fn poll(&self, driver: &Driver, stamp: Stamp) -> Result<bool> {
        if self.is_done(stamp) {
            return Ok(true);
        }
        let is_live = self.hold();
        let markers = &mut *lock(&self.markers);
        // SAFETY: it is live and held so, and cannot become shared while we hold the markers.
        if *is_live && !self.is_shared() && unsafe { self.is_idle(driver) }? {
            return Ok(true);
        }
        for marker in [&markers.probe, &markers.handover] {
            let pending = marker.event.filter(|_| !self.is_done(marker.covers));
            // SAFETY: the event is ours.
            if pending.map_or(Ok(false), |event| unsafe { driver.is_event_done(event) })? {
                self.done.raise(marker.covers);
            }
        }
        if *is_live && !self.is_done(stamp) && self.is_done(markers.probe.covers) {
            // SAFETY: it is live, and held so.
            unsafe { self.mark(driver, &mut markers.probe) }?;
        } else if !*is_live && markers.handover.covers != Stamp::OPEN {
            self.why_no_marker()?;
        }
        Ok(self.is_done(stamp))
    }

    pub fn is_retired(&self) -> bool {
        self.is_live.try_read().is_ok_and(|is_live| !*is_live)
    }

    /// Stops using the stream's handle, and leaves a marker at its end if work may still be running.
    /// Says `Busy` while another thread is waiting on the stream.
    ///
    /// # Safety
    /// The stream must be live, and no `Stream` may refer to it any more.
    pub unsafe fn retire(&self, driver: &Driver, is_ours: bool) -> Result<Progress> {
        let Ok(mut is_live) = self.is_live.try_write() else { return Ok(Progress::Busy) };
        // SAFETY: the caller's promise. Nobody may begin a capture on a stream of ours that is dropped.
        unsafe {
            if is_ours {
                self.refuse_capture(driver)?;
            }
            // What others queue on a borrowed stream is their affair, unless it uses our memory.
            let is_known_idle = self.is_done(self.latest.get()) && !(is_ours && self.is_shared());
            if is_known_idle || (is_ours && self.is_idle(driver)?) {
                self.done.raise(Stamp::OPEN);
            } else {
                let marker = &mut lock(&self.markers).handover;
                self.mark(driver, marker)?;
                marker.covers = Stamp::OPEN;
            }
        }
        *is_live = false;
        Ok(Progress::Done)
    }

    /// Stops using the handle of a stream that could not be retired. `drained` is how waiting for its
    /// work went, and an error there is what later waits for that work get.
    pub fn abandon(&self, drained: Result<()>) {
        match drained {
            Ok(()) => self.done.raise(Stamp::OPEN),
            Err(error) => drop(self.failure.set(error)),
        }
        *self.is_live.write().unwrap_or_else(PoisonError::into_inner) = false;
    }

    pub fn destroy_markers(&self, driver: &Driver) -> Result<()> {
        lock(&self.markers).destroy(driver)
    }
}

struct OrphanedMarkers(Context, Markers);

impl Release for OrphanedMarkers {
    const NAME: &'static str = "stream's event";

    fn context_ref(&self) -> &ContextRef {
        self.0.context_ref()
    }

    fn release(&mut self, driver: &Driver, _: Blocking) -> Result<Progress> {
        self.1.destroy(driver).map(|()| Progress::Done)
    }
}

impl Drop for Timeline {
    fn drop(&mut self) {
        let markers = std::mem::take(self.markers.get_mut().unwrap_or_else(PoisonError::into_inner));
        if let Some(context) = self.context.take().filter(|_| markers.handover.event.or(markers.probe.event).is_some())
        {
            release::dispose(OrphanedMarkers(context, markers));
        }
    }
}
