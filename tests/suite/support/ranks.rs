//! Runs a test's body once for each rank: on threads with a simulated device each, or in processes that share the GPU.

use cuscope::nccl::{Communicator, Id};
use cuscope::{Context, DeviceBuffer, Pod, Result, Stream, sim};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

const RANK: &str = "TEST_RANK";
const FOLDER: &str = "TEST_RANKS_FOLDER";

pub struct Rank {
    pub number: usize,
    pub size: usize,
    pub gpu: Context,
    pub stream: Stream,
    /// The ranks' messages are files in it.
    folder: PathBuf,
}

/// It must be the last thing that a test does, since each process runs the test from its start.
pub fn ranks(size: usize, body: impl Fn(&Rank) -> Result<()> + Sync) {
    let run = |number: usize, device: usize, folder: &Path| {
        let gpu = Context::primary(device).unwrap();
        let rank = Rank { number, size, stream: Stream::new_in(&gpu).unwrap(), gpu, folder: folder.to_owned() };
        body(&rank).unwrap_or_else(|error| panic!("rank {number}: {error}"));
    };
    if let Ok(number) = std::env::var(RANK) {
        return run(number.parse().unwrap(), 0, Path::new(&std::env::var_os(FOLDER).unwrap()));
    }
    let folder = tempfile::tempdir().unwrap();
    let (folder, run) = (folder.path(), &run);
    sim::set_devices(size.max(2));
    std::thread::scope(|scope| {
        for number in 0..size {
            scope.spawn(
                move || if sim::is_active() { run(number, number, folder) } else { run_process(number, folder) },
            );
        }
    });
}

fn run_process(number: usize, folder: &Path) {
    let mut process = Command::new(std::env::current_exe().unwrap());
    process.args(std::env::args().skip(1)).env_remove("CUSCOPE_TEST_CHILD");
    // NCCL lets ranks share a GPU only if it takes them for different machines.
    process.envs([RANK, "NCCL_HOSTID"].map(|name| (name, number.to_string()))).env(FOLDER, folder);
    let output = process.envs(LOOPBACK_ONLY).output().unwrap();
    let has_died = folder.join(format!("dead {number}")).exists();
    assert!(output.status.success() != has_died, "rank {number}: {}", String::from_utf8_lossy(&output.stderr));
}

const LOOPBACK_ONLY: [(&str, &str); 3] =
    [("NCCL_SOCKET_IFNAME", "=lo"), ("NCCL_IB_DISABLE", "1"), ("NCCL_RAS_ENABLE", "0")];

/// Keeps NCCL off the network, in a test that does not use [`ranks`].
pub fn stay_on_loopback() {
    for (name, value) in LOOPBACK_ONLY.into_iter().filter(|(name, value)| std::env::var(name).as_deref() != Ok(value)) {
        // SAFETY: a test has its process to itself, and makes its first call before it starts threads.
        unsafe { std::env::set_var(name, value) };
    }
}

impl Rank {
    pub fn tell(&self, subject: &str, bytes: &[u8]) {
        let draft = self.folder.join(format!("draft {}", self.number));
        std::fs::write(&draft, bytes).and_then(|()| std::fs::rename(draft, self.folder.join(subject))).unwrap();
    }

    pub fn hear(&self, subject: &str) -> Vec<u8> {
        super::eventually(|| self.folder.join(subject).exists());
        std::fs::read(self.folder.join(subject)).unwrap()
    }

    /// Waits until every rank has come to the point with this name.
    pub fn meet(&self, point: &str) {
        self.tell(&format!("{point} {}", self.number), &[]);
        (0..self.size).for_each(|other| drop(self.hear(&format!("{point} {other}"))));
    }

    pub fn join(&self) -> Result<Communicator> {
        self.join_group("all", self.size)
    }

    /// Joins a group of the first `size` ranks.
    pub fn join_group(&self, name: &str, size: usize) -> Result<Communicator> {
        if self.number == 0 {
            self.tell(name, &Id::new(&self.gpu)?.to_bytes());
        }
        Communicator::join(&self.gpu, Id::from_bytes(&self.hear(name))?, self.number, size, Duration::from_secs(60))
    }

    pub fn buffer<T: Pod>(&self, values: &[T]) -> Result<DeviceBuffer<T>> {
        DeviceBuffer::from_slice_in(values, &self.stream)
    }

    /// On a GPU this kills the process. On the simulator it returns, and the rank's body should.
    pub fn die(&self) {
        if sim::is_active() {
            return assert_eq!(sim::fail_rank(self.number), 1);
        }
        self.tell(&format!("dead {}", self.number), &[]);
        #[cfg(unix)]
        // SAFETY: it has no requirement.
        unsafe {
            libc::raise(libc::SIGKILL)
        };
    }
}
