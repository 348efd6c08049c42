//! What happens before an allocation fails, and the ways to give idle memory back.

use crate::support::cu::{get, must};
use crate::support::kernels::{Kernels, PTX};
use crate::support::*;
use cuscope::{BufferPool, Context, DeviceBuffer, Error, Module, PinnedBuffer, Place, Result, Stream, sim};

const MIB: usize = 1 << 20;

/// Allocates a share of the device without touching it.
fn percent(share: usize, gpu: &Context, place: &impl Place) -> Result<DeviceBuffer<u8>> {
    // SAFETY: it is not read.
    unsafe { DeviceBuffer::uninitialized_in(gpu.device().total_memory()? / 100 * share, place) }
}

fn pool_idling_on(share: usize, gpu: &Context) -> Result<BufferPool> {
    let pool = BufferPool::new(&Stream::new_in(gpu)?, usize::MAX);
    drop(percent(share, gpu, &pool)?);
    Ok(pool)
}

#[cuscope::test(simulator)]
fn idle_memory_is_given_back_before_an_allocation_fails() -> Result<()> {
    allocate_beside_idle_memory()
}

#[cuscope::test]
#[ignore = "it fills the device, so it has to run alone"]
fn idle_memory_is_given_back_on_a_full_gpu() -> Result<()> {
    allocate_beside_idle_memory()
}

fn allocate_beside_idle_memory() -> Result<()> {
    let (gpu, neighbour) = (Context::primary(0)?, Context::create(0)?);
    let (kernels, stream) = (Kernels::load(&gpu)?, Stream::new_in(&gpu)?);
    for owner in [&gpu, &neighbour] {
        let pool = pool_idling_on(50, owner)?;
        percent(60, &gpu, &stream)?.close()?;
        assert_eq!(pool.idle_bytes(), 0);
        stream.synchronize()?;
    }
    // The pool's frees are queued behind a kernel.
    let pool = pool_idling_on(50, &gpu)?;
    kernels.hold(pool.stream())?.open_during(|| percent(60, &gpu, &stream))?.close()
}

#[cuscope::test(simulator)]
fn memory_that_is_kept_for_want_of_a_pool_is_given_back_too() -> Result<()> {
    sim::set_memory_pools(false);
    let (gpu, neighbour) = (Context::primary(0)?, Context::create(0)?);
    let _pool = pool_idling_on(20, &gpu)?;
    drop((percent(20, &gpu, &gpu)?, percent(20, &gpu, &neighbour)?));
    let _small = percent(5, &gpu, &gpu)?;
    percent(95, &gpu, &gpu).map(drop)
}

#[cuscope::test(simulator)]
fn other_devices_keep_their_idle_memory() -> Result<()> {
    let (gpu, other) = two_contexts()?;
    let pool = pool_idling_on(50, &other)?;
    assert!(matches!(percent(101, &gpu, &gpu), Err(Error::OutOfMemory { .. })));
    assert_ne!(pool.idle_bytes(), 0);
    Ok(())
}

#[cuscope::test(simulator)]
fn idle_memory_also_makes_room_for_a_module_or_a_context() -> Result<()> {
    let gpu = Context::primary(0)?;
    let pool = pool_idling_on(50, &gpu)?;
    sim::fail_next("cuModuleLoadDataEx", OUT_OF_MEMORY);
    Module::load_in(PTX, &gpu)?.close()?;
    drop(percent(50, &gpu, &pool)?);
    sim::fail_next("cuCtxCreate", OUT_OF_MEMORY);
    Context::create(0)?.close()?;
    // With nothing to give back, another try would be pointless.
    sim::fail_next("cuCtxCreate", OUT_OF_MEMORY);
    refused(Context::create(0), &["OUT_OF_MEMORY"]);
    Ok(())
}

#[cuscope::test(simulator)]
fn a_pinned_allocation_waits_for_releases_when_the_host_is_full() -> Result<()> {
    let gpu = Context::primary(0)?;
    let (kernels, stream) = (Kernels::load(&gpu)?, Stream::new_in(&gpu)?);
    let (mut device, first) =
        (DeviceBuffer::<u8>::zeroed_in(8 * MIB, &stream)?, PinnedBuffer::zeroed_in(8 * MIB, &gpu)?);
    let gate = kernels.hold(&stream)?;
    device.copy_from_pinned(&first, &stream)?;
    drop(first);
    heap::refuse_allocations_of(12 * MIB, heap::live_bytes() + 6 * MIB);
    gate.open_during(|| PinnedBuffer::<u8>::zeroed_in(12 * MIB, &gpu)).map(drop)
}

#[cuscope::test(simulator)]
fn idle_pinned_memory_of_any_context_is_given_back_when_the_host_is_full() -> Result<()> {
    sim::set_memory_pools(false);
    let (gpu, other) = two_contexts()?;
    drop(PinnedBuffer::<u8>::zeroed_in(8 * MIB, &other)?);
    heap::refuse_allocations_of(12 * MIB, heap::live_bytes() + 6 * MIB);
    let _fits = PinnedBuffer::<u8>::zeroed_in(12 * MIB, &gpu)?;
    refused(PinnedBuffer::<u8>::zeroed_in(12 * MIB, &gpu), &["12582912 bytes", "on the host"]);
    Ok(())
}

#[cfg(target_os = "linux")]
#[cuscope::test]
fn a_limit_on_addresses_does_not_stop_allocations() -> Result<()> {
    let gpu = Context::primary(0)?;
    let _limit = limit_address_space(16 << 30);
    let (device, mut host) = (DeviceBuffer::from_slice_in(&[7u8], &gpu)?, PinnedBuffer::zeroed_in(1, &gpu)?);
    device.copy_to_pinned(&mut host, device.stream())?;
    assert_eq!(host.as_slice()?, [7]);
    Ok(())
}

#[cuscope::test]
fn a_pool_is_trimmed_to_a_size_and_goes_on_working() -> Result<()> {
    let pool = BufferPool::new(&Stream::new_in(&Context::primary(0)?)?, 64 * MIB);
    let fill = || (0..4).map(|_| DeviceBuffer::<u8>::zeroed_in(MIB, &pool)).collect::<Result<Vec<_>>>().map(drop);
    fill()?;
    pool.trim(3 * MIB - 1)?;
    assert_eq!(pool.idle_bytes(), 2 * MIB);
    fill()?;
    assert_eq!(pool.idle_bytes(), 4 * MIB);
    pool.trim(0)?;
    pool.stream().synchronize()?;
    assert!(!foreign::is_pool_memory_in_use());
    Ok(())
}

#[cuscope::test(simulator)]
fn trim_memory_gives_back_all_that_a_context_keeps() -> Result<()> {
    sim::set_memory_pools(false);
    let gpu = Context::primary(0)?;
    let _pool = pool_idling_on(10, &gpu)?;
    drop((percent(20, &gpu, &gpu)?, PinnedBuffer::<u8>::zeroed_in(8, &gpu)?));
    assert_eq!((live("device memory"), live("pinned memory")), (2, 1));
    gpu.trim_memory()?;
    assert_eq!((live("device memory"), live("pinned memory")), (0, 0));
    Ok(())
}

#[cuscope::test(simulator)]
fn close_gives_back_what_a_drop_would_keep() -> Result<()> {
    sim::set_memory_pools(false);
    let gpu = Context::primary(0)?;
    DeviceBuffer::<u8>::zeroed_in(8, &gpu)?.close()?;
    PinnedBuffer::<u8>::zeroed_in(8, &gpu)?.close()?;
    assert_eq!((live("device memory"), live("pinned memory")), (0, 0));
    Ok(())
}

/// The bytes that device 0's pool holds for this process, once it has given back what it can.
fn held_by_the_drivers_pool() -> Result<usize> {
    const RESERVED_NOW: i32 = 5;
    let gpu = Context::primary(0)?;
    if sim::is_active() {
        return Ok(gpu.device().total_memory()? - gpu.free_memory()?);
    }
    let pool = get!(|out| cuDeviceGetDefaultMemPool(out, 0));
    must!(cuMemPoolTrimTo(pool, 0));
    let reserved: u64 = get!(|out| cuMemPoolGetAttribute(pool, RESERVED_NOW, out));
    Ok(reserved as usize)
}

/// Drops pool memory of every kind after a reset, with the dead context current.
fn drop_after_a_reset() -> Result<()> {
    let gpu = Context::primary(0)?;
    let _scope = gpu.enter()?;
    let pool = BufferPool::new(&Stream::new()?, 64 * MIB);
    let (own, pooled) = (DeviceBuffer::<u8>::zeroed(64 * MIB)?, DeviceBuffer::<u8>::zeroed_in(64 * MIB, &pool)?);
    drop(DeviceBuffer::<u8>::zeroed_in(64 * MIB, &pool)?);
    let pinned = PinnedBuffer::<u8>::zeroed(64 * MIB)?;
    foreign::reset_primary();
    drop((own, pooled, pool, pinned));
    Ok(())
}

#[cuscope::test]
fn pool_memory_is_freed_after_a_reset() -> Result<()> {
    drop_after_a_reset()?;
    settle();
    assert!(!foreign::is_primary_active(0));
    assert_eq!(held_by_the_drivers_pool()?, 0);
    assert!(heap::live_bytes() < 16 * MIB, "the simulator's pinned memory is on the heap");
    Ok(())
}

#[cuscope::test(simulator)]
fn pool_memory_is_left_alone_after_a_reset_where_the_driver_makes_no_promise() -> Result<()> {
    sim::set_driver_version(12070);
    drop_after_a_reset()?;
    settle();
    assert_eq!(held_by_the_drivers_pool()?, 3 * 64 * MIB);
    Ok(())
}

#[cuscope::test(simulator)]
fn a_borrowed_context_can_be_destroyed_while_another_thread_is_making_room() -> Result<()> {
    let gpu = Context::primary(0)?;
    let theirs = get!(|out| cuCtxCreate_v2(out, 0, 0));
    foreign::pop();
    // SAFETY: it is destroyed only after `settle`.
    let borrowed = unsafe { Context::borrow_raw(theirs as _) }?;
    let (kernels, pool) = (Kernels::load(&gpu)?, pool_idling_on(50, &gpu)?);
    // Making room waits for the pool's frees, which are behind this.
    let gate = kernels.hold(pool.stream())?;
    std::thread::scope(|scope| {
        scope.spawn(|| assert!(percent(101, &gpu, &gpu).is_err()));
        eventually(|| pool.idle_bytes() == 0);
        drop(borrowed);
        settle();
        gate.open();
        must!(cuCtxDestroy_v2(theirs));
    });
    assert_eq!(sim::take_violations(), []);
    Ok(())
}

#[cuscope::test(simulator)]
fn a_pool_makes_room_only_once() -> Result<()> {
    let gpu = Context::primary(0)?;
    let pool = BufferPool::new(&gpu.default_stream()?, 0);
    let made = calls(|| assert!(percent(101, &gpu, &pool).is_err()));
    // The rounded size, then the exact size before and after making room.
    assert_eq!(made.iter().filter(|&&name| name == "cuMemAllocAsync").count(), 3);
    Ok(())
}

#[cfg(target_os = "linux")]
#[cuscope::test(simulator)]
fn one_shortage_under_a_wide_limit_does_not_turn_a_working_pool_off() -> Result<()> {
    let (gpu, _limit) = (Context::primary(0)?, limit_address_space(1 << 40));
    let allocate = || drop(DeviceBuffer::<u8>::zeroed_in(1, &gpu).unwrap());
    allocate();
    sim::fail_next("cuMemAllocAsync", OUT_OF_MEMORY);
    allocate();
    assert!(calls(allocate).contains(&"cuMemAllocAsync"));
    Ok(())
}
