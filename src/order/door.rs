//! Keeps other threads off a stream while one thread captures it.
//!
//! Work that another thread queued there would become part of the graph, and a wait would ruin the capture. So every
//! call on the stream goes through its door. The capturing thread shuts that, and waits until those inside have left.

use crate::driver::refuse_ending;
use crate::error::{Error, Result};
use crate::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

const SHUT: usize = 1 << (usize::BITS - 1);

/// The number of calls inside, plus `SHUT`.
#[derive(Default)]
pub(super) struct Door(AtomicUsize);

/// While this lives, no capture of ours begins on the stream.
pub(crate) struct Admission<'a>(&'a Door);

impl Drop for Admission<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, SeqCst);
    }
}

impl Door {
    /// It never blocks: the closure of a capture may be waiting for this very thread.
    #[inline]
    pub fn admit(&self) -> Result<Admission<'_>> {
        let (before, admission) = (self.0.fetch_add(1, SeqCst), Admission(self));
        if before & SHUT == 0 { Ok(admission) } else { Err(Error::Capturing) }
    }

    /// Returns once no call is inside. It fails if another capture has shut the door.
    pub fn shut(&self) -> Result<()> {
        if self.0.fetch_or(SHUT, SeqCst) & SHUT != 0 {
            return Err(Error::Capturing);
        }
        while self.0.load(SeqCst) != SHUT {
            refuse_ending()?;
            pause();
        }
        Ok(())
    }

    pub fn open(&self) {
        self.0.fetch_and(!SHUT, SeqCst);
    }
}

/// The time between two looks at something that another thread or the device has to do.
pub(super) fn pause() {
    std::thread::sleep(Duration::from_micros(50));
}
