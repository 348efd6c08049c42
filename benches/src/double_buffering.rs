//! One stream uploads into two buffers in turn, and another computes on them for about as long.

use crate::Libraries;
use crate::measure::{Timer, is_wanted, row, time_of};
use crate::raw::call;
use crate::waiting::PTX;
use cudarc::driver::PushKernelArg;
use cuscope::{DeviceBuffer, Event, LaunchConfig, Module, PinnedBuffer, Stream, args};
use std::ptr::null_mut;

const WORK: &str = "double buffering: upload 16 MiB and compute on it";
const BYTES: usize = 16 << 20;

/// Gives 0, 1, 0, 1...
fn slots_in_turn() -> impl FnMut() -> usize {
    let mut slot = 1;
    move || {
        slot = 1 - slot;
        slot
    }
}

pub fn run(libraries: &Libraries) {
    if !is_wanted(WORK) {
        return;
    }
    let Libraries { raw, ours, cudarc, .. } = libraries;
    let kernel = Module::load_in(PTX, ours).unwrap().function("spin").unwrap();
    let cudarc_kernel = cudarc.load_module(PTX.into()).unwrap().load_function("spin").unwrap();
    let [host, for_raw] = [(); 2].map(|()| PinnedBuffer::<u8>::zeroed_in(BYTES, ours).unwrap());
    let raw_host = for_raw.as_slice().unwrap();
    let set_up = || {
        let streams = [(); 2].map(|()| Stream::new_in(ours).unwrap());
        let slots = [(); 2].map(|()| DeviceBuffer::<u8>::zeroed_in(BYTES, &streams[0]).unwrap());
        streams[0].synchronize().unwrap();
        (ours.enter().unwrap(), streams, slots)
    };
    let nanoseconds = {
        let (_scope, [stream, _], [mut slot, _]) = set_up();
        let mut upload = || stream.copy(&mut slot, &host).and_then(|()| stream.synchronize()).unwrap();
        (0..5).map(|_| time_of(&mut upload)).min().unwrap().as_nanos() as u64
    };

    let by_hand = |timer: &Timer| {
        let (_scope, [filling, computing], mut slots) = set_up();
        let addresses = slots.each_mut().map(|slot| slot.device_ptr_mut(&filling).unwrap());
        let [filled, computed] = [(); 2].map(|()| [(); 2].map(|()| Event::new_in(ours).unwrap()));
        let (kernel, filling, computing, mut next) =
            (kernel.as_raw(), filling.as_raw(), computing.as_raw(), slots_in_turn());
        let step = || {
            let slot = next();
            let mut list = [&raw const nanoseconds, &raw const addresses[slot]];
            call!(raw, cuStreamWaitEvent(filling, computed[slot].as_raw(), 0));
            call!(raw, cuMemcpyHtoDAsync_v2(addresses[slot], raw_host.as_ptr() as _, BYTES, filling));
            call!(raw, cuEventRecord(filled[slot].as_raw(), filling));
            call!(raw, cuStreamWaitEvent(computing, filled[slot].as_raw(), 0));
            call!(raw, cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, computing, list.as_mut_ptr(), null_mut()));
            call!(raw, cuEventRecord(computed[slot].as_raw(), computing));
        };
        timer.time_and_wait(step, || call!(raw, cuStreamSynchronize(computing)));
    };
    let with_cuscope = |timer: &Timer| {
        let ((_scope, [filling, computing], mut slots), mut next) = (set_up(), slots_in_turn());
        let step = || {
            let slot = &mut slots[next()];
            filling.copy(slot, &host).unwrap();
            // SAFETY: the kernel takes a `u64` and a pointer, and touches no memory.
            unsafe { kernel.launch(&computing, LaunchConfig::new([1; 3], [1; 3]), args![nanoseconds, &*slot]) }
                .unwrap();
        };
        timer.time_and_wait(step, || computing.synchronize().unwrap());
    };
    // SAFETY: its contents matter to nobody.
    let cudarc_host = unsafe { cudarc.alloc_pinned_with_flags::<u8>(BYTES, 0) }.unwrap();
    let with_cudarc = |timer: &Timer| {
        let [filling, computing] = [(); 2].map(|()| cudarc.new_stream().unwrap());
        let (mut slots, mut next) = ([(); 2].map(|()| filling.alloc_zeros::<u8>(BYTES).unwrap()), slots_in_turn());
        let shape = cudarc::driver::LaunchConfig { grid_dim: (1, 1, 1), block_dim: (1, 1, 1), shared_mem_bytes: 0 };
        let step = || {
            let slot = &mut slots[next()];
            filling.memcpy_htod(&cudarc_host, slot).unwrap();
            // SAFETY: the kernel takes a `u64` and a pointer, and touches no memory.
            unsafe { computing.launch_builder(&cudarc_kernel).arg(&nanoseconds).arg(&*slot).launch(shape) }.unwrap();
        };
        timer.time_and_wait(step, || computing.synchronize().unwrap());
    };
    row(
        WORK,
        50,
        &[1],
        &[("raw, with events placed by hand", &by_hand), ("cuscope", &with_cuscope), ("cudarc", &with_cudarc)],
    );
}
