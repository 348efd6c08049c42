//! Taking open frames off the stack and putting them back.
//!
//! A future does that between polls. Compaction does it to get at closed frames that lie beneath.

use super::{Entry, Frame, INLINE_FRAMES, Serial, Stack, with_stack};
use crate::driver::process;
use crate::error::{ContextId, Error, hook};
use crate::util::lock;
use smallvec::SmallVec;
use std::collections::BTreeSet;
use std::sync::Mutex;

/// What must wait until the stack is no longer borrowed, since it can run user code.
#[derive(Default)]
struct Aftermath {
    failures: Vec<(ContextId, Error)>,
    closed: SmallVec<[Frame; INLINE_FRAMES]>,
}

impl Drop for Aftermath {
    fn drop(&mut self) {
        self.failures.drain(..).for_each(|(context, error)| hook::report("scope", context, error));
    }
}

impl Stack {
    /// Leaves frames from the top while `wanted` says so. Returns the open ones, innermost first.
    fn lift(
        &mut self,
        after: &mut Aftermath,
        wanted: impl Fn(&Self, &Frame) -> bool,
    ) -> SmallVec<[Frame; INLINE_FRAMES]> {
        let mut open = SmallVec::new();
        while self.frames.last().is_some_and(|top| wanted(self, top)) {
            let Some(mut frame) = self.pop_if(|_| true) else { break };
            frame.context.make_independent();
            if let Err(error) = frame.context.owner().leave(frame.entry) {
                after.failures.push((frame.context.id(), error));
            }
            if frame.is_open() { open.push(frame) } else { after.closed.push(frame) }
        }
        open
    }

    /// The depth above which no foreign push can be outstanding.
    ///
    /// One could lie between any two frames, and look like ours. But a balanced push is popped
    /// before an older guard is dropped, so each drop clears the gaps that were above it then.
    fn clear_depth(&self) -> usize {
        let (mut last_drop, mut depth) = (None, 0);
        for (at, frame) in self.frames.iter().enumerate() {
            if last_drop < Some(frame.serial) {
                depth = at;
            }
            last_drop = last_drop.max(frame.closed_at);
        }
        depth
    }

    /// Whether the top frame, and not other code, put the top of the driver's stack there.
    fn can_lift(&self, top: &Frame) -> bool {
        let below = self.frames.iter().nth_back(1);
        // A frame pushes only over another context, so a second copy is a foreign push.
        let lies_alone = top.entry != Entry::Found && below.is_none_or(|below| *below.context != *top.context);
        match top.context.owner().times_on_top(if lies_alone { 2 } else { 1 }) {
            // Other code switched contexts. An open scope must stay, as we could not put that back.
            Ok(0) => !top.is_open(),
            Ok(1) => true,
            _ => false,
        }
    }

    fn put_back(&mut self, after: &mut Aftermath, mut frame: Frame) {
        frame.entry = frame.context.owner().reenter().unwrap_or_else(|error| {
            after.failures.push((frame.context.id(), error));
            Entry::Failed
        });
        self.frames.push(frame);
    }
}

/// Removes buried closed frames once they outnumber the open ones, which keeps the cost linear.
pub(super) fn compact_if_due() {
    let mut after = Aftermath::default();
    with_stack(|stack| {
        stack.stuck = stack.stuck.min(stack.closed);
        if stack.closed - stack.stuck <= stack.frames.len() - stack.closed {
            return;
        }
        stack.floor = stack.clear_depth();
        let lowest = (stack.floor..stack.frames.len()).find(|&at| !stack.frames[at].is_open()).unwrap_or(usize::MAX);
        let open = stack.lift(&mut after, |stack, top| stack.frames.len() > lowest && stack.can_lift(top));
        open.into_iter().rev().for_each(|frame| stack.put_back(&mut after, frame));
        stack.stuck = stack.closed;
    });
}

/// The suspended frames whose guards have not been dropped.
static WANTED: Mutex<BTreeSet<Serial>> = Mutex::new(BTreeSet::new());

/// Notes that a suspended frame is not to be resumed, and says whether it was until now.
fn withdraw(serial: Serial) -> bool {
    !process::is_forked() && lock(&WANTED).remove(&serial)
}

/// Ends the scope of a guard whose frame is suspended, or went with its future.
pub(super) fn cancel(serial: Serial) {
    withdraw(serial);
}

/// The scopes that a future holds open, innermost first, while it is not being polled.
#[derive(Default)]
pub(in crate::context) struct Suspended(Vec<Frame>);

impl Suspended {
    /// Leaves the scopes that were opened after `base` and are still open.
    pub fn suspend_above(&mut self, base: Serial) {
        let mut after = Aftermath::default();
        let open = with_stack(|stack| stack.lift(&mut after, |_, top| top.serial != base));
        if !open.is_empty() && !process::is_forked() {
            lock(&WANTED).extend(open.iter().map(|frame| frame.serial));
        }
        self.0.extend(open);
    }

    pub fn resume(&mut self) {
        let mut after = Aftermath::default();
        while let Some(frame) = self.0.pop() {
            if withdraw(frame.serial) {
                with_stack(|stack| stack.put_back(&mut after, frame));
            } else {
                after.closed.push(frame);
            }
        }
    }
}

impl Drop for Suspended {
    fn drop(&mut self) {
        self.0.iter().for_each(|frame| cancel(frame.serial));
    }
}
