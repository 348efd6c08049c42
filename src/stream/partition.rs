//! Partitions: parts of a device's multiprocessors.
//!
//! Each is one of the driver's green contexts. We never make that current, since it may be so on only one thread at a
//! time. Its streams work with the primary context current, and take that one's kernels, memory and events.

use super::Stream;
use crate::context::{Context, Request};
use crate::driver::{ContextRef, Current, Multiprocessors, RawGreenContext};
use crate::error::{Error, Result};
use crate::order::{ContextStreams, OpenStream};
use crate::release::{AutoRelease, Blocking, LeakRecord, Progress, Release};
use crate::util::KeptAlive;
use std::fmt;
use std::sync::Arc;

/// A part of a device's multiprocessors. Kernels on its streams run only there, so a long kernel in one part does not
/// delay a short one in another. Streams outside every partition still use the whole device.
///
/// It belongs to a primary context, and shares that context's buffers, modules and events. Its streams keep it alive.
/// While one exists, the driver refuses to reset the context.
///
/// ```
/// # cuscope::sim::install()?;
/// use cuscope::{Context, DeviceBuffer, Partition, with_context};
///
/// let parts = Partition::split_in(&[16], &Context::primary(0)?)?;
/// let (urgent, bulk) = (&parts[0], &parts[1]);
/// assert!(urgent.multiprocessors() >= 16);
/// let buffer = with_context!(bulk, { DeviceBuffer::<f32>::zeroed(1024)? })?;
/// assert_eq!(buffer.stream(), bulk.stream());
/// # Ok::<(), cuscope::Error>(())
/// ```
#[derive(Clone)]
pub struct Partition {
    stream: Stream,
    green: GreenContext,
}

/// What a partition's streams share.
#[derive(Clone)]
pub(crate) struct GreenContext(Arc<AutoRelease<GreenResource>>);

struct GreenResource {
    raw: RawGreenContext,
    multiprocessors: u32,
    context: Context,
}

impl Release for GreenResource {
    const NAME: &'static str = "partition";

    fn context_ref(&self) -> &ContextRef {
        self.context.context_ref()
    }

    fn release(&mut self, current: Current<'_>, _: Blocking) -> Result<Progress> {
        // SAFETY: it is ours, and each of its streams held it until that stream was destroyed.
        unsafe { current.destroy_green_context(self.raw) }.map(|()| Progress::Done)
    }
}

impl GreenContext {
    pub fn context(&self) -> &Context {
        &self.0.context
    }

    pub fn multiprocessors(&self) -> u32 {
        self.0.multiprocessors
    }

    pub fn keep(&self) -> KeptAlive {
        self.0.clone()
    }

    /// Makes a stream, and adds it to `streams`. Whoever has it must hold the partition until it is released.
    pub fn create_stream(&self, current: Current<'_>, priority: i32, streams: &ContextStreams) -> Result<OpenStream> {
        current.assert_is(self.context().id());
        // SAFETY: the green context is alive. Its new stream counts as the primary context's, and is ours alone.
        Ok(unsafe { streams.own(current, current.create_stream_in(self.0.raw, priority)?) })
    }
}

fn count(groups: &[Multiprocessors]) -> u32 {
    groups.iter().map(|group| group.count).sum()
}

/// Deals the groups out: to each size as many as it needs, and then all that is left. No share is empty.
fn deal(sizes: &[u32], groups: &[Multiprocessors], rest: Multiprocessors) -> Result<Vec<Vec<Multiprocessors>>> {
    let too_many = || {
        let (all, step) = (count(groups) + rest.count, groups.first().map_or(0, |group| group.count));
        Error::invalid(format!(
            "cannot split {sizes:?} off {all} multiprocessors: {} of them can be handed out, in steps of {step}, \
             and some must be left for the last part",
            count(groups)
        ))
    };
    let mut unused = groups.iter().copied();
    let mut shares = Vec::new();
    for &size in sizes {
        if size == 0 {
            return Err(Error::invalid("a partition of 0 multiprocessors could run nothing: ask for at least 1"));
        }
        let mut share = Vec::new();
        while count(&share) < size {
            share.push(unused.next().ok_or_else(too_many)?);
        }
        shares.push(share);
    }
    let last: Vec<Multiprocessors> = unused.chain([rest]).filter(|group| group.count > 0).collect();
    if last.is_empty() {
        return Err(too_many());
    }
    shares.push(last);
    Ok(shares)
}

impl Partition {
    /// Like [`split`](Self::split), in the given context.
    #[track_caller]
    pub fn split_in(sizes: &[u32], context: &Context) -> Result<Vec<Self>> {
        let device = context.device();
        let (groups, rest) = context.run(|current| {
            current.require_version(12050, "a partition")?;
            if !context.is_primary() {
                return Err(Error::invalid("only a primary context can be split: get it with `Context::primary`"));
            }
            current.smallest_groups(device.raw)
        })?;
        let mut parts = Vec::new();
        for share in deal(sizes, &groups, rest)? {
            let leak_record = LeakRecord::before::<GreenResource>(context.id());
            // SAFETY: no share is empty, and all are from the one call above.
            let create = || context.run(|current| unsafe { current.create_green_context_of(&share, device.raw) });
            let raw = Request::DriverObject(device).make(create)?;
            let resource = GreenResource { raw, multiprocessors: count(&share), context: context.clone() };
            let green = GreenContext(Arc::new(AutoRelease::new(resource, leak_record)));
            parts.push(Self { stream: Stream::create(0, context, Some(&green))?, green });
        }
        Ok(parts)
    }

    /// How many multiprocessors it has.
    pub fn multiprocessors(&self) -> u32 {
        self.green.multiprocessors()
    }

    /// The stream that its buffers use unless they are given another.
    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    /// Another stream whose kernels run in this partition.
    #[track_caller]
    pub fn new_stream(&self) -> Result<Stream> {
        Stream::create(0, self.context(), Some(&self.green))
    }

    /// The primary context that it is a part of.
    pub fn context(&self) -> &Context {
        self.green.context()
    }

    /// Drops this handle. If nothing else holds the partition or one of its streams, waits for its work, releases it
    /// and returns any error.
    pub fn close(self) -> Result<()> {
        self.stream.close().and(Arc::into_inner(self.green.0).map_or(Ok(()), AutoRelease::close))
    }
}

impl fmt::Debug for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Partition");
        fields.field("multiprocessors", &self.multiprocessors()).field("context", self.context()).finish()
    }
}
