//! The streams of a context: its default one, and a list of all for releases that wait for them.

use super::timeline::Timeline;
use crate::context::release::Progress;
use crate::context::{Attachment, Context, Stamp};
use crate::driver::Driver;
use crate::error::Result;
use crate::util::lock;
use std::sync::{Arc, Mutex, OnceLock, Weak};

#[derive(Default)]
pub(super) struct Registry {
    default: OnceLock<Arc<Timeline>>,
    all: Mutex<Vec<Weak<Timeline>>>,
}

impl Registry {
    #[inline]
    pub fn of(context: &Context) -> &Self {
        context.attachment()
    }

    pub fn add(&self, timeline: Timeline) -> Arc<Timeline> {
        let timeline = Arc::new(timeline);
        let mut all = lock(&self.all);
        if all.len() == all.capacity() {
            all.retain(|timeline| timeline.strong_count() > 0);
            // Room for as many again keeps the cost of these sweeps linear.
            let live = all.len();
            all.reserve(live);
        }
        all.push(Arc::downgrade(&timeline));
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
            all.push(Arc::downgrade(
                self.default.get_or_init(|| Arc::new(Timeline::new(raw, context.clock().clone(), None))),
            ));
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

/// Waits, without blocking, for a moment at which a context has none of our work left.
///
/// Unloading a module, unpinning memory and a plain free each wait for every kernel of the context,
/// and can stall other threads' launches meanwhile. The first round is what makes them safe: it
/// outlasts all work that was queued before the drop. Two more look for a gap in the later work.
#[derive(Default)]
pub(crate) struct Lull(Option<Box<Rounds>>);

#[derive(Default)]
struct Rounds {
    begun: u8,
    waiting_for: Vec<(Arc<Timeline>, Stamp)>,
}

impl Lull {
    /// The context must be current.
    pub fn has_come(&mut self, driver: &Driver, context: &Context) -> Result<bool> {
        let rounds = self.0.get_or_insert_default();
        loop {
            while let Some((timeline, stamp)) = rounds.waiting_for.last() {
                if !timeline.poll(driver, *stamp)? {
                    return Ok(false);
                }
                rounds.waiting_for.pop();
            }
            if rounds.begun == 3 {
                return Ok(true);
            }
            rounds.begun += 1;
            // Collected first, since dropping a timeline under the lock could reach the drop hook.
            let all: Vec<_> = lock(&Registry::of(context).all).iter().filter_map(Weak::upgrade).collect();
            rounds
                .waiting_for
                .extend(all.into_iter().filter_map(|timeline| timeline.outstanding().map(|stamp| (timeline, stamp))));
        }
    }
}
