//! Scopes leave the thread as they found it.

use crate::support::cu::{get, must};
use crate::support::foreign::{self, handle};
use crate::support::*;
use cuscope::{Context, Device, DeviceBuffer, Error, Result, sim, with_context};
use std::collections::HashSet;
use std::panic::catch_unwind;
use std::sync::Arc;

#[cuscope::test(stderr = silent)]
fn the_opening_example() -> Result<()> {
    let (gpu0, gpu1) = two_contexts()?;
    let a = with_context!(gpu0, { DeviceBuffer::from_slice(&[1.0f32; 10])? })?;
    with_context!(gpu1, {
        let mut b = DeviceBuffer::<f32>::zeroed(10)?;
        b.copy_from(&a)?;
        drop(a);
        assert_current(Some(&gpu1));
        assert_eq!(b.to_vec()?, [1.0; 10]);
    })?;
    assert_current(None);
    Ok(())
}

/// Checks that a way out of a scope restores the thread: with no scope around it, in another context's, and in the same one's.
fn assert_restores_the_thread(way_out: impl Fn(&Context)) -> Result<()> {
    let (outer, inner) = two_contexts()?;
    for around in [None, Some(&outer), Some(&inner)] {
        let _around = around.map(Context::enter).transpose()?;
        way_out(&inner);
        assert_current(around);
    }
    Ok(())
}

#[cuscope::test]
fn a_question_mark_leaves_the_scope() -> Result<()> {
    let fails = |gpu: &Context| with_context!(gpu, { Err(Error::NoContext)? });
    assert_restores_the_thread(|gpu| assert!(matches!(fails(gpu), Err::<(), _>(Error::NoContext))))
}

#[cuscope::test]
fn a_return_leaves_the_scope() -> Result<()> {
    let returns = |gpu: &Context| -> Result<u32> {
        with_context!(gpu, { return Ok(7) })?;
        Ok(0)
    };
    assert_restores_the_thread(|gpu| assert_eq!(returns(gpu), Ok(7)))
}

#[cuscope::test]
fn continue_and_break_leave_the_scope() -> Result<()> {
    assert_restores_the_thread(|gpu| {
        let (before, mut rounds) = (Context::current(), 0);
        loop {
            rounds += 1;
            assert_current(before.as_ref());
            with_context!(gpu, { if rounds == 1 { continue } else { break } }).unwrap()
        }
        assert_eq!(rounds, 2);
    })
}

#[cuscope::test]
fn a_panic_leaves_the_scope() -> Result<()> {
    assert_restores_the_thread(|gpu| assert!(catch_unwind(|| with_context!(gpu, { panic!("on purpose") })).is_err()))
}

#[cuscope::test]
fn a_closures_error_leaves_the_scope() -> Result<()> {
    assert_restores_the_thread(|gpu| assert_eq!(gpu.scope(|| Err::<(), _>(Error::NoDevice)), Err(Error::NoDevice)))
}

#[cuscope::test(simulator)]
fn an_entry_that_fails_leaves_the_thread_as_found() -> Result<()> {
    let (outer, inner) = two_contexts()?;
    let _outer = outer.enter()?;
    for call in ["cuCtxGetCurrent", "cuCtxGetId", "cuCtxPushCurrent"] {
        sim::fail_next(call, UNKNOWN);
        refused(with_context!(inner, { unreachable!() }).map(|()| ()), &[call, "UNKNOWN"]);
        assert_current(Some(&outer));
    }
    Ok(())
}

#[cuscope::test]
fn entering_a_reset_context_fails_and_leaves_the_thread_as_found() -> Result<()> {
    let (lost, outer) = two_contexts()?;
    foreign::reset_primary();
    let _outer = outer.enter()?;
    assert!(matches!(lost.enter(), Err(Error::ContextLost)));
    let revived = Context::primary(0)?;
    assert!(revived.as_raw() == lost.as_raw() && revived != lost);
    assert!(matches!(lost.enter(), Err(Error::ContextLost)));
    assert_current(Some(&outer));
    assert!(matches!(lost.close(), Err(Error::ContextLost)));
    Ok(())
}

#[cuscope::test]
fn the_macro_takes_references_fields_arcs_and_temporaries() -> Result<()> {
    struct Holder {
        gpu: Arc<Context>,
    }
    let holder = Holder { gpu: Arc::new(Context::primary(0)?) };
    let expected = Some(Context::clone(&holder.gpu));
    assert_eq!(with_context!(holder.gpu, { Context::current() })?, expected);
    assert_eq!(with_context!(&*holder.gpu, { Context::current() })?, expected);
    assert_eq!(with_context!(Context::primary(0)?, { Context::current() })?, expected);
    assert_eq!(with_context!(Device::get(0)?, { Context::current() })?, expected);
    // An `.await` of nested async code is not the body's own.
    let nested = with_context!(holder.gpu, {
        async fn one() -> u32 {
            async { 1 }.await
        }
        let closure = async move |a: u32, b: u32| std::result::Result::<u32, Error>::Ok(a + b + one().await);
        pollster::block_on(async { closure(1, 2).await })?
    })?;
    assert_eq!(nested, 4);
    Ok(())
}

#[cuscope::test]
fn a_context_that_other_code_made_current_is_kept() -> Result<()> {
    let (ours, theirs) = two_contexts()?;
    for before in [vec![handle(&theirs)], vec![handle(&ours)], vec![handle(&ours), handle(&theirs)], vec![]] {
        before.iter().copied().for_each(foreign::push);
        assert_eq!(Context::current(), None);
        with_context!(ours, { assert_current(Some(&ours)) })?;
        // They switch inside our scope. Our calls, and an inner scope, still reach our context.
        with_context!(ours, {
            foreign::set(handle(&theirs));
            assert_eq!(DeviceBuffer::from_slice(&[1])?.context(), &ours);
            with_context!(ours, { assert_current(Some(&ours)) })?;
            assert_eq!(foreign::current(), handle(&theirs));
        })?;
        assert_eq!(foreign::take_stack(), before);
    }
    Ok(())
}

#[cuscope::test]
fn a_foreign_context_that_died_is_never_passed_to_the_driver() -> Result<()> {
    let ours = Context::primary(0)?;
    let theirs = get!(|out| cuCtxCreate_v2(out, 0, 0));
    with_context!(ours, { must!(cuCtxDestroy_v2(theirs)) })?;
    assert_eq!(DeviceBuffer::from_slice_in(&[5], &ours)?.to_vec()?, [5]);
    assert_eq!(foreign::take_stack(), [theirs]);
    Ok(())
}

#[cuscope::test]
fn a_thread_that_had_no_context_ends_with_none_despite_a_foreign_push() -> Result<()> {
    let (ours, theirs) = two_contexts()?;
    with_context!(ours, { foreign::push(handle(&theirs)) })?;
    assert_current(None);
    Ok(())
}

#[cuscope::test(devices = 2)]
fn work_on_device_1_never_starts_device_0() -> Result<()> {
    let gpu = Context::primary(1)?;
    let buffer = with_context!(gpu, { DeviceBuffer::from_slice(&[1, 2])? })?;
    // SAFETY: `gpu` keeps the context alive.
    assert_eq!(unsafe { Context::borrow_raw(gpu.as_raw()) }?, gpu);
    assert!(!Device::get(0)?.name()?.is_empty());
    std::thread::spawn(move || assert_eq!(buffer.to_vec().unwrap(), [1, 2])).join().unwrap();
    assert!(!foreign::is_primary_active(0) && foreign::is_primary_active(1));
    if sim::is_active() {
        // The simulator numbers contexts as they start, so none has come and gone either.
        assert_eq!(Context::primary(0)?.id().to_string(), "context 2 on device 0");
    }
    Ok(())
}

#[cuscope::test]
fn a_scope_keeps_its_context_alive_and_no_longer() -> Result<()> {
    let guard = Device::get(0)?.enter()?;
    let inner = Context::current().unwrap().enter()?;
    drop(guard);
    assert!(foreign::is_primary_active(0));
    drop(inner);
    assert!(!foreign::is_primary_active(0));
    Ok(())
}

#[cuscope::test(allow_leaks)]
fn a_leaked_guard_leaves_its_context_entered_and_alive() {
    let leak = || {
        std::mem::forget(Device::get(0).unwrap().enter().unwrap());
        assert_eq!(DeviceBuffer::from_slice(&[3]).unwrap().to_vec().unwrap(), [3]);
    };
    std::thread::spawn(leak).join().unwrap();
    assert!(foreign::is_primary_active(0));
}

#[cuscope::test]
fn nesting_100_000_deep_unwinds_in_either_order() -> Result<()> {
    let contexts = <[_; 2]>::from(two_contexts()?);
    for outermost_first in [false, true] {
        let (_, kept) = heap::measure(|| {
            let mut guards: Vec<_> = (0..100_000).map(|depth| contexts[depth / 2 % 2].enter().unwrap()).collect();
            let last = if outermost_first { guards.pop() } else { Some(guards.remove(0)) };
            if !outermost_first {
                guards.reverse();
            }
            drop(guards);
            assert_current(Some(&contexts[usize::from(outermost_first)]));
            drop(last);
        });
        assert_current(None);
        assert_eq!(kept, 0, "the stack gives its heap back");
    }
    Ok(())
}

#[cuscope::test]
fn replacing_guards_in_a_loop_piles_nothing_up() -> Result<()> {
    let contexts = <[_; 2]>::from(two_contexts()?);
    let mut random = fastrand::Rng::with_seed(1);
    for (held, at_random) in [(1, false), (3, false), (5, true)] {
        let mut guards: Vec<_> = (0..held).map(|_| contexts[0].enter().unwrap()).collect();
        let (_, kept) = heap::measure(|| {
            for round in 0..10_000 {
                let slot = if at_random { random.usize(..held) } else { round % held };
                guards[slot] = contexts[round % 2].enter().unwrap();
                assert_current(Some(&contexts[round % 2]));
            }
        });
        let stack = foreign::take_stack();
        stack.iter().copied().for_each(foreign::push);
        assert!(kept < 4096 && stack.len() <= 8 * held, "{kept} bytes, {} deep in the driver", stack.len());
        drop(guards);
        assert_current(None);
    }
    Ok(())
}

#[cuscope::test]
fn handles_to_one_context_are_equal() -> Result<()> {
    let (primary, created) = (Context::primary(0)?, Context::create(0)?);
    assert_current(None);
    // SAFETY: `created` keeps the context alive.
    let borrowed = unsafe { Context::borrow_raw(created.as_raw()) }?;
    let all =
        HashSet::from([primary.clone(), Context::primary(0)?, created.clone(), borrowed].map(|context| context.id()));
    assert_eq!(all, HashSet::from([primary.id(), created.id()]));
    assert!(primary == Context::primary(0)? && primary != created);
    assert_eq!(created.device(), Device::get(0)?);
    Ok(())
}

#[cuscope::test]
fn a_borrowed_context_is_used_and_not_destroyed() -> Result<()> {
    Device::count()?;
    // SAFETY: there is no context.
    assert!(matches!(unsafe { Context::borrow_current() }, Err(Error::NoContext)));
    let theirs = get!(|out| cuCtxCreate_v2(out, 0, 0));
    // SAFETY: it is destroyed only after `settle`.
    let borrowed = unsafe { Context::borrow_current() }?;
    assert_eq!(DeviceBuffer::from_slice_in(&[9], &borrowed)?.to_vec()?, [9]);
    drop(borrowed);
    settle();
    assert!(!foreign::is_primary_active(0));
    must!(cuCtxSynchronize());
    must!(cuCtxDestroy_v2(theirs));
    Ok(())
}

#[cuscope::test]
fn a_borrowed_primary_context_outlives_its_lender() -> Result<()> {
    Device::count()?;
    // SAFETY: it is a primary context.
    let borrowed = unsafe { Context::borrow_raw(foreign::retain_primary() as _) }?;
    foreign::release_primary();
    assert_eq!(DeviceBuffer::from_slice_in(&[9], &borrowed)?.to_vec()?, [9]);
    borrowed.close()?;
    assert!(!foreign::is_primary_active(0));
    Ok(())
}

#[cuscope::test]
fn a_device_describes_itself_without_a_context() -> Result<()> {
    let device = Device::get(0)?;
    assert!(device.ordinal() == 0 && device.name()?.len() > 3 && device.uuid()? != [0; 16]);
    assert!(device.total_memory()? >= 1 << 30 && device.compute_capability()? >= (5, 0));
    assert!(!foreign::is_primary_active(0));
    assert!((1..=device.total_memory()?).contains(&Context::primary(0)?.free_memory()?));
    Ok(())
}

#[cuscope::test]
fn older_guards_can_be_dropped_under_a_foreign_push_of_the_current_context() -> Result<()> {
    let (first, second) = two_contexts()?;
    let innermost = Context::create(0)?;
    for last_older in [&second, &innermost] {
        foreign::push(handle(&second));
        let (older, inner) = ([first.enter()?, last_older.enter()?], innermost.enter()?);
        foreign::push(handle(&innermost));
        drop(older);
        foreign::pop();
        assert_current(Some(&innermost));
        drop(inner);
        assert_eq!(foreign::take_stack(), [handle(&second)]);
    }
    Ok(())
}
