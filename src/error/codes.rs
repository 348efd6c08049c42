//! The driver's result codes that cuscope acts on or can give advice about.

use std::fmt;

/// A `CUresult`. It is an integer and not an enum, since new drivers bring new values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Code(pub i32);

const FAULT: &str =
    "a kernel faulted, and the device is unusable until the process restarts; find the kernel with compute-sanitizer";
const REBUILD: &str = "build the module for this device, with a toolkit no newer than the driver";
const REINSTALL: &str = "the driver's library and kernel module do not match; reinstall the driver or reboot";
const CAPTURE: &str = "this conflicts with a graph capture; make the call before or after it";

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
    STUB_LIBRARY = 34: "take the toolkit's `stubs` folder off the library search path",
    DEVICE_UNAVAILABLE = 46: "another process has the device in exclusive mode; see `nvidia-smi`",
    NO_DEVICE = 100: "see `nvidia-smi`",
    INVALID_DEVICE = 101: "check the ordinal and CUDA_VISIBLE_DEVICES",
    INVALID_IMAGE = 200: "the image must be PTX, a cubin or a fatbin",
    INVALID_CONTEXT = 201: "check raw handles, and that other code balances its pushes and pops",
    NO_BINARY_FOR_GPU = 209: REBUILD,
    ECC_UNCORRECTABLE = 214: "the device's memory is faulty; see `nvidia-smi -q`",
    INVALID_PTX = 218: "the PTX does not compile",
    JIT_COMPILER_NOT_FOUND = 221: "install the driver's PTX compiler library, or load a cubin",
    UNSUPPORTED_PTX_VERSION = 222: REBUILD,
    INVALID_SOURCE = 300: REBUILD,
    OPERATING_SYSTEM = 304: "a system call failed; check limits and the permissions of /dev/nvidia*",
    INVALID_HANDLE = 400: "check that raw handles are alive and belong to this context",
    NOT_FOUND = 500: "check the name",
    NOT_READY = 600: "the work has not finished; synchronize first",
    ILLEGAL_ADDRESS = 700: FAULT,
    LAUNCH_OUT_OF_RESOURCES = 701: "use fewer threads in a block",
    LAUNCH_TIMEOUT = 702: "a kernel ran past the display watchdog's limit; shorten it and restart the process",
    CONTEXT_IS_DESTROYED = 709: "get a new context",
    ASSERT = 710: FAULT,
    HARDWARE_STACK_ERROR = 714: FAULT,
    ILLEGAL_INSTRUCTION = 715: FAULT,
    MISALIGNED_ADDRESS = 716: FAULT,
    INVALID_ADDRESS_SPACE = 717: FAULT,
    INVALID_PC = 718: FAULT,
    LAUNCH_FAILED = 719: FAULT,
    NOT_PERMITTED = 800: "the driver refuses this call here, as it does in a host callback",
    NOT_SUPPORTED = 801: "this driver or device cannot do that (on the simulator, see its violations)",
    SYSTEM_NOT_READY = 802: "start the driver's services, such as the fabric manager",
    SYSTEM_DRIVER_MISMATCH = 803: REINSTALL,
    COMPAT_NOT_SUPPORTED_ON_DEVICE = 804: REINSTALL,
    STREAM_CAPTURE_UNSUPPORTED = 900: CAPTURE,
    STREAM_CAPTURE_INVALIDATED = 901: "an earlier call ruined the graph capture; end it and begin again",
    STREAM_CAPTURE_ISOLATION = 905: CAPTURE,
    STREAM_CAPTURE_IMPLICIT = 906: CAPTURE,
    CAPTURED_EVENT = 907: CAPTURE,
    UNKNOWN = 999: "the driver gives no cause; see the kernel log",
}
