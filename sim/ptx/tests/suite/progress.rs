//! Threads that wait for each other: those that get there, and those that never can.

use crate::case::kernel;
use cuscope_ptx::Fault::Hang;
use cuscope_ptx::FindingKind::{Barrier, Endless};

#[test]
fn warps_wait_at_different_barriers() {
    let body = "setp.ge.u32 p, tid, 32; @p bra other;
        bar.sync 0; ret; // here
        other: bar.sync «1|0»; // there";
    let words = ["waits at barrier 0", "only 1 of the 2 warps", "thread (32, 0, 0) at THERE waits elsewhere"];
    kernel(body).threads(64).faults(Hang, Barrier, &words);
}

#[test]
fn a_barrier_needs_more_threads_than_the_block_has() {
    kernel("bar.sync 3, «96|64»; // here").threads(64).faults(Hang, Barrier, &["barrier 3", "2 of the 3 warps"]);
}

#[test]
fn a_block_has_sixteen_barriers() {
    kernel("mov.u32 r0, «16|15»; bar.sync r0; // here").faults(Hang, Barrier, &["barrier 16"]);
}

#[test]
fn lanes_wait_for_a_lane_that_is_at_a_barrier() {
    // Either wait may be the one that is named first, so both are on one line.
    let case = kernel("«@first bra skip;|» bar.warp.sync -1; skip: bar.sync 0; // here").threads(32);
    case.faults(Hang, Barrier, &["other lanes of its warp, which can never arrive", "waits elsewhere"]);
}

#[test]
fn a_lane_must_be_in_its_own_mask() {
    let case = kernel("bar.warp.sync «1|3»; // here").threads(2);
    case.reports(Barrier, &["thread (1, 0, 0)", "is not in the mask 0x1"]);
}

#[test]
fn a_barrier_does_not_wait_for_threads_that_have_exited() {
    let body = "setp.ge.u32 p, tid, 40; @p exit; bar.red.popc.u32 r0, 0, !p; st.u32 [a], r0;";
    assert_eq!(kernel(body).threads(128).is_silent()[0], 40);
}

#[test]
fn lanes_may_meet_at_different_instructions() {
    let body = "add.u32 r0, tid, 10; @first bra other;
        shfl.sync.bfly.b32 r1, r0, 1, 31, 3; bra end;
        other: shfl.sync.bfly.b32 r1, r0, 1, 31, 3;
        end: st.u32 [mine], r1;";
    assert_eq!(kernel(body).threads(2).is_silent()[..2], [11, 10]);
}

#[test]
fn lanes_come_together_again_after_a_loop() {
    let body = "mov.u32 r0, 0; next: add.u32 r0, r0, 1; setp.le.u32 p, r0, tid; @p bra next;
        activemask.b32 r1; st.u32 [mine], r1;";
    assert_eq!(kernel(body).threads(32).is_silent()[..32], [u32::MAX; 32]);
}

#[test]
fn a_loop_that_never_ends() {
    let body = "mov.u32 r0, 0; next: add.u32 r0, r0, 2; setp.ne.u32 p, r0, «101|100»; @p bra next; // here";
    kernel(body).faults(Hang, Endless, &["still running after 1000000 warp instructions"]);
}

#[test]
fn the_limit_can_be_raised() {
    let case = kernel("mov.u32 r0, 0; next: add.u32 r0, r0, 1; setp.lt.u32 p, r0, 50000; @p bra next; // here");
    case.clone().launched(|launch| launch.instruction_limit = 50_000).run().has(Some(Hang), Endless, &["50000"]);
    case.launched(|launch| launch.instruction_limit = 200_000).is_silent();
}

#[test]
fn a_large_grid_of_short_blocks_is_not_endless() {
    let case = kernel("red.add.u32 [a], 1;").blocks(1000).launched(|launch| launch.instruction_limit = 100);
    assert_eq!(case.is_silent()[0], 1000);
}

#[test]
fn a_flag_that_nobody_sets() {
    let body = "«|@first st.volatile.u32 [a], 1;»
        wait: ld.volatile.u32 r0, [a]; setp.eq.u32 p, r0, 0; @p bra wait; // here";
    kernel(body).threads(64).launched(|launch| launch.instruction_limit = 10_000).faults(Hang, Endless, &[]);
}

#[test]
fn a_spin_lock_works_inside_a_warp() {
    let body = "lock: atom.cas.b32 r0, [b], 0, 1; setp.ne.u32 p, r0, 0; @p bra lock;
        membar.gl; ld.u32 r1, [a]; add.u32 r1, r1, 1; st.u32 [a], r1; membar.gl;
        atom.exch.b32 r0, [b], 0;";
    assert_eq!(kernel(body).threads(64).blocks(2).is_silent()[0], 128);
}

#[test]
fn a_spin_lock_works_inside_a_called_function() {
    let lock = ".func lock(.reg .b64 at) { .reg .b32 old; .reg .pred p;
        again: atom.acquire.gpu.cas.b32 old, [at], 0, 1; setp.ne.u32 p, old, 0; @p bra again; }";
    let body = "call lock, (b); ld.u32 r1, [a]; add.u32 r1, r1, 1; st.u32 [a], r1; st.release.gpu.u32 [b], 0;";
    assert_eq!(kernel(body).after(lock).threads(32).is_silent()[0], 32);
}

#[test]
fn threads_may_take_turns_from_the_last_to_the_first() {
    let body = "sub.u32 r1, 63, tid;
        wait: ld.acquire.cta.u32 r0, [a]; setp.ne.u32 p, r0, r1; @p bra wait;
        add.u32 r0, r0, 1; st.release.cta.u32 [a], r0;";
    assert_eq!(kernel(body).threads(64).is_silent()[0], 64);
}

const WAIT_FOR_EIGHT_BLOCKS: &str = "red.add.u32 [a], 1;
    wait: ld.acquire.gpu.u32 r0, [a]; setp.lt.u32 p, r0, 8; @p bra wait; // here";

#[test]
fn blocks_may_wait_for_later_blocks() {
    let case = kernel(WAIT_FOR_EIGHT_BLOCKS).blocks(8).launched(|launch| launch.resident_blocks = 8);
    assert_eq!(case.is_silent()[0], 8);
}

#[test]
fn blocks_wait_for_ever_for_one_that_does_not_fit_on_the_device() {
    let case = kernel(WAIT_FOR_EIGHT_BLOCKS).blocks(8);
    let run = case.launched(|launch| (launch.resident_blocks, launch.instruction_limit) = (7, 10_000)).run();
    run.has(Some(Hang), Endless, &[]);
    assert_eq!(run.words[0], 7);
}

#[test]
fn a_block_that_counts_its_tries_still_lets_a_later_one_start() {
    let body = "@!block0 st.volatile.u32 [a], 1;
        wait: atom.add.u32 r1, [b], 1; ld.volatile.u32 r0, [a]; setp.eq.u32 p, r0, 0; @p bra wait;";
    assert_eq!(kernel(body).blocks(2).is_silent()[0], 1);
}

#[test]
fn a_run_is_repeatable() {
    let body = "atom.add.u32 r0, [b], 1; mov.u32 r1, %clock; mov.u64 d0, %globaltimer; cvt.u32.u64 r2, d0;
        mad.lo.u32 r0, r0, r1, r2; st.u32 [mine], r0; ld.u32 r3, [junk]; st.u32 [b + 4], r3;";
    let [first, second] = [(); 2].map(|()| kernel(body).threads(96).blocks(5).run());
    assert_eq!(first.outcome.findings.len(), 2);
    assert_eq!((format!("{:?}", first.outcome), first.words), (format!("{:?}", second.outcome), second.words));
}
