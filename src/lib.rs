//! Scoped CUDA contexts, and GPU resources that know which context owns them.
//!
//! CUDA calls act on whichever context is current on the thread. cuscope makes that a scope, and
//! makes every resource independent of it.
//!
//! ```
//! # cuscope::sim::install()?;
//! use cuscope::{Context, DeviceBuffer, with_context};
//!
//! let (gpu0, gpu1) = (Context::primary(0)?, Context::primary(1)?);
//! let a = with_context!(gpu0, { DeviceBuffer::from_slice(&[1.0f32; 10])? })?;
//! with_context!(gpu1, {
//!     let mut b = DeviceBuffer::<f32>::zeroed(10)?;
//!     b.copy_from(&a)?; // across devices
//!     drop(a);          // freed in gpu0, then gpu1 is current again
//!     assert_eq!(b.to_vec()?, [1.0; 10]);
//! })?;
//! # Ok::<(), cuscope::Error>(())
//! ```
//!
//! # The promises
//! 1. **Left as found.** Every scope, call and drop leaves the thread with the context it had, or none.
//! 2. **The owner, not the current.** A resource keeps its context alive, and enters it for each use
//!    and for its release, on any thread.
//! 3. **Dropping is harmless.** Our drops never panic, hand the driver a dead handle, ruin a graph
//!    capture or make a later call fail. What one cannot release goes to the [drop hook](set_drop_hook).
//! 4. **Nothing implicit.** No default device, no driver start before first use, no fall-back to
//!    the simulator.
//! 5. **Safe code is sound**, with `mem::forget`, any drop order and any thread.
//!
//! # Where to look
//! | For | See |
//! |---|---|
//! | scopes | [`with_context!`], [`Context`], [`ContextGuard`], [`FutureExt::in_context`] |
//! | memory | [`DeviceBuffer`], [`PinnedBuffer`], [`BufferPool`], [`Stream::copy`] |
//! | work | [`Stream`], [`Event`], [`Partition`], [`Module`], [`Function::launch`] |
//! | graphs | [`Stream::capture`], [`Graph`] |
//! | several devices or machines | the module `nccl` |
//! | other libraries | [`Stream::foreign_work`], [`ContextBound`], [`driver_function`], and each type's `as_raw` and `borrow_raw` |
//!
//! A constructor takes its context, stream or pool from the innermost scope. Each has a twin that ends in
//! `_in` and is told where.
//!
//! # Errors
//! Besides those that its docs name, any call that reaches the driver can give
//! [`Error::ContextLost`], [`Error::Forked`], [`Error::ShutDown`], [`Error::InHostCallback`] or
//! [`Error::Driver`]. One that allocates or copies on a stream, or waits for it, can give [`Error::Capturing`].
//!
//! A `close` method waits for the release and returns its error. Where a release is not possible, in
//! a host callback or while the resource's stream is capturing, it acts as a drop and returns `Ok`.
//!
//! # Features
//! - `sim` adds the module `sim` and `#[cuscope::test]`. Put it on your dev-dependency.
//! - `nccl` adds the module `nccl`: collectives across devices and machines, on NVIDIA's library.
//! - `cudarc` adds the module `with_cudarc`, with which that crate's cuBLAS, cuRAND and launches take our buffers.
//! - `cust-raw` links the driver through `cust_raw`, where it would be loaded at run time, and adds
//!   `From` conversions to that crate's handles. It needs a CUDA toolkit, so libraries should leave it off.

#![cfg_attr(docsrs, feature(doc_cfg))]

mod context;
mod driver;
mod error;
mod foreign;
mod graph;
mod kernel;
mod memory;
#[cfg(feature = "nccl")]
pub mod nccl;
mod order;
mod release;
mod scope;
mod stream;
mod sync;
#[cfg(feature = "sim")]
mod testing;
mod util;

#[doc(no_inline)]
pub use bytemuck::Pod;
pub use context::{Context, Device};
pub use driver::{DeviceAttribute, FunctionAttribute, driver_function};
pub use error::hook::{DropFailure, set_drop_hook};
pub use error::{ContextId, Error, Result};
pub use foreign::ForeignScope;
#[cfg(feature = "cudarc")]
pub use foreign::with_cudarc;
pub use graph::Graph;
pub use kernel::{Function, KernelArg, LaunchConfig, Module};
pub use memory::{
    BufferPool, CopySource, CopyTarget, DeviceBuffer, DeviceView, DeviceViewMut, PinnedBuffer, PinnedView,
    PinnedViewMut, Place, Rows, set_copy_threads,
};
pub use release::finish_releases;
pub use scope::{BoundMut, BoundRef, ContextBound, ContextGuard, FutureExt, InContext, outside_scopes};
pub use stream::{Done, Event, Partition, Stream};
#[cfg(feature = "sim")]
pub use testing::sim;

/// A `Result` that can stand in for the standard one.
pub mod result {
    /// Like [`cuscope::Result`](crate::Result), but it also takes another error type.
    ///
    /// ```
    /// use cuscope::result::Result;
    ///
    /// fn open(ordinal: usize) -> Result<cuscope::Context> {
    ///     cuscope::Context::primary(ordinal)
    /// }
    ///
    /// fn parse(text: &str) -> Result<usize, std::num::ParseIntError> {
    ///     text.parse()
    /// }
    /// ```
    ///
    /// Rust applies a default only in a type, so this one's `Result::Ok(value)` does not name the error
    /// type as `cuscope::Result::Ok(value)` does. That is why they are two.
    pub type Result<T, E = crate::Error> = std::result::Result<T, E>;
}

/// A test in a process of its own, on real GPUs if there are enough and on the simulator otherwise.
///
/// It says which on stderr. `CUSCOPE_TEST_DRIVER=gpu` or `sim` forces one. The test fails if it
/// leaks a resource, leaves a context current, breaks a rule of the simulator, or crashes at exit.
/// On the simulator, other libraries in the test that load `libcuda`, such as cudarc, get it too.
/// The function may be `async`, return a `Result`, and have `#[should_panic]` or `#[ignore]`.
///
/// ```
/// use cuscope::{Context, DeviceBuffer};
///
/// #[cuscope::test(devices = 2)]
/// fn copies_across_devices() -> cuscope::Result<()> {
///     let source = DeviceBuffer::from_slice_in(&[1, 2], &Context::primary(0)?)?;
///     let mut target = DeviceBuffer::zeroed_in(2, &Context::primary(1)?)?;
///     target.copy_from(&source)?;
///     assert_eq!(target.to_vec()?, [1, 2]);
///     Ok(())
/// }
/// ```
///
/// | Option | Meaning |
/// |---|---|
/// | `devices = N` | It needs N GPUs, and the simulator gets exactly N. Without it: one GPU, or two simulated. |
/// | `simulator` | It always runs on the simulator, as tests that inject errors or read calls must. |
/// | `gpu` | It needs real GPUs. Without enough of them it fails, as "not run". |
/// | `allow(Race, WrongContext)` | Violations of these [kinds](sim::ViolationKind) do not fail it. |
/// | `allow_leaks` | Resources may outlive the body, in a static for example. |
/// | `repeat = N` | It runs N times, each in a new process. |
/// | `stderr = check` | `check: fn(&str)` gets all that the process wrote to stderr, and may panic. |
#[cfg(feature = "sim")]
pub use cuscope_macros::test;

/// Compiles the manual's examples. `interop/` compiles those that need cust.
#[cfg(doctest)]
#[doc = include_str!("../docs/work.md")]
#[doc = include_str!("../docs/memory.md")]
#[doc = include_str!("../docs/graphs.md")]
#[doc = include_str!("../docs/collectives.md")]
#[doc = include_str!("../docs/testing.md")]
struct Manual;

/// What the macros expand to. It is not part of the API.
#[doc(hidden)]
pub mod __private {
    #[cfg(feature = "sim")]
    pub use crate::graph::switch_off_keeping;
    pub use crate::kernel::{pass, same_type};
    #[cfg(feature = "sim")]
    pub use crate::testing::{Outcome, Returned, Test};
    pub use cuscope_macros::forbid_await;
    #[cfg(feature = "sim")]
    pub use pollster::block_on;
}
