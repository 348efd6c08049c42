//! The driver's handles, as distinct types. None of them owns anything.

use std::ffi::c_void;

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub(crate) struct $name(pub *mut c_void);

        // SAFETY: we never read through the pointer, and the driver takes its handles on any thread.
        unsafe impl Send for $name {}
        // SAFETY: as for `Send`.
        unsafe impl Sync for $name {}
    )*};
}

handles! {
    /// `CUcontext`.
    RawContext,
    /// `CUstream`.
    RawStream,
    /// `CUevent`.
    RawEvent,
    /// `CUmemoryPool`.
    RawPool,
    /// `CUmodule`.
    RawModule,
    /// `CUfunction`.
    RawFunction,
    /// `CUgreenCtx`.
    RawGreenContext,
    /// `CUdevResourceDesc`.
    RawDescriptor,
    /// `CUgraph`.
    RawGraph,
    /// `CUgraphNode`.
    RawNode,
    /// `CUgraphExec`.
    RawExecutable,
}

impl RawContext {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }
}

impl RawStream {
    /// Whether this is the null stream, or `CU_STREAM_LEGACY`, which is another name for it.
    pub fn is_null_stream(self) -> bool {
        self.0.addr() <= 1
    }

    /// Whether this is `CU_STREAM_PER_THREAD`, which names another stream on each thread.
    pub fn is_per_thread(self) -> bool {
        self.0.addr() == 2
    }
}

/// `CUdevice`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(transparent)]
pub(crate) struct RawDevice(pub i32);

/// `CUdeviceptr`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct DevicePtr(pub u64);

impl DevicePtr {
    pub fn offset(self, bytes: usize) -> Self {
        Self(self.0.wrapping_add(bytes as u64))
    }
}

/// `CUstreamCaptureMode`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct CaptureMode(i32);

impl CaptureMode {
    pub const RELAXED: Self = Self(2);
}

/// `CUstreamCallback`.
pub(crate) type StreamCallback = unsafe extern "C" fn(RawStream, crate::error::Code, *mut c_void);

/// `CUmemLocation`.
#[repr(C)]
pub(crate) struct Location {
    pub kind: i32,
    pub id: i32,
}

/// `CUmemPoolProps`.
#[repr(C)]
pub(crate) struct PoolProperties {
    pub allocation_type: i32,
    pub handle_types: i32,
    pub location: Location,
    /// The other fields, for which zero is the default.
    pub rest: [u64; 9],
}

/// `CUmemAccessDesc`.
#[repr(C)]
pub(crate) struct PoolAccess {
    pub location: Location,
    pub flags: i32,
}

/// `CUdevResource`, of the type that is a set of multiprocessors.
#[derive(Clone, Copy, Default)]
#[repr(C, align(8))]
pub(crate) struct Multiprocessors {
    kind: i32,
    private: [u32; 23],
    pub count: u32,
    rest: [u32; 11],
}

/// `CUDA_MEMCPY2D`.
#[repr(C)]
pub(crate) struct Copy2d {
    pub source: Copy2dSide,
    pub target: Copy2dSide,
    pub row_bytes: usize,
    pub rows: usize,
}

/// The fields of `CUDA_MEMCPY2D` that start with `src`, or with `dst`.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Copy2dSide {
    first_byte_and_row: [usize; 2],
    memory_type: i32,
    host: usize,
    device: u64,
    array: usize,
    pitch: usize,
}

impl Copy2dSide {
    pub fn on_host(address: u64, pitch: usize) -> Self {
        Self { memory_type: 1, host: address as usize, pitch, ..Self::default() }
    }

    pub fn on_device(address: u64, pitch: usize) -> Self {
        Self { memory_type: 2, device: address, pitch, ..Self::default() }
    }
}

/// `CUDA_MEMCPY3D`.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Copy3d {
    pub sides: [Copy3dSide; 2],
    size: [usize; 3],
}

/// The fields of `CUDA_MEMCPY3D` that start with `src`, or with `dst`.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Copy3dSide {
    position: [usize; 4],
    pub memory_type: i32,
    host: usize,
    pub device: DevicePtr,
    rest: [usize; 4],
}
