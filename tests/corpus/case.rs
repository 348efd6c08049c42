//! Reads the modules, cases and buffers that `make/write.py` writes.

use crate::Result;
use crate::element::{Element, Tolerance};
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::fs;
use std::path::{Path, PathBuf};

pub struct Module {
    pub name: String,
    pub ptx: PathBuf,
    pub cases: Vec<Case>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Case {
    /// `module/case`.
    pub name: String,
    /// A hash of the code, the launch and the inputs. An answer counts only for the key it was recorded with.
    pub key: String,
    pub kernel: String,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub cooperative: bool,
    pub arguments: Vec<Argument>,
    pub prints: String,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Argument {
    Value(Vec<u8>),
    Input { element_bytes: usize, data: Data },
    Output(Output),
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Output {
    pub element: Element,
    pub count: usize,
    pub initial: Option<Data>,
    /// The host's reference.
    pub expected: Option<Data>,
    pub tolerance: Option<Tolerance>,
}

/// The name of a file in the corpus's folder `data`.
#[derive(Clone, Deserialize, Serialize)]
pub struct Data(String);

impl Case {
    /// Each output, with its position among the arguments.
    pub fn outputs(&self) -> impl Iterator<Item = (usize, &Output)> {
        self.arguments.iter().enumerate().filter_map(|(position, argument)| match argument {
            Argument::Output(output) => Some((position, output)),
            _ => None,
        })
    }
}

impl Output {
    pub fn bytes(&self) -> usize {
        self.count * self.element.bytes()
    }
}

impl Data {
    pub fn read(&self, corpus: &Path) -> Result<Vec<u8>> {
        read(&corpus.join("data").join(&self.0))
    }
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()).into())
}

/// All modules, the largest first, so that none starts late and holds up the run.
pub fn read_modules(corpus: &Path) -> Result<Vec<Module>> {
    let missing = || format!("{} has no cases: run scripts/make-corpus", corpus.display());
    let mut modules = Vec::new();
    for entry in fs::read_dir(corpus.join("cases")).map_err(|_| missing())? {
        let path = entry?.path();
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let cases = serde_json::from_slice(&read(&path)?).map_err(|error| format!("{}: {error}", path.display()))?;
        modules.push(Module { ptx: corpus.join(format!("ptx/{name}.ptx")), name, cases });
    }
    modules.sort_by_cached_key(|module| Reverse(module.ptx.metadata().map_or(0, |file| file.len())));
    if modules.is_empty() { Err(missing().into()) } else { Ok(modules) }
}
