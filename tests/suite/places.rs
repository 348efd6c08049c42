//! Scopes of streams and pools, and stepping outside all scopes.

use crate::support::*;
use cuscope::{BufferPool, Context, DeviceBuffer, Error, FutureExt, Result, Stream, outside_scopes, with_context};
use std::panic::{catch_unwind, resume_unwind};
use std::pin::pin;
use std::task::{self, Poll, Waker};

/// The stream that a new buffer gets.
fn place() -> Result<Stream> {
    let buffer = DeviceBuffer::<u8>::zeroed(1)?;
    assert_eq!(*buffer.stream(), Stream::current()?);
    assert_current(Some(buffer.context()));
    Ok(buffer.stream().clone())
}

#[cuscope::test]
fn the_innermost_scope_decides_the_stream() -> Result<()> {
    let (gpu, other) = two_contexts()?;
    let (near, far) = (Stream::new_in(&gpu)?, Stream::new_in(&other)?);
    with_context!(near, {
        assert_eq!(place()?, near);
        assert_eq!(with_context!(far, { place()? })?, far);
        assert_eq!(with_context!(gpu, { place()? })?, gpu.default_stream()?);
        assert_eq!(place()?, near);
    })?;
    assert_current(None);
    assert_eq!(Stream::current(), Err(Error::NoContext));
    Ok(())
}

#[cuscope::test]
fn every_constructor_in_a_pools_scope_takes_the_pools_memory() -> Result<()> {
    let pool = BufferPool::new(&Stream::new_in(&Context::primary(0)?)?, 1 << 20);
    let _scope = pool.enter()?;
    // SAFETY: it is not read.
    drop((DeviceBuffer::<u8>::zeroed(512)?, DeviceBuffer::from_slice(&[1u8; 512])?, unsafe {
        DeviceBuffer::<u8>::uninitialized(512)
    }?));
    assert_eq!(pool.idle_bytes(), 3 * 512);
    let reused = DeviceBuffer::<u8>::zeroed(512)?;
    assert_eq!((pool.idle_bytes(), reused.to_vec()?), (2 * 512, vec![0; 512]));
    Ok(())
}

#[cuscope::test]
fn a_scope_outlives_its_pool_and_its_stream() -> Result<()> {
    let scope = BufferPool::new(&Stream::new_in(&Context::primary(0)?)?, 1 << 20).enter()?;
    assert_eq!(DeviceBuffer::from_slice(&[5])?.to_vec()?, [5]);
    drop(scope);
    settle();
    assert!(!foreign::is_primary_active(0) && !foreign::is_pool_memory_in_use());
    Ok(())
}

#[cuscope::test]
fn guards_of_places_drop_in_any_order() -> Result<()> {
    let (gpu, other) = two_contexts()?;
    let streams = [Stream::new_in(&gpu)?, Stream::new_in(&other)?, gpu.default_stream()?, Stream::new_in(&gpu)?];
    let pool = BufferPool::new(&streams[3], 4096);
    let (mut random, mut open) = (fastrand::Rng::with_seed(1), Vec::new());
    for _ in 0..1000 {
        match random.usize(..8) {
            _ if open.len() > 20 => drop(open.remove(0)),
            index @ (0 | 1) => open.push((streams[index].enter()?, index)),
            2 => open.push((gpu.enter()?, 2)),
            3 => open.push((pool.enter()?, 3)),
            _ if open.is_empty() => assert_current(None),
            _ => drop(open.remove(random.usize(..open.len()))),
        }
        assert_eq!(place().ok().as_ref(), open.last().map(|&(_, index)| &streams[index]));
    }
    Ok(())
}

async fn pause() {
    let mut has_paused = false;
    std::future::poll_fn(|_| if std::mem::replace(&mut has_paused, true) { Poll::Ready(()) } else { Poll::Pending })
        .await;
}

#[cuscope::test]
fn a_future_keeps_its_places_between_polls() -> Result<()> {
    let gpu = Context::primary(0)?;
    let (outer, inner) = (Stream::new_in(&gpu)?, Stream::new_in(&gpu)?);
    let work = async {
        let guard = inner.enter()?;
        pause().await;
        let inside = place()?;
        drop(guard);
        Result::Ok([inside, place()?])
    };
    let (mut work, mut task) = (pin!(work.in_scope_of(&outer)), task::Context::from_waker(Waker::noop()));
    assert!(work.as_mut().poll(&mut task).is_pending());
    assert_current(None);
    assert_eq!(work.poll(&mut task), Poll::Ready(Ok([inner.clone(), outer.clone()])));

    let sendable = async { place() }.in_scope_of(&BufferPool::new(&inner, 0));
    assert_eq!(std::thread::spawn(|| pollster::block_on(sendable)).join().unwrap()?, inner);
    Ok(())
}

#[cuscope::test]
fn a_callback_finds_the_thread_as_the_caller_had_it() -> Result<()> {
    let (gpu, callers) = two_contexts()?;
    let stream = Stream::new_in(&gpu)?;
    for before in [0, foreign::handle(&callers), foreign::handle(&gpu)] {
        foreign::set(before);
        let scopes = [gpu.enter()?, callers.enter()?, callers.enter()?, stream.enter()?];
        assert_eq!(outside_scopes(|| (Context::current(), foreign::current()))?, (None, before));
        assert!(catch_unwind(|| outside_scopes(|| resume_unwind(Box::new(())))).is_err());
        assert_eq!(place()?, stream);
        drop(scopes);
        assert_eq!(foreign::take_stack(), Vec::from_iter((before != 0).then_some(before)));
    }
    Ok(())
}

#[cuscope::test]
fn guards_may_enter_and_leave_a_callback() -> Result<()> {
    let (gpu, other) = two_contexts()?;
    let (outer, inner) = (gpu.enter()?, other.enter()?);
    outside_scopes(|| drop(inner))?;
    assert_current(Some(&gpu));
    let newest = outside_scopes(|| other.enter())??;
    assert_current(Some(&other));
    drop(newest);
    assert_current(Some(&gpu));
    drop(outer);
    assert_current(None);
    Ok(())
}

#[cuscope::test]
fn a_callback_is_refused_under_another_librarys_push() -> Result<()> {
    let (gpu, other) = two_contexts()?;
    let _outer = gpu.enter()?;
    foreign::push(foreign::handle(&other));
    with_context!(gpu, {
        refused(outside_scopes(|| panic!("it ran")), &["another library"]);
        assert_current(Some(&gpu));
    })?;
    assert_eq!(foreign::pop(), foreign::handle(&other));
    assert_current(Some(&gpu));
    Ok(())
}

#[cuscope::test(simulator)]
fn a_scope_that_has_ended_under_another_lets_go_of_its_stream() -> Result<()> {
    let gpu = Context::primary(0)?;
    let (outer, _inner) = (Stream::new_in(&gpu)?.enter()?, gpu.enter()?);
    assert!(calls(|| drop(outer)).contains(&"cuStreamDestroy"));
    Ok(())
}
