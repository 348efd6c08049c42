//! Small helpers that know nothing of CUDA.

use crate::error::Result;
use crate::sync::Lock;
use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, RefUnwindSafe, catch_unwind};
use std::sync::{Arc, Weak};

/// A handle that is held only so that its resource stays alive.
pub(crate) type KeptAlive = Arc<dyn Send + Sync + RefUnwindSafe>;

/// Runs user code where a panic must not escape.
pub(crate) fn contain_panic(code: impl FnOnce()) {
    if let Err(payload) = catch_unwind(AssertUnwindSafe(code)) {
        // The payload's own drop may panic too.
        catch_unwind(AssertUnwindSafe(|| drop(payload))).unwrap_or_else(std::mem::forget);
    }
}

/// A list of things that it does not keep alive, numbered in the order of their adding.
pub(crate) struct WeakList<T: ?Sized>(Arc<Lock<Items<T>>>);

struct Items<T: ?Sized> {
    by_number: BTreeMap<u64, Weak<T>>,
    next_number: u64,
}

/// Takes an item off its list when it is dropped. Even a dead `Weak` holds the item's memory.
#[must_use]
pub(crate) struct ListEntry<T: ?Sized> {
    items: Arc<Lock<Items<T>>>,
    number: u64,
}

impl<T: ?Sized> Drop for ListEntry<T> {
    fn drop(&mut self) {
        if let Ok(mut items) = self.items.lock() {
            items.by_number.remove(&self.number);
        }
    }
}

impl<T: ?Sized> Default for WeakList<T> {
    fn default() -> Self {
        Self(Arc::new(Lock::new(Items { by_number: BTreeMap::new(), next_number: 0 })))
    }
}

impl<T: ?Sized> WeakList<T> {
    /// In a forked child, where nobody can read the list, this does nothing.
    pub fn add(&self, item: Weak<T>) -> ListEntry<T> {
        let mut number = 0;
        if let Ok(mut items) = self.0.lock() {
            number = items.next_number;
            items.by_number.insert(number, item);
            items.next_number += 1;
        }
        ListEntry { items: self.0.clone(), number }
    }

    pub fn all(&self) -> Result<Vec<Arc<T>>> {
        Ok(self.0.lock()?.by_number.values().filter_map(Weak::upgrade).collect())
    }

    /// The numbers that have been given out.
    pub fn numbers(&self) -> Result<Range<u64>> {
        Ok(0..self.0.lock()?.next_number)
    }

    /// The first item that is alive among those with these numbers.
    pub fn first_in(&self, numbers: Range<u64>) -> Result<Option<(u64, Arc<T>)>> {
        Ok(self.0.lock()?.by_number.range(numbers).find_map(|(&number, item)| Some((number, item.upgrade()?))))
    }
}
