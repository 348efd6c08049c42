//! How reports get from the processes of a run to the runner.
//!
//! Every process appends a line to one file for each report, as it happens. Nothing is lost when a process is killed or
//! its stderr is captured, and no process waits for another. The runner reads the file when its command has ended.

use super::origin::Callers;
use super::violation::{KINDS, VIOLATION_PREFIX, ViolationKind};
use crate::process;
use std::collections::HashMap;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

/// The first process that calls the driver makes it.
const FILE: &str = "cuscope-sim.journal";
/// A folder that says that the file lacks a report. Making one needs no file descriptor.
const INCOMPLETE: &str = "cuscope-sim.incomplete";
/// How many reports of one group a process prints. The summary counts the rest.
const PRINTED_REPEATS: usize = 3;
/// The name of the threads that run kernels and callbacks.
const WORKER: &str = "cuscope-sim";

/// What a report means for the run, worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Level {
    /// The run fails.
    Violation,
    /// NVIDIA documents the use as legal.
    Warning,
    /// `--allow` names its kind.
    Allowed,
}

/// One report, as a line of the file.
#[derive(Debug)]
pub struct Entry {
    #[allow(missing_docs)]
    pub level: Level,
    #[allow(missing_docs)]
    pub kind: ViolationKind,
    /// The same for reports that differ only in addresses, sizes and the numbers of contexts and devices.
    pub group: u64,
    /// The process's id.
    pub process: u32,
    /// The program, and the test or thread in it.
    pub place: String,
    /// Who called the driver. Like `text`, it is empty if the process has already written one of this group.
    pub callers: String,
    /// What was printed after the kind.
    pub text: String,
}

impl Entry {
    fn to_line(&self) -> String {
        let Self { level, kind, group, process, .. } = self;
        let texts = [&self.place, &self.callers, &self.text].map(|text| text.replace(['\t', '\n'], " ")).join("\t");
        format!("{}\t{kind}\t{group}\t{process}\t{texts}\n", *level as usize)
    }

    fn from_line(line: &str) -> Option<Self> {
        let [level, kind, group, process, place, callers, text] = *line.split('\t').collect::<Vec<_>>() else {
            return None;
        };
        Some(Self {
            level: *[Level::Violation, Level::Warning, Level::Allowed].get(level.parse::<usize>().ok()?)?,
            kind: *KINDS.iter().find(|known| known.to_string() == kind)?,
            group: group.parse().ok()?,
            process: process.parse().ok()?,
            place: place.to_owned(),
            callers: callers.to_owned(),
            text: text.to_owned(),
        })
    }

    /// The reports of a run, or `None` if no process called the driver.
    pub fn read_all(folder: &Path) -> io::Result<Option<impl Iterator<Item = io::Result<Self>>>> {
        let parse = |line: String| Self::from_line(&line).ok_or_else(|| io::Error::other("a report is cut short"));
        if folder.join(INCOMPLETE).exists() {
            return Err(io::Error::other("a process could not write one of them"));
        }
        match File::open(folder.join(FILE)) {
            Ok(file) => Ok(Some(BufReader::new(file).lines().map(move |line| line.and_then(parse)))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }
}

/// One process's end of the file.
#[derive(Debug)]
pub struct Journal {
    folder: PathBuf,
    allowed: Vec<ViolationKind>,
    /// Warnings are violations.
    is_strict: bool,
    /// How many reports of each group this process has made.
    counts: HashMap<u64, usize>,
}

impl Journal {
    pub(crate) fn join(folder: &Path, allowed: Vec<ViolationKind>, is_strict: bool) -> Self {
        let journal = Self { folder: folder.to_owned(), allowed, is_strict, counts: HashMap::new() };
        journal.append("");
        journal
    }

    /// Whether `--allow` names a kind.
    pub fn allows(&self, kind: ViolationKind) -> bool {
        self.allowed.contains(&kind)
    }

    /// Records a report about the call that this thread is in, and prints it unless it has been repeated often.
    pub(crate) fn add(&mut self, level: Level, kind: ViolationKind, text: &str) {
        let level = self.level_of(level, kind);
        if self.record_call(level, kind, text) <= PRINTED_REPEATS {
            print(level, kind, text);
        }
    }

    /// Records a violation, and prints it unless some process of the run has printed one with this cause.
    pub(crate) fn add_once_in_the_run(&mut self, kind: ViolationKind, cause: &str, text: &str) {
        let level = self.level_of(Level::Violation, kind);
        self.record_call(level, kind, text);
        let marker = File::create_new(self.folder.join(format!("printed-{}", hash(cause))));
        if !marker.is_err_and(|error| error.kind() == io::ErrorKind::AlreadyExists) {
            print(level, kind, text);
        }
    }

    /// Records a violation that a `#[cuscope::test]` was left with. The test prints its own.
    pub fn add_from_test(&mut self, test: &str, kind: ViolationKind, text: &str) {
        let place = format!("test {test} in {}", program());
        self.record(self.level_of(Level::Violation, kind), kind, text, place, String::new());
    }

    fn level_of(&self, level: Level, kind: ViolationKind) -> Level {
        if self.allows(kind) {
            Level::Allowed
        } else if self.is_strict {
            Level::Violation
        } else {
            level
        }
    }

    fn record_call(&mut self, level: Level, kind: ViolationKind, text: &str) -> usize {
        let thread = process::thread_name().unwrap_or_default();
        if thread == WORKER {
            return self.record(level, kind, text, format!("queued work of {}", program()), String::new());
        }
        let callers = Callers::here();
        let program = program();
        let place = match callers.test().map(str::to_owned).or_else(|| std::env::var("PYTEST_CURRENT_TEST").ok()) {
            Some(test) => format!("test {test} in {program}"),
            // A thread that nobody named has the name of its program.
            None if program.starts_with(&thread) => program,
            None => format!("thread {thread} of {program}"),
        };
        self.record(level, kind, text, place, callers.to_string())
    }

    /// Returns how many reports of this group the process has now made.
    fn record(&mut self, level: Level, kind: ViolationKind, text: &str, place: String, callers: String) -> usize {
        let group = hash((level, kind, without_numbers(text), &callers));
        let count = *self.counts.entry(group).and_modify(|count| *count += 1).or_insert(1);
        let (callers, text) = if count == 1 { (callers, text.to_owned()) } else { Default::default() };
        self.append(&Entry { level, kind, group, process: std::process::id(), place, callers, text }.to_line());
        count
    }

    /// The file is opened each time, since a program may close descriptors that it does not know.
    fn append(&self, line: &str) {
        let path = self.folder.join(FILE);
        let file = File::options().append(true).create(true).open(&path);
        if let Err(error) = file.and_then(|mut file| file.write_all(line.as_bytes())) {
            process::print(&format!("cuscope-sim: cannot report to the runner through {}: {error}", path.display()));
            let _ = std::fs::create_dir(self.folder.join(INCOMPLETE));
        }
    }
}

fn print(level: Level, kind: ViolationKind, text: &str) {
    match level {
        Level::Violation => process::print(&format!("{VIOLATION_PREFIX}{kind}: {text}")),
        Level::Warning => process::print(&format!("cuscope-sim: warning: {kind}: {text}")),
        Level::Allowed => {}
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// The start of this process's command line, without the program's folder.
fn program() -> String {
    const LONGEST: usize = 80;
    let mut words = std::env::args_os();
    let name = words.next().and_then(|path| Some(Path::new(&path).file_name()?.to_owned()));
    let line = name.into_iter().chain(words).collect::<Vec<_>>().join(" ".as_ref());
    let line = line.to_string_lossy();
    line.char_indices().nth(LONGEST).map_or_else(|| line.to_string(), |(end, _)| format!("{}...", &line[..end]))
}

/// The words of a report that its repeats share: those that are no number, and the numbers of lines and arguments.
fn without_numbers(text: &str) -> Vec<&str> {
    let mut kept = Vec::new();
    let mut previous = "";
    for word in text.split([' ', ',', '(', ')', '[', ']']).filter(|word| !word.is_empty()) {
        if !word.starts_with(|first: char| first.is_ascii_digit()) || matches!(previous, "line" | "argument") {
            kept.push(word);
        }
        previous = word;
    }
    kept
}
