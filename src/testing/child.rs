//! The child's side: sets up the driver, runs the body, and looks for what it left behind.

use super::{BODY_BEGINS, DRIVER, FAILURES_BEGIN, FAILURES_END, Test, libcuda, sim};
use crate::driver::{driver, is_started};
use crate::release::finish_releases;
use crate::release::leaks::live;
use crate::{Context, scope};
use cuscope_sim::__library::{Journal, join_run};
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

pub(super) fn run(test: &Test, body: impl FnOnce() -> Option<String>) {
    let mut failures = Vec::new();
    let mut runner = None;
    if std::env::var_os(DRIVER).is_some_and(|driver| driver == "sim") {
        // Under `cuscope-sim run`, its options set the machine up first.
        runner = libcuda::search_path().iter().find_map(|folder| join_run(folder));
        test.devices.into_iter().for_each(cuscope_sim::set_devices);
        failures.extend(sim::install_for_test().err());
    }
    live::start_recording(|| Context::current().as_ref().map(Context::id));
    print!("{BODY_BEGINS}");
    if failures.is_empty() {
        failures.extend(judge_body(test, body));
    }

    cuscope_sim::cancel_failures();
    failures.extend(unbalanced());
    if !test.allow_leaks && !finish_releases(Duration::from_secs(30)) {
        failures.push("a release is still waiting, for a kernel or a graph capture that did not end".to_owned());
    }
    failures.extend(some_of("violation", violations(test, runner)));
    if !test.allow_leaks {
        failures.extend(some_of("leak", live::describe_all()));
        // The simulator also knows other libraries' resources, and ours whose release failed. After a fault that is
        // every resource, so its list would bury the cause of any other failure.
        if failures.is_empty() {
            failures.extend(some_of("leak", cuscope_sim::live_resources()));
        }
    }
    print!("{FAILURES_BEGIN}{}{FAILURES_END}", failures.join("\n"));
    let _ = std::io::stdout().flush();
}

fn judge_body(test: &Test, body: impl FnOnce() -> Option<String>) -> Option<String> {
    let payload = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(failure) => return failure.or(test.should_panic.map(|_| "the test did not panic as expected".to_owned())),
        Err(payload) => payload,
    };
    let message = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
    match (test.should_panic, message.unwrap_or_default()) {
        (Some(expected), message) if message.contains(expected) => None,
        (Some(expected), message) => {
            Some(format!("the test panicked with {message:?}, which does not contain {expected:?}"))
        }
        (None, message) => Some(format!("the test panicked: {message}")),
    }
}

/// The violations that the test has not taken, and that neither it nor the runner allows. Later ones go to stderr.
fn violations(test: &Test, mut runner: Option<Journal>) -> Vec<String> {
    cuscope_sim::print_violations();
    let mut violations = cuscope_sim::take_violations();
    violations.retain(|found| !test.allow.contains(&found.kind()));
    if let Some(runner) = &mut runner {
        violations.iter().for_each(|found| runner.add_from_test(test.name, found.kind(), &found.to_string()));
        violations.retain(|found| !runner.allows(found.kind()));
    }
    violations.iter().map(|found| format!("{}: {found}", found.kind())).collect()
}

fn unbalanced() -> Option<String> {
    let open: Vec<String> = scope::open_scopes().iter().map(ToString::to_string).collect();
    if !open.is_empty() {
        return Some(format!("unbalanced stack: the test left scopes open, outermost first: {}", open.join(", ")));
    }
    let current = is_started().then(|| driver().ok()?.current_context().ok()).flatten().filter(|raw| !raw.is_null())?;
    Some(format!("unbalanced stack: other code left the context {:p} current, outside every scope", current.0))
}

fn some_of(kind: &str, findings: Vec<String>) -> Vec<String> {
    const MOST: usize = 20;
    let more = (findings.len() > MOST).then(|| format!("and {} more", findings.len() - MOST));
    findings.iter().take(MOST).map(|finding| format!("{kind}: {finding}")).chain(more).collect()
}
