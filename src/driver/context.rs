//! Making a context current in the driver, the token that proves it, and undoing it.

use super::handles::{CaptureMode, RawContext};
use super::start::{driver, held_driver, running};
use super::table::Driver;
use crate::error::{Code, ContextId, Error, Result, hook};
use std::marker::PhantomData;
use std::ops::Deref;

/// A context's handle and identity. The handle may be reset, but is not destroyed while this exists.
pub(crate) struct ContextRef {
    raw: RawContext,
    pub id: ContextId,
}

/// Proof that a context is current on this thread, that it has not been reset, and that the driver will
/// not shut down. The driver's calls that need a context are methods of this.
#[derive(Clone, Copy)]
pub(crate) struct Current<'a> {
    driver: &'static Driver,
    context: &'a ContextRef,
    /// The thread is in relaxed capture mode.
    is_relaxed: bool,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl<'a> Current<'a> {
    /// # Safety
    /// The context must be current and stay alive, and no capture may be under way.
    #[cfg(test)]
    pub unsafe fn assume(driver: &'static Driver, context: &'a ContextRef) -> Self {
        Self { driver, context, is_relaxed: true, stays_on_its_thread: PhantomData }
    }

    #[inline(always)]
    pub fn context(self) -> &'a ContextRef {
        self.context
    }

    #[inline(always)]
    pub fn id(self) -> ContextId {
        self.context.id
    }

    /// Checks that this token is for the context that owns some handle. Anything else is a bug in cuscope.
    #[inline(always)]
    pub fn assert_is(self, owner: ContextId) {
        assert!(self.context.id.number == owner.number, "a handle was used with another context's token");
    }

    /// Runs `work` in relaxed capture mode, in which it cannot ruin other code's graph capture.
    #[inline(always)]
    pub fn relaxed<T>(self, work: impl FnOnce(Self) -> Result<T>) -> Result<T> {
        if self.is_relaxed {
            return work(self);
        }
        self.context.relaxed(self.driver, || work(Self { is_relaxed: true, ..self }))?
    }
}

impl Deref for Current<'_> {
    type Target = Driver;
    #[inline(always)]
    fn deref(&self) -> &Driver {
        self.driver
    }
}

/// How a context became current, and so how to leave it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum EnteredBy {
    AlreadyCurrent,
    Pushed,
    PushedOnEmpty,
    /// It could not be entered again after a suspension, so there is nothing to undo.
    Failed,
}

impl ContextRef {
    /// # Safety
    /// `raw` must not be destroyed while the `ContextRef` can be used.
    pub unsafe fn new(raw: RawContext, id: ContextId) -> Self {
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
    pub fn enter(&self, driver: &Driver) -> Result<EnteredBy> {
        // This goes first, since its answer is what tells a host callback from other places.
        let current = driver.current_context()?;
        self.verify(driver)?;
        self.push_unless_current(driver, current)
    }

    #[inline(always)]
    fn push_unless_current(&self, driver: &Driver, current: RawContext) -> Result<EnteredBy> {
        if current == self.raw {
            return Ok(EnteredBy::AlreadyCurrent);
        }
        // SAFETY: the handle is not destroyed, by this type's invariant.
        unsafe { driver.push_context(self.raw) }?;
        Ok(if current.is_null() { EnteredBy::PushedOnEmpty } else { EnteredBy::Pushed })
    }

    /// Enters a scope again that was open before. It does so even if the context was reset meanwhile,
    /// as the scope would have stayed open then.
    pub fn reenter(&self) -> Result<EnteredBy> {
        let driver = driver()?;
        with_one_retry(|| self.push_unless_current(driver, driver.current_context()?))
    }

    /// Leaves a scope in which other code may have switched contexts.
    pub fn leave(&self, entered_by: EnteredBy) -> Result<()> {
        let driver = driver()?;
        match entered_by {
            EnteredBy::AlreadyCurrent => with_one_retry(|| match driver.current_context()? == self.raw {
                true => Ok(()),
                // SAFETY: the handle is not destroyed, by this type's invariant.
                false => unsafe { driver.set_context(self.raw) },
            }),
            EnteredBy::Pushed => pop_context(driver),
            EnteredBy::PushedOnEmpty => loop {
                pop_context(driver)?;
                if with_one_retry(|| driver.current_context())?.is_null() {
                    return Ok(());
                }
            },
            EnteredBy::Failed => Ok(()),
        }
    }

    /// Tries the one call that [`Self::leave`] mostly comes to, and says whether that did it.
    #[inline(always)]
    pub fn leave_in_one_call(&self, entered_by: EnteredBy) -> bool {
        running().is_some_and(|driver| match entered_by {
            EnteredBy::AlreadyCurrent => driver.current_context().is_ok_and(|current| current == self.raw),
            EnteredBy::Pushed => driver.pop_context().is_ok(),
            EnteredBy::PushedOnEmpty | EnteredBy::Failed => false,
        })
    }

    /// How many times this context lies on top of the driver's stack, counted up to `most`.
    pub fn copies_on_top(&self, most: usize) -> Result<usize> {
        let driver = driver()?;
        if driver.current_context()? != self.raw {
            return Ok(0);
        }
        if most == 1 {
            return Ok(1);
        }
        pop_context(driver)?;
        let below = self.copies_on_top(most - 1);
        // SAFETY: the handle is not destroyed, by this type's invariant.
        with_one_retry(|| unsafe { driver.push_context(self.raw) })?;
        Ok(1 + below?)
    }

    /// Runs our own code in the context, in relaxed capture mode. Unlike a scope, this adds no frame to
    /// the thread's stack of scopes.
    #[inline(always)]
    pub fn run<T>(&self, work: impl FnOnce(Current<'_>) -> Result<T>) -> Result<T> {
        self.run_in_threads_capture_mode(|current| current.relaxed(work))
    }

    /// Like [`Self::run`], for calls that every capture mode allows. It saves two driver calls.
    #[inline(always)]
    pub fn run_in_threads_capture_mode<T>(&self, work: impl FnOnce(Current<'_>) -> Result<T>) -> Result<T> {
        let (driver, _hold) = held_driver()?;
        let _leave = scopeguard::guard(self.enter(driver)?, |entered_by| {
            if entered_by != EnteredBy::AlreadyCurrent {
                self.report_scope(pop_context(driver));
            }
        });
        work(Current { driver, context: self, is_relaxed: false, stays_on_its_thread: PhantomData })
    }

    /// Like [`Current::relaxed`], for work that needs no token. A failure to restore the mode is reported for this context.
    #[inline(always)]
    pub fn relaxed<T>(&self, driver: &Driver, work: impl FnOnce() -> T) -> Result<T> {
        let _restore = scopeguard::guard(driver.set_capture_mode(CaptureMode::RELAXED)?, |mode| {
            self.report_scope(with_one_retry(|| driver.set_capture_mode(mode)).map(drop));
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
pub(crate) fn pop_context(driver: &Driver) -> Result<()> {
    with_one_retry(|| match driver.pop_context() {
        Err(error) if !error.is(Code::INVALID_CONTEXT) => Err(error),
        _ => Ok(()),
    })
}

/// Gives a step that restores the thread a second try: every later call there depends on it.
#[inline(always)]
fn with_one_retry<T>(step: impl Fn() -> Result<T>) -> Result<T> {
    #[cold]
    fn again<T>(step: impl Fn() -> Result<T>, _first: Error) -> Result<T> {
        step()
    }
    step().or_else(|first| again(step, first))
}
