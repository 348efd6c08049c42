//! Runs the instructions that go from registers to registers.

use super::arithmetic::{self, Arithmetic};
use super::float::Number;
use super::fragment::Fragment;
use super::sparse;
use crate::lanes::Row;
use crate::types::Type;

/// Registers to registers, by the whole warp: `mma`, `wmma.mma` and `movmatrix`.
#[derive(Debug)]
pub struct Product {
    /// The type of one result register.
    pub result_type: Type,
    /// How many result registers there are.
    pub results: usize,
    /// Each input operand's register type and count, in PTX order. A scalar counts 1.
    pub inputs: Vec<(Type, usize)>,
    operation: Operation,
}

#[derive(Debug)]
enum Operation {
    Multiply(Box<Multiply>),
    /// Of a square matrix.
    Transpose(Fragment),
}

/// D = A × B + C.
#[derive(Debug)]
pub(super) struct Multiply {
    pub a: Fragment,
    pub b: Fragment,
    pub c: Fragment,
    pub d: Fragment,
    pub arithmetic: Arithmetic,
}

impl Product {
    pub(super) fn multiply(multiply: Multiply) -> Self {
        let mut inputs = vec![multiply.a.operand(), multiply.b.operand(), multiply.c.operand()];
        if multiply.is_sparse() {
            // The metadata and the selector.
            inputs.extend([(Type::B32, 1); 2]);
        }
        let (result_type, results) = multiply.d.operand();
        Self { result_type, results, inputs, operation: Operation::Multiply(Box::new(multiply)) }
    }

    pub(super) fn transpose(fragment: Fragment) -> Self {
        let (result_type, results) = fragment.operand();
        Self { result_type, results, inputs: vec![fragment.operand()], operation: Operation::Transpose(fragment) }
    }

    /// The result registers, from all input registers in order.
    pub fn run(&self, inputs: &[Row]) -> Vec<Row> {
        match &self.operation {
            Operation::Multiply(multiply) => multiply.run(inputs),
            Operation::Transpose(fragment) => {
                let (matrix, size) = (fragment.gather(inputs), fragment.lines);
                let transposed: Vec<_> = (0..size * size).map(|at| matrix[at % size * size + at / size]).collect();
                fragment.scatter(&transposed)
            }
        }
    }
}

impl Multiply {
    /// A sparse A stores only half of each row.
    fn is_sparse(&self) -> bool {
        self.a.line_len < self.b.line_len
    }

    fn run(&self, inputs: &[Row]) -> Vec<Row> {
        let (c_type, d_type) = (self.c.element, self.d.element);
        match self.arithmetic {
            Arithmetic::Integer { saturates } => self.run_with(
                inputs,
                |fragment, bits| fragment.element.integer(bits),
                |a, b, c| arithmetic::integer_sum(a, b, c, saturates),
            ),
            Arithmetic::CountDifferences => self.run_with(inputs, |_, bits| bits, arithmetic::count_differences),
            Arithmetic::Double(round) => {
                self.run_with(inputs, |_, bits| bits, |a, b, c| arithmetic::double_sum(a, b, c, round))
            }
            Arithmetic::Float(order) => self.run_with(
                inputs,
                |fragment, bits| Number::new(fragment.element, bits),
                |a, b, c| order.run(a, b, c, c_type, d_type),
            ),
        }
    }

    /// `value` decodes an element of A or B.
    /// `sum` gives an element of D from a row of A, a column of B and an element of C.
    fn run_with<T: Copy>(
        &self,
        mut inputs: &[Row],
        value: impl Fn(&Fragment, u64) -> T,
        sum: impl Fn(&[T], &[T], u64) -> u64,
    ) -> Vec<Row> {
        let mut next = |fragment: &Fragment| {
            let matrix = fragment.gather(inputs);
            inputs = inputs.get(fragment.registers..).unwrap_or_default();
            matrix
        };
        let a: Vec<T> = next(&self.a).into_iter().map(|bits| value(&self.a, bits)).collect();
        let b: Vec<T> = next(&self.b).into_iter().map(|bits| value(&self.b, bits)).collect();
        let mut accumulator = next(&self.c);
        let sparse_columns = match inputs {
            [metadata, selector] if self.is_sparse() => Some(sparse::columns(&self.a, metadata, selector[0])),
            _ => None,
        };

        let (n, k, stored) = (self.c.line_len, self.b.line_len, self.a.line_len);
        let mut chosen = Vec::new();
        for (row, (a_row, c_row)) in a.chunks(stored).zip(accumulator.chunks_mut(n)).enumerate() {
            // Only `mma.m8n8k4.f16` has more than n columns: each of its four products has its own.
            let first_column = if self.b.lines > n { row / 8 * n } else { 0 };
            for (mut b_column, c) in b[first_column * k..].chunks(k).zip(c_row) {
                if let Some(columns) = &sparse_columns {
                    chosen.clear();
                    chosen.extend(columns[row * stored..][..stored].iter().map(|&column| b_column[column]));
                    b_column = &chosen;
                }
                *c = sum(a_row, b_column, *c);
            }
        }
        self.d.scatter(&accumulator)
    }
}
