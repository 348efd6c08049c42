//! Modules with very many of one thing. If loading took quadratic time, these tests would not end in reasonable time.

use crate::case::HEADER;
use cuscope_ptx::{Module, ParseError};

const COUNT: usize = 50_000;

/// Repeats a text, with its number in the place of each `#`.
fn many(text: &str) -> String {
    (0..COUNT).map(|index| text.replace('#', &index.to_string())).collect()
}

fn load(text: &str) -> Result<Module, ParseError> {
    Module::parse(&format!("{HEADER}{text}"))
}

fn kernels_in(text: &str) -> usize {
    load(text).unwrap().kernels().len()
}

#[test]
fn kernels() {
    assert_eq!(kernels_in(&many(".entry k#(.param .u32 n) { .reg .b32 r<1000000>; mov.b32 r#, 1; }\n")), COUNT);
}

#[test]
fn scopes_and_labels() {
    let body = many("{ .reg .b32 r; .param .b32 x; bra L#; }\n") + &many("L#: ret;\n");
    assert_eq!(kernels_in(&format!(".entry k() {{ list: .branchtargets {} L0; {body} }}", many("L#, "))), 1);
}

#[test]
fn variables_and_initializers() {
    let module = load(&format!("{} .global .u64 all[] = {{{} 0}};", many(".global .b8 v#;"), many("v#, "))).unwrap();
    assert_eq!(module.variable("all").unwrap().count(), 8 * (COUNT + 1));
}

#[test]
fn functions_aliases_and_files() {
    let text = many(".func f#() { } .func g#(); .alias g#, f#; .file # \"#.cu\"\n");
    assert_eq!(kernels_in(&format!("{text} .entry k() {{ {} }}", many(".loc # 1 1\ncall g#;"))), 1);
}

#[test]
fn parameters_and_arguments() {
    let function = format!(".func f({} .reg .b32 last) {{ }}", many(".param .b32 x#, "));
    assert_eq!(kernels_in(&format!("{function} .entry k() {{ call f, ({} 0); }}", many("1, "))), 1);
}

#[test]
fn modifiers() {
    for opcode in ["fence.proxy", "ld.u32"] {
        let error = load(&format!(".entry k() {{ {opcode}{}; }}", ".L1::x".repeat(8 * COUNT))).unwrap_err();
        assert!(error.message.contains("an opcode may have at most"));
    }
}

#[test]
fn comments_that_never_end() {
    assert_eq!(load(&format!(".pragma {};", "/* ".repeat(8 * COUNT))).unwrap_err().line, 4);
}
