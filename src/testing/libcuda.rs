//! Gives a test's simulator to every library in its process.
//!
//! cudarc, cust and the like load `libcuda` by its name. So the parent writes a small library of that name into a
//! temporary folder, and starts the child with that folder first on the loader's search path. The child then has the
//! library forward every call to the simulator that is linked into the test.

use crate::driver::installed;
use cuscope_sim::__library::{FORWARDER, find};
use std::env::{join_paths, split_paths, var_os};
use std::ffi::c_void;
use std::io;
use std::process::Command;
use tempfile::TempDir;

const SEARCH_PATH: &str = "LD_LIBRARY_PATH";
/// Set in a child whose search path begins with the folder.
const HAS_FOLDER: &str = "CUSCOPE_TEST_LIBCUDA";

type Lookup = unsafe extern "C" fn(*const u8, usize) -> *const c_void;

/// In the parent, before the child starts. The folder must live until the child has ended.
pub(super) fn offer_to(child: &mut Command) -> io::Result<Option<TempDir>> {
    if !cfg!(target_os = "linux") {
        return Ok(None);
    }
    let folder = TempDir::with_prefix("cuscope-test-")?;
    std::fs::write(folder.path().join("libcuda.so.1"), FORWARDER)?;
    #[cfg(unix)]
    for name in cuscope_sim::__library::OTHER_NAMES {
        std::os::unix::fs::symlink("libcuda.so.1", folder.path().join(name))?;
    }
    let folders = [folder.path().to_owned()].into_iter().chain(search_path());
    child.env(SEARCH_PATH, join_paths(folders).map_err(io::Error::other)?).env(HAS_FOLDER, "1");
    Ok(Some(folder))
}

/// In the child, before the body. Returns whether the process's `libcuda` now forwards to this simulator.
pub(super) fn take_over() -> Result<bool, String> {
    unsafe extern "C" fn lookup(name: *const u8, len: usize) -> *const c_void {
        // SAFETY: the library passes the parts of a `str`.
        find(unsafe { std::str::from_utf8_unchecked(std::slice::from_raw_parts(name, len)) })
    }
    let has_folder = var_os(HAS_FOLDER).is_some();
    if has_folder {
        hide_the_folder();
    }
    if let Some(forward_to) = forwarding_function() {
        // SAFETY: `lookup` is what the function asks for, and lives as long as the program.
        unsafe { forward_to(lookup) };
        return Ok(true);
    }
    // If no `libcuda` loads at all, as from a folder mounted with `noexec`, no handle can cross to another driver.
    if has_folder && installed::loaded("cuInit").is_ok() {
        let cause = "through LD_PRELOAD or the program's RPATH";
        return Err(format!("another libcuda comes before the simulator's, {cause}, and other libraries would use it"));
    }
    Ok(false)
}

/// Restores the variables, for the programs that the test starts: the library is of no use in those. This process's
/// loader read its search path at the start, and keeps it.
fn hide_the_folder() {
    let rest = join_paths(search_path().into_iter().skip(1)).expect("the folders come from one list");
    // SAFETY: the process runs only this test, whose body has not begun, so no other thread reads the environment.
    unsafe {
        std::env::remove_var(HAS_FOLDER);
        if rest.is_empty() { std::env::remove_var(SEARCH_PATH) } else { std::env::set_var(SEARCH_PATH, rest) }
    }
}

/// The folders that the environment tells the loader to search.
pub(super) fn search_path() -> Vec<std::path::PathBuf> {
    var_os(SEARCH_PATH).filter(|list| !list.is_empty()).map_or_else(Vec::new, |list| split_paths(&list).collect())
}

/// Whether the `libcuda` that this process loads is a simulator's.
pub(super) fn is_simulated() -> bool {
    forwarding_function().is_some()
}

fn forwarding_function() -> Option<unsafe extern "C" fn(Lookup)> {
    let address = installed::loaded("cuscope_sim_forward_to").ok()??;
    // SAFETY: the simulator's libraries define the symbol with this signature.
    Some(unsafe { std::mem::transmute::<*const c_void, unsafe extern "C" fn(Lookup)>(address) })
}
