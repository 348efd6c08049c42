//! Calls and the stack.

use crate::case::kernel;
use cuscope_ptx::Fault::IllegalAddress;
use cuscope_ptx::FindingKind::InvalidAccess;
use cuscope_ptx::limits;

/// Adds the numbers up to `n`, and keeps `n` in local memory during its call of itself.
const TRIANGLE: &str = ".func (.reg .u32 sum) triangle(.reg .u32 n) {
    .local .u32 kept; .reg .pred p; mov.u32 sum, 0; setp.eq.u32 p, n, 0; @p ret;
    st.local.u32 [kept], n; sub.u32 n, n, 1;
    call (sum), triangle, (n); // here
    ld.local.u32 n, [kept]; add.u32 sum, sum, n; }";

const STEPS: &str = ".func (.reg .u32 y) next(.reg .u32 x) { add.u32 y, x, 1; }
    .func (.reg .u32 y) tenfold(.reg .u32 x) { mul.lo.u32 y, x, 10; }
    .func nothing() { }
    .global .u64 table[2] = {next, tenfold};";

const CALL_D0: &str = "shape: .callprototype (.reg .u32 _) _ (.reg .u32 _); call (r0), d0, (tid), shape; // here";

#[test]
fn each_lane_recurses_to_its_own_depth() {
    let words = kernel("call (r0), triangle, (tid); st.u32 [mine], r0;").after(TRIANGLE).threads(40).is_silent();
    assert_eq!(words[..40], (0..40).map(|n| n * (n + 1) / 2).collect::<Vec<_>>());
}

#[test]
fn calls_may_be_as_deep_as_the_limit() {
    let depth = limits::CALL_DEPTH;
    let case = kernel(&format!("call (r0), triangle, («{depth}|{}»);", depth - 1)).after(TRIANGLE);
    case.faults(IllegalAddress, InvalidAccess, &["overflows its stack", &format!("{depth} calls")]);
}

#[test]
fn the_local_memory_of_all_calls_may_be_as_large_as_the_limit() {
    let half = limits::LOCAL_BYTES / 2;
    let case = kernel(&format!(".local .b8 x[{half}]; call f; // here"));
    let case = case.after(&format!(".func f() {{ .local .b8 y[{half} + «1|0»]; }}"));
    case.faults(IllegalAddress, InvalidAccess, &[&format!("{} bytes of local memory", limits::LOCAL_BYTES)]);
}

#[test]
fn the_arguments_of_many_calls_do_not_add_up_on_the_stack() {
    let call = "{ .param .align 8 .b8 x[1024]; st.param.u32 [x], 1; call count, (a, x); }\n";
    let count = ".func count(.reg .b64 at, .param .align 8 .b8 x[1024]) {
        .reg .u32 r; ld.param.u32 r, [x]; red.add.u32 [at], r; }";
    assert_eq!(kernel(&call.repeat(600)).after(count).is_silent()[0], 600);
}

#[test]
fn each_lane_may_call_another_function() {
    let body = "and.b32 r0, tid, 1; mov.u64 d0, table; mad.wide.u32 d0, r0, 8, d0; ld.global.u64 d0, [d0];";
    let words = kernel(&format!("{body} {CALL_D0}\nst.u32 [mine], r0;")).after(STEPS).threads(4).is_silent();
    assert_eq!(words[..4], [1, 10, 3, 30]);
}

#[test]
fn a_call_through_a_null_pointer() {
    let case = kernel(&format!("mov.u64 d0, «0|next»; {CALL_D0}")).after(STEPS);
    case.faults(IllegalAddress, InvalidAccess, &["calls 0x0, which is not a function"]);
}

#[test]
fn a_call_of_a_function_with_other_parameters() {
    let case = kernel(&format!("mov.u64 d0, «nothing|next»; {CALL_D0}")).after(STEPS);
    case.faults(IllegalAddress, InvalidAccess, &["calls `nothing` with other parameters"]);
}

#[test]
fn an_alias_calls_its_original() {
    let declarations = format!("{STEPS} .func (.reg .u32 y) other(.reg .u32 x); .alias other, tenfold;");
    assert_eq!(kernel("call (r0), other, (4); st.u32 [a], r0;").after(&declarations).is_silent()[0], 40);
}

#[test]
fn a_function_may_write_its_callers_local_memory() {
    let body = ".local .u32 x; cvta.local.u64 d0, x; call set, (d0, tid); ld.local.u32 r0, [x]; st.u32 [mine], r0;";
    let case = kernel(body).after(".func set(.reg .b64 at, .reg .u32 value) { st.u32 [at], value; }");
    assert_eq!(case.threads(3).is_silent()[..3], [0, 1, 2]);
}

#[test]
fn exit_in_a_function_ends_the_thread() {
    let case = kernel("@first call stop; st.u32 [mine], 1;").after(".func stop() { exit; }");
    assert_eq!(case.threads(2).is_silent()[..2], [0, 1]);
}

#[test]
fn an_indexed_branch_past_its_list() {
    let case = kernel("list: .branchtargets end«|, end»; brx.idx tid, list; end: // here").threads(2);
    case.faults(IllegalAddress, InvalidAccess, &["thread (1, 0, 0)", "target 1 of 1"]);
}

#[test]
fn memory_from_alloca_is_each_threads_own() {
    let body = "alloca.u64 d0, 8; alloca.u64 d1, 8; st.local.u32 [d0], tid; st.local.u32 [d1], 9;
        ld.local.u32 r0, [d0]; st.u32 [mine], r0;";
    assert_eq!(kernel(body).threads(3).is_silent()[..3], [0, 1, 2]);
}

#[test]
fn memory_from_alloca_has_bounds() {
    let case = kernel("alloca.u64 d0, 8; st.local.u32 [d0 + «8|4»], 1; // here");
    case.faults(IllegalAddress, InvalidAccess, &["byte 8 of local memory from `alloca`"]);
}

#[test]
fn memory_from_alloca_dangles_once_the_stack_is_restored() {
    let case = kernel("stacksave.u64 d1; alloca.u64 d0, 8; «stackrestore.u64 d1;|» st.local.u32 [d0], 1; // here");
    case.faults(IllegalAddress, InvalidAccess, &["is out of bounds"]);
}

#[test]
fn alloca_in_a_loop_overflows_unless_the_stack_is_restored() {
    let body = "mov.u32 r0, 0; next: stacksave.u64 d1;
        alloca.u64 d0, 65536; // here
        «|stackrestore.u64 d1;» add.u32 r0, r0, 1; setp.lt.u32 p, r0, 10; @p bra next;";
    kernel(body).faults(IllegalAddress, InvalidAccess, &["overflows its stack"]);
}
