//! The thread's stack of scopes, which says what *should* be current.

mod suspend;

use super::Context;
use super::owner::Entry;
use crate::lease::Lease;
use smallvec::SmallVec;
use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
pub(super) use suspend::Suspended;

/// Names a frame, uniquely in the process. A thread's serials rise with time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Serial(NonZeroU64);

struct Frame {
    /// It may lean on the frame below, which outlives it.
    context: Lease<Context>,
    entry: Entry,
    serial: Serial,
    /// When its guard was dropped, if that was under an open frame.
    closed_at: Option<Serial>,
}

impl Frame {
    #[inline(always)]
    fn is_open(&self) -> bool {
        self.closed_at.is_none()
    }
}

struct Stack {
    frames: SmallVec<[Frame; 8]>,
    /// How many frames are closed but still under an open one.
    closed: usize,
    /// How many of those the last compaction could not reach.
    stuck: usize,
    /// The depth under which it could not rule out a foreign push.
    floor: usize,
    next_serial: u64,
}

thread_local! {
    // It has no destructor, so scopes work in other thread-locals' destructors.
    static STACK: ManuallyDrop<RefCell<Stack>> = const {
        ManuallyDrop::new(RefCell::new(Stack { frames: SmallVec::new_const(), closed: 0, stuck: 0, floor: 0, next_serial: 0 }))
    };
}

#[inline(always)]
fn with_stack<T>(work: impl FnOnce(&mut Stack) -> T) -> T {
    // Taking only the address inside `with` lets the compiler inline the rest.
    // SAFETY: it has no destructor, so it is valid for as long as this thread runs.
    work(&mut unsafe { &*STACK.with(std::ptr::from_ref) }.borrow_mut())
}

impl Stack {
    #[inline(always)]
    fn new_serial(&mut self) -> Serial {
        const BLOCK: u64 = 1 << 20;
        static BLOCKS: AtomicU64 = AtomicU64::new(0);
        if self.next_serial.is_multiple_of(BLOCK) {
            self.next_serial = BLOCKS.fetch_add(BLOCK, Relaxed);
        }
        self.next_serial += 1;
        Serial(NonZeroU64::MIN.saturating_add(self.next_serial))
    }

    #[cold]
    fn grow(&mut self) {
        self.frames.reserve(1);
    }

    fn pop_if(&mut self, wanted: impl FnOnce(&Frame) -> bool) -> Option<Frame> {
        self.frames.last().filter(|&top| wanted(top))?;
        let frame = self.frames.pop()?;
        self.closed -= usize::from(!frame.is_open());
        if self.frames.is_empty() && self.frames.spilled() {
            self.frames = SmallVec::new();
        }
        Some(frame)
    }

    fn position(&self, serial: Serial) -> Option<usize> {
        // Frames are in order unless a future has resumed older ones.
        let top = self.frames.len().checked_sub(1).filter(|&top| self.frames[top].serial == serial);
        let sorted = || self.frames.binary_search_by_key(&serial, |frame| frame.serial).ok();
        top.or_else(sorted).or_else(|| self.frames.iter().rposition(|frame| frame.serial == serial))
    }
}

/// Adds a frame for a context that has just been entered.
#[inline(always)]
pub(super) fn open(context: &Context, entry: Entry) -> Serial {
    with_stack(|stack| {
        let context = match stack.frames.last().is_some_and(|below| *below.context == *context) {
            // SAFETY: the frame below stays until this one is removed or made independent.
            true => unsafe { Lease::leaning(context) },
            false => Lease::counted(context),
        };
        let serial = stack.new_serial();
        let depth = stack.frames.len();
        if depth == stack.frames.capacity() {
            stack.grow();
        }
        // `push` builds the frame elsewhere and copies it, which takes as long as a driver call.
        // SAFETY: there is room for one more frame, and it is written before the length covers it.
        unsafe {
            stack.frames.as_mut_ptr().add(depth).write(Frame { context, entry, serial, closed_at: None });
            stack.frames.set_len(depth + 1);
        }
        serial
    })
}

/// Ends the scope of a guard.
#[inline(always)]
pub(super) fn close(serial: Serial) {
    // The usual case, in which only the fields that are needed are read from the frame.
    let top = with_stack(|stack| {
        let is_usual = stack.closed == 0 && !stack.frames.spilled();
        let top = stack.frames.last().filter(|top| is_usual && top.serial == serial)?;
        // SAFETY: the frame leaves the stack without being dropped, so its reference moves here.
        unsafe {
            let parts = (std::ptr::read(&top.context), top.entry);
            stack.frames.set_len(stack.frames.len() - 1);
            Some(parts)
        }
    });
    let Some((context, entry)) = top else { return close_any(serial) };
    context.owner().leave_or_report(entry);
}

#[cold]
fn close_any(serial: Serial) {
    let found = with_stack(|stack| {
        let at = stack.position(serial)?;
        stack.frames[at].closed_at = Some(stack.new_serial());
        stack.closed += 1;
        stack.stuck = if at < stack.floor { 0 } else { stack.stuck };
        Some(())
    });
    if found.is_none() {
        return suspend::cancel(serial);
    }
    while let Some(frame) = with_stack(|stack| stack.pop_if(|top| !top.is_open())) {
        frame.context.owner().leave_or_report(frame.entry);
    }
    suspend::compact_if_due();
}

pub(super) fn innermost() -> Option<Context> {
    with_stack(|stack| stack.frames.iter().rfind(|frame| frame.is_open()).map(|frame| Context::clone(&frame.context)))
}

/// The contexts of this thread's open scopes, outermost first.
#[cfg(feature = "sim")]
pub(crate) fn open_scopes() -> Vec<crate::ContextId> {
    with_stack(|stack| stack.frames.iter().filter(|frame| frame.is_open()).map(|frame| frame.context.id()).collect())
}
