//! Text that does not load, and the line that is named for it.

use crate::case::{HEADER, marked_line};
use cuscope_ptx::{Module, ParseErrorKind, limits};

/// The error must be at the line that ends in `// here`, or else at the first one after the header.
#[track_caller]
fn is_refused(text: &str, words: &str) {
    let text = format!("{HEADER}{text}");
    let error = Module::parse(&text).unwrap_err();
    assert!(error.message.contains(words), "{words:?} is not in {error:?}");
    assert_eq!((error.kind, error.line), (ParseErrorKind::Invalid, marked_line(&text, "// here").unwrap_or(4)));
}

#[track_caller]
fn is_refused_in_a_kernel(statement: &str, words: &str) {
    is_refused(&format!(".entry k() {{ .reg .b32 r<2>; .reg .b64 d;\n{statement} // here\n\nret;\n}}"), words);
}

/// The text for `most` must load, and that for one more must not.
#[track_caller]
fn has_limit(most: usize, words: &str, text: impl Fn(usize) -> String) {
    Module::parse(&format!("{HEADER}{}", text(most))).unwrap();
    is_refused(&text(most + 1), words);
}

#[test]
fn a_bad_header() {
    use ParseErrorKind::*;
    for (text, kind, line, words) in [
        ("", NotPtx, 1, "`.version`"),
        ("\n\u{7f}ELF", NotPtx, 2, "`.version`"),
        ("// A comment.\n.version 99.9\n.target sm_80", UnknownVersion, 2, "99.9"),
        (".version 8.0\n.entry k() { }", Invalid, 2, "`.target`"),
        (".version 8.0\n.target sm_99\n", Invalid, 2, "sm_99"),
        (".version 6.0\n.target sm_80\n", Invalid, 2, "needs 7.0"),
        (".version 8.0\n.target sm_80\n.address_size 32\n\n.entry k() { }", Invalid, 3, "must be 64"),
    ] {
        let error = Module::parse(text).unwrap_err();
        assert!((error.kind, error.line) == (kind, line) && error.message.contains(words), "{text:?}: {error:?}");
    }
}

#[test]
fn a_bad_instruction() {
    is_refused_in_a_kernel("frobnicate.u32 r0;", "`frobnicate.u32`");
    is_refused_in_a_kernel("ld.global.sideways.u32 r0, [d];", "`.sideways`");
    is_refused_in_a_kernel("add.u32 r0, r1;", "operands");
    is_refused_in_a_kernel("add.u32 r0 r1, r1;", "expected `;`, but found `r1`");
    is_refused_in_a_kernel("stmatrix.sync.aligned.m8n8.x1.b16 [d], {r0};", "needs .target sm_90");
}

#[test]
fn a_bad_operand() {
    is_refused_in_a_kernel("mov.u32 r0, r2;", "`r2`");
    is_refused_in_a_kernel("add.u32 r0, d, 1;", "`d` has 64 bits");
    is_refused_in_a_kernel("@r0 ret;", "`r0` is not a predicate");
    is_refused_in_a_kernel("ld.v2.u32 {r0}, [d];", "1 elements");
    is_refused_in_a_kernel(".shared .u32 x; ld.global.u32 r0, [x];", "`x` is not in the global space");
}

#[test]
fn a_name_that_is_not_in_scope() {
    is_refused_in_a_kernel("bra nowhere;", "unknown label `nowhere`");
    is_refused_in_a_kernel("{ inner: } bra inner;", "unknown label `inner`");
    is_refused_in_a_kernel("{ .reg .b32 inner; } mov.b32 r0, inner;", "`inner`");
    is_refused(".extern .func f();\n.entry k() {\ncall f; // here\n}", "unresolved extern function `f`");
}

#[test]
fn a_name_that_is_declared_twice() {
    is_refused_in_a_kernel(".reg .b64 d;", "`d` is declared twice");
    is_refused_in_a_kernel("again: again:", "`again` is declared twice");
    is_refused(".global .u32 f;\n.func f() { } // here", "`f` is declared twice");
}

#[test]
fn a_second_definition_is_named_by_its_head() {
    is_refused(".entry k() { }\n.entry k() // here\n{\nret;\n}", "`k` is defined twice");
}

#[test]
fn a_bad_variable() {
    is_refused(".global .align 3 .u32 x;", "not an alignment");
    is_refused(".global .u32 x[1] = {1, 2};", "more than the array's 1 elements");
    is_refused(".shared .u32 x = 1;", "only a global or a const variable");
    is_refused(".global .u64 x = y;", "`y`");
}

#[test]
fn comments_count_as_lines() {
    is_refused("/* One,\ntwo. */ // Three.\r\n\n? // here", "found `?`");
}

#[test]
fn a_comment_must_end_and_be_ascii() {
    is_refused("/* Open.\n.entry k() { }\n", "a comment that never ends");
    is_refused("\n// é // here", "ASCII");
}

#[test]
fn a_text_that_ends_early_names_its_last_line() {
    is_refused(".entry k() {\nret; // here\n", "the end of the text");
}

#[test]
fn the_limit_on_the_text() {
    let error = Module::parse(&"\0".repeat(limits::TEXT_BYTES + 1)).unwrap_err();
    assert!(error.message.contains("longer than"), "{error}");
}

#[test]
fn the_limit_on_nesting() {
    let nested = |open: &str, inside: &str, close: &str, depth| open.repeat(depth) + inside + &close.repeat(depth);
    has_limit(limits::NESTING, "nested", |depth| format!(".entry k() {}", nested("{", "", "}", depth)));
    for (open, close) in [("(", ")"), ("-", ""), ("1 ? 1 : ", "")] {
        has_limit(limits::NESTING, "nested", |depth| format!(".global .u32 x = {};", nested(open, "1", close, depth)));
    }
    has_limit(limits::NESTING, "nested", |depth| {
        format!(".global .u32 x{} = {};", "[1]".repeat(depth), nested("{", "1", "}", depth))
    });
}

#[test]
fn the_limit_on_registers_counts_only_those_in_use() {
    let text = |count| {
        let uses: String = (0..count / 4).map(|index| format!("mov.b32 v{index}.x, 0;")).collect();
        format!(".entry k() {{ .reg .v4 .b32 v<4000000000>; {uses} }}")
    };
    Module::parse(&format!("{HEADER}{}", text(limits::REGISTERS - 4))).unwrap();
    is_refused(&text(limits::REGISTERS + 4), "registers");
}

#[test]
fn the_limit_on_immediates() {
    let values: String = (1..=limits::IMMEDIATES).map(|value| format!(",{value}")).collect();
    is_refused(&format!(".func f() {{ call f, (0{values}); }}"), "different immediates");
}

#[test]
fn the_limits_on_sizes() {
    has_limit(limits::VARIABLE_BYTES as usize, "at most", |len| format!(".global .b8 x[{len}];"));
    has_limit(64 << 10, "const variables are too large", |len| format!(".const .b8 x[{len}];"));
    has_limit(4352, "more than 4352 bytes", |len| format!(".entry k(.param .b8 x[{len}]) {{ }}"));
    is_refused(".global .b64 x[0x100000000][0x100000000];", "at most");
}
