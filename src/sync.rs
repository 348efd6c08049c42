//! The lock that the rest of the crate uses, which knows about forks.
//!
//! A forked child has only the thread that forked. A mutex that another thread held at that moment
//! stays locked for ever, so in such a child no lock may be taken.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

static IS_FORKED: AtomicBool = AtomicBool::new(false);

/// This process was forked from one that had started the driver.
#[derive(Debug)]
pub(crate) struct Forked;

/// Called in the child of such a fork.
#[cfg(unix)]
pub(crate) fn note_fork() {
    IS_FORKED.store(true, Relaxed);
}

#[inline]
pub(crate) fn refuse_fork() -> Result<(), Forked> {
    if IS_FORKED.load(Relaxed) { Err(Forked) } else { Ok(()) }
}

/// A mutex that refuses to lock in a forked child. It ignores poison, since no panic leaves our data half changed.
#[derive(Default)]
pub(crate) struct Lock<T>(Mutex<T>);

impl<T> Lock<T> {
    pub const fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    #[inline]
    pub fn lock(&self) -> Result<MutexGuard<'_, T>, Forked> {
        refuse_fork()?;
        Ok(self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    #[inline]
    pub fn get_mut(&mut self) -> &mut T {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner)
    }
}
