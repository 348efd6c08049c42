//! `#[cuscope::test]` fails the tests that it should. The ones in `bad` are run from here.

use std::process::Command;
#[cfg(target_os = "linux")]
use {
    cuscope::sim::ViolationKind,
    cuscope_sim::__library::{Entry, Level, Settings},
};

mod bad {
    use crate::support::cu::must;
    use crate::support::foreign;
    use cuscope::{Context, DeviceBuffer, Error, Result};

    macro_rules! failing {
        ($($(#[$attribute:meta])* $name:ident $body:block)*) => {$(
            #[cuscope::test(devices = 2)]
            #[ignore = "fails on purpose"]
            $(#[$attribute])*
            #[allow(unreachable_code)]
            fn $name() -> Result<()> {
                $body
                Ok(())
            }
        )*};
    }

    failing! {
        leaks {
            let _scope = Context::primary(0)?.enter()?;
            std::mem::forget(DeviceBuffer::<u8>::zeroed_in(8, &Context::primary(1)?)?);
        }
        leaks_a_raw_handle {
            let _scope = Context::primary(1)?.enter()?;
            must!(cuMemAllocAsync(&mut 0, 8, 0));
        }
        leaves_a_scope_open {
            std::mem::forget(Context::primary(1)?.enter()?);
        }
        leaves_a_foreign_push {
            foreign::push(foreign::handle(&Context::primary(0)?));
        }
        frees_under_the_wrong_device {
            let (owner, other) = crate::support::two_contexts()?;
            let memory = owner.scope(|| Result::Ok(foreign::allocate(8)))?;
            let _scope = other.enter()?;
            must!(cuMemFree_v2(memory));
        }
        faults {
            let stream = Context::primary(0)?.default_stream()?;
            let _buffer = DeviceBuffer::<u8>::zeroed_in(8, &stream)?;
            crate::support::kernels::Kernels::load(stream.context())?.fault(&stream)?;
            stream.synchronize()?;
        }
        leaks_and_breaks_a_rule {
            std::mem::forget(Context::primary(0)?);
            super::use_a_stale_event();
        }
        breaks_a_rule_at_exit {
            extern "C" fn handler() {
                crate::support::cu::code!(cuDevicePrimaryCtxRelease_v2(0));
            }
            Context::primary(0)?;
            // SAFETY: the handler is a plain function.
            unsafe { libc::atexit(handler) };
        }
        crashes_at_exit {
            extern "C" fn handler() {
                std::process::abort();
            }
            // SAFETY: the handler is a plain function.
            unsafe { libc::atexit(handler) };
        }
        exits_early {
            std::process::exit(0);
        }
        returns_an_error {
            return Err(Error::NoDevice);
        }
        panics {
            println!("printed first");
            panic!("on purpose");
        }
        #[should_panic]
        leaks_in_place_of_a_panic {
            std::mem::forget(Context::primary(0)?);
        }
        #[should_panic = "this"]
        panics_with_another_message {
            panic!("that");
        }
    }

    #[cuscope::test(allow(Race))]
    #[ignore = "fails on purpose"]
    fn allows_another_kind() {
        super::use_a_stale_event();
    }

    #[cuscope::test]
    #[ignore = "fails on purpose"]
    fn returns_an_error_with_no_message() -> std::result::Result<(), [u8; 2]> {
        Err([4, 2])
    }

    #[cuscope::test]
    #[ignore = "fails on purpose"]
    async fn returns_a_boxed_error() -> std::result::Result<(), Box<dyn std::error::Error>> {
        Ok("x".parse::<u8>().map(drop)?)
    }

    #[cuscope::test]
    #[ignore = "fails on purpose"]
    fn expects_five_devices() {
        assert_eq!(cuscope::Device::count(), Ok(5));
    }

    #[cuscope::test(gpu, devices = 64)]
    #[ignore = "fails on purpose"]
    #[should_panic]
    fn needs_too_many_gpus() {}

    #[cuscope::test(stderr = crate::support::silent)]
    #[ignore = "fails on purpose"]
    fn is_noisy() {
        eprintln!("noise");
    }
}

#[cuscope::test(devices = 64)]
async fn the_simulator_has_as_many_devices_as_asked_for() {
    assert_eq!(cuscope::Device::count().unwrap(), 64);
}

fn use_a_stale_event() {
    cuscope::Device::count().unwrap();
    crate::support::cu::code!(cuEventQuery(0x1230));
}

#[cuscope::test(simulator, allow(StaleHandle), allow(Race, InvalidRelease))]
fn allowed_kinds_do_not_fail_a_test_even_at_exit() {
    extern "C" fn handler() {
        crate::support::cu::code!(cuDevicePrimaryCtxRelease_v2(0));
    }
    use_a_stale_event();
    // SAFETY: the handler is a plain function.
    unsafe { libc::atexit(handler) };
}

#[cuscope::test(gpu)]
#[ignore = "needs a GPU"]
fn a_test_that_needs_a_gpu_gets_one() -> cuscope::Result<()> {
    assert!(!cuscope::sim::is_active() && !cuscope::Device::get(0)?.name()?.contains("simulated"));
    Ok(())
}

#[test]
fn a_test_that_needs_a_gpu_fails_without_one() {
    assert_fails("bad::needs_too_many_gpus", "auto", &["not run: the test needs 64 real GPU(s)"]);
    assert_fails("a_test_that_needs_a_gpu_gets_one", "sim", &["not run: the test needs a real GPU"]);
}

fn command(test: &str, driver: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([&format!("harness::{test}"), "--exact", "--include-ignored"]).env("CUSCOPE_TEST_DRIVER", driver);
    command
}

/// Runs one test of this module, and returns whether it passed and all that it printed.
fn run(test: &str, driver: &str) -> (bool, String) {
    let output = command(test, driver).output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[track_caller]
fn assert_fails(test: &str, driver: &str, parts: &[&str]) {
    let (passed, output) = run(test, driver);
    assert!(
        !passed && output.contains("1 failed") && parts.iter().all(|part| output.contains(part)),
        "{test}: {output}"
    );
}

mod fails_with_its_cause {
    /// Each runs the test of the same name in `bad`, and looks for these parts in its output.
    macro_rules! cases {
        ($($name:ident: $($part:expr),+;)*) => {$(
            #[test]
            fn $name() {
                super::assert_fails(concat!("bad::", stringify!($name)), "sim", &[$($part),+]);
            }
        )*};
    }

    cases! {
        leaks: concat!("leak: the buffer owned by context 2 on device 1, made at ", file!()), "with context 1 on device 0 current";
        leaks_a_raw_handle: "leak: 8 bytes of device memory", "device 1", "made by";
        leaves_a_scope_open: "unbalanced stack", "context 1 on device 1";
        leaves_a_foreign_push: "unbalanced stack: other code";
        frees_under_the_wrong_device:
            "violation: wrong-context: cuMemFree with context 2 on device 1 current", "owned by context 1 on device 0";
        breaks_a_rule_at_exit: "violation: invalid-release: cuDevicePrimaryCtxRelease";
        crashes_at_exit: "SIGABRT";
        exits_early: "ended before its body did";
        returns_an_error: "returned an error: NoDevice", "its message: no CUDA device is visible";
        returns_a_boxed_error: "InvalidDigit", "its message: invalid digit found in string";
        returns_an_error_with_no_message: "returned an error: [4, 2]";
        allows_another_kind: "violation: stale-handle: cuEventQuery";
        panics: "panicked: on purpose", "printed first";
        leaks_in_place_of_a_panic: "did not panic", "leak: the context";
        panics_with_another_message: "\"that\", which does not contain \"this\"";
        expects_five_devices: "left: Ok(2)";
        is_noisy: "noise";
    }
}

#[test]
fn what_a_fault_kept_from_being_released_is_no_leak() {
    let (passed, output) = run("bad::faults", "sim");
    assert!(!passed && output.contains("violation: invalid-access") && !output.contains("leak:"), "{output}");
}

#[test]
fn violations_come_before_leaks() {
    let (_, output) = run("bad::leaks_and_breaks_a_rule", "sim");
    assert!(output.find("violation: stale-handle").unwrap() < output.find("leak: the context").unwrap(), "{output}");
}

#[test]
fn the_driver_is_named_and_can_be_forced() {
    let test = "the_simulator_has_as_many_devices_as_asked_for";
    let (passed, output) = run(test, "auto");
    assert!(passed && output.contains(&format!("{test} runs on the simulator")), "{output}");
    assert_fails(test, "gpu", &["not run", "needs 64 GPU(s)"]);
    assert_fails(test, "cpu", &["`gpu`, `sim` or `auto`"]);
}

/// Runs a test as `cuscope-sim run --devices 5 --allow KINDS` does. Returns whether it passed, and what it reported.
#[cfg(target_os = "linux")]
fn under_the_runner(test: &str, allowed: &[ViolationKind]) -> (bool, Vec<Entry>) {
    let folder = tempfile::tempdir().unwrap();
    let settings = Settings { devices: Some(5), allowed: allowed.to_vec(), ..Settings::default() };
    settings.write(folder.path()).unwrap();
    let rest = std::env::var("LD_LIBRARY_PATH").unwrap_or_default();
    let output = command(test, "sim").env("LD_LIBRARY_PATH", format!("{}:{rest}", folder.path().display())).output();
    let reports = Entry::read_all(folder.path()).unwrap().expect("the test joins the run");
    (output.unwrap().status.success(), reports.map(Result::unwrap).collect())
}

#[cfg(target_os = "linux")]
#[test]
fn the_runner_sets_a_test_up_unless_the_test_does() {
    assert!(under_the_runner("bad::expects_five_devices", &[]).0);
    assert!(under_the_runner("the_simulator_has_as_many_devices_as_asked_for", &[]).0);
}

#[cfg(target_os = "linux")]
#[test]
fn the_runner_learns_of_a_tests_violations_and_can_allow_them() {
    for (allowed, level) in [(&[][..], Level::Violation), (&[ViolationKind::StaleHandle], Level::Allowed)] {
        let (passed, reports) = under_the_runner("bad::allows_another_kind", allowed);
        let [report] = &reports[..] else { panic!("{reports:?}") };
        assert_eq!((passed, report.level), (level == Level::Allowed, level));
        assert!(report.place.starts_with("test harness::bad::allows_another_kind in "), "{report:?}");
    }
}
