//! What happens to a thread's work while it is in the closure of a capture.
//!
//! The work goes to *lanes*, one for each stream that the closure uses, and the driver captures those. The lanes are
//! ordered by the same code as real streams, but on a clock of their own and with a fresh record for each buffer. So
//! the events that this records become the graph's edges, and the buffers' real records stay as they are:
//!
//! ```text
//! the closure                      lanes                        noted for the replays
//! A: launch, which writes x        A: kernel                    keep x; it is written
//! B: copy x to y                   B waits for A; B: copy       keep y; it is written
//! (the end)                        A waits for B
//! ```

mod events;
mod lanes;

use super::{Event, Operand, Operation, Stream};
use crate::context::Context;
use crate::driver::{ContextRef, Current, RawGraph};
use crate::error::{Error, Result};
use crate::order::{Access, LiveStream, Marking, Usage, is_capturing, queue_in_order, set_capturing};
use crate::release::{AutoRelease, Blocking, LeakRecord, Progress, Release};
use crate::util::KeptAlive;
use events::{CapturedEvents, ReplayEvents};
use lanes::Lanes;
use smallvec::SmallVec;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::mem::ManuallyDrop;
use std::rc::Rc;
use std::sync::Arc;

type CapturedAccesses = SmallVec<[(Rc<CapturedMemory>, Access); 8]>;

thread_local! {
    // It has no destructor, so captures work in other thread-locals' destructors.
    static ACTIVE: ManuallyDrop<RefCell<Option<Rc<Capture>>>> = const { ManuallyDrop::new(RefCell::new(None)) };
}

/// No borrow of its cells is held over anything that could run the drop hook.
pub(crate) struct Capture {
    context: Context,
    lanes: Lanes,
    events: RefCell<CapturedEvents>,
    /// By the key of the real record.
    memory: RefCell<BTreeMap<usize, Rc<CapturedMemory>>>,
    /// By address, so that each is kept once.
    kept: RefCell<BTreeMap<usize, KeptAlive>>,
    /// The error of a call that could not return one.
    failure: RefCell<Option<Error>>,
}

struct CapturedMemory {
    real: Usage,
    in_the_graph: Usage,
    /// A write, if any node writes it.
    access: Cell<Access>,
}

/// What a graph's replays need.
pub(crate) struct Dependencies {
    pub memory: Vec<(Usage, Access)>,
    pub events: ReplayEvents,
    pub _kept: Vec<KeptAlive>,
    pub has_partitions: bool,
}

/// What the drop hook calls a capture's own streams and events.
const NAME: &str = "capture";

/// The driver's description of the captured work. An executable graph is made from it, and does not need it afterwards.
pub(crate) struct CapturedGraph {
    pub raw: RawGraph,
    context: Context,
}

impl CapturedGraph {
    fn new(raw: RawGraph, context: &Context) -> AutoRelease<Self> {
        AutoRelease::new(Self { raw, context: context.clone() }, LeakRecord::NONE)
    }

    /// Each replay would read or write the address, long after the memory that was there is gone.
    fn refuse_host_memory(&self) -> Result<()> {
        // SAFETY: the graph is alive until it is released.
        match self.context.run(|current| unsafe { current.copies_host_memory(self.raw) })? {
            true => Err(Error::invalid(
                "another library has captured a copy to or from host memory, which a graph cannot keep alive: \
                 make that copy before or after each replay, or use `copy_from_slice` for values that do not change",
            )),
            false => Ok(()),
        }
    }
}

impl Release for CapturedGraph {
    const NAME: &'static str = NAME;

    fn context_ref(&self) -> &ContextRef {
        self.context.context_ref()
    }

    fn release(&mut self, current: Current<'_>, _: Blocking) -> Result<Progress> {
        // SAFETY: the graph is ours alone.
        unsafe { current.destroy_graph(self.raw) }.map(|()| Progress::Done)
    }
}

impl Capture {
    /// Begins to capture this thread's work. Unless it fails, the caller must call [`Self::end`].
    pub fn begin(stream: &Stream) -> Result<Rc<Self>> {
        let context = stream.context().clone();
        context.streams().begin_capture()?;
        let lanes = Lanes::begin(stream).inspect_err(|_| context.streams().end_capture())?;
        let (events, memory, kept, failure) = Default::default();
        let capture = Rc::new(Self { context, lanes, events, memory, kept, failure });
        ACTIVE.with(|active| active.replace(Some(capture.clone())));
        set_capturing(true);
        Ok(capture)
    }

    /// Ends the capture, and gives its streams back whatever happens.
    pub fn end(&self) -> Result<(AutoRelease<CapturedGraph>, Dependencies)> {
        set_capturing(false);
        ACTIVE.with(|active| active.take());
        let (partitions, may_have_foreign_work) = (self.lanes.partitions(), self.lanes.is_any_shared());
        let graph = self.lanes.end().map(|graph| CapturedGraph::new(graph, &self.context));
        self.context.streams().end_capture();
        let events = self.events.take().finish(&self.context);
        let graph = self.failure.take().map_or(graph, Err)?;
        if may_have_foreign_work {
            graph.refuse_host_memory()?;
        }

        let memory = self.memory.take().into_values().filter_map(Rc::into_inner);
        let memory = memory.map(|used| (used.real, used.access.get())).collect();
        let has_partitions = !partitions.is_empty();
        let kept = self.kept.take().into_values().chain(partitions).collect();
        Ok((graph, Dependencies { memory, events, _kept: kept, has_partitions }))
    }

    /// This thread's capture, for work in `context`. A graph has work of one context only.
    pub fn of(context: &Context) -> Result<Rc<Self>> {
        let active = ACTIVE.with(|active| active.borrow().clone());
        active.filter(|capture| capture.context == *context).ok_or(Error::Capturing)
    }

    /// Runs our own work for real, in the middle of a capture.
    pub fn paused<T>(work: impl FnOnce() -> T) -> T {
        let _resume = scopeguard::guard(is_capturing(), set_capturing);
        set_capturing(false);
        work()
    }

    /// Has the graph keep a resource alive.
    pub fn keep(&self, resource: KeptAlive) {
        self.kept.borrow_mut().insert(Arc::as_ptr(&resource).addr(), resource);
    }

    /// Does for a graph what `Stream::submit` does otherwise.
    #[cold]
    pub(super) fn submit<T>(
        &self,
        stream: &Stream,
        operation: Operation,
        operands: &[Operand<'_>],
        queue: impl FnOnce(LiveStream<'_>) -> Result<T>,
    ) -> Result<T> {
        let is_foreign = match operation {
            Operation::Launch | Operation::Copy | Operation::FirstWrite => false,
            #[cfg(feature = "nccl")]
            Operation::Collective => false,
            Operation::ForeignWork | Operation::Loan => true,
            _ => return Err(Error::Capturing),
        };
        let memory = self.note_operands(operands)?;
        let mut accesses = memory.iter().map(|(memory, access)| (&memory.in_the_graph, *access));
        self.context.run(|current| {
            let lane = self.lanes.of(current, stream, is_foreign)?;
            if is_foreign {
                accesses.try_for_each(|(usage, access)| usage.claim_for_other_code(current, lane.open(), access))?;
                queue(lane.open().live(current))
            } else {
                queue_in_order(current, lane.open(), accesses, Marking::BeforeATakeover, queue)
            }
        })
    }

    fn note_operands(&self, operands: &[Operand<'_>]) -> Result<CapturedAccesses> {
        // All are checked before any is noted, so that a refused call adds nothing to the graph.
        let keep = |operand: &Operand<'_>| operand.owner.map_or(Err(Error::Capturing), |(_, resource)| resource.keep());
        let resources = operands.iter().map(keep).collect::<Result<SmallVec<[KeptAlive; 8]>>>()?;
        resources.into_iter().for_each(|resource| self.keep(resource));
        let mut noted = SmallVec::new();
        for claim in operands.iter().filter_map(|operand| operand.memory) {
            let real = claim.usage.share()?;
            let key = real.shared_key().expect("it was just shared");
            let new = || Rc::new(CapturedMemory { real, in_the_graph: Usage::default(), access: claim.access.into() });
            let memory = self.memory.borrow_mut().entry(key).or_insert_with(new).clone();
            if claim.access == Access::Write {
                memory.access.set(Access::Write);
            }
            noted.push((memory, claim.access));
        }
        Ok(noted)
    }

    /// Makes sure that what other code queues through the stream's handle is captured.
    pub fn lend(&self, stream: &Stream) -> Result<()> {
        self.context.run(|current| self.lanes.of(current, stream, true).map(drop))
    }

    /// Like [`Self::lend`], for a caller that cannot fail. An error then fails the capture.
    pub(super) fn lend_or_fail_later(&self, stream: &Stream) {
        if let Err(error) = self.lend(stream) {
            self.failure.borrow_mut().get_or_insert(error);
        }
    }

    pub(super) fn record(&self, stream: &Stream, event: &Event) -> Result<()> {
        self.context.run(|current| {
            let lane = self.lanes.of(current, stream, false)?;
            self.events.borrow_mut().record(lane.open().live(current), event)
        })
    }

    pub(super) fn wait(&self, stream: &Stream, event: &Event) -> Result<()> {
        if *event.context() != self.context {
            return Err(Error::Capturing);
        }
        self.context.run(|current| {
            let lane = self.lanes.of(current, stream, false)?;
            self.events.borrow_mut().wait(lane.open().live(current), event)
        })
    }
}
