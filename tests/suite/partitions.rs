//! Parts of a device's multiprocessors.

use crate::support::kernels::{Kernels, feature, mark, marked};
use crate::support::*;
use cuscope::{BufferPool, Context, DeviceBuffer, Error, Event, Partition, Result, Stream, sim, with_context};
use std::collections::HashSet;

#[cuscope::test]
fn kernels_stay_in_their_part_and_the_parts_cover_the_device() -> Result<()> {
    let gpu = Context::primary(0)?;
    let (kernel, parts) = (feature("mark", &gpu)?, Partition::split_in(&[1, 20], &gpu)?);
    assert!(parts.len() == 3 && parts[1].multiprocessors() >= 20, "{parts:?}");
    let mut all = HashSet::new();
    for part in &parts {
        let used = marked(&mark(&kernel, part.stream())?)?;
        assert!(used.len() == part.multiprocessors() as usize && used.is_disjoint(&all), "{part:?}: {used:?}");
        let from_the_scope = with_context!(part, { Stream::with_priority(-1)? })?;
        let from_a_pools_scope = with_context!(BufferPool::new(part.stream(), 0), { Stream::new()? })?;
        for stream in [part.new_stream()?, from_the_scope, from_a_pools_scope] {
            assert_eq!(marked(&mark(&kernel, &stream)?)?, used);
        }
        all.extend(used);
    }
    assert_eq!(marked(&mark(&kernel, &Stream::new_in(&gpu)?)?)?, all);
    Ok(())
}

#[cuscope::test]
fn parts_share_buffers_modules_and_events_on_any_thread() -> Result<()> {
    let gpu = Context::primary(0)?;
    let (kernels, parts) = (Kernels::load(&gpu)?, gpu.scope(|| Partition::split(&[8]))?);
    let input = DeviceBuffer::from_slice_in(&pattern(large(), 1), &gpu)?;
    let (mut middle, event) = (DeviceBuffer::zeroed_in(large(), &parts[0])?, Event::new_in(&gpu)?);
    let gate = kernels.hold(parts[0].stream())?;
    kernels.add(parts[0].stream(), &input, &mut middle, 1)?;
    parts[0].stream().record(&event)?;
    assert!(!event.is_done()?);
    let reader = || {
        let _scope = parts[1].enter()?;
        assert_current(Some(&gpu));
        let mut output = DeviceBuffer::zeroed(large())?;
        kernels.add(&Stream::current()?, &middle, &mut output, 1)?;
        output.to_vec().map(|values| assert_pattern(&values, 3))
    };
    gate.open_during(|| {
        std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(reader)).map(|thread| thread.join().unwrap()))
    })
    .into_iter()
    .collect()
}

#[cuscope::test]
fn a_stream_and_its_work_outlive_the_partition() -> Result<()> {
    let gpu = Context::primary(0)?;
    let (kernels, stream) = (Kernels::load(&gpu)?, Partition::split_in(&[8], &gpu)?[0].new_stream()?);
    let (input, mut output) = (DeviceBuffer::from_slice_in(&[1], &gpu)?, DeviceBuffer::zeroed_in(1, &gpu)?);
    let gate = kernels.hold(&stream)?;
    kernels.add(&stream, &input, &mut output, 1)?;
    drop(stream);
    assert_eq!(gate.open_during(|| output.to_vec())?, [2]);
    Ok(())
}

#[cuscope::test]
fn a_split_that_cannot_be_made_says_why() -> Result<()> {
    let gpu = Context::primary(0)?;
    let all = Partition::split_in(&[], &gpu)?[0].multiprocessors();
    refused(Partition::split_in(&[8, all], &gpu), &[&format!("[8, {all}] off {all} multiprocessors")]);
    refused(Partition::split_in(&[all], &gpu), &["left for the last part"]);
    refused(Partition::split_in(&[0], &gpu), &["at least 1"]);
    refused(Partition::split_in(&[8], &Context::create(0)?), &["primary"]);
    Ok(())
}

#[cuscope::test(simulator)]
fn an_older_driver_is_told_the_version() -> Result<()> {
    sim::set_driver_version(12040);
    let error = refused(Partition::split_in(&[8], &Context::primary(0)?), &["12.4", "a partition needs 12.5"]);
    assert!(matches!(error, Error::DriverTooOld { needed: (12, 5), .. }));
    Ok(())
}

#[cuscope::test(simulator, allow_leaks)]
fn close_returns_the_drivers_error() -> Result<()> {
    let mut parts = Partition::split_in(&[8], &Context::primary(0)?)?;
    parts.remove(0).close()?;
    sim::fail_next("cuGreenCtxDestroy", UNKNOWN);
    refused(parts.remove(0).close(), &["cuGreenCtxDestroy"]);
    Ok(())
}

#[cuscope::test]
fn its_stream_cannot_be_borrowed_back() -> Result<()> {
    let part = Partition::split_in(&[8], &Context::primary(0)?)?.remove(0);
    // SAFETY: the stream is alive.
    refused(unsafe { Stream::borrow_raw(part.stream().as_raw(), part.context()) }, &["belongs to a partition"]);
    Ok(())
}
