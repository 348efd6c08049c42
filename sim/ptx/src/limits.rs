//! The limits on a module and on a run. They keep damaged input from exhausting the host.

/// The length of a module's text, in bytes.
pub const TEXT_BYTES: usize = 256 << 20;
/// The depth of `{ }` scopes, of initializers and of constant expressions.
pub const NESTING: usize = 128;
/// The registers that one function uses. Those that it only declares do not count.
pub const REGISTERS: usize = 1 << 18;
/// The different immediate values in a module.
pub const IMMEDIATES: usize = 1 << 20;
/// The size of one variable, in bytes.
pub const VARIABLE_BYTES: u64 = 1 << 40;
/// The depth of calls in a thread.
pub const CALL_DEPTH: usize = 1024;
/// The registers in all of a thread's calls together.
pub const STACK_REGISTERS: usize = 1 << 20;
/// A thread's local memory in all of its calls, in bytes. A GPU has the same limit.
pub const LOCAL_BYTES: u64 = 512 << 10;
/// The default for [`Launch::instruction_limit`](crate::Launch::instruction_limit).
pub const INSTRUCTIONS: u64 = 50_000_000;
