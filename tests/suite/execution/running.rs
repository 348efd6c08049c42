//! Kernels that cannot finish, the simulator's settings, and what else a kernel can do.

use super::*;
use crate::support::kernels::Kernels;

const TWO_WARPS: LaunchConfig = LaunchConfig::new([1; 3], [64, 1, 1]);

#[track_caller]
fn assert_exotic_reported() {
    assert_reported(NotSimulated, &["kernel `exotic`", "wgmma", &at(0, 0, "exotic's instruction"), "register_kernel"]);
}

#[cuscope::test(simulator)]
fn an_unsupported_instruction_fails_one_wait_and_spares_the_other_kernels() -> Result<()> {
    let rig = Rig::new()?;
    refused(rig.run("exotic", ONE_THREAD, args![1u32]), &["NOT_SUPPORTED"]);
    assert_exotic_reported();
    let (mut buffer, _) = rig.zeroes(LEN)?;
    rig.run("fill", GRID, args![&mut buffer, 4u32])?;
    assert_eq!(buffer.to_vec()?, indices(LEN));
    Ok(())
}

#[cuscope::test(simulator)]
fn an_unsupported_instruction_fails_an_await() -> Result<()> {
    let rig = Rig::new()?;
    rig.launch("exotic", ONE_THREAD, args![1u32])?;
    refused(pollster::block_on(rig.stream.done()), &["NOT_SUPPORTED"]);
    assert_exotic_reported();
    rig.stream.synchronize()
}

#[cuscope::test(simulator)]
fn an_unsupported_instruction_fails_no_wait_of_an_unrelated_stream() -> Result<()> {
    let rig = Rig::new()?;
    let unrelated = rig.with_another_stream()?;
    rig.launch("exotic", ONE_THREAD, args![1u32])?;
    eventually(|| !sim::take_violations().is_empty());
    unrelated.run("meet", TWO_WARPS, args![0u32])?;
    refused(rig.stream.synchronize(), &["NOT_SUPPORTED"]);
    Ok(())
}

#[cuscope::test(simulator)]
fn an_unsupported_instruction_fails_the_reading_of_a_result_on_another_stream() -> Result<()> {
    let rig = Rig::new()?;
    let (mut buffer, _) = rig.with_another_stream()?.zeroes(1)?;
    rig.launch("exotic", ONE_THREAD, args![1u32])?;
    rig.launch("tally", ONE_THREAD, args![&mut buffer])?;
    refused(buffer.to_vec(), &["NOT_SUPPORTED"]);
    assert_exotic_reported();
    Ok(())
}

#[cuscope::test(simulator)]
fn an_unsupported_instruction_that_is_not_reached_is_silent() -> Result<()> {
    Rig::new()?.run("exotic", ONE_THREAD, args![0u32])
}

#[cuscope::test(simulator)]
fn a_kernel_that_needs_a_cluster_is_refused_at_its_launch() -> Result<()> {
    let mut rig = Rig::new()?;
    rig.module = Module::load_in(PTX.replace("greet()", "greet() .reqnctapercluster 2"), rig.stream.context())?;
    refused(rig.launch("greet", GRID, args![]), &["NOT_SUPPORTED"]);
    assert_reported(NotSimulated, &["kernel `greet`", "reqnctapercluster", "line"]);
    rig.run("meet", TWO_WARPS, args![0u32])
}

#[cuscope::test(simulator)]
fn a_closure_replaces_its_kernel_and_no_other() -> Result<()> {
    sim::register_kernel("fill", |k| k.write(k.arg(0), &[k.arg::<u32>(1), k.grid()[0], k.block()[0]]));
    let rig = Rig::new()?;
    let (mut buffer, _) = rig.zeroes(3)?;
    rig.run("fill", GRID, args![&mut buffer, 8u32])?;
    rig.run("tally", ONE_THREAD, args![&mut buffer])?;
    assert_eq!(buffer.to_vec()?, [9, 2, 64]);
    Ok(())
}

#[cuscope::test(simulator)]
fn a_closure_stands_in_for_what_is_not_simulated() -> Result<()> {
    sim::register_kernel("exotic", |_| Ok(()));
    Rig::new()?.run("exotic", ONE_THREAD, args![1u32])
}

#[cuscope::test(simulator, allow_leaks)]
fn a_barrier_that_never_completes() -> Result<()> {
    refused(Rig::new()?.run("meet", TWO_WARPS, args![1u32]), &["LAUNCH_TIMEOUT"]);
    assert_reported(Barrier, &["kernel `meet`", &at(0, 0, "meet's barrier"), "barrier 0", "1 of the 2 warps"]);
    Ok(())
}

#[cuscope::test(simulator)]
fn a_barrier_that_all_reach_is_silent() -> Result<()> {
    Rig::new()?.run("meet", TWO_WARPS, args![0u32])
}

#[cuscope::test(simulator, allow_leaks)]
fn an_endless_kernel() -> Result<()> {
    sim::set_instruction_limit(100_000);
    refused(Rig::new()?.run("count_in_twos", ONE_THREAD, args![1u32]), &["LAUNCH_TIMEOUT"]);
    let place = at(0, 0, "count_in_twos's loop");
    assert_reported(Endless, &["kernel `count_in_twos`", &place, "after 100000", "set_instruction_limit"]);
    Ok(())
}

#[cuscope::test(simulator, allow_leaks)]
fn a_long_kernel_needs_a_high_enough_limit() -> Result<()> {
    let rig = Rig::new()?;
    sim::set_instruction_limit(1_000_000);
    rig.run("count_in_twos", ONE_THREAD, args![200_000u32])?;
    sim::set_instruction_limit(100_000);
    refused(rig.run("count_in_twos", ONE_THREAD, args![200_000u32]), &["LAUNCH_TIMEOUT"]);
    assert_reported(Endless, &[]);
    Ok(())
}

#[cuscope::test(simulator)]
fn a_large_grid_of_short_threads_is_not_endless() -> Result<()> {
    sim::set_instruction_limit(10_000);
    Rig::new()?.run("count_in_twos", LaunchConfig::new([2000, 1, 1], [32, 1, 1]), args![20u32])
}

#[cuscope::test(simulator)]
fn the_compute_capability_decides_which_ptx_loads() -> Result<()> {
    sim::set_compute_capability(8, 6);
    let _scope = Context::primary(0)?.enter()?;
    let for_target = |target| Module::load(format!(".version 8.0\n.target {target}\n.entry k() {{ ret; }}"));
    refused(for_target("sm_89"), &["INVALID_PTX", "sm_89", "8.6", "set_compute_capability"]);
    for_target("sm_86").map(drop)
}

#[cuscope::test(simulator)]
fn the_device_tells_its_compute_capability() -> Result<()> {
    const MAJOR: i32 = 75;
    const MINOR: i32 = 76;
    const MAX_SHARED_ON_REQUEST: i32 = 97;
    sim::set_compute_capability(7, 5);
    let _gpu = Context::primary(1)?;
    let told: [i32; 3] = [MAJOR, MINOR, MAX_SHARED_ON_REQUEST].map(|it| get!(|out| cuDeviceGetAttribute(out, it, 1)));
    assert_eq!(told, [7, 5, 64 << 10]);
    Ok(())
}

#[cuscope::test(simulator)]
#[should_panic(expected = "8.60 is not a compute capability")]
fn a_malformed_compute_capability_is_refused() {
    sim::set_compute_capability(8, 60);
}

#[cuscope::test(simulator)]
fn printf_writes_to_stdout() -> Result<()> {
    // The harness can check only stderr, so this test runs itself again.
    if std::env::var_os("GREET").is_some() {
        return Rig::new()?.run("greet", LaunchConfig::new([1; 3], [3, 1, 1]), args![]);
    }
    let mut itself = std::process::Command::new(std::env::current_exe().unwrap());
    let output = itself.args(std::env::args().skip(1)).env("GREET", "1").output().unwrap();
    let stdout = String::from_utf8_lossy(&output.stdout);
    assert!(stdout.contains("thread 0\nthread 1\nthread 2\n") && !stdout.contains("violation"), "{stdout}");
    Ok(())
}

fn names_the_assertion(stderr: &str) {
    assert!(stderr.starts_with("a.cu:12: f: block: [0,0,0], thread: [63,0,0] Assertion `t < n` failed.\n"), "{stderr}");
}

#[cuscope::test(simulator, allow_leaks, stderr = names_the_assertion)]
fn a_failed_assertion_prints_its_message_and_faults() -> Result<()> {
    refused(Rig::new()?.run("insist", TWO_WARPS, args![63u32]), &["ASSERT"]);
    Ok(())
}

#[cuscope::test(simulator, stderr = silent)]
fn an_assertion_that_holds_is_silent() -> Result<()> {
    Rig::new()?.run("insist", TWO_WARPS, args![64u32])
}

fn next(rig: &Rig) -> Result<u32> {
    let (mut cell, _) = rig.zeroes(1)?;
    rig.launch("next", ONE_THREAD, args![&mut cell])?;
    Ok(cell.to_vec()?[0])
}

#[cuscope::test(simulator)]
fn each_load_of_a_module_has_its_own_variables() -> Result<()> {
    let (one, other) = (Rig::new()?, Rig::new()?);
    assert_eq!([next(&one)?, next(&one)?, next(&other)?], [41, 42, 41]);
    Ok(())
}

#[cuscope::test(simulator)]
fn two_streams_race_for_a_module_variable() -> Result<()> {
    let one = Rig::new()?;
    let rigs = [one.with_another_stream()?, one];
    let mut cells = [rigs[0].zeroes(1)?.0, rigs[1].zeroes(1)?.0];
    rigs.iter().zip(&mut cells).try_for_each(|(rig, cell)| rig.launch("next", ONE_THREAD, args![cell]))?;
    rigs[0].stream.context().synchronize()?;
    assert_reported(Race, &["kernel `next`", "PTX line", "made at tests/suite/execution"]);
    Ok(())
}

/// Captures what `work` queues on the rig's stream, and replays it three times.
fn replay(rig: &Rig, work: impl FnOnce() -> Result<()>) -> Result<()> {
    let (_scope, stream) = (rig.stream.context().enter()?, rig.raw_stream());
    must!(cuStreamBeginCapture_v2(stream, 0));
    work()?;
    let graph = get!(|out| cuStreamEndCapture(stream, out));
    let runnable = get!(|out| cuGraphInstantiateWithFlags(out, graph, 0));
    (0..3).for_each(|_| must!(cuGraphLaunch(runnable, stream)));
    let ended = rig.stream.synchronize();
    must!(cuGraphExecDestroy(runnable));
    must!(cuGraphDestroy(graph));
    ended
}

#[cuscope::test(simulator)]
fn a_graph_runs_its_kernel_at_each_replay() -> Result<()> {
    let rig = Rig::new()?;
    let (mut total, _) = rig.zeroes(1)?;
    replay(&rig, || rig.launch("tally", GRID, args![&mut total]))?;
    assert_eq!(total.to_vec()?, [3 * LEN as u32]);
    Ok(())
}

#[cuscope::test(simulator)]
fn a_replay_is_held_to_the_views_of_its_capture() -> Result<()> {
    let rig = Rig::new()?;
    let (total, made) = rig.zeroes(1)?;
    replay(&rig, || rig.launch("tally", GRID, args![&total]))?;
    assert_reported(Argument, &["kernel `tally`", &at(0, 0, "tally's addition"), "passed as `&`", &made]);
    Ok(())
}

#[cuscope::test(simulator)]
fn an_unsupported_instruction_in_a_graph_fails_the_wait_for_it() -> Result<()> {
    let rig = Rig::new()?;
    refused(replay(&rig, || rig.launch("exotic", ONE_THREAD, args![1u32])), &["NOT_SUPPORTED"]);
    assert_exotic_reported();
    rig.stream.synchronize()
}

#[cuscope::test(simulator, allow_leaks, repeat = 5, stderr = silent)]
fn a_kernel_may_still_be_running_at_exit() -> Result<()> {
    sim::set_instruction_limit(u64::MAX);
    let rig = Rig::new()?;
    let (mut cells, _) = rig.zeroes(3)?;
    rig.launch("consume", ONE_THREAD, args![&mut cells])?;
    std::thread::sleep(std::time::Duration::from_millis(10));
    assert!(!rig.stream.is_done()?);
    Ok(())
}

#[cuscope::test(simulator)]
#[ignore = "slow: ten times the usual size"]
fn a_kernel_over_40_million_elements() -> Result<()> {
    let stream = Stream::new_in(&Context::primary(0)?)?;
    let source = DeviceBuffer::from_slice_in(&pattern(10 * LARGE, 0), &stream)?;
    let mut target = DeviceBuffer::zeroed_in(10 * LARGE, &stream)?;
    Kernels::load(stream.context())?.add(&stream, &source, &mut target, 3)?;
    assert_pattern(&target.to_vec()?, 3);
    Ok(())
}

#[cuscope::test(simulator)]
fn the_last_of_very_many_threads_is_named() -> Result<()> {
    let rig = Rig::new()?;
    let (mut buffer, made) = rig.zeroes(1 << 20)?;
    rig.run("fill", LaunchConfig::for_elements(1 << 20), args![buffer.slice_mut(..(1 << 20) - 1)?, 4u32])?;
    assert_reported(Argument, &[&at(4095, 255, "fill's store"), &made]);
    Ok(())
}

#[cuscope::test(simulator)]
fn events_measure_the_simulated_time_of_kernels_that_overlap() -> Result<()> {
    // It sleeps for 100 seconds of simulated time, which take next to no real time.
    let nap =
        ".version 7.0\n.target sm_70\n.address_size 64\n.entry nap() { .reg .b32 n; .reg .pred p; mov.u32 n, 100000;
        again: nanosleep.u32 1000000; sub.u32 n, n, 1; setp.ne.u32 p, n, 0; @p bra again; ret; }";
    let mut rig = Rig::new()?;
    let _scope = rig.stream.context().enter()?;
    rig.module = Module::load(nap)?;
    let other = rig.with_another_stream()?;
    let (start, join, end) = (cuscope::Event::timed()?, cuscope::Event::new()?, cuscope::Event::timed()?);
    for (second, naps) in [(&rig, 2), (&other, 1)] {
        rig.stream.record(&start)?;
        rig.launch("nap", ONE_THREAD, args![])?;
        second.launch("nap", ONE_THREAD, args![])?;
        second.stream.record(&join)?;
        rig.stream.wait(&join)?;
        rig.stream.record(&end)?;
        assert_eq!(end.elapsed_since(&start)?.as_secs() / 100, naps);
    }
    Ok(())
}

#[cuscope::test(simulator)]
fn a_kernel_that_watches_the_clock_takes_at_least_that_long() -> Result<()> {
    let watch = ".version 7.0\n.target sm_70\n.address_size 64\n.entry watch() { .reg .b64 now; .reg .pred p;
        again: nanosleep.u32 1000000; mov.u64 now, %globaltimer; setp.lt.u64 p, now, 200000000; @p bra again; ret; }";
    let mut rig = Rig::new()?;
    rig.module = Module::load_in(watch, rig.stream.context())?;
    let start = std::time::Instant::now();
    rig.run("watch", ONE_THREAD, args![])?;
    assert!(start.elapsed().as_millis() >= 199);
    Ok(())
}
