//! Violations, and where they go.

use super::journal::{Journal, Level};
use crate::process;
use std::collections::HashSet;
use std::fmt;

/// How a violation begins when it is printed on stderr. Its kind follows, and then its text.
pub const VIOLATION_PREFIX: &str = "cuscope-sim: violation: ";

/// What sort of mistake a [`Violation`] is. Its `Display` text is the word that a report has, such as `wrong-context`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum ViolationKind {
    /// A resource was used or released without its owner current.
    WrongContext,
    /// A handle was used after it, or its context, was destroyed.
    StaleHandle,
    /// Something was freed or released twice, or was never held.
    InvalidRelease,
    /// A copy or a kernel touched memory that is freed, out of bounds or misaligned.
    InvalidAccess,
    /// Nothing orders two accesses to the same bytes, of which one is a write.
    Race,
    /// Memory or a module was released while queued work still needs it.
    ReleasedInUse,
    /// The driver was called in a host callback.
    InHostCallback,
    /// A capturing stream was destroyed, or was asked to free memory that is not its graph's.
    Capture,
    /// The closure of a kernel panicked.
    KernelPanic,
    /// The program needs something that the simulator does not have, such as a call or an instruction.
    NotSimulated,
    /// A kernel wrote through an argument that was passed as `&`, or left the view that was passed.
    Argument,
    /// In a kernel, a value that nothing wrote reached global memory, a branch or an address.
    Uninitialized,
    /// A kernel's barrier, or a warp's synchronization, can never complete or was misused.
    Barrier,
    /// A kernel reached the limit that [`set_instruction_limit`](crate::set_instruction_limit) sets.
    Endless,
    /// NCCL would hang: ranks disagree on a call, make their calls in different orders, or one never makes it.
    Collective,
}

/// Every kind, for the runner's `--allow`.
pub const KINDS: &[ViolationKind] = {
    use ViolationKind::*;
    &[
        WrongContext,
        StaleHandle,
        InvalidRelease,
        InvalidAccess,
        Race,
        ReleasedInUse,
        InHostCallback,
        Capture,
        KernelPanic,
        NotSimulated,
        Argument,
        Uninitialized,
        Barrier,
        Endless,
        Collective,
    ]
};

impl fmt::Display for ViolationKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::WrongContext => "wrong-context",
            Self::StaleHandle => "stale-handle",
            Self::InvalidRelease => "invalid-release",
            Self::InvalidAccess => "invalid-access",
            Self::Race => "race",
            Self::ReleasedInUse => "released-in-use",
            Self::InHostCallback => "in-host-callback",
            Self::Capture => "capture",
            Self::KernelPanic => "kernel-panic",
            Self::NotSimulated => "not-simulated",
            Self::Argument => "argument",
            Self::Uninitialized => "uninitialized",
            Self::Barrier => "barrier",
            Self::Endless => "endless",
            Self::Collective => "collective",
        })
    }
}

/// A misuse of the driver. Its `Display` text names the call, the resource, the context that owns
/// it, the one that was current, and where the resource was made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    kind: ViolationKind,
    text: String,
}

impl Violation {
    /// What sort of mistake it is. Match on this, since the text may change.
    pub fn kind(&self) -> ViolationKind {
        self.kind
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Keeps violations until a test takes them, or else prints them, or else gives them to the runner.
#[derive(Default)]
pub(crate) struct Reports {
    kept: Vec<Violation>,
    /// The causes that have been reported since a test last took the violations.
    causes: HashSet<(ViolationKind, String)>,
    is_printing: bool,
    /// Under the runner, it takes every report.
    journal: Option<Journal>,
}

impl Reports {
    pub fn add(&mut self, kind: ViolationKind, text: String) {
        match &mut self.journal {
            Some(journal) => journal.add(Level::Violation, kind, &text),
            None if self.is_printing => process::print(&format!("{VIOLATION_PREFIX}{kind}: {text}")),
            None => self.kept.push(Violation { kind, text }),
        }
    }

    /// For a use that breaks cuscope's rules, but that NVIDIA documents as legal. Only the runner makes it a warning.
    pub fn add_legal(&mut self, kind: ViolationKind, text: String) {
        match &mut self.journal {
            Some(journal) => journal.add(Level::Warning, kind, &text),
            None => self.add(kind, text),
        }
    }

    /// For a mistake that each launch of a kernel would repeat.
    pub fn add_once(&mut self, kind: ViolationKind, cause: String, text: String) {
        if !self.causes.insert((kind, cause.clone())) {
            return;
        }
        match &mut self.journal {
            // What the simulator lacks is the same for every process of a run.
            Some(journal) if kind == ViolationKind::NotSimulated => journal.add_once_in_the_run(kind, &cause, &text),
            _ => self.add(kind, text),
        }
    }

    /// For a legal use that each launch of a kernel would repeat.
    pub fn add_legal_once(&mut self, kind: ViolationKind, cause: String, text: String) {
        if self.causes.insert((kind, cause)) {
            self.add_legal(kind, text);
        }
    }

    pub fn take(&mut self) -> Vec<Violation> {
        self.causes.clear();
        std::mem::take(&mut self.kept)
    }

    pub fn print_from_now_on(&mut self) {
        self.is_printing = true;
    }

    pub fn send_to(&mut self, journal: Journal) {
        self.journal = Some(journal);
    }
}
