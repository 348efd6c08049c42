//! Device memory as bytes: getting it from the driver, and giving it back.

use super::pool::Shelf;
use super::with_retry;
use crate::context::release::{Patience, Progress, Release};
use crate::context::{Context, Owner};
use crate::driver::{DevicePtr, Driver};
use crate::error::{Error, Result};
use crate::stream::{IdleWait, Stream, Usage};
use std::sync::Arc;

/// Where the memory goes when it is released, with the stream that it was allocated on.
pub(super) enum Home {
    Driver(Stream),
    /// A `BufferPool`, and the size of its block.
    Shelf(Arc<Shelf>, usize),
    /// Nowhere: it is other code's memory, or there is none.
    Borrowed(Stream),
}

pub(crate) struct Allocation {
    pub address: DevicePtr,
    pub usage: Usage,
    home: Home,
    idle_wait: IdleWait,
}

impl Home {
    #[inline]
    fn stream(&self) -> &Stream {
        match self {
            Self::Driver(stream) | Self::Borrowed(stream) => stream,
            Self::Shelf(shelf, _) => &shelf.stream,
        }
    }
}

/// Allocates `bytes`, which is not zero, for work that is queued on `stream` from now on.
#[inline]
pub(super) fn allocate(stream: &Stream, bytes: usize) -> Result<DevicePtr> {
    with_retry(
        || try_allocate(stream, bytes),
        || Error::OutOfMemory { bytes, device: stream.context().device().ordinal() },
    )
}

#[inline]
fn try_allocate(stream: &Stream, bytes: usize) -> Result<DevicePtr> {
    stream.context().run(|driver| {
        // In a capture the memory would belong to the graph, and exist only while that runs.
        stream.refuse_capture(driver)?;
        match stream.context().has_memory_pool() {
            // SAFETY: the stream is live, and its context was verified on entry.
            true => unsafe { driver.allocate_async(bytes, stream.raw()) },
            false => driver.allocate(bytes),
        }
    })
}

impl Allocation {
    /// Takes memory that the work queued on the home's stream so far may still write.
    #[inline(always)]
    pub(super) fn new(address: DevicePtr, home: Home) -> Self {
        let mut this = Self { address, usage: Usage::default(), home, idle_wait: IdleWait::default() };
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
            Home::Driver(_) => false,
            Home::Shelf(shelf, bytes) => self.usage.ends_on(&shelf.stream) && shelf.put(self.address, *bytes),
            Home::Borrowed(stream) => self.usage.ends_on(stream),
        }
    }

    #[inline]
    fn release(&mut self, driver: &Driver, patience: Patience) -> Result<Progress> {
        let stream = self.home.stream();
        stream.take_back(driver, &mut self.usage)?;
        match &self.home {
            Home::Borrowed(_) => {}
            Home::Shelf(shelf, bytes) if shelf.put(self.address, *bytes) => {}
            _ if stream.context().has_memory_pool() => {
                stream.refuse_capture(driver)?;
                // SAFETY: the memory is ours, its context is alive, and the stream is behind every use.
                // A capture that has begun just now makes the call fail, and is not harmed.
                unsafe { driver.free_async(self.address, stream.raw()) }
                    .or_else(|error| stream.refuse_capture(driver).and(Err(error)))?;
            }
            _ if patience == Patience::MustNotBlock => return Ok(Progress::MustBlock),
            _ if self.idle_wait.is_over(driver, stream.context())? => {
                // SAFETY: the memory is ours, its context is alive, and every use of it has ended.
                unsafe { driver.free(self.address) }?;
            }
            _ => return Ok(Progress::Busy),
        }
        Ok(Progress::Done)
    }
}
