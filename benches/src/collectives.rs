//! An all-reduce between two ranks. They share the GPU, so each is a process, and they talk over loopback.

use crate::measure::{Timer, is_wanted, row};
use crate::raw::{Handle, call};
use cuscope::nccl::{Communicator, Id, Reduce};
use cuscope::{Context, DeviceBuffer, Graph, Stream};
use std::io::{Read, Write, stdin};
use std::process::{Command, Stdio};
use std::ptr::null_mut;
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// Set to the rank's number in its process.
pub const RANK: &str = "CUSCOPE_BENCH_RANK";

const SIZES: [(&str, usize); 2] = [("4 KiB", 4 << 10), ("64 MiB", 64 << 20)];
const WAYS: [&str; 4] = ["raw", "raw, with calls that do not block", "cuscope", "cuscope, as a graph"];
const IN_PROGRESS: i32 = 7;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct RawId([u8; 128]);

/// `ncclConfig_t` of NCCL 2.14: its size, a magic number, the version, and whether calls block.
#[repr(C)]
pub struct Config(usize, u32, u32, i32);

crate::raw::functions! {
    Nccl in "libnccl.so.2":
    ncclCommInitRankConfig(*mut Handle, i32, RawId, i32, *mut Config);
    ncclCommGetAsyncError(Handle, *mut i32);
    ncclAllReduce(u64, u64, usize, i32, i32, Handle, Handle);
}

/// One rank of three groups, one for each way to call NCCL.
struct Rank {
    nccl: Nccl,
    /// The first blocks, and the second does not.
    raw: [usize; 2],
    ours: Communicator,
    stream: Stream,
    /// For each size: a buffer for the raw calls, one for ours, and a graph.
    memory: [(DeviceBuffer<f32>, DeviceBuffer<f32>, Graph); 2],
}

/// Takes the answer of a call, and waits until NCCL has finished that.
fn finish(nccl: &Nccl, comm: Handle, mut state: i32) {
    while state == IN_PROGRESS {
        call!(nccl, ncclCommGetAsyncError(comm, &mut state));
    }
    assert_eq!(state, 0, "NCCL has failed");
}

impl Rank {
    fn join(gpu: &Context, rank: usize, ids: [Id; 3]) -> Self {
        let (nccl, stream) = (Nccl::load(), Stream::new_in(gpu).unwrap());
        let _scope = stream.enter().unwrap();
        let raw = [(ids[0], 1), (ids[1], 0)].map(|(id, blocking)| {
            let (mut comm, mut config) = (null_mut(), Config(size_of::<Config>(), 0xcafe_beef, 21400, blocking));
            // SAFETY: the handle and the configuration are writable.
            let answer =
                unsafe { (nccl.ncclCommInitRankConfig)(&mut comm, 2, RawId(id.to_bytes()), rank as i32, &mut config) };
            finish(&nccl, comm, answer);
            comm as usize
        });
        let ours = Communicator::join(gpu, ids[2], rank, 2, Duration::from_secs(60)).unwrap();
        let memory = SIZES.map(|(_, bytes)| {
            let [for_raw, mut buffer] = [(); 2].map(|()| DeviceBuffer::<f32>::zeroed(bytes / 4).unwrap());
            let (graph, ()) = stream.capture(|| ours.all_reduce(&mut buffer, Reduce::Sum, &stream)).unwrap();
            (for_raw, buffer, graph)
        });
        Self { nccl, raw, ours, stream, memory }
    }

    /// Makes one all-reduce, waits for it, and gives the time that queuing it took.
    fn all_reduce(&mut self, size: usize, way: usize) -> Duration {
        const FLOAT: i32 = 7;
        const SUM: i32 = 0;
        let (for_raw, buffer, graph) = &mut self.memory[size];
        let (address, stream) = (for_raw.device_ptr_mut(&self.stream).unwrap(), self.stream.as_raw());
        let start = Instant::now();
        match way {
            0 | 1 => {
                let comm = self.raw[way] as Handle;
                // SAFETY: the buffer has so many floats, and the handles are alive.
                let answer =
                    unsafe { (self.nccl.ncclAllReduce)(address, address, for_raw.len(), FLOAT, SUM, comm, stream) };
                finish(&self.nccl, comm, answer);
            }
            2 => self.ours.all_reduce(buffer, Reduce::Sum, &self.stream).unwrap(),
            _ => graph.launch(&self.stream).unwrap(),
        }
        let queuing = start.elapsed();
        self.stream.synchronize().unwrap();
        queuing
    }
}

fn process_for(rank: usize) -> Command {
    let mut process = Command::new(std::env::current_exe().unwrap());
    process.args(std::env::args().skip(1)).envs([RANK, "NCCL_HOSTID"].map(|name| (name, rank.to_string())));
    process.envs([("NCCL_SOCKET_IFNAME", "=lo"), ("NCCL_IB_DISABLE", "1"), ("NCCL_RAS_ENABLE", "0")]);
    process
}

fn row_names(size: &str) -> [String; 2] {
    [format!("all-reduce {size}, and wait"), format!("all-reduce {size}: the call alone")]
}

pub fn run() {
    if SIZES.iter().flat_map(|(size, _)| row_names(size)).any(|name| is_wanted(&name)) {
        assert!(process_for(0).status().unwrap().success());
    }
}

/// Rank 0 measures. It sends the ids to rank 1, and then two bytes for each all-reduce that this is to make.
pub fn lead(gpu: &Context) {
    let mut follower = process_for(1).stdin(Stdio::piped()).spawn().unwrap();
    let (mut orders, ids) = (follower.stdin.take().unwrap(), [(); 3].map(|()| Id::new(gpu).unwrap()));
    orders.write_all(ids.map(Id::to_bytes).as_flattened()).unwrap();
    let both = Mutex::new((Rank::join(gpu, 0, ids), orders));
    let once = |size: usize, way: usize| {
        let (rank, orders) = &mut *both.lock().unwrap();
        orders.write_all(&[size as u8, way as u8]).unwrap();
        rank.all_reduce(size, way)
    };
    for (size, (name, _)) in SIZES.into_iter().enumerate() {
        for (work, with_the_wait) in row_names(name).into_iter().zip([true, false]) {
            let contenders = [0, 1, 2, 3].map(|way| {
                move |timer: &Timer| {
                    let _scope = gpu.enter().unwrap();
                    match with_the_wait {
                        true => timer.time(|| _ = once(size, way)),
                        false => timer
                            .report((0..4).map(|_| once(size, way)).skip(1).sum::<Duration>().as_nanos() as f64 / 3.0),
                    }
                }
            });
            row(&work, 4, &[1], &[0, 1, 2, 3].map(|way| (WAYS[way], &contenders[way] as _)));
        }
    }
    drop(both);
    assert!(follower.wait().unwrap().success());
}

pub fn follow(gpu: &Context) {
    let (mut ids, mut order) = ([[0; 128]; 3], [0; 2]);
    stdin().read_exact(ids.as_flattened_mut()).unwrap();
    let mut rank = Rank::join(gpu, 1, ids.map(|id| Id::from_bytes(&id).unwrap()));
    let _scope = gpu.enter().unwrap();
    while stdin().read_exact(&mut order).is_ok() {
        rank.all_reduce(order[0].into(), order[1].into());
    }
}
