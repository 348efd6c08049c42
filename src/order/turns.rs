//! Keeps two threads from queuing conflicting work on one piece of memory at the same moment.
//!
//! Between claiming memory and queuing its work, a thread must be alone with those bytes. Otherwise another thread
//! would record its event too early, and not wait for that work. Usually Rust's borrows see to this. But a graph's
//! replay uses buffers that it has not borrowed, and every kernel of a module reaches the module's variables.
//!
//! The record of such memory is *shared*, and whoever uses it takes a turn first. Two turns conflict if they have the
//! same memory, one of them writes it, and one of them has no borrow. They are served in the order of their asking:
//!
//! ```text
//! thread 1   to_vec of X, borrowed       has its turn
//! thread 2   a replay that writes X      waits for thread 1
//! thread 3   a launch that reads X       waits for thread 2, so that readers cannot starve a replay
//! thread 4   a launch that reads Y       has its turn
//! ```
//!
//! A turn covers all of an operation's memory in a context, and a copy between two takes theirs in a fixed order. So
//! turns cannot wait for each other in a circle, except through foreign work, whose closure may wait for anything:
//!
//! - A request that waits for foreign work holds up no later one.
//! - A thread that has a turn already does not queue, and gets an error where it would wait for other foreign work.

use super::open::OpenStream;
use super::uses::key_of;
use super::{Access, Usage};
use crate::error::{Error, Result};
use crate::sync::{Condvar, Lock};
use smallvec::SmallVec;
use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::PoisonError;

/// One access that an operation makes.
#[derive(Clone, Copy)]
pub(crate) struct Claim<'a> {
    pub usage: &'a Usage,
    pub access: Access,
    /// Whether the caller has a borrow of the memory that fits the access.
    pub is_borrowed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Length {
    /// It ends when one of our own calls returns.
    OneCall,
    /// The user's code runs during it.
    ForeignWork,
}

/// A claim of shared memory, by the key of its record.
#[derive(Clone, Copy)]
struct SharedClaim {
    key: usize,
    access: Access,
    is_borrowed: bool,
}

struct Request {
    ticket: u64,
    thread: usize,
    stream: usize,
    length: Length,
    /// Sorted by key.
    claims: SmallVec<[SharedClaim; 16]>,
    is_served: bool,
}

impl Request {
    fn conflicts_with(&self, other: &Self) -> bool {
        // One thread's work on one stream is in order anyway.
        let is_in_order = (self.thread, self.stream) == (other.thread, other.stream);
        !is_in_order && self.claims.iter().any(|claim| other.conflicts_with_claim(claim))
    }

    fn conflicts_with_claim(&self, other: &SharedClaim) -> bool {
        let first = self.claims.partition_point(|own| own.key < other.key);
        self.claims[first..].iter().take_while(|own| own.key == other.key).any(|own| {
            let is_written = own.access == Access::Write || other.access == Access::Write;
            is_written && !(own.is_borrowed && other.is_borrowed)
        })
    }
}

#[derive(Default)]
struct Requests {
    /// Sorted by ticket.
    open: Vec<Request>,
    next_ticket: u64,
}

impl Requests {
    fn waits_for_foreign_work(&self, request: &Request) -> bool {
        let mut foreign = self.open.iter().filter(|other| other.is_served && other.length == Length::ForeignWork);
        foreign.any(|other| request.conflicts_with(other))
    }

    fn is_any_waiting(&self) -> bool {
        self.open.iter().any(|request| !request.is_served)
    }
}

/// The turns of one context.
#[derive(Default)]
pub(crate) struct Turns {
    requests: Lock<Requests>,
    has_changed: Condvar,
}

thread_local! {
    /// How many turns this thread has, in all contexts. Its address names the thread.
    static OWN_TURNS: Cell<usize> = const { Cell::new(0) };
}

/// Ends the turn when it is dropped.
pub(crate) struct Turn<'a> {
    turns: &'a Turns,
    ticket: u64,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl Turns {
    /// Waits until this thread may queue these accesses on `stream`. They need no turn unless some memory is shared.
    #[inline(always)]
    pub fn take<'a>(
        &self,
        stream: &OpenStream,
        claims: impl Iterator<Item = Claim<'a>> + Clone,
        length: Length,
    ) -> Result<Option<Turn<'_>>> {
        let shared = claims.filter_map(|Claim { usage, access, is_borrowed }| {
            Some(SharedClaim { key: usage.shared_key()?, access, is_borrowed })
        });
        if shared.clone().next().is_none() {
            return Ok(None);
        }
        self.wait_for_turn(stream, shared.collect(), length).map(Some)
    }

    fn wait_for_turn(
        &self,
        stream: &OpenStream,
        mut claims: SmallVec<[SharedClaim; 16]>,
        length: Length,
    ) -> Result<Turn<'_>> {
        claims.sort_unstable_by_key(|claim| claim.key);
        let (thread, has_another_turn) = OWN_TURNS.with(|count| (std::ptr::from_ref(count).addr(), count.get() > 0));
        // Declared before the lock is taken, so that an error withdraws the request after the lock is let go.
        let turn;
        let mut requests = self.requests.lock()?;
        let ticket = requests.next_ticket;
        requests.next_ticket += 1;
        requests.open.push(Request {
            ticket,
            thread,
            stream: key_of(&stream.timeline),
            length,
            claims,
            is_served: false,
        });
        OWN_TURNS.set(OWN_TURNS.get() + 1);
        turn = Turn { turns: self, ticket, stays_on_its_thread: PhantomData };
        loop {
            let index = requests.open.partition_point(|request| request.ticket < ticket);
            let own = &requests.open[index];
            let is_ahead = |other: &&Request| {
                other.is_served
                    || (other.ticket < ticket && !has_another_turn && !requests.waits_for_foreign_work(other))
            };
            match requests.open.iter().filter(is_ahead).find(|other| own.conflicts_with(other)) {
                None => {
                    requests.open[index].is_served = true;
                    if length == Length::ForeignWork && requests.is_any_waiting() {
                        self.has_changed.notify_all();
                    }
                    return Ok(turn);
                }
                Some(other) if has_another_turn && (other.length == Length::ForeignWork || other.thread == thread) => {
                    return Err(Error::invalid(
                        "memory that this uses is lent to foreign work, and waiting for that here could deadlock: \
                         make the call after `foreign_work` has returned",
                    ));
                }
                Some(_) => requests = self.has_changed.wait(requests).unwrap_or_else(PoisonError::into_inner),
            }
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        OWN_TURNS.set(OWN_TURNS.get() - 1);
        let Ok(mut requests) = self.turns.requests.lock() else { return };
        requests.open.retain(|request| request.ticket != self.ticket);
        if requests.is_any_waiting() {
            self.turns.has_changed.notify_all();
        }
    }
}
