//! The machine that is simulated.

use crate::code::Code;
use crate::process::print;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::time::Duration;

pub(crate) struct Config {
    pub devices: usize,
    pub device_memory: usize,
    pub memory_pools: bool,
    pub peer_access: bool,
    /// 90 for 9.0.
    pub compute_capability: u32,
    pub instruction_limit: u64,
    pub collective_patience: Duration,
    pub ignore_waits: bool,
    /// It stands in for `libcuda`, and takes its devices from the environment.
    pub as_library: bool,
    /// The runner's `--devices`, which comes before the number in the environment.
    pub runner_devices: Option<usize>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            devices: 2,
            device_memory: 8 << 30,
            memory_pools: true,
            peer_access: true,
            compute_capability: 90,
            instruction_limit: cuscope_ptx::limits::INSTRUCTIONS,
            collective_patience: Duration::from_secs(5),
            ignore_waits: false,
            as_library: false,
            runner_devices: None,
        }
    }
}

impl Config {
    pub fn has_host_pools(&self) -> bool {
        self.memory_pools && driver_version() >= 12090
    }

    /// The physical numbers of the devices that the program sees, in order.
    pub(super) fn visible_devices(&self) -> Result<Vec<usize>, Code> {
        if self.as_library { devices_from_environment(self.runner_devices) } else { Ok((0..self.devices).collect()) }
    }
}

/// Not in `Config`, since looking a function up needs it and must not take the lock.
static DRIVER_VERSION: AtomicI32 = AtomicI32::new(13000);

pub(crate) fn driver_version() -> i32 {
    DRIVER_VERSION.load(SeqCst)
}

pub(crate) fn set_driver_version(version: i32) {
    DRIVER_VERSION.store(version, SeqCst);
}

pub(super) fn uuid_of(physical: usize) -> [u8; 16] {
    let mut uuid = *b"..cuscope-sim-id";
    uuid[..2].copy_from_slice(&(physical as u16).to_le_bytes());
    uuid
}

/// Whether `ulimit -v` leaves room for the addresses that a memory pool reserves. An H100's pool found
/// room in 250 GiB, and none in 100.
pub(super) fn has_addresses_for_a_pool() -> bool {
    #[cfg(target_os = "linux")]
    {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
        // SAFETY: `limit` is writable.
        unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) };
        limit.rlim_cur == libc::RLIM_INFINITY || limit.rlim_cur.saturating_sub(mapped_bytes().unwrap_or(0)) >> 30 >= 200
    }
    #[cfg(not(target_os = "linux"))]
    true
}

/// The addresses that the process has already, which count against the limit. A sanitizer takes terabytes.
#[cfg(target_os = "linux")]
fn mapped_bytes() -> Option<libc::rlim_t> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kib: libc::rlim_t = status.split_once("VmSize:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(kib * 1024)
}

fn devices_from_environment(runner_devices: Option<usize>) -> Result<Vec<usize>, Code> {
    let installed = match (runner_devices, std::env::var("CUSCOPE_SIM_DEVICES")) {
        (Some(count), _) => count,
        (None, Err(_)) => 2,
        (None, Ok(text)) => text.trim().parse().ok().filter(|&count| count <= 1024).ok_or_else(|| {
            print(&format!("cuscope-sim: CUSCOPE_SIM_DEVICES is {text:?}; set it to a number from 0 to 1024"));
            Code::INVALID_VALUE
        })?,
    };
    let Ok(list) = std::env::var("CUDA_VISIBLE_DEVICES") else {
        return Ok((0..installed).collect());
    };
    // As in the real driver, the list ends at its first entry that names no device.
    let by_uuid = |entry: &str| {
        let digits = entry.strip_prefix("GPU-")?.replace('-', "");
        let hex = |n| uuid_of(n).map(|byte| format!("{byte:02x}")).concat();
        (0..installed).find(|&n| !digits.is_empty() && hex(n).starts_with(&digits))
    };
    let visible: Vec<usize> = (list.split(',').map(str::trim))
        .map_while(|entry| entry.parse().ok().filter(|&n| n < installed).or_else(|| by_uuid(entry)))
        .collect();
    let repeats = (1..visible.len()).any(|i| visible[..i].contains(&visible[i]));
    if repeats { Err(Code::INVALID_DEVICE) } else { Ok(visible) }
}
