//! Which lane and register hold each element of a matrix.
//!
//! A matrix is seen here as a list of lines. The lines of A, C and D are their rows, and the lines of B are its
//! columns, so each element of a product comes from one line of A and one line of B.

use super::element::Element;
use crate::lanes::{Row, WARP_SIZE};
use crate::types::Type;

/// How a matrix is spread over a warp's registers.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fragment {
    pub element: Element,
    pub lines: usize,
    pub line_len: usize,
    pub layout: Layout,
    /// How many registers each lane has. If that is more than the matrix needs, the rest repeat the first ones.
    pub registers: usize,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Layout {
    /// The matrix is cut into tiles of 8 lines. Four neighboring lanes share each line of a tile, and each has `run`
    /// neighboring elements of it. The tiles go down `stack` at a time, then along the lines, then further down.
    Tiles { run: usize, stack: usize },
    /// The accumulators of `wmma.m8n32k16`, which a GPU computes as the transpose of `m32n8k16`.
    TransposedTiles,
    /// `mma.m8n8k4.f16` does four products, whose matrices lie here one below the other. Product q belongs to lanes
    /// 4q to 4q + 3, which have its first four lines, and the lanes 16 above them. Each lane has one line.
    QuadLines,
    /// As `QuadLines`, but each lane has one element of each of four lines.
    QuadAcrossLines,
    /// As `QuadLines`, but for f32 accumulators: each lane has four elements of each of two lines.
    QuadPairs,
}

/// A line, and a position in that line.
pub(super) type Place = (usize, usize);

impl Fragment {
    pub fn new(element: Element, lines: usize, line_len: usize, layout: Layout) -> Self {
        Self { element, lines, line_len, layout, registers: lines * line_len / WARP_SIZE / element.per_register() }
    }

    /// A or B, in which each tile fills one register.
    pub fn factor(element: Element, lines: usize, k: usize, stack: usize) -> Self {
        Self::new(element, lines, k, Layout::Tiles { run: element.per_register(), stack })
    }

    /// C or D, in which each tile is 8 × 8.
    pub fn accumulator(element: Element, m: usize, n: usize) -> Self {
        Self::new(element, m, n, Layout::Tiles { run: 2, stack: (m / 8).min(2) })
    }

    /// The type and number of its registers.
    pub fn operand(&self) -> (Type, usize) {
        (self.element.register_type(), self.registers)
    }

    /// Whether the elements that share a register come from different lines.
    pub fn packs_across_lines(&self) -> bool {
        matches!(self.layout, Layout::TransposedTiles | Layout::QuadAcrossLines)
    }

    /// How many different elements each lane has.
    fn per_lane(&self) -> usize {
        self.lines * self.line_len / WARP_SIZE
    }

    /// Where a lane's first element is.
    pub fn start(&self, lane: usize) -> Place {
        let quad_line = lane % 16 / 4 * 8 + lane / 16 * 4;
        match self.layout {
            Layout::Tiles { run, .. } => (lane / 4, lane % 4 * run),
            Layout::TransposedTiles => (lane % 4 * 2, lane / 4),
            Layout::QuadLines => (quad_line + lane % 4, 0),
            Layout::QuadAcrossLines => (quad_line, lane % 4),
            Layout::QuadPairs => (quad_line + (lane & 1), lane & 2),
        }
    }

    /// How far a lane's element number `index` is from its first. This is the same in all lanes.
    pub fn step(&self, index: usize) -> Place {
        let index = index % self.per_lane();
        match self.layout {
            Layout::Tiles { run, stack } => {
                let (tile, tile_len) = (index / run, 4 * run);
                let tiles_along = self.line_len / tile_len;
                let down = tile % stack + tile / (stack * tiles_along) * stack;
                let along = tile / stack % tiles_along;
                (down * 8, along * tile_len + index % run)
            }
            Layout::TransposedTiles => (index % 2, index / 2 * 8),
            Layout::QuadLines => (0, index),
            Layout::QuadAcrossLines => (index, 0),
            Layout::QuadPairs => (index & 2, (index & 4) + (index & 1)),
        }
    }

    /// The register that holds a lane's element number `index`, and the element's lowest bit in it.
    pub fn slot(&self, index: usize) -> (usize, usize) {
        let per_register = self.element.per_register();
        (index / per_register, index % per_register * self.element.bits())
    }

    /// The bits of every element, line after line.
    pub fn gather(&self, registers: &[Row]) -> Vec<u64> {
        let mask = u64::MAX >> (64 - self.element.bits());
        let starts = self.start_offsets();
        let mut matrix = vec![0; self.lines * self.line_len];
        for index in 0..self.per_lane() {
            let ((register, shift), step) = (self.slot(index), self.offset(self.step(index)));
            for (value, start) in registers.get(register).unwrap_or(&[0; WARP_SIZE]).iter().zip(&starts) {
                matrix[start + step] = value >> shift & mask;
            }
        }
        matrix
    }

    /// The reverse of [`Self::gather`].
    pub fn scatter(&self, matrix: &[u64]) -> Vec<Row> {
        let starts = self.start_offsets();
        let mut registers = vec![[0; WARP_SIZE]; self.registers];
        for index in 0..self.per_lane() {
            let ((register, shift), step) = (self.slot(index), self.offset(self.step(index)));
            for (value, start) in registers[register].iter_mut().zip(&starts) {
                *value |= matrix[start + step] << shift;
            }
        }
        registers
    }

    fn start_offsets(&self) -> [usize; WARP_SIZE] {
        std::array::from_fn(|lane| self.offset(self.start(lane)))
    }

    fn offset(&self, (line, position): Place) -> usize {
        line * self.line_len + position
    }
}
