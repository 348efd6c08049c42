//! The tests' allocator, which counts.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

static LIVE: AtomicUsize = AtomicUsize::new(0);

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

// SAFETY: every call is passed on to `System` unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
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
