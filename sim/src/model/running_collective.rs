//! A communicator's work on its worker thread, and what becomes of a wait that would never end.
//!
//! NCCL's kernels wait for ever. Here a mistake fails the clique, and the work then goes on waiting for a moment, as it would
//! on a GPU, so that a program which watches for errors can abort it. Otherwise it ends, and the wait for it fails.

use super::handle::Address;
use super::nccl::{Batch, Collective, Meeting, MeetingId, Part, Presence, Status, name_ranks};
use super::queues::Operation;
use super::running_foreign::touch;
use super::state::{Model, PROGRESS, lock};
use super::work::Work;
use crate::check::ViolationKind;
use crate::code::Code;
use std::sync::{Arc, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

const TIME_TO_ABORT: Duration = Duration::from_secs(3);
/// The longest time between two looks at a clock.
pub(super) const TICK: Duration = Duration::from_millis(20);

/// Measures for how long some devices have had nothing to do.
pub(super) struct Patience {
    idle_since: Instant,
    operations: u64,
}

impl Patience {
    pub fn new() -> Self {
        Self { idle_since: Instant::now(), operations: 0 }
    }

    /// A rank that is slow is given time for as long as its device gets work, or has some that is not a collective.
    pub fn has_run_out(&mut self, model: &Model, is_awaited: impl Fn(usize) -> bool) -> bool {
        let devices = model.devices.iter().enumerate().filter(|(index, _)| is_awaited(*index));
        let operations = devices.map(|(_, device)| device.operations_queued).sum();
        let is_busy = model
            .queues
            .running()
            .any(|(owner, work)| is_awaited(owner.device) && !matches!(work, Work::Collectives(_)));
        if is_busy || operations != self.operations {
            *self = Self { idle_since: Instant::now(), operations };
        }
        self.idle_since.elapsed() > model.config.collective_patience
    }
}

pub(super) struct RunningCollectives<'a> {
    pub batch: &'a Batch,
    pub operation: &'a Operation,
}

impl RunningCollectives<'_> {
    pub fn run(&self) {
        let mut model = lock();
        let meetings: Vec<MeetingId> = self.batch.calls.iter().map(|call| self.arrive(&mut model, call)).collect();
        PROGRESS.notify_all();
        let Some(mut model) = self.wait(model, &meetings) else { return };
        let clique = model.cliques.get(self.batch.clique);
        let parts: Vec<Vec<Arc<Part>>> = meetings.into_iter().map(|meeting| clique.leave(meeting)).collect();
        drop(model);
        for (call, parts) in self.batch.calls.iter().zip(parts) {
            let result = call.result(self.batch.rank, &parts.iter().map(|part| &*part.source).collect::<Vec<&[u8]>>());
            self.write(&mut lock(), call, &result);
        }
    }

    fn name(&self, call: &Collective) -> Arc<str> {
        format!("{} of rank {}", call.kind.function(), self.batch.rank).into()
    }

    fn read(&self, model: &mut Model, call: &Collective, len: usize) -> Vec<u8> {
        let Some(address): Option<Address> = (len > 0).then_some(call.source) else { return Vec::new() };
        let source = touch(model, self.operation, &self.name(call), address, len, false);
        let bytes = source.map(|source| source.bytes(address, len).to_vec());
        bytes.unwrap_or_else(|| {
            model.fault.get_or_insert(Code::ILLEGAL_ADDRESS);
            Vec::new()
        })
    }

    fn write(&self, model: &mut Model, call: &Collective, bytes: &[u8]) {
        if bytes.is_empty() {
            return;
        }
        match touch(model, self.operation, &self.name(call), call.target, bytes.len(), true) {
            Some(target) => target.write(call.target, bytes, None),
            None => _ = model.fault.get_or_insert(Code::ILLEGAL_ADDRESS),
        }
    }

    fn arrive(&self, model: &mut Model, call: &Collective) -> MeetingId {
        let (id, rank) = (self.batch.clique, self.batch.rank);
        let clique = model.cliques.get(id);
        let (meeting, len) = (clique.next_meeting(rank, call.kind), call.source_bytes(rank, clique.size));
        if clique.failure.is_none() && clique.members[&rank].presence == Presence::Present {
            let source = self.read(model, call, len);
            if model.fault.is_none()
                && let Err(disagreement) = model.cliques.get(id).meet(meeting, Part { rank, call: *call, source })
            {
                self.report(model, &disagreement);
            }
        }
        meeting
    }

    fn report(&self, model: &mut Model, what: &str) {
        model.reports.add(ViolationKind::Collective, format!("in NCCL's {}, {what}", self.batch.clique));
        model.cliques.get(self.batch.clique).fail(Status::INVALID_USAGE);
    }

    /// Gives the lock back once all the meetings are complete, or `None` if the work ends without a result.
    fn wait(
        &self,
        mut model: MutexGuard<'static, Model>,
        meetings: &[MeetingId],
    ) -> Option<MutexGuard<'static, Model>> {
        let mut patience = Patience::new();
        loop {
            let has_faulted = model.fault.is_some();
            let clique = model.cliques.get(self.batch.clique);
            if has_faulted || clique.members[&self.batch.rank].presence == Presence::Aborted {
                return None;
            }
            let Some(open) = meetings.iter().position(|&meeting| !clique.is_complete(meeting)) else {
                return Some(model);
            };
            match clique.failure {
                Some((_, since)) if since.elapsed() > TIME_TO_ABORT => {
                    model.fail_next_wait(self.operation, Code::TIMEOUT);
                    return None;
                }
                Some(_) => {}
                None => self.look_for_the_missing(&mut model, meetings[open], &self.batch.calls[open], &mut patience),
            }
            model = PROGRESS.wait_timeout(model, TICK).unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    fn look_for_the_missing(&self, model: &mut Model, id: MeetingId, call: &Collective, patience: &mut Patience) {
        let clique = &model.cliques.all[&self.batch.clique];
        let Some(Meeting { missing, .. }) = clique.meetings.get(&id) else { return };
        let waits = format!("rank {} waits in {call}, its call number {}, for", self.batch.rank, id.number);
        let device_of = |rank: usize| clique.members[&rank].owner.device;
        let is_lost = |rank: usize| {
            let member = &clique.members[&rank];
            member.presence == Presence::Aborted
                || (member.presence == Presence::Present && !model.is_alive(member.owner))
        };
        if missing.iter().any(|&rank| is_lost(rank)) {
            return model.cliques.get(self.batch.clique).fail(Status::REMOTE_ERROR);
        }
        if let Some(rank) = missing.iter().find(|rank| clique.members[rank].presence == Presence::Destroyed) {
            return self.report(
                model,
                &format!("{waits} rank {rank}, which has destroyed its communicator and never called it"),
            );
        }
        if !patience.has_run_out(model, |device| missing.iter().any(|&rank| device_of(rank) == device)) {
            return;
        }
        let elsewhere = missing.iter().find_map(|&rank| Some((rank, model.cliques.waiting_on(device_of(rank))?)));
        let what = match elsewhere {
            Some((rank, (clique, other))) => format!(
                "{waits} rank {rank}, whose device waits in {other} of {clique}: make the calls in the same order on every \
                 rank, or in one group"
            ),
            None => format!(
                "{waits} {}, which never called it. If that is only slow to come, call `set_collective_patience` or pass \
                 `--collective-patience`",
                name_ranks(missing.iter().copied())
            ),
        };
        self.report(model, &what);
    }
}
