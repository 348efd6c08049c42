//! The list of live resources that `#[cuscope::test]` checks for leaks. Elsewhere it does nothing.

use super::Release;
use crate::error::ContextId;

/// A resource's entry in the list, which is removed when this is dropped.
pub(crate) struct LeakRecord(#[cfg(feature = "sim")] Option<std::num::NonZeroU64>);

impl LeakRecord {
    /// For a resource that no user holds.
    pub const NONE: Self = Self(
        #[cfg(feature = "sim")]
        None,
    );

    /// For a resource that the next driver call makes.
    #[inline]
    #[track_caller]
    pub fn before<R: Release>(owner: ContextId) -> Self {
        #[cfg(feature = "sim")]
        if live::is_recording() {
            cuscope_sim::set_next_origin(Some(std::panic::Location::caller()));
        }
        Self::after::<R>(owner)
    }

    /// For a resource that is made already.
    #[inline]
    #[track_caller]
    pub fn after<R: Release>(owner: ContextId) -> Self {
        Self::named(R::NAME, owner)
    }

    #[inline]
    #[track_caller]
    #[cfg_attr(not(feature = "sim"), expect(unused_variables))]
    pub fn named(name: &'static str, owner: ContextId) -> Self {
        Self(
            #[cfg(feature = "sim")]
            live::add(name, owner, std::panic::Location::caller()),
        )
    }

    #[inline]
    pub fn clear(&mut self) {
        #[cfg(feature = "sim")]
        if let Some(number) = self.0.take() {
            live::remove(number);
        }
    }
}

impl Drop for LeakRecord {
    #[inline]
    fn drop(&mut self) {
        self.clear();
    }
}

#[cfg(feature = "sim")]
pub(crate) mod live {
    use crate::error::ContextId;
    use crate::sync::Lock;
    use std::collections::BTreeMap;
    use std::num::NonZeroU64;
    use std::panic::Location;
    use std::sync::OnceLock;
    use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

    struct Resource {
        name: &'static str,
        owner: ContextId,
        current: Option<ContextId>,
        made_at: &'static Location<'static>,
    }

    /// Gives the context of the thread's innermost scope. It is set only in a test.
    static CURRENT_CONTEXT: OnceLock<fn() -> Option<ContextId>> = OnceLock::new();
    static NEXT_NUMBER: AtomicU64 = AtomicU64::new(1);
    static RESOURCES: Lock<BTreeMap<NonZeroU64, Resource>> = Lock::new(BTreeMap::new());

    pub fn start_recording(current_context: fn() -> Option<ContextId>) {
        CURRENT_CONTEXT.get_or_init(|| current_context);
    }

    #[inline]
    pub(super) fn is_recording() -> bool {
        CURRENT_CONTEXT.get().is_some()
    }

    #[inline]
    pub(super) fn add(name: &'static str, owner: ContextId, made_at: &'static Location<'static>) -> Option<NonZeroU64> {
        let current = CURRENT_CONTEXT.get()?();
        let number = NonZeroU64::new(NEXT_NUMBER.fetch_add(1, Relaxed))?;
        RESOURCES.lock().ok()?.insert(number, Resource { name, owner, current, made_at });
        Some(number)
    }

    pub(super) fn remove(number: NonZeroU64) {
        if let Ok(mut resources) = RESOURCES.lock() {
            resources.remove(&number);
        }
    }

    /// Describes the resources that are still alive.
    pub fn describe_all() -> Vec<String> {
        let describe = |Resource { name, owner, current, made_at }: &Resource| {
            let current = current.map_or_else(|| "no context".to_owned(), |id| id.to_string());
            format!("the {name} owned by {owner}, made at {made_at} with {current} current")
        };
        RESOURCES.lock().map(|resources| resources.values().map(describe).collect()).unwrap_or_default()
    }
}
