//! `BufferPool`. The drop matrix and the ordering tests have it too.

use crate::support::*;
use cuscope::{BufferPool, Context, DeviceBuffer, Error, Result, Stream, sim};

fn pool(limit: usize) -> Result<BufferPool> {
    Ok(BufferPool::new(&Stream::new_in(&Context::primary(0)?)?, limit))
}

#[cuscope::test]
fn memory_is_reused_and_shows_nothing_of_its_last_user() -> Result<()> {
    let pool = pool(1 << 20)?;
    let secret = DeviceBuffer::from_slice_in(&[0xAAu8; 1000], &pool)?;
    let address = secret.device_ptr(pool.stream())?;
    drop(secret);
    assert_eq!(pool.idle_bytes(), 1024);
    let next = DeviceBuffer::<u16>::zeroed_in(400, &pool)?;
    assert_eq!((next.device_ptr(pool.stream())?, pool.idle_bytes()), (address, 0));
    assert_eq!(next.to_vec()?, [0; 400]);
    Ok(())
}

#[cuscope::test]
fn the_limit_holds_and_new_sizes_push_out_old_ones() -> Result<()> {
    let pool = pool(4096)?;
    let cycle = |count, len| {
        (0..count)
            .map(|_| DeviceBuffer::<u8>::zeroed_in(len, &pool))
            .collect::<Result<Vec<_>>>()
            .map(|all| (drop(all), pool.idle_bytes()).1)
    };
    assert_eq!(
        [cycle(5, 1024)?, cycle(1, 8192)?, cycle(1, 2560)?, cycle(1, 4096)?, cycle(1, 0)?],
        [4096, 4096, 3584, 4096, 4096]
    );
    let stream = pool.stream().clone();
    pool.close()?;
    settle();
    stream.context().trim_memory()?;
    stream.synchronize()?;
    assert!(!foreign::is_pool_memory_in_use());
    Ok(())
}

#[cuscope::test]
fn a_buffer_outlives_its_pool() -> Result<()> {
    let pool = pool(4096)?;
    let (buffer, stream) = (DeviceBuffer::from_slice_in(&[1], &pool)?, pool.stream().clone());
    drop(pool);
    assert_eq!(buffer.to_vec()?, [1]);
    drop(buffer);
    settle();
    stream.context().trim_memory()?;
    stream.synchronize()?;
    assert!(!foreign::is_pool_memory_in_use());
    Ok(())
}

#[cuscope::test(allow_leaks)]
fn nothing_from_before_a_reset_is_handed_out() -> Result<()> {
    let pool = pool(4096)?;
    drop(DeviceBuffer::<u8>::zeroed_in(8, &pool)?);
    foreign::reset_primary();
    let _revived = Context::primary(0)?;
    // SAFETY: it is not read.
    assert!(matches!(unsafe { DeviceBuffer::<u8>::uninitialized_in(8, &pool) }, Err(Error::ContextLost)));
    Ok(())
}

#[cuscope::test(simulator)]
fn it_empties_itself_when_the_device_is_full() -> Result<()> {
    sim::set_device_memory(10_000);
    let pool = pool(1 << 20)?;
    drop(DeviceBuffer::<u8>::zeroed_in(8000, &pool)?);
    assert_eq!(DeviceBuffer::<u8>::zeroed_in(9_999, &pool)?.len(), 9_999);
    refused(DeviceBuffer::<u8>::zeroed_in(10_001, &pool), &["10001 bytes"]);
    Ok(())
}

#[cuscope::test]
fn a_thread_reuses_what_another_has_dropped() -> Result<()> {
    let pool = pool(1 << 20)?;
    let address_of_a_new_buffer = || DeviceBuffer::<u8>::zeroed_in(4096, &pool)?.device_ptr(pool.stream());
    let first = address_of_a_new_buffer()?;
    for _ in 0..40 {
        assert_eq!(std::thread::scope(|scope| scope.spawn(address_of_a_new_buffer).join().unwrap())?, first);
    }
    assert_eq!(pool.idle_bytes(), 4096);
    Ok(())
}

/// More threads than the pool has shards make buffers of many sizes, and drop each other's.
#[cuscope::test]
fn threads_share_a_pool_and_its_limit() -> Result<()> {
    const LIMIT: usize = 64 << 10;
    let (pool, exchange) = (&pool(LIMIT)?, &std::sync::Mutex::new(Vec::new()));
    let work = |seed: u32| {
        let (mut random, _scope) = (fastrand::Rng::with_seed(seed.into()), pool.enter()?);
        for _ in 0..100 {
            let buffer = DeviceBuffer::from_slice(&pattern(128 << random.u8(..5), seed))?;
            exchange.lock().unwrap().push((buffer, seed));
            while random.bool()
                && let Some((buffer, seed)) = { exchange.lock().unwrap().pop() }
            {
                assert_pattern(&buffer.to_vec()?, seed);
            }
            assert!(pool.idle_bytes() <= LIMIT);
        }
        Result::Ok(())
    };
    std::thread::scope(|scope| (0..20).for_each(|seed| drop(scope.spawn(move || work(seed).unwrap()))));
    exchange.lock().unwrap().clear();

    // One thread can still fill all of it.
    let all = (0..LIMIT / 16384).map(|_| DeviceBuffer::<u8>::zeroed_in(16384, pool)).collect::<Result<Vec<_>>>()?;
    drop(all);
    assert_eq!(pool.idle_bytes(), LIMIT);
    Ok(())
}

#[cuscope::test(simulator)]
fn a_pool_that_keeps_being_emptied_takes_no_more_of_the_heap() -> Result<()> {
    let pool = BufferPool::new(&Stream::new_in(&Context::primary(0)?)?, 1 << 20);
    let rounds = |count| {
        for _ in 0..count {
            drop(DeviceBuffer::<u8>::zeroed_in(512, &pool).unwrap());
            pool.trim(0).unwrap();
        }
    };
    rounds(10);
    assert_eq!(heap::measure(|| rounds(300)).1, 0);
    Ok(())
}

#[cuscope::test]
fn pools_that_were_alive_together_leave_nothing_on_the_heap() -> Result<()> {
    let stream = Stream::new_in(&Context::primary(0)?)?;
    let make_and_drop = |count| drop((0..count).map(|_| BufferPool::new(&stream, 0)).collect::<Vec<_>>());
    make_and_drop(1);
    let (_, kept) = heap::measure(|| make_and_drop(1000));
    assert!(kept < 4096, "{kept} bytes were kept");
    Ok(())
}
