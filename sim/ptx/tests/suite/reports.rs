//! What a finding names, and how often a cause is reported.

use crate::case::kernel;
use cuscope_ptx::Fault;
use cuscope_ptx::FindingKind::{InvalidAccess, Race, Uninitialized};

#[test]
fn a_finding_names_the_block_and_the_thread_in_three_dimensions() {
    let body = "mov.u32 r0, %tid.y; mov.u32 r1, %tid.z; mov.u32 r2, %ctaid.y; mov.u32 r3, %ctaid.z;
        mad.lo.u32 r4, r0, 10, tid; mad.lo.u32 r4, r1, 100, r4;
        mad.lo.u32 r4, bid, 1000, r4; mad.lo.u32 r4, r2, 10000, r4; mad.lo.u32 r4, r3, 100000, r4;
        setp.eq.u32 p, r4, «321234|999999»;
        @p ld.u32 r0, [a + 1024]; // here";
    let case = kernel(body).shape([2, 3, 4], [5, 4, 3]);
    case.faults(Fault::IllegalAddress, InvalidAccess, &["block (1, 2, 3), thread (4, 3, 2)"]);
}

#[test]
fn a_finding_names_the_source_lines_of_both_accesses() {
    let body = ".loc 1 7 3
        st.u32 [mine], 1; // there
        «|bar.sync 0;»
        .loc 2 9 1
        ld.u32 r0, [mine + 4]; // here";
    let case = kernel(body).after(r#".file 1 "scan.cu" .file 2 "include" "warp.h""#).threads(2);
    case.reports(Race, &["THERE (scan.cu:7)", "(include/warp.h:9)"]);
}

#[test]
fn an_inlined_line_names_its_outermost_call() {
    let body = ".loc 1 30 5
        .loc 2 20 5, function_name outer, inlined_at 1 30 5
        .loc 2 10 5, function_name inner, inlined_at 2 20 5
        ld.u32 r0, [a + «1024|0»]; // here";
    let case = kernel(body).after(r#".file 1 "main.cu" .file 2 "util.h""#);
    case.faults(Fault::IllegalAddress, InvalidAccess, &["(util.h:10, inlined at main.cu:30)"]);
}

#[test]
fn a_source_line_does_not_leak_into_the_next_function() {
    let run = kernel("ld.u32 r0, [a + 1024];").after(".file 1 \"f.cu\" .func f() { .loc 1 5 1\nret; }").run();
    assert!(!run.outcome.findings[0].text.contains("f.cu"));
}

#[test]
fn a_race_of_many_threads_blocks_and_lines_is_reported_once() {
    let body = ".shared .u32 x[2];
        «|@first» st.shared.u32 [x], tid; // here
        «|@first» st.shared.u32 [x + 4], tid;";
    kernel(body).threads(128).blocks(8).reports(Race, &["`x`"]);
}

#[test]
fn races_on_two_variables_are_two_findings() {
    let run = kernel(".shared .u32 x, y; st.shared.u32 [x], tid; st.shared.u32 [y], tid;").threads(64).run();
    let [x, y] = &run.outcome.findings[..] else { panic!("{:?}", run.outcome.findings) };
    assert!(x.text.contains("`x`") && y.text.contains("`y`"));
}

#[test]
fn an_unwritten_value_that_is_used_many_times_is_reported_once() {
    let body = "ld.u32 r0, [«junk|b»];
        @block0 st.u32 [mine], r0; // here
        setp.eq.u32 p, r0, 0; @p bra end; end:";
    kernel(body).threads(64).blocks(4).reports(Uninitialized, &[]);
}

#[test]
fn a_race_does_not_hide_a_later_fault() {
    let run = kernel("st.u32 [a], tid; st.u32 [a + 1024], 0;").threads(2).run();
    assert_eq!(run.outcome.findings.iter().map(|finding| finding.kind).collect::<Vec<_>>(), [Race, InvalidAccess]);
}
