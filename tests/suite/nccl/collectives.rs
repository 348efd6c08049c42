//! What collectives compute, and how they are ordered.

use super::*;
use cuscope::nccl::Element;
use cuscope::{BufferPool, Partition, with_context};
use half::{bf16, f16};

#[cuscope::test]
fn each_collective_works_on_buffers_and_views() {
    ranks(3, |rank| {
        let (communicator, stream, own) = (rank.join()?, &rank.stream, rank.number as u32);
        assert_eq!((communicator.rank(), communicator.size(), communicator.context()), (rank.number, 3, &rank.gpu));
        let fresh = || rank.buffer(&[own, 10 * own, 100 * own]);
        let [mut summed, mut copied, mut at_root, mut gathered, mut part] = [(); 5].map(|()| fresh().unwrap());
        communicator.all_reduce(summed.slice_mut(1..)?, Reduce::Sum, stream)?;
        communicator.broadcast(&mut copied, 2, stream)?;
        communicator.reduce(&mut at_root, Reduce::Max, 1, stream)?;
        communicator.all_gather(&mut gathered, fresh()?.slice(1..2)?, stream)?;
        communicator.reduce_scatter(part.slice_mut(..1)?, &fresh()?, Reduce::Sum, stream)?;
        communicator.all_reduce(&mut rank.buffer::<f32>(&[])?, Reduce::Sum, stream)?;
        assert_eq!(
            [summed.to_vec()?, copied.to_vec()?, gathered.to_vec()?],
            [[own, 30, 300], [2, 20, 200], [0, 10, 20]]
        );
        assert_eq!(at_root.to_vec()?, [[0; 3], [2, 20, 200], [2, 20, 200]][rank.number]);
        assert_eq!(part.to_vec()?[0], [3, 30, 300][rank.number]);
        communicator.close()
    });
}

fn reductions<T: Element + PartialEq + std::fmt::Debug>(
    rank: &Rank,
    communicator: &Communicator,
    of: fn(i8) -> T,
) -> Result<()> {
    // Where a type has no sign, -2 is its second largest value.
    let is_signed = format!("{:?}", of(-2)).starts_with('-');
    let [max, min] = if is_signed { [4, -2] } else { [-2, 4] };
    let all = [
        (Reduce::Sum, [8, 2]),
        (Reduce::Product, [12, -8]),
        (Reduce::Max, [6, max]),
        (Reduce::Min, [2, min]),
        (Reduce::Average, [4, 1]),
    ];
    for (reduce, expected) in all {
        let mut values = rank.buffer(&[[2, 4], [6, -2]][rank.number].map(of))?;
        communicator.all_reduce(&mut values, reduce, &rank.stream)?;
        assert_eq!(values.to_vec()?, expected.map(of), "{reduce:?} of {}", std::any::type_name::<T>());
    }
    Ok(())
}

#[cuscope::test]
fn each_type_has_each_reduction() {
    ranks(2, |rank| {
        let communicator = rank.join()?;
        macro_rules! by_cast {
            ($($type:ty),*) => { $(reductions(rank, &communicator, |value| value as $type)?;)* };
        }
        by_cast!(i8, u8, i32, u32, i64, u64, f32, f64);
        reductions(rank, &communicator, f16::from)?;
        reductions(rank, &communicator, bf16::from)
    });
}

#[cuscope::test]
fn ranks_send_to_each_other_and_to_themselves() {
    ranks(2, |rank| {
        let (communicator, stream, (own, peer)) = (rank.join()?, &rank.stream, (rank.number, 1 - rank.number));
        let (source, mut received) = (rank.buffer(&[own as u8 + 1])?, rank.buffer(&[0u8; 3])?);
        let (from_peer, from_itself) = received.slice_mut(..2)?.into_split(1)?;
        let mut group = Group::new();
        group.send(&communicator, &source, peer, stream)?;
        group.receive(&communicator, from_peer, peer, stream)?;
        group.send(&communicator, &source, own, stream)?;
        group.receive(&communicator, from_itself, own, stream)?;
        group.launch()?;
        match own {
            0 => communicator.send(&source, 1, stream)?,
            _ => communicator.receive(received.slice_mut(2..)?, 0, stream)?,
        }
        assert_eq!(received.to_vec()?, [[2, 1, 0], [1, 2, 1]][own]);
        Ok(())
    });
}

#[cuscope::test(devices = 4)]
fn one_thread_drives_all_ranks_directly_and_each_has_a_graph() -> Result<()> {
    let gpus = (0..4).map(Context::primary).collect::<Result<Vec<_>>>()?;
    let communicators = Communicator::all(&gpus)?;
    let streams = gpus.iter().map(Stream::new_in).collect::<Result<Vec<_>>>()?;
    let mut buffers = gpus.iter().map(|gpu| DeviceBuffer::from_slice_in(&[1u32], gpu)).collect::<Result<Vec<_>>>()?;
    let mut group = Group::new();
    for ((communicator, buffer), stream) in communicators.iter().zip(&mut buffers).zip(&streams) {
        group.all_reduce(communicator, buffer, Reduce::Sum, stream)?;
    }
    group.launch()?;
    assert_current(None);
    for ((communicator, buffer), stream) in communicators.iter().zip(&mut buffers).zip(&streams) {
        stream.capture(|| communicator.all_reduce(buffer, Reduce::Sum, stream))?.0.launch(stream)?;
    }
    buffers.iter().try_for_each(|buffer| buffer.to_vec().map(|sum| assert_eq!(sum, [16])))
}

/// A slow stream writes the source, a second stream gathers it, and a third reads the result.
fn gather_between_other_streams(rank: &Rank) -> Result<Vec<u32>> {
    let (communicator, kernels, len) = (connected(rank)?, Kernels::load(&rank.gpu)?, large());
    let (slow, pool) = (Stream::new_in(&rank.gpu)?, BufferPool::new(&Stream::new_in(&rank.gpu)?, 1 << 30));
    let (mut source, mut gathered) =
        (DeviceBuffer::zeroed_in(len, &pool)?, DeviceBuffer::zeroed_in(2 * len, &rank.gpu)?);
    communicator.all_gather(&mut gathered, &source, &rank.stream)?;
    let mut output = gathered.try_clone()?;
    kernels.add(&slow, &gathered, &mut output, 0)?;
    rank.gpu.synchronize()?;

    let gate = kernels.hold(&slow)?;
    source.fill_on(rank.number as u32 + 1, &slow)?;
    communicator.all_gather(&mut gathered, &source, &rank.stream)?;
    drop((source, communicator));
    let _next_owner = DeviceBuffer::<u32>::zeroed_in(len, &pool)?;
    kernels.add(&Stream::new_in(&rank.gpu)?, &gathered, &mut output, 10)?;
    let values = gate.open_during(|| output.to_vec())?;
    // With the ordering off, the collective may not have run yet, and must still find its memory.
    rank.gpu.synchronize().map(|()| values)
}

#[cuscope::test]
fn a_collective_is_ordered_and_keeps_its_memory_and_its_communicator() {
    ranks(2, |rank| {
        gather_between_other_streams(rank).map(|all| assert!(all == [vec![11; large()], vec![12; large()]].concat()))
    });
}

#[cuscope::test(simulator)]
fn without_the_ordering_a_collective_races() {
    // SAFETY: no copy of host memory is ordered by a stream's wait.
    unsafe { sim::ignore_stream_waits(true) };
    ranks(2, |rank| gather_between_other_streams(rank).map(drop));
    let violations = sim::take_violations();
    assert!(
        violations
            .iter()
            .any(|found| found.to_string().contains("race") && found.to_string().contains("ncclAllGather of rank"))
    );
}

#[cuscope::test]
fn a_graph_keeps_its_communicator_and_mixes_with_direct_calls() {
    ranks(2, |rank| {
        let (communicator, side, mut total) = (rank.join()?, Stream::new_in(&rank.gpu)?, rank.buffer(&[1u32; 4])?);
        let doubling = |total: &mut DeviceBuffer<u32>| {
            let mut copy = total.try_clone()?;
            communicator.all_reduce(&mut copy, Reduce::Sum, &side)?;
            total.copy_from(&copy)
        };
        let (mut graph, ()) = rank.stream.capture(|| doubling(&mut total))?;
        assert_eq!(total.to_vec()?, [1; 4]);
        graph.launch(&rank.stream)?;
        doubling(&mut total)?;
        graph.recapture(&rank.stream, || doubling(&mut total))?;
        communicator.close()?;
        (0..3).try_for_each(|_| graph.launch(&side))?;
        drop(graph);
        total.to_vec().map(|values| assert_eq!(values, [32; 4]))
    });
}

#[cuscope::test]
fn every_call_leaves_the_thread_as_it_was() {
    ranks(2, |rank| {
        let (created, mut values) = (Context::create(0)?, rank.buffer(&[1u32])?);
        let use_a_group = |name: &str, values: &mut DeviceBuffer<u32>, current: Option<&Context>| {
            let communicator = rank.join_group(name, 2)?;
            assert_current(current);
            communicator.all_reduce(values, Reduce::Sum, &rank.stream)?;
            assert_current(current);
            communicator.close().map(|()| assert_current(current))
        };
        use_a_group("first", &mut values, None)?;
        with_context!(created, { use_a_group("second", &mut values, Some(&created))? })?;
        values.to_vec().map(|values| assert_eq!(values, [4]))
    });
}

#[cuscope::test]
fn bad_input_is_refused_before_nccl_sees_it() {
    ranks(2, |rank| {
        let (communicator, stream, other) = (connected(rank)?, &rank.stream, Context::create(0)?);
        let (mut three, two, mut far) =
            (rank.buffer(&[1u32; 3])?, rank.buffer(&[1; 2])?, DeviceBuffer::<u32>::zeroed_in(1, &other)?);
        refused(communicator.all_gather(&mut three, &two, stream), &["target has 3 elements", "2 for each of 2 ranks"]);
        refused(communicator.reduce_scatter(&mut three, &two, Reduce::Sum, stream), &["source has 2 elements"]);
        refused(communicator.broadcast(&mut three, 2, stream), &["no rank 2 in a group of 2"]);
        refused(communicator.send(&two, rank.number, stream), &["itself"]);
        refused(communicator.all_reduce(&mut far, Reduce::Sum, stream), &["the buffer belongs to"]);
        refused(
            communicator.all_reduce(&mut far, Reduce::Sum, &other.default_stream()?),
            &["the communicator belongs to"],
        );
        let (side, mut group) = (Stream::new_in(&rank.gpu)?, Group::new());
        group.send(&communicator, &two, 0, stream).and(group.send(&communicator, &two, 1, &side))?;
        refused(group.launch(), &["two streams"]);
        // That capture is in global mode, which forbids much on other threads.
        rank.meet("before");
        if rank.number == 0 {
            foreign::while_capturing(&rank.gpu, side.as_raw() as _, || {
                assert_eq!(communicator.all_reduce(&mut three, Reduce::Sum, &side), Err(Error::Capturing));
            });
        }
        rank.meet("after");
        Group::new().launch()?;
        communicator.all_reduce(&mut three, Reduce::Sum, stream)?;
        three.to_vec().map(|values| assert_eq!(values, [2; 3]))
    });
}

#[cuscope::test]
fn threads_share_a_communicator_on_many_streams_and_in_a_partition() {
    ranks(2, |rank| {
        let (communicator, partition) = (connected(rank)?, Partition::split_in(&[32], &rank.gpu)?.remove(0));
        let streams = [Stream::new_in(&rank.gpu)?, Stream::new_in(&rank.gpu)?, partition.new_stream()?];
        // All calls are alike, so it does not matter which ones meet.
        let repeat = |stream: &Stream| {
            for _ in 0..30 {
                let mut values = DeviceBuffer::from_slice_in(&[1u32; 64], stream)?;
                communicator.all_reduce(&mut values, Reduce::Sum, stream)?;
                assert_eq!(values.to_vec()?, [2; 64]);
            }
            Result::Ok(())
        };
        std::thread::scope(|scope| streams.iter().for_each(|stream| drop(scope.spawn(|| repeat(stream).unwrap()))));
        Ok(())
    });
}
