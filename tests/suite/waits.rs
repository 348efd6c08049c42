//! Waits that sleep. What they save is the benchmark's to show.

use crate::support::cu::{get, must};
use crate::support::kernels::Kernels;
use crate::support::*;
use cuscope::{Context, Event, Result, Stream, sim};

const SPIN_OR_SLEEP: u32 = 7;
const SLEEP: u32 = 4;

fn flags(context: &Context) -> Result<u32> {
    context.scope(|| Ok(get!(|out| cuCtxGetFlags(out))))
}

/// Waits for an event behind a slow kernel, and gives the calls that made on the simulator.
fn wait_for(event: &Event) -> Result<Vec<&'static str>> {
    settle();
    let stream = Stream::new_in(event.context())?;
    // A module that was dropped would poll events in the background.
    let kernels = Kernels::load(event.context())?;
    let gate = kernels.hold(&stream)?;
    stream.record(event)?;
    let (waited, made) = gate.open_during(|| sim::record_calls(|| event.synchronize().and_then(|()| stream.is_done())));
    assert!(waited?);
    Ok(made.iter().map(|call| call.name).collect())
}

#[cuscope::test]
fn the_setting_is_the_contexts_flag_and_leaves_the_others() -> Result<()> {
    for context in [Context::primary(0)?, Context::create(0)?] {
        let (before, event) = (flags(&context)?, Event::new_in(&context)?);
        context.set_sleeping_waits(true)?;
        assert_eq!(flags(&context)?, before & !SPIN_OR_SLEEP | SLEEP);
        wait_for(&event)?;
        context.set_sleeping_waits(false)?;
        assert_eq!(flags(&context)?, before);
    }
    Ok(())
}

#[cuscope::test(simulator)]
fn an_event_follows_a_flag_that_other_code_has_set_since_it_was_made() -> Result<()> {
    let gpu = Context::primary(0)?;
    let event = Event::new_in(&gpu)?;
    assert!(!wait_for(&event)?.contains(&"cuEventQuery"));
    must!(cuDevicePrimaryCtxSetFlags_v2(0, SLEEP));
    assert!(wait_for(&event)?.contains(&"cuEventQuery"));
    // A later one has a flag of its own, with which the driver sleeps.
    assert!(!wait_for(&Event::new_in(&gpu)?)?.contains(&"cuEventQuery"));
    Ok(())
}

#[cuscope::test(simulator)]
fn an_older_driver_is_told_the_version() -> Result<()> {
    sim::set_driver_version(12000);
    refused(Context::primary(0)?.set_sleeping_waits(true), &["needs 12.1"]);
    Ok(())
}
