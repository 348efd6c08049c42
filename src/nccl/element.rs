//! What collectives work on, and how they combine it.

use bytemuck::Pod;

/// A type that NCCL knows: `i8`, `u8`, `i32`, `u32`, `i64`, `u64`, `f32`, `f64`, and `half`'s `f16` and `bf16`.
///
/// To move any other type without combining it, [`cast`](crate::DeviceView::cast) it to `u8`.
pub trait Element: Pod + sealed::Typed {}

pub(super) mod sealed {
    pub trait Typed {
        /// Its `ncclDataType_t`.
        const TYPE: i32;
    }
}

macro_rules! elements {
    ($($type:ty = $number:literal),*) => {$(
        impl sealed::Typed for $type {
            const TYPE: i32 = $number;
        }

        impl Element for $type {}
    )*};
}

elements!(i8 = 0, u8 = 1, i32 = 2, u32 = 3, i64 = 4, u64 = 5, half::f16 = 6, f32 = 7, f64 = 8, half::bf16 = 9);

/// How the ranks' elements are combined. The numbers are those of `ncclRedOp_t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reduce {
    /// The sum. Integers wrap around.
    Sum = 0,
    /// The product.
    Product = 1,
    /// The largest.
    Max = 2,
    /// The smallest.
    Min = 3,
    /// The sum, divided by the number of ranks.
    Average = 4,
}
