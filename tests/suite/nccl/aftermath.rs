//! What a failed collective leaves behind: for other communicators, for `close`, and for later work.

use super::*;

const SHORT: Duration = Duration::from_millis(300);

/// A group of two devices, with a stream and a buffer for each rank.
fn pair(devices: [usize; 2]) -> Result<[(Communicator, Stream, DeviceBuffer<u32>); 2]> {
    let equip = |communicator: Communicator| {
        let stream = Stream::new_in(communicator.context())?;
        DeviceBuffer::from_slice_in(&[1], &stream).map(|values| (communicator, stream, values))
    };
    let ranks = Communicator::all(&[Context::primary(devices[0])?, Context::primary(devices[1])?])?;
    Ok(ranks.into_iter().map(equip).collect::<Result<Vec<_>>>()?.try_into().unwrap())
}

#[cuscope::test(simulator, devices = 3)]
fn partial_data_does_not_leave_through_a_second_communicator() -> Result<()> {
    let [(tensor, stream, mut summed), _late] = pair([0, 2])?;
    let [(sender, ..), (receiver, far_stream, mut received)] = pair([0, 1])?;
    tensor.set_time_limit(SHORT);
    tensor.all_reduce(&mut summed, Reduce::Sum, &stream)?;
    sender.send(&summed, 1, &stream)?;
    receiver.receive(&mut received, 0, &far_stream)?;
    assert_failed(summed.to_vec());
    refused(received.to_vec(), &["queued behind", "within 300ms"]);
    Ok(())
}

#[cuscope::test(simulator, devices = 3)]
fn an_idle_communicator_outlives_anothers_failure() -> Result<()> {
    let [(failing, stream, mut summed), _late] = pair([0, 2])?;
    let [(sender, own_stream, sent), (receiver, far_stream, mut received)] = pair([0, 1])?;
    failing.set_time_limit(SHORT);
    failing.all_reduce(&mut summed, Reduce::Sum, &stream)?;
    assert_failed(summed.to_vec());
    received.fill(0)?;
    sender.send(&sent, 1, &own_stream)?;
    receiver.receive(&mut received, 0, &far_stream)?;
    received.to_vec().map(|values| assert_eq!(values, [1]))
}

/// A kernel of NCCL's that is aborted passes on whatever it has, so its neighbours have to fail before that.
#[cuscope::test(simulator, devices = 2)]
fn ranks_get_time_to_meet_their_own_limit_before_one_aborts() -> Result<()> {
    let [(communicator, stream, mut summed), _late] = pair([0, 1])?;
    communicator.set_time_limit(SHORT);
    communicator.all_reduce(&mut summed, Reduce::Sum, &stream)?;
    let raw = stream.as_raw();
    eventually(|| summed.device_ptr(&stream).is_err());
    let _scope = stream.enter()?;
    assert!(!within(SHORT, || cu::code!(cuStreamQuery(raw as _)) != NOT_READY));
    assert_failed(stream.synchronize());
    Ok(())
}

#[cuscope::test(simulator, devices = 2)]
fn close_reports_a_send_that_never_arrived() -> Result<()> {
    let [(sender, stream, values), _late] = pair([0, 1])?;
    sender.set_time_limit(SHORT);
    sender.send(&values, 1, &stream)?;
    refused(sender.close(), &["within 300ms"]);
    Ok(())
}

#[cuscope::test(simulator)]
fn close_reports_a_flush_that_failed() -> Result<()> {
    let communicator = Communicator::all(&[Context::primary(0)?])?.remove(0);
    sim::fail_next("ncclCommFinalize", 2);
    refused(communicator.close(), &["ncclCommFinalize gave error 2"]);
    Ok(())
}

#[cuscope::test(simulator, devices = 2)]
fn close_waits_for_the_replay_of_a_dropped_graph() -> Result<()> {
    let [(first, stream, mut summed), (second, far_stream, mut far)] = pair([0, 1])?;
    let (graph, ()) = stream.capture(|| first.all_reduce(&mut summed, Reduce::Sum, &stream))?;
    graph.launch(&stream)?;
    drop(graph);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            std::thread::sleep(SHORT);
            second.all_reduce(&mut far, Reduce::Sum, &far_stream).unwrap();
        });
        first.close()?;
        stream.is_done().map(|is_done| assert!(is_done && live("communicator") == 1))
    })
}

#[cuscope::test(simulator, devices = 2)]
fn close_does_not_wait_for_a_peers_graph_that_needs_ours() -> Result<()> {
    let [(first, stream, mut summed), (second, far_stream, mut far)] = pair([0, 1])?;
    let (graph, ()) = stream.capture(|| first.all_reduce(&mut summed, Reduce::Sum, &stream))?;
    far_stream.capture(|| second.all_reduce(&mut far, Reduce::Sum, &far_stream))?.0.launch(&far_stream)?;
    first.close()?;
    graph.launch(&stream)?;
    far.to_vec().map(|sum| assert_eq!(sum, [2]))
}

#[cuscope::test(simulator, devices = 2)]
fn a_loan_is_spoiled_only_by_a_later_failure() -> Result<()> {
    let [(communicator, stream, mut summed), _late] = pair([0, 1])?;
    let mut lent = summed.try_clone()?;
    lent.device_ptr_mut(&stream)?;
    communicator.set_time_limit(SHORT);
    communicator.all_reduce(&mut summed, Reduce::Sum, &stream)?;
    assert_failed(stream.synchronize());
    drop(communicator);

    let mut fresh = DeviceBuffer::from_slice_in(&[5u32], &stream)?;
    fresh.device_ptr_mut(&stream)?;
    assert_eq!(fresh.to_vec()?, [5]);
    assert_failed(lent.to_vec());
    Ok(())
}

#[cuscope::test(simulator, devices = 2)]
fn an_upload_to_one_part_leaves_the_rest_spoiled() -> Result<()> {
    // Large enough for the upload to use threads.
    const PART: usize = crate::staging::BYTES / size_of::<u32>();
    cuscope::set_copy_threads(3);
    let [(communicator, stream, _), _late] = pair([0, 1])?;
    let (mut summed, values) = (DeviceBuffer::zeroed_in(PART + 1, &stream)?, vec![5u32; PART]);
    communicator.set_time_limit(SHORT);
    communicator.all_reduce(&mut summed.slice_mut(PART..)?, Reduce::Sum, &stream)?;
    assert_failed(summed.slice_mut(..PART)?.copy_from_slice(&values));
    assert_failed(summed.slice(PART..)?.to_vec());
    Ok(())
}

/// Until then, NCCL's own thread could use the capture's streams.
#[cuscope::test(simulator)]
fn a_call_that_fails_in_a_capture_returns_after_the_abort() -> Result<()> {
    let gpu = Context::primary(0)?;
    let (communicator, stream) = (Communicator::all(std::slice::from_ref(&gpu))?.remove(0), Stream::new_in(&gpu)?);
    let mut values = DeviceBuffer::from_slice_in(&[1], &gpu)?;
    assert_eq!(live("communicator"), 1);
    sim::fail_next("ncclAllReduce", 2);
    assert_failed(stream.capture(|| {
        communicator.all_reduce(&mut values, Reduce::Sum, &stream).inspect_err(|_| assert_eq!(live("communicator"), 0))
    }));
    Ok(())
}

/// Work fails if a failure is marked while it is being queued. So this takes its time, and a late mark would hit it.
fn assert_new_work_succeeds(gpu: &Context) -> Result<()> {
    let stream = Stream::new_in(gpu)?;
    let mut values = DeviceBuffer::from_slice_in(&[5u32], &stream)?;
    stream.foreign_work(|work| work.writes(&mut values).inspect(|_| std::thread::sleep(SHORT)))?;
    values.to_vec().map(|values| assert_eq!(values, [5]))
}

#[cuscope::test]
fn work_after_a_failed_join_succeeds() -> Result<()> {
    stay_on_loopback();
    let gpu = Context::primary(0)?;
    assert_failed(Communicator::join(&gpu, Id::new(&gpu)?, 0, 2, SHORT));
    assert_new_work_succeeds(&gpu)
}

#[cuscope::test(simulator, devices = 2)]
fn work_after_a_failed_call_succeeds_on_every_rank() -> Result<()> {
    for number in [0, 1] {
        let mut ranks = Vec::from(pair([0, 1])?);
        sim::fail_next("ncclAllReduce", 2);
        for (communicator, stream, values) in &mut ranks {
            assert_failed(communicator.all_reduce(values, Reduce::Sum, stream));
        }
        drop(ranks);
        assert_new_work_succeeds(&Context::primary(number)?)?;
    }
    Ok(())
}

/// The first rank has begun to join by then, and is left for its watcher to abort.
#[cuscope::test(simulator, devices = 2)]
fn work_after_the_second_rank_cannot_start_succeeds() -> Result<()> {
    let (gpu, lost) = (Context::primary(1)?, Context::primary(0)?);
    foreign::reset_primary();
    assert_eq!(Communicator::all(&[gpu.clone(), lost]).err(), Some(Error::ContextLost));
    assert_new_work_succeeds(&gpu)
}

/// Graphs keep both ranks, so `close` has no release to wait for.
#[cuscope::test(simulator, devices = 2)]
fn work_after_a_failed_close_succeeds() -> Result<()> {
    let [(first, stream, mut summed), (second, far_stream, mut far)] = pair([0, 1])?;
    let _graph = stream.capture(|| first.all_reduce(&mut summed, Reduce::Sum, &stream))?;
    let _far_graph = far_stream.capture(|| second.all_reduce(&mut far, Reduce::Sum, &far_stream))?;
    assert!(panic_with(second).join().is_err());
    assert_failed(first.close());
    assert_new_work_succeeds(stream.context())
}
