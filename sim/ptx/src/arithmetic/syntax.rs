//! Helpers for reading modifiers, and for refusing the wrong ones.

use super::Arithmetic;
use crate::modifiers::{Modifiers, Refusal};
use crate::types::Type;
use std::fmt::Display;

pub type Decoded = Result<Arithmetic, Refusal>;

pub fn invalid(text: impl Display) -> Refusal {
    Refusal::Invalid(text.to_string())
}

/// Refuses the instruction with `text` unless `condition` holds.
pub fn require(condition: bool, text: impl Display) -> Result<(), Refusal> {
    if condition { Ok(()) } else { Err(invalid(text)) }
}

/// Takes the first type, which must be one of `allowed`.
pub fn take_type_of(modifiers: &mut Modifiers<'_>, allowed: &[Type]) -> Result<Type, Refusal> {
    let ty = modifiers.take_type()?;
    if !allowed.contains(&ty) {
        return Err(invalid(format!("unexpected type `.{ty:?}`").to_lowercase()));
    }
    Ok(ty)
}

/// Takes one of `words`, which must be there.
pub fn take_one_of<'a>(modifiers: &mut Modifiers<'a>, words: &[&str]) -> Result<&'a str, Refusal> {
    modifiers.take_any(words).ok_or_else(|| invalid(format!("expected `.{}`", words.join("` or `."))))
}
