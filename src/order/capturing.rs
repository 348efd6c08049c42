//! Whether this thread is in the closure of a capture.

use crate::error::{Error, Result};
use std::cell::Cell;

thread_local! {
    static IS_CAPTURING: Cell<bool> = const { Cell::new(false) };
}

#[inline(always)]
pub(crate) fn is_capturing() -> bool {
    IS_CAPTURING.get()
}

pub(crate) fn set_capturing(is_capturing: bool) {
    IS_CAPTURING.set(is_capturing);
}

/// For the calls that have no meaning in a graph, such as a wait for work that has not run.
#[inline]
pub(crate) fn refuse_in_capture() -> Result<()> {
    if is_capturing() { Err(Error::Capturing) } else { Ok(()) }
}
