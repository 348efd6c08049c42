//! `cp.async`, and the waits that make its bytes usable.

use crate::case::{Case, kernel};
use cuscope_ptx::Fault;
use cuscope_ptx::FindingKind::{Barrier, InvalidAccess, Race, Uninitialized};

fn with_tile(body: &str) -> Case {
    kernel(body).after(".shared .align 16 .b8 tile[32]; .shared .b64 gate;")
}

#[test]
fn a_copy_is_used_before_its_wait() {
    let body = "cp.async.ca.shared.global [tile], [b], 4; // there
        «cp.async.commit_group|cp.async.wait_all»;
        ld.shared.u32 r0, [tile]; st.u32 [a], r0; // here";
    with_tile(body).reports(Uninitialized, &["before the copy of it at THERE", "`tile`", "was waited for"]);
}

#[test]
fn a_wait_leaves_the_latest_groups_pending() {
    let body = "cp.async.cg.shared.global [tile], [b], 16; cp.async.commit_group;
        cp.async.cg.shared.global [tile + 16], [b], 16; cp.async.commit_group; // there
        cp.async.wait_group 1;
        ld.shared.u32 r0, [tile + «16|0»]; st.u32 [a], r0; // here";
    with_tile(body).reports(Uninitialized, &["THERE"]);
}

#[test]
fn a_wait_does_not_cover_a_copy_that_is_not_committed() {
    let body = "cp.async.ca.shared.global [tile], [b], 4; «|cp.async.commit_group;» cp.async.wait_group 0;
        ld.shared.u32 r0, [tile]; st.u32 [a], r0; // here";
    with_tile(body).reports(Uninitialized, &["was waited for"]);
}

#[test]
fn a_barrier_does_not_wait_for_a_copy() {
    let body = "@first cp.async.ca.shared.global [tile], [b], 4; «|cp.async.wait_all;» bar.sync 0;
        ld.shared.u32 r0, [tile]; st.u32 [mine], r0; // here";
    with_tile(body).threads(64).reports(Uninitialized, &["was waited for"]);
}

#[test]
fn another_thread_needs_a_barrier_after_the_wait() {
    let body = "@first cp.async.ca.shared.global [tile], [b], 4; bar.sync 0; cp.async.wait_all; «|bar.sync 0;»
        ld.shared.u32 r0, [tile]; // here";
    with_tile(body).threads(32).reports(Race, &["`tile`"]);
}

#[test]
fn a_short_source_is_filled_with_zeros() {
    let body = "st.v2.u32 [junk], {5, 6}; cp.async.cg.shared.global [tile], [junk], 16, 4; cp.async.wait_all;
        ld.shared.v4.u32 {r0, r1, r2, r3}, [tile]; st.v4.u32 [a], {r0, r1, r2, r3};";
    assert_eq!(with_tile(body).is_silent()[..4], [5, 0, 0, 0]);
}

#[test]
fn a_source_of_no_bytes_may_be_out_of_bounds() {
    let case = with_tile("cp.async.cg.shared.global [tile], [b + 1024], 16, «16|0»; // here");
    case.faults(Fault::IllegalAddress, InvalidAccess, &["is out of bounds"]);
}

#[test]
fn an_mbarrier_can_wait_for_a_copy() {
    let body = "@first mbarrier.init.shared.b64 [gate], 64; bar.sync 0;
        @first cp.async.ca.shared.global [tile], [b], 4; «|@first cp.async.mbarrier.arrive.shared.b64 [gate];»
        mbarrier.arrive.shared.b64 d0, [gate];
        wait: mbarrier.test_wait.shared.b64 p, [gate], d0; @!p bra wait;
        ld.shared.u32 r0, [tile]; st.u32 [mine], r0; // here";
    with_tile(body).threads(64).reports(Uninitialized, &["was waited for"]);
}

#[test]
fn an_mbarrier_must_be_initialized() {
    let case = with_tile("«|mbarrier.init.shared.b64 [gate], 1;» mbarrier.arrive.shared.b64 d0, [gate]; // here");
    case.faults(Fault::Hang, Barrier, &["not initialized", "`gate`"]);
}
