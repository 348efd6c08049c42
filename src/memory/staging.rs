//! Large copies between a slice and a device, through pinned memory and on several threads.
//!
//! The driver does the same on one thread, which is slower than the bus. Here each of a few workers has two chunks of
//! pinned memory, so that it can copy one while the device copies the other. In an upload:
//!
//! ```text
//! worker 1     slice → a    slice → b     slice → a     ...
//! worker 2     slice → c    slice → d     slice → c
//! the caller                a, c → device b, d → device
//! ```
//!
//! Only workers touch the slice, and they have all ended when the copy returns. Only the caller calls the driver.

use crate::context::{Context, HostBlock};
use crate::driver::{DeviceAttribute, DevicePtr, refuse_ending};
use crate::error::Result;
use crate::order::{LiveStream, is_capturing};
use crate::stream::Stream;
use crate::sync::{Lock, MutexGuard};
use std::ptr::{copy_nonoverlapping, with_exposed_provenance_mut};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;

const MIB: usize = 1 << 20;
const PINNED_BYTES: usize = 32 * MIB;
const LARGEST_CHUNK: usize = 2 * MIB;
const MOST_THREADS: usize = 12;
/// With fewer workers than this, the driver's own copy is as fast.
const FEWEST_THREADS: usize = 3;
/// From this size on, a copy gains more than pinning the memory costs.
const SMALLEST_FIRST_COPY: usize = 512 * MIB;
/// The device copies up to so many chunks for each wait. Taking all that are ready would leave the workers with none.
const LARGEST_BATCH: usize = 4;

const NOT_CHOSEN: usize = usize::MAX;
static CHOSEN_THREADS: AtomicUsize = AtomicUsize::new(NOT_CHOSEN);

/// One copy at a time has workers, which bounds their number in the process.
static ONE_AT_A_TIME: Lock<()> = Lock::new(());

/// Sets how many threads help with large copies between a slice and a device, as in `from_slice` and `to_vec`.
/// With 0, every copy is the driver's own. More than 12 count as 12.
///
/// By default there is one for each further CPU that the process may use, and none with fewer than four CPUs. The threads
/// live for one copy: an upload of 64 MiB or more, or a download of 32 MiB or more. A context keeps 32 MiB of pinned
/// memory for them, until [`Context::trim_memory`]. By default only a copy of 512 MiB sets that up. After this call,
/// any such copy does.
pub fn set_copy_threads(count: usize) {
    CHOSEN_THREADS.store(count.min(MOST_THREADS), Relaxed);
}

fn default_threads() -> usize {
    let others = thread::available_parallelism().map_or(0, |cpus| cpus.get() - 1);
    if others < FEWEST_THREADS { 0 } else { others.min(MOST_THREADS) }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    ToDevice,
    ToHost,
}

impl Direction {
    /// From this size on, a copy gains more than starting the threads costs. The driver's own upload is the harder to beat.
    fn smallest_copy(self) -> usize {
        match self {
            Self::ToDevice => 64 * MIB,
            Self::ToHost => 32 * MIB,
        }
    }
}

/// One run of bytes that goes between the host and a device.
#[derive(Clone, Copy)]
pub(super) struct Transfer {
    pub direction: Direction,
    pub host: usize,
    pub device: DevicePtr,
    pub bytes: usize,
}

impl Transfer {
    /// Queues the driver's own copy.
    ///
    /// # Safety
    /// The stream may read the one side and write the other, until it is done.
    pub unsafe fn queue(self, stream: LiveStream<'_>) -> Result<()> {
        let (current, host) = (stream.current(), with_exposed_provenance_mut::<u8>(self.host));
        // SAFETY: the caller's promise.
        unsafe {
            match self.direction {
                Direction::ToDevice => current.upload(self.device, host, self.bytes, stream.raw()),
                Direction::ToHost => current.download(host, self.device, self.bytes, stream.raw()),
            }
        }
    }
}

/// A part of the pinned memory, and the worker that it belongs to.
#[derive(Clone, Copy)]
struct Chunk {
    address: usize,
    worker: usize,
}

/// A part of a copy, and the chunk that it goes through.
#[derive(Clone, Copy)]
struct Piece {
    chunk: Chunk,
    offset: usize,
    bytes: usize,
}

/// What one copy needs.
pub(super) struct Staging {
    transfer: Transfer,
    threads: usize,
    pinned: HostBlock,
    /// On the copy's own stream, each wait would also be for what other threads queue meanwhile.
    stream: Stream,
    _only_one: MutexGuard<'static, ()>,
}

impl Staging {
    /// `None` if the driver's own copy is the better one, or if something that this needs cannot be had.
    #[inline]
    pub fn prepare(transfer: Transfer, context: &Context) -> Option<Self> {
        let is_small = transfer.bytes < transfer.direction.smallest_copy();
        if is_small || is_capturing() { None } else { Self::prepare_large(transfer, context) }
    }

    #[cold]
    fn prepare_large(transfer: Transfer, context: &Context) -> Option<Self> {
        const USES_HOST_PAGE_TABLES: DeviceAttribute = DeviceAttribute(100);
        let (chosen, memory) = (CHOSEN_THREADS.load(Relaxed), context.host_memory());
        if chosen == NOT_CHOSEN && transfer.bytes < SMALLEST_FIRST_COPY && !memory.has_staging() {
            return None;
        }
        let threads = if chosen == NOT_CHOSEN { default_threads() } else { chosen };
        // The device reaches such memory directly, at the speed of the bus.
        if threads == 0
            || context.device().attribute(USES_HOST_PAGE_TABLES).ok()? != 0
            || context.run(|current| current.knows_address(DevicePtr(transfer.host as u64))).ok()?
        {
            return None;
        }
        let (_only_one, stream) = (ONE_AT_A_TIME.try_lock()?, Stream::new_in(context).ok()?);
        let pinned =
            memory.take_staging().or_else(|| context.run(|current| memory.allocate(current, PINNED_BYTES)).ok())?;
        Some(Self { transfer, threads, pinned, stream, _only_one })
    }

    /// Makes the copy, after the work that is queued on `on`. If no thread can be started, it only queues it there.
    ///
    /// # Safety
    /// As for [`Transfer::queue`], and `on` is of the context that this was prepared for.
    pub unsafe fn copy(&self, on: LiveStream<'_>) -> Result<()> {
        on.synchronize()?;
        let (transfer, (report, reports)) = (self.transfer, channel());
        thread::scope(|scope| {
            let start_worker = |_| {
                let ((order, orders), report) = (channel(), report.clone());
                // SAFETY: the caller's promise; the scope ends the worker before the slice's borrow ends.
                let work = move || unsafe { copy_on_host(transfer, &orders, &report) };
                thread::Builder::new().name("cuscope-copy".to_owned()).spawn_scoped(scope, work).ok().map(|_| order)
            };
            let workers: Vec<Sender<Piece>> = (0..self.threads).map_while(start_worker).collect();
            // SAFETY: the caller's promise.
            unsafe {
                match workers.is_empty() {
                    true => transfer.queue(on),
                    false => self.direct_workers(&workers, &reports, self.stream.open().live(on.current())),
                }
            }
        })
    }

    /// Passes each chunk back and forth between its worker and the device, until every piece has been through both.
    ///
    /// # Safety
    /// The stream may use the device's side of the transfer now.
    unsafe fn direct_workers(
        &self,
        workers: &[Sender<Piece>],
        reports: &Receiver<Piece>,
        stream: LiveStream<'_>,
    ) -> Result<()> {
        const ALIVE: &str = "a worker ends only when its orders do";
        let (Transfer { direction, bytes, .. }, chunks) = (self.transfer, 2 * workers.len());
        let chunk_bytes = (PINNED_BYTES / chunks).min(LARGEST_CHUNK) / 4096 * 4096;
        let start = self.pinned.start().expose_provenance();
        let chunk = |index: usize| Chunk { address: start + index * chunk_bytes, worker: index % workers.len() };
        let mut free: Vec<Chunk> = (0..chunks).map(chunk).collect();
        let (mut offsets, mut with_workers) = ((0..bytes).step_by(chunk_bytes), 0);
        loop {
            refuse_ending()?;
            let piece =
                |(chunk, offset): (Chunk, usize)| Piece { chunk, offset, bytes: chunk_bytes.min(bytes - offset) };
            let begun: Vec<Piece> = free.into_iter().zip(&mut offsets).map(piece).collect();
            if direction == Direction::ToHost {
                // SAFETY: the caller's promise; no worker has these chunks.
                unsafe { self.copy_on_device(&begun, stream) }?;
            }
            with_workers += begun.len();
            begun.into_iter().for_each(|piece| workers[piece.chunk.worker].send(piece).expect(ALIVE));
            if with_workers == 0 {
                return Ok(());
            }
            let first = reports.recv().expect(ALIVE);
            let returned: Vec<Piece> = [first].into_iter().chain(reports.try_iter()).take(LARGEST_BATCH).collect();
            with_workers -= returned.len();
            if direction == Direction::ToDevice {
                // SAFETY: the caller's promise; the workers have filled these chunks and given them back.
                unsafe { self.copy_on_device(&returned, stream) }?;
            }
            free = returned.into_iter().map(|piece| piece.chunk).collect();
        }
    }

    /// Copies between chunks and the device. That has ended when this returns, even with an error.
    ///
    /// # Safety
    /// The stream may use the device's side of the transfer now, and nothing else uses these chunks.
    unsafe fn copy_on_device(&self, pieces: &[Piece], stream: LiveStream<'_>) -> Result<()> {
        let queued = pieces.iter().try_for_each(|&Piece { chunk, offset, bytes }| {
            let device = self.transfer.device.offset(offset);
            // SAFETY: the caller's promise; a piece is inside the transfer and fits in its chunk.
            unsafe { Transfer { host: chunk.address, device, bytes, ..self.transfer }.queue(stream) }
        });
        queued.and(stream.drain())
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // SAFETY: it is this context's, the workers have ended, and the stream has been drained.
        unsafe { self.stream.context().host_memory().keep_for_staging(self.pinned) };
    }
}

/// A worker: it copies each piece between the slice and its chunk, and gives it back.
///
/// # Safety
/// The host's side of the transfer may be used until this returns, and nothing else uses a chunk that is sent here.
unsafe fn copy_on_host(transfer: Transfer, orders: &Receiver<Piece>, reports: &Sender<Piece>) {
    for piece in orders {
        let [in_slice, in_chunk] =
            [transfer.host + piece.offset, piece.chunk.address].map(with_exposed_provenance_mut::<u8>);
        let (from, to) =
            if transfer.direction == Direction::ToDevice { (in_slice, in_chunk) } else { (in_chunk, in_slice) };
        // SAFETY: the caller's promise; pieces are disjoint, inside the transfer, and fit in their chunks.
        unsafe { copy_nonoverlapping(from, to, piece.bytes) };
        // The receiver outlives the workers.
        let _ = reports.send(piece);
    }
}
