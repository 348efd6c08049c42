//! A PyTorch extension in C calling convention. `pytorch.py` drives it through `ctypes`.

use cuscope::{Context, DeviceBuffer, Function, LaunchConfig, Module, Result, Stream, args};
use std::ffi::c_void;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

static ADD: OnceLock<Function> = OnceLock::new();
static KEPT: Mutex<Vec<DeviceBuffer<u32>>> = Mutex::new(Vec::new());

fn status(work: impl FnOnce() -> Result<()>) -> i32 {
    work().inspect_err(|error| eprintln!("{error}")).is_err().into()
}

/// # Safety
/// `stream` must be one of PyTorch's, which it never destroys, and PyTorch's context must be current.
unsafe fn borrow(stream: *mut c_void) -> Result<Stream> {
    // SAFETY: the caller's promise. PyTorch uses the primary context.
    unsafe { Stream::borrow_raw(stream, &Context::borrow_current()?) }
}

/// Adds `amount` to each element of an `int32` tensor, in order with the work on `stream`.
///
/// # Safety
/// As for `borrow`, and `data` must be a contiguous tensor of `len` elements that is used on `stream`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn add_to_tensor(stream: *mut c_void, data: u64, len: u32, amount: u32) -> i32 {
    status(|| {
        // SAFETY: the caller's promise.
        let theirs = unsafe { borrow(stream) }?;
        // SAFETY: the caller's promise; Python does not run before this function returns.
        let mut tensor = unsafe { DeviceBuffer::<u32>::borrow_raw(data, len as usize, &theirs) }?;
        let _scope = theirs.context().enter()?;
        let add = match ADD.get() {
            Some(add) => add,
            None => {
                let loaded = Module::load(include_str!("../../tests/fixtures/kernels.ptx"))?.function("add")?;
                ADD.get_or_init(|| loaded)
            }
        };
        // The work runs on a stream of ours. Dropping `tensor` makes PyTorch's stream wait for it.
        let mut before = DeviceBuffer::zeroed_in(tensor.len(), &Stream::new()?)?;
        before.copy_from(&tensor)?;
        // SAFETY: the kernel reads `len` elements of the first buffer, and writes as many of the second.
        unsafe {
            add.launch(before.stream(), LaunchConfig::for_elements(len), args![&before, &mut tensor, len, amount])
        }
    })
}

/// Keeps a buffer that is allocated on `stream`.
///
/// # Safety
/// As for `borrow`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keep_buffer(stream: *mut c_void) -> i32 {
    status(|| {
        // SAFETY: the caller's promise.
        DeviceBuffer::zeroed_in(1 << 20, &unsafe { borrow(stream) }?).map(|buffer| KEPT.lock().unwrap().push(buffer))
    })
}

/// Drops the buffer that was kept last. Answers 1 if there was none.
#[unsafe(no_mangle)]
pub extern "C" fn drop_buffer() -> i32 {
    KEPT.lock().unwrap().pop().is_none().into()
}

/// Answers 1 if a release is still waiting after `milliseconds`.
#[unsafe(no_mangle)]
pub extern "C" fn releases_are_waiting(milliseconds: u32) -> i32 {
    (!cuscope::finish_releases(Duration::from_millis(milliseconds.into()))).into()
}

/// Compiles the examples in the manual's page on other libraries.
#[cfg(doctest)]
#[doc = include_str!("../../docs/interop.md")]
struct Manual;
