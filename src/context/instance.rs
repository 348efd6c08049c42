//! What a `Context` points to: how it is obtained, shared between handles, and given back.

use super::memory::{DeviceMemory, HostMemory};
use super::{Clock, Device, KeepsMemory, Request};
use crate::driver::{self, Attribute, ContextRef, Driver, RawContext, held_driver};
use crate::error::{ContextId, Error, Result};
use crate::release::{self, AutoRelease, Blocking, LeakRecord, Progress, Release};
use crate::util::{WeakList, lock};
use scopeguard::ScopeGuard;
use std::any::Any;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock, Weak};

/// State that a later part of the crate keeps in a context, and releases just before it.
pub(crate) trait Attachment: Any + Send + Sync {
    fn release(&self, driver: &Driver) -> Result<Progress>;

    /// Whether a free is queued on some stream, and has not run yet.
    fn has_queued_frees(&self, driver: &Driver) -> bool;
}

/// What we have to give back.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ownership {
    Retain,
    Created,
    Borrowed,
}

/// Aligned so that the reference count, which threads write, is not on the line that they read.
#[repr(align(128))]
pub(super) struct ContextInstance {
    pub owner: ContextRef,
    pub device: Device,
    pub device_memory: DeviceMemory,
    pub host_memory: HostMemory,
    pub keepers: Mutex<WeakList<dyn KeepsMemory>>,
    pub clock: Arc<Clock>,
    pub attachment: OnceLock<Box<dyn Attachment>>,
    /// The contexts that peer access was tried for.
    pub peers: Mutex<Vec<ContextId>>,
    claim: Ownership,
}

impl Release for ContextInstance {
    const NAME: &'static str = "context";

    fn context_ref(&self) -> &ContextRef {
        &self.owner
    }

    fn release(&mut self, driver: &Driver, blocking: Blocking) -> Result<Progress> {
        let frees_would_wait = self.device_memory.has_plain_allocations() || self.host_memory.has_registered_pages();
        if frees_would_wait && blocking == Blocking::Forbidden {
            return Ok(Progress::MustBlock);
        }
        match self.attachment.get().map_or(Ok(Progress::Done), |attachment| attachment.release(driver)) {
            not_yet @ (Ok(Progress::Busy) | Err(Error::Capturing)) => not_yet,
            streams => self.device_memory.trim(driver).and(self.host_memory.release(driver)).and(streams),
        }
    }

    fn after_leaving(&mut self, released: Result<()>) -> Result<()> {
        let (driver, _hold) = held_driver()?;
        let is_lost = matches!(released, Err(Error::ContextLost));
        if is_lost {
            self.host_memory.release_after_reset(self.owner.id);
        }
        let given_back = self.owner.relaxed(driver, || match self.claim {
            // SAFETY: this is the one release of our retain, which a reset does not cancel.
            Ownership::Retain => unsafe { driver.release_primary(self.device.raw) },
            // SAFETY: we created it, it is alive, and no handle or resource of ours refers to it.
            Ownership::Created if !is_lost => unsafe { driver.destroy_context(self.owner.raw()) },
            Ownership::Created | Ownership::Borrowed => Ok(()),
        });
        released.and(given_back?)
    }
}

pub(super) type Handle = Arc<AutoRelease<ContextInstance>>;

/// The contexts in use. All handles to one context share one state, since stamps need one clock.
static KNOWN: Mutex<BTreeMap<u64, Weak<AutoRelease<ContextInstance>>>> = Mutex::new(BTreeMap::new());

fn known(number: u64) -> Option<Handle> {
    lock(&KNOWN).get(&number)?.upgrade()
}

pub(super) fn all() -> Vec<Handle> {
    lock(&KNOWN).values().filter_map(Weak::upgrade).collect()
}

/// Finds the context among the known ones, or adds it. Says whether it took over the claim.
///
/// # Safety
/// `claim`, or for a borrowed context the user, must keep `raw` from being destroyed.
#[track_caller]
unsafe fn adopt(driver: &Driver, raw: RawContext, device: Device, claim: Ownership) -> Result<(Handle, bool)> {
    // SAFETY: the caller's promise.
    let id = ContextId { number: unsafe { driver.context_number(raw) }?, device: device.ordinal() };
    let has_memory_pool = device.attribute(Attribute::HasMemoryPools)? != 0;
    let mut known = lock(&KNOWN);
    if let Some(handle) = known.get(&id.number).and_then(Weak::upgrade) {
        return Ok((handle, false));
    }
    // SAFETY: the claim is given back only when `ContextInstance`, and this `ContextRef` in it, are released.
    let owner = unsafe { ContextRef::new(raw, id) };
    let (clock, attachment, peers, keepers) = Default::default();
    let (device_memory, host_memory) = (DeviceMemory::new(has_memory_pool), HostMemory::new(device));
    let shared =
        ContextInstance { owner, device, device_memory, host_memory, keepers, clock, attachment, peers, claim };
    let handle = Arc::new(AutoRelease::new(shared, LeakRecord::after::<ContextInstance>(id)));
    known.retain(|_, handle| handle.strong_count() > 0);
    known.insert(id.number, Arc::downgrade(&handle));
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
    let (handle, took_claim) = unsafe { adopt(driver, raw, device, Ownership::Retain) }?;
    if took_claim {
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
    // SAFETY: only the claim's release destroys it.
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
    if let Some(handle) = known(number) {
        return Ok(handle);
    }
    // SAFETY: the caller's promise. The device is not known yet, and only a report would show it.
    let visitor = unsafe { ContextRef::new(raw, ContextId { number, device: 0 }) };
    let device = Device::from_raw(visitor.run(|driver| driver.current_device())?)?;
    // If it is the primary context, take a retain of our own. Asking must not start that context.
    if driver.is_primary_active(device.raw)? {
        let primary = primary(device)?;
        if primary.owner.raw() == raw {
            return Ok(primary);
        }
    }
    // SAFETY: the caller's promise.
    Ok(unsafe { adopt(driver, raw, device, Ownership::Borrowed) }?.0)
}
