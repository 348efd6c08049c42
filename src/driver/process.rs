//! What the process around the driver needs: a watch for forks, and our own code kept in memory.

use super::exit;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

/// Starts in progress, plus one for good once one has succeeded.
static STARTS: AtomicUsize = AtomicUsize::new(0);

/// An attempt to start the driver. A child that is forked during it cannot use the driver.
pub(super) struct Starting(());

impl Starting {
    pub fn begin() -> Self {
        #[cfg(unix)]
        {
            extern "C" fn in_child() {
                if STARTS.load(SeqCst) > 0 {
                    crate::sync::note_fork();
                    exit::close_in_child();
                }
            }
            // Not a `Once`, which a child could find running. Registering twice does no harm.
            use std::sync::atomic::AtomicBool;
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
        exit::register_handler();
        std::mem::forget(self);
    }
}

impl Drop for Starting {
    fn drop(&mut self) {
        STARTS.fetch_sub(1, SeqCst);
    }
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
