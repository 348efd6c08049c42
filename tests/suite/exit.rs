//! The exit of the process. The drop matrix has drops at exit, and `tests/loader.rs` the order of exit handlers.

#![cfg(unix)]

use crate::support::kernels::PTX;
use crate::support::*;
use cuscope::{Context, ContextBound, Module, Result};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

/// How long the exit waits for a thread that does not leave the driver.
const PATIENCE: Duration = Duration::from_secs(3);

static EXIT_BEGAN: OnceLock<Instant> = OnceLock::new();

/// Starts the driver. The exit then writes to stderr if cuscope's handler used up its patience.
fn start_and_watch_the_exit() -> Result<Context> {
    extern "C" fn before_cuscopes_handler() {
        EXIT_BEGAN.get_or_init(Instant::now);
    }
    extern "C" fn after_cuscopes_handler() {
        if EXIT_BEGAN.get().unwrap().elapsed() >= PATIENCE {
            eprintln!("the exit waited until it gave up");
        }
    }
    run_late_at_exit(after_cuscopes_handler);
    let gpu = Context::primary(0);
    // SAFETY: the handler is a plain function.
    assert_eq!(unsafe { libc::atexit(before_cuscopes_handler) }, 0);
    gpu
}

#[cuscope::test(allow_leaks, repeat = 3, stderr = silent)]
fn workers_that_keep_calling_do_not_delay_it() -> Result<()> {
    let gpu = start_and_watch_the_exit()?;
    for gpu in vec![gpu; 16] {
        std::thread::spawn(move || {
            loop {
                let _ = gpu.synchronize();
            }
        });
    }
    std::thread::sleep(Duration::from_millis(20));
    Ok(())
}

#[cuscope::test]
fn a_bound_value_that_exits_in_its_destructor_does_not_delay_it() -> Result<()> {
    // The harness fails a test that exits early, so this one runs itself again.
    if std::env::var_os("EXIT_IN_A_DESTRUCTOR").is_some() {
        drop(ContextBound::new(&start_and_watch_the_exit()?, scopeguard::guard((), |()| std::process::exit(7))));
    }
    let mut itself = std::process::Command::new(std::env::current_exe().unwrap());
    let output = itself.args(std::env::args().skip(1)).env("EXIT_IN_A_DESTRUCTOR", "1").output().unwrap();
    assert_eq!((output.status.code(), &*String::from_utf8_lossy(&output.stderr)), (Some(7), ""));
    Ok(())
}

/// Has three threads load PTX that the driver has never compiled, until the process ends.
fn keep_compiling(gpu: &Context) {
    for gpu in vec![gpu.clone(); 3] {
        let new_ptx = || PTX.replace("poke", &format!("poke_{}", fastrand::u64(..)));
        std::thread::spawn(move || while Module::load_in(new_ptx(), &gpu).is_ok() {});
    }
}

// From its second run on, the first load finds its code in the driver's disk cache.
#[cuscope::test(allow_leaks, repeat = 10, stderr = silent)]
fn threads_may_be_compiling_after_a_load_that_needed_no_compiler() -> Result<()> {
    let gpu = Context::primary(0)?;
    let _cached = Module::load_in(PTX, &gpu)?;
    keep_compiling(&gpu);
    std::thread::sleep(Duration::from_millis(100));
    Ok(())
}

#[cuscope::test(allow_leaks, repeat = 20, stderr = silent)]
fn threads_may_be_in_the_first_load_of_the_process() -> Result<()> {
    keep_compiling(&Context::primary(0)?);
    std::thread::sleep(Duration::from_micros(fastrand::u64(..20_000)));
    Ok(())
}
