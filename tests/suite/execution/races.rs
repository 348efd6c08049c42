//! Races of a kernel with itself, and with other streams and devices. Plain addresses keep cuscope from ordering them.

use super::*;
use crate::support::kernels::Kernels;

/// Two streams, and zeroes that both can reach.
struct Pair {
    first: Rig,
    second: Rig,
    buffer: DeviceBuffer<u32>,
    address: u64,
    made: String,
}

impl Pair {
    fn new() -> Result<Self> {
        let first = Rig::new()?;
        Self::of(first.with_another_stream()?, first)
    }

    fn on_two_devices() -> Result<Self> {
        sim::set_memory_pools(false);
        let (first, second) = (Rig::on(0)?, Rig::on(1)?);
        let _scope = second.stream.context().enter()?;
        must!(cuCtxEnablePeerAccess(foreign::handle(first.stream.context()), 0));
        Self::of(first, second)
    }

    fn of(first: Rig, second: Rig) -> Result<Self> {
        let (mut buffer, made) = first.zeroes(2 * LEN)?;
        let address = buffer.device_ptr_mut(&first.stream)?;
        Ok(Self { first, second, buffer, address, made })
    }

    /// Has another library clear one element, on the second stream.
    fn clear(&self, index: u64) -> Result<()> {
        let _scope = self.second.stream.context().enter()?;
        must!(cuMemsetD32Async(self.address + 4 * index, 0, 1, self.second.raw_stream()));
        Ok(())
    }

    fn finish(&self) -> Result<Vec<u32>> {
        self.first.stream.synchronize()?;
        self.second.stream.synchronize()?;
        self.buffer.to_vec()
    }
}

#[cuscope::test(simulator)]
fn threads_that_write_one_element() -> Result<()> {
    let rig = Rig::new()?;
    let (mut cell, made) = rig.zeroes(1)?;
    rig.run("fill", LaunchConfig::new([2, 1, 1], [1; 3]), args![&mut cell, 0u32])?;
    assert_reported(Race, &["kernel `fill`", &at(0, 0, "fill's store"), &at(1, 0, "fill's store"), &made]);
    Ok(())
}

#[cuscope::test(simulator)]
fn a_kernel_and_an_earlier_fill() -> Result<()> {
    let pair = Pair::new()?;
    pair.clear(0)?;
    pair.first.launch("fill", GRID, args![pair.address, 4u32])?;
    pair.finish()?;
    assert_reported(Race, &["kernel `fill`", &at(0, 0, "fill's store"), "a copy or fill", &pair.made]);
    Ok(())
}

#[cuscope::test(simulator)]
fn a_kernel_and_a_later_copy() -> Result<()> {
    let pair = Pair::new()?;
    let gate = Kernels::load(pair.second.stream.context())?.hold(&pair.second.stream)?;
    let _scope = pair.second.stream.context().enter()?;
    must!(cuMemcpyDtoDAsync_v2(pair.address + 4 * LEN as u64, pair.address, 4, pair.second.raw_stream()));
    pair.first.run("fill", GRID, args![pair.address, 4u32])?;
    gate.open();
    pair.finish()?;
    assert_reported(Race, &["kernel `fill`", &at(0, 0, "fill's store"), "a read by a copy", &pair.made]);
    Ok(())
}

#[cuscope::test(simulator)]
fn a_fill_between_a_kernels_elements_is_silent() -> Result<()> {
    let pair = Pair::new()?;
    pair.clear(7)?;
    pair.first.launch("fill", GRID, args![pair.address, 8u32])?;
    pair.finish().map(drop)
}

fn fill_from_both(pair: &Pair, offset: u64) -> Result<Vec<u32>> {
    pair.first.launch("fill", GRID, args![pair.address, 8u32])?;
    pair.second.launch("fill", GRID, args![pair.address + offset, 8u32])?;
    pair.finish()
}

fn a_reader_and_a_writer(pair: &Pair) -> Result<()> {
    let (mut target, _) = pair.second.zeroes(LEN)?;
    pair.first.launch("fill", GRID, args![pair.address, 4u32])?;
    pair.second.launch("copy", GRID, args![pair.address, &mut target, LEN as u32])?;
    pair.finish()?;
    let (writer, reader) = (at(0, 0, "fill's store"), at(0, 0, "copy's load"));
    assert_reported(Race, &["a write by kernel `fill`", &writer, "a read by kernel `copy`", &reader, &pair.made]);
    Ok(())
}

#[cuscope::test(simulator)]
fn kernels_on_two_streams() -> Result<()> {
    a_reader_and_a_writer(&Pair::new()?)
}

#[cuscope::test(simulator)]
fn kernels_on_two_devices() -> Result<()> {
    a_reader_and_a_writer(&Pair::on_two_devices()?)
}

#[cuscope::test(simulator)]
fn kernels_that_cuscope_orders_are_silent() -> Result<()> {
    let mut pair = Pair::new()?;
    let (mut target, _) = pair.second.zeroes(LEN)?;
    pair.first.launch("fill", GRID, args![&mut pair.buffer, 4u32])?;
    pair.second.launch("copy", GRID, args![&pair.buffer, &mut target, LEN as u32])?;
    assert_eq!(target.to_vec()?, indices(LEN));
    Ok(())
}

#[cuscope::test(simulator)]
fn interleaved_strides_on_two_streams_are_silent() -> Result<()> {
    assert_eq!(fill_from_both(&Pair::new()?, 4)?[..6], [0, 0, 1, 1, 2, 2]);
    Ok(())
}

#[cuscope::test(simulator)]
fn interleaved_strides_on_two_devices_are_silent() -> Result<()> {
    assert_eq!(fill_from_both(&Pair::on_two_devices()?, 4)?[..6], [0, 0, 1, 1, 2, 2]);
    Ok(())
}

#[cuscope::test(simulator)]
fn atomics_on_two_streams_are_silent() -> Result<()> {
    let pair = Pair::new()?;
    for rig in [&pair.first, &pair.second].repeat(10) {
        rig.launch("tally", GRID, args![pair.address])?;
    }
    assert_eq!(pair.finish()?[0], 20 * LEN as u32);
    Ok(())
}

#[cuscope::test(simulator)]
fn an_atomic_and_a_plain_write() -> Result<()> {
    let pair = Pair::new()?;
    pair.first.launch("tally", ONE_THREAD, args![pair.address])?;
    pair.second.launch("fill", ONE_THREAD, args![pair.address, 4u32])?;
    pair.finish()?;
    assert_reported(Race, &[&at(0, 0, "tally's addition"), &at(0, 0, "fill's store"), &pair.made]);
    Ok(())
}

/// The consumer starts first, so the two kernels must really overlap.
fn pass_a_message(pair: &Pair, with_fence: bool) -> Result<u32> {
    pair.first.launch("consume", ONE_THREAD, args![pair.address])?;
    pair.second.launch("produce", ONE_THREAD, args![pair.address, u32::from(with_fence)])?;
    Ok(pair.finish()?[2])
}

#[cuscope::test(simulator)]
fn a_flag_with_no_fence() -> Result<()> {
    let pair = Pair::new()?;
    pass_a_message(&pair, false)?;
    assert_reported(Race, &[&at(0, 0, "produce's store"), &at(0, 0, "consume's load"), &pair.made]);
    Ok(())
}

#[cuscope::test(simulator)]
fn a_flag_after_a_fence_is_silent() -> Result<()> {
    assert_eq!(pass_a_message(&Pair::new()?, true)?, 7);
    Ok(())
}

#[cuscope::test(simulator)]
fn a_race_in_100_launches_is_reported_once() -> Result<()> {
    let pair = Pair::new()?;
    (0..100).try_for_each(|_| fill_from_both(&pair, 0).map(drop))?;
    assert_reported(Race, &["kernel `fill`", &pair.made]);
    Ok(())
}
