//! Programs find the simulator however they look for the driver.

use crate::{Ran, run, runner};
use std::path::Path;

#[test]
fn a_program_can_be_linked_to_it() {
    let folder = tempfile::tempdir().unwrap();
    let source = r#"#[link(name = "cuda")] extern "C" { fn cuInit(flags: u32) -> i32; }
                    fn main() { println!("cuInit gave {}", unsafe { cuInit(0) }) }"#;
    std::fs::write(folder.path().join("linked.rs"), source).unwrap();
    let rustc = Path::new(env!("CARGO")).with_file_name("rustc");
    Ran::from(runner("", r#""$RUSTC" linked.rs"#).env("RUSTC", rustc).current_dir(&folder)).expect(0, &[]);
    // The first run's library is gone by now.
    Ran::from(runner("", "./linked").current_dir(&folder)).expect(0, &["cuInit gave 0", "nothing to report"]);
}

#[test]
fn it_comes_before_an_installed_driver_and_keeps_the_search_path() {
    let installed = tempfile::tempdir().unwrap();
    // The loader would stop at this file, and fail.
    std::fs::write(installed.path().join("libcuda.so"), "").unwrap();
    let mut runner = runner("", "program describes_the_machine && echo $LD_LIBRARY_PATH");
    Ran::from(runner.env("LD_LIBRARY_PATH", installed.path()))
        .expect(0, &["2 devices", &format!("lib64:{}\n", installed.path().display())]);
}

#[test]
fn a_child_needs_only_the_search_path() {
    let script = r#"env -i LD_LIBRARY_PATH="$LD_LIBRARY_PATH" "$PROGRAMS" --ignored --nocapture describes a_stale"#;
    run("--devices 3", script).expect(1, &["3 devices", "summary: 1 violation"]);
}

#[test]
fn a_runner_inside_another_keeps_its_own_options_and_reports() {
    let inner = r#""$RUNNER" run --devices 5 "$PROGRAMS" --ignored --nocapture describes a_stale || true"#;
    Ran::from(runner("--devices 3", inner).env("RUNNER", env!("CARGO_BIN_EXE_cuscope-sim")))
        .expect(0, &["5 devices", "summary: 1 violation", "nothing was checked"]);
}

#[test]
fn an_unusable_temporary_folder_is_named() {
    let parent = tempfile::tempdir().unwrap();
    let with_colon = parent.path().join("a:b");
    std::fs::create_dir(&with_colon).unwrap();
    Ran::from(runner("", "true").env("TMPDIR", with_colon)).expect(125, &["TMPDIR", "cannot have `:`"]);
    Ran::from(runner("", "true").env("TMPDIR", parent.path().join("missing"))).expect(125, &["TMPDIR", "missing"]);
}
