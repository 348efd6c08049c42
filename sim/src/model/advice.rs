//! What a program has said of the pages of managed memory. They never move here, so it is only read back.

use super::pool::Location;
use std::collections::BTreeSet;

#[derive(Clone, Default)]
pub(crate) struct Advice {
    pub is_read_mostly: bool,
    pub preferred: Option<Location>,
    pub accessed_by: BTreeSet<Location>,
    pub last_prefetch: Option<Location>,
}

impl Advice {
    /// What holds for all of these pages.
    pub fn common_to(pages: &[Self]) -> Self {
        let both = |first: Self, second: Self| Self {
            is_read_mostly: first.is_read_mostly && second.is_read_mostly,
            preferred: first.preferred.filter(|_| first.preferred == second.preferred),
            accessed_by: &first.accessed_by & &second.accessed_by,
            last_prefetch: first.last_prefetch.filter(|_| first.last_prefetch == second.last_prefetch),
        };
        pages.iter().cloned().reduce(both).unwrap_or_default()
    }
}
