//! Small helpers that know nothing of CUDA.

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
pub(crate) struct WeakList<T: ?Sized> {
    by_number: BTreeMap<u64, Weak<T>>,
    next_number: u64,
    sweep_at: usize,
}

impl<T: ?Sized> Default for WeakList<T> {
    fn default() -> Self {
        Self { by_number: BTreeMap::new(), next_number: 0, sweep_at: 0 }
    }
}

impl<T: ?Sized> WeakList<T> {
    pub fn add(&mut self, item: Weak<T>) {
        if self.by_number.len() >= self.sweep_at {
            self.by_number.retain(|_, item| item.strong_count() > 0);
            // Waiting for as many again keeps the cost of these sweeps linear.
            self.sweep_at = 2 * self.by_number.len();
        }
        self.by_number.insert(self.next_number, item);
        self.next_number += 1;
    }

    pub fn all(&self) -> Vec<Arc<T>> {
        self.by_number.values().filter_map(Weak::upgrade).collect()
    }

    /// The numbers that have been given out.
    pub fn numbers(&self) -> Range<u64> {
        0..self.next_number
    }

    /// The first item that is alive among those with these numbers.
    pub fn first_in(&self, numbers: Range<u64>) -> Option<(u64, Arc<T>)> {
        self.by_number.range(numbers).find_map(|(&number, item)| Some((number, item.upgrade()?)))
    }
}
