//! Which work of another context a copy from or to that context takes turns with.

use super::*;
use crate::support::cu::Address;
use std::sync::mpsc;
use std::time::Duration;

/// A context with some memory, and its null stream, a blocking one and a non-blocking one.
struct Side {
    context: Handle,
    memory: Address,
    streams: [Handle; 3],
    hold: Handle,
}

impl Side {
    fn new(context: Handle, allocate: fn() -> Address) -> Self {
        let streams = [0, get!(|out| cuStreamCreate(out, 0)), foreign::stream()];
        let side = Self { context, memory: allocate(), streams, hold: function(c"hold") };
        must!(cuCtxSynchronize());
        side
    }

    fn enter(&self) {
        foreign::set(self.context);
    }
}

fn plain() -> Address {
    zeros(8)
}

fn pooled() -> Address {
    get!(|out| cuMemAllocAsync(out, 8, 0))
}

/// Whether what `work` queues, up to the stream that it gives, ends only once a gate is opened.
fn is_held(gate: Gate, is_expected: bool, work: impl FnOnce() -> Handle) -> bool {
    let (done, wait) = mpsc::channel::<()>();
    let opener = std::thread::spawn(move || {
        let ran_out = wait.recv_timeout(Duration::from_millis(if is_expected { 100 } else { 1000 })).is_err();
        gate.open();
        ran_out
    });
    let (stream, end) = (work(), event(2));
    must!(cuEventRecord(end, stream));
    must!(cuEventSynchronize(end));
    let _ = done.send(());
    opener.join().unwrap()
}

/// `copy` gets the target, the source and a stream, which is the null stream or a blocking one as `own_stream` says.
/// For each stream of the other context, `expected` says whether that and the copy wait for each other.
fn check_order(allocate: fn() -> Address, own_stream: usize, expected: [bool; 3], copy: fn(&Side, &Side, Handle)) {
    let (other, own) = (Side::new(create(), allocate), Side::new(create(), allocate));
    let stream = own.streams[own_stream];
    // It leaves our own context current.
    let settle = || {
        for side in [&other, &own] {
            side.enter();
            must!(cuCtxSynchronize());
        }
    };
    for (role, to, from) in [("source", &own, &other), ("target", &other, &own)] {
        copy(to, from, stream);
        settle();
        for (index, (theirs, expected)) in other.streams.into_iter().zip(expected).enumerate() {
            other.enter();
            let waits = is_held(hold(other.hold, theirs), expected, || {
                own.enter();
                copy(to, from, stream);
                stream
            });
            settle();
            let holds_up = is_held(hold(own.hold, stream), expected, || {
                copy(to, from, stream);
                other.enter();
                fill(other.memory + 4, 0, 4, theirs);
                theirs
            });
            settle();
            check(&format!("stream {index} of the {role}: waits, holds up"), [waits, holds_up], [expected; 2]);
        }
    }
}

fn peer_async(to: &Side, from: &Side, stream: Handle) {
    must!(cuMemcpyPeerAsync(to.memory, to.context, from.memory, from.context, 4, stream));
}

fn plain_async(to: &Side, from: &Side, stream: Handle) {
    must!(cuMemcpyDtoDAsync_v2(to.memory, from.memory, 4, stream));
}

const NULL: usize = 0;
const BLOCKING: usize = 1;
const LIKE_THEIR_NULL_STREAM: [bool; 3] = [true, true, false];

conformance! {
    fn a_peer_copy_on_the_null_stream() {
        check_order(plain, NULL, LIKE_THEIR_NULL_STREAM, peer_async);
    }

    fn a_peer_copy_of_pool_memory_on_the_null_stream() {
        check_order(pooled, NULL, LIKE_THEIR_NULL_STREAM, peer_async);
    }

    fn a_peer_copy_with_no_stream() {
        check_order(plain, NULL, LIKE_THEIR_NULL_STREAM, |to, from, _| must!(cuMemcpyPeer(to.memory, to.context, from.memory, from.context, 4)));
    }

    fn a_peer_copy_on_another_stream() {
        check_order(plain, BLOCKING, [false; 3], peer_async);
    }

    fn a_plain_copy_on_the_null_stream() {
        check_order(plain, NULL, LIKE_THEIR_NULL_STREAM, plain_async);
    }

    fn a_plain_copy_of_one_devices_pool_memory_involves_no_other_context() {
        check_order(pooled, NULL, [false; 3], plain_async);
    }

    fn a_plain_copy_with_no_stream() {
        check_order(plain, NULL, LIKE_THEIR_NULL_STREAM, |to, from, _| must!(cuMemcpyDtoD_v2(to.memory, from.memory, 4)));
    }
}
