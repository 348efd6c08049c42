//! Setting every element to one value, with no kernel and no host memory.
//!
//! The driver can repeat a word of 1, 2 or 4 bytes. Any other element is written once, word by word, and then
//! doubled by copies: 1 element, 2, 4, and so on.

use super::DeviceViewMut;
use crate::driver::DevicePtr;
use crate::error::Result;
use crate::order::{Access, LiveStream};
use crate::stream::{Operation, Stream};
use bytemuck::{Pod, pod_read_unaligned};

pub(super) fn fill<T: Pod>(DeviceViewMut(target): DeviceViewMut<'_, T>, value: T, on: &Stream) -> Result<()> {
    let (start, bytes) = (DevicePtr(target.extent.address), target.extent.bytes());
    on.submit(Operation::Copy, &[target.allocation.operand(Access::Write)], |stream| match bytes {
        0 => Ok(()),
        // SAFETY: the range is the view's, which tracks this use, and is a whole number of elements.
        _ => unsafe { repeat_element(stream, start, bytes, bytemuck::bytes_of(&value)) },
    })
}

/// # Safety
/// The stream may write `bytes` bytes at `start`, which is a multiple of the element's size and not zero.
unsafe fn repeat_element(stream: LiveStream<'_>, start: DevicePtr, bytes: usize, element: &[u8]) -> Result<()> {
    let fits = |width: &usize| element.len().is_multiple_of(*width) && start.0.is_multiple_of(*width as u64);
    let width = [4, 2].into_iter().find(fits).unwrap_or(1);
    let words: Vec<&[u8]> = element.chunks(width).collect();
    if words.iter().all(|word| *word == words[0]) {
        // SAFETY: the caller's promise; the width divides the start and the size.
        return unsafe { repeat_word(stream, start, words[0], bytes / width) };
    }
    let mut filled = 0;
    for equal_words in words.chunk_by(|a, b| a == b) {
        // SAFETY: these words are inside the first element, and aligned.
        unsafe { repeat_word(stream, start.offset(filled), equal_words[0], equal_words.len()) }?;
        filled += equal_words.len() * width;
    }
    while filled < bytes {
        let more = filled.min(bytes - filled);
        // SAFETY: both ranges are inside the caller's, and do not overlap.
        unsafe { stream.current().copy(start.offset(filled), start, more, stream.raw()) }?;
        filled += more;
    }
    Ok(())
}

/// # Safety
/// The word has 1, 2 or 4 bytes. The stream may write `count` of them at `start`, which is aligned for them.
unsafe fn repeat_word(stream: LiveStream<'_>, start: DevicePtr, word: &[u8], count: usize) -> Result<()> {
    let (current, stream) = (stream.current(), stream.raw());
    // SAFETY: the caller's promise.
    unsafe {
        match word.len() {
            4 => current.fill_32_bits(start, pod_read_unaligned(word), count, stream),
            2 => current.fill_16_bits(start, pod_read_unaligned(word), count, stream),
            _ => current.fill_bytes(start, word[0], count, stream),
        }
    }
}
