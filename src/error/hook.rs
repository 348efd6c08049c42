//! The drop hook: where a drop sends the error that it cannot return.

use super::{ContextId, Error};
use crate::sync::Lock;
use crate::util::contain_panic;
use std::cell::RefCell;
use std::collections::{BTreeSet, VecDeque};
use std::fmt;
use std::io::Write;
use std::mem::ManuallyDrop;
use std::sync::Arc;

/// A resource that a drop could not release.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DropFailure {
    /// The kind of resource, such as `"buffer"`.
    pub resource: &'static str,
    /// The context that owned it.
    pub context: ContextId,
    /// Why it was not released.
    pub error: Error,
}

impl fmt::Display for DropFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "could not release the {} of {}: {}", self.resource, self.context, self.error)
    }
}

type Hook = Arc<dyn Fn(&DropFailure) + Send + Sync>;

static HOOK: Lock<Option<Hook>> = Lock::new(None);

/// Replaces the function that is told when a drop cannot release a resource.
///
/// The default writes a line to stderr, once for each context and cause. Yours is called for every
/// failure, on any thread, a stream's host callback included. If it panics, the panic is caught.
///
/// A hook may use cuscope and drop resources. It hears of those drops' failures after it has returned.
///
/// ```
/// cuscope::set_drop_hook(|failure| eprintln!("GPU resource lost: {failure}"));
/// ```
pub fn set_drop_hook(hook: impl Fn(&DropFailure) + Send + Sync + 'static) {
    let replaced = HOOK.lock().map(|mut current| current.replace(Arc::new(hook)));
    drop(replaced); // after the lock: it may own resources
}

thread_local! {
    /// The failures that are held back from the hook, while `hold_back` is running on this thread.
    // It has no destructor, so drops work in other thread-locals' destructors.
    static HELD_BACK: ManuallyDrop<RefCell<Option<Vec<DropFailure>>>> = const { ManuallyDrop::new(RefCell::new(None)) };
}

/// Tells the hook, unless the driver is gone. The caller holds none of our locks.
#[cold]
pub(crate) fn report(resource: &'static str, context: ContextId, error: Error) {
    if error.is_driver_gone() {
        return;
    }
    let failure = DropFailure { resource, context, error };
    if is_holding_back() {
        HELD_BACK.with(|held| held.borrow_mut().get_or_insert_default().push(failure));
    } else {
        deliver(vec![failure]);
    }
}

/// Runs `work`, and returns its value with the failures that it would have given to the hook.
pub(crate) fn hold_back<T>(work: impl FnOnce() -> T) -> (T, Vec<DropFailure>) {
    let outer = HELD_BACK.with(|held| held.replace(Some(Vec::new())));
    let value = work();
    (value, HELD_BACK.with(|held| held.replace(outer)).unwrap_or_default())
}

/// Runs work that takes locks, and reports its failures only once it has let go of them.
pub(crate) fn postpone<T>(work: impl FnOnce() -> T) -> T {
    let (value, failures) = hold_back(work);
    failures.into_iter().for_each(|failure| report(failure.resource, failure.context, failure.error));
    value
}

/// Whether this thread is inside `hold_back`. User code is there only when it is the hook.
pub(crate) fn is_holding_back() -> bool {
    HELD_BACK.with(|held| held.borrow().is_some())
}

/// Calls the hook for each failure, and then for those of the drops that the hook itself made.
pub(crate) fn deliver(failures: Vec<DropFailure>) {
    let mut failures = VecDeque::from(failures);
    while let Some(failure) = failures.pop_front() {
        let hook = HOOK.lock().ok().and_then(|hook| hook.clone());
        let call = move || match hook {
            Some(hook) => hook(&failure),
            None => print_once(&failure),
        };
        let ((), own_failures) = hold_back(|| contain_panic(call));
        failures.extend(own_failures);
    }
}

fn print_once(failure: &DropFailure) {
    static PRINTED: Lock<BTreeSet<(ContextId, String)>> = Lock::new(BTreeSet::new());
    // One fault makes many different calls fail, and is still one cause.
    let cause = match &failure.error {
        Error::Driver { code, .. } => code.to_string(),
        other => other.to_string(),
    };
    if PRINTED.lock().is_ok_and(|mut printed| printed.insert((failure.context, cause))) {
        let _ = std::io::stderr().write_all(format!("cuscope: {failure}\n").as_bytes());
    }
}
