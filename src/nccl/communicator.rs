//! `Communicator`, and the ways to make one.

use super::library::{Config, RawComm, nccl};
use super::rank::{Handle, Rank, RankResource};
use super::{Id, exit, failure, watch};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::order::{Access, Usage, refuse_in_capture};
use crate::release::{AutoRelease, LeakRecord, Release, finish_releases};
use crate::stream::{Operand, Resource};
use crate::sync::Lock;
use crate::util::KeptAlive;
use std::fmt;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(60);
/// It is short because the wait is for all releases, and another rank's may need our next collective.
const WAIT_FOR_DROPPED_GRAPHS: Duration = Duration::from_secs(1);

/// One rank of a group, in a primary context.
///
/// Every rank must make the same collectives in the same order. Give each rank a thread, or drive several from one
/// with a [`Group`](super::Group). A call returns once its work is queued, but the first of each kind may wait for the
/// other ranks, to connect to them.
///
/// A drop does not block. The communicator is released once its graphs are gone and its collectives have ended.
///
/// NCCL's own threads can ruin another library's graph capture in global mode, so have that capture in thread-local mode.
pub struct Communicator {
    /// It is dropped first. The release must know of a panic, or it would destroy a rank that has to be aborted.
    users_handle: UsersHandle,
    pub(super) resource: Arc<AutoRelease<RankResource>>,
}

/// Tells streams that the user still has the communicator, and the other ranks if its thread has panicked.
struct UsersHandle {
    _alive: Arc<()>,
    rank: Arc<Rank>,
}

impl Drop for UsersHandle {
    fn drop(&mut self) {
        // Its peers would wait for it until their time limit.
        if std::thread::panicking() && self.rank.has_peers_in_this_process() {
            self.rank.fail("its thread has panicked");
        }
    }
}

impl Communicator {
    /// A group with one rank for each of these contexts, in their order. Its time limit is a minute.
    ///
    /// # Errors
    /// Unless they are the primary contexts of different devices. [`Error::NcclNotFound`] if the library is missing.
    #[track_caller]
    pub fn all(contexts: &[Context]) -> Result<Vec<Self>> {
        let first =
            contexts.first().ok_or_else(|| Error::invalid("a group needs a rank: pass at least one context"))?;
        for (rank, context) in contexts.iter().enumerate() {
            check_primary(context)?;
            if let Some(other) = contexts[..rank].iter().position(|other| other.device() == context.device()) {
                let device = context.device().ordinal();
                return Err(Error::invalid(format!(
                    "ranks {other} and {rank} are both on device {device}: give each its own"
                )));
            }
        }
        Self::start(Id::new(first)?, contexts.iter().enumerate().collect(), contexts.len(), DEFAULT_TIME_LIMIT)
    }

    /// Joins the group that meets at `id`, as one of `size` ranks, in any processes and on any machines.
    ///
    /// It waits for the other ranks for `time_limit`, which is then the communicator's [time limit](Self::set_time_limit).
    ///
    /// # Errors
    /// [`Error::Communication`] if they have not all come by then. [`Error::NcclNotFound`] if the library is missing.
    #[track_caller]
    pub fn join(context: &Context, id: Id, rank: usize, size: usize, time_limit: Duration) -> Result<Self> {
        check_primary(context)?;
        if rank >= size || i32::try_from(size).is_err() {
            return Err(Error::invalid(format!("there is no rank {rank} in a group of {size}: ranks count from 0")));
        }
        Ok(Self::start(id, vec![(rank, context)], size, time_limit)?.remove(0))
    }

    #[track_caller]
    fn start(id: Id, ranks: Vec<(usize, &Context)>, size: usize, time_limit: Duration) -> Result<Vec<Self>> {
        refuse_in_capture()?;
        // NCCL lets this override our configuration.
        if std::env::var("NCCL_COMM_BLOCKING").is_ok_and(|value| value.trim() == "1") {
            return Err(Error::invalid("with NCCL_COMM_BLOCKING=1, no time limit could end NCCL's waits: unset it"));
        }
        let (nccl, since, failure) = (nccl()?, Instant::now(), Arc::new(OnceLock::new()));
        let mut all = Vec::new();
        // None of these calls blocks, so one thread can start them all and then wait.
        for (number, context) in ranks {
            let (alive, collectives) = (Arc::new(()), Usage::default().share()?);
            let rank = Arc::new(Rank {
                nccl,
                number,
                size,
                context: context.id(),
                handle: Lock::new(Handle::Gone),
                collectives,
                failure: failure.clone(),
                abort_at: OnceLock::new(),
                time_limit_millis: 0.into(),
                users_handle: Arc::downgrade(&alive),
                watching: Lock::default(),
                has_joined: false.into(),
                is_released: false.into(),
            });
            rank.set_time_limit(time_limit);
            failure::register(&rank)?;
            let resource = RankResource {
                rank: rank.clone(),
                abandoned: Lock::default(),
                context: context.clone(),
                is_closing: false,
            };
            let resource = Arc::new(AutoRelease::new(resource, LeakRecord::before::<RankResource>(context.id())));
            all.push(Self { users_handle: UsersHandle { _alive: alive, rank: rank.clone() }, resource });
            let started = init(&rank, context, id);
            // After a failure too, since it is the watcher that aborts.
            let watched = watch::start(&rank, context).and(exit::stay_ahead_while_joining(rank.clone()));
            started.and(watched).inspect_err(|error| fail_to_join(&rank, error))?;
        }
        let joined = all.iter().try_for_each(|communicator| communicator.wait_for_peers(since));
        exit::get_ahead_of_nccl();
        joined.map(|()| all)
    }

    fn wait_for_peers(&self, since: Instant) -> Result<()> {
        let rank = self.shared();
        let waited = self.context().run(|_| match *rank.handle.lock()? {
            // SAFETY: it is the rank's handle, under its lock.
            Handle::Open(comm) => unsafe { rank.wait_until_ready(comm, since, "not all ranks have joined") },
            _ => rank.check(),
        });
        waited.inspect_err(|error| fail_to_join(rank, error))?;
        rank.has_joined.store(true, SeqCst);
        Ok(())
    }

    /// This rank's number, from 0.
    pub fn rank(&self) -> usize {
        self.shared().number
    }

    /// The number of ranks in the group.
    pub fn size(&self) -> usize {
        self.shared().size
    }

    /// The context that its buffers and streams must belong to.
    pub fn context(&self) -> &Context {
        &self.resource.context
    }

    /// Sets how long collectives may take to finish, with the work that is queued before them, until the communicator fails.
    ///
    /// NCCL notices a dead peer at once where it talks through sockets. Between the devices of one machine it does not,
    /// and this limit is what ends the wait.
    pub fn set_time_limit(&self, limit: Duration) {
        self.shared().set_time_limit(limit);
    }

    /// Waits for its collectives, and drops this handle. Unless a graph still has the communicator, lets NCCL send what it
    /// still has, and releases it. Call it before the process ends, or a peer may miss the last of its data.
    ///
    /// # Errors
    /// If the communicator has failed, which is how a rank that only sends learns of that. It is released all the same.
    pub fn close(self) -> Result<()> {
        let rank = self.users_handle.rank.clone();
        drop(self.users_handle);
        let wait_for_collectives =
            || self.resource.context.run(|current| rank.collectives.wait(current, Access::Write, None));
        // A graph that has been dropped lets go in the background, right after its last replay.
        if Arc::strong_count(&self.resource) > 1 && refuse_in_capture().and_then(|()| wait_for_collectives()).is_ok() {
            let _ = finish_releases(WAIT_FOR_DROPPED_GRAPHS);
        }
        let Some(mut resource) = Arc::into_inner(self.resource) else {
            return rank.check().inspect_err(|_| failure::wait_until_marked([&*rank]));
        };
        resource.is_closing = true;
        resource.close().and(rank.check())
    }

    pub(super) fn shared(&self) -> &Rank {
        &self.resource.rank
    }

    pub(super) fn operand(&self) -> Operand<'_> {
        Operand::new(self.context(), self).unborrowed(&self.shared().collectives, Access::Write)
    }
}

fn check_primary(context: &Context) -> Result<()> {
    match context.is_primary() {
        true => Ok(()),
        false => Err(Error::invalid("NCCL works only in a primary context: get it with `Context::primary`")),
    }
}

fn fail_to_join(rank: &Rank, error: &Error) {
    rank.fail(&error.to_string());
    failure::wait_until_marked([rank]);
}

/// Begins to join. NCCL gives the handle at once, and may give one with an error too.
fn init(rank: &Rank, context: &Context, id: Id) -> Result<()> {
    // NCCL sets the thread's context as it likes, and the end of a scope undoes that.
    let _scope = context.enter()?;
    context.run(|_| {
        let (mut handle, mut comm, mut config) = (rank.handle.lock()?, RawComm::default(), Config::NON_BLOCKING);
        // SAFETY: the handle and the configuration are writable, and the numbers were checked to fit.
        let status = unsafe { (rank.nccl.init)(&mut comm, rank.size as i32, id.0, rank.number as i32, &mut config) };
        exit::get_ahead_of_nccl();
        if comm != RawComm::default() {
            *handle = Handle::Open(comm);
        }
        rank.nccl.check("ncclCommInitRankConfig", status).map(drop).map_err(|cause| rank.fail(&cause))
    })
}

impl Resource for Communicator {
    fn name(&self) -> &'static str {
        RankResource::NAME
    }

    fn keep(&self) -> Result<KeptAlive> {
        Ok(self.resource.clone())
    }
}

impl fmt::Debug for Communicator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Communicator");
        fields.field("rank", &self.rank()).field("size", &self.size()).field("context", self.context()).finish()
    }
}
