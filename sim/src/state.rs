//! Everything that the simulated driver knows, behind one lock.

use crate::api::capture::{Capture, Graph};
use crate::api::event::Event;
use crate::api::module::{Function, Module};
use crate::call::Injection;
use crate::code::Code;
use crate::control::CallRecord;
use crate::ffi::*;
use crate::kernel::Body;
use crate::memory::Memory;
use crate::process::ThreadId;
use crate::queue::Queues;
use crate::report::{Made, Origin, Reports};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Condvar, LazyLock, Mutex, MutexGuard, PoisonError};

pub(crate) struct Config {
    pub devices: usize,
    pub device_memory: usize,
    pub driver_version: i32,
    pub memory_pools: bool,
    pub peer_access: bool,
    pub ignore_waits: bool,
    pub as_library: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            devices: 2,
            device_memory: 8 << 30,
            driver_version: 13000,
            memory_pools: true,
            peer_access: true,
            ignore_waits: false,
            as_library: false,
        }
    }
}

pub(crate) struct Device {
    /// Its number before `CUDA_VISIBLE_DEVICES` renumbered it.
    pub physical: usize,
    pub primary: ContextHandle,
    pub primary_flags: u32,
    pub retains: usize,
    pub used_memory: usize,
    /// The sticky error of a kernel that faulted.
    pub fault: Option<Code>,
}

/// One life of a context: a primary context gets a new one each time it starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Life {
    pub handle: ContextHandle,
    pub id: u64,
    pub device: usize,
}

/// A context that is alive.
pub(crate) struct Context {
    pub life: Life,
    pub null_stream: StreamHandle,
    pub blocking_streams: BTreeSet<StreamHandle>,
    pub peers: BTreeSet<u64>,
    /// How many threads are in a call that holds up launches while it waits for the device.
    pub launch_blockers: usize,
    pub made: Made,
}

pub(crate) struct Stream {
    pub made: Made,
    pub flags: u32,
    pub priority: i32,
    /// The stream on which the capture that it takes part in began.
    pub capture: Option<StreamHandle>,
}

#[derive(Default)]
pub(crate) struct Thread {
    pub stack: Vec<ContextHandle>,
    pub capture_mode: i32,
}

#[derive(Default)]
pub(crate) struct State {
    pub config: Config,
    /// Empty until `cuInit` succeeds.
    pub devices: Vec<Device>,
    pub threads: HashMap<ThreadId, Thread>,
    pub contexts: BTreeMap<ContextHandle, Context>,
    pub streams: BTreeMap<StreamHandle, Stream>,
    pub events: BTreeMap<EventHandle, Event>,
    pub modules: BTreeMap<ModuleHandle, Module>,
    pub functions: BTreeMap<FunctionHandle, Function>,
    pub captures: BTreeMap<StreamHandle, Capture>,
    pub graphs: BTreeMap<GraphHandle, Graph>,
    pub pools: BTreeMap<PoolHandle, Origin>,
    pub memory: Memory,
    pub queues: Queues,
    pub kernels: HashMap<String, Body>,
    pub injections: Vec<Injection>,
    /// The calls made since a recording began.
    pub calls: Option<Vec<CallRecord>>,
    pub reports: Reports,
    handles: usize,
    pub context_ids: u64,
}

impl State {
    /// A handle that was never given out before, so that a stale one is always recognized.
    pub fn new_handle(&mut self) -> usize {
        self.handles += 1;
        0x1000 + self.handles * 16
    }

    pub fn is_alive(&self, life: Life) -> bool {
        self.contexts.get(&life.handle).is_some_and(|context| context.life == life)
    }
}

static STATE: LazyLock<Mutex<State>> = LazyLock::new(Mutex::default);

/// Signalled whenever queued work finishes.
pub(crate) static PROGRESS: Condvar = Condvar::new();

pub(crate) fn lock() -> MutexGuard<'static, State> {
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}
