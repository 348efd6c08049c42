//! A module's global and constant variables.

use crate::support::kernels::{FEATURES, Kernels, ONE_THREAD};
use crate::support::*;
use cuscope::{Context, Function, Module, Result, Stream, args};

fn rig() -> Result<(Module, Function, [Stream; 2])> {
    let gpu = Context::primary(0)?;
    let module = Module::load_in(FEATURES, &gpu)?;
    let accumulate = module.function("accumulate")?;
    Ok((module, accumulate, [Stream::new_in(&gpu)?, Stream::new_in(&gpu)?]))
}

fn launch(accumulate: &Function, stream: &Stream) -> Result<()> {
    // SAFETY: it has no parameter, and adds atomically.
    unsafe { accumulate.launch(stream, ONE_THREAD, args![]) }
}

#[cuscope::test]
fn a_variable_waits_for_launches_from_before_it_was_asked_for() -> Result<()> {
    let (module, accumulate, [slow, _]) = rig()?;
    let gate = Kernels::load(slow.context())?.hold(&slow)?;
    launch(&accumulate, &slow)?;
    let total = module.variable::<u32>("total")?;
    assert_eq!(gate.open_during(|| total.to_vec())?, [4]);
    Ok(())
}

#[cuscope::test]
fn launches_wait_for_a_write_and_not_for_each_other() -> Result<()> {
    let (module, accumulate, [slow, fast]) = rig()?;
    let (kernels, total) = (Kernels::load(slow.context())?, module.variable::<u32>("total")?);
    let gate = kernels.hold(&slow)?;
    module.variable("factors")?.fill_on(10u32, &slow)?;
    launch(&accumulate, &fast)?;
    assert_eq!(gate.open_during(|| total.to_vec())?, [10]);

    let gate = kernels.hold(&slow)?;
    launch(&accumulate, &slow)?;
    launch(&accumulate, &fast)?;
    fast.synchronize()?;
    assert!(!slow.is_done()?);
    assert_eq!(gate.open_during(|| total.to_vec())?, [30]);
    Ok(())
}

#[cuscope::test]
fn two_threads_with_a_handle_each_do_not_race() -> Result<()> {
    let (module, _, streams) = rig()?;
    let write_and_read = |stream: &Stream, value: u32| {
        let mut factors = module.variable::<u32>("factors")?;
        for _ in 0..300 {
            factors.fill_on(value, stream)?;
            let seen = factors.to_vec()?;
            assert_eq!(seen, [seen[0]; 4]);
        }
        Result::Ok(())
    };
    std::thread::scope(|scope| {
        let other = scope.spawn(|| write_and_read(&streams[0], 7));
        write_and_read(&streams[1], 8).and(other.join().unwrap())
    })
}

#[cuscope::test]
fn a_wrong_name_or_type_is_refused() -> Result<()> {
    let (module, ..) = rig()?;
    for name in ["totl", "", "to\0tal", "accumulate"] {
        refused(module.variable::<u32>(name), &["no variable named"]);
    }
    refused(module.variable::<u64>("total"), &["\"total\", of 4 bytes", "`u64`"]);
    assert_eq!(module.variable::<[u32; 2]>("factors")?.to_vec()?, [[1, 2], [3, 4]]);
    Ok(())
}

#[cuscope::test]
fn copies_in_both_directions_between_two_contexts_do_not_deadlock() -> Result<()> {
    let (gpu, other) = two_contexts()?;
    let modules = [Module::load_in(FEATURES, &gpu)?, Module::load_in(FEATURES, &other)?];
    let copy = |to: usize| {
        let (mut target, source) = (modules[to].variable::<u32>("factors")?, modules[1 - to].variable("factors")?);
        (0..300).try_for_each(|_| target.copy_from(&source))?;
        target.to_vec()
    };
    let copied =
        std::thread::scope(|scope| [0, 1].map(|to| scope.spawn(move || copy(to))).map(|thread| thread.join().unwrap()));
    assert_eq!(copied, [Ok(vec![1, 2, 3, 4]), Ok(vec![1, 2, 3, 4])]);
    Ok(())
}

#[cuscope::test]
fn another_threads_first_request_hides_no_launch() -> Result<()> {
    let _keeps_the_context = Context::primary(0)?;
    for _ in 0..100 {
        let ((module, accumulate, [stream, _]), together) = (rig()?, std::sync::Barrier::new(2));
        std::thread::scope(|scope| {
            scope.spawn(|| (together.wait(), module.variable::<u32>("factors").unwrap()));
            together.wait();
            launch(&accumulate, &stream)?;
            module.variable::<u32>("total")?.to_vec().map(|total| assert_eq!(total, [4]))
        })?;
    }
    Ok(())
}

#[cuscope::test]
fn two_handles_cannot_copy_over_each_other() -> Result<()> {
    let (module, ..) = rig()?;
    let (mut target, source) = (module.variable::<u32>("factors")?, module.variable("factors")?);
    refused(target.slice_mut(1..)?.copy_from(source.slice(..3)?), &["overlap"]);
    target.slice_mut(2..)?.copy_from(source.slice(..2)?)?;
    assert_eq!(source.to_vec()?, [1, 2, 1, 2]);
    Ok(())
}
