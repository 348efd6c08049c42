//! A host may unload a library that uses cuscope, while cuscope's threads and callbacks are still running.

#![cfg(target_os = "linux")]

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

/// The library of `fixtures/plugin.rs`: the one that `PLUGIN` names, or else a fresh build.
fn plugin() -> PathBuf {
    std::env::var_os("PLUGIN").map(PathBuf::from).unwrap_or_else(|| {
        assert!(
            Command::new(env!("CARGO")).args(["build", "--quiet", "--example", "plugin"]).status().unwrap().success()
        );
        PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("../debug/examples/libplugin.so")
    })
}

#[test]
#[ignore = "the other test runs it"]
fn host() {
    // SAFETY: the library is ours, and has that function.
    let library = unsafe { libloading::Library::new(plugin()) }.unwrap();
    // SAFETY: as above.
    let start_work = *unsafe { library.get::<extern "C" fn(bool) -> bool>("start_work") }.unwrap();
    // On a thread that ends, since the C library does not unload code that a live thread has destructors in.
    assert!(std::thread::spawn(move || start_work(std::env::var("WITH_CALLBACK").unwrap() == "true")).join().unwrap());
    library.close().unwrap();
    assert!(std::fs::read_to_string("/proc/self/maps").unwrap().contains("libplugin.so"), "its code was unmapped");
    std::thread::sleep(Duration::from_millis(20));
}

#[test]
fn the_code_stays_mapped_after_dlclose() {
    let plugin = plugin();
    for with_callback in ["false", "true"].repeat(10) {
        let mut host = Command::new(std::env::current_exe().unwrap());
        let output = host
            .args(["host", "--exact", "--ignored"])
            .env("PLUGIN", &plugin)
            .env("WITH_CALLBACK", with_callback)
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
    }
}
