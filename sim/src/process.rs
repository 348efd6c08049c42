//! What belongs to the process and its threads: shutdown, fork, and the environment.

use crate::code::Code;
use crate::report::VIOLATION_PREFIX;
use crate::state;
use std::cell::Cell;
use std::io::Write;
use std::sync::atomic::{AtomicI32, AtomicU64, Ordering::SeqCst};

/// The code that every call answers from now on, or 0.
static ENDED: AtomicI32 = AtomicI32::new(0);

/// Why no call can be served any more. Reads no lock, as a forked child requires.
pub(crate) fn ended() -> Option<Code> {
    Some(Code(ENDED.load(SeqCst))).filter(|code| code.0 != 0)
}

/// Registers the handlers that the real driver registers in `cuInit`.
pub(crate) fn start() {
    extern "C" fn shut_down() {
        let _ = ENDED.compare_exchange(0, Code::DEINITIALIZED.0, SeqCst, SeqCst);
    }
    // SAFETY: the handler is a plain function that only touches a static.
    unsafe { libc::atexit(shut_down) };
    #[cfg(unix)]
    {
        extern "C" fn forked() {
            ENDED.store(Code::NOT_INITIALIZED.0, SeqCst);
        }
        // SAFETY: the handler only stores to an atomic, which is allowed in a forked child.
        unsafe { libc::pthread_atfork(None, None, Some(forked)) };
        thread_exit::key();
    }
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

/// Like the real driver, forgets a thread's stack in a pthread key's destructor.
#[cfg(unix)]
pub(crate) mod thread_exit {
    use std::sync::OnceLock;

    extern "C" fn forget(_: *mut libc::c_void) {
        if super::ended().is_none() {
            crate::state::lock().threads.remove(&super::ThreadId::current());
        }
    }

    pub(super) fn key() -> Option<libc::pthread_key_t> {
        static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
        *KEY.get_or_init(|| {
            let mut key = 0;
            // SAFETY: `key` is writable, and the destructor ignores its argument.
            (unsafe { libc::pthread_key_create(&mut key, Some(forget)) } == 0).then_some(key)
        })
    }

    pub fn watch_this_thread() {
        if let Some(key) = key() {
            // SAFETY: the key was created and is never deleted; the value is never read.
            unsafe { libc::pthread_setspecific(key, std::ptr::dangling()) };
        }
    }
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

/// Answers a call that is not simulated.
pub fn refuse(name: &str) -> i32 {
    print(&format!("{VIOLATION_PREFIX}{name} is not implemented by the simulator"));
    Code::NOT_SUPPORTED.0
}

/// Sets the simulator up as a stand-in for `libcuda`.
pub fn configure_from_environment() {
    let mut state = state::lock();
    state.config.as_library = true;
    state.reports.print = true;
    crate::call::TRACE.store(std::env::var_os("CUSCOPE_SIM_TRACE").is_some_and(|v| v == "1"), SeqCst);
}

/// The physical numbers of the devices that the shared library shows, in order.
pub(crate) fn visible_devices() -> Result<Vec<usize>, Code> {
    let installed = match std::env::var("CUSCOPE_SIM_DEVICES") {
        Err(_) => 2,
        Ok(text) => text.trim().parse().ok().filter(|&count| count <= 1024).ok_or_else(|| {
            print(&format!("cuscope-sim: CUSCOPE_SIM_DEVICES is {text:?}; set it to a number from 0 to 1024"));
            Code::INVALID_VALUE
        })?,
    };
    let Ok(list) = std::env::var("CUDA_VISIBLE_DEVICES") else {
        return Ok((0..installed).collect());
    };
    // As in the real driver, the list ends at its first entry that names no device.
    let by_uuid = |entry: &str| {
        let digits = entry.strip_prefix("GPU-")?.replace('-', "");
        let hex = |n| crate::api::device::uuid_of(n).map(|byte| format!("{byte:02x}")).concat();
        (0..installed).find(|&n| !digits.is_empty() && hex(n).starts_with(&digits))
    };
    let visible: Vec<usize> = (list.split(',').map(str::trim))
        .map_while(|entry| entry.parse().ok().filter(|&n| n < installed).or_else(|| by_uuid(entry)))
        .collect();
    let repeats = (1..visible.len()).any(|i| visible[..i].contains(&visible[i]));
    if repeats { Err(Code::INVALID_DEVICE) } else { Ok(visible) }
}
