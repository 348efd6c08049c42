//! Each option reaches the simulator, and a bad one is refused.

use crate::{Ran, run, runner};

#[test]
fn the_defaults_are_those_that_the_help_gives() {
    run("", "program describes_the_machine").expect(0, &["2 devices, 8589934592 bytes, sm_90, driver 13000"]);
    let limit = format!("{}]", cuscope_ptx::limits::INSTRUCTIONS);
    run("--help", "").expect(0, &["[default: 2]", "8GiB]", "9.0]", "13.0]", &limit, "wrong-context", "Examples:"]);
}

#[test]
fn options_describe_the_machine() {
    let options = "--devices 4 --device-memory 512MiB --compute-capability 8.6 --driver-version 12.4";
    run(options, "program describes_the_machine").expect(0, &["4 devices, 536870912 bytes, sm_86, driver 12040"]);
}

#[test]
fn the_option_comes_before_the_variable() {
    let with_three =
        |options| Ran::from(runner(options, "program describes_the_machine").env("CUSCOPE_SIM_DEVICES", "3"));
    with_three("").expect(0, &["3 devices"]);
    with_three("--devices 5").expect(0, &["5 devices"]);
}

#[test]
fn hidden_devices_are_pointed_out() {
    Ran::from(runner("--devices 4", "program describes_the_machine").env("CUDA_VISIBLE_DEVICES", "3"))
        .expect(0, &["1 devices", "CUDA_VISIBLE_DEVICES is \"3\""]);
}

#[test]
fn an_old_driver_lacks_new_functions() {
    run("", "program calls_a_function_of_cuda_12").expect(0, &["code 0"]);
    run("--driver-version 11.8", "program calls_a_function_of_cuda_12")
        .expect(1, &["code 801", "violation: not-simulated: cuCtxGetId is newer than"]);
}

#[test]
fn the_trace_has_each_call() {
    run("--trace", "program describes_the_machine").expect(0, &["cuInit -> 0\ncuDevicePrimaryCtxRetain -> 0\n"]);
}

#[test]
fn the_instruction_limit_ends_a_kernel() {
    run("--instruction-limit 1234", "program loops_forever")
        .expect(1, &["cuscope-sim: violation: endless: ", "1234", "from queued work of"]);
}

#[test]
fn a_bad_option_is_named_and_nothing_runs() {
    for (options, cause) in [
        ("--devices two", "invalid value 'two' for '--devices"),
        ("--devices -1", "0..=1024"),
        ("--devices 1025", "0..=1024"),
        ("--device-memory lots", "such as 512MiB"),
        ("--device-memory 0", "such as 512MiB"),
        ("--device-memory 99999999999GiB", "such as 512MiB"),
        ("--compute-capability 86", "such as 8.6"),
        ("--compute-capability 8.10", "such as 8.6"),
        ("--driver-version 580.178.04", "such as 12.4"),
        ("--instruction-limit 0", "invalid value '0' for '--instruction-limit"),
        ("--allow race,races", "possible values: wrong-context"),
        ("--gpus 2", "unexpected argument '--gpus'"),
    ] {
        assert_eq!(run(options, "echo ran").expect(2, &[cause]).stdout, "");
    }
}
