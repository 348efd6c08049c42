//! Allocating and dropping. No contender initializes device memory, and none reads it.

use crate::measure::{Timer, row};
use crate::raw::call;
use crate::{Libraries, cust_stream};
use cudarc::driver::CudaContext;
use cuscope::{BufferPool, DeviceBuffer, PinnedBuffer, Place, Stream};
use std::ptr::null_mut;
use std::sync::{Arc, LazyLock};
use std::time::Instant;

fn take(bytes: usize, place: &impl Place) -> DeviceBuffer<u8> {
    // SAFETY: it is never read.
    unsafe { DeviceBuffer::uninitialized_in(bytes, place) }.unwrap()
}

pub fn run(libraries: &Libraries) {
    let Libraries { raw, ours, cuda_core, .. } = libraries;
    // It keeps the driver's pool from giving its memory back between rounds.
    let _anchor = take(1, ours);
    let in_use = || {
        const USED_NOW: i32 = 7;
        let (mut pool, mut bytes) = (null_mut(), 0);
        call!(raw, cuDeviceGetDefaultMemPool(&mut pool, 0));
        call!(raw, cuMemPoolGetAttribute(pool, USED_NOW, &mut bytes));
        bytes
    };
    let baseline = in_use();

    // With `checked`, each call has around it the calls that cuscope's promises need.
    let by_hand = |timer: &Timer, bytes: usize, checked: bool| {
        let (stream, _scope) = libraries.enter();
        let (context, stream, mut address) = (ours.as_raw(), stream.as_raw(), 0);
        let around = |work: &mut dyn FnMut()| {
            let mut mode = 2;
            call!(raw, cuCtxGetCurrent(&mut null_mut()));
            call!(raw, cuCtxGetId(context, &mut 0));
            call!(raw, cuThreadExchangeStreamCaptureMode(&mut mode));
            work();
            call!(raw, cuThreadExchangeStreamCaptureMode(&mut mode));
        };
        timer.time(|| {
            if checked {
                around(&mut || call!(raw, cuMemAllocAsync(&mut address, bytes, stream)));
                around(&mut || call!(raw, cuMemFreeAsync(address, stream)));
            } else {
                call!(raw, cuMemAllocAsync(&mut address, bytes, stream));
                call!(raw, cuMemFreeAsync(address, stream));
            }
        });
    };
    let with_cuscope = |timer: &Timer, in_scope: bool| {
        let (stream, scope) = libraries.enter();
        let _scope = in_scope.then_some(scope);
        timer.time(|| drop(take(4096, &stream)));
    };
    let in_a_pools_scope = |timer: &Timer| {
        let pool = BufferPool::new(&libraries.enter().0, 1 << 30);
        let _scope = pool.enter().unwrap();
        // SAFETY: it is never read.
        timer.time(|| drop(unsafe { DeviceBuffer::<u8>::uninitialized(4096) }.unwrap()));
    };
    let with_cudarc = |timer: &Timer, context: &Arc<CudaContext>| {
        let stream = context.new_stream().unwrap();
        // SAFETY: it is never read.
        timer.time(|| drop(unsafe { stream.alloc::<u8>(4096) }.unwrap()));
    };
    let with_cust = |timer: &Timer| {
        let (_scope, stream) = (ours.enter().unwrap(), cust_stream());
        timer.time(|| {
            // SAFETY: it is never read.
            unsafe { cust::memory::DeviceBuffer::<u8>::uninitialized_async(4096, &stream) }
                .unwrap()
                .drop_async(&stream)
                .unwrap()
        });
    };
    let with_cuda_core = |timer: &Timer| {
        let stream = cuda_core.new_stream().unwrap();
        // SAFETY: it is never read, and is used on no other stream.
        let cycle = || unsafe {
            cuda_core::DeviceBuffer::<u8>::uninitialized_async(&stream, 4096).unwrap().drop_async(&stream).unwrap()
        };
        // It frees on a worker thread, so wait for that.
        timer.time_and_wait(cycle, || {
            while in_use() > baseline {
                std::thread::sleep(std::time::Duration::from_micros(50));
            }
        });
    };
    row(
        "allocate and drop 4 KiB",
        500,
        &[1, 8],
        &[
            ("raw", &|timer| by_hand(timer, 4096, false)),
            ("raw, with cuscope's eight checking calls", &|timer| by_hand(timer, 4096, true)),
            ("cuscope", &|timer| with_cuscope(timer, true)),
            ("cuscope, with no context current", &|timer| with_cuscope(timer, false)),
            ("cuscope, in a pool's scope", &in_a_pools_scope),
            ("cudarc", &|timer| with_cudarc(timer, &libraries.cudarc)),
            ("cudarc, tracking off", &|timer| with_cudarc(timer, &libraries.cudarc_untracked)),
            ("cust", &with_cust),
            ("cuda-core", &with_cuda_core),
        ],
    );

    for (work, bytes) in [("take and drop 4 KiB", 4096), ("take and drop 16 MiB", 16 << 20)] {
        let shared = BufferPool::new(&ours.default_stream().unwrap(), 1 << 30);
        let own_pool = |timer: &Timer| {
            let pool = BufferPool::new(&libraries.enter().0, 1 << 30);
            timer.time(|| drop(take(bytes, &pool)));
        };
        row(
            work,
            1000,
            &[1, 8],
            &[
                ("raw allocate and free", &|timer| by_hand(timer, bytes, false)),
                ("cuscope, a `BufferPool` for each thread", &own_pool),
                ("cuscope, one `BufferPool` for all", &|timer| timer.time(|| drop(take(bytes, &shared)))),
            ],
        );
    }
}

pub fn pinned(libraries: &Libraries) {
    const BYTES: usize = 256 << 10;
    let Libraries { raw, ours, cudarc, .. } = libraries;
    let in_scope = |timer: &Timer, cycle: &dyn Fn()| {
        let _scope = ours.enter().unwrap();
        timer.time(cycle);
    };
    let by_hand = || {
        let mut start = null_mut();
        call!(raw, cuMemHostAlloc(&mut start, BYTES, 0));
        call!(raw, cuMemFreeHost(start));
    };
    // SAFETY: it is never read.
    let with_cudarc = || drop(unsafe { cudarc.alloc_pinned::<u8>(BYTES) }.unwrap());
    row(
        "make and drop a pinned buffer of 256 KiB",
        50,
        &[1],
        &[
            ("raw", &|timer| in_scope(timer, &by_hand)),
            ("cuscope, which also zeroes it", &|timer| {
                in_scope(timer, &|| drop(PinnedBuffer::<u8>::zeroed(BYTES).unwrap()))
            }),
            ("cudarc", &|timer| in_scope(timer, &with_cudarc)),
        ],
    );
}

pub fn drop_many(libraries: &Libraries) {
    let drop_many = |timer: &Timer, count: u32| {
        let (stream, _scope) = libraries.enter();
        let buffers: Vec<_> = (0..count).map(|_| take(256, &stream)).collect();
        let start = Instant::now();
        drop(buffers);
        timer.report(start.elapsed().as_nanos() as f64 / f64::from(count));
    };
    row(
        "drop one of many buffers",
        1,
        &[1],
        &[
            ("cuscope, 100,000", &|timer| drop_many(timer, 100_000)),
            ("cuscope, 1,000,000", &|timer| drop_many(timer, 1_000_000)),
        ],
    );
}

pub fn many_readers(libraries: &Libraries) {
    // Made once, since the driver is slow to make and destroy so many.
    let streams: LazyLock<Vec<Stream>, _> =
        LazyLock::new(|| (0..10_000).map(|_| Stream::new_in(&libraries.ours).unwrap()).collect());
    let read = |timer: &Timer, count: usize| {
        let (stream, _scope) = libraries.enter();
        let shared = DeviceBuffer::from_slice_in(&[0u8; 256], &stream).unwrap();
        let readers = &streams[..count];
        let start = Instant::now();
        readers.iter().for_each(|stream| _ = shared.device_ptr(stream).unwrap());
        timer.report(start.elapsed().as_nanos() as f64 / count as f64);
    };
    row(
        "add one of many reading streams",
        1,
        &[1],
        &[("cuscope, 1,000", &|timer| read(timer, 1000)), ("cuscope, 10,000", &|timer| read(timer, 10_000))],
    );
}
