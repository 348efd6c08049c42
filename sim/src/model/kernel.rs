//! A launch, and the Rust closures that can stand in for a kernel.

use super::handle::{Address, ModuleHandle};
use super::hardware::LaunchShape;
use crate::code::Code;
use bytemuck::Pod;
use cuscope_ptx::{Module, Parameter, View};
use std::ffi::CString;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

pub(crate) type Body = Arc<dyn Fn(&Kernel<'_>) -> Result<(), Fault> + Send + Sync>;

/// Memory as one closure sees it. Each method gives `None` unless the range lies inside one allocation.
pub(super) trait ClosureMemory: Sync {
    fn read(&self, address: Address, len: usize, receive: &mut dyn FnMut(&[u8])) -> Option<()>;
    fn write(&self, address: Address, bytes: &[u8]) -> Option<()>;
}

/// A kernel's access to memory that is not there. Return it, and all later work fails, as it
/// does after a fault on a GPU.
#[derive(Debug)]
pub struct Fault(pub(super) Code);

const NOT_THERE: Fault = Fault(Code::ILLEGAL_ADDRESS);

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the kernel faulted with CUDA error {}", self.0.0)
    }
}

impl std::error::Error for Fault {}

/// One kernel of a parsed module.
#[derive(Clone)]
pub(crate) struct Entry {
    pub module: Arc<Module>,
    pub index: usize,
}

impl Entry {
    pub fn kernel(&self) -> &cuscope_ptx::Kernel {
        &self.module.kernels().as_slice()[self.index]
    }

    pub fn c_name(&self) -> CString {
        CString::new(self.kernel().name()).expect("a name in PTX has no NUL")
    }

    /// Its static shared memory.
    pub fn shared_bytes(&self) -> u64 {
        self.module.shared_bytes(self.kernel())
    }
}

pub(crate) enum Behaviour {
    Closure(Body),
    Ptx(Program),
}

/// What only the interpreter needs of a launch.
pub(crate) struct Program {
    pub entry: Entry,
    pub data_address: Address,
    pub multiprocessors: Range<u32>,
    pub resident_blocks: u64,
    pub instruction_limit: u64,
}

pub(crate) struct Launch {
    /// As reports have it: "kernel `add`".
    pub name: Arc<str>,
    pub module: ModuleHandle,
    pub behaviour: Behaviour,
    pub shape: LaunchShape,
    /// The bytes of all arguments, and where each is among them.
    pub parameters: Vec<u8>,
    pub layout: Vec<Parameter>,
    pub views: Vec<View>,
}

impl Launch {
    /// Whether it is interpreted, and its module has variables.
    pub(super) fn has_variables(&self) -> bool {
        matches!(&self.behaviour, Behaviour::Ptx(program) if program.data_address != 0)
    }

    /// An error is the fault that the device gets.
    pub(super) fn run_closure(&self, body: &Body, memory: &dyn ClosureMemory) -> Result<(), Code> {
        body(&Kernel { launch: self, memory }).map_err(|Fault(code)| code)
    }
}

/// One launch of a simulated kernel: its arguments, and its way to memory.
pub struct Kernel<'a> {
    launch: &'a Launch,
    memory: &'a dyn ClosureMemory,
}

impl Kernel<'_> {
    /// The argument at `index`. A pointer is a `u64`.
    ///
    /// # Panics
    /// If the entry has no such parameter, or it is not the size of a `T`.
    #[track_caller]
    pub fn arg<T: Pod>(&self, index: usize) -> T {
        let name = &self.launch.name;
        let Some(at) = self.launch.layout.get(index) else { panic!("{name} has no parameter {index}") };
        let bytes = &self.launch.parameters[at.offset..][..at.size];
        assert_eq!(bytes.len(), size_of::<T>(), "the size of parameter {index} of {name}");
        bytemuck::pod_read_unaligned(bytes)
    }

    /// The number of blocks in each dimension.
    pub fn grid(&self) -> [u32; 3] {
        self.launch.shape.grid
    }

    /// The number of threads of a block in each dimension.
    pub fn block(&self) -> [u32; 3] {
        self.launch.shape.block
    }

    /// Reads `len` elements at `address`.
    ///
    /// # Errors
    /// If they are misaligned, or not all inside one allocation.
    pub fn read<T: Pod>(&self, address: u64, len: usize) -> Result<Vec<T>, Fault> {
        read_elements(self.memory, address, len)
    }

    /// Writes `values` at `address`.
    ///
    /// # Errors
    /// If they are misaligned, or not all inside one allocation.
    pub fn write<T: Pod>(&self, address: u64, values: &[T]) -> Result<(), Fault> {
        write_elements(self.memory, address, values)
    }
}

pub(super) fn read_elements<T: Pod>(memory: &dyn ClosureMemory, address: Address, len: usize) -> Result<Vec<T>, Fault> {
    let bytes = len.saturating_mul(size_of::<T>());
    if bytes == 0 {
        return Ok(vec![T::zeroed(); len]);
    }
    check_alignment::<T>(address)?;
    // Allocated only once the range is known to exist, since `len` may be absurd.
    let mut values = Vec::new();
    let mut receive = |found: &[u8]| {
        values = vec![T::zeroed(); len];
        bytemuck::cast_slice_mut(&mut values).copy_from_slice(found);
    };
    memory.read(address, bytes, &mut receive).ok_or(NOT_THERE)?;
    Ok(values)
}

pub(super) fn write_elements<T: Pod>(memory: &dyn ClosureMemory, address: Address, values: &[T]) -> Result<(), Fault> {
    if size_of_val(values) == 0 {
        return Ok(());
    }
    check_alignment::<T>(address)?;
    memory.write(address, bytemuck::cast_slice(values)).ok_or(NOT_THERE)
}

fn check_alignment<T>(address: Address) -> Result<(), Fault> {
    if address.is_multiple_of(align_of::<T>() as u64) { Ok(()) } else { Err(Fault(Code::MISALIGNED_ADDRESS)) }
}

impl fmt::Debug for Kernel<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel").field("name", &self.launch.name).finish_non_exhaustive()
    }
}
