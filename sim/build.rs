//! Builds `src/library/forwarder.rs`, the small `libcuda` that `#[cuscope::test]` gives to other libraries.

use std::env::{var, var_os};
use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=src/library");
    println!("cargo::rerun-if-changed=src/abi/table.rs");
    println!("cargo::rerun-if-changed=src/abi/nccl/table.rs");
    let setting = |name| var(name).expect("cargo sets it");
    let library = PathBuf::from(var_os("OUT_DIR").expect("cargo sets it")).join("forwarder.so");
    // It stays empty where it cannot be built. The loader stops at an empty file, so no library gets a real driver.
    std::fs::write(&library, "").expect("OUT_DIR is writable");
    let has_exports = matches!(&*setting("CARGO_CFG_TARGET_ARCH"), "x86_64" | "aarch64");
    if setting("CARGO_CFG_TARGET_OS") != "linux" || !has_exports {
        return;
    }

    let built = library.with_extension("new");
    let mut rustc = Command::new(setting("RUSTC"));
    rustc.args(["src/library/forwarder.rs", "--edition=2024", "--crate-type=cdylib", "--target", &setting("TARGET")]);
    rustc.args(["-Cpanic=abort", "-Cstrip=symbols", "-Clink-arg=-Wl,-soname,libcuda.so.1,-z,nodelete"]);
    rustc.args(var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    let output = rustc.arg("-o").arg(&built).output().expect("cargo has run this compiler");
    // For a static target, such as musl, rustc succeeds and writes nothing.
    if output.status.success() && built.exists() {
        std::fs::rename(built, library).expect("OUT_DIR is writable");
    } else {
        // Not an error, since `cargo check` for another target must work with no linker for it.
        let stderr = String::from_utf8_lossy(&output.stderr);
        let cause =
            stderr.lines().find(|line| line.starts_with("error") || line.starts_with("warning")).unwrap_or_default();
        println!("cargo::warning=in #[cuscope::test], other libraries will find no simulated libcuda: {cause}");
    }
}
