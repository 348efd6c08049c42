//! Buffers that keep passing between two streams. `ordering.rs` has the race for a use that follows a mark.

use crate::support::kernels::Kernels;
use crate::support::*;
use cuscope::{Context, DeviceBuffer, PinnedBuffer, Result, Stream};

const LEN: usize = 1024;

/// One stream fills slots in turn, and another computes a result from each.
struct Pipeline {
    kernels: Kernels,
    filling: Stream,
    computing: Stream,
    source: DeviceBuffer<u32>,
    slots: Vec<DeviceBuffer<u32>>,
    results: Vec<DeviceBuffer<u32>>,
    kernels_per_step: usize,
}

impl Pipeline {
    /// Every slot has been round twice.
    fn warm(slots: usize, kernels_per_step: usize) -> Result<Self> {
        let gpu = Context::primary(0)?;
        let (filling, computing) = (Stream::new_in(&gpu)?, Stream::new_in(&gpu)?);
        let buffers = |stream| (0..slots).map(|_| DeviceBuffer::zeroed_in(LEN, stream)).collect::<Result<_>>();
        let mut pipeline = Self {
            kernels: Kernels::load(&gpu)?,
            source: DeviceBuffer::from_slice_in(&pattern(LEN, 0), &filling)?,
            slots: buffers(&filling)?,
            results: buffers(&computing)?,
            filling,
            computing,
            kernels_per_step,
        };
        (0..2).try_for_each(|_| pipeline.round(0)).map(|()| pipeline)
    }

    fn fill(&mut self, slot: usize, seed: u32) -> Result<()> {
        let Self { kernels, filling, source, slots, .. } = self;
        (0..self.kernels_per_step).try_for_each(|_| kernels.add(filling, source, &mut slots[slot], seed))
    }

    fn compute(&mut self, slot: usize) -> Result<()> {
        let Self { kernels, computing, slots, results, .. } = self;
        (0..self.kernels_per_step).try_for_each(|_| kernels.add(computing, &slots[slot], &mut results[slot], 1))
    }

    fn round(&mut self, seed: u32) -> Result<()> {
        (0..self.slots.len()).try_for_each(|slot| self.fill(slot, seed + slot as u32).and_then(|()| self.compute(slot)))
    }
}

#[cuscope::test]
fn a_slot_is_filled_while_the_other_is_computed_on() -> Result<()> {
    for kernels_per_step in [1, 5] {
        let mut pipeline = Pipeline::warm(2, kernels_per_step)?;
        pipeline.fill(0, 10)?;
        pipeline.compute(0)?;
        pipeline.fill(1, 20)?;
        let gate = pipeline.kernels.hold(&pipeline.computing)?;
        pipeline.compute(1)?;
        pipeline.fill(0, 30)?;
        eventually(|| pipeline.filling.is_done().unwrap());
        assert!(!pipeline.computing.is_done()?);
        gate.open();
        assert_pattern(&pipeline.results[0].to_vec()?, 11);
        assert_pattern(&pipeline.results[1].to_vec()?, 21);
    }
    Ok(())
}

#[cuscope::test]
fn a_slot_is_computed_on_while_the_other_is_filled() -> Result<()> {
    for kernels_per_step in [1, 5] {
        let mut pipeline = Pipeline::warm(2, kernels_per_step)?;
        pipeline.fill(0, 10)?;
        let gate = pipeline.kernels.hold(&pipeline.filling)?;
        pipeline.fill(1, 20)?;
        pipeline.compute(0)?;
        eventually(|| pipeline.computing.is_done().unwrap());
        assert_pattern(&pipeline.results[0].to_vec()?, 11);
        assert!(!pipeline.filling.is_done()?);
        gate.open();
    }
    Ok(())
}

#[cuscope::test]
fn foreign_work_on_one_slot_does_not_hold_up_the_other() -> Result<()> {
    let mut pipeline = Pipeline::warm(2, 1)?;
    let read = |pipeline: &Pipeline, slot: usize| {
        pipeline.computing.foreign_work(|work| work.reads(&pipeline.slots[slot]).map(drop))
    };
    pipeline.fill(0, 10)?;
    read(&pipeline, 0)?;
    let gate = pipeline.kernels.hold(&pipeline.computing)?;
    read(&pipeline, 1)?;
    pipeline.fill(0, 30)?;
    eventually(|| pipeline.filling.is_done().unwrap());
    assert!(!pipeline.computing.is_done()?);
    gate.open();
    Ok(())
}

#[cuscope::test]
fn the_host_refills_a_pinned_buffer_while_the_other_is_uploaded() -> Result<()> {
    let mut pipeline = Pipeline::warm(2, 1)?;
    let stream = pipeline.filling.clone();
    let mut first = PinnedBuffer::from_slice_in(&pattern(LEN, 10), &stream)?;
    let second = PinnedBuffer::from_slice_in(&pattern(LEN, 20), &stream)?;
    stream.copy(&mut pipeline.slots[0], &first)?;
    let gate = pipeline.kernels.hold(&stream)?;
    stream.copy(&mut pipeline.slots[1], &second)?;
    first.as_mut_slice()?.fill(0);
    assert!(!stream.is_done()?);
    gate.open();
    assert_pattern(&pipeline.slots[0].to_vec()?, 10);
    Ok(())
}

#[cuscope::test]
fn more_slots_than_a_stream_has_marks_stay_in_order() -> Result<()> {
    let mut pipeline = Pipeline::warm(50, 1)?;
    let gate = pipeline.kernels.hold(&pipeline.computing)?;
    pipeline.round(100)?;
    (0..50).try_for_each(|slot| pipeline.fill(slot, 0))?;
    gate.open();
    for (slot, result) in (0..).zip(&pipeline.results) {
        assert_pattern(&result.to_vec()?, 101 + slot);
    }
    assert!(live("an event") <= 2 * 18);
    Ok(())
}

#[cuscope::test(simulator)]
fn a_steady_pipeline_makes_the_event_calls_that_one_would_place_by_hand() -> Result<()> {
    let mut pipeline = Pipeline::warm(2, 1)?;
    pipeline.round(0)?;
    let events: Vec<_> =
        calls(|| pipeline.round(0).unwrap()).into_iter().filter(|name| name.contains("Event")).collect();
    assert_eq!(events, ["cuStreamWaitEvent", "cuEventRecord"].repeat(4));
    Ok(())
}

#[cuscope::test(simulator)]
fn a_buffer_that_settles_on_one_stream_makes_no_more_event_calls() -> Result<()> {
    let mut pipeline = Pipeline::warm(1, 3)?;
    pipeline.fill(0, 0)?;
    let made = calls(|| (0..100).for_each(|_| pipeline.fill(0, 0).unwrap()));
    assert!(!made.iter().any(|name| name.contains("Event")), "{made:?}");
    Ok(())
}
