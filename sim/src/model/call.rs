//! What every call goes through, and the checks that many of them share.

use super::execute::is_in_callback;
use super::handle::{ContextHandle, ContextInstance, GreenHandle, KnownStream, StreamHandle};
use super::injection::CallRecord;
use super::nccl::{NcclAnswer, Status};
use super::objects::{Key, Stream, StreamKind};
use super::scope::OutOfScope;
use super::state::{Model, PROGRESS, Thread, lock};
use crate::check::{VectorClock, ViolationKind};
use crate::code::{Answer, Code, require};
use crate::process::{self, ThreadExitHook, ThreadId};
use std::cell::Cell;
use std::fmt::Display;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{MutexGuard, PoisonError};
use std::time::Duration;

static IS_TRACING: AtomicBool = AtomicBool::new(false);
static CALL_COUNT: AtomicU64 = AtomicU64::new(0);

thread_local!(static IN_CALL: Cell<bool> = const { Cell::new(false) });

pub(crate) fn set_tracing(is_tracing: bool) {
    IS_TRACING.store(is_tracing, SeqCst);
}

pub(crate) fn call_count() -> u64 {
    CALL_COUNT.load(SeqCst)
}

pub(crate) fn in_driver_call() -> bool {
    IN_CALL.get()
}

/// Changes the model outside any call, unless the driver is not running. It counts as being in the driver.
pub(crate) fn beside_calls(change: impl FnOnce(&mut Model)) {
    if process::is_running() {
        IN_CALL.set(true);
        change(&mut lock());
        IN_CALL.set(false);
    }
}

/// One of the symbols through which a function can be called.
#[derive(Clone, Copy)]
pub(crate) struct Form {
    /// The name that `cuGetProcAddress` takes, such as `cuMemAlloc`.
    pub function: &'static str,
    /// The name that the library exports, such as `cuMemAlloc_v2`.
    pub symbol: &'static str,
    /// In this form, the null stream means the thread's own default stream.
    pub is_per_thread: bool,
}

/// Serves one call, and returns its `CUresult`.
pub(crate) fn dispatch(form: Form, body: impl FnOnce(&mut Call) -> Answer) -> i32 {
    serve(form, |call| call.admit().and_then(|()| body(call)))
}

/// Serves one call of NCCL, and returns its `ncclResult_t`. An injected error is taken as one of those.
pub(crate) fn dispatch_nccl(symbol: &'static str, body: impl FnOnce(&mut Call) -> NcclAnswer) -> i32 {
    if process::ended().is_some() {
        return Status::CUDA_ERROR.0;
    }
    serve(Form { function: symbol, symbol, is_per_thread: false }, |call| {
        call.injections.apply(symbol)?;
        if is_in_callback() {
            call.violation(ViolationKind::InHostCallback, "called in a host callback");
            return Err(Code(Status::CUDA_ERROR.0));
        }
        body(call).map_err(|status| Code(status.0))
    })
}

/// Answers a call of a function that is not simulated.
pub(crate) fn refuse(form: Form) -> i32 {
    serve(form, |call| match OutOfScope::of_function(form.function) {
        Some(topic) => Err(call.explain_scope("is not implemented", topic)),
        None => Err(call.not_simulated(form.symbol)),
    })
}

fn serve(form: Form, body: impl FnOnce(&mut Call) -> Answer) -> i32 {
    CALL_COUNT.fetch_add(1, SeqCst);
    IN_CALL.set(true);
    let result = match process::ended() {
        Some(code) => code.0,
        None => Call::run(form, body),
    };
    if IS_TRACING.load(SeqCst) {
        process::print(&format!("{} -> {result}", form.symbol));
    }
    IN_CALL.set(false);
    result
}

/// A call in progress. It holds the model's lock, except while it waits.
pub(crate) struct Call {
    form: Form,
    pub(super) thread: ThreadId,
    model: Option<MutexGuard<'static, Model>>,
}

impl Deref for Call {
    type Target = Model;
    fn deref(&self) -> &Model {
        self.model.as_ref().expect("the lock is out only within a method that puts it back")
    }
}

impl DerefMut for Call {
    fn deref_mut(&mut self) -> &mut Model {
        self.model.as_mut().expect("the lock is out only within a method that puts it back")
    }
}

/// What NVIDIA documents of using an object while its context is not current.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Elsewhere {
    /// It is allowed, as it is for streams, events and copies. It still breaks cuscope's rules.
    Legal,
    /// It is forbidden or not promised, though the real driver mostly forgives it.
    Illegal,
}

impl Call {
    fn run(form: Form, body: impl FnOnce(&mut Self) -> Answer) -> i32 {
        let mut call = Self { form, thread: ThreadId::current(), model: Some(lock()) };
        let result = body(&mut call).map_or_else(|code| code.0, |()| 0);
        if let Some(calls) = &mut call.recording {
            calls.push(CallRecord { name: form.function, result });
        }
        result
    }

    /// The function's name, without a version.
    pub fn name(&self) -> &'static str {
        self.form.function
    }

    /// Whether, in this call, the null stream means the thread's own default stream.
    pub fn is_per_thread(&self) -> bool {
        self.form.is_per_thread
    }

    /// Fails if an error was injected, or the driver cannot be called yet, or cannot be called here.
    fn admit(&mut self) -> Answer {
        let function = self.form.function;
        self.injections.apply(function)?;
        if function.starts_with("cuGet") || function == "cuDriverGetVersion" {
            return Ok(());
        }
        if is_in_callback() {
            // Asking what is current is the only way for a destructor to learn where it runs.
            if function != "cuCtxGetCurrent" {
                self.violation(ViolationKind::InHostCallback, "called in a host callback");
            }
            return Err(Code::NOT_PERMITTED);
        }
        require(function == "cuInit" || !self.devices.is_empty(), Code::NOT_INITIALIZED)
    }

    /// Blocks without the lock, so any handle that was checked before may be stale afterwards.
    pub(super) fn wait_until(&mut self, done: impl Fn(&Model) -> bool) {
        let wait = |model| PROGRESS.wait_while(model, |model| !done(model)).unwrap_or_else(PoisonError::into_inner);
        self.model = self.model.take().map(wait);
    }

    /// Lets go of the lock until some work finishes, or for at most so long.
    pub(super) fn wait_for_progress(&mut self, longest: Duration) {
        let wait = |model| PROGRESS.wait_timeout(model, longest).unwrap_or_else(PoisonError::into_inner).0;
        self.model = self.model.take().map(wait);
    }

    /// Runs the program's own code, which may call the driver. As after a wait, any handle may be stale afterwards.
    pub fn without_lock<T>(&mut self, work: impl FnOnce() -> T) -> T {
        self.model = None;
        let value = work();
        self.model = Some(lock());
        value
    }

    /// Blocks until a moment has passed, as a synchronize does. All later calls are ordered after it.
    pub(super) fn wait_for(&mut self, moment: &VectorClock) {
        self.wait_until(|model| model.queues.has_finished(moment));
        self.queues.mark_seen(moment);
    }

    /// Like `wait_for`, and then fails if a kernel has. Unlike a fault, work that was given up fails only one wait.
    pub(super) fn synchronize(&mut self, moment: &VectorClock, context: ContextInstance) -> Answer {
        self.wait_for(moment);
        self.trim_pools();
        self.check_no_fault()?;
        self.take_refusals(context.device)
    }

    /// Fails unless a moment has passed, as a query does. If it has, all later calls are ordered after it.
    pub(super) fn query(&mut self, moment: &VectorClock) -> Answer {
        require(self.queues.has_finished(moment), Code::NOT_READY)?;
        self.queues.mark_seen(moment);
        Ok(())
    }

    /// Blocks as those calls do that wait for a whole context without promising to. It orders nothing.
    pub(super) fn stall(&mut self, context: ContextInstance) {
        let moment = self.queues.end_of_all(|owner| owner == context);
        self.wait_until(|model| model.queues.has_finished(&moment));
    }

    pub(super) fn violation(&mut self, kind: ViolationKind, what: impl Display) {
        let text = self.report_of(what);
        self.reports.add(kind, text);
    }

    /// Puts the call and the current context before what a report says.
    fn report_of(&self, what: impl Display) -> String {
        let current = match self.current_context() {
            Ok(context) => context.to_string(),
            Err(Code::CONTEXT_IS_DESTROYED) => "a dead context".to_owned(),
            Err(_) => "no context".to_owned(),
        };
        format!("{} with {current} current: {what}", self.form.function)
    }

    /// Reports a use of the call that is not simulated.
    pub fn not_simulated(&mut self, what: impl Display) -> Code {
        self.violation(ViolationKind::NotSimulated, format_args!("{what} is not implemented by the simulator"));
        Code::NOT_SUPPORTED
    }

    /// Reports a need for what the simulator will never have. Only the first need of each kind is reported.
    pub fn out_of_scope(&mut self, topic: OutOfScope) -> Code {
        self.explain_scope("fails", topic)
    }

    fn explain_scope(&mut self, verdict: &str, topic: OutOfScope) -> Code {
        let text = format!("{} {verdict}: {}", self.form.symbol, topic.explanation());
        self.reports.add_once(ViolationKind::NotSimulated, topic.explanation().to_owned(), text);
        Code::NOT_SUPPORTED
    }

    pub(super) fn this_thread(&mut self) -> &mut Thread {
        extern "C" fn forget_thread(_: *mut std::ffi::c_void) {
            if process::ended().is_none() {
                lock().forget_thread(ThreadId::current());
            }
        }
        static AT_THREAD_EXIT: ThreadExitHook = ThreadExitHook::new(forget_thread);
        let thread = self.thread;
        self.threads.entry(thread).or_insert_with(|| {
            AT_THREAD_EXIT.watch_this_thread();
            Thread::default()
        })
    }

    /// The top of this thread's stack, dead or alive.
    pub fn top_of_stack(&self) -> Option<ContextHandle> {
        self.threads.get(&self.thread)?.stack.last().copied()
    }

    /// The current context, which must be alive.
    pub fn current_context(&self) -> Answer<ContextInstance> {
        let top = self.top_of_stack().ok_or(Code::INVALID_CONTEXT)?;
        self.instance_of(top).ok_or(Code::CONTEXT_IS_DESTROYED)
    }

    /// The green context that is current. `current_context` then gives the primary one.
    pub fn current_green(&self) -> Option<GreenHandle> {
        self.as_green(self.top_of_stack()?)
    }

    /// Resolves a context argument. Passing a destroyed context is undefined; a reset one is not.
    pub fn context(&mut self, handle: ContextHandle) -> Answer<ContextInstance> {
        require(handle != ContextHandle::NULL, Code::INVALID_CONTEXT)?;
        let instance = self.instance_of(handle);
        if instance.is_none() && !self.is_primary(handle) {
            self.violation(ViolationKind::StaleHandle, format_args!("the context {:#x} was destroyed", handle.0));
        }
        instance.ok_or(Code::CONTEXT_IS_DESTROYED)
    }

    /// Checks a context argument in which null means the current one, and gives the handle that it stands for.
    pub fn context_or_current(&mut self, handle: ContextHandle) -> Answer<(ContextHandle, ContextInstance)> {
        if handle == ContextHandle::NULL {
            Ok((self.top_of_stack().ok_or(Code::INVALID_CONTEXT)?, self.current_context()?))
        } else {
            Ok((handle, self.context(handle)?))
        }
    }

    pub(super) fn is_primary(&self, handle: ContextHandle) -> bool {
        self.devices.iter().any(|device| device.primary == handle)
    }

    /// The current context, which must be alive. No kernel may have faulted.
    pub fn working_context(&self) -> Answer<ContextInstance> {
        let context = self.current_context()?;
        self.check_no_fault().map(|()| context)
    }

    pub fn check_no_fault(&self) -> Answer {
        self.fault.map_or(Ok(()), Err)
    }

    /// Checks a `CUdevice`, and gives its index.
    pub fn device(&self, device: i32) -> Answer<usize> {
        usize::try_from(device).ok().filter(|&index| index < self.devices.len()).ok_or(Code::INVALID_DEVICE)
    }

    /// Checks that a handle names an object. A stale one is reported, but null is not: the driver checks for that.
    pub(super) fn check_exists<K: Key>(&mut self, key: K) -> Answer {
        let exists = self.objects.get(key).is_some();
        if !exists && key.number() != 0 {
            let what = format!("the {} {:#x} was destroyed, or its context was", K::NOUN, key.number());
            self.violation(ViolationKind::StaleHandle, what);
        }
        require(exists, Code::INVALID_HANDLE)
    }

    /// Checks a handle that the call uses. It is reported unless its owner is current.
    pub(super) fn check_use(&mut self, key: impl Key, elsewhere: Elsewhere) -> Answer {
        self.check_exists(key)?;
        let Some(owner) = self.objects.owner(key) else { return Ok(()) };
        if self.current_context() != Ok(owner) && self.is_alive(owner) {
            let text = self.report_of(format_args!("wrong context for {}", self.objects.describe(key)));
            match elsewhere {
                Elsewhere::Legal => self.reports.add_legal(ViolationKind::WrongContext, text),
                Elsewhere::Illegal => self.reports.add(ViolationKind::WrongContext, text),
            }
        }
        self.check_no_fault()
    }

    pub(super) fn current_null_stream(&self) -> Answer<StreamHandle> {
        match self.current_green() {
            Some(green) => Ok(self.objects[green].null_stream),
            None => Ok(self.objects[self.current_context()?.handle].null_stream),
        }
    }

    /// This thread's default stream in the current context. Its first use makes it.
    fn per_thread_stream(&mut self) -> Answer<StreamHandle> {
        require(self.current_green().is_none(), Code::INVALID_HANDLE)?;
        let null_stream = self.current_null_stream()?;
        if let Some(&known) = self.this_thread().default_streams.get(&null_stream) {
            return Ok(known);
        }
        let stream = Stream::new(self.objects[null_stream].owner, StreamKind::PerThread);
        let handle = self.add_stream(stream, Some(null_stream));
        let mut streams = std::mem::take(&mut self.this_thread().default_streams);
        streams.retain(|_, &mut stream| self.objects.get(stream).is_some());
        streams.insert(null_stream, handle);
        self.this_thread().default_streams = streams;
        Ok(handle)
    }

    /// Resolves a stream argument, for a call that only asks about the stream.
    pub fn find_stream(&mut self, handle: StreamHandle) -> Answer<KnownStream> {
        let handle = match handle {
            StreamHandle::NULL if self.is_per_thread() => self.per_thread_stream()?,
            StreamHandle::NULL | StreamHandle::LEGACY => self.current_null_stream()?,
            StreamHandle::PER_THREAD => self.per_thread_stream()?,
            _ => handle,
        };
        self.check_exists(handle)?;
        let Stream { owner, green, .. } = self.objects[handle];
        if green.is_some_and(|green| self.objects.get(green).is_none()) {
            let what = format!("a destroyed green context had {}", self.objects.describe(handle));
            self.violation(ViolationKind::StaleHandle, what);
            return Err(Code::CONTEXT_IS_DESTROYED);
        }
        Ok(KnownStream { handle, owner, green })
    }

    /// Resolves a stream argument, for a call that uses the stream.
    pub fn stream(&mut self, handle: StreamHandle) -> Answer<KnownStream> {
        let stream = self.find_stream(handle)?;
        self.check_use(stream.handle, Elsewhere::Legal).map(|()| stream)
    }
}
