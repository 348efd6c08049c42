//! Other libraries' work in a scope, and the driver's functions by name.

use crate::support::cu::must;
use crate::support::kernels::Kernels;
use crate::support::*;
use cuscope::{Context, DeviceBuffer, Error, PinnedBuffer, Result, Stream, driver_function};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

fn rig() -> Result<(Kernels, [Stream; 2], [DeviceBuffer<u32>; 2])> {
    let gpu = Context::primary(0)?;
    let buffers = [DeviceBuffer::from_slice_in(&[1], &gpu)?, DeviceBuffer::from_slice_in(&[2], &gpu)?];
    Ok((Kernels::load(&gpu)?, [Stream::new_in(&gpu)?, Stream::new_in(&gpu)?], buffers))
}

fn their_copy(to: u64, from: u64, stream: &Stream) {
    must!(cuMemcpyDtoDAsync_v2(to, from, 4, stream.as_raw() as _));
}

#[cuscope::test]
fn it_comes_after_earlier_uses_and_before_later_ones() -> Result<()> {
    let (kernels, [ours, theirs], [mut input, mut output]) = rig()?;
    let gate = kernels.hold(&ours)?;
    input.fill_on(7, &ours)?;
    theirs.foreign_work(|work| {
        assert_current(Some(theirs.context()));
        their_copy(work.writes(&mut output)?, work.reads(&input)?, &theirs);
        Result::Ok(())
    })?;
    assert_current(None);
    input.fill(8)?;
    assert_eq!(gate.open_during(|| output.to_vec())?, [7]);
    Ok(())
}

#[cuscope::test]
fn it_is_ordered_after_a_wait_in_its_scope_and_after_a_panic() -> Result<()> {
    let (kernels, [theirs, _], [input, mut output]) = rig()?;
    let mut gate = None;
    let unwound = catch_unwind(AssertUnwindSafe(|| {
        theirs.foreign_work::<(), Error>(|work| {
            let (to, from) = (work.writes(&mut output)?, work.reads(&input)?);
            // This makes the claims look finished.
            theirs.synchronize()?;
            gate = Some(foreign::hold(kernels.hold_kernel(), theirs.as_raw() as _));
            their_copy(to, from, &theirs);
            resume_unwind(Box::new(()))
        })
    }));
    assert!(unwound.is_err());
    assert_eq!(gate.unwrap().open_during(|| output.to_vec())?, [1]);
    Ok(())
}

#[cuscope::test]
fn the_use_ends_with_the_scope() -> Result<()> {
    let (kernels, [theirs, _], [input, mut output]) = rig()?;
    theirs.foreign_work(|work| {
        their_copy(work.writes(&mut output)?, work.reads(&input)?, &theirs);
        Result::Ok(())
    })?;
    theirs.synchronize()?;
    let (mut host, _gate) = (PinnedBuffer::zeroed_in(1, &theirs)?, kernels.hold(&theirs)?);
    output.copy_to_pinned(&mut host, output.stream())?;
    assert_eq!(host.as_slice()?, [1]);
    assert!(!theirs.is_done()?);
    Ok(())
}

#[cuscope::test]
fn views_give_their_own_addresses_and_other_contexts_are_refused() -> Result<()> {
    let (gpu, other) = two_contexts()?;
    let (mut near, far) = (DeviceBuffer::<u32>::zeroed_in(8, &gpu)?, DeviceBuffer::<u32>::zeroed_in(1, &other)?);
    let (front, mut back) = near.split_at_mut(3)?;
    gpu.default_stream()?.foreign_work(|work| {
        assert_eq!(work.writes(&mut back)? - work.reads(&front)?, 12);
        assert!(matches!(work.reads(&far), Err(Error::WrongContext { .. })));
        Ok(())
    })
}

#[cuscope::test]
fn a_driver_function_has_the_form_of_the_version_that_was_asked_for() -> Result<()> {
    let address = driver_function("cuDeviceTotalMem", 12000)?;
    let mut bytes = 0usize;
    // SAFETY: that is its signature in CUDA 12.0, and the result is writable.
    let code = unsafe {
        std::mem::transmute::<*const _, unsafe extern "C" fn(*mut usize, i32) -> i32>(address)(&mut bytes, 0)
    };
    assert_eq!((code, bytes), (SUCCESS, cuscope::Device::get(0)?.total_memory()?));
    assert!(!foreign::is_primary_active(0));
    for (name, version) in
        [("cuMemAlloc_v2", 12000), ("cuCtxGetId", 11080), ("cuInit", 12), ("", 12000), ("cu\0Init", 12000)]
    {
        refused(driver_function(name, version), &["no function", "_v2"]);
    }
    refused(driver_function("cuInit", 99_000), &["needs 99.0"]);
    Ok(())
}
