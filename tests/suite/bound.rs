//! `ContextBound`. The drop matrix has its drops.

use crate::support::*;
use cuscope::{Context, ContextBound, Error, Result, Stream};
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Neither `Send` nor `'static`. It notes the driver's current context when it is dropped.
struct Witness<'a>(&'a Cell<Option<usize>>);

impl Drop for Witness<'_> {
    fn drop(&mut self) {
        self.0.set(Some(foreign::current()));
    }
}

#[cuscope::test]
fn a_value_is_made_used_and_dropped_in_its_context() -> Result<()> {
    let (owner, other) = two_contexts()?;
    let (_scope, dropped_in) = (other.enter()?, Cell::new(None));
    let mut bound = ContextBound::try_new(&owner, || {
        assert_current(Some(&owner));
        Result::Ok((Witness(&dropped_in), 1))
    })?;
    bound.with_mut(|(_, count)| *count += usize::from(foreign::current() == foreign::handle(&owner)))?;
    assert_eq!(bound.with(|(_, count)| (*count, Context::current()))?, (2, Some(bound.context().clone())));
    drop(bound);
    assert_eq!(dropped_in.take(), Some(foreign::handle(&owner)));
    assert_eq!(
        ContextBound::new(&owner, 5).close_with(|five| (five, foreign::current()))?,
        (5, foreign::handle(&owner))
    );
    assert!(matches!(ContextBound::<u8>::try_new(&owner, || Err(Error::NoDevice)), Err(Error::NoDevice)));
    assert_current(Some(&other));
    Ok(())
}

#[cuscope::test]
fn after_a_reset_the_value_is_forgotten() -> Result<()> {
    let (owner, dropped_in, failures) = (Context::primary(0)?, Cell::new(None), collect_drop_failures());
    let (dropped, closed) =
        (ContextBound::new(&owner, Witness(&dropped_in)), ContextBound::new(&owner, Witness(&dropped_in)));
    foreign::reset_primary();
    assert!(matches!(closed.close_with(drop), Err(Error::ContextLost)));
    assert!(failures.lock().unwrap().is_empty());
    drop(dropped);
    assert_eq!((dropped_in.get(), failures.lock().unwrap()[0].resource), (None, "bound value"));
    Ok(())
}

#[cuscope::test]
fn a_value_that_panics_in_its_drop_leaves_the_thread_as_found() -> Result<()> {
    let bound = ContextBound::new(&Context::primary(0)?, scopeguard::guard((), |()| panic!("on purpose")));
    assert!(catch_unwind(AssertUnwindSafe(|| drop(bound))).is_err());
    assert_current(None);
    let mut mode = 0;
    cu::must!(cuThreadExchangeStreamCaptureMode(&mut mode));
    assert_eq!(mode, 0, "the capture mode is global again");
    Ok(())
}

#[cuscope::test]
fn guards_dereference_in_the_context_and_drop_in_any_order() -> Result<()> {
    let (gpu, other) = two_contexts()?;
    let (near, mut far) = (ContextBound::new(&gpu, 2), ContextBound::new(&other, 3));
    let (first, mut second) = (near.get()?, far.get_mut()?);
    *second += *first;
    drop(first);
    assert_current(Some(&other));
    drop(second);
    assert_current(None);
    assert_eq!(*far.get()?, 5);
    Ok(())
}

#[cuscope::test]
fn a_guard_keeps_the_place_of_its_own_context() -> Result<()> {
    let (gpu, other) = two_contexts()?;
    let (stream, near, far) = (Stream::new_in(&gpu)?, ContextBound::new(&gpu, ()), ContextBound::new(&other, ()));
    let (_scope, _near) = (stream.enter()?, near.get()?);
    assert_eq!(Stream::current()?, stream);
    assert_eq!(far.with(|()| Stream::current())?, other.default_stream());
    Ok(())
}
