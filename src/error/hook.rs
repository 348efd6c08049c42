//! The drop hook: where a drop sends the error that it cannot return.

use super::{ContextId, Error};
use crate::util::{contain_panic, lock};
use std::collections::BTreeSet;
use std::fmt;
use std::io::Write;
use std::sync::{Arc, Mutex};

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

static HOOK: Mutex<Option<Hook>> = Mutex::new(None);

/// Replaces the function that is told when a drop cannot release a resource.
///
/// The default writes a line to stderr, once for each context and cause. Yours is called for every
/// failure, on any thread, a stream's host callback included. If it panics, the panic is caught.
///
/// ```
/// cuscope::set_drop_hook(|failure| eprintln!("GPU resource lost: {failure}"));
/// ```
pub fn set_drop_hook(hook: impl Fn(&DropFailure) + Send + Sync + 'static) {
    let replaced = lock(&HOOK).replace(Arc::new(hook));
    drop(replaced); // after the lock: it may own resources
}

/// Tells the hook, unless the driver is gone. The caller holds none of our locks.
#[cold]
pub(crate) fn report(resource: &'static str, context: ContextId, error: Error) {
    if error.is_driver_gone() {
        return;
    }
    let failure = DropFailure { resource, context, error };
    let hook = lock(&HOOK).clone();
    contain_panic(move || match hook {
        Some(hook) => hook(&failure),
        None => print_once(&failure),
    });
}

fn print_once(failure: &DropFailure) {
    static PRINTED: Mutex<BTreeSet<(ContextId, String)>> = Mutex::new(BTreeSet::new());
    // One fault makes many different calls fail, and is still one cause.
    let cause = match &failure.error {
        Error::Driver { code, .. } => code.to_string(),
        other => other.to_string(),
    };
    if lock(&PRINTED).insert((failure.context, cause)) {
        let _ = std::io::stderr().write_all(format!("cuscope: {failure}\n").as_bytes());
    }
}
