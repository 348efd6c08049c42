//! The environment variables that the top of `main.rs` lists.

use std::env::{var, var_os};
use std::path::PathBuf;

pub struct Settings {
    pub corpus: PathBuf,
    pub only: Option<String>,
    pub card_outputs: Option<PathBuf>,
    pub on_gpu: bool,
    pub record: Option<PathBuf>,
}

impl Settings {
    pub fn from_environment() -> Self {
        let path = |name| var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let record = path("CUSCOPE_CORPUS_RECORD");
        let target = path("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into());
        Self {
            corpus: path("CUSCOPE_CORPUS").unwrap_or_else(|| target.join("corpus")),
            only: var("CUSCOPE_CORPUS_ONLY").ok().filter(|only| !only.is_empty()),
            card_outputs: path("CUSCOPE_CORPUS_OUTPUTS"),
            on_gpu: record.is_some() || var("CUSCOPE_TEST_DRIVER").is_ok_and(|driver| driver == "gpu"),
            record,
        }
    }
}
