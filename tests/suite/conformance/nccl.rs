//! NCCL's answers. On a GPU, each rank is a process.

use super::capture::{GLOBAL, RELAXED};
use super::*;
use crate::support::nccl::*;
use crate::support::ranks::{Rank, ranks, stay_on_loopback};
use crate::support::{eventually, within};
use std::time::Duration;

/// Runs a body for two ranks, each with a communicator, a stream and its context current.
fn two_ranks(blocking: i32, body: impl Fn(&Rank, Handle, Handle) + Sync) {
    ranks(2, |rank| {
        let (_scope, mut comm) = (rank.gpu.enter()?, 0);
        if rank.number == 0 {
            rank.tell("id", &new_id().0);
        }
        let id = UniqueId(rank.hear("id").try_into().unwrap());
        let answer = ncclCommInitRankConfig(&mut comm, 2, id, rank.number as i32, &mut Config::blocking(blocking));
        same!((answer == OK || (answer, blocking) == (IN_PROGRESS, 0), settled(comm)), (true, OK));
        body(rank, comm, foreign::stream());
        Ok(())
    });
}

fn alone(blocking: i32) -> Handle {
    stay_on_loopback();
    let mut comm = 0;
    ncclCommInitRankConfig(&mut comm, 1, new_id(), 0, &mut Config::blocking(blocking));
    same!(settled(comm), OK);
    comm
}

/// Memory with these bytes, and then zeros up to 8.
fn bytes(values: &[u8]) -> cu::Address {
    let memory = zeros(8);
    must!(cuMemcpyHtoD_v2(memory, values.as_ptr(), values.len()));
    must!(cuStreamSynchronize(0));
    memory
}

fn result(memory: cu::Address, len: usize, stream: Handle) -> Vec<u8> {
    must!(cuStreamSynchronize(stream));
    foreign::read(memory, len)
}

conformance! {
    fn it_tells_its_version_and_its_errors() {
        let mut version = 0;
        same!([ncclGetVersion(Some(&mut version)), ncclGetVersion(None)], [OK, BAD_ARGUMENT]);
        same!(version >= 21400, true);
        same!(text(ncclGetErrorString(BAD_ARGUMENT)).as_bytes().starts_with(b"invalid argument"), true);
        same!(text(ncclGetLastError(0)).as_bytes().len() < 1024, true);
    }

    fn bad_ways_to_make_a_communicator_are_refused() {
        stay_on_loopback();
        enter_primary();
        let (id, mut comm, mut comms) = (new_id(), 9, [0; 2]);
        same!(ncclGetUniqueId(None), BAD_ARGUMENT);
        same!([ncclCommInitRank(&mut comm, 1, id, 1), ncclCommInitRank(&mut comm, 0, id, 0)], [BAD_ARGUMENT; 2]);
        same!(ncclCommInitRankConfig(&mut comm, 1, id, 0, &mut Config(0, 0, 0, 0, 0)), BAD_ARGUMENT);
        same!(ncclCommInitRankConfig(&mut comm, 1, id, 0, &mut Config::blocking(5)), BAD_ARGUMENT);
        same!(comm, 0);
        same!(ncclCommInitAll(&mut comms, 2, Some(&[0, 0])), BAD_USAGE);
        same!([ncclCommInitAll(&mut comms, 1, Some(&[99, 0])), ncclCommInitAll(&mut comms, -1, None)], [BAD_ARGUMENT; 2]);
    }

    fn a_null_communicator_can_only_be_ended() {
        enter_primary();
        same!([ncclCommDestroy(0), ncclCommAbort(0), ncclCommFinalize(0)], [OK; 3]);
        same!([ncclCommCount(0, &mut 0), ncclCommGetAsyncError(0, &mut 0), ncclAllReduce(0, 0, 0, BYTES, SUM, 0, 0)], [BAD_ARGUMENT; 3]);
        same!(ncclGroupEnd(), BAD_USAGE);
    }

    fn making_a_communicator_replaces_a_created_context_with_the_primary() {
        let primary = foreign::retain_primary();
        create();
        let comm = alone(1);
        same!(foreign::current(), primary);
        same!(ncclCommDestroy(comm), OK);
    }

    fn one_call_makes_a_rank_for_each_device() {
        stay_on_loopback();
        enter_primary();
        let (mut comms, mut facts) = ([0; 2], [9; 3]);
        same!(ncclCommInitAll(&mut comms, 1, None), OK);
        let [size, rank, device] = &mut facts;
        same!([ncclCommCount(comms[0], size), ncclCommUserRank(comms[0], rank), ncclCommCuDevice(comms[0], device)], [OK; 3]);
        same!(facts, [1, 0, 0]);
        same!([ncclCommFinalize(comms[0]), ncclCommFinalize(comms[0]), ncclCommDestroy(comms[0])], [OK, BAD_ARGUMENT, OK]);
    }

    fn a_bad_call_does_no_harm_unless_the_communicator_does_not_block() {
        enter_primary();
        let (comm, memory) = (alone(1), zeros(8));
        let good = |comm| ncclAllReduce(memory, memory, 8, BYTES, SUM, comm, 0);
        same!([ncclAllReduce(memory, memory, 1, 99, SUM, comm, 0), ncclAllReduce(memory, memory, 1, BYTES, 9, comm, 0)], [BAD_ARGUMENT; 2]);
        same!([ncclBcast(memory, 1, BYTES, 1, comm, 0), ncclSend(memory, 1, BYTES, 1, comm, 0)], [BAD_ARGUMENT; 2]);
        same!(ncclSend(memory, 1, BYTES, 0, comm, 0), BAD_USAGE);
        same!([good(comm), ncclAllReduce(0, 0, 0, BYTES, SUM, comm, 0), state_of(comm)], [OK; 3]);

        let comm = alone(0);
        same!([good(comm), ncclBcast(memory, 1, BYTES, 1, comm, 0), state_of(comm), good(comm)], [OK, BAD_ARGUMENT, BAD_ARGUMENT, BAD_ARGUMENT]);
        same!(ncclCommAbort(comm), OK);
    }

    fn a_finalize_that_does_not_block_ruins_a_global_capture_and_a_destroy_does_not() {
        enter_primary();
        let (destroyed, finalized, stream) = (alone(0), alone(0), foreign::stream());
        let during_a_capture = |work: &dyn Fn()| {
            must!(cuStreamBeginCapture_v2(stream, GLOBAL));
            let mut mode = RELAXED;
            must!(cuThreadExchangeStreamCaptureMode(&mut mode));
            work();
            must!(cuThreadExchangeStreamCaptureMode(&mut mode));
            code!(cuStreamEndCapture(stream, &mut 0))
        };
        same!(during_a_capture(&|| same!(ncclCommDestroy(destroyed), OK)), SUCCESS);
        let finalize = || {
            ncclCommFinalize(finalized);
            eventually(|| state_of(finalized) != IN_PROGRESS);
        };
        same!(during_a_capture(&finalize), STREAM_CAPTURE_INVALIDATED);
    }

    fn a_join_whose_peer_never_comes_can_be_aborted() {
        stay_on_loopback();
        enter_primary();
        let mut comm = 0;
        same!(ncclCommInitRankConfig(&mut comm, 2, new_id(), 0, &mut Config::blocking(0)), IN_PROGRESS);
        pause();
        same!([state_of(comm), ncclCommAbort(comm)], [IN_PROGRESS, OK]);
    }

    fn each_collective_gives_its_result() {
        two_ranks(1, |rank, comm, stream| {
            let (own, of) = (rank.number as u8, |results: [[u8; 4]; 2]| results[rank.number].to_vec());
            let source = bytes(&[1 + own, 10 + own, 200, 5 * own]);
            let run = |call: &dyn Fn(cu::Address) -> i32| {
                let target = zeros(8);
                same!(call(target), OK);
                result(target, 4, stream)
            };
            let reduced = [0, 1, 2, 3, 4].map(|how| run(&|to| ncclAllReduce(source, to, 4, BYTES, how, comm, stream)));
            same!(reduced, [[3, 21, 144, 5], [2, 110, 64, 0], [2, 11, 200, 5], [1, 10, 200, 0], [1, 10, 72, 2]].map(Vec::from));
            same!(run(&|to| ncclBroadcast(source, to, 4, BYTES, 1, comm, stream)), vec![2, 11, 200, 5]);
            same!(run(&|to| ncclReduce(source, to, 4, BYTES, SUM, 1, comm, stream)), of([[0; 4], [3, 21, 144, 5]]));
            same!(run(&|to| ncclAllGather(source, to, 2, BYTES, comm, stream)), vec![1, 10, 2, 11]);
            same!(run(&|to| ncclReduceScatter(source, to, 2, BYTES, SUM, comm, stream)), of([[3, 21, 0, 0], [144, 5, 0, 0]]));
            let exchanged = run(&|to| {
                let peer = 1 - i32::from(own);
                let added = [ncclGroupStart(), ncclSend(source, 2, BYTES, peer, comm, stream), ncclRecv(to, 2, BYTES, peer, comm, stream)];
                same!(added, [OK; 3]);
                ncclGroupEnd()
            });
            same!(exchanged, of([[2, 11, 0, 0], [1, 10, 0, 0]]));
            same!(ncclCommDestroy(comm), OK);
        });
    }

    fn a_graph_replays_a_collective_and_holds_up_the_destruction() {
        two_ranks(1, |_, comm, stream| {
            let memory = bytes(&[1]);
            let graph = captured(stream, || same!(ncclAllReduce(memory, memory, 1, BYTES, SUM, comm, stream), OK));
            let runnable = instantiate(graph);
            (0..2).for_each(|_| replay(runnable, stream));
            same!(result(memory, 1, stream), vec![4]);
            let destruction = std::thread::spawn(move || ncclCommDestroy(comm));
            same!(within(Duration::from_millis(400), || destruction.is_finished()), false);
            must!(cuGraphExecDestroy(runnable));
            must!(cuGraphDestroy(graph));
            same!(destruction.join().unwrap(), OK);
        });
    }

    fn a_dead_peer_is_an_error_and_the_work_runs_until_the_abort() {
        two_ranks(0, |rank, comm, stream| {
            let memory = bytes(&[1]);
            // NCCL's own thread may be done by the time that the call returns.
            let add = || {
                let answer = ncclAllReduce(memory, memory, 1, BYTES, SUM, comm, stream);
                same!((answer == OK || answer == IN_PROGRESS, settled(comm)), (true, OK));
            };
            add();
            same!(result(memory, 1, stream), vec![2]);
            if rank.number == 1 {
                rank.hear("queued");
                return rank.die();
            }
            add();
            rank.tell("queued", &[]);
            eventually(|| state_of(comm) != OK);
            same!((state_of(comm), code!(cuStreamQuery(stream))), (REMOTE_ERROR, NOT_READY));
            same!((ncclCommAbort(comm), code!(cuStreamSynchronize(stream))), (OK, SUCCESS));
        });
    }
}
