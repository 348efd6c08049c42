//! Communicators, their cliques, and the meetings of their collectives.

use super::{Collective, Kind, Status};
use crate::check::VectorClock;
use crate::model::handle::ContextInstance;
use crate::process::ThreadId;
use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::sync::Arc;
use std::time::Instant;

/// Cliques count from 1, in the order of their first rank's coming.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CliqueId(pub usize);

impl fmt::Display for CliqueId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "group {}", self.0)
    }
}

pub(crate) struct Communicator {
    pub owner: ContextInstance,
    pub clique: CliqueId,
    pub rank: usize,
    pub is_blocking: bool,
    pub is_finalized: bool,
    /// The error of a call. One that does not block keeps it for good.
    pub failure: Option<Status>,
    /// The end of its last work outside a graph, which the next waits for on whichever stream.
    pub last_work: VectorClock,
    /// Each of its batches has a clone.
    pub held_by_work: Arc<()>,
    /// The threads that have captured its work.
    pub captured_by: HashSet<ThreadId>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Presence {
    Present,
    Destroyed,
    Aborted,
}

pub(crate) struct Member {
    pub owner: ContextInstance,
    pub presence: Presence,
    /// How many calls it has begun on each channel. A rank that sends to itself is both ends, and counts for each.
    begun: BTreeMap<(Channel, bool), u64>,
}

/// The calls on one channel meet in the order in which they run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Channel {
    AllRanks,
    Pair { from: usize, to: usize },
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct MeetingId {
    pub channel: Channel,
    /// From 1.
    pub number: u64,
}

pub(crate) struct Part {
    pub rank: usize,
    pub call: Collective,
    /// What it has read.
    pub source: Vec<u8>,
}

pub(crate) struct Meeting {
    /// In the order of the ranks.
    pub parts: Vec<Arc<Part>>,
    /// The ranks that have yet to come.
    pub missing: Vec<usize>,
    /// How many have yet to take their results.
    staying: usize,
}

pub(crate) struct Clique {
    pub size: usize,
    pub members: BTreeMap<usize, Member>,
    pub meetings: BTreeMap<MeetingId, Meeting>,
    /// What `ncclCommGetAsyncError` gives every rank, and since when. No meeting is completed after that.
    pub failure: Option<(Status, Instant)>,
}

#[derive(Default)]
pub(crate) struct Cliques {
    /// A clique stays, without its meetings, when its ranks are gone.
    pub all: BTreeMap<CliqueId, Clique>,
    /// By the bytes of their ids.
    pub by_id: BTreeMap<Vec<u8>, CliqueId>,
    pub ids_made: u64,
}

impl Clique {
    pub fn new(size: usize) -> Self {
        Self { size, members: BTreeMap::new(), meetings: BTreeMap::new(), failure: None }
    }

    pub fn add(&mut self, rank: usize, owner: ContextInstance) {
        self.members.insert(rank, Member { owner, presence: Presence::Present, begun: BTreeMap::new() });
    }

    pub fn has_formed(&self) -> bool {
        self.members.len() == self.size
    }

    pub fn fail(&mut self, status: Status) {
        self.failure.get_or_insert((status, Instant::now()));
    }

    pub fn note_gone(&mut self, rank: usize, how: Presence) {
        self.members.entry(rank).and_modify(|member| member.presence = how);
        if !self.has_formed() {
            self.fail(Status::REMOTE_ERROR);
        }
        if self.members.values().all(|member| member.presence != Presence::Present) {
            self.meetings.clear();
        }
    }

    /// The meeting that a rank's next call goes to.
    pub fn next_meeting(&mut self, rank: usize, kind: Kind) -> MeetingId {
        let (channel, is_receiver) = match kind {
            Kind::Send { to } => (Channel::Pair { from: rank, to }, false),
            Kind::Receive { from } => (Channel::Pair { from, to: rank }, true),
            _ => (Channel::AllRanks, false),
        };
        let member = self.members.get_mut(&rank).expect("a rank with work has joined");
        let begun = member.begun.entry((channel, is_receiver)).or_default();
        *begun += 1;
        MeetingId { channel, number: *begun }
    }

    /// Adds a rank's part to a meeting. The error says how it differs from those that are there.
    pub fn meet(&mut self, id: MeetingId, part: Part) -> Result<(), String> {
        let meeting = self.meetings.entry(id).or_insert_with(|| {
            let missing: Vec<usize> = match id.channel {
                Channel::AllRanks => (0..self.size).collect(),
                Channel::Pair { from, to } => vec![from, to],
            };
            Meeting { parts: Vec::new(), staying: missing.len(), missing }
        });
        if let Some(other) = meeting.parts.first()
            && let Some(what) = other.call.disagreement(&part.call)
        {
            let [low, high] = if other.rank <= part.rank { [&**other, &part] } else { [&part, &**other] };
            return Err(format!(
                "ranks {0} and {2} disagree on the {what} in their call number {4}, or make their calls in different orders: \
                 rank {0} has called {1}, and rank {2} {3}",
                low.rank, low.call, high.rank, high.call, id.number
            ));
        }
        if let Some(index) = meeting.missing.iter().position(|&rank| rank == part.rank) {
            meeting.missing.remove(index);
        }
        meeting.parts.insert(meeting.parts.partition_point(|other| other.rank < part.rank), Arc::new(part));
        Ok(())
    }

    pub fn is_complete(&self, id: MeetingId) -> bool {
        self.meetings.get(&id).is_some_and(|meeting| meeting.missing.is_empty())
    }

    /// Gives one of its ranks the parts of a complete meeting.
    pub fn leave(&mut self, id: MeetingId) -> Vec<Arc<Part>> {
        let meeting = self.meetings.get_mut(&id).expect("the meeting is complete");
        meeting.staying -= 1;
        let parts = meeting.parts.clone();
        if meeting.staying == 0 {
            self.meetings.remove(&id);
        }
        parts
    }
}

impl Cliques {
    pub fn get(&mut self, id: CliqueId) -> &mut Clique {
        self.all.get_mut(&id).expect("cliques are never removed")
    }

    /// A call that is waiting for other ranks on a device.
    pub fn waiting_on(&self, device: usize) -> Option<(CliqueId, Collective)> {
        self.all.iter().find_map(|(&id, clique)| {
            let mut parts = clique
                .meetings
                .values()
                .filter(|meeting| !meeting.missing.is_empty())
                .flat_map(|meeting| &meeting.parts);
            let is_there = |member: &Member| member.owner.device == device && member.presence == Presence::Present;
            parts.find(|part| is_there(&clique.members[&part.rank])).map(|part| (id, part.call))
        })
    }
}

/// "rank 1", or "ranks 1, 2, 3". A long list is cut short.
pub(crate) fn name_ranks(ranks: impl Iterator<Item = usize>) -> String {
    let names: Vec<String> = ranks.take(17).map(|rank| rank.to_string()).collect();
    match names.len() {
        1 => format!("rank {}", names[0]),
        17 => format!("ranks {} and more", names[..16].join(", ")),
        _ => format!("ranks {}", names.join(", ")),
    }
}
