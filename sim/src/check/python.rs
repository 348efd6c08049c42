//! Where a Python script is, for a report about a call that it has made.

/// This thread's Python frames, innermost first, each as "function (file:line)". There are none outside Python.
#[cfg(target_os = "linux")]
pub(super) fn frames() -> Vec<String> {
    let describe = |line: &str| {
        let (file, rest) = line.trim().strip_prefix("File \"")?.rsplit_once("\", line ")?;
        let (number, function) = rest.split_once(" in ")?;
        Some(format!("{function} ({file}:{number})"))
    };
    traceback().unwrap_or_default().lines().filter_map(describe).collect()
}

#[cfg(not(target_os = "linux"))]
pub(super) fn frames() -> Vec<String> {
    Vec::new()
}

/// It uses the function behind Python's `faulthandler`, which needs no interpreter lock. The caller has often let
/// that lock go, and waiting for it under the model's could deadlock.
#[cfg(target_os = "linux")]
fn traceback() -> Option<String> {
    use std::ffi::{CStr, c_void};
    use std::io::{Read, Seek};
    use std::mem::transmute;
    use std::os::fd::{AsRawFd, FromRawFd};
    // SAFETY: the name ends in a NUL.
    let find = |name: &CStr| Some(unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) }).filter(|f| !f.is_null());
    let (this_thread, dump) = (find(c"PyGILState_GetThisThreadState")?, find(c"_Py_DumpTraceback")?);
    // SAFETY: that is the function's signature, and it may be called at any time. It gives null for another's thread.
    let thread = unsafe { transmute::<*mut c_void, unsafe extern "C" fn() -> *mut c_void>(this_thread)() };
    if thread.is_null() {
        return None;
    }
    // SAFETY: the name ends in a NUL.
    let descriptor = unsafe { libc::memfd_create(c"traceback".as_ptr(), libc::MFD_CLOEXEC) };
    // SAFETY: the descriptor is new, and nothing else has it.
    let mut file = (descriptor >= 0).then(|| unsafe { std::fs::File::from_raw_fd(descriptor) })?;
    // SAFETY: that is the function's signature. It reads this thread's frames, which stay while it is in the driver.
    unsafe { transmute::<*mut c_void, unsafe extern "C" fn(i32, *mut c_void)>(dump)(file.as_raw_fd(), thread) };
    let mut text = String::new();
    file.rewind().and_then(|()| file.read_to_string(&mut text)).ok()?;
    Some(text)
}
