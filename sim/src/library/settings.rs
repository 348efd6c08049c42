//! The runner's options, on their way to the processes that it runs.
//!
//! They are in a file beside the library, and not in the environment. A tool that passes only some variables on to its
//! children then cannot leave them on the simulator with the wrong devices, or with their reports lost.

use crate::check::{KINDS, ViolationKind};
use crate::model;
use std::io;
use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

/// It has a line `name=value` for each option that was given.
const FILE: &str = "cuscope-sim.settings";

/// The options of `cuscope-sim run`. `None` leaves the simulator's default.
#[derive(Debug, Default)]
#[allow(missing_docs)]
pub struct Settings {
    pub devices: Option<usize>,
    pub device_memory: Option<usize>,
    /// 86 for 8.6.
    pub compute_capability: Option<u32>,
    /// 12040 for 12.4.
    pub driver_version: Option<i32>,
    pub instruction_limit: Option<u64>,
    /// In seconds.
    pub collective_patience: Option<u64>,
    pub trace: bool,
    pub strict: bool,
    pub allowed: Vec<ViolationKind>,
}

impl Settings {
    /// Makes a folder the runner's.
    pub fn write(&self, folder: &Path) -> io::Result<()> {
        fn line(name: &str, value: Option<impl ToString>) -> String {
            value.map_or_else(String::new, |value| format!("{name}={}\n", value.to_string()))
        }
        let lines = [
            line("devices", self.devices),
            line("device-memory", self.device_memory),
            line("compute-capability", self.compute_capability),
            line("driver-version", self.driver_version),
            line("instruction-limit", self.instruction_limit),
            line("collective-patience", self.collective_patience),
            line("trace", Some(self.trace)),
            line("strict", Some(self.strict)),
            self.allowed.iter().map(|kind| line("allow", Some(kind))).collect(),
        ];
        std::fs::write(folder.join(FILE), lines.concat())
    }

    /// Answers `None` if the folder is not the runner's.
    pub(super) fn read(folder: &Path) -> Option<Self> {
        fn value<T: FromStr>(text: &str, name: &str) -> Option<T> {
            text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('=')?.parse().ok())
        }
        let text = std::fs::read_to_string(folder.join(FILE)).ok()?;
        let is_allowed = |kind: &ViolationKind| text.contains(&format!("allow={kind}\n"));
        Some(Self {
            devices: value(&text, "devices"),
            device_memory: value(&text, "device-memory"),
            compute_capability: value(&text, "compute-capability"),
            driver_version: value(&text, "driver-version"),
            instruction_limit: value(&text, "instruction-limit"),
            collective_patience: value(&text, "collective-patience"),
            trace: value(&text, "trace")?,
            strict: value(&text, "strict")?,
            allowed: KINDS.iter().copied().filter(is_allowed).collect(),
        })
    }

    /// Sets the simulated machine up.
    pub(super) fn apply(&self) {
        model::lock().config().runner_devices = self.devices;
        self.devices.into_iter().for_each(crate::set_devices);
        self.device_memory.into_iter().for_each(crate::set_device_memory);
        self.driver_version.into_iter().for_each(crate::set_driver_version);
        self.instruction_limit.into_iter().for_each(crate::set_instruction_limit);
        self.collective_patience.map(Duration::from_secs).into_iter().for_each(crate::set_collective_patience);
        if let Some(capability) = self.compute_capability {
            crate::set_compute_capability(capability / 10, capability % 10);
        }
        if self.trace {
            model::set_tracing(true);
        }
    }
}
