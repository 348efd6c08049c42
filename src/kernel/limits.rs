//! What a launch of one kernel can ask for.
//!
//! We check that before the driver does. Its answer does not say which limit was broken, and its refusal ruins a capture.

use super::LaunchConfig;
use crate::context::Device;
use crate::driver::{Current, DeviceAttribute, FunctionAttribute, RawFunction};
use crate::error::Result;

#[derive(Clone)]
pub(super) struct Limits {
    grid: [u32; 3],
    block: [u32; 3],
    /// The shape of cluster that the kernel requires, or zeros.
    cluster: [u32; 3],
    /// For this kernel, which can be less than the device's limit.
    pub threads: u32,
    device_threads: u32,
    static_shared: u32,
    /// Static and dynamic together: what a block has without asking, and the most that it can have.
    default_shared: u32,
    most_shared: u32,
}

impl Limits {
    /// # Safety
    /// The function's module must be loaded in the current context, which is on `device`.
    pub unsafe fn of(current: Current<'_>, function: RawFunction, device: Device) -> Result<Self> {
        // SAFETY: the caller's promise.
        let ask = |attribute| unsafe { current.function_attribute(attribute, function) }.map(i32::unsigned_abs);
        let axes = |[x, y, z]: [DeviceAttribute; 3]| Result::Ok([device.limit(x)?, device.limit(y)?, device.limit(z)?]);
        let default_shared = device.limit(DeviceAttribute::MAX_SHARED_MEMORY_PER_BLOCK)?;
        Ok(Self {
            grid: axes([
                DeviceAttribute::MAX_GRID_DIM_X,
                DeviceAttribute::MAX_GRID_DIM_Y,
                DeviceAttribute::MAX_GRID_DIM_Z,
            ])?,
            block: axes([
                DeviceAttribute::MAX_BLOCK_DIM_X,
                DeviceAttribute::MAX_BLOCK_DIM_Y,
                DeviceAttribute::MAX_BLOCK_DIM_Z,
            ])?,
            cluster: [
                ask(FunctionAttribute::REQUIRED_CLUSTER_WIDTH)?,
                ask(FunctionAttribute::REQUIRED_CLUSTER_HEIGHT)?,
                ask(FunctionAttribute::REQUIRED_CLUSTER_DEPTH)?,
            ],
            threads: ask(FunctionAttribute::MAX_THREADS_PER_BLOCK)?,
            device_threads: device.limit(DeviceAttribute::MAX_THREADS_PER_BLOCK)?,
            static_shared: ask(FunctionAttribute::SHARED_SIZE_BYTES)?,
            default_shared,
            most_shared: device.limit(DeviceAttribute::MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?.max(default_shared),
        })
    }

    pub fn most_dynamic_shared(&self) -> u32 {
        self.most_shared.saturating_sub(self.static_shared)
    }

    /// Whether the driver has to be asked for so much dynamic shared memory.
    #[inline]
    pub fn needs_opt_in(&self, shared_bytes: u32) -> bool {
        shared_bytes > self.default_shared.saturating_sub(self.static_shared)
    }

    /// A quick test that most launches pass. The others need [`Self::check`].
    #[inline]
    pub fn is_plain(&self, config: &LaunchConfig) -> bool {
        // Zero wraps around, and so is over every limit.
        let fits = |sizes: [u32; 3], limits: [u32; 3]| (0..3).all(|axis| sizes[axis].wrapping_sub(1) < limits[axis]);
        let is_special = config.is_cooperative || self.cluster != [0; 3] || self.needs_opt_in(config.shared_bytes);
        !is_special
            && fits(config.grid, self.grid)
            && fits(config.block, self.block)
            && config.block.iter().product::<u32>() <= self.threads
    }

    /// The error says which limit is broken, to follow "cannot run with".
    pub fn check(&self, config: &LaunchConfig) -> std::result::Result<(), String> {
        check_axes("grid", config.grid, self.grid)?;
        check_axes("block", config.block, self.block)?;
        if (0..3).any(|axis| self.cluster[axis] > 1 && !config.grid[axis].is_multiple_of(self.cluster[axis])) {
            return Err(format!(
                "a grid of {:?}: it must be a multiple of the kernel's cluster, {:?}",
                config.grid, self.cluster
            ));
        }
        self.check_block(config.block.iter().product(), config.shared_bytes)
    }

    pub fn check_block(&self, threads: u32, shared_bytes: u32) -> std::result::Result<(), String> {
        if threads == 0 {
            return Err("0 threads in a block: the least is 1".to_owned());
        }
        if threads > self.threads {
            let cause = match self.threads < self.device_threads {
                true => "its registers or launch bounds limit it to",
                false => "the device's limit is",
            };
            return Err(format!("{threads} threads in a block: {cause} {}", self.threads));
        }
        if shared_bytes > self.most_dynamic_shared() {
            return Err(format!(
                "{shared_bytes} bytes of dynamic shared memory: the limit is {}, which is the device's {} less {} static bytes",
                self.most_dynamic_shared(),
                self.most_shared,
                self.static_shared
            ));
        }
        Ok(())
    }
}

fn check_axes(what: &str, sizes: [u32; 3], limits: [u32; 3]) -> std::result::Result<(), String> {
    for (axis, (size, limit)) in ['x', 'y', 'z'].into_iter().zip(sizes.into_iter().zip(limits)) {
        if size == 0 || size > limit {
            return Err(format!("a {what} of {sizes:?}: its {axis} is {size}, and the limits are 1 to {limit}"));
        }
    }
    Ok(())
}
