//! Copies between ordinary host memory and a device, each with the allocation of its target.

use crate::Libraries;
use crate::measure::{Contender, Method, Timer, is_wanted, row, row_by, time_of};
use crate::raw::{Raw, call};
use cudarc::driver::CudaContext;
use cuscope::{Context, DeviceBuffer, Stream};
use std::process::Command;

/// In the process that makes one first copy: its direction, who makes it, and its size in bytes.
pub const FIRST_COPY: &str = "CUSCOPE_BENCH_FIRST_COPY";

const MIB: usize = 1 << 20;
const DIRECTIONS: [&str; 2] = ["from_slice", "to_vec"];

fn name_of(bytes: usize) -> String {
    if bytes < MIB { format!("{} KiB", bytes >> 10) } else { format!("{} MiB", bytes / MIB) }
}

/// The result frees the memory.
fn raw_from_slice<'a>(raw: &'a Raw, values: &[u8], stream: &'a Stream) -> impl Sized + use<'a> {
    let mut address = 0;
    call!(raw, cuMemAllocAsync(&mut address, values.len(), stream.as_raw()));
    call!(raw, cuMemcpyHtoDAsync_v2(address, values.as_ptr() as _, values.len(), stream.as_raw()));
    call!(raw, cuStreamSynchronize(stream.as_raw()));
    scopeguard::guard(address, |address| call!(raw, cuMemFreeAsync(address, stream.as_raw())))
}

fn raw_to_vec(raw: &Raw, address: u64, bytes: usize, stream: &Stream) -> Vec<u8> {
    let mut values = Vec::with_capacity(bytes);
    call!(raw, cuMemcpyDtoHAsync_v2(values.as_mut_ptr() as _, address, bytes, stream.as_raw()));
    call!(raw, cuStreamSynchronize(stream.as_raw()));
    // SAFETY: the copy has written them all.
    unsafe { values.set_len(bytes) };
    values
}

fn time<T>(timer: &Timer, bytes: usize, mut copy: impl FnMut() -> T) {
    if bytes <= 16 * MIB { timer.time(|| drop(copy())) } else { timer.time_once(copy) }
}

pub fn run(libraries: &Libraries) {
    // The largest comes first, so that the others find cuscope's pinned memory there. The first copies do not.
    for bytes in [1024 * MIB, 128 * MIB, 64 * MIB, 32 * MIB, 16 * MIB, MIB, 64 << 10, 4 << 10] {
        repeated(libraries, bytes);
    }
    for bytes in [4 << 10, 32 * MIB, 512 * MIB] {
        for direction in DIRECTIONS {
            let in_a_new_process = |timer: &Timer, who: &str| {
                let mut process = Command::new(std::env::current_exe().unwrap());
                let output = process.env(FIRST_COPY, format!("{direction} {who} {bytes}")).output().unwrap();
                assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
                timer.report(String::from_utf8(output.stdout).unwrap().parse().unwrap());
            };
            let contenders: [Contender<'_>; 4] = [
                ("raw", &|timer| in_a_new_process(timer, "raw")),
                ("cuscope", &|timer| in_a_new_process(timer, "cuscope")),
                ("cuscope, after a copy of no elements", &|timer| in_a_new_process(timer, "rehearsed")),
                ("cudarc", &|timer| in_a_new_process(timer, "cudarc")),
            ];
            // Only in the shortest of these copies does it show that a library's code runs for the first time.
            let count = if direction == "to_vec" && bytes < MIB { 4 } else { 2 };
            // These are the driver's own copy, which is a third slower in about half of all processes.
            let method = if bytes < 512 * MIB { Method::LowerQuartile } else { Method::Median };
            let work = format!("a process's first `{direction}`, {}", name_of(bytes));
            row_by(method, &work, 1, &[1], &contenders[..count]);
        }
    }
}

fn repeated(libraries: &Libraries, bytes: usize) {
    let [upload, download] = DIRECTIONS.map(|direction| format!("`{direction}` of {}", name_of(bytes)));
    if !is_wanted(&upload) && !is_wanted(&download) {
        return;
    }
    let Libraries { raw, ours, cudarc, .. } = libraries;
    let (stream, cudarc_stream, values) =
        (Stream::new_in(ours).unwrap(), cudarc.new_stream().unwrap(), vec![1u8; bytes]);
    // Once a stream's handle is given out, cuscope asks before each use whether it is capturing. So raw has its own.
    let raw_stream = Stream::new_in(ours).unwrap();
    let [buffer, for_raw] = [&stream, &raw_stream].map(|stream| DeviceBuffer::from_slice_in(&values, stream).unwrap());
    let (address, cudarc_buffer) =
        (for_raw.device_ptr(&raw_stream).unwrap(), cudarc_stream.clone_htod(&values).unwrap());
    let operations = (4 * MIB / bytes).clamp(3, 200) as u32;
    let in_scope = |work: &dyn Fn()| {
        let _scope = ours.enter().unwrap();
        work();
    };
    let wait = || cudarc_stream.synchronize().unwrap();
    row(
        &upload,
        operations,
        &[1],
        &[
            ("raw", &|timer| in_scope(&|| time(timer, bytes, || raw_from_slice(raw, &values, &raw_stream)))),
            ("cuscope", &|timer| {
                in_scope(&|| time(timer, bytes, || DeviceBuffer::from_slice_in(&values, &stream).unwrap()))
            }),
            ("cudarc", &|timer| {
                in_scope(&|| time(timer, bytes, || (cudarc_stream.clone_htod(&values).unwrap(), wait())))
            }),
        ],
    );
    row(
        &download,
        operations,
        &[1],
        &[
            ("raw", &|timer| in_scope(&|| time(timer, bytes, || raw_to_vec(raw, address, bytes, &raw_stream)))),
            ("cuscope", &|timer| in_scope(&|| time(timer, bytes, || buffer.to_vec().unwrap()))),
            ("cudarc", &|timer| {
                in_scope(&|| time(timer, bytes, || (cudarc_stream.clone_dtoh(&cudarc_buffer).unwrap(), wait())))
            }),
        ],
    );
}

/// Makes the copy that [`FIRST_COPY`] describes, and prints its nanoseconds.
pub fn first_copy(gpu: &Context, description: &str) {
    let [direction, who, bytes] = description.split(' ').collect::<Vec<_>>()[..] else { panic!("{description}") };
    let (raw, stream, bytes) = (Raw::load(), Stream::new_in(gpu).unwrap(), bytes.parse().unwrap());
    let _scope = stream.enter().unwrap();
    let time = if direction == "from_slice" {
        let values = vec![1u8; bytes];
        match who {
            "raw" => time_of(|| raw_from_slice(&raw, &values, &stream)),
            _ => time_of(|| DeviceBuffer::from_slice(&values).unwrap()),
        }
    } else if who == "cudarc" {
        let stream = CudaContext::new(0).unwrap().new_stream().unwrap();
        let buffer = stream.alloc_zeros::<u8>(bytes).unwrap();
        stream.synchronize().unwrap();
        time_of(|| (stream.clone_dtoh(&buffer).unwrap(), stream.synchronize().unwrap()))
    } else {
        let buffer = DeviceBuffer::<u8>::zeroed(bytes).unwrap();
        if who == "rehearsed" {
            // This runs cuscope's code for a copy, and not the driver's.
            DeviceBuffer::<u8>::zeroed(0).unwrap().to_vec().unwrap();
        }
        let lent_address = (who == "raw").then(|| buffer.device_ptr(&stream).unwrap());
        stream.synchronize().unwrap();
        match lent_address {
            Some(address) => time_of(|| raw_to_vec(&raw, address, bytes, &stream)),
            None => time_of(|| buffer.to_vec().unwrap()),
        }
    };
    print!("{}", time.as_nanos());
}
