//! What a short kernel waits for beside a long one, and what a wait costs the host.

use crate::Libraries;
use crate::measure::{Timer, row};
use cuscope::{DeviceAttribute, DeviceBuffer, Event, Function, LaunchConfig, Module, Partition, Stream, args};
use std::time::{Duration, Instant};

/// Each thread runs for so many nanoseconds. The buffer is there only to be ordered.
pub const PTX: &str = "
.version 7.0
.target sm_52
.address_size 64
.visible .entry spin(.param .u64 nanoseconds, .param .u64 buffer) {
    .reg .pred %in_time;
    .reg .u64 %now, %end;
    ld.param.u64 %end, [nanoseconds];
    mov.u64 %now, %globaltimer;
    add.u64 %end, %end, %now;
AGAIN:
    mov.u64 %now, %globaltimer;
    setp.lt.u64 %in_time, %now, %end;
    @%in_time bra AGAIN;
    ret;
}";

pub fn spin(kernel: &Function, stream: &Stream, blocks: u32, time: Duration) {
    let shape = LaunchConfig::new([blocks, 1, 1], [1024, 1, 1]);
    // SAFETY: the kernel takes a `u64` and a pointer, and touches no memory.
    unsafe { kernel.launch(stream, shape, args![time.as_nanos() as u64, 0u64]) }.unwrap();
}

pub fn run(libraries: &Libraries) {
    let kernel = Module::load_in(PTX, &libraries.ours).unwrap().function("spin").unwrap();
    beside_a_long_kernel(&kernel);
    processor_time(&kernel);
}

fn beside_a_long_kernel(kernel: &Function) {
    let gpu = kernel.context();
    let multiprocessors = gpu.device().attribute(DeviceAttribute::MULTIPROCESSOR_COUNT).unwrap().unsigned_abs();
    let one_wave = multiprocessors * kernel.blocks_per_multiprocessor(1024, 0).unwrap();
    let [short, long, urgent] = [0, 0, -5].map(|priority| Stream::with_priority_in(priority, gpu).unwrap());
    let parts = Partition::split_in(&[16], gpu).unwrap();
    let latency = |timer: &Timer, short: &Stream, long: Option<&Stream>| {
        let _scope = gpu.enter().unwrap();
        long.inspect(|long| spin(kernel, long, 4 * one_wave, Duration::from_millis(2)));
        std::thread::sleep(Duration::from_micros(500));
        let start = Instant::now();
        spin(kernel, short, 1, Duration::ZERO);
        short.synchronize().unwrap();
        timer.report(start.elapsed().as_nanos() as f64);
        gpu.synchronize().unwrap();
    };
    row(
        "launch and wait, beside a kernel of four waves of 2 ms",
        1,
        &[1],
        &[
            ("cuscope, with the device idle", &|timer| latency(timer, &short, None)),
            ("cuscope, two streams", &|timer| latency(timer, &short, Some(&long))),
            ("cuscope, a stream of higher priority", &|timer| latency(timer, &urgent, Some(&long))),
            ("cuscope, two partitions", &|timer| latency(timer, parts[0].stream(), Some(parts[1].stream()))),
        ],
    );
}

fn processor_time(kernel: &Function) {
    let gpu = kernel.context();
    let (stream, event) = (Stream::new_in(gpu).unwrap(), Event::new_in(gpu).unwrap());
    gpu.set_sleeping_waits(true).unwrap();
    let later_event = Event::new_in(gpu).unwrap();
    gpu.set_sleeping_waits(false).unwrap();
    let buffer = DeviceBuffer::<u8>::zeroed_in(4096, &stream).unwrap();
    let cost = |timer: &Timer, sleep: bool, wait: &dyn Fn()| {
        gpu.set_sleeping_waits(sleep).unwrap();
        spin(kernel, &stream, 1, Duration::from_millis(100));
        stream.record(&later_event).unwrap();
        stream.record(&event).unwrap();
        let start = cpu_time::ThreadTime::now();
        wait();
        timer.report(start.elapsed().as_nanos() as f64);
        gpu.set_sleeping_waits(false).unwrap();
    };
    let (for_event, for_stream) = (|| event.synchronize().unwrap(), || stream.synchronize().unwrap());
    row(
        "processor time of a wait for 100 ms",
        1,
        &[1],
        &[
            ("cuscope, `Event::synchronize`", &|timer| cost(timer, false, &for_event)),
            ("the same, with waits that sleep", &|timer| cost(timer, true, &|| later_event.synchronize().unwrap())),
            ("the same, for an event from before that setting", &|timer| cost(timer, true, &for_event)),
            ("`Stream::synchronize`, with waits that sleep", &|timer| cost(timer, true, &for_stream)),
            ("`to_vec`, with waits that sleep", &|timer| cost(timer, true, &|| drop(buffer.to_vec().unwrap()))),
        ],
    );
}
