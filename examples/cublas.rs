//! A cuBLAS handle in a global, destroyed safely however the program ends. It needs a GPU and cuBLAS.
//!
//! `cargo run --example cublas -- [normal | reset | early-exit-handler | late-exit-handler]`

mod common;

use cuscope::{Context, ContextBound, DeviceBuffer, Error};
use libloading::Library;
use std::ffi::c_void;
use std::sync::{Mutex, OnceLock};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;
type Handle = *mut c_void;
type Gemv = unsafe extern "C" fn(Handle, i32, i32, i32, *const f32, u64, i32, u64, i32, *const f32, u64, i32) -> i32;

const SIZE: usize = 1024;

static BLAS: Mutex<Option<ContextBound<Blas>>> = Mutex::new(None);
static LIBRARY: OnceLock<Library> = OnceLock::new();

/// Calls a function of cuBLAS, which is loaded at run time so that this builds anywhere.
macro_rules! cublas {
    ($name:literal as $type:ty, $($arg:expr),*) => {
        match LIBRARY.get().ok_or("cuBLAS is not loaded")?.get::<$type>($name)?($($arg),*) {
            0 => Outcome::Ok(()),
            status => Err(format!("{} failed with status {status}", $name).into()),
        }
    };
}

struct Blas(Handle);

// SAFETY: cuBLAS lets a handle move between threads.
unsafe impl Send for Blas {}

impl Blas {
    fn new() -> Outcome<Self> {
        let mut handle = std::ptr::null_mut();
        // SAFETY: the signature is that of `cublas_v2.h`, and `handle` is writable.
        unsafe { cublas!("cublasCreate_v2" as unsafe extern "C" fn(*mut Handle) -> i32, &mut handle) }?;
        Ok(Self(handle))
    }

    fn multiply(
        &self,
        matrix: &DeviceBuffer<f32>,
        vector: &DeviceBuffer<f32>,
        result: &mut DeviceBuffer<f32>,
    ) -> Outcome {
        const TRANSPOSED: i32 = 1; // cuBLAS reads columns, and we store rows
        assert_eq!([matrix.len(), vector.len(), result.len()], [SIZE * SIZE, SIZE, SIZE]);
        let (stream, n) = (matrix.stream(), SIZE as i32);
        let (a, x, y) = (matrix.device_ptr(stream)?, vector.device_ptr(stream)?, result.device_ptr_mut(stream)?);
        // SAFETY: the signatures are those of `cublas_v2.h`, the sizes were checked, and the work goes
        // on the stream that the pointers were asked for.
        unsafe {
            cublas!("cublasSetStream_v2" as unsafe extern "C" fn(Handle, *mut c_void) -> i32, self.0, stream.as_raw())?;
            cublas!("cublasSgemv_v2" as Gemv, self.0, TRANSPOSED, n, n, &1.0, a, n, x, 1, &0.0, y, 1)
        }
    }

    fn destroy(&mut self) -> Outcome {
        // SAFETY: the signature is that of `cublas_v2.h`. `ContextBound` lets this run only while the
        // handle's context is alive and current: after a reset the call would crash.
        unsafe { cublas!("cublasDestroy_v2" as unsafe extern "C" fn(Handle) -> i32, self.0) }
    }
}

impl Drop for Blas {
    fn drop(&mut self) {
        println!("cublasDestroy: {:?}", self.destroy());
    }
}

fn multiply_and_check(blas: &ContextBound<Blas>) -> Outcome {
    let (gpu, matrix, vector) = (blas.context(), common::numbers(SIZE * SIZE, 1), common::numbers(SIZE, 2));
    let (on_device, input) = (DeviceBuffer::from_slice_in(&matrix, gpu)?, DeviceBuffer::from_slice_in(&vector, gpu)?);
    let mut result = DeviceBuffer::zeroed_in(SIZE, gpu)?;
    blas.with(|blas| blas.multiply(&on_device, &input, &mut result))??;
    assert!(result.to_vec()? == common::on_cpu(&matrix, &vector), "the result differs from the CPU's");
    println!("A {SIZE} x {SIZE} product agrees with the CPU.");
    Ok(())
}

extern "C" fn drop_the_global() {
    drop(BLAS.lock().unwrap().take());
    println!("The global is dropped.");
}

fn drop_the_global_at_exit() {
    // SAFETY: the handler is a plain function.
    unsafe { libc::atexit(drop_the_global) };
}

/// What another library's `cudaDeviceReset` does.
fn reset_the_primary_context() -> Outcome {
    // SAFETY: the driver is loaded already, the signature is that of `cuda.h`, and no call is under way.
    let code = unsafe {
        Library::new("libcuda.so.1")?.get::<unsafe extern "C" fn(i32) -> i32>("cuDevicePrimaryCtxReset_v2")?(0)
    };
    if code == 0 { Ok(()) } else { Err(format!("the reset failed with {code}").into()) }
}

fn run(ending: &str) -> Outcome {
    match ending {
        "normal" | "reset" | "late-exit-handler" => {}
        "early-exit-handler" => drop_the_global_at_exit(),
        _ => return Err("usage: cublas [normal | reset | early-exit-handler | late-exit-handler]".into()),
    }
    let gpu = Context::primary(0)?;
    // SAFETY: programs may load cuBLAS at any time.
    let library =
        ["libcublas.so.13", "libcublas.so.12"].into_iter().find_map(|name| unsafe { Library::new(name) }.ok());
    let _ = LIBRARY.set(library.ok_or("cuBLAS 12 or 13 is not on the library search path")?);
    multiply_and_check(BLAS.lock().unwrap().insert(ContextBound::try_new(&gpu, Blas::new)?))?;

    match ending {
        "normal" => drop_the_global(),
        "late-exit-handler" => drop_the_global_at_exit(),
        "reset" => {
            reset_the_primary_context()?;
            let _revived = Context::primary(0)?;
            assert!(matches!(
                BLAS.lock().unwrap().as_ref().map(|blas| blas.with(|_| ())),
                Some(Err(Error::ContextLost))
            ));
            drop_the_global();
        }
        _ => {}
    }
    Ok(())
}

fn main() {
    if let Err(error) = run(std::env::args().nth(1).as_deref().unwrap_or("normal")) {
        eprintln!("{error}");
        std::process::exit(1);
    }
}
