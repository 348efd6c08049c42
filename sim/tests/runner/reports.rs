//! What is printed, what is summed up, and what fails a run.

use crate::run;

const PRINTED: &str = "cuscope-sim: violation: ";

#[test]
fn a_clean_run_is_told_from_one_that_never_called_the_driver() {
    assert_eq!(run("", "program describes_the_machine").expect(0, &[]).stderr, "cuscope-sim: nothing to report\n");
    run("", "true").expect(0, &["no process called the simulated driver"]);
}

#[test]
fn a_violation_fails_the_run_and_is_traced_to_its_test() {
    run("", "program uses_a_stale_event")
        .expect(1, &["1 passed", "cuscope-sim: violation: stale-handle: cuEventQuery with context 1"])
        .expect(1, &["summary: 1 violation (1 stale-handle)", "called by runner::programs::call"])
        .expect(1, &["from test runner::programs::uses_a_stale_event in runner-"])
        .expect_times(1, PRINTED);
}

#[test]
fn a_violation_counts_even_if_its_process_is_silenced_or_killed() {
    run("", "program is_killed_after_a_mistake 2>/dev/null; true")
        .expect(1, &["1 violation, stale-handle: cuEventQuery"])
        .expect_times(0, PRINTED);
}

#[test]
fn thousands_of_repeats_are_counted_and_not_printed() {
    let ran = run("", "program uses_5000_stale_events; program releases_twice");
    ran.expect(1, &["summary: 5001 violations (5000 stale-handle, 1 invalid-release)"]).expect_times(3 + 1, PRINTED);
    assert!(ran.stderr.lines().count() < 15, "{}", ran.stderr);
}

#[test]
fn many_processes_at_once_make_one_group() {
    run("", "for n in $(seq 32); do program uses_a_stale_event & done; wait")
        .expect(1, &["  32 violations, stale-handle: ", "(32 processes)"])
        .expect_times(32, PRINTED);
}

#[test]
fn a_forked_child_reports_for_itself() {
    run("", "program makes_a_mistake_in_a_forked_child").expect(1, &["summary: 1 violation"]);
}

#[test]
fn a_child_forked_after_the_driver_started_has_no_driver() {
    run("", "program forks_after_starting_the_driver").expect(0, &["the child got 3", "nothing to report"]);
}

#[test]
fn allowed_kinds_are_only_counted() {
    let script = "program uses_a_stale_event; program releases_twice";
    run("--allow race,stale-handle", script)
        .expect(1, &["1 violation (1 invalid-release), 1 allowed (1 stale-handle)"]);
    run("--allow stale-handle --allow invalid-release", script).expect(0, &["2 allowed"]).expect_times(0, "violation");
}

#[test]
fn a_legal_use_is_a_warning_unless_the_run_is_strict() {
    let script = "program destroys_an_event_under_another_context";
    run("", script)
        .expect(0, &["cuscope-sim: warning: wrong-context: cuEventDestroy", "summary: 1 warning"])
        .expect_times(0, "violation");
    run("--strict", script).expect(1, &["cuscope-sim: violation: wrong-context: cuEventDestroy"]);
    run("--strict --allow wrong-context", script).expect(0, &["1 allowed"]);
}

#[test]
fn what_is_not_simulated_is_told_once_for_all_processes() {
    run("", "program needs_what_is_not_simulated; program needs_what_is_not_simulated")
        .expect(1, &["summary: 2 violations (2 not-simulated)"])
        .expect_times(1, PRINTED);
}

#[test]
fn memory_that_every_context_can_use_can_be_freed_under_any() {
    run("", "program frees_shared_memory_under_another_context").expect(0, &["summary: 3 warnings (3 wrong-context)"]);
}
