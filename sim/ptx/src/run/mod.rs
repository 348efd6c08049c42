//! The interpreter. It runs one instruction for all lanes of a warp at a time, on the calling thread.
//!
//! | File | What it does |
//! |---|---|
//! | `grid.rs`, `block.rs`, `warp.rs`, `frame.rs` | the state of a launch at each level, and whose turn it is |
//! | `step.rs` | a warp's turn, which hands each instruction to one of the files below |
//! | `compute.rs`, `choice.rs`, `special.rs` | registers |
//! | `access.rs`, `inspect.rs`, `window.rs`, `transfer.rs` | finding and checking memory, and loads, stores and atomics |
//! | `asynchronous.rs` | `cp.async` and `mbarrier` |
//! | `collective.rs`, `exchange.rs`, `barrier.rs` | what threads do together |
//! | `call.rs` | calls, the stack, `printf` and `assert` |
//! | `report.rs` | the words of a finding |

mod access;
mod asynchronous;
mod barrier;
mod block;
mod call;
mod choice;
mod collective;
mod compute;
mod exchange;
mod frame;
mod grid;
mod inspect;
mod report;
mod special;
mod step;
mod transfer;
mod warp;
mod window;

use crate::check::{Finding, Touched, View};
use crate::limits;
use crate::memory::GlobalMemory;
use crate::program::{Kernel, Module};

/// One launch of a kernel.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Launch<'a> {
    /// The number of blocks in each dimension.
    pub grid: [u32; 3],
    /// The number of threads of a block in each dimension. There may be 1,024 in all.
    pub block: [u32; 3],
    /// The bytes of all arguments, placed as [`Kernel::parameters`] says.
    pub parameters: &'a [u8],
    /// The size of a block's `.extern .shared` array.
    pub dynamic_shared_bytes: u32,
    /// The arguments for which it is known what the kernel may touch.
    pub views: &'a [View],
    /// Where the module's variables are in global memory. See [`Module::initialize`].
    pub data_address: u64,
    /// Whether the whole grid may synchronize, as after `cuLaunchCooperativeKernel`.
    pub is_cooperative: bool,
    /// How many the device has.
    pub multiprocessors: u32,
    /// The multiprocessors that the blocks are dealt to, if not all of them.
    pub partition: Option<std::ops::Range<u32>>,
    /// How many blocks the device can hold at once. A block that waits for a later one than that waits for ever.
    pub resident_blocks: usize,
    /// The kernel counts as endless after so many warp instructions in which no warp has ended.
    pub instruction_limit: u64,
    /// Whether reading the clock waits until that much real time has passed. It changes no result.
    pub keeps_real_time: bool,
}

impl<'a> Launch<'a> {
    /// A launch on a small device, with no views and no dynamic shared memory.
    pub fn new(grid: [u32; 3], block: [u32; 3], parameters: &'a [u8]) -> Self {
        Self {
            grid,
            block,
            parameters,
            dynamic_shared_bytes: 0,
            views: &[],
            data_address: 0,
            is_cooperative: false,
            multiprocessors: 16,
            partition: None,
            resident_blocks: 32,
            instruction_limit: limits::INSTRUCTIONS,
            keeps_real_time: false,
        }
    }

    fn threads_in_block(&self) -> usize {
        self.block.iter().fold(1, |product, &size| usize::saturating_mul(product, size as usize))
    }
}

/// What came of a launch.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Outcome {
    /// Why the kernel stopped before its end.
    pub fault: Option<Fault>,
    /// Its mistakes: at most one of each kind for each variable, allocation or argument.
    pub findings: Vec<Finding>,
    /// The global memory that it touched.
    pub footprint: Vec<Touched>,
    /// The addresses that it wrote atomically after a fence. Another launch can synchronize with it through those.
    pub released: Vec<u64>,
    /// What `printf` wrote.
    pub stdout: String,
    /// The message of a failed `assert`, or the place of a `trap`.
    pub stderr: String,
    /// How many warp instructions it ran.
    pub instructions: u64,
    /// The simulated time that it took, as `%globaltimer` counts it.
    pub nanoseconds: u64,
}

/// Why a kernel stopped before its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// It touched memory that is not there, or overflowed its stack.
    IllegalAddress,
    /// An address was not a multiple of its access's size.
    MisalignedAddress,
    /// It ran `trap`.
    Trap,
    /// An `assert` failed.
    Assertion,
    /// It would never have ended.
    Hang,
    /// It reached something that is not simulated.
    Unsupported,
}

type Step<T = ()> = Result<T, Fault>;

impl Module {
    /// Runs one of this module's kernels to its end, with every check on. The same input gives the same outcome.
    ///
    /// # Panics
    /// If a block has no thread, or more than 1,024.
    pub fn run(&self, kernel: &Kernel, launch: &Launch<'_>, memory: &mut dyn GlobalMemory) -> Outcome {
        assert!((1..=1024).contains(&launch.threads_in_block()), "a block must have 1 to 1,024 threads");
        grid::Grid::new(self, kernel, launch, memory).run()
    }

    /// Names the thread and the line that touched the first byte of a part of a launch's footprint.
    pub fn describe_first_access(&self, touched: &Touched, grid: [u32; 3], block: [u32; 3]) -> String {
        report::describe_thread(self, grid, block, touched.first)
    }
}
