//! How a test sets the simulator up and reads what happened.

use crate::check::{self, Origin, Violation};
use crate::code::Code;
use crate::model::{self, CallRecord, Fault, Kernel, lock};
use cuscope_ptx::View;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

/// Sets how many devices there are. The default is 2. It takes effect at `cuInit`.
pub fn set_devices(count: usize) {
    lock().config().devices = count;
}

/// Sets the memory of each device. The default is 8 GiB.
pub fn set_device_memory(bytes: usize) {
    lock().config().device_memory = bytes;
}

/// Sets the driver's version, as `cuDriverGetVersion` writes it. The default is 13000, for 13.0.
pub fn set_driver_version(version: i32) {
    model::set_driver_version(version);
}

/// Sets whether there are stream-ordered memory pools, on devices and on the host. By default there
/// are, though on the host only from driver version 12090 on.
pub fn set_memory_pools(present: bool) {
    lock().config().memory_pools = present;
}

/// Sets whether devices can reach each other's memory. By default they can.
pub fn set_peer_access(possible: bool) {
    lock().config().peer_access = possible;
}

/// Sets the compute capability of all devices, which decides what PTX they load and how much shared memory a block can
/// ask for. The default is 9.0.
///
/// # Panics
/// If `minor` has more than one digit, or `major` more than two.
#[track_caller]
pub fn set_compute_capability(major: u32, minor: u32) {
    assert!(major < 100 && minor < 10, "{major}.{minor} is not a compute capability such as 8.6");
    lock().config().compute_capability = major * 10 + minor;
}

/// Sets after how many warp instructions, in which no warp has ended, a kernel is reported as endless. The default is 50
/// million, which takes a few seconds. It applies to the launches that follow.
pub fn set_instruction_limit(instructions: u64) {
    lock().config().instruction_limit = instructions;
}

/// Sets for how long a collective waits for a rank whose device has nothing to do, before that rank is reported as never
/// calling. The default is 5 seconds.
pub fn set_collective_patience(patience: Duration) {
    lock().config().collective_patience = patience;
}

/// Makes a rank die, in every NCCL group that has one with this number, and says how many such groups there are.
///
/// As when its process is killed, every rank gets an asynchronous error, and collectives that are not complete wait until
/// they are aborted. The rank's own communicator gets the same, so that its thread can end.
pub fn fail_rank(rank: usize) -> usize {
    lock().fail_rank(rank)
}

/// Makes `cuStreamWaitEvent` order nothing, to show that a test depends on that order.
///
/// # Safety
/// Code that relies on that order to keep host memory valid for a copy must not free or touch that
/// memory before the copy has really run.
pub unsafe fn ignore_stream_waits(ignore: bool) {
    lock().config().ignore_waits = ignore;
}

/// Runs a closure in place of the PTX of every kernel named `name`.
///
/// The closure runs once for each launch, not once for each GPU thread. It runs on a worker thread
/// and keeps its stream busy until it returns, so it may sleep or block to play a slow kernel.
pub fn register_kernel(name: &str, body: impl Fn(&Kernel<'_>) -> Result<(), Fault> + Send + Sync + 'static) {
    let replaced = lock().register_kernel(name, Arc::new(body));
    drop(replaced); // after the lock: what it captured may call the driver
}

/// Makes the next call of `function`, on any thread, answer `code` and do nothing. It may be one of NCCL's.
///
/// # Panics
/// If the simulator has no such function, or `code` is 0, which would fake a success.
#[track_caller]
pub fn fail_next(function: &str, code: i32) {
    let Some(name) = crate::abi::simulated_function(function) else {
        panic!("the simulator has no function named {function}");
    };
    inject(Some(name), 0, code);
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
fn inject(function: Option<&'static str>, skip: usize, code: i32) {
    assert_ne!(code, 0, "an injected answer must be an error");
    lock().injections().add(function, skip, Code(code));
}

/// Withdraws the injected errors that no call has met yet, and says how many there were.
pub fn cancel_failures() -> usize {
    lock().injections().cancel()
}

/// Runs `work` and returns its value, with the calls that all threads made meanwhile.
pub fn record_calls<T>(work: impl FnOnce() -> T) -> (T, Vec<CallRecord>) {
    let outer = lock().recording().replace(Vec::new());
    let outer = scopeguard::guard(outer, |outer| {
        let mut model = lock();
        let inner = model.recording().take().unwrap_or_default();
        *model.recording() = outer.map(|outer| [outer, inner].concat());
    });
    let value = work();
    let calls = lock().recording().clone().unwrap_or_default();
    drop(outer);
    (value, calls)
}

/// How many calls have been made. It takes no lock, so it works in a forked child.
pub fn call_count() -> u64 {
    model::call_count()
}

/// Whether this thread is inside a driver call. A counting allocator can leave those out.
pub fn in_driver_call() -> bool {
    model::in_driver_call()
}

/// Removes and returns the violations seen so far.
pub fn take_violations() -> Vec<Violation> {
    lock().reports().take()
}

/// Prints later violations on stderr, where they would have been kept for [`take_violations`].
pub fn print_violations() {
    lock().reports().print_from_now_on();
}

/// Describes each context, allocation, stream, event, module, graph and memory pool that is still alive.
pub fn live_resources() -> Vec<String> {
    lock().leaks()
}

/// Says where the next resource that this thread makes comes from. Without it, the simulator takes
/// a backtrace.
pub fn set_next_origin(location: Option<&'static Location<'static>>) {
    check::set_next_origin(location);
}

/// Runs `launch`, and holds the kernel that it launches on this thread to these views of memory.
#[doc(hidden)]
pub fn with_views<T>(views: impl IntoIterator<Item = View>, launch: impl FnOnce() -> T) -> T {
    if !crate::process::is_running() {
        return launch();
    }
    model::beside_calls(|_| check::set_next_views(views.into_iter()));
    scopeguard::defer!(check::set_next_views(std::iter::empty()));
    launch()
}

/// Says that an allocator gives `len` bytes of device memory at `address` to a new user, who was made at `location`.
/// For the work that is queued from now on, nothing has written them.
#[doc(hidden)]
pub fn reuse_memory(address: u64, len: usize, location: &'static Location<'static>) {
    model::beside_calls(|model| model.reuse(address, len, Origin::Source(location)));
}
