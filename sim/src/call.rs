//! What every call goes through, and the checks that many of them share.

use crate::code::{Answer, Code, require};
use crate::control::CallRecord;
use crate::ffi::*;
use crate::process::{self, ThreadId};
use crate::report::Made;
use crate::state::{self, Life, PROGRESS, State, Thread};
use std::cell::Cell;
use std::fmt::Display;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{MutexGuard, PoisonError};

pub(crate) static TRACE: AtomicBool = AtomicBool::new(false);
pub(crate) static COUNT: AtomicU64 = AtomicU64::new(0);

thread_local! {
    pub(crate) static IN_CALL: Cell<bool> = const { Cell::new(false) };
    pub(crate) static IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

/// An error waiting for its call.
pub(crate) struct Injection {
    /// The function that it waits for, or any.
    pub name: Option<String>,
    /// How many matching calls pass first.
    pub skip: usize,
    pub code: Code,
}

/// A function's name without its version: `cuMemAlloc` for `cuMemAlloc_v2`.
pub(crate) fn unversioned(symbol: &str) -> &str {
    symbol.split_once("_v").map_or(symbol, |(name, _)| name)
}

pub(crate) fn dispatch(symbol: &'static str, body: impl FnOnce(&mut Call) -> Answer) -> i32 {
    COUNT.fetch_add(1, SeqCst);
    IN_CALL.set(true);
    let name = unversioned(symbol);
    let answer = process::ended().map_or_else(|| Call::serve(name, body), Err);
    let code = answer.map_or_else(|code| code.0, |()| 0);
    if TRACE.load(SeqCst) {
        process::print(&format!("{symbol} -> {code}"));
    }
    IN_CALL.set(false);
    code
}

/// A call in progress. It holds the lock, except while it waits.
pub(crate) struct Call {
    name: &'static str,
    pub thread: ThreadId,
    state: Option<MutexGuard<'static, State>>,
}

impl Deref for Call {
    type Target = State;
    fn deref(&self) -> &State {
        self.state.as_ref().expect("only `wait_until` takes the lock out")
    }
}

impl DerefMut for Call {
    fn deref_mut(&mut self) -> &mut State {
        self.state.as_mut().expect("only `wait_until` takes the lock out")
    }
}

impl Call {
    fn serve(name: &'static str, body: impl FnOnce(&mut Self) -> Answer) -> Answer {
        let mut call = Self { name, thread: ThreadId::current(), state: Some(state::lock()) };
        let answer = call.admit().and_then(|()| body(&mut call));
        if let Some(calls) = &mut call.calls {
            calls.push(CallRecord { name, result: answer.map_or_else(|code| code.0, |()| 0) });
        }
        answer
    }

    fn admit(&mut self) -> Answer {
        let name = self.name;
        let mut injected = None;
        self.injections.retain_mut(|injection| {
            if injected.is_some() || injection.name.as_deref().is_some_and(|wanted| wanted != name) {
                return true;
            }
            match injection.skip.checked_sub(1) {
                Some(skip) => injection.skip = skip,
                None => injected = Some(injection.code),
            }
            injected.is_none()
        });
        injected.map_or(Ok(()), Err)?;
        if name.starts_with("cuGet") || name == "cuDriverGetVersion" {
            return Ok(());
        }
        if IN_CALLBACK.get() {
            // Asking what is current is the only way for a destructor to learn where it runs.
            if name != "cuCtxGetCurrent" {
                self.violation("called in a host callback");
            }
            return Err(Code::NOT_PERMITTED);
        }
        require(name == "cuInit" || !self.devices.is_empty(), Code::NOT_INITIALIZED)
    }

    pub fn wait_until(&mut self, done: impl Fn(&State) -> bool) {
        self.state = self
            .state
            .take()
            .map(|state| PROGRESS.wait_while(state, |state| !done(state)).unwrap_or_else(PoisonError::into_inner));
    }

    pub fn violation(&mut self, what: impl Display) {
        let current = match self.top().map(|top| self.contexts.get(&top)) {
            None => "no context".to_owned(),
            Some(None) => "a dead context".to_owned(),
            Some(Some(context)) => context.life.to_string(),
        };
        let text = format!("{} with {current} current: {what}", self.name);
        self.reports.add(text);
    }

    /// Reports a use of the call that is not simulated.
    pub fn unsupported(&mut self, what: impl Display) -> Code {
        self.violation(format_args!("{what} is not implemented by the simulator"));
        Code::NOT_SUPPORTED
    }

    /// Reports a handle that names nothing, unless it is null, which the driver checks for.
    pub fn stale(&mut self, kind: &str, handle: usize) -> Code {
        if handle != 0 {
            self.violation(format_args!("the {kind} {handle:#x} was destroyed, or its context was"));
        }
        Code::INVALID_HANDLE
    }

    pub fn this_thread(&mut self) -> &mut Thread {
        let thread = self.thread;
        self.threads.entry(thread).or_insert_with(|| {
            #[cfg(unix)]
            process::thread_exit::watch_this_thread();
            Thread::default()
        })
    }

    pub fn top(&self) -> Option<ContextHandle> {
        self.threads.get(&self.thread)?.stack.last().copied()
    }

    /// The current context, which must be alive.
    pub fn current(&self) -> Answer<Life> {
        let top = self.top().ok_or(Code::INVALID_CONTEXT)?;
        self.contexts.get(&top).map(|context| context.life).ok_or(Code::CONTEXT_IS_DESTROYED)
    }

    /// The current context, which must be able to work.
    pub fn working(&self) -> Answer<Life> {
        let life = self.current()?;
        self.healthy(life).map(|()| life)
    }

    pub fn healthy(&self, life: Life) -> Answer {
        self.devices[life.device].fault.map_or(Ok(()), Err)
    }

    pub fn device(&self, device: i32) -> Answer<usize> {
        usize::try_from(device).ok().filter(|&n| n < self.devices.len()).ok_or(Code::INVALID_DEVICE)
    }

    /// Reports the use of a resource whose owner is not current. The real driver mostly forgives it.
    pub fn expect_owner(&mut self, resource: impl Display, made: &Made) -> Answer {
        if self.current() != Ok(made.owner) && self.is_alive(made.owner) {
            self.violation(format_args!("wrong context for {}", made.describe(resource)));
        }
        self.healthy(made.owner)
    }

    /// Resolves a stream argument to a stream of the table, and gives its owner.
    pub fn find_stream(&mut self, handle: StreamHandle) -> Answer<(StreamHandle, Made)> {
        let handle = match handle.0 {
            0 | 1 => self.contexts[&self.current()?.handle].null_stream,
            2 => return Err(self.unsupported("the per-thread default stream")),
            _ => handle,
        };
        match self.streams.get(&handle) {
            Some(stream) => Ok((handle, stream.made.clone())),
            None => Err(self.stale("stream", handle.0)),
        }
    }

    /// Like [`Self::find_stream`], for a call that uses the stream.
    pub fn stream(&mut self, handle: StreamHandle) -> Answer<(StreamHandle, Life)> {
        let (handle, made) = self.find_stream(handle)?;
        self.expect_owner("a stream", &made)?;
        Ok((handle, made.owner))
    }
}
