//! The program `cuscope-sim`, which runs a command with the simulator in place of the CUDA driver.

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod run;

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
fn main() -> std::process::ExitCode {
    run::main()
}

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
fn main() -> std::process::ExitCode {
    eprintln!("cuscope-sim: the runner works only on Linux, on x86-64 and Arm");
    std::process::ExitCode::FAILURE
}
