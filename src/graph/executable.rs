//! The driver's executable graph, with all that its replays need.

use crate::context::{Context, Request};
use crate::driver::{ContextRef, Current, RawExecutable, RawGraph};
use crate::error::{Code, Result};
use crate::order::{Access, Usage};
use crate::release::{Blocking, Progress, Release};
use crate::stream::{Dependencies, Operand, Operation, Stream};

pub(super) struct Executable {
    /// `None` before it is instantiated, and once a later capture has taken it over.
    raw: Option<RawExecutable>,
    /// Each replay counts as a write of this. So replays take turns, as `cuda.h` asks, and the release can wait for them.
    replays: Usage,
    dependencies: Dependencies,
    pub context: Context,
}

impl Release for Executable {
    const NAME: &'static str = "graph";

    fn context_ref(&self) -> &ContextRef {
        self.context.context_ref()
    }

    /// What it keeps alive is let go when it is dropped, after this.
    fn release(&mut self, current: Current<'_>, _: Blocking) -> Result<Progress> {
        if !self.replays.poll(current)? {
            return Ok(Progress::Busy);
        }
        // SAFETY: it is ours, and taking it makes this its one destruction.
        self.raw.take().map_or(Ok(()), |raw| unsafe { current.destroy_executable(raw) }).map(|()| Progress::Done)
    }
}

impl Executable {
    /// Its replays come after those of the executable that it `replaces`.
    pub fn new(mut dependencies: Dependencies, context: &Context, replaces: Option<&Self>) -> Result<Self> {
        #[cfg(feature = "sim")]
        if KEEPS_NOTHING.load(std::sync::atomic::Ordering::SeqCst) {
            dependencies._kept.clear();
        }
        let replays = replaces.map_or(Ok(Usage::default()), |old| Usage::after(&old.replays))?;
        dependencies.memory.push((replays.share()?, Access::Write));
        // Each replay's turn needs them in this order, and finds them in it.
        dependencies.memory.sort_unstable_by_key(|(usage, _)| usage.shared_key());
        Ok(Self { raw: None, replays, dependencies, context: context.clone() })
    }

    /// # Safety
    /// The graph must be alive, and be the one that was captured with our dependencies.
    pub unsafe fn instantiate(&mut self, graph: RawGraph) -> Result<()> {
        // SAFETY: the caller's promise.
        let instantiate = || self.context.run(|current| unsafe { current.instantiate(graph, 0) });
        self.raw = Some(Request::DriverObject(self.context.device()).make(instantiate)?);
        Ok(())
    }

    /// Updates `old` to run the graph and takes it over, if the driver can. Says whether it did. Queued replays of `old`
    /// are not changed, and it keeps what they need.
    ///
    /// # Safety
    /// As for [`Self::instantiate`], and `old` must be of our context.
    pub unsafe fn take_over(&mut self, old: &mut Self, graph: RawGraph) -> Result<bool> {
        // `cuda.h` does not say in which partition an updated kernel runs.
        let has_partitions = self.dependencies.has_partitions || old.dependencies.has_partitions;
        let Some(raw) = old.raw.filter(|_| !has_partitions) else { return Ok(false) };
        // SAFETY: the caller's promise; `old` is borrowed exclusively, so no thread is launching it.
        match self.context.run(|current| unsafe { current.update_executable(raw, graph) }) {
            Err(error) if error.is(Code::GRAPH_EXEC_UPDATE_FAILURE) => Ok(false),
            Err(error) => Err(error),
            Ok(_) => {
                self.raw = old.raw.take();
                Ok(true)
            }
        }
    }

    pub fn replay(&self, stream: &Stream) -> Result<()> {
        stream.context().must_own(Self::NAME, &self.context)?;
        let (raw, Dependencies { memory, events, .. }) =
            (self.raw.expect("a `Graph` has a handle"), &self.dependencies);
        let operands: Vec<Operand<'_>> =
            memory.iter().map(|(usage, access)| Operand::without_owner().unborrowed(usage, *access)).collect();
        stream.submit(Operation::Replay, &operands, |live| {
            events.before_replay(stream.open(), live)?;
            // SAFETY: the context was not reset, we keep all that the graph uses, and its memory tracks this use.
            unsafe { live.current().replay(raw, live.raw()) }?;
            events.after_replay(live)
        })
    }
}

#[cfg(feature = "sim")]
static KEEPS_NOTHING: std::sync::atomic::AtomicBool = std::sync::atomic::AtomicBool::new(false);

/// Makes later graphs keep nothing alive, to show that a test depends on their keeping.
///
/// # Safety
/// The simulator must be the driver. It reports a use of freed memory, where a GPU would go ahead.
#[cfg(feature = "sim")]
pub unsafe fn switch_off_keeping() {
    KEEPS_NOTHING.store(true, std::sync::atomic::Ordering::SeqCst);
}
