//! Races between plain accesses, and the barriers that prevent them.

use crate::case::{Case, kernel};
use cuscope_ptx::FindingKind::Race;

/// Runs a test with `x` as a generic pointer to 16 bytes of zeros, in global and then in shared memory.
fn in_both_spaces(body: &str, test: impl Fn(Case)) {
    test(kernel(&format!(".reg .b64 x; mov.b64 x, a;\n{body}")));
    let clear = "st.v2.u64 [x], {0, 0}; bar.sync 0;";
    test(kernel(&format!(".shared .align 16 .b8 tile[16]; .reg .b64 x; cvta.shared.u64 x, tile; {clear}\n{body}")));
}

/// Thread 0 writes, and after `between`, thread `reader` reads.
fn handing_over(reader: &str, between: &str) -> String {
    format!(
        "@first st.u32 [x], 1; // there
        {between}
        setp.eq.u32 p, tid, {reader}; @p ld.u32 r0, [x]; // here"
    )
}

#[test]
fn lanes_of_one_store_write_different_values() {
    in_both_spaces("st.u32 [x], «tid|7»; // here", |case| {
        case.threads(2).reports(Race, &["thread (0, 0, 0)", "thread (1, 0, 0)", "a write here and a write"]);
    });
}

#[test]
fn warps_may_store_the_same_value() {
    let body = "shr.u32 r0, tid, 5; st.u32 [x], «r0|7»; // here";
    in_both_spaces(body, |case| case.threads(64).reports(Race, &["thread (32, 0, 0)"]));
}

#[test]
fn blocks_may_store_the_same_value() {
    kernel("st.u32 [a + 8], «bid|7»; // here").blocks(2).reports(Race, &["block (0,", "block (1,", "to byte 8 of"]);
}

#[test]
fn a_read_after_a_write_in_a_warp() {
    in_both_spaces(&handing_over("1", "«|bar.warp.sync -1;»"), |case| {
        let words = ["thread (1, 0, 0)", "a read here and a write by block (0, 0, 0), thread (0, 0, 0) at THERE"];
        case.threads(32).reports(Race, &words);
    });
}

#[test]
fn a_warps_synchronization_does_not_order_other_warps() {
    let body = handing_over("32", "«bar.warp.sync -1|bar.sync 0»;");
    in_both_spaces(&body, |case| case.threads(64).reports(Race, &["thread (32, 0, 0)", "THERE"]));
}

#[test]
fn a_fence_alone_orders_nothing() {
    in_both_spaces(&handing_over("32", "«membar.gl|bar.sync 0»;"), |case| case.threads(64).reports(Race, &["THERE"]));
}

#[test]
fn a_write_after_a_read() {
    let body = "ld.u32 r0, [x]; // there
        «|bar.sync 0;»
        setp.eq.u32 p, tid, 63; @p st.u32 [x], 1; // here";
    in_both_spaces(body, |case| case.threads(64).reports(Race, &["a write here and a read", "THERE"]));
}

#[test]
fn a_write_is_compared_with_readers_of_other_warps() {
    let body = "ld.u32 r0, [x];
        «bar.warp.sync -1|bar.sync 0»;
        setp.eq.u32 p, tid, 95; @p st.u32 [x], 1; // here";
    in_both_spaces(body, |case| case.threads(96).reports(Race, &["thread (95, 0, 0)"]));
}

#[test]
fn a_barrier_does_not_order_blocks() {
    let body = "@block0 st.u32 [a], 1; // there
        bar.sync 0;
        «|@block0» ld.u32 r0, [a]; // here";
    kernel(body).blocks(2).reports(Race, &["block (1, 0, 0)", "by block (0, 0, 0)", "THERE"]);
}

#[test]
fn each_block_has_shared_memory_of_its_own() {
    let case = kernel(".«global|shared» .u32 x; st.«global|shared».u32 [x], bid; // here").blocks(2);
    case.reports(Race, &["the global variable `x` of 4 bytes"]);
}

#[test]
fn each_thread_has_local_memory_of_its_own() {
    let case = kernel(".«shared|local» .u32 x; st.«shared|local».u32 [x], tid; // here").threads(64);
    case.reports(Race, &["the shared variable `x` of 4 bytes"]);
}

#[test]
fn a_loop_needs_a_second_barrier() {
    let body = "mov.u32 r0, 1;
        next: setp.eq.u32 p, tid, 63; @p st.u32 [x], r0; // here
        bar.sync 0;
        ld.u32 r1, [x]; // there
        «|bar.sync 0;»
        add.u32 r0, r0, 1; setp.lt.u32 p, r0, 4; @p bra next;";
    in_both_spaces(body, |case| case.threads(64).reports(Race, &["THERE"]));
}

#[test]
fn a_partial_mask_orders_only_its_lanes() {
    let halves = "setp.lt.u32 q, tid, 16; selp.b32 r1, 0xffff, 0xffff0000, q; bar.warp.sync r1;";
    let body = handing_over("«16|15»", halves);
    in_both_spaces(&body, |case| case.threads(32).reports(Race, &["thread (16, 0, 0)", "THERE"]));
}

#[test]
fn order_passes_through_two_partial_masks() {
    let between = "setp.lt.u32 q, tid, 2; @q bar.warp.sync 3;
        sub.u32 r1, tid, «2|1»; setp.lt.u32 q, r1, 2; @q bar.warp.sync «12|6»;";
    in_both_spaces(&handing_over("2", between), |case| case.threads(32).reports(Race, &["thread (2, 0, 0)"]));
}

#[test]
fn a_named_barrier_orders_only_its_warps() {
    let pairs = "shr.u32 r1, tid, 6; add.u32 r1, r1, 1; bar.sync r1, 64;";
    let body = handing_over("«64|32»", pairs);
    in_both_spaces(&body, |case| case.threads(128).reports(Race, &["thread (64, 0, 0)", "THERE"]));
}

#[test]
fn arriving_at_a_barrier_publishes_only_earlier_writes() {
    // Either access may be the later one, so both are on one line.
    let body = "setp.ge.u32 p, tid, 32; @p bra consume; \
        «bar.arrive 1, 64;|» st.u32 [x], 1; «|bar.arrive 1, 64;» ret; \
        consume: bar.sync 1, 64; ld.u32 r0, [x]; // here";
    in_both_spaces(body, |case| case.threads(64).reports(Race, &["a read", "a write"]));
}

#[test]
fn a_barrier_with_a_reduction_orders_accesses() {
    let body = handing_over("32", "«|bar.red.or.pred q, 0, first;»");
    in_both_spaces(&body, |case| case.threads(64).reports(Race, &["THERE"]));
}

#[test]
fn neighbouring_bytes_do_not_race() {
    let body = "shr.u32 r0, tid, «1|0»; mad.wide.u32 d0, r0, 1, x; st.u8 [d0], tid; // here";
    in_both_spaces(body, |case| case.threads(16).reports(Race, &["to byte 0 of"]));
}

#[test]
fn a_byte_races_with_the_vector_that_holds_it() {
    let body = "@first st.v2.u32 [x], {1, 2}; // there
        @!first ld.u8 r0, [x + «7|8»]; // here";
    in_both_spaces(body, |case| case.threads(2).reports(Race, &["THERE", "to byte 7 of"]));
}

#[test]
fn a_word_races_with_a_byte_in_it() {
    let body = "@first st.u8 [x + «3|4»], 1; // there
        @!first ld.u32 r0, [x]; // here";
    in_both_spaces(body, |case| case.threads(2).reports(Race, &["THERE"]));
}

#[test]
fn stores_of_different_sizes_may_agree() {
    let body = "@first st.u32 [x], 0x04030201; // there
        @!first st.u8 [x + 2], «9|3»; // here";
    in_both_spaces(body, |case| case.threads(2).reports(Race, &["THERE"]));
}

#[test]
fn a_wide_store_may_agree_with_a_narrow_one_where_they_overlap() {
    let body = "@first st.u32 [x], 1; // there
        @!first st.v2.u32 [x], {«9|1», 2}; // here";
    in_both_spaces(body, |case| case.threads(2).reports(Race, &["THERE"]));
}

#[test]
fn a_store_races_with_a_value_that_was_overwritten_with_its_own() {
    let body = "@first st.u32 [x], «1|2»; @first st.u32 [x], 2;
        @!first st.u32 [x], 2; // here";
    in_both_spaces(body, |case| case.threads(2).reports(Race, &["thread (1, 0, 0)"]));
}

#[test]
fn a_lane_that_did_not_store_may_not_read_its_neighbours_store() {
    let body = "setp.lt.u32 p, tid, «2|3»; @p st.u32 [x], 1; // there
        ld.u32 r0, [x]; // here";
    in_both_spaces(body, |case| case.threads(3).reports(Race, &["thread (2, 0, 0)", "THERE"]));
}

#[test]
fn an_equal_store_races_with_a_read_of_the_old_value() {
    let body = "«@first ld.u32 r0, [x];|» // there
        @first st.u32 [x], 1;
        @!first st.u32 [x], 1; // here";
    in_both_spaces(body, |case| case.threads(2).reports(Race, &["a write here and a read", "THERE"]));
}

#[test]
fn an_equal_store_does_not_excuse_a_later_different_one() {
    let body = "st.u32 [x], 1;
        «|bar.sync 0;»
        setp.eq.u32 p, tid, 63; @p st.u32 [x], 2; // here";
    in_both_spaces(body, |case| case.threads(64).reports(Race, &["thread (63, 0, 0)"]));
}
