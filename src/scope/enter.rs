//! The methods of contexts, devices and places that open a scope or ask about one.

use super::constructors::innermost_place;
use super::{ContextGuard, stack};
use crate::context::{Context, Device};
use crate::driver::driver;
use crate::error::{Error, Result};
use crate::memory::{BufferPool, HeldPlace, PlaceKind};
use crate::stream::{Partition, Stream};
use std::result::Result as StdResult;

impl Context {
    /// The context of this thread's innermost open scope. It does not ask the driver, so it ignores
    /// what other libraries have made current.
    pub fn current() -> Option<Self> {
        stack::innermost(|frame| frame.context.clone())
    }

    /// Opens a scope that lasts until the guard is dropped.
    ///
    /// # Errors
    /// [`Error::ContextLost`] if the context was reset. After any error the thread is as it was.
    #[inline(always)]
    pub fn enter(&self) -> Result<ContextGuard> {
        let entered_by = self.context_ref().enter(driver()?)?;
        Ok(ContextGuard::new(stack::open(self, entered_by)))
    }

    fn enter_with_place(&self, place: Option<HeldPlace>) -> Result<ContextGuard> {
        self.enter().inspect(|_| place.into_iter().for_each(stack::set_innermost_place))
    }

    /// Opens a scope for other code's sake. If the innermost scope is a stream or pool of this context, that stays the place.
    pub(crate) fn enter_keeping_place(&self) -> Result<ContextGuard> {
        self.enter_with_place(self.entered_place())
    }

    /// The stream or pool of the innermost scope, if it has one and that is of this context.
    pub(super) fn entered_place(&self) -> Option<HeldPlace> {
        stack::innermost(|frame| if *frame.context == *self { frame.place.clone() } else { None }).flatten()
    }

    /// Runs a closure in a scope. Its errors and the entry's come back as one `Result`.
    #[inline]
    pub fn scope<T, E: From<Error>>(&self, work: impl FnOnce() -> StdResult<T, E>) -> StdResult<T, E> {
        let _guard = self.enter()?;
        work()
    }
}

impl Device {
    /// Enters the device's primary context, starting it if need be.
    ///
    /// The context ends with the scope unless something else holds it, and starting one takes about
    /// a tenth of a second. To enter often, keep a [`Context::primary`].
    #[track_caller]
    pub fn enter(self) -> Result<ContextGuard> {
        Context::primary(self.ordinal())?.enter()
    }
}

impl HeldPlace {
    pub(super) fn enter(&self) -> Result<ContextGuard> {
        match self {
            Self::Context(context) => context.enter(),
            Self::Stream(stream) => stream.enter(),
            Self::Pool(shard) => self.kind().context().enter_with_place(Some(Self::Pool(shard.for_this_thread()))),
        }
    }
}

impl Stream {
    /// Enters the stream's context, and makes this stream the place of the buffers that are made in the scope.
    ///
    /// ```
    /// # cuscope::sim::install()?;
    /// use cuscope::{Context, DeviceBuffer, Stream, with_context};
    ///
    /// let stream = Stream::new_in(&Context::primary(0)?)?;
    /// let buffer = with_context!(stream, { DeviceBuffer::<f32>::zeroed(8)? })?;
    /// assert_eq!(buffer.stream(), &stream);
    /// # Ok::<(), cuscope::Error>(())
    /// ```
    pub fn enter(&self) -> Result<ContextGuard> {
        self.context().enter_with_place(Some(self.kind().hold()))
    }

    /// The stream of the innermost scope: the one that was entered, a pool's or a partition's, or else the
    /// context's default stream.
    ///
    /// # Errors
    /// [`Error::NoContext`] outside every scope.
    pub fn current() -> Result<Self> {
        innermost_place()?.into_stream()
    }
}

impl BufferPool {
    /// Enters the pool's context, and makes this pool the place of the buffers that are made in the scope.
    /// If the pool is dropped first, they are allocated on its stream from then on.
    pub fn enter(&self) -> Result<ContextGuard> {
        self.stream().context().enter_with_place(Some(self.kind().hold()))
    }
}

impl Partition {
    /// Enters the partition's own [stream](Self::stream). [`Stream::new`] in the scope gives a stream of the partition.
    pub fn enter(&self) -> Result<ContextGuard> {
        self.stream().enter()
    }
}
