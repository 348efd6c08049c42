//! The list that holds a thread's frames.
//!
//! A `SmallVec` would do, but it copies each frame into place and out again, which adds about 20 ns to
//! a scope. Here the compiler reads and writes the slots' fields directly.

use super::frame::{Frame, FrameId};

/// Scopes take no heap to this depth.
const SLOTS: usize = 8;

/// Outermost first.
pub(super) struct Frames {
    /// Filled from the start. The rest are `None`.
    slots: [Option<Frame>; SLOTS],
    /// The frames above those in the slots.
    overflow: Vec<Frame>,
    len: usize,
}

impl Frames {
    pub const fn new() -> Self {
        Self { slots: [const { None }; SLOTS], overflow: Vec::new(), len: 0 }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<&Frame> {
        match self.slots.get(index) {
            Some(slot) => slot.as_ref(),
            None => self.overflow.get(index - SLOTS),
        }
    }

    pub fn get_mut(&mut self, index: usize) -> Option<&mut Frame> {
        match self.slots.get_mut(index) {
            Some(slot) => slot.as_mut(),
            None => self.overflow.get_mut(index - SLOTS),
        }
    }

    #[inline(always)]
    pub fn last(&self) -> Option<&Frame> {
        self.get(self.len.checked_sub(1)?)
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Frame> {
        self.slots.iter().flatten().chain(&self.overflow)
    }

    /// The index of a frame.
    pub fn find(&self, id: FrameId) -> Option<usize> {
        // Frames are sorted by id, unless a future has put older ones back on top.
        let sorted = self.overflow.binary_search_by_key(&id, |frame| frame.id).ok().map(|index| SLOTS + index);
        let is_wanted = |&index: &usize| self.get(index).is_some_and(|frame| frame.id == id);
        sorted.or_else(|| (0..SLOTS).chain((SLOTS..self.len).rev()).find(is_wanted))
    }

    /// It takes a function, so that the frame can be made right in its slot.
    #[inline(always)]
    pub fn push(&mut self, make: impl FnOnce() -> Frame) {
        match self.slots.get_mut(self.len) {
            Some(slot) => _ = slot.get_or_insert_with(make),
            None => self.push_to_overflow(make()),
        }
        self.len += 1;
    }

    #[cold]
    fn push_to_overflow(&mut self, frame: Frame) {
        self.overflow.push(frame);
    }

    /// Takes the top frame if it is in a slot, has this id and has no place.
    #[inline(always)]
    pub fn pop_from_slot(&mut self, id: FrameId) -> Option<Frame> {
        let frame =
            self.slots.get_mut(self.len.wrapping_sub(1))?.take_if(|frame| frame.id == id && frame.place.is_none())?;
        self.len -= 1;
        Some(frame)
    }

    pub fn pop(&mut self) -> Option<Frame> {
        self.len = self.len.checked_sub(1)?;
        let frame = self.slots.get_mut(self.len).map_or_else(|| self.overflow.pop(), Option::take);
        // The thread's stack has no destructor, so it must give its heap back before the thread ends.
        if self.overflow.is_empty() {
            self.overflow = Vec::new();
        }
        frame
    }
}
