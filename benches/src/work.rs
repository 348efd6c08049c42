//! Launches and copies.

use crate::measure::{Timer, row};
use crate::raw::call;
use crate::{Libraries, cust_stream};
use cudarc::driver::{CudaContext, CudaSlice, PushKernelArg};
use cuscope::{DeviceBuffer, LaunchConfig, Module, PinnedBuffer, args};
use std::ptr::null_mut;
use std::sync::{Arc, Mutex};

pub const PTX: &str =
    ".version 7.0\n.target sm_52\n.address_size 64\n.visible .entry idle(.param .u64 a, .param .u64 b) { ret; }\n";

pub fn run(libraries: &Libraries) {
    launches(libraries);
    copies(libraries);
}

fn launches(libraries: &Libraries) {
    let Libraries { raw, ours, cuda_core, .. } = libraries;
    let _scope = ours.enter().unwrap();
    let kernel = Module::load(PTX).unwrap().function("idle").unwrap();
    let shared = DeviceBuffer::from_slice(&[0u8; 64]).unwrap();
    let cudarc_kernel = libraries.cudarc.load_module(PTX.into()).unwrap().load_function("idle").unwrap();
    let cudarc_shared = libraries.cudarc.new_stream().unwrap().alloc_zeros::<u8>(64).unwrap();
    let cust_module = cust::module::Module::from_ptx(PTX, &[]).unwrap();
    let cuda_core_kernel = cuda_core.load_module_from_image(PTX.as_bytes()).unwrap().load_function("idle").unwrap();
    ours.synchronize().unwrap();

    let by_hand = |timer: &Timer| {
        let (stream, _scope) = libraries.enter();
        let (kernel, raw_stream, address) = (kernel.as_raw(), stream.as_raw(), shared.device_ptr(&stream).unwrap());
        timer.time(|| {
            call!(
                raw,
                cuLaunchKernel(
                    kernel,
                    1,
                    1,
                    1,
                    1,
                    1,
                    1,
                    0,
                    raw_stream,
                    [&raw const address; 2].as_mut_ptr(),
                    null_mut()
                )
            )
        });
        stream.synchronize().unwrap();
    };
    let with_cuscope = |timer: &Timer, shared: Option<&DeviceBuffer<u8>>| {
        let (stream, _scope) = libraries.enter();
        let [own, mut output] = [(); 2].map(|()| DeviceBuffer::<u8>::zeroed_in(64, &stream).unwrap());
        let input = shared.unwrap_or(&own);
        timer.time(|| {
            // SAFETY: the kernel takes two pointers and does nothing.
            unsafe { kernel.launch(&stream, LaunchConfig::new([1; 3], [1; 3]), args![input, &mut output]) }.unwrap()
        });
        stream.synchronize().unwrap();
    };
    let with_cudarc = |timer: &Timer, context: &Arc<CudaContext>, shared: Option<&CudaSlice<u8>>| {
        let stream = context.new_stream().unwrap();
        let [own, mut output] = [(); 2].map(|()| stream.alloc_zeros::<u8>(64).unwrap());
        let (input, shape) = (
            shared.unwrap_or(&own),
            cudarc::driver::LaunchConfig { grid_dim: (1, 1, 1), block_dim: (1, 1, 1), shared_mem_bytes: 0 },
        );
        timer.time(|| {
            // SAFETY: the kernel takes two pointers and does nothing.
            drop(unsafe { stream.launch_builder(&cudarc_kernel).arg(input).arg(&mut output).launch(shape) }.unwrap())
        });
        stream.synchronize().unwrap();
    };
    let with_cust = |timer: &Timer| {
        let (_scope, stream, kernel) =
            (ours.enter().unwrap(), cust_stream(), cust_module.get_function("idle").unwrap());
        let [input, output] = [(); 2].map(|()| cust::memory::DeviceBuffer::from_slice(&[0u8; 64]).unwrap());
        timer.time(|| {
            // SAFETY: the kernel takes two pointers and does nothing.
            unsafe { cust::launch!(kernel<<<1, 1, 0, stream>>>(input.as_device_ptr(), output.as_device_ptr())) }
                .unwrap()
        });
        stream.synchronize().unwrap();
    };
    let with_cuda_core = |timer: &Timer| {
        let stream = cuda_core.new_stream().unwrap();
        let buffers = [(); 2].map(|()| cuda_core::DeviceBuffer::<u8>::zeroed(&stream, 64).unwrap());
        timer.time(|| {
            let mut addresses = buffers.each_ref().map(cuda_core::DeviceBuffer::cu_deviceptr);
            let mut args = addresses.each_mut().map(|address| std::ptr::from_mut(address).cast());
            // SAFETY: the kernel takes two pointers and does nothing.
            unsafe {
                cuda_core::launch_kernel_on_stream(&cuda_core_kernel, (1, 1, 1), (1, 1, 1), 0, &stream, &mut args)
            }
            .unwrap();
        });
        stream.synchronize().unwrap();
    };
    row(
        "launch with two buffers",
        500,
        &[1, 8],
        &[
            ("raw", &by_hand),
            ("cuscope", &|timer| with_cuscope(timer, None)),
            ("cuscope, all threads reading one buffer", &|timer| with_cuscope(timer, Some(&shared))),
            ("cudarc", &|timer| with_cudarc(timer, &libraries.cudarc, None)),
            ("cudarc, all threads reading one buffer", &|timer| {
                with_cudarc(timer, &libraries.cudarc, Some(&cudarc_shared))
            }),
            ("cudarc, tracking off", &|timer| with_cudarc(timer, &libraries.cudarc_untracked, None)),
            ("cust (tracks nothing)", &with_cust),
            ("cuda-core raw launch (tracks nothing)", &with_cuda_core),
        ],
    );
}

fn copies(libraries: &Libraries) {
    const BYTES: usize = 256 << 20;
    let Libraries { raw, cudarc, .. } = libraries;
    let (stream, _scope) = libraries.enter();
    let data: Vec<u8> = (0..BYTES).map(|at| (at % 251) as u8).collect();
    let [for_raw, device] = [(); 2].map(|()| DeviceBuffer::from_slice_in(&data, &stream).unwrap());
    let ours = Mutex::new((device, PinnedBuffer::from_slice(&data).unwrap()));
    let cudarc_stream = cudarc.new_stream().unwrap();
    // SAFETY: the pinned memory is written by a copy just below, before anything reads it.
    let (device, mut host) =
        (cudarc_stream.clone_htod(&data).unwrap(), unsafe { cudarc.alloc_pinned_with_flags::<u8>(BYTES, 0) }.unwrap());
    cudarc_stream.memcpy_dtoh(&device, &mut host).unwrap();
    let theirs = Mutex::new((device, host));
    let (address, mut raw_host) = (for_raw.device_ptr(&stream).unwrap(), null_mut());
    call!(raw, cuMemHostAlloc(&mut raw_host, BYTES, 0));
    call!(raw, cuMemcpyDtoHAsync_v2(raw_host, address, BYTES, stream.as_raw()));
    let raw_host = raw_host as usize;

    for (work, is_upload) in [("copy 256 MiB from pinned memory", true), ("copy 256 MiB to pinned memory", false)] {
        let by_hand = |timer: &Timer| {
            let _scope = stream.context().enter().unwrap();
            timer.time(|| {
                match is_upload {
                    true => call!(raw, cuMemcpyHtoDAsync_v2(address, raw_host as _, BYTES, stream.as_raw())),
                    false => call!(raw, cuMemcpyDtoHAsync_v2(raw_host as _, address, BYTES, stream.as_raw())),
                }
                call!(raw, cuStreamSynchronize(stream.as_raw()));
            });
        };
        let with_cuscope = |timer: &Timer| {
            let (device, host) = &mut *ours.lock().unwrap();
            timer.time(|| {
                let queued = if is_upload {
                    device.copy_from_pinned(host, &stream)
                } else {
                    device.copy_to_pinned(host, &stream)
                };
                queued.and_then(|()| stream.synchronize()).unwrap();
            });
        };
        let with_cudarc = |timer: &Timer| {
            let (device, host) = &mut *theirs.lock().unwrap();
            timer.time(|| {
                let queued = if is_upload {
                    cudarc_stream.memcpy_htod(&*host, device)
                } else {
                    cudarc_stream.memcpy_dtoh(&*device, host)
                };
                queued.and_then(|()| cudarc_stream.synchronize()).unwrap();
            });
        };
        row(work, 3, &[1], &[("raw", &by_hand), ("cuscope", &with_cuscope), ("cudarc", &with_cudarc)]);
    }
    call!(raw, cuMemFreeHost(raw_host as _));
}
