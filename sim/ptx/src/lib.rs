//! Runs CUDA kernels from their PTX on the CPU.

#![forbid(unsafe_code)]

pub mod lanes;
pub mod modifiers;
pub mod types;
