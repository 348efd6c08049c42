//! The types of elements, and the arithmetic on them.

use bytemuck::{Pod, bytes_of, pod_read_unaligned};
use half::{bf16, f16};

/// `ncclRedOp_t`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reduction {
    Sum,
    Product,
    Max,
    Min,
    Average,
}

impl Reduction {
    pub fn from_number(number: i32) -> Option<Self> {
        [Self::Sum, Self::Product, Self::Max, Self::Min, Self::Average].get(usize::try_from(number).ok()?).copied()
    }
}

/// Combines the ranks' arrays, which have one length, in the order of the ranks.
type Reduce = fn(&[&[u8]], Reduction) -> Vec<u8>;

/// `ncclDataType_t`.
#[derive(Clone, Copy)]
pub(crate) struct Element {
    pub name: &'static str,
    pub size: usize,
    /// `None` for a type that the simulator can only move.
    pub reduce: Option<Reduce>,
}

impl Element {
    pub fn from_number(number: i32) -> Option<Self> {
        fn of<T: Number>(name: &'static str) -> Option<Element> {
            Some(Element { name, size: size_of::<T>(), reduce: Some(reduce::<T>) })
        }
        match number {
            0 => of::<i8>("i8"),
            1 => of::<u8>("u8"),
            2 => of::<i32>("i32"),
            3 => of::<u32>("u32"),
            4 => of::<i64>("i64"),
            5 => of::<u64>("u64"),
            6 => of::<f16>("f16"),
            7 => of::<f32>("f32"),
            8 => of::<f64>("f64"),
            9 => of::<bf16>("bf16"),
            10 => Some(Self { name: "f8e4m3", size: 1, reduce: None }),
            11 => Some(Self { name: "f8e5m2", size: 1, reduce: None }),
            _ => None,
        }
    }
}

trait Number: Pod {
    /// `values` is not empty.
    fn combine(values: impl ExactSizeIterator<Item = Self>, how: Reduction) -> Self;
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Number for $type {
            fn combine(values: impl ExactSizeIterator<Item = Self>, how: Reduction) -> Self {
                let ranks = values.len() as i128;
                match how {
                    Reduction::Sum => values.fold(0, Self::wrapping_add),
                    Reduction::Product => values.fold(1, Self::wrapping_mul),
                    Reduction::Max => values.fold(Self::MIN, Self::max),
                    Reduction::Min => values.fold(Self::MAX, Self::min),
                    Reduction::Average => (i128::from(values.fold(0, Self::wrapping_add)) / ranks) as Self,
                }
            }
        }
    )*};
}

macro_rules! floats {
    ($($type:ty: $from_f64:expr),*) => {$(
        impl Number for $type {
            fn combine(values: impl ExactSizeIterator<Item = Self>, how: Reduction) -> Self {
                let share: Self = $from_f64(1.0 / values.len() as f64);
                let combined = match how {
                    Reduction::Sum => values.reduce(|a, b| a + b),
                    Reduction::Product => values.reduce(|a, b| a * b),
                    Reduction::Max => values.reduce(Self::max),
                    Reduction::Min => values.reduce(Self::min),
                    // Scaling first keeps the sum in range.
                    Reduction::Average => values.map(|value| value * share).reduce(|a, b| a + b),
                };
                combined.unwrap_or_default()
            }
        }
    )*};
}

integers!(i8, u8, i32, u32, i64, u64);
floats!(f16: f16::from_f64, bf16: bf16::from_f64, f32: |value: f64| value as f32, f64: |value: f64| value);

fn reduce<T: Number>(arrays: &[&[u8]], how: Reduction) -> Vec<u8> {
    let mut result = Vec::with_capacity(arrays[0].len());
    for start in (0..arrays[0].len()).step_by(size_of::<T>()) {
        let values = arrays.iter().map(|array| pod_read_unaligned::<T>(&array[start..start + size_of::<T>()]));
        result.extend_from_slice(bytes_of(&T::combine(values, how)));
    }
    result
}
