//! Queuing collectives. A single one is a group of one.

use super::Communicator;
use super::calls::{Call, Kind};
use super::failure::{self, ABORT_DELAY};
use super::library::{RawComm, Status};
use super::rank::Handle;
use crate::driver::RawStream;
use crate::error::{Error, Result};
use crate::order::{Failure, is_capturing};
use crate::stream::{Operand, Operation, Stream};
use smallvec::SmallVec;
use std::fmt;
use std::ptr;
use std::time::Instant;

/// Collectives that start together: those of several ranks that one thread drives, or one rank's sends and receives.
///
/// It keeps their buffers borrowed, and nothing happens until [`launch`](Self::launch). See the [module](super) for an example.
#[derive(Default)]
#[must_use = "nothing happens until `launch` is called"]
pub struct Group<'a> {
    pub(super) calls: Vec<Call<'a>>,
}

impl Group<'_> {
    /// A group with no calls yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Queues all the calls.
    ///
    /// # Errors
    /// If one communicator's calls name two streams, or a rank sends to itself and does not receive that.
    pub fn launch(self) -> Result<()> {
        launch(&self.calls)
    }
}

impl fmt::Debug for Group<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Group").field("calls", &self.calls.len()).finish()
    }
}

/// A communicator of the group, and its stream.
type Member<'a> = (&'a Communicator, &'a Stream);

pub(super) fn launch(calls: &[Call<'_>]) -> Result<()> {
    check_and_queue(calls)
        .inspect_err(|_| failure::wait_until_marked(calls.iter().map(|call| call.communicator.shared())))
}

fn check_and_queue(calls: &[Call<'_>]) -> Result<()> {
    let mut members = SmallVec::<[Member<'_>; 8]>::new();
    for call in calls {
        match members.iter().find(|(communicator, _)| ptr::eq(*communicator, call.communicator)) {
            None => members.push((call.communicator, call.stream)),
            Some((_, stream)) if *stream == call.stream => {}
            Some(_) => {
                return Err(Error::invalid("a group has one communicator on two streams: use one for all its calls"));
            }
        }
    }
    for (communicator, _) in &members {
        communicator.shared().check()?;
        check_calls_to_itself(communicator, calls)?;
    }
    // Every thread takes turns and locks in this order.
    members.sort_by_key(|(communicator, _)| (communicator.context().id(), ptr::from_ref(communicator.shared())));
    let mut streams = SmallVec::new();
    claim_and_issue(calls, &members, &mut streams).inspect_err(|error| {
        // Another communicator has failed while these were queued, so they could send its partial data.
        if streams.len() == members.len() && matches!(error, Error::Communication { .. }) {
            members.iter().for_each(|(communicator, _)| _ = communicator.shared().failure.set(error.clone()));
        }
    })
}

fn check_calls_to_itself(communicator: &Communicator, calls: &[Call<'_>]) -> Result<()> {
    let peer = communicator.rank();
    let shapes = |kind: Kind| {
        calls
            .iter()
            .filter(move |call| ptr::eq(call.communicator, communicator) && call.kind == kind)
            .map(|call| call.shape)
    };
    match shapes(Kind::Send { peer }).eq(shapes(Kind::Receive { peer })) {
        true => Ok(()),
        false => Err(Error::invalid(format!(
            "rank {peer} names itself as its peer: that needs a send and a receive of one length and type, in one `Group`"
        ))),
    }
}

/// Submits to one member's stream inside another's, so that all have claimed their memory when NCCL is called.
/// `handles` has the streams of the members that have done so.
fn claim_and_issue(calls: &[Call<'_>], members: &[Member<'_>], handles: &mut SmallVec<[RawStream; 8]>) -> Result<()> {
    let Some(&(communicator, stream)) = members.get(handles.len()) else { return issue(calls, members, handles) };
    stream.submit(Operation::Collective, &operands_of(communicator, calls), |live| {
        handles.push(live.raw());
        claim_and_issue(calls, members, handles)
    })
}

fn operands_of<'a>(communicator: &'a Communicator, calls: &[Call<'a>]) -> SmallVec<[Operand<'a>; 4]> {
    calls
        .iter()
        .filter(|call| ptr::eq(call.communicator, communicator))
        .flat_map(Call::memory)
        .chain([communicator.operand()])
        .collect()
}

fn issue(calls: &[Call<'_>], members: &[Member<'_>], streams: &[RawStream]) -> Result<()> {
    let Some(&(last, _)) = members.last() else { return Ok(()) };
    // NCCL sets the thread's context as it likes, and the end of a scope undoes that.
    let _scope = last.context().enter()?;
    let locks = members.iter().map(|(communicator, _)| communicator.shared().handle.lock());
    let locks = locks.collect::<Result<SmallVec<[_; 8]>>>()?;
    let mut comms = SmallVec::<[RawComm; 8]>::new();
    for ((communicator, _), handle) in members.iter().zip(&locks) {
        communicator.shared().check()?;
        let Handle::Open(comm) = **handle else {
            unreachable!("only a failure closes the handle of a communicator that is held")
        };
        comms.push(comm);
    }

    let (nccl, since) = (last.shared().nccl, Instant::now());
    let issue_one = |call: &Call<'_>| {
        let member = members.iter().position(|(communicator, _)| ptr::eq(*communicator, call.communicator));
        let member = member.expect("each call's communicator is a member");
        // SAFETY: we have the handle's lock, and are inside `submit` for this stream with these operands.
        let (name, status) = unsafe { call.issue(comms[member], streams[member]) };
        nccl.check(name, status)
    };
    let issued = match calls {
        [only] => issue_one(only),
        // SAFETY: neither call has a requirement, and a group that was started is always ended.
        _ => nccl.check("ncclGroupStart", unsafe { (nccl.start_group)() }).and_then(|_| {
            let added = calls.iter().try_for_each(|call| issue_one(call).map(drop));
            // SAFETY: as above.
            added.and(nccl.check("ncclGroupEnd", unsafe { (nccl.end_group)() }))
        }),
    };
    // The work is on the streams only once NCCL is ready again.
    let queued = members.iter().zip(comms).try_for_each(|((communicator, _), comm)| match &issued {
        Ok(Status::SUCCESS) => Ok(()),
        // SAFETY: it is the rank's handle, under its lock.
        Ok(_) => unsafe {
            communicator.shared().wait_until_ready(
                comm,
                since,
                "the other ranks, which need threads of their own or one `Group`, have not made this call",
            )
        },
        Err(cause) => Err(communicator.shared().fail(cause)),
    });
    drop(locks);
    queued.inspect_err(|error| members.iter().for_each(|member| abandon(member, calls, error)))
}

/// After an error, NCCL may have queued the work or not, and may yet do so until it is aborted.
#[cold]
fn abandon(&(communicator, stream): &Member<'_>, calls: &[Call<'_>], error: &Error) {
    let rank = communicator.shared();
    rank.failure.get_or_init(|| error.clone());
    let own_calls = calls.iter().filter(|call| ptr::eq(call.communicator, communicator));
    let memory = own_calls.flat_map(Call::memory).filter_map(Operand::keep).collect();
    if let Ok(mut abandoned) = communicator.resource.abandoned.lock() {
        abandoned.push((stream.clone(), memory));
    }
    // `submit` sees the count change, and spoils what the call was to write.
    let _ =
        failure::count(communicator.context(), &Failure { error: error.clone(), handle: rank.users_handle.clone() });
    // The streams that NCCL was given end with the capture.
    if is_capturing() {
        rank.wait_for_the_abort(3 * ABORT_DELAY);
    }
}
