//! A step of many small kernels, launched one by one and replayed as a graph.

use crate::Libraries;
use crate::measure::{Timer, row};
use crate::raw::call;
use crate::work::PTX;
use cudarc::driver::sys::CUgraphInstantiate_flags;
use cudarc::driver::sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
use cudarc::driver::{CudaContext, PushKernelArg};
use cuscope::{DeviceBuffer, LaunchConfig, Module, args};
use std::ptr::null_mut;
use std::sync::Arc;

const KERNELS: usize = 200;
const BUFFERS: usize = 64;

/// Each kernel reads a buffer and writes the next.
fn for_each_kernel<T>(buffers: &mut [T], mut launch: impl FnMut(&T, &mut T)) {
    for kernel in 0..KERNELS {
        let [input, output] = buffers.get_disjoint_mut([kernel % BUFFERS, (kernel + 1) % BUFFERS]).unwrap();
        launch(input, output);
    }
}

pub fn run(libraries: &Libraries) {
    let Libraries { raw, ours, cudarc, cudarc_untracked, .. } = libraries;
    let kernel = Module::load_in(PTX, ours).unwrap().function("idle").unwrap();
    let cudarc_kernel = cudarc.load_module(PTX.into()).unwrap().load_function("idle").unwrap();

    let by_hand = |timer: &Timer, as_graph: bool| {
        let (stream, _scope) = libraries.enter();
        let mut buffers = [(); BUFFERS].map(|()| DeviceBuffer::<u8>::zeroed_in(64, &stream).unwrap());
        let mut addresses = buffers.each_mut().map(|buffer| buffer.device_ptr_mut(&stream).unwrap());
        let (kernel, stream) = (kernel.as_raw(), stream.as_raw());
        let mut step = || {
            for_each_kernel(&mut addresses, |input, output| {
                let mut list = [&raw const *input, &raw const *output];
                call!(raw, cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, list.as_mut_ptr(), null_mut()));
            })
        };
        let (mut graph, mut executable) = (null_mut(), null_mut());
        if as_graph {
            call!(raw, cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_RELAXED as i32));
            step();
            call!(raw, cuStreamEndCapture(stream, &mut graph));
            call!(raw, cuGraphInstantiateWithFlags(&mut executable, graph, 0));
            call!(raw, cuGraphDestroy(graph));
        }
        timer.time(|| {
            if as_graph {
                call!(raw, cuGraphLaunch(executable, stream))
            } else {
                step()
            }
            call!(raw, cuStreamSynchronize(stream));
        });
        if as_graph {
            call!(raw, cuGraphExecDestroy(executable));
        }
    };
    let with_cuscope = |timer: &Timer, as_graph: bool| {
        let (stream, _scope) = libraries.enter();
        let mut buffers = [(); BUFFERS].map(|()| DeviceBuffer::<u8>::zeroed_in(64, &stream).unwrap());
        let mut step = || {
            for_each_kernel(&mut buffers, |input, output| {
                // SAFETY: the kernel takes two pointers and does nothing.
                unsafe { kernel.launch(&stream, LaunchConfig::new([1; 3], [1; 3]), args![input, output]) }.unwrap()
            });
            cuscope::Result::Ok(())
        };
        let graph = as_graph.then(|| stream.capture(&mut step).unwrap().0);
        timer.time(|| {
            graph.as_ref().map_or_else(&mut step, |graph| graph.launch(&stream)).unwrap();
            stream.synchronize().unwrap();
        });
    };
    let with_cudarc = |timer: &Timer, context: &Arc<CudaContext>, as_graph: bool| {
        let stream = context.new_stream().unwrap();
        let mut buffers = [(); BUFFERS].map(|()| stream.alloc_zeros::<u8>(64).unwrap());
        let shape = cudarc::driver::LaunchConfig { grid_dim: (1, 1, 1), block_dim: (1, 1, 1), shared_mem_bytes: 0 };
        let mut step = || {
            for_each_kernel(&mut buffers, |input, output| {
                // SAFETY: the kernel takes two pointers and does nothing.
                unsafe { stream.launch_builder(&cudarc_kernel).arg(input).arg(output).launch(shape) }.unwrap();
            })
        };
        let graph = as_graph.then(|| {
            stream.begin_capture(CU_STREAM_CAPTURE_MODE_RELAXED).unwrap();
            step();
            stream.end_capture(CUgraphInstantiate_flags(0)).unwrap().unwrap()
        });
        timer.time(|| {
            graph.as_ref().map_or_else(&mut step, |graph| graph.launch().unwrap());
            stream.synchronize().unwrap();
        });
    };
    row(
        "a step of 200 kernels over 64 buffers, and a wait",
        20,
        &[1],
        &[
            ("raw", &|timer| by_hand(timer, false)),
            ("raw, as a graph", &|timer| by_hand(timer, true)),
            ("cuscope", &|timer| with_cuscope(timer, false)),
            ("cuscope, as a graph", &|timer| with_cuscope(timer, true)),
            ("cudarc", &|timer| with_cudarc(timer, cudarc, false)),
            ("cudarc, tracking off", &|timer| with_cudarc(timer, cudarc_untracked, false)),
            // With tracking on, its waits for earlier events ruin the capture.
            ("cudarc, tracking off, as a graph", &|timer| with_cudarc(timer, cudarc_untracked, true)),
        ],
    );
}
