//! Kernels, and launching them.

use super::args::with_views_of;
use super::{KernelArg, Module};
use crate::context::Context;
use crate::driver::RawFunction;
use crate::error::{Code, Error, Result};
use crate::stream::{Operand, Operation, Stream};
use smallvec::SmallVec;
use std::ffi::c_void;
use std::fmt;

/// The shape of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct LaunchConfig {
    /// The number of blocks in each dimension.
    pub grid: [u32; 3],
    /// The number of threads of a block in each dimension.
    pub block: [u32; 3],
    /// The dynamic shared memory of a block, in bytes.
    pub shared_bytes: u32,
}

impl LaunchConfig {
    /// A grid of blocks, with no dynamic shared memory.
    pub const fn new(grid: [u32; 3], block: [u32; 3]) -> Self {
        Self { grid, block, shared_bytes: 0 }
    }

    /// At least one thread for each of `count` elements, in blocks of 256 along x. The kernel must
    /// check its index against the count.
    pub const fn for_elements(count: u32) -> Self {
        Self::new([if count == 0 { 1 } else { count.div_ceil(256) }, 1, 1], [256, 1, 1])
    }

    /// The same shape, with dynamic shared memory.
    #[must_use]
    pub const fn with_shared_bytes(self, shared_bytes: u32) -> Self {
        Self { shared_bytes, ..self }
    }
}

/// A kernel of a [`Module`], which it keeps loaded.
#[derive(Clone)]
pub struct Function {
    module: Module,
    raw: RawFunction,
    name: Box<str>,
    /// `None` before CUDA 12.4.
    parameter_sizes: Option<Vec<usize>>,
}

impl Function {
    pub(super) fn new(module: Module, raw: RawFunction, name: &str, parameter_sizes: Option<Vec<usize>>) -> Self {
        Self { module, raw, name: name.into(), parameter_sizes }
    }

    /// Queues the kernel on a stream, after the conflicting uses of its buffers. It does not block.
    ///
    /// ```
    /// # cuscope::sim::install()?;
    /// use cuscope::{Context, DeviceBuffer, LaunchConfig, Module, Stream, args};
    ///
    /// const PTX: &str = "
    /// .version 7.0
    /// .target sm_52
    /// .address_size 64
    /// .visible .entry poke(.param .u64 target, .param .u32 value) {
    ///     .reg .u64 p; .reg .u32 v;
    ///     ld.param.u64 p, [target]; ld.param.u32 v, [value]; st.u32 [p], v; ret;
    /// }";
    ///
    /// let _scope = Context::primary(0)?.enter()?;
    /// let (poke, stream) = (Module::load(PTX)?.function("poke")?, Stream::new()?);
    /// let mut cell = DeviceBuffer::<u32>::zeroed(1)?;
    /// // SAFETY: the kernel writes one `u32` through its first argument.
    /// unsafe { poke.launch(&stream, LaunchConfig::new([1; 3], [1; 3]), args![&mut cell, 7u32]) }?;
    /// assert_eq!(cell.to_vec()?, [7]);
    /// # Ok::<(), cuscope::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the kernel or a buffer is not of the stream's context. With CUDA 12.4 or later, also if
    /// the number or a size of the arguments is wrong. A fault shows in a later call that waits.
    ///
    /// # Safety
    /// The arguments must have the types of the kernel's parameters. The kernel must stay inside its
    /// buffers, and write only those passed mutably, which the simulator checks. A list that is not built by [`args!`](crate::args) must
    /// not be shared between launches that run at once. If the stream is capturing a graph, the
    /// buffers and the module must outlive its replays, which cuscope does not order.
    #[inline]
    pub unsafe fn launch(&self, stream: &Stream, config: LaunchConfig, args: &[&dyn KernelArg]) -> Result<()> {
        if let Some(sizes) = self.parameter_sizes.as_ref().filter(|sizes| sizes.len() != args.len()) {
            return Err(self.refuse(format_args!("takes {} arguments, but was given {}", sizes.len(), args.len())));
        }
        let mut values = SmallVec::<[_; 16]>::new();
        let mut operands = SmallVec::<[_; 17]>::new();
        operands.push(Operand::handle("kernel", self.context()));
        for (index, argument) in args.iter().map(|arg| arg.argument()).enumerate() {
            let given = argument.bytes.len();
            if let Some(size) = self.parameter_sizes.as_ref().map(|sizes| sizes[index]).filter(|&size| size != given) {
                return Err(self.refuse(format_args!(
                    "takes {size} bytes as argument {index}, but was given {given}: check its type"
                )));
            }
            if let Some((allocation, access)) = argument.memory {
                operands.push(allocation.operand(access));
            }
            values.push(argument.bytes.as_ptr());
        }
        let LaunchConfig { grid: [gx, gy, gz], block: [bx, by, bz], shared_bytes } = config;
        let launched = stream.submit(Operation::Launch, &operands, |stream| {
            let (values, no_extra) = (values.as_mut_ptr(), std::ptr::null_mut());
            // SAFETY: the function is loaded in the stream's context, the buffers track this use, and the
            // driver copies the values before it returns. The rest is the caller's promise.
            with_views_of(args, || unsafe {
                stream.current().launch(self.raw, gx, gy, gz, bx, by, bz, shared_bytes, stream.raw(), values, no_extra)
            })
        });
        launched.map_err(|error| match error {
            Error::Driver { call: "cuLaunchKernel", .. } if error.is(Code::INVALID_VALUE) => self.refuse(format_args!(
                "cannot run with {config:?}: each dimension must be at least 1, and within the limits of the kernel and the device"
            )),
            other => other,
        })
    }

    #[cold]
    fn refuse(&self, why: fmt::Arguments<'_>) -> Error {
        Error::invalid(format!("the kernel {:?} {why}", self.name))
    }

    /// The context that the kernel is loaded in.
    #[inline]
    pub fn context(&self) -> &Context {
        self.module.context()
    }

    /// The `CUfunction`, for driver calls such as `cuFuncSetAttribute`.
    pub fn as_raw(&self) -> *mut c_void {
        self.raw.0
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Function").field("name", &self.name).field("context", self.context()).finish()
    }
}
