//! Arguments that lend only a part of an allocation, or lend it only for reading.

use crate::case::{Case, kernel};
use cuscope_ptx::FindingKind::Argument;

/// `a` and `b` are writable neighbours of 64 bytes each.
fn with_neighbours(body: &str) -> Case {
    kernel(body).views((64..128, true), (128..192, true))
}

/// `a` is passed as `&`.
fn with_a_read_only(body: &str) -> Case {
    kernel(body).views((0..64, false), (64..128, true))
}

#[test]
fn a_write_through_a_shared_reference() {
    let case = with_a_read_only("ld.u32 r0, [a]; st.u32 [«a|b»], r0; // here");
    case.reports(Argument, &["a write of 4 bytes goes through argument 0, which was passed as `&`"]);
}

#[test]
fn an_atomic_through_a_shared_reference() {
    with_a_read_only("red.add.u32 [«a|b»], 1; // here").threads(64).reports(Argument, &["an atomic", "`&`"]);
}

#[test]
fn a_write_through_a_shared_reference_in_a_called_function() {
    let case = with_a_read_only("call set, («a|b»);").after(".func set(.reg .b64 to) { st.u32 [to], 1; } // here");
    case.reports(Argument, &["argument 0, which was passed as `&`"]);
}

#[test]
fn a_write_through_a_shared_reference_that_was_kept_in_memory() {
    let case =
        with_a_read_only(".local .u64 x; st.local.u64 [x], «a|b»; ld.local.u64 d0, [x]; st.u32 [d0], 1; // here");
    case.reports(Argument, &["argument 0, which was passed as `&`"]);
}

#[test]
fn a_read_after_a_view() {
    let case = with_neighbours("ld.u32 r0, [b + «64|60»]; // here");
    case.reports(Argument, &["a read of 4 bytes reaches byte 64 of argument 1, outside the view of 64 bytes"]);
}

#[test]
fn a_read_before_a_view() {
    with_neighbours("ld.u32 r0, [a + «-4|0»]; // here").reports(Argument, &["byte -4 of argument 0"]);
}

#[test]
fn a_vector_that_is_partly_outside_a_view() {
    let case = kernel("ld.v4.u32 {r0, r1, r2, r3}, [«a|b»]; // here").views((0..12, false), (16..32, false));
    case.reports(Argument, &["a read of 16 bytes reaches byte 12 of argument 0"]);
}

#[test]
fn threads_that_run_into_the_neighbouring_view() {
    let case = with_neighbours("setp.lt.u32 p, tid, «32|16»; @p st.u32 [mine], 1; // here").threads(32);
    case.reports(Argument, &["thread (16, 0, 0)", "byte 64 of argument 0"]);
}

#[test]
fn a_loop_that_runs_into_the_neighbouring_view() {
    let body = "cvta.to.global.u64 d0, a; add.s64 d1, d0, 64;
        next: st.global.u32 [d0], 1; // here
        add.s64 d0, d0, 4; setp.«le|lt».u64 p, d0, d1; @p bra next;";
    with_neighbours(body).reports(Argument, &["byte 64 of argument 0"]);
}

#[test]
fn a_pointer_may_leave_its_view_and_come_back() {
    let case = with_neighbours("add.s64 d0, a, 4096; sub.s64 d1, d0, «4032|4036»; st.u32 [d1], 1; // here");
    case.reports(Argument, &["byte 64 of argument 0"]);
}

#[test]
fn a_select_may_give_either_view() {
    let case = with_neighbours("selp.b64 d0, a, b, first; st.u32 [d0 + «64|60»], 1; // here").threads(2);
    case.reports(Argument, &["thread (1, 0, 0)", "byte 64 of argument 1"]);
}

#[test]
fn a_select_may_give_a_view_or_other_memory() {
    let words = with_neighbours("selp.b64 d0, a, junk, first; st.u32 [d0], 7;").threads(2).is_silent();
    assert_eq!(words[16], 7);
}

#[test]
fn two_buffers_may_be_swapped_in_a_loop() {
    let body = "mov.b64 d0, a; mov.b64 d1, b; mov.u32 r0, 0;
        next: ld.u32 r1, [d0]; add.u32 r1, r1, 1; st.u32 [d1], r1;
        mov.b64 d2, d0; mov.b64 d0, d1; mov.b64 d1, d2;
        add.u32 r0, r0, 1; setp.lt.u32 p, r0, 4; @p bra next;";
    assert_eq!(with_neighbours(body).is_silent()[16], 4);
}

#[test]
fn one_view_may_be_reached_by_its_distance_from_another() {
    let words = with_a_read_only("sub.s64 d0, b, a; add.s64 d1, a, d0; st.u32 [d1], 7;").is_silent();
    assert_eq!(words[16], 7);
}

#[test]
fn a_pointer_may_be_rounded_up() {
    let words = with_neighbours("add.s64 d0, a, 17; and.b64 d1, d0, -16; st.u32 [d1], 7;").is_silent();
    assert_eq!(words[20], 7);
}

#[test]
fn each_argument_is_reported_once() {
    let run = with_neighbours("ld.u32 r0, [a + 64]; ld.u32 r0, [a + 68]; ld.u32 r0, [b + -4];").blocks(4).run();
    let [a, b] = &run.outcome.findings[..] else { panic!("{:?}", run.outcome.findings) };
    assert!(a.text.contains("argument 0") && b.text.contains("argument 1"));
}
