//! A copy from one context to another. Both are on the one GPU.

use crate::Libraries;
use crate::measure::{Timer, is_wanted, row};
use crate::raw::call;
use crate::waiting::{PTX, spin};
use cudarc::driver::CudaContext;
use cuscope::{Context, DeviceBuffer, Event, Module, Stream};
use std::time::Duration;

const COPY: &str = "copy 4 KiB between contexts";
const SENDER: &str = "the sender's next wait, with the receiver busy for 30 ms";
const BYTES: usize = 4096;

pub fn run(libraries: &Libraries) {
    if !is_wanted(COPY) && !is_wanted(SENDER) {
        return;
    }
    let Libraries { raw, ours, cudarc, .. } = libraries;
    let (other, cudarc_other) = (Context::create(0).unwrap(), CudaContext::new_non_primary(0, 0).unwrap());
    let kernel = Module::load_in(PTX, &other).unwrap().function("spin").unwrap();
    let set_up = || {
        [ours, &other]
            .map(|context| DeviceBuffer::from_slice_in(&[0u8; BYTES], &Stream::new_in(context).unwrap()).unwrap())
    };

    let by_hand = |timer: &Timer| {
        let ([source, mut target], _scope) = (set_up(), other.enter().unwrap());
        let (stream, copied) = (target.stream().clone(), Event::new_in(&other).unwrap());
        let (from, to) = (source.device_ptr(source.stream()).unwrap(), target.device_ptr_mut(&stream).unwrap());
        let copy = || {
            call!(raw, cuMemcpyPeerAsync(to, other.as_raw(), from, ours.as_raw(), BYTES, stream.as_raw()));
            call!(raw, cuEventRecord(copied.as_raw(), stream.as_raw()));
        };
        timer.time_and_wait(copy, || stream.synchronize().unwrap());
    };
    let with_cuscope = |timer: &Timer| {
        let [source, mut target] = set_up();
        let stream = target.stream().clone();
        timer.time_and_wait(|| target.copy_from(&source).unwrap(), || stream.synchronize().unwrap());
    };
    let with_cudarc = |timer: &Timer| {
        let [sender, receiver] = [cudarc, &cudarc_other].map(|context| context.new_stream().unwrap());
        let [source, mut target] = [&sender, &receiver].map(|stream| stream.alloc_zeros::<u8>(BYTES).unwrap());
        sender.synchronize().unwrap();
        timer.time_and_wait(|| receiver.memcpy_dtod(&source, &mut target).unwrap(), || receiver.synchronize().unwrap());
    };
    row(
        COPY,
        100,
        &[1],
        &[
            ("raw, with one event", &by_hand),
            ("cuscope, with no context current", &with_cuscope),
            ("cudarc", &with_cudarc),
        ],
    );

    let senders_wait = |timer: &Timer| {
        let [source, mut target] = set_up();
        spin(&kernel, target.stream(), 1, Duration::from_millis(30));
        target.copy_from(&source).unwrap();
        timer.time_once(|| source.stream().synchronize().unwrap());
        target.stream().synchronize().unwrap();
    };
    row(SENDER, 1, &[1], &[("cuscope", &senders_wait)]);
}
