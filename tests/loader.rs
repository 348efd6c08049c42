//! What happens with each kind of `libcuda` on the search path: none, a stub, an old one, the simulator's.

#![cfg(all(target_os = "linux", not(feature = "cust-raw")))]

use cuscope::{Context, Device, DeviceBuffer, Error, Result, sim};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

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
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["program", "--exact", "--ignored", "--nocapture"])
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

/// Builds a library whose only function is `cuDriverGetVersion`.
fn fake_driver(name: &str, version: i32, code: i32) -> PathBuf {
    let folder = folder(name);
    let source = format!(
        "#[no_mangle] pub extern \"C\" fn cuDriverGetVersion(out: &mut i32) -> i32 {{ *out = {version}; {code} }}"
    );
    std::fs::write(folder.join("fake.rs"), source).unwrap();
    let mut rustc = Command::new(Path::new(env!("CARGO")).with_file_name("rustc"));
    assert!(
        rustc
            .args(["fake.rs", "--crate-type=cdylib", "-o", "libcuda.so.1"])
            .current_dir(&folder)
            .status()
            .unwrap()
            .success()
    );
    folder
}

#[test]
fn a_library_that_is_no_usable_driver_is_named_for_what_it_is() {
    // The loader stops at a broken file, so this hides the machine's real driver too.
    let broken = folder("broken");
    std::fs::write(broken.join("libcuda.so.1"), "").unwrap();
    assert_says(&broken, &[], "no CUDA driver could be loaded (loading libcuda.so.1");
    assert_says(&fake_driver("stub", 0, 34), &[], "the toolkit's stub");
    assert_says(&fake_driver("old", 11040, 0), &[], "supports CUDA 11.4, and cuscope needs 12.0");
    assert_says(&fake_driver("partial", 13000, 0), &[], "the library has no cuInit");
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
    for (function, code, violation) in
        [("cuArrayDestroy", 801, "cuArrayDestroy is not implemented"), ("cuEventQuery", 400, "was destroyed")]
    {
        let (stdout, stderr) = run_with(simulator(), &[("CALL", function)]);
        assert!(
            stdout.contains(&format!("code {code}"))
                && stderr.starts_with("cuscope-sim: violation: ")
                && stderr.contains(violation),
            "{stdout}{stderr}"
        );
    }
}
