//! Runs CUDA kernels from their PTX on the CPU, and reports their mistakes.
//!
//! It knows nothing of the driver. Most users reach it through `cuscope-sim`, which gives it memory by
//! implementing [`GlobalMemory`].
//!
//! ```
//! use cuscope_ptx::{FindingKind, Launch, Module, PlainMemory};
//!
//! let module = Module::parse(
//!     ".version 7.0
//!      .target sm_52
//!      .entry last_one_wins(.param .u64 out) {
//!          .reg .u64 p; .reg .u32 t;
//!          ld.param.u64 p, [out]; mov.u32 t, %tid.x; st.u32 [p], t;
//!      }",
//! )?;
//! let mut memory = PlainMemory::default();
//! let out = memory.add(&[0; 4]).to_le_bytes();
//! let kernel = module.kernels().next().unwrap();
//! let outcome = module.run(kernel, &Launch::new([1; 3], [2, 1, 1], &out), &mut memory);
//! assert_eq!(outcome.findings[0].kind, FindingKind::Race);
//! # Ok::<(), cuscope_ptx::ParseError>(())
//! ```

#![forbid(unsafe_code)]

// Each of these uses only those above it.
mod lanes;
pub mod limits;
mod types;

mod modifiers;

mod arithmetic;
pub mod fatbin;
mod matrix;
mod printf;

mod program;
mod syntax;

mod decode;

mod parse;

mod memory;

mod check;

mod run;

pub use check::{Finding, FindingKind, Touched, Use, View, check_views};
pub use memory::{Denied, GlobalMemory, Landmark, Memory, PlainMemory, Unwritten};
pub use program::{Kernel, Module, Parameter, Target, Unsupported, Version};
pub use run::{Fault, Launch, Outcome};
pub use syntax::{ParseError, ParseErrorKind};
