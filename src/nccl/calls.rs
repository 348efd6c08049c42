//! The collectives: their checks, and the same methods on `Communicator` and on `Group`.

use super::library::{RawComm, Status};
use super::{Communicator, Element, Group, Reduce};
use crate::driver::RawStream;
use crate::error::{Error, Result};
use crate::memory::{DeviceView, DeviceViewMut};
use crate::order::Access;
use crate::stream::{Operand, Stream};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    AllReduce(Reduce),
    Broadcast { root: usize },
    Reduce { reduce: Reduce, root: usize },
    AllGather,
    ReduceScatter(Reduce),
    Send { peer: usize },
    Receive { peer: usize },
}

/// A collective that has been checked. It borrows its memory.
pub(super) struct Call<'a> {
    pub communicator: &'a Communicator,
    pub stream: &'a Stream,
    pub kind: Kind,
    /// The count as NCCL takes it, which is that of the shorter side, and the type.
    pub shape: (usize, i32),
    source: Option<(u64, Operand<'a>)>,
    target: Option<(u64, Operand<'a>)>,
}

impl<'a> Call<'a> {
    fn new<T: Element>(
        communicator: &'a Communicator,
        stream: &'a Stream,
        kind: Kind,
        target: Option<DeviceViewMut<'a, T>>,
        source: Option<DeviceView<'a, T>>,
    ) -> Result<Self> {
        let (target, size) = (target.map(DeviceViewMut::into_view), communicator.size());
        stream.context().must_own("communicator", communicator.context())?;
        target.iter().chain(&source).try_for_each(|view| stream.context().must_own("buffer", view.context()))?;
        if let Kind::Broadcast { root: rank }
        | Kind::Reduce { root: rank, .. }
        | Kind::Send { peer: rank }
        | Kind::Receive { peer: rank } = kind
            && rank >= size
        {
            return Err(Error::invalid(format!("there is no rank {rank} in a group of {size}: ranks count from 0")));
        }
        let [target_len, source_len] = [target, source].map(|view| view.map_or(0, |view| view.len()));
        let len = match kind {
            Kind::AllGather => part_len(("source", source_len), ("target", target_len), size)?,
            Kind::ReduceScatter(_) => part_len(("target", target_len), ("source", source_len), size)?,
            _ => target_len.max(source_len),
        };
        let side = |view: Option<DeviceView<'a, T>>, access| {
            view.map(|view| (view.extent.address, view.allocation.operand(access)))
        };
        Ok(Self {
            communicator,
            stream,
            kind,
            shape: (len, T::TYPE),
            source: side(source, Access::Read),
            target: side(target, Access::Write),
        })
    }

    pub fn memory(&self) -> impl Iterator<Item = Operand<'a>> {
        self.source.into_iter().chain(self.target).map(|(_, operand)| operand)
    }

    /// Makes NCCL's call, and gives its name and its answer.
    ///
    /// # Safety
    /// The handles must be the communicator's, under its lock, and that of a live stream which has claimed the operands.
    pub unsafe fn issue(&self, comm: RawComm, stream: RawStream) -> (&'static str, Status) {
        let (nccl, (len, element)) = (self.communicator.shared().nccl, self.shape);
        let to = self.target.map_or(0, |(address, _)| address);
        // With no source, it works in place.
        let from = self.source.map_or(to, |(address, _)| address);
        // SAFETY: the caller's promise; `new` has checked the lengths and the ranks.
        unsafe {
            match self.kind {
                Kind::AllReduce(reduce) => {
                    ("ncclAllReduce", (nccl.all_reduce)(from, to, len, element, reduce as i32, comm, stream))
                }
                Kind::Broadcast { root } => {
                    ("ncclBroadcast", (nccl.broadcast)(from, to, len, element, root as i32, comm, stream))
                }
                Kind::Reduce { reduce, root } => {
                    ("ncclReduce", (nccl.reduce)(from, to, len, element, reduce as i32, root as i32, comm, stream))
                }
                Kind::AllGather => ("ncclAllGather", (nccl.all_gather)(from, to, len, element, comm, stream)),
                Kind::ReduceScatter(reduce) => {
                    ("ncclReduceScatter", (nccl.reduce_scatter)(from, to, len, element, reduce as i32, comm, stream))
                }
                Kind::Send { peer } => ("ncclSend", (nccl.send)(from, len, element, peer as i32, comm, stream)),
                Kind::Receive { peer } => ("ncclRecv", (nccl.receive)(to, len, element, peer as i32, comm, stream)),
            }
        }
    }
}

/// Checks that one side has a part for each rank. Each side comes with its name.
fn part_len((part, len): (&str, usize), (whole, whole_len): (&str, usize), ranks: usize) -> Result<usize> {
    match len.checked_mul(ranks) == Some(whole_len) {
        true => Ok(len),
        false => Err(Error::invalid(format!(
            "the {whole} has {whole_len} elements, and needs the {part}'s {len} for each of {ranks} ranks"
        ))),
    }
}

/// Each entry gives the kind of call, its target and its source.
macro_rules! collectives {
    ($($(#[$doc:meta])* fn $name:ident($($parameter:ident: $type:ty),*) = ($kind:expr, $target:expr, $source:expr);)*) => {
        impl Communicator {$(
            $(#[$doc])*
            pub fn $name<'a, T: Element>(&self, $($parameter: $type,)* stream: &Stream) -> Result<()> {
                super::group::launch(&[Call::new::<T>(self, stream, $kind, $target, $source)?])
            }
        )*}

        impl<'a> Group<'a> {$(
            #[doc = concat!("Adds a [`Communicator::", stringify!($name), "`] to the group.")]
            pub fn $name<T: Element>(&mut self, communicator: &'a Communicator, $($parameter: $type,)* stream: &'a Stream) -> Result<()> {
                Call::new::<T>(communicator, stream, $kind, $target, $source).map(|call| self.calls.push(call))
            }
        )*}
    };
}

collectives! {
    /// Combines the ranks' buffers, and leaves the result in each.
    fn all_reduce(buffer: impl Into<DeviceViewMut<'a, T>>, reduce: Reduce) =
        (Kind::AllReduce(reduce), Some(buffer.into()), None);

    /// Copies the buffer of rank `root` into those of the others.
    fn broadcast(buffer: impl Into<DeviceViewMut<'a, T>>, root: usize) =
        (Kind::Broadcast { root }, Some(buffer.into()), None);

    /// Combines the ranks' buffers into that of rank `root`. The others' stay as they are.
    fn reduce(buffer: impl Into<DeviceViewMut<'a, T>>, reduce: Reduce, root: usize) =
        (Kind::Reduce { reduce, root }, Some(buffer.into()), None);

    /// Puts every rank's source into each target, in the order of the ranks. The target is that many times as long.
    fn all_gather(target: impl Into<DeviceViewMut<'a, T>>, source: impl Into<DeviceView<'a, T>>) =
        (Kind::AllGather, Some(target.into()), Some(source.into()));

    /// Combines the ranks' sources, and gives each rank its part of the result. The source has a part for each rank.
    fn reduce_scatter(target: impl Into<DeviceViewMut<'a, T>>, source: impl Into<DeviceView<'a, T>>, reduce: Reduce) =
        (Kind::ReduceScatter(reduce), Some(target.into()), Some(source.into()));

    /// Sends to a rank, which receives as many elements. The stream waits for that, so two ranks that both send and
    /// receive must each do so in one [`Group`].
    fn send(source: impl Into<DeviceView<'a, T>>, peer: usize) = (Kind::Send { peer }, None, Some(source.into()));

    /// Receives what a rank [sends](Self::send).
    fn receive(target: impl Into<DeviceViewMut<'a, T>>, peer: usize) =
        (Kind::Receive { peer }, Some(target.into()), None);
}
