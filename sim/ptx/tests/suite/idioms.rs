//! Patterns from real libraries that look like mistakes. Each has a twin that is one.

use crate::case::kernel;
use cuscope_ptx::FindingKind::{Race, Uninitialized};
use cuscope_ptx::{Launch, Module, PlainMemory};

#[test]
fn all_threads_fence_and_one_signals_after_a_barrier() {
    let body = "@!block0 bra wait;
        st.u32 [mine], 1; «|membar.gl;» bar.sync 0; @first atom.exch.b32 r0, [b], 1; ret;
        wait: ld.volatile.u32 r0, [b]; setp.eq.u32 p, r0, 0; @p bra wait;
        ld.u32 r1, [mine]; // here";
    kernel(body).blocks(2).threads(64).reports(Race, &["block (1, 0, 0)"]);
}

#[test]
fn a_shuffle_orders_the_reads_before_it_and_not_the_writes() {
    let body = "«@first st.u32 [a], 1|ld.u32 r0, [a]»; shfl.sync.idx.b32 r1, r0, 0, 31, -1;
        «ld.u32 r0, [a]|@first st.u32 [a], 1»; // here";
    kernel(body).threads(32).reports(Race, &[]);
}

#[test]
fn padding_may_be_a_whole_element_of_a_vector() {
    let body = "ld.u32 r0, [junk]; st.v2.u32 [a], {«r0, tid|tid, r0»}; // here";
    kernel(body).reports(Uninitialized, &["is stored"]);
}

#[test]
fn padding_may_have_a_store_of_its_own_after_its_field() {
    let body = "ld.u32 r0, [junk]; st.u32 [a], tid; st.u32 [a + «16|4»], r0; // here";
    kernel(body).reports(Uninitialized, &["is stored"]);
}

#[test]
fn nvcc_marks_the_padding_that_it_loads() {
    let body = r#".pragma "used_bytes_mask «15|0»"; ld.u32 r0, [junk]; st.u32 [a], r0; // here"#;
    kernel(body).reports(Uninitialized, &["is stored"]);
}

#[test]
fn a_computed_value_is_never_padding() {
    let body = "ld.u32 r0, [junk]; «add.u32 r0, r0, 1;|» st.v2.u32 [a], {tid, r0}; // here";
    kernel(body).reports(Uninitialized, &["is stored"]);
}

#[test]
fn a_branch_may_choose_a_value_that_is_discarded() {
    let body = "ld.u32 r0, [junk]; selp.u32 r0, tid, r0, first; setp.lt.u32 p, r0, 5;
        @p bra small; mov.u32 r1, 1; bra done; small: ld.u32 r1, [b]; add.u32 r1, r1, 2; // there
        done: «|@first» st.u32 [mine], r1; // here";
    let case = kernel(body).threads(2);
    case.reports(Uninitialized, &["thread (1, 0, 0)", "decides a branch at THERE"]);
    assert_eq!(case.twin(1).is_silent()[..2], [2, 0]);
}

#[test]
fn a_relaxed_store_may_publish_a_value_that_nothing_uses() {
    let body = "ld.u32 r0, [junk]; add.u32 r0, r0, 1; st.relaxed.gpu.u32 [b], r0;
        ld.relaxed.gpu.u32 r1, [b]; st.u32 [a], «r1|0»; // here";
    kernel(body).reports(Uninitialized, &["is stored"]);
}

#[test]
fn a_race_is_not_also_reported_as_an_unwritten_value() {
    let body = ".shared .u32 cell; setp.eq.u32 p, tid, 63; @p bra write;
        «|bar.sync 0;» ld.shared.u32 r0, [cell]; st.u32 [mine], r0; ret;
        write: st.shared.u32 [cell], 1; «|bar.sync 0;» // here";
    kernel(body).threads(64).reports(Race, &["`cell`"]);
}

#[test]
fn a_wait_for_a_later_block_is_seen_through_a_vote() {
    let body = "@block0 bra wait; st.volatile.u32 [b], 1; ret;
        wait: ld.volatile.u32 r0, [b]; setp.eq.u32 p, r0, 0; vote.sync.any.pred p, p, -1; @p bra wait;";
    let outcome = kernel(body).blocks(2).threads(32).run().outcome;
    assert_eq!((outcome.fault, outcome.findings), (None, vec![]));
    assert!(outcome.instructions < 100, "{}", outcome.instructions);
}

/// Triton updates 16 elements with 128 threads like this.
#[test]
fn threads_may_load_an_element_that_only_its_owner_stores() {
    let races_with = |directive: &str| {
        let module = Module::parse(&format!(
            ".version 8.0 .target sm_80 .entry k(.param .u64 x) {directive} {{
                .reg .b32 tid, r; .reg .b64 at; .reg .pred owns;
                mov.u32 tid, %tid.x; and.b32 r, tid, 15; ld.param.u64 at, [x]; mad.wide.u32 at, r, 4, at;
                ld.global.u32 r, [at]; add.u32 r, r, 1; setp.lt.u32 owns, tid, 16; @owns st.global.u32 [at], r;
            }}"
        ));
        let (module, mut memory) = (module.unwrap(), PlainMemory::default());
        let x = memory.add(&[0; 64]).to_le_bytes();
        let outcome = module.run(module.kernels().next().unwrap(), &Launch::new([1; 3], [128, 1, 1], &x), &mut memory);
        outcome.findings.iter().map(|finding| finding.kind).collect::<Vec<_>>()
    };
    assert_eq!([races_with(".reqntid 128"), races_with("")], [vec![], vec![Race]]);
}
