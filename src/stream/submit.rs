//! How work that touches memory gets onto a stream, in order with the memory's other users.

use super::{Access, Event, Stream, Usage};
use crate::context::Stamp;
use crate::driver::{DevicePtr, Driver, RawStream, driver};
use crate::error::Result;

impl Stream {
    /// Queues work after the conflicting uses of its memory, which must be of this stream's context.
    /// `enqueue` runs with that context current, and gets the stream's live handle.
    #[inline]
    pub(crate) fn submit<'a>(
        &self,
        uses: impl IntoIterator<Item = (&'a Usage, Access)> + Clone,
        enqueue: impl FnOnce(&Driver, RawStream) -> Result<()>,
    ) -> Result<()> {
        self.context().run(|driver| self.submit_inside(driver, uses, enqueue))
    }

    /// Like [`Self::submit`], for a launch, which every capture mode allows.
    #[inline]
    pub(crate) fn submit_launch<'a>(
        &self,
        uses: impl IntoIterator<Item = (&'a Usage, Access)> + Clone,
        launch: impl FnOnce(&Driver, RawStream) -> Result<()>,
    ) -> Result<()> {
        self.context().context_ref().visit(|driver| self.submit_inside(driver, uses, launch))
    }

    #[inline]
    fn submit_inside<'a>(
        &self,
        driver: &Driver,
        uses: impl IntoIterator<Item = (&'a Usage, Access)> + Clone,
        enqueue: impl FnOnce(&Driver, RawStream) -> Result<()>,
    ) -> Result<()> {
        let timeline = self.timeline();
        let claimed = timeline.stamp();
        for (usage, access) in uses.clone() {
            usage.claim(driver, self, access, claimed)?;
        }
        let queued = enqueue(driver, timeline.raw);
        // A stamp counts only if it was read after the work was queued. Mostly nothing has changed.
        let stamp = timeline.stamp();
        if stamp != claimed {
            uses.into_iter().for_each(|(usage, access)| usage.confirm(self, access, stamp));
        }
        queued
    }

    /// Like [`Self::submit`], and the work has ended when this returns, even with an error.
    pub(crate) fn submit_and_wait(
        &self,
        usage: &Usage,
        access: Access,
        enqueue: impl FnOnce(&Driver, RawStream) -> Result<()>,
    ) -> Result<()> {
        self.context().run(|driver| {
            self.refuse_capture(driver)?;
            // The caller blocks anyway. Waiting here needs no event, and leaves this stream free.
            usage.wait(driver, access, Some(self))?;
            let queued = self.submit_inside(driver, [(usage, access)], enqueue);
            queued.and(self.drain(driver))
        })
    }

    /// Synchronizes. If the call fails, still returns only when the stream is idle or beyond asking.
    fn drain(&self, driver: &Driver) -> Result<()> {
        // SAFETY: a `Stream` keeps its timeline live, and `refuse_capture` has just passed.
        unsafe { self.timeline().synchronize(driver) }.inspect_err(|_| {
            // SAFETY: as above.
            while self.refuse_capture(driver).is_ok() && matches!(unsafe { self.timeline().is_idle(driver) }, Ok(false))
            {
                std::thread::yield_now();
            }
        })
    }

    /// Queues work that writes `target`, of this context, and reads `source`, of another one.
    ///
    /// The source's own stream stands in for the reader, so that memory never refers to a stream of
    /// a context that it does not keep alive.
    pub(crate) fn submit_across(
        &self,
        target: &Usage,
        (source, source_stream): (&Usage, &Self),
        enqueue: impl FnOnce(&Driver, RawStream) -> Result<()>,
    ) -> Result<()> {
        let (ready, copied) = (Event::new_in(source_stream.context())?, Event::new_in(self.context())?);
        source_stream.submit([(source, Access::Read)], |driver, stream| {
            source_stream.refuse_capture(driver)?;
            // SAFETY: the event and the stream are alive, and of the current context.
            unsafe { driver.record_event(ready.raw(), stream) }
        })?;
        self.context().run(|driver| {
            self.refuse_capture(driver)?;
            let queued = self.submit_inside(driver, [(target, Access::Write)], |driver, stream| {
                // SAFETY: the stream is live, and `ready`'s context was verified just above.
                unsafe { driver.wait_for_event(stream, ready.raw(), 0) }?;
                enqueue(driver, stream)?;
                // SAFETY: the event and the stream are alive, and of the current context.
                unsafe { driver.record_event(copied.raw(), stream) }
            });
            // SAFETY: the stream is live, and `copied`'s context was verified on entry.
            let wait = |driver: &Driver, stream| unsafe { driver.wait_for_event(stream, copied.raw(), 0) };
            // If the source's side cannot be made to wait, the read must end before the borrow does.
            queued
                .and_then(|()| source_stream.submit([(source, Access::Read)], wait))
                .inspect_err(|_| drop(self.drain(driver)))
        })
    }

    /// Orders this stream for work that other code will queue on it.
    pub(crate) fn lend(&self, usage: &Usage, access: Access) -> Result<()> {
        self.context().run(|driver| usage.claim(driver, self, access, self.timeline().stamp_as(Stamp::OPEN)))
    }

    /// Makes this stream wait for every use of memory that is about to be released on it. The
    /// context must be current.
    #[inline]
    pub(crate) fn take_back(&self, driver: &Driver, usage: &mut Usage) -> Result<()> {
        if usage.ends_on(self) {
            return Ok(());
        }
        self.refuse_capture(driver)?;
        usage.claim(driver, self, Access::Write, Stamp::NONE)
    }

    /// Queues the free of pool memory. The context must be current.
    ///
    /// # Safety
    /// The memory must be ours to free, and this stream must be behind every use of it.
    #[inline]
    pub(crate) unsafe fn free(&self, driver: &Driver, address: DevicePtr) -> Result<()> {
        self.refuse_capture(driver)?;
        // SAFETY: the caller's promise. A capture that has begun just now makes the call fail, and is not harmed.
        unsafe { driver.free_async(address, self.raw()) }
            .or_else(|error| self.refuse_capture(driver).and(Err(error)))?;
        self.timeline().last_free.raise(self.timeline().clock.now());
        Ok(())
    }

    /// A stamp that covers all that is queued so far, by us or by other code.
    pub(crate) fn stamp_now(&self) -> Stamp {
        self.timeline().stamp()
    }

    /// Says without blocking whether the work up to `stamp` is done. The context must be current.
    pub(crate) fn has_reached(&self, driver: &Driver, stamp: Stamp) -> Result<bool> {
        self.timeline().poll(driver, stamp)
    }

    /// Fails unless memory that is handed out for this stream now would be usable: the context must
    /// not have been reset, and the stream must not be capturing.
    #[inline]
    pub(crate) fn check_usable(&self) -> Result<()> {
        match self.timeline().is_shared() {
            true => self.context().context_ref().visit(|driver| self.refuse_capture(driver)),
            false => self.context().context_ref().verify(driver()?),
        }
    }

    /// Fails if the stream is capturing. The context must be current.
    #[inline]
    pub(crate) fn refuse_capture(&self, driver: &Driver) -> Result<()> {
        // SAFETY: a `Stream` keeps its timeline live.
        unsafe { self.timeline().refuse_capture(driver) }
    }
}
