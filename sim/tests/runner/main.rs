//! `cuscope-sim run`, as its user sees it. The commands that it runs are shell scripts, and those of `programs.rs`.

#![cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]

mod ending;
mod finding;
mod options;
mod programs;
mod reports;

use std::process::{Command, ExitStatus};

/// The runner with these options, about to run a shell script. In it, `program NAME` runs one of `programs.rs`.
fn runner(options: &str, script: &str) -> Command {
    let program = r#"program() { "$PROGRAMS" "programs::$1" --exact --ignored --nocapture --test-threads=2; }"#;
    let mut runner = Command::new(env!("CARGO_BIN_EXE_cuscope-sim"));
    runner.arg("run").args(options.split_whitespace()).args(["--", "sh", "-c", &format!("{program}\n{script}")]);
    runner.env("PROGRAMS", std::env::current_exe().unwrap()).env_remove("CUDA_VISIBLE_DEVICES");
    runner
}

fn run(options: &str, script: &str) -> Ran {
    Ran::from(&mut runner(options, script))
}

#[derive(Debug)]
struct Ran {
    status: ExitStatus,
    stdout: String,
    stderr: String,
}

impl Ran {
    fn from(command: &mut Command) -> Self {
        Self::of(command.output().unwrap())
    }

    fn of(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status, stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// Checks the exit status, and that each part is in stdout or stderr.
    #[track_caller]
    fn expect(&self, code: i32, parts: &[&str]) -> &Self {
        let has = |part: &&str| self.stdout.contains(part) || self.stderr.contains(part);
        assert!(self.status.code() == Some(code) && parts.iter().all(has), "{}", self.all());
        self
    }

    #[track_caller]
    fn expect_times(&self, times: usize, part: &str) -> &Self {
        assert_eq!(self.stderr.matches(part).count(), times, "{}", self.all());
        self
    }

    fn all(&self) -> String {
        format!("{}\n{}{}", self.status, self.stdout, self.stderr)
    }
}
