//! Bad input gets an error that names the cause. `tests/loader.rs` has the missing and stub drivers.

use crate::support::kernels::{Kernels, ONE_THREAD, PTX};
use crate::support::*;
use cuscope::{Context, Device, DeviceBuffer, Error, Event, Module, PinnedBuffer, Result, Stream, args, sim};
use std::ops::Bound;

#[cuscope::test(simulator)]
fn constructors_outside_a_scope_start_no_driver() {
    let made = calls(|| {
        let errors = [
            DeviceBuffer::<u8>::zeroed(1).err(),
            DeviceBuffer::from_slice(&[1]).err(),
            PinnedBuffer::<u8>::zeroed(1).err(),
            Stream::new().err(),
            Event::new().err(),
            Module::load(PTX).err(),
        ];
        assert!(errors.iter().all(|error| matches!(error, Some(Error::NoContext))), "{errors:?}");
    });
    assert_eq!(made, [""; 0]);
}

#[cuscope::test(simulator)]
fn a_driver_that_is_too_old_names_both_versions() {
    sim::set_driver_version(11080);
    refused(Device::count(), &["11.8", "12.0", "update"]);
}

#[cuscope::test(simulator)]
fn a_driver_with_no_device_names_the_variable_that_hides_them() {
    sim::set_devices(0);
    refused(Context::primary(0), &["no CUDA device", "CUDA_VISIBLE_DEVICES"]);
}

#[cuscope::test(simulator)]
fn a_start_that_failed_can_be_tried_again() -> Result<()> {
    sim::set_driver_version(12000);
    sim::set_devices(3);
    sim::fail_next("cuInit", STUB_LIBRARY);
    refused(Context::create(0), &["stub", "search path"]);
    assert_eq!(Device::count()?, 3);
    Ok(())
}

#[cuscope::test]
fn an_ordinal_out_of_range_says_how_many_there_are() -> Result<()> {
    let count = Device::count()?;
    for ordinal in [count, 1 << 32, usize::MAX] {
        refused(Context::primary(ordinal), &[&format!("no device {ordinal}: {count} visible")]);
    }
    Ok(())
}

#[cuscope::test]
fn out_of_memory_says_how_much_and_where_and_loses_nothing() -> Result<()> {
    let gpu = other_context()?;
    let kept = DeviceBuffer::from_slice_in(&[1], &gpu)?;
    let place = format!("on device {}", gpu.device().ordinal());
    refused(DeviceBuffer::<u32>::zeroed_in(1 << 48, &gpu), &["1125899906842624 bytes", &place]);
    refused(PinnedBuffer::<u8>::zeroed_in(1 << 60, &gpu), &["1152921504606846976 bytes", "on the host"]);
    assert_eq!(kept.to_vec()?, [1]);
    Ok(())
}

#[cuscope::test]
fn a_size_that_overflows_is_refused() -> Result<()> {
    let _scope = Device::get(0)?.enter()?;
    for len in [usize::MAX, usize::MAX / 8 + 1, usize::MAX / 8] {
        refused(DeviceBuffer::<u64>::zeroed(len), &["overflows", &len.to_string()]);
        refused(PinnedBuffer::<u64>::zeroed(len), &["overflows"]);
    }
    refused(PinnedBuffer::<u8>::zeroed(isize::MAX as usize), &["overflows"]);
    Ok(())
}

#[cuscope::test]
fn a_copy_between_different_lengths_is_refused_and_changes_nothing() -> Result<()> {
    let _scope = Device::get(0)?.enter()?;
    let (mut three, stream) = (DeviceBuffer::from_slice(&[1, 2, 3])?, Stream::new()?);
    refused(three.copy_from_slice(&[0; 2]), &["2 elements into 3"]);
    refused(three.copy_to_slice(&mut [0; 4]), &["3 elements into 4"]);
    refused(three.copy_from(&DeviceBuffer::zeroed(5)?), &["5 elements into 3"]);
    refused(three.copy_from_pinned(&PinnedBuffer::zeroed(1)?, &stream), &["1 elements into 3"]);
    refused(three.copy_to_pinned(&mut PinnedBuffer::zeroed(0)?, &stream), &["3 elements into 0"]);
    assert_eq!(three.to_vec()?, [1, 2, 3]);
    Ok(())
}

#[cuscope::test]
fn a_range_outside_the_buffer_is_refused() -> Result<()> {
    let mut three = DeviceBuffer::from_slice_in(&[1, 2, 3], &Context::primary(0)?)?;
    refused(three.slice(1..4), &["1..4", "3 elements"]);
    refused(three.slice((Bound::Included(2), Bound::Excluded(1))), &["2..1"]);
    refused(three.slice_mut(..=usize::MAX), &["3 elements"]);
    refused(three.split_at_mut(4), &["0..4"]);
    Ok(())
}

#[cuscope::test(simulator)]
fn a_code_that_has_no_name_is_still_an_error() -> Result<()> {
    let gpu = Context::primary(0)?;
    sim::fail_next("cuCtxSynchronize", 31337);
    let error = refused(gpu.synchronize(), &["cuCtxSynchronize", "31337", "cuda.h"]);
    assert!(matches!(error, Error::Driver { code: 31337, .. }));
    gpu.synchronize()
}

#[cuscope::test]
fn raw_handles_that_cannot_be_right_are_refused() -> Result<()> {
    let (gpu, other) = two_contexts()?;
    let stream = Stream::new_in(&other)?;
    // SAFETY: each is refused before anything is done with it, and the stream is alive.
    unsafe {
        refused(Context::borrow_raw(std::ptr::null_mut()), &["null"]);
        refused(Stream::borrow_raw(2 as _, &gpu), &["per-thread"]);
        refused(Stream::borrow_raw(stream.as_raw(), &gpu), &[&gpu.id().to_string(), &other.id().to_string()]);
        refused(DeviceBuffer::<u32>::borrow_raw(0, 1, &stream), &["null"]);
        refused(DeviceBuffer::<u32>::borrow_raw(0x1002, 1, &stream), &["0x1002", "alignment"]);
    }
    Ok(())
}

#[cuscope::test]
fn mixing_contexts_names_both_before_any_driver_call() -> Result<()> {
    let (here, there) = two_contexts()?;
    let (stream, kernels, mut near) =
        (Stream::new_in(&here)?, Kernels::load(&here)?, DeviceBuffer::<u32>::zeroed_in(1, &here)?);
    let (far_kernels, mut far, far_event) =
        (Kernels::load(&there)?, DeviceBuffer::<u32>::zeroed_in(1, &there)?, Event::timed_in(&there)?);
    let (near_event, near_pinned, mut far_pinned) =
        (Event::timed_in(&here)?, PinnedBuffer::zeroed_in(1, &here)?, PinnedBuffer::zeroed_in(1, &there)?);
    let (results, made) = sim::record_calls(|| {
        [
            // SAFETY: the kernel would write one `u32`.
            ("kernel", unsafe { far_kernels.poke.launch(&stream, ONE_THREAD, args![&mut near, 1u32]) }),
            ("buffer", kernels.add(&stream, &far, &mut near, 0)),
            ("buffer", far.copy_from_on(&near, &stream)),
            ("buffer", far.copy_from_pinned(&near_pinned, &stream)),
            ("buffer", far.device_ptr(&stream).map(drop)),
            ("buffer", far.copy_to_pinned(&mut far_pinned, &stream)),
            ("buffer", far.fill_on(1, &stream)),
            ("event", stream.record(&far_event)),
            ("event", near_event.elapsed_since(&far_event).map(drop)),
        ]
    });
    for (resource, result) in results {
        refused(result, &[&format!("the {resource} belongs to {} but is used in {}", there.id(), here.id())]);
    }
    assert_eq!(made, []);
    Ok(())
}

#[cuscope::test(simulator)]
fn the_advice_for_a_code_names_its_real_cause() -> Result<()> {
    let gpu = Context::primary(0)?;
    let cases: [(i32, &[&str]); 4] = [
        (COMPAT_NOT_SUPPORTED_ON_DEVICE, &["forward-compatibility", "search path"]),
        (DEVICE_UNAVAILABLE, &["exclusive mode", "this process", "Context::primary"]),
        (ILLEGAL_ADDRESS, &["whole process"]),
        (TENSOR_MEMORY_LEAK, &["TENSOR_MEMORY_LEAK", "whole process"]),
    ];
    for (code, parts) in cases {
        sim::fail_next("cuCtxSynchronize", code);
        refused(gpu.synchronize(), parts);
    }
    Ok(())
}

#[cuscope::test(simulator)]
#[ignore = "needs cuda.h, which scripts/toolkit-env fetches"]
fn every_code_in_cuda_h_has_its_name() -> Result<()> {
    let header = std::fs::read_to_string(std::env::var("CUDA_TOOLKIT_PATH").unwrap() + "/include/cuda.h").unwrap();
    let definitions = header.lines().filter_map(|line| line.trim().strip_prefix("CUDA_ERROR_")?.split_once('='));
    let (gpu, mut count) = (Context::primary(0)?, 0);
    for (name, value) in definitions {
        sim::fail_next("cuCtxSynchronize", value.trim().trim_end_matches(',').parse().unwrap());
        // A few codes have an error of their own.
        if let Err(error @ Error::Driver { .. }) = gpu.synchronize() {
            assert!(error.to_string().contains(&format!("CUDA_ERROR_{} (", name.trim())), "{name}: {error}");
            count += 1;
        }
    }
    assert!(count > 90);
    Ok(())
}
