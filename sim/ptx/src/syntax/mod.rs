//! The pieces of PTX text: tokens, constant expressions and operands. No name has a meaning here yet.

mod lexer;
mod number;
mod operand;

pub(crate) use lexer::{Token, Tokens};
pub(crate) use number::Number;
pub(crate) use operand::Operand;

/// Why a module does not load.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
#[non_exhaustive]
pub struct ParseError {
    /// The line of the PTX text, counted from 1.
    pub line: u32,
    /// The driver answers each kind with a code of its own.
    pub kind: ParseErrorKind,
    /// What is wrong.
    pub message: String,
}

/// What sort of [`ParseError`] it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParseErrorKind {
    /// The text does not begin with `.version`.
    NotPtx,
    /// PTX has no such version.
    UnknownVersion,
    /// Any other mistake.
    Invalid,
}

impl ParseError {
    pub(crate) fn invalid(line: u32, message: impl Into<String>) -> Self {
        Self { line, kind: ParseErrorKind::Invalid, message: message.into() }
    }
}

pub(crate) type Parsed<T = ()> = Result<T, ParseError>;
