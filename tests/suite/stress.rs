//! Sixteen threads create, enter, share and drop contexts and buffers.

use crate::support::*;
use cuscope::{BufferPool, Context, ContextGuard, Device, DeviceBuffer, Result, Stream, sim};
use std::sync::{Arc, Mutex};

const LEN: usize = 16;
type Filled = Arc<(DeviceBuffer<u32>, u32)>;

#[derive(Default)]
struct Shelves {
    contexts: [Mutex<Option<Context>>; 4],
    buffers: [Mutex<Option<Filled>>; 16],
}

fn swap<T>(slots: &[Mutex<Option<T>>], random: &mut fastrand::Rng, value: Option<T>) -> Option<T> {
    std::mem::replace(&mut slots[random.usize(..slots.len())].lock().unwrap(), value)
}

fn pick<T: Clone>(slots: &[Mutex<Option<T>>], random: &mut fastrand::Rng) -> Option<T> {
    slots[random.usize(..slots.len())].lock().unwrap().clone()
}

fn one_thread(shelves: &Shelves, seed: u64, operations: usize) -> Result<()> {
    let (mut random, devices) = (fastrand::Rng::with_seed(seed), Device::count()?);
    let mut guards: Vec<(ContextGuard, Context)> = Vec::new();
    // A real context takes a tenth of a second to make.
    let rarity = if sim::is_active() { 1 } else { 50 };
    for _ in 0..operations {
        let (context, buffer, value) =
            (pick(&shelves.contexts, &mut random), pick(&shelves.buffers, &mut random), random.u32(..));
        match (random.u8(..20), context, buffer) {
            (0, ..) if random.u8(..rarity) == 0 => {
                let make = if random.bool() { Context::primary } else { Context::create };
                let made = make(random.usize(..devices))?;
                swap(&shelves.contexts, &mut random, Some(made));
            }
            (1..5, Some(context), _) if guards.len() < 12 => guards.push((context.enter()?, context)),
            (5..9, ..) if !guards.is_empty() => drop(guards.remove(random.usize(..guards.len()))),
            (9..12, ..) if !guards.is_empty() => {
                swap(&shelves.buffers, &mut random, Some(Arc::new((DeviceBuffer::from_slice(&[value; LEN])?, value))));
            }
            (12..15, Some(context), Some(source)) => {
                let pool = BufferPool::new(&Stream::new_in(&context)?, 4096);
                let mut copy = DeviceBuffer::zeroed_in(LEN, &pool)?;
                copy.copy_from(&source.0)?;
                swap(&shelves.buffers, &mut random, Some(Arc::new((copy, source.1))));
            }
            (15..19, _, Some(buffer)) => assert_eq!(buffer.0.to_vec()?, [buffer.1; LEN]),
            (19, ..) => drop(swap(&shelves.buffers, &mut random, None)),
            _ => {}
        }
        assert_current(guards.last().map(|(_, context)| context));
    }
    drop(guards);
    assert_current(None);
    Ok(())
}

fn round(shelves: &Shelves, seed: u64, operations: usize) -> Result<()> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..16)
            .map(|thread| scope.spawn(move || one_thread(shelves, 16 * seed + thread, operations / 16)))
            .collect();
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })
}

#[cuscope::test(stderr = silent)]
fn sixteen_threads_leave_nothing_behind() -> Result<()> {
    let shelves = Shelves::default();
    shelves
        .contexts
        .iter()
        .try_for_each(|slot| Context::primary(0).map(|context| *slot.lock().unwrap() = Some(context)))?;
    round(&shelves, 0, 16_000)
}

#[cuscope::test(simulator, stderr = silent)]
#[ignore = "slow"]
fn a_million_operations_keep_memory_flat() -> Result<()> {
    let (shelves, mut heap) = (Shelves::default(), Vec::with_capacity(10));
    for seed in 0..10 {
        round(&shelves, seed, 100_000)?;
        settle();
        heap.push(heap::live_bytes());
    }
    println!("live bytes after each 100,000 operations: {heap:?}");
    assert!(heap[9] < heap[0] + (256 << 10), "{heap:?}");
    Ok(())
}
