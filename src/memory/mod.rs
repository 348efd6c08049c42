//! Memory on the device and pinned on the host.

mod allocation;
mod between_contexts;
mod buffer;
mod copy;
mod extent;
mod fill;
mod free_list;
mod free_ranges;
mod pinned;
mod pinned_view;
mod place;
mod pool;
mod rows;
mod sides;
mod size_class;
mod staging;
mod temporaries;
mod view;

pub(crate) use allocation::Allocation;
pub use buffer::DeviceBuffer;
pub(crate) use extent::Extent;
pub use pinned::PinnedBuffer;
pub use pinned_view::{PinnedView, PinnedViewMut};
pub(crate) use place::HeldPlace;
pub use place::Place;
pub(crate) use place::sealed::PlaceKind;
pub use pool::BufferPool;
pub use rows::Rows;
pub use sides::{CopySource, CopyTarget};
pub use staging::set_copy_threads;
pub(crate) use temporaries::forget_temporaries;
pub use view::{DeviceView, DeviceViewMut};

use crate::error::{Error, Result};

/// The size of `len` elements.
#[inline]
fn size_in_bytes<T>(len: usize) -> Result<usize> {
    match len.checked_mul(size_of::<T>()) {
        Some(bytes) if bytes <= isize::MAX as usize => Ok(bytes),
        _ => Err(Error::SizeOverflow { len, element_size: size_of::<T>() }),
    }
}
