//! One of our streams, as cudarc's type.

use super::CudarcScope;
use crate::driver::{ContextRef, Current};
use crate::error::{Code, Error, Result};
use crate::release::{self, AutoRelease, Blocking, LeakRecord, Progress, Release};
use crate::stream::Stream;
use cudarc::driver::{CudaContext, CudaStream, DriverError};
use std::fmt;
use std::mem::ManuallyDrop;
use std::result::Result as StdResult;
use std::sync::Arc;

/// A [`Stream`] that cudarc can use too.
///
/// cudarc's objects keep clones of [`as_cudarc`](Self::as_cudarc). The stream is released only when those are gone as
/// well, in any order, and [`finish_releases`](crate::finish_releases) waits for that.
pub struct CudarcStream(AutoRelease<Shared>);

struct Shared {
    /// `None` only once it is being released. cudarc's drops call the driver, so only the release may run them.
    theirs: Option<ManuallyDrop<Theirs>>,
    ours: Stream,
}

struct Theirs {
    stream: Arc<CudaStream>,
    /// The same stream, as lent memory names it when cudarc asks. See `Lent::device_ptr`.
    stream_of_lent_memory: Arc<CudaStream>,
    /// cudarc orders the uses of its own slices only while it has a stream that it made itself.
    _keeps_ordering_on: Arc<CudaStream>,
}

impl Release for Shared {
    const NAME: &'static str = "stream of cudarc";

    fn context_ref(&self) -> &ContextRef {
        self.ours.context().context_ref()
    }

    fn release(&mut self, _: Current<'_>, _: Blocking) -> Result<Progress> {
        let has_clones = |stream: &mut Arc<CudaStream>| Arc::get_mut(stream).is_none();
        if self
            .theirs
            .as_mut()
            .is_some_and(|theirs| has_clones(&mut theirs.stream) || has_clones(&mut theirs.stream_of_lent_memory))
        {
            return Ok(Progress::Busy);
        }
        drop(self.theirs.take().map(ManuallyDrop::into_inner));
        Ok(Progress::Done)
    }

    fn after_leaving(&mut self, released: Result<()>) -> Result<()> {
        let (context, device) = (self.ours.context().id(), self.ours.context().device());
        match released {
            Err(Error::ContextLost) => release::after_reset(context, move |driver| {
                // SAFETY: cudarc's context is leaked, so this is the one release of its retain, which a reset does not cancel.
                unsafe { driver.release_primary(device.raw) }
            }),
            // cudarc's objects may still use the stream.
            Err(_) => std::mem::forget(self.ours.clone()),
            Ok(()) => {}
        }
        released
    }
}

fn from_cudarc(call: &'static str) -> impl Fn(DriverError) -> Error {
    move |error| Error::from_driver(call, Code(error.0 as i32))
}

impl CudarcStream {
    /// Shares a stream with cudarc, which changes it as [`Stream::as_raw`] does.
    ///
    /// # Errors
    /// If the stream is not of a primary context.
    ///
    /// # Panics
    /// cudarc panics if it finds no driver. It finds the simulator in a `#[cuscope::test]` and under the runner,
    /// but not after `sim::install` alone.
    #[track_caller]
    pub fn new(stream: &Stream) -> Result<Self> {
        let context = stream.context();
        if !context.is_primary() {
            return Err(Error::invalid("cudarc can share only a primary context: get it with `Context::primary`"));
        }
        // cudarc makes its context current for good, and the end of the scope undoes that.
        let _scope = context.enter()?;
        let theirs = context.run(|_| {
            let their_context =
                CudaContext::new(context.device().ordinal()).map_err(from_cudarc("CudaContext::new"))?;
            if their_context.cu_ctx().cast() != context.as_raw() {
                return Err(Error::invalid(
                    "cudarc has loaded another driver than cuscope: use `#[cuscope::test]` for the simulator",
                ));
            }
            // With tracking on, cudarc's first stream would wait for the whole context, and ruin captures.
            // SAFETY: this context of cudarc's is new, so it has no slice to track.
            let _keeps_ordering_on = unsafe {
                their_context.disable_event_tracking();
                let stream = their_context.new_stream();
                their_context.enable_event_tracking();
                stream.map_err(from_cudarc("CudaContext::new_stream"))?
            };
            // SAFETY: the stream is of that context, and is kept until the last clone of the wrapper is gone.
            // cudarc reaches our memory only through `foreign_work`, which orders it.
            let wrap = || unsafe { their_context.wrap_borrowed_stream(stream.as_raw().cast()) };
            Ok(Theirs { stream: wrap(), stream_of_lent_memory: wrap(), _keeps_ordering_on })
        })?;
        let shared = Shared { theirs: Some(ManuallyDrop::new(theirs)), ours: stream.clone() };
        Ok(Self(AutoRelease::new(shared, LeakRecord::after::<Shared>(context.id()))))
    }

    /// The stream as cudarc has it, for `CudaBlas::new`, `CudaRng::new` and `launch_builder`. Its `context()` loads
    /// cudarc's modules.
    ///
    /// In a [capture](Stream::capture), this call or [`foreign_work`](Self::foreign_work) draws the stream in. What an
    /// older clone queues before either of them runs at once.
    pub fn as_cudarc(&self) -> &Arc<CudaStream> {
        self.stream().as_raw();
        &self.theirs().stream
    }

    pub(super) fn stream_of_lent_memory(&self) -> &Arc<CudaStream> {
        &self.theirs().stream_of_lent_memory
    }

    fn theirs(&self) -> &Theirs {
        self.0.theirs.as_ref().expect("only the release takes it")
    }

    /// The stream as cuscope has it.
    pub fn stream(&self) -> &Stream {
        &self.0.ours
    }

    /// Like [`Stream::foreign_work`], but the buffers are lent as types that cudarc takes.
    pub fn foreign_work<'memory, T, E: From<Error>>(
        &'memory self,
        work: impl FnOnce(&CudarcScope<'_, 'memory>) -> StdResult<T, E>,
    ) -> StdResult<T, E> {
        self.stream().foreign_work(|scope| work(&CudarcScope { scope, stream: self }))
    }
}

impl fmt::Debug for CudarcStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("CudarcStream").field(self.stream()).finish()
    }
}
