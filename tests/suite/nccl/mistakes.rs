//! Mistakes that hang a cluster, and what the simulator says of them.

use super::*;
use sim::ViolationKind::Collective;

type Call = fn(&Communicator, &mut DeviceBuffer<u32>, &Stream) -> Result<()>;

const SUM: Call = |communicator, values, stream| communicator.all_reduce(values, Reduce::Sum, stream);

/// Each rank makes its call, and all their waits must fail.
fn all_fail(calls: [Call; 2], report: &[&str]) {
    sim::set_collective_patience(Duration::from_millis(300));
    ranks(2, |rank| {
        let (communicator, mut values) = (rank.join()?, rank.buffer(&[1; 4])?);
        rank.meet("ready");
        assert_failed(
            calls[rank.number](&communicator, &mut values, &rank.stream).and_then(|()| rank.stream.synchronize()),
        );
        Ok(())
    });
    assert_reported(Collective, report);
}

#[cuscope::test(simulator)]
fn ranks_disagree_on_the_operation() {
    let report = [
        "ranks 0 and 1 disagree on the operation",
        "rank 0 has called ncclAllReduce of 4 u32 (Sum)",
        "rank 1 ncclBroadcast",
    ];
    all_fail([SUM, |communicator, values, stream| communicator.broadcast(values, 0, stream)], &report);
}

#[cuscope::test(simulator)]
fn ranks_disagree_on_the_count() {
    all_fail(
        [SUM, |communicator, values, stream| communicator.all_reduce(values.slice_mut(1..)?, Reduce::Sum, stream)],
        &["on the count", "of 3 u32"],
    );
}

#[cuscope::test(simulator)]
fn ranks_disagree_on_the_type() {
    all_fail(
        [SUM, |communicator, values, stream| {
            communicator.all_reduce(values.view_mut().cast::<f32>()?, Reduce::Sum, stream)
        }],
        &["on the type", "of 4 f32"],
    );
}

#[cuscope::test(simulator)]
fn ranks_disagree_on_the_reduction() {
    all_fail(
        [SUM, |communicator, values, stream| communicator.all_reduce(values, Reduce::Max, stream)],
        &["on the reduction", "(Max)"],
    );
}

#[cuscope::test(simulator)]
fn ranks_disagree_on_the_root() {
    all_fail(
        [|communicator, values, stream| communicator.broadcast(values, communicator.rank(), stream); 2],
        &["on the root", "(root 0)", "(root 1)"],
    );
}

#[cuscope::test(simulator)]
fn a_send_and_its_receive_disagree() {
    let send: Call = |communicator, values, stream| communicator.send(values.slice(1..)?, 1, stream);
    all_fail(
        [send, |communicator, values, stream| communicator.receive(values, 0, stream)],
        &["on the count", "ncclSend of 3 u32 to rank 1"],
    );
}

#[cuscope::test(simulator)]
fn both_ranks_send_first() {
    let exchange: Call = |communicator, values, stream| {
        communicator.send(&*values, 1 - communicator.rank(), stream)?;
        communicator.receive(values, 1 - communicator.rank(), stream)
    };
    all_fail([exchange; 2], &["ncclSend of 4 u32 to rank 0", "ncclSend of 4 u32 to rank 1", "in one group"]);
}

#[cuscope::test(simulator)]
fn a_rank_never_calls() {
    sim::set_collective_patience(Duration::from_millis(300));
    for drops_its_communicator in [false, true] {
        ranks(2, |rank| {
            let (communicator, mut values) = (rank.join()?, rank.buffer(&[1; 4])?);
            if rank.number == 0 {
                assert_failed(SUM(&communicator, &mut values, &rank.stream).and_then(|()| values.to_vec()));
            } else if drops_its_communicator {
                communicator.close()?;
            }
            rank.meet("over");
            Ok(())
        });
        assert_reported(Collective, &["rank 0 waits in ncclAllReduce", "for rank 1, which", "never called it"]);
    }
}

#[cuscope::test(simulator)]
fn a_rank_whose_device_is_busy_is_waited_for() {
    sim::set_collective_patience(Duration::from_millis(200));
    ranks(2, |rank| {
        let (communicator, mut values) = (rank.join()?, rank.buffer(&[1; 4])?);
        let gate = (rank.number == 1).then(|| Kernels::load(&rank.gpu)?.hold(&rank.stream)).transpose()?;
        rank.meet("ready");
        SUM(&communicator, &mut values, &rank.stream)?;
        std::thread::sleep(Duration::from_millis(600));
        drop(gate);
        values.to_vec().map(|sums| assert_eq!(sums, [2; 4]))
    });
}

#[cuscope::test(simulator)]
fn two_groups_are_used_in_different_orders() {
    sim::set_collective_patience(Duration::from_millis(300));
    ranks(2, |rank| {
        let (mut groups, mut values) =
            ([rank.join_group("one", 2)?, rank.join_group("two", 2)?], rank.buffer(&[1; 4])?);
        groups.rotate_left(rank.number);
        rank.meet("ready");
        let queued = groups.iter().try_for_each(|group| SUM(group, &mut values, &rank.stream));
        assert_failed(queued.and_then(|()| values.to_vec()));
        Ok(())
    });
    let found = sim::take_violations();
    let text = found[0].to_string();
    assert!(found.iter().all(|found| found.kind() == Collective), "{found:?}");
    assert!(["rank 0", "rank 1", "group 1", "group 2", "same order"].iter().all(|part| text.contains(part)), "{text}");
}

#[cuscope::test(simulator)]
fn ranks_disagree_on_the_size() {
    ranks(2, |rank| {
        assert_failed(rank.join_group("id", 2 + rank.number));
        Ok(())
    });
    assert_reported(Collective, &["gives the size as"]);
}

/// A program that calls NCCL itself, and does not watch for errors.
#[cfg(target_os = "linux")]
mod without_cuscope {
    use super::*;
    use crate::support::cu::{Handle, code, get, must};
    use crate::support::nccl::{self, BYTES, OK};

    /// Two communicators, with the first one's context current.
    fn two_ranks() -> [Handle; 2] {
        must!(cuInit(0));
        sim::set_collective_patience(Duration::from_millis(100));
        foreign::push(foreign::retain_primary());
        let mut comms = [0; 2];
        assert_eq!(nccl::ncclCommInitAll(&mut comms, 2, None), OK);
        comms
    }

    #[cuscope::test(simulator, allow_leaks)]
    fn the_wait_for_a_lonely_collective_fails() {
        let (comms, memory) = (two_ranks(), foreign::allocate(4));
        assert_eq!(nccl::ncclAllReduce(memory, memory, 4, BYTES, nccl::SUM, comms[0], 0), OK);
        assert_eq!(code!(cuStreamSynchronize(0)), TIMEOUT);
        assert_reported(Collective, &["rank 1, which never called it"]);
        foreign::pop();
    }

    #[cuscope::test(simulator, allow_leaks)]
    fn destroying_a_communicator_before_its_graph_is_reported() {
        let (comms, memory, stream) = (two_ranks(), foreign::allocate(4), foreign::stream());
        must!(cuStreamBeginCapture_v2(stream, 2));
        assert_eq!(nccl::ncclAllReduce(memory, memory, 4, BYTES, nccl::SUM, comms[0], stream), OK);
        let _graph: Handle = get!(|out| cuStreamEndCapture(stream, out));
        nccl::ncclCommDestroy(comms[0]);
        assert_reported(Collective, &["rank 0", "destroy the graph first"]);
        foreign::pop();
    }

    #[cuscope::test(simulator, allow_leaks)]
    fn other_mistakes_are_reported_by_their_kinds() {
        let (comms, memory, stream) = (two_ranks(), foreign::allocate(4), foreign::stream());
        assert_ne!(nccl::ncclAllReduce(memory, memory, 4, BYTES, nccl::SUM, comms[1], stream), OK);
        assert_reported(sim::ViolationKind::WrongContext, &["rank 1", "a stream"]);
        assert_ne!(nccl::ncclCommSplit(comms[0], 0, 0, &mut 0, 0), OK);
        assert_reported(sim::ViolationKind::NotSimulated, &["ncclCommSplit"]);
        assert_ne!(nccl::ncclCommInitRank(&mut 0, 3, nccl::new_id(), 1), OK);
        assert_reported(Collective, &["ranks 0, 2 never joined"]);
        foreign::reset_primary();
        assert_ne!(nccl::ncclCommDestroy(comms[0]), OK);
        assert_reported(sim::ViolationKind::StaleHandle, &["communicator"]);
        foreign::pop();
    }
}
