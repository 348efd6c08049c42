//! The driver's answers, which must be the same on the simulator and on a real GPU.
//!
//! These tests do not use cuscope. A wrong answer does not stop its test, so one run lists them all.

/// Checks the code that each call answers.
macro_rules! answers {
    ($($name:ident($($arg:expr),*) => $code:expr;)*) => {$(
        $crate::conformance::check(concat!(file!(), ":", line!(), ": ", stringify!($name($($arg),*))), code!($name($($arg),*)), $code);
    )*};
}

/// Makes a call that should succeed, and gives what it stored in `$out`. Unlike `get!`, it goes on after a failure.
macro_rules! ask {
    (|$out:ident| $name:ident($($arg:expr),*)) => {{
        let mut value = Default::default();
        let $out = &raw mut value;
        answers!($name($($arg),*) => SUCCESS;);
        value
    }};
}

/// Like `assert_eq!`, but it goes on after a failure.
macro_rules! same {
    ($found:expr, $expected:expr) => {
        $crate::conformance::check(concat!(file!(), ":", line!(), ": ", stringify!($found)), $found, $expected)
    };
}

/// Defines tests whose body gets a driver that is started.
macro_rules! conformance {
    ($($(#[$attribute:meta])* fn $name:ident() $body:block)*) => {$(
        $(#[$attribute])*
        #[cuscope::test(allow_leaks)]
        fn $name() {
            must!(cuInit(0));
            $body
            $crate::conformance::finish();
        }
    )*};
}

mod between_contexts;
mod capture;
mod contexts;
mod copies;
mod default_streams;
mod devices;
mod functions;
mod graph_memory;
mod graphs;
mod green;
mod launches;
mod libraries;
mod managed;
mod memory;
mod modules;
// Elsewhere no `libnccl` leads to the simulator.
#[cfg(target_os = "linux")]
mod nccl;
mod pointers;
mod pools;
mod settings;
mod user_objects;
mod work;

use crate::support::codes::*;
use crate::support::cu::{self, Handle, code, get, must};
use crate::support::foreign::{self, hold, launch};
use crate::support::kernels::{self, Gate};
use std::collections::HashSet;
use std::ffi::{CStr, CString};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

static WRONG: AtomicUsize = AtomicUsize::new(0);

fn check<T: PartialEq + std::fmt::Debug>(what: &str, answer: T, expected: T) {
    if answer != expected {
        // Printed at once, in case a later call crashes.
        eprintln!("{what} answered {answer:?}, not {expected:?}");
        WRONG.fetch_add(1, SeqCst);
    }
}

fn finish() {
    foreign::take_stack();
    // Many of these calls are mistakes. What matters here is the answer.
    cuscope::sim::take_violations();
    assert_eq!(WRONG.load(SeqCst), 0, "so many answers were wrong");
}

/// Makes a context, and leaves it current.
fn create() -> Handle {
    get!(|out| cuCtxCreate_v2(out, 0, 0))
}

fn enter_primary() -> Handle {
    let primary = foreign::retain_primary();
    foreign::push(primary);
    primary
}

fn pinned(bytes: usize) -> *mut u8 {
    get!(|out| cuMemHostAlloc(out, bytes, 0))
}

fn zeros(bytes: usize) -> cu::Address {
    let memory = foreign::allocate(bytes);
    must!(cuMemsetD8_v2(memory, 0, bytes));
    must!(cuStreamSynchronize(0));
    memory
}

/// Captures what `work` gives a stream, in relaxed mode.
fn captured(stream: Handle, work: impl FnOnce()) -> Handle {
    must!(cuStreamBeginCapture_v2(stream, 2));
    work();
    ask!(|out| cuStreamEndCapture(stream, out))
}

fn instantiate(graph: Handle) -> Handle {
    ask!(|out| cuGraphInstantiateWithFlags(out, graph, 0))
}

/// Replays a graph, and waits for it.
fn replay(runnable: Handle, stream: Handle) {
    answers! {
        cuGraphLaunch(runnable, stream) => SUCCESS;
        cuStreamSynchronize(stream) => SUCCESS;
    }
}

fn fill(memory: cu::Address, value: u8, bytes: usize, stream: Handle) {
    answers!(cuMemsetD8Async(memory, value, bytes, stream) => SUCCESS;);
}

/// Makes the work that `waiter` gets from now on wait for what `stream` has.
fn order_after(waiter: Handle, stream: Handle) {
    let done = event(2);
    answers! {
        cuEventRecord(done, stream) => SUCCESS;
        cuStreamWaitEvent(waiter, done, 0) => SUCCESS;
    }
}

fn nodes_of(graph: Handle) -> Vec<Handle> {
    let mut count = ask!(|out| cuGraphGetNodes(graph, null_mut(), out));
    let mut nodes = vec![0; count];
    answers!(cuGraphGetNodes(graph, nodes.as_mut_ptr(), &mut count) => SUCCESS;);
    nodes
}

fn node_types(graph: Handle) -> Vec<i32> {
    nodes_of(graph).into_iter().map(|node| ask!(|out| cuGraphNodeGetType(node, out))).collect()
}

/// Gives work that nothing holds back the time to finish.
fn pause() {
    std::thread::sleep(std::time::Duration::from_millis(50));
}

fn event(flags: u32) -> Handle {
    get!(|out| cuEventCreate(out, flags))
}

/// Copies a name that the driver has handed out. Null gives an empty one.
fn text(name: *const std::ffi::c_char) -> CString {
    // SAFETY: the driver's names end in a NUL, and last as long as what they name.
    if name.is_null() { CString::default() } else { unsafe { CStr::from_ptr(name) }.to_owned() }
}

fn ptx() -> CString {
    kernels::register();
    CString::new(kernels::PTX).unwrap()
}

fn function(name: &CStr) -> Handle {
    let image = ptx();
    let module = get!(|out| cuModuleLoadData(out, image.as_ptr()));
    get!(|out| cuModuleGetFunction(out, module, name.as_ptr()))
}

#[test]
fn every_simulated_function_is_tested() {
    let mut others = std::process::Command::new(std::env::current_exe().unwrap());
    others.args(["conformance::", "--skip", "every_simulated_function", "--show-output"]);
    let output = others.env("CUSCOPE_TEST_DRIVER", "sim").env(cu::LIST_CALLS, "1").output().unwrap();
    let stdout = String::from_utf8(output.stdout).unwrap();
    let called: HashSet<&str> = stdout.lines().filter_map(|line| line.strip_prefix(cu::CALLED)).collect();
    let simulated = cuscope_sim::ENTRY_POINTS.iter().chain(cuscope_sim::NCCL_ENTRY_POINTS);
    let missing: Vec<_> = simulated.filter(|&symbol| !called.contains(symbol)).collect();
    assert_eq!(missing, [&""; 0]);
}
