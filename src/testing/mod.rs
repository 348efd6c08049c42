//! What `#[cuscope::test]` runs.
//!
//! The test's function is called twice. In the test runner's process it starts a child, which is
//! the same program running only this test, and judges how that ends. In the child it runs the body.

mod child;
mod foreign_work;
mod libcuda;
mod outcome;
mod parent;
pub mod sim;

use cuscope_sim::ViolationKind;
pub use outcome::{Outcome, Returned};

/// Set in the child, to the name of its test.
const CHILD: &str = "CUSCOPE_TEST_CHILD";
/// `gpu`, `sim` or `auto`. The parent tells the child one of the first two.
const DRIVER: &str = "CUSCOPE_TEST_DRIVER";

// On the child's stdout, these separate the body's output, then the failures, from libtest's own.
const BODY_BEGINS: &str = "\n[cuscope: body]\n";
const FAILURES_BEGIN: &str = "\n[cuscope: failures]\n";
const FAILURES_END: &str = "\n[cuscope: end]\n";

/// One test, with the options of its attribute.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Test {
    /// As libtest names it: the path without the crate.
    name: &'static str,
    pub devices: Option<usize>,
    pub repeat: Option<usize>,
    pub simulator: bool,
    pub gpu: bool,
    pub allow: &'static [ViolationKind],
    pub allow_leaks: bool,
    pub should_panic: Option<&'static str>,
    pub stderr: fn(&str),
}

#[allow(missing_docs)]
impl Test {
    pub fn new(path: &'static str) -> Self {
        let name = path.split_once("::").map_or(path, |(_, name)| name);
        Self {
            name,
            devices: None,
            repeat: None,
            simulator: false,
            gpu: false,
            allow: &[],
            allow_leaks: false,
            should_panic: None,
            stderr: |_| (),
        }
    }

    /// `body` runs the test's function, and says why it failed.
    #[track_caller]
    pub fn run(&self, body: impl FnOnce() -> Option<String>) {
        if std::env::var_os(CHILD).is_some_and(|name| name == self.name) {
            child::run(self, body);
        } else if let Err(failure) = parent::run(self) {
            panic!("{failure}");
        }
    }
}
