//! Events.

use super::{Operand, Resource};
use crate::context::Context;
use crate::driver::{ContextRef, Current};
use crate::error::{Code, Error, Result};
use crate::order::{DriverEvent, refuse_in_capture};
use crate::release::{AutoRelease, Blocking, LeakRecord, Progress, Release};
use crate::util::KeptAlive;
use std::ffi::c_void;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

/// A point in a stream's work, set by [`Stream::record`](crate::Stream::record).
///
/// Buffers order their own uses, so you need events only for timing and for work that cuscope
/// cannot see. An event that was never recorded counts as done.
///
/// ```
/// # cuscope::sim::install()?;
/// use cuscope::{Context, DeviceBuffer, Event, Stream};
///
/// let _scope = Context::primary(0)?.enter()?;
/// let (stream, start, end) = (Stream::new()?, Event::timed()?, Event::timed()?);
/// stream.record(&start)?;
/// let _zeros = DeviceBuffer::<u8>::zeroed_in(1 << 20, &stream)?;
/// stream.record(&end)?;
/// println!("{:?}", end.elapsed_since(&start)?);
/// # Ok::<(), cuscope::Error>(())
/// ```
pub struct Event(pub(super) Arc<AutoRelease<EventResource>>);

pub(super) struct EventResource {
    /// `None` only once it is being released.
    event: Option<DriverEvent>,
    context: Context,
    is_timed: bool,
    /// Other code has its handle, or that of a stream it was recorded on. So it may be part of a graph capture.
    is_shared: AtomicBool,
}

impl Release for EventResource {
    const NAME: &'static str = "event";

    fn context_ref(&self) -> &ContextRef {
        self.context.context_ref()
    }

    fn release(&mut self, current: Current<'_>, _: Blocking) -> Result<Progress> {
        self.event.take().map_or(Ok(()), |event| event.destroy(current)).map(|()| Progress::Done)
    }
}

impl Event {
    /// Like [`new`](Self::new), in the given context.
    #[track_caller]
    pub fn new_in(context: &Context) -> Result<Self> {
        Self::create(context, false)
    }

    /// Like [`timed`](Self::timed), in the given context.
    #[track_caller]
    pub fn timed_in(context: &Context) -> Result<Self> {
        Self::create(context, true)
    }

    #[track_caller]
    fn create(context: &Context, is_timed: bool) -> Result<Self> {
        let leak_record = LeakRecord::before::<EventResource>(context.id());
        let event = Some(context.run(|current| DriverEvent::create_for_waits(current, is_timed))?);
        Ok(Self(Arc::new(AutoRelease::new(
            EventResource { event, context: context.clone(), is_timed, is_shared: false.into() },
            leak_record,
        ))))
    }

    /// Whether the work before the event is done. It does not block.
    pub fn is_done(&self) -> Result<bool> {
        refuse_in_capture()?;
        let is_done = self.context().run(|current| self.driver_event().is_done(current))?;
        self.context().streams().failures.check().map(|()| is_done)
    }

    /// Blocks until the work before the event is done. It spins, unless the context has
    /// [waits that sleep](Context::set_sleeping_waits).
    pub fn synchronize(&self) -> Result<()> {
        refuse_in_capture()?;
        self.context().run(|current| self.driver_event().synchronize(current))?;
        self.context().streams().failures.check()
    }

    /// Waits for both events, and returns the time from `start` to this one, or zero if `start` is later.
    ///
    /// # Errors
    /// Unless both are [`timed`](Self::timed), recorded, and of one context.
    pub fn elapsed_since(&self, start: &Self) -> Result<Duration> {
        self.context().must_own(EventResource::NAME, start.context())?;
        if !(self.0.is_timed && start.0.is_timed) {
            return Err(Error::invalid("an event keeps no time: make both with `Event::timed`"));
        }
        start.synchronize()?;
        self.synchronize()?;
        match self.context().run(|current| self.driver_event().milliseconds_since(current, start.driver_event())) {
            Err(error) if error.is(Code::INVALID_HANDLE) => {
                Err(Error::invalid("an event was never recorded: call `Stream::record` on both"))
            }
            answer => Ok(Duration::try_from_secs_f64(f64::from(answer?) / 1e3).unwrap_or_default()),
        }
    }

    /// The context that owns the event.
    pub fn context(&self) -> &Context {
        &self.0.context
    }

    /// The `CUevent`, for other libraries. They must not destroy it.
    pub fn as_raw(&self) -> *mut c_void {
        self.share();
        self.driver_event().as_raw().0
    }

    /// Releases the event, and returns the error that a drop would give to the drop hook.
    /// If a graph needs it, it is released with that.
    pub fn close(self) -> Result<()> {
        Arc::into_inner(self.0).map_or(Ok(()), AutoRelease::close)
    }

    pub(crate) fn driver_event(&self) -> &DriverEvent {
        self.0.event.as_ref().expect("only the release takes the event")
    }

    pub(super) fn operand(&self) -> Operand<'_> {
        Operand::new(self.context(), self)
    }

    pub(super) fn is_timed(&self) -> bool {
        self.0.is_timed
    }

    pub(super) fn share(&self) {
        self.0.is_shared.store(true, SeqCst);
    }

    pub(super) fn is_shared(&self) -> bool {
        self.0.is_shared.load(SeqCst)
    }
}

impl Resource for Event {
    fn name(&self) -> &'static str {
        EventResource::NAME
    }

    fn keep(&self) -> Result<KeptAlive> {
        Ok(self.0.clone())
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event").field("raw", &self.driver_event().as_raw().0).field("context", self.context()).finish()
    }
}
