//! Peers that die or are late.

use super::*;
use cuscope::{Event, PinnedBuffer};

/// The last rank dies once the others have queued their work.
fn last_rank_dies(size: usize, survive: impl Fn(&Rank, Communicator, &dyn Fn()) -> Result<()> + Sync) {
    ranks(size, |rank| {
        let communicator = connected(rank)?;
        if rank.number + 1 < size {
            return survive(rank, communicator, &|| rank.meet("queued"));
        }
        rank.meet("queued");
        rank.die();
        Ok(())
    });
}

#[cuscope::test]
fn every_wait_fails_and_no_partial_data_comes_out() {
    last_rank_dies(2, |rank, communicator, let_it_die| {
        let (stream, side, event) = (&rank.stream, Stream::new_in(&rank.gpu)?, Event::new_in(&rank.gpu)?);
        let (earlier, mut summed, mut host) =
            (rank.buffer(&[7u32])?, rank.buffer(&[1u32])?, PinnedBuffer::zeroed_in(1, stream)?);
        let mut far = DeviceBuffer::zeroed_in(1, &Context::create(0)?)?;
        communicator.all_reduce(&mut summed, Reduce::Sum, stream)?;
        stream.record(&event)?;
        let derived = summed.try_clone_in(&side)?;
        summed.copy_to_pinned(&mut host, &side)?;
        far.copy_from(&derived)?;
        let done = stream.done();
        std::thread::scope(|scope| {
            scope.spawn(|| assert_failed(stream.synchronize()));
            scope.spawn(|| assert_failed(summed.to_vec()));
            scope.spawn(|| assert_failed(derived.to_vec()));
            scope.spawn(|| assert_failed(far.to_vec()));
            scope.spawn(|| assert_failed(host.as_slice()));
            scope.spawn(|| assert_failed(event.synchronize()));
            scope.spawn(|| assert_failed(rank.gpu.synchronize()));
            scope.spawn(|| assert_failed(pollster::block_on(done)));
            std::thread::sleep(Duration::from_millis(100));
            let_it_die();
        });
        assert_failed(communicator.all_reduce(&mut rank.buffer(&[1])?, Reduce::Sum, stream));
        drop(communicator);
        stream.synchronize()?;
        assert_failed(summed.to_vec());
        assert_failed(derived.try_clone());
        earlier.to_vec().map(|values| assert_eq!(values, [7]))
    });
}

#[cuscope::test]
fn a_wait_that_begins_after_the_failure_fails_too() {
    last_rank_dies(2, |rank, communicator, let_it_die| {
        let mut summed = rank.buffer(&[1u32])?;
        communicator.all_reduce(&mut summed, Reduce::Sum, &rank.stream)?;
        // Its drop does not wait for the collective, and does not end the watch.
        drop(communicator);
        let_it_die();
        settle();
        assert_failed(rank.stream.synchronize());
        assert_failed(summed.to_vec());
        Ok(())
    });
}

#[cuscope::test]
fn survivors_drop_everything_and_form_a_new_group() {
    last_rank_dies(3, |rank, communicator, let_it_die| {
        let mut summed = rank.buffer(&[1u32])?;
        let (graph, ()) = rank.stream.capture(|| communicator.all_reduce(&mut summed, Reduce::Sum, &rank.stream))?;
        (0..3).try_for_each(|_| graph.launch(&rank.stream))?;
        let_it_die();
        assert_failed(summed.to_vec());
        assert_failed(graph.launch(&rank.stream));
        drop((graph, communicator, summed));

        let (communicator, mut summed) = (rank.join_group("survivors", 2)?, rank.buffer(&[1u32])?);
        communicator.all_reduce(&mut summed, Reduce::Sum, &rank.stream)?;
        summed.to_vec().map(|sum| assert_eq!(sum, [2]))
    });
}

#[cuscope::test]
fn every_result_is_right_until_the_first_error() {
    ranks(2, |rank| {
        let (communicator, side) = (connected(rank)?, Stream::new_in(&rank.gpu)?);
        let step = || {
            let mut values = rank.buffer(&vec![1u32; large()])?;
            communicator.all_reduce(&mut values, Reduce::Sum, &rank.stream)?;
            values.try_clone_in(&side)?.to_vec().map(|sums| assert!(sums == vec![2; large()]))
        };
        step()?;
        std::thread::scope(|scope| {
            if rank.number == 1 {
                scope.spawn(|| {
                    std::thread::sleep(Duration::from_millis(150));
                    rank.die();
                });
            }
            assert_failed((0..100_000).try_for_each(|_| step()));
        });
        Ok(())
    });
}

#[cuscope::test]
fn a_peer_that_is_late_meets_the_time_limit() {
    ranks(2, |rank| {
        // On a GPU, the first call of all waits on the host, and a later one on the device.
        for (round, communicator) in [("later", connected(rank)?), ("first", rank.join_group("unused", 2)?)] {
            communicator.set_time_limit(Duration::from_millis(300));
            if rank.number == 0 {
                let mut summed = rank.buffer(&[1u32])?;
                let queued = communicator.all_reduce(&mut summed, Reduce::Sum, &rank.stream);
                refused(queued.and_then(|()| rank.stream.synchronize()), &["rank 0 of 2", "within 300ms"]);
                assert_failed(summed.to_vec());
            }
            rank.meet(round);
        }
        Ok(())
    });
}

#[cuscope::test(simulator)]
fn a_call_that_nccl_refuses_fails_the_communicator_and_spoils_its_target() -> Result<()> {
    let gpu = Context::primary(0)?;
    let (communicator, stream) = (Communicator::all(std::slice::from_ref(&gpu))?.remove(0), Stream::new_in(&gpu)?);
    let mut values = DeviceBuffer::from_slice_in(&[1], &gpu)?;
    sim::fail_next("ncclAllReduce", 2);
    refused(
        communicator.all_reduce(&mut values, Reduce::Sum, &stream),
        &["ncclAllReduce gave error 2", "system error"],
    );
    assert_failed(values.to_vec());
    Ok(())
}

#[cuscope::test(devices = 2)]
fn a_panic_on_one_ranks_thread_ends_the_others_wait() -> Result<()> {
    let gpus = [Context::primary(0)?, Context::primary(1)?];
    let [panicking, waiting] = Communicator::all(&gpus)?.try_into().unwrap();
    let thread = panic_with(panicking);
    let mut values = DeviceBuffer::from_slice_in(&[1], &gpus[1])?;
    let summed = waiting.all_reduce(&mut values, Reduce::Sum, &gpus[1].default_stream()?);
    refused(summed.and_then(|()| values.to_vec()), &["rank 0 of 2", "panicked"]);
    assert!(thread.join().is_err());
    Ok(())
}

/// The release runs in the background, and races with the rest of the drop. It must find the failure already there.
#[cuscope::test(simulator, devices = 2)]
fn the_rank_of_a_thread_that_panics_is_aborted_and_never_destroyed() -> Result<()> {
    let gpus = [Context::primary(0)?, Context::primary(1)?];
    sim::fail_next("ncclCommDestroy", 2);
    for _ in 0..300 {
        let [panicking, _peer] = Communicator::all(&gpus)?.try_into().unwrap();
        assert!(panic_with(panicking).join().is_err());
    }
    settle();
    assert_eq!(sim::cancel_failures(), 1, "ncclCommDestroy was called");
    Ok(())
}
