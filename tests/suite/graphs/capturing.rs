//! What a closure may do in a capture.

use super::*;
use crate::support::cu::{code, must};
use crate::support::kernels::{FEATURES, ONE_THREAD, feature, mark, marked};
use cuscope::{BufferPool, Event, LaunchConfig, Module, Partition, PinnedBuffer, Rows, args, with_context};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

#[cuscope::test]
fn nothing_runs_until_the_replay_on_whichever_stream() -> Result<()> {
    let rig = Rig::new()?;
    let (side, pool) = (Stream::new_in(&rig.gpu)?, BufferPool::new(&Stream::new_in(&rig.gpu)?, 1 << 20));
    let (input, mut filled, mut copied) = (rig.cell(1)?, DeviceBuffer::<f64>::zeroed_in(5, &side)?, rig.cell(0)?);
    let (graph, returned) = rig.stream.capture(|| {
        assert_eq!(Stream::current()?, rig.stream);
        filled.fill(0.1)?;
        let from_the_pool = with_context!(pool, { rig.added(&input, 1)? })?;
        let on_a_new_stream = with_context!(Stream::new()?, { rig.added(&from_the_pool, 1)? })?;
        copied.copy_from(&on_a_new_stream)?;
        rig.added(&copied, 1)
    })?;
    assert_current(None);
    rig.gpu.synchronize()?;
    assert_eq!((filled.to_vec()?, copied.to_vec()?, returned.to_vec()?), (vec![0.0; 5], vec![0], vec![0]));
    graph.launch(&side)?;
    assert_eq!((filled.to_vec()?, copied.to_vec()?, returned.to_vec()?), (vec![0.1; 5], vec![3], vec![4]));
    Ok(())
}

#[cuscope::test]
fn a_returned_buffer_holds_each_replays_result() -> Result<()> {
    let rig = Rig::new()?;
    let mut input = rig.cell(0)?;
    let (graph, output) = rig.stream.capture(|| rig.added(&rig.added(&input, 1)?, 1))?;
    for value in [10, 20] {
        input.fill(value)?;
        graph.launch(&rig.stream)?;
        assert_eq!(output.to_vec()?, [value + 2]);
    }
    graph.close()?;
    assert_eq!(output.to_vec()?, [22]);
    Ok(())
}

#[cuscope::test]
fn values_from_a_slice_are_kept_as_they_were() -> Result<()> {
    let rig = Rig::new()?;
    let (mut values, mut target) = (vec![1, 2, 3, 4], DeviceBuffer::zeroed_in(4, &rig.gpu)?);
    let (graph, made) = rig.stream.capture(|| {
        let made = DeviceBuffer::from_slice(&values)?;
        values[0] = 5;
        rig.stream.copy_rows(&mut target, &values, Rows { count: 2, len: 1, source_stride: 2, target_stride: 3 })?;
        DeviceBuffer::<u8>::from_slice(&[]).map(|_| made)
    })?;
    values.fill(9);
    drop(values);
    for _ in 0..2 {
        graph.launch(&rig.stream)?;
        assert_eq!([made.to_vec()?, target.to_vec()?], [[1, 2, 3, 4], [5, 0, 0, 3]]);
        target.fill(0)?;
    }
    Ok(())
}

#[cuscope::test]
fn what_cannot_be_in_a_graph_is_refused_and_does_no_harm() -> Result<()> {
    let (rig, other) = (Rig::new()?, other_context()?);
    let (mut near, mut far, side) =
        (rig.cell(1)?, DeviceBuffer::<u32>::zeroed_in(1, &other)?, Stream::new_in(&rig.gpu)?);
    let (mut host, event, far_event) =
        (PinnedBuffer::zeroed_in(1, &rig.gpu)?, Event::timed_in(&rig.gpu)?, Event::new_in(&other)?);
    let earlier = rig.counting(&mut near)?;
    let (graph, sum) = rig.stream.capture(|| {
        let results = [
            rig.stream.synchronize(),
            side.synchronize(),
            side.is_done().map(drop),
            pollster::block_on(side.done()),
            event.synchronize(),
            event.is_done().map(drop),
            event.elapsed_since(&event).map(drop),
            rig.gpu.synchronize(),
            other.synchronize(),
            near.to_vec().map(drop),
            near.copy_to_pinned(&mut host, &rig.stream),
            near.copy_from_pinned(&host, &side),
            near.copy_from(&far),
            far.copy_from(&near),
            far.fill(1),
            far.copy_from_slice(&[1]),
            DeviceBuffer::<u8>::zeroed_in(1, &other).map(drop),
            rig.stream.wait(&far_event),
            earlier.launch(&side),
            side.capture(|| Ok(())).map(drop),
        ];
        assert!(results.iter().all(|result| *result == Err(Error::Capturing)), "{results:?}");
        // SAFETY: it is refused.
        refused(
            unsafe { rig.kernels.poke.launch(&side, LaunchConfig::new([0; 3], [1; 3]), args![&mut near, 0u32]) },
            &["grid"],
        );
        rig.added(&near, 1)
    })?;
    refused(graph.launch(&other.default_stream()?), &["the graph belongs to"]);
    graph.launch(&rig.stream)?;
    assert_eq!([sum.to_vec()?, far.to_vec()?], [[2], [0]]);
    Ok(())
}

#[cuscope::test]
fn borrowed_memory_and_the_null_stream_are_refused() -> Result<()> {
    let rig = Rig::new()?;
    let owner = rig.cell(1)?;
    // SAFETY: the owner outlives it, and the null stream lives as long as the context.
    let (borrowed, null) = unsafe {
        (
            DeviceBuffer::borrow_raw(owner.device_ptr(&rig.stream)?, 1, &rig.stream)?,
            Stream::borrow_raw(std::ptr::null_mut(), &rig.gpu)?,
        )
    };
    refused(rig.stream.capture(|| rig.added(&borrowed, 1)), &["borrowed memory", "copy it"]);
    refused(null.capture(|| Ok(())), &["null stream"]);
    refused(rig.stream.foreign_work(|_| rig.stream.capture(|| Ok(()))), &["inside `foreign_work`"]);
    let (graph, sum) = rig.stream.capture(|| with_context!(null, { rig.added(&owner, 1)? }))?;
    graph.launch(&null)?;
    assert_eq!(sum.to_vec()?, [2]);
    Ok(())
}

#[cuscope::test]
fn an_error_or_a_panic_ends_the_capture_and_runs_nothing() -> Result<()> {
    let rig = Rig::new()?;
    let (mut cell, shared, mut escaped) = (rig.cell(1)?, Stream::new_in(&rig.gpu)?, Vec::new());
    shared.as_raw();
    for ending in ["error", "panic", "ruin"] {
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            rig.stream.capture(|| {
                cell.fill_on(2, &shared)?;
                escaped.push(rig.added(&cell, 1)?);
                match ending {
                    "error" => return Err(Error::NoDevice),
                    "panic" => resume_unwind(Box::new(())),
                    _ => assert_ne!(code!(cuStreamSynchronize(rig.stream.as_raw() as _)), SUCCESS),
                }
                Ok(())
            })
        }));
        match ending {
            "error" => assert!(matches!(outcome, Ok(Err(Error::NoDevice)))),
            "panic" => assert!(outcome.is_err()),
            _ => drop(refused(outcome.unwrap(), &["ruined", "another library"])),
        }
        assert_current(None);
        shared.synchronize()?;
        assert_eq!([cell.to_vec()?, escaped.pop().unwrap().to_vec()?], [[1], [0]]);
    }
    rig.counting(&mut cell)?.launch(&shared)?;
    assert_eq!(cell.to_vec()?, [2]);
    Ok(())
}

#[cuscope::test]
fn foreign_work_is_captured_on_any_stream_and_by_any_way_to_the_handle() -> Result<()> {
    let rig = Rig::new()?;
    let [scoped, unscoped, lent_before] = [(); 3].map(|()| Stream::new_in(&rig.gpu).unwrap());
    let handle = lent_before.as_raw() as _;
    let [mut a, mut b, mut c, mut d] = [0; 4].map(|value| rig.cell(value).unwrap());
    let (graph, ()) = rig.stream.capture(|| {
        a.fill_on(7, &scoped)?;
        scoped.foreign_work(|work| {
            must!(cuMemcpyDtoDAsync_v2(work.writes(&mut b)?, work.reads(&a)?, 4, scoped.as_raw() as _));
            Result::Ok(())
        })?;
        must!(cuMemcpyDtoDAsync_v2(c.device_ptr_mut(&unscoped)?, b.device_ptr(&unscoped)?, 4, unscoped.as_raw() as _));
        must!(cuMemcpyDtoDAsync_v2(d.device_ptr_mut(&lent_before)?, c.device_ptr(&lent_before)?, 4, handle));
        Result::Ok(())
    })?;
    drop((a, b, c));
    rig.gpu.synchronize()?;
    assert_eq!(d.to_vec()?, [0]);
    graph.launch(&rig.stream)?;
    assert_eq!(d.to_vec()?, [7]);
    Ok(())
}

/// Plain addresses are not ordered by cuscope, so only the events order this.
#[cuscope::test]
fn the_users_events_fork_and_join_and_stay_usable() -> Result<()> {
    let rig = Rig::new()?;
    let (side, mut cells) = (Stream::new_in(&rig.gpu)?, DeviceBuffer::from_slice_in(&[0u32; 3], &rig.gpu)?);
    let (at, forked, joined) =
        (cells.device_ptr_mut(&rig.stream)?, Event::new_in(&rig.gpu)?, Event::timed_in(&rig.gpu)?);
    // SAFETY: the kernel reads one of the three cells, and writes another.
    let add = |stream, from: u64, to: u64| unsafe {
        rig.kernels.add.launch(stream, ONE_THREAD, args![at + 4 * from, at + 4 * to, 1u32, 1u32])
    };
    let (start, from_outside, slow) = (Event::timed_in(&rig.gpu)?, Event::new_in(&rig.gpu)?, Stream::new_in(&rig.gpu)?);
    let (graph, ()) = rig.stream.capture(|| {
        rig.stream.wait(&from_outside)?;
        rig.stream.record(&start)?;
        add(&rig.stream, 0, 1)?;
        rig.stream.record(&forked)?;
        side.wait(&forked)?;
        add(&side, 1, 2)?;
        side.record(&joined)?;
        rig.stream.wait(&joined)?;
        add(&rig.stream, 2, 0)
    })?;
    assert!(forked.is_done()?);
    let gate = rig.kernels.hold(&slow)?;
    slow.record(&from_outside)?;
    graph.launch(&rig.stream)?;
    assert!(!forked.is_done()? && !joined.is_done()?);
    assert!(!gate.open_during(|| joined.elapsed_since(&start))?.is_zero());
    assert_eq!(cells.to_vec()?, [3, 1, 2]);
    Ok(())
}

#[cuscope::test]
fn kernels_stay_in_the_partition_that_they_were_captured_in() -> Result<()> {
    let rig = Rig::new()?;
    let (kernel, parts) = (feature("mark", &rig.gpu)?, Partition::split_in(&[8], &rig.gpu)?);
    let [first, second] = [0, 1].map(|index| marked(&mark(&kernel, parts[index].stream()).unwrap()).unwrap());
    let (mut graph, marks) = parts[0]
        .stream()
        .capture(|| Result::Ok([mark(&kernel, parts[0].stream())?, mark(&kernel, parts[1].stream())?]))?;
    graph.launch(&rig.stream)?;
    assert_eq!([&marked(&marks[0])?, &marked(&marks[1])?], [&first, &second]);

    let marks = graph.recapture(parts[1].stream(), || {
        Result::Ok([mark(&kernel, parts[1].stream())?, mark(&kernel, parts[0].stream())?])
    })?;
    drop(parts);
    graph.launch(&rig.stream)?;
    assert_eq!([marked(&marks[0])?, marked(&marks[1])?], [second, first]);
    Ok(())
}

#[cuscope::test]
fn large_shared_memory_cooperative_launches_and_variables_are_captured() -> Result<()> {
    let rig = Rig::new()?;
    let (module, slow) = (Module::load_in(FEATURES, &rig.gpu)?, Stream::new_in(&rig.gpu)?);
    let (graph, cells) = rig.stream.capture(|| {
        let mut cells = DeviceBuffer::<u32>::zeroed(3)?;
        // SAFETY: the first writes two cells, the second one, and the third has no parameter.
        unsafe {
            module.function("meet")?.launch(
                &rig.stream,
                LaunchConfig::new([4, 1, 1], [1; 3]).cooperative(),
                args![&mut cells],
            )?;
            module.function("through_shared")?.launch(
                &rig.stream,
                ONE_THREAD.with_shared_bytes(60_000),
                args![cells.slice_mut(2..)?, 60_000u32],
            )?;
            module.function("accumulate")?.launch(&rig.stream, ONE_THREAD, args![])?;
        }
        Result::Ok(cells)
    })?;
    let (gate, total) = (rig.kernels.hold(&slow)?, module.variable::<u32>("total")?);
    module.variable("factors")?.fill_on(9u32, &slow)?;
    graph.launch(&rig.stream)?;
    assert_eq!((gate.open_during(|| total.to_vec())?, cells.to_vec()?), (vec![9], vec![4, 16, 60_000]));
    Ok(())
}

#[cuscope::test]
fn a_graph_is_captured_again_while_a_replay_is_queued() -> Result<()> {
    let rig = Rig::new()?;
    let small = rig.cell(1)?;
    let (mut graph, first) = rig.stream.capture(|| rig.added(&small, 1))?;
    let gate = rig.kernels.hold(&rig.stream)?;
    graph.launch(&rig.stream)?;
    drop(small);

    let grown = DeviceBuffer::from_slice_in(&[5; 3], &rig.gpu)?;
    let (second, same_shape) = sim::record_calls(|| graph.recapture(&rig.stream, || rig.added(&grown, 1)));
    graph.launch(&rig.stream)?;
    let (third, other_shape) =
        sim::record_calls(|| graph.recapture(&rig.stream, || rig.added(&rig.added(&grown, 1)?, 1)));
    assert_eq!(graph.recapture(&rig.stream, || Result::<()>::Err(Error::NoDevice)), Err(Error::NoDevice));
    graph.launch(&rig.stream)?;
    gate.open();
    assert_eq!([first.to_vec()?, second?.to_vec()?, third?.to_vec()?], [vec![2], vec![6; 3], vec![7; 3]]);
    if sim::is_active() {
        let instantiates = |made: &[sim::CallRecord]| made.iter().any(|call| call.name.contains("Instantiate"));
        assert!(!instantiates(&same_shape) && instantiates(&other_shape));
    }
    Ok(())
}

#[cuscope::test]
fn an_empty_graph_and_one_of_thousands_of_launches_replay() -> Result<()> {
    let rig = Rig::new()?;
    rig.stream.capture(|| Result::Ok(()))?.0.launch(&rig.stream)?;
    let input = rig.cell(0)?;
    let (graph, all) = rig.stream.capture(|| {
        let mut all = vec![input];
        (0..2000).try_for_each(|index| rig.added(&all[index], 1).map(|sum| all.push(sum))).map(|()| all)
    })?;
    graph.launch(&rig.stream)?;
    assert_eq!(all[2000].to_vec()?, [2000]);
    Ok(())
}

#[cuscope::test]
fn replays_take_turns_across_a_recapture() -> Result<()> {
    let rig = Rig::new()?;
    let (input, other) = (rig.cell(1)?, Stream::new_in(&rig.gpu)?);
    let (mut graph, ()) = rig.stream.capture(|| Result::Ok(()))?;
    let gate = rig.kernels.hold(&other)?;
    graph.launch(&other)?;
    graph.recapture(&rig.stream, || rig.added(&input, 1))?;
    graph.launch(&rig.stream)?;
    assert!(!within(std::time::Duration::from_millis(100), || rig.stream.is_done().unwrap()));
    gate.open_during(|| rig.stream.synchronize())
}

#[cuscope::test]
fn a_second_borrow_of_the_capturing_stream_is_captured() -> Result<()> {
    let rig = Rig::new()?;
    // SAFETY: the stream outlives the borrow's release.
    let (alias, mut cell) = (unsafe { Stream::borrow_raw(rig.stream.as_raw(), &rig.gpu) }?, rig.cell(1)?);
    rig.stream.capture(|| cell.fill_on(2, &alias))?.0.launch(&rig.stream)?;
    assert_eq!(cell.to_vec()?, [2]);
    alias.close()
}

#[cuscope::test]
fn a_foreign_copy_by_unified_addresses_is_refused_only_if_one_is_on_the_host() -> Result<()> {
    let rig = Rig::new()?;
    let (source, mut target, pinned) = (rig.cell(1)?, rig.cell(0)?, PinnedBuffer::from_slice_in(&[2u32], &rig.gpu)?);
    for on_host in [Some([3u32].as_ptr()), Some(pinned.as_slice()?.as_ptr()), None] {
        let captured = rig.stream.capture(|| {
            rig.stream.foreign_work(|work| {
                let from = on_host.map_or(work.reads(&source)?, |values| values as u64);
                must!(cuMemcpyAsync(work.writes(&mut target)?, from, 4, rig.stream.as_raw() as _));
                Result::Ok(())
            })
        });
        match on_host {
            Some(_) => drop(refused(captured, &["host memory"])),
            None => captured?.0.launch(&rig.stream)?,
        }
    }
    assert_eq!(target.to_vec()?, [1]);
    Ok(())
}
