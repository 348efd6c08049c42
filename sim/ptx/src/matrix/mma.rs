//! Decodes `mma` and `mma.sp`.

use super::Product;
use super::arithmetic::Arithmetic;
use super::element::Element::{self, *};
use super::float::FloatSum;
use super::fragment::{Fragment, Layout};
use super::product::Multiply;
use super::syntax::{Major, Shape, require, take_all, take_element, take_major, take_shape};
use crate::modifiers::{Modifiers, Refusal};

pub(super) fn decode(modifiers: &mut Modifiers<'_>) -> Result<Product, Refusal> {
    take_all(modifiers, &["sync", "aligned"])?;
    // Every form with block scaling, or with floats of 4 or 6 bits, names a kind. They all need sm_120.
    if modifiers.take_any(&["kind::f8f6f4", "kind::mxf8f6f4", "kind::mxf4", "kind::mxf4nvf4"]).is_some() {
        return Err(Refusal::Unsupported);
    }
    // The two differ only in which metadata has a defined result.
    let is_sparse = modifiers.take_any(&["sp", "sp::ordered_metadata"]).is_some();
    let shape = take_shape(modifiers)?;
    let majors = [take_major(modifiers)?, take_major(modifiers)?];
    let [d, a, b, c] =
        [take_element(modifiers)?, take_element(modifiers)?, take_element(modifiers)?, take_element(modifiers)?];
    require(a.multiplies_with(b) && a.accumulates_in(c) && a.accumulates_in(d), "these types do not go together")?;

    let Shape { m, n, k } = shape;
    if (m, n, k, a, is_sparse) == (8, 8, 4, F16, false) {
        require((d, c) != (F16, F32), "D must be `.f32` if C is")?;
        return Ok(Product::multiply(four_products(majors, c, d)));
    }
    require(has_shape(a, shape, is_sparse), "this type does not have this shape")?;
    require(majors == [Major::Row, Major::Column], "this shape needs `.row.col`")?;
    require(c == d, "C and D must have the same type")?;
    if is_sparse && matches!((a, d), (E4m3 | E5m2, F16)) {
        // This needs sm_120 too.
        return Err(Refusal::Unsupported);
    }
    Ok(Product::multiply(Multiply {
        a: Fragment::factor(a, m, if is_sparse { k / 2 } else { k }, m / 8),
        b: Fragment::factor(b, n, k, 1),
        c: Fragment::accumulator(c, m, n),
        d: Fragment::accumulator(d, m, n),
        arithmetic: Arithmetic::take(a, modifiers)?,
    }))
}

fn has_shape(a: Element, Shape { m, n, k }: Shape, is_sparse: bool) -> bool {
    // The k at which B fills one register.
    let least_k = 4 * a.per_register();
    match (m, n, is_sparse) {
        (8, 8, false) => k == least_k && matches!(a, B1 | U4 | S4 | U8 | S8 | F64),
        (16, 8, false) => k == least_k || k == 2 * least_k || (a == F64 && k == 16),
        (16, 8, true) => (k == 2 * least_k || k == 4 * least_k) && !matches!((a, k), (B1 | F64, _) | (E4m3 | E5m2, 32)),
        _ => false,
    }
}

/// `mma.m8n8k4.f16`, in which each 8 lanes do a product of their own.
fn four_products([a_major, b_major]: [Major; 2], c: Element, d: Element) -> Multiply {
    let factor =
        |by_lines| Fragment::new(F16, 32, 4, if by_lines { Layout::QuadLines } else { Layout::QuadAcrossLines });
    let accumulator =
        |element| Fragment::new(element, 32, 8, if element == F16 { Layout::QuadLines } else { Layout::QuadPairs });
    let (a, b) = (factor(a_major == Major::Row), factor(b_major == Major::Column));
    Multiply { a, b, c: accumulator(c), d: accumulator(d), arithmetic: Arithmetic::Float(FloatSum::OneByOne) }
}
