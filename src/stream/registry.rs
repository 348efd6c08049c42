//! The streams of a context: its default one, and a list of all for releases that wait for them.

use super::timeline::Timeline;
use crate::context::{Attachment, Context, Stamp};
use crate::driver::Driver;
use crate::error::Result;
use crate::release::Progress;
use crate::util::{WeakList, lock};
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

#[derive(Default)]
pub(super) struct Registry {
    default: OnceLock<Arc<Timeline>>,
    all: Mutex<WeakList<Timeline>>,
}

impl Registry {
    #[inline]
    pub fn of(context: &Context) -> &Self {
        context.attachment()
    }

    pub fn add(&self, timeline: Timeline) -> Arc<Timeline> {
        let timeline = Arc::new(timeline);
        lock(&self.all).add(Arc::downgrade(&timeline));
        timeline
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
            let timeline = self.default.get_or_init(|| Arc::new(Timeline::new(raw, context.clock().clone(), None)));
            all.add(Arc::downgrade(timeline));
        }
        Ok(())
    }
}

impl Attachment for Registry {
    fn has_queued_frees(&self, driver: &Driver) -> bool {
        let all = lock(&self.all).all();
        // Every stream is asked, so that all their frees are being watched from now on.
        all.iter().filter(|timeline| timeline.poll(driver, timeline.last_free.get()) == Ok(false)).count() > 0
    }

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
        let (stamp, numbers) = self.remaining.get_or_insert_with(|| (context.clock().now(), lock(all).numbers()));
        loop {
            // The lock ends here, since dropping a timeline under it could reach the drop hook.
            let next = lock(all).first_in(numbers.clone());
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
