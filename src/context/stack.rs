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

/// The depth to which scopes take no heap.
const INLINE_FRAMES: usize = 8;
/// How many serials a thread takes at a time.
const SERIAL_BLOCK: u64 = 1 << 20;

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
    frames: SmallVec<[Frame; INLINE_FRAMES]>,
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
    /// The next serial of this thread's block, unless that is used up.
    #[inline(always)]
    fn serial_at_hand(&mut self) -> Option<Serial> {
        let serial = NonZeroU64::new(self.next_serial).filter(|serial| !serial.get().is_multiple_of(SERIAL_BLOCK))?;
        self.next_serial += 1;
        Some(Serial(serial))
    }

    fn new_serial(&mut self) -> Serial {
        static BLOCKS: AtomicU64 = AtomicU64::new(0);
        loop {
            match self.serial_at_hand() {
                Some(serial) => return serial,
                None => self.next_serial = BLOCKS.fetch_add(SERIAL_BLOCK, Relaxed) + 1,
            }
        }
    }

    /// The frame that goes on top next.
    #[inline(always)]
    fn next_frame(&self, context: &Context, entry: Entry, serial: Serial) -> Frame {
        let context = match self.frames.last().is_some_and(|below| *below.context == *context) {
            // SAFETY: the frame below stays until this one is removed or made independent.
            true => unsafe { Lease::leaning(context) },
            false => Lease::counted(context),
        };
        Frame { context, entry, serial, closed_at: None }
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
    // The usual case, in which the frame is written in place: `push` would build it and copy it.
    let usual = with_stack(|stack| {
        if stack.frames.spilled() || stack.frames.len() == INLINE_FRAMES {
            return None;
        }
        let depth = stack.frames.len();
        let serial = stack.serial_at_hand()?;
        let frame = stack.next_frame(context, entry, serial);
        // SAFETY: there is room for one more frame, and it is written before the length covers it.
        // Writing it does not move the frames to the heap, though the compiler cannot tell.
        unsafe {
            stack.frames.as_mut_ptr().add(depth).write(frame);
            std::hint::assert_unchecked(!stack.frames.spilled());
            stack.frames.set_len(depth + 1);
        }
        Some(serial)
    });
    usual.unwrap_or_else(|| open_any(context, entry))
}

#[cold]
fn open_any(context: &Context, entry: Entry) -> Serial {
    with_stack(|stack| {
        let serial = stack.new_serial();
        let frame = stack.next_frame(context, entry, serial);
        stack.frames.push(frame);
        serial
    })
}

/// Ends the scope of a guard.
#[inline(always)]
pub(super) fn close(serial: Serial) {
    // The usual case, in which only the fields that are needed are read from the frame.
    let top = with_stack(|stack| {
        if stack.frames.spilled() {
            return None;
        }
        let depth = stack.frames.len().checked_sub(1)?;
        if stack.frames[depth].serial != serial || stack.closed > 0 {
            return None;
        }
        // SAFETY: `depth` is one under the length, so it is in bounds.
        unsafe {
            stack.frames.set_len(depth);
            Some(stack.frames.as_ptr().add(depth))
        }
    });
    let Some(top) = top else { return close_any(serial) };
    // SAFETY: the frame left the stack without being dropped, and nothing has touched the stack since.
    let (context, entry) = unsafe { (std::ptr::read(&raw const (*top).context), (*top).entry) };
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
