//! The future of a stream's queued work.
//!
//! The driver calls us back on a thread of its own, where no CUDA call is allowed. A waker is user
//! code, so the callback only passes the news to a thread of ours, which does the waking.

use super::Stream;
use crate::context::Stamp;
use crate::driver::{RawStream, process};
use crate::error::{Code, Error, Result};
use crate::util::{contain_panic, lock};
use std::ffi::c_void;
use std::fmt;
use std::pin::Pin;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex, OnceLock};
use std::task::{self, Poll, Waker};

#[derive(Default)]
struct Signal {
    status: Option<Code>,
    waker: Option<Waker>,
}

type News = (Arc<Mutex<Signal>>, Code);

static TO_WAKING_THREAD: OnceLock<Sender<News>> = OnceLock::new();

fn start_waking_thread() -> Result<()> {
    if TO_WAKING_THREAD.get().is_some() {
        return Ok(());
    }
    let (sender, receiver) = channel::<News>();
    let wake_all = move || {
        for (signal, status) in receiver {
            contain_panic(move || {
                let waker = std::mem::replace(&mut *lock(&signal), Signal { status: Some(status), waker: None }).waker;
                waker.into_iter().for_each(Waker::wake);
            });
        }
    };
    let thread = std::thread::Builder::new().name("cuscope-wake".to_owned());
    thread.spawn(wake_all).map_err(|error| Error::Thread { reason: error.to_string() })?;
    // If another thread was faster, this sender is dropped and its thread ends.
    TO_WAKING_THREAD.get_or_init(|| sender);
    Ok(())
}

unsafe extern "C" fn callback(_: RawStream, status: Code, signal: *mut c_void) {
    // SAFETY: `subscribe` made the pointer with `Arc::into_raw`, and the driver calls us once.
    let signal = unsafe { Arc::from_raw(signal.cast::<Mutex<Signal>>()) };
    if let Some(sender) = TO_WAKING_THREAD.get() {
        let _ = sender.send((signal, status));
    }
}

/// Queues the callback. Returns its signal, and the stamp of the work that comes before it.
fn subscribe(stream: &Stream) -> Result<(Arc<Mutex<Signal>>, Stamp)> {
    stream.context().run(|driver| {
        stream.refuse_capture(driver)?;
        start_waking_thread()?;
        let signal = Arc::<Mutex<Signal>>::default();
        stream.timeline().stamp();
        let covers = stream.timeline().clock.tick();
        // If the call fails, this reference leaks: `cuda.h` does not say that no callback follows.
        let data = Arc::into_raw(signal.clone()).cast_mut().cast();
        // Not `cuLaunchHostFunc`, whose function is never called after a fault.
        // SAFETY: the stream is live, and `callback` takes such a pointer.
        unsafe { driver.add_callback(stream.raw(), callback, data, 0) }?;
        Ok((signal, covers))
    })
}

/// The future of [`Stream::done`].
#[must_use = "this only watches the work; await it, or call `synchronize`"]
pub struct Done {
    stream: Stream,
    subscription: Result<(Arc<Mutex<Signal>>, Stamp)>,
}

impl Done {
    pub(super) fn new(stream: &Stream) -> Self {
        Self { stream: stream.clone(), subscription: subscribe(stream) }
    }
}

impl Future for Done {
    type Output = Result<()>;

    fn poll(self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<Result<()>> {
        process::refuse_fork()?;
        let (signal, covers) = self.subscription.as_ref().map_err(Error::clone)?;
        // Wakers are cloned and dropped outside the lock, since both run user code.
        let mut waker = Some(task.waker().clone());
        let status = {
            let mut signal = lock(signal);
            if signal.status.is_none() {
                std::mem::swap(&mut signal.waker, &mut waker);
            }
            signal.status
        };
        match status {
            None => Poll::Pending,
            Some(Code::SUCCESS) => {
                self.stream.timeline().note_done(*covers);
                Poll::Ready(Ok(()))
            }
            Some(code) => Poll::Ready(Err(Error::from_driver("the stream's work", code))),
        }
    }
}

impl Drop for Done {
    /// The signal lives until the work ends, and must not keep a cancelled task alive that long.
    fn drop(&mut self) {
        if let (Ok((signal, _)), false) = (&self.subscription, process::is_forked()) {
            let waker = lock(signal).waker.take();
            drop(waker); // after the lock: it is user code
        }
    }
}

impl fmt::Debug for Done {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Done").field("stream", &self.stream).finish_non_exhaustive()
    }
}
