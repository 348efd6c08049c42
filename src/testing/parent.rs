//! The test runner's side: picks a driver, starts the child, and judges how it ended.

use super::{BODY_BEGINS, CHILD, DRIVER, FAILURES_BEGIN, FAILURES_END, Test, libcuda};
use crate::driver::Source;
use cuscope_sim::VIOLATION_PREFIX;
use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::OnceLock;

/// The names of the real GPUs, or why there are none. It leaves cuscope's own driver unstarted.
fn gpus() -> &'static Result<Vec<String>, String> {
    static GPUS: OnceLock<Result<Vec<String>, String>> = OnceLock::new();
    let names = || -> crate::Result<_> {
        let driver = Source::Installed.open()?;
        (0..driver.device_count()?).map(|ordinal| driver.device_name(driver.device(ordinal)?)).collect()
    };
    GPUS.get_or_init(|| match libcuda::is_simulated() {
        true => Err("the installed libcuda is the simulator".to_owned()),
        false => names().map_err(|error| error.to_string()),
    })
}

/// The name of the GPU to run on, or `None` for the simulator.
fn choose_gpu(test: &Test) -> Result<Option<&'static str>, String> {
    let is_forced = match std::env::var_os(DRIVER).unwrap_or_default().to_str() {
        Some("sim") if test.gpu => return Err(format!("not run: the test needs a real GPU, but {DRIVER}=sim")),
        Some("sim") => return Ok(None),
        Some("gpu") => true,
        Some("auto" | "") => false,
        other => {
            return Err(format!("{DRIVER} is {:?}: set it to `gpu`, `sim` or `auto`", other.unwrap_or("not text")));
        }
    };
    if test.simulator {
        return Ok(None);
    }
    let needed = test.devices.unwrap_or(1);
    let shortage = match gpus() {
        Ok(names) if names.len() >= needed => return Ok(Some(&names[0])),
        Ok(names) => format!("{} visible", names.len()),
        Err(reason) => reason.clone(),
    };
    if is_forced {
        Err(format!("not run: {DRIVER}=gpu, but the test needs {needed} GPU(s): {shortage}"))
    } else if test.gpu {
        Err(format!("not run: the test needs {needed} real GPU(s): {shortage}"))
    } else {
        Ok(None)
    }
}

pub(super) fn run(test: &Test) -> Result<(), String> {
    let gpu = choose_gpu(test)?;
    let place = gpu.map_or_else(|| "the simulator".to_owned(), |name| format!("a GPU ({name})"));
    // Written directly, so that it shows for a test that passes too.
    let _ = std::io::stderr().write_all(format!("cuscope::test: {} runs on {place}\n", test.name).as_bytes());
    (0..test.repeat.unwrap_or(1))
        .try_for_each(|_| run_child(test, gpu.is_some()))
        .map_err(|failure| format!("on {place}: {failure}"))
}

fn run_child(test: &Test, on_gpu: bool) -> Result<(), String> {
    let output = std::env::current_exe().and_then(|program| {
        let mut child = Command::new(program);
        let offered = if on_gpu { Ok(None) } else { libcuda::offer_to(&mut child) };
        if let Err(error) = &offered {
            eprintln!("cuscope::test: only cuscope gets the simulator, since TMPDIR cannot hold a libcuda: {error}");
        }
        child
            .args([test.name, "--exact", "--include-ignored", "--nocapture", "--test-threads=1"])
            .envs([(CHILD, test.name), (DRIVER, if on_gpu { "gpu" } else { "sim" })])
            .stdin(Stdio::null())
            .output()
    });
    let output = output.map_err(|error| format!("cannot start the test's process: {error}"))?;
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    let rest = stdout.split_once(BODY_BEGINS).map_or("", |(_, rest)| rest);
    let (printed, rest) = rest.rsplit_once(FAILURES_BEGIN).unwrap_or((rest, ""));
    print!("{printed}");
    eprint!("{stderr}");

    let mut failures: Vec<String> = match rest.split_once(FAILURES_END) {
        Some((failures, _)) => failures.lines().map(str::to_owned).collect(),
        None => vec!["the test's process ended before its body did".to_owned()],
    };
    if !output.status.success() {
        failures.push(format!("the test's process ended with {}", output.status));
    }
    let is_allowed = |violation: &str| test.allow.iter().any(|kind| violation.starts_with(&format!("{kind}: ")));
    let late = stderr.lines().filter_map(|line| Some(line.split_once(VIOLATION_PREFIX)?.1));
    failures.extend(late.filter(|violation| !is_allowed(violation)).map(|violation| format!("violation: {violation}")));
    if !failures.is_empty() {
        return Err(failures.join("\n"));
    }
    (test.stderr)(&stderr);
    Ok(())
}
