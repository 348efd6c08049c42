//! Memory on the device and pinned on the host.

mod allocation;
mod buffer;
mod copy;
mod pinned;
mod place;
mod pool;
mod view;

pub(crate) use allocation::Allocation;
pub use buffer::DeviceBuffer;
pub use pinned::PinnedBuffer;
pub use place::Place;
pub use pool::BufferPool;
pub use view::{DeviceView, DeviceViewMut};

use crate::context::finish_releases;
use crate::error::{Code, Error, Result};
use std::time::Duration;

/// The size of `len` elements.
#[inline]
fn size_in_bytes<T>(len: usize) -> Result<usize> {
    match len.checked_mul(size_of::<T>()) {
        Some(bytes) if bytes <= isize::MAX as usize => Ok(bytes),
        _ => Err(Error::SizeOverflow { len, element_size: size_of::<T>() }),
    }
}

/// Allocates. If memory is short, tries again after the releases that are under way.
#[inline(always)]
fn with_retry<T>(allocate: impl Fn() -> Result<T>, no_memory: impl FnOnce() -> Error) -> Result<T> {
    // A release can be waiting for a capture that this very thread has to end.
    const PATIENCE: Duration = Duration::from_secs(1);
    let mut has_waited = false;
    loop {
        match allocate() {
            Err(error) if error.is(Code::OUT_OF_MEMORY) && has_waited => return Err(no_memory()),
            Err(error) if error.is(Code::OUT_OF_MEMORY) => _ = finish_releases(PATIENCE),
            answer => return answer,
        }
        has_waited = true;
    }
}
