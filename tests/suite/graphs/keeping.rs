//! What a graph keeps alive, and for how long.

use super::*;
use crate::support::kernels::{feature, mark, marked};
use cuscope::{BufferPool, Partition};
use std::time::Duration;

#[cuscope::test]
fn all_that_it_uses_is_released_after_the_last_replay_and_not_before() -> Result<()> {
    let gpu = Context::primary(0)?;
    let (slow, holding, mut output) = (Stream::new_in(&gpu)?, Kernels::load(&gpu)?, DeviceBuffer::zeroed_in(1, &gpu)?);
    let (rig, pool) = (Rig::new()?, BufferPool::new(&slow, 1 << 20));
    let (plain, pooled) = (rig.cell(1)?, DeviceBuffer::from_slice_in(&[2], &pool)?);
    let (graph, ()) = rig.stream.capture(|| {
        let mut sum = rig.added(&plain, 10)?;
        sum.copy_from(&rig.added(&pooled, 20)?)?;
        drop(pooled);
        output.copy_from(&sum)
    })?;
    plain.close()?;
    std::thread::spawn(|| drop(rig)).join().unwrap();
    settle();
    let others = [DeviceBuffer::from_slice_in(&[7], &gpu)?, DeviceBuffer::from_slice_in(&[7], &pool)?];

    let gate = holding.hold(&slow)?;
    graph.launch(&slow)?;
    drop(graph);
    assert!(!cuscope::finish_releases(Duration::from_millis(50)) && pool.idle_bytes() == 0);
    gate.open();
    assert_eq!([output.to_vec()?, others[0].to_vec()?, others[1].to_vec()?], [[22], [7], [7]]);
    settle();
    assert_eq!(pool.idle_bytes(), 512);
    drop((output, others, pool, slow, holding, gpu));
    settle();
    assert!(!foreign::is_primary_active(0) && !foreign::is_pool_memory_in_use());
    Ok(())
}

#[cuscope::test]
fn it_keeps_its_partition() -> Result<()> {
    let rig = Rig::new()?;
    let (kernel, part) = (feature("mark", &rig.gpu)?, Partition::split_in(&[8], &rig.gpu)?.remove(0));
    let (graph, marks) = rig.stream.capture(|| mark(&kernel, part.stream())?.try_clone_in(&rig.gpu))?;
    let size = part.multiprocessors() as usize;
    part.close()?;
    settle();
    assert_eq!(cu::code!(cuDevicePrimaryCtxReset_v2(0)), NOT_PERMITTED);
    graph.launch(&rig.stream)?;
    assert_eq!(marked(&marks)?.len(), size);
    Ok(())
}

/// The bytes that a graph takes, as a multiple of its largest temporary. Each layer also returns a small result.
fn memory_for(sizes: impl Fn(usize) -> usize) -> Result<f64> {
    let rig = Rig::new()?;
    let (graph, results) = rig.stream.capture(|| {
        let (mut hidden, mut results) = (DeviceBuffer::<u32>::zeroed(1)?, Vec::new());
        for layer in 0..100 {
            let mut next = DeviceBuffer::zeroed(sizes(layer))?;
            next.slice_mut(..1)?.copy_from(hidden.slice(..1)?)?;
            hidden = next;
            let mut result = DeviceBuffer::zeroed(1)?;
            rig.kernels.add(&rig.stream, &hidden, &mut result, layer as u32)?;
            results.push(result);
        }
        Result::Ok(results)
    })?;
    graph.launch(&rig.stream)?;
    assert_eq!([results[0].to_vec()?, results[99].to_vec()?], [[0], [99]]);
    let share = foreign::pool_memory_in_use() as f64 / (4 * (0..100).map(sizes).max().unwrap()) as f64;
    drop((graph, results));
    settle();
    Ok(share)
}

#[cuscope::test]
fn a_hundred_layers_take_about_the_memory_of_their_peak() -> Result<()> {
    // Two temporaries are alive at once. The sums are 100, and 50 where the sizes change.
    let shares =
        [memory_for(|_| 1 << 18)?, memory_for(|layer| (layer + 1) << 12)?, memory_for(|layer| (100 - layer) << 12)?];
    assert!(shares[0] < 2.1 && shares[1] < 9.0 && shares[2] < 2.1, "{shares:?}");
    Ok(())
}

#[cuscope::test]
fn small_buffers_share_the_memory_of_a_large_one_and_give_it_back_whole() -> Result<()> {
    const PART: usize = 1 << 14;
    let rig = Rig::new()?;
    let (graph, (sums, last)) = rig.stream.capture(|| {
        let mut sums = DeviceBuffer::<u32>::zeroed(16)?;
        DeviceBuffer::<u32>::zeroed(16 * PART)?.fill(99)?;
        let parts: Vec<_> = (0..16).map(|_| DeviceBuffer::<u32>::zeroed(PART)).collect::<Result<_>>()?;
        for (index, mut part) in parts.into_iter().enumerate() {
            part.fill_on(index as u32, &Stream::new()?)?;
            sums.slice_mut(index..=index)?.copy_from(part.slice(PART - 1..)?)?;
        }
        Result::Ok((sums, DeviceBuffer::<u32>::zeroed(16 * PART)?))
    })?;
    graph.launch(&rig.stream)?;
    assert!(sums.to_vec()? == Vec::from_iter(0..16) && last.to_vec()? == [0; 16 * PART]);
    assert!(foreign::pool_memory_in_use() as usize <= 17 * 4 * PART);
    Ok(())
}

#[cuscope::test(allow_leaks)]
fn a_reset_in_the_closure_is_an_error() -> Result<()> {
    let (rig, _failures) = (Rig::new()?, collect_drop_failures());
    let cell = rig.cell(1)?;
    let outcome = rig.stream.capture(|| rig.added(&cell, 1).map(|_| foreign::reset_primary()));
    assert_eq!(outcome.err(), Some(Error::ContextLost));
    assert_current(None);
    assert_eq!(Rig::new()?.cell(2)?.to_vec()?, [2]);
    Ok(())
}
