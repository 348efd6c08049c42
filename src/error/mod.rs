//! What can go wrong, and who is told when it does in a drop.

mod codes;
pub(crate) mod hook;

pub(crate) use codes::Code;
use std::fmt;
use std::path::PathBuf;

/// The result of a call into cuscope. In a closure, `cuscope::Result::Ok(value)` names the error type.
///
/// [`result::Result`](crate::result::Result) also takes another error type.
pub type Result<T> = std::result::Result<T, Error>;

/// Names one context, for the life of the process, without keeping it alive.
///
/// A primary context that is reset and started again has a new one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ContextId {
    pub(crate) number: u64,
    pub(crate) device: usize,
}

impl fmt::Display for ContextId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "context {} on device {}", self.number, self.device)
    }
}

/// Why a call failed. The message names the cause and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A constructor was called outside every scope.
    #[error("no context: call this inside `with_context!`, or use its `_in` twin and name the context")]
    NoContext,

    /// Other code reset the context.
    #[error("the context was reset by other code, and all it held is lost: get a new one and make its resources again")]
    ContextLost,

    /// The driver's library could not be loaded.
    #[error(
        "no CUDA driver could be loaded ({reason}): install the NVIDIA driver, or put its library on the search path; \
         with no GPU, start the program with `cuscope-sim run`"
    )]
    #[non_exhaustive]
    DriverNotFound {
        /// What the loader said.
        reason: String,
    },

    /// The library that was loaded is the toolkit's stub.
    #[error(
        "the CUDA library is the toolkit's stub, which is only for linking: take its `stubs` folder off the library search path"
    )]
    StubDriver,

    /// The driver is older than CUDA 12.0, or than this call needs.
    #[error("the driver supports CUDA {}.{}, and {needed_by} needs {}.{} or later: update the NVIDIA driver", found.0, found.1, needed.0, needed.1)]
    #[non_exhaustive]
    DriverTooOld {
        /// The driver's CUDA version, major and minor.
        found: (u32, u32),
        /// The oldest that works.
        needed: (u32, u32),
        /// What needs that version, such as `"a partition"`.
        needed_by: &'static str,
    },

    /// The simulator was chosen too late.
    #[error("the installed driver is already in use: choose the simulator before any other call into cuscope")]
    DriverAlreadyStarted,

    /// The driver sees no device.
    #[error("no CUDA device is visible: check `nvidia-smi`, and that CUDA_VISIBLE_DEVICES does not hide them all")]
    NoDevice,

    /// There is no device with this ordinal.
    #[error("there is no device {ordinal}: {count} visible, so use an ordinal below {count}")]
    #[non_exhaustive]
    InvalidOrdinal {
        /// The ordinal that was asked for.
        ordinal: usize,
        /// How many devices are visible.
        count: usize,
    },

    /// The device has too little free memory, even after cuscope has given back what it kept idle
    /// and has waited a second for releases under way.
    #[error("out of memory: cannot allocate {bytes} bytes on device {device}; drop other buffers or ask for less")]
    #[non_exhaustive]
    OutOfMemory {
        /// The size that was asked for.
        bytes: usize,
        /// The device's ordinal.
        device: usize,
    },

    /// The host has too little memory, or cannot pin so much.
    #[error("out of memory: cannot allocate {bytes} bytes on the host; drop other buffers or ask for less")]
    #[non_exhaustive]
    OutOfHostMemory {
        /// The size that was asked for.
        bytes: usize,
    },

    /// A buffer's size in bytes does not fit in an `isize`.
    #[error("the size of {len} elements of {element_size} bytes overflows: check how the length was computed")]
    #[non_exhaustive]
    SizeOverflow {
        /// The number of elements.
        len: usize,
        /// The size of one.
        element_size: usize,
    },

    /// The two sides of a copy differ in length.
    #[error("cannot copy {from} elements into {to}: the lengths must be equal, so slice the longer side")]
    #[non_exhaustive]
    LengthMismatch {
        /// The length of the source.
        from: usize,
        /// The length of the destination.
        to: usize,
    },

    /// A view would not lie inside its buffer.
    #[error("the range {start}..{end} is not inside {len} elements: it needs start <= end <= {len}")]
    #[non_exhaustive]
    OutOfRange {
        /// The first index.
        start: usize,
        /// One past the last.
        end: usize,
        /// The length of what was sliced.
        len: usize,
    },

    /// Two things that must share a context do not.
    #[error(
        "the {resource} belongs to {owner} but is used in {used_in}: use a stream of its own context, make both in one, or copy data across with `copy_from`"
    )]
    #[non_exhaustive]
    WrongContext {
        /// The kind of resource, such as `"buffer"`.
        resource: &'static str,
        /// The context that owns it.
        owner: ContextId,
        /// The context of the stream or event that it was used with.
        used_in: ContextId,
    },

    /// The process is a fork of one that had started the driver.
    #[error("CUDA cannot be used in the child of a fork: fork before the first CUDA call, or exec a new program")]
    Forked,

    /// The process is exiting and the driver has shut down.
    #[error("the CUDA driver has shut down because the process is exiting: finish GPU work before that")]
    ShutDown,

    /// The call was made in a stream's host callback.
    #[error("CUDA cannot be called in a stream's host callback: send the work to another thread")]
    InHostCallback,

    /// A graph is being captured, and the call cannot be part of it, or would ruin the capture.
    #[error(
        "a stream is capturing a graph, and this call cannot be part of it or would ruin the capture: make it before or \
         after, as with all waits, reads to the host, pinned copies, replays, other contexts, and other threads' uses of that stream"
    )]
    Capturing,

    /// A module's file could not be read.
    #[error("cannot read the module {}: {reason}", path.display())]
    #[non_exhaustive]
    ModuleFile {
        /// The file.
        path: PathBuf,
        /// The kind of failure.
        kind: std::io::ErrorKind,
        /// What the system said.
        reason: String,
    },

    /// An image is not valid PTX, cubin or fatbin, or has no code for this device.
    #[error("cannot load the module: {reason}")]
    #[non_exhaustive]
    InvalidModule {
        /// What is wrong, with the compiler's log if there is one.
        reason: String,
    },

    /// A module has no kernel with this name.
    #[error("the module has no kernel named {name:?}: check the spelling, and declare C++ kernels `extern \"C\"`")]
    #[non_exhaustive]
    KernelNotFound {
        /// The name that was asked for.
        name: String,
    },

    /// An argument of the call, or of the kernel that it launches, is not acceptable.
    #[error("{reason}")]
    #[non_exhaustive]
    InvalidArgument {
        /// What is wrong with it.
        reason: String,
    },

    /// NCCL's library could not be loaded, or is too old.
    #[error(
        "NCCL is not usable ({reason}): install NCCL 2.14 or later, as the package `libnccl2` or with \
         `pip install nvidia-nccl-cu13`, and put the folder of `libnccl.so.2` on LD_LIBRARY_PATH"
    )]
    #[non_exhaustive]
    NcclNotFound {
        /// What the loader said.
        reason: String,
    },

    /// A communicator could not be made, or has failed for good. Memory that may hold partial data gives this too.
    #[error(
        "communication has failed ({reason}): drop the communicator and the buffers that were being written, and join a new group"
    )]
    #[non_exhaustive]
    Communication {
        /// Which rank, and what has happened to it.
        reason: String,
    },

    /// The system would not start a thread that cuscope needs.
    #[error("cannot start a background thread ({reason}): raise the limit on threads")]
    #[non_exhaustive]
    Thread {
        /// What the system said.
        reason: String,
    },

    /// Any other answer of the driver, a kernel's fault included.
    #[error("{call} failed with {}", Code(*code))]
    #[non_exhaustive]
    Driver {
        /// The driver function that gave the answer.
        call: &'static str,
        /// Its `CUresult`.
        code: i32,
    },
}

impl Error {
    /// The error for a driver's answer.
    #[cold]
    pub(crate) fn from_driver(call: &'static str, code: Code) -> Self {
        match code {
            Code::DEINITIALIZED => Self::ShutDown,
            Code::STUB_LIBRARY => Self::StubDriver,
            Code::NO_DEVICE => Self::NoDevice,
            Code::CONTEXT_IS_DESTROYED => Self::ContextLost,
            // Other calls have other reasons to give this answer.
            Code::NOT_PERMITTED if matches!(call, "cuCtxGetCurrent" | "cuCtxGetId") => Self::InHostCallback,
            _ => Self::Driver { call, code: code.0 },
        }
    }

    /// The versions are as `cuDriverGetVersion` gives them.
    pub(crate) fn too_old(found: i32, needed: i32, needed_by: &'static str) -> Self {
        let split = |version: i32| (version.unsigned_abs() / 1000, version.unsigned_abs() % 1000 / 10);
        Self::DriverTooOld { found: split(found), needed: split(needed), needed_by }
    }

    pub(crate) fn invalid(reason: impl Into<String>) -> Self {
        Self::InvalidArgument { reason: reason.into() }
    }

    /// Whether this is that answer of the driver, and has no variant of its own.
    pub(crate) fn is(&self, wanted: Code) -> bool {
        matches!(self, Self::Driver { code, .. } if *code == wanted.0)
    }

    pub(crate) fn is_out_of_memory(&self) -> bool {
        self.is(Code::OUT_OF_MEMORY) || matches!(self, Self::OutOfHostMemory { .. })
    }

    /// Whether the driver is out of reach for good, so that nothing needs releasing or reporting.
    pub(crate) fn is_driver_gone(&self) -> bool {
        matches!(self, Self::Forked | Self::ShutDown)
    }
}
