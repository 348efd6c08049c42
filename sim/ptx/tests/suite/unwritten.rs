//! Values that nothing wrote: where they are reported, and where they are harmless.

use crate::case::kernel;
use cuscope_ptx::Fault;
use cuscope_ptx::FindingKind::Uninitialized;

/// `uses` follows a load of `r0`, which only the right twin makes from memory that was written.
#[track_caller]
fn is_reported(uses: &str, effect: &str) {
    let case = kernel(&format!("ld.u32 r0, [«junk|b»]; // there\n{uses} // here"));
    case.reports(Uninitialized, &["a value that nothing wrote", effect, "read at THERE from 1024 bytes at"]);
}

#[test]
fn stored_in_global_memory() {
    is_reported("st.global.u32 [a], r0;", "is stored in");
}

#[test]
fn stored_after_arithmetic() {
    is_reported("cvt.rn.f32.u32 r1, r0; fma.rn.f32 r2, r1, 2.0, 1.0; st.f32 [a], r2;", "is stored in");
}

#[test]
fn deciding_a_branch() {
    is_reported("setp.lt.u32 p, r0, 100; @p bra end; end:", "decides a branch");
}

#[test]
fn compared_with_one_value() {
    is_reported("setp.eq.u32 p, r0, 12345; @p bra end; end:", "decides a branch");
}

#[test]
fn deciding_an_indexed_branch() {
    is_reported("and.b32 r0, r0, 1; list: .branchtargets end, end; brx.idx r0, list; end:", "decides a branch");
}

#[test]
fn deciding_a_select() {
    is_reported("setp.eq.u32 p, r0, 0; selp.u32 r1, 1, 2, p; st.u32 [a], r1;", "is stored in");
}

#[test]
fn used_as_an_index() {
    is_reported("and.b32 r0, r0, 15; mad.wide.u32 d0, r0, 4, a; ld.u32 r1, [d0];", "is used as an address");
}

#[test]
fn used_as_a_pointer_is_one_finding_with_a_fault() {
    let case = kernel("«|st.u64 [junk], a;» ld.u64 d0, [junk]; ld.u8 r0, [d0]; // here");
    case.faults(Fault::IllegalAddress, Uninitialized, &["is used as an address"]);
}

#[test]
fn an_operand_of_an_atomic() {
    is_reported("red.add.u32 [a], r0;", "is part of an atomic");
}

#[test]
fn the_target_of_an_atomic() {
    kernel("red.add.u32 [«junk|a»], 1; // here").reports(Uninitialized, &["is part of an atomic"]);
}

#[test]
fn an_exchange_may_be_the_first_write() {
    assert_eq!(kernel("atom.exch.b32 r0, [junk], 7; ld.u32 r1, [junk]; st.u32 [a], r1;").is_silent()[0], 7);
}

#[test]
fn shared_and_local_memory_start_unwritten() {
    for space in ["shared", "local"] {
        let body = format!(".{space} .u32 x[2]; st.{space}.u32 [x], 1; ld.{space}.u32 r0, [x + «4|0»]; // there\n");
        let case = kernel(&(body + "st.u32 [a], r0; // here"));
        case.reports(Uninitialized, &[&format!("THERE from the {space} variable `x`")]);
    }
}

#[test]
fn shared_memory_is_unwritten_again_in_the_next_block() {
    let body = ".shared .u32 x; «@block0|» st.shared.u32 [x], 1; ld.shared.u32 r0, [x];
        mad.wide.u32 d0, bid, 4, a; st.u32 [d0], r0; // here";
    kernel(body).blocks(2).reports(Uninitialized, &["block (1, 0, 0)", "`x`"]);
}

#[test]
fn local_memory_is_unwritten_again_in_the_next_call() {
    let function = ".func (.reg .b32 out) f(.reg .b32 writes) { .local .u32 x; .reg .pred p;
        setp.ne.u32 p, writes, 0; @p st.local.u32 [x], 1; ld.local.u32 out, [x]; }";
    let case = kernel("call (r0), f, (1); call (r0), f, («0|1»); st.u32 [a], r0; // here").after(function);
    case.reports(Uninitialized, &["the local variable `x`"]);
}

#[test]
fn followed_through_shared_and_local_memory() {
    for space in ["shared", "local"] {
        let uses = format!(".{space} .u32 x; st.{space}.u32 [x], r0; ld.{space}.u32 r1, [x]; st.u32 [a], r1;");
        is_reported(&uses, "is stored in");
    }
}

#[test]
fn followed_through_a_call() {
    let function = ".func (.param .u32 out) same(.param .u32 in) {
        .reg .u32 r; ld.param.u32 r, [in]; st.param.u32 [out], r; }";
    let body = "ld.u32 r0, [«junk|b»]; // there
        .param .u32 x, y; st.param.u32 [x], r0; call (y), same, (x); ld.param.u32 r1, [y];
        st.u32 [a], r1; // here";
    kernel(body).after(function).reports(Uninitialized, &["THERE"]);
}

#[test]
fn followed_through_a_shuffle_from_its_lane_only() {
    let body = "setp.eq.u32 p, tid, 5; selp.b64 d0, junk, b, p; ld.u32 r0, [d0]; // there
        shfl.sync.idx.b32 r1, r0, «5|6», 31, -1;
        st.u32 [mine], r1; // here";
    kernel(body).threads(32).reports(Uninitialized, &["thread (0, 0, 0)", "THERE"]);
}

#[test]
fn followed_through_a_vote() {
    is_reported("setp.eq.u32 p, r0, 0; vote.sync.ballot.b32 r1, p, 1; st.u32 [a], r1;", "is stored in");
}

#[test]
fn padding_may_be_masked_off() {
    let body = "st.u8 [junk + 1], 7; ld.u32 r0, [junk]; and.b32 r1, r0, «0xff01|0xff00»; st.u32 [a], r1; // here";
    kernel(body).reports(Uninitialized, &["is stored in"]);
}

#[test]
fn padding_may_be_shifted_out() {
    let body = "st.u16 [junk + 2], 7; ld.u32 r0, [junk]; shr.u32 r1, r0, «15|16»; st.u32 [a], r1; // here";
    kernel(body).reports(Uninitialized, &["is stored in"]);
}

#[test]
fn padding_may_be_copied_with_its_struct_and_stays_unwritten() {
    let body = "st.u16 [junk], 7; ld.u32 r0, [junk]; st.u32 [a], r0;
        ld.u16 r1, [a + «2|0»]; setp.lt.u32 p, r1, 100; @p bra end; end: // here";
    kernel(body).reports(Uninitialized, &["decides a branch"]);
}

#[test]
fn padding_may_be_loaded_in_a_vector() {
    let body = "st.u32 [junk], 7; ld.v2.u32 {r0, r1}, [junk]; st.u32 [a], «r1|r0»; // here";
    kernel(body).reports(Uninitialized, &[]);
}

#[test]
fn padding_may_be_discarded_by_a_select() {
    let body = "ld.u32 r0, [junk]; add.u32 r0, r0, 1; selp.u32 r1, «r0, 0|0, r0», first; st.u32 [a], r1; // here";
    kernel(body).reports(Uninitialized, &[]);
}

#[test]
fn padding_may_be_overwritten_in_some_lanes() {
    let body = "ld.u32 r0, [junk]; @!first mov.u32 r0, 1; «|@!first» st.u32 [mine], r0; // here";
    kernel(body).threads(32).reports(Uninitialized, &["thread (0, 0, 0)"]);
}

#[test]
fn a_false_condition_hides_an_unwritten_one() {
    let body = "ld.u32 r0, [junk]; setp.eq.and.u32 p, r0, 0, «first|!first»; @p bra end; end: // here";
    kernel(body).reports(Uninitialized, &["decides a branch"]);
}
