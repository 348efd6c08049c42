//! `Graph`, and capturing one.

use super::executable::Executable;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::memory::forget_temporaries;
use crate::order::{is_staying, refuse_in_capture};
use crate::release::{AutoRelease, LeakRecord, Release};
use crate::stream::{Capture, Stream};
use scopeguard::ScopeGuard;
use std::fmt;
use std::rc::Rc;
use std::result::Result as StdResult;

/// Work that was captured by [`Stream::capture`], and can be replayed with one call.
///
/// It keeps alive all that it uses: buffers, modules, events and partitions. They are released once it is gone and its
/// last replay has ended. A replay is an ordinary use of its buffers, which other uses on any stream and thread wait for.
///
/// ```
/// # cuscope::sim::install()?;
/// use cuscope::{Context, DeviceBuffer, Stream};
///
/// let stream = Stream::new_in(&Context::primary(0)?)?;
/// let mut input = DeviceBuffer::from_slice_in(&[1, 2], &stream)?;
/// let (step, output) = stream.capture(|| input.try_clone())?;
/// input.copy_from_slice(&[3, 4])?;
/// drop(input); // the graph keeps it
/// step.launch(&stream)?;
/// assert_eq!(output.to_vec()?, [3, 4]);
/// # Ok::<(), cuscope::Error>(())
/// ```
pub struct Graph(AutoRelease<Executable>);

impl Stream {
    /// Runs a closure in a scope of this stream, and makes a [`Graph`] of the work that it queues. None of that work runs now.
    ///
    /// Launches, fills, copies on the device, [foreign work](Self::foreign_work) and events are captured, on whichever
    /// stream of this context. Values from a slice are kept as they are now. A buffer that the closure makes is the
    /// graph's: once dropped its memory is reused, and if returned it holds each replay's result, and zeros before the first.
    ///
    /// Only this thread's work is captured, and all of it: do not wait for a thread pool in the closure, since rayon's
    /// workers run unrelated jobs while they wait. Meanwhile, other threads get [`Error::Capturing`] from this stream, and from
    /// those that the closure uses and other libraries have the handles of. All else goes on. If another thread is in a
    /// call on one of those streams, the capture waits for that to return.
    ///
    /// # Errors
    /// In the closure, waits, reads to the host, pinned copies, other contexts, replays and captures give
    /// [`Error::Capturing`], and do no harm. If the closure fails or panics, the capture ends and there is no graph.
    #[track_caller]
    pub fn capture<T, E: From<Error>>(&self, work: impl FnOnce() -> StdResult<T, E>) -> StdResult<(Graph, T), E> {
        let (executable, value) = capture(self, None, work)?;
        Ok((Graph(executable), value))
    }
}

/// Captures the closure's work, into the driver's executable of `old` if that can be updated.
#[track_caller]
fn capture<T, E: From<Error>>(
    stream: &Stream,
    old: Option<&mut Executable>,
    work: impl FnOnce() -> StdResult<T, E>,
) -> StdResult<(AutoRelease<Executable>, T), E> {
    refuse_in_capture()?;
    if is_staying() {
        return Err(Error::invalid(
            "a capture cannot begin inside `foreign_work`: call that inside the capture instead",
        )
        .into());
    }
    let context = stream.context();
    let _scope = stream.enter()?;
    let end = |capture: Rc<Capture>| {
        let captured = capture.end();
        forget_temporaries();
        captured
    };
    // After an error or a panic, the closure's failure is the one to report.
    let capture = scopeguard::guard(Capture::begin(stream)?, |capture| drop(end(capture)));
    let value = work()?;
    let (graph, dependencies) = end(ScopeGuard::into_inner(capture))?;

    let mut executable = AutoRelease::new(
        Executable::new(dependencies, context, old.as_deref())?,
        LeakRecord::before::<Executable>(context.id()),
    );
    // SAFETY: the graph is the one that was just captured, and the caller has checked the context of `old`.
    unsafe {
        if !old.map_or(Ok(false), |old| executable.take_over(old, graph.raw))? {
            executable.instantiate(graph.raw)?;
        }
    }
    Ok((executable, value))
}

impl Graph {
    /// Queues a replay on any stream of the graph's context. It does not wait for the device, but it does wait for another
    /// thread's blocking copy or [foreign work](Stream::foreign_work) on one of the graph's buffers to return.
    ///
    /// It comes after the earlier uses of the graph's buffers, and after its earlier replays. Kernels run in the
    /// [`Partition`](crate::Partition) that they were captured in, whichever stream this is.
    ///
    /// # Errors
    /// [`Error::WrongContext`] for another context's stream, and [`Error::Capturing`] in a capture.
    pub fn launch(&self, stream: &Stream) -> Result<()> {
        self.0.replay(stream)
    }

    /// Replaces the graph's work by a new [capture](Stream::capture), as when a cache has grown.
    ///
    /// If the work has the same shape and uses no partition, the driver updates the graph, which is much faster than
    /// making one. Replays that are queued run as they were. After an error the graph is as it was.
    #[track_caller]
    pub fn recapture<T, E: From<Error>>(
        &mut self,
        stream: &Stream,
        work: impl FnOnce() -> StdResult<T, E>,
    ) -> StdResult<T, E> {
        stream.context().must_own(Executable::NAME, self.context())?;
        let (executable, value) = capture(stream, Some(&mut self.0), work)?;
        self.0 = executable;
        Ok(value)
    }

    /// The context that owns the graph.
    pub fn context(&self) -> &Context {
        &self.0.context
    }

    /// Waits for its replays, releases the graph, and returns the error that a drop would give to the drop hook.
    pub fn close(self) -> Result<()> {
        self.0.close()
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph").field("context", self.context()).finish_non_exhaustive()
    }
}
