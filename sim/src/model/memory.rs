//! Allocations and their bytes.

use super::advice::Advice;
use super::handle::{Address, ContextInstance, PoolHandle};
use crate::check::{History, Origin, Rows, Serial};
use cuscope_ptx::{Memory, Unwritten};
use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;

/// What memory holds before it is written, so that a missing initialization shows.
const JUNK: u8 = 0xCD;
/// A larger allocation on a device starts as zeros.
const MAX_JUNK_BYTES: usize = 256 << 20;
pub(super) const PAGE: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MemoryKind {
    /// From `cuMemAlloc`.
    Plain,
    /// From a memory pool on a device.
    DevicePool,
    /// Allocated in a capture. Each replay allocates it anew, at the same address.
    Graph,
    /// The variables of a module.
    ModuleData,
    /// The variables of a module that has managed ones. The host has to reach those, so they all are managed.
    ManagedModuleData,
    /// From `cuMemHostAlloc`.
    Host,
    /// From a memory pool on the host.
    HostPool,
    /// The caller's memory, from `cuMemHostRegister`.
    Registered,
    /// From `cuMemAllocManaged`. It stays on the host, where every device reaches it.
    Managed,
    /// From a pool of managed memory.
    ManagedPool,
}

impl MemoryKind {
    pub fn is_on_device(self) -> bool {
        matches!(self, Self::Plain | Self::DevicePool | Self::Graph | Self::ModuleData)
    }

    pub fn is_managed(self) -> bool {
        matches!(self, Self::Managed | Self::ManagedPool | Self::ManagedModuleData)
    }

    pub fn is_from_a_pool(self) -> bool {
        matches!(self, Self::DevicePool | Self::Graph | Self::HostPool | Self::ManagedPool)
    }
}

pub(super) struct Allocation {
    pub owner: ContextInstance,
    pub kind: MemoryKind,
    /// The device that it is on. Only for pool memory can that differ from its owner's.
    pub device: usize,
    /// The pool that it is from, which may have been destroyed since.
    pub pool: Option<PoolHandle>,
    /// For pool memory, the devices whose kernels may touch it.
    pub devices_with_access: BTreeSet<usize>,
    /// For pinned memory, the flags that it was allocated or registered with.
    pub flags: u32,
    /// For managed memory, the advice on each page, from the first use of that on.
    advice: Vec<Advice>,
    pub start: Address,
    pub len: usize,
    /// Its stream-ordered free is queued. A graph's memory is also in this state until a replay is queued.
    pub is_being_freed: bool,
    /// It has bytes. Only a graph's memory is ever without: until its allocation has run, and once its free has.
    pub is_mapped: bool,
    /// It is pool memory, and its context has been reset since.
    pub survived_a_reset: bool,
    /// The program has asked that copies with no stream argument wait until they are done with it.
    pub is_synchronous: bool,
    pub history: History,
    /// Device memory's bytes, from their first use on. For host memory of ours, what `start` points into.
    pub storage: Vec<u8>,
    /// The host's own writes cannot be seen, so host memory always counts as written.
    unwritten: Unwritten,
    /// For each time that the program has given a part of it to a new user: the last operation that was queued by
    /// then, and the part.
    reuses: VecDeque<(Serial, Range<Address>)>,
    pub origin: Origin,
}

impl Allocation {
    /// Device memory, or the caller's own.
    pub fn at(start: Address, len: usize, kind: MemoryKind, owner: ContextInstance, origin: Origin) -> Self {
        Self {
            owner,
            kind,
            device: owner.device,
            pool: None,
            devices_with_access: BTreeSet::new(),
            flags: 0,
            advice: Vec::new(),
            start,
            len,
            is_being_freed: kind == MemoryKind::Graph,
            is_mapped: kind != MemoryKind::Graph,
            survived_a_reset: false,
            is_synchronous: false,
            history: History::default(),
            storage: Vec::new(),
            unwritten: if kind.is_on_device() { Unwritten::all(len) } else { Unwritten::none(len) },
            reuses: VecDeque::new(),
            origin,
        }
    }

    /// Page-aligned host memory, or `None` if there is not enough.
    pub fn on_host(len: usize, kind: MemoryKind, owner: ContextInstance, origin: Origin) -> Option<Self> {
        let (mut storage, pages) = (Vec::new(), len.div_ceil(PAGE) + 1);
        storage.try_reserve_exact(pages.checked_mul(PAGE)?).ok()?;
        // Unlike `resize`, this is quick in a build with little optimization.
        (0..pages).for_each(|_| storage.extend_from_slice(&[JUNK; PAGE]));
        let start = storage.as_mut_ptr().expose_provenance().next_multiple_of(PAGE);
        Some(Self { storage, ..Self::at(start as Address, len, kind, owner, origin) })
    }

    pub fn range(&self) -> Range<Address> {
        self.start..self.start + self.len as Address
    }

    /// Whether a call may name it. Work on a graph's memory is checked when it runs.
    pub fn can_be_named(&self) -> bool {
        !self.is_being_freed || self.kind == MemoryKind::Graph
    }

    /// Takes the bytes of a graph's memory away. Its history stays, for a replay that races with this free.
    pub fn unmap(&mut self) {
        self.is_mapped = false;
        (self.storage, self.unwritten) = (Vec::new(), Unwritten::all(self.len));
    }

    pub fn describe(&self) -> String {
        let place = match self.kind {
            MemoryKind::Graph if self.is_mapped => "graph",
            MemoryKind::Graph => "unallocated graph",
            kind if kind.is_on_device() => "device",
            kind if kind.is_managed() => "managed",
            _ => "pinned",
        };
        describe(place, self.start, self.len, self.owner, &self.origin)
    }

    /// The advice on the pages that hold a range within it.
    pub fn advice(&mut self, address: Address, len: usize) -> &mut [Advice] {
        self.advice.resize(self.len.div_ceil(PAGE), Advice::default());
        let offset = (address - self.start) as usize;
        &mut self.advice[offset / PAGE..(offset + len).div_ceil(PAGE)]
    }

    /// A part of it will count as unwritten for the operations after `last_queued`. Other parts may have other users.
    pub fn reuse_after(&mut self, last_queued: Serial, part: Range<Address>, origin: Origin) {
        // A buffer can be taken again and again with no use. To forget a reuse can only hide a mistake.
        const MAX_REUSES: usize = 64;
        if part.start == self.start {
            self.origin = origin;
        }
        let reuse = (last_queued, part);
        if self.kind.is_on_device() && self.reuses.back() != Some(&reuse) {
            self.reuses.drain(..self.reuses.len().saturating_sub(MAX_REUSES));
            self.reuses.push_back(reuse);
        }
    }

    /// Applies the reuses that came before an operation was queued, to the parts that it touches. Elsewhere an earlier
    /// user's work may not have run yet.
    pub fn catch_up_with(&mut self, serial: Serial, touched: Range<Address>) {
        self.reuses.retain(|(last_queued, part)| {
            let is_due = *last_queued < serial && part.start < touched.end && touched.start < part.end;
            if is_due {
                self.unwritten.set((part.start - self.start) as usize..(part.end - self.start) as usize, true);
            }
            !is_due
        });
    }

    pub fn unwritten_part(&self, address: Address, len: usize) -> Unwritten {
        let offset = (address - self.start) as usize;
        self.unwritten.part(offset..offset + len)
    }

    /// Writes bytes that lie within the allocation. A copy passes on which of them nothing had written.
    pub fn write(&mut self, address: Address, bytes: &[u8], unwritten: Option<Unwritten>) {
        self.bytes_mut(address, bytes.len()).copy_from_slice(bytes);
        if self.kind.is_on_device() {
            let part = unwritten.unwrap_or_else(|| Unwritten::none(bytes.len()));
            self.unwritten.set_part((address - self.start) as usize, &part);
        }
    }

    /// Makes bytes that lie within the allocation count as written, whatever they hold.
    pub fn mark_written(&mut self, address: Address, len: usize) {
        let offset = (address - self.start) as usize;
        self.unwritten.set(offset..offset + len, false);
    }

    /// Lends all of it to the interpreter, for one access.
    pub fn with_memory(&mut self, visit: &mut dyn FnMut(Memory<'_>)) {
        let (start, mut unwritten) = (self.start, std::mem::take(&mut self.unwritten));
        visit(Memory { start, bytes: self.bytes_mut(start, self.len), unwritten: &mut unwritten });
        self.unwritten = if self.kind.is_on_device() { unwritten } else { Unwritten::none(self.len) };
    }

    /// The `len` bytes at `address`, which lie within the allocation.
    pub fn bytes(&mut self, address: Address, len: usize) -> &[u8] {
        if self.kind.is_on_device() {
            return self.bytes_mut(address, len);
        }
        // SAFETY: as in `bytes_mut`, except that the host may read it meanwhile.
        unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(address as usize), len) }
    }

    fn bytes_mut(&mut self, address: Address, len: usize) -> &mut [u8] {
        if !self.kind.is_on_device() {
            // SAFETY: pinned memory stays valid until it is unregistered or freed, which removes
            // this allocation. The slice lives for one access, and the program must keep the host off
            // the bytes of that access, unless they are a flag that a kernel polls.
            return unsafe { host_bytes(address, len) };
        }
        if self.storage.is_empty() {
            // Zeros take no real memory until they are touched.
            self.storage = vec![if self.len <= MAX_JUNK_BYTES { JUNK } else { 0 }; self.len];
        }
        &mut self.storage[(address - self.start) as usize..][..len]
    }
}

pub(super) fn describe(place: &str, start: Address, len: usize, owner: ContextInstance, origin: &Origin) -> String {
    format!("{len} bytes of {place} memory at {start:#x}, owned by {owner}, made {origin}")
}

/// # Safety
/// The range must be host memory that nothing else touches while the slice lives.
pub(super) unsafe fn host_bytes<'a>(address: Address, len: usize) -> &'a mut [u8] {
    let start = std::ptr::with_exposed_provenance_mut(address as usize);
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts_mut(start, len) }
}

/// # Safety
/// The rows must be host memory that can be read, and that nothing writes meanwhile.
pub(super) unsafe fn read_host(rows: Rows) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(rows.len());
    for row in rows.iter() {
        let start = std::ptr::with_exposed_provenance(row.start as usize);
        // SAFETY: the caller's promise.
        bytes.extend_from_slice(unsafe { std::slice::from_raw_parts(start, rows.width()) });
    }
    bytes
}
