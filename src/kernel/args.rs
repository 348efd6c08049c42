//! What a kernel can be given.

use crate::memory::{Allocation, DeviceBuffer, DeviceView, DeviceViewMut};
use crate::order::Access;
use bytemuck::Pod;
use sealed::{Argument, Pointer, Sealed};

/// A kernel's argument. Build a list of them with [`args!`](crate::args).
///
/// | Argument | The kernel gets | and may |
/// |---|---|---|
/// | any [`Pod`] value | a copy | |
/// | `&DeviceBuffer`, `DeviceView`, `&DeviceView`, `&DeviceViewMut` | a pointer | read |
/// | `&mut DeviceBuffer`, `DeviceViewMut`, `&mut DeviceViewMut` | a pointer | read and write |
///
/// `args!` also takes these, which Rust's rules do not let us give the trait:
///
/// | Argument | The kernel gets |
/// |---|---|
/// | `bool` | one byte, as C++ has it |
/// | `&Arc<DeviceBuffer>`, `Arc<DeviceBuffer>` | a pointer, to read |
/// | an `Option` of any buffer or view above | its pointer, or null |
pub trait KernelArg: Sealed {}

impl<A: Sealed> KernelArg for A {}

pub(super) mod sealed {
    use super::{Access, Allocation};

    #[allow(missing_debug_implementations)]
    pub struct Argument<'a> {
        /// What the kernel's parameter is set to.
        pub(crate) bytes: &'a [u8],
        pub(crate) memory: Option<(&'a Allocation, Access)>,
        /// How many bytes the kernel may touch from that pointer on.
        #[cfg_attr(not(feature = "sim"), expect(dead_code))]
        pub(crate) extent: usize,
    }

    /// An argument that the kernel gets as a pointer.
    pub trait Pointer {
        fn pointer(&self) -> Argument<'_>;
    }

    pub trait Sealed {
        fn argument(&self) -> Argument<'_>;
    }
}

impl<'a> Argument<'a> {
    pub(super) fn reading<T: Pod>(buffer: &'a DeviceBuffer<T>) -> Self {
        let (bytes, extent) = (bytemuck::bytes_of(&buffer.allocation.address.0), buffer.len() * size_of::<T>());
        Self { bytes, memory: Some((&buffer.allocation, Access::Read)), extent }
    }
}

impl<T: Pod> Sealed for T {
    #[inline]
    fn argument(&self) -> Argument<'_> {
        Argument { bytes: bytemuck::bytes_of(self), memory: None, extent: 0 }
    }
}

macro_rules! memory_arguments {
    ($($type:ty: $access:ident, |$this:ident| $allocation:expr, $address:expr, $len:expr;)*) => {$(
        impl<T: Pod> Pointer for $type {
            #[inline]
            fn pointer(&self) -> Argument<'_> {
                self.argument()
            }
        }

        impl<T: Pod> Sealed for $type {
            #[inline]
            fn argument(&self) -> Argument<'_> {
                let $this = self;
                let (bytes, extent) = (bytemuck::bytes_of(&$address), $len * size_of::<T>());
                Argument { bytes, memory: Some(($allocation, Access::$access)), extent }
            }
        }
    )*};
}

memory_arguments! {
    &DeviceBuffer<T>: Read, |buffer| &buffer.allocation, buffer.allocation.address.0, buffer.len();
    &mut DeviceBuffer<T>: Write, |buffer| &buffer.allocation, buffer.allocation.address.0, buffer.len();
    DeviceView<'_, T>: Read, |view| view.allocation, view.extent.address, view.len();
    &DeviceView<'_, T>: Read, |view| view.allocation, view.extent.address, view.len();
    &DeviceViewMut<'_, T>: Read, |view| view.0.allocation, view.0.extent.address, view.len();
    DeviceViewMut<'_, T>: Write, |view| view.0.allocation, view.0.extent.address, view.len();
    &mut DeviceViewMut<'_, T>: Write, |view| view.0.allocation, view.0.extent.address, view.len();
}

/// Runs a launch's driver call. On the simulator, the kernel is then held to what its arguments allow.
#[inline(always)]
#[cfg_attr(not(feature = "sim"), expect(unused_variables))]
pub(super) fn with_views_of<T>(args: &[&dyn KernelArg], launch: impl FnOnce() -> T) -> T {
    #[cfg(feature = "sim")]
    let launch = || {
        let views = args.iter().map(|arg| arg.argument()).enumerate().filter_map(|(index, argument)| {
            let ((_, access), start) = (argument.memory?, bytemuck::pod_read_unaligned(argument.bytes));
            let range = start..start + argument.extent as u64;
            Some(cuscope_sim::View { argument: index, range, is_writable: access == Access::Write })
        });
        cuscope_sim::with_views(views, launch)
    };
    launch()
}
