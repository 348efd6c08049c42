//! `args!`, and the conversions that it makes.
//!
//! Every `Pod` is a `KernelArg`. Rust then forbids that trait for `bool`, `Option` and `Arc`, since a later bytemuck
//! could make them `Pod`. So `args!` goes through `Passable<How>`, which is another trait for each `How`. The compiler
//! picks the one that the argument's type has.

use super::KernelArg;
use super::args::sealed::{Argument, Pointer, Sealed};
use crate::memory::DeviceBuffer;
use bytemuck::Pod;
use std::marker::PhantomData;
use std::sync::Arc;

#[derive(Debug)]
pub struct AsItIs;
#[derive(Debug)]
pub struct Converted;

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a kernel's argument",
    note = "pass a `Pod` value, a `bool`, a view, or a buffer as `&buffer` or `&mut buffer`"
)]
pub trait Passable<How> {
    fn passed(&self) -> Argument<'_>;
}

impl<A: KernelArg> Passable<AsItIs> for A {
    #[inline]
    fn passed(&self) -> Argument<'_> {
        self.argument()
    }
}

impl Passable<Converted> for bool {
    fn passed(&self) -> Argument<'_> {
        if *self { 1u8.argument() } else { 0u8.argument() }
    }
}

impl<P: Pointer> Passable<Converted> for Option<P> {
    fn passed(&self) -> Argument<'_> {
        self.as_ref().map_or_else(|| 0u64.argument(), P::pointer)
    }
}

macro_rules! shared_buffers {
    ($($type:ty),*) => {$(
        impl<T: Pod> Pointer for $type {
            fn pointer(&self) -> Argument<'_> {
                Argument::reading(self)
            }
        }

        impl<T: Pod> Passable<Converted> for $type {
            fn passed(&self) -> Argument<'_> {
                self.pointer()
            }
        }
    )*};
}

shared_buffers!(Arc<DeviceBuffer<T>>, &Arc<DeviceBuffer<T>>);

/// What `args!` makes of an argument.
#[derive(Debug)]
pub struct Passed<A, How>(A, PhantomData<How>);

impl<A: Passable<How>, How> Sealed for Passed<A, How> {
    #[inline]
    fn argument(&self) -> Argument<'_> {
        self.0.passed()
    }
}

/// Takes an argument, so that one that writes is exclusive for the launch. Rust moves a `&mut` into a function, unless
/// it knows the parameter's type already: then it borrows it again. The first parameter is there to tell it the type.
#[inline(always)]
pub const fn pass<A: Passable<How>, How>(_: PhantomData<A>, argument: A) -> Passed<A, How> {
    Passed(argument, PhantomData)
}

/// Gives the first parameter the type of the second. It is never called, and since it does not return, the compiler
/// does not count the second as moved.
pub const fn same_type<A>(_: PhantomData<A>, argument: A) -> ! {
    std::mem::forget(argument);
    panic!("`args!` never calls this")
}

/// The arguments of a launch, as in `args![&input, &mut output, 2.0f32]`. See [`KernelArg`].
///
/// Each is evaluated once. A variable that holds a `&mut` is borrowed again, so it can be passed to the next launch too.
#[macro_export]
macro_rules! args {
    ($($argument:expr),* $(,)?) => {
        &[$(&$crate::__private::pass(
            {
                let argument_type = ::core::marker::PhantomData;
                if false {
                    $crate::__private::same_type(argument_type, $argument);
                }
                argument_type
            },
            $argument,
        ) as &dyn $crate::KernelArg),*]
    };
}
