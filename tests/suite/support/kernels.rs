//! The kernels of `fixtures/kernels.ptx`.

use super::cu::{get, must};
use cuscope::{Context, DeviceBuffer, Function, LaunchConfig, Module, Result, Stream, args, sim};
use std::collections::HashSet;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};

pub const PTX: &str = include_str!("../../fixtures/kernels.ptx");
pub const FEATURES: &str = include_str!("../../fixtures/features.ptx");
/// How long `hold` waits at most, as the PTX spells it.
const GATE_NANOSECONDS: &str = "60000000000";
pub const ONE_THREAD: LaunchConfig = LaunchConfig::new([1; 3], [1; 3]);

/// A closure stands in for `hold`, which would otherwise keep a core busy.
pub fn register() {
    sim::register_kernel("hold", |k| {
        // SAFETY: the argument is the address of a `Gate`'s flag, which is never freed.
        let (flag, start) = (unsafe { &*(k.arg::<u64>(0) as *const AtomicU32) }, Instant::now());
        while flag.load(SeqCst) == 0 && start.elapsed() < Duration::from_secs(60) {
            std::thread::sleep(Duration::from_micros(200));
        }
        Ok(())
    });
}

/// A kernel that is as slow as the test needs: it runs until it is opened or dropped.
pub struct Gate(&'static AtomicU32);

impl Gate {
    /// A flag that the device can see. The context must be current.
    pub fn new() -> Self {
        static ON_THE_SIMULATOR: [AtomicU32; 64] = [const { AtomicU32::new(0) }; 64];
        static NEXT: AtomicU32 = AtomicU32::new(0);
        if sim::is_active() {
            return Self(&ON_THE_SIMULATOR[NEXT.fetch_add(1, SeqCst) as usize]);
        }
        const PORTABLE_AND_MAPPED: u32 = 3;
        let start: *mut u8 = get!(|out| cuMemHostAlloc(out, 4, PORTABLE_AND_MAPPED));
        // SAFETY: it is page-aligned, and lives as long as the context, which tests keep for longer.
        let flag = unsafe { AtomicU32::from_ptr(start.cast()) };
        flag.store(0, SeqCst);
        Self(flag)
    }

    pub fn address(&self) -> u64 {
        self.0.as_ptr() as u64
    }

    pub fn open(self) {}

    /// Runs `work`, which has to wait for the gate, and opens the gate meanwhile.
    pub fn open_during<T>(self, work: impl FnOnce() -> T) -> T {
        std::thread::scope(|scope| {
            scope.spawn(move || {
                std::thread::sleep(Duration::from_millis(100));
                self.open();
            });
            work()
        })
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.0.store(1, SeqCst);
    }
}

#[derive(Clone)]
pub struct Kernels {
    pub poke: Function,
    pub add: Function,
    pub wide: Function,
    hold: Function,
}

impl Kernels {
    pub fn load(context: &Context) -> Result<Self> {
        // compute-sanitizer makes some calls wait for the running kernel, so a gate must give up soon there.
        let patience = if std::env::var_os("SHORT_GATES").is_some() { "2000000000" } else { GATE_NANOSECONDS };
        Self::from_module(&Module::load_in(PTX.replace(GATE_NANOSECONDS, patience), context)?)
    }

    pub fn from_module(module: &Module) -> Result<Self> {
        register();
        let function = |name| module.function(name);
        Ok(Self { poke: function("poke")?, add: function("add")?, wide: function("wide")?, hold: function("hold")? })
    }

    /// Keeps the stream busy until the gate is opened.
    pub fn hold(&self, stream: &Stream) -> Result<Gate> {
        let gate = stream.context().scope(|| Result::Ok(Gate::new()))?;
        // SAFETY: the kernel only reads the flag.
        unsafe { self.hold.launch(stream, ONE_THREAD, args![gate.address()]) }?;
        Ok(gate)
    }

    pub fn hold_kernel(&self) -> super::cu::Handle {
        self.hold.as_raw() as _
    }

    /// Like [`Self::hold`], as another library does it: on a stream that cuscope knows nothing of.
    pub fn hold_unseen(&self) -> Result<Gate> {
        let _scope = self.hold.context().enter()?;
        let stream = super::foreign::stream();
        let gate = super::foreign::hold(self.hold_kernel(), stream);
        must!(cuStreamDestroy_v2(stream));
        Ok(gate)
    }

    /// Queues `target = source + amount`.
    pub fn add(
        &self,
        stream: &Stream,
        source: &DeviceBuffer<u32>,
        target: &mut DeviceBuffer<u32>,
        amount: u32,
    ) -> Result<()> {
        let count = source.len().min(target.len()) as u32;
        // SAFETY: the kernel reads `count` elements of the first buffer, and writes as many of the second.
        unsafe { self.add.launch(stream, LaunchConfig::for_elements(count), args![source, target, count, amount]) }
    }

    /// Queues a kernel that faults. Once it has, call [`take_the_faults_report`].
    pub fn fault(&self, stream: &Stream) -> Result<()> {
        // SAFETY: no memory is at that address, so the write harms only the device's state.
        unsafe { self.poke.launch(stream, ONE_THREAD, args![8u64, 1u32]) }
    }
}

/// Expects the violation that the simulator gives for [`Kernels::fault`].
#[track_caller]
pub fn take_the_faults_report() {
    if sim::is_active() {
        super::assert_reported(
            sim::ViolationKind::InvalidAccess,
            &["kernel `poke`", "0x8, which is near no allocation"],
        );
    }
}

/// A kernel of `fixtures/features.ptx`.
pub fn feature(name: &str, context: &Context) -> Result<Function> {
    Module::load_in(FEATURES, context)?.function(name)
}

/// Queues the kernel `mark` with enough blocks to reach every multiprocessor that the stream has.
pub fn mark(kernel: &Function, stream: &Stream) -> Result<DeviceBuffer<u32>> {
    let mut marks = DeviceBuffer::zeroed_in(1024, stream)?;
    // SAFETY: no device has so many multiprocessors.
    unsafe { kernel.launch(stream, LaunchConfig::new([2048, 1, 1], [32, 1, 1]), args![&mut marks]) }?;
    Ok(marks)
}

/// The multiprocessors that `mark` ran on.
pub fn marked(marks: &DeviceBuffer<u32>) -> Result<HashSet<usize>> {
    Ok(marks.to_vec()?.into_iter().enumerate().filter_map(|(number, mark)| (mark == 1).then_some(number)).collect())
}
