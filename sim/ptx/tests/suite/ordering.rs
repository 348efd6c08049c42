//! Atomics, fences and scopes, and the accesses that they order.

use crate::case::{Case, kernel};
use cuscope_ptx::FindingKind::Race;

/// The first thread writes `a` and then sets a flag in `b`. The others poll the flag into `r0`, and then read `a`.
fn message(set: &str, poll: &str) -> Case {
    kernel(&format!(
        "and.pred q, first, block0; @!q bra wait;
        st.u32 [a], 42; // there
        {set} ret;
        wait: {poll} setp.eq.u32 p, r0, 0; @p bra wait;
        ld.u32 r1, [a]; // here"
    ))
}

const ACQUIRE: &str = "ld.acquire.gpu.u32 r0, [b];";

#[test]
fn a_flag_needs_a_fence_before_it() {
    let case = message("«|membar.gl;» atom.exch.b32 r0, [b], 1;", "ld.volatile.u32 r0, [b]; membar.gl;");
    case.clone().blocks(2).reports(Race, &["block (1, 0, 0)", "THERE"]);
    case.clone().threads(64).reports(Race, &["THERE"]);
    case.threads(2).reports(Race, &["thread (1, 0, 0)", "THERE"]);
}

#[test]
fn a_fence_after_the_flag_is_too_late() {
    let case = message("«|fence.sc.gpu;» st.relaxed.gpu.u32 [b], 1; fence.sc.gpu;", ACQUIRE);
    case.blocks(2).reports(Race, &["THERE"]);
}

#[test]
fn a_release_store_publishes_and_a_relaxed_one_does_not() {
    message("st.«relaxed|release».gpu.u32 [b], 1;", ACQUIRE).blocks(2).reports(Race, &["THERE"]);
}

#[test]
fn a_release_atomic_publishes_and_a_relaxed_one_does_not() {
    message("red.«relaxed|release».gpu.add.u32 [b], 1;", ACQUIRE).blocks(2).reports(Race, &["THERE"]);
}

#[test]
fn a_relaxed_load_needs_a_fence_after_it() {
    let case = message("st.release.gpu.u32 [b], 1;", "ld.relaxed.gpu.u32 r0, [b]; «|fence.acq_rel.gpu;»");
    case.blocks(2).reports(Race, &["THERE"]);
}

#[test]
fn a_fence_for_the_block_does_not_reach_other_blocks() {
    let case = message("membar.«cta|gl»; st.volatile.u32 [b], 1;", ACQUIRE);
    case.clone().blocks(2).reports(Race, &["THERE"]);
    case.threads(64).twin(0).is_silent();
}

#[test]
fn a_release_of_another_flag_publishes_nothing() {
    let set = "st.relaxed.gpu.u32 [b + «0|4»], 1; st.release.gpu.u32 [b + «4|0»], 1;";
    message(set, ACQUIRE).blocks(2).reports(Race, &["THERE"]);
}

#[test]
fn a_write_after_the_release_is_not_published() {
    let body = "@!block0 bra wait;
        st.release.gpu.u32 [b], 1; st.u32 [a + «0|4»], 1; ret; // there
        wait: ld.acquire.gpu.u32 r0, [b]; setp.eq.u32 p, r0, 0; @p bra wait;
        ld.u32 r1, [a]; // here";
    kernel(body).blocks(2).reports(Race, &["THERE"]);
}

#[test]
fn one_thread_publishes_for_its_block_after_a_barrier() {
    let body = "@!block0 bra wait;
        st.u32 [mine], 1; // there
        «|bar.sync 0;» @first st.release.gpu.u32 [b], 1; ret;
        wait: @!first bra join; ld.acquire.gpu.u32 r0, [b]; setp.eq.u32 p, r0, 0; @p bra wait;
        join: bar.sync 0; ld.u32 r1, [mine]; // here";
    kernel(body).blocks(2).threads(64).reports(Race, &["THERE"]);
}

#[test]
fn the_last_block_may_read_what_all_others_wrote() {
    let body = "mad.wide.u32 d0, bid, 4, a; st.u32 [d0], 1; // there
        «|membar.gl;» atom.inc.u32 r0, [b], 99; setp.ne.u32 p, r0, 3; @p ret;
        membar.gl; ld.v4.u32 {r0, r1, r2, r3}, [a]; // here";
    kernel(body).blocks(4).reports(Race, &["block (3, 0, 0)", "THERE"]);
}

#[test]
fn atomics_do_not_race_with_each_other() {
    assert_eq!(kernel("red.add.u32 [a], 1;").blocks(4).threads(96).is_silent()[0], 384);
}

#[test]
fn atomics_for_one_block_race_with_other_blocks() {
    let case = kernel("atom.«cta|gpu».add.u32 r0, [a], 1; // here").threads(64);
    case.twin(0).is_silent();
    case.blocks(2).reports(Race, &["an atomic here and an atomic"]);
}

#[test]
fn an_atomic_races_with_a_plain_write() {
    let body = ".shared .u32 sum; @first st.shared.u32 [sum], 0; // there
        «|bar.sync 0;» red.shared.add.u32 [sum], 1; // here";
    kernel(body).threads(64).reports(Race, &["an atomic here and a write", "THERE", "`sum`"]);
}

#[test]
fn a_plain_read_races_with_an_atomic() {
    let body = "red.add.u32 [a], 1; // there
        «|bar.sync 0;» ld.u32 r0, [a]; // here";
    kernel(body).threads(64).reports(Race, &["a read here and an atomic", "THERE"]);
}

#[test]
fn a_lock_needs_a_release() {
    let body = "lock: atom.acquire.gpu.cas.b32 r0, [b], 0, 1; setp.ne.u32 p, r0, 0; @p bra lock;
        ld.u32 r1, [a]; // here
        add.u32 r1, r1, 1; st.u32 [a], r1; // there
        atom.«relaxed|release».gpu.exch.b32 r0, [b], 0;";
    kernel(body).blocks(3).threads(40).reports(Race, &["THERE"]);
}
