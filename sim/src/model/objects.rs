//! The driver's objects, and the one store that holds them all.
//!
//! A new kind of object gets a line in `objects!`, and an arm in the methods of `Object`. What a
//! context's end destroys, and what counts as a leak, then follow.

use super::function::Choices;
use super::graph::{Executable, Frontier, Graph, UserObject};
use super::handle::*;
use super::kernel;
use super::memory::{Allocation, MemoryKind};
use super::nccl::Communicator;
use super::pool::Pool;
use super::settings::Settings;
use crate::check::{Origin, VectorClock};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::CString;
use std::ops::{Index, IndexMut, Range};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

pub(super) struct Context {
    pub instance: ContextInstance,
    pub null_stream: StreamHandle,
    pub settings: Settings,
    /// What all its later work has to come after, on every stream.
    pub waits_for: VectorClock,
    /// The ids of the contexts whose memory it may reach.
    pub peers: BTreeSet<u64>,
    /// How many times `cuCtxAttach` has been called for it, and not yet `cuCtxDetach`.
    pub attachments: usize,
    /// How many threads are in a call that holds up launches while it waits for the device.
    pub launch_blockers: usize,
}

/// A part of a device's multiprocessors. It has streams of its own, and shares all else with the primary context.
pub(super) struct Green {
    /// The primary context.
    pub owner: ContextInstance,
    pub id: u64,
    pub multiprocessors: Range<u32>,
    pub null_stream: StreamHandle,
    /// Its streams, with those that are destroyed but may still have work.
    pub streams: BTreeSet<StreamHandle>,
    /// What all its later work has to come after.
    pub waits_for: VectorClock,
}

/// The multiprocessors for a green context that is yet to be made. No call destroys it.
pub(super) struct Descriptor {
    pub device: usize,
    pub multiprocessors: Range<u32>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum StreamKind {
    /// A context's null stream, also called its legacy default stream.
    Null,
    /// One thread's default stream in one context.
    PerThread,
    /// The program made it, and has to destroy it.
    Created,
}

pub(super) struct Stream {
    pub owner: ContextInstance,
    /// The green context that it was made in, which may have been destroyed since.
    pub green: Option<GreenHandle>,
    pub kind: StreamKind,
    pub flags: u32,
    pub priority: i32,
    pub capture: Option<GraphHandle>,
    /// The streams whose earlier work it waits for: for a null stream the blocking ones, and for those the null stream.
    pub takes_turns_with: BTreeSet<StreamHandle>,
}

impl Stream {
    pub fn new(owner: ContextInstance, kind: StreamKind) -> Self {
        Self { owner, green: None, kind, flags: 0, priority: 0, capture: None, takes_turns_with: BTreeSet::new() }
    }
}

/// What an event stands for.
#[derive(Clone)]
pub(super) enum Recording {
    Never,
    /// A moment, and the time at which it passed.
    Queued(VectorClock, Arc<OnceLock<Instant>>),
    Captured(GraphHandle, Frontier),
}

pub(super) struct Event {
    pub owner: ContextInstance,
    pub is_timed: bool,
    pub recording: Recording,
}

pub(super) struct Module {
    pub owner: ContextInstance,
    pub code: Arc<cuscope_ptx::Module>,
    /// Where its variables are, if it has any.
    pub data_address: Option<Address>,
    pub functions: BTreeMap<String, FunctionHandle>,
    /// If so, it is a library's copy in one context, and is unloaded with that.
    pub is_of_a_library: bool,
}

pub(super) struct Function {
    pub owner: ContextInstance,
    pub module: ModuleHandle,
    pub entry: kernel::Entry,
    pub name: CString,
    pub choices: Choices,
    /// In a library's module, the kernel that it is a copy of.
    pub kernel: Option<KernelHandle>,
}

/// Code that belongs to no context. It becomes a module in each context that uses it.
pub(super) struct Library {
    pub code: Arc<cuscope_ptx::Module>,
    pub kernels: BTreeMap<String, KernelHandle>,
    /// Some may have ended with their contexts.
    pub modules: Vec<ModuleHandle>,
}

pub(super) struct LibraryKernel {
    pub library: LibraryHandle,
    pub entry: kernel::Entry,
    pub name: CString,
    /// For each device. A function's own choices come before these.
    pub choices: BTreeMap<usize, Choices>,
}

/// A handle, by which the store knows what type of object it names.
pub(super) trait Key: Copy {
    type Object;
    /// What reports call such an object.
    const NOUN: &'static str;
    fn from_number(number: usize) -> Self;
    fn number(self) -> usize;
    fn wrap(object: Self::Object) -> Object;
    fn view(object: &Object) -> Option<&Self::Object>;
    fn view_mut(object: &mut Object) -> Option<&mut Self::Object>;
}

macro_rules! objects {
    ($($kind:ident: $handle:ident, $noun:literal;)*) => {
        pub(super) enum Object {
            $($kind($kind),)*
        }

        $(impl Key for $handle {
            type Object = $kind;
            const NOUN: &'static str = $noun;
            fn from_number(number: usize) -> Self {
                Self(number)
            }
            fn number(self) -> usize {
                self.0
            }
            fn wrap(object: $kind) -> Object {
                Object::$kind(object)
            }
            fn view(object: &Object) -> Option<&$kind> {
                if let Object::$kind(object) = object { Some(object) } else { None }
            }
            fn view_mut(object: &mut Object) -> Option<&mut $kind> {
                if let Object::$kind(object) = object { Some(object) } else { None }
            }
        })*
    };
}

objects! {
    Context: ContextHandle, "context";
    Green: GreenHandle, "green context";
    Descriptor: DescriptorHandle, "resource descriptor";
    Stream: StreamHandle, "stream";
    Event: EventHandle, "event";
    Module: ModuleHandle, "module";
    Function: FunctionHandle, "function";
    Library: LibraryHandle, "library";
    LibraryKernel: KernelHandle, "kernel";
    Graph: GraphHandle, "graph";
    Executable: ExecutableHandle, "executable graph";
    UserObject: UserObjectHandle, "user object";
    Pool: PoolHandle, "memory pool";
    Allocation: AllocationHandle, "allocation";
    Communicator: CommunicatorHandle, "communicator";
}

impl Object {
    /// The context that it was made in.
    fn owner(&self) -> Option<ContextInstance> {
        match self {
            Self::Context(Context { instance: owner, .. })
            | Self::Green(Green { owner, .. })
            | Self::Stream(Stream { owner, .. })
            | Self::Event(Event { owner, .. })
            | Self::Module(Module { owner, .. })
            | Self::Function(Function { owner, .. })
            | Self::Communicator(Communicator { owner, .. })
            | Self::Graph(Graph { owner, .. })
            | Self::Executable(Executable { owner, .. })
            | Self::Allocation(Allocation { owner, .. }) => Some(*owner),
            Self::Descriptor(_) | Self::Library(_) | Self::LibraryKernel(_) | Self::Pool(_) | Self::UserObject(_) => {
                None
            }
        }
    }

    /// For an object that has an owner.
    fn outlives_its_context(&self) -> bool {
        match self {
            Self::Graph(_) | Self::Executable(_) => true,
            Self::Allocation(allocation) => allocation.kind.is_from_a_pool(),
            _ => false,
        }
    }

    /// Whether the program still has to release it.
    fn is_leak(&self) -> bool {
        match self {
            Self::Context(_) | Self::Green(_) | Self::Event(_) | Self::Library(_) => true,
            Self::Graph(_) | Self::Executable(_) | Self::UserObject(_) | Self::Communicator(_) => true,
            Self::Module(module) => !module.is_of_a_library,
            Self::Pool(pool) => !pool.is_default,
            Self::Stream(stream) => stream.kind == StreamKind::Created,
            Self::Descriptor(_) | Self::Function(_) | Self::LibraryKernel(_) => false,
            Self::Allocation(Allocation { kind: MemoryKind::ModuleData | MemoryKind::ManagedModuleData, .. }) => false,
            Self::Allocation(allocation) => !allocation.is_being_freed && !allocation.survived_a_reset,
        }
    }
}

struct Entry {
    object: Object,
    noun: &'static str,
    origin: Origin,
}

impl Entry {
    /// For example, "a stream, owned by context 1 on device 0, made at src/main.rs:5:9".
    fn describe(&self) -> String {
        let name = match &self.object {
            Object::Context(context) => return format!("{}, made {}", context.instance, self.origin),
            Object::Allocation(allocation) => return allocation.describe(),
            Object::Event(_) | Object::Executable(_) => format!("an {}", self.noun),
            _ => format!("a {}", self.noun),
        };
        let owner = self.object.owner().map(|owner| format!(", owned by {owner}")).unwrap_or_default();
        format!("{name}{owner}, made {}", self.origin)
    }
}

#[derive(Default)]
pub(super) struct Store {
    entries: BTreeMap<usize, Entry>,
    numbers_given_out: usize,
}

impl Store {
    /// A number that no handle has had.
    pub fn new_number(&mut self) -> usize {
        self.numbers_given_out += 1;
        0x1000 + self.numbers_given_out * 16
    }

    pub fn insert<K: Key>(&mut self, object: K::Object, origin: Origin) -> K {
        let key = K::from_number(self.new_number());
        self.insert_as(key, object, origin);
        key
    }

    /// Stores an object under a handle that was made beforehand.
    pub fn insert_as<K: Key>(&mut self, key: K, object: K::Object, origin: Origin) {
        self.entries.insert(key.number(), Entry { object: K::wrap(object), noun: K::NOUN, origin });
    }

    pub fn get<K: Key>(&self, key: K) -> Option<&K::Object> {
        K::view(&self.entries.get(&key.number())?.object)
    }

    pub fn get_mut<K: Key>(&mut self, key: K) -> Option<&mut K::Object> {
        K::view_mut(&mut self.entries.get_mut(&key.number())?.object)
    }

    pub fn remove(&mut self, key: impl Key) -> Option<Object> {
        self.get(key)?;
        self.entries.remove(&key.number()).map(|entry| entry.object)
    }

    pub fn owner(&self, key: impl Key) -> Option<ContextInstance> {
        self.entries.get(&key.number())?.object.owner()
    }

    /// Where the program made an object that has been checked.
    pub fn origin(&self, key: impl Key) -> Origin {
        self.entries[&key.number()].origin.clone()
    }

    pub fn describe(&self, key: impl Key) -> String {
        self.entries.get(&key.number()).map(Entry::describe).unwrap_or_default()
    }

    /// Removes a context and all that ends with it, and returns those objects.
    pub fn remove_context(&mut self, context: ContextInstance) -> Vec<Object> {
        let ends = |entry: &Entry| entry.object.owner() == Some(context) && !entry.object.outlives_its_context();
        let numbers: Vec<usize> =
            self.entries.iter().filter(|(_, entry)| ends(entry)).map(|(&number, _)| number).collect();
        numbers.iter().filter_map(|number| self.entries.remove(number)).map(|entry| entry.object).collect()
    }

    /// The objects that were made in a context and still exist.
    pub fn owned_by(&mut self, context: ContextInstance) -> impl Iterator<Item = &mut Object> {
        self.entries.values_mut().map(|entry| &mut entry.object).filter(move |object| object.owner() == Some(context))
    }

    pub fn allocations(&mut self) -> impl Iterator<Item = &mut Allocation> {
        self.entries.values_mut().filter_map(|entry| AllocationHandle::view_mut(&mut entry.object))
    }

    /// Describes each object that the program still has to release.
    pub fn leaks(&self) -> impl Iterator<Item = String> {
        self.entries.values().filter(|entry| entry.object.is_leak()).map(Entry::describe)
    }
}

/// For handles that have been checked under the present hold of the lock.
impl<K: Key> Index<K> for Store {
    type Output = K::Object;
    fn index(&self, key: K) -> &K::Object {
        self.get(key).expect("the handle was checked")
    }
}

impl<K: Key> IndexMut<K> for Store {
    fn index_mut(&mut self, key: K) -> &mut K::Object {
        self.get_mut(key).expect("the handle was checked")
    }
}
