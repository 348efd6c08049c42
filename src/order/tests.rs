//! The ordering protocol, under many interleavings of its threads.
//!
//! `shuttle` switches threads at each atomic and lock. The driver is the simulator, which reports any
//! two accesses that the calls which we made leave unordered.

use super::{Access, ContextStreams, Marking, OpenStream, Usage, queue_in_order};
use crate::driver::{ContextRef, Current, DevicePtr, Driver, Source};
use crate::error::{Code, ContextId};
use crate::release::Progress;
use shuttle::scheduler::{PctScheduler, RandomScheduler};
use shuttle::thread;
use std::ops::Range;
use std::panic::Location;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

const SCHEDULES: usize = 1000;
const WHOLE: Range<usize> = 0..2;

struct Gpu {
    driver: Driver,
    context: ContextRef,
}

static GPU: LazyLock<Gpu> = LazyLock::new(|| {
    let driver = Source::Simulator.open().unwrap();
    let raw = driver.retain_primary(driver.device(0).unwrap()).unwrap();
    // SAFETY: the context is retained for good.
    let context = unsafe { ContextRef::new(raw, ContextId { number: driver.context_number(raw).unwrap(), device: 0 }) };
    Gpu { driver, context }
});

fn current() -> Current<'static> {
    // The simulator would take a backtrace for the next resource, which is slow.
    cuscope_sim::set_next_origin(Some(Location::caller()));
    // SAFETY: `explore` has made it current on the one real thread on which shuttle runs all of its own.
    unsafe { Current::assume(&GPU.driver, &GPU.context) }
}

/// Two bytes of memory, and three streams that use them.
struct Rig {
    context: ContextStreams,
    streams: [OpenStream; 3],
    usage: Usage,
    /// After the two bytes, each stream has two of its own, which its reads go to.
    memory: DevicePtr,
}

impl Rig {
    fn access(&self, stream: usize, access: Access, bytes: Range<usize>) {
        let (address, scratch) = (self.memory.offset(bytes.start), self.memory.offset(2 + 2 * stream));
        let accesses = [(&self.usage, access)].into_iter();
        let queued = queue_in_order(current(), &self.streams[stream], accesses, Marking::BeforeATakeover, |live| {
            // Lets other threads run between the claim and the driver's call.
            thread::sleep(std::time::Duration::ZERO);
            // SAFETY: the stream is alive, and both ranges are inside the allocation.
            unsafe {
                match access {
                    Access::Write => current().fill_bytes(address, 1, bytes.len(), live.raw()),
                    Access::Read => current().copy(scratch, address, bytes.len(), live.raw()),
                }
            }
        });
        queued.unwrap();
    }

    fn synchronize(&self, stream: usize) {
        self.streams[stream].live(current()).synchronize().unwrap();
    }

    fn release(&self, stream: usize) {
        // SAFETY: no scenario uses a stream once it has begun to release it.
        while unsafe { self.streams[stream].release(current()) }.unwrap() == Progress::Busy {
            thread::yield_now();
        }
    }
}

type Step = fn(&Rig);

/// Runs `before`, then the steps of `together` on a thread each, then `after`, in many seeded schedules.
fn explore(before: Step, together: &'static [Step], after: Step) {
    // There is one simulator in the process.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    // SAFETY: the context is retained for good.
    unsafe { GPU.driver.set_context(GPU.context.raw()) }.unwrap();
    let scenario = move || {
        let context = ContextStreams::default();
        let streams = [(); 3].map(|()| context.create(current(), 0).unwrap());
        let rig = Arc::new(Rig { context, streams, usage: Usage::default(), memory: current().allocate(8).unwrap() });
        before(&rig);
        let threads = together.iter().map(|&step| {
            let rig = rig.clone();
            thread::spawn(move || step(&rig))
        });
        threads.collect::<Vec<_>>().into_iter().for_each(|thread| thread.join().unwrap());
        after(&rig);

        cuscope_sim::cancel_failures();
        (0..3).for_each(|stream| rig.release(stream));
        // SAFETY: all streams have ended.
        unsafe { GPU.driver.free(rig.memory) }.unwrap();
        assert_eq!(cuscope_sim::take_violations(), []);
    };
    let mut config = shuttle::Config::new();
    config.stack_size = 1 << 20;
    config.failure_persistence = shuttle::FailurePersistence::None;
    // The second kind of schedule lets one thread run far ahead of another, which the first seldom does.
    shuttle::Runner::new(RandomScheduler::new_from_seed(0, SCHEDULES), config.clone()).run(scenario);
    shuttle::Runner::new(PctScheduler::new_from_seed(0, 3, SCHEDULES), config).run(scenario);
}

const NOTHING: Step = |_| ();
const WRITE_ON_0: Step = |rig| rig.access(0, Access::Write, WHOLE);
const WRITE_ON_2: Step = |rig| rig.access(2, Access::Write, WHOLE);
const READ_ON_0: Step = |rig| rig.access(0, Access::Read, WHOLE);
const READ_ON_1: Step = |rig| rig.access(1, Access::Read, WHOLE);

#[test]
fn a_stream_synchronize_covers_only_what_was_queued_before_it() {
    explore(NOTHING, &[WRITE_ON_0, |rig| rig.synchronize(0)], READ_ON_1);
}

#[test]
fn a_context_synchronize_covers_only_what_was_queued_before_it() {
    explore(NOTHING, &[WRITE_ON_0, |rig| rig.context.synchronize(current()).unwrap()], READ_ON_1);
}

#[test]
fn a_query_covers_only_what_was_queued_before_it() {
    explore(NOTHING, &[WRITE_ON_0, |rig| assert!(rig.streams[0].live(current()).is_idle().unwrap())], READ_ON_1);
}

#[test]
fn an_event_covers_only_what_was_queued_before_it() {
    // The read on 1 records an event on 0 for the write, while the read on 0 is being queued.
    explore(WRITE_ON_0, &[READ_ON_0, READ_ON_1], WRITE_ON_2);
}

#[test]
fn a_claim_that_another_reader_took_for_finished_is_noted_again() {
    const SYNCHRONIZE_AND_READ: Step = |rig| {
        rig.synchronize(0);
        READ_ON_1(rig);
    };
    explore(NOTHING, &[READ_ON_0, SYNCHRONIZE_AND_READ], WRITE_ON_2);
}

#[test]
fn a_reader_waits_for_both_threads_that_wrote_a_half() {
    explore(NOTHING, &[|rig| rig.access(0, Access::Write, 0..1), |rig| rig.access(1, Access::Write, 1..2)], READ_ON_1);
}

#[test]
fn a_busy_stream_can_be_dropped_while_others_wait_for_it() {
    const WRITE_AND_SEEM_BUSY: Step = |rig| {
        WRITE_ON_0(rig);
        cuscope_sim::fail_next("cuStreamQuery", Code::NOT_READY.0);
        cuscope_sim::fail_next("cuEventQuery", Code::NOT_READY.0);
    };
    const WAIT_ON_THE_HOST: Step = |rig| rig.usage.wait(current(), Access::Read, None).unwrap();
    explore(WRITE_AND_SEEM_BUSY, &[|rig| rig.release(0), READ_ON_1, WAIT_ON_THE_HOST], WRITE_ON_2);
}

/// After this, the first use of each visit gets a mark.
const PASS_AROUND: Step = |rig| [WRITE_ON_2, READ_ON_1, WRITE_ON_0].into_iter().for_each(|step| step(rig));

#[test]
fn a_mark_covers_only_what_was_queued_before_it() {
    const READ_TWICE_ON_1: Step = |rig| (0..2).for_each(|_| READ_ON_1(rig));
    explore(PASS_AROUND, &[READ_TWICE_ON_1, READ_TWICE_ON_1, READ_ON_0], WRITE_ON_2);
}

#[test]
fn the_host_can_wait_for_a_mark_while_streams_need_it() {
    const WAIT_ON_THE_HOST: Step = |rig| rig.usage.wait(current(), Access::Read, None).unwrap();
    explore(PASS_AROUND, &[WAIT_ON_THE_HOST, WAIT_ON_THE_HOST, READ_ON_1, READ_ON_0], WRITE_ON_2);
}
