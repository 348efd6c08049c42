//! `in_context`, and the future of a stream's work.

use crate::support::kernels::Kernels;
use crate::support::*;
use cuscope::{Context, ContextGuard, DeviceBuffer, Error, FutureExt, PinnedBuffer, Result, Stream};
use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex, mpsc};
use std::task::{self, Poll, Wake, Waker};

async fn yield_once() {
    let mut has_yielded = false;
    let once = |task: &mut task::Context<'_>| {
        task.waker().wake_by_ref();
        if std::mem::replace(&mut has_yielded, true) { Poll::Ready(()) } else { Poll::Pending }
    };
    std::future::poll_fn(once).await;
}

fn poll<F: Future>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut task::Context::from_waker(Waker::noop()))
}

#[cuscope::test]
async fn joined_futures_each_see_their_own_context_and_the_executor_neither() -> Result<()> {
    let (first, second) = two_contexts()?;
    let task = async |outer: &Context, inner: &Context| {
        let guard = inner.enter()?;
        for _ in 0..3 {
            yield_once().await;
            assert_current(Some(inner));
        }
        drop(guard);
        yield_once().await;
        assert_current(Some(outer));
        Result::Ok(())
    };
    let executor = async {
        for _ in 0..6 {
            assert_current(None);
            yield_once().await;
        }
    };
    let tasks = (task(&first, &second).in_context(&first), task(&second, &first).in_context(&second));
    let (one, other, ()) = futures_util::future::join3(tasks.0, tasks.1, executor).await;
    one.and(other)
}

#[cuscope::test]
fn a_cancelled_future_is_dropped_inside_its_scopes() -> Result<()> {
    let (outer, inner) = two_contexts()?;
    let seen = RefCell::new(Vec::new());
    let witness = || scopeguard::guard((), |()| seen.borrow_mut().push(foreign::current()));
    let nested = async {
        let (_outside, _guard, _inside) = (witness(), inner.enter()?, witness());
        std::future::pending::<Result<()>>().await
    };
    let mut future = Box::pin(nested.in_context(&outer).in_context(&inner));
    assert!(poll(future.as_mut()).is_pending());
    assert_current(None);
    drop(future);
    assert_current(None);
    assert_eq!(*seen.borrow(), [foreign::handle(&inner), foreign::handle(&outer)]);
    Ok(())
}

#[cuscope::test]
fn a_guard_that_leaves_its_future_disturbs_nothing() -> Result<()> {
    let (outer, inner) = two_contexts()?;
    let slot: Cell<Option<ContextGuard>> = Cell::new(None);
    let task = async {
        slot.set(Some(inner.enter()?));
        yield_once().await;
        assert_current(Some(&outer));
        inner.enter()
    };
    let mut future = pin!(task.in_context(&outer));
    assert!(poll(future.as_mut()).is_pending());
    let unrelated = inner.enter()?;
    drop(slot.take());
    assert_current(Some(&inner));
    let Poll::Ready(returned) = poll(future) else { panic!("not ready") };
    drop(returned?);
    assert_current(Some(&inner));
    drop(unrelated);
    assert_current(None);
    Ok(())
}

#[cuscope::test]
fn a_leaked_guard_follows_its_future_to_another_thread() -> Result<()> {
    let (outer, inner) = two_contexts()?;
    let task = async {
        std::mem::forget(inner.enter()?);
        yield_once().await;
        assert_current(Some(&inner));
        Result::Ok(())
    };
    let mut future = Box::pin(task.in_context(&outer));
    assert!(poll(future.as_mut()).is_pending());
    assert_current(None);
    std::thread::scope(|scope| {
        scope.spawn(|| pollster::block_on(future).map(|()| assert_current(None))).join().unwrap()
    })
}

#[cuscope::test]
fn a_panic_in_a_poll_or_a_lost_context_leaves_the_thread_as_found() -> Result<()> {
    let (gpu, other) = two_contexts()?;
    let panics = async {
        std::mem::forget(other.enter()?);
        Result::<()>::Ok(()).map(|()| panic!("on purpose"))
    };
    assert!(catch_unwind(AssertUnwindSafe(|| pollster::block_on(panics.in_context(&gpu)))).is_err());
    assert_current(None);
    foreign::reset_primary();
    assert!(matches!(pollster::block_on(async { Ok(()) }.in_context(&gpu)), Err(Error::ContextLost)));
    assert_current(None);
    Ok(())
}

#[cuscope::test]
fn done_wakes_on_a_thread_where_cuda_works() -> Result<()> {
    struct UsesCuda(Context, Mutex<mpsc::Sender<Result<usize>>>);
    impl Wake for UsesCuda {
        fn wake(self: Arc<Self>) {
            let _ = self.1.lock().unwrap().send(self.0.free_memory());
            std::panic::resume_unwind(Box::new("a waker's panic must not stop later wakes"));
        }
    }
    let gpu = Context::primary(0)?;
    let (stream, kernels, (sender, woken)) = (Stream::new_in(&gpu)?, Kernels::load(&gpu)?, mpsc::channel());
    let uses_cuda = Arc::new(UsesCuda(gpu, Mutex::new(sender)));
    for _ in 0..2 {
        let (gate, mut done) = (kernels.hold(&stream)?, stream.done());
        assert!(Pin::new(&mut done).poll(&mut task::Context::from_waker(&uses_cuda.clone().into())).is_pending());
        gate.open();
        woken.recv().unwrap()?;
        assert!(matches!(poll(Pin::new(&mut done)), Poll::Ready(Ok(()))));
    }
    eventually(|| Arc::strong_count(&uses_cuda) == 1);
    Ok(())
}

#[cuscope::test]
fn an_unfinished_future_lets_go_of_its_waker_when_dropped() -> Result<()> {
    struct Idle;
    impl Wake for Idle {
        fn wake(self: Arc<Self>) {
            unreachable!("the future is gone");
        }
    }
    let stream = Stream::new_in(&Context::primary(0)?)?;
    let (kernels, task) = (Kernels::load(stream.context())?, Arc::new(Idle));
    let (gate, mut done) = (kernels.hold(&stream)?, stream.done());
    assert!(Pin::new(&mut done).poll(&mut task::Context::from_waker(&task.clone().into())).is_pending());
    drop(done);
    assert_eq!(Arc::strong_count(&task), 1);
    gate.open();
    Ok(())
}

#[cuscope::test(allow_leaks)]
async fn done_yields_a_kernels_fault() -> Result<()> {
    let stream = Stream::new_in(&Context::primary(0)?)?;
    let kernels = Kernels::load(stream.context())?;
    let gate = kernels.hold(&stream)?;
    kernels.fault(&stream)?;
    let queued_before = stream.done();
    gate.open();
    refused(queued_before.await, &["ILLEGAL_ADDRESS"]);
    refused(stream.done().await, &["ILLEGAL_ADDRESS"]);
    kernels::take_the_faults_report();
    Ok(())
}

#[cuscope::test(stderr = silent)]
fn cancelling_a_task_in_mid_copy_does_not_stall_the_executor() -> Result<()> {
    let gpu = Context::primary(0)?;
    let (kernels, slow, quick) = (Kernels::load(&gpu)?, Stream::new_in(&gpu)?, Stream::new_in(&gpu)?);
    let (source, mut target) = (DeviceBuffer::from_slice_in(&[1], &quick)?, DeviceBuffer::zeroed_in(1, &quick)?);
    let (device, mut host) = (DeviceBuffer::<u32>::zeroed_in(LARGE, &slow)?, PinnedBuffer::zeroed_in(LARGE, &slow)?);
    let (gate, stream) = (kernels.hold(&slow)?, slow.clone());
    let copy = async move {
        device.copy_to_pinned(&mut host, &stream)?;
        stream.done().await?;
        host.as_slice().map(<[_]>::len)
    };
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(async {
        let task = tokio::spawn(copy.in_context(&gpu));
        tokio::task::yield_now().await;
        task.abort();
        assert!(task.await.unwrap_err().is_cancelled());
        // A release that had begun to wait inside the driver would hold up this launch.
        tokio::time::sleep(std::time::Duration::from_millis(30)).await;
        kernels.add(&quick, &source, &mut target, 1)?;
        quick.done().await
    })?;
    assert!(!slow.is_done()? && target.to_vec()? == [2]);
    gate.open();
    Ok(())
}

#[cuscope::test(allow_leaks)]
fn done_keeps_no_memory_after_a_fault() -> Result<()> {
    let stream = Stream::new_in(&Context::primary(0)?)?;
    Kernels::load(stream.context())?.fault(&stream)?;
    refused(stream.synchronize(), &["ILLEGAL_ADDRESS"]);
    kernels::take_the_faults_report();
    let await_done = || drop(refused(pollster::block_on(stream.done()), &["ILLEGAL_ADDRESS"]));
    await_done();
    assert_eq!(heap::measure(|| (0..100).for_each(|_| await_done())).1, 0);
    Ok(())
}

#[cuscope::test]
fn after_done_a_borrowed_stream_does_not_wait_for_its_owners_work() -> Result<()> {
    let gpu = Context::primary(0)?;
    let (kernels, owner) = (Kernels::load(&gpu)?, Stream::new_in(&gpu)?);
    // SAFETY: `owner` outlives it and its release.
    let borrowed = unsafe { Stream::borrow_raw(owner.as_raw(), &gpu) }?;
    pollster::block_on(borrowed.done())?;
    let _gate = kernels.hold(&owner)?;
    drop(borrowed);
    assert!(cuscope::finish_releases(std::time::Duration::from_secs(2)));
    Ok(())
}
