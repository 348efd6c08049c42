//! Which devices' kernels may touch a pool's memory.

use crate::support::cu::{Address, Handle, Location, code, get, must};
use crate::support::kernels::Kernels;
use crate::support::*;
use cuscope::sim::{self, ViolationKind::*};
use cuscope::{Context, Result};

const NO_ACCESS: i32 = 0;
const READ_AND_WRITE: i32 = 3;

/// Memory from device 0's pool, and both devices' contexts.
fn on_two_devices() -> Result<(Address, [Context; 2])> {
    let contexts = [Context::primary(0)?, Context::primary(1)?];
    let _scope = contexts[0].enter()?;
    let memory = get!(|out| cuMemAllocAsync(out, 4, 0));
    must!(cuCtxSynchronize());
    Ok((memory, contexts))
}

fn grant_to_device_1(flags: i32) -> i32 {
    let Location(kind, id) = Location::device(1);
    let pool = get!(|out| cuDeviceGetDefaultMemPool(out, 0));
    code!(cuMemPoolSetAccess(pool, &[kind, id, flags], 1))
}

/// What the wait for a kernel that writes the memory answers.
fn poke_from(context: &Context, memory: Address) -> Result<i32> {
    let (kernels, _scope) = (Kernels::load(context)?, context.enter()?);
    assert_eq!(foreign::launch(kernels.poke.as_raw() as Handle, 0, &[memory, 1]), SUCCESS);
    Ok(code!(cuCtxSynchronize()))
}

#[cuscope::test(devices = 2, allow_leaks)]
fn peer_access_between_contexts_does_not_open_a_pool() -> Result<()> {
    let (memory, [owner, other]) = on_two_devices()?;
    assert_eq!(other.scope(|| Result::Ok(code!(cuCtxEnablePeerAccess(foreign::handle(&owner), 0))))?, SUCCESS);
    assert_eq!(poke_from(&other, memory)?, ILLEGAL_ADDRESS);
    assert_reported(WrongContext, &["kernel `poke` in context 2 on device 1"]);
    Ok(())
}

#[cuscope::test(devices = 2, allow_leaks)]
fn a_grant_holds_for_earlier_allocations_until_it_is_taken_back() -> Result<()> {
    let (memory, [_owner, other]) = on_two_devices()?;
    assert_eq!([grant_to_device_1(READ_AND_WRITE), poke_from(&other, memory)?], [SUCCESS; 2]);
    assert_eq!(sim::take_violations(), []);
    assert_eq!([grant_to_device_1(NO_ACCESS), poke_from(&other, memory)?], [SUCCESS, ILLEGAL_ADDRESS]);
    assert_reported(WrongContext, &["kernel `poke`"]);
    Ok(())
}

#[cuscope::test(devices = 2, allow_leaks)]
fn devices_that_are_not_peers_cannot_share_a_pool() -> Result<()> {
    sim::set_peer_access(false);
    let _kept = on_two_devices()?;
    assert_eq!(grant_to_device_1(READ_AND_WRITE), INVALID_DEVICE);
    Ok(())
}
