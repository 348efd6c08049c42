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
        match self {
            Self::Source(location) => write!(f, "at {location}"),
            Self::Stack(stack) => write!(f, "by {}", Callers::of(stack)),
        }
    }
}

/// The frames of a backtrace that are outside the simulator, innermost first. Each is "function (file:line)", or only
/// "function". Its `Display` text has the first few that tell a reader something.
pub(crate) struct Callers(Vec<String>);

impl Callers {
    pub fn of(stack: &Backtrace) -> Self {
        // A backtrace lists each frame as "N: function", then "at file:line" if that is known.
        let mut frames: Vec<String> = Vec::new();
        for line in stack.to_string().lines().map(str::trim) {
            match (line.strip_prefix("at "), frames.last_mut()) {
                (Some(place), Some(frame)) => *frame += &format!(" ({place})"),
                _ => frames.push(line.split_once(": ").map_or(line, |(_, name)| name).to_owned()),
            }
        }
        let ours = |frame: &String| frame.contains("cuscope_sim::") || frame.contains("::exports::resolve");
        let first = frames.iter().take(40).rposition(ours).map_or(0, |last| last + 1);
        Self(frames.split_off(first))
    }

    /// Those of this thread now. In a Python program they are the script's.
    pub fn here() -> Self {
        let frames = super::python::frames();
        if frames.is_empty() { Self::of(&Backtrace::force_capture()) } else { Self(frames) }
    }

    /// The function that Rust's test harness called, if the stack is a test's and the compiler did not inline it.
    pub fn test(&self) -> Option<&str> {
        let harness = self.0.iter().position(|frame| frame.starts_with("test::__rust_begin_short_backtrace"))?;
        let frame = self.0[..harness].iter().rfind(|frame| is_telling(frame))?;
        let function = frame.split(" (").next()?;
        function.rsplit_once("::{").map(|(test, _closure)| test)
    }
}

/// Whether a frame has a name, and is not in Rust's standard library.
fn is_telling(frame: &str) -> bool {
    !frame.contains("/rustc/") && !["<unknown>", "core::", "std::"].iter().any(|start| frame.starts_with(start))
}

/// For a frame in a crate from a registry, its text without the folder that cargo keeps such crates in.
fn in_dependency(frame: &str) -> Option<String> {
    let (start, path) = frame.split_once("/registry/src/")?;
    Some(format!("{} ({}", start.rsplit_once(" (")?.0, path.split_once('/')?.1))
}

impl fmt::Display for Callers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // From this frame on, Rust starts the thread or the test.
        let frames = self.0.iter().take_while(|frame| !frame.contains("__rust_begin_short_backtrace"));
        let is_pythons = |frame: &String| {
            ["PyObject_", "PyEval_"].iter().any(|start| frame.trim_start_matches('_').starts_with(start))
        };
        let mut frames = frames.take_while(|frame| !is_pythons(frame)).filter(|frame| is_telling(frame)).peekable();
        let mut callers = Vec::new();
        while let Some(frame) = frames.next().filter(|_| callers.len() < 5) {
            match in_dependency(frame) {
                // Of the frames inside a crate such as cudarc, only the one that the program called is shown.
                Some(_) if frames.peek().is_some_and(|caller| in_dependency(caller).is_some()) => {}
                Some(shortened) => callers.push(shortened),
                None => callers.push(frame.clone()),
            }
        }
        // The interpreter's frames say nothing about the script.
        if self.0.iter().any(is_pythons) {
            callers.truncate(2);
            callers.push("Python".to_owned());
        }
        f.write_str(&if callers.is_empty() { "code without symbols".to_owned() } else { callers.join(" < ") })
    }
}

#[cfg(test)]
mod tests {
    use super::Callers;

    #[test]
    fn callers_lead_from_a_dependency_to_the_program() {
        let frames = [
            "cudarc::sys::cuMemFree (/home/a/.cargo/registry/src/index-1/cudarc-0.19.10/src/sys.rs:1:1)",
            "cudarc::Slice::drop (/home/a/.cargo/registry/src/index-1/cudarc-0.19.10/src/core.rs:2:1)",
            "core::mem::drop (/rustc/59807616/library/core/src/mem/mod.rs:3:1)",
            "app::frees (./src/lib.rs:4:1)",
            "app::frees::{{closure}} (./src/lib.rs:5:1)",
            "test::__rust_begin_short_backtrace (/rustc/59807616/library/test/src/lib.rs:6:1)",
            "start_thread",
        ];
        let callers = Callers(frames.map(str::to_owned).to_vec());
        let shown = "cudarc::Slice::drop (cudarc-0.19.10/src/core.rs:2:1) < app::frees (./src/lib.rs:4:1) \
                     < app::frees::{{closure}} (./src/lib.rs:5:1)";
        assert_eq!((&*callers.to_string(), callers.test()), (shown, Some("app::frees")));
    }

    #[test]
    fn the_frames_of_pythons_interpreter_are_left_out() {
        let frames = ["__pyx_pf_4cuda_4core_6Stream_close", "_PyObject_VectorcallTstate", "run_mod", "Py_RunMain"];
        assert_eq!(
            Callers(frames.map(str::to_owned).to_vec()).to_string(),
            "__pyx_pf_4cuda_4core_6Stream_close < Python"
        );
    }
}
