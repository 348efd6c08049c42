//! The questions that a device or a kernel can be asked.

/// A `CUdevice_attribute`, for [`Device::attribute`](crate::Device::attribute).
///
/// The constants have the names of `cuda.h`. For any other attribute, give its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct DeviceAttribute(pub i32);

impl DeviceAttribute {
    /// The most threads that a block can have.
    pub const MAX_THREADS_PER_BLOCK: Self = Self(1);
    /// The largest block along x.
    pub const MAX_BLOCK_DIM_X: Self = Self(2);
    /// The largest block along y.
    pub const MAX_BLOCK_DIM_Y: Self = Self(3);
    /// The largest block along z.
    pub const MAX_BLOCK_DIM_Z: Self = Self(4);
    /// The largest grid along x.
    pub const MAX_GRID_DIM_X: Self = Self(5);
    /// The largest grid along y.
    pub const MAX_GRID_DIM_Y: Self = Self(6);
    /// The largest grid along z.
    pub const MAX_GRID_DIM_Z: Self = Self(7);
    /// The bytes of shared memory that a block has without asking.
    pub const MAX_SHARED_MEMORY_PER_BLOCK: Self = Self(8);
    /// The bytes of constant memory.
    pub const TOTAL_CONSTANT_MEMORY: Self = Self(9);
    /// The threads of a warp.
    pub const WARP_SIZE: Self = Self(10);
    /// The 32-bit registers that a block can have.
    pub const MAX_REGISTERS_PER_BLOCK: Self = Self(12);
    /// The usual clock rate, in kHz.
    pub const CLOCK_RATE: Self = Self(13);
    /// How many multiprocessors there are.
    pub const MULTIPROCESSOR_COUNT: Self = Self(16);
    /// 1 if it shares the host's memory.
    pub const INTEGRATED: Self = Self(18);
    /// Its PCI bus.
    pub const PCI_BUS_ID: Self = Self(33);
    /// Its slot on that bus.
    pub const PCI_DEVICE_ID: Self = Self(34);
    /// The memory's highest clock rate, in kHz.
    pub const MEMORY_CLOCK_RATE: Self = Self(36);
    /// The width of the memory's bus, in bits.
    pub const GLOBAL_MEMORY_BUS_WIDTH: Self = Self(37);
    /// The bytes of L2 cache.
    pub const L2_CACHE_SIZE: Self = Self(38);
    /// The most threads that a multiprocessor holds at once.
    pub const MAX_THREADS_PER_MULTIPROCESSOR: Self = Self(39);
    /// How many copies can run beside kernels.
    pub const ASYNC_ENGINE_COUNT: Self = Self(40);
    /// Its PCI domain.
    pub const PCI_DOMAIN_ID: Self = Self(50);
    /// The first number of its compute capability.
    pub const COMPUTE_CAPABILITY_MAJOR: Self = Self(75);
    /// The second number of its compute capability.
    pub const COMPUTE_CAPABILITY_MINOR: Self = Self(76);
    /// The bytes of shared memory of a multiprocessor.
    pub const MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: Self = Self(81);
    /// The 32-bit registers of a multiprocessor.
    pub const MAX_REGISTERS_PER_MULTIPROCESSOR: Self = Self(82);
    /// 1 if it has cooperative launches.
    pub const COOPERATIVE_LAUNCH: Self = Self(95);
    /// The most bytes of shared memory that a block can have.
    pub const MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: Self = Self(97);
    /// The most blocks that a multiprocessor holds at once.
    pub const MAX_BLOCKS_PER_MULTIPROCESSOR: Self = Self(106);
    /// 1 if it has a stream-ordered memory pool.
    pub const MEMORY_POOLS_SUPPORTED: Self = Self(115);
    /// The host's nearest NUMA node, or -1.
    pub(crate) const HOST_NUMA_ID: Self = Self(134);
    /// 1 if it can use pools of host memory.
    pub(crate) const HOST_NUMA_MEMORY_POOLS_SUPPORTED: Self = Self(142);
}

/// A `CUfunction_attribute`, for [`Function::attribute`](crate::Function::attribute).
///
/// The constants have the names of `cuda.h`. For any other attribute, give its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct FunctionAttribute(pub i32);

impl FunctionAttribute {
    /// The most threads of a block, given its registers and launch bounds.
    pub const MAX_THREADS_PER_BLOCK: Self = Self(0);
    /// The static shared memory of a block.
    pub const SHARED_SIZE_BYTES: Self = Self(1);
    /// The constant memory that it needs.
    pub const CONST_SIZE_BYTES: Self = Self(2);
    /// The local memory of a thread.
    pub const LOCAL_SIZE_BYTES: Self = Self(3);
    /// The registers of a thread.
    pub const NUM_REGS: Self = Self(4);
    /// The virtual architecture that it was compiled for, such as 80.
    pub const PTX_VERSION: Self = Self(5);
    /// The architecture of its machine code, such as 90.
    pub const BINARY_VERSION: Self = Self(6);
    /// The dynamic shared memory that it is allowed at present. A launch raises this as it needs.
    pub const MAX_DYNAMIC_SHARED_SIZE_BYTES: Self = Self(8);
    /// The blocks along x of the cluster that it requires, or 0.
    pub(crate) const REQUIRED_CLUSTER_WIDTH: Self = Self(11);
    /// The blocks along y of the cluster that it requires, or 0.
    pub(crate) const REQUIRED_CLUSTER_HEIGHT: Self = Self(12);
    /// The blocks along z of the cluster that it requires, or 0.
    pub(crate) const REQUIRED_CLUSTER_DEPTH: Self = Self(13);
}
