//! Everything that the simulated driver knows, behind one lock.

use super::addresses::AddressSpace;
use super::capture::{Capture, CaptureMode};
use super::config::Config;
use super::handle::{
    Address, AllocationHandle, ContextHandle, ContextInstance, GraphHandle, GreenHandle, PoolHandle, StreamHandle,
};
use super::hardware::MULTIPROCESSORS;
use super::injection::{CallRecord, Injections};
use super::kernel::Body;
use super::memory::{Allocation, MemoryKind};
use super::nccl::{Cliques, OpenGroup};
use super::objects::{Object, Store, Stream};
use super::pool::{Place, Usage};
use super::queues::{Operation, Queues};
use super::work::Addresses;
use crate::check::{Origin, QueueId, Reports, Serial, VectorClock};
use crate::code::Code;
use crate::process::ThreadId;
use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::ops::Range;
use std::sync::{Condvar, LazyLock, Mutex, MutexGuard, PoisonError};

pub(super) struct Device {
    /// Its number before `CUDA_VISIBLE_DEVICES` renumbered it.
    pub physical: usize,
    pub primary: ContextHandle,
    pub primary_flags: u32,
    pub retains: usize,
    pub used_memory: usize,
    pub graph_usage: Usage,
    /// The work that has ended without its result, and for which no wait has failed yet, with what that wait answers.
    pub given_up: Vec<(QueueId, Serial, Code)>,
    /// How many operations on memory it has been given.
    pub operations_queued: u64,
}

#[derive(Default)]
pub(super) struct Thread {
    pub stack: Vec<ContextHandle>,
    /// As the program gave it. The driver does not check the value.
    pub capture_mode: i32,
    /// Its default stream in each context where it has used one, by that context's null stream.
    pub default_streams: BTreeMap<StreamHandle, StreamHandle>,
    pub nccl_group: OpenGroup,
}

impl Thread {
    pub fn is_in(&self, mode: CaptureMode) -> bool {
        self.capture_mode == mode as i32
    }
}

/// What an allocation takes from a device and from a pool.
#[derive(Clone, Copy)]
struct Share {
    kind: MemoryKind,
    device: usize,
    pool: Option<PoolHandle>,
    len: usize,
}

impl Share {
    fn of(allocation: &Allocation) -> Self {
        Self { kind: allocation.kind, device: allocation.device, pool: allocation.pool, len: allocation.len }
    }
}

/// The threads that run kernels and host callbacks.
#[derive(Default)]
pub(super) struct Workers {
    pub ready: VecDeque<Operation>,
    pub idle: usize,
}

/// Only the model's own files can reach its parts. Tests set it up through the methods here.
#[derive(Default)]
pub(crate) struct Model {
    pub(super) config: Config,
    /// Empty until `cuInit` succeeds.
    pub(super) devices: Vec<Device>,
    /// The error of a kernel that faulted. As `cuda.h` says, all later work in the process gets it, on every device.
    pub(super) fault: Option<Code>,
    pub(super) threads: HashMap<ThreadId, Thread>,
    pub(super) objects: Store,
    pub(super) addresses: AddressSpace,
    /// Every pool that exists, and for each place that has been asked about, its default and its current one.
    pub(super) pools: BTreeSet<PoolHandle>,
    pub(super) default_pools: BTreeMap<Place, PoolHandle>,
    pub(super) current_pools: BTreeMap<Place, PoolHandle>,
    pub(super) captures: BTreeMap<GraphHandle, Capture>,
    /// All memory that captures have allocated, by its start.
    pub(super) graph_memory: BTreeMap<Address, Addresses>,
    pub(super) graph_memory_after_sweep: usize,
    pub(super) cliques: Cliques,
    pub(super) queues: Queues,
    pub(super) workers: Workers,
    /// The process is ending, so the program's callbacks are no longer called.
    pub(super) is_exiting: bool,
    pub(super) last_context_id: u64,
    pub(super) kernels: HashMap<String, Body>,
    pub(super) injections: Injections,
    /// The calls made since a recording began.
    pub(super) recording: Option<Vec<CallRecord>>,
    pub(super) reports: Reports,
}

static MODEL: LazyLock<Mutex<Model>> = LazyLock::new(Mutex::default);

/// Signalled whenever queued work finishes, or launches may go on.
pub(super) static PROGRESS: Condvar = Condvar::new();

pub(crate) fn lock() -> MutexGuard<'static, Model> {
    MODEL.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Model {
    pub fn config(&mut self) -> &mut Config {
        &mut self.config
    }

    pub fn injections(&mut self) -> &mut Injections {
        &mut self.injections
    }

    pub fn recording(&mut self) -> &mut Option<Vec<CallRecord>> {
        &mut self.recording
    }

    pub fn reports(&mut self) -> &mut Reports {
        &mut self.reports
    }

    /// Returns the closure that this one replaces.
    pub fn register_kernel(&mut self, name: &str, body: Body) -> Option<Body> {
        self.kernels.insert(name.to_owned(), body)
    }

    /// Describes everything that was made and not yet released.
    pub fn leaks(&self) -> Vec<String> {
        // After a reset there is no context to list, but its retains still have to be released.
        let has_only_retains = |device: &Device| device.retains > 0 && self.objects.get(device.primary).is_none();
        let devices = self.devices.iter().enumerate().filter(|(_, device)| has_only_retains(device));
        let retains = devices
            .map(|(number, device)| format!("{} retains of the primary context of device {number}", device.retains));
        self.objects.leaks().chain(retains).collect()
    }

    pub(super) fn is_alive(&self, context: ContextInstance) -> bool {
        self.objects.get(context.handle).is_some_and(|found| found.instance == context)
    }

    /// The green context that a `CUcontext` stands for, if it does.
    pub fn as_green(&self, handle: ContextHandle) -> Option<GreenHandle> {
        Some(GreenHandle(handle.0)).filter(|&green| self.objects.get(green).is_some())
    }

    /// The context whose objects a `CUcontext` uses, if it is alive. For a green context that is the primary one.
    pub(super) fn instance_of(&self, handle: ContextHandle) -> Option<ContextInstance> {
        match self.as_green(handle) {
            Some(green) => Some(self.objects[green].owner),
            None => self.objects.get(handle).map(|context| context.instance),
        }
    }

    /// The multiprocessors of a green context that has been checked, or else all that a device has.
    pub fn multiprocessors(&self, green: Option<GreenHandle>) -> Range<u32> {
        green.map_or(0..MULTIPROCESSORS, |green| self.objects[green].multiprocessors.clone())
    }

    /// The moment at which all the work that a context has now is finished. A primary's includes its green contexts'.
    pub(super) fn end_of_context(&self, handle: ContextHandle) -> VectorClock {
        let Some(green) = self.as_green(handle) else { return self.queues.end_of_all(|owner| owner.handle == handle) };
        let mut moment = VectorClock::default();
        self.objects[green].streams.iter().for_each(|stream| moment.join(&self.queues.end_of(stream.queue())));
        moment
    }

    /// `null_stream` is given for a blocking stream, which takes turns with it.
    pub(super) fn add_stream(&mut self, mut stream: Stream, null_stream: Option<StreamHandle>) -> StreamHandle {
        stream.takes_turns_with.extend(null_stream);
        let green = stream.green;
        let handle = self.objects.insert(stream, Origin::here());
        if let Some(green) = green {
            let mut streams = std::mem::take(&mut self.objects[green].streams);
            streams.retain(|&stream| self.exists_or_has_work(stream));
            streams.insert(handle);
            self.objects[green].streams = streams;
        }
        if let Some(null_stream) = null_stream {
            self.objects[null_stream].takes_turns_with.insert(handle);
        }
        handle
    }

    /// Takes a stream away, with the capture that began on it. What is queued there runs on.
    pub(super) fn remove_stream(&mut self, handle: StreamHandle) {
        let Some(Object::Stream(stream)) = self.objects.remove(handle) else { return };
        if let Some(id) = stream.capture {
            match self.captures.get_mut(&id) {
                Some(capture) if capture.first_stream != handle => capture.forget(handle),
                _ => _ = self.remove_capture(id),
            }
        }
        self.queues.close(handle.queue());
        for other in stream.takes_turns_with {
            let Some(other_stream) = self.objects.get_mut(other) else { continue };
            // The null stream still waits for the work of a blocking stream that is gone.
            let mut partners = std::mem::take(&mut other_stream.takes_turns_with);
            partners.retain(|&partner| self.exists_or_has_work(partner));
            self.objects[other].takes_turns_with = partners;
        }
    }

    fn exists_or_has_work(&self, stream: StreamHandle) -> bool {
        self.objects.get(stream).is_some() || self.queues.has_work(stream.queue())
    }

    /// Takes a capture away, and lets its streams work as usual again.
    pub(super) fn remove_capture(&mut self, id: GraphHandle) -> Option<Capture> {
        let capture = self.captures.remove(&id)?;
        for handle in capture.streams() {
            if let Some(stream) = self.objects.get_mut(handle) {
                stream.capture = None;
            }
        }
        Some(capture)
    }

    pub(super) fn forget_thread(&mut self, thread: ThreadId) {
        for stream in self.threads.remove(&thread).unwrap_or_default().default_streams.into_values() {
            self.remove_stream(stream);
        }
    }

    /// The allocation that holds all of a range.
    pub(super) fn allocation_holding(&self, address: Address, len: usize) -> Option<&Allocation> {
        self.objects.get(self.addresses.holding(address, len)?)
    }

    /// The allocation that holds all of a range, for work that runs now.
    pub(super) fn mapped_allocation(&self, address: Address, len: usize) -> Option<AllocationHandle> {
        self.addresses.holding(address, len).filter(|&handle| self.objects[handle].is_mapped)
    }

    pub(super) fn add_allocation(&mut self, allocation: Allocation) -> AllocationHandle {
        let (start, len, origin) = (allocation.start, allocation.len, allocation.origin.clone());
        if !allocation.is_being_freed {
            self.count_as_used(Share::of(&allocation));
        }
        let handle = self.objects.insert(allocation, origin);
        self.addresses.insert(start, len, handle);
        handle
    }

    /// Lets the device count an allocation's memory as free, as its pool does once a free is queued.
    pub(super) fn begin_freeing(&mut self, handle: AllocationHandle) {
        self.count_as_free(Share::of(&self.objects[handle]));
        self.objects[handle].is_being_freed = true;
    }

    /// Counts a graph's memory as used, once the replay that allocates it is queued.
    pub(super) fn begin_allocating(&mut self, handle: AllocationHandle) {
        self.count_as_used(Share::of(&self.objects[handle]));
        self.objects[handle].is_being_freed = false;
    }

    fn count_as_used(&mut self, share: Share) {
        if share.kind.is_on_device() {
            self.devices[share.device].used_memory += share.len;
        }
        if let Some(usage) = self.usage_of(share) {
            usage.take(share.len as u64);
        }
    }

    fn count_as_free(&mut self, share: Share) {
        if share.kind.is_on_device() {
            self.devices[share.device].used_memory -= share.len;
        }
        if let Some(usage) = self.usage_of(share) {
            usage.give_back(share.len as u64);
        }
    }

    fn usage_of(&mut self, share: Share) -> Option<&mut Usage> {
        if share.kind == MemoryKind::Graph {
            return Some(&mut self.devices[share.device].graph_usage);
        }
        Some(&mut self.objects.get_mut(share.pool?)?.usage)
    }

    /// Lets each pool give back what it keeps idle beyond its threshold, as every synchronize does.
    pub(super) fn trim_pools(&mut self) {
        for &pool in &self.pools {
            let pool = &mut self.objects[pool];
            pool.usage.trim_to(pool.release_threshold);
        }
    }

    /// Carries a free out. A graph's memory keeps its addresses, for the next replay.
    pub(super) fn finish_freeing(&mut self, start: Address) {
        match self.addresses.starting_at(start) {
            Some(handle) if self.objects[handle].kind == MemoryKind::Graph => self.objects[handle].unmap(),
            _ => self.remove_allocation(start),
        }
    }

    pub(super) fn remove_allocation(&mut self, start: Address) {
        if let Some(object) = self.addresses.starting_at(start).and_then(|handle| self.objects.remove(handle)) {
            self.clean_up_after(object);
        }
    }

    /// Gives back what an object that has left the store held outside it.
    pub(super) fn clean_up_after(&mut self, object: Object) {
        match object {
            Object::Allocation(allocation) => {
                if !allocation.is_being_freed {
                    self.count_as_free(Share::of(&allocation));
                }
                self.addresses.remove(allocation);
            }
            // Nothing can destroy it any more, and so give back its retain.
            Object::Communicator(communicator) => {
                let retains = &mut self.devices[communicator.owner.device].retains;
                *retains = retains.saturating_sub(1);
            }
            _ => {}
        }
    }
}
