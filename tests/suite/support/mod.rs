//! What the tests share.

pub mod codes;
pub mod cu;
pub mod foreign;
pub mod heap;
pub mod kernels;
pub mod nccl;
pub mod ranks;

pub use codes::*;

use cuscope::{Context, Device, DropFailure, Error, Result, sim};
use std::fmt::Debug;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// Enough elements of four bytes that a missing wait shows on a real GPU.
pub const LARGE: usize = 4 << 20;

/// For a test that runs kernels over them. The simulator finds a missing wait at any size, and is slow at a large one.
pub fn large() -> usize {
    if sim::is_active() { LARGE / 64 } else { LARGE }
}

/// A context other than device 0's primary: on a second device if there is one.
pub fn other_context() -> Result<Context> {
    if Device::count()? > 1 { Context::primary(1) } else { Context::create(0) }
}

pub fn two_contexts() -> Result<(Context, Context)> {
    Ok((Context::primary(0)?, other_context()?))
}

/// Checks what cuscope and the driver each say is current.
#[track_caller]
pub fn assert_current(expected: Option<&Context>) {
    assert_eq!(Context::current().as_ref(), expected, "the innermost scope");
    assert_eq!(foreign::current(), expected.map_or(0, foreign::handle), "the driver's current context");
}

#[track_caller]
pub fn settle() {
    assert!(cuscope::finish_releases(Duration::from_secs(30)), "a release did not finish");
}

/// Says whether something comes true in time.
pub fn within(limit: Duration, mut holds: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !holds() {
        if start.elapsed() > limit {
            return false;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    true
}

#[track_caller]
pub fn eventually(holds: impl FnMut() -> bool) {
    assert!(within(Duration::from_secs(30), holds), "it never came true");
}

/// Checks that a call failed with a message that has all of `parts`.
#[track_caller]
pub fn refused<T: Debug>(result: Result<T>, parts: &[&str]) -> Error {
    let error = result.unwrap_err();
    for part in parts {
        assert!(error.to_string().contains(part), "{part:?} is not in: {error}");
    }
    error
}

/// Checks that there was exactly one violation, of this kind, and that its text has all of `parts`.
#[track_caller]
pub fn assert_reported(kind: sim::ViolationKind, parts: &[&str]) {
    let found = sim::take_violations();
    assert!(found.len() == 1 && found[0].kind() == kind, "{found:#?}");
    for part in parts {
        assert!(found[0].to_string().contains(part), "{part:?} is not in: {}", found[0]);
    }
}

/// For `stderr = silent`.
pub fn silent(stderr: &str) {
    assert_eq!(stderr, "");
}

/// Collects what the drop hook is told from now on.
pub fn collect_drop_failures() -> Arc<Mutex<Vec<DropFailure>>> {
    let failures = Arc::<Mutex<Vec<_>>>::default();
    let sink = failures.clone();
    cuscope::set_drop_hook(move |failure| sink.lock().unwrap().push(failure.clone()));
    failures
}

/// The names of the driver calls that `work` makes.
pub fn calls(work: impl FnOnce()) -> Vec<&'static str> {
    assert!(sim::is_active());
    sim::record_calls(work).1.iter().map(|call| call.name).collect()
}

/// How many of the simulator's live resources have `kind` in their description.
pub fn live(kind: &str) -> usize {
    sim::live_resources().iter().filter(|resource| resource.split(", made").next().unwrap().contains(kind)).count()
}

/// Values in which every position and every seed differ.
pub fn pattern(len: usize, seed: u32) -> Vec<u32> {
    (0..len as u32).map(|index| index.wrapping_mul(2_654_435_761).wrapping_add(seed)).collect()
}

/// Compares without printing millions of elements.
#[track_caller]
pub fn assert_pattern(values: &[u32], seed: u32) {
    assert!(
        !values.is_empty() && values == pattern(values.len(), seed),
        "wrong data: it starts with {}, not {seed}",
        values[0]
    );
}

/// Limits the process to the addresses that it has now and `spare` bytes more, as `ulimit -v` does,
/// until the result is dropped.
#[cfg(target_os = "linux")]
pub fn limit_address_space(spare: u64) -> impl Sized {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let used_kib: u64 = status.split_once("VmSize:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap();
    let mut before = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `before` is writable.
    assert_eq!(unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut before) }, 0);
    // SAFETY: the limit is readable.
    let set = |limit| assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) }, 0);
    set(libc::rlimit { rlim_cur: before.rlim_cur.min(used_kib * 1024 + spare), ..before });
    scopeguard::guard(before, set)
}

/// Has the exit run `handler` after cuscope's own and before the driver's. Call it before cuscope starts the driver.
pub fn run_late_at_exit(handler: extern "C" fn()) {
    cu::must!(cuInit(0));
    // SAFETY: the handler is a plain function.
    assert_eq!(unsafe { libc::atexit(handler) }, 0);
}
