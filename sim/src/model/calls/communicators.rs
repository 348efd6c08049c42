//! Making and ending NCCL's communicators.

use crate::check::{Origin, VectorClock, ViolationKind};
use crate::code::Code;
use crate::model::call::Call;
use crate::model::capture::CaptureMode;
use crate::model::handle::{CommunicatorHandle, ContextInstance};
use crate::model::nccl::{Clique, CliqueId, Communicator, NcclAnswer, Presence, Status, name_ranks};
use crate::model::running_collective::{Patience, TICK};
use crate::model::state::{Model, PROGRESS};
use std::collections::HashSet;
use std::sync::Arc;

/// An id is text: this, and then the process and a number, or else the address from `NCCL_COMM_ID`.
const ID_PREFIX: &str = "cuscope-sim ";

fn ids_of_this_process() -> String {
    format!("{ID_PREFIX}process {}, id ", std::process::id())
}

impl Model {
    /// Makes a rank of every clique that has it die. Says how many there were.
    pub fn fail_rank(&mut self, rank: usize) -> usize {
        let has_it =
            |clique: &&mut Clique| clique.members.get(&rank).is_some_and(|member| member.presence == Presence::Present);
        self.cliques.all.values_mut().filter(has_it).map(|clique| clique.fail(Status::REMOTE_ERROR)).count()
    }
}

impl Call {
    pub fn new_clique_id(&mut self) -> Vec<u8> {
        self.cliques.ids_made += 1;
        match std::env::var("NCCL_COMM_ID") {
            Ok(address) if !address.is_empty() => format!("{ID_PREFIX}at {address}"),
            _ => format!("{}{}", ids_of_this_process(), self.cliques.ids_made),
        }
        .into_bytes()
    }

    /// The device that NVIDIA's runtime library takes for the current one.
    pub fn current_device(&mut self) -> NcclAnswer<usize> {
        self.start()?;
        Ok(if self.top_of_stack().is_some() { self.current_context()?.device } else { 0 })
    }

    /// Retains a device's primary context, and puts it in the place of the current one.
    fn switch_to_primary(&mut self, device: usize) -> NcclAnswer<ContextInstance> {
        let primary = self.retain_primary(device)?;
        self.pop_context();
        self.push_context(primary);
        Ok(self.current_context()?)
    }

    /// The clique that is forming at an id.
    fn clique_at(&mut self, id: &[u8], size: usize) -> NcclAnswer<CliqueId> {
        Status::INVALID_ARGUMENT.unless(id.starts_with(ID_PREFIX.as_bytes()))?;
        let is_an_address = id.starts_with(format!("{ID_PREFIX}at ").as_bytes());
        if !is_an_address && !id.starts_with(ids_of_this_process().as_bytes()) {
            self.not_simulated("a group of several processes");
            return Err(Status::INVALID_USAGE);
        }
        if let Some(&known) = self.cliques.by_id.get(id) {
            let clique = self.cliques.get(known);
            match (clique.has_formed(), clique.failure) {
                (false, None) => return Ok(known),
                _ if is_an_address => {}
                (false, Some((status, _))) => return Err(status),
                (true, _) => {
                    self.violation(ViolationKind::Collective, format_args!("the id has served for {known} already"));
                    return Err(Status::REMOTE_ERROR);
                }
            }
        }
        let new = CliqueId(self.cliques.all.len() + 1);
        self.cliques.all.insert(new, Clique::new(size));
        self.cliques.by_id.insert(id.to_vec(), new);
        Ok(new)
    }

    /// Makes a communicator. The end of the thread's group waits for the other ranks.
    pub fn join_clique(
        &mut self,
        id: &[u8],
        rank: usize,
        size: usize,
        device: usize,
        is_blocking: bool,
    ) -> NcclAnswer<CommunicatorHandle> {
        self.check_no_fault()?;
        let id = self.clique_at(id, size)?;
        let clique = self.cliques.get(id);
        let neighbour = clique.members.iter().find(|(_, member)| member.owner.device == device);
        let mistake = match neighbour {
            _ if clique.size != size => {
                let others = name_ranks(clique.members.keys().copied());
                Some(format!("rank {rank} gives the size as {size}, and {others} as {}", clique.size))
            }
            _ if clique.members.contains_key(&rank) => Some(format!("two communicators are rank {rank}")),
            Some((other, _)) => Some(format!("ranks {other} and {rank} are both on device {device}")),
            None => None,
        };
        if let Some(mistake) = mistake {
            clique.fail(Status::INVALID_USAGE);
            self.violation(ViolationKind::Collective, format_args!("in NCCL's {id}, {mistake}"));
            return Err(Status::INVALID_USAGE);
        }
        let owner = self.switch_to_primary(device)?;
        self.cliques.get(id).add(rank, owner);
        let communicator = Communicator {
            owner,
            clique: id,
            rank,
            is_blocking,
            is_finalized: false,
            failure: None,
            last_work: VectorClock::default(),
            held_by_work: Arc::default(),
            captured_by: HashSet::new(),
        };
        let handle = self.objects.insert(communicator, Origin::here());
        self.this_thread().nccl_group.joining.push(handle);
        PROGRESS.notify_all();
        Ok(handle)
    }

    /// Blocks until all ranks have come. If they do not, the communicator is removed.
    pub(super) fn wait_for_clique(&mut self, handle: CommunicatorHandle) -> NcclAnswer {
        let mut patience = Patience::new();
        loop {
            let id = self.communicator(handle)?.clique;
            let is_late = patience.has_run_out(self, |_| true);
            let clique = self.cliques.get(id);
            match clique.failure {
                _ if clique.has_formed() => return Ok(()),
                Some((status, _)) => return self.remove_communicator(handle, Presence::Aborted).and(Err(status)),
                None if is_late => {
                    clique.fail(Status::INVALID_USAGE);
                    let missing = name_ranks((0..clique.size).filter(|rank| !clique.members.contains_key(rank)));
                    let what = format!(
                        "in NCCL's {id}, {missing} never joined: each needs a thread of this process, or all a group"
                    );
                    self.violation(ViolationKind::Collective, what);
                }
                None => self.wait_for_progress(TICK),
            }
        }
    }

    pub(super) fn communicator(&mut self, handle: CommunicatorHandle) -> NcclAnswer<&mut Communicator> {
        self.check_exists(handle).or(Err(Status::INVALID_ARGUMENT))?;
        Ok(&mut self.objects[handle])
    }

    /// Its rank, the size of its clique, and its device.
    pub fn communicator_facts(&mut self, handle: CommunicatorHandle) -> NcclAnswer<(usize, usize, usize)> {
        let &mut Communicator { rank, clique, owner, .. } = self.communicator(handle)?;
        Ok((rank, self.cliques.get(clique).size, owner.device))
    }

    /// What `ncclCommGetAsyncError` tells. `None` is success.
    pub fn communicator_state(&mut self, handle: CommunicatorHandle) -> NcclAnswer<Option<Status>> {
        let &mut Communicator { failure, clique, .. } = self.communicator(handle)?;
        let clique = self.cliques.get(clique);
        let joining = (!clique.has_formed()).then_some(Status::IN_PROGRESS);
        Ok(failure.or(clique.failure.map(|(status, _)| status)).or(joining))
    }

    /// Fails unless a communicator can take a call.
    pub(super) fn check_ready(&mut self, handle: CommunicatorHandle) -> NcclAnswer {
        match self.communicator_state(handle)? {
            Some(Status::IN_PROGRESS) => Err(Status::INVALID_ARGUMENT),
            Some(status) => Err(status),
            None => Status::INVALID_ARGUMENT.unless(!self.objects[handle].is_finalized),
        }
    }

    pub fn finalize_communicator(&mut self, handle: CommunicatorHandle) -> NcclAnswer {
        self.check_ready(handle)?;
        self.objects[handle].is_finalized = true;
        if self.objects[handle].is_blocking {
            return self.wait_for_its_work(handle);
        }
        // NCCL synchronizes its streams on a new thread, which is in global capture mode. It only logs the refusal.
        let _ = self.ruin(Code::STREAM_CAPTURE_UNSUPPORTED, |_, capture| capture.mode == CaptureMode::Global);
        Err(Status::IN_PROGRESS)
    }

    /// Blocks until no stream and no graph has a communicator's work.
    fn wait_for_its_work(&mut self, handle: CommunicatorHandle) -> NcclAnswer {
        let (mut patience, thread) = (Patience::new(), self.thread);
        loop {
            let communicator = self.communicator(handle)?;
            if Arc::strong_count(&communicator.held_by_work) == 1 {
                return Ok(());
            }
            // Another thread's graph may go at any time, but not one that this thread has yet to destroy.
            let (rank, clique) = (communicator.rank, communicator.clique);
            if communicator.captured_by.contains(&thread) && patience.has_run_out(self, |_| true) {
                let what = format!(
                    "in NCCL's {clique}, rank {rank} waits for ever while a graph has its work: destroy the graph first"
                );
                self.violation(ViolationKind::Collective, what);
                return Ok(());
            }
            self.wait_for_progress(TICK / 10);
        }
    }

    /// `how` is `Destroyed`, which lets its work finish first, or `Aborted`, which ends that.
    pub fn end_communicator(&mut self, handle: CommunicatorHandle, how: Presence) -> NcclAnswer {
        let &mut Communicator { clique, rank, .. } = self.communicator(handle)?;
        if how == Presence::Aborted {
            self.cliques.get(clique).note_gone(rank, how);
            PROGRESS.notify_all();
        }
        self.wait_for_its_work(handle)?;
        self.remove_communicator(handle, how)
    }

    fn remove_communicator(&mut self, handle: CommunicatorHandle, how: Presence) -> NcclAnswer {
        let &mut Communicator { clique, rank, owner, .. } = self.communicator(handle)?;
        self.objects.remove(handle);
        self.cliques.get(clique).note_gone(rank, how);
        PROGRESS.notify_all();
        Ok(self.release_primary(owner.device)?)
    }
}
