//! The streams of a context: its default one, and a list of all for releases that wait for them.

use super::timeline::Timeline;
use crate::context::release::Progress;
use crate::context::{Attachment, Context, Stamp};
use crate::driver::Driver;
use crate::error::Result;
use crate::util::lock;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, Weak};

#[derive(Default)]
pub(super) struct Registry {
    default: OnceLock<Arc<Timeline>>,
    all: Mutex<Timelines>,
}

/// The context's timelines, numbered in the order of their making.
#[derive(Default)]
struct Timelines {
    by_number: BTreeMap<u64, Weak<Timeline>>,
    next_number: u64,
    sweep_at: usize,
}

impl Timelines {
    fn add(&mut self, timeline: Timeline) -> Arc<Timeline> {
        if self.by_number.len() >= self.sweep_at {
            self.by_number.retain(|_, timeline| timeline.strong_count() > 0);
            // Waiting for as many again keeps the cost of these sweeps linear.
            self.sweep_at = 2 * self.by_number.len();
        }
        let timeline = Arc::new(timeline);
        self.by_number.insert(self.next_number, Arc::downgrade(&timeline));
        self.next_number += 1;
        timeline
    }
}

impl Registry {
    #[inline]
    pub fn of(context: &Context) -> &Self {
        context.attachment()
    }

    pub fn add(&self, timeline: Timeline) -> Arc<Timeline> {
        lock(&self.all).add(timeline)
    }

    #[inline]
    pub fn default_timeline(&self) -> Option<&Arc<Timeline>> {
        self.default.get()
    }

    /// Makes the default stream unless it exists. The context must be current.
    pub fn make_default(&self, driver: &Driver, context: &Context) -> Result<()> {
        let mut all = lock(&self.all);
        if self.default.get().is_none() {
            let raw = driver.create_non_blocking_stream(0)?;
            self.default.get_or_init(|| all.add(Timeline::new(raw, context.clock().clone(), None)));
        }
        Ok(())
    }
}

impl Attachment for Registry {
    fn release(&self, driver: &Driver) -> Result<Progress> {
        let Some(timeline) = self.default.get() else { return Ok(Progress::Done) };
        // SAFETY: the default stream is live until the end of this block, and no `Stream` is left.
        unsafe {
            timeline.refuse_capture(driver)?;
            if timeline.outstanding().is_none() && !timeline.is_shared() {
                // Only frees can be left, and they must not be lost with the context.
                timeline.synchronize(driver)?;
            } else if !timeline.is_idle(driver)? {
                return Ok(Progress::Busy);
            }
            timeline.destroy_markers(driver).and(driver.destroy_stream(timeline.raw))?;
        }
        Ok(Progress::Done)
    }
}

/// Waits, without blocking, for the work that we had queued in a context when it was first asked.
///
/// It goes through the streams one by one, so it takes the same memory however many there are.
#[derive(Default)]
pub(crate) struct IdleWait {
    /// The stamp to wait for, and the numbers of the timelines that may not have reached it.
    remaining: Option<(Stamp, Range<u64>)>,
}

impl IdleWait {
    /// The context must be current.
    pub fn is_over(&mut self, driver: &Driver, context: &Context) -> Result<bool> {
        let all = &Registry::of(context).all;
        let (stamp, numbers) = self.remaining.get_or_insert_with(|| (context.clock().now(), 0..lock(all).next_number));
        loop {
            // The lock ends here, since dropping a timeline under it could reach the drop hook.
            let next = lock(all).by_number.range(numbers.clone()).find_map(|(&at, weak)| Some((at, weak.upgrade()?)));
            let Some((number, timeline)) = next else { return Ok(true) };
            numbers.start = number;
            if let Some(outstanding) = timeline.outstanding()
                && !timeline.poll(driver, outstanding.min(*stamp))?
            {
                return Ok(false);
            }
            numbers.start += 1;
        }
    }
}
