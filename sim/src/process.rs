//! What belongs to the process and its threads: shutdown, fork, and stderr.

use crate::code::Code;
use std::cell::Cell;
use std::io::Write;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64, Ordering::SeqCst};

/// The code that every call answers from now on, or 0.
static ENDED: AtomicI32 = AtomicI32::new(0);

/// Why no call can be served any more. Reads no lock, as a forked child requires.
pub(crate) fn ended() -> Option<Code> {
    Some(Code(ENDED.load(SeqCst))).filter(|code| code.0 != 0)
}

static HAS_STARTED: AtomicBool = AtomicBool::new(false);

/// Whether `cuInit` has succeeded, and calls can still be served. It reads no lock either.
pub(crate) fn is_running() -> bool {
    HAS_STARTED.load(SeqCst) && ended().is_none()
}

/// Registers the handlers that the real driver registers in `cuInit`.
pub(crate) fn start() {
    HAS_STARTED.store(true, SeqCst);
    extern "C" fn shut_down() {
        let _ = ENDED.compare_exchange(0, Code::DEINITIALIZED.0, SeqCst, SeqCst);
    }
    at_exit(shut_down);
    #[cfg(unix)]
    {
        extern "C" fn forked() {
            ENDED.store(Code::NOT_INITIALIZED.0, SeqCst);
        }
        // SAFETY: the handler only stores to an atomic, which is allowed in a forked child.
        unsafe { libc::pthread_atfork(None, None, Some(forked)) };
    }
}

/// Handlers run in the opposite order of these calls.
pub(crate) fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the handler is a safe function, and the simulator's code is never unloaded.
    unsafe { libc::atexit(handler) };
}

/// Names a thread, also while its thread-locals are being destroyed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ThreadId(u64);

impl ThreadId {
    pub fn current() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        thread_local!(static ID: Cell<u64> = const { Cell::new(0) });
        if ID.get() == 0 {
            ID.set(NEXT.fetch_add(1, SeqCst));
        }
        Self(ID.get())
    }
}

/// Has `at_exit` called in a pthread key's destructor, which is where the real driver forgets a thread.
pub(crate) struct ThreadExitHook {
    #[cfg_attr(not(unix), expect(dead_code))]
    at_exit: extern "C" fn(*mut std::ffi::c_void),
    #[cfg(unix)]
    key: std::sync::OnceLock<Option<libc::pthread_key_t>>,
}

impl ThreadExitHook {
    pub const fn new(at_exit: extern "C" fn(*mut std::ffi::c_void)) -> Self {
        Self {
            at_exit,
            #[cfg(unix)]
            key: std::sync::OnceLock::new(),
        }
    }

    pub fn watch_this_thread(&self) {
        #[cfg(unix)]
        {
            let create = || {
                let mut key = 0;
                // SAFETY: `key` is writable, and the destructor is a safe function.
                (unsafe { libc::pthread_key_create(&mut key, Some(self.at_exit)) } == 0).then_some(key)
            };
            if let Some(key) = *self.key.get_or_init(create) {
                // SAFETY: the key was created and is never deleted; the value is never read.
                unsafe { libc::pthread_setspecific(key, std::ptr::dangling()) };
            }
        }
    }
}

/// The folder of the shared library, or else of the program, that this copy of the simulator is in.
pub(crate) fn folder_of_this_code() -> Option<PathBuf> {
    #[cfg(target_os = "linux")]
    {
        use std::ffi::{CStr, OsStr};
        use std::os::unix::ffi::OsStrExt;
        // SAFETY: the struct has only pointers, which may be null.
        let mut info: libc::Dl_info = unsafe { std::mem::zeroed() };
        // SAFETY: `info` is writable, and the address is only compared.
        if unsafe { libc::dladdr(folder_of_this_code as *const _, &mut info) } != 0 {
            // SAFETY: `dladdr` succeeded, so this is the name of a file that is still loaded.
            let file = unsafe { CStr::from_ptr(info.dli_fname) };
            return std::path::Path::new(OsStr::from_bytes(file.to_bytes())).parent().map(PathBuf::from);
        }
    }
    None
}

/// The name that the system has for this thread, which Linux cuts to 15 bytes. `std` knows only the names that its own
/// copy gave, and a shared library has another copy than the program.
pub(crate) fn thread_name() -> Option<String> {
    std::fs::read_to_string("/proc/thread-self/comm").ok().map(|name| name.trim_end().to_owned())
}

/// Writes one line in one piece, without the lock that a forked child may find taken.
pub(crate) fn print(line: &str) {
    let line = format!("{line}\n");
    if ended() == Some(Code::NOT_INITIALIZED) {
        // SAFETY: the pointer and the length are those of a live string.
        unsafe { libc::write(2, line.as_ptr().cast(), line.len() as _) };
    } else {
        let _ = std::io::stderr().write_all(line.as_bytes());
    }
}
