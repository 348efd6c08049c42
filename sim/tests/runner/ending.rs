//! The command's status and signals pass through the runner, in both directions.

use crate::{Ran, run, runner};
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::fd::FromRawFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::ptr::{null, null_mut};

#[test]
fn the_commands_own_failure_comes_first() {
    run("", "exit 42").expect(42, &["the command failed, with exit status: 42"]);
    run("", "program uses_a_stale_event; exit 42").expect(42, &["summary: 1 violation"]);
}

#[test]
fn a_command_that_a_signal_ends_takes_the_runner_with_it() {
    for signal in [libc::SIGKILL, libc::SIGSEGV, libc::SIGTERM, libc::SIGPIPE] {
        let ran = run("", &format!("ulimit -c 0; program uses_a_stale_event; kill -{signal} $$"));
        assert!(ran.status.signal() == Some(signal) && ran.stderr.contains("summary: 1 violation"), "{}", ran.all());
    }
}

#[test]
fn a_program_that_cannot_be_run_is_named() {
    let run = |program| Ran::from(Command::new(env!("CARGO_BIN_EXE_cuscope-sim")).args(["run", "--", program]));
    run("no-such-program").expect(127, &["cannot run \"no-such-program\": No such file"]);
    run("/").expect(126, &["cannot run \"/\": Permission denied"]);
}

/// Starts the runner, and waits until its script has printed a line.
fn start(runner: &mut Command) -> Child {
    let mut child = runner.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    child
}

fn finish(child: Child) -> Ran {
    Ran::of(child.wait_with_output().unwrap())
}

#[test]
fn a_signal_to_the_runner_reaches_the_command_and_nothing_is_left() {
    let temporary = tempfile::tempdir().unwrap();
    let script = "program uses_a_stale_event >/dev/null; echo ready; exec sleep 60";
    let child = start(runner("", script).env("TMPDIR", temporary.path()));
    // SAFETY: the process is our child, and has not been waited for.
    unsafe { libc::kill(child.id() as i32, libc::SIGTERM) };
    let ran = finish(child);
    assert!(ran.status.signal() == Some(libc::SIGTERM) && ran.stderr.contains("summary: 1 violation"), "{}", ran.all());
    assert_eq!(temporary.path().read_dir().unwrap().count(), 0);
}

#[test]
fn killing_the_runner_ends_the_command() {
    let temporary = tempfile::tempdir().unwrap();
    let script = "echo ready; for n in $(seq 100); do sleep 0.1; done; echo survived";
    let mut child = start(runner("", script).env("TMPDIR", temporary.path()));
    child.kill().unwrap();
    assert_eq!(finish(child).stdout, "");
}

#[test]
fn ctrl_c_reaches_the_command_once_and_the_summary_follows() {
    let (mut keyboard, mut terminal) = (0, 0);
    // SAFETY: both places are writable, the rest may be null, and nothing else owns the new descriptors.
    let (mut keyboard, terminal) = unsafe {
        assert_eq!(libc::openpty(&mut keyboard, &mut terminal, null_mut(), null(), null()), 0);
        (File::from_raw_fd(keyboard), File::from_raw_fd(terminal))
    };
    let script = "trap 'echo interrupted >&2; done=1' INT; program uses_a_stale_event >/dev/null; echo ready
                  for n in $(seq 100); do [ $done ] || sleep 0.1; done; sleep 0.3; exit 9";
    let mut runner = runner("", script);
    // SAFETY: the closure makes only system calls. They give the runner the terminal on its stdin, as a login does.
    unsafe {
        runner.stdin(terminal).pre_exec(|| {
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            libc::setsid();
            libc::ioctl(0, libc::TIOCSCTTY, 0);
            Ok(())
        })
    };
    let child = start(&mut runner);
    keyboard.write_all(b"\x03").unwrap();
    finish(child).expect(9, &["summary: 1 violation"]).expect_times(1, "interrupted");
}

#[test]
fn work_that_is_still_queued_at_the_exit_is_checked() {
    crate::run("", "program ends_before_its_kernel_faults").expect(1, &["1 passed", "1 violation, invalid-access"]);
}
