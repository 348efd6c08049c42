//! Works out the memory accesses of the instructions that load and store matrices.

use super::fragment::{Fragment, Place};
use crate::lanes::Row;
use crate::types::Type;

/// Between memory and registers: `wmma.load`, `wmma.store`, `ldmatrix` and `stmatrix`.
#[derive(Debug)]
pub struct Transfer {
    /// Whether it writes memory.
    pub is_store: bool,
    /// The type of one register.
    pub register_type: Type,
    /// How many registers it loads or stores.
    pub registers: usize,
    /// `Some` for `wmma`, whose stride operand is optional. A stride counts elements.
    pub default_stride: Option<u32>,
    fragment: Fragment,
    /// Whether neighbors in memory belong to different lines of the fragment.
    transposed: bool,
}

/// Each lane moves `size` bytes between its address and the bits of its `register` from `shift` up.
#[derive(Debug)]
pub struct Piece {
    /// The index among the instruction's registers.
    pub register: usize,
    /// The lowest bit.
    pub shift: u32,
    /// 1, 2, 4 or 8.
    pub size: usize,
    /// Each lane's address.
    pub addresses: Row,
}

/// An address on which a GPU faults.
#[derive(Debug, PartialEq, Eq)]
pub struct Misaligned {
    /// The lane that has the address.
    pub lane: usize,
    /// The address.
    pub address: u64,
    /// What it must be a multiple of.
    pub alignment: u64,
}

impl Transfer {
    /// For `wmma`: one address and a stride give the whole matrix.
    pub(super) fn strided(is_store: bool, fragment: Fragment, transposed: bool) -> Self {
        let stride = if transposed { fragment.lines } else { fragment.line_len };
        Self { default_stride: Some(stride as u32), ..Self::by_rows(is_store, fragment, transposed) }
    }

    /// For `ldmatrix` and `stmatrix`: lane i has the address of row i, and each 8 rows are a matrix.
    pub(super) fn by_rows(is_store: bool, fragment: Fragment, transposed: bool) -> Self {
        let (register_type, registers) = fragment.operand();
        Self { is_store, register_type, registers, default_stride: None, fragment, transposed }
    }

    /// The accesses, given each lane's address operand. Only `wmma` uses the stride.
    pub fn pieces(&self, addresses: &Row, stride: u32) -> Result<Vec<Piece>, Misaligned> {
        if self.default_stride.is_none() {
            check_alignment(&addresses[..self.fragment.lines], 16)?;
        }
        let element = self.fragment.element;
        // The elements of a register move together if they are neighbors in memory.
        let together = if self.transposed == self.fragment.packs_across_lines() { element.per_register() } else { 1 };
        let size = together * element.bits() / 8;
        let piece = |index| {
            let ((register, shift), step) = (self.fragment.slot(index), self.fragment.step(index));
            let addresses = std::array::from_fn(|lane| {
                let start = self.fragment.start(lane);
                self.address(addresses, stride, lane, (start.0 + step.0, start.1 + step.1))
            });
            // PTX asks more of `wmma`, but CUDA C++ allows strides that do not meet it, and GPUs run them.
            check_alignment(&addresses, size as u64)?;
            Ok(Piece { register, shift: shift as u32, size, addresses })
        };
        (0..self.registers * element.per_register()).step_by(together).map(piece).collect()
    }

    fn address(&self, addresses: &Row, stride: u32, lane: usize, (line, position): Place) -> u64 {
        let (base, elements) = match (self.default_stride, self.transposed) {
            (Some(_), false) => (addresses[lane], line as u64 * u64::from(stride) + position as u64),
            (Some(_), true) => (addresses[lane], position as u64 * u64::from(stride) + line as u64),
            (None, false) => (addresses[line], position as u64),
            (None, true) => (addresses[line / 8 * 8 + position], line as u64 % 8),
        };
        base.wrapping_add(elements * self.fragment.element.bits() as u64 / 8)
    }
}

/// `alignment` is a power of two.
fn check_alignment(addresses: &[u64], alignment: u64) -> Result<(), Misaligned> {
    match addresses.iter().position(|address| address & (alignment - 1) != 0) {
        Some(lane) => Err(Misaligned { lane, address: addresses[lane], alignment }),
        None => Ok(()),
    }
}
