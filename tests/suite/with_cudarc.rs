//! cudarc's launches, copies and libraries on our streams and buffers.

use crate::support::kernels::{Kernels, PTX};
use crate::support::*;
use cudarc::cublas::sys::cublasOperation_t::CUBLAS_OP_N;
use cudarc::cublas::{CudaBlas, Gemm, GemmConfig};
use cudarc::curand::CudaRng;
use cudarc::driver::{LaunchConfig, PushKernelArg};
use cuscope::with_cudarc::CudarcStream;
use cuscope::{Context, ContextBound, DeviceBuffer, Partition, Stream};
use std::time::Duration;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

fn rig() -> Outcome<(Context, Kernels, CudarcStream)> {
    let gpu = Context::primary(0)?;
    let (kernels, shared) = (Kernels::load(&gpu)?, CudarcStream::new(&Stream::new_in(&gpu)?)?);
    assert_current(None);
    Ok((gpu, kernels, shared))
}

#[cuscope::test]
fn a_launch_is_ordered_with_our_work() -> Outcome {
    let (gpu, kernels, shared) = rig()?;
    let load = || Outcome::Ok(shared.as_cudarc().context().load_module(PTX.into())?.load_function("add")?);
    let (add, count) = (ContextBound::try_new(&gpu, load)?, large() as u32);
    let (mut input, mut output) =
        (DeviceBuffer::<u32>::zeroed_in(large(), &gpu)?, DeviceBuffer::<u32>::zeroed_in(large(), &gpu)?);
    let gate = kernels.hold(input.stream())?;
    input.fill(5)?;
    shared.foreign_work(|work| {
        let (add, input, mut output) = (add.get()?, work.reads(&input)?, work.writes(&mut output)?);
        let mut launch = shared.as_cudarc().launch_builder(&add);
        // SAFETY: the kernel reads `count` elements and writes as many, on the stream that lent them.
        unsafe {
            launch.arg(&input).arg(&mut output).arg(&count).arg(&1u32).launch(LaunchConfig::for_num_elems(count))
        }?;
        Outcome::Ok(())
    })?;
    drop(input);
    assert!(gate.open_during(|| output.to_vec())? == vec![6; large()]);
    assert_current(None);
    Ok(())
}

#[cuscope::test]
fn a_copy_on_another_stream_of_cudarcs_is_ordered_too() -> Outcome {
    let (gpu, kernels, shared) = rig()?;
    let (mut input, mut output) = (DeviceBuffer::<u32>::zeroed_in(LARGE, &gpu)?, DeviceBuffer::zeroed_in(LARGE, &gpu)?);
    let gate = kernels.hold(input.stream())?;
    input.fill(5)?;
    gate.open_during(|| {
        shared.foreign_work(|work| {
            let other = shared.as_cudarc().context().new_stream()?;
            Outcome::Ok(other.memcpy_dtod(&work.reads(&input)?, &mut work.writes(&mut output)?)?)
        })
    })?;
    assert!(output.to_vec()? == vec![5; LARGE]);
    Ok(())
}

#[cuscope::test]
fn cudarcs_own_slices_are_ordered_on_our_stream() -> Outcome {
    let (gpu, kernels, shared) = rig()?;
    let _scope = gpu.enter()?;
    let null_stream = shared.as_cudarc().context().default_stream();
    let mut theirs = null_stream.clone_htod(&[1u32; 4])?;
    let gate = kernels.hold(shared.stream())?;
    shared.as_cudarc().memset_zeros(&mut theirs)?;
    assert_eq!(gate.open_during(|| null_stream.clone_dtoh(&theirs))?, [0; 4]);
    Ok(())
}

#[cuscope::test]
fn the_stream_lives_for_as_long_as_cudarc_has_it() -> Outcome {
    let (gpu, _, shared) = rig()?;
    let theirs = ContextBound::new(&gpu, shared.as_cudarc().clone());
    drop((shared, gpu));
    assert!(!cuscope::finish_releases(Duration::from_millis(50)));
    theirs.get()?.synchronize()?;
    drop(theirs);
    settle();
    assert!(!foreign::is_primary_active(0));
    Ok(())
}

#[cuscope::test]
fn a_created_context_is_refused() -> Outcome {
    refused(CudarcStream::new(&Context::create(0)?.default_stream()?), &["primary"]);
    Ok(())
}

/// The shape of a product of two square matrices.
fn square(n: i32) -> GemmConfig<f32> {
    let (transa, transb) = (CUBLAS_OP_N, CUBLAS_OP_N);
    GemmConfig { transa, transb, m: n, n, k: n, alpha: 1.0, lda: n, ldb: n, beta: 0.0, ldc: n }
}

#[cuscope::test(gpu)]
#[ignore = "needs a GPU and cuBLAS"]
fn cublas_is_captured() -> Outcome {
    let (gpu, _, shared) = rig()?;
    let blas = ContextBound::try_new(&gpu, || Outcome::Ok(CudaBlas::new(shared.as_cudarc().clone())?))?;
    let mut matrix = DeviceBuffer::<f32>::zeroed_in(64 * 64, &gpu)?;
    let squared = |matrix: &DeviceBuffer<f32>| {
        let mut product = DeviceBuffer::zeroed(matrix.len())?;
        shared.foreign_work(|work| {
            let (input, mut output) = (work.reads(matrix)?, work.writes(&mut product)?);
            // SAFETY: all three have 64 x 64 elements.
            Outcome::Ok(unsafe { blas.get()?.gemm(square(64), &input, &input, &mut output) }?)
        })?;
        Outcome::Ok(product)
    };
    let (graph, fourth_power) = Stream::new_in(&gpu)?.capture(|| squared(&squared(&matrix)?))?;
    for value in [1.0f32, 2.0] {
        matrix.fill(value)?;
        graph.launch(shared.stream())?;
        assert!(fourth_power.to_vec()? == [value.powi(4) * 64f32.powi(3); 64 * 64]);
    }
    Ok(())
}

#[cuscope::test(gpu)]
#[ignore = "needs a GPU, cuBLAS and cuRAND"]
fn cublas_multiplies_what_curand_has_drawn() -> Outcome {
    const N: usize = 256;
    let (gpu, kernels, drawing) = rig()?;
    let multiplying = CudarcStream::new(Partition::split_in(&[16], &gpu)?[0].stream())?;
    let random = ContextBound::try_new(&gpu, || Outcome::Ok(CudaRng::new(7, drawing.as_cudarc().clone())?))?;
    let blas = ContextBound::try_new(&gpu, || Outcome::Ok(CudaBlas::new(multiplying.as_cudarc().clone())?))?;
    let (mut matrix, mut product) =
        (DeviceBuffer::<f32>::zeroed_in(N * N, &gpu)?, DeviceBuffer::zeroed_in(N * N, &gpu)?);
    // The first round loads the libraries' kernels, which waits for the device.
    for is_held_up in [false, true] {
        let gate = is_held_up.then(|| kernels.hold(drawing.stream())).transpose()?;
        drawing.foreign_work(|work| Outcome::Ok(random.get()?.fill_with_uniform(&mut work.writes(&mut matrix)?)?))?;
        multiplying.foreign_work(|work| {
            let (input, mut output) = (work.reads(&matrix)?, work.writes(&mut product)?);
            // SAFETY: all three have N x N elements.
            Outcome::Ok(unsafe { blas.get()?.gemm(square(N as i32), &input, &input, &mut output) }?)
        })?;
        let found = gate.map_or_else(|| product.to_vec(), |gate| gate.open_during(|| product.to_vec()))?;
        let values = matrix.to_vec()?;
        for (index, found) in found.into_iter().enumerate() {
            let expected: f32 = (0..N).map(|k| values[k * N + index % N] * values[index / N * N + k]).sum();
            assert!(expected > 1.0 && (found - expected).abs() < 1e-3, "{index}: {found}, not {expected}");
        }
    }
    Ok(())
}

#[cuscope::test]
fn sharing_a_stream_waits_for_no_kernel() -> Outcome {
    let (gpu, kernels, shared) = rig()?;
    let _gate = kernels.hold(shared.stream())?;
    CudarcStream::new(&Stream::new_in(&gpu)?)?;
    assert!(!shared.stream().is_done()?);
    Ok(())
}

#[cuscope::test(devices = 2)]
#[should_panic(expected = "use cuscope's `copy_from`")]
fn a_copy_to_another_context_is_refused() {
    let [near, far] =
        [0, 1].map(|device| CudarcStream::new(&Stream::new_in(&Context::primary(device).unwrap()).unwrap()).unwrap());
    let source = DeviceBuffer::<u32>::zeroed_in(4, near.stream()).unwrap();
    let _ = near.foreign_work(|work| Outcome::Ok(far.as_cudarc().clone_dtod(&work.reads(&source)?).map(drop)?));
}

#[cuscope::test]
fn its_copy_to_or_from_the_host_is_refused_in_a_capture() -> Outcome {
    let (gpu, _, shared) = rig()?;
    let (mut cell, origin) = (DeviceBuffer::from_slice_in(&[1u32], &gpu)?, Stream::new_in(&gpu)?);
    for is_upload in [true, false] {
        let mut values = vec![2];
        let captured = origin.capture(|| {
            shared.foreign_work(|work| match is_upload {
                true => Outcome::Ok(shared.as_cudarc().memcpy_htod(&values, &mut work.writes(&mut cell)?)?),
                false => Ok(shared.as_cudarc().memcpy_dtoh(&work.reads(&cell)?, &mut values)?),
            })
        });
        assert!(captured.unwrap_err().to_string().contains("copy to or from host memory"));
        assert_eq!([values, cell.to_vec()?], [[2], [1]]);
    }
    Ok(())
}

#[cuscope::test]
fn its_work_outside_foreign_work_is_captured_too() -> Outcome {
    let (gpu, _, shared) = rig()?;
    let _scope = gpu.enter()?;
    let mut theirs = shared.as_cudarc().clone_htod(&[1u32])?;
    shared.stream().synchronize()?;
    let address = cudarc::driver::DevicePtrMut::device_ptr_mut(&mut theirs, shared.as_cudarc()).0;
    let (graph, ()) = Stream::new()?.capture(|| {
        cu::must!(cuMemsetD8Async(address, 0, 4, shared.as_cudarc().cu_stream() as _));
        Outcome::Ok(())
    })?;
    assert_eq!(shared.as_cudarc().clone_dtoh(&theirs)?, [1]);
    graph.launch(shared.stream())?;
    assert_eq!(shared.as_cudarc().clone_dtoh(&theirs)?, [0]);
    Ok(())
}
