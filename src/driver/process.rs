//! Notices the two ends of a driver's life: a fork, and the exit of the process.

use crate::error::{Error, Result};
use std::cell::Cell;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

static FORKED: AtomicBool = AtomicBool::new(false);
/// Starts in progress, plus one for good once one has succeeded.
static STARTS: AtomicUsize = AtomicUsize::new(0);

/// Whether this process was forked from one that had the driver. Ask before taking any lock: the
/// thread that held it does not exist here.
#[inline]
pub(crate) fn is_forked() -> bool {
    FORKED.load(Relaxed)
}

#[inline]
pub(crate) fn refuse_fork() -> Result<()> {
    if is_forked() { Err(Error::Forked) } else { Ok(()) }
}

/// An attempt to start the driver. A child that is forked during it cannot use the driver.
pub(super) struct Starting(());

impl Starting {
    pub fn begin() -> Self {
        #[cfg(unix)]
        {
            extern "C" fn in_child() {
                FORKED.store(STARTS.load(SeqCst) > 0, SeqCst);
            }
            // Not a `Once`, which a child could find running. Registering twice does no harm.
            static WATCHING: AtomicBool = AtomicBool::new(false);
            if !WATCHING.load(SeqCst) {
                // SAFETY: the handler only touches atomics, which is allowed in a forked child.
                WATCHING.store(unsafe { libc::pthread_atfork(None, None, Some(in_child)) } == 0, SeqCst);
            }
        }
        STARTS.fetch_add(1, SeqCst);
        Self(())
    }

    pub fn succeed(self) {
        // Exit handlers run last to first, so this one runs before the driver's own.
        // SAFETY: the handler is a plain function that does not unwind.
        unsafe { libc::atexit(wait_for_slow_releases) };
        std::mem::forget(self);
    }
}

impl Drop for Starting {
    fn drop(&mut self) {
        STARTS.fetch_sub(1, SeqCst);
    }
}

static EXITING: AtomicBool = AtomicBool::new(false);
static HOLDS: AtomicUsize = AtomicUsize::new(0);

thread_local!(static RUNS_THE_EXIT: Cell<bool> = const { Cell::new(false) });

/// Delays the driver's shutdown, so that it does not tear down what another thread is destroying.
pub(crate) struct ExitHold(());

impl ExitHold {
    pub fn take() -> Result<Self> {
        HOLDS.fetch_add(1, SeqCst);
        let hold = Self(());
        if EXITING.load(SeqCst) && !RUNS_THE_EXIT.get() { Err(Error::ShutDown) } else { Ok(hold) }
    }
}

impl Drop for ExitHold {
    fn drop(&mut self) {
        HOLDS.fetch_sub(1, SeqCst);
    }
}

extern "C" fn wait_for_slow_releases() {
    // A release can be stuck behind a kernel that never ends, and the exit must not be.
    const PATIENCE: Duration = Duration::from_secs(5);
    RUNS_THE_EXIT.set(true);
    EXITING.store(true, SeqCst);
    let start = Instant::now();
    while !is_forked() && HOLDS.load(SeqCst) > 0 && start.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_micros(200));
    }
}
