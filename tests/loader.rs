//! What happens with each kind of `libcuda` on the search path: none, a stub, an old one, the simulator's.

#![cfg(all(target_os = "linux", not(feature = "cust-raw")))]

#[allow(dead_code)]
#[path = "suite/support/codes.rs"]
mod codes;

use codes::*;
use cuscope::nccl::{Communicator, Id, Reduce};
use cuscope::{Context, Device, DeviceBuffer, Error, Result, sim};
use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

const MINUTE: Duration = Duration::from_secs(60);

fn folder(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    std::fs::create_dir_all(&folder).unwrap();
    folder
}

/// The program that the tests run against each library.
#[test]
#[ignore = "the other tests run it"]
fn program() {
    let describe = || -> Result<String> {
        let names = (0..Device::count()?).map(|ordinal| Device::get(ordinal)?.name()).collect::<Result<Vec<_>>>()?;
        assert_eq!(DeviceBuffer::from_slice_in(&[7], &Context::primary(0)?)?.to_vec()?, [7]);
        assert_eq!(sim::install(), Err(Error::DriverAlreadyStarted));
        Ok(names.join(", "))
    };
    println!("[{}]", describe().unwrap_or_else(|error| error.to_string()));
    if let Ok(name) = std::env::var("CALL") {
        type Function = unsafe extern "C" fn(usize) -> i32;
        // SAFETY: the tests name functions that the simulator refuses without using the argument.
        println!("code {}", unsafe {
            std::mem::transmute::<*const _, Function>(sim::driver_symbol(&name).unwrap())(0x1230)
        });
    }
}

/// Returns the program's stdout and stderr.
fn run_with(library_folder: &Path, variables: &[(&str, &str)]) -> (String, String) {
    run_program("program", library_folder, variables)
}

fn run_program(name: &str, library_folder: &Path, variables: &[(&str, &str)]) -> (String, String) {
    let output = Command::new(std::env::current_exe().unwrap())
        .args([name, "--exact", "--ignored", "--nocapture"])
        .env_clear()
        .env("LD_LIBRARY_PATH", library_folder)
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[track_caller]
fn assert_says(library_folder: &Path, variables: &[(&str, &str)], part: &str) {
    let (stdout, stderr) = run_with(library_folder, variables);
    assert!(stdout.contains(part) && stderr.is_empty(), "{stdout}{stderr}");
}

/// Builds a shared library from Rust source, in a folder of its own.
fn build_library(name: &str, file: &str, source: &str) -> PathBuf {
    let folder = folder(name);
    std::fs::write(folder.join("fake.rs"), source).unwrap();
    let mut rustc = Command::new(Path::new(env!("CARGO")).with_file_name("rustc"));
    rustc.arg(format!("-Clink-arg=-Wl,-soname,{file}"));
    assert!(
        rustc.args(["fake.rs", "--crate-type=cdylib", "-o", file]).current_dir(&folder).status().unwrap().success()
    );
    folder
}

/// Builds a library whose only function is `cuDriverGetVersion`.
fn fake_driver(name: &str, version: i32, code: i32) -> PathBuf {
    let source = format!(
        "#[no_mangle] pub extern \"C\" fn cuDriverGetVersion(out: &mut i32) -> i32 {{ *out = {version}; {code} }}"
    );
    build_library(name, "libcuda.so.1", &source)
}

#[test]
fn a_library_that_is_no_usable_driver_is_named_for_what_it_is() {
    // The loader stops at a broken file, so this hides the machine's real driver too.
    let broken = folder("broken");
    std::fs::write(broken.join("libcuda.so.1"), "").unwrap();
    assert_says(&broken, &[], "no CUDA driver could be loaded (loading libcuda.so.1");
    assert_says(&fake_driver("stub", 0, STUB_LIBRARY), &[], "the toolkit's stub");
    assert_says(&fake_driver("old", 11040, SUCCESS), &[], "supports CUDA 11.4, and cuscope needs 12.0");
    assert_says(&fake_driver("partial", 13000, SUCCESS), &[], "the library has no cuInit");
}

fn simulator() -> &'static Path {
    static BUILT: OnceLock<PathBuf> = OnceLock::new();
    BUILT.get_or_init(|| {
        // A folder for each process, since nextest runs these tests side by side.
        let folder = folder(&format!("simulator-{}", std::thread::current().name().unwrap_or_default()));
        assert!(Command::new("sim/make-libcuda").arg(&folder).status().unwrap().success());
        assert!(folder.join("lib64/libcuda.so").exists());
        folder.join("lib64")
    })
}

#[test]
fn the_simulators_library_takes_its_devices_from_the_environment() {
    let gpus = |numbers: &[u8]| {
        format!("[{}]", numbers.iter().map(|n| format!("cuscope simulated GPU {n}")).collect::<Vec<_>>().join(", "))
    };
    let of_four = |visible| [("CUSCOPE_SIM_DEVICES", "4"), ("CUDA_VISIBLE_DEVICES", visible)];
    assert_says(simulator(), &[], &gpus(&[0, 1]));
    assert_says(simulator(), &[("CUSCOPE_SIM_DEVICES", "3")], &gpus(&[0, 1, 2]));
    assert_says(simulator(), &of_four("3, 1,7,0"), &gpus(&[3, 1]));
    assert_says(simulator(), &of_four("GPU-02006375"), &gpus(&[2]));
    assert_says(simulator(), &of_four(""), "no CUDA device is visible");
    assert_says(simulator(), &of_four("-1,0"), "no CUDA device is visible");
    assert!(run_with(simulator(), &[("CUSCOPE_SIM_DEVICES", "two")]).1.contains("CUSCOPE_SIM_DEVICES is \"two\""));
}

#[test]
fn the_simulators_library_prints_calls_and_violations() {
    let (_, trace) = run_with(simulator(), &[("CUSCOPE_SIM_TRACE", "1")]);
    assert!(trace.lines().all(|line| line.starts_with("cu")) && trace.contains("\ncuMemAllocAsync -> 0\n"), "{trace}");
    for (function, code, violation) in [
        (
            "cuLinkDestroy",
            NOT_SUPPORTED,
            "not-simulated: cuLinkDestroy with no context current: cuLinkDestroy is not implemented",
        ),
        (
            "cuArrayDestroy",
            NOT_SUPPORTED,
            "not-simulated: cuArrayDestroy is not implemented: this program uses CUDA arrays",
        ),
        ("cuEventQuery", INVALID_HANDLE, "stale-handle: cuEventQuery"),
    ] {
        let (stdout, stderr) = run_with(simulator(), &[("CALL", function)]);
        assert!(
            stdout.contains(&format!("code {code}"))
                && stderr.starts_with("cuscope-sim: violation: ")
                && stderr.contains(violation),
            "{stdout}{stderr}"
        );
    }
}

/// Plays a library that loads the driver itself, under each of its names.
#[cuscope::test(devices = 3, simulator)]
fn another_library_in_a_test_gets_the_tests_simulator() -> Result<()> {
    let gpu = Context::primary(2)?;
    let _scope = gpu.enter()?;
    for name in ["libcuda.so", "libcuda.so.1"] {
        // SAFETY: the library is the simulator's, and these are the signatures in `cuda.h`.
        unsafe {
            let library = libloading::Library::new(name).unwrap();
            let mut current = std::ptr::null_mut();
            let get_current = library.get::<unsafe extern "C" fn(*mut *mut c_void) -> i32>("cuCtxGetCurrent").unwrap();
            assert_eq!((get_current(&mut current), current), (SUCCESS, gpu.as_raw()));
            assert_eq!(library.get::<unsafe extern "C" fn(usize) -> i32>("cuEventQuery").unwrap()(8), INVALID_HANDLE);
        }
        let kinds: Vec<_> = sim::take_violations().iter().map(sim::Violation::kind).collect();
        assert_eq!(kinds, [sim::ViolationKind::StaleHandle]);
    }
    println!("search path: [{}]", std::env::var("LD_LIBRARY_PATH").unwrap_or_default());
    Ok(())
}

/// Runs that test, with one variable set. Returns whether it passed, and its stdout.
fn run_test_with_another_library(variable: &str, value: &Path) -> (bool, String) {
    let mut test = Command::new(std::env::current_exe().unwrap());
    test.args(["another_library_in_a_test_gets_the_tests_simulator", "--exact", "--show-output"]);
    let output = test.env_clear().env(variable, value).output().unwrap();
    (output.status.success(), String::from_utf8(output.stdout).unwrap())
}

/// A library that stands for the machine's real driver.
fn installed_driver(name: &str) -> PathBuf {
    let folder = build_library(name, "libcuda.so.1", "#[no_mangle] pub extern \"C\" fn cuInit() -> i32 { 0 }");
    std::fs::copy(folder.join("libcuda.so.1"), folder.join("libcuda.so")).unwrap();
    folder
}

#[test]
fn a_test_hides_the_installed_driver_but_not_from_the_programs_that_it_starts() {
    let installed = installed_driver("installed");
    let (passed, stdout) = run_test_with_another_library("LD_LIBRARY_PATH", &installed);
    assert!(passed && stdout.contains(&format!("search path: [{}]", installed.display())), "{stdout}");
}

#[test]
fn a_test_fails_if_it_cannot_hide_the_installed_driver() {
    let (passed, stdout) =
        run_test_with_another_library("LD_PRELOAD", &installed_driver("preloaded").join("libcuda.so.1"));
    assert!(!passed && stdout.contains("another libcuda comes before the simulator's"), "{stdout}");
}

#[test]
fn a_test_leaves_no_temporary_file() {
    let temporary = tempfile::tempdir().unwrap();
    let (passed, stdout) = run_test_with_another_library("TMPDIR", temporary.path());
    assert!(passed && temporary.path().read_dir().unwrap().count() == 0, "{stdout}");
}

#[cuscope::test(simulator)]
fn a_test_with_no_other_library() -> Result<()> {
    assert_eq!(Device::count()?, 2);
    Ok(())
}

#[test]
fn such_a_test_needs_no_temporary_folder() {
    let mut test = Command::new(std::env::current_exe().unwrap());
    test.args(["a_test_with_no_other_library", "--exact", "--show-output"]);
    let output = test.env_clear().env("TMPDIR", folder("temporary").join("missing")).output().unwrap();
    let stdout = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success() && stdout.contains("only cuscope gets the simulator"), "{stdout}");
}

const COMPILER: &str = "libnvidia-ptxjitcompiler.so.1";

/// Like the real one, it registers an exit handler when it is loaded. That handler calls `AT_EXIT`.
const FAKE_COMPILER: &str = r#"
    #[no_mangle] pub static mut AT_EXIT: Option<extern "C" fn()> = None;
    extern "C" { fn atexit(handler: unsafe extern "C" fn()); }
    unsafe extern "C" fn at_exit() { if let Some(callback) = AT_EXIT { callback() } }
    unsafe extern "C" fn on_load() { atexit(at_exit) }
    #[used] #[link_section = ".init_array"] static ON_LOAD: unsafe extern "C" fn() = on_load;
"#;

#[test]
#[ignore = "another test runs it"]
fn program_that_compiles_late() -> Result<()> {
    extern "C" fn when_the_compiler_shuts_down() {
        println!("another thread gets {:?}", std::thread::spawn(Device::count).join().unwrap());
    }
    cuscope::Module::load_in(include_str!("fixtures/kernels.ptx"), &Context::primary(0)?)?.close()?;
    // SAFETY: the library is the fake one, and this is how the driver loads it when its disk cache misses.
    unsafe {
        let compiler = Box::leak(Box::new(libloading::Library::new(COMPILER).unwrap()));
        **compiler.get::<*mut Option<extern "C" fn()>>("AT_EXIT").unwrap() = Some(when_the_compiler_shuts_down);
    }
    Ok(())
}

#[test]
fn other_threads_are_kept_out_before_the_drivers_compiler_shuts_down() {
    let search_path = std::env::join_paths([simulator(), &build_library("compiler", COMPILER, FAKE_COMPILER)]).unwrap();
    let (stdout, _) = run_program("program_that_compiles_late", search_path.as_ref(), &[]);
    assert!(stdout.contains("another thread gets Err(ShutDown)"), "{stdout}");
}

#[test]
#[ignore = "another test runs it"]
fn program_with_nccl() {
    let made = Communicator::all(&[Context::primary(0).unwrap(), Context::primary(1).unwrap()]);
    println!("[{}]", made.map_or_else(|error| error.to_string(), |all| format!("{} ranks", all.len())));
}

#[test]
fn a_library_that_is_no_usable_nccl_says_what_to_install() {
    let answer = |first: &Path| {
        let folders = std::env::join_paths([first, simulator()]).unwrap();
        run_program("program_with_nccl", Path::new(&folders), &[]).0
    };
    let of_version = |version: i32| {
        let source =
            format!("#[no_mangle] pub extern \"C\" fn ncclGetVersion(out: &mut i32) -> i32 {{ *out = {version}; 0 }}");
        build_library(&format!("nccl-{version}"), "libnccl.so.2", &source)
    };
    // The loader stops at a broken file, so this hides the machine's real NCCL too.
    let broken = folder("broken-nccl");
    std::fs::write(broken.join("libnccl.so.2"), "").unwrap();
    for (folder, cause) in
        [(broken, "loading libnccl.so.2"), (of_version(21304), "is 21304"), (of_version(22809), "has no nccl")]
    {
        let said = answer(&folder);
        assert!(said.contains(cause) && said.contains("install NCCL 2.14 or later"), "{said}");
    }
    assert!(answer(simulator()).contains("[2 ranks]"));
}

#[test]
#[ignore = "other tests run it"]
fn program_that_joins_for_ever() {
    let gpu = Context::primary(0).unwrap();
    let time_limit = if std::env::var("EXIT_IN").unwrap() == "abort" { Duration::ZERO } else { MINUTE };
    let _ended_by_the_exit = Id::new(&gpu).and_then(|id| Communicator::join(&gpu, id, 0, 1, time_limit));
    std::thread::sleep(MINUTE);
}

#[track_caller]
fn assert_nccl_is_idle_at_an_exit_in(step: &str) {
    let nccl = build_library(&format!("nccl-{step}"), "libnccl.so.2", include_str!("fixtures/joining_nccl.rs"));
    let search_path = std::env::join_paths([&nccl, simulator()]).unwrap();
    let (stdout, _) = run_program("program_that_joins_for_ever", search_path.as_ref(), &[("EXIT_IN", step)]);
    assert!(stdout.contains("NCCL shuts down idle") && !stdout.contains("in use"), "{stdout}");
}

#[test]
fn nccl_does_not_shut_down_while_it_makes_an_id() {
    assert_nccl_is_idle_at_an_exit_in("id");
}

#[test]
fn nccl_does_not_shut_down_while_it_begins_a_join() {
    assert_nccl_is_idle_at_an_exit_in("init");
}

#[test]
fn nccl_does_not_shut_down_until_a_join_is_aborted() {
    assert_nccl_is_idle_at_an_exit_in("join");
}

#[test]
fn nccl_does_not_shut_down_while_a_failed_join_is_aborted() {
    assert_nccl_is_idle_at_an_exit_in("abort");
}

#[test]
#[ignore = "another test runs it"]
fn program_that_joins_behind_a_collective() -> Result<()> {
    let gpu = Context::primary(0)?;
    let (pair, id) = (Communicator::all(&[gpu.clone(), Context::primary(1)?])?, Id::new(&gpu)?);
    let mut values = DeviceBuffer::from_slice_in(&[1], &gpu)?;
    pair[0].all_reduce(&mut values, Reduce::Sum, &gpu.default_stream()?)?;
    std::thread::scope(|scope| {
        scope.spawn(|| Id::new(&gpu));
        let _ended_by_the_exit = Communicator::join(&gpu, id, 0, 3, MINUTE);
        std::thread::sleep(MINUTE);
    });
    Ok(())
}

#[test]
fn the_exit_ends_a_collective_that_holds_up_a_join_and_waits_for_threads_behind_it() {
    let nccl = build_library("nccl-stuck", "libnccl.so.2", include_str!("fixtures/stuck_nccl.rs"));
    let search_path = std::env::join_paths([&nccl, simulator()]).unwrap();
    let (stdout, _) = run_program("program_that_joins_behind_a_collective", search_path.as_ref(), &[]);
    assert!(stdout.contains("NCCL shuts down idle") && !stdout.contains("not aborted"), "{stdout}");
}
