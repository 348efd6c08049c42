//! The instructions with which a whole warp multiplies and moves small matrices.
//!
//! A product is D = A × B + C, where A is m × k, B is k × n, and the accumulators C and D are m × n. Each matrix is
//! spread over the registers of all 32 lanes, and one lane's share is called a fragment.

mod arithmetic;
mod element;
mod float;
mod fragment;
mod ldmatrix;
mod mma;
mod product;
mod sparse;
mod syntax;
#[cfg(test)]
mod tests;
mod transfer;
mod wmma;

pub use product::Product;
pub use transfer::Transfer;

use crate::modifiers::{Modifiers, Refusal};

/// A decoded matrix instruction.
#[derive(Debug)]
pub enum Matrix {
    /// It works on registers alone.
    Product(Product),
    /// It loads or stores.
    Transfer(Transfer),
}

/// Decodes an instruction whose state space is already taken, or gives `None` if it is no matrix instruction.
pub fn decode(name: &str, mut modifiers: Modifiers<'_>) -> Option<Result<Matrix, Refusal>> {
    let matrix = match name {
        "mma" => mma::decode(&mut modifiers).map(Matrix::Product),
        "wmma" => wmma::decode(&mut modifiers),
        "ldmatrix" => ldmatrix::decode_transfer(false, &mut modifiers).map(Matrix::Transfer),
        "stmatrix" => ldmatrix::decode_transfer(true, &mut modifiers).map(Matrix::Transfer),
        "movmatrix" => ldmatrix::decode_movmatrix(&mut modifiers).map(Matrix::Product),
        _ => return None,
    };
    Some(matrix.and_then(|matrix| modifiers.finish().map(|()| matrix)))
}
