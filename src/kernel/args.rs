//! What a kernel can be given.

use crate::memory::{Allocation, DeviceBuffer, DeviceView, DeviceViewMut};
use crate::order::Access;
use bytemuck::Pod;
use sealed::{Argument, Sealed};

/// A kernel's argument. Build a list of them with [`args!`](crate::args).
///
/// | Argument | The kernel gets | and may |
/// |---|---|---|
/// | any [`Pod`] value | a copy | |
/// | `&DeviceBuffer`, `DeviceView`, `&DeviceView`, `&DeviceViewMut` | a pointer | read |
/// | `&mut DeviceBuffer`, `DeviceViewMut`, `&mut DeviceViewMut` | a pointer | read and write |
pub trait KernelArg: Sealed {}

impl<A: Sealed> KernelArg for A {}

pub(super) mod sealed {
    use super::{Access, Allocation};

    #[allow(missing_debug_implementations)]
    pub struct Argument<'a> {
        /// What the kernel's parameter is set to.
        pub(crate) bytes: &'a [u8],
        pub(crate) memory: Option<(&'a Allocation, Access)>,
    }

    pub trait Sealed {
        fn argument(&self) -> Argument<'_>;
    }
}

impl<T: Pod> Sealed for T {
    #[inline]
    fn argument(&self) -> Argument<'_> {
        Argument { bytes: bytemuck::bytes_of(self), memory: None }
    }
}

macro_rules! memory_arguments {
    ($($type:ty: $access:ident, |$this:ident| $allocation:expr, $address:expr;)*) => {$(
        impl<T: Pod> Sealed for $type {
            #[inline]
            fn argument(&self) -> Argument<'_> {
                let $this = self;
                Argument { bytes: bytemuck::bytes_of(&$address.0), memory: Some(($allocation, Access::$access)) }
            }
        }
    )*};
}

memory_arguments! {
    &DeviceBuffer<T>: Read, |buffer| &buffer.allocation, buffer.allocation.address;
    &mut DeviceBuffer<T>: Write, |buffer| &buffer.allocation, buffer.allocation.address;
    DeviceView<'_, T>: Read, |view| view.allocation, view.address;
    &DeviceView<'_, T>: Read, |view| view.allocation, view.address;
    &DeviceViewMut<'_, T>: Read, |view| view.0.allocation, view.0.address;
    DeviceViewMut<'_, T>: Write, |view| view.0.allocation, view.0.address;
    &mut DeviceViewMut<'_, T>: Write, |view| view.0.allocation, view.0.address;
}

/// The arguments of a launch, as in `args![&input, &mut output, 2.0f32]`. See [`KernelArg`].
#[macro_export]
macro_rules! args {
    ($($argument:expr),* $(,)?) => {
        // Each is moved, so that an argument that writes is exclusive for the launch.
        &[$(&::core::convert::identity($argument) as &dyn $crate::KernelArg),*]
    };
}
