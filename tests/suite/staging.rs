//! Large copies of slices, which go through pinned chunks on several threads.

use crate::support::kernels::Kernels;
use crate::support::*;
use cuscope::{Context, DeviceBuffer, Error, PinnedBuffer, Result, Stream, set_copy_threads, sim};

/// The smallest copy that is staged in both directions.
pub const BYTES: usize = 64 << 20;

/// Bytes that repeat at no power of two, so that a chunk in the wrong place shows.
fn noise(len: usize) -> Vec<u8> {
    let period: Vec<u8> = pattern(100_003, 0).into_iter().map(|value| (value >> 24) as u8).collect();
    let mut values = period.repeat(len.div_ceil(period.len()));
    values.truncate(len);
    values
}

fn copy_calls(work: impl FnOnce()) -> usize {
    calls(work).iter().filter(|name| name.starts_with("cuMemcpy")).count()
}

fn round_trip(values: &[u8], stream: &Stream) -> Result<()> {
    assert!(DeviceBuffer::from_slice_in(values, stream)?.to_vec()? == values);
    Ok(())
}

#[cuscope::test]
fn any_size_and_offset_arrives_with_any_number_of_threads() -> Result<()> {
    let (gpu, values) = (Context::primary(0)?, noise(BYTES + 5000));
    for (threads, skip, len) in
        [(1, 0, BYTES), (3, 1, BYTES + 1), (7, 3, BYTES + 4095), (usize::MAX, 900, BYTES + 4097)]
    {
        set_copy_threads(threads);
        let (mut buffer, mut back) = (DeviceBuffer::<u8>::zeroed_in(len + 2, &gpu)?, vec![0xEE; len + 2]);
        buffer.slice_mut(1..=len)?.copy_from_slice(&values[skip..][..len])?;
        assert!(buffer.to_vec()? == [&[0], &values[skip..][..len], &[0]].concat(), "{threads} threads");
        buffer.stream().copy(&mut back[1..=len], &buffer.slice(1..=len)?)?;
        assert!(back == [&[0xEE], &values[skip..][..len], &[0xEE]].concat(), "{threads} threads");
        assert_current(None);
    }
    Ok(())
}

#[cuscope::test(gpu)]
#[ignore = "needs a GPU"]
fn a_gibibyte_arrives_with_the_default_settings() -> Result<()> {
    round_trip(&noise((1 << 30) + 1), &Context::primary(0)?.default_stream()?)
}

#[cuscope::test(simulator)]
fn only_large_copies_of_ordinary_memory_are_staged_and_that_can_be_switched_off() -> Result<()> {
    let (stream, values) = (Stream::new_in(&Context::primary(0)?)?, noise(BYTES));
    let pinned = PinnedBuffer::from_slice_in(&values, &stream)?;
    let upload = |values: &[u8]| copy_calls(|| drop(DeviceBuffer::from_slice_in(values, &stream).unwrap()));
    assert_eq!(upload(&values), 1, "by default, so small a copy does not pay for the pinned memory");
    set_copy_threads(2);
    assert_eq!([upload(&values), upload(&values[1..]), upload(pinned.as_slice()?)], [32, 1, 1]);
    let buffer = DeviceBuffer::<u8>::zeroed_in(BYTES / 2, &stream)?;
    let download = |skip: usize| copy_calls(|| drop(buffer.slice(skip..).unwrap().to_vec().unwrap()));
    assert_eq!([download(0), download(1)], [16, 1], "a download gains from half the size on");
    set_copy_threads(0);
    assert_eq!(upload(&values), 1);
    Ok(())
}

#[cuscope::test]
fn a_copy_comes_after_earlier_work_on_any_stream() -> Result<()> {
    set_copy_threads(3);
    let gpu = Context::primary(0)?;
    let (kernels, other) = (Kernels::load(&gpu)?, Stream::new_in(&gpu)?);
    let (small, mut seen) = (DeviceBuffer::from_slice_in(&[7u32], &gpu)?, DeviceBuffer::zeroed_in(1, &gpu)?);
    let mut buffer = DeviceBuffer::zeroed_in(BYTES / 4, &gpu)?;
    // The first one pins memory, which may wait for kernels.
    buffer.to_vec()?;
    let gate = kernels.hold(&other)?;
    kernels.add(&other, &small, &mut buffer, 0)?;
    assert_eq!(gate.open_during(|| buffer.to_vec())?[0], 7);

    let (gate, ones) = (kernels.hold(&other)?, vec![1; BYTES / 4]);
    kernels.add(&other, &buffer, &mut seen, 0)?;
    gate.open_during(|| buffer.copy_from_slice(&ones))?;
    assert_eq!(seen.to_vec()?, [7]);
    Ok(())
}

#[cuscope::test(simulator)]
fn after_a_failure_part_way_nothing_touches_the_slice() -> Result<()> {
    set_copy_threads(4);
    let (stream, values) = (Stream::new_in(&Context::primary(0)?)?, noise(BYTES));
    let (mut buffer, mut back) = (DeviceBuffer::from_slice_in(&values, &stream)?, vec![0; BYTES]);
    let _drop_failures = collect_drop_failures();
    let all = calls(|| stream.copy(&mut back[..], &buffer).unwrap());
    let first_copy = all.iter().position(|name| name.starts_with("cuMemcpy")).unwrap();
    for passing in [1, 9, 14] {
        sim::fail_after(first_copy + passing, UNKNOWN);
        refused(stream.copy(&mut back[..], &buffer), &["999"]);
        back.fill(0);
        std::thread::sleep(std::time::Duration::from_millis(20));
        assert!(back == vec![0; BYTES]);

        sim::fail_after(first_copy + passing, UNKNOWN);
        refused(buffer.copy_from_slice(&values.clone()), &["999"]);
    }
    round_trip(&values, &stream)
}

#[cuscope::test(simulator)]
fn a_copy_works_when_no_memory_can_be_pinned() -> Result<()> {
    set_copy_threads(2);
    let (buffer, values) = (DeviceBuffer::<u8>::zeroed_in(BYTES, &Context::primary(0)?)?, vec![0; BYTES]);
    sim::fail_next("cuMemAllocFromPoolAsync", UNKNOWN);
    assert_eq!(copy_calls(|| assert!(buffer.to_vec().unwrap() == values)), 1);
    Ok(())
}

fn the_chunks_are_kept_until_a_trim() -> Result<()> {
    set_copy_threads(2);
    let stream = Stream::new_in(&Context::primary(0)?)?;
    (0..2).try_for_each(|_| round_trip(&noise(BYTES), &stream))?;
    assert_eq!(live("pinned"), 1, "{:?}", sim::live_resources());
    stream.context().trim_memory()?;
    assert_eq!(live("pinned"), 0);
    // The harness checks that the context's end frees them too.
    round_trip(&noise(BYTES), &stream)
}

#[cuscope::test(simulator)]
fn chunks_from_a_pool_are_kept_until_a_trim() -> Result<()> {
    the_chunks_are_kept_until_a_trim()
}

#[cuscope::test(simulator)]
fn registered_chunks_are_kept_until_a_trim() -> Result<()> {
    sim::set_memory_pools(false);
    the_chunks_are_kept_until_a_trim()
}

#[cuscope::test]
fn threads_copy_at_once_in_two_contexts() -> Result<()> {
    set_copy_threads(3);
    let (contexts, values) = (<[_; 2]>::from(two_contexts()?), &noise(BYTES));
    std::thread::scope(|scope| {
        for context in contexts.iter().cycle().take(4) {
            scope.spawn(move || round_trip(values, &Stream::new_in(context).unwrap()).unwrap());
        }
    });
    Ok(())
}

#[cuscope::test]
fn a_copy_leaves_another_librarys_capture_alone() -> Result<()> {
    set_copy_threads(3);
    let gpu = Context::primary(0)?;
    let [capturing, stream] = [Stream::new_in(&gpu)?, Stream::new_in(&gpu)?];
    foreign::while_capturing(&gpu, capturing.as_raw() as _, || round_trip(&noise(BYTES), &stream))
}

#[cuscope::test]
fn a_copy_works_in_a_thread_locals_destructor() -> Result<()> {
    type Last = scopeguard::ScopeGuard<Stream, fn(Stream)>;
    thread_local!(static LAST: std::cell::Cell<Option<Last>> = const { std::cell::Cell::new(None) });
    static HAS_COPIED: std::sync::OnceLock<Result<()>> = std::sync::OnceLock::new();
    set_copy_threads(3);
    let stream = Stream::new_in(&Context::primary(0)?)?;
    let copy: fn(Stream) = |stream| drop(HAS_COPIED.set(round_trip(&noise(BYTES), &stream)));
    std::thread::spawn(move || LAST.set(Some(scopeguard::guard(stream, copy)))).join().unwrap();
    assert_eq!(HAS_COPIED.get(), Some(&Ok(())));
    Ok(())
}

#[cuscope::test(allow_leaks)]
fn chunks_from_before_a_reset_are_not_used() -> Result<()> {
    set_copy_threads(2);
    let values = noise(BYTES);
    let old = DeviceBuffer::from_slice_in(&values, &Context::primary(0)?)?;
    foreign::reset_primary();
    assert!(matches!(old.to_vec(), Err(Error::ContextLost)));
    round_trip(&values, &Context::primary(0)?.default_stream()?)
}

#[cuscope::test(simulator, allow_leaks, stderr = silent)]
fn a_copy_stops_at_the_exit() -> Result<()> {
    static GATE: std::sync::Mutex<Option<kernels::Gate>> = std::sync::Mutex::new(None);
    extern "C" fn after_cuscopes_handler() {
        let before = cuscope_sim::call_count();
        drop(GATE.lock().unwrap().take());
        std::thread::sleep(std::time::Duration::from_secs(1));
        // A few calls leave the context.
        if let made @ 9.. = cuscope_sim::call_count() - before {
            eprintln!("{made} driver calls began after cuscope's exit handler had returned");
        }
    }
    run_late_at_exit(after_cuscopes_handler);
    set_copy_threads(3);
    let gpu = Context::primary(0)?;
    let (kernels, buffer) = (Kernels::load(&gpu)?, DeviceBuffer::<u8>::zeroed_in(BYTES, &gpu)?);
    *GATE.lock().unwrap() = Some(kernels.hold(buffer.stream())?);
    std::mem::forget(kernels);
    std::thread::spawn(move || drop(buffer.to_vec()));
    std::thread::sleep(std::time::Duration::from_millis(500));
    Ok(())
}
