//! The ends of a driver's life: a fork, the exit of the process, and the unloading of our own code.

use crate::error::{Error, Result};
use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize};
use std::time::{Duration, Instant};

/// `FORKED` and `EXITING`, in one place so that the usual case is one load.
static ENDINGS: AtomicU8 = AtomicU8::new(0);
const FORKED: u8 = 1;
const EXITING: u8 = 2;

/// Starts in progress, plus one for good once one has succeeded.
static STARTS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static RUNS_THE_EXIT: Cell<bool> = const { Cell::new(false) };
    /// How many `ExitHold`s this thread has. If it runs the exit, it must not wait for those.
    static OWN_HOLDS: Cell<usize> = const { Cell::new(0) };
}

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
                    crate::sync::note_fork();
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
        keep_our_code_loaded();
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
pub(crate) struct ExitHold {
    slot: Option<&'static Slot>,
    stays_on_its_thread: PhantomData<*const ()>,
}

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
        OWN_HOLDS.set(OWN_HOLDS.get() + 1);
        let slot = slot.0.compare_exchange(false, true, SeqCst, SeqCst).is_ok().then_some(slot);
        if slot.is_none() {
            OVERFLOW.fetch_add(1, SeqCst);
        }
        Self { slot, stays_on_its_thread: PhantomData }
    }
}

impl Drop for ExitHold {
    #[inline]
    fn drop(&mut self) {
        OWN_HOLDS.set(OWN_HOLDS.get() - 1);
        match self.slot {
            Some(slot) => slot.0.store(false, Release),
            None => _ = OVERFLOW.fetch_sub(1, Release),
        }
    }
}

/// Exit handlers run last to first, so this puts ours before all that the driver has registered.
fn go_first_at_exit() {
    extern "C" fn keep_other_threads_out() {
        // A thread can be waiting for a kernel that never ends, and the exit must not be.
        const PATIENCE: Duration = Duration::from_secs(3);
        if ENDINGS.fetch_or(EXITING, SeqCst) != 0 {
            return;
        }
        RUNS_THE_EXIT.set(true);
        let start = Instant::now();
        let holds = || OVERFLOW.load(SeqCst) + SLOTS.iter().filter(|slot| slot.0.load(SeqCst)).count();
        while holds() > OWN_HOLDS.get() && start.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_micros(200));
        }
    }
    // SAFETY: the handler is a plain function that does not unwind.
    unsafe { libc::atexit(keep_other_threads_out) };
}

/// If cuscope is part of a shared library, makes that one stay mapped after it is closed. Our threads
/// and the driver's callbacks run its code, and cannot all be stopped.
fn keep_our_code_loaded() {
    let our_code = keep_our_code_loaded as *const std::ffi::c_void;
    #[cfg(unix)]
    // SAFETY: `Dl_info` is only pointers, for which zero is valid, and `dladdr` fills in a name that ends in a NUL.
    // With `RTLD_NOLOAD` nothing is loaded or run. For a program's own code the call finds nothing, and need not.
    unsafe {
        let mut found = std::mem::zeroed::<libc::Dl_info>();
        if libc::dladdr(our_code, &mut found) != 0 {
            libc::dlopen(found.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE);
        }
    }
    #[cfg(windows)]
    {
        const PIN_BY_ADDRESS: u32 = 0x1 | 0x4;
        #[link(name = "kernel32")]
        unsafe extern "system" {
            fn GetModuleHandleExW(flags: u32, address: *const u16, module: *mut *mut std::ffi::c_void) -> i32;
        }
        // SAFETY: with these flags the second argument is an address in the module, and the third is writable.
        unsafe { GetModuleHandleExW(PIN_BY_ADDRESS, our_code.cast(), &mut std::ptr::null_mut()) };
    }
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
