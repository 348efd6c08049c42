//! How a test sets the simulator up and reads what happened.

use crate::call::{self, Injection};
use crate::code::Code;
use crate::report::{NEXT_ORIGIN, Violation};
use crate::state::lock;
use std::panic::Location;
use std::sync::atomic::Ordering::SeqCst;

/// Sets how many devices there are. The default is 2. It takes effect at `cuInit`.
pub fn set_devices(count: usize) {
    lock().config.devices = count;
}

/// Sets the memory of each device. The default is 8 GiB.
pub fn set_device_memory(bytes: usize) {
    lock().config.device_memory = bytes;
}

/// Sets the driver's version, as `cuDriverGetVersion` writes it. The default is 13000, for 13.0.
pub fn set_driver_version(version: i32) {
    lock().config.driver_version = version;
}

/// Sets whether there are stream-ordered memory pools, on devices and on the host. By default there
/// are, though on the host only from driver version 12090 on.
pub fn set_memory_pools(present: bool) {
    lock().config.memory_pools = present;
}

/// Sets whether devices can reach each other's memory. By default they can.
pub fn set_peer_access(possible: bool) {
    lock().config.peer_access = possible;
}

/// Makes `cuStreamWaitEvent` order nothing, to show that a test depends on that order.
///
/// # Safety
/// Code that relies on that order to keep host memory valid for a copy must not free or touch that
/// memory before the copy has really run.
pub unsafe fn ignore_stream_waits(ignore: bool) {
    lock().config.ignore_waits = ignore;
}

/// Makes the next call of `function`, on any thread, answer `code` and do nothing.
///
/// # Panics
/// If the simulator has no such function, or `code` is 0, which would fake a success.
#[track_caller]
pub fn fail_next(function: &str, code: i32) {
    let name = call::unversioned(function);
    let known = crate::ENTRY_POINTS.iter().any(|symbol| call::unversioned(symbol) == name);
    assert!(known, "the simulator has no function named {function}");
    inject(Some(name.to_owned()), 0, code);
}

/// Lets `calls` calls pass, on any thread, and makes the one after them answer `code` and do nothing.
///
/// # Panics
/// If `code` is 0, which would fake a success.
#[track_caller]
pub fn fail_after(calls: usize, code: i32) {
    inject(None, calls, code);
}

#[track_caller]
fn inject(name: Option<String>, skip: usize, code: i32) {
    assert_ne!(code, 0, "an injected answer must be an error");
    lock().injections.push(Injection { name, skip, code: Code(code) });
}

/// Withdraws the injected errors that no call has met yet, and says how many there were.
pub fn cancel_failures() -> usize {
    std::mem::take(&mut lock().injections).len()
}

/// One call to the driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CallRecord {
    /// The function, without a version suffix: `cuMemAlloc`, not `cuMemAlloc_v2`.
    pub name: &'static str,
    /// The `CUresult` that it answered.
    pub result: i32,
}

/// Runs `work` and returns its value, with the calls that all threads made meanwhile.
pub fn record_calls<T>(work: impl FnOnce() -> T) -> (T, Vec<CallRecord>) {
    let outer = lock().calls.replace(Vec::new());
    let outer = scopeguard::guard(outer, |outer| {
        let mut state = lock();
        let inner = state.calls.take().unwrap_or_default();
        state.calls = outer.map(|outer| [outer, inner].concat());
    });
    let value = work();
    let calls = lock().calls.clone().unwrap_or_default();
    drop(outer);
    (value, calls)
}

/// How many calls have been made. It takes no lock, so it works in a forked child.
pub fn call_count() -> u64 {
    call::COUNT.load(SeqCst)
}

/// Whether this thread is inside a driver call. A counting allocator can leave those out.
pub fn in_driver_call() -> bool {
    call::IN_CALL.get()
}

/// Removes and returns the violations seen so far.
pub fn take_violations() -> Vec<Violation> {
    std::mem::take(&mut lock().reports.kept)
}

/// Prints later violations on stderr, where they would have been kept for [`take_violations`].
pub fn print_violations() {
    lock().reports.print = true;
}

/// Describes each context, allocation, stream, event, module and graph that is still alive.
pub fn live_resources() -> Vec<String> {
    lock().live_resources()
}

/// Says where the next resource that this thread makes comes from. Without it, the simulator takes
/// a backtrace.
pub fn set_next_origin(location: Option<&'static Location<'static>>) {
    NEXT_ORIGIN.set(location);
}
