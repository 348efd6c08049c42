//! The shape of a launch.

/// The shape of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct LaunchConfig {
    /// The number of blocks in each dimension.
    pub grid: [u32; 3],
    /// The number of threads of a block in each dimension.
    pub block: [u32; 3],
    /// The dynamic shared memory of a block, in bytes.
    pub shared_bytes: u32,
    /// Whether all blocks run at once, so that they can wait for each other.
    pub is_cooperative: bool,
}

impl LaunchConfig {
    /// A grid of blocks, with no dynamic shared memory.
    pub const fn new(grid: [u32; 3], block: [u32; 3]) -> Self {
        Self { grid, block, shared_bytes: 0, is_cooperative: false }
    }

    /// At least one thread for each of `count` elements, in blocks of 256 along x. The kernel must
    /// check its index against the count.
    pub const fn for_elements(count: u32) -> Self {
        Self::new([if count == 0 { 1 } else { count.div_ceil(256) }, 1, 1], [256, 1, 1])
    }

    /// The same shape, with dynamic shared memory. It may be more than 48 KiB, up to the device's limit.
    #[must_use]
    pub const fn with_shared_bytes(self, shared_bytes: u32) -> Self {
        Self { shared_bytes, ..self }
    }

    /// The same shape, as a cooperative launch, which `grid.sync()` needs. The grid can have at most
    /// [`blocks_per_multiprocessor`](crate::Function::blocks_per_multiprocessor) for each multiprocessor of the
    /// stream's device or partition.
    #[must_use]
    pub const fn cooperative(self) -> Self {
        Self { is_cooperative: true, ..self }
    }
}
