//! Decodes `wmma.load`, `wmma.store` and `wmma.mma`.
//!
//! PTX leaves the layout of their fragments open, but some kernels rely on it. The layouts here are those in the
//! machine code that ptxas makes for sm_90.

use super::arithmetic::Arithmetic;
use super::element::Element::{self, *};
use super::float::FloatSum;
use super::fragment::{Fragment, Layout};
use super::product::Multiply;
use super::syntax::{Major, Shape, invalid, require, take_all, take_element, take_major, take_shape};
use super::{Matrix, Product, Transfer};
use crate::modifiers::{Modifiers, Refusal};

pub(super) fn decode(modifiers: &mut Modifiers<'_>) -> Result<Matrix, Refusal> {
    take_all(modifiers, &["sync"])?;
    // Before PTX 6.3 this was implied.
    modifiers.take("aligned");
    let shape = take_shape(modifiers)?;
    match modifiers.take_any(&["load", "store", "mma"]) {
        Some("mma") => decode_product(shape, modifiers).map(Matrix::Product),
        Some(word) => decode_transfer(word == "store", shape, modifiers).map(Matrix::Transfer),
        None => Err(invalid("`.load`, `.store` or `.mma` is missing")),
    }
}

fn decode_transfer(is_store: bool, shape: Shape, modifiers: &mut Modifiers<'_>) -> Result<Transfer, Refusal> {
    let names: &[&str] = if is_store { &["d"] } else { &["a", "b", "c"] };
    let name = modifiers.take_any(names).ok_or_else(|| invalid("the matrix's name is missing"))?;
    let (major, element) = (take_major(modifiers)?, take_element(modifiers)?);
    let (fragment, natural_major) = match name {
        "a" => (a_fragment(element, shape)?, Major::Row),
        "b" => (b_fragment(element, shape)?, Major::Column),
        _ => (accumulator(element, shape)?, Major::Row),
    };
    require(element.bits() >= 8 || major == natural_major, "this type needs `.row` for A and `.col` for B")?;
    Ok(Transfer::strided(is_store, fragment, major != natural_major))
}

fn decode_product(shape: Shape, modifiers: &mut Modifiers<'_>) -> Result<Product, Refusal> {
    // These say how A and B were loaded, which does not change their fragments.
    let majors = [take_major(modifiers)?, take_major(modifiers)?];
    let (d, second) = (take_element(modifiers)?, take_element(modifiers)?);
    // With f16 factors, only D and C have their types named.
    let (a, b, c) = match second {
        F16 | F32 => (F16, F16, second),
        a => (a, take_element(modifiers)?, take_element(modifiers)?),
    };
    require(a == b && a.accumulates_in(c) && a.accumulates_in(d), "these types do not go together")?;
    require(a.bits() >= 8 || majors == [Major::Row, Major::Column], "this type needs `.row.col`")?;
    if a == F16 && modifiers.take("satfinite") {
        // PTX 6.5 removed this form.
        return Err(Refusal::Unsupported);
    }
    // ptxas splits a tf32 product in two, with k = 4.
    let arithmetic = if a == Tf32 { Arithmetic::Float(FloatSum::Blocks(4)) } else { Arithmetic::take(a, modifiers)? };
    Ok(Product::multiply(Multiply {
        a: a_fragment(a, shape)?,
        b: b_fragment(b, shape)?,
        c: accumulator(c, shape)?,
        d: accumulator(d, shape)?,
        arithmetic,
    }))
}

/// The types that A and B can have in a shape.
fn factor_types(Shape { m, n, k }: Shape) -> &'static [Element] {
    match (m, n, k) {
        (16, 16, 16) | (32, 8, 16) | (8, 32, 16) => &[F16, Bf16, S8, U8],
        (16, 16, 8) => &[Tf32],
        (8, 8, 4) => &[F64],
        (8, 8, 32) => &[S4, U4],
        (8, 8, 128) => &[B1],
        _ => &[],
    }
}

fn a_fragment(element: Element, shape: Shape) -> Result<Fragment, Refusal> {
    factor(element, shape, shape.m, if shape.m == 8 { 1 } else { 2 })
}

/// In `m8n32k16`, B is laid out as A is in `m32n8k16`.
fn b_fragment(element: Element, shape: Shape) -> Result<Fragment, Refusal> {
    factor(element, shape, shape.n, if shape.n == 32 { 2 } else { 1 })
}

fn factor(element: Element, shape: Shape, lines: usize, stack: usize) -> Result<Fragment, Refusal> {
    require(factor_types(shape).contains(&element), "this type does not have this shape")?;
    let fragment = Fragment::factor(element, lines, shape.k, stack);
    // Volta needed 8 registers for f16 in every shape, and PTX kept that number.
    Ok(if element == F16 { Fragment { registers: 8, ..fragment } } else { fragment })
}

fn accumulator(element: Element, shape: Shape) -> Result<Fragment, Refusal> {
    require(factor_types(shape).iter().any(|a| a.accumulates_in(element)), "this type does not have this shape")?;
    let fragment = Fragment::accumulator(element, shape.m, shape.n);
    Ok(if shape.n == 32 { Fragment { layout: Layout::TransposedTiles, ..fragment } } else { fragment })
}
