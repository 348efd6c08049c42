//! One run, from the command line to the exit status.

mod command;
mod folder;
mod options;
mod summary;

use folder::Folder;
use std::io::{ErrorKind, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode, ExitStatus};
use summary::Summary;

const FOUND_A_VIOLATION: u8 = 1;
// These three are as `env` and `timeout` have them.
const RUNNER_FAILED: u8 = 125;
const CANNOT_EXECUTE: u8 = 126;
const NOT_FOUND: u8 = 127;

/// Why the runner could not do its job, and the status to end with.
struct Failure(u8, String);

pub fn main() -> ExitCode {
    match run(&options::parse()) {
        Ok((status, summary)) => match (status.signal(), status.code()) {
            (Some(signal), _) => command::end_by(signal),
            (None, Some(0)) if summary.has_violations() => FOUND_A_VIOLATION.into(),
            (None, code) => code.map_or(RUNNER_FAILED, |code| code as u8).into(),
        },
        Err(Failure(status, reason)) => {
            say(&reason);
            status.into()
        }
    }
}

fn run(options: &options::Run) -> Result<(ExitStatus, Summary), Failure> {
    let failed = |what: &str, error| Failure(RUNNER_FAILED, format!("cannot {what}: {error}"));
    let signals = command::Signals::hold().map_err(|error| failed("watch for signals", error))?;
    let folder = Folder::make(&options.settings()).map_err(|error| {
        failed(&format!("put the simulator in {}, which TMPDIR can change", std::env::temp_dir().display()), error)
    })?;
    if let Some(list) = std::env::var_os("CUDA_VISIBLE_DEVICES") {
        say(&format!("CUDA_VISIBLE_DEVICES is {list:?}, and chooses among the simulated devices"));
    }

    let program = &options.command[0];
    let mut command = Command::new(program);
    command.args(&options.command[1..]).envs(folder.environment());
    let child = signals.spawn(command).map_err(|error| {
        let status = if error.kind() == ErrorKind::NotFound { NOT_FOUND } else { CANNOT_EXECUTE };
        Failure(status, format!("cannot run {program:?}: {error}"))
    })?;
    let status = signals.pass_on_until_exit(child).map_err(|error| failed("wait for the command", error))?;

    let summary = Summary::read(&folder.libraries()).map_err(|error| failed("read the reports", error))?;
    say(&summary.to_string());
    if !status.success() {
        say(&format!("the command failed, with {status}"));
    }
    Ok((status, summary))
}

/// A closed stderr must not change the exit status, as the panic of `eprintln!` would.
fn say(text: &str) {
    let _ = std::io::stderr().write_all(format!("cuscope-sim: {text}\n").as_bytes());
}
