//! Memory that is missing, freed, misaligned, unwritten or another device's.

use super::*;
use cuscope::{BufferPool, Place};

/// A buffer that nothing has written, and what a report says of where it was made.
#[track_caller]
fn unwritten(place: &impl Place) -> Result<(DeviceBuffer<u32>, String)> {
    // SAFETY: often not upheld, on purpose; the simulator's memory always holds some bytes.
    Ok((unsafe { DeviceBuffer::uninitialized_in(LEN, place) }?, made_here()))
}

/// Runs `copy`, which loads all of `source` and stores the first `count` elements elsewhere.
fn use_first(rig: &Rig, count: usize, source: &DeviceBuffer<u32>) -> Result<()> {
    rig.run("copy", GRID, args![source, &mut rig.zeroes(LEN)?.0, count as u32])
}

#[cuscope::test(simulator, allow_leaks)]
fn a_write_past_an_allocation_faults() -> Result<()> {
    let rig = Rig::new()?;
    let (mut buffer, made) = rig.zeroes(LEN)?;
    let three_blocks = LaunchConfig::new([3, 1, 1], GRID.block);
    refused(rig.run("fill", three_blocks, args![&mut buffer, 4u32]), &["ILLEGAL_ADDRESS"]);
    let place = "byte 512 of 512 bytes of device memory";
    assert_reported(InvalidAccess, &["kernel `fill`", &at(2, 0, "fill's store"), place, &made]);
    Ok(())
}

fn use_after(free: impl FnOnce(DeviceBuffer<u32>)) -> Result<()> {
    let rig = Rig::new()?;
    let (mut buffer, made) = rig.zeroes(LEN)?;
    let address = buffer.device_ptr_mut(&rig.stream)?;
    free(buffer);
    refused(rig.run("fill", GRID, args![address, 4u32]), &["ILLEGAL_ADDRESS"]);
    assert_reported(InvalidAccess, &["kernel `fill`", &at(0, 0, "fill's store"), "freed device memory", &made]);
    Ok(())
}

#[cuscope::test(simulator, allow_leaks)]
fn pool_memory_is_used_after_its_free() -> Result<()> {
    use_after(drop)
}

#[cuscope::test(simulator, allow_leaks)]
fn plain_memory_is_used_after_its_free() -> Result<()> {
    sim::set_memory_pools(false);
    // A drop would keep the block for reuse.
    use_after(|buffer| buffer.close().unwrap())
}

#[cuscope::test(simulator)]
fn a_free_that_is_queued_behind_the_use_is_silent() -> Result<()> {
    let rig = Rig::new()?;
    let (mut buffer, _) = rig.zeroes(LEN)?;
    rig.launch("fill", GRID, args![buffer.device_ptr_mut(&rig.stream)?, 4u32])?;
    drop(buffer);
    rig.stream.synchronize()
}

#[cuscope::test(simulator, allow_leaks)]
fn a_misaligned_write_faults() -> Result<()> {
    let rig = Rig::new()?;
    let (mut buffer, made) = rig.zeroes(2 * LEN)?;
    refused(rig.run("fill", GRID, args![&mut buffer, 6u32]), &["MISALIGNED_ADDRESS"]);
    assert_reported(InvalidAccess, &["kernel `fill`", &at(0, 1, "fill's store"), "aligned", &made]);
    Ok(())
}

#[cuscope::test(simulator)]
fn an_aligned_write_to_bytes_is_silent() -> Result<()> {
    let rig = Rig::new()?;
    let mut bytes = DeviceBuffer::<u8>::zeroed_in(8, &rig.stream)?;
    rig.run("tally", ONE_THREAD, args![bytes.slice_mut(4..)?])?;
    assert_eq!(bytes.to_vec()?, [0, 0, 0, 0, 1, 0, 0, 0]);
    Ok(())
}

#[cuscope::test(simulator, allow_leaks)]
fn a_fault_sticks_to_its_device_and_to_the_others() -> Result<()> {
    let (faulted, other) = (Rig::on(0)?, Rig::on(1)?);
    refused(faulted.run("tally", ONE_THREAD, args![2u64]), &["MISALIGNED_ADDRESS"]);
    assert_reported(InvalidAccess, &["kernel `tally`"]);
    refused(faulted.zeroes(1), &["MISALIGNED_ADDRESS"]);
    refused(other.zeroes(1), &["MISALIGNED_ADDRESS"]);
    Ok(())
}

#[cuscope::test(simulator)]
fn storing_a_value_that_nothing_wrote() -> Result<()> {
    let rig = Rig::new()?;
    let (mut source, made) = unwritten(&rig.stream)?;
    source.slice_mut(..100)?.copy_from_slice(&indices(100))?;
    use_first(&rig, LEN, &source)?;
    let read = format!("read at {}", line("copy's load"));
    assert_reported(Uninitialized, &["kernel `copy`", &at(1, 36, "copy's store"), &read, &made]);
    Ok(())
}

#[cuscope::test(simulator)]
fn discarding_a_value_that_nothing_wrote_is_silent() -> Result<()> {
    let rig = Rig::new()?;
    let (mut source, _) = unwritten(&rig.stream)?;
    source.slice_mut(..100)?.copy_from_slice(&indices(100))?;
    use_first(&rig, 100, &source)
}

#[cuscope::test(simulator)]
fn memory_that_a_kernel_wrote_is_silent() -> Result<()> {
    let rig = Rig::new()?;
    let (mut source, _) = unwritten(&rig.stream)?;
    rig.launch("fill", GRID, args![&mut source, 4u32])?;
    use_first(&rig, LEN, &source)
}

#[cuscope::test(simulator)]
fn memory_that_a_closure_wrote_is_silent() -> Result<()> {
    sim::register_kernel("fill", |k| k.write(k.arg(0), &indices(LEN)));
    let rig = Rig::new()?;
    let (mut source, _) = unwritten(&rig.stream)?;
    rig.launch("fill", GRID, args![&mut source, 4u32])?;
    use_first(&rig, LEN, &source)
}

/// A pool with one idle block, whose first user's kernels write and read it only once the gate is open.
fn used_pool(rig: &Rig) -> Result<(BufferPool, kernels::Gate)> {
    let (pool, (mut target, _)) = (BufferPool::new(&rig.stream, 1 << 20), rig.zeroes(LEN)?);
    let gate = kernels::Kernels::load(rig.stream.context())?.hold(&rig.stream)?;
    let (mut first, _) = unwritten(&pool)?;
    rig.launch("fill", GRID, args![&mut first, 4u32])?;
    rig.launch("copy", GRID, args![&first, &mut target, LEN as u32])?;
    drop(first);
    assert!(pool.idle_bytes() > 0);
    Ok((pool, gate))
}

#[cuscope::test(simulator)]
fn a_reused_block_of_a_pool_is_unwritten_again() -> Result<()> {
    let rig = Rig::new()?;
    let (pool, gate) = used_pool(&rig)?;
    let (second, made) = unwritten(&pool)?;
    assert_eq!(pool.idle_bytes(), 0);
    gate.open();
    use_first(&rig, LEN, &second)?;
    assert_reported(Uninitialized, &["kernel `copy`", &at(0, 0, "copy's store"), &made]);
    Ok(())
}

#[cuscope::test(simulator)]
fn a_reused_block_that_is_zeroed_is_silent() -> Result<()> {
    let rig = Rig::new()?;
    let (pool, gate) = used_pool(&rig)?;
    let second = DeviceBuffer::zeroed_in(LEN, &pool)?;
    gate.open();
    use_first(&rig, LEN, &second)
}

/// Two unwritten buffers that cuscope has cut from one allocation, as it does with no memory pools and changing sizes.
/// `prepare` gets the first before the second is made.
fn two_parts(rig: &Rig, prepare: impl FnOnce(&mut DeviceBuffer<u32>) -> Result<()>) -> Result<[DeviceBuffer<u32>; 2]> {
    for mebibytes in 1..=4 {
        drop(DeviceBuffer::<u8>::zeroed_in(mebibytes << 20, &rig.stream)?);
        rig.stream.synchronize()?;
        settle();
    }
    let (mut first, _) = unwritten(&rig.stream)?;
    prepare(&mut first)?;
    let (second, _) = unwritten(&rig.stream)?;
    assert_eq!(second.device_ptr(&rig.stream)? - first.device_ptr(&rig.stream)?, 4 * LEN as u64);
    Ok([first, second])
}

#[cuscope::test(simulator)]
fn a_reused_part_of_an_allocation_is_unwritten_again() -> Result<()> {
    sim::set_memory_pools(false);
    let rig = Rig::new()?;
    let [_first, second] = two_parts(&rig, |first| first.copy_from_slice(&indices(LEN)))?;
    use_first(&rig, LEN, &second)?;
    assert_reported(Uninitialized, &["kernel `copy`", &at(0, 0, "copy's store")]);
    Ok(())
}

#[cuscope::test(simulator)]
fn reusing_one_part_of_an_allocation_leaves_the_others_written() -> Result<()> {
    sim::set_memory_pools(false);
    let rig = Rig::new()?;
    let [first, mut second] = two_parts(&rig, |_| Ok(()))?;
    second.copy_from_slice(&indices(LEN))?;
    let address = first.device_ptr(&rig.stream)?;
    drop(first);
    let (third, _) = unwritten(&rig.stream)?;
    assert_eq!(third.device_ptr(&rig.stream)?, address);
    use_first(&rig, LEN, &second)
}

#[cuscope::test(simulator)]
fn a_copy_carries_what_is_unwritten() -> Result<()> {
    let rig = Rig::new()?;
    let (mut copied, made) = rig.zeroes(LEN)?;
    copied.slice_mut(70..)?.copy_from(unwritten(&rig.stream)?.0.slice(70..)?)?;
    use_first(&rig, LEN, &copied)?;
    assert_reported(Uninitialized, &["kernel `copy`", &at(1, 6, "copy's store"), &made]);
    Ok(())
}

#[cuscope::test(simulator)]
fn a_copy_of_written_memory_is_silent() -> Result<()> {
    let rig = Rig::new()?;
    let (mut copied, _) = unwritten(&rig.stream)?;
    copied.copy_from(&Rig::on(1)?.zeroes(LEN)?.0)?;
    use_first(&rig, LEN, &copied)
}

#[cuscope::test(simulator, allow_leaks)]
fn another_devices_pool_memory_faults_despite_peer_access() -> Result<()> {
    let (rig, owner) = (Rig::on(0)?, Rig::on(1)?);
    let (mut theirs, made) = owner.zeroes(LEN)?;
    let _scope = rig.stream.context().enter()?;
    must!(cuCtxEnablePeerAccess(foreign::handle(owner.stream.context()), 0));
    refused(rig.run("fill", GRID, args![theirs.device_ptr_mut(&owner.stream)?, 4u32]), &["ILLEGAL_ADDRESS"]);
    assert_reported(WrongContext, &["kernel `fill`", &at(0, 0, "fill's store"), "on device 1", &made]);
    Ok(())
}

#[cuscope::test(simulator)]
fn a_closure_may_not_touch_another_devices_pool_memory_despite_peer_access() -> Result<()> {
    sim::register_kernel("tally", |k| k.write(k.arg(0), &[1u32]));
    let (rig, owner) = (Rig::on(0)?, Rig::on(1)?);
    let (mut theirs, made) = owner.zeroes(1)?;
    let _scope = rig.stream.context().enter()?;
    must!(cuCtxEnablePeerAccess(foreign::handle(owner.stream.context()), 0));
    rig.run("tally", ONE_THREAD, args![theirs.device_ptr_mut(&owner.stream)?])?;
    assert_reported(WrongContext, &["kernel `tally`", "on device 1", &made]);
    Ok(())
}

#[cuscope::test(simulator)]
fn another_devices_plain_memory_is_silent_with_peer_access() -> Result<()> {
    sim::set_memory_pools(false);
    let (rig, owner) = (Rig::on(0)?, Rig::on(1)?);
    let (mut theirs, _) = owner.zeroes(LEN)?;
    let _scope = rig.stream.context().enter()?;
    must!(cuCtxEnablePeerAccess(foreign::handle(owner.stream.context()), 0));
    rig.run("fill", GRID, args![theirs.device_ptr_mut(&owner.stream)?, 4u32])?;
    assert_eq!(theirs.to_vec()?, indices(LEN));
    Ok(())
}

#[cuscope::test(simulator, allow_leaks)]
fn another_devices_plain_memory_faults_without_peer_access() -> Result<()> {
    sim::set_memory_pools(false);
    let (rig, owner) = (Rig::on(0)?, Rig::on(1)?);
    let (mut theirs, made) = owner.zeroes(LEN)?;
    refused(rig.run("fill", GRID, args![theirs.device_ptr_mut(&owner.stream)?, 4u32]), &["ILLEGAL_ADDRESS"]);
    assert_reported(WrongContext, &["kernel `fill`", &at(0, 0, "fill's store"), &made]);
    Ok(())
}
