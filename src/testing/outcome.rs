//! What a test's body may return, and what a failed test shows of it.

use std::fmt::{Debug, Display};

/// What a test's body may return.
pub trait Outcome {
    /// Why the test failed, if it did.
    fn failure(self) -> Option<String>;
}

impl Outcome for () {
    fn failure(self) -> Option<String> {
        None
    }
}

impl<T: Outcome, E: Debug> Outcome for Result<T, E> {
    fn failure(self) -> Option<String> {
        self.map_or_else(|error| Some(format!("the test returned an error: {error:?}")), T::failure)
    }
}

/// What a body returned. The attribute calls `failure` on it.
///
/// A test's error needs only `Debug`, but its message should be shown if it has one. Rust takes a type's own method
/// where its bounds hold, and that of [`Outcome`] otherwise.
#[derive(Debug)]
pub struct Returned<R>(pub R);

impl<T: Outcome, E: Debug + Display> Returned<Result<T, E>> {
    /// Why the test failed, if it did, with the error's message.
    pub fn failure(self) -> Option<String> {
        // With `#`, anyhow and eyre add the causes.
        let message = self.0.as_ref().err().map(|error| format!("{error:#}"));
        let failure = self.0.failure()?;
        Some(match message {
            Some(message) if !failure.contains(&message) => format!("{failure}\nits message: {message}"),
            _ => failure,
        })
    }
}

impl<R: Outcome> Outcome for Returned<R> {
    fn failure(self) -> Option<String> {
        self.0.failure()
    }
}
