//! The locks that the rest of the crate uses, which know about forks.
//!
//! A forked child has only the thread that forked. A mutex that another thread held at that moment
//! stays locked for ever, so in such a child no lock may be taken.

// In the unit tests these come from `shuttle`, which tries the ways in which threads can interleave.
#[cfg(test)]
pub(crate) use shuttle::sync::{Condvar, Mutex, MutexGuard, RwLock, RwLockReadGuard, atomic};
#[cfg(not(test))]
pub(crate) use std::sync::{Condvar, Mutex, MutexGuard, RwLock, RwLockReadGuard, atomic};

use crate::error::{Error, Result};
pub(crate) use spin::mutex::SpinMutexGuard;

use spin::mutex::SpinMutex;
use std::panic::RefUnwindSafe;
use std::sync::PoisonError;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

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

/// Like [`Lock`], for data that is held only for moments, and never across a driver call or a wait.
///
/// It keeps no list of waiters to wake, so unlocking is a plain store, where a mutex needs an atomic exchange.
#[derive(Default)]
pub(crate) struct BriefLock<T>(SpinMutex<T>);

// No panic leaves our data half changed.
impl<T> RefUnwindSafe for BriefLock<T> {}

impl<T> BriefLock<T> {
    #[inline(always)]
    pub fn lock(&self) -> Result<SpinMutexGuard<'_, T>> {
        refuse_fork()?;
        Ok(self.0.try_lock().unwrap_or_else(|| self.wait()))
    }

    #[cold]
    fn wait(&self) -> SpinMutexGuard<'_, T> {
        const SPINS: usize = 50;
        loop {
            for _ in 0..SPINS {
                // Only reading leaves the cache line with the holder.
                if !self.0.is_locked()
                    && let Some(guard) = self.0.try_lock()
                {
                    return guard;
                }
                std::hint::spin_loop();
            }
            // The holder has probably lost its CPU. Unlike a yield, a sleep lets it run even if its priority is lower.
            std::thread::sleep(Duration::from_micros(100));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Some holders keep the lock for long enough that the others go to sleep.
    #[test]
    fn a_brief_lock_has_one_holder_at_a_time() {
        let count = BriefLock::<u32>::default();
        let add = || {
            for round in 0..1000 {
                let mut guard = count.lock().unwrap();
                let before = *guard;
                if round % 100 == 0 {
                    std::thread::sleep(Duration::from_micros(200));
                }
                *guard = before + 1;
            }
        };
        std::thread::scope(|scope| (0..20).for_each(|_| drop(scope.spawn(add))));
        assert_eq!(*count.lock().unwrap(), 20_000);
    }
}
