//! A matrix product by cudarc's cuBLAS on our buffers. The handle is in a global, and is destroyed safely however the
//! program ends. It needs a GPU and cuBLAS 13.
//!
//! `cargo run --example cublas -- [normal | reset | early-exit-handler | late-exit-handler]`

mod common;

use cudarc::cublas::sys::cublasOperation_t::{CUBLAS_OP_N, CUBLAS_OP_T};
use cudarc::cublas::{CudaBlas, Gemm, GemmConfig};
use cuscope::with_cudarc::CudarcStream;
use cuscope::{Context, ContextBound, DeviceBuffer, Error, Stream, driver_function};
use std::sync::Mutex;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

const SIZE: usize = 1024;
const BATCH: usize = 8;

static BLAS: Mutex<Option<Blas>> = Mutex::new(None);

struct Blas {
    handle: ContextBound<CudaBlas>,
    stream: CudarcStream,
}

impl Blas {
    fn new(gpu: &Context) -> Outcome<Self> {
        let stream = CudarcStream::new(&Stream::new_in(gpu)?)?;
        let handle = ContextBound::try_new(gpu, || Outcome::Ok(CudaBlas::new(stream.as_cudarc().clone())?))?;
        Ok(Self { handle, stream })
    }

    /// Multiplies each row of `inputs` by the matrix.
    fn multiply(
        &self,
        matrix: &DeviceBuffer<f32>,
        inputs: &DeviceBuffer<f32>,
        outputs: &mut DeviceBuffer<f32>,
    ) -> Outcome {
        assert_eq!([matrix.len(), inputs.len(), outputs.len()], [SIZE * SIZE, BATCH * SIZE, BATCH * SIZE]);
        let (n, batch) = (SIZE as i32, BATCH as i32);
        // cuBLAS reads columns, and we store rows.
        let (transa, transb) = (CUBLAS_OP_T, CUBLAS_OP_N);
        let shape = GemmConfig { transa, transb, m: n, n: batch, k: n, alpha: 1.0, lda: n, ldb: n, beta: 0.0, ldc: n };
        self.stream.foreign_work(|work| {
            let (a, b, mut c) = (work.reads(matrix)?, work.reads(inputs)?, work.writes(outputs)?);
            // SAFETY: the sizes were checked against the shape.
            Ok(unsafe { self.handle.get()?.gemm(shape, &a, &b, &mut c) }?)
        })
    }
}

fn multiply_and_check(blas: &Blas) -> Outcome {
    let _scope = blas.handle.context().enter()?;
    let (matrix, inputs) = (common::numbers(SIZE * SIZE, 1), common::numbers(BATCH * SIZE, 2));
    let mut outputs = DeviceBuffer::zeroed(BATCH * SIZE)?;
    blas.multiply(&DeviceBuffer::from_slice(&matrix)?, &DeviceBuffer::from_slice(&inputs)?, &mut outputs)?;
    let expected: Vec<f32> = inputs.chunks(SIZE).flat_map(|input| common::on_cpu(&matrix, input)).collect();
    assert!(outputs.to_vec()? == expected, "the result differs from the CPU's");
    println!("A product of {SIZE} x {SIZE} and {SIZE} x {BATCH} agrees with the CPU.");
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
    let reset = driver_function("cuDevicePrimaryCtxReset", 12000)?;
    // SAFETY: the signature is that of `cuda.h`, and no call is under way.
    let code = unsafe { std::mem::transmute::<*const _, unsafe extern "C" fn(i32) -> i32>(reset)(0) };
    if code == 0 { Ok(()) } else { Err(format!("the reset failed with {code}").into()) }
}

fn run(ending: &str) -> Outcome {
    match ending {
        "normal" | "reset" | "late-exit-handler" => {}
        "early-exit-handler" => drop_the_global_at_exit(),
        _ => return Err("usage: cublas [normal | reset | early-exit-handler | late-exit-handler]".into()),
    }
    let gpu = Context::primary(0)?;
    multiply_and_check(BLAS.lock().unwrap().insert(Blas::new(&gpu)?))?;

    match ending {
        "normal" => drop_the_global(),
        "late-exit-handler" => drop_the_global_at_exit(),
        "reset" => {
            reset_the_primary_context()?;
            let _revived = Context::primary(0)?;
            assert!(matches!(
                BLAS.lock().unwrap().as_ref().map(|blas| blas.handle.with(|_| ())),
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
