//! An exit with unfinished joins and collectives. The real NCCL's exit handlers crash the first and wait for the second.
//! The simulator has none, so `tests/loader.rs` has the order of the handlers.

use super::*;
use std::sync::Mutex;

#[cuscope::test(allow_leaks)]
fn the_process_can_exit_while_a_collective_waits() {
    ranks(2, |rank| {
        let (communicator, mut values) = (connected(rank)?, rank.buffer(&[1u32])?);
        let (graph, ()) = rank.stream.capture(|| communicator.all_reduce(&mut values, Reduce::Sum, &rank.stream))?;
        communicator.set_time_limit(Duration::from_secs(2));
        if rank.number == 0 {
            graph.launch(&rank.stream)?;
            assert!(!within(Duration::from_millis(100), || rank.stream.is_done().unwrap()));
        }
        rank.meet("queued");
        std::mem::forget((communicator, graph));
        Ok(())
    });
}

#[cuscope::test(allow_leaks, repeat = 10, stderr = silent)]
fn a_thread_may_be_in_the_first_join_of_the_process() -> Result<()> {
    stay_on_loopback();
    let gpu = Context::primary(0)?;
    let id = Id::new(&gpu)?;
    std::thread::spawn(move || Communicator::join(&gpu, id, 0, 1, Duration::from_secs(60)));
    let longest_join = if sim::is_active() { 2_000 } else { 1_000_000 };
    std::thread::sleep(Duration::from_micros(fastrand::u64(..longest_join)));
    Ok(())
}

static STREAMS: Mutex<Vec<Stream>> = Mutex::new(Vec::new());

/// Makes two ranks, and has the exit complain if it finds work on their streams where NCCL's handler would run.
fn pair_that_must_be_idle_at_exit() -> Result<Vec<(Communicator, Stream, DeviceBuffer<u32>)>> {
    extern "C" fn after_cuscopes_handler() {
        for stream in STREAMS.lock().unwrap().iter() {
            if stream.is_done() == Ok(false) {
                eprintln!("NCCL would wait for ever for the collective of {:?}", stream.context());
            }
        }
    }
    run_late_at_exit(after_cuscopes_handler);
    let equip = |communicator: Communicator| {
        let stream = Stream::new_in(communicator.context())?;
        STREAMS.lock().unwrap().push(stream.clone());
        DeviceBuffer::from_slice_in(&[0], &stream).map(|values| (communicator, stream, values))
    };
    Communicator::all(&[Context::primary(0)?, Context::primary(1)?])?.into_iter().map(equip).collect()
}

#[cuscope::test(simulator, devices = 2, allow_leaks, stderr = silent)]
fn a_collective_whose_peer_never_calls_is_ended_first() -> Result<()> {
    sim::set_collective_patience(Duration::from_secs(600));
    let mut pair = pair_that_must_be_idle_at_exit()?;
    let (communicator, stream, values) = &mut pair[0];
    communicator.all_reduce(values, Reduce::Sum, stream)?;
    std::mem::forget(pair);
    Ok(())
}

#[cuscope::test(simulator, devices = 2, allow_leaks, repeat = 3, stderr = silent)]
fn threads_that_are_still_calling_leave_no_collective_behind() -> Result<()> {
    sim::set_collective_patience(Duration::from_secs(600));
    for (communicator, stream, mut values) in pair_that_must_be_idle_at_exit()? {
        // One rank gets ahead of the other.
        let pause = Duration::from_millis(1 + 4 * communicator.rank() as u64);
        std::thread::spawn(move || {
            while communicator.all_reduce(&mut values, Reduce::Sum, &stream).is_ok() {
                std::thread::sleep(pause);
            }
        });
    }
    std::thread::sleep(Duration::from_millis(50));
    Ok(())
}

#[cuscope::test(simulator, allow_leaks, stderr = silent)]
fn no_collective_begins_in_a_later_exit_handler() -> Result<()> {
    static COMMUNICATOR: Mutex<Option<Communicator>> = Mutex::new(None);
    extern "C" fn after_cuscopes_handler() {
        let communicator = COMMUNICATOR.lock().unwrap().take().unwrap();
        let gpu = communicator.context().clone();
        let mut values = DeviceBuffer::from_slice_in(&[1], &gpu).unwrap();
        let summed = communicator.all_reduce(&mut values, Reduce::Sum, &gpu.default_stream().unwrap());
        assert_eq!([summed.err(), Communicator::all(&[gpu]).err()], [Some(Error::ShutDown), Some(Error::ShutDown)]);
        communicator.close().unwrap();
    }
    run_late_at_exit(after_cuscopes_handler);
    *COMMUNICATOR.lock().unwrap() = Communicator::all(&[Context::primary(0)?])?.pop();
    Ok(())
}
