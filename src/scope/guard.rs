//! The two ways to write a scope by hand: a guard, and a block.

use super::frame::FrameId;
use super::{compact, stack, suspend};
use std::fmt;
use std::marker::PhantomData;

/// An open scope. Dropping it gives the thread back the context it had before, or none.
///
/// Guards may be dropped in any order: the innermost one that is still open stays current. A guard
/// that is leaked leaves its context entered and alive.
///
/// ```
/// # cuscope::sim::install()?;
/// use cuscope::Context;
///
/// let gpu = Context::primary(0)?;
/// let guard = gpu.enter()?;
/// assert_eq!(Context::current(), Some(gpu));
/// drop(guard);
/// assert_eq!(Context::current(), None);
/// # Ok::<(), cuscope::Error>(())
/// ```
///
/// Hold one across an `.await` only inside [`in_context`](crate::FutureExt::in_context). Anywhere
/// else, the thread's other tasks would run in the scope.
#[must_use = "the scope ends when the guard is dropped"]
pub struct ContextGuard {
    pub(super) frame: FrameId,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl ContextGuard {
    #[inline]
    pub(super) fn new(frame: FrameId) -> Self {
        Self { frame, stays_on_its_thread: PhantomData }
    }
}

impl Drop for ContextGuard {
    #[inline(always)]
    fn drop(&mut self) {
        if !stack::close_innermost(self.frame) {
            close_any(self.frame);
        }
    }
}

#[cold]
fn close_any(frame: FrameId) {
    if stack::close(frame) {
        compact::compact_if_due();
    } else {
        // The frame is in a future that is suspended, or was dropped with it.
        suspend::forget_frame(frame);
    }
}

impl fmt::Debug for ContextGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ContextGuard").finish_non_exhaustive()
    }
}

/// Runs a block with a context current, and evaluates to `Result<T>` for the block's value `T`.
///
/// The target is a [`Context`](crate::Context) or a [`Device`](crate::Device). It can also be a
/// [`Stream`](crate::Stream), a [`BufferPool`](crate::BufferPool) or a [`Partition`](crate::Partition),
/// which then is the place of the buffers that are made inside. Anything that dereferences to one of
/// these will do, and it is not moved.
///
/// The body is a plain block: `?`, `return`, `break` and `continue` mean what they do outside it,
/// and leave the scope on their way. [`Context::scope`](crate::Context::scope) is the form that
/// contains errors.
///
/// ```
/// # cuscope::sim::install()?;
/// use cuscope::{Context, DeviceBuffer, with_context};
///
/// let gpu = Context::primary(0)?;
/// let buffer = with_context!(gpu, { DeviceBuffer::<f32>::zeroed(1024)? })?;
/// assert_eq!(buffer.context(), &gpu);
/// # Ok::<(), cuscope::Error>(())
/// ```
///
/// A visible `.await` in the body does not compile. One that another macro hides, such as `join!` or
/// `select!`, is not caught, and is just as wrong. Use [`in_context`](crate::FutureExt::in_context).
#[macro_export]
macro_rules! with_context {
    ($target:expr, $body:block $(,)?) => {
        match $target.enter() {
            ::core::result::Result::Ok(guard) => {
                $crate::__private::forbid_await! { $body }
                let _guard: $crate::ContextGuard = guard;
                #[allow(clippy::diverging_sub_expression, clippy::let_unit_value)]
                let value = $body;
                #[allow(unreachable_code)]
                ::core::result::Result::Ok(value)
            }
            ::core::result::Result::Err(error) => ::core::result::Result::<_, $crate::Error>::Err(error),
        }
    };
}
