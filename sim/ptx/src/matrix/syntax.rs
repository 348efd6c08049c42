//! The modifiers that several matrix instructions share.

use super::element::Element;
use crate::modifiers::{Modifiers, Refusal};

/// The sizes in a modifier such as `m16n8k16`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Shape {
    pub m: usize,
    pub n: usize,
    pub k: usize,
}

impl Shape {
    fn named(word: &str) -> Option<Self> {
        let size = |digits: &str| digits.parse::<u16>().ok().filter(|size| size.to_string() == digits).map(usize::from);
        let (m, rest) = word.strip_prefix('m')?.split_once('n')?;
        let (n, k) = rest.split_once('k')?;
        Some(Self { m: size(m)?, n: size(n)?, k: size(k)? })
    }
}

/// Whether a matrix is row-major or column-major.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Major {
    Row,
    Column,
}

pub(super) fn take_shape(modifiers: &mut Modifiers<'_>) -> Result<Shape, Refusal> {
    modifiers.take_with(Shape::named).ok_or_else(|| invalid("a shape is missing"))
}

pub(super) fn take_element(modifiers: &mut Modifiers<'_>) -> Result<Element, Refusal> {
    modifiers.take_with(Element::named).ok_or_else(|| invalid("a type is missing"))
}

pub(super) fn take_major(modifiers: &mut Modifiers<'_>) -> Result<Major, Refusal> {
    match modifiers.take_any(&["row", "col"]) {
        Some("row") => Ok(Major::Row),
        Some(_) => Ok(Major::Column),
        None => Err(invalid("`.row` or `.col` is missing")),
    }
}

/// Takes modifiers that must all be there.
pub(super) fn take_all(modifiers: &mut Modifiers<'_>, words: &[&str]) -> Result<(), Refusal> {
    match words.iter().find(|word| !modifiers.take(word)) {
        Some(word) => Err(invalid(&format!("`.{word}` is missing"))),
        None => Ok(()),
    }
}

pub(super) fn require(condition: bool, otherwise: &str) -> Result<(), Refusal> {
    if condition { Ok(()) } else { Err(invalid(otherwise)) }
}

pub(super) fn invalid(why: &str) -> Refusal {
    Refusal::Invalid(why.to_owned())
}
