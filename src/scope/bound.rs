//! `ContextBound`: the release path for other libraries' values.

use super::ContextGuard;
use crate::context::Context;
use crate::driver::held_driver;
use crate::error::{Error, Result, hook};
use crate::release::LeakRecord;
use std::fmt;
use std::mem::{ManuallyDrop, needs_drop};
use std::ops::{Deref, DerefMut};
use std::result::Result as StdResult;

const NAME: &str = "bound value";

/// A value of another library that is made, used and dropped inside its own context, on any thread.
///
/// When this is dropped, the value is dropped at once, in its context. If that context cannot be
/// entered (after a reset or a fork, once the driver has shut down, or in a host callback), the value
/// is forgotten instead, since its destructor would hand the driver a dead handle. It is never
/// dropped later or elsewhere, so `T` needs no bounds.
///
/// ```
/// # cuscope::sim::install()?;
/// use cuscope::{Context, ContextBound};
///
/// struct Handle; // say, of cuBLAS
/// impl Drop for Handle {
///     fn drop(&mut self) {
///         assert_eq!(Context::current().unwrap().device().ordinal(), 1);
///     }
/// }
///
/// let handle = ContextBound::try_new(&Context::primary(1)?, || cuscope::Result::Ok(Handle))?;
/// handle.with(|_handle| { /* context 1 is current here */ })?;
/// std::thread::spawn(move || drop(handle)).join().unwrap();
/// # Ok::<(), cuscope::Error>(())
/// ```
pub struct ContextBound<T> {
    /// `None` only once it is being closed.
    value: Option<ManuallyDrop<T>>,
    context: Context,
    _leak_record: LeakRecord,
}

impl<T> ContextBound<T> {
    /// Binds a value that was made in `context`.
    #[track_caller]
    pub fn new(context: &Context, value: T) -> Self {
        Self {
            value: Some(ManuallyDrop::new(value)),
            context: context.clone(),
            _leak_record: LeakRecord::named(NAME, context.id()),
        }
    }

    /// Makes a value inside `context`, and binds it.
    #[track_caller]
    pub fn try_new<E: From<Error>>(context: &Context, make: impl FnOnce() -> StdResult<T, E>) -> StdResult<Self, E> {
        let _scope = context.enter_keeping_place()?;
        Ok(Self::new(context, make()?))
    }

    /// Lends the value to a closure that runs in its context.
    ///
    /// # Errors
    /// If the context cannot be entered. The closure is not run then.
    pub fn with<R>(&self, work: impl FnOnce(&T) -> R) -> Result<R> {
        Ok(work(&*self.get()?))
    }

    /// Like [`with`](Self::with), for a closure that changes the value.
    pub fn with_mut<R>(&mut self, work: impl FnOnce(&mut T) -> R) -> Result<R> {
        Ok(work(&mut *self.get_mut()?))
    }

    /// Enters the value's context until the guard is dropped. The guard dereferences to the value.
    ///
    /// It is a scope like any other, so with guards of two contexts the later one's is current. It does not
    /// change where buffers go if the innermost scope is a stream or pool of the same context.
    ///
    /// ```
    /// # cuscope::sim::install()?;
    /// # use cuscope::{Context, ContextBound};
    /// # let gpu = Context::primary(0)?;
    /// let (a, b) = (ContextBound::new(&gpu, 2), ContextBound::new(&gpu, 3));
    /// let mut product = ContextBound::new(&gpu, 0);
    /// *product.get_mut()? = *a.get()? * *b.get()?;
    /// # Ok::<(), cuscope::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the context cannot be entered.
    pub fn get(&self) -> Result<BoundRef<'_, T>> {
        let value = self.value.as_ref().expect("only closing takes the value");
        Ok(BoundRef { value, _scope: self.context.enter_keeping_place()? })
    }

    /// Like [`get`](Self::get), for changing the value.
    pub fn get_mut(&mut self) -> Result<BoundMut<'_, T>> {
        let value = self.value.as_mut().expect("only closing takes the value");
        Ok(BoundMut { value, _scope: self.context.enter_keeping_place()? })
    }

    /// Gives the value to a closure that runs in its context, such as a destructor that can fail.
    ///
    /// # Errors
    /// If the context cannot be entered. The value is forgotten then.
    pub fn close_with<R>(mut self, close: impl FnOnce(T) -> R) -> Result<R> {
        let value = self.value.take().expect("only closing takes the value");
        release_in_scope(&self.context, || close(ManuallyDrop::into_inner(value)))
    }

    /// The context that the value is bound to.
    pub fn context(&self) -> &Context {
        &self.context
    }
}

impl<T> Drop for ContextBound<T> {
    fn drop(&mut self) {
        let Some(value) = self.value.take().filter(|_| needs_drop::<T>()) else { return };
        if let Err(error) = release_in_scope(&self.context, || drop(ManuallyDrop::into_inner(value))) {
            hook::report(NAME, self.context.id(), error);
        }
    }
}

/// Releases a foreign value by running user code: in a full scope, here and now or not at all.
fn release_in_scope<T>(context: &Context, release: impl FnOnce() -> T) -> Result<T> {
    let (driver, _hold) = held_driver()?;
    let _guard = context.enter()?;
    context.context_ref().relaxed(driver, release)
}

/// It does not show the value, whose `Debug` may need the context.
impl<T> fmt::Debug for ContextBound<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ContextBound").field("context", &self.context).finish_non_exhaustive()
    }
}

/// A shared borrow of a [`ContextBound`]'s value, and a scope of its context.
#[derive(Debug)]
#[must_use = "the scope ends when the guard is dropped"]
pub struct BoundRef<'a, T> {
    value: &'a T,
    _scope: ContextGuard,
}

/// An exclusive borrow of a [`ContextBound`]'s value, and a scope of its context.
#[derive(Debug)]
#[must_use = "the scope ends when the guard is dropped"]
pub struct BoundMut<'a, T> {
    value: &'a mut T,
    _scope: ContextGuard,
}

impl<T> Deref for BoundRef<'_, T> {
    type Target = T;
    fn deref(&self) -> &T {
        self.value
    }
}

impl<T> Deref for BoundMut<'_, T> {
    type Target = T;
    fn deref(&self) -> &T {
        self.value
    }
}

impl<T> DerefMut for BoundMut<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.value
    }
}
