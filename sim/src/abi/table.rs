//! Every function of `cuda.h` 13.0. The simulator's entry points, `cuGetProcAddress`, and the shared
//! library's exports and stubs are all made from this table.

/// Calls `$consumer!` with the table.
///
/// A function has one or more forms, oldest first. Each has a symbol and the version that brought it, as
/// `cudaTypedefs.h` gives them. Then comes its variant for the per-thread default stream, if it has one.
/// A form that is simulated ends with its arguments and its implementation.
#[doc(hidden)]
#[macro_export]
macro_rules! with_entry_points {
    ($consumer:ident) => {
        $consumer! {
            cuGetProcAddress {
                cuGetProcAddress 11030 (name: Ptr<c_char>, out: Ptr<Opaque>, version: i32, flags: u64) = lookup::proc_address;
                cuGetProcAddress_v2 12000, per_thread cuGetProcAddress_v2_ptsz 12000 (name: Ptr<c_char>, out: Ptr<Opaque>, version: i32, flags: u64, status: Ptr<i32>) = lookup::proc_address_v2;
            }
            cuGetExportTable { cuGetExportTable 3000 (out: Ptr<Opaque>, id: Ptr<[u8; 16]>) = lookup::export_table; }

            cuInit { cuInit 2000 (flags: u32) = devices::init; }
            cuDriverGetVersion { cuDriverGetVersion 2020 (out: Ptr<i32>) = devices::driver_version; }
            cuGetErrorName { cuGetErrorName 6000 (code: i32, out: Ptr<Opaque>) = devices::error_name; }
            cuGetErrorString { cuGetErrorString 6000 (code: i32, out: Ptr<Opaque>) = devices::error_name; }
            cuDeviceGetCount { cuDeviceGetCount 2000 (out: Ptr<i32>) = devices::count; }
            cuDeviceGet { cuDeviceGet 2000 (out: Ptr<i32>, ordinal: i32) = devices::get; }
            cuDeviceGetName { cuDeviceGetName 2000 (out: Ptr<c_char>, capacity: i32, device: i32) = devices::name; }
            cuDeviceGetUuid {
                cuDeviceGetUuid 9020 (out: Ptr<[u8; 16]>, device: i32) = devices::uuid;
                cuDeviceGetUuid_v2 11040 (out: Ptr<[u8; 16]>, device: i32) = devices::uuid;
            }
            cuDeviceTotalMem {
                cuDeviceTotalMem 2000;
                cuDeviceTotalMem_v2 3020 (out: Ptr<usize>, device: i32) = devices::total_memory;
            }
            cuDeviceGetAttribute { cuDeviceGetAttribute 2000 (out: Ptr<i32>, attribute: i32, device: i32) = devices::attribute; }
            cuDeviceCanAccessPeer { cuDeviceCanAccessPeer 4000 (out: Ptr<i32>, device: i32, peer: i32) = devices::can_access_peer; }
            cuDeviceComputeCapability { cuDeviceComputeCapability 2000 (major: Ptr<i32>, minor: Ptr<i32>, device: i32) = devices::compute_capability; }
            cuDeviceGetByPCIBusId { cuDeviceGetByPCIBusId 4010 (out: Ptr<i32>, id: Ptr<c_char>) = devices::by_pci_bus_id; }
            cuDeviceGetP2PAttribute { cuDeviceGetP2PAttribute 8000 (out: Ptr<i32>, attribute: i32, from: i32, to: i32) = devices::peer_attribute; }
            cuDeviceGetPCIBusId { cuDeviceGetPCIBusId 4010 (out: Ptr<c_char>, capacity: i32, device: i32) = devices::pci_bus_id; }
            cuDeviceGetProperties { cuDeviceGetProperties 2000 (out: Ptr<[i32; 14]>, device: i32) = devices::properties; }

            cuDevicePrimaryCtxRetain { cuDevicePrimaryCtxRetain 7000 (out: Ptr<ContextHandle>, device: i32) = contexts::retain; }
            cuDevicePrimaryCtxRelease {
                cuDevicePrimaryCtxRelease 7000 (device: i32) = contexts::release;
                cuDevicePrimaryCtxRelease_v2 11000 (device: i32) = contexts::release;
            }
            cuDevicePrimaryCtxReset {
                cuDevicePrimaryCtxReset 7000 (device: i32) = contexts::reset;
                cuDevicePrimaryCtxReset_v2 11000 (device: i32) = contexts::reset;
            }
            cuDevicePrimaryCtxSetFlags {
                cuDevicePrimaryCtxSetFlags 7000 (device: i32, flags: u32) = contexts::set_primary_flags;
                cuDevicePrimaryCtxSetFlags_v2 11000 (device: i32, flags: u32) = contexts::set_primary_flags;
            }
            cuDevicePrimaryCtxGetState { cuDevicePrimaryCtxGetState 7000 (device: i32, flags: Ptr<u32>, active: Ptr<i32>) = contexts::primary_state; }
            cuCtxCreate {
                cuCtxCreate 2000;
                cuCtxCreate_v2 3020 (out: Ptr<ContextHandle>, flags: u32, device: i32) = contexts::create;
                cuCtxCreate_v3 11040 (out: Ptr<ContextHandle>, affinities: Ptr<u8>, count: i32, flags: u32, device: i32) = contexts::create_v3;
                cuCtxCreate_v4 12050 (out: Ptr<ContextHandle>, params: Ptr<[usize; 3]>, flags: u32, device: i32) = contexts::create_v4;
            }
            cuCtxDestroy {
                cuCtxDestroy 2000 (context: ContextHandle) = contexts::destroy;
                cuCtxDestroy_v2 4000 (context: ContextHandle) = contexts::destroy;
            }
            cuCtxPushCurrent {
                cuCtxPushCurrent 2000 (context: ContextHandle) = contexts::push;
                cuCtxPushCurrent_v2 4000 (context: ContextHandle) = contexts::push;
            }
            cuCtxPopCurrent {
                cuCtxPopCurrent 2000 (out: Ptr<ContextHandle>) = contexts::pop;
                cuCtxPopCurrent_v2 4000 (out: Ptr<ContextHandle>) = contexts::pop;
            }
            cuCtxSetCurrent { cuCtxSetCurrent 4000 (context: ContextHandle) = contexts::set_current; }
            cuCtxGetCurrent { cuCtxGetCurrent 4000 (out: Ptr<ContextHandle>) = contexts::current; }
            cuCtxGetId { cuCtxGetId 12000 (context: ContextHandle, out: Ptr<u64>) = contexts::id; }
            cuCtxGetDevice {
                cuCtxGetDevice 2000 (out: Ptr<i32>) = contexts::device;
                cuCtxGetDevice_v2 13000 (out: Ptr<i32>, context: ContextHandle) = contexts::device_of;
            }
            cuCtxSynchronize {
                cuCtxSynchronize 2000 () = contexts::synchronize;
                cuCtxSynchronize_v2 13000 (context: ContextHandle) = contexts::synchronize_given;
            }
            cuCtxEnablePeerAccess { cuCtxEnablePeerAccess 4000 (peer: ContextHandle, flags: u32) = contexts::enable_peer_access; }
            cuCtxDisablePeerAccess { cuCtxDisablePeerAccess 4000 (peer: ContextHandle) = contexts::disable_peer_access; }
            cuCtxGetApiVersion { cuCtxGetApiVersion 3020 (context: ContextHandle, out: Ptr<u32>) = contexts::api_version; }
            cuCtxRecordEvent { cuCtxRecordEvent 12050 (context: ContextHandle, event: EventHandle) = contexts::record_event; }
            cuCtxWaitEvent { cuCtxWaitEvent 12050 (context: ContextHandle, event: EventHandle) = contexts::wait_for_event; }
            cuCtxAttach { cuCtxAttach 2000 (out: Ptr<ContextHandle>, flags: u32) = contexts::attach; }
            cuCtxDetach { cuCtxDetach 2000 (context: ContextHandle) = contexts::detach; }

            cuCtxGetCacheConfig { cuCtxGetCacheConfig 3020 (out: Ptr<i32>) = settings::cache_preference; }
            cuCtxGetFlags { cuCtxGetFlags 7000 (out: Ptr<u32>) = settings::flags; }
            cuCtxGetLimit { cuCtxGetLimit 3010 (out: Ptr<usize>, limit: u32) = settings::limit; }
            cuCtxGetSharedMemConfig { cuCtxGetSharedMemConfig 4020 (out: Ptr<i32>) = settings::bank_size; }
            cuCtxResetPersistingL2Cache { cuCtxResetPersistingL2Cache 11000 () = settings::nothing_to_do; }
            cuCtxSetCacheConfig { cuCtxSetCacheConfig 3020 (preference: i32) = settings::set_cache_preference; }
            cuCtxSetFlags { cuCtxSetFlags 12010 (flags: u32) = settings::set_flags; }
            cuCtxSetLimit { cuCtxSetLimit 3010 (limit: u32, value: usize) = settings::set_limit; }
            cuCtxSetSharedMemConfig { cuCtxSetSharedMemConfig 4020 (size: i32) = settings::set_bank_size; }
            cuProfilerStart { cuProfilerStart 4000 () = settings::nothing_to_do; }
            cuProfilerStop { cuProfilerStop 4000 () = settings::nothing_to_do; }

            cuCtxFromGreenCtx { cuCtxFromGreenCtx 12040 (out: Ptr<ContextHandle>, handle: GreenHandle) = green::as_context; }
            cuCtxGetDevResource { cuCtxGetDevResource 12040 (context: ContextHandle, out: Ptr<green::Resource>, kind: i32) = green::of_context; }
            cuDevResourceGenerateDesc { cuDevResourceGenerateDesc 12040 (out: Ptr<DescriptorHandle>, resources: Ptr<green::Resource>, count: u32) = green::describe; }
            cuDevSmResourceSplitByCount { cuDevSmResourceSplitByCount 12040 (groups: Ptr<green::Resource>, count: Ptr<u32>, whole: Ptr<green::Resource>, remainder: Ptr<green::Resource>, flags: u32, at_least: u32) = green::split; }
            cuDeviceGetDevResource { cuDeviceGetDevResource 12040 (device: i32, out: Ptr<green::Resource>, kind: i32) = green::of_device; }
            cuGreenCtxCreate { cuGreenCtxCreate 12040 (out: Ptr<GreenHandle>, descriptor: DescriptorHandle, device: i32, flags: u32) = green::create; }
            cuGreenCtxDestroy { cuGreenCtxDestroy 12040 (handle: GreenHandle) = green::destroy; }
            cuGreenCtxGetDevResource { cuGreenCtxGetDevResource 12040 (handle: GreenHandle, out: Ptr<green::Resource>, kind: i32) = green::of_green; }
            cuGreenCtxGetId { cuGreenCtxGetId 12090 (handle: GreenHandle, out: Ptr<u64>) = green::id; }
            cuGreenCtxRecordEvent { cuGreenCtxRecordEvent 12040 (handle: GreenHandle, event: EventHandle) = green::record_event; }
            cuGreenCtxStreamCreate { cuGreenCtxStreamCreate 12050 (out: Ptr<StreamHandle>, handle: GreenHandle, flags: u32, priority: i32) = green::create_stream; }
            cuGreenCtxWaitEvent { cuGreenCtxWaitEvent 12040 (handle: GreenHandle, event: EventHandle) = green::wait_for_event; }
            cuStreamGetGreenCtx { cuStreamGetGreenCtx 12040 (stream: StreamHandle, out: Ptr<GreenHandle>) = green::of_stream; }

            cuCtxGetStreamPriorityRange { cuCtxGetStreamPriorityRange 5050 (least: Ptr<i32>, greatest: Ptr<i32>) = streams::priority_range; }
            cuStreamCreate { cuStreamCreate 2000 (out: Ptr<StreamHandle>, flags: u32) = streams::create; }
            cuStreamCreateWithPriority { cuStreamCreateWithPriority 5050 (out: Ptr<StreamHandle>, flags: u32, priority: i32) = streams::create_with_priority; }
            cuStreamDestroy {
                cuStreamDestroy 2000 (stream: StreamHandle) = streams::destroy;
                cuStreamDestroy_v2 4000 (stream: StreamHandle) = streams::destroy;
            }
            cuStreamGetCtx {
                cuStreamGetCtx 9020, per_thread cuStreamGetCtx_ptsz 9020 (stream: StreamHandle, out: Ptr<ContextHandle>) = streams::context;
                cuStreamGetCtx_v2 12050, per_thread cuStreamGetCtx_v2_ptsz 12050 (stream: StreamHandle, out: Ptr<ContextHandle>, green: Ptr<GreenHandle>) = streams::contexts;
            }
            cuStreamGetFlags { cuStreamGetFlags 5050, per_thread cuStreamGetFlags_ptsz 7000 (stream: StreamHandle, out: Ptr<u32>) = streams::flags; }
            cuStreamGetPriority { cuStreamGetPriority 5050, per_thread cuStreamGetPriority_ptsz 7000 (stream: StreamHandle, out: Ptr<i32>) = streams::priority; }
            cuStreamQuery { cuStreamQuery 2000, per_thread cuStreamQuery_ptsz 7000 (stream: StreamHandle) = streams::query; }
            cuStreamSynchronize { cuStreamSynchronize 2000, per_thread cuStreamSynchronize_ptsz 7000 (stream: StreamHandle) = streams::synchronize; }
            cuStreamAddCallback { cuStreamAddCallback 5000, per_thread cuStreamAddCallback_ptsz 7000 (stream: StreamHandle, callback: StreamCallback, data: UserData, flags: u32) = streams::add_callback; }
            cuLaunchHostFunc { cuLaunchHostFunc 10000, per_thread cuLaunchHostFunc_ptsz 10000 (stream: StreamHandle, function: HostFn, data: UserData) = streams::launch_host_function; }
            cuStreamGetDevice { cuStreamGetDevice 12080, per_thread cuStreamGetDevice_ptsz 12080 (stream: StreamHandle, out: Ptr<i32>) = streams::device; }
            cuStreamGetId { cuStreamGetId 12000, per_thread cuStreamGetId_ptsz 12000 (stream: StreamHandle, out: Ptr<u64>) = streams::id; }

            cuStreamWaitEvent { cuStreamWaitEvent 3020, per_thread cuStreamWaitEvent_ptsz 7000 (stream: StreamHandle, event: EventHandle, flags: u32) = events::wait; }
            cuEventCreate { cuEventCreate 2000 (out: Ptr<EventHandle>, flags: u32) = events::create; }
            cuEventDestroy {
                cuEventDestroy 2000 (event: EventHandle) = events::destroy;
                cuEventDestroy_v2 4000 (event: EventHandle) = events::destroy;
            }
            cuEventRecord { cuEventRecord 2000, per_thread cuEventRecord_ptsz 7000 (event: EventHandle, stream: StreamHandle) = events::record; }
            cuEventQuery { cuEventQuery 2000 (event: EventHandle) = events::query; }
            cuEventSynchronize { cuEventSynchronize 2000 (event: EventHandle) = events::synchronize; }
            cuEventElapsedTime {
                cuEventElapsedTime 2000 (out: Ptr<f32>, start: EventHandle, end: EventHandle) = events::elapsed;
                cuEventElapsedTime_v2 12080 (out: Ptr<f32>, start: EventHandle, end: EventHandle) = events::elapsed;
            }
            cuEventRecordWithFlags { cuEventRecordWithFlags 11010, per_thread cuEventRecordWithFlags_ptsz 11010 (event: EventHandle, stream: StreamHandle, flags: u32) = events::record_with_flags; }

            cuMemGetInfo {
                cuMemGetInfo 2000;
                cuMemGetInfo_v2 3020 (free: Ptr<usize>, total: Ptr<usize>) = memory::info;
            }
            cuMemAlloc { cuMemAlloc 2000; cuMemAlloc_v2 3020 (out: Ptr<Address>, bytes: usize) = memory::allocate; }
            cuMemFree { cuMemFree 2000; cuMemFree_v2 3020 (address: Address) = memory::free; }
            cuMemHostAlloc { cuMemHostAlloc 2020 (out: Ptr<usize>, bytes: usize, flags: u32) = memory::allocate_host; }
            cuMemAllocHost {
                cuMemAllocHost 2000;
                cuMemAllocHost_v2 3020 (out: Ptr<usize>, bytes: usize) = memory::allocate_host_without_flags;
            }
            cuMemFreeHost { cuMemFreeHost 2000 (start: Ptr<u8>) = memory::free_host; }
            cuMemHostRegister {
                cuMemHostRegister 4000 (start: Ptr<u8>, bytes: usize, flags: u32) = memory::register;
                cuMemHostRegister_v2 6050 (start: Ptr<u8>, bytes: usize, flags: u32) = memory::register;
            }
            cuMemHostUnregister { cuMemHostUnregister 4000 (start: Ptr<u8>) = memory::unregister; }
            cuMemAllocPitch {
                cuMemAllocPitch 2000;
                cuMemAllocPitch_v2 3020 (out: Ptr<Address>, pitch: Ptr<usize>, width: usize, height: usize, element_size: u32) = memory::allocate_rows;
            }

            cuPointerGetAttribute { cuPointerGetAttribute 4000 (out: Ptr<u64>, attribute: i32, address: Address) = pointers::attribute; }
            cuMemGetAddressRange {
                cuMemGetAddressRange 2000;
                cuMemGetAddressRange_v2 3020 (start: Ptr<Address>, len: Ptr<usize>, address: Address) = pointers::range;
            }
            cuMemHostGetDevicePointer {
                cuMemHostGetDevicePointer 2020;
                cuMemHostGetDevicePointer_v2 3020 (out: Ptr<Address>, address: Ptr<u8>, flags: u32) = pointers::mapped_address;
            }
            cuMemHostGetFlags { cuMemHostGetFlags 2030 (out: Ptr<u32>, address: Ptr<u8>) = pointers::host_flags; }
            cuPointerGetAttributes { cuPointerGetAttributes 7000 (count: u32, attributes: Ptr<i32>, outs: Ptr<Ptr<u64>>, address: Address) = pointers::attributes; }
            cuPointerSetAttribute { cuPointerSetAttribute 6000 (value: Ptr<u32>, attribute: i32, address: Address) = pointers::set_attribute; }

            cuMemAdvise {
                cuMemAdvise 8000 (address: Address, len: usize, advice: i32, device: i32) = managed::advise_for_device;
                cuMemAdvise_v2 12020 (address: Address, len: usize, advice: i32, location: RawLocation) = managed::advise;
            }
            cuMemAllocManaged { cuMemAllocManaged 6000 (out: Ptr<Address>, bytes: usize, flags: u32) = managed::allocate; }
            cuMemPrefetchAsync {
                cuMemPrefetchAsync 8000, per_thread cuMemPrefetchAsync_ptsz 8000 (address: Address, len: usize, device: i32, stream: StreamHandle) = managed::prefetch_to_device;
                cuMemPrefetchAsync_v2 12020, per_thread cuMemPrefetchAsync_v2_ptsz 12020 (address: Address, len: usize, to: RawLocation, flags: u32, stream: StreamHandle) = managed::prefetch;
            }
            cuMemRangeGetAttribute { cuMemRangeGetAttribute 8000 (out: Ptr<i32>, out_bytes: usize, attribute: i32, address: Address, len: usize) = managed::attribute; }
            cuMemRangeGetAttributes { cuMemRangeGetAttributes 8000 (outs: Ptr<Ptr<i32>>, sizes: Ptr<usize>, attributes: Ptr<i32>, count: usize, address: Address, len: usize) = managed::attributes; }
            cuStreamAttachMemAsync { cuStreamAttachMemAsync 6000, per_thread cuStreamAttachMemAsync_ptsz 7000 (stream: StreamHandle, address: Address, len: usize, flags: u32) = managed::attach; }

            cuMemAllocAsync { cuMemAllocAsync 11020, per_thread cuMemAllocAsync_ptsz 11020 (out: Ptr<Address>, bytes: usize, stream: StreamHandle) = pools::allocate; }
            cuMemFreeAsync { cuMemFreeAsync 11020, per_thread cuMemFreeAsync_ptsz 11020 (address: Address, stream: StreamHandle) = pools::free; }
            cuMemPoolCreate { cuMemPoolCreate 11020 (out: Ptr<PoolHandle>, properties: Ptr<pools::Properties>) = pools::create; }
            cuMemPoolDestroy { cuMemPoolDestroy 11020 (pool: PoolHandle) = pools::destroy; }
            cuMemPoolSetAccess { cuMemPoolSetAccess 11020 (pool: PoolHandle, grants: Ptr<pools::Grant>, count: usize) = pools::set_access; }
            cuMemPoolSetAttribute { cuMemPoolSetAttribute 11020 (pool: PoolHandle, attribute: u32, value: Ptr<u64>) = pools::set_attribute; }
            cuMemPoolTrimTo { cuMemPoolTrimTo 11020 (pool: PoolHandle, keep: usize) = pools::trim; }
            cuMemAllocFromPoolAsync { cuMemAllocFromPoolAsync 11020, per_thread cuMemAllocFromPoolAsync_ptsz 11020 (out: Ptr<Address>, bytes: usize, pool: PoolHandle, stream: StreamHandle) = pools::allocate_from; }
            cuDeviceGetDefaultMemPool { cuDeviceGetDefaultMemPool 11020 (out: Ptr<PoolHandle>, device: i32) = pools::default_of_device; }
            cuDeviceGetMemPool { cuDeviceGetMemPool 11020 (out: Ptr<PoolHandle>, device: i32) = pools::current_of_device; }
            cuDeviceSetMemPool { cuDeviceSetMemPool 11020 (device: i32, pool: PoolHandle) = pools::set_current_of_device; }
            cuMemGetDefaultMemPool { cuMemGetDefaultMemPool 13000 (out: Ptr<PoolHandle>, location: Ptr<RawLocation>, allocation_type: i32) = pools::default_at; }
            cuMemGetMemPool { cuMemGetMemPool 13000 (out: Ptr<PoolHandle>, location: Ptr<RawLocation>, allocation_type: i32) = pools::current_at; }
            cuMemPoolGetAccess { cuMemPoolGetAccess 11020 (out: Ptr<u32>, pool: PoolHandle, location: Ptr<RawLocation>) = pools::access; }
            cuMemPoolGetAttribute { cuMemPoolGetAttribute 11020 (pool: PoolHandle, attribute: u32, out: Ptr<u64>) = pools::attribute; }
            cuMemSetMemPool { cuMemSetMemPool 13000 (location: Ptr<RawLocation>, allocation_type: i32, pool: PoolHandle) = pools::set_current_at; }

            cuMemcpyHtoD {
                cuMemcpyHtoD 2000;
                cuMemcpyHtoD_v2 3020, per_thread cuMemcpyHtoD_v2_ptds 7000 (to: Address, from: Ptr<u8>, bytes: usize) = copies::upload;
            }
            cuMemcpyHtoDAsync {
                cuMemcpyHtoDAsync 2000;
                cuMemcpyHtoDAsync_v2 3020, per_thread cuMemcpyHtoDAsync_v2_ptsz 7000 (to: Address, from: Ptr<u8>, bytes: usize, stream: StreamHandle) = copies::upload_async;
            }
            cuMemcpyDtoH {
                cuMemcpyDtoH 2000;
                cuMemcpyDtoH_v2 3020, per_thread cuMemcpyDtoH_v2_ptds 7000 (to: Ptr<u8>, from: Address, bytes: usize) = copies::download;
            }
            cuMemcpyDtoHAsync {
                cuMemcpyDtoHAsync 2000;
                cuMemcpyDtoHAsync_v2 3020, per_thread cuMemcpyDtoHAsync_v2_ptsz 7000 (to: Ptr<u8>, from: Address, bytes: usize, stream: StreamHandle) = copies::download_async;
            }
            cuMemcpyDtoD {
                cuMemcpyDtoD 2000;
                cuMemcpyDtoD_v2 3020, per_thread cuMemcpyDtoD_v2_ptds 7000 (to: Address, from: Address, bytes: usize) = copies::within;
            }
            cuMemcpyDtoDAsync {
                cuMemcpyDtoDAsync 3000;
                cuMemcpyDtoDAsync_v2 3020, per_thread cuMemcpyDtoDAsync_v2_ptsz 7000 (to: Address, from: Address, bytes: usize, stream: StreamHandle) = copies::within_async;
            }
            cuMemcpyPeer { cuMemcpyPeer 4000, per_thread cuMemcpyPeer_ptds 7000 (to: Address, to_context: ContextHandle, from: Address, from_context: ContextHandle, bytes: usize) = copies::peer; }
            cuMemcpyPeerAsync { cuMemcpyPeerAsync 4000, per_thread cuMemcpyPeerAsync_ptsz 7000 (to: Address, to_context: ContextHandle, from: Address, from_context: ContextHandle, bytes: usize, stream: StreamHandle) = copies::peer_async; }
            cuMemcpy { cuMemcpy 4000, per_thread cuMemcpy_ptds 7000 (to: Address, from: Address, bytes: usize) = copies::any; }
            cuMemcpy2D {
                cuMemcpy2D 2000;
                cuMemcpy2D_v2 3020, per_thread cuMemcpy2D_v2_ptds 7000 (rectangle: Ptr<copies::Rectangle>) = copies::rectangle;
            }
            cuMemcpy2DAsync {
                cuMemcpy2DAsync 2000;
                cuMemcpy2DAsync_v2 3020, per_thread cuMemcpy2DAsync_v2_ptsz 7000 (rectangle: Ptr<copies::Rectangle>, stream: StreamHandle) = copies::rectangle_async;
            }
            cuMemcpy2DUnaligned {
                cuMemcpy2DUnaligned 2000;
                cuMemcpy2DUnaligned_v2 3020, per_thread cuMemcpy2DUnaligned_v2_ptds 7000 (rectangle: Ptr<copies::Rectangle>) = copies::rectangle;
            }
            cuMemcpyAsync { cuMemcpyAsync 4000, per_thread cuMemcpyAsync_ptsz 7000 (to: Address, from: Address, bytes: usize, stream: StreamHandle) = copies::any_async; }
            cuGraphMemcpyNodeGetParams { cuGraphMemcpyNodeGetParams 10000 (node: NodeHandle, out: Ptr<copies::Cuboid>) = copies::of_node; }

            cuMemsetD8 {
                cuMemsetD8 2000;
                cuMemsetD8_v2 3020, per_thread cuMemsetD8_v2_ptds 7000 (to: Address, value: u8, count: usize) = fills::line;
            }
            cuMemsetD16 {
                cuMemsetD16 2000;
                cuMemsetD16_v2 3020, per_thread cuMemsetD16_v2_ptds 7000 (to: Address, value: u16, count: usize) = fills::line;
            }
            cuMemsetD32 {
                cuMemsetD32 2000;
                cuMemsetD32_v2 3020, per_thread cuMemsetD32_v2_ptds 7000 (to: Address, value: u32, count: usize) = fills::line;
            }
            cuMemsetD8Async { cuMemsetD8Async 3020, per_thread cuMemsetD8Async_ptsz 7000 (to: Address, value: u8, count: usize, stream: StreamHandle) = fills::line_async; }
            cuMemsetD16Async { cuMemsetD16Async 3020, per_thread cuMemsetD16Async_ptsz 7000 (to: Address, value: u16, count: usize, stream: StreamHandle) = fills::line_async; }
            cuMemsetD32Async { cuMemsetD32Async 3020, per_thread cuMemsetD32Async_ptsz 7000 (to: Address, value: u32, count: usize, stream: StreamHandle) = fills::line_async; }
            cuMemsetD2D16 {
                cuMemsetD2D16 2000;
                cuMemsetD2D16_v2 3020, per_thread cuMemsetD2D16_v2_ptds 7000 (to: Address, pitch: usize, value: u16, width: usize, height: usize) = fills::rectangle;
            }
            cuMemsetD2D16Async { cuMemsetD2D16Async 3020, per_thread cuMemsetD2D16Async_ptsz 7000 (to: Address, pitch: usize, value: u16, width: usize, height: usize, stream: StreamHandle) = fills::rectangle_async; }
            cuMemsetD2D32 {
                cuMemsetD2D32 2000;
                cuMemsetD2D32_v2 3020, per_thread cuMemsetD2D32_v2_ptds 7000 (to: Address, pitch: usize, value: u32, width: usize, height: usize) = fills::rectangle;
            }
            cuMemsetD2D32Async { cuMemsetD2D32Async 3020, per_thread cuMemsetD2D32Async_ptsz 7000 (to: Address, pitch: usize, value: u32, width: usize, height: usize, stream: StreamHandle) = fills::rectangle_async; }
            cuMemsetD2D8 {
                cuMemsetD2D8 2000;
                cuMemsetD2D8_v2 3020, per_thread cuMemsetD2D8_v2_ptds 7000 (to: Address, pitch: usize, value: u8, width: usize, height: usize) = fills::rectangle;
            }
            cuMemsetD2D8Async { cuMemsetD2D8Async 3020, per_thread cuMemsetD2D8Async_ptsz 7000 (to: Address, pitch: usize, value: u8, width: usize, height: usize, stream: StreamHandle) = fills::rectangle_async; }

            cuModuleLoad { cuModuleLoad 2000 (out: Ptr<ModuleHandle>, path: Ptr<c_char>) = modules::load_file; }
            cuModuleLoadData { cuModuleLoadData 2000 (out: Ptr<ModuleHandle>, image: Ptr<c_char>) = modules::load; }
            cuModuleLoadDataEx { cuModuleLoadDataEx 2010 (out: Ptr<ModuleHandle>, image: Ptr<c_char>, count: u32, options: Ptr<i32>, values: Ptr<Ptr<c_char>>) = modules::load_with_options; }
            cuModuleLoadFatBinary { cuModuleLoadFatBinary 2000 (out: Ptr<ModuleHandle>, image: Ptr<c_char>) = modules::load; }
            cuModuleUnload { cuModuleUnload 2000 (module: ModuleHandle) = modules::unload; }
            cuModuleGetFunction { cuModuleGetFunction 2000 (out: Ptr<FunctionHandle>, module: ModuleHandle, name: Ptr<c_char>) = modules::function; }
            cuModuleGetGlobal {
                cuModuleGetGlobal 2000;
                cuModuleGetGlobal_v2 3020 (address: Ptr<Address>, size: Ptr<usize>, module: ModuleHandle, name: Ptr<c_char>) = modules::variable;
            }
            cuModuleEnumerateFunctions { cuModuleEnumerateFunctions 12040 (out: Ptr<FunctionHandle>, capacity: u32, module: ModuleHandle) = modules::functions; }
            cuModuleGetFunctionCount { cuModuleGetFunctionCount 12040 (out: Ptr<u32>, module: ModuleHandle) = modules::function_count; }
            cuModuleGetLoadingMode { cuModuleGetLoadingMode 11070 (out: Ptr<i32>) = modules::loading_mode; }

            cuKernelGetAttribute { cuKernelGetAttribute 12000 (out: Ptr<i32>, attribute: i32, kernel: KernelHandle, device: i32) = libraries::attribute; }
            cuKernelGetFunction { cuKernelGetFunction 12000 (out: Ptr<FunctionHandle>, kernel: KernelHandle) = libraries::function; }
            cuKernelGetLibrary { cuKernelGetLibrary 12050 (out: Ptr<LibraryHandle>, kernel: KernelHandle) = libraries::library; }
            cuKernelGetName { cuKernelGetName 12030 (out: Ptr<Opaque>, kernel: KernelHandle) = libraries::name; }
            cuKernelGetParamInfo { cuKernelGetParamInfo 12040 (kernel: KernelHandle, index: usize, offset: Ptr<usize>, size: Ptr<usize>) = libraries::parameter; }
            cuKernelSetAttribute { cuKernelSetAttribute 12000 (attribute: i32, value: i32, kernel: KernelHandle, device: i32) = libraries::set_attribute; }
            cuKernelSetCacheConfig { cuKernelSetCacheConfig 12000 (kernel: KernelHandle, preference: i32, device: i32) = libraries::set_cache_preference; }
            cuLibraryEnumerateKernels { cuLibraryEnumerateKernels 12040 (out: Ptr<KernelHandle>, capacity: u32, library: LibraryHandle) = libraries::kernels; }
            cuLibraryGetGlobal { cuLibraryGetGlobal 12000 (address: Ptr<Address>, size: Ptr<usize>, library: LibraryHandle, name: Ptr<c_char>) = libraries::variable; }
            cuLibraryGetKernel { cuLibraryGetKernel 12000 (out: Ptr<KernelHandle>, library: LibraryHandle, name: Ptr<c_char>) = libraries::kernel; }
            cuLibraryGetKernelCount { cuLibraryGetKernelCount 12040 (out: Ptr<u32>, library: LibraryHandle) = libraries::kernel_count; }
            cuLibraryGetManaged { cuLibraryGetManaged 12000 (address: Ptr<Address>, size: Ptr<usize>, library: LibraryHandle, name: Ptr<c_char>) = libraries::managed_variable; }
            cuLibraryGetModule { cuLibraryGetModule 12000 (out: Ptr<ModuleHandle>, library: LibraryHandle) = libraries::module; }
            cuLibraryGetUnifiedFunction { cuLibraryGetUnifiedFunction 12000 (out: Ptr<Opaque>, library: LibraryHandle, name: Ptr<c_char>) = libraries::unified_function; }
            cuLibraryLoadData { cuLibraryLoadData 12000 (out: Ptr<LibraryHandle>, image: Ptr<c_char>, options: Ptr<i32>, values: Ptr<Ptr<c_char>>, count: u32) = libraries::load; }
            cuLibraryLoadFromFile { cuLibraryLoadFromFile 12000 (out: Ptr<LibraryHandle>, path: Ptr<c_char>, options: Ptr<i32>, values: Ptr<Ptr<c_char>>, count: u32) = libraries::load_file; }
            cuLibraryUnload { cuLibraryUnload 12000 (library: LibraryHandle) = libraries::unload; }

            cuFuncSetAttribute { cuFuncSetAttribute 9000 (function: FunctionHandle, attribute: i32, value: i32) = functions::set_attribute; }
            cuFuncGetParamInfo { cuFuncGetParamInfo 12040 (function: FunctionHandle, index: usize, offset: Ptr<usize>, size: Ptr<usize>) = functions::parameter; }
            cuFuncGetAttribute { cuFuncGetAttribute 2020 (out: Ptr<i32>, attribute: i32, function: FunctionHandle) = functions::attribute; }
            cuFuncGetModule { cuFuncGetModule 11000 (out: Ptr<ModuleHandle>, function: FunctionHandle) = functions::module; }
            cuFuncGetName { cuFuncGetName 12030 (out: Ptr<Opaque>, function: FunctionHandle) = functions::name; }
            cuFuncIsLoaded { cuFuncIsLoaded 12040 (out: Ptr<i32>, function: FunctionHandle) = functions::loading_state; }
            cuFuncLoad { cuFuncLoad 12040 (function: FunctionHandle) = functions::load; }
            cuFuncSetCacheConfig { cuFuncSetCacheConfig 3000 (function: FunctionHandle, preference: i32) = functions::set_cache_preference; }
            cuFuncSetSharedMemConfig { cuFuncSetSharedMemConfig 4020 (function: FunctionHandle, size: i32) = functions::set_bank_size; }

            cuOccupancyAvailableDynamicSMemPerBlock { cuOccupancyAvailableDynamicSMemPerBlock 10020 (out: Ptr<usize>, function: FunctionHandle, blocks: i32, threads: i32) = occupancy::available_shared; }
            cuOccupancyMaxActiveBlocksPerMultiprocessor { cuOccupancyMaxActiveBlocksPerMultiprocessor 6050 (out: Ptr<i32>, function: FunctionHandle, threads: i32, shared: usize) = occupancy::blocks; }
            cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags { cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags 7000 (out: Ptr<i32>, function: FunctionHandle, threads: i32, shared: usize, flags: u32) = occupancy::blocks_with_flags; }
            cuOccupancyMaxPotentialBlockSize { cuOccupancyMaxPotentialBlockSize 6050 (grid: Ptr<i32>, block: Ptr<i32>, function: FunctionHandle, shared_for_block: occupancy::SharedForBlock, shared: usize, limit: i32) = occupancy::best_block; }
            cuOccupancyMaxPotentialBlockSizeWithFlags { cuOccupancyMaxPotentialBlockSizeWithFlags 7000 (grid: Ptr<i32>, block: Ptr<i32>, function: FunctionHandle, shared_for_block: occupancy::SharedForBlock, shared: usize, limit: i32, flags: u32) = occupancy::best_block_with_flags; }

            cuLaunchKernel { cuLaunchKernel 4000, per_thread cuLaunchKernel_ptsz 7000 (function: FunctionHandle, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32, shared: u32, stream: StreamHandle, args: Ptr<Ptr<u8>>, extra: Ptr<Ptr<u8>>) = launches::launch; }
            cuLaunchCooperativeKernel { cuLaunchCooperativeKernel 9000, per_thread cuLaunchCooperativeKernel_ptsz 9000 (function: FunctionHandle, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32, shared: u32, stream: StreamHandle, args: Ptr<Ptr<u8>>) = launches::launch_cooperative; }
            cuLaunchKernelEx { cuLaunchKernelEx 11060, per_thread cuLaunchKernelEx_ptsz 11060 (config: Ptr<launches::Config>, function: FunctionHandle, args: Ptr<Ptr<u8>>, extra: Ptr<Ptr<u8>>) = launches::launch_with_config; }

            cuThreadExchangeStreamCaptureMode { cuThreadExchangeStreamCaptureMode 10010 (mode: Ptr<i32>) = captures::exchange_mode; }
            cuStreamIsCapturing { cuStreamIsCapturing 10000, per_thread cuStreamIsCapturing_ptsz 10000 (stream: StreamHandle, out: Ptr<i32>) = captures::status; }
            cuStreamBeginCapture {
                cuStreamBeginCapture 10000, per_thread cuStreamBeginCapture_ptsz 10000 (stream: StreamHandle) = captures::begin_relaxed;
                cuStreamBeginCapture_v2 10010, per_thread cuStreamBeginCapture_v2_ptsz 10010 (stream: StreamHandle, mode: i32) = captures::begin;
            }
            cuStreamEndCapture { cuStreamEndCapture 10000, per_thread cuStreamEndCapture_ptsz 10000 (stream: StreamHandle, out: Ptr<GraphHandle>) = captures::end; }
            cuStreamGetCaptureInfo {
                cuStreamGetCaptureInfo 10010, per_thread cuStreamGetCaptureInfo_ptsz 10010 (stream: StreamHandle, status: Ptr<i32>, id: Ptr<u64>) = captures::status_and_id;
                cuStreamGetCaptureInfo_v2 11030, per_thread cuStreamGetCaptureInfo_v2_ptsz 11030 (stream: StreamHandle, status: Ptr<i32>, id: Ptr<u64>, graph: Ptr<GraphHandle>, nodes: Ptr<Opaque>, count: Ptr<usize>) = captures::info;
                cuStreamGetCaptureInfo_v3 12030, per_thread cuStreamGetCaptureInfo_v3_ptsz 12030 (stream: StreamHandle, status: Ptr<i32>, id: Ptr<u64>, graph: Ptr<GraphHandle>, nodes: Ptr<Opaque>, edges: Ptr<Opaque>, count: Ptr<usize>) = captures::info_with_edges;
            }
            cuStreamUpdateCaptureDependencies {
                cuStreamUpdateCaptureDependencies 11030, per_thread cuStreamUpdateCaptureDependencies_ptsz 11030 (stream: StreamHandle, nodes: Ptr<NodeHandle>, count: usize, flags: u32) = captures::set_dependencies;
                cuStreamUpdateCaptureDependencies_v2 12030, per_thread cuStreamUpdateCaptureDependencies_v2_ptsz 12030 (stream: StreamHandle, nodes: Ptr<NodeHandle>, edges: Ptr<EdgeData>, count: usize, flags: u32) = captures::set_dependencies_with_edges;
            }

            cuGraphInstantiateWithFlags { cuGraphInstantiateWithFlags 11040 (out: Ptr<ExecutableHandle>, graph: GraphHandle, flags: u64) = graphs::instantiate; }
            cuGraphLaunch { cuGraphLaunch 10000, per_thread cuGraphLaunch_ptsz 10000 (executable: ExecutableHandle, stream: StreamHandle) = graphs::replay; }
            cuGraphDestroy { cuGraphDestroy 10000 (graph: GraphHandle) = graphs::destroy; }
            cuGraphExecDestroy { cuGraphExecDestroy 10000 (executable: ExecutableHandle) = graphs::destroy_executable; }
            cuDeviceGetGraphMemAttribute { cuDeviceGetGraphMemAttribute 11040 (device: i32, attribute: u32, out: Ptr<u64>) = graphs::memory_attribute; }
            cuDeviceGraphMemTrim { cuDeviceGraphMemTrim 11040 (device: i32) = graphs::trim_memory; }
            cuDeviceSetGraphMemAttribute { cuDeviceSetGraphMemAttribute 11040 (device: i32, attribute: u32, value: Ptr<u64>) = graphs::set_memory_attribute; }
            cuGraphExecGetFlags { cuGraphExecGetFlags 12000 (executable: ExecutableHandle, out: Ptr<u64>) = graphs::flags; }
            cuGraphExecUpdate {
                cuGraphExecUpdate 10020 (executable: ExecutableHandle, graph: GraphHandle, error_node: Ptr<NodeHandle>, result: Ptr<i32>) = graphs::update_v1;
                cuGraphExecUpdate_v2 12000 (executable: ExecutableHandle, graph: GraphHandle, out: Ptr<graphs::UpdateResult>) = graphs::update;
            }
            cuGraphGetEdges {
                cuGraphGetEdges 10000 (graph: GraphHandle, from: Ptr<NodeHandle>, to: Ptr<NodeHandle>, count: Ptr<usize>) = graphs::edges;
                cuGraphGetEdges_v2 12030 (graph: GraphHandle, from: Ptr<NodeHandle>, to: Ptr<NodeHandle>, data: Ptr<EdgeData>, count: Ptr<usize>) = graphs::edges_with_data;
            }
            cuGraphGetNodes { cuGraphGetNodes 10000 (graph: GraphHandle, out: Ptr<NodeHandle>, count: Ptr<usize>) = graphs::nodes; }
            cuGraphInstantiate {
                cuGraphInstantiate 10000 (out: Ptr<ExecutableHandle>, graph: GraphHandle, error_node: Ptr<NodeHandle>, log: Ptr<c_char>, log_len: usize) = graphs::instantiate_with_log;
                cuGraphInstantiate_v2 11000 (out: Ptr<ExecutableHandle>, graph: GraphHandle, error_node: Ptr<NodeHandle>, log: Ptr<c_char>, log_len: usize) = graphs::instantiate_with_log;
            }
            cuGraphInstantiateWithParams { cuGraphInstantiateWithParams 12000, per_thread cuGraphInstantiateWithParams_ptsz 12000 (out: Ptr<ExecutableHandle>, graph: GraphHandle, parameters: Ptr<graphs::Instantiation>) = graphs::instantiate_with_parameters; }
            cuGraphNodeGetType { cuGraphNodeGetType 10000 (node: NodeHandle, out: Ptr<i32>) = graphs::node_type; }
            cuGraphUpload { cuGraphUpload 11010, per_thread cuGraphUpload_ptsz 11010 (executable: ExecutableHandle, stream: StreamHandle) = graphs::upload; }

            cuGraphReleaseUserObject { cuGraphReleaseUserObject 11030 (graph: GraphHandle, object: UserObjectHandle, count: u32) = user_objects::release_from_graph; }
            cuGraphRetainUserObject { cuGraphRetainUserObject 11030 (graph: GraphHandle, object: UserObjectHandle, count: u32, flags: u32) = user_objects::retain_in_graph; }
            cuUserObjectCreate { cuUserObjectCreate 11030 (out: Ptr<UserObjectHandle>, data: UserData, destructor: HostFn, count: u32, flags: u32) = user_objects::create; }
            cuUserObjectRelease { cuUserObjectRelease 11030 (object: UserObjectHandle, count: u32) = user_objects::release; }
            cuUserObjectRetain { cuUserObjectRetain 11030 (object: UserObjectHandle, count: u32) = user_objects::retain; }

            // No form of these is simulated.
            cuArray3DCreate { cuArray3DCreate 2000; cuArray3DCreate_v2 3020; }
            cuArray3DGetDescriptor { cuArray3DGetDescriptor 2000; cuArray3DGetDescriptor_v2 3020; }
            cuArrayCreate { cuArrayCreate 2000; cuArrayCreate_v2 3020; }
            cuArrayDestroy { cuArrayDestroy 2000; }
            cuArrayGetDescriptor { cuArrayGetDescriptor 2000; cuArrayGetDescriptor_v2 3020; }
            cuArrayGetMemoryRequirements { cuArrayGetMemoryRequirements 11060; }
            cuArrayGetPlane { cuArrayGetPlane 11020; }
            cuArrayGetSparseProperties { cuArrayGetSparseProperties 11010; }
            cuCheckpointProcessCheckpoint { cuCheckpointProcessCheckpoint 12080; }
            cuCheckpointProcessGetRestoreThreadId { cuCheckpointProcessGetRestoreThreadId 12080; }
            cuCheckpointProcessGetState { cuCheckpointProcessGetState 12080; }
            cuCheckpointProcessLock { cuCheckpointProcessLock 12080; }
            cuCheckpointProcessRestore { cuCheckpointProcessRestore 12080; }
            cuCheckpointProcessUnlock { cuCheckpointProcessUnlock 12080; }
            cuCoredumpGetAttribute { cuCoredumpGetAttribute 12010; }
            cuCoredumpGetAttributeGlobal { cuCoredumpGetAttributeGlobal 12010; }
            cuCoredumpSetAttribute { cuCoredumpSetAttribute 12010; }
            cuCoredumpSetAttributeGlobal { cuCoredumpSetAttributeGlobal 12010; }
            cuCtxGetExecAffinity { cuCtxGetExecAffinity 11040; }
            cuDestroyExternalMemory { cuDestroyExternalMemory 10000; }
            cuDestroyExternalSemaphore { cuDestroyExternalSemaphore 10000; }
            cuDeviceGetExecAffinitySupport { cuDeviceGetExecAffinitySupport 11040; }
            cuDeviceGetHostAtomicCapabilities { cuDeviceGetHostAtomicCapabilities 13000; }
            cuDeviceGetLuid { cuDeviceGetLuid 10000; }
            cuDeviceGetNvSciSyncAttributes { cuDeviceGetNvSciSyncAttributes 10020; }
            cuDeviceGetP2PAtomicCapabilities { cuDeviceGetP2PAtomicCapabilities 13000; }
            cuDeviceGetTexture1DLinearMaxWidth { cuDeviceGetTexture1DLinearMaxWidth 11010; }
            cuDeviceRegisterAsyncNotification { cuDeviceRegisterAsyncNotification 12040; }
            cuDeviceUnregisterAsyncNotification { cuDeviceUnregisterAsyncNotification 12040; }
            cuExternalMemoryGetMappedBuffer { cuExternalMemoryGetMappedBuffer 10000; }
            cuExternalMemoryGetMappedMipmappedArray { cuExternalMemoryGetMappedMipmappedArray 10000; }
            cuFlushGPUDirectRDMAWrites { cuFlushGPUDirectRDMAWrites 11030; }
            cuFuncSetBlockShape { cuFuncSetBlockShape 2000; }
            cuFuncSetSharedSize { cuFuncSetSharedSize 2000; }
            cuGraphAddBatchMemOpNode { cuGraphAddBatchMemOpNode 11070; }
            cuGraphAddChildGraphNode { cuGraphAddChildGraphNode 10000; }
            cuGraphAddDependencies { cuGraphAddDependencies 10000; cuGraphAddDependencies_v2 12030; }
            cuGraphAddEmptyNode { cuGraphAddEmptyNode 10000; }
            cuGraphAddEventRecordNode { cuGraphAddEventRecordNode 11010; }
            cuGraphAddEventWaitNode { cuGraphAddEventWaitNode 11010; }
            cuGraphAddExternalSemaphoresSignalNode { cuGraphAddExternalSemaphoresSignalNode 11020; }
            cuGraphAddExternalSemaphoresWaitNode { cuGraphAddExternalSemaphoresWaitNode 11020; }
            cuGraphAddHostNode { cuGraphAddHostNode 10000; }
            cuGraphAddKernelNode { cuGraphAddKernelNode 10000; cuGraphAddKernelNode_v2 12000; }
            cuGraphAddMemAllocNode { cuGraphAddMemAllocNode 11040; }
            cuGraphAddMemFreeNode { cuGraphAddMemFreeNode 11040; }
            cuGraphAddMemcpyNode { cuGraphAddMemcpyNode 10000; }
            cuGraphAddMemsetNode { cuGraphAddMemsetNode 10000; }
            cuGraphAddNode { cuGraphAddNode 12020; cuGraphAddNode_v2 12030; }
            cuGraphBatchMemOpNodeGetParams { cuGraphBatchMemOpNodeGetParams 11070; }
            cuGraphBatchMemOpNodeSetParams { cuGraphBatchMemOpNodeSetParams 11070; }
            cuGraphChildGraphNodeGetGraph { cuGraphChildGraphNodeGetGraph 10000; }
            cuGraphClone { cuGraphClone 10000; }
            cuGraphConditionalHandleCreate { cuGraphConditionalHandleCreate 12030; }
            cuGraphCreate { cuGraphCreate 10000; }
            cuGraphDebugDotPrint { cuGraphDebugDotPrint 11030; }
            cuGraphDestroyNode { cuGraphDestroyNode 10000; }
            cuGraphEventRecordNodeGetEvent { cuGraphEventRecordNodeGetEvent 11010; }
            cuGraphEventRecordNodeSetEvent { cuGraphEventRecordNodeSetEvent 11010; }
            cuGraphEventWaitNodeGetEvent { cuGraphEventWaitNodeGetEvent 11010; }
            cuGraphEventWaitNodeSetEvent { cuGraphEventWaitNodeSetEvent 11010; }
            cuGraphExecBatchMemOpNodeSetParams { cuGraphExecBatchMemOpNodeSetParams 11070; }
            cuGraphExecChildGraphNodeSetParams { cuGraphExecChildGraphNodeSetParams 11010; }
            cuGraphExecEventRecordNodeSetEvent { cuGraphExecEventRecordNodeSetEvent 11010; }
            cuGraphExecEventWaitNodeSetEvent { cuGraphExecEventWaitNodeSetEvent 11010; }
            cuGraphExecExternalSemaphoresSignalNodeSetParams { cuGraphExecExternalSemaphoresSignalNodeSetParams 11020; }
            cuGraphExecExternalSemaphoresWaitNodeSetParams { cuGraphExecExternalSemaphoresWaitNodeSetParams 11020; }
            cuGraphExecHostNodeSetParams { cuGraphExecHostNodeSetParams 10020; }
            cuGraphExecKernelNodeSetParams {
                cuGraphExecKernelNodeSetParams 10010;
                cuGraphExecKernelNodeSetParams_v2 12000;
            }
            cuGraphExecMemcpyNodeSetParams { cuGraphExecMemcpyNodeSetParams 10020; }
            cuGraphExecMemsetNodeSetParams { cuGraphExecMemsetNodeSetParams 10020; }
            cuGraphExecNodeSetParams { cuGraphExecNodeSetParams 12020; }
            cuGraphExternalSemaphoresSignalNodeGetParams { cuGraphExternalSemaphoresSignalNodeGetParams 11020; }
            cuGraphExternalSemaphoresSignalNodeSetParams { cuGraphExternalSemaphoresSignalNodeSetParams 11020; }
            cuGraphExternalSemaphoresWaitNodeGetParams { cuGraphExternalSemaphoresWaitNodeGetParams 11020; }
            cuGraphExternalSemaphoresWaitNodeSetParams { cuGraphExternalSemaphoresWaitNodeSetParams 11020; }
            cuGraphGetRootNodes { cuGraphGetRootNodes 10000; }
            cuGraphHostNodeGetParams { cuGraphHostNodeGetParams 10000; }
            cuGraphHostNodeSetParams { cuGraphHostNodeSetParams 10000; }
            cuGraphKernelNodeCopyAttributes { cuGraphKernelNodeCopyAttributes 11000; }
            cuGraphKernelNodeGetAttribute { cuGraphKernelNodeGetAttribute 11000; }
            cuGraphKernelNodeGetParams { cuGraphKernelNodeGetParams 10000; cuGraphKernelNodeGetParams_v2 12000; }
            cuGraphKernelNodeSetAttribute { cuGraphKernelNodeSetAttribute 11000; }
            cuGraphKernelNodeSetParams { cuGraphKernelNodeSetParams 10000; cuGraphKernelNodeSetParams_v2 12000; }
            cuGraphMemAllocNodeGetParams { cuGraphMemAllocNodeGetParams 11040; }
            cuGraphMemFreeNodeGetParams { cuGraphMemFreeNodeGetParams 11040; }
            cuGraphMemcpyNodeSetParams { cuGraphMemcpyNodeSetParams 10000; }
            cuGraphMemsetNodeGetParams { cuGraphMemsetNodeGetParams 10000; }
            cuGraphMemsetNodeSetParams { cuGraphMemsetNodeSetParams 10000; }
            cuGraphNodeFindInClone { cuGraphNodeFindInClone 10000; }
            cuGraphNodeGetDependencies { cuGraphNodeGetDependencies 10000; cuGraphNodeGetDependencies_v2 12030; }
            cuGraphNodeGetDependentNodes { cuGraphNodeGetDependentNodes 10000; cuGraphNodeGetDependentNodes_v2 12030; }
            cuGraphNodeGetEnabled { cuGraphNodeGetEnabled 11060; }
            cuGraphNodeSetEnabled { cuGraphNodeSetEnabled 11060; }
            cuGraphNodeSetParams { cuGraphNodeSetParams 12020; }
            cuGraphRemoveDependencies { cuGraphRemoveDependencies 10000; cuGraphRemoveDependencies_v2 12030; }
            cuGraphicsMapResources { cuGraphicsMapResources 3000, per_thread cuGraphicsMapResources_ptsz 7000; }
            cuGraphicsResourceGetMappedMipmappedArray { cuGraphicsResourceGetMappedMipmappedArray 5000; }
            cuGraphicsResourceGetMappedPointer {
                cuGraphicsResourceGetMappedPointer 3000;
                cuGraphicsResourceGetMappedPointer_v2 3020;
            }
            cuGraphicsResourceSetMapFlags { cuGraphicsResourceSetMapFlags 3000; cuGraphicsResourceSetMapFlags_v2 6050; }
            cuGraphicsSubResourceGetMappedArray { cuGraphicsSubResourceGetMappedArray 3000; }
            cuGraphicsUnmapResources { cuGraphicsUnmapResources 3000, per_thread cuGraphicsUnmapResources_ptsz 7000; }
            cuGraphicsUnregisterResource { cuGraphicsUnregisterResource 3000; }
            cuImportExternalMemory { cuImportExternalMemory 10000; }
            cuImportExternalSemaphore { cuImportExternalSemaphore 10000; }
            cuIpcCloseMemHandle { cuIpcCloseMemHandle 4010; }
            cuIpcGetEventHandle { cuIpcGetEventHandle 4010; }
            cuIpcGetMemHandle { cuIpcGetMemHandle 4010; }
            cuIpcOpenEventHandle { cuIpcOpenEventHandle 4010; }
            cuIpcOpenMemHandle { cuIpcOpenMemHandle 4010; cuIpcOpenMemHandle_v2 11000; }
            cuLaunch { cuLaunch 2000; }
            cuLaunchCooperativeKernelMultiDevice { cuLaunchCooperativeKernelMultiDevice 9000; }
            cuLaunchGrid { cuLaunchGrid 2000; }
            cuLaunchGridAsync { cuLaunchGridAsync 2000; }
            cuLinkAddData { cuLinkAddData 5050; cuLinkAddData_v2 6050; }
            cuLinkAddFile { cuLinkAddFile 5050; cuLinkAddFile_v2 6050; }
            cuLinkComplete { cuLinkComplete 5050; }
            cuLinkCreate { cuLinkCreate 5050; cuLinkCreate_v2 6050; }
            cuLinkDestroy { cuLinkDestroy 5050; }
            cuLogsCurrent { cuLogsCurrent 12090; }
            cuLogsDumpToFile { cuLogsDumpToFile 12090; }
            cuLogsDumpToMemory { cuLogsDumpToMemory 12090; }
            cuLogsRegisterCallback { cuLogsRegisterCallback 12090; }
            cuLogsUnregisterCallback { cuLogsUnregisterCallback 12090; }
            cuMemAddressFree { cuMemAddressFree 10020; }
            cuMemAddressReserve { cuMemAddressReserve 10020; }
            cuMemBatchDecompressAsync { cuMemBatchDecompressAsync 12060, per_thread cuMemBatchDecompressAsync_ptsz 12060; }
            cuMemCreate { cuMemCreate 10020; }
            cuMemDiscardAndPrefetchBatchAsync { cuMemDiscardAndPrefetchBatchAsync 13000, per_thread cuMemDiscardAndPrefetchBatchAsync_ptsz 13000; }
            cuMemDiscardBatchAsync { cuMemDiscardBatchAsync 13000, per_thread cuMemDiscardBatchAsync_ptsz 13000; }
            cuMemExportToShareableHandle { cuMemExportToShareableHandle 10020; }
            cuMemGetAccess { cuMemGetAccess 10020; }
            cuMemGetAllocationGranularity { cuMemGetAllocationGranularity 10020; }
            cuMemGetAllocationPropertiesFromHandle { cuMemGetAllocationPropertiesFromHandle 10020; }
            cuMemGetHandleForAddressRange { cuMemGetHandleForAddressRange 11070; }
            cuMemImportFromShareableHandle { cuMemImportFromShareableHandle 10020; }
            cuMemMap { cuMemMap 10020; }
            cuMemMapArrayAsync { cuMemMapArrayAsync 11010, per_thread cuMemMapArrayAsync_ptsz 11010; }
            cuMemPoolExportPointer { cuMemPoolExportPointer 11020; }
            cuMemPoolExportToShareableHandle { cuMemPoolExportToShareableHandle 11020; }
            cuMemPoolImportFromShareableHandle { cuMemPoolImportFromShareableHandle 11020; }
            cuMemPoolImportPointer { cuMemPoolImportPointer 11020; }
            cuMemPrefetchBatchAsync { cuMemPrefetchBatchAsync 13000, per_thread cuMemPrefetchBatchAsync_ptsz 13000; }
            cuMemRelease { cuMemRelease 10020; }
            cuMemRetainAllocationHandle { cuMemRetainAllocationHandle 11000; }
            cuMemSetAccess { cuMemSetAccess 10020; }
            cuMemUnmap { cuMemUnmap 10020; }
            cuMemcpy3D { cuMemcpy3D 2000; cuMemcpy3D_v2 3020, per_thread cuMemcpy3D_v2_ptds 7000; }
            cuMemcpy3DAsync { cuMemcpy3DAsync 2000; cuMemcpy3DAsync_v2 3020, per_thread cuMemcpy3DAsync_v2_ptsz 7000; }
            cuMemcpy3DBatchAsync {
                cuMemcpy3DBatchAsync 12080, per_thread cuMemcpy3DBatchAsync_ptsz 12080;
                cuMemcpy3DBatchAsync_v2 13000, per_thread cuMemcpy3DBatchAsync_v2_ptsz 13000;
            }
            cuMemcpy3DPeer { cuMemcpy3DPeer 4000, per_thread cuMemcpy3DPeer_ptds 7000; }
            cuMemcpy3DPeerAsync { cuMemcpy3DPeerAsync 4000, per_thread cuMemcpy3DPeerAsync_ptsz 7000; }
            cuMemcpyAtoA { cuMemcpyAtoA 2000; cuMemcpyAtoA_v2 3020, per_thread cuMemcpyAtoA_v2_ptds 7000; }
            cuMemcpyAtoD { cuMemcpyAtoD 2000; cuMemcpyAtoD_v2 3020, per_thread cuMemcpyAtoD_v2_ptds 7000; }
            cuMemcpyAtoH { cuMemcpyAtoH 2000; cuMemcpyAtoH_v2 3020, per_thread cuMemcpyAtoH_v2_ptds 7000; }
            cuMemcpyAtoHAsync {
                cuMemcpyAtoHAsync 2000;
                cuMemcpyAtoHAsync_v2 3020, per_thread cuMemcpyAtoHAsync_v2_ptsz 7000;
            }
            cuMemcpyBatchAsync {
                cuMemcpyBatchAsync 12080, per_thread cuMemcpyBatchAsync_ptsz 12080;
                cuMemcpyBatchAsync_v2 13000, per_thread cuMemcpyBatchAsync_v2_ptsz 13000;
            }
            cuMemcpyDtoA { cuMemcpyDtoA 2000; cuMemcpyDtoA_v2 3020, per_thread cuMemcpyDtoA_v2_ptds 7000; }
            cuMemcpyHtoA { cuMemcpyHtoA 2000; cuMemcpyHtoA_v2 3020, per_thread cuMemcpyHtoA_v2_ptds 7000; }
            cuMemcpyHtoAAsync {
                cuMemcpyHtoAAsync 2000;
                cuMemcpyHtoAAsync_v2 3020, per_thread cuMemcpyHtoAAsync_v2_ptsz 7000;
            }
            cuMipmappedArrayCreate { cuMipmappedArrayCreate 5000; }
            cuMipmappedArrayDestroy { cuMipmappedArrayDestroy 5000; }
            cuMipmappedArrayGetLevel { cuMipmappedArrayGetLevel 5000; }
            cuMipmappedArrayGetMemoryRequirements { cuMipmappedArrayGetMemoryRequirements 11060; }
            cuMipmappedArrayGetSparseProperties { cuMipmappedArrayGetSparseProperties 11010; }
            cuModuleGetSurfRef { cuModuleGetSurfRef 3000; }
            cuModuleGetTexRef { cuModuleGetTexRef 2000; }
            cuMulticastAddDevice { cuMulticastAddDevice 12010; }
            cuMulticastBindAddr { cuMulticastBindAddr 12010; }
            cuMulticastBindMem { cuMulticastBindMem 12010; }
            cuMulticastCreate { cuMulticastCreate 12010; }
            cuMulticastGetGranularity { cuMulticastGetGranularity 12010; }
            cuMulticastUnbind { cuMulticastUnbind 12010; }
            cuOccupancyMaxActiveClusters { cuOccupancyMaxActiveClusters 11070; }
            cuOccupancyMaxPotentialClusterSize { cuOccupancyMaxPotentialClusterSize 11070; }
            cuParamSetSize { cuParamSetSize 2000; }
            cuParamSetTexRef { cuParamSetTexRef 2000; }
            cuParamSetf { cuParamSetf 2000; }
            cuParamSeti { cuParamSeti 2000; }
            cuParamSetv { cuParamSetv 2000; }
            cuProfilerInitialize { cuProfilerInitialize 4000; }
            cuSignalExternalSemaphoresAsync { cuSignalExternalSemaphoresAsync 10000, per_thread cuSignalExternalSemaphoresAsync_ptsz 10000; }
            cuStreamBatchMemOp {
                cuStreamBatchMemOp 8000, per_thread cuStreamBatchMemOp_ptsz 8000;
                cuStreamBatchMemOp_v2 11070, per_thread cuStreamBatchMemOp_v2_ptsz 11070;
            }
            cuStreamBeginCaptureToGraph { cuStreamBeginCaptureToGraph 12030, per_thread cuStreamBeginCaptureToGraph_ptsz 12030; }
            cuStreamCopyAttributes { cuStreamCopyAttributes 11000, per_thread cuStreamCopyAttributes_ptsz 11000; }
            cuStreamGetAttribute { cuStreamGetAttribute 11000, per_thread cuStreamGetAttribute_ptsz 11000; }
            cuStreamSetAttribute { cuStreamSetAttribute 11000, per_thread cuStreamSetAttribute_ptsz 11000; }
            cuStreamWaitValue32 {
                cuStreamWaitValue32 8000, per_thread cuStreamWaitValue32_ptsz 8000;
                cuStreamWaitValue32_v2 11070, per_thread cuStreamWaitValue32_v2_ptsz 11070;
            }
            cuStreamWaitValue64 {
                cuStreamWaitValue64 9000, per_thread cuStreamWaitValue64_ptsz 9000;
                cuStreamWaitValue64_v2 11070, per_thread cuStreamWaitValue64_v2_ptsz 11070;
            }
            cuStreamWriteValue32 {
                cuStreamWriteValue32 8000, per_thread cuStreamWriteValue32_ptsz 8000;
                cuStreamWriteValue32_v2 11070, per_thread cuStreamWriteValue32_v2_ptsz 11070;
            }
            cuStreamWriteValue64 {
                cuStreamWriteValue64 9000, per_thread cuStreamWriteValue64_ptsz 9000;
                cuStreamWriteValue64_v2 11070, per_thread cuStreamWriteValue64_v2_ptsz 11070;
            }
            cuSurfObjectCreate { cuSurfObjectCreate 5000; }
            cuSurfObjectDestroy { cuSurfObjectDestroy 5000; }
            cuSurfObjectGetResourceDesc { cuSurfObjectGetResourceDesc 5000; }
            cuSurfRefGetArray { cuSurfRefGetArray 3000; }
            cuSurfRefSetArray { cuSurfRefSetArray 3000; }
            cuTensorMapEncodeIm2col { cuTensorMapEncodeIm2col 12000; }
            cuTensorMapEncodeIm2colWide { cuTensorMapEncodeIm2colWide 12080; }
            cuTensorMapEncodeTiled { cuTensorMapEncodeTiled 12000; }
            cuTensorMapReplaceAddress { cuTensorMapReplaceAddress 12000; }
            cuTexObjectCreate { cuTexObjectCreate 5000; }
            cuTexObjectDestroy { cuTexObjectDestroy 5000; }
            cuTexObjectGetResourceDesc { cuTexObjectGetResourceDesc 5000; }
            cuTexObjectGetResourceViewDesc { cuTexObjectGetResourceViewDesc 5000; }
            cuTexObjectGetTextureDesc { cuTexObjectGetTextureDesc 5000; }
            cuTexRefCreate { cuTexRefCreate 2000; }
            cuTexRefDestroy { cuTexRefDestroy 2000; }
            cuTexRefGetAddress { cuTexRefGetAddress 2000; cuTexRefGetAddress_v2 3020; }
            cuTexRefGetAddressMode { cuTexRefGetAddressMode 2000; }
            cuTexRefGetArray { cuTexRefGetArray 2000; }
            cuTexRefGetBorderColor { cuTexRefGetBorderColor 8000; }
            cuTexRefGetFilterMode { cuTexRefGetFilterMode 2000; }
            cuTexRefGetFlags { cuTexRefGetFlags 2000; }
            cuTexRefGetFormat { cuTexRefGetFormat 2000; }
            cuTexRefGetMaxAnisotropy { cuTexRefGetMaxAnisotropy 5000; }
            cuTexRefGetMipmapFilterMode { cuTexRefGetMipmapFilterMode 5000; }
            cuTexRefGetMipmapLevelBias { cuTexRefGetMipmapLevelBias 5000; }
            cuTexRefGetMipmapLevelClamp { cuTexRefGetMipmapLevelClamp 5000; }
            cuTexRefGetMipmappedArray { cuTexRefGetMipmappedArray 5000; }
            cuTexRefSetAddress { cuTexRefSetAddress 2000; cuTexRefSetAddress_v2 3020; }
            cuTexRefSetAddress2D {
                cuTexRefSetAddress2D 2020;
                cuTexRefSetAddress2D_v2 3020;
                cuTexRefSetAddress2D_v3 4010;
            }
            cuTexRefSetAddressMode { cuTexRefSetAddressMode 2000; }
            cuTexRefSetArray { cuTexRefSetArray 2000; }
            cuTexRefSetBorderColor { cuTexRefSetBorderColor 8000; }
            cuTexRefSetFilterMode { cuTexRefSetFilterMode 2000; }
            cuTexRefSetFlags { cuTexRefSetFlags 2000; }
            cuTexRefSetFormat { cuTexRefSetFormat 2000; }
            cuTexRefSetMaxAnisotropy { cuTexRefSetMaxAnisotropy 5000; }
            cuTexRefSetMipmapFilterMode { cuTexRefSetMipmapFilterMode 5000; }
            cuTexRefSetMipmapLevelBias { cuTexRefSetMipmapLevelBias 5000; }
            cuTexRefSetMipmapLevelClamp { cuTexRefSetMipmapLevelClamp 5000; }
            cuTexRefSetMipmappedArray { cuTexRefSetMipmappedArray 5000; }
            cuWaitExternalSemaphoresAsync { cuWaitExternalSemaphoresAsync 10000, per_thread cuWaitExternalSemaphoresAsync_ptsz 10000; }
        }
    };
}
