//! The driver's functions, as another library would call them: in whichever driver the test runs on.
//!
//! The signatures are written from `cuda.h`, and on purpose not shared with cuscope or the simulator.

#![allow(non_snake_case, clippy::too_many_arguments)]

use std::ffi::{c_char, c_void};
use std::sync::LazyLock;

/// Any of the driver's opaque pointers.
pub type Handle = usize;
pub type Address = u64;

/// `CUmemLocation`: a type, and an id.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Location(pub i32, pub i32);

impl Location {
    pub const HOST: Self = Self(2, 0);
    pub const HOST_NODE: Self = Self(3, 0);

    pub const fn device(device: i32) -> Self {
        Self(1, device)
    }
}

/// `CUdevResource`, for multiprocessors.
#[derive(Clone, Copy, Default)]
#[repr(C, align(8))]
pub struct Resource {
    pub kind: i32,
    private: [u32; 23],
    pub count: u32,
    pub least: u32,
    pub step: u32,
    reserved: [u32; 9],
}

/// `CUDA_GRAPH_INSTANTIATE_PARAMS`.
#[derive(Default)]
#[repr(C)]
pub struct Instantiation {
    pub flags: u64,
    pub upload_stream: Handle,
    pub error_node: Handle,
    pub result: i32,
}

/// `CUgraphExecUpdateResultInfo`.
#[derive(Default)]
#[repr(C)]
pub struct UpdateResult {
    pub result: i32,
    pub error_node: Handle,
    error_from_node: Handle,
}

/// `CUmemPoolProps`.
#[repr(C)]
pub struct PoolProperties {
    pub allocation_type: i32,
    handle_types: i32,
    location: Location,
    windows_security: usize,
    pub max_bytes: usize,
    reserved: [u64; 7],
}

impl PoolProperties {
    pub fn at(location: Location) -> Self {
        Self { allocation_type: 1, handle_types: 0, location, windows_security: 0, max_bytes: 0, reserved: [0; 7] }
    }
}

/// `CUlaunchConfig`. An attribute is its id, and then the words of its value.
#[repr(C)]
pub struct LaunchConfig {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared: u32,
    pub stream: Handle,
    pub attributes: *const [u64; 9],
    pub count: u32,
}

/// If this is set, each call made through this file is listed on stdout, after `CALLED`.
pub const LIST_CALLS: &str = "LIST_DRIVER_CALLS";
pub const CALLED: &str = "called ";

pub fn note_call(symbol: &str) {
    static IS_LISTING: LazyLock<bool> = LazyLock::new(|| std::env::var_os(LIST_CALLS).is_some());
    if *IS_LISTING {
        println!("\n{CALLED}{symbol}");
    }
}

macro_rules! functions {
    ($($name:ident($($arg:ident: $type:ty),*);)*) => {$(
        pub unsafe fn $name($($arg: $type),*) -> i32 {
            note_call(stringify!($name));
            let address = cuscope::sim::driver_symbol(stringify!($name)).expect(stringify!($name));
            // SAFETY: the signature is that of `cuda.h`, and the caller vouches for the arguments.
            unsafe { std::mem::transmute::<*const c_void, unsafe extern "C" fn($($type),*) -> i32>(address)($($arg),*) }
        }
    )*};
}

/// Calls a driver function and gives its code. The test vouches for the arguments.
macro_rules! code {
    ($name:ident($($arg:expr),*)) => {{
        // SAFETY: each test passes what `cuda.h` asks for, or what the driver is known to refuse.
        #[allow(clippy::macro_metavars_in_unsafe)]
        let code = unsafe { $crate::support::cu::$name($($arg),*) };
        code
    }};
}

/// Calls a driver function that must succeed.
macro_rules! must {
    ($name:ident($($arg:expr),*)) => {
        assert_eq!($crate::support::cu::code!($name($($arg),*)), $crate::support::SUCCESS, stringify!($name))
    };
}

/// Calls a driver function that must succeed, and gives what it stored in `$out`.
macro_rules! get {
    (|$out:ident| $name:ident($($arg:expr),*)) => {{
        let mut value = Default::default();
        let $out = &raw mut value;
        $crate::support::cu::must!($name($($arg),*));
        value
    }};
}

pub(crate) use {code, get, must};

functions! {
    cuInit(flags: u32);
    cuDriverGetVersion(out: *mut i32);
    cuGetErrorName(code: i32, out: *mut *const c_char);
    cuGetErrorString(code: i32, out: *mut *const c_char);
    cuGetProcAddress(name: *const c_char, out: *mut *const c_void, version: i32, flags: u64);
    cuGetProcAddress_v2(name: *const c_char, out: *mut *const c_void, version: i32, flags: u64, status: *mut i32);
    cuDeviceGetCount(out: *mut i32);
    cuDeviceGet(out: *mut i32, ordinal: i32);
    cuDeviceGetName(out: *mut u8, capacity: i32, device: i32);
    cuDeviceGetUuid_v2(out: *mut [u8; 16], device: i32);
    cuDeviceTotalMem_v2(out: *mut usize, device: i32);
    cuDeviceGetAttribute(out: *mut i32, attribute: i32, device: i32);
    cuDeviceCanAccessPeer(out: *mut i32, device: i32, peer: i32);
    cuDeviceGetDefaultMemPool(out: *mut Handle, device: i32);
    cuMemPoolGetAttribute(pool: Handle, attribute: i32, out: *mut u64);
    cuDevicePrimaryCtxRetain(out: *mut Handle, device: i32);
    cuDevicePrimaryCtxRelease_v2(device: i32);
    cuDevicePrimaryCtxReset_v2(device: i32);
    cuDevicePrimaryCtxSetFlags_v2(device: i32, flags: u32);
    cuDevicePrimaryCtxGetState(device: i32, flags: *mut u32, active: *mut i32);
    cuCtxCreate_v2(out: *mut Handle, flags: u32, device: i32);
    cuCtxCreate_v3(out: *mut Handle, affinities: *mut c_void, count: i32, flags: u32, device: i32);
    cuCtxCreate_v4(out: *mut Handle, params: *mut c_void, flags: u32, device: i32);
    cuCtxDestroy_v2(context: Handle);
    cuCtxPushCurrent_v2(context: Handle);
    cuCtxPopCurrent_v2(out: *mut Handle);
    cuCtxSetCurrent(context: Handle);
    cuCtxGetCurrent(out: *mut Handle);
    cuCtxGetId(context: Handle, out: *mut u64);
    cuCtxGetDevice(out: *mut i32);
    cuCtxSynchronize();
    cuCtxEnablePeerAccess(peer: Handle, flags: u32);
    cuCtxGetStreamPriorityRange(least: *mut i32, greatest: *mut i32);
    cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    cuMemAlloc_v2(out: *mut Address, bytes: usize);
    cuMemAllocAsync(out: *mut Address, bytes: usize, stream: Handle);
    cuMemFree_v2(address: Address);
    cuMemFreeAsync(address: Address, stream: Handle);
    cuMemPoolCreate(out: *mut Handle, properties: *const PoolProperties);
    cuMemPoolDestroy(pool: Handle);
    cuMemPoolSetAccess(pool: Handle, grants: *const [i32; 3], count: usize);
    cuMemPoolSetAttribute(pool: Handle, attribute: i32, value: *const u64);
    cuMemPoolTrimTo(pool: Handle, keep: usize);
    cuMemAllocFromPoolAsync(out: *mut Address, bytes: usize, pool: Handle, stream: Handle);
    cuPointerGetAttribute(out: *mut Handle, attribute: i32, address: Address);
    cuMemHostAlloc(out: *mut *mut u8, bytes: usize, flags: u32);
    cuMemAllocHost_v2(out: *mut *mut u8, bytes: usize);
    cuMemFreeHost(start: *mut u8);
    cuMemHostRegister_v2(start: *mut u8, bytes: usize, flags: u32);
    cuMemHostUnregister(start: *mut u8);
    cuMemcpyHtoD_v2(to: Address, from: *const u8, bytes: usize);
    cuMemcpyHtoDAsync_v2(to: Address, from: *const u8, bytes: usize, stream: Handle);
    cuMemcpyDtoH_v2(to: *mut u8, from: Address, bytes: usize);
    cuMemcpyDtoHAsync_v2(to: *mut u8, from: Address, bytes: usize, stream: Handle);
    cuMemcpyDtoD_v2(to: Address, from: Address, bytes: usize);
    cuMemcpyDtoDAsync_v2(to: Address, from: Address, bytes: usize, stream: Handle);
    cuMemcpyPeer(to: Address, to_context: Handle, from: Address, from_context: Handle, bytes: usize);
    cuMemcpyPeerAsync(to: Address, to_context: Handle, from: Address, from_context: Handle, bytes: usize, stream: Handle);
    cuMemsetD8_v2(to: Address, value: u8, count: usize);
    cuMemsetD16_v2(to: Address, value: u16, count: usize);
    cuMemsetD32_v2(to: Address, value: u32, count: usize);
    cuMemsetD8Async(to: Address, value: u8, count: usize, stream: Handle);
    cuMemsetD16Async(to: Address, value: u16, count: usize, stream: Handle);
    cuMemsetD32Async(to: Address, value: u32, count: usize, stream: Handle);
    cuStreamCreate(out: *mut Handle, flags: u32);
    cuStreamCreateWithPriority(out: *mut Handle, flags: u32, priority: i32);
    cuStreamDestroy_v2(stream: Handle);
    cuStreamGetCtx(stream: Handle, out: *mut Handle);
    cuStreamGetFlags(stream: Handle, out: *mut u32);
    cuStreamGetPriority(stream: Handle, out: *mut i32);
    cuStreamQuery(stream: Handle);
    cuStreamSynchronize(stream: Handle);
    cuStreamAddCallback(stream: Handle, callback: Option<extern "C" fn(Handle, i32, usize)>, data: usize, flags: u32);
    cuLaunchHostFunc(stream: Handle, function: Option<extern "C" fn(usize)>, data: usize);
    cuStreamWaitEvent(stream: Handle, event: Handle, flags: u32);
    cuEventCreate(out: *mut Handle, flags: u32);
    cuEventDestroy_v2(event: Handle);
    cuEventRecord(event: Handle, stream: Handle);
    cuEventQuery(event: Handle);
    cuEventSynchronize(event: Handle);
    cuEventElapsedTime(out: *mut f32, start: Handle, end: Handle);
    cuEventElapsedTime_v2(out: *mut f32, start: Handle, end: Handle);
    cuThreadExchangeStreamCaptureMode(mode: *mut i32);
    cuStreamIsCapturing(stream: Handle, out: *mut i32);
    cuStreamBeginCapture_v2(stream: Handle, mode: i32);
    cuStreamEndCapture(stream: Handle, out: *mut Handle);
    cuGraphInstantiateWithFlags(out: *mut Handle, graph: Handle, flags: u64);
    cuGraphLaunch(graph: Handle, stream: Handle);
    cuGraphDestroy(graph: Handle);
    cuGraphExecDestroy(graph: Handle);
    cuModuleLoad(out: *mut Handle, path: *const c_char);
    cuModuleLoadData(out: *mut Handle, image: *const c_char);
    cuModuleLoadDataEx(out: *mut Handle, image: *const c_char, count: u32, options: *mut i32, values: *mut usize);
    cuModuleLoadFatBinary(out: *mut Handle, image: *const u8);
    cuModuleUnload(module: Handle);
    cuModuleGetFunction(out: *mut Handle, module: Handle, name: *const c_char);
    cuModuleGetGlobal_v2(address: *mut Address, size: *mut usize, module: Handle, name: *const c_char);
    cuFuncSetAttribute(function: Handle, attribute: i32, value: i32);
    cuLaunchCooperativeKernel(function: Handle, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32, shared: u32, stream: Handle, args: *mut *const c_void);
    cuFuncGetParamInfo(function: Handle, index: usize, offset: *mut usize, size: *mut usize);
    cuLaunchKernel(function: Handle, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32, shared: u32, stream: Handle, args: *mut *const c_void, extra: *mut *mut c_void);
    cuDeviceGetUuid(out: *mut [u8; 16], device: i32);
    cuDeviceComputeCapability(major: *mut i32, minor: *mut i32, device: i32);
    cuDeviceGetProperties(out: *mut [i32; 14], device: i32);
    cuDeviceGetPCIBusId(out: *mut [u8; 16], capacity: i32, device: i32);
    cuDeviceGetByPCIBusId(out: *mut i32, id: *const c_char);
    cuDeviceGetP2PAttribute(out: *mut i32, attribute: i32, from: i32, to: i32);
    cuStreamGetDevice(stream: Handle, out: *mut i32);
    cuStreamGetId(stream: Handle, out: *mut u64);
    cuStreamGetId_ptsz(stream: Handle, out: *mut u64);
    cuStreamQuery_ptsz(stream: Handle);
    cuMemsetD8_v2_ptds(to: Address, value: u8, count: usize);
    cuStreamBeginCapture_v2_ptsz(stream: Handle, mode: i32);
    cuDevicePrimaryCtxRelease(device: i32);
    cuDevicePrimaryCtxReset(device: i32);
    cuDevicePrimaryCtxSetFlags(device: i32, flags: u32);
    cuCtxDestroy(context: Handle);
    cuCtxPushCurrent(context: Handle);
    cuCtxPopCurrent(out: *mut Handle);
    cuStreamDestroy(stream: Handle);
    cuEventDestroy(event: Handle);
    cuCtxGetDevice_v2(out: *mut i32, context: Handle);
    cuCtxSynchronize_v2(context: Handle);
    cuCtxGetApiVersion(context: Handle, out: *mut u32);
    cuCtxDisablePeerAccess(peer: Handle);
    cuCtxRecordEvent(context: Handle, event: Handle);
    cuCtxWaitEvent(context: Handle, event: Handle);
    cuCtxGetFlags(out: *mut u32);
    cuCtxSetFlags(flags: u32);
    cuCtxGetLimit(out: *mut usize, limit: i32);
    cuCtxSetLimit(limit: i32, value: usize);
    cuCtxGetCacheConfig(out: *mut i32);
    cuCtxSetCacheConfig(preference: i32);
    cuCtxGetSharedMemConfig(out: *mut i32);
    cuCtxSetSharedMemConfig(size: i32);
    cuCtxResetPersistingL2Cache();
    cuProfilerStart();
    cuProfilerStop();
    cuDeviceGetDevResource(device: i32, out: *mut Resource, kind: i32);
    cuCtxGetDevResource(context: Handle, out: *mut Resource, kind: i32);
    cuGreenCtxGetDevResource(green: Handle, out: *mut Resource, kind: i32);
    cuDevSmResourceSplitByCount(groups: *mut Resource, count: *mut u32, whole: *const Resource, remainder: *mut Resource, flags: u32, at_least: u32);
    cuDevResourceGenerateDesc(out: *mut Handle, resources: *const Resource, count: u32);
    cuGreenCtxCreate(out: *mut Handle, descriptor: Handle, device: i32, flags: u32);
    cuGreenCtxDestroy(green: Handle);
    cuCtxFromGreenCtx(out: *mut Handle, green: Handle);
    cuGreenCtxGetId(green: Handle, out: *mut u64);
    cuGreenCtxStreamCreate(out: *mut Handle, green: Handle, flags: u32, priority: i32);
    cuStreamGetGreenCtx(stream: Handle, out: *mut Handle);
    cuGreenCtxRecordEvent(green: Handle, event: Handle);
    cuGreenCtxWaitEvent(green: Handle, event: Handle);
    cuStreamGetCtx_v2(stream: Handle, out: *mut Handle, green: *mut Handle);
    cuMemsetD2D8_v2(to: Address, pitch: usize, value: u8, width: usize, height: usize);
    cuMemsetD2D8Async(to: Address, pitch: usize, value: u8, width: usize, height: usize, stream: Handle);
    cuMemsetD2D16_v2(to: Address, pitch: usize, value: u16, width: usize, height: usize);
    cuMemsetD2D16Async(to: Address, pitch: usize, value: u16, width: usize, height: usize, stream: Handle);
    cuMemsetD2D32_v2(to: Address, pitch: usize, value: u32, width: usize, height: usize);
    cuMemsetD2D32Async(to: Address, pitch: usize, value: u32, width: usize, height: usize, stream: Handle);
    cuMemcpy(to: Address, from: Address, bytes: usize);
    cuMemcpyAsync(to: Address, from: Address, bytes: usize, stream: Handle);
    cuMemcpy2D_v2(rectangle: *const [u64; 16]);
    cuMemcpy2DUnaligned_v2(rectangle: *const [u64; 16]);
    cuMemcpy2DAsync_v2(rectangle: *const [u64; 16], stream: Handle);
    cuGetExportTable(out: *mut *const c_void, id: *const [u8; 16]);
    cuMemHostRegister(start: *mut u8, bytes: usize, flags: u32);
    cuMemAllocPitch_v2(out: *mut Address, pitch: *mut usize, width: usize, height: usize, element_size: u32);
    cuPointerGetAttributes(count: u32, attributes: *const i32, outs: *const *mut u64, address: Address);
    cuPointerSetAttribute(value: *const u32, attribute: i32, address: Address);
    cuMemGetAddressRange_v2(start: *mut Address, len: *mut usize, address: Address);
    cuMemHostGetDevicePointer_v2(out: *mut Address, address: *mut u8, flags: u32);
    cuMemHostGetFlags(out: *mut u32, address: *mut u8);
    cuMemAllocManaged(out: *mut Address, bytes: usize, flags: u32);
    cuStreamAttachMemAsync(stream: Handle, address: Address, len: usize, flags: u32);
    cuMemPrefetchAsync(address: Address, len: usize, device: i32, stream: Handle);
    cuMemPrefetchAsync_v2(address: Address, len: usize, to: Location, flags: u32, stream: Handle);
    cuMemAdvise(address: Address, len: usize, advice: i32, device: i32);
    cuMemAdvise_v2(address: Address, len: usize, advice: i32, location: Location);
    cuMemRangeGetAttribute(out: *mut i32, out_bytes: usize, attribute: i32, address: Address, len: usize);
    cuMemRangeGetAttributes(outs: *const *mut i32, sizes: *const usize, attributes: *const i32, count: usize, address: Address, len: usize);
    cuMemPoolGetAccess(out: *mut u32, pool: Handle, location: *const Location);
    cuDeviceGetMemPool(out: *mut Handle, device: i32);
    cuDeviceSetMemPool(device: i32, pool: Handle);
    cuMemGetDefaultMemPool(out: *mut Handle, location: *const Location, allocation_type: i32);
    cuMemGetMemPool(out: *mut Handle, location: *const Location, allocation_type: i32);
    cuMemSetMemPool(location: *const Location, allocation_type: i32, pool: Handle);
    cuModuleGetLoadingMode(out: *mut i32);
    cuModuleGetFunctionCount(out: *mut u32, module: Handle);
    cuModuleEnumerateFunctions(out: *mut Handle, capacity: u32, module: Handle);
    cuFuncGetAttribute(out: *mut i32, attribute: i32, function: Handle);
    cuFuncSetCacheConfig(function: Handle, preference: i32);
    cuFuncSetSharedMemConfig(function: Handle, size: i32);
    cuFuncGetName(out: *mut *const c_char, function: Handle);
    cuFuncGetModule(out: *mut Handle, function: Handle);
    cuFuncIsLoaded(out: *mut i32, function: Handle);
    cuFuncLoad(function: Handle);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(out: *mut i32, function: Handle, threads: i32, shared: usize);
    cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(out: *mut i32, function: Handle, threads: i32, shared: usize, flags: u32);
    cuOccupancyMaxPotentialBlockSize(grid: *mut i32, block: *mut i32, function: Handle, shared_for_block: Option<extern "C" fn(i32) -> usize>, shared: usize, limit: i32);
    cuOccupancyMaxPotentialBlockSizeWithFlags(grid: *mut i32, block: *mut i32, function: Handle, shared_for_block: Option<extern "C" fn(i32) -> usize>, shared: usize, limit: i32, flags: u32);
    cuOccupancyAvailableDynamicSMemPerBlock(out: *mut usize, function: Handle, blocks: i32, threads: i32);
    cuLibraryLoadData(out: *mut Handle, image: *const c_char, options: *mut i32, values: *mut usize, count: u32, library_options: *mut i32, library_values: *mut usize, library_count: u32);
    cuLibraryLoadFromFile(out: *mut Handle, path: *const c_char, options: *mut i32, values: *mut usize, count: u32, library_options: *mut i32, library_values: *mut usize, library_count: u32);
    cuLibraryUnload(library: Handle);
    cuLibraryGetKernel(out: *mut Handle, library: Handle, name: *const c_char);
    cuLibraryGetKernelCount(out: *mut u32, library: Handle);
    cuLibraryEnumerateKernels(out: *mut Handle, capacity: u32, library: Handle);
    cuLibraryGetModule(out: *mut Handle, library: Handle);
    cuLibraryGetGlobal(address: *mut Address, size: *mut usize, library: Handle, name: *const c_char);
    cuLibraryGetManaged(address: *mut Address, size: *mut usize, library: Handle, name: *const c_char);
    cuLibraryGetUnifiedFunction(out: *mut usize, library: Handle, name: *const c_char);
    cuKernelGetFunction(out: *mut Handle, kernel: Handle);
    cuKernelGetLibrary(out: *mut Handle, kernel: Handle);
    cuKernelGetName(out: *mut *const c_char, kernel: Handle);
    cuKernelGetAttribute(out: *mut i32, attribute: i32, kernel: Handle, device: i32);
    cuKernelSetAttribute(attribute: i32, value: i32, kernel: Handle, device: i32);
    cuKernelSetCacheConfig(kernel: Handle, preference: i32, device: i32);
    cuKernelGetParamInfo(kernel: Handle, index: usize, offset: *mut usize, size: *mut usize);
    cuLaunchKernelEx(config: *const LaunchConfig, function: Handle, args: *mut *const c_void, extra: *mut usize);
    cuStreamBeginCapture(stream: Handle);
    cuStreamGetCaptureInfo(stream: Handle, status: *mut i32, id: *mut u64);
    cuStreamGetCaptureInfo_v2(stream: Handle, status: *mut i32, id: *mut u64, graph: *mut Handle, nodes: *mut *const Handle, count: *mut usize);
    cuStreamGetCaptureInfo_v3(stream: Handle, status: *mut i32, id: *mut u64, graph: *mut Handle, nodes: *mut *const Handle, edges: *mut *const u64, count: *mut usize);
    cuStreamUpdateCaptureDependencies(stream: Handle, nodes: *const Handle, count: usize, flags: u32);
    cuStreamUpdateCaptureDependencies_v2(stream: Handle, nodes: *const Handle, edges: *const u64, count: usize, flags: u32);
    cuEventRecordWithFlags(event: Handle, stream: Handle, flags: u32);
    cuGraphGetNodes(graph: Handle, out: *mut Handle, count: *mut usize);
    cuGraphGetEdges(graph: Handle, from: *mut Handle, to: *mut Handle, count: *mut usize);
    cuGraphGetEdges_v2(graph: Handle, from: *mut Handle, to: *mut Handle, data: *mut u64, count: *mut usize);
    cuGraphNodeGetType(node: Handle, out: *mut i32);
    cuGraphInstantiate(out: *mut Handle, graph: Handle, error_node: *mut Handle, log: *mut c_char, log_len: usize);
    cuGraphInstantiate_v2(out: *mut Handle, graph: Handle, error_node: *mut Handle, log: *mut c_char, log_len: usize);
    cuGraphInstantiateWithParams(out: *mut Handle, graph: Handle, parameters: *mut Instantiation);
    cuGraphExecGetFlags(executable: Handle, out: *mut u64);
    cuGraphExecUpdate(executable: Handle, graph: Handle, error_node: *mut Handle, result: *mut i32);
    cuGraphExecUpdate_v2(executable: Handle, graph: Handle, out: *mut UpdateResult);
    cuGraphUpload(executable: Handle, stream: Handle);
    cuDeviceGetGraphMemAttribute(device: i32, attribute: i32, out: *mut u64);
    cuDeviceSetGraphMemAttribute(device: i32, attribute: i32, value: *const u64);
    cuDeviceGraphMemTrim(device: i32);
    cuUserObjectCreate(out: *mut Handle, data: usize, destructor: Option<extern "C" fn(usize)>, count: u32, flags: u32);
    cuUserObjectRetain(object: Handle, count: u32);
    cuUserObjectRelease(object: Handle, count: u32);
    cuGraphRetainUserObject(graph: Handle, object: Handle, count: u32, flags: u32);
    cuGraphReleaseUserObject(graph: Handle, object: Handle, count: u32);
    cuCtxAttach(out: *mut Handle, flags: u32);
    cuCtxDetach(context: Handle);
    cuGraphMemcpyNodeGetParams(node: Handle, out: *mut [u64; 25]);
}
