//! Kernels as Rust closures.

use crate::code::Code;
use crate::ffi::ModuleHandle;
use crate::queue::Operation;
use crate::state::{self, State};
use bytemuck::Pod;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, MutexGuard};

pub(crate) type Body = Arc<dyn Fn(&Kernel<'_>) -> Result<(), Fault> + Send + Sync>;

/// Gives the simulator the behaviour of the PTX entry named `name`.
///
/// The closure runs once for each launch, not once for each GPU thread. It runs on a worker thread
/// and keeps its stream busy until it returns, so it may sleep or block to play a slow kernel.
/// Launching an entry that has no closure is an error.
pub fn register_kernel(name: &str, body: impl Fn(&Kernel<'_>) -> Result<(), Fault> + Send + Sync + 'static) {
    let replaced = state::lock().kernels.insert(name.to_owned(), Arc::new(body));
    drop(replaced); // after the lock: what it captured may call the driver
}

/// A kernel's access to memory that is not there. Return it, and the device is faulted as a real
/// one would be.
#[derive(Debug)]
pub struct Fault(Code);

const NOT_THERE: Fault = Fault(Code::ILLEGAL_ADDRESS);

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the kernel faulted with CUDA error {}", self.0.0)
    }
}

impl std::error::Error for Fault {}

pub(crate) struct Launch {
    pub name: Arc<str>,
    pub module: ModuleHandle,
    pub body: Body,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub args: Vec<Vec<u8>>,
}

impl Launch {
    pub fn run(&self, operation: &Operation) {
        let outcome = catch_unwind(AssertUnwindSafe(|| (self.body)(&Kernel { launch: self, operation })));
        let mut state = state::lock();
        let code = match outcome {
            Ok(Ok(())) => return,
            Ok(Err(Fault(code))) => code,
            Err(_) => {
                state.reports.add(format!("the closure of {} panicked", self.name));
                Code::LAUNCH_FAILED
            }
        };
        state.devices[operation.owner.device].fault.get_or_insert(code);
    }
}

/// One launch of a simulated kernel: its arguments, and its way to memory.
pub struct Kernel<'a> {
    launch: &'a Launch,
    operation: &'a Operation,
}

impl Kernel<'_> {
    /// The argument at `index`. A pointer is a `u64`.
    ///
    /// # Panics
    /// If the entry has no such parameter, or it is not the size of a `T`.
    #[track_caller]
    pub fn arg<T: Pod>(&self, index: usize) -> T {
        let name = &self.launch.name;
        let Some(bytes) = self.launch.args.get(index) else { panic!("{name} has no parameter {index}") };
        assert_eq!(bytes.len(), size_of::<T>(), "the size of parameter {index} of {name}");
        bytemuck::pod_read_unaligned(bytes)
    }

    /// The number of blocks in each dimension.
    pub fn grid(&self) -> [u32; 3] {
        self.launch.grid
    }

    /// The number of threads of a block in each dimension.
    pub fn block(&self) -> [u32; 3] {
        self.launch.block
    }

    /// Reads `len` elements at `address`.
    ///
    /// # Errors
    /// If they are misaligned, or not all inside one allocation.
    pub fn read<T: Pod>(&self, address: u64, len: usize) -> Result<Vec<T>, Fault> {
        let bytes = len.saturating_mul(size_of::<T>());
        let Some(mut state) = self.check::<T>(address, bytes)? else { return Ok(vec![T::zeroed(); len]) };
        let memory = state.for_reading(self.operation, &self.launch.name, address, bytes).ok_or(NOT_THERE)?;
        let mut values = vec![T::zeroed(); len];
        bytemuck::cast_slice_mut(&mut values).copy_from_slice(memory);
        Ok(values)
    }

    /// Writes `values` at `address`.
    ///
    /// # Errors
    /// If they are misaligned, or not all inside one allocation.
    pub fn write<T: Pod>(&self, address: u64, values: &[T]) -> Result<(), Fault> {
        let bytes = size_of_val(values);
        let Some(mut state) = self.check::<T>(address, bytes)? else { return Ok(()) };
        let memory = state.for_writing(self.operation, &self.launch.name, address, bytes).ok_or(NOT_THERE)?;
        memory.copy_from_slice(bytemuck::cast_slice(values));
        Ok(())
    }

    /// Checks an access's alignment and context. Gives the state, unless there is nothing to access.
    fn check<T>(&self, address: u64, len: usize) -> Result<Option<MutexGuard<'static, State>>, Fault> {
        if len == 0 {
            return Ok(None);
        }
        if !address.is_multiple_of(align_of::<T>() as u64) {
            return Err(Fault(Code::MISALIGNED_ADDRESS));
        }
        let mut state = state::lock();
        let (name, runs_in) = (&self.launch.name, self.operation.owner);
        let peers = state.contexts.get(&runs_in.handle).map(|context| context.peers.clone()).unwrap_or_default();
        let foreign = state.memory.holding(address, len).filter(|found| {
            let owner = found.made.owner;
            found.kind.is_on_device() && owner != runs_in && !peers.contains(&owner.id)
        });
        if let Some(foreign) = foreign.map(|found| found.describe()) {
            state.reports.add(format!("{name} in {runs_in}: wrong context for {foreign}"));
        }
        Ok(Some(state))
    }
}

impl fmt::Debug for Kernel<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel").field("name", &self.launch.name).finish_non_exhaustive()
    }
}
