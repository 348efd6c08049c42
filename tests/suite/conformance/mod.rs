//! The driver's answers, which must be the same on the simulator and on a real GPU.
//!
//! These tests do not use cuscope. A wrong answer does not stop its test, so one run lists them all.

/// Checks the code that each call answers.
macro_rules! answers {
    ($($name:ident($($arg:expr),*) => $code:expr;)*) => {$(
        $crate::conformance::check(concat!(file!(), ":", line!(), ": ", stringify!($name($($arg),*))), code!($name($($arg),*)), $code);
    )*};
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

mod capture;
mod contexts;
mod memory;
mod modules;
mod work;

use crate::support::codes::*;
use crate::support::cu::{self, Handle, code, get, must};
use crate::support::foreign::{self, hold, launch};
use crate::support::kernels::{self, Gate};
use std::collections::HashSet;
use std::ffi::{CStr, CString};
use std::ptr::null_mut;
use std::sync::Mutex;

static WRONG: Mutex<Vec<String>> = Mutex::new(Vec::new());

fn check(call: &str, answer: i32, expected: i32) {
    if answer != expected {
        WRONG.lock().unwrap().push(format!("{call} answered {answer}, not {expected}"));
    }
}

fn finish() {
    foreign::take_stack();
    // Many of these calls are mistakes. What matters here is the answer.
    cuscope::sim::take_violations();
    let wrong = WRONG.lock().unwrap();
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

/// Makes a context, and leaves it current.
fn create() -> Handle {
    get!(|out| cuCtxCreate_v2(out, 0, 0))
}

fn event(flags: u32) -> Handle {
    get!(|out| cuEventCreate(out, flags))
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
    let missing: Vec<_> = cuscope_sim::ENTRY_POINTS.iter().filter(|&symbol| !called.contains(symbol)).collect();
    assert_eq!(missing, [&""; 0]);
}
