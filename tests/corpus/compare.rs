//! Says how the outputs of a case differ from the host's reference and from the card's.

use crate::Result;
use crate::answers::summary;
use crate::case::{Argument, Case, Output};
use std::path::Path;

const MOST_SHOWN: usize = 6;
/// An input with more bytes than this for each element of the output is not shown.
const MOST_INPUT_BYTES: usize = 32;

/// What a run of a case left in its outputs.
pub struct Results<'a> {
    pub corpus: &'a Path,
    pub case: &'a Case,
    pub buffers: &'a [Vec<u8>],
}

impl Results<'_> {
    pub fn against_host(&self) -> Result<Vec<String>> {
        let mut problems = Vec::new();
        for ((position, output), found) in self.case.outputs().zip(self.buffers) {
            let Some(expected) = &output.expected else { continue };
            problems.extend(self.differences("the host", position, output, found, &expected.read(self.corpus)?)?);
        }
        Ok(problems)
    }

    /// The committed `summaries` decide. `whole` has the card's outputs, and only explains a hash that differs.
    pub fn against_card(&self, summaries: &[Vec<u8>], mut whole: Option<&[u8]>) -> Result<Vec<String>> {
        let mut problems = Vec::new();
        for (((position, output), found), kept) in self.case.outputs().zip(self.buffers).zip(summaries) {
            let cards = whole.as_mut().and_then(|rest| rest.split_off(..output.bytes()));
            if output.tolerance.is_some() {
                problems.extend(self.differences("the card", position, output, found, kept)?);
            } else if summary(output, found) != *kept {
                let details = match cards.filter(|cards| summary(output, cards) == *kept) {
                    Some(cards) => self.differences("the card", position, output, found, cards)?,
                    None => None,
                };
                problems.push(details.unwrap_or_else(|| {
                    format!("argument {position} differs from the card's: CUSCOPE_CORPUS_OUTPUTS can show where")
                }));
            }
        }
        Ok(problems)
    }

    fn differences(
        &self,
        source: &str,
        position: usize,
        output: &Output,
        found: &[u8],
        expected: &[u8],
    ) -> Result<Option<String>> {
        let element = output.element;
        if found.len() != expected.len() {
            return Ok(Some(format!("{source} has another number of values for argument {position}")));
        }
        let pairs = element.split(found).zip(element.split(expected)).enumerate();
        let wrong: Vec<_> =
            pairs.filter(|&(_, (ours, theirs))| !element.matches(ours, theirs, output.tolerance)).collect();
        if wrong.is_empty() {
            return Ok(None);
        }
        let count = output.count;
        let mut text = format!("argument {position} differs from {source}'s in {} of {count} elements", wrong.len());
        for &(index, (ours, theirs)) in wrong.iter().take(MOST_SHOWN) {
            let (ours, theirs) = (element.show(ours), element.show(theirs));
            text += &format!("\n  [{index}] is {ours}, {source} has {theirs}{}", self.inputs_at(index, count)?);
        }
        Ok(Some(text))
    }

    /// The inputs at the same place as one of `count` output elements. They are its operands if the kernel works
    /// element by element.
    fn inputs_at(&self, index: usize, count: usize) -> Result<String> {
        let mut text = String::new();
        for (position, argument) in self.case.arguments.iter().enumerate() {
            let Argument::Input { element_bytes, data } = argument else { continue };
            let input = data.read(self.corpus)?;
            let length = input.len() / element_bytes;
            let range = match (length % count, count.checked_rem(length)) {
                (0, Some(_)) if input.len() / count <= MOST_INPUT_BYTES => {
                    index * length / count..(index + 1) * length / count
                }
                (_, Some(0)) => index * length / count..index * length / count + 1,
                _ => continue,
            };
            text += &format!("; argument {position}[{}]:", range.start);
            for bytes in input.chunks(*element_bytes).skip(range.start).take(range.len()) {
                text += " 0x";
                text.extend(bytes.iter().rev().map(|byte| format!("{byte:02x}")));
            }
        }
        Ok(text)
    }
}
