//! A random program gives the same results run directly, run through graphs, and worked out on the CPU.

use super::*;
use cuscope::BufferPool;
use fastrand::Rng;
use std::panic::catch_unwind;

const BUFFERS: usize = 6;
const STREAMS: usize = 3;

fn len() -> usize {
    large() / 256
}

/// `target = ..`, on one of the streams.
#[derive(Clone, Copy)]
struct Step {
    kind: Kind,
    stream: usize,
    target: usize,
    source: usize,
    value: u32,
}

#[derive(Clone, Copy)]
enum Kind {
    Add,
    Fill,
    Copy,
    FromSlice,
    AddThroughTemporaries,
}

fn random_steps(random: &mut Rng, most: usize) -> Vec<Step> {
    let kinds = [Kind::Add, Kind::Add, Kind::Fill, Kind::Copy, Kind::FromSlice, Kind::AddThroughTemporaries];
    let step = |_| {
        let target = random.usize(..BUFFERS);
        let source = (target + random.usize(1..BUFFERS)) % BUFFERS;
        Step {
            kind: kinds[random.usize(..kinds.len())],
            stream: random.usize(..STREAMS),
            target,
            source,
            value: random.u32(..1000),
        }
    };
    (0..most).map(step).collect()
}

/// Each buffer has one value in all its elements.
fn on_cpu(steps: &[Step], slots: &[usize], values: &mut [u32]) {
    for step in steps {
        let source = values[slots[step.source]];
        values[slots[step.target]] = match step.kind {
            Kind::Add | Kind::AddThroughTemporaries => source + step.value,
            Kind::Fill | Kind::FromSlice => step.value,
            Kind::Copy => source,
        };
    }
}

struct Machine {
    rig: Rig,
    streams: Vec<Stream>,
    pool: BufferPool,
    /// Every buffer that was ever made. With graphs, those that have been replaced are dropped.
    buffers: Vec<Option<DeviceBuffer<u32>>>,
}

impl Machine {
    fn queue(&mut self, steps: &[Step], slots: &[usize]) -> Result<()> {
        for step in steps {
            let [Some(target), Some(source)] =
                self.buffers.get_disjoint_mut([slots[step.target], slots[step.source]]).unwrap()
            else {
                panic!("a buffer is gone");
            };
            let (stream, next) = (&self.streams[step.stream], &self.streams[(step.stream + 1) % STREAMS]);
            match step.kind {
                Kind::Add => self.rig.kernels.add(stream, source, target, step.value)?,
                Kind::Fill => target.fill_on(step.value, stream)?,
                Kind::Copy => stream.copy(target, source)?,
                Kind::FromSlice => stream.copy(target, &vec![step.value; len()])?,
                Kind::AddThroughTemporaries => {
                    let (clone, _scope) = (source.try_clone_in(&self.pool)?, next.enter()?);
                    stream.copy(target, &self.rig.added(&clone, step.value)?)?;
                }
            }
        }
        Ok(())
    }
}

/// Steps with the buffers that they had when they were captured.
struct Routine {
    steps: Vec<Step>,
    slots: Vec<usize>,
    graph: Option<Graph>,
}

fn run(seed: u64, with_graphs: bool) -> Result<Vec<u32>> {
    let (rig, mut random) = (Rig::new()?, Rng::with_seed(seed));
    let streams = vec![rig.stream.clone(), rig.gpu.default_stream()?, Stream::new_in(&rig.gpu)?];
    let buffers = (0..BUFFERS)
        .map(|slot| DeviceBuffer::zeroed_in(len(), &streams[slot % STREAMS]).map(Some))
        .collect::<Result<_>>()?;
    let mut machine = Machine { pool: BufferPool::new(&streams[2], 1 << 20), rig, streams, buffers };
    let (mut slots, mut expected): (Vec<usize>, _) = ((0..BUFFERS).collect(), vec![0; BUFFERS]);
    let (mut routines, mut seen) = (Vec::<Routine>::new(), Vec::new());
    for round in 0..80 {
        let (stream, slot) = (machine.streams[random.usize(..STREAMS)].clone(), random.usize(..BUFFERS));
        let chosen = random.usize(..routines.len().max(1));
        match if routines.is_empty() { 0 } else { random.usize(..12) } {
            0 | 1 => {
                let steps = random_steps(&mut random, 8);
                let graph = with_graphs.then(|| stream.capture(|| machine.queue(&steps, &slots))).transpose()?;
                routines.push(Routine { steps, slots: slots.clone(), graph: graph.map(|(graph, ())| graph) });
            }
            2 => {
                let Routine { steps, slots: own, graph } = &mut routines[chosen];
                own.clone_from(&slots);
                graph.as_mut().map(|graph| graph.recapture(&stream, || machine.queue(steps, own))).transpose()?;
            }
            3..=6 => {
                let Routine { steps, slots, graph } = &routines[chosen];
                graph.as_ref().map_or_else(|| machine.queue(steps, slots), |graph| graph.launch(&stream))?;
                on_cpu(steps, slots, &mut expected);
            }
            7 => {
                let steps = random_steps(&mut random, 2);
                machine.queue(&steps, &slots)?;
                on_cpu(&steps, &slots, &mut expected);
            }
            8 | 9 => {
                machine.buffers[slots[slot]].take_if(|_| with_graphs);
                let _scope = if round % 2 == 0 { machine.pool.enter() } else { stream.enter() }?;
                slots[slot] = expected.len();
                machine.buffers.push(Some(DeviceBuffer::zeroed(len())?));
                expected.push(0);
            }
            10 => {
                let dropped = routines.swap_remove(chosen);
                std::thread::spawn(|| drop(dropped)).join().unwrap();
            }
            _ => seen.push(read(&machine, slots[slot], &expected)?),
        }
    }
    slots.iter().try_for_each(|&index| read(&machine, index, &expected).map(|value| seen.push(value)))?;
    Ok(seen)
}

fn read(machine: &Machine, index: usize, expected: &[u32]) -> Result<u32> {
    let values = machine.buffers[index].as_ref().unwrap().to_vec()?;
    assert!(
        values.iter().all(|value| *value == expected[index]),
        "buffer {index} has {}, not {}",
        values[0],
        expected[index]
    );
    Ok(values[0])
}

#[cuscope::test]
fn they_give_the_same_results_directly_and_through_graphs() -> Result<()> {
    let _keeps_the_context = Context::primary(0)?;
    for seed in 0..12 {
        assert_eq!(run(seed, false)?, run(seed, true)?, "seed {seed}");
    }
    Ok(())
}

/// The simulator's verdicts on a program that may well give wrong data, or fail.
fn verdicts() -> Vec<sim::ViolationKind> {
    let _failures = collect_drop_failures();
    let _ = catch_unwind(|| run(0, true));
    let _ = cuscope::finish_releases(std::time::Duration::from_secs(30));
    sim::take_violations().iter().map(sim::Violation::kind).collect()
}

#[cuscope::test(simulator, allow_leaks)]
fn they_race_without_the_ordering() {
    // SAFETY: the program has no pinned memory.
    unsafe { sim::ignore_stream_waits(true) };
    assert!(verdicts().contains(&sim::ViolationKind::Race));
}

#[cuscope::test(simulator, allow_leaks)]
fn they_touch_freed_memory_without_the_keeping() {
    // SAFETY: this test runs on the simulator.
    unsafe { cuscope::__private::switch_off_keeping() };
    assert!(verdicts().contains(&sim::ViolationKind::InvalidAccess));
}
