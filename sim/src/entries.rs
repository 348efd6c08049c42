//! The list of entry points, and their lookup by name.

use crate::api::*;
use crate::ffi::*;
use std::ffi::c_void;

/// Calls `$consumer!` with every entry point: its symbol, its arguments and its implementation.
#[doc(hidden)]
#[macro_export]
macro_rules! with_entry_points {
    ($consumer:ident) => {
        $consumer! {
            cuInit(flags: u32) = device::init;
            cuDriverGetVersion(out: Ptr<i32>) = device::driver_version;
            cuGetErrorName(code: i32, out: Ptr<Opaque>) = device::error_name;
            cuGetErrorString(code: i32, out: Ptr<Opaque>) = device::error_name;
            cuGetProcAddress(name: Ptr<std::ffi::c_char>, out: Ptr<Opaque>, version: i32, flags: u64) = lookup::proc_address;
            cuGetProcAddress_v2(name: Ptr<std::ffi::c_char>, out: Ptr<Opaque>, version: i32, flags: u64, status: Ptr<i32>) = lookup::proc_address_v2;
            cuDeviceGetCount(out: Ptr<i32>) = device::count;
            cuDeviceGet(out: Ptr<i32>, ordinal: i32) = device::get;
            cuDeviceGetName(out: Ptr<std::ffi::c_char>, capacity: i32, device: i32) = device::name;
            cuDeviceGetUuid_v2(out: Ptr<[u8; 16]>, device: i32) = device::uuid;
            cuDeviceTotalMem_v2(out: Ptr<usize>, device: i32) = device::total_memory;
            cuDeviceGetAttribute(out: Ptr<i32>, attribute: i32, device: i32) = device::attribute;
            cuDeviceCanAccessPeer(out: Ptr<i32>, device: i32, peer: i32) = device::can_access_peer;
            cuDevicePrimaryCtxRetain(out: Ptr<ContextHandle>, device: i32) = context::retain;
            cuDevicePrimaryCtxRelease_v2(device: i32) = context::release;
            cuDevicePrimaryCtxReset_v2(device: i32) = context::reset;
            cuDevicePrimaryCtxSetFlags_v2(device: i32, flags: u32) = context::set_primary_flags;
            cuDevicePrimaryCtxGetState(device: i32, flags: Ptr<u32>, active: Ptr<i32>) = context::primary_state;
            cuCtxCreate_v2(out: Ptr<ContextHandle>, flags: u32, device: i32) = context::create;
            cuCtxCreate_v3(out: Ptr<ContextHandle>, affinities: Ptr<u8>, count: i32, flags: u32, device: i32) = context::create_v3;
            cuCtxCreate_v4(out: Ptr<ContextHandle>, params: Ptr<[usize; 3]>, flags: u32, device: i32) = context::create_v4;
            cuCtxDestroy_v2(context: ContextHandle) = context::destroy;
            cuCtxPushCurrent_v2(context: ContextHandle) = context::push;
            cuCtxPopCurrent_v2(out: Ptr<ContextHandle>) = context::pop;
            cuCtxSetCurrent(context: ContextHandle) = context::set_current;
            cuCtxGetCurrent(out: Ptr<ContextHandle>) = context::current;
            cuCtxGetId(context: ContextHandle, out: Ptr<u64>) = context::id;
            cuCtxGetDevice(out: Ptr<i32>) = context::device;
            cuCtxSynchronize() = context::synchronize;
            cuCtxEnablePeerAccess(peer: ContextHandle, flags: u32) = context::enable_peer_access;
            cuCtxGetStreamPriorityRange(least: Ptr<i32>, greatest: Ptr<i32>) = stream::priority_range;
            cuMemGetInfo_v2(free: Ptr<usize>, total: Ptr<usize>) = alloc::info;
            cuMemAlloc_v2(out: Ptr<Address>, bytes: usize) = alloc::plain;
            cuMemAllocAsync(out: Ptr<Address>, bytes: usize, stream: StreamHandle) = alloc::pooled;
            cuMemFree_v2(address: Address) = alloc::free;
            cuMemFreeAsync(address: Address, stream: StreamHandle) = alloc::free_async;
            cuMemPoolCreate(out: Ptr<PoolHandle>, properties: Ptr<[i32; 4]>) = pool::create;
            cuMemPoolDestroy(pool: PoolHandle) = pool::destroy;
            cuMemPoolSetAccess(pool: PoolHandle, grants: Ptr<[i32; 3]>, count: usize) = pool::set_access;
            cuMemPoolSetAttribute(pool: PoolHandle, attribute: i32, value: Ptr<u64>) = pool::set_attribute;
            cuMemPoolTrimTo(pool: PoolHandle, keep: usize) = pool::trim;
            cuMemAllocFromPoolAsync(out: Ptr<Address>, bytes: usize, pool: PoolHandle, stream: StreamHandle) = pool::allocate;
            cuPointerGetAttribute(out: Ptr<ContextHandle>, attribute: i32, address: Address) = alloc::pointer_attribute;
            cuMemHostAlloc(out: Ptr<usize>, bytes: usize, flags: u32) = alloc::host;
            cuMemAllocHost_v2(out: Ptr<usize>, bytes: usize) = alloc::host_without_flags;
            cuMemFreeHost(start: Ptr<u8>) = alloc::free_host;
            cuMemHostRegister_v2(start: Ptr<u8>, bytes: usize, flags: u32) = alloc::register;
            cuMemHostUnregister(start: Ptr<u8>) = alloc::unregister;
            cuMemcpyHtoD_v2(to: Address, from: Ptr<u8>, bytes: usize) = copy::upload;
            cuMemcpyHtoDAsync_v2(to: Address, from: Ptr<u8>, bytes: usize, stream: StreamHandle) = copy::upload_async;
            cuMemcpyDtoH_v2(to: Ptr<u8>, from: Address, bytes: usize) = copy::download;
            cuMemcpyDtoHAsync_v2(to: Ptr<u8>, from: Address, bytes: usize, stream: StreamHandle) = copy::download_async;
            cuMemcpyDtoD_v2(to: Address, from: Address, bytes: usize) = copy::within;
            cuMemcpyDtoDAsync_v2(to: Address, from: Address, bytes: usize, stream: StreamHandle) = copy::within_async;
            cuMemcpyPeer(to: Address, to_context: ContextHandle, from: Address, from_context: ContextHandle, bytes: usize) = copy::peer;
            cuMemcpyPeerAsync(to: Address, to_context: ContextHandle, from: Address, from_context: ContextHandle, bytes: usize, stream: StreamHandle) = copy::peer_async;
            cuMemsetD8_v2(to: Address, value: u8, count: usize) = copy::fill;
            cuMemsetD16_v2(to: Address, value: u16, count: usize) = copy::fill;
            cuMemsetD32_v2(to: Address, value: u32, count: usize) = copy::fill;
            cuMemsetD8Async(to: Address, value: u8, count: usize, stream: StreamHandle) = copy::fill_async;
            cuMemsetD16Async(to: Address, value: u16, count: usize, stream: StreamHandle) = copy::fill_async;
            cuMemsetD32Async(to: Address, value: u32, count: usize, stream: StreamHandle) = copy::fill_async;
            cuStreamCreate(out: Ptr<StreamHandle>, flags: u32) = stream::create;
            cuStreamCreateWithPriority(out: Ptr<StreamHandle>, flags: u32, priority: i32) = stream::create_with_priority;
            cuStreamDestroy_v2(stream: StreamHandle) = stream::destroy;
            cuStreamGetCtx(stream: StreamHandle, out: Ptr<ContextHandle>) = stream::context;
            cuStreamGetFlags(stream: StreamHandle, out: Ptr<u32>) = stream::flags;
            cuStreamGetPriority(stream: StreamHandle, out: Ptr<i32>) = stream::priority;
            cuStreamQuery(stream: StreamHandle) = stream::query;
            cuStreamSynchronize(stream: StreamHandle) = stream::synchronize;
            cuStreamAddCallback(stream: StreamHandle, callback: StreamCallback, data: UserData, flags: u32) = stream::add_callback;
            cuLaunchHostFunc(stream: StreamHandle, function: HostFn, data: UserData) = stream::launch_host_function;
            cuStreamWaitEvent(stream: StreamHandle, event: EventHandle, flags: u32) = event::wait;
            cuEventCreate(out: Ptr<EventHandle>, flags: u32) = event::create;
            cuEventDestroy_v2(event: EventHandle) = event::destroy;
            cuEventRecord(event: EventHandle, stream: StreamHandle) = event::record;
            cuEventQuery(event: EventHandle) = event::query;
            cuEventSynchronize(event: EventHandle) = event::synchronize;
            cuEventElapsedTime(out: Ptr<f32>, start: EventHandle, end: EventHandle) = event::elapsed;
            cuEventElapsedTime_v2(out: Ptr<f32>, start: EventHandle, end: EventHandle) = event::elapsed;
            cuThreadExchangeStreamCaptureMode(mode: Ptr<i32>) = capture::exchange_mode;
            cuStreamIsCapturing(stream: StreamHandle, out: Ptr<i32>) = capture::status;
            cuStreamBeginCapture_v2(stream: StreamHandle, mode: i32) = capture::begin;
            cuStreamEndCapture(stream: StreamHandle, out: Ptr<GraphHandle>) = capture::end;
            cuGraphInstantiateWithFlags(out: Ptr<GraphHandle>, graph: GraphHandle, flags: u64) = capture::instantiate;
            cuGraphLaunch(graph: GraphHandle, stream: StreamHandle) = capture::replay;
            cuGraphDestroy(graph: GraphHandle) = capture::destroy;
            cuGraphExecDestroy(graph: GraphHandle) = capture::destroy;
            cuModuleLoad(out: Ptr<ModuleHandle>, path: Ptr<std::ffi::c_char>) = module::load_file;
            cuModuleLoadData(out: Ptr<ModuleHandle>, image: Ptr<std::ffi::c_char>) = module::load;
            cuModuleLoadDataEx(out: Ptr<ModuleHandle>, image: Ptr<std::ffi::c_char>, count: u32, options: Ptr<i32>, values: Ptr<Ptr<std::ffi::c_char>>) = module::load_with_options;
            cuModuleUnload(module: ModuleHandle) = module::unload;
            cuModuleGetFunction(out: Ptr<FunctionHandle>, module: ModuleHandle, name: Ptr<std::ffi::c_char>) = module::function;
            cuFuncGetParamInfo(function: FunctionHandle, index: usize, offset: Ptr<usize>, size: Ptr<usize>) = module::parameter;
            cuLaunchKernel(function: FunctionHandle, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32, shared: u32, stream: StreamHandle, args: Ptr<Ptr<u8>>, extra: Ptr<usize>) = module::launch;
        }
    };
}

macro_rules! define {
    ($($name:ident($($arg:ident: $type:ty),*) = $body:path;)*) => {
        /// The symbols that the simulator implements.
        pub const ENTRY_POINTS: &[&str] = &[$(stringify!($name)),*];

        /// The address of a driver function, by its symbol in `libcuda`, such as `cuMemAlloc_v2`.
        ///
        /// It has the signature and the requirements that `cuda.h` gives it. The answer is `None`
        /// for a function that is not simulated, or is newer than the simulated driver's version.
        pub fn symbol(name: &str) -> Option<*const c_void> {
            if !lookup::is_in_this_version(name) {
                return None;
            }
            match name {
                $(stringify!($name) => {
                    unsafe extern "C" fn entry($($arg: $type),*) -> i32 {
                        crate::call::dispatch(stringify!($name), |call| $body(call $(, $arg)*))
                    }
                    Some(entry as *const c_void)
                })*
                _ => None,
            }
        }
    };
}

with_entry_points!(define);
