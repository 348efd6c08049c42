//! The driver's functions with nothing in between.

use std::ffi::c_void;

pub type Handle = *mut c_void;

macro_rules! functions {
    ($table:ident in $library:literal: $($name:ident($($type:ty),*);)*) => {
        #[allow(non_snake_case)]
        pub struct $table {
            $(pub $name: unsafe extern "C" fn($($type),*) -> i32,)*
        }

        impl $table {
            pub fn load() -> Self {
                // SAFETY: the library is NVIDIA's, it is never unloaded, and the signatures are those of its header.
                unsafe {
                    let library = Box::leak(Box::new(libloading::Library::new($library).unwrap()));
                    Self { $($name: *library.get(stringify!($name)).unwrap(),)* }
                }
            }
        }
    };
}

functions! {
    Raw in "libcuda.so.1":
    cuCtxGetCurrent(*mut Handle);
    cuCtxGetId(Handle, *mut u64);
    cuCtxPushCurrent_v2(Handle);
    cuCtxPopCurrent_v2(*mut Handle);
    cuThreadExchangeStreamCaptureMode(*mut i32);
    cuDeviceGetDefaultMemPool(*mut Handle, i32);
    cuMemPoolGetAttribute(Handle, i32, *mut u64);
    cuMemAllocAsync(*mut u64, usize, Handle);
    cuMemFreeAsync(u64, Handle);
    cuMemHostAlloc(*mut Handle, usize, u32);
    cuMemFreeHost(Handle);
    cuMemcpyHtoDAsync_v2(u64, Handle, usize, Handle);
    cuMemcpyDtoHAsync_v2(Handle, u64, usize, Handle);
    cuMemcpyPeerAsync(u64, Handle, u64, Handle, usize, Handle);
    cuEventRecord(Handle, Handle);
    cuStreamWaitEvent(Handle, Handle, u32);
    cuStreamSynchronize(Handle);
    cuStreamBeginCapture_v2(Handle, i32);
    cuStreamEndCapture(Handle, *mut Handle);
    cuGraphInstantiateWithFlags(*mut Handle, Handle, u64);
    cuGraphDestroy(Handle);
    cuGraphLaunch(Handle, Handle);
    cuGraphExecDestroy(Handle);
    cuLaunchKernel(Handle, u32, u32, u32, u32, u32, u32, u32, Handle, *mut *const u64, *mut Handle);
}

/// Calls the driver and checks its answer, as any program has to.
macro_rules! call {
    ($raw:expr, $name:ident($($arg:expr),*)) => {{
        // SAFETY: every use passes live handles and writable results, as `cuda.h` asks.
        #[allow(clippy::macro_metavars_in_unsafe)]
        let code = unsafe { ($raw.$name)($($arg),*) };
        assert!(code == 0, concat!(stringify!($name), " failed"));
    }};
}

pub(crate) use {call, functions};
