//! Captures and replays beside other threads.

use super::*;
use crate::support::cu::must;
use cuscope::PinnedBuffer;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc;
use std::time::Duration;

fn on_another_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| scope.spawn(work).join().unwrap())
}

#[cuscope::test]
fn other_threads_work_goes_on_except_on_the_capturing_stream() -> Result<()> {
    let rig = Rig::new()?;
    let (input, mut output, mut pending) = (rig.cell(1)?, rig.cell(0)?, rig.cell(0)?);
    let (mut host, dropped) = (PinnedBuffer::zeroed_in(1, &rig.gpu)?, DeviceBuffer::from_slice_in(&[3], &rig.stream)?);
    let gate = rig.kernels.hold(&rig.stream)?;
    pending.fill_on(5, &rig.stream)?;
    let (graph, ()) = rig.stream.capture(|| {
        // This is on the default stream, which the other thread uses too.
        output.copy_from(&rig.added(&input, 1)?)?;
        on_another_thread(|| {
            let _scope = rig.gpu.enter()?;
            let refusals = [
                rig.stream.synchronize(),
                rig.gpu.synchronize(),
                rig.kernels.add(&rig.stream, &input, &mut rig.cell(0)?, 1),
                rig.stream.foreign_work(|_| Ok(())),
                rig.stream.capture(|| Ok(())).map(drop),
                dropped.to_vec().map(drop),
            ];
            assert!(refusals.iter().all(|result| *result == Err(Error::Capturing)), "{refusals:?}");
            drop(dropped);
            assert_eq!(rig.added(&input, 7)?.to_vec()?, [8]);

            // Both of these wait for work that the capturing stream had before.
            pending.copy_to_pinned(&mut host, &Stream::new()?)?;
            assert_eq!(gate.open_during(|| pending.to_vec())?, [5]);
            assert_eq!(host.as_slice()?, [5]);

            let own = Stream::new()?;
            let (graph, sum) = own.capture(|| rig.added(&input, 2))?;
            graph.launch(&own)?;
            sum.to_vec().map(|sum| assert_eq!(sum, [3]))
        })
    })?;
    graph.launch(&rig.stream)?;
    assert_eq!(output.to_vec()?, [2]);
    Ok(())
}

#[cuscope::test]
fn a_capture_never_swallows_another_threads_work() -> Result<()> {
    let (rig, is_over) = (Rig::new()?, AtomicBool::new(false));
    let (mut counted, input) = ([rig.cell(0)?, rig.cell(0)?], rig.cell(0)?);
    let accepted = std::thread::scope(|scope| {
        let launcher = scope.spawn(|| {
            let mut accepted = 0;
            while !is_over.load(SeqCst) {
                let [from, to] = &mut counted;
                match rig.kernels.add(&rig.stream, from, to, 1) {
                    Ok(()) => counted.swap(0, 1),
                    refusal => {
                        assert_eq!(refusal, Err(Error::Capturing));
                        std::thread::yield_now();
                        continue;
                    }
                }
                accepted += 1;
                let _ = rig.stream.synchronize();
            }
            accepted
        });
        let _stop = scopeguard::guard((), |()| is_over.store(true, SeqCst));
        for _ in 0..200 {
            rig.stream.capture(|| rig.added(&input, 1)).unwrap();
            std::thread::sleep(Duration::from_micros(100));
        }
        drop(_stop);
        launcher.join().unwrap()
    });
    assert!(accepted > 0 && counted[0].to_vec()? == [accepted]);
    Ok(())
}

#[cuscope::test]
fn replays_do_not_race_with_other_threads_uses() -> Result<()> {
    const ROUNDS: u32 = 100;
    let (rig, other) = (Rig::new()?, other_context()?);
    let mut values = DeviceBuffer::zeroed_in(large() / 16, &rig.gpu)?;
    let (graphs, values) = ([rig.counting(&mut values)?, rig.counting(&mut values)?], values);
    // compute-sanitizer does not count a wait of the host's for streams that are made after it, so all are made now.
    let streams = [(); 4].map(|()| Stream::new_in(&rig.gpu).unwrap());
    let in_other_context = other.default_stream()?;
    let repeat = |work: &dyn Fn() -> Result<Vec<u32>>| {
        for _ in 0..ROUNDS {
            let seen = work().unwrap();
            assert!(seen.iter().all(|value| *value == seen[0]), "it saw half a replay");
        }
    };
    std::thread::scope(|scope| {
        for (graph, stream) in [&graphs[0], &graphs[0], &graphs[1]].into_iter().zip(&streams) {
            scope.spawn(move || {
                repeat(&|| graph.launch(stream).and_then(|()| stream.synchronize()).map(|()| Vec::new()))
            });
        }
        scope.spawn(|| repeat(&|| values.to_vec()));
        scope.spawn(|| repeat(&|| values.try_clone_in(&streams[3])?.to_vec()));
        scope.spawn(|| repeat(&|| values.try_clone_in(&in_other_context)?.to_vec()));
    });
    assert_eq!(values.slice(..1)?.to_vec()?, [3 * ROUNDS]);
    Ok(())
}

#[cuscope::test]
fn a_replay_waits_for_foreign_work_that_has_its_buffer() -> Result<()> {
    let rig = Rig::new()?;
    let (mut cell, mut seen, theirs) = (rig.cell(1)?, rig.cell(0)?, Stream::new_in(&rig.gpu)?);
    let (graph, (launched, was_launched)) = (rig.counting(&mut cell)?, mpsc::channel());
    std::thread::scope(|scope| {
        theirs.foreign_work(|work| {
            let (to, from) = (work.writes(&mut seen)?, work.reads(&cell)?);
            refused(graph.launch(&rig.stream), &["lent to foreign work"]);
            scope.spawn(|| launched.send(graph.launch(&rig.stream)));
            assert!(was_launched.recv_timeout(Duration::from_millis(100)).is_err());
            // This thread does not queue behind the replay that waits for it.
            assert_eq!(cell.to_vec()?, [1]);
            must!(cuMemcpyDtoDAsync_v2(to, from, 4, theirs.as_raw() as _));
            Result::Ok(())
        })
    })?;
    was_launched.recv().unwrap()?;
    assert_eq!([seen.to_vec()?, cell.to_vec()?], [[1], [2]]);
    Ok(())
}

#[cuscope::test]
fn a_replay_that_waits_for_foreign_work_holds_up_no_other_thread() -> Result<()> {
    let rig = Rig::new()?;
    let (mut cell, theirs) = (rig.cell(1)?, Stream::new_in(&rig.gpu)?);
    let (graph, (read, was_read)) = (rig.counting(&mut cell)?, mpsc::channel());
    std::thread::scope(|scope| {
        theirs.foreign_work(|work| {
            work.reads(&cell)?;
            scope.spawn(|| graph.launch(&rig.stream).unwrap());
            std::thread::sleep(Duration::from_millis(50));
            scope.spawn(|| read.send(cell.to_vec()));
            was_read.recv_timeout(Duration::from_secs(10)).unwrap().map(|values| assert_eq!(values, [1]))
        })
    })
}

#[cuscope::test]
fn foreign_work_goes_on_while_a_capture_waits_for_it() -> Result<()> {
    let rig = Rig::new()?;
    let mut cell = rig.cell(1)?;
    std::thread::scope(|scope| {
        rig.stream.foreign_work(|work| {
            scope.spawn(|| rig.stream.capture(|| Result::Ok(())).unwrap());
            eventually(|| on_another_thread(|| rig.stream.is_done()) == Err(Error::Capturing));
            must!(cuMemsetD8Async(work.writes(&mut cell)?, 0, 4, rig.stream.as_raw() as _));
            Result::Ok(())
        })
    })?;
    assert_eq!(cell.to_vec()?, [0]);
    Ok(())
}

#[cuscope::test]
fn another_threads_wait_for_the_context_ruins_no_capture() -> Result<()> {
    let (rig, is_over) = (Rig::new()?, AtomicBool::new(false));
    let input = rig.cell(0)?;
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(SeqCst) {
                assert!(matches!(rig.gpu.synchronize(), Ok(()) | Err(Error::Capturing)));
            }
        });
        let _stop = scopeguard::guard((), |()| is_over.store(true, SeqCst));
        (0..300).try_for_each(|_| rig.stream.capture(|| rig.added(&input, 1)).map(drop))
    })
}
