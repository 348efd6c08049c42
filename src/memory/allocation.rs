//! Device memory as bytes: getting it for a stream, and giving it back.

use super::HeldPlace;
use super::free_list::{IdleBlock, Shard};
use super::size_class::SizeClass;
use super::temporaries::Lease;
use crate::context::{Block, Context, DeviceBlock, Request};
use crate::driver::ContextRef;
use crate::driver::{Current, DevicePtr};
use crate::error::{Error, Result};
use crate::order::{Access, Stamp, Usage};
use crate::release::{self, AutoRelease, Blocking, LeakRecord, Progress, Release};
use crate::stream::{Operand, Operation, Resource, Stream};
use crate::util::KeptAlive;
use std::sync::{Arc, OnceLock};

/// Where the memory came from and goes back to, with the stream that it was allocated on.
#[derive(Clone)]
pub(super) enum Source {
    Context(Stream, DeviceBlock),
    /// A `BufferPool`, which files the block under this class.
    BufferPool(Arc<Shard>, DeviceBlock, SizeClass),
    /// Nowhere: it is other code's memory, or there is none.
    Borrowed(Stream, DevicePtr),
    /// Nowhere: it is a variable of a module, which this keeps loaded.
    Variable(Stream, DevicePtr, #[expect(dead_code, reason = "it is only kept alive")] KeptAlive),
    /// A part of a graph's block, which goes back to the capture if that is still under way.
    Capture(Stream, DevicePtr, #[expect(dead_code, reason = "it is only dropped")] Arc<Lease>),
}

pub(crate) struct Allocation {
    pub address: DevicePtr,
    usage: Usage,
    source: Source,
    /// For plain memory whose release has begun, the stamp that it was parked with.
    parked_at: Option<Stamp>,
    /// Set when a graph first uses the memory. That twin owns it from then on, and has the same record of uses.
    shared: OnceLock<SharedAllocation>,
}

/// Memory that graphs and a buffer own together. It is released when the last of them is gone.
pub(super) type SharedAllocation = Arc<AutoRelease<Allocation>>;

impl Source {
    #[inline]
    fn stream(&self) -> &Stream {
        match self {
            Self::Context(stream, _)
            | Self::Borrowed(stream, _)
            | Self::Variable(stream, ..)
            | Self::Capture(stream, ..) => stream,
            Self::BufferPool(shard, ..) => &shard.stream,
        }
    }

    #[inline]
    fn block(&self) -> Option<DeviceBlock> {
        match *self {
            Self::Context(_, block) | Self::BufferPool(_, block, _) => Some(block),
            Self::Borrowed(..) | Self::Variable(..) | Self::Capture(..) => None,
        }
    }
}

/// Allocates `bytes`, which is not zero, for work that is queued on `stream` from now on.
#[inline(always)]
pub(super) fn allocate_once(stream: &Stream, bytes: usize) -> Result<DeviceBlock> {
    // Passing the block up through each layer's `Result` costs a tenth of an allocation in copies.
    let mut block = DeviceBlock::Pooled(DevicePtr(0));
    stream.submit(
        Operation::Allocate,
        &[],
        #[inline(always)]
        |live| {
            block = stream.context().device_memory().allocate(live, bytes)?;
            Ok(())
        },
    )?;
    Ok(block)
}

/// Like [`allocate_once`]. If memory is short, it makes room and tries again.
#[inline(always)]
pub(super) fn allocate(stream: &Stream, bytes: usize) -> Result<DeviceBlock> {
    match allocate_once(stream, bytes) {
        Ok(block) => Ok(block),
        Err(error) if error.is_out_of_memory() => allocate_after_making_room(stream, bytes, error),
        Err(error) => Err(error),
    }
}

#[cold]
fn allocate_after_making_room(stream: &Stream, bytes: usize, shortage: Error) -> Result<DeviceBlock> {
    let device = stream.context().device();
    let allocated = Request::DeviceBuffer(device).make_room_and_retry(shortage, &|| allocate_once(stream, bytes));
    allocated.map_err(|error| match error.is_out_of_memory() {
        true => Error::OutOfMemory { bytes, device: device.ordinal() },
        false => error,
    })
}

impl Allocation {
    /// Takes memory that the work queued on its stream so far may still write.
    #[inline(always)]
    pub(super) fn new(source: Source) -> Self {
        let address = match source {
            Source::Context(_, block) | Source::BufferPool(_, block, _) => block.address(),
            Source::Borrowed(_, address) | Source::Variable(_, address, _) | Source::Capture(_, address, _) => address,
        };
        let usage = Usage::beginning_on(source.stream().open(), None);
        Self { address, usage, source, parked_at: None, shared: OnceLock::new() }
    }

    /// Like [`Self::new`], for a block that was idle in a pool.
    ///
    /// The source is made last, so that the compiler writes it in place. Copying it would cost a warm pool a quarter.
    #[inline(always)]
    pub(super) fn of_idle_block(shard: Arc<Shard>, IdleBlock { block, spare }: IdleBlock, class: SizeClass) -> Self {
        let usage = Usage::beginning_on(shard.stream.open(), spare);
        let source = Source::BufferPool(shard, block, class);
        Self { address: block.address(), usage, source, parked_at: None, shared: OnceLock::new() }
    }

    /// A variable of a module. `usage` is the shared record of all the module's variables.
    pub fn of_variable(stream: Stream, address: DevicePtr, usage: Usage, module: KeptAlive) -> Self {
        Self {
            address,
            usage,
            source: Source::Variable(stream, address, module),
            parked_at: None,
            shared: OnceLock::new(),
        }
    }

    /// A new buffer's handle to a part of a block that a graph owns.
    pub(super) fn of_part(stream: Stream, block: SharedAllocation, offset: usize, lease: Lease) -> Result<Self> {
        let (address, usage) = (block.address.offset(offset), block.usage.share()?);
        let source = Source::Capture(stream, address, Arc::new(lease));
        Ok(Self { address, usage, source, parked_at: None, shared: block.into() })
    }

    /// Lets a graph own the memory too.
    pub(super) fn share(&self) -> Result<SharedAllocation> {
        if let Some(shared) = self.shared.get() {
            return Ok(shared.clone());
        }
        if matches!(self.source, Source::Borrowed(_, DevicePtr(1..))) {
            return Err(Error::invalid(
                "a graph cannot keep borrowed memory alive: copy it into a buffer of cuscope's before each replay",
            ));
        }
        let (usage, source) = (self.usage.share()?, self.source.clone());
        let twin = Self { address: self.address, usage, source, parked_at: None, shared: OnceLock::new() };
        Ok(self.shared.get_or_init(|| Arc::new(AutoRelease::new(twin, LeakRecord::NONE))).clone())
    }

    /// Releases the memory now, unless a graph has it.
    pub(super) fn close(this: AutoRelease<Self>) -> Result<()> {
        let shared = this.shared.get().cloned();
        this.close().and(shared.and_then(Arc::into_inner).map_or(Ok(()), AutoRelease::close))
    }

    #[inline]
    pub fn stream(&self) -> &Stream {
        self.source.stream()
    }

    #[inline]
    pub fn context(&self) -> &Context {
        self.stream().context()
    }

    /// The pool or stream that it was allocated from.
    pub fn place(&self) -> HeldPlace {
        match &self.source {
            Source::BufferPool(shard, ..) => HeldPlace::Pool(shard.for_this_thread()),
            source => HeldPlace::Stream(source.stream().clone()),
        }
    }

    /// The memory, as something that an operation reads or writes.
    #[inline]
    pub fn operand(&self, access: Access) -> Operand<'_> {
        match self.source {
            // The module's launches count as reads, so that they overlap. This has to wait for them, as a write does.
            Source::Variable(..) => Operand::new(self.context(), self).unborrowed(&self.usage, Access::Write),
            _ => Operand::new(self.context(), self).borrowed(&self.usage, access),
        }
    }

    pub(super) fn is_variable(&self) -> bool {
        matches!(self.source, Source::Variable(..))
    }

    /// Whether work that is queued on the memory's own stream from now on comes after every use.
    #[inline(always)]
    fn is_back_on_its_stream(&mut self) -> bool {
        self.usage.ends_on(self.source.stream().open())
    }

    /// Puts the memory's own stream behind the uses on other streams.
    fn take_back(&self, current: Current<'_>) -> Result<Progress> {
        let stream = self.stream();
        // Other code may begin a capture on a shared stream at any moment, and a wait that came just after would ruin it.
        // The user can keep a drop apart from that, but not the background, which therefore leaves nothing to wait for.
        if stream.open().progress().is_shared()
            && release::is_in_background()
            && !self.usage.poll_last_uses_elsewhere(current, stream.open())?
        {
            return Ok(Progress::Busy);
        }
        stream.submit_entered(current, Operation::TakeBack, &[self.operand(Access::Write)], |_| Ok(Progress::Done))
    }

    /// Gives the block back to its `BufferPool`, if it has one with room, and says whether it did.
    #[inline]
    fn return_to_pool(&mut self) -> bool {
        matches!(&self.source, Source::BufferPool(shard, block, class) if shard.put(*block, *class, &mut self.usage))
    }

    /// Whether this is a plain allocation. Peer access applies to those, and not to pool memory.
    pub(super) fn is_plain(&self, current: Current<'_>) -> bool {
        match self.source.block() {
            Some(block) => matches!(block, DeviceBlock::Plain(_)),
            None => current.context_of(self.address) == Ok(self.context().context_ref().raw()),
        }
    }

    /// Returns plain memory to the context, once its own stream is behind every use of it.
    fn release_plain(&mut self, current: Current<'_>, block: Block, blocking: Blocking) -> Result<Progress> {
        let (memory, stream) = (self.source.stream().context().device_memory(), self.source.stream().open());
        if self.parked_at.is_none() && !self.usage.is_free_for(Access::Write)? {
            memory.park(block, stream.as_raw(), *self.parked_at.insert(stream.progress().note_work()))?;
        }
        if let Some(stamp) = self.parked_at {
            // If it is not parked any more, it belongs to a new buffer on the same stream.
            if !memory.is_parked(block, stream.as_raw(), stamp)? {
                return Ok(Progress::Done);
            }
            if !stream.has_reached(current, stamp)? {
                return Ok(Progress::Busy);
            }
            // It may have been taken and parked again since. With the same stamp, that work is done too.
            if !memory.unpark(block, stream.as_raw(), stamp)? {
                return Ok(Progress::Done);
            }
        }
        match blocking {
            Blocking::Forbidden => memory.keep(block)?,
            Blocking::Allowed => memory.free(current, block)?,
        }
        Ok(Progress::Done)
    }
}

impl Resource for Allocation {
    fn name(&self) -> &'static str {
        if self.is_variable() { "variable" } else { Self::NAME }
    }

    fn keep(&self) -> Result<KeptAlive> {
        Ok(self.share()?)
    }
}

impl Release for Allocation {
    const NAME: &'static str = "buffer";

    #[inline]
    fn context_ref(&self) -> &ContextRef {
        self.context().context_ref()
    }

    #[inline]
    fn release_without_driver(&mut self) -> bool {
        match self.source {
            _ if self.shared.get().is_some() => true,
            Source::Context(..) => false,
            Source::BufferPool(..) => self.parked_at.is_none() && self.is_back_on_its_stream() && self.return_to_pool(),
            Source::Borrowed(..) => self.is_back_on_its_stream(),
            Source::Variable(..) | Source::Capture(..) => true,
        }
    }

    #[inline]
    fn release(&mut self, current: Current<'_>, blocking: Blocking) -> Result<Progress> {
        if self.parked_at.is_none() {
            if !self.is_back_on_its_stream() && self.take_back(current)? == Progress::Busy {
                return Ok(Progress::Busy);
            }
            if self.return_to_pool() {
                return Ok(Progress::Done);
            }
        }
        match self.source.block() {
            None => Ok(Progress::Done),
            Some(DeviceBlock::Plain(block)) => self.release_plain(current, block, blocking),
            Some(DeviceBlock::Pooled(address)) => {
                self.stream().submit_entered(current, Operation::Free, &[], |stream| {
                    // SAFETY: the memory is ours, and the stream is alive and behind every use of it.
                    unsafe { stream.free(address) }.map(|()| Progress::Done)
                })
            }
        }
    }

    #[inline]
    fn after_leaving(&mut self, released: Result<()>) -> Result<()> {
        match (&released, self.source.block(), self.parked_at) {
            // Another context's copy may still read it, so it leaks.
            (Err(Error::ContextLost), Some(DeviceBlock::Pooled(_)), _)
                if self.usage.is_in_use_outside(self.context().id()) => {}
            // SAFETY: the memory is ours, and the release has not freed it.
            (Err(Error::ContextLost), Some(DeviceBlock::Pooled(address)), _) => unsafe {
                release::free_after_reset(self.context().id(), address);
            },
            // Nothing will tell when its work is done, so it leaks. A later stream with the same handle must not get it.
            (Err(_), Some(DeviceBlock::Plain(block)), Some(stamp)) => {
                self.context().device_memory().unpark(block, self.stream().open().as_raw(), stamp)?;
            }
            _ => {}
        }
        released
    }
}
