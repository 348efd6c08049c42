//! Shows an access that has been made to the checks of views and of races.

use super::access::{Access, Served, margin};
use super::report::Cause;
use super::step::Runner;
use crate::check::{FindingKind, Race, WarpAccess};
use crate::lanes::{Lanes, WARP_SIZE};
use crate::program::{Space, Strength};
use std::ops::Range;

impl Runner<'_, '_> {
    pub fn check_views(&mut self, access: &Access, served: &Served) {
        let (size, is_write) = (access.size as u64, access.kind.writes());
        let holds_all = |view: &Range<u64>| {
            let margin = |address| margin(address, view.start, view.end.wrapping_sub(size));
            margin(access.addresses[0]) >= 0 && access.any_bits(margin) >= 0
        };
        if self.grid.views.allows_all(access.views, is_write, holds_all) {
            return;
        }
        for lane in served.lanes.iter() {
            let range = access.addresses[lane]..access.addresses[lane] + size;
            if let Err((view, problem)) = self.grid.views.check(access.views, &served.range, &range, is_write) {
                let (cause, thread) = (Cause::Argument(view.argument), self.thread(Lanes::only(lane)));
                return self.grid.report(FindingKind::Argument, cause, thread, |grid| {
                    format!("{} of {size} bytes {problem}, in {}", access.kind.noun(), grid.describe(served.object))
                });
            }
        }
    }

    #[inline]
    pub fn check_races(&mut self, access: &Access, served: &Served) {
        let Access { kind, size, ref addresses, .. } = *access;
        let (grid, block, warp) = (&mut *self.grid, &mut *self.block, self.warp.index);
        let is_shared = Space::of(served.range.start) == Space::Shared;
        let releases = if is_shared { &mut block.releases } else { &mut grid.releases };
        if let Some(scope) = kind.scope().filter(|_| block.order.has_clocks() || !releases.is_empty()) {
            for lane in served.lanes.iter() {
                if !kind.writes() || kind.is_atomic() {
                    let is_relaxed = matches!(kind.strength, Strength::Relaxed(_));
                    releases.acquire(
                        &mut block.order,
                        warp * WARP_SIZE + lane,
                        scope,
                        is_relaxed,
                        addresses[lane],
                        size,
                    );
                }
                if kind.writes() {
                    releases.release(&block.order, warp * WARP_SIZE + lane, scope, addresses[lane], size);
                }
            }
        }
        let (pc, time, lanes, changes) = (self.path.pc, block.order.time, served.lanes, &served.changes);
        let is_coalesced = access.is_coalesced && lanes == Lanes::ALL;
        let new = WarpAccess { kind, pc, time, warp, lanes, addresses, is_coalesced, size, changes };
        if grid.history.is_full() {
            grid.history.add_footprint(&mut grid.outcome.footprint);
            grid.history.clear();
        }
        let race = if is_shared { block.history.add(&new, &block.order) } else { grid.history.add(&new, &block.order) };
        if let Some(race) = race {
            self.report_race(access, served, &race);
        }
    }

    #[cold]
    fn report_race(&mut self, access: &Access, served: &Served, race: &Race) {
        let (thread, offset) = (self.thread(Lanes::only(race.lane)), access.addresses[race.lane] - served.range.start);
        self.grid.report(FindingKind::Race, Cause::Memory(served.object), thread, |grid| {
            let (kind, earlier_kind) = (access.kind.noun(), race.earlier_kind.noun());
            let (earlier, object) = (grid.describe_thread(race.earlier), grid.describe(served.object));
            format!("nothing orders {kind} here and {earlier_kind} by {earlier}, to byte {offset} of {object}")
        });
    }
}
