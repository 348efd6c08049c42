//! The methods of `Context` and `Device` that open a scope or ask about one.

use super::{ContextGuard, stack};
use crate::context::{Context, Device};
use crate::driver::driver;
use crate::error::{Error, Result};
use std::result::Result as StdResult;

impl Context {
    /// The context of this thread's innermost open scope. It does not ask the driver, so it ignores
    /// what other libraries have made current.
    pub fn current() -> Option<Self> {
        stack::innermost()
    }

    /// Opens a scope that lasts until the guard is dropped.
    ///
    /// # Errors
    /// [`Error::ContextLost`] if the context was reset. After any error the thread is as it was.
    #[inline(always)]
    pub fn enter(&self) -> Result<ContextGuard> {
        let entered_by = self.context_ref().enter(driver()?)?;
        Ok(ContextGuard::new(stack::open(self, entered_by)))
    }

    /// Runs a closure in a scope. Its errors and the entry's come back as one `Result`.
    #[inline]
    pub fn scope<T, E: From<Error>>(&self, work: impl FnOnce() -> StdResult<T, E>) -> StdResult<T, E> {
        let _guard = self.enter()?;
        work()
    }

    /// The context that a constructor without `_in` uses.
    pub(crate) fn innermost() -> Result<Self> {
        Self::current().ok_or(Error::NoContext)
    }
}

impl Device {
    /// Enters the device's primary context, starting it if need be.
    ///
    /// The context ends with the scope unless something else holds it, and starting one takes about
    /// a tenth of a second. To enter often, keep a [`Context::primary`].
    #[track_caller]
    pub fn enter(self) -> Result<ContextGuard> {
        Context::primary(self.ordinal())?.enter()
    }
}
