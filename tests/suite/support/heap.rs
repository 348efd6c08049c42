//! The tests' allocator, which counts, and can be made to run out.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

static LIVE: AtomicUsize = AtomicUsize::new(0);
static REFUSED_SIZE: AtomicUsize = AtomicUsize::new(usize::MAX);
static LIMIT: AtomicUsize = AtomicUsize::new(usize::MAX);

thread_local! {
    /// This thread's allocations and its balance of bytes, outside the simulator.
    static OWN: Cell<(usize, isize)> = const { Cell::new((0, 0)) };
}

fn note(allocations: usize, bytes: isize) {
    LIVE.fetch_add(bytes as usize, Relaxed);
    if !cuscope_sim::in_driver_call() {
        OWN.set((OWN.get().0 + allocations, OWN.get().1.wrapping_add(bytes)));
    }
}

// SAFETY: every call fails, or is passed on to `System` unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() >= REFUSED_SIZE.load(Relaxed) && live_bytes() + layout.size() > LIMIT.load(Relaxed) {
            return std::ptr::null_mut();
        }
        note(1, layout.size() as isize);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        note(0, -(layout.size() as isize));
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(start, layout) }
    }
}

/// The bytes that the whole process has allocated, the simulator included.
pub fn live_bytes() -> usize {
    LIVE.load(Relaxed)
}

/// How many allocations this thread makes in `work`, and how many bytes it keeps.
pub fn measure(work: impl FnOnce()) -> (usize, isize) {
    let before = OWN.get();
    work();
    (OWN.get().0 - before.0, OWN.get().1 - before.1)
}

/// Makes allocations of `size` bytes or more fail if they would take the heap past `limit`.
pub fn refuse_allocations_of(size: usize, limit: usize) {
    LIMIT.store(limit, Relaxed);
    REFUSED_SIZE.store(size, Relaxed);
}
