//! The driver's result codes, as `cuda.h` 13.0 has them, each with advice.

use std::fmt;

/// A `CUresult`. It is an integer and not an enum, since new drivers bring new values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Code(pub i32);

const FAULT: &str = "a kernel faulted, and CUDA is unusable in the whole process until it restarts; \
    find the kernel with compute-sanitizer";
const DEVICE_FAILED: &str =
    "CUDA is unusable in the whole process until it restarts; see the kernel log and `nvidia-smi -q`";
const REBUILD: &str = "build the module for this device, with a toolkit no newer than the driver";
const CAPTURE: &str = "this conflicts with a graph capture; make the call before or after it";
const PROFILER: &str = "this concerns the profiler; check how the program starts and stops it";
const MAPPING: &str = "this concerns a graphics resource's mapping; check the code that maps it";
const MPS: &str = "the Multi-Process Service failed or is full; see its logs, or run without it";
const RESOURCES: &str = "check how the device's resources were split";

macro_rules! codes {
    ($($name:ident = $value:literal: $advice:expr,)*) => {
        impl Code {
            pub const SUCCESS: Self = Self(0);
            $(pub const $name: Self = Self($value);)*
        }

        impl fmt::Display for Code {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match *self {
                    $(Self::$name => write!(f, "CUDA_ERROR_{} ({}): {}", stringify!($name), $value, $advice),)*
                    Self(code) => write!(f, "CUDA error {code}, which cuscope has no name for: look it up under CUresult in cuda.h"),
                }
            }
        }
    };
}

codes! {
    INVALID_VALUE = 1: "an argument is out of range; check sizes and raw handles",
    OUT_OF_MEMORY = 2: "free some memory on the device",
    NOT_INITIALIZED = 3: "the driver is not running; it cannot be after a fork from a process that used CUDA",
    DEINITIALIZED = 4: "the process is exiting",
    PROFILER_DISABLED = 5: PROFILER,
    PROFILER_NOT_INITIALIZED = 6: PROFILER,
    PROFILER_ALREADY_STARTED = 7: PROFILER,
    PROFILER_ALREADY_STOPPED = 8: PROFILER,
    STUB_LIBRARY = 34: "take the toolkit's `stubs` folder off the library search path",
    CALL_REQUIRES_NEWER_DRIVER = 36: "update the NVIDIA driver",
    DEVICE_UNAVAILABLE = 46: "the device's compute mode forbids another context; see `nvidia-smi`. In exclusive mode \
        there can be only one, in another process or in this process, so use `Context::primary` and not `create`",
    NO_DEVICE = 100: "see `nvidia-smi`",
    INVALID_DEVICE = 101: "check the ordinal and CUDA_VISIBLE_DEVICES",
    DEVICE_NOT_LICENSED = 102: "the virtual GPU has no licence; see `nvidia-smi -q`",
    INVALID_IMAGE = 200: "the image must be PTX, a cubin or a fatbin",
    INVALID_CONTEXT = 201: "check raw handles, and that other code balances its pushes and pops",
    CONTEXT_ALREADY_CURRENT = 202: "check how other code pushes contexts",
    MAP_FAILED = 205: "memory could not be mapped or registered; check the limit on locked memory",
    UNMAP_FAILED = 206: "memory could not be unmapped or unregistered; see the kernel log",
    ARRAY_IS_MAPPED = 207: MAPPING,
    ALREADY_MAPPED = 208: MAPPING,
    NO_BINARY_FOR_GPU = 209: REBUILD,
    ALREADY_ACQUIRED = 210: MAPPING,
    NOT_MAPPED = 211: MAPPING,
    NOT_MAPPED_AS_ARRAY = 212: MAPPING,
    NOT_MAPPED_AS_POINTER = 213: MAPPING,
    ECC_UNCORRECTABLE = 214: "the device's memory is faulty; see `nvidia-smi -q`",
    UNSUPPORTED_LIMIT = 215: "this device has no such limit",
    CONTEXT_ALREADY_IN_USE = 216: "this context can be current on only one thread at a time",
    PEER_ACCESS_UNSUPPORTED = 217: "these devices cannot reach each other; copy between them instead",
    INVALID_PTX = 218: "the PTX does not compile",
    INVALID_GRAPHICS_CONTEXT = 219: "check the OpenGL or DirectX context",
    NVLINK_UNCORRECTABLE = 220: "a link between devices is faulty; see `nvidia-smi nvlink -e`",
    JIT_COMPILER_NOT_FOUND = 221: "install the driver's PTX compiler library, or load a cubin",
    UNSUPPORTED_PTX_VERSION = 222: REBUILD,
    JIT_COMPILATION_DISABLED = 223: "unset CUDA_DISABLE_PTX_JIT, or load a cubin",
    UNSUPPORTED_EXEC_AFFINITY = 224: "this device has no such kind of execution affinity",
    UNSUPPORTED_DEVSIDE_SYNC = 225: "remove the kernel's call of cudaDeviceSynchronize",
    CONTAINED = 226: DEVICE_FAILED,
    INVALID_SOURCE = 300: REBUILD,
    FILE_NOT_FOUND = 301: "check the path",
    SHARED_OBJECT_SYMBOL_NOT_FOUND = 302: "a symbol could not be resolved; link the code that defines it",
    SHARED_OBJECT_INIT_FAILED = 303: "a shared object could not be initialized; check the driver's installation",
    OPERATING_SYSTEM = 304: "a system call failed; check limits and the permissions of /dev/nvidia*",
    INVALID_HANDLE = 400: "check that raw handles are alive and belong to this context",
    ILLEGAL_STATE = 401: "a resource is in the wrong state for this call; check the order of calls",
    LOSSY_QUERY = 402: "the answer would leave something out; ask with a newer form of the call",
    NOT_FOUND = 500: "check the name",
    NOT_READY = 600: "the work has not finished; synchronize first",
    ILLEGAL_ADDRESS = 700: FAULT,
    LAUNCH_OUT_OF_RESOURCES = 701: "use fewer threads in a block",
    LAUNCH_TIMEOUT = 702: "a kernel ran past the display watchdog's limit, and CUDA is unusable in the whole process \
        until it restarts; shorten the kernel",
    LAUNCH_INCOMPATIBLE_TEXTURING = 703: "check the kernel's texturing mode",
    PEER_ACCESS_ALREADY_ENABLED = 704: "it need not be enabled again",
    PEER_ACCESS_NOT_ENABLED = 705: "there is none to disable",
    PRIMARY_CONTEXT_ACTIVE = 708: "make this call before the primary context starts",
    CONTEXT_IS_DESTROYED = 709: "get a new context",
    ASSERT = 710: FAULT,
    TOO_MANY_PEERS = 711: "the device cannot reach any more peers; copy to the others instead",
    HOST_MEMORY_ALREADY_REGISTERED = 712: "other code has pinned these pages, or freed them without unpinning",
    HOST_MEMORY_NOT_REGISTERED = 713: "check that other code does not unpin cuscope's memory",
    HARDWARE_STACK_ERROR = 714: FAULT,
    ILLEGAL_INSTRUCTION = 715: FAULT,
    MISALIGNED_ADDRESS = 716: FAULT,
    INVALID_ADDRESS_SPACE = 717: FAULT,
    INVALID_PC = 718: FAULT,
    LAUNCH_FAILED = 719: FAULT,
    COOPERATIVE_LAUNCH_TOO_LARGE = 720: "use no more blocks than the device can run at once",
    TENSOR_MEMORY_LEAK = 721: FAULT,
    NOT_PERMITTED = 800: "the driver refuses this call here, as it does in a host callback",
    NOT_SUPPORTED = 801: "this driver or device cannot do that (on the simulator, see its violations)",
    SYSTEM_NOT_READY = 802: "start the driver's services, such as the fabric manager",
    SYSTEM_DRIVER_MISMATCH = 803: "the driver's library and kernel module do not match; reinstall the driver or reboot",
    COMPAT_NOT_SUPPORTED_ON_DEVICE = 804: "this GPU does not support the forward-compatibility libraries; take their \
        folder, such as /usr/local/cuda/compat, off the library search path, or hide the GPU with CUDA_VISIBLE_DEVICES",
    MPS_CONNECTION_FAILED = 805: MPS,
    MPS_RPC_FAILURE = 806: MPS,
    MPS_SERVER_NOT_READY = 807: MPS,
    MPS_MAX_CLIENTS_REACHED = 808: MPS,
    MPS_MAX_CONNECTIONS_REACHED = 809: MPS,
    MPS_CLIENT_TERMINATED = 810: "the Multi-Process Service has ended this client; restart the process",
    CDP_NOT_SUPPORTED = 811: "the module uses dynamic parallelism, which this set-up, such as MPS, does not support",
    CDP_VERSION_MISMATCH = 812: "build all of the module with one version of dynamic parallelism",
    STREAM_CAPTURE_UNSUPPORTED = 900: CAPTURE,
    STREAM_CAPTURE_INVALIDATED = 901: "an earlier call ruined the graph capture; end it and begin again",
    STREAM_CAPTURE_MERGE = 902: "a stream of one graph capture cannot wait for another capture",
    STREAM_CAPTURE_UNMATCHED = 903: "end the graph capture on the stream where it began",
    STREAM_CAPTURE_UNJOINED = 904: "make the capturing stream wait for every stream that was forked from it",
    STREAM_CAPTURE_ISOLATION = 905: CAPTURE,
    STREAM_CAPTURE_IMPLICIT = 906: CAPTURE,
    CAPTURED_EVENT = 907: CAPTURE,
    STREAM_CAPTURE_WRONG_THREAD = 908: "end the graph capture on the thread where it began",
    TIMEOUT = 909: "the wait ran past its time limit",
    GRAPH_EXEC_UPDATE_FAILURE = 910: "the graph has changed too much for an update; instantiate it again",
    EXTERNAL_DEVICE = 911: DEVICE_FAILED,
    INVALID_CLUSTER_SIZE = 912: "check the launch's cluster size",
    FUNCTION_NOT_LOADED = 913: "load the function first, with cuFuncLoad",
    INVALID_RESOURCE_TYPE = 914: RESOURCES,
    INVALID_RESOURCE_CONFIGURATION = 915: RESOURCES,
    KEY_ROTATION = 916: "confidential computing could not change its keys; see the kernel log",
    UNKNOWN = 999: "the driver gives no cause; see the kernel log",
}
