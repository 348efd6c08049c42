//! The list of live resources that `#[cuscope::test]` checks for leaks. Elsewhere it does nothing.

use super::release::Release;
use crate::error::ContextId;

/// A resource's line in the ledger, struck out when this is dropped.
pub(crate) struct Tag(#[cfg(feature = "sim")] Option<std::num::NonZeroU64>);

impl Tag {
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
        if book::is_open() {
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
            book::add(name, owner, std::panic::Location::caller()),
        )
    }

    #[inline]
    pub fn clear(&mut self) {
        #[cfg(feature = "sim")]
        if let Some(line) = self.0.take() {
            book::strike_out(line);
        }
    }
}

impl Drop for Tag {
    #[inline]
    fn drop(&mut self) {
        self.clear();
    }
}

#[cfg(feature = "sim")]
pub(crate) mod book {
    use crate::driver::process;
    use crate::error::ContextId;
    use crate::util::lock;
    use std::collections::BTreeMap;
    use std::num::NonZeroU64;
    use std::panic::Location;
    use std::sync::Mutex;
    use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

    struct Line {
        name: &'static str,
        owner: ContextId,
        current: Option<ContextId>,
        made_at: &'static Location<'static>,
    }

    /// Zero while the ledger is not kept.
    static NEXT_LINE: AtomicU64 = AtomicU64::new(0);
    static LINES: Mutex<BTreeMap<NonZeroU64, Line>> = Mutex::new(BTreeMap::new());

    pub fn open() {
        NEXT_LINE.store(1, Relaxed);
    }

    #[inline]
    pub(super) fn is_open() -> bool {
        NEXT_LINE.load(Relaxed) != 0 && !process::is_forked()
    }

    #[inline]
    pub(super) fn add(name: &'static str, owner: ContextId, made_at: &'static Location<'static>) -> Option<NonZeroU64> {
        let number = NonZeroU64::new(is_open().then(|| NEXT_LINE.fetch_add(1, Relaxed))?)?;
        let current = crate::Context::current().map(|context| context.id());
        lock(&LINES).insert(number, Line { name, owner, current, made_at });
        Some(number)
    }

    pub(super) fn strike_out(number: NonZeroU64) {
        if is_open() {
            lock(&LINES).remove(&number);
        }
    }

    /// Describes the resources that are still alive.
    pub fn live() -> Vec<String> {
        let describe = |Line { name, owner, current, made_at }: &Line| {
            let current = current.map_or_else(|| "no context".to_owned(), |id| id.to_string());
            format!("the {name} owned by {owner}, made at {made_at} with {current} current")
        };
        lock(&LINES).values().map(describe).collect()
    }
}
