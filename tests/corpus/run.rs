//! Runs the cases of one module, and judges or records each.

use crate::Result;
use crate::answers::{Answers, whole_outputs};
use crate::case::{Case, Module};
use crate::compare::Results;
use crate::settings::Settings;
use crate::worker::{Pool, Reply, Request};
use std::path::Path;
use std::time::Duration;
use std::{fmt, fs};

/// A GPU's driver compiles a module as it loads it.
const LOAD_LIMIT: Duration = Duration::from_secs(300);
/// This also ends a kernel that waits for ever inside a library, as in `grid.sync()`.
const GPU_CASE_LIMIT: Duration = Duration::from_secs(15);
const SIMULATOR_CASE_LIMIT: Duration = Duration::from_secs(60);

pub struct Failure {
    name: String,
    /// More than one if their module does not load.
    pub cases: usize,
    problems: Vec<String>,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "FAILED {}", self.name)?;
        self.problems.iter().flat_map(|problem| problem.lines()).try_for_each(|line| writeln!(f, "    {line}"))
    }
}

/// `card` names the GPU if its answers are to be recorded.
pub fn module(settings: &Settings, card: Option<&str>, module: &Module, pool: &Pool) -> Result<Vec<Failure>> {
    let mut answers = if card.is_some() { Answers::default() } else { Answers::committed(module)? };
    let limit = if settings.on_gpu { GPU_CASE_LIMIT } else { SIMULATOR_CASE_LIMIT };
    let (mut failures, mut loaded) = (Vec::new(), None);
    for (done, case) in module.cases.iter().enumerate() {
        let mut worker = match loaded.take() {
            Some(worker) => worker,
            None => {
                let mut worker = pool.take()?;
                let problems = errors(&worker.ask(&Request::Load(module.ptx.clone()), LOAD_LIMIT)?);
                if !problems.is_empty() {
                    let name = format!("to load {}", module.name);
                    failures.push(Failure { name, cases: module.cases.len() - done, problems });
                    break;
                }
                worker
            }
        };
        let reply = worker.ask(&Request::Run(case.clone()), limit)?;
        let mut problems = errors(&reply);
        if let Ok(buffers) = reply.outputs() {
            loaded = Some(worker);
            if reply.printed != case.prints {
                problems.push(format!("it printed {:?}, and not {:?}", reply.printed, case.prints));
            }
            let results = Results { corpus: &settings.corpus, case, buffers: &buffers };
            problems.extend(results.against_host()?);
            match &settings.record {
                Some(folder) => {
                    record(&whole_outputs(&folder.join("outputs"), module, case), case, &buffers, &mut answers)?
                }
                None => problems.extend(against_card(settings, module, &results, &answers)?),
            }
        }
        if !problems.is_empty() {
            failures.push(Failure { name: case.name.clone(), cases: 1, problems });
        }
    }
    loaded.into_iter().for_each(|worker| pool.put(worker));
    if let Some((folder, card)) = settings.record.as_ref().zip(card) {
        answers.save(&folder.join("answers"), module, card)?;
    }
    Ok(failures)
}

fn errors(reply: &Reply) -> Vec<String> {
    let violations = reply.violations.iter().map(|violation| format!("violation: {violation}"));
    violations.chain(reply.error().map(str::to_owned)).collect()
}

fn record(file: &Path, case: &Case, buffers: &[Vec<u8>], answers: &mut Answers) -> Result<()> {
    answers.add(case, buffers);
    file.parent().map(fs::create_dir_all).transpose()?;
    Ok(fs::write(file, buffers.concat())?)
}

fn against_card(settings: &Settings, module: &Module, results: &Results, answers: &Answers) -> Result<Vec<String>> {
    let Some(summaries) = answers.of(results.case) else {
        return Ok(vec!["no card has answered for this code and these inputs: see tests/corpus/record".to_owned()]);
    };
    let file = settings.card_outputs.as_ref().map(|folder| whole_outputs(folder, module, results.case));
    results.against_card(summaries, file.and_then(|file| fs::read(file).ok()).as_deref())
}
