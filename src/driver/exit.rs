//! Keeps other threads out of the driver while it shuts down, which would corrupt the heap.
//!
//! A thread takes a pass from the gate before it calls the driver. Our exit handler closes the gate, and
//! waits until the passes are back. A thread takes its pass and then looks at the gate, and the handler
//! closes the gate and then looks at the passes. So at least one of them sees the other.

use crate::error::{Error, Result};
use crate::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use crate::sync::atomic::{AtomicBool, AtomicUsize};
use crate::sync::refuse_fork;
use std::cell::Cell;
use std::marker::PhantomData;
use std::time::{Duration, Instant};

/// A thread can be waiting for a kernel that never ends, and the exit must not be.
const LONGEST_WAIT: Duration = Duration::from_secs(3);

/// Set while a pass is out. It has a cache line to itself, so taking a pass costs one uncontended write.
#[repr(align(128))]
struct Slot(AtomicBool);

struct Gate<const SLOTS: usize> {
    is_closed: AtomicBool,
    slots: [Slot; SLOTS],
    /// Counts the passes whose slot was taken.
    extra_passes: AtomicUsize,
}

enum Pass<'a> {
    InSlot(&'a Slot),
    Extra(&'a AtomicUsize),
}

impl Drop for Pass<'_> {
    #[inline]
    fn drop(&mut self) {
        match self {
            Self::InSlot(slot) => slot.0.store(false, Release),
            Self::Extra(count) => _ = count.fetch_sub(1, Release),
        }
    }
}

impl<const SLOTS: usize> Gate<SLOTS> {
    const fn new() -> Self {
        let slots = [const { Slot(AtomicBool::new(false)) }; SLOTS];
        Self { is_closed: AtomicBool::new(false), slots, extra_passes: AtomicUsize::new(0) }
    }

    #[inline]
    fn is_closed(&self) -> bool {
        self.is_closed.load(SeqCst)
    }

    /// Gives a pass, unless the gate is closed.
    #[inline]
    fn enter(&self, thread_number: usize) -> Option<Pass<'_>> {
        // Without this first look, threads that keep trying would always have some pass out.
        if self.is_closed() {
            return None;
        }
        let slot = &self.slots[thread_number % SLOTS];
        let pass = if slot.0.compare_exchange(false, true, SeqCst, SeqCst).is_ok() {
            Pass::InSlot(slot)
        } else {
            self.extra_passes.fetch_add(1, SeqCst);
            Pass::Extra(&self.extra_passes)
        };
        if self.is_closed() { None } else { Some(pass) }
    }

    /// Closes the gate, and says whether it was open.
    fn close(&self) -> bool {
        !self.is_closed.swap(true, SeqCst)
    }

    fn passes_out(&self) -> usize {
        self.extra_passes.load(SeqCst) + self.slots.iter().filter(|slot| slot.0.load(SeqCst)).count()
    }
}

static GATE: Gate<64> = Gate::new();

thread_local! {
    static THREAD_NUMBER: Cell<Option<usize>> = const { Cell::new(None) };
    /// It is also set in a thread while that is [helping the exit](helping_the_exit).
    static RUNS_THE_EXIT: Cell<bool> = const { Cell::new(false) };
    /// How many `ExitHold`s this thread has. If it runs the exit, it must not wait for those.
    static OWN_HOLDS: Cell<usize> = const { Cell::new(0) };
}

/// Whether the process is exiting, or is a forked child.
#[inline]
pub(crate) fn is_ending() -> bool {
    GATE.is_closed()
}

/// Fails if this thread must not call the driver any more.
#[cold]
pub(crate) fn refuse_ending() -> Result<()> {
    refuse_fork()?;
    if is_ending() && !RUNS_THE_EXIT.get() { Err(Error::ShutDown) } else { Ok(()) }
}

/// Called in a forked child, which must never call the driver. Its exit has no thread to wait for.
#[cfg(unix)]
pub(super) fn close_in_child() {
    GATE.close();
}

/// Delays the driver's shutdown for as long as it lives.
pub(crate) struct ExitHold {
    /// `None` once the gate is closed, on a thread that runs or helps the exit.
    _pass: Option<Pass<'static>>,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl ExitHold {
    #[inline]
    pub(super) fn take() -> Result<Self> {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        let number = THREAD_NUMBER.get().unwrap_or_else(|| THREADS.fetch_add(1, Relaxed));
        THREAD_NUMBER.set(Some(number));
        let pass = GATE.enter(number);
        if pass.is_none() {
            refuse_ending()?;
        }
        OWN_HOLDS.set(OWN_HOLDS.get() + 1);
        Ok(Self { _pass: pass, stays_on_its_thread: PhantomData })
    }
}

impl Drop for ExitHold {
    #[inline]
    fn drop(&mut self) {
        OWN_HOLDS.set(OWN_HOLDS.get() - 1);
    }
}

/// What the exit runs once other threads are out of the driver.
#[cfg(feature = "nccl")]
pub(crate) static LAST_STEP: std::sync::OnceLock<fn()> = std::sync::OnceLock::new();

/// Lets `work` call the driver even if the gate is closed. [`LAST_STEP`] must then wait for it, and keep it from running again.
#[cfg(feature = "nccl")]
pub(crate) fn helping_the_exit<T>(work: impl FnOnce() -> T) -> T {
    let _restore = scopeguard::guard(RUNS_THE_EXIT.replace(true), |before| RUNS_THE_EXIT.set(before));
    work()
}

/// Waits for other threads to leave the driver.
pub(crate) fn wait_for_passes() {
    let start = Instant::now();
    while GATE.passes_out() > OWN_HOLDS.get() && start.elapsed() < LONGEST_WAIT {
        std::thread::sleep(Duration::from_micros(200));
    }
}

/// Registers our exit handler. They run last to first, so it comes before all that the driver has registered.
pub(crate) fn register_handler() {
    extern "C" fn keep_other_threads_out() {
        if !GATE.close() {
            return;
        }
        RUNS_THE_EXIT.set(true);
        wait_for_passes();
        #[cfg(feature = "nccl")]
        LAST_STEP.get().inspect(|step| step());
    }
    // SAFETY: the handler is a plain function that does not unwind.
    unsafe { libc::atexit(keep_other_threads_out) };
}

#[cfg(test)]
mod tests {
    use super::*;
    use shuttle::thread;
    use std::sync::Arc;

    /// Tries every interleaving of the exit with a thread that makes one call.
    fn no_call_overlaps_the_shutdown(is_slot_taken: bool) {
        let scenario = move || {
            let (gate, has_shut_down) = (Arc::new(Gate::<1>::new()), Arc::new(AtomicBool::new(false)));
            let own_pass = is_slot_taken.then(|| gate.enter(0));
            let (callers_gate, callers_view) = (gate.clone(), has_shut_down.clone());
            thread::spawn(move || {
                if let Some(_pass) = callers_gate.enter(0) {
                    assert!(!callers_view.load(SeqCst), "the driver shut down under a call");
                }
            });
            gate.close();
            // Otherwise the handler would look again, which is the same as looking later.
            if gate.passes_out() <= usize::from(own_pass.is_some()) {
                has_shut_down.store(true, SeqCst);
            }
        };
        shuttle::check_dfs(scenario, None);
    }

    #[test]
    fn the_exit_sees_a_pass_in_a_slot() {
        no_call_overlaps_the_shutdown(false);
    }

    #[test]
    fn the_exit_sees_a_pass_whose_slot_was_taken() {
        no_call_overlaps_the_shutdown(true);
    }

    #[test]
    fn a_thread_that_comes_late_never_has_a_pass_out() {
        let scenario = || {
            let gate = Arc::new(Gate::<1>::new());
            gate.close();
            let late = gate.clone();
            thread::spawn(move || assert!(late.enter(0).is_none()));
            assert_eq!(gate.passes_out(), 0);
        };
        shuttle::check_dfs(scenario, None);
    }
}
