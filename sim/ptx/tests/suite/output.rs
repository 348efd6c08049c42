//! `printf`, `assert` and `trap`.

use crate::case::{Case, kernel};
use cuscope_ptx::{Fault, FindingKind};

/// Declares a global string.
fn string(name: &str, text: &str) -> String {
    let bytes: String = text.bytes().map(|byte| format!("{byte}, ")).collect();
    format!(".global .b8 {name}[] = {{{bytes}0}};")
}

/// `before` stores the arguments in `values`, and may change `d0`, which points to the format.
fn printing(format: &str, before: &str) -> Case {
    let vprintf = ".extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 values);";
    kernel(&format!(
        ".local .align 8 .b8 values[24]; cvta.global.u64 d0, format; cvta.local.u64 d1, values; {before}
        .param .b64 x, y; .param .b32 count; st.param.b64 [x], d0; st.param.b64 [y], d1;
        call (count), vprintf, (x, y); // here"
    ))
    .after(&[vprintf, &string("format", format), &string("word", "warp")].concat())
}

#[test]
fn printf_prints_for_each_thread_in_order() {
    let run = printing("%d.%d ", "st.local.v2.u32 [values], {bid, tid};").blocks(2).threads(2).run();
    assert_eq!(run.outcome.stdout, "0.0 0.1 1.0 1.1 ");
    run.is_silent();
}

#[test]
fn printf_aligns_each_argument() {
    let values = "st.local.u32 [values], -3; st.local.f64 [values + 8], 1.5;
        cvta.global.u64 d2, word; st.local.u64 [values + 16], d2;";
    assert_eq!(printing("%4d|%.2f|%s|%%\n", values).run().outcome.stdout, "  -3|1.50|warp|%\n");
}

#[test]
fn printf_with_a_bad_string_faults() {
    let case = printing("%s", "add.u64 d2, a, «1024|0»; st.local.u64 [values], d2;");
    case.faults(Fault::IllegalAddress, FindingKind::InvalidAccess, &["is out of bounds"]);
}

#[test]
fn a_failed_assertion_names_its_thread() {
    let declarations = [
        ".extern .func __assertfail(.reg .b64 a, .reg .b64 b, .reg .b32 c, .reg .b64 d, .reg .b64 e);",
        &string("condition", "i < n"),
        &string("file", "k.cu"),
        &string("function", "void k()"),
    ];
    let body = "mov.u64 d0, condition; mov.u64 d1, file; mov.u64 d2, function; setp.eq.u32 p, tid, «2|9»;
        @p call __assertfail, (d0, d1, 12, d2, 1);";
    let case = kernel(body).after(&declarations.concat()).threads(4);
    let outcome = case.twin(0).outcome;
    assert_eq!(outcome.fault, Some(Fault::Assertion));
    assert_eq!(outcome.stderr, "k.cu:12: void k(): block: [0,0,0], thread: [2,0,0] Assertion `i < n` failed.\n");
    case.twin(1).is_silent();
}

#[test]
fn trap_stops_the_kernel_if_it_runs() {
    let case = kernel("@«|!»first trap; st.u32 [a], 1;");
    let run = case.twin(0);
    assert_eq!((run.outcome.fault, run.words[0]), (Some(Fault::Trap), 0));
    assert_eq!(case.twin(1).is_silent()[0], 1);
}
