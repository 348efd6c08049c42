//! The card's answers, as `answers/MODULE.txt` keeps them.
//!
//! The first line names the card. Each other line has a case's key, and a word in base64 for each of its outputs:
//! the values if it has a tolerance, and else a hash.

use crate::Result;
use crate::case::{Case, Module, Output};
use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use cuscope::{Device, sim};
use sha2::{Digest, Sha256};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const COMMITTED: &str = "tests/corpus/answers";
const HASH_BYTES: usize = 6;

/// For each key, what `summary` gave for each output.
#[derive(Default)]
pub struct Answers(BTreeMap<String, Vec<Vec<u8>>>);

impl Answers {
    /// A module that was never recorded has no answers.
    pub fn committed(module: &Module) -> Result<Self> {
        let text = fs::read_to_string(format!("{COMMITTED}/{}.txt", module.name)).unwrap_or_default();
        let mut answers = Self::default();
        for mut words in text.lines().skip(1).map(|line| line.split(' ')) {
            let key = words.next().unwrap_or_default().to_owned();
            let summaries = words.map(|word| Ok(BASE64_STANDARD_NO_PAD.decode(word)?));
            answers.0.insert(key, summaries.collect::<Result<_>>()?);
        }
        Ok(answers)
    }

    pub fn of(&self, case: &Case) -> Option<&[Vec<u8>]> {
        self.0.get(&case.key).map(Vec::as_slice).filter(|summaries| summaries.len() == case.outputs().count())
    }

    pub fn add(&mut self, case: &Case, buffers: &[Vec<u8>]) {
        let summaries = case.outputs().zip(buffers).map(|((_, output), buffer)| summary(output, buffer));
        self.0.insert(case.key.clone(), summaries.collect());
    }

    pub fn save(&self, folder: &Path, module: &Module, card: &str) -> Result<()> {
        let mut text = format!("{card}\n");
        for (key, summaries) in &self.0 {
            let words: String =
                summaries.iter().map(|bytes| format!(" {}", BASE64_STANDARD_NO_PAD.encode(bytes))).collect();
            text += &format!("{key}{words}\n");
        }
        fs::create_dir_all(folder)?;
        Ok(fs::write(folder.join(format!("{}.txt", module.name)), text)?)
    }
}

/// What is kept of an output.
pub fn summary(output: &Output, buffer: &[u8]) -> Vec<u8> {
    let element = output.element;
    if output.tolerance.is_some() {
        return buffer.to_vec();
    }
    let mut canonical = buffer.to_vec();
    for (bytes, bits) in canonical.chunks_mut(element.bytes()).zip(element.split(buffer)) {
        if element.is_nan(bits) {
            bytes.fill(0xff);
        }
    }
    Sha256::digest(canonical)[..HASH_BYTES].to_vec()
}

/// The file in a folder of whole outputs that has those of one case, one after the other.
pub fn whole_outputs(folder: &Path, module: &Module, case: &Case) -> PathBuf {
    folder.join(&module.name).join(&case.key)
}

/// Keeps a corpus that was made only in part from passing.
pub fn require_cases_for_each(modules: &[Module]) -> Result<()> {
    for entry in fs::read_dir(COMMITTED).map_err(|error| format!("cannot read {COMMITTED}: {error}"))? {
        let path = entry?.path();
        if !modules.iter().any(|module| path.file_stem().is_some_and(|name| *name == *module.name)) {
            return Err(format!("the corpus has no module for {}: run scripts/make-corpus", path.display()).into());
        }
    }
    Ok(())
}

/// The card and its driver. It fails without a real one.
pub fn describe_card() -> Result<String> {
    let name = Device::get(0)?.name()?;
    if sim::driver_symbol("cuscope_sim_forward_to").is_some() {
        return Err("the installed libcuda is the simulator, and only a real GPU's answers are recorded".into());
    }
    let query =
        Command::new("nvidia-smi").args(["--id=0", "--query-gpu=driver_version", "--format=csv,noheader"]).output();
    let version = query.ok().filter(|query| query.status.success()).ok_or("nvidia-smi does not name the driver")?;
    Ok(format!("{name}, driver {}", String::from_utf8_lossy(&version.stdout).trim()))
}
