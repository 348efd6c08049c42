//! Device memory as bytes: getting it for a stream, and giving it back.

use super::pool::Shelf;
use crate::context::release::{self, Patience, Progress, Release};
use crate::context::{Block, Context, DeviceBlock, Owner, Request, Stamp};
use crate::driver::{DevicePtr, Driver};
use crate::error::{Error, Result};
use crate::stream::{Access, Stream, Usage};
use std::sync::Arc;

/// Where the memory goes when it is released, with the stream that it was allocated on.
pub(super) enum Home {
    Context(Stream, DeviceBlock),
    /// A `BufferPool`, which files the block under this size.
    Shelf(Arc<Shelf>, DeviceBlock, usize),
    /// Nowhere: it is other code's memory, or there is none.
    Borrowed(Stream, DevicePtr),
}

pub(crate) struct Allocation {
    pub address: DevicePtr,
    pub usage: Usage,
    home: Home,
    /// For plain memory whose release has begun, the stamp that it was parked with.
    parked_at: Option<Stamp>,
}

impl Home {
    #[inline]
    fn stream(&self) -> &Stream {
        match self {
            Self::Context(stream, _) | Self::Borrowed(stream, _) => stream,
            Self::Shelf(shelf, ..) => &shelf.stream,
        }
    }

    #[inline]
    fn block(&self) -> Option<DeviceBlock> {
        match *self {
            Self::Context(_, block) | Self::Shelf(_, block, _) => Some(block),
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
    /// Takes memory that the work queued on the home's stream so far may still write.
    #[inline(always)]
    pub(super) fn new(home: Home) -> Self {
        let address = match home {
            Home::Context(_, block) | Home::Shelf(_, block, _) => block.address(),
            Home::Borrowed(_, address) => address,
        };
        let mut this = Self { address, usage: Usage::default(), home, parked_at: None };
        // SAFETY: `home` holds the stream, is never replaced, and is dropped after `usage`.
        unsafe { this.usage.begin_on(this.home.stream()) };
        this
    }

    #[inline]
    pub fn stream(&self) -> &Stream {
        self.home.stream()
    }

    #[inline]
    pub fn context(&self) -> &Context {
        self.stream().context()
    }

    /// Whether this is a plain allocation. Peer access applies to those, and not to pool memory.
    pub(super) fn is_plain(&self, driver: &Driver) -> bool {
        match self.home.block() {
            Some(block) => matches!(block, DeviceBlock::Plain(_)),
            None => driver.context_of(self.address) == Ok(self.context().owner().raw()),
        }
    }

    /// Returns plain memory to the context, once the home's stream is behind every use of it.
    fn release_plain(&mut self, driver: &Driver, block: Block, patience: Patience) -> Result<Progress> {
        let stream = self.home.stream();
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
        match patience {
            Patience::MustNotBlock => memory.keep(block),
            Patience::MayBlock => memory.free(driver, block)?,
        }
        Ok(Progress::Done)
    }
}

impl Release for Allocation {
    const NAME: &'static str = "buffer";

    #[inline]
    fn owner(&self) -> &Owner {
        self.context().owner()
    }

    #[inline]
    fn release_on_host(&mut self) -> bool {
        match &self.home {
            Home::Shelf(shelf, block, size) if self.parked_at.is_none() => {
                self.usage.ends_on(&shelf.stream) && shelf.put(*block, *size)
            }
            Home::Borrowed(stream, _) => self.usage.ends_on(stream),
            _ => false,
        }
    }

    #[inline]
    fn release(&mut self, driver: &Driver, patience: Patience) -> Result<Progress> {
        let stream = self.home.stream();
        if self.parked_at.is_none() {
            stream.take_back(driver, &mut self.usage)?;
            if matches!(&self.home, Home::Shelf(shelf, block, size) if shelf.put(*block, *size)) {
                return Ok(Progress::Done);
            }
        }
        match self.home.block() {
            None => Ok(Progress::Done),
            // SAFETY: the memory is ours, and the stream has just taken it back.
            Some(DeviceBlock::Pooled(address)) => unsafe { stream.free(driver, address) }.map(|()| Progress::Done),
            Some(DeviceBlock::Plain(block)) => self.release_plain(driver, block, patience),
        }
    }

    #[inline]
    fn after_leaving(&mut self, released: Result<()>) -> Result<()> {
        if let (Err(Error::ContextLost), Some(DeviceBlock::Pooled(address))) = (&released, self.home.block()) {
            // SAFETY: the memory is ours, and the release has not freed it.
            unsafe { release::free_after_reset(self.context().id(), address) };
        }
        released
    }
}
