//! Scopes for futures.

use super::suspend::SuspendedScopes;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::memory::{HeldPlace, Place, PlaceKind};
use std::fmt;
use std::pin::Pin;
use std::result::Result as StdResult;
use std::task::{self, Poll};

/// Adds [`in_context`](Self::in_context) to futures.
pub trait FutureExt: Future + Sized {
    /// Makes a context current whenever this future is polled, and when it is dropped.
    ///
    /// It works on any executor. Between polls the thread is as it was, even if the future holds
    /// guards of its own across an `.await`. If the context cannot be entered, the result is that error.
    ///
    /// A bare guard is wrong in async code, because other tasks run in its scope:
    ///
    /// ```
    /// # use cuscope::{Context, DeviceBuffer, Result};
    /// # async fn receive() -> Vec<f32> { vec![1.0] }
    /// async fn wrong(gpu: &Context) -> Result<DeviceBuffer<f32>> {
    ///     let _guard = gpu.enter()?;
    ///     DeviceBuffer::from_slice(&receive().await)
    /// }
    ///
    /// use cuscope::FutureExt;
    /// async fn right(gpu: &Context) -> Result<DeviceBuffer<f32>> {
    ///     async { DeviceBuffer::from_slice(&receive().await) }.in_context(gpu).await
    /// }
    /// # cuscope::sim::install()?;
    /// # assert_eq!(pollster::block_on(right(&Context::primary(0)?))?.to_vec()?, [1.0]);
    /// # Ok::<(), cuscope::Error>(())
    /// ```
    fn in_context<T, E>(self, context: &Context) -> InContext<Self>
    where
        Self: Future<Output = StdResult<T, E>>,
        E: From<Error>,
    {
        InContext::new(self, context.kind().hold())
    }

    /// Like [`in_context`](Self::in_context), in the scope of a stream, a pool or a partition. Unlike a guard
    /// that is held across an `.await`, this leaves the future `Send`.
    fn in_scope_of<T, E>(self, place: &impl Place) -> InContext<Self>
    where
        Self: Future<Output = StdResult<T, E>>,
        E: From<Error>,
    {
        InContext::new(self, place.kind().hold())
    }
}

impl<F: Future> FutureExt for F {}

/// The scope of `in_context`, and those that the future has opened inside it.
struct Scopes {
    place: HeldPlace,
    suspended: SuspendedScopes,
}

impl Scopes {
    fn within<T>(&mut self, work: impl FnOnce() -> T) -> Result<T> {
        let base = self.place.enter()?;
        self.suspended.resume();
        let _suspend =
            scopeguard::guard(&mut self.suspended, |scopes| scopes.suspend_while(|_, top| top.id != base.frame));
        Ok(work())
    }
}

pin_project_lite::pin_project! {
    /// The future of [`FutureExt::in_context`].
    #[must_use = "futures do nothing unless polled"]
    pub struct InContext<F> {
        #[pin]
        future: Option<F>,
        scopes: Scopes,
    }

    impl<F> PinnedDrop for InContext<F> {
        fn drop(this: Pin<&mut Self>) {
            let mut this = this.project();
            if this.future.is_some() {
                // If the context is gone the future is dropped outside it: pinning forbids a leak.
                let _ = this.scopes.within(|| this.future.set(None));
            }
        }
    }
}

impl<F> InContext<F> {
    fn new(future: F, place: HeldPlace) -> Self {
        Self { future: Some(future), scopes: Scopes { place, suspended: SuspendedScopes::default() } }
    }
}

impl<T, E: From<Error>, F: Future<Output = StdResult<T, E>>> Future for InContext<F> {
    type Output = StdResult<T, E>;

    fn poll(self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        this.scopes.within(|| {
            let polled = this.future.as_mut().as_pin_mut().expect("polled after completion").poll(task);
            if polled.is_ready() {
                this.future.set(None);
            }
            polled
        })?
    }
}

impl<F> fmt::Debug for InContext<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InContext").field("context", self.scopes.place.kind().context()).finish_non_exhaustive()
    }
}
