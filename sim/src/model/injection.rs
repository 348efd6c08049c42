//! The errors that a test has injected, and its recording of calls.

use crate::code::{Answer, Code};

/// One call to the driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CallRecord {
    /// The function, without a version suffix: `cuMemAlloc`, not `cuMemAlloc_v2`.
    pub name: &'static str,
    /// The `CUresult` that it answered.
    pub result: i32,
}

/// An error that waits for its call.
struct Injection {
    /// The function that it waits for, or any.
    function: Option<&'static str>,
    /// How many matching calls pass first.
    skip: usize,
    code: Code,
}

#[derive(Default)]
pub(crate) struct Injections(Vec<Injection>);

impl Injections {
    pub fn add(&mut self, function: Option<&'static str>, skip: usize, code: Code) {
        self.0.push(Injection { function, skip, code });
    }

    /// Withdraws them all, and says how many there were.
    pub fn cancel(&mut self) -> usize {
        std::mem::take(&mut self.0).len()
    }

    /// Counts a call, and fails if an error was waiting for it.
    pub(super) fn apply(&mut self, function: &str) -> Answer {
        for (index, injection) in self.0.iter_mut().enumerate() {
            if injection.function.is_some_and(|wanted| wanted != function) {
                continue;
            }
            if injection.skip == 0 {
                return Err(self.0.remove(index).code);
            }
            injection.skip -= 1;
        }
        Ok(())
    }
}
