//! Turns an opcode and its operands into instructions that the interpreter can run.
//!
//! | File | What it does |
//! |---|---|
//! | `names.rs` | scopes, and what each name in them means |
//! | `builder.rs` | the module and the function that are being built |
//! | `operands.rs` | an operand as a source, a destination or an address |
//! | `compute.rs`, `memory.rs`, `collective.rs`, `control.rs` | one family of instructions each |
//! | `availability.rs` | what is not simulated, and what needs a newer target |

mod availability;
mod builder;
mod collective;
mod compute;
mod control;
mod memory;
mod names;
mod operands;

pub(crate) use availability::is_never_simulated;
pub(crate) use builder::Builder;
pub(crate) use names::Symbol;

use crate::modifiers::{Modifiers, Refusal};
use crate::syntax::{Operand, Parsed};

/// Decoding takes quadratic time in the number of modifiers. The longest opcodes of PTX have about 130 bytes.
const MAX_OPCODE_BYTES: usize = 512;

type Decoded<T = ()> = Result<T, Refusal>;

fn invalid<T>(message: impl Into<String>) -> Decoded<T> {
    Err(Refusal::Invalid(message.into()))
}

/// Checks the number of operands.
fn exactly<'o, 'a, const N: usize>(operands: &'o [Operand<'a>]) -> Decoded<&'o [Operand<'a>; N]> {
    operands.try_into().or_else(|_| invalid(format!("it takes {N} operands, but has {}", operands.len())))
}

impl<'a> Builder<'a> {
    pub fn add_instruction(&mut self, opcode: &str, operands: &[Operand<'a>]) -> Parsed {
        if opcode.len() > MAX_OPCODE_BYTES {
            return Err(self.error(format!("an opcode may have at most {MAX_OPCODE_BYTES} bytes")));
        }
        self.temporaries_in_use = 0;
        match self.decode(opcode, operands) {
            Ok(()) => {}
            Err(Refusal::Unsupported) => self.emit_unsupported(format!("`{opcode}`")),
            Err(Refusal::Invalid(message)) => return Err(self.error(format!("`{opcode}`: {message}"))),
        }
        self.check_limits()
    }

    fn decode(&mut self, opcode: &str, operands: &[Operand<'a>]) -> Decoded {
        availability::check_target(opcode, self.module.target)?;
        let (name, mut modifiers) = Modifiers::split(opcode);
        let words = &mut modifiers;
        match name {
            "mov" => self.mov(words, operands),
            "cvta" => self.convert_address(words, operands),
            "isspacep" => self.is_in_space(words, operands),

            "ld" | "ldu" => self.load(words, operands),
            "st" => self.store(words, operands),
            "atom" => self.atomic(words, operands, true),
            "red" => self.atomic(words, operands, false),
            "membar" | "fence" => self.fence(words),
            "cp" => self.copy_async(words, operands),
            "mbarrier" => self.mbarrier(words, operands),

            "bar" | "barrier" => self.barrier(words, operands),
            "shfl" | "vote" | "match" | "redux" => self.exchange(name, words, operands),
            "mma" | "wmma" | "ldmatrix" | "stmatrix" | "movmatrix" => return self.matrix(name, modifiers, operands),

            "bra" | "brx" | "call" | "ret" | "exit" | "trap" | "brkpt" => self.control(name, words, operands),
            "activemask" | "nanosleep" | "alloca" | "stacksave" | "stackrestore" => {
                self.thread_state(name, words, operands)
            }
            // Hints for caches, profilers and overlapping launches, which change no result.
            "prefetch" | "prefetchu" | "applypriority" | "discard" | "createpolicy" | "pmevent" | "griddepcontrol" => {
                return Ok(());
            }
            _ => return self.arithmetic(opcode, operands),
        }?;
        modifiers.finish()
    }
}
