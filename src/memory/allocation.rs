//! Device memory as bytes: getting it for a stream, and giving it back.

use super::pool::FreeList;
use crate::context::{Block, Context, DeviceBlock, Request, Stamp};
use crate::driver::ContextRef;
use crate::driver::{DevicePtr, Driver};
use crate::error::{Error, Result};
use crate::release::{self, Blocking, Progress, Release};
use crate::stream::{Access, Stream, Usage};
use std::sync::Arc;

/// Where the memory goes when it is released, with the stream that it was allocated on.
pub(super) enum Source {
    Context(Stream, DeviceBlock),
    /// A `BufferPool`, which files the block under this size.
    FreeList(Arc<FreeList>, DeviceBlock, usize),
    /// Nowhere: it is other code's memory, or there is none.
    Borrowed(Stream, DevicePtr),
}

pub(crate) struct Allocation {
    pub address: DevicePtr,
    pub usage: Usage,
    source: Source,
    /// For plain memory whose release has begun, the stamp that it was parked with.
    parked_at: Option<Stamp>,
}

impl Source {
    #[inline]
    fn stream(&self) -> &Stream {
        match self {
            Self::Context(stream, _) | Self::Borrowed(stream, _) => stream,
            Self::FreeList(free_list, ..) => &free_list.stream,
        }
    }

    #[inline]
    fn block(&self) -> Option<DeviceBlock> {
        match *self {
            Self::Context(_, block) | Self::FreeList(_, block, _) => Some(block),
            Self::Borrowed(..) => None,
        }
    }
}

/// Allocates `bytes`, which is not zero, for work that is queued on `stream` from now on.
#[inline]
pub(super) fn allocate(stream: &Stream, bytes: usize) -> Result<DeviceBlock> {
    let (context, device) = (stream.context(), stream.context().device());
    let allocated = Request::DeviceBuffer(device).make(|| {
        context.run(|driver| {
            // In a capture the memory would belong to the graph, and exist only while that runs.
            stream.refuse_capture(driver)?;
            // SAFETY: a `Stream` keeps its handle live.
            unsafe { context.device_memory().allocate(driver, bytes, stream.raw()) }
        })
    });
    allocated.map_err(|error| match error.is_out_of_memory() {
        true => Error::OutOfMemory { bytes, device: device.ordinal() },
        false => error,
    })
}

impl Allocation {
    /// Takes memory that the work queued on the source's stream so far may still write.
    #[inline(always)]
    pub(super) fn new(source: Source) -> Self {
        let address = match source {
            Source::Context(_, block) | Source::FreeList(_, block, _) => block.address(),
            Source::Borrowed(_, address) => address,
        };
        let mut this = Self { address, usage: Usage::default(), source, parked_at: None };
        this.usage.begin_on(this.source.stream());
        this
    }

    #[inline]
    pub fn stream(&self) -> &Stream {
        self.source.stream()
    }

    #[inline]
    pub fn context(&self) -> &Context {
        self.stream().context()
    }

    /// Whether this is a plain allocation. Peer access applies to those, and not to pool memory.
    pub(super) fn is_plain(&self, driver: &Driver) -> bool {
        match self.source.block() {
            Some(block) => matches!(block, DeviceBlock::Plain(_)),
            None => driver.context_of(self.address) == Ok(self.context().context_ref().raw()),
        }
    }

    /// Returns plain memory to the context, once the source's stream is behind every use of it.
    fn release_plain(&mut self, driver: &Driver, block: Block, blocking: Blocking) -> Result<Progress> {
        let stream = self.source.stream();
        let memory = stream.context().device_memory();
        if self.parked_at.is_none() && !self.usage.is_free_for(Access::Write) {
            memory.park(block, stream.raw(), *self.parked_at.insert(stream.stamp_now()));
        }
        if let Some(stamp) = self.parked_at {
            if memory.is_parked(block, stream.raw(), stamp) && !stream.has_reached(driver, stamp)? {
                return Ok(Progress::Busy);
            }
            if !memory.unpark(block, stream.raw(), stamp) {
                // It belongs to a new buffer on the same stream.
                return Ok(Progress::Done);
            }
        }
        match blocking {
            Blocking::Forbidden => memory.keep(block),
            Blocking::Allowed => memory.free(driver, block)?,
        }
        Ok(Progress::Done)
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
        match &self.source {
            Source::FreeList(free_list, block, size) if self.parked_at.is_none() => {
                self.usage.ends_on(&free_list.stream) && free_list.put(*block, *size)
            }
            Source::Borrowed(stream, _) => self.usage.ends_on(stream),
            _ => false,
        }
    }

    #[inline]
    fn release(&mut self, driver: &Driver, blocking: Blocking) -> Result<Progress> {
        let stream = self.source.stream();
        if self.parked_at.is_none() {
            stream.take_back(driver, &mut self.usage)?;
            if matches!(&self.source, Source::FreeList(free_list, block, size) if free_list.put(*block, *size)) {
                return Ok(Progress::Done);
            }
        }
        match self.source.block() {
            None => Ok(Progress::Done),
            // SAFETY: the memory is ours, and the stream has just taken it back.
            Some(DeviceBlock::Pooled(address)) => unsafe { stream.free(driver, address) }.map(|()| Progress::Done),
            Some(DeviceBlock::Plain(block)) => self.release_plain(driver, block, blocking),
        }
    }

    #[inline]
    fn after_leaving(&mut self, released: Result<()>) -> Result<()> {
        if let (Err(Error::ContextLost), Some(DeviceBlock::Pooled(address))) = (&released, self.source.block()) {
            // SAFETY: the memory is ours, and the release has not freed it.
            unsafe { release::free_after_reset(self.context().id(), address) };
        }
        released
    }
}
