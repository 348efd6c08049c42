//! Calls whose arguments or answers need translating.

use super::context::Current;
use super::handles::*;
use super::table::Driver;
use crate::error::{Code, Error, Result};
use std::ffi::c_void;
use std::ptr::null_mut;

/// `CU_STREAM_NON_BLOCKING`.
const NON_BLOCKING: u32 = 1;

/// `CU_CTX_SCHED_MASK`, and the value in it that is `CU_CTX_SCHED_BLOCKING_SYNC`.
const WAIT_FLAGS: u32 = 7;
const WAITS_SLEEP: u32 = 4;

/// Turns one particular error into `None`.
fn unless<T>(code: Code, answer: Result<T>) -> Result<Option<T>> {
    answer.map(Some).or_else(|error| if error.is(code) { Ok(None) } else { Err(error) })
}

fn text_before_nul(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}

impl Driver {
    pub fn device_name(&self, device: RawDevice) -> Result<String> {
        let mut name = [0u8; 256];
        // SAFETY: the capacity is that of `name`.
        unsafe { self.write_device_name(name.as_mut_ptr().cast(), name.len() as i32, device) }?;
        Ok(text_before_nul(&name))
    }

    pub fn is_primary_active(&self, device: RawDevice) -> Result<bool> {
        // SAFETY: the flags go to a temporary that lives through the call.
        Ok(unsafe { self.primary_state(device, &mut 0) }? != 0)
    }

    /// Whether a reset leaves pool memory allocated. `cuda_runtime_api.h` promises that from 12.8 on.
    pub fn keeps_pool_memory_in_a_reset(&self) -> bool {
        self.version >= 12080
    }

    /// Fails, naming the version, if the driver is older than `needed`.
    pub fn require_version(&self, needed: i32, needed_by: &'static str) -> Result<()> {
        if self.version < needed { Err(Error::too_old(self.version, needed, needed_by)) } else { Ok(()) }
    }

    /// Cuts a device's multiprocessors into groups of the smallest size that it allows, and gives those and the rest.
    pub fn smallest_groups(&self, device: RawDevice) -> Result<(Vec<Multiprocessors>, Multiprocessors)> {
        const MULTIPROCESSORS: i32 = 1;
        let whole = self.device_resource(device, MULTIPROCESSORS)?;
        let (mut groups, mut count) = (vec![Multiprocessors::default(); whole.count as usize], whole.count);
        // SAFETY: `count` is the length of `groups`, and `whole` is as the driver gave it.
        let rest = unsafe { self.split_resource(groups.as_mut_ptr(), &mut count, &whole, 0, 1) }?;
        groups.truncate(count as usize);
        Ok((groups, rest))
    }

    /// # Safety
    /// There must be at least one group, and all must be from one call of [`Self::smallest_groups`] for this device.
    pub unsafe fn create_green_context_of(
        &self,
        groups: &[Multiprocessors],
        device: RawDevice,
    ) -> Result<RawGreenContext> {
        const WITH_DEFAULT_STREAM: u32 = 1;
        // SAFETY: the caller's promise; the count is that of the array, and the descriptor is new.
        unsafe {
            let descriptor = self.describe_resources(groups.as_ptr(), groups.len() as u32)?;
            self.create_green_context(descriptor, device, WITH_DEFAULT_STREAM)
        }
    }

    /// Makes a pool of pinned memory on a NUMA node of the host.
    pub fn create_host_pool(&self, node: i32) -> Result<RawPool> {
        const PINNED: i32 = 1;
        const HOST_NUMA: i32 = 3;
        let location = Location { kind: HOST_NUMA, id: node };
        // SAFETY: the properties are a temporary that lives through the call.
        unsafe {
            self.create_pool(&PoolProperties { allocation_type: PINNED, handle_types: 0, location, rest: [0; 9] })
        }
    }

    /// # Safety
    /// The pool must be alive.
    pub unsafe fn let_device_use_pool(&self, pool: RawPool, device: RawDevice) -> Result<()> {
        const DEVICE: i32 = 1;
        const READ_AND_WRITE: i32 = 3;
        let grant = PoolAccess { location: Location { kind: DEVICE, id: device.0 }, flags: READ_AND_WRITE };
        // SAFETY: the caller's promise; the array has one element.
        unsafe { self.set_pool_access(pool, &grant, 1) }
    }

    /// # Safety
    /// The pool must be alive.
    pub unsafe fn keep_pool_memory_until_trimmed(&self, pool: RawPool) -> Result<()> {
        const RELEASE_THRESHOLD: i32 = 4;
        // SAFETY: the caller's promise; that attribute is a `cuuint64_t`.
        unsafe { self.set_pool_attribute(pool, RELEASE_THRESHOLD, &u64::MAX) }
    }

    /// Sets this thread's capture mode, and returns the one it had.
    #[inline]
    pub fn set_capture_mode(&self, mut mode: CaptureMode) -> Result<CaptureMode> {
        // SAFETY: `mode` is readable and writable.
        unsafe { self.swap_capture_mode(&mut mode) }.map(|()| mode)
    }
}

impl Current<'_> {
    pub fn free_memory(&self) -> Result<usize> {
        // SAFETY: the total goes to a temporary that lives through the call.
        unsafe { self.memory_info(&mut 0) }
    }

    /// Whether the context's flags say that waits sleep.
    pub fn has_sleeping_waits(&self) -> Result<bool> {
        Ok(self.context_flags()? & WAIT_FLAGS == WAITS_SLEEP)
    }

    pub fn set_sleeping_waits(&self, sleep: bool) -> Result<()> {
        self.require_version(12010, "changing how a context waits")?;
        self.set_context_flags(self.context_flags()? & !WAIT_FLAGS | if sleep { WAITS_SLEEP } else { 0 })
    }

    /// The context that an address was allocated in. It is null for pool memory.
    pub fn context_of(&self, address: DevicePtr) -> Result<RawContext> {
        const CONTEXT: i32 = 1;
        let mut context = RawContext::default();
        // SAFETY: that attribute is a `CUcontext`, and the driver only looks the address up.
        unsafe { self.pointer_attribute((&raw mut context).cast(), CONTEXT, address) }.map(|()| context)
    }

    /// The `CUmemorytype` of an address. The driver knows nothing of ordinary host memory.
    fn memory_type_of(&self, address: DevicePtr) -> Result<Option<i32>> {
        const MEMORY_TYPE: i32 = 2;
        let mut memory_type = 0;
        // SAFETY: that attribute is a `CUmemorytype`, and the driver only looks the address up.
        let found = unsafe { self.pointer_attribute((&raw mut memory_type).cast(), MEMORY_TYPE, address) };
        Ok(unless(Code::INVALID_VALUE, found)?.map(|()| memory_type))
    }

    /// Whether the address is in memory that the driver has allocated or pinned.
    pub fn knows_address(&self, address: DevicePtr) -> Result<bool> {
        Ok(self.memory_type_of(address)?.is_some())
    }

    fn is_on_host(&self, side: &Copy3dSide) -> Result<bool> {
        // `CUmemorytype`.
        const HOST: i32 = 1;
        const UNIFIED: i32 = 4;
        match side.memory_type {
            UNIFIED => Ok(self.memory_type_of(side.device)?.unwrap_or(HOST) == HOST),
            memory_type => Ok(memory_type == HOST),
        }
    }

    pub fn create_non_blocking_stream(&self, priority: i32) -> Result<RawStream> {
        self.create_stream(NON_BLOCKING, priority)
    }

    /// # Safety
    /// The green context must be alive.
    pub unsafe fn create_stream_in(&self, green: RawGreenContext, priority: i32) -> Result<RawStream> {
        // SAFETY: the caller's promise.
        unsafe { self.create_green_stream(green, NON_BLOCKING, priority) }
    }

    pub fn create_event(&self, timed: bool, sleeps: bool) -> Result<RawEvent> {
        const BLOCKING_SYNC: u32 = 1;
        const DISABLE_TIMING: u32 = 2;
        self.create_event_with_flags(if timed { 0 } else { DISABLE_TIMING } | if sleeps { BLOCKING_SYNC } else { 0 })
    }

    /// # Safety
    /// The stream must be alive.
    pub unsafe fn is_stream_idle(&self, stream: RawStream) -> Result<bool> {
        // SAFETY: the caller's promise.
        Ok(unless(Code::NOT_READY, unsafe { self.query_stream(stream) })?.is_some())
    }

    /// # Safety
    /// The event must be alive.
    pub unsafe fn is_event_done(&self, event: RawEvent) -> Result<bool> {
        // SAFETY: the caller's promise.
        Ok(unless(Code::NOT_READY, unsafe { self.query_event(event) })?.is_some())
    }

    /// Whether the stream is capturing, or is a null stream that a capture has made unusable.
    ///
    /// # Safety
    /// The stream must be alive.
    pub unsafe fn is_capturing(&self, stream: RawStream) -> Result<bool> {
        // SAFETY: the caller's promise.
        Ok(unless(Code::STREAM_CAPTURE_IMPLICIT, unsafe { self.capture_status(stream) })? != Some(0))
    }

    /// The number of the capture that the stream takes part in.
    ///
    /// # Safety
    /// The stream must be alive.
    pub unsafe fn capture_id(&self, stream: RawStream) -> Result<Option<u64>> {
        const ACTIVE: i32 = 1;
        let mut status = 0;
        // SAFETY: the caller's promise; `status` is writable, and the other results are optional.
        let id = unsafe { self.capture_info(stream, &mut status, null_mut(), null_mut(), null_mut()) };
        Ok(unless(Code::STREAM_CAPTURE_IMPLICIT, id)?.filter(|_| status == ACTIVE))
    }

    /// Whether a graph has a copy to or from the host.
    ///
    /// # Safety
    /// The graph must be alive.
    pub unsafe fn copies_host_memory(&self, graph: RawGraph) -> Result<bool> {
        const COPY_NODE: i32 = 1;
        let mut count = 0;
        // SAFETY: the caller's promise; with no array it only counts.
        unsafe { self.list_nodes(graph, null_mut(), &mut count) }?;
        let mut nodes = vec![RawNode::default(); count];
        if count > 0 {
            // SAFETY: the caller's promise; `count` is the array's length.
            unsafe { self.list_nodes(graph, nodes.as_mut_ptr(), &mut count) }?;
        }
        for node in nodes {
            // SAFETY: a node lives as long as its graph.
            if unsafe { self.node_type(node) }? == COPY_NODE {
                // SAFETY: as above.
                let [source, target] = unsafe { self.copy_of_node(node) }?.sides;
                if self.is_on_host(&source)? || self.is_on_host(&target)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// The size of each parameter of a kernel, if the driver can tell.
    ///
    /// # Safety
    /// The function's module must be loaded.
    pub unsafe fn parameter_sizes(&self, function: RawFunction) -> Result<Option<Vec<usize>>> {
        if self.version < 12040 {
            return Ok(None);
        }
        // The driver has no call for the count. It refuses the first index past the end.
        // SAFETY: the caller's promise; the offset goes to a temporary that lives through the call.
        let size = |index| unless(Code::INVALID_VALUE, unsafe { self.parameter_info(function, index, &mut 0) });
        unless(Code::NOT_SUPPORTED, (0..).map_while(|index| size(index).transpose()).collect())
    }

    /// # Safety
    /// The image must be PTX that ends in a NUL, or a whole cubin or fatbin.
    pub unsafe fn load_module(&self, image: &[u8]) -> Result<RawModule> {
        const ERROR_LOG: i32 = 5;
        const ERROR_LOG_SIZE: i32 = 6;
        let mut log = vec![0u8; 16 << 10];
        let mut options = [ERROR_LOG, ERROR_LOG_SIZE];
        let mut values: [*mut c_void; 2] = [log.as_mut_ptr().cast(), std::ptr::without_provenance_mut(log.len())];
        // SAFETY: the caller's promise; both arrays have two entries, which describe `log`.
        let loaded =
            unsafe { self.load_module_with_options(image.as_ptr(), 2, options.as_mut_ptr(), values.as_mut_ptr()) };
        loaded.map_err(|error| match error {
            // The 200s and 300s of `CUresult` that a load can give are about the image.
            Error::Driver { code: code @ (200 | 209 | 218 | 222..=225 | 300..=303), .. } => {
                let reason = format!("{}\n{}", Code(code), text_before_nul(&log));
                Error::InvalidModule { reason: reason.trim_end().to_owned() }
            }
            other => other,
        })
    }
}
