//! `Stream`, the handle that users hold.

use super::registry::Registry;
use super::timeline::Timeline;
use super::{Done, Event};
use crate::context::{Context, Stamp};
use crate::driver::ContextRef;
use crate::driver::{Driver, RawStream};
use crate::error::{Error, Result};
use crate::release::LeakRecord;
use crate::release::{AutoRelease, Blocking, Progress, Release};
use std::ffi::c_void;
use std::fmt;
use std::sync::Arc;

/// A queue of work in one context. Clones refer to the same stream.
///
/// Work on one stream runs in order, and work on different streams may overlap. Where two streams
/// use one buffer and one of them writes it, cuscope orders them for you.
///
/// ```
/// # cuscope::sim::install()?;
/// use cuscope::{Context, DeviceBuffer, Stream};
///
/// let gpu = Context::primary(0)?;
/// let (first, second) = (Stream::new_in(&gpu)?, Stream::new_in(&gpu)?);
/// let zeros = DeviceBuffer::<u32>::zeroed_in(4, &first)?;
/// let mut copy = DeviceBuffer::from_slice_in(&[7; 4], &second)?;
/// copy.copy_from(&zeros)?; // `second` waits until `first` has written the zeros
/// assert_eq!(copy.to_vec()?, [0; 4]);
/// # Ok::<(), cuscope::Error>(())
/// ```
#[derive(Clone)]
pub struct Stream(Kind);

#[derive(Clone)]
enum Kind {
    /// The context owns it, and has made it.
    Default(Context),
    Own(Arc<AutoRelease<OwnStream>>),
}

struct OwnStream {
    timeline: Arc<Timeline>,
    context: Context,
    is_borrowed: bool,
}

impl Release for OwnStream {
    const NAME: &'static str = "stream";

    fn context_ref(&self) -> &ContextRef {
        self.context.context_ref()
    }

    fn release(&mut self, driver: &Driver, _: Blocking) -> Result<Progress> {
        if !self.timeline.is_retired() {
            // SAFETY: it is not retired, and the last `Stream` is gone.
            if unsafe { self.timeline.retire(driver, !self.is_borrowed) }? == Progress::Busy {
                return Ok(Progress::Busy);
            }
            if !self.is_borrowed {
                // SAFETY: it is ours, and nothing uses the handle of a retired stream.
                unsafe { driver.destroy_stream(self.timeline.raw) }?;
            }
        }
        // Its work runs on. Until that ends, keep the context alive and the timeline in the registry.
        Ok(if self.timeline.poll(driver, Stamp::OPEN)? { Progress::Done } else { Progress::Busy })
    }

    fn after_leaving(&mut self, released: Result<()>) -> Result<()> {
        // A stream of ours that was not retired leaks, and so stays usable. A borrowed one may not.
        if self.is_borrowed && !self.timeline.is_retired() {
            self.timeline.abandon(self.context.run(|driver| self.timeline.wait(driver, Stamp::OPEN)));
        }
        released
    }
}

impl Context {
    /// The stream that this context's buffers use unless they are given another.
    ///
    /// It is private to cuscope and non-blocking. It is not CUDA's null stream.
    #[inline]
    pub fn default_stream(&self) -> Result<Stream> {
        crate::driver::process::refuse_fork()?;
        let registry = Registry::of(self);
        if registry.default_timeline().is_none() {
            self.run(|driver| registry.make_default(driver, self))?;
        }
        Ok(Stream(Kind::Default(self.clone())))
    }
}

impl Stream {
    /// A new non-blocking stream in the innermost scope's context.
    #[track_caller]
    pub fn new() -> Result<Self> {
        Self::with_priority(0)
    }

    /// Like [`new`](Self::new), in the given context.
    #[track_caller]
    pub fn new_in(context: &Context) -> Result<Self> {
        Self::with_priority_in(0, context)
    }

    /// A new stream with a priority. 0 is the default, and lower numbers run first. The driver clamps
    /// it to the device's range.
    #[track_caller]
    pub fn with_priority(priority: i32) -> Result<Self> {
        Self::with_priority_in(priority, &Context::innermost()?)
    }

    /// Like [`with_priority`](Self::with_priority), in the given context.
    #[track_caller]
    pub fn with_priority_in(priority: i32, context: &Context) -> Result<Self> {
        let leak_record = LeakRecord::before::<OwnStream>(context.id());
        Ok(Self::adopt(context.run(|driver| driver.create_non_blocking_stream(priority))?, context, false, leak_record))
    }

    /// Uses a `CUstream` that other code owns. Null is the context's null stream.
    ///
    /// # Errors
    /// If the stream belongs to another context, or is the per-thread default stream.
    ///
    /// # Safety
    /// `raw` must be a live stream. It must not be destroyed until the result, its clones and the
    /// buffers allocated on it are dropped and [`finish_releases`](crate::finish_releases) has
    /// returned `true`.
    #[track_caller]
    pub unsafe fn borrow_raw(raw: *mut c_void, context: &Context) -> Result<Self> {
        let raw = RawStream(raw);
        if raw.is_per_thread() {
            return Err(Error::invalid(
                "the per-thread default stream differs on each thread: borrow a created stream or the null stream",
            ));
        }
        // SAFETY: the caller's promise.
        let owner = context.run(|driver| unsafe { driver.stream_context(raw) })?;
        if owner != context.context_ref().raw() {
            // SAFETY: the context of a live stream is alive, and the handle is dropped at once.
            context.must_own(OwnStream::NAME, &unsafe { Context::borrow_raw(owner.0) }?)?;
        }
        let stream = Self::adopt(raw, context, true, LeakRecord::after::<OwnStream>(context.id()));
        stream.timeline().share();
        Ok(stream)
    }

    fn adopt(raw: RawStream, context: &Context, is_borrowed: bool, leak_record: LeakRecord) -> Self {
        let timeline = Registry::of(context).add(Timeline::new(raw, context.clock().clone(), Some(context.clone())));
        Self(Kind::Own(Arc::new(AutoRelease::new(
            OwnStream { timeline, context: context.clone(), is_borrowed },
            leak_record,
        ))))
    }

    /// The context that owns the stream.
    #[inline]
    pub fn context(&self) -> &Context {
        match &self.0 {
            Kind::Default(context) => context,
            Kind::Own(own) => &own.context,
        }
    }

    #[inline]
    pub(super) fn timeline(&self) -> &Arc<Timeline> {
        match &self.0 {
            Kind::Default(context) => Registry::of(context).default_timeline().expect("made before its first handle"),
            Kind::Own(own) => &own.timeline,
        }
    }

    /// The handle, which is live as long as `self`.
    #[inline]
    pub(crate) fn raw(&self) -> RawStream {
        self.timeline().raw
    }

    /// The `CUstream`, for other libraries. They must not destroy it.
    ///
    /// This changes the stream for good, since other code may now queue work on it or begin a capture.
    /// Each allocation, copy and wait first asks the driver whether it is capturing, its progress is
    /// watched with events, and its release waits for other code's work too.
    pub fn as_raw(&self) -> *mut c_void {
        self.timeline().share();
        self.raw().0
    }

    /// The priority, after the driver's clamping.
    pub fn priority(&self) -> Result<i32> {
        // SAFETY: the handle is live, and its context was verified on entry.
        self.context().run(|driver| unsafe { driver.stream_priority(self.raw()) })
    }

    /// Blocks until the work that is queued so far is done. In async code, use [`done`](Self::done).
    ///
    /// # Errors
    /// A kernel's fault shows here.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: a `Stream` keeps its timeline live.
        self.context().run(|driver| unsafe { self.timeline().synchronize(driver) })
    }

    /// Whether all queued work is done. It does not block.
    pub fn is_done(&self) -> Result<bool> {
        self.context().run(|driver| {
            self.refuse_capture(driver)?;
            // SAFETY: a `Stream` keeps its timeline live, and it is not capturing.
            unsafe { self.timeline().is_idle(driver) }
        })
    }

    /// A future that is ready when the work that is queued so far is done.
    ///
    /// It works on any executor and blocks none of its threads. After a kernel's fault it yields the
    /// error. Dropping it cancels nothing. One thread calls the wakers of all these futures, so a waker
    /// that blocks delays the others.
    ///
    /// ```
    /// # cuscope::sim::install()?;
    /// # use cuscope::{Context, DeviceBuffer, PinnedBuffer, Stream};
    /// # let stream = Stream::new_in(&Context::primary(0)?)?;
    /// # pollster::block_on(async {
    /// let values = DeviceBuffer::from_slice_in(&[1, 2, 3], &stream)?;
    /// let mut host = PinnedBuffer::zeroed_in(3, &stream)?;
    /// values.copy_to_pinned(&mut host, &stream)?;
    /// stream.done().await?;
    /// assert_eq!(host.as_slice()?, [1, 2, 3]); // does not block now
    /// # Ok::<(), cuscope::Error>(()) })?;
    /// # Ok::<(), cuscope::Error>(())
    /// ```
    pub fn done(&self) -> Done {
        Done::new(self)
    }

    /// Makes `event` stand for the work that is queued so far.
    ///
    /// # Errors
    /// [`Error::WrongContext`] if the event belongs to another context.
    pub fn record(&self, event: &Event) -> Result<()> {
        self.context().must_own("event", event.context())?;
        if self.timeline().is_shared() {
            event.share();
        }
        // SAFETY: both handles are live, and of the context that was verified on entry.
        self.submit([], |driver, stream| unsafe { driver.record_event(event.raw(), stream) })
    }

    /// Makes later work on this stream wait for the work that `event` stands for. It does not block.
    ///
    /// The event may belong to any context: this is how to order work across devices.
    pub fn wait(&self, event: &Event) -> Result<()> {
        // Waiting for an event of a capture would draw this stream into it.
        if event.is_shared() {
            self.timeline().share();
        }
        self.submit([], |driver, stream| {
            event.context().context_ref().verify(driver)?;
            // SAFETY: both handles are live, and both contexts were just verified.
            unsafe { driver.wait_for_event(stream, event.raw(), 0) }
        })
    }

    /// Drops this handle. If it was the last, waits for the stream's work, releases the stream and
    /// returns any error. A buffer holds a handle to the stream that it was allocated on, and a
    /// context to its default stream.
    pub fn close(self) -> Result<()> {
        match self.0 {
            Kind::Default(context) => context.close(),
            Kind::Own(own) => Arc::into_inner(own).map_or(Ok(()), AutoRelease::close),
        }
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("raw", &self.raw().0).field("context", self.context()).finish()
    }
}
