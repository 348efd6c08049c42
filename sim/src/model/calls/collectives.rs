//! NCCL's groups, and queuing their collectives.

use crate::check::ViolationKind;
use crate::model::call::Call;
use crate::model::graph::Action;
use crate::model::handle::{CommunicatorHandle, KnownStream, StreamHandle};
use crate::model::nccl::{Batch, Collective, Kind, NcclAnswer, OpenGroup, Status};
use crate::model::work::Work;
use std::sync::Arc;

impl Call {
    pub fn start_group(&mut self) {
        self.this_thread().nccl_group.depth += 1;
    }

    /// Runs a call as a part of the thread's group, or as a group of its own.
    pub fn in_group(&mut self, body: impl FnOnce(&mut Self) -> NcclAnswer) -> NcclAnswer {
        self.start_group();
        let added = body(self);
        let group = &mut self.this_thread().nccl_group;
        group.failure = group.failure.or(added.err());
        added.and(self.end_group())
    }

    /// A communicator that does not block keeps the error of any call.
    pub fn note_refusal(&mut self, handle: CommunicatorHandle, status: Status) {
        if let Some(communicator) = self.objects.get_mut(handle).filter(|communicator| !communicator.is_blocking) {
            communicator.failure.get_or_insert(status);
        }
    }

    pub fn add_collective(&mut self, handle: CommunicatorHandle, stream: StreamHandle, call: Collective) -> NcclAnswer {
        self.check_ready(handle)?;
        let (rank, size, _) = self.communicator_facts(handle)?;
        Status::INVALID_ARGUMENT.unless(call.kind.named_rank().is_none_or(|named| named < size))?;
        if call.kind.reduction().is_some() && call.element.reduce.is_none() {
            self.not_simulated(format_args!("arithmetic on {}", call.element.name));
            return Err(Status::INVALID_ARGUMENT);
        }
        // NCCL makes its own context current for the call.
        let owner = self.objects[handle].owner;
        self.push_context(owner.handle);
        let stream = self.find_stream(stream);
        self.pop_context();
        let stream = stream?;
        if stream.owner != owner {
            let what = format!("rank {rank} is of {owner}: wrong context for {}", self.objects.describe(stream.handle));
            self.violation(ViolationKind::WrongContext, what);
            return Err(Status::CUDA_ERROR);
        }
        self.check_no_fault()?;
        if call.count > 0 || matches!(call.kind, Kind::Send { .. } | Kind::Receive { .. }) {
            self.this_thread().nccl_group.calls.push((handle, stream, call));
        }
        Ok(())
    }

    pub fn end_group(&mut self) -> NcclAnswer {
        let group = &mut self.this_thread().nccl_group;
        group.depth = group.depth.checked_sub(1).ok_or(Status::INVALID_USAGE)?;
        if group.depth > 0 {
            return Ok(());
        }
        let OpenGroup { joining, mut calls, failure, .. } = std::mem::take(group);
        failure.map_or(Ok(()), Err)?;
        let mut is_in_progress = false;
        for handle in joining {
            match self.communicator(handle)?.is_blocking {
                true => self.wait_for_clique(handle)?,
                false => is_in_progress = true,
            }
        }
        while let Some(&(handle, ..)) = calls.first() {
            let own = calls.extract_if(.., |(other, ..)| *other == handle);
            let (streams, own): (Vec<KnownStream>, Vec<Collective>) =
                own.map(|(_, stream, call)| (stream, call)).unzip();
            self.queue_batch(handle, &streams, own).inspect_err(|&status| self.note_refusal(handle, status))?;
            is_in_progress |= !self.objects[handle].is_blocking && self.communicator_facts(handle)?.1 > 1;
        }
        Status::IN_PROGRESS.unless(!is_in_progress)
    }

    /// The work comes after all that the streams have, and they all wait for it.
    fn queue_batch(
        &mut self,
        handle: CommunicatorHandle,
        streams: &[KnownStream],
        calls: Vec<Collective>,
    ) -> NcclAnswer {
        streams.iter().try_for_each(|stream| self.check_exists(stream.handle))?;
        let communicator = self.communicator(handle)?;
        let (clique, rank, mut waits_for) = (communicator.clique, communicator.rank, communicator.last_work.clone());
        let count = |kind: Kind| calls.iter().filter(|call| call.kind == kind).count();
        Status::INVALID_USAGE.unless(count(Kind::Send { to: rank }) == count(Kind::Receive { from: rank }))?;
        let work = Work::Collectives(Arc::new(Batch {
            clique,
            rank,
            calls,
            _holds_communicator: communicator.held_by_work.clone(),
        }));

        let (first, thread) = (streams[0], self.thread);
        let others: Vec<KnownStream> = streams.iter().copied().filter(|other| other.handle != first.handle).collect();
        if streams.iter().any(|stream| self.objects[stream.handle].capture.is_some()) {
            if !others.is_empty() {
                self.not_simulated("capturing a group that has one communicator on two streams");
                return Err(Status::INVALID_USAGE);
            }
            self.objects[handle].captured_by.insert(thread);
            return Ok(self.add_node(first, Action::Work(work))?);
        }
        for &other in &others {
            waits_for.join(&self.queues.end_of(other.handle.queue()));
            waits_for.join(&self.implicit_order(other));
        }
        self.submit_after(first, work, waits_for)?;
        let end = self.queues.end_of(first.handle.queue());
        others.into_iter().try_for_each(|other| self.submit_after(other, Work::Wait, end.clone()))?;
        self.objects[handle].last_work = end;
        Ok(())
    }
}
