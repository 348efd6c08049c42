//! `shared_library!`, with which the program `cuscope-sim` carries the simulator as a `libcuda`.
//!
//! `cargo install` installs only programs, and stable cargo cannot give a program one of its package's shared libraries
//! to embed. A build script runs too early to build one, before the package's own crate exists. A macro runs inside the
//! `rustc` that compiles the program, whose arguments name every dependency. So it runs the same command again, for
//! another root file and as a `cdylib`. The target, the profile and the linker are then those of the program.

use proc_macro::{Literal, TokenStream, TokenTree};
use std::error::Error;
use std::path::PathBuf;
use std::process::Command;

/// The options that say what to compile and where it goes. Cargo passes each value as the next argument, or after `=`.
const REPLACED: [&str; 7] =
    ["--crate-name", "--crate-type", "--emit", "--out-dir", "--error-format", "--json", "--diagnostic-width"];

pub fn expand(input: TokenStream) -> TokenStream {
    match build(input.to_string().trim_matches('"')) {
        Ok(bytes) => TokenTree::Literal(Literal::byte_string(&bytes)).into(),
        Err(error) => {
            let message = Literal::string(&format!("cannot build the shared library: {error}"));
            format!("compile_error!({message})").parse().expect("a string literal makes valid tokens")
        }
    }
}

fn build(root: &str) -> Result<Vec<u8>, Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let links = arguments.iter().any(|argument| argument.starts_with("--emit=") && argument.contains("link"));
    // `cargo check`, clippy and editors make no program, and have not compiled the dependencies.
    if !links {
        return Ok(Vec::new());
    }
    let folder = |variable| std::env::var_os(variable).map(PathBuf::from).ok_or(format!("{variable} is not set"));
    let library = folder("OUT_DIR")?.join(format!("shared-library-{}.so", std::process::id()));
    let output = Command::new(std::env::current_exe()?)
        .args(shared_options(&arguments))
        .arg(folder("CARGO_MANIFEST_DIR")?.join(root))
        // Reports find the program's frames in a backtrace by the names of ours, so the symbols must stay.
        .args(["--crate-type=cdylib", "-Cstrip=debuginfo", "-Csplit-debuginfo=off"])
        .args(["-Clink-arg=-Wl,-soname,libcuda.so.1,-z,nodelete", "-o"])
        .arg(&library)
        .output()?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    let bytes = std::fs::read(&library)?;
    std::fs::remove_file(&library)?;
    Ok(bytes)
}

/// The program's options, without those that describe its own source and output.
fn shared_options(arguments: &[String]) -> Vec<&str> {
    let mut kept = Vec::new();
    let mut arguments = arguments.iter().map(String::as_str).peekable();
    while let Some(argument) = arguments.next() {
        let names_output = |value: &&str| value.starts_with("incremental=") || value.starts_with("extra-filename=");
        if REPLACED.contains(&argument) || (argument == "-C" && arguments.peek().is_some_and(names_output)) {
            arguments.next();
            continue;
        }
        let is_replaced = argument.split_once('=').is_some_and(|(option, _)| REPLACED.contains(&option));
        if !is_replaced && !argument.ends_with(".rs") && argument != "--test" {
            kept.push(argument);
        }
    }
    kept
}
