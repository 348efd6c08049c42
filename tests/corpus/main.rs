//! Runs kernels from several compilers, and compares their results with those that a real GPU gave.
//!
//! ```sh
//! scripts/make-corpus
//! cargo test --test corpus -- --ignored
//! ```
//!
//! | Variable | Meaning |
//! |---|---|
//! | `CUSCOPE_CORPUS` | The folder that `scripts/make-corpus` fills. The default is `target/corpus`. |
//! | `CUSCOPE_CORPUS_ONLY` | The name of one case, or else a part of the names to run. `\|` separates several. |
//! | `CUSCOPE_CORPUS_OUTPUTS` | The card's whole outputs, unpacked. A failure then names the elements that differ. |
//! | `CUSCOPE_TEST_DRIVER` | `gpu` runs the cases on a GPU. The default is the simulator. |
//! | `CUSCOPE_CORPUS_RECORD` | A folder to write a GPU's answers into. The script `record` sets it. |

mod answers;
mod candle;
mod case;
mod compare;
mod element;
mod launch;
mod run;
mod settings;
mod worker;

use case::Module;
use rayon::prelude::*;
use settings::Settings;
use std::io::Write;
use std::time::Instant;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

#[test]
#[ignore = "needs scripts/make-corpus"]
fn every_case_gives_the_cards_answer() {
    let settings = Settings::from_environment();
    if worker::is_this_process() {
        return worker::serve(&settings).unwrap_or_else(|error| panic!("{error}"));
    }
    let failures = run_corpus(&settings).unwrap_or_else(|error| panic!("{error}"));
    assert!(failures == 0, "{failures} cases failed. To run one, set CUSCOPE_CORPUS_ONLY to its name");
}

/// Reports on each module as it ends, and returns how many cases failed.
fn run_corpus(settings: &Settings) -> Result<usize> {
    let start = Instant::now();
    let card = settings.record.is_some().then(answers::describe_card).transpose()?;
    let modules = select(settings, case::read_modules(&settings.corpus)?)?;
    let idle_workers = worker::Pool::default();
    let run_module = |module: &Module| -> Result<usize> {
        let start = Instant::now();
        let failures = run::module(settings, card.as_deref(), module, &idle_workers)?;
        let failed = failures.iter().map(|failure| failure.cases).sum();
        let mut lines: String = failures.iter().map(ToString::to_string).collect();
        lines += &format!("{}: {failed} of {} failed, in {:.1?}", module.name, module.cases.len(), start.elapsed());
        report(&lines);
        Ok(failed)
    };
    let failed = modules.iter().par_bridge().map(run_module).sum::<Result<usize>>()?;
    let cases: usize = modules.iter().map(|module| module.cases.len()).sum();
    report(&format!("corpus: {failed} of {cases} failed, in {:.1?}", start.elapsed()));
    Ok(failed)
}

/// Leaves the cases that were asked for.
fn select(settings: &Settings, mut modules: Vec<Module>) -> Result<Vec<Module>> {
    let Some(only) = &settings.only else {
        if settings.record.is_none() {
            answers::require_cases_for_each(&modules)?;
        }
        return Ok(modules);
    };
    let is_a_name = |part: &str| modules.iter().flat_map(|module| &module.cases).any(|case| case.name == part);
    let (names, parts): (Vec<&str>, Vec<&str>) = only.split('|').partition(|part| is_a_name(part));
    let is_wanted = |name: &str| names.contains(&name) || parts.iter().any(|part| name.contains(part));
    modules.retain(|module| module.cases.iter().any(|case| is_wanted(&case.name)));
    // A module's answers are recorded together.
    if settings.record.is_none() {
        modules.iter_mut().for_each(|module| module.cases.retain(|case| is_wanted(&case.name)));
    }
    if modules.is_empty() { Err(format!("no case has {only:?} in its name").into()) } else { Ok(modules) }
}

/// Writes past libtest's capture, so that it shows at once.
fn report(lines: &str) {
    let _ = std::io::stderr().write_all(format!("{lines}\n").as_bytes());
}
