//! Kernels that never ask which thread they are. A few warps stand for all, and nothing may show that.

use crate::case::HEADER;
use cuscope_ptx::{FindingKind, Launch, Module, Outcome, PlainMemory};

/// Runs a body that has the pointer `a` to one zero, and gives that word afterwards.
fn run(declarations: &str, body: &str, blocks: u32, threads: u32) -> (Outcome, u32) {
    let start =
        ".entry test(.param .u64 param_a) { .reg .b64 a; .reg .b32 r<2>; .reg .pred p; ld.param.u64 a, [param_a];";
    let module = Module::parse(&format!("{HEADER}{declarations}\n{start}\n{body}\n}}")).unwrap();
    let mut memory = PlainMemory::default();
    let (word, data) = (memory.add(&[0; 4]), memory.add(&vec![0; module.data_len() as usize]));
    module.initialize(memory.bytes(data).unwrap(), data);
    let mut launch = Launch::new([blocks, 1, 1], [threads, 1, 1], bytemuck::bytes_of(&word));
    launch.data_address = data;
    let outcome = module.run(module.kernels().last().unwrap(), &launch, &mut memory);
    assert_eq!(outcome.fault, None);
    (outcome, bytemuck::pod_read_unaligned(memory.bytes(word).unwrap()))
}

#[test]
fn a_large_launch_costs_no_more_than_four_warps() {
    let body = "mov.u32 r0, %ntid.x; mov.u32 r1, %nctaid.x; mul.lo.u32 r0, r0, r1; st.global.u32 [a], r0;";
    let ((one_warp, _), (large, word)) = (run("", body, 1, 32), run("", body, 1000, 1024));
    assert_eq!((word, large.findings.len(), large.instructions), (1_024_000, 0, 4 * one_warp.instructions));
}

#[test]
fn their_race_is_found_in_every_shape() {
    for (blocks, threads) in [(1, 2), (1, 1024), (1000, 1)] {
        let (outcome, _) = run("", "ld.global.u32 r0, [a]; add.u32 r0, r0, 1; st.global.u32 [a], r0;", blocks, threads);
        assert_eq!(outcome.findings.iter().map(|finding| finding.kind).collect::<Vec<_>>(), [FindingKind::Race]);
    }
}

#[test]
fn every_thread_runs_if_atomics_or_barriers_count_them() {
    assert_eq!(run("", "red.global.add.u32 [a], 1;", 5, 100).1, 500);
    assert_eq!(run("", "setp.eq.u32 p, 0, 0; bar.red.popc.u32 r0, 0, p; st.global.u32 [a], r0;", 1, 128).1, 128);
}

#[test]
fn every_thread_runs_if_a_called_function_tells_them_apart() {
    let last_writes = ".func last_writes(.param .u64 to) { .reg .b64 d; .reg .b32 t; .reg .pred p;
        ld.param.u64 d, [to]; mov.u32 t, %tid.x; setp.eq.u32 p, t, 99; @p st.global.u32 [d], t; ret; }";
    assert_eq!(run(last_writes, "{ .param .u64 to; st.param.u64 [to], a; call last_writes, (to); }", 1, 100).1, 99);
}

#[test]
fn every_thread_prints() {
    let declarations = ".extern .func (.param .b32 done) vprintf(.param .b64 text, .param .b64 values);
        .global .b8 text[2] = {120, 0};";
    let body = "{ .param .b64 t; .param .b64 v; .param .b32 done; cvta.global.u64 a, text;
        st.param.b64 [t], a; st.param.b64 [v], 0; call (done), vprintf, (t, v); }";
    assert_eq!(run(declarations, body, 3, 100).0.stdout, "x".repeat(300));
}
