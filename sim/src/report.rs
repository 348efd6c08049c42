//! Violations, and the words that describe resources in them.

use crate::state::{Life, State};
use std::backtrace::Backtrace;
use std::cell::Cell;
use std::fmt;
use std::panic::Location;
use std::sync::Arc;

/// How a violation begins when it is printed on stderr.
pub const VIOLATION_PREFIX: &str = "cuscope-sim: violation: ";

/// A misuse of the driver. Its `Display` text names the call, the resource, the context that owns
/// it, the one that was current, and where the resource was made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation(String);

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[derive(Default)]
pub(crate) struct Reports {
    pub kept: Vec<Violation>,
    pub print: bool,
}

impl Reports {
    pub fn add(&mut self, text: String) {
        if self.print {
            crate::process::print(&format!("{VIOLATION_PREFIX}{text}"));
        } else {
            self.kept.push(Violation(text));
        }
    }
}

thread_local! {
    pub(crate) static NEXT_ORIGIN: Cell<Option<&'static Location<'static>>> = const { Cell::new(None) };
}

#[derive(Clone)]
pub(crate) enum Origin {
    Source(&'static Location<'static>),
    Stack(Arc<Backtrace>),
}

impl Origin {
    pub fn here() -> Self {
        NEXT_ORIGIN.take().map_or_else(|| Self::Stack(Arc::new(Backtrace::force_capture())), Self::Source)
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stack = match self {
            Self::Source(location) => return write!(f, "at {location}"),
            Self::Stack(stack) => stack.to_string(),
        };
        // A backtrace lists each frame as "N: function", then "at file:line" if that is known.
        let mut frames: Vec<String> = Vec::new();
        for line in stack.lines().map(str::trim) {
            match (line.strip_prefix("at "), frames.last_mut()) {
                (Some(place), Some(frame)) => *frame += &format!(" ({place})"),
                _ => frames.push(line.split_once(": ").map_or(line, |(_, name)| name).to_owned()),
            }
        }
        let ours = |frame: &String| frame.contains("cuscope_sim::") || frame.contains("examples/cuda/");
        let first = frames.iter().take(16).rposition(ours).map_or(0, |last| last + 1);
        let callers = frames.drain(first..).filter(|frame| !frame.contains("/rustc/")).take(5);
        write!(f, "by {}", callers.collect::<Vec<_>>().join(" < "))
    }
}

/// Who owns a resource, and where it was made.
#[derive(Clone)]
pub(crate) struct Made {
    pub owner: Life,
    pub origin: Origin,
}

impl Made {
    pub fn here(owner: Life) -> Self {
        Self { owner, origin: Origin::here() }
    }

    pub fn describe(&self, resource: impl fmt::Display) -> String {
        format!("{resource}, owned by {}, made {}", self.owner, self.origin)
    }
}

impl fmt::Display for Life {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "context {} on device {}", self.id, self.device)
    }
}

impl State {
    /// Describes everything that was made and not yet released.
    pub fn live_resources(&self) -> Vec<String> {
        let is_null_stream = |handle| self.contexts.values().any(|c| c.null_stream == handle);
        let retains = self.devices.iter().enumerate().filter(|(_, device)| device.retains > 0);
        (self.memory.live().map(|allocation| allocation.describe()))
            .chain(self.streams.iter().filter(|(h, _)| !is_null_stream(**h)).map(|(_, s)| s.made.describe("a stream")))
            .chain(self.events.values().map(|event| event.made.describe("an event")))
            .chain(self.modules.values().map(|module| module.made.describe("a module")))
            .chain(self.graphs.values().map(|graph| graph.made.describe("a graph")))
            .chain(self.pools.values().map(|origin| format!("a memory pool, made {origin}")))
            .chain(self.contexts.values().map(|context| format!("{}, made {}", context.life, context.made.origin)))
            .chain(
                retains
                    .filter(|(_, device)| !self.contexts.contains_key(&device.primary))
                    .map(|(n, device)| format!("{} retains of the primary context of device {n}", device.retains)),
            )
            .collect()
    }
}
