//! `Stream`, the handle that users hold.

use super::{Capture, Done, Event, GreenContext, Operation};
use crate::context::Context;
use crate::driver::{ContextRef, Current, RawStream};
use crate::error::{Error, Result};
use crate::order::{LiveStream, OpenStream, is_capturing, refuse_in_capture};
use crate::release::{AutoRelease, Blocking, LeakRecord, Progress, Release};
use crate::sync::refuse_fork;
use std::ffi::c_void;
use std::fmt;
use std::hash::{Hash, Hasher};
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
    /// The context's default stream, which the context owns and has already made.
    Default(Context),
    /// One that the user has made or borrowed.
    Other(Arc<AutoRelease<StreamResource>>),
}

struct StreamResource {
    stream: OpenStream,
    /// It has to outlive its streams.
    partition: Option<GreenContext>,
    context: Context,
}

impl Release for StreamResource {
    const NAME: &'static str = "stream";

    fn context_ref(&self) -> &ContextRef {
        self.context.context_ref()
    }

    /// It is `Busy` until the stream's work ends, which keeps the context alive for that long.
    fn release(&mut self, current: Current<'_>, _: Blocking) -> Result<Progress> {
        // SAFETY: the last `Stream` is gone, and only the release path has this.
        unsafe { self.stream.release(current) }
    }

    fn after_leaving(&mut self, released: Result<()>) -> Result<()> {
        self.stream.after_release(self.context.context_ref());
        if !self.stream.is_retired() {
            // The stream leaks, and buffers may still ask about it. So it must stay usable.
            std::mem::forget(self.partition.take());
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
        self.clone().into_default_stream()
    }

    #[inline]
    pub(crate) fn into_default_stream(self) -> Result<Stream> {
        refuse_fork()?;
        if self.streams().default_stream().is_none() {
            self.run(|current| self.streams().make_default_stream(current))?;
        }
        Ok(Stream(Kind::Default(self)))
    }
}

impl Stream {
    /// Like [`new`](Self::new), in the given context.
    #[track_caller]
    pub fn new_in(context: &Context) -> Result<Self> {
        Self::with_priority_in(0, context)
    }

    /// Like [`with_priority`](Self::with_priority), in the given context.
    #[track_caller]
    pub fn with_priority_in(priority: i32, context: &Context) -> Result<Self> {
        Self::create(priority, context, None)
    }

    #[track_caller]
    pub(crate) fn create(priority: i32, context: &Context, partition: Option<&GreenContext>) -> Result<Self> {
        let leak_record = LeakRecord::before::<StreamResource>(context.id());
        let stream = context.run(|current| match partition {
            Some(partition) => partition.create_stream(current, priority, context.streams()),
            None => context.streams().create(current, priority),
        })?;
        Ok(Self::adopt(stream, context, partition.cloned(), leak_record))
    }

    /// Uses a `CUstream` that other code owns. Null is the context's null stream.
    ///
    /// # Errors
    /// If the stream belongs to another context or to a partition, or is the per-thread default stream.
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
        let stream = context.run(|current| {
            // SAFETY: the caller's promise.
            let owner = unsafe { current.stream_context(raw) }?;
            if owner != context.context_ref().raw() {
                // SAFETY: the caller's promise.
                if unsafe { current.stream_green_context(raw) }.is_ok_and(|green| !green.0.is_null()) {
                    return Err(Error::invalid(
                        "the stream belongs to a partition or a green context, which a borrow could not keep alive: pass the `Stream` itself",
                    ));
                }
                // SAFETY: the context of a live stream is alive, and the handle is dropped at once.
                context.must_own(StreamResource::NAME, &unsafe { Context::borrow_raw(owner.0) }?)?;
            }
            // SAFETY: the caller's promise, and the stream is of this context.
            Ok(unsafe { context.streams().borrow(current, raw) })
        })?;
        Ok(Self::adopt(stream, context, None, LeakRecord::after::<StreamResource>(context.id())))
    }

    fn adopt(stream: OpenStream, context: &Context, partition: Option<GreenContext>, leak_record: LeakRecord) -> Self {
        let resource = StreamResource { stream, partition, context: context.clone() };
        Self(Kind::Other(Arc::new(AutoRelease::new(resource, leak_record))))
    }

    pub(crate) fn partition(&self) -> Option<&GreenContext> {
        match &self.0 {
            Kind::Default(_) => None,
            Kind::Other(resource) => resource.partition.as_ref(),
        }
    }

    /// The context that owns the stream.
    #[inline]
    pub fn context(&self) -> &Context {
        match &self.0 {
            Kind::Default(context) => context,
            Kind::Other(resource) => &resource.context,
        }
    }

    #[inline]
    pub(crate) fn open(&self) -> &OpenStream {
        match &self.0 {
            Kind::Default(context) => context.streams().default_stream().expect("made before its first handle"),
            Kind::Other(resource) => &resource.stream,
        }
    }

    /// Enters the context to ask about the stream or wait for it. Work goes through `submit`.
    pub(crate) fn with_live<T>(&self, ask: impl FnOnce(LiveStream<'_>) -> Result<T>) -> Result<T> {
        refuse_in_capture()?;
        self.context().run(|current| self.open().admit().and_then(|_admission| ask(self.open().live(current))))
    }

    /// The `CUstream`, for other libraries. They must not destroy it.
    ///
    /// This changes the stream for good, since other code may now queue work on it or begin a capture.
    /// Each allocation, copy and wait first asks the driver whether it is capturing, its progress is
    /// watched with events, and its release waits for other code's work too.
    pub fn as_raw(&self) -> *mut c_void {
        self.open().share();
        if is_capturing()
            && let Ok(capture) = Capture::of(self.context())
        {
            capture.lend_or_fail_later(self);
        }
        self.open().as_raw().0
    }

    /// The priority, after the driver's clamping.
    pub fn priority(&self) -> Result<i32> {
        self.context().run(|current| self.open().live(current).priority())
    }

    /// Blocks until the work that is queued so far is done. In async code, use [`done`](Self::done).
    ///
    /// # Errors
    /// A kernel's fault shows here, and so does a failed collective.
    pub fn synchronize(&self) -> Result<()> {
        self.with_live(|stream| stream.synchronize().and_then(|()| stream.progress().report_spoiled_work()))
    }

    /// Whether all queued work is done. It does not block.
    pub fn is_done(&self) -> Result<bool> {
        self.with_live(|stream| {
            stream.is_idle().and_then(|is_idle| stream.progress().report_spoiled_work().map(|()| is_idle))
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
        if is_capturing() {
            self.context().must_own("event", event.context())?;
            return Capture::of(self.context())?.record(self, event);
        }
        self.submit(Operation::Event, &[event.operand()], |stream| {
            if stream.progress().is_shared() {
                event.share();
            }
            stream.record(event.driver_event())
        })
    }

    /// Makes later work on this stream wait for the work that `event` stands for. It does not block.
    ///
    /// The event may belong to any context: this is how to order work across devices.
    pub fn wait(&self, event: &Event) -> Result<()> {
        if is_capturing() {
            return Capture::of(self.context())?.wait(self, event);
        }
        // Waiting for an event of a capture would draw this stream into it.
        if event.is_shared() {
            self.open().share();
        }
        self.submit(Operation::Event, &[], |stream| {
            stream.wait_for(event.driver_event(), event.context().context_ref())
        })
    }

    /// Drops this handle. If it was the last, waits for the stream's work, releases the stream and
    /// returns any error. A buffer holds a handle to the stream that it was allocated on, and a
    /// context to its default stream.
    pub fn close(self) -> Result<()> {
        match self.0 {
            Kind::Default(context) => context.close(),
            Kind::Other(resource) => Arc::into_inner(resource).map_or(Ok(()), AutoRelease::close),
        }
    }
}

/// Clones are equal. Each call of [`Stream::borrow_raw`] gives a stream of its own, even for the same handle.
impl PartialEq for Stream {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.open(), other.open())
    }
}

impl Eq for Stream {}

impl Hash for Stream {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.open(), state);
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("raw", &self.open().as_raw().0).field("context", self.context()).finish()
    }
}
