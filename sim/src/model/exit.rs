//! The end of a program that has the simulator as its `libcuda`.

use super::call::in_driver_call;
use super::state::{Model, PROGRESS, lock};
use crate::process;
use std::sync::PoisonError;
use std::time::Duration;

/// A kernel may be waiting for the host, which a real driver would just cut off.
const PATIENCE: Duration = Duration::from_secs(3);

/// Lets queued work run before the exit, so that its mistakes are reported too.
pub(super) extern "C" fn finish_queued_work() {
    if !process::is_running() || in_driver_call() {
        return;
    }
    let unchecked = |model: &Model| model.queues.unfinished().filter(|(_, work)| work.touches_memory()).count();
    let mut model = lock();
    model.is_exiting = true;
    let waited = PROGRESS.wait_timeout_while(model, PATIENCE, |model| unchecked(model) > 0);
    let (model, _) = waited.unwrap_or_else(PoisonError::into_inner);
    let left = unchecked(&model);
    if left > 0 {
        process::print(&format!(
            "cuscope-sim: not checked: {left} operation(s) still queued {PATIENCE:?} after the exit"
        ));
    }
}
