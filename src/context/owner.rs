//! Making a context current in the driver, and undoing that.

use crate::driver::{CaptureMode, Driver, RawContext, driver, held_driver, running};
use crate::error::{Code, ContextId, Error, Result, hook};

/// A context's handle and identity. The handle may be reset, but is not destroyed while this exists.
pub(crate) struct Owner {
    raw: RawContext,
    pub id: ContextId,
}

/// How a context became current, and so how to leave it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Entry {
    /// It was current already.
    Found,
    Pushed,
    PushedOnEmpty,
    /// It could not be entered again after a suspension, so there is nothing to undo.
    Failed,
}

impl Owner {
    /// # Safety
    /// `raw` must not be destroyed while the `Owner` can be used.
    pub(super) unsafe fn new(raw: RawContext, id: ContextId) -> Self {
        Self { raw, id }
    }

    #[inline(always)]
    pub fn raw(&self) -> RawContext {
        self.raw
    }

    /// Checks that the handle still names our context, and not one that was started after a reset.
    #[inline(always)]
    pub fn verify(&self, driver: &Driver) -> Result<()> {
        // SAFETY: the handle is not destroyed, by this type's invariant.
        let number = unsafe { driver.context_number(self.raw) }?;
        if number == self.id.number { Ok(()) } else { Err(Error::ContextLost) }
    }

    #[inline(always)]
    pub(super) fn enter(&self, driver: &Driver) -> Result<Entry> {
        // This goes first, since its answer is what tells a host callback from other places.
        let current = driver.current_context()?;
        self.verify(driver)?;
        if current == self.raw { Ok(Entry::Found) } else { self.push(driver, current) }
    }

    #[inline(always)]
    fn push(&self, driver: &Driver, current: RawContext) -> Result<Entry> {
        // SAFETY: the handle is not destroyed, by this type's invariant.
        unsafe { driver.push_context(self.raw) }?;
        Ok(if current.is_null() { Entry::PushedOnEmpty } else { Entry::Pushed })
    }

    /// Enters a scope again that was open before. It does so even if the context was reset meanwhile,
    /// as the scope would have stayed open then.
    pub(super) fn reenter(&self) -> Result<Entry> {
        let driver = driver()?;
        twice(|| self.push(driver, driver.current_context()?))
    }

    /// Leaves a scope in which other code may have switched contexts.
    pub(super) fn leave(&self, entry: Entry) -> Result<()> {
        let driver = driver()?;
        match entry {
            Entry::Found => twice(|| match driver.current_context()? == self.raw {
                true => Ok(()),
                // SAFETY: the handle is not destroyed, by this type's invariant.
                false => unsafe { driver.set_context(self.raw) },
            }),
            Entry::Pushed => pop(driver),
            Entry::PushedOnEmpty => loop {
                pop(driver)?;
                if twice(|| driver.current_context())?.is_null() {
                    return Ok(());
                }
            },
            Entry::Failed => Ok(()),
        }
    }

    /// It can run the drop hook, so our stack must not be borrowed.
    #[inline(always)]
    pub(super) fn leave_or_report(&self, entry: Entry) {
        // Mostly one call does it. Whatever else there is to do stays out of the caller's code.
        let has_left = running().is_some_and(|driver| match entry {
            Entry::Found => driver.current_context().is_ok_and(|current| current == self.raw),
            Entry::Pushed => driver.pop_context().is_ok(),
            Entry::PushedOnEmpty | Entry::Failed => false,
        });
        if !has_left {
            self.leave_the_long_way(entry);
        }
    }

    #[inline(never)]
    fn leave_the_long_way(&self, entry: Entry) {
        self.report_scope(self.leave(entry));
    }

    /// How many times this context lies on top of the driver's stack, counted up to `most`.
    pub(super) fn times_on_top(&self, most: usize) -> Result<usize> {
        let driver = driver()?;
        if driver.current_context()? != self.raw {
            return Ok(0);
        }
        if most == 1 {
            return Ok(1);
        }
        pop(driver)?;
        let below = self.times_on_top(most - 1);
        // SAFETY: the handle is not destroyed, by this type's invariant.
        twice(|| unsafe { driver.push_context(self.raw) })?;
        Ok(1 + below?)
    }

    /// Runs our own code in the context, in relaxed capture mode, without a frame on our stack.
    #[inline(always)]
    pub fn run<T>(&self, work: impl FnOnce(&'static Driver) -> Result<T>) -> Result<T> {
        self.visit(|driver| self.relaxed(driver, || work(driver))?)
    }

    /// Like [`Self::run`], in whatever capture mode the thread has.
    #[inline(always)]
    pub fn visit<T>(&self, work: impl FnOnce(&'static Driver) -> Result<T>) -> Result<T> {
        let (driver, _hold) = held_driver()?;
        let _leave = scopeguard::guard(self.enter(driver)?, |entry| {
            if entry != Entry::Found {
                self.report_scope(pop(driver));
            }
        });
        work(driver)
    }

    /// Runs `work` in relaxed capture mode, in which it cannot ruin other code's graph capture.
    #[inline(always)]
    pub fn relaxed<T>(&self, driver: &Driver, work: impl FnOnce() -> T) -> Result<T> {
        let _restore = scopeguard::guard(driver.set_capture_mode(CaptureMode::RELAXED)?, |mode| {
            self.report_scope(twice(|| driver.set_capture_mode(mode)).map(drop));
        });
        Ok(work())
    }

    #[inline(always)]
    fn report_scope(&self, left: Result<()>) {
        if let Err(error) = left {
            hook::report("scope", self.id, error);
        }
    }
}

/// Pops the driver's stack, which other code or the end of the thread may have emptied.
#[inline(always)]
pub(super) fn pop(driver: &Driver) -> Result<()> {
    twice(|| match driver.pop_context() {
        Err(error) if !error.is(Code::INVALID_CONTEXT) => Err(error),
        _ => Ok(()),
    })
}

/// Gives a step that restores the thread a second try: every later call there depends on it.
#[inline(always)]
fn twice<T>(step: impl Fn() -> Result<T>) -> Result<T> {
    #[cold]
    fn again<T>(step: impl Fn() -> Result<T>, _first: Error) -> Result<T> {
        step()
    }
    step().or_else(|first| again(step, first))
}
