//! The thread's stack of scopes.
//!
//! The driver has a stack of contexts for each thread, which says what *is* current. This one says what
//! *should* be. Each scope has a frame here, which remembers its context and what entering it did to
//! the driver's stack, so that its end can undo exactly that.
//!
//! The driver can only pop its top, but guards may be dropped in any order. So dropping a guard only
//! marks its frame as closed. A closed frame is popped, here and in the driver, when it comes to be on top:
//!
//! ```text
//!                      our frames        the driver's stack
//! let a = A.enter()    A                 A
//! let b = B.enter()    A, B              A, B
//! drop(a)              A (closed), B     A, B       B is still current
//! drop(b)              none              none       both are popped
//! ```
//!
//! Dropping a frame or reporting a failure can run user code, such as the drop hook, and that may open
//! scopes. So both happen only while the stack is not borrowed.

use super::frame::{Frame, FrameContext, FrameId};
use super::frames::Frames;
use crate::context::Context;
use crate::driver::EnteredBy;
use crate::error::{ContextId, Error, hook};
use crate::memory::HeldPlace;
use smallvec::SmallVec;
use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Frames that are off the stack, innermost first.
pub(super) type Lifted = SmallVec<[Frame; 8]>;

/// A thread takes this many frame ids at a time from the process's counter.
const IDS_IN_A_BATCH: u64 = 1 << 20;

pub(super) struct Stack {
    pub frames: Frames,
    /// How many of the frames are closed.
    pub closed: usize,
    /// How many closed frames the last compaction could not remove. They do not count towards the next one.
    pub survived_compaction: usize,
    /// The last compaction did not touch the frames below this index: another library may have pushed a context between them.
    pub compaction_floor: usize,
    /// The last id that was given out. At a multiple of `IDS_IN_A_BATCH` the thread needs a new batch.
    last_id: u64,
}

thread_local! {
    // It has no destructor, so scopes work in other thread-locals' destructors.
    static STACK: ManuallyDrop<RefCell<Stack>> = const {
        let stack = Stack { frames: Frames::new(), closed: 0, survived_compaction: 0, compaction_floor: 0, last_id: 0 };
        ManuallyDrop::new(RefCell::new(stack))
    };
}

#[inline(always)]
pub(super) fn with_stack<T>(work: impl FnOnce(&mut Stack) -> T) -> T {
    // The compiler does not inline `with` around a larger closure, which makes a scope a tenth slower.
    // SAFETY: the stack has no destructor, so it is valid for as long as this thread runs.
    let stack = unsafe { &*STACK.with(std::ptr::from_ref) };
    work(&mut stack.borrow_mut())
}

/// Failures and frames that are kept until the stack is no longer borrowed. Its drop reports and drops them.
#[derive(Default)]
pub(super) struct Cleanup {
    failures: Vec<(ContextId, Error)>,
    pub frames: Lifted,
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        self.failures.drain(..).for_each(|(context, error)| hook::report("scope", context, error));
    }
}

impl Stack {
    #[inline(always)]
    fn new_id(&mut self) -> FrameId {
        static NEXT_BATCH: AtomicU64 = AtomicU64::new(0);
        if self.last_id.is_multiple_of(IDS_IN_A_BATCH) {
            self.last_id = NEXT_BATCH.fetch_add(IDS_IN_A_BATCH, Relaxed);
        }
        let id = NonZeroU64::MIN.saturating_add(self.last_id);
        self.last_id = id.get();
        FrameId(id)
    }

    fn pop(&mut self) -> Option<Frame> {
        let frame = self.frames.pop()?;
        if !frame.is_open() {
            self.closed -= 1;
        }
        Some(frame)
    }

    /// The top frame is a closed one only while frames are being popped.
    #[cold]
    fn innermost_open(&self) -> Option<&Frame> {
        self.frames.iter().rfind(|frame| frame.is_open())
    }

    /// Marks a frame as closed, and says whether it is on the stack. Its place, which it needs no more, goes to `place`.
    fn mark_closed(&mut self, id: FrameId, place: &mut Option<HeldPlace>) -> bool {
        let Some(index) = self.frames.find(id) else { return false };
        let now = self.new_id();
        if let Some(frame) = self.frames.get_mut(index) {
            frame.closed_at = Some(now);
            *place = frame.place.take();
        }
        self.closed += 1;
        // This drop may let the next compaction go deeper (see `compact.rs`), so all closed frames count again.
        if index < self.compaction_floor {
            self.survived_compaction = 0;
        }
        true
    }

    /// Takes frames off the top, and undoes their entries in the driver, for as long as `should_lift` says
    /// so of the top one. Returns the open frames, innermost first. The closed ones are gone for good.
    pub fn lift(&mut self, cleanup: &mut Cleanup, should_lift: impl Fn(&Self, &Frame) -> bool) -> Lifted {
        let mut open = Lifted::new();
        while self.frames.last().is_some_and(|top| should_lift(self, top)) {
            let Some(mut frame) = self.pop() else { break };
            frame.context.make_owned();
            if let Err(error) = frame.context.context_ref().leave(frame.entered_by) {
                cleanup.failures.push((frame.context.id(), error));
            }
            if frame.is_open() { open.push(frame) } else { cleanup.frames.push(frame) }
        }
        open
    }

    /// Enters the context of a frame that was lifted, and puts the frame on top. If that fails, the
    /// frame still goes there, and its end will have nothing to undo.
    pub fn put_back(&mut self, cleanup: &mut Cleanup, mut frame: Frame) {
        frame.entered_by = frame.context.context_ref().reenter().unwrap_or_else(|error| {
            cleanup.failures.push((frame.context.id(), error));
            EnteredBy::Failed
        });
        self.frames.push(|| frame);
    }
}

/// Adds a frame for a context that has just been entered.
#[inline(always)]
pub(super) fn open(context: &Context, entered_by: EnteredBy) -> FrameId {
    with_stack(|stack| {
        let id = stack.new_id();
        let repeats_context = stack.frames.last().is_some_and(|below| *below.context == *context);
        stack.frames.push(|| {
            let context = if repeats_context {
                // SAFETY: the frame below stays for as long as this one does. Once this one is off the stack,
                // it is made owned before any user code can run.
                unsafe { FrameContext::borrowed(context) }
            } else {
                FrameContext::owned(context)
            };
            Frame { context, entered_by, place: None, id, closed_at: None }
        });
        id
    })
}

/// Gives a place to the frame that has just been opened.
pub(super) fn set_innermost_place(place: HeldPlace) {
    with_stack(|stack| stack.frames.get_mut(stack.frames.len() - 1).map(|frame| frame.place = Some(place)));
}

/// The quick way to end the usual scope: the innermost, with no place, of a shallow stack that has no closed frame.
/// For any other scope it does nothing, and says `false`.
#[inline(always)]
pub(super) fn close_innermost(id: FrameId) -> bool {
    let top = with_stack(|stack| {
        let frame = if stack.closed == 0 { stack.frames.pop_from_slot(id)? } else { return None };
        // It is `None`. Saying so spares the code that would drop it.
        std::mem::forget(frame.place);
        Some((frame.context, frame.entered_by))
    });
    let Some((context, entered_by)) = top else { return false };
    undo_entry(context, entered_by);
    true
}

/// Ends any scope, and says whether its frame was on the stack, and not in a suspended future.
/// The caller then compacts the stack if that is due.
pub(super) fn close(id: FrameId) -> bool {
    let mut place = None;
    let is_on_the_stack = with_stack(|stack| stack.mark_closed(id, &mut place));
    while let Some(frame) = with_stack(|stack| if stack.frames.last()?.is_open() { None } else { stack.pop() }) {
        undo_entry(frame.context, frame.entered_by);
    }
    is_on_the_stack
}

/// Restores the driver's stack for a frame that has been popped.
#[inline(always)]
fn undo_entry(context: FrameContext, entered_by: EnteredBy) {
    #[inline(never)]
    fn in_full(mut context: FrameContext, entered_by: EnteredBy) {
        // The hook could drop the guard whose reference this borrows.
        context.make_owned();
        if let Err(error) = context.context_ref().leave(entered_by) {
            hook::report("scope", context.id(), error);
        }
    }
    if !context.context_ref().leave_in_one_call(entered_by) {
        in_full(context, entered_by);
    }
}

/// Looks at the innermost open frame. `look` must run no user code.
#[inline]
pub(super) fn innermost<T>(look: impl FnOnce(&Frame) -> T) -> Option<T> {
    with_stack(|stack| stack.frames.last().filter(|top| top.is_open()).or_else(|| stack.innermost_open()).map(look))
}

/// The contexts of this thread's open scopes, outermost first.
#[cfg(feature = "sim")]
pub(crate) fn open_scopes() -> Vec<ContextId> {
    with_stack(|stack| stack.frames.iter().filter(|frame| frame.is_open()).map(|frame| frame.context.id()).collect())
}
