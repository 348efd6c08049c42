//! The releases that drops hand to the background, and `finish_releases`.

use crate::support::kernels::{Kernels, PTX};
use crate::support::*;
use cuscope::{Context, DeviceBuffer, Module, PinnedBuffer, Result, Stream, finish_releases, sim};
use std::sync::mpsc;
use std::time::Duration;

#[cuscope::test(simulator)]
fn a_module_that_waits_in_the_driver_delays_no_release_in_another_context() -> Result<()> {
    let (busy, idle) = two_contexts()?;
    let (kernels, waiting) = (Kernels::load(&busy)?, Module::load_in(PTX, &busy)?);
    let _unseen = kernels.hold_unseen()?;
    drop(waiting);
    assert!(!finish_releases(Duration::from_millis(100)));
    drop((Module::load_in(PTX, &idle)?, PinnedBuffer::<u8>::zeroed_in(8, &idle)?, idle));
    eventually(|| !foreign::is_primary_active(1));
    Ok(())
}

#[cuscope::test(simulator)]
fn a_module_that_waits_in_the_driver_delays_no_other_kind_of_release_in_its_context() -> Result<()> {
    let gpu = Context::primary(0)?;
    let (kernels, waiting, stream) = (Kernels::load(&gpu)?, Module::load_in(PTX, &gpu)?, Stream::new_in(&gpu)?);
    let _unseen = kernels.hold_unseen()?;
    drop(waiting);
    assert!(!finish_releases(Duration::from_millis(100)));
    // A stream that is dropped while busy keeps an event until its work ends.
    let gate = kernels.hold(&stream)?;
    drop(stream);
    assert_eq!(live("an event"), 1);
    gate.open();
    eventually(|| live("an event") == 0);
    Ok(())
}

#[cuscope::test]
fn finish_releases_does_not_wait_for_later_drops() -> Result<()> {
    let gpu = Context::primary(0)?;
    let (kernels, earlier, later) = (Kernels::load(&gpu)?, Stream::new_in(&gpu)?, Stream::new_in(&gpu)?);
    let (earlier_gate, _later_gate) = (kernels.hold(&earlier)?, kernels.hold(&later)?);
    drop(earlier);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            std::thread::sleep(Duration::from_millis(500));
            drop(later);
            earlier_gate.open();
        });
        assert!(finish_releases(Duration::from_secs(10)));
    });
    Ok(())
}

#[cuscope::test]
fn finish_releases_waits_for_what_earlier_drops_lead_to() -> Result<()> {
    let gpu = Context::primary(0)?;
    let (kernels, stream) = (Kernels::load(&gpu)?, Stream::new_in(&gpu)?);
    let mut buffer = DeviceBuffer::zeroed_in(1, &gpu)?;
    let gate = kernels.hold(&stream)?;
    buffer.copy_from_pinned(&PinnedBuffer::from_slice_in(&[1], &gpu)?, &stream)?;
    drop((buffer, stream, kernels, gpu));
    gate.open_during(settle);
    assert!(!foreign::is_primary_active(0));
    Ok(())
}

#[cuscope::test(simulator, allow_leaks)]
fn finish_releases_in_the_hook_waits_for_the_others_and_not_for_itself() -> Result<()> {
    let gpu = Context::primary(0)?;
    let (sender, answers) = mpsc::channel();
    let own = gpu.clone();
    cuscope::set_drop_hook(move |_| {
        drop(Module::load_in(PTX, &own));
        sender.send((finish_releases(Duration::from_secs(5)), live("a module"))).unwrap();
    });
    sim::fail_next("cuModuleUnload", UNKNOWN);
    drop(Module::load_in(PTX, &gpu)?);
    // The one that is left is the module whose release failed.
    assert_eq!(answers.recv().unwrap(), (true, 1));
    Ok(())
}

#[cfg(target_os = "linux")]
#[cuscope::test(simulator)]
fn finish_releases_starts_the_thread_that_a_drop_could_not() -> Result<()> {
    let (failures, module) = (collect_drop_failures(), Module::load_in(PTX, &Context::primary(0)?)?);
    // A thread's stack does not fit.
    let limit = limit_address_space(512 << 10);
    drop(module);
    drop(limit);
    assert!(matches!(failures.lock().unwrap()[0].error, cuscope::Error::Thread { .. }));
    assert!(finish_releases(Duration::from_secs(5)));
    Ok(())
}

/// How much the heap grows while `count` requests are dropped with their work pending.
fn heap_for_dropped_requests(kernels: &Kernels, gpu: &Context, count: usize) -> Result<usize> {
    let (slow, held_up) = (Stream::new_in(gpu)?, cuscope::Event::new_in(gpu)?);
    let gate = kernels.hold(&slow)?;
    slow.record(&held_up)?;
    let mut requests = Vec::new();
    for _ in 0..count {
        let stream = Stream::new_in(gpu)?;
        let (mut device, host) = (DeviceBuffer::zeroed_in(1, &stream)?, PinnedBuffer::from_slice_in(&[1], gpu)?);
        stream.wait(&held_up)?;
        device.copy_from_pinned(&host, &stream)?;
        requests.push((host, device, stream));
    }
    let before = heap::live_bytes();
    requests.clear();
    assert!(!finish_releases(Duration::from_secs(1)));
    let growth = heap::live_bytes().saturating_sub(before);
    gate.open();
    settle();
    Ok(growth)
}

#[cuscope::test(simulator)]
fn requests_that_are_dropped_with_work_pending_take_linear_memory() -> Result<()> {
    let gpu = Context::primary(0)?;
    let kernels = Kernels::load(&gpu)?;
    let (few, many) =
        (heap_for_dropped_requests(&kernels, &gpu, 300)?, heap_for_dropped_requests(&kernels, &gpu, 3000)?);
    assert!(many < 15 * few, "{few} bytes for 300 requests, and {many} for 3,000");
    Ok(())
}
