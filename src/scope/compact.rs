//! Removes closed frames that are buried under open ones.
//!
//! In `loop { guard = next.enter()?; }` each new guard exists before the old one is dropped, so a
//! closed frame never comes to be on top, and both stacks would grow for ever. Once the closed frames
//! outnumber the open ones, we take frames off until the closed ones are gone, and put the open ones back:
//!
//! ```text
//!                       our frames                   the driver's stack
//! guard = A.enter()     A                            A
//! guard = B.enter()     A (closed), B                A, B
//! guard = C.enter()     A (closed), B (closed), C    A, B, C
//! pop C, B, A; push C   C                            C
//! ```
//!
//! The danger is another library's push. If it had pushed X between A and B, the driver would have
//! A, X, B, C, and the pop that is meant for A would take X. We cannot see that push. But our manual
//! asks other code to pop what it pushed before any guard from before that push is dropped. Here A's
//! guard was dropped while B was on the stack. X could not have been popped from under B, so there was
//! no X. Where no such drop rules a push out, the gap is doubtful, and the frames below it stay.
//!
//! A frame that a future has put back keeps its old id, so the test can misjudge the gap under it. That
//! does no harm: a future puts its frames back in one go, on top of a new frame of its own.

use super::frame::Frame;
use super::frames::Frames;
use super::stack::{Cleanup, Stack, with_stack};
use crate::driver::EnteredBy;

/// Compacts once the frames that it may be able to remove outnumber the open ones, which keeps the total cost linear.
pub(super) fn compact_if_due() {
    let mut cleanup = Cleanup::default();
    with_stack(|stack| {
        stack.survived_compaction = stack.survived_compaction.min(stack.closed);
        let (removable, open) = (stack.closed - stack.survived_compaction, stack.frames.len() - stack.closed);
        if removable <= open {
            return;
        }
        stack.compaction_floor = highest_doubtful_gap(&stack.frames);
        let lowest_closed = (stack.compaction_floor..stack.frames.len())
            .find(|&index| stack.frames.get(index).is_some_and(|frame| !frame.is_open()));
        if let Some(frames_to_keep) = lowest_closed {
            let lifted =
                stack.lift(&mut cleanup, |stack, top| stack.frames.len() > frames_to_keep && can_lift(stack, top));
            lifted.into_iter().rev().for_each(|frame| stack.put_back(&mut cleanup, frame));
        }
        stack.survived_compaction = stack.closed;
    });
}

/// The index of the highest frame that may have another library's push right under it.
fn highest_doubtful_gap(frames: &Frames) -> usize {
    let (mut latest_drop_below, mut highest) = (None, 0);
    for (index, frame) in frames.iter().enumerate() {
        let is_ruled_out = latest_drop_below.is_some_and(|dropped_at| dropped_at > frame.id);
        if !is_ruled_out {
            highest = index;
        }
        latest_drop_below = latest_drop_below.max(frame.closed_at);
    }
    highest
}

/// Whether the top frame can be lifted without losing something that another library put on the driver's stack.
pub(super) fn can_lift(stack: &Stack, top: &Frame) -> bool {
    let below = stack.frames.iter().nth_back(1);
    // A frame pushes only when a different context is current. So if the driver has its context twice in a
    // row, another library has pushed it again, unless the second copy belongs to the frame below.
    let second_copy_would_be_foreign =
        top.entered_by != EnteredBy::AlreadyCurrent && below.is_none_or(|below| *below.context != *top.context);
    let depth_to_look = if second_copy_would_be_foreign { 2 } else { 1 };
    match top.context.context_ref().copies_on_top(depth_to_look) {
        // Another library has made its own context current in this scope. The end of a scope undoes that,
        // so a closed frame can go. An open one must stay, as we could not put that context back.
        Ok(0) => !top.is_open(),
        Ok(1) => true,
        _ => false,
    }
}
