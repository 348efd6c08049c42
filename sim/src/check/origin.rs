//! Where in the program a resource was made, for the reports that name it.

use std::backtrace::Backtrace;
use std::cell::Cell;
use std::fmt;
use std::panic::Location;
use std::sync::Arc;

thread_local! {
    static NEXT_ORIGIN: Cell<Option<&'static Location<'static>>> = const { Cell::new(None) };
}

pub(crate) fn set_next_origin(location: Option<&'static Location<'static>>) {
    NEXT_ORIGIN.set(location);
}

#[derive(Clone)]
pub(crate) enum Origin {
    Source(&'static Location<'static>),
    Stack(Arc<Backtrace>),
}

impl Origin {
    /// The place that the caller has announced, or else a backtrace.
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
        let ours = |frame: &String| frame.contains("cuscope_sim::");
        let first = frames.iter().take(16).rposition(ours).map_or(0, |last| last + 1);
        let callers = frames.drain(first..).filter(|frame| !frame.contains("/rustc/")).take(5);
        write!(f, "by {}", callers.collect::<Vec<_>>().join(" < "))
    }
}
