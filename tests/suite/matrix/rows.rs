//! The states that a resource is dropped in, and the right outcome in each.

use super::{Make, Specimen};
use crate::support::cu::must;
use crate::support::kernels::Kernels;
use crate::support::*;
use cuscope::nccl::Communicator;
use cuscope::{Context, DeviceBuffer, Error, Result, Stream, sim, with_context};
use std::cell::RefCell;
use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, mpsc};

/// A specimen that is the last owner of its context.
fn alone(make: Make) -> Result<Specimen> {
    let specimen = make(&Stream::new_in(&Context::primary(0)?)?)?;
    settle();
    Ok(specimen)
}

/// The context ends only when every resource in it has been released.
#[track_caller]
fn assert_all_released() {
    settle();
    assert_primary_given_back();
    assert!(!foreign::is_pool_memory_in_use());
}

static HAS_REAL_NCCL: AtomicBool = AtomicBool::new(false);

/// The real NCCL has a CUDA runtime inside, which keeps a retain of the primary context for good.
pub fn note_nccl() {
    HAS_REAL_NCCL.store(!sim::is_active(), SeqCst);
}

#[track_caller]
fn assert_primary_given_back() {
    assert!(HAS_REAL_NCCL.load(SeqCst) || !foreign::is_primary_active(0), "a retain was not given back");
}

pub fn under_another_context(make: Make) -> Result<()> {
    let (specimen, other) = (alone(make)?, other_context()?);
    with_context!(other, {
        (specimen.exercise)()?;
        drop(specimen);
        assert_current(Some(&other));
    })?;
    assert_all_released();
    Ok(())
}

pub fn under_no_context(make: Make) -> Result<()> {
    drop(alone(make)?);
    assert_current(None);
    assert_all_released();
    Ok(())
}

pub fn on_a_fresh_thread(make: Make) -> Result<()> {
    let specimen = alone(make)?;
    let thread = std::thread::spawn(move || {
        drop(specimen);
        assert_current(None);
    });
    thread.join().unwrap();
    assert_all_released();
    Ok(())
}

pub fn while_unwinding(make: Make) -> Result<()> {
    let (specimen, other) = (alone(make)?, other_context()?);
    let unwound = catch_unwind(AssertUnwindSafe(|| {
        let (_scope, _dropped_first) = (other.enter(), specimen);
        resume_unwind(Box::new(()));
    }));
    assert!(unwound.is_err());
    assert_current(None);
    assert_all_released();
    Ok(())
}

pub fn in_thread_local_destructors(make: Make) -> Result<()> {
    struct AtThreadExit(Specimen, Context, mpsc::Sender<Result<()>>);
    impl Drop for AtThreadExit {
        fn drop(&mut self) {
            let outcome = self.1.scope(|| (self.0.exercise)().map(|()| assert_current(Some(&self.1))));
            self.2.send(outcome).unwrap();
        }
    }
    thread_local!(static SLOT: RefCell<Option<AtThreadExit>> = const { RefCell::new(None) });

    let other = other_context()?;
    for slot_comes_first in [true, false] {
        let ((sender, outcome), other) = (mpsc::channel(), other.clone());
        let thread = std::thread::spawn(move || {
            if slot_comes_first {
                SLOT.set(None);
            }
            let specimen = other.scope(|| alone(make)).unwrap();
            SLOT.set(Some(AtThreadExit(specimen, other, sender)));
        });
        thread.join().unwrap();
        outcome.recv().unwrap()?;
        assert_all_released();
    }
    Ok(())
}

static GLOBAL: Mutex<Option<Specimen>> = Mutex::new(None);

fn drop_the_global_at_exit() {
    extern "C" fn handler() {
        drop(GLOBAL.lock().unwrap().take().unwrap());
        eprintln!("dropped");
    }
    // SAFETY: the handler is a plain function.
    assert_eq!(unsafe { libc::atexit(handler) }, 0);
}

pub fn only_the_handlers_line(stderr: &str) {
    assert_eq!(stderr, "dropped\n");
}

pub fn in_an_exit_handler_registered_before_the_driver(make: Make) -> Result<()> {
    drop_the_global_at_exit();
    *GLOBAL.lock().unwrap() = Some(alone(make)?);
    Ok(())
}

pub fn in_an_exit_handler_registered_after_the_driver(make: Make) -> Result<()> {
    *GLOBAL.lock().unwrap() = Some(alone(make)?);
    drop_the_global_at_exit();
    Ok(())
}

pub fn by_detached_threads(kinds: impl Iterator<Item = Make>) -> Result<()> {
    let gpu = Context::primary(0)?;
    let (running, started) = mpsc::channel();
    let threads = kinds.map(|make| {
        let (gpu, running) = (gpu.clone(), running.clone());
        std::thread::spawn(move || {
            let _ = running.send(());
            // Errors are expected once the process is exiting.
            while Stream::new_in(&gpu).and_then(|stream| (make(&stream)?.exercise)()).is_ok() {
                std::thread::sleep(std::time::Duration::from_micros(200));
            }
        })
    });
    started.iter().take(threads.count()).for_each(drop);
    std::thread::sleep(std::time::Duration::from_millis(10));
    Ok(())
}

#[cfg(unix)]
pub fn in_a_forked_child(make: Make) -> Result<()> {
    let (specimen, gpu, stop) = (alone(make)?, Context::primary(0)?, AtomicBool::new(false));
    let guard = gpu.enter()?;
    // These threads are in and out of our locks all the time, so some forks find one taken.
    let churn = || {
        while !stop.load(SeqCst) {
            (specimen.exercise)().unwrap();
            drop(cuscope::PinnedBuffer::<u8>::zeroed_in(0, &Stream::new_in(&Context::primary(0).unwrap()).unwrap()));
        }
    };
    let statuses: Vec<i32> = std::thread::scope(|scope| {
        (0..2).for_each(|_| drop(scope.spawn(churn)));
        let statuses = (0..20).map(|_| {
            status_of_fork(|| {
                let calls_before = cuscope_sim::call_count();
                let errors = [(specimen.exercise)().err(), Context::primary(0).err(), gpu.enter().err()];
                // SAFETY: the child ends without dropping the originals, and has no other thread.
                drop(unsafe { (std::ptr::read(&specimen), std::ptr::read(&guard), std::ptr::read(&gpu)) });
                let all_say_fork =
                    errors.iter().all(|error| error.as_ref().is_some_and(|error| error.to_string().contains("fork")));
                all_say_fork && cuscope_sim::call_count() == calls_before
            })
        });
        let statuses = statuses.collect();
        stop.store(true, SeqCst);
        statuses
    });
    assert_eq!(statuses, [0; 20]);
    (specimen.exercise)()
}

#[cfg(unix)]
fn status_of_fork(child: impl FnOnce() -> bool) -> i32 {
    let mut status = -1;
    // SAFETY: the child runs only `child`, under an alarm, and never returns into the test.
    unsafe {
        match libc::fork() {
            0 => {
                libc::alarm(20);
                libc::_exit(i32::from(!catch_unwind(AssertUnwindSafe(child)).unwrap_or(false)))
            }
            pid => libc::waitpid(pid, &mut status, 0),
        };
    }
    status
}

pub fn one_line_about_the_reset(stderr: &str) {
    assert!(stderr.lines().count() == 1 && stderr.contains("was reset"), "{stderr}");
}

/// Resets the primary context under a specimen, and checks what using it says.
fn reset_under(make: Make) -> Result<(Specimen, impl Fn(&Specimen))> {
    let old = Context::primary(0)?;
    let mut specimen = alone(make)?;
    if specimen.forbids_a_reset {
        assert_eq!(cu::code!(cuDevicePrimaryCtxReset_v2(0)), NOT_PERMITTED);
        (specimen.exercise)()?;
        // Once it is released, the reset goes through.
        specimen = alone(super::buffer)?;
        settle();
    }
    foreign::reset_primary();
    let check = move |specimen: &Specimen| match (specimen.exercise)() {
        Err(Error::ContextLost) => assert_eq!(specimen.context, old.id()),
        other => assert!(other.is_ok() && specimen.context != old.id(), "{other:?}"),
    };
    check(&specimen);
    Ok((specimen, check))
}

pub fn after_a_reset(make: Make) -> Result<()> {
    drop(reset_under(make)?);
    settle();
    assert!(!foreign::is_primary_active(0));
    (alone(make)?.exercise)()?;
    settle();
    assert_primary_given_back();
    Ok(())
}

pub fn after_a_reset_and_revival(make: Make) -> Result<()> {
    let (stale, check) = reset_under(make)?;
    // The new owner's allocations get the old addresses and handles.
    foreign::push(foreign::retain_primary());
    let theirs = [(); 4].map(|()| foreign::allocate(1024));
    theirs.iter().for_each(|&memory| must!(cuMemsetD8_v2(memory, 9, 1024)));
    let fresh = alone(make)?;
    check(&stale);
    drop((stale, check));
    settle();
    theirs.iter().for_each(|&memory| assert_eq!(foreign::read(memory, 1024), [9; 1024]));
    (fresh.exercise)()?;
    drop(fresh);
    settle();
    foreign::pop();
    foreign::release_primary();
    assert_primary_given_back();
    Ok(())
}

pub fn during_graph_captures(make: Make) -> Result<()> {
    let gpu = Context::primary(0)?;
    let (own, other) = (Stream::new_in(&gpu)?, Stream::new_in(&gpu)?);
    let blocking = gpu.scope(|| Result::Ok(cu::get!(|out| cuStreamCreate(out, 0))))?;
    let streams = [other.as_raw() as usize, own.as_raw() as usize, gpu.default_stream()?.as_raw() as usize, blocking];
    for (capturing, on_this_thread) in streams.into_iter().flat_map(|stream| [(stream, true), (stream, false)]) {
        let specimen = make(&own)?;
        foreign::while_capturing(&gpu, capturing, || {
            if on_this_thread {
                drop(specimen);
            } else {
                std::thread::spawn(|| drop(specimen)).join().unwrap();
            }
            // Give the background its chance to do harm.
            let _ = cuscope::finish_releases(std::time::Duration::from_millis(20));
            assert_current(None);
        });
        // A free that met the next capture would be refused and tried again, but the simulator reports the refusal.
        settle();
    }
    with_context!(gpu, { must!(cuStreamDestroy_v2(blocking)) })?;
    drop((gpu, own, other));
    assert_all_released();
    Ok(())
}

pub fn in_a_host_callback(make: Make) -> Result<()> {
    let failures = collect_drop_failures();
    for is_last_owner in [false, true] {
        let (gpu, specimen) = (Context::primary(0)?, alone(make)?);
        let (is_foreign, has_own_context) = (specimen.is_foreign, specimen.context != gpu.id());
        let ((go, wait), (dropped, was_dropped)) = (mpsc::channel(), mpsc::channel());
        let scope = gpu.enter()?;
        // The stream ends with the context.
        foreign::in_host_callback(foreign::stream(), move || {
            wait.recv().unwrap();
            drop(specimen);
            dropped.send(()).unwrap();
        });
        drop(scope);
        let kept = (!is_last_owner || has_own_context).then_some(gpu);
        go.send(()).unwrap();
        was_dropped.recv().unwrap();
        settle();
        drop(kept);
        assert_all_released();
        let reported: Vec<_> = failures.lock().unwrap().drain(..).map(|failure| failure.error).collect();
        assert!(matches!((is_foreign, &reported[..]), (false, []) | (true, [Error::InHostCallback])), "{reported:?}");
    }
    assert_eq!(sim::live_resources(), [""; 0]);
    Ok(())
}

pub fn one_line_for_each_faulted_context(stderr: &str) {
    let contexts: HashSet<_> =
        stderr.lines().map(|line| line.split_once(" of context ").unwrap().1.split(':').next()).collect();
    assert!(!contexts.is_empty() && contexts.len() == stderr.lines().count(), "{stderr}");
    assert!(stderr.lines().all(|line| line.contains("ILLEGAL_ADDRESS")), "{stderr}");
}

pub fn after_a_kernel_fault(make: Make) -> Result<()> {
    let specimens = [alone(make)?, alone(make)?];
    let stream = Stream::new_in(&Context::primary(0)?)?;
    let kernels = Kernels::load(stream.context())?;
    let fails = || {
        let _dropped_on_the_way_out = specimens;
        kernels.fault(&stream)?;
        stream.synchronize()
    };
    assert!(matches!(fails(), Err(Error::Driver { call: "cuStreamSynchronize", code: ILLEGAL_ADDRESS, .. })));
    kernels::take_the_faults_report();
    assert_current(None);
    drop((kernels, stream));
    settle();
    Ok(())
}

/// A rank's failure may fail any operation of its context that is under way. None of them may lose a resource for that.
pub fn while_ranks_fail(make: Make) -> Result<()> {
    let fail_a_rank = || -> Result<()> {
        let stream = Stream::new_in(&Context::primary(0)?)?;
        let communicator = Communicator::all(std::slice::from_ref(stream.context()))?.remove(0);
        let mut values = DeviceBuffer::from_slice_in(&[1u32], &stream)?;
        sim::fail_next("ncclBroadcast", 2);
        communicator.broadcast(&mut values, 0, &stream)
    };
    let life = || (make(&Stream::new_in(&Context::primary(0)?)?)?.exercise)();
    let is_over = AtomicBool::new(false);
    let keep_living = || {
        while !is_over.load(SeqCst) {
            let outcome = life();
            assert!(matches!(outcome, Ok(()) | Err(Error::Communication { .. })), "{outcome:?}");
        }
    };
    std::thread::scope(|scope| {
        let _end_the_threads = scopeguard::guard((), |()| is_over.store(true, SeqCst));
        (0..4).for_each(|_| _ = scope.spawn(keep_living));
        (0..5).for_each(|_| assert!(matches!(fail_a_rank(), Err(Error::Communication { .. }))));
    });
    assert_all_released();
    Ok(())
}

static FOREIGN_FAILURE: AtomicBool = AtomicBool::new(false);

pub fn note_foreign_failure() {
    FOREIGN_FAILURE.store(true, SeqCst);
}

pub fn with_each_driver_call_failing_in_turn(make: Make) -> Result<()> {
    const PAIRS: [(&str, &str); 11] = [
        ("cuStreamEndCapture", "cuGraphDestroy"),
        ("cuGraphInstantiate", "cuGraphExecDestroy"),
        ("cuDevicePrimaryCtxRetain", "cuDevicePrimaryCtxRelease"),
        ("cuCtxCreate", "cuCtxDestroy"),
        ("cuGreenCtxCreate", "cuGreenCtxDestroy"),
        ("StreamCreate", "cuStreamDestroy"),
        ("cuEventCreate", "cuEventDestroy"),
        ("cuMemAlloc", "cuMemFree"),
        ("cuMemPoolCreate", "cuMemPoolDestroy"),
        ("cuMemHostRegister", "cuMemHostUnregister"),
        ("cuModuleLoad", "cuModuleUnload"),
    ];
    let (failures, other) = (collect_drop_failures(), Context::primary(1)?);
    let _scope = other.enter()?;
    let life = || -> Result<()> {
        let specimen = make(&Stream::new_in(&Context::primary(0)?)?)?;
        match (specimen.exercise)().or_else(|_| (specimen.exercise)()) {
            // An error of NCCL's own is final.
            outcome @ (Ok(()) | Err(Error::Communication { .. })) => outcome,
            Err(error) => panic!("a second use failed too: {error}"),
        }
    };
    for passing in 0.. {
        let communicators = live("communicator");
        sim::fail_after(passing, UNKNOWN);
        let (outcome, made) = sim::record_calls(|| (life(), settle()).0);
        if sim::cancel_failures() > 0 {
            assert!(passing > 10);
            return outcome;
        }
        let failed = made.iter().find(|call| call.result == UNKNOWN).unwrap().name;
        let was_reported =
            !std::mem::take(&mut *failures.lock().unwrap()).is_empty() | FOREIGN_FAILURE.swap(false, SeqCst);
        let count = |part| made.iter().filter(|call| call.result == SUCCESS && call.name.contains(part)).count();
        for (acquire, release) in PAIRS {
            assert!(
                was_reported || count(acquire) == count(release),
                "{failed}, call {passing}, leaked a {acquire} silently"
            );
        }
        assert!(
            was_reported || live("communicator") == communicators,
            "{failed}, call {passing}, leaked a communicator silently"
        );
        assert_current(Some(&other));
        assert_eq!(sim::take_violations(), [], "{failed}, call {passing}");
        assert_eq!(DeviceBuffer::from_slice_in(&[1], &Context::primary(0)?)?.to_vec()?, [1]);
        settle();
    }
    unreachable!()
}
