//! Uses of one buffer on several streams are ordered.
//!
//! Each race runs twice: as it is, and on the simulator with waits switched off, where it must be caught.

use crate::support::cu::must;
use crate::support::kernels::{Gate, Kernels};
use crate::support::*;
use cuscope::{BufferPool, Context, DeviceBuffer, Event, PinnedBuffer, Result, Stream, sim};
use std::panic::catch_unwind;

struct Rig {
    gpu: Context,
    kernels: Kernels,
    streams: [Stream; 3],
    /// Holds `pattern(large(), 1)`.
    data: DeviceBuffer<u32>,
    has_waits: bool,
}

impl Rig {
    fn new() -> Result<Self> {
        let gpu = Context::primary(0)?;
        let streams = [Stream::new_in(&gpu)?, Stream::new_in(&gpu)?, Stream::new_in(&gpu)?];
        let data = DeviceBuffer::from_slice_in(&pattern(large(), 1), &gpu)?;
        Ok(Self { kernels: Kernels::load(&gpu)?, gpu, streams, data, has_waits: true })
    }

    /// Zeros on a stream, already written.
    fn blank(&self, stream: usize) -> Result<DeviceBuffer<u32>> {
        let buffer = DeviceBuffer::zeroed_in(large(), &self.streams[stream])?;
        self.streams[stream].synchronize().map(|()| buffer)
    }

    /// Lets races run, and then opens the last gate, whose kernel is in `context`.
    fn open(&self, gate: Gate, context: &Context) -> Result<()> {
        let_races_run();
        gate.open();
        // Without waits, the drops at the end could overtake the held-up work, and turn its race into a use after free.
        if self.has_waits { Ok(()) } else { context.synchronize() }
    }
}

/// Gives work that is wrongly unordered the time to run.
fn let_races_run() {
    std::thread::sleep(std::time::Duration::from_millis(30));
}

fn reuse_after_drop(rig: &Rig, place: &impl cuscope::Place) -> Result<()> {
    let Rig { kernels, streams: [first, second, _], data, .. } = rig;
    let mut seen = rig.blank(1)?;
    let mut buffer = DeviceBuffer::zeroed_in(large(), place)?;
    kernels.add(first, data, &mut buffer, 0)?;
    // So that, without waits, the free runs at once and its address is reused.
    first.synchronize()?;
    let gate = kernels.hold(second)?;
    kernels.add(second, &buffer, &mut seen, 0)?;
    drop(buffer);
    let overwriting = DeviceBuffer::<u32>::zeroed_in(large(), place)?;
    rig.open(gate, &rig.gpu)?;
    assert_pattern(&seen.to_vec()?, 1);
    assert_eq!(overwriting.slice(..2)?.to_vec()?, [0, 0]);
    Ok(())
}

macro_rules! races {
    ($(fn $name:ident($rig:ident) $body:block)*) => {$(
        mod $name {
            use super::*;

            fn race(has_waits: bool) -> Result<()> {
                let $rig = &Rig { has_waits, ..Rig::new()? };
                $body
                Ok(())
            }

            #[cuscope::test]
            fn is_ordered() -> Result<()> {
                race(true)
            }

            #[cuscope::test(simulator, allow_leaks)]
            fn races_without_waits() {
                // SAFETY: no race here borrows its pinned memory as a slice, and its release waits for each stream that used it.
                unsafe { sim::ignore_stream_waits(true) };
                // Whether the data comes out wrong is up to timing. The simulator's verdict is not.
                let _ = catch_unwind(|| race(false));
                let _ = cuscope::finish_releases(std::time::Duration::from_secs(30));
                let found = sim::take_violations();
                assert!(found.iter().any(|violation| violation.kind() == sim::ViolationKind::Race), "{found:?}");
            }
        }
    )*};
}

races! {
    fn memory_is_reused_after_a_drop(rig) {
        reuse_after_drop(rig, &rig.streams[0])?;
    }

    fn pool_memory_is_reused_after_a_drop(rig) {
        reuse_after_drop(rig, &BufferPool::new(&rig.streams[0], 1 << 30))?;
    }

    fn a_buffer_outlives_the_stream_that_wrote_it(rig) {
        let (mut buffer, mut seen, passing) = (rig.blank(0)?, rig.blank(1)?, Stream::new_in(&rig.gpu)?);
        let gate = rig.kernels.hold(&passing)?;
        rig.kernels.add(&passing, &rig.data, &mut buffer, 1)?;
        drop(passing);
        seen.copy_from(&buffer)?;
        rig.open(gate, &rig.gpu)?;
        assert_pattern(&seen.to_vec()?, 2);
    }

    fn readers_overlap_and_a_writer_waits_for_both(rig) {
        let Rig { kernels, streams: [first, second, third], data, .. } = rig;
        let (mut seen_first, mut seen_second, mut shared) = (rig.blank(0)?, rig.blank(1)?, rig.blank(2)?);
        kernels.add(third, data, &mut shared, 0)?;
        let first_gate = kernels.hold(first)?;
        kernels.add(first, &shared, &mut seen_first, 1)?;
        // The second reader finishes while the first cannot even begin.
        kernels.add(second, &shared, &mut seen_second, 2)?;
        eventually(|| second.is_done().unwrap());
        assert!(!first.is_done()?);

        let second_gate = kernels.hold(second)?;
        kernels.add(second, &shared, &mut seen_second, 3)?;
        kernels.add(third, data, &mut shared, 100)?;
        first_gate.open();
        rig.open(second_gate, &rig.gpu)?;
        assert_pattern(&seen_first.to_vec()?, 2);
        assert_pattern(&seen_second.to_vec()?, 4);
        assert_pattern(&shared.to_vec()?, 101);
    }

    fn a_writer_waits_for_a_crowd_of_dropped_readers(rig) {
        let (mut shared, mut seen, mut scraps) = (rig.blank(0)?, rig.blank(1)?, Vec::new());
        shared.copy_from(&rig.data)?;
        (0..40).try_for_each(|_| DeviceBuffer::zeroed_in(1, &rig.gpu).map(|scrap| scraps.push(scrap)))?;
        rig.gpu.synchronize()?;
        let slow = Stream::new_in(&rig.gpu)?;
        let gate = rig.kernels.hold(&slow)?;
        rig.kernels.add(&slow, &shared, &mut seen, 0)?;
        let held_up = Event::new_in(&rig.gpu)?;
        slow.record(&held_up)?;
        drop(slow);
        for scrap in &mut scraps {
            let reader = Stream::new_in(&rig.gpu)?;
            reader.wait(&held_up)?;
            rig.kernels.add(&reader, &shared, scrap, 0)?;
        }
        rig.kernels.add(&rig.streams[0], &rig.data, &mut shared, 100)?;
        rig.open(gate, &rig.gpu)?;
        assert_pattern(&seen.to_vec()?, 1);
        scraps.iter().try_for_each(|scrap| scrap.to_vec().map(|values| assert_eq!(values, [1])))?;
    }

    fn a_writer_waits_for_each_of_a_crowd_of_live_readers(rig) {
        let mut shared = DeviceBuffer::from_slice_in(&[1], &rig.gpu)?;
        let seen = (0..40).map(|_| DeviceBuffer::from_slice_in(&[0], &Stream::new_in(&rig.gpu)?));
        let mut seen = seen.collect::<Result<Vec<_>>>()?;
        let gate = rig.kernels.hold(seen[20].stream())?;
        seen.iter_mut().try_for_each(|target| target.copy_from(&shared))?;
        // The writer is one of the readers.
        rig.kernels.add(seen[30].stream(), &rig.data, &mut shared, 100)?;
        rig.open(gate, &rig.gpu)?;
        assert_eq!(shared.to_vec()?, [101]);
        seen.iter().try_for_each(|target| target.to_vec().map(|values| assert_eq!(values, [1])))?;
    }

    fn a_stream_uses_a_buffer_once_more_than_it_did_before(rig) {
        let Rig { kernels, streams: [first, second, _], data, .. } = rig;
        let (mut passed, mut seen) = (rig.blank(0)?, rig.blank(1)?);
        for _ in 0..3 {
            kernels.add(first, data, &mut passed, 0)?;
            kernels.add(second, &passed, &mut seen, 0)?;
        }
        // An event follows the last read, and does not cover this one.
        let gate = kernels.hold(second)?;
        kernels.add(second, &passed, &mut seen, 5)?;
        kernels.add(first, data, &mut passed, 100)?;
        rig.open(gate, &rig.gpu)?;
        assert_pattern(&seen.to_vec()?, 6);
    }

    fn a_copy_across_contexts_waits_for_the_source(rig) {
        let (mut source, mut target) = (rig.blank(0)?, DeviceBuffer::zeroed_in(large(), &other_context()?)?);
        let gate = rig.kernels.hold(&rig.streams[1])?;
        rig.kernels.add(&rig.streams[1], &rig.data, &mut source, 4)?;
        target.copy_from(&source)?;
        rig.open(gate, &rig.gpu)?;
        assert_pattern(&target.to_vec()?, 5);
    }

    fn the_source_waits_for_a_copy_across_contexts(rig) {
        let (mut source, mut target) = (rig.blank(0)?, DeviceBuffer::zeroed_in(large(), &other_context()?)?);
        source.copy_from(&rig.data)?;
        let far_kernels = Kernels::load(target.context())?;
        let gate = far_kernels.hold(target.stream())?;
        target.copy_from(&source)?;
        rig.kernels.add(&rig.streams[1], &rig.data, &mut source, 100)?;
        rig.open(gate, target.context())?;
        assert_pattern(&target.to_vec()?, 1);
    }

    fn a_source_is_dropped_in_a_copy_across_contexts(rig) {
        let (mut source, mut target) = (rig.blank(0)?, DeviceBuffer::zeroed_in(large(), &other_context()?)?);
        source.copy_from(&rig.data)?;
        rig.streams[0].synchronize()?;
        let far_kernels = Kernels::load(target.context())?;
        let gate = far_kernels.hold(target.stream())?;
        target.copy_from(&source)?;
        drop(source);
        let _overwriting = DeviceBuffer::<u32>::zeroed_in(large(), &rig.streams[0])?;
        rig.open(gate, target.context())?;
        assert_pattern(&target.to_vec()?, 1);
    }

    fn foreign_work_on_a_raw_pointer(rig) {
        let ([first, second, _], mut buffer, mut seen) = (&rig.streams, rig.blank(0)?, rig.blank(0)?);
        let address = buffer.device_ptr_mut(second)?;
        // This wait comes between the asking and the foreign work, so it does not cover that work.
        second.synchronize()?;
        let gate = rig.kernels.hold(second)?;
        let scope = rig.gpu.enter()?;
        must!(cuMemsetD32Async(address, 7, large(), second.as_raw() as _));
        drop(scope);
        seen.copy_from_on(&buffer, first)?;
        rig.open(gate, &rig.gpu)?;
        assert_eq!(seen.slice(large() - 1..)?.to_vec()?, [7]);
    }

    fn pinned_memory_passes_between_streams(rig) {
        let ([first, second, _], mut seen) = (&rig.streams, rig.blank(1)?);
        let mut staging = PinnedBuffer::zeroed_in(large(), first)?;
        let gate = rig.kernels.hold(first)?;
        rig.data.copy_to_pinned(&mut staging, first)?;
        seen.copy_from_pinned(&staging, second)?;
        rig.open(gate, &rig.gpu)?;
        assert_pattern(&seen.to_vec()?, 1);
    }
}

#[cuscope::test]
fn a_buffer_outlives_the_stream_that_made_it() -> Result<()> {
    let rig = Rig::new()?;
    let maker = Stream::new_in(&rig.gpu)?;
    let mut buffer = DeviceBuffer::zeroed_in(large(), &maker)?;
    let gate = rig.kernels.hold(&maker)?;
    rig.kernels.add(&maker, &rig.data, &mut buffer, 1)?;
    drop((maker, rig));
    assert_pattern(&gate.open_during(|| buffer.to_vec())?, 2);
    Ok(())
}

#[cuscope::test]
fn a_reader_overlaps_with_the_writers_stream_once_the_write_is_known_done() -> Result<()> {
    let rig = Rig::new()?;
    let ([first, second, _], mut seen_first, mut seen_second) = (&rig.streams, rig.blank(0)?, rig.blank(1)?);
    let shared = DeviceBuffer::from_slice_in(&pattern(large(), 1), first)?;
    let gate = rig.kernels.hold(first)?;
    rig.kernels.add(first, &shared, &mut seen_first, 0)?;
    rig.kernels.add(second, &shared, &mut seen_second, 0)?;
    eventually(|| second.is_done().unwrap());
    assert!(!first.is_done()?);
    gate.open();
    Ok(())
}

#[cuscope::test]
fn threads_write_the_halves_of_one_buffer_on_their_own_streams() -> Result<()> {
    let gpu = Context::primary(0)?;
    let (source, mut whole) =
        (DeviceBuffer::from_slice_in(&pattern(2000, 0), &gpu)?, DeviceBuffer::zeroed_in(2000, &gpu)?);
    let (streams, mut seen) = ([Stream::new_in(&gpu)?, Stream::new_in(&gpu)?], DeviceBuffer::zeroed_in(2000, &gpu)?);
    for round in 0..200 {
        whole.copy_from_slice(&[0; 2000])?;
        let (mut low, mut high) = whole.split_at_mut(1000)?;
        std::thread::scope(|scope| {
            scope.spawn(|| low.copy_from_on(source.slice(..1000).unwrap(), &streams[0]).unwrap());
            scope.spawn(|| high.copy_from_on(source.slice(1000..).unwrap(), &streams[1]).unwrap());
        });
        seen.copy_from_on(&whole, &streams[round % 2])?;
        assert_pattern(&seen.to_vec()?, 0);
    }
    Ok(())
}

#[cuscope::test]
fn a_buffer_read_by_100_000_short_lived_streams_keeps_constant_memory() -> Result<()> {
    let gpu = Context::primary(0)?;
    let (shared, mut after_warm_up) = (DeviceBuffer::from_slice_in(&[1u32; 4], &gpu)?, 0);
    for round in 0..100_000 {
        let stream = Stream::new_in(&gpu)?;
        DeviceBuffer::zeroed_in(4, &stream)?.copy_from(&shared)?;
        // A raw pointer's use is the hardest case: only the end of its stream covers it.
        if round % 100 == 0 {
            shared.device_ptr(&stream)?;
        }
        if round == 1000 {
            settle();
            after_warm_up = heap::live_bytes();
        }
    }
    settle();
    let growth = heap::live_bytes().saturating_sub(after_warm_up);
    assert!(growth < 256 << 10, "the heap grew by {growth} bytes");
    assert!(live("a stream") <= 1 && live("an event") <= 40, "{:?}", sim::live_resources());
    Ok(())
}

/// Random copies and launches over a few streams, against the same steps done on the host.
#[cuscope::test]
fn random_work_on_several_streams_gives_the_sequential_result() -> Result<()> {
    const LEN: usize = 4096;
    let contexts = <[_; 2]>::from(two_contexts()?);
    let kernels = [Kernels::load(&contexts[0])?, Kernels::load(&contexts[1])?];
    for seed in 0..8 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut streams = (0..6).map(|at| Stream::new_in(&contexts[at % 2])).collect::<Result<Vec<_>>>()?;
        let mut buffers =
            (0..6).map(|at| DeviceBuffer::from_slice_in(&pattern(LEN, 0), &streams[at])).collect::<Result<Vec<_>>>()?;
        let mut expected = [0; 6];
        for step in 1..300 {
            let to = random.usize(..6);
            let (from, on) = ((to + random.usize(1..6)) % 6, 2 * random.usize(..3) + to % 2);
            let [target, source] = buffers.get_disjoint_mut([to, from]).unwrap();
            match random.u8(..10) {
                0 => streams[on] = Stream::new_in(&contexts[on % 2])?,
                1 => assert_pattern(&source.to_vec()?, expected[from]),
                2 => (*target, expected[to]) = (DeviceBuffer::from_slice_in(&pattern(LEN, step), &streams[on])?, step),
                3..7 if from % 2 == to % 2 => {
                    kernels[to % 2].add(&streams[on], source, target, step)?;
                    expected[to] = expected[from] + step;
                }
                _ => {
                    target.copy_from_on(&*source, &streams[on])?;
                    expected[to] = expected[from];
                }
            }
        }
        buffers
            .iter()
            .zip(expected)
            .try_for_each(|(buffer, seed)| buffer.to_vec().map(|values| assert_pattern(&values, seed)))?;
    }
    Ok(())
}
