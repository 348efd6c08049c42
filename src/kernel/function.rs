//! Kernels, and launching them.

use super::args::with_views_of;
use super::limits::Limits;
use super::{KernelArg, LaunchConfig, Module};
use crate::context::Context;
use crate::driver::{Current, DeviceAttribute, FunctionAttribute, RawFunction};
use crate::error::{Code, Error, Result};
use crate::stream::{Operation, Stream};
use smallvec::SmallVec;
use std::ffi::c_void;
use std::fmt;
use std::ptr::null_mut;

/// A kernel of a [`Module`], which it keeps loaded.
#[derive(Clone)]
pub struct Function {
    module: Module,
    raw: RawFunction,
    name: Box<str>,
    /// `None` before CUDA 12.4.
    parameter_sizes: Option<Vec<usize>>,
    limits: Limits,
}

impl Function {
    /// # Safety
    /// `raw` must be a kernel of `module`, whose context is current.
    pub(super) unsafe fn new(current: Current<'_>, module: &Module, raw: RawFunction, name: &str) -> Result<Self> {
        // SAFETY: the caller's promise.
        let (parameter_sizes, limits) =
            unsafe { (current.parameter_sizes(raw)?, Limits::of(current, raw, module.context().device())?) };
        Ok(Self { module: module.clone(), raw, name: name.into(), parameter_sizes, limits })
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
    /// If the kernel or a buffer is not of the stream's context, or the shape breaks a limit. With CUDA 12.4 or later, also if
    /// the number or a size of the arguments is wrong. A fault shows in a later call that waits.
    ///
    /// # Safety
    /// The arguments must have the types of the kernel's parameters. The kernel must stay inside its
    /// buffers, and write only those passed mutably, which the simulator checks. A list that is not built by [`args!`](crate::args) must
    /// not be shared between launches that run at once. If another library is capturing the stream, the
    /// buffers and the module must outlive that graph's replays, which cuscope does not order.
    #[inline]
    pub unsafe fn launch(&self, stream: &Stream, config: LaunchConfig, args: &[&dyn KernelArg]) -> Result<()> {
        if let Some(sizes) = self.parameter_sizes.as_ref().filter(|sizes| sizes.len() != args.len()) {
            return Err(self.refuse(format_args!("takes {} arguments, but was given {}", sizes.len(), args.len())));
        }
        if !self.limits.is_plain(&config) {
            self.prepare(stream, &config)?;
        }
        let mut values = SmallVec::<[_; 16]>::new();
        let mut operands = SmallVec::<[_; 17]>::new();
        operands.push(self.module.operand());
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
        let LaunchConfig { grid: [gx, gy, gz], block: [bx, by, bz], shared_bytes, is_cooperative } = config;
        let launched = stream.submit(Operation::Launch, &operands, |stream| {
            let (current, stream, values) = (stream.current(), stream.raw(), values.as_mut_ptr());
            // SAFETY: the function is loaded in the stream's context, the buffers track this use, and the
            // driver copies the values before it returns. The rest is the caller's promise.
            with_views_of(args, || unsafe {
                match is_cooperative {
                    true => current.launch_cooperative(self.raw, gx, gy, gz, bx, by, bz, shared_bytes, stream, values),
                    false => current.launch(self.raw, gx, gy, gz, bx, by, bz, shared_bytes, stream, values, null_mut()),
                }
            })
        });
        self.module.after_launch(operands[0], stream)?;
        launched.map_err(|error| match error {
            // The driver cannot be asked which block a kernel requires.
            Error::Driver { call: "cuLaunchKernel" | "cuLaunchCooperativeKernel", .. }
                if error.is(Code::INVALID_VALUE) =>
            {
                self.refuse_shape(&format!(
                    "a grid of {:?} and a block of {:?}, though it allows up to {} threads: \
                     it may require one shape of block (`.reqntid`)",
                    config.grid, config.block, self.limits.threads
                ))
            }
            other => other,
        })
    }

    /// Checks a launch's shape in full, and gets it the shared memory that it needs.
    fn prepare(&self, stream: &Stream, config: &LaunchConfig) -> Result<()> {
        self.limits.check(config).map_err(|why| self.refuse_shape(&why))?;
        if config.is_cooperative {
            self.check_cooperative(stream, config)
        } else {
            self.allow_shared_memory(config.shared_bytes)
        }
    }

    /// Asks the driver for more shared memory than the default, if a launch needs that.
    fn allow_shared_memory(&self, shared_bytes: u32) -> Result<()> {
        if !self.limits.needs_opt_in(shared_bytes) {
            return Ok(());
        }
        // Always the most, so that no thread lowers it under another's launch. A block takes only what its launch names.
        let (attribute, most) = (FunctionAttribute::MAX_DYNAMIC_SHARED_SIZE_BYTES, self.limits.most_dynamic_shared());
        // SAFETY: the function keeps its module loaded.
        self.context().run(|current| unsafe { current.set_function_attribute(self.raw, attribute, most as i32) })
    }

    fn check_cooperative(&self, stream: &Stream, config: &LaunchConfig) -> Result<()> {
        let on_each = self.blocks_per_multiprocessor(config.block.iter().product(), config.shared_bytes)?;
        let multiprocessors = match stream.partition() {
            Some(partition) => partition.multiprocessors(),
            None => self.context().device().limit(DeviceAttribute::MULTIPROCESSOR_COUNT)?,
        };
        let (blocks, most) = (config.grid.map(u64::from).iter().product::<u64>(), on_each * multiprocessors);
        if blocks > most.into() {
            return Err(self.refuse_shape(&format!(
                "{blocks} cooperative blocks: the limit is {most}, which is {on_each} on each of {multiprocessors} multiprocessors"
            )));
        }
        Ok(())
    }

    /// The value of any attribute, such as [`FunctionAttribute::NUM_REGS`].
    ///
    /// # Errors
    /// If this driver has no such attribute.
    pub fn attribute(&self, attribute: FunctionAttribute) -> Result<i32> {
        // SAFETY: the function keeps its module loaded.
        let value = self.context().run(|current| unsafe { current.function_attribute(attribute, self.raw) });
        value.map_err(|error| match error.is(Code::INVALID_VALUE) {
            true => Error::invalid(format!("this driver has no function attribute {}: see `cuda.h`", attribute.0)),
            false => error,
        })
    }

    /// The kernel's occupancy: how many blocks of so many threads, with so much dynamic shared memory, one
    /// multiprocessor holds at once.
    ///
    /// # Errors
    /// If such a block could not be launched.
    pub fn blocks_per_multiprocessor(&self, threads: u32, shared_bytes: u32) -> Result<u32> {
        self.limits.check_block(threads, shared_bytes).map_err(|why| self.refuse_shape(&why))?;
        self.allow_shared_memory(shared_bytes)?;
        // SAFETY: the function keeps its module loaded.
        let ask =
            |current: Current<'_>| unsafe { current.resident_blocks(self.raw, threads as i32, shared_bytes as usize) };
        self.context().run(ask).map(i32::unsigned_abs)
    }

    /// The number of threads in a block that gives the highest occupancy, with so much dynamic shared memory for each block.
    ///
    /// # Errors
    /// If a block cannot have so much.
    pub fn best_block_size(&self, shared_bytes: u32) -> Result<u32> {
        self.limits.check_block(1, shared_bytes).map_err(|why| self.refuse_shape(&why))?;
        self.allow_shared_memory(shared_bytes)?;
        // SAFETY: the function keeps its module loaded, the callback may be null, and the grid goes to a temporary.
        let ask = |current: Current<'_>| unsafe {
            current.best_block(&mut 0, self.raw, null_mut(), shared_bytes as usize, 0)
        };
        self.context().run(ask).map(i32::unsigned_abs)
    }

    #[cold]
    fn refuse_shape(&self, why: &str) -> Error {
        self.refuse(format_args!("cannot run with {why}"))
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

    /// The `CUfunction`, for driver calls such as `cuFuncSetCacheConfig`.
    pub fn as_raw(&self) -> *mut c_void {
        self.raw.0
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Function").field("name", &self.name).field("context", self.context()).finish()
    }
}
