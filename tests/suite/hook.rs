//! The drop hook, and `close`.

use crate::support::kernels::{Kernels, PTX};
use crate::support::*;
use cuscope::{BufferPool, Context, DeviceBuffer, Error, Event, Module, PinnedBuffer, Result, Stream, sim};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

mod close_returns_the_error_that_a_drop_would_report {
    use super::*;

    macro_rules! cases {
        ($($name:ident: $call:literal fails in $resource:expr;)*) => {$(
            #[cuscope::test(simulator, allow_leaks, stderr = silent)]
            fn $name() -> Result<()> {
                let _scope = Context::primary(0)?.enter()?;
                let resource = $resource?;
                sim::fail_next($call, UNKNOWN);
                refused(resource.close(), &[$call, "UNKNOWN"]);
                Ok(())
            }
        )*};
    }

    fn warm_pool() -> Result<BufferPool> {
        let pool = BufferPool::new(&Stream::new()?, 4096);
        drop(DeviceBuffer::<u8>::zeroed_in(1, &pool)?);
        Ok(pool)
    }

    cases! {
        buffer: "cuMemFreeAsync" fails in DeviceBuffer::<u8>::zeroed(1);
        pool: "cuMemFreeAsync" fails in warm_pool();
        pinned: "cuMemFree" fails in PinnedBuffer::<u8>::zeroed(1);
        stream: "cuStreamDestroy" fails in Stream::new();
        event: "cuEventDestroy" fails in Event::new();
        module: "cuModuleUnload" fails in Module::load(PTX);
        created_context: "cuCtxDestroy" fails in Context::create(1);
        primary_context: "cuDevicePrimaryCtxRelease" fails in Context::primary(1);
    }
}

#[cuscope::test(simulator, allow_leaks, stderr = silent)]
fn a_hook_hears_every_failure_may_use_cuscope_and_may_panic() -> Result<()> {
    static HEARD: AtomicUsize = AtomicUsize::new(0);
    let gpu = Context::primary(1)?;
    let (id, own) = (gpu.id(), gpu.clone());
    std::panic::set_hook(Box::new(|_| ()));
    cuscope::set_drop_hook(move |failure| {
        assert!(
            failure.resource == "event"
                && failure.context == id
                && matches!(failure.error, Error::Driver { code: UNKNOWN, .. })
        );
        assert_eq!(own.scope(|| DeviceBuffer::from_slice(&[1])?.to_vec()).unwrap(), [1]);
        HEARD.fetch_add(1, SeqCst);
        std::panic::panic_any(scopeguard::guard((), |()| panic!("even the payload's drop")));
    });
    for _ in 0..3 {
        sim::fail_next("cuEventDestroy", UNKNOWN);
        drop(Event::new_in(&gpu)?);
        assert_current(None);
    }
    assert_eq!(HEARD.load(SeqCst), 3);
    Ok(())
}

fn one_line_for_each_context_and_cause(stderr: &str) {
    let count =
        |device: &str, code: &str| stderr.lines().filter(|line| line.contains(device) && line.contains(code)).count();
    let counts = [
        count("device 0", "UNKNOWN"),
        count("device 0", "OPERATING_SYSTEM"),
        count("device 1", "UNKNOWN"),
        count("device 1", "OPERATING_SYSTEM"),
    ];
    assert_eq!((counts, stderr.lines().count()), ([1; 4], 4), "{stderr}");
}

#[cuscope::test(simulator, allow_leaks, stderr = one_line_for_each_context_and_cause)]
fn the_default_hook_does_not_repeat_itself() -> Result<()> {
    let contexts = <[_; 2]>::from(two_contexts()?);
    for round in 0..20 {
        sim::fail_next("cuEventDestroy", [UNKNOWN, OPERATING_SYSTEM][round / 2 % 2]);
        drop(Event::new_in(&contexts[round % 2])?);
    }
    Ok(())
}

fn one_line_about_the_fault(stderr: &str) {
    assert!(stderr.lines().count() == 1 && stderr.contains("ILLEGAL_ADDRESS"), "{stderr}");
}

#[cuscope::test(allow_leaks, stderr = one_line_about_the_fault)]
fn after_a_fault_10_000_drops_print_one_line() -> Result<()> {
    let gpu = Context::primary(0)?;
    let all = (0..5000)
        .map(|_| Ok((DeviceBuffer::<u8>::zeroed_in(8, &gpu)?, Event::new_in(&gpu)?)))
        .collect::<Result<Vec<_>>>()?;
    Kernels::load(&gpu)?.fault(&gpu.default_stream()?)?;
    assert!(matches!(gpu.synchronize(), Err(Error::Driver { code: ILLEGAL_ADDRESS, .. })));
    kernels::take_the_faults_report();
    drop(all);
    settle();
    Ok(())
}

#[cfg(target_os = "linux")]
#[cuscope::test(simulator, allow_leaks)]
fn the_default_hook_ignores_a_stderr_that_fails() -> Result<()> {
    use std::os::fd::AsRawFd;
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    // SAFETY: both descriptors are open.
    assert_eq!(unsafe { libc::dup2(full.as_raw_fd(), 2) }, 2);
    static PANICS: AtomicUsize = AtomicUsize::new(0);
    std::panic::set_hook(Box::new(|_| _ = PANICS.fetch_add(1, SeqCst)));
    sim::fail_next("cuEventDestroy", UNKNOWN);
    drop(Event::new_in(&Context::primary(0)?)?);
    assert_eq!((sim::cancel_failures(), PANICS.load(SeqCst)), (0, 0));
    Ok(())
}

#[cuscope::test(allow_leaks)]
fn a_hook_that_clears_a_cache_is_not_entered_again_until_it_returns() -> Result<()> {
    static CACHE: Mutex<Vec<Event>> = Mutex::new(Vec::new());
    static HEARD: AtomicUsize = AtomicUsize::new(0);
    let gpu = Context::primary(0)?;
    let trigger = Event::new_in(&gpu)?;
    *CACHE.lock().unwrap() = (0..3).map(|_| Event::new_in(&gpu)).collect::<Result<_>>()?;
    cuscope::set_drop_hook(|_| {
        // `lock` would hang the test where this fails it.
        CACHE.try_lock().unwrap().clear();
        HEARD.fetch_add(1, SeqCst);
    });
    foreign::reset_primary();
    drop(trigger);
    assert_eq!(HEARD.load(SeqCst), 4);
    Ok(())
}
