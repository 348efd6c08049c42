//! Accesses that are out of bounds, misaligned or dangling, in each state space.

use crate::case::{Case, kernel};
use cuscope_ptx::FindingKind::{InvalidAccess, Unreachable};
use cuscope_ptx::{Denied, Fault};

#[track_caller]
fn is_illegal(case: Case, words: &[&str]) {
    case.faults(Fault::IllegalAddress, InvalidAccess, words);
}

#[track_caller]
fn is_misaligned(case: Case, words: &[&str]) {
    case.faults(Fault::MisalignedAddress, InvalidAccess, &[words, &["is misaligned"]].concat());
}

#[test]
fn a_global_read_past_the_end_names_the_first_thread_outside() {
    let case = kernel("ld.global.u32 r0, [mine + «800|768»]; // here").threads(64);
    is_illegal(case, &["thread (56, 0, 0)", "a read of 4 bytes is out of bounds", "byte 1024 of 1024 bytes at"]);
}

#[test]
fn a_global_write_before_the_start() {
    let case = kernel("st.global.u8 [b + «-1|0»], 1; // here");
    is_illegal(case, &["a write of 1 bytes is out of bounds", "byte -1 of 1024 bytes at"]);
}

#[test]
fn an_atomic_past_the_end() {
    is_illegal(kernel("red.global.add.u32 [a + «1024|1020»], 1; // here"), &["an atomic of 4 bytes"]);
}

#[test]
fn a_null_pointer() {
    is_illegal(kernel("mov.u64 d0, «0|a»; ld.u32 r0, [d0]; // here"), &["0x0, which is near no allocation"]);
}

#[test]
fn a_lane_that_is_switched_off_may_hold_any_address() {
    is_illegal(
        kernel("selp.b64 d0, a, 0, first; «|@first» ld.u32 r0, [d0]; // here").threads(32),
        &["thread (1, 0, 0)"],
    );
}

#[test]
fn freed_memory() {
    let case = kernel("ld.global.u32 r0, [«b|a»]; // here").denying_b(Denied::Missing);
    is_illegal(case, &["freed memory", "1024 bytes at"]);
}

#[test]
fn memory_of_another_device() {
    let case = kernel("ld.global.u32 r0, [«b|a»]; // here").denying_b(Denied::Unreachable);
    case.faults(Fault::IllegalAddress, Unreachable, &["has no access to"]);
}

#[test]
fn an_overrun_does_not_reach_the_next_variable() {
    for space in ["global", "const", "shared", "local"] {
        let case = kernel(&format!(".{space} .u32 x[4], y[4]; ld.{space}.u32 r0, [x + «16|12»]; // here"));
        is_illegal(case, &["is out of bounds", &format!("byte 16 of the {space} variable `x` of 16 bytes")]);
    }
}

#[test]
fn an_underrun_does_not_reach_the_variable_before() {
    for space in ["global", "const", "shared", "local"] {
        let case = kernel(&format!(".{space} .u32 x[4], y[4]; ld.{space}.u32 r0, [y + «-4|0»]; // here"));
        is_illegal(case, &[&format!("byte -4 of the {space} variable `y`")]);
    }
}

#[test]
fn a_generic_address_keeps_its_variables_bounds() {
    for space in ["global", "const", "shared", "local"] {
        let body = format!(".{space} .u32 x[4]; cvta.{space}.u64 d0, x; ld.u32 r0, [d0 + «16|12»]; // here");
        is_illegal(kernel(&body), &[&format!("byte 16 of the {space} variable `x`")]);
    }
}

#[test]
fn a_vector_that_is_partly_outside() {
    let case = kernel(".shared .align 16 .b8 x[«12|16»]; ld.shared.v4.u32 {r0, r1, r2, r3}, [x]; // here");
    is_illegal(case, &["a read of 16 bytes is out of bounds", "`x` of 12 bytes"]);
}

#[test]
fn dynamic_shared_memory_has_the_launchs_size() {
    let case = kernel("st.shared.u32 [x + «64|60»], 1; // here").after(".extern .shared .b32 x[];");
    is_illegal(case.launched(|launch| launch.dynamic_shared_bytes = 64), &["byte 64 of the dynamic shared memory"]);
}

#[test]
fn a_null_shared_pointer() {
    is_illegal(kernel(".shared .u32 x; mov.u32 r0, «0|x»; st.shared.u32 [r0], 1; // here"), &["is out of bounds"]);
}

#[test]
fn a_read_past_the_kernels_parameters() {
    let case = kernel("ld.param.u64 d0, [param_junk + «8|0»]; // here");
    is_illegal(case, &["byte 24 of the kernel's parameters of 24 bytes"]);
}

#[test]
fn a_write_past_an_argument_of_a_call() {
    is_illegal(kernel(".param .u32 x; st.param.u32 [x + «4|0»], 1; // here"), &["the param variable `x`"]);
}

#[test]
fn a_write_to_constant_memory() {
    is_illegal(
        kernel(".«const|global» .u32 x; cvta.«const|global».u64 d0, x; st.u32 [d0], 1; // here"),
        &["read-only"],
    );
}

#[test]
fn an_atomic_on_local_memory() {
    let case = kernel(".local .u32 x; cvta.local.u64 d0, x; red.add.u32 [«d0|a»], 1; // here");
    is_illegal(case, &["local memory, which has no atomics"]);
}

#[test]
fn a_shared_pointer_in_a_global_instruction() {
    let case = kernel(".shared .u32 x; cvta.shared.u64 d0, x; st«.global|».u32 [d0], 1; // here");
    is_illegal(case, &["not in the state space that the instruction names"]);
}

#[test]
fn a_pointer_to_a_local_of_a_call_that_has_returned() {
    let escape = ".func (.reg .b64 out) escape(.reg .b64 callers) {
        .local .u32 own; .reg .b64 address; cvta.local.u64 address, own; mov.b64 out, «address|callers»; }";
    let case = kernel(".local .u32 x; cvta.local.u64 d0, x; call (d1), escape, (d0); st.u32 [d1], 1; // here");
    is_illegal(case.after(escape), &["a write of 4 bytes is out of bounds"]);
}

#[test]
fn a_misaligned_access_to_an_allocation() {
    is_misaligned(kernel("ld.global.u64 d0, [a + «4|8»]; // here"), &["a read of 8 bytes"]);
    is_misaligned(kernel("red.global.add.u32 [a + «2|4»], 1; // here"), &["an atomic of 4 bytes"]);
}

#[test]
fn a_misaligned_access_to_a_variable() {
    for space in ["global", "const", "shared", "local"] {
        let case = kernel(&format!(".{space} .u32 x[4]; ld.{space}.u32 r0, [x + «2|4»]; // here"));
        is_misaligned(case, &[&format!("byte 2 of the {space} variable `x`")]);
    }
    is_misaligned(kernel("ld.param.u32 r0, [param_a + «1|4»]; // here"), &["the kernel's parameters"]);
}

#[test]
fn a_vector_needs_the_alignment_of_its_whole_size() {
    let case = kernel("mad.wide.u32 d0, tid, «8|16», a; ld.v4.u32 {r0, r1, r2, r3}, [d0]; // here").threads(4);
    is_misaligned(case, &["thread (1, 0, 0)", "a read of 16 bytes"]);
}

#[test]
fn a_fault_stops_the_whole_grid() {
    let body = "mad.wide.u32 d0, bid, 4, a; st.u32 [d0], 1; ld.u32 r0, [a + 1024]; st.u32 [d0], 2;";
    assert_eq!(kernel(body).blocks(3).run().words[..3], [1, 0, 0]);
}
