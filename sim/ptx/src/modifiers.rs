//! The words after an instruction's name, such as `rn` and `f32` in `add.rn.f32`.

use crate::types::Type;
use smallvec::SmallVec;

/// Why an instruction cannot be run.
#[derive(Debug, PartialEq, Eq)]
pub enum Refusal {
    /// It is not PTX, so its module does not load. The text says what is wrong.
    Invalid(String),
    /// It is PTX that is not simulated. Its module loads, and a thread that reaches it fails.
    Unsupported,
}

/// The modifiers that a decoder has not yet taken. One that is left over is refused, so none is ever ignored.
#[derive(Clone, Debug)]
pub struct Modifiers<'a>(SmallVec<[&'a str; 12]>);

impl<'a> Modifiers<'a> {
    /// Splits `add.rn.f32` into `add` and the rest.
    pub fn split(opcode: &'a str) -> (&'a str, Self) {
        let mut words = opcode.split('.');
        (words.next().unwrap_or_default(), Self(words.collect()))
    }

    /// Takes the first modifier to which `meaning` gives a value.
    pub fn take_with<T>(&mut self, meaning: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let (index, value) = self.0.iter().enumerate().find_map(|(index, word)| Some((index, meaning(word)?)))?;
        self.0.remove(index);
        Some(value)
    }

    /// Takes the first modifier that is one of `words`.
    pub fn take_any(&mut self, words: &[&str]) -> Option<&'a str> {
        self.take_with(|word| words.contains(&word).then_some(word))
    }

    /// Takes `word`, and says whether it was there.
    pub fn take(&mut self, word: &str) -> bool {
        self.take_any(&[word]).is_some()
    }

    /// Takes the first type, which must be there.
    pub fn take_type(&mut self) -> Result<Type, Refusal> {
        self.take_with(Type::named).ok_or_else(|| Refusal::Invalid("a type is missing".to_owned()))
    }

    /// Checks that all were taken.
    pub fn finish(&self) -> Result<(), Refusal> {
        self.0.first().map_or(Ok(()), |word| Err(Refusal::Invalid(format!("unexpected modifier `.{word}`"))))
    }
}
