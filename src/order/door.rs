//! Keeps other threads off a stream while one thread captures it.
//!
//! Work that another thread queued there would become part of the graph, and a wait would ruin the capture. So every
//! call on the stream goes through its door. The capturing thread shuts that, and waits until those inside have left.
//! A context has a door too, for the wait for all its streams.

use crate::driver::refuse_ending;
use crate::error::{Error, Result};
use crate::sync::atomic::{AtomicU64, Ordering::SeqCst};
use smallvec::SmallVec;
use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::time::Duration;

const ONE_CAPTURE: u64 = 1 << 32;

/// The low half counts the calls inside, and the high half the captures that have shut it.
#[derive(Default)]
pub(super) struct Door(AtomicU64);

/// While this lives, no capture of ours begins on the stream.
pub(crate) struct Admission<'a>(&'a Door);

/// An admission during which the user's code runs. That thread's calls get through the door even once it is shut.
pub(crate) struct Stay<'a> {
    _admission: Admission<'a>,
}

thread_local! {
    /// The addresses of the doors behind which this thread stays. It has no destructor, so it works in those of others.
    static STAYS: ManuallyDrop<RefCell<SmallVec<[usize; 8]>>> =
        const { ManuallyDrop::new(RefCell::new(SmallVec::new_const())) };
}

/// Whether this thread has a [`Stay`], which a capture that it began might wait for.
pub(crate) fn is_staying() -> bool {
    STAYS.with(|stays| !stays.borrow().is_empty())
}

impl Drop for Admission<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, SeqCst);
    }
}

impl<'a> Admission<'a> {
    /// Stays must end on their own thread, the latest first.
    pub fn stay(self) -> Stay<'a> {
        STAYS.with(|stays| stays.borrow_mut().push(self.0.address()));
        Stay { _admission: self }
    }
}

impl Drop for Stay<'_> {
    fn drop(&mut self) {
        STAYS.with(|stays| stays.borrow_mut().pop());
    }
}

impl Door {
    fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    /// It never blocks: the closure of a capture may be waiting for this very thread.
    #[inline]
    pub fn admit(&self) -> Result<Admission<'_>> {
        let (before, admission) = (self.0.fetch_add(1, SeqCst), Admission(self));
        if before < ONE_CAPTURE || self.is_this_thread_staying() { Ok(admission) } else { Err(Error::Capturing) }
    }

    #[cold]
    fn is_this_thread_staying(&self) -> bool {
        STAYS.with(|stays| stays.borrow().contains(&self.address()))
    }

    /// Returns once no call is inside. It fails if another capture has shut the door.
    pub fn shut_alone(&self) -> Result<()> {
        let if_open = |state: u64| (state < ONE_CAPTURE).then_some(state + ONE_CAPTURE);
        self.0.fetch_update(SeqCst, SeqCst, if_open).map_err(|_| Error::Capturing)?;
        self.wait_until_empty()
    }

    /// Like [`Self::shut_alone`], but other captures may have shut it too.
    pub fn shut(&self) -> Result<()> {
        self.0.fetch_add(ONE_CAPTURE, SeqCst);
        self.wait_until_empty()
    }

    fn wait_until_empty(&self) -> Result<()> {
        while !self.0.load(SeqCst).is_multiple_of(ONE_CAPTURE) {
            refuse_ending().inspect_err(|_| self.open())?;
            pause();
        }
        Ok(())
    }

    /// Undoes one shutting.
    pub fn open(&self) {
        self.0.fetch_sub(ONE_CAPTURE, SeqCst);
    }
}

/// The time between two looks at something that another thread or the device has to do.
pub(super) fn pause() {
    std::thread::sleep(Duration::from_micros(50));
}
