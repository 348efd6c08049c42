//! What a `Context` points to: how it is obtained, shared between handles, and given back.

use super::memory::{DeviceMemory, HostMemory};
use super::{Device, KeepsMemory, Request};
use crate::driver::{self, ContextRef, Current, DeviceAttribute, Driver, RawContext, held_driver};
use crate::error::{ContextId, Error, Result};
use crate::order::ContextStreams;
use crate::release::{self, AutoRelease, Blocking, LeakRecord, Progress, Release};
use crate::sync::Lock;
use crate::util::WeakList;
use scopeguard::ScopeGuard;
use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

/// How we came by a context, which says how to give it back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ownership {
    /// We hold one retain of a primary context.
    Retained,
    Created,
    Borrowed,
}

/// A context from its start to its end or reset, with all that it owns.
///
/// Aligned so that the reference count, which threads write, is not on the cache line that they read.
#[repr(align(128))]
pub(super) struct ContextInstance {
    pub context_ref: ContextRef,
    pub device: Device,
    pub streams: ContextStreams,
    pub device_memory: DeviceMemory,
    pub host_memory: HostMemory,
    pub buffer_pools: WeakList<dyn KeepsMemory>,
    /// The contexts that peer access was tried for.
    pub peers: Lock<Vec<ContextId>>,
    pub ownership: Ownership,
    /// Held while the context's end frees kept memory. A context can be opened again while its old instance
    /// waits to be released. The two then share this lock, so that no free meets the new one's kernels.
    ending: Arc<Lock<()>>,
}

impl Release for ContextInstance {
    const NAME: &'static str = "context";

    fn context_ref(&self) -> &ContextRef {
        &self.context_ref
    }

    /// Releases what the context owns. The context itself cannot go while it is current.
    fn release(&mut self, current: Current<'_>, blocking: Blocking) -> Result<Progress> {
        let frees_would_wait =
            self.device_memory.has_plain_allocations()? || self.host_memory.has_registered_pages()?;
        if frees_would_wait && blocking == Blocking::Forbidden {
            return Ok(Progress::MustBlock);
        }
        let streams = self.streams.release(current);
        if matches!(streams, Ok(Progress::Busy) | Err(Error::Capturing)) {
            return streams;
        }
        let staging = self.host_memory.give_up_staging(current);
        // Declared before the lock is taken, so that it is dropped after: it may be the successor's last handle.
        let successor;
        let _ending = self.ending.lock()?;
        successor = if frees_would_wait { find(self.context_ref.id.number)? } else { None };
        if let Some(successor) = &successor {
            self.device_memory.hand_over_to(&successor.device_memory)?;
            self.host_memory.hand_over_to(&successor.host_memory)?;
        }
        self.device_memory.trim(current).and(self.host_memory.release(current)).and(staging).and(streams)
    }

    fn after_leaving(&mut self, released: Result<()>) -> Result<()> {
        let (driver, _hold) = held_driver()?;
        self.streams.end_timelines()?;
        let was_reset = matches!(released, Err(Error::ContextLost));
        if was_reset {
            self.host_memory.release_after_reset(self.context_ref.id)?;
        }
        let given_back = self.context_ref.relaxed(driver, || match self.ownership {
            // SAFETY: this is the one release of our retain, which a reset does not cancel.
            Ownership::Retained => unsafe { driver.release_primary(self.device.raw) },
            // SAFETY: we created it, it is alive, and no handle or resource of ours refers to it.
            Ownership::Created if !was_reset => unsafe { driver.destroy_context(self.context_ref.raw()) },
            Ownership::Created | Ownership::Borrowed => Ok(()),
        });
        released.and(given_back?)
    }
}

pub(super) type Handle = Arc<AutoRelease<ContextInstance>>;

/// The contexts in use, by the driver's id. All handles to a context share one instance, since stamps need one clock.
static KNOWN: Lock<BTreeMap<u64, Known>> = Lock::new(BTreeMap::new());

struct Known {
    instance: Weak<AutoRelease<ContextInstance>>,
    /// It outlives the last handle, until the instance has been released.
    ending: Weak<Lock<()>>,
}

fn find(number: u64) -> Result<Option<Handle>> {
    Ok(KNOWN.lock()?.get(&number).and_then(|known| known.instance.upgrade()))
}

pub(super) fn all() -> Vec<Handle> {
    KNOWN.lock().map(|all| all.values().filter_map(|known| known.instance.upgrade()).collect()).unwrap_or_default()
}

/// Finds the context among the known ones, or adds it with this ownership. Says whether it was added.
///
/// # Safety
/// Our ownership, or for a borrowed context the user, must keep `raw` from being destroyed.
#[track_caller]
unsafe fn adopt(driver: &Driver, raw: RawContext, device: Device, ownership: Ownership) -> Result<(Handle, bool)> {
    // SAFETY: the caller's promise.
    let id = ContextId { number: unsafe { driver.context_number(raw) }?, device: device.ordinal() };
    let has_memory_pool = device.attribute(DeviceAttribute::MEMORY_POOLS_SUPPORTED)? != 0;
    let mut all = KNOWN.lock()?;
    let known = all.get(&id.number);
    if let Some(handle) = known.and_then(|known| known.instance.upgrade()) {
        return Ok((handle, false));
    }
    let instance = ContextInstance {
        // SAFETY: the context is given back only at the end of this instance's release.
        context_ref: unsafe { ContextRef::new(raw, id) },
        device,
        streams: ContextStreams::default(),
        device_memory: DeviceMemory::new(has_memory_pool),
        host_memory: HostMemory::new(device),
        buffer_pools: WeakList::default(),
        peers: Lock::default(),
        ownership,
        ending: known.and_then(|known| known.ending.upgrade()).unwrap_or_default(),
    };
    let handle = Arc::new(AutoRelease::new(instance, LeakRecord::after::<ContextInstance>(id)));
    all.retain(|_, known| known.ending.strong_count() > 0);
    all.insert(id.number, Known { instance: Arc::downgrade(&handle), ending: Arc::downgrade(&handle.ending) });
    drop(all);
    // If the old instance has already begun to free, wait for that.
    drop(handle.ending.lock());
    Ok((handle, true))
}

/// Undoes a half-done step. No `ContextId` may exist yet, so the report names the device.
fn roll_back(device: Device, undone: Result<()>) {
    release::report::<ContextInstance>(ContextId { number: 0, device: device.ordinal() }, undone);
}

#[track_caller]
pub(super) fn primary(device: Device) -> Result<Handle> {
    let (driver, _hold) = held_driver()?;
    let raw = Request::DriverObject(device).make(|| driver.retain_primary(device.raw))?;
    // SAFETY: this releases the retain above, and runs only if nothing took it over.
    let retain = scopeguard::guard((), |()| roll_back(device, unsafe { driver.release_primary(device.raw) }));
    // SAFETY: a retained primary context is not destroyed.
    let (handle, was_added) = unsafe { adopt(driver, raw, device, Ownership::Retained) }?;
    if was_added {
        ScopeGuard::into_inner(retain);
    }
    Ok(handle)
}

#[track_caller]
pub(super) fn create(device: Device) -> Result<Handle> {
    let (driver, _hold) = held_driver()?;
    let raw = Request::DriverObject(device).make(|| driver.create_and_push_context(0, device.raw))?;
    // SAFETY: the context is new, and this runs only if nothing took it over. Destroying also pops.
    let created = scopeguard::guard((), |()| roll_back(device, unsafe { driver.destroy_context(raw) }));
    driver::pop_context(driver)?;
    // SAFETY: only the instance's release destroys it.
    let (handle, _) = unsafe { adopt(driver, raw, device, Ownership::Created) }?;
    ScopeGuard::into_inner(created);
    Ok(handle)
}

/// # Safety
/// As for `Context::borrow_raw`, and `raw` is not null.
#[track_caller]
pub(super) unsafe fn borrow(raw: RawContext) -> Result<Handle> {
    let (driver, _hold) = held_driver()?;
    // SAFETY: the caller's promise.
    let number = unsafe { driver.context_number(raw) }?;
    if let Some(handle) = find(number)? {
        return Ok(handle);
    }
    // SAFETY: the caller's promise. The device is not known yet, and only a report would show it.
    let unknown = unsafe { ContextRef::new(raw, ContextId { number, device: 0 }) };
    let device = Device::from_raw(unknown.run(|current| current.current_device())?)?;
    // If it is the primary context, take a retain of our own. Asking must not start that context.
    if driver.is_primary_active(device.raw)? {
        let primary = primary(device)?;
        if primary.context_ref.raw() == raw {
            return Ok(primary);
        }
    }
    // SAFETY: the caller's promise.
    Ok(unsafe { adopt(driver, raw, device, Ownership::Borrowed) }?.0)
}
