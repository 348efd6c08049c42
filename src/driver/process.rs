//! Notices the two ends of a driver's life: a fork, and the exit of the process.

use crate::error::{Error, Result};
use std::cell::Cell;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize};
use std::time::{Duration, Instant};

/// `FORKED` and `EXITING`, in one place so that the usual case is one load.
static ENDINGS: AtomicU8 = AtomicU8::new(0);
const FORKED: u8 = 1;
const EXITING: u8 = 2;

/// Starts in progress, plus one for good once one has succeeded.
static STARTS: AtomicUsize = AtomicUsize::new(0);

thread_local!(static RUNS_THE_EXIT: Cell<bool> = const { Cell::new(false) });

/// Whether this process was forked from one that had the driver. Ask before taking any lock: the
/// thread that held it does not exist here.
#[inline]
pub(crate) fn is_forked() -> bool {
    ENDINGS.load(Relaxed) & FORKED != 0
}

#[inline]
pub(crate) fn refuse_fork() -> Result<()> {
    if is_forked() { Err(Error::Forked) } else { Ok(()) }
}

#[inline]
pub(super) fn is_ending() -> bool {
    ENDINGS.load(SeqCst) != 0
}

/// Fails if this thread must not call the driver any more.
#[cold]
pub(super) fn refuse_ending() -> Result<()> {
    refuse_fork()?;
    if is_ending() && !RUNS_THE_EXIT.get() { Err(Error::ShutDown) } else { Ok(()) }
}

/// An attempt to start the driver. A child that is forked during it cannot use the driver.
pub(super) struct Starting(());

impl Starting {
    pub fn begin() -> Self {
        #[cfg(unix)]
        {
            extern "C" fn in_child() {
                if STARTS.load(SeqCst) > 0 {
                    ENDINGS.fetch_or(FORKED, SeqCst);
                }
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
        go_first_at_exit();
        std::mem::forget(self);
    }
}

impl Drop for Starting {
    fn drop(&mut self) {
        STARTS.fetch_sub(1, SeqCst);
    }
}

/// A hold takes a slot of its own, which costs one atomic write to a line that no other thread uses.
#[repr(align(128))]
struct Slot(AtomicBool);

static SLOTS: [Slot; 64] = [const { Slot(AtomicBool::new(false)) }; 64];
/// The holds that found their thread's slot taken.
static OVERFLOW: AtomicUsize = AtomicUsize::new(0);

/// Delays the driver's shutdown, which corrupts the heap if other threads are still inside it.
pub(crate) struct ExitHold(Option<&'static Slot>);

impl ExitHold {
    /// Take it before asking for the driver, which is refused once the exit has begun.
    #[inline]
    pub(super) fn take() -> Self {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static OWN: Cell<Option<&'static Slot>> = const { Cell::new(None) });
        let slot = OWN.get().unwrap_or_else(|| {
            let slot = &SLOTS[THREADS.fetch_add(1, Relaxed) % SLOTS.len()];
            OWN.set(Some(slot));
            slot
        });
        if slot.0.compare_exchange(false, true, SeqCst, SeqCst).is_ok() {
            return Self(Some(slot));
        }
        OVERFLOW.fetch_add(1, SeqCst);
        Self(None)
    }
}

impl Drop for ExitHold {
    #[inline]
    fn drop(&mut self) {
        match self.0 {
            Some(slot) => slot.0.store(false, Release),
            None => _ = OVERFLOW.fetch_sub(1, Release),
        }
    }
}

/// Exit handlers run last to first, so this puts ours before all that the driver has registered.
pub(super) fn go_first_at_exit() {
    extern "C" fn keep_other_threads_out() {
        // A thread can be waiting for a kernel that never ends, and the exit must not be.
        const PATIENCE: Duration = Duration::from_secs(3);
        if ENDINGS.fetch_or(EXITING, SeqCst) != 0 {
            return;
        }
        RUNS_THE_EXIT.set(true);
        let start = Instant::now();
        let is_held = || OVERFLOW.load(SeqCst) > 0 || SLOTS.iter().any(|slot| slot.0.load(SeqCst));
        while is_held() && start.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_micros(200));
        }
    }
    // SAFETY: the handler is a plain function that does not unwind.
    unsafe { libc::atexit(keep_other_threads_out) };
}

/// Whether `ulimit -v` is set.
#[cold]
pub(crate) fn has_address_limit() -> bool {
    #[cfg(unix)]
    {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
        // SAFETY: `limit` is writable.
        unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) };
        limit.rlim_cur != libc::RLIM_INFINITY
    }
    #[cfg(not(unix))]
    false
}
