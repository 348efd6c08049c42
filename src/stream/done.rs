//! The future of a stream's queued work.
//!
//! The driver calls us back on a thread of its own, where no CUDA call is allowed. A waker is user
//! code, so the callback only passes the news to a thread of ours, which does the waking.

use super::{Operation, Stream};
use crate::driver::RawStream;
use crate::error::{Code, Error, Result};
use crate::order::Stamp;
use crate::sync::Lock;
use crate::util::contain_panic;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::fmt;
use std::pin::Pin;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Sender, channel};
use std::task::{self, Poll, Waker};

/// Names a future to the driver's callback, which may come after the future is gone, or never.
type Key = usize;

enum Signal {
    Waiting(Option<Waker>),
    Ended(Code),
}

/// The state of each `Done` that has queued its callback.
static SIGNALS: Lock<BTreeMap<Key, Signal>> = Lock::new(BTreeMap::new());

static TO_WAKING_THREAD: OnceLock<Sender<(Key, Code)>> = OnceLock::new();

fn start_waking_thread() -> Result<()> {
    if TO_WAKING_THREAD.get().is_some() {
        return Ok(());
    }
    let (sender, receiver) = channel::<(Key, Code)>();
    let wake_all = move || {
        for (key, status) in receiver {
            let Ok(mut signals) = SIGNALS.lock() else { return };
            let before = signals.get_mut(&key).map(|signal| std::mem::replace(signal, Signal::Ended(status)));
            drop(signals);
            if let Some(Signal::Waiting(Some(waker))) = before {
                contain_panic(|| waker.wake());
            }
        }
    };
    let thread = std::thread::Builder::new().name("cuscope-wake".to_owned());
    thread.spawn(wake_all).map_err(|error| Error::Thread { reason: error.to_string() })?;
    // If another thread was faster, this sender is dropped and its thread ends.
    TO_WAKING_THREAD.get_or_init(|| sender);
    Ok(())
}

extern "C" fn callback(_: RawStream, status: Code, key: *mut c_void) {
    if let Some(sender) = TO_WAKING_THREAD.get() {
        let _ = sender.send((key.addr(), status));
    }
}

/// An entry in `SIGNALS`, which is removed when this is dropped.
struct Subscription {
    key: Key,
    /// The stamp of the work that comes before the callback.
    covers: Stamp,
}

impl Subscription {
    fn new(stream: &Stream) -> Result<Self> {
        static NEXT_KEY: AtomicUsize = AtomicUsize::new(0);
        stream.submit(Operation::HostCallback, &[], |stream| {
            start_waking_thread()?;
            let subscription = Self { key: NEXT_KEY.fetch_add(1, Relaxed), covers: stream.progress().tick() };
            SIGNALS.lock()?.insert(subscription.key, Signal::Waiting(None));
            let key = std::ptr::without_provenance_mut(subscription.key);
            // Not `cuLaunchHostFunc`, whose function is never called after a fault.
            // SAFETY: the stream is live, and `callback` does not read through its pointer.
            unsafe { stream.current().add_callback(stream.raw(), callback, key, 0) }?;
            Ok(subscription)
        })
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let signal = SIGNALS.lock().map(|mut signals| signals.remove(&self.key));
        drop(signal); // after the lock: a waker's drop is user code
    }
}

/// The future of [`Stream::done`].
#[must_use = "this only watches the work; await it, or call `synchronize`"]
pub struct Done {
    stream: Stream,
    subscription: Result<Subscription>,
}

impl Done {
    pub(super) fn new(stream: &Stream) -> Self {
        Self { stream: stream.clone(), subscription: Subscription::new(stream) }
    }
}

impl Future for Done {
    type Output = Result<()>;

    fn poll(self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<Result<()>> {
        let subscription = self.subscription.as_ref().map_err(Error::clone)?;
        // Wakers are cloned and dropped outside the lock, since both run user code.
        let mut waker = Some(task.waker().clone());
        let status = match SIGNALS.lock()?.entry(subscription.key).or_insert(Signal::Waiting(None)) {
            Signal::Ended(status) => Some(*status),
            Signal::Waiting(stored) => {
                std::mem::swap(stored, &mut waker);
                None
            }
        };
        match status {
            None => Poll::Pending,
            Some(Code::SUCCESS) => {
                self.stream.open().progress().note_done(subscription.covers);
                Poll::Ready(self.stream.open().progress().report_spoiled_work())
            }
            Some(code) => Poll::Ready(Err(Error::from_driver("the stream's work", code))),
        }
    }
}

impl fmt::Debug for Done {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Done").field("stream", &self.stream).finish_non_exhaustive()
    }
}
