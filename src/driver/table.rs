//! The table of entry points, with a method for each that turns its answer into a `Result`.
//!
//! The methods marked `unsafe` ask what `cuda.h` asks: live handles, and pointers that stay valid
//! for as long as the driver uses them. Those that need a current context are methods of `Current`.

use super::context::Current;
use super::handles::*;
use crate::error::{Code, Error, Result};
use std::ffi::{c_char, c_void};

/// A line reads `[unsafe?] method = symbol(arguments; result; more arguments) since version;`.
/// The version is given for symbols that `cust_raw` does not bind.
macro_rules! table {
    ($(impl $receiver:ty { $([$($unsafe:ident)?] $method:ident = $symbol:ident(
        $($arg:ident: $type:ty),* $(; $out:ident: $out_type:ty $(; $($late:ident: $late_type:ty),*)?)?
    ) $(since $since:literal)?;)* })*) => {
        pub(crate) struct Driver {
            $($($method: unsafe extern "C" fn($($type,)* $(*mut $out_type, $($($late_type),*)?)?) -> Code,)*)*
            pub version: i32,
        }

        impl Driver {
            /// Fills the table. A function that is newer than `version` answers `NOT_SUPPORTED`.
            ///
            /// # Safety
            /// `find` must give functions with the signatures that `cuda.h` has for their symbols.
            #[expect(clippy::missing_transmute_annotations, reason = "the field's type says it")]
            pub unsafe fn fill(version: i32, find: impl Fn(&str) -> Result<*const c_void>) -> Result<Self> {
                Ok(Self {
                    $($($method: {
                        extern "C" fn absent($(_: $type,)* $(_: *mut $out_type, $($(_: $late_type),*)?)?) -> Code {
                            Code::NOT_SUPPORTED
                        }
                        match version >= 0 $(+ $since)? {
                            // SAFETY: the caller's promise; the line in the table mirrors `cuda.h`.
                            true => unsafe { std::mem::transmute(find(stringify!($symbol))?) },
                            false => absent,
                        }
                    },)*)*
                    version,
                })
            }
        }

        $(impl $receiver {
            $(
                #[inline(always)]
                #[allow(unused_parens, clippy::too_many_arguments)]
                pub $($unsafe)? fn $method(&self, $($arg: $type,)* $($($($late: $late_type),*)?)?) -> Result<($($out_type)?)> {
                    $(let mut $out = <$out_type>::default();)?
                    // SAFETY: the result's place is writable. Either the other arguments are plain
                    // values, or the method is `unsafe` and its caller vouches for them.
                    match unsafe { (self.$method)($($arg,)* $(&raw mut $out, $($($late),*)?)?) } {
                        Code::SUCCESS => Ok(($($out)?)),
                        code => Err(Error::from_driver(stringify!($symbol), code)),
                    }
                }
            )*
        })*

        /// The address of a symbol, through `cust_raw`.
        #[cfg(feature = "cust-raw")]
        pub(super) fn linked(symbol: &str) -> Option<*const c_void> {
            macro_rules! address {
                ($name:ident) => { Some(cust_raw::$name as *const c_void) };
                ($name:ident $version:literal) => { super::installed::proc_address(stringify!($name), $version) };
            }
            match symbol {
                "cuDriverGetVersion" => address!(cuDriverGetVersion),
                $($(stringify!($symbol) => address!($symbol $($since)?),)*)*
                _ => None,
            }
        }
    };
}

table! {
    impl Driver {
        [] init = cuInit(flags: u32);
        [unsafe] function_address = cuGetProcAddress(name: *const c_char; address: *const c_void; version: i32, flags: u64);
        [] device_count = cuDeviceGetCount(; count: i32);
        [] device = cuDeviceGet(; device: RawDevice; ordinal: i32);
        [unsafe] write_device_name = cuDeviceGetName(name: *mut c_char, capacity: i32, device: RawDevice);
        [] device_uuid = cuDeviceGetUuid_v2(; uuid: [u8; 16]; device: RawDevice);
        [] device_memory = cuDeviceTotalMem_v2(; bytes: usize; device: RawDevice);
        [] device_attribute = cuDeviceGetAttribute(; value: i32; attribute: super::DeviceAttribute, device: RawDevice);
        [] can_access_peer = cuDeviceCanAccessPeer(; can: i32; device: RawDevice, peer: RawDevice);

        [] retain_primary = cuDevicePrimaryCtxRetain(; context: RawContext; device: RawDevice);
        [unsafe] release_primary = cuDevicePrimaryCtxRelease_v2(device: RawDevice);
        [unsafe] primary_state = cuDevicePrimaryCtxGetState(device: RawDevice, flags: *mut u32; active: i32);
        [] create_and_push_context = cuCtxCreate_v2(; context: RawContext; flags: u32, device: RawDevice);
        [unsafe] destroy_context = cuCtxDestroy_v2(context: RawContext);
        [unsafe] push_context = cuCtxPushCurrent_v2(context: RawContext);
        [] pop_context = cuCtxPopCurrent_v2(; context: RawContext);
        [unsafe] set_context = cuCtxSetCurrent(context: RawContext);
        [] current_context = cuCtxGetCurrent(; context: RawContext);
        [unsafe] context_number = cuCtxGetId(context: RawContext; number: u64) since 12000;
        [unsafe] swap_capture_mode = cuThreadExchangeStreamCaptureMode(mode: *mut CaptureMode);

        [] device_resource = cuDeviceGetDevResource(device: RawDevice; resource: Multiprocessors; kind: i32) since 12040;
        [unsafe] split_resource = cuDevSmResourceSplitByCount(
            groups: *mut Multiprocessors, count: *mut u32, whole: *const Multiprocessors; rest: Multiprocessors; flags: u32, at_least: u32
        ) since 12040;
        [unsafe] describe_resources = cuDevResourceGenerateDesc(; descriptor: RawDescriptor; resources: *const Multiprocessors, count: u32) since 12040;
        [unsafe] create_green_context = cuGreenCtxCreate(; green: RawGreenContext; descriptor: RawDescriptor, device: RawDevice, flags: u32) since 12040;
        [unsafe] destroy_green_context = cuGreenCtxDestroy(green: RawGreenContext) since 12040;

        [unsafe] free = cuMemFree_v2(address: DevicePtr);
        [] device_pool = cuDeviceGetMemPool(; pool: RawPool; device: RawDevice);
        [unsafe] create_pool = cuMemPoolCreate(; pool: RawPool; properties: *const PoolProperties);
        [unsafe] destroy_pool = cuMemPoolDestroy(pool: RawPool);
        [unsafe] set_pool_access = cuMemPoolSetAccess(pool: RawPool, grants: *const PoolAccess, count: usize);
        [unsafe] set_pool_attribute = cuMemPoolSetAttribute(pool: RawPool, attribute: i32, value: *const u64);
        [unsafe] trim_pool = cuMemPoolTrimTo(pool: RawPool, keep: usize);
    }

    impl Current<'_> {
        [] current_device = cuCtxGetDevice(; device: RawDevice);
        [] context_flags = cuCtxGetFlags(; flags: u32);
        [] set_context_flags = cuCtxSetFlags(flags: u32) since 12010;
        [] synchronize_context = cuCtxSynchronize();
        [unsafe] enable_peer_access = cuCtxEnablePeerAccess(peer: RawContext, flags: u32);

        [unsafe] memory_info = cuMemGetInfo_v2(; free: usize; total: *mut usize);
        [] allocate = cuMemAlloc_v2(; address: DevicePtr; bytes: usize);
        [unsafe] allocate_async = cuMemAllocAsync(; address: DevicePtr; bytes: usize, stream: RawStream);
        [unsafe] free_async = cuMemFreeAsync(address: DevicePtr, stream: RawStream);
        [unsafe] allocate_from_pool = cuMemAllocFromPoolAsync(; address: DevicePtr; bytes: usize, pool: RawPool, stream: RawStream);
        [unsafe] pointer_attribute = cuPointerGetAttribute(value: *mut c_void, attribute: i32, address: DevicePtr);
        [unsafe] register_host = cuMemHostRegister_v2(start: *mut u8, bytes: usize, flags: u32);
        [unsafe] unregister_host = cuMemHostUnregister(start: *mut u8);
        [unsafe] fill_bytes = cuMemsetD8Async(to: DevicePtr, value: u8, bytes: usize, stream: RawStream);
        [unsafe] fill_16_bits = cuMemsetD16Async(to: DevicePtr, value: u16, count: usize, stream: RawStream);
        [unsafe] fill_32_bits = cuMemsetD32Async(to: DevicePtr, value: u32, count: usize, stream: RawStream);
        [unsafe] copy_2d = cuMemcpy2DAsync_v2(copy: *const Copy2d, stream: RawStream);
        [unsafe] upload = cuMemcpyHtoDAsync_v2(to: DevicePtr, from: *const u8, bytes: usize, stream: RawStream);
        [unsafe] download = cuMemcpyDtoHAsync_v2(to: *mut u8, from: DevicePtr, bytes: usize, stream: RawStream);
        [unsafe] copy = cuMemcpyDtoDAsync_v2(to: DevicePtr, from: DevicePtr, bytes: usize, stream: RawStream);
        [unsafe] copy_peer = cuMemcpyPeerAsync(to: DevicePtr, to_context: RawContext, from: DevicePtr, from_context: RawContext, bytes: usize, stream: RawStream);

        [] create_stream = cuStreamCreateWithPriority(; stream: RawStream; flags: u32, priority: i32);
        [unsafe] create_green_stream = cuGreenCtxStreamCreate(; stream: RawStream; green: RawGreenContext, flags: u32, priority: i32) since 12050;
        [unsafe] destroy_stream = cuStreamDestroy_v2(stream: RawStream);
        [unsafe] stream_context = cuStreamGetCtx(stream: RawStream; context: RawContext);
        [unsafe] stream_green_context = cuStreamGetGreenCtx(stream: RawStream; green: RawGreenContext) since 12040;
        [unsafe] stream_priority = cuStreamGetPriority(stream: RawStream; priority: i32);
        [unsafe] query_stream = cuStreamQuery(stream: RawStream);
        [unsafe] synchronize_stream = cuStreamSynchronize(stream: RawStream);
        [unsafe] capture_status = cuStreamIsCapturing(stream: RawStream; status: i32);
        [unsafe] capture_info = cuStreamGetCaptureInfo_v2(
            stream: RawStream, status: *mut i32; id: u64; graph: *mut c_void, nodes: *mut c_void, node_count: *mut usize
        );
        [unsafe] wait_for_event = cuStreamWaitEvent(stream: RawStream, event: RawEvent, flags: u32);
        [unsafe] add_callback = cuStreamAddCallback(stream: RawStream, callback: StreamCallback, data: *mut c_void, flags: u32);

        [] create_event_with_flags = cuEventCreate(; event: RawEvent; flags: u32);
        [unsafe] destroy_event = cuEventDestroy_v2(event: RawEvent);
        [unsafe] record_event = cuEventRecord(event: RawEvent, stream: RawStream);
        [unsafe] record_event_with_flags = cuEventRecordWithFlags(event: RawEvent, stream: RawStream, flags: u32);
        [unsafe] query_event = cuEventQuery(event: RawEvent);
        [unsafe] synchronize_event = cuEventSynchronize(event: RawEvent);
        [unsafe] elapsed_milliseconds = cuEventElapsedTime(; time: f32; start: RawEvent, end: RawEvent);

        [unsafe] begin_capture = cuStreamBeginCapture_v2(stream: RawStream, mode: CaptureMode);
        [unsafe] end_capture = cuStreamEndCapture(stream: RawStream; graph: RawGraph);
        [unsafe] destroy_graph = cuGraphDestroy(graph: RawGraph);
        [unsafe] list_nodes = cuGraphGetNodes(graph: RawGraph, nodes: *mut RawNode, count: *mut usize);
        [unsafe] node_type = cuGraphNodeGetType(node: RawNode; kind: i32);
        [unsafe] copy_of_node = cuGraphMemcpyNodeGetParams(node: RawNode; copy: Copy3d);
        [unsafe] instantiate = cuGraphInstantiateWithFlags(; executable: RawExecutable; graph: RawGraph, flags: u64);
        [unsafe] update_executable = cuGraphExecUpdate_v2(executable: RawExecutable, graph: RawGraph; outcome: [u64; 3]) since 12000;
        [unsafe] replay = cuGraphLaunch(executable: RawExecutable, stream: RawStream);
        [unsafe] destroy_executable = cuGraphExecDestroy(executable: RawExecutable);

        [unsafe] load_module_with_options = cuModuleLoadDataEx(; module: RawModule; image: *const u8, count: u32, options: *mut i32, values: *mut *mut c_void);
        [unsafe] unload_module = cuModuleUnload(module: RawModule);
        [unsafe] function = cuModuleGetFunction(; function: RawFunction; module: RawModule, name: *const c_char);
        [unsafe] parameter_info = cuFuncGetParamInfo(function: RawFunction, index: usize, offset: *mut usize; size: usize) since 12040;
        [unsafe] variable = cuModuleGetGlobal_v2(; address: DevicePtr; bytes: *mut usize, module: RawModule, name: *const c_char);
        [unsafe] function_attribute = cuFuncGetAttribute(; value: i32; attribute: super::FunctionAttribute, function: RawFunction);
        [unsafe] set_function_attribute = cuFuncSetAttribute(function: RawFunction, attribute: super::FunctionAttribute, value: i32);
        [unsafe] resident_blocks = cuOccupancyMaxActiveBlocksPerMultiprocessor(; blocks: i32; function: RawFunction, threads: i32, shared_bytes: usize);
        [unsafe] best_block = cuOccupancyMaxPotentialBlockSize(
            blocks: *mut i32; threads: i32; function: RawFunction, shared_for_block: *const c_void, shared_bytes: usize, most_threads: i32
        );
        [unsafe] launch_cooperative = cuLaunchCooperativeKernel(
            function: RawFunction, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
            shared_bytes: u32, stream: RawStream, args: *mut *const u8
        );
        [unsafe] launch = cuLaunchKernel(
            function: RawFunction, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
            shared_bytes: u32, stream: RawStream, args: *mut *const u8, extra: *mut *mut c_void
        );
    }
}
