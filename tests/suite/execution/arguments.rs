//! A kernel is held to what its arguments allow.

use super::*;

/// Has a closure do what the PTX of `fill` does with a stride of 4.
fn replace_fill() {
    sim::register_kernel("fill", |k| k.write(k.arg(0), &indices((k.grid()[0] * k.block()[0]) as usize)));
}

#[cuscope::test(simulator)]
fn a_write_through_a_shared_reference() -> Result<()> {
    let rig = Rig::new()?;
    let (buffer, made) = rig.zeroes(LEN)?;
    rig.run("fill", GRID, args![&buffer, 4u32])?;
    let parts = ["kernel `fill`", &at(0, 0, "fill's store"), "argument 0, which was passed as `&`", "512 bytes", &made];
    assert_reported(Argument, &parts);
    Ok(())
}

#[cuscope::test(simulator)]
fn a_write_through_a_mutable_reference_is_silent() -> Result<()> {
    let rig = Rig::new()?;
    let (mut buffer, _) = rig.zeroes(LEN)?;
    rig.run("fill", GRID, args![&mut buffer, 4u32])?;
    assert_eq!(buffer.to_vec()?, indices(LEN));
    Ok(())
}

#[cuscope::test(simulator)]
fn an_atomic_through_a_shared_reference() -> Result<()> {
    let rig = Rig::new()?;
    let (total, made) = rig.zeroes(1)?;
    rig.run("tally", GRID, args![&total])?;
    assert_reported(Argument, &["kernel `tally`", &at(0, 0, "tally's addition"), "passed as `&`", &made]);
    Ok(())
}

#[cuscope::test(simulator)]
fn a_write_past_a_view() -> Result<()> {
    let rig = Rig::new()?;
    let (mut buffer, made) = rig.zeroes(2 * LEN)?;
    rig.run("fill", GRID, args![buffer.slice_mut(10..110)?, 4u32])?;
    let problem = "byte 400 of argument 0, outside the view of 400 bytes";
    assert_reported(Argument, &["kernel `fill`", &at(1, 36, "fill's store"), problem, &made]);
    Ok(())
}

#[cuscope::test(simulator)]
fn a_read_past_a_view() -> Result<()> {
    let rig = Rig::new()?;
    let (source, made) = rig.zeroes(LEN)?;
    let (mut target, _) = rig.zeroes(LEN)?;
    rig.run("copy", GRID, args![source.slice(..LEN - 1)?, &mut target, LEN as u32])?;
    assert_reported(Argument, &["kernel `copy`", &at(1, 63, "copy's load"), "outside the view of 508 bytes", &made]);
    Ok(())
}

#[cuscope::test(simulator)]
fn filling_a_view_to_its_end_is_silent() -> Result<()> {
    let rig = Rig::new()?;
    let (mut buffer, _) = rig.zeroes(LEN + 2)?;
    rig.run("fill", GRID, args![buffer.slice_mut(1..=LEN)?, 4u32])?;
    assert_eq!(buffer.to_vec()?, [vec![0], indices(LEN), vec![0]].concat());
    Ok(())
}

#[cuscope::test(simulator)]
fn a_read_that_runs_from_one_half_into_the_other() -> Result<()> {
    let rig = Rig::new()?;
    let (mut buffer, made) = rig.zeroes(2 * LEN)?;
    let (low, high) = buffer.split_at_mut(1)?;
    // The second thread reads the other half's first element, which the first thread writes.
    rig.run("copy", LaunchConfig::new([1; 3], [2, 1, 1]), args![&low, high, 2u32])?;
    let found = sim::take_violations();
    assert_eq!(found.iter().map(sim::Violation::kind).collect::<Vec<_>>(), [Argument, Race]);
    let parts = ["kernel `copy`", &at(0, 1, "copy's load"), "byte 4 of argument 0", &made];
    assert!(parts.iter().all(|part| found[0].to_string().contains(part)), "{}", found[0]);
    Ok(())
}

#[cuscope::test(simulator)]
fn a_write_that_runs_from_one_half_into_the_other() -> Result<()> {
    let rig = Rig::new()?;
    let (mut buffer, made) = rig.zeroes(3 * LEN)?;
    let (mut low, high) = buffer.split_at_mut(LEN - 1)?;
    rig.run("fill", GRID, args![&mut low, 4u32])?;
    assert_reported(Argument, &["kernel `fill`", &at(1, 63, "fill's store"), "byte 508 of argument 0", &made]);
    assert_eq!(high.slice(..1)?.to_vec()?, [LEN as u32 - 1], "it lands where it would on a GPU");
    Ok(())
}

#[cuscope::test(simulator)]
fn a_copy_from_one_half_to_the_other_is_silent() -> Result<()> {
    let rig = Rig::new()?;
    let mut buffer = DeviceBuffer::from_slice_in(&indices(2 * LEN), &rig.stream)?;
    let (low, high) = buffer.split_at_mut(LEN)?;
    rig.run("copy", GRID, args![&low, high, LEN as u32])?;
    assert_eq!(buffer.to_vec()?, indices(LEN).repeat(2));
    Ok(())
}

#[cuscope::test(simulator)]
fn a_plain_address_beside_a_view_of_the_same_buffer_is_silent() -> Result<()> {
    let rig = Rig::new()?;
    let (mut buffer, _) = rig.zeroes(2 * LEN)?;
    let high = buffer.slice_mut(LEN..)?.device_ptr_mut(&rig.stream)?;
    rig.run("copy", GRID, args![buffer.slice(..LEN)?, high, LEN as u32])
}

#[cuscope::test(simulator)]
fn a_launch_is_not_held_to_the_views_of_the_one_before() -> Result<()> {
    let rig = Rig::new()?;
    let (mut buffer, _) = rig.zeroes(LEN)?;
    let address = buffer.device_ptr_mut(&rig.stream)?;
    rig.run("fill", ONE_THREAD, args![buffer.slice_mut(..1)?, 4u32])?;
    let (fill, _scope) = (rig.module.function("fill")?, rig.stream.context().enter()?);
    assert_eq!(foreign::launch(fill.as_raw() as Handle, rig.raw_stream(), &[address + 4, 4]), SUCCESS);
    rig.stream.synchronize()
}

#[cuscope::test(simulator)]
fn a_closure_that_writes_through_a_shared_reference() -> Result<()> {
    replace_fill();
    let rig = Rig::new()?;
    let (buffer, made) = rig.zeroes(LEN)?;
    rig.run("fill", GRID, args![&buffer, 4u32])?;
    assert_reported(Argument, &["kernel `fill`", "argument 0, which was passed as `&`", &made]);
    Ok(())
}

#[cuscope::test(simulator)]
fn a_closure_that_runs_from_one_half_into_the_other() -> Result<()> {
    replace_fill();
    let rig = Rig::new()?;
    let (mut buffer, made) = rig.zeroes(LEN)?;
    rig.run("fill", GRID, args![buffer.split_at_mut(100)?.0, 4u32])?;
    assert_reported(Argument, &["kernel `fill`", "byte 400 of argument 0, outside the view of 400 bytes", &made]);
    Ok(())
}

#[cuscope::test(simulator)]
fn a_closure_that_reads_before_its_view() -> Result<()> {
    sim::register_kernel("tally", |k| k.read::<u32>(k.arg::<u64>(0) - 4, 1).map(drop));
    let rig = Rig::new()?;
    let (buffer, made) = rig.zeroes(2)?;
    rig.run("tally", ONE_THREAD, args![buffer.slice(1..)?])?;
    assert_reported(Argument, &["kernel `tally`", "a read of 4 bytes reaches byte -4 of argument 0", &made]);
    Ok(())
}

#[cuscope::test(simulator)]
fn a_closure_that_keeps_to_its_half_is_silent() -> Result<()> {
    replace_fill();
    let rig = Rig::new()?;
    let (mut buffer, _) = rig.zeroes(2 * LEN)?;
    let (low, high) = buffer.split_at_mut(LEN)?;
    [low, high].into_iter().try_for_each(|half| rig.run("fill", GRID, args![half, 4u32]))?;
    assert_eq!(buffer.to_vec()?, indices(LEN).repeat(2));
    Ok(())
}

#[cuscope::test(simulator)]
fn a_report_has_the_source_line_if_the_module_does() -> Result<()> {
    let rig = Rig::new()?;
    rig.run("located", ONE_THREAD, args![&rig.zeroes(1)?.0])?;
    assert_reported(Argument, &[&format!("{} (kernels.cu:23)", line("located's store"))]);
    Ok(())
}

#[cuscope::test(simulator)]
fn a_mistake_in_100_launches_is_reported_once() -> Result<()> {
    let rig = Rig::new()?;
    (0..100).try_for_each(|_| rig.run("fill", GRID, args![&rig.zeroes(LEN)?.0, 4u32]))?;
    assert_reported(Argument, &["kernel `fill`"]);
    Ok(())
}

#[cuscope::test(simulator)]
fn a_mistake_is_reported_again_after_its_report_was_taken() -> Result<()> {
    let rig = Rig::new()?;
    for _ in 0..2 {
        let (buffer, made) = rig.zeroes(LEN)?;
        rig.run("fill", GRID, args![&buffer, 4u32])?;
        assert_reported(Argument, &[&made]);
    }
    Ok(())
}
