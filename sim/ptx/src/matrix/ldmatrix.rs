//! Decodes `ldmatrix`, `stmatrix` and `movmatrix`, which move 8 × 8 matrices of 16-bit elements.

use super::element::Element;
use super::fragment::Fragment;
use super::syntax::{invalid, take_all};
use super::{Product, Transfer};
use crate::modifiers::{Modifiers, Refusal};

pub(super) fn decode_transfer(is_store: bool, modifiers: &mut Modifiers<'_>) -> Result<Transfer, Refusal> {
    take_all(modifiers, &["sync", "aligned"])?;
    let shapes_since_sm_100: &[&str] = if is_store { &["m16n8"] } else { &["m16n16", "m8n16"] };
    if modifiers.take_any(shapes_since_sm_100).is_some() {
        return Err(Refusal::Unsupported);
    }
    take_all(modifiers, &["m8n8", "b16"])?;
    let count = match modifiers.take_any(&["x1", "x2", "x4"]) {
        Some("x1") => 1,
        Some("x2") => 2,
        Some(_) => 4,
        None => return Err(invalid("`.x1`, `.x2` or `.x4` is missing")),
    };
    Ok(Transfer::by_rows(is_store, matrices(count), modifiers.take("trans")))
}

pub(super) fn decode_movmatrix(modifiers: &mut Modifiers<'_>) -> Result<Product, Refusal> {
    take_all(modifiers, &["sync", "aligned", "m8n8", "trans", "b16"])?;
    Ok(Product::transpose(matrices(1)))
}

/// The matrices lie one below the other, and each fills a register. bf16 stands for any 16 bits in `.b32` registers.
fn matrices(count: usize) -> Fragment {
    Fragment::factor(Element::Bf16, 8 * count, 8, 1)
}
