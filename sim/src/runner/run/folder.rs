//! The temporary folder that has the simulator's `libcuda`, and the variables that lead programs there.

use cuscope_sim::__library::{OTHER_NAMES, Settings};
use nix::sys::statvfs::{FsFlags, statvfs};
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

static LIBCUDA: &[u8] = cuscope_macros::shared_library!("src/library/whole.rs");

/// Where `cust_raw` looks for a toolkit, after `CUDA_LIBRARY_PATH`.
const TOOLKITS: [&str; 2] = ["/usr/local/cuda/lib64", "/opt/cuda/lib64"];

/// It is laid out like a toolkit, and is removed when it is dropped.
pub struct Folder(TempDir);

impl Folder {
    pub fn make(settings: &Settings) -> io::Result<Self> {
        let folder = Self(TempDir::with_prefix("cuscope-sim-")?);
        let libraries = folder.libraries();
        if libraries.to_string_lossy().contains([':', ';']) {
            return Err(io::Error::other("a folder on a search path cannot have `:` or `;` in its name"));
        }
        if statvfs(folder.0.path())?.flags().contains(FsFlags::ST_NOEXEC) {
            return Err(io::Error::other("it is mounted with `noexec`"));
        }
        std::fs::create_dir(&libraries)?;
        std::fs::write(libraries.join("libcuda.so.1"), LIBCUDA)?;
        OTHER_NAMES.iter().try_for_each(|name| std::os::unix::fs::symlink("libcuda.so.1", libraries.join(name)))?;
        settings.write(&libraries)?;
        Ok(folder)
    }

    /// Where the library is, with the settings and the journal beside it.
    pub fn libraries(&self) -> PathBuf {
        self.0.path().join("lib64")
    }

    /// The variables with which the loader, and a linker that is given `-lcuda`, find the simulator.
    pub fn environment(&self) -> Vec<(&'static str, OsString)> {
        let first_in = |variable| {
            let mut list = self.libraries().into_os_string();
            // An empty entry would mean the current folder.
            if let Some(rest) = std::env::var_os(variable).filter(|rest| !rest.is_empty()) {
                list.extend([":".into(), rest]);
            }
            (variable, list)
        };
        let mut variables = vec![first_in("LD_LIBRARY_PATH"), first_in("LIBRARY_PATH")];
        // Cargo builds `cust_raw` again when this changes, so it is set only where that crate would not build at all.
        if std::env::var_os("CUDA_LIBRARY_PATH").is_none() && !TOOLKITS.iter().any(|path| Path::new(path).is_dir()) {
            variables.push(("CUDA_LIBRARY_PATH", self.0.path().into()));
        }
        variables
    }
}
