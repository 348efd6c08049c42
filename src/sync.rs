//! The lock that the rest of the crate uses, which knows about forks.
//!
//! A forked child has only the thread that forked. A mutex that another thread held at that moment
//! stays locked for ever, so in such a child no lock may be taken.

// In the unit tests these come from `shuttle`, which tries the ways in which threads can interleave.
#[cfg(test)]
pub(crate) use shuttle::sync::{Condvar, Mutex, MutexGuard, RwLock, RwLockReadGuard, atomic};
#[cfg(not(test))]
pub(crate) use std::sync::{Condvar, Mutex, MutexGuard, RwLock, RwLockReadGuard, atomic};

use crate::error::{Error, Result};
use std::sync::PoisonError;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static IS_FORKED: AtomicBool = AtomicBool::new(false);

/// Called in the child of a fork, if the parent had started the driver.
#[cfg(unix)]
pub(crate) fn note_fork() {
    IS_FORKED.store(true, Relaxed);
}

#[inline]
pub(crate) fn refuse_fork() -> Result<()> {
    if IS_FORKED.load(Relaxed) { Err(Error::Forked) } else { Ok(()) }
}

/// A mutex that refuses to lock in a forked child. It ignores poison, since no panic leaves our data half changed.
#[derive(Default)]
pub(crate) struct Lock<T>(Mutex<T>);

impl<T> Lock<T> {
    pub const fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    #[inline(always)]
    pub fn lock(&self) -> Result<MutexGuard<'_, T>> {
        refuse_fork()?;
        Ok(self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    #[inline]
    pub fn get_mut(&mut self) -> &mut T {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` if another thread has it.
    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        refuse_fork().ok().and_then(|()| self.0.try_lock().ok())
    }
}
