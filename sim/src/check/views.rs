//! What the program has said that its next launch may touch. The driver's interface has no room for that.

use cuscope_ptx::View;
use std::cell::RefCell;

thread_local! {
    static NEXT_VIEWS: RefCell<Vec<View>> = const { RefCell::new(Vec::new()) };
}

/// It does nothing while the thread's locals are being destroyed, and the launch then goes unchecked.
pub(crate) fn set_next_views(views: impl Iterator<Item = View>) {
    let _ = NEXT_VIEWS.try_with(|next| {
        next.borrow_mut().clear();
        next.borrow_mut().extend(views);
    });
}

pub(crate) fn next_views() -> Vec<View> {
    NEXT_VIEWS.try_with(|next| next.borrow().clone()).unwrap_or_default()
}
