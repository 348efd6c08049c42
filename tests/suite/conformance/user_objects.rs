//! User objects, which graphs keep alive.

use super::*;
use std::time::{Duration, Instant};

const NO_DESTRUCTOR_SYNC: u32 = 1;
const MOVE: u32 = 1;

/// The sum of the data of the objects that have been destroyed.
static DESTROYED: AtomicUsize = AtomicUsize::new(0);

extern "C" fn destructor(data: usize) {
    DESTROYED.fetch_add(data, SeqCst);
}

fn user_object(data: usize) -> Handle {
    get!(|out| cuUserObjectCreate(out, data, Some(destructor), 1, NO_DESTRUCTOR_SYNC))
}

/// No call waits for a destructor, so this gives it time.
#[track_caller]
fn expect_destroyed(sum: usize) {
    let start = Instant::now();
    pause();
    while DESTROYED.load(SeqCst) < sum && start.elapsed() < Duration::from_secs(5) {
        pause();
    }
    check(&std::panic::Location::caller().to_string(), DESTROYED.load(SeqCst), sum);
}

conformance! {
    fn the_last_release_runs_the_destructor() {
        create();
        let object = user_object(1);
        answers! {
            cuUserObjectCreate(&mut 0, 0, Some(destructor), 1, 0) => INVALID_VALUE;
            cuUserObjectCreate(&mut 0, 0, Some(destructor), 0, NO_DESTRUCTOR_SYNC) => INVALID_VALUE;
            cuUserObjectRetain(object, 0) => INVALID_VALUE;
            cuUserObjectRetain(object, 2) => SUCCESS;
            cuUserObjectRelease(object, 2) => SUCCESS;
        }
        expect_destroyed(0);
        answers!(cuUserObjectRelease(object, 1) => SUCCESS;);
        expect_destroyed(1);
    }

    fn a_graph_holds_references_until_it_releases_them_or_is_destroyed() {
        create();
        let (graph, moved, shared) = (captured(foreign::stream(), || ()), user_object(1), user_object(2));
        answers! {
            cuGraphRetainUserObject(graph, moved, 1, 2) => INVALID_VALUE;
            cuGraphRetainUserObject(graph, moved, 1, MOVE) => SUCCESS;
            cuGraphRetainUserObject(graph, shared, 1, 0) => SUCCESS;
            cuUserObjectRelease(shared, 1) => SUCCESS;
        }
        expect_destroyed(0);
        answers!(cuGraphReleaseUserObject(graph, moved, 1) => SUCCESS;);
        expect_destroyed(1);
        answers!(cuGraphDestroy(graph) => SUCCESS;);
        expect_destroyed(3);
    }

    fn an_executable_holds_them_until_its_last_replay_has_ended() {
        create();
        let (stream, memory) = (foreign::stream(), zeros(1));
        let graph = captured(stream, || fill(memory, 1, 1, stream));
        must!(cuGraphRetainUserObject(graph, user_object(1), 1, MOVE));
        let (runnable, gate) = (instantiate(graph), hold(function(c"hold"), stream));
        answers! {
            cuGraphDestroy(graph) => SUCCESS;
            cuGraphLaunch(runnable, stream) => SUCCESS;
            cuGraphExecDestroy(runnable) => SUCCESS;
        }
        expect_destroyed(0);
        gate.open();
        must!(cuStreamSynchronize(stream));
        expect_destroyed(1);
    }
}
