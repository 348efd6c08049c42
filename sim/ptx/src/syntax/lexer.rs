//! Splits PTX text into tokens.

use super::{ParseError, Parsed};
use crate::limits;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token<'a> {
    /// A name or an opcode, with all of its dotted parts: `%tid.x`, `ld.shared::cta.u32`.
    Word(&'a str),
    /// One word after a dot, such as the `reg` of `.reg`.
    Directive(&'a str),
    Number(&'a str),
    /// A string, without its quotes.
    Text(&'a str),
    /// Punctuation, an operator, or a character that PTX does not have.
    Sign(&'a str),
    /// A `/*` with no `*/`, and all the text after it.
    OpenComment,
    End,
}

const DOUBLE_SIGNS: [&str; 8] = ["<<", ">>", "<=", ">=", "==", "!=", "&&", "||"];

/// The tokens of a text, of which the next one can be seen before it is taken.
pub struct Tokens<'a> {
    next: Token<'a>,
    line: u32,
    /// The text after `next`.
    rest: &'a str,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut tokens = Self { next: Token::End, line: 1, rest: text };
        tokens.take();
        tokens
    }

    pub fn peek(&self) -> Token<'a> {
        self.next
    }

    /// The line of the next token.
    pub fn line(&self) -> u32 {
        self.line
    }

    pub fn take(&mut self) -> Token<'a> {
        self.skip_space_and_comments();
        let (token, len) = first_token(self.rest);
        self.rest = &self.rest[len..];
        std::mem::replace(&mut self.next, token)
    }

    /// Takes the next token if it is this one.
    pub fn take_if(&mut self, token: Token<'_>) -> bool {
        let is_next = self.next == token;
        if is_next {
            self.take();
        }
        is_next
    }

    pub fn take_sign(&mut self, sign: &str) -> bool {
        self.take_if(Token::Sign(sign))
    }

    pub fn expect(&mut self, sign: &str) -> Parsed {
        if self.take_sign(sign) { Ok(()) } else { Err(self.expected(&format!("`{sign}`"))) }
    }

    pub fn name(&mut self) -> Parsed<&'a str> {
        let Token::Word(name) = self.next else { return Err(self.expected("a name")) };
        self.take();
        Ok(name)
    }

    /// Takes the tokens up to `sign`, and that too.
    pub fn skip_past(&mut self, sign: &str) -> Parsed {
        while self.next != Token::Sign(sign) && !matches!(self.next, Token::OpenComment | Token::End) {
            self.take();
        }
        self.expect(sign)
    }

    /// Reads items with commas between them, up to and including `close`.
    pub fn list<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        if self.take_sign(close) {
            return Ok(items);
        }
        loop {
            items.push(item(self)?);
            if !self.take_sign(",") {
                return self.expect(close).map(|()| items);
            }
        }
    }

    /// The depth inside one more bracket.
    pub fn deeper(&self, depth: usize) -> Parsed<usize> {
        if depth < limits::NESTING {
            Ok(depth + 1)
        } else {
            Err(self.error(format!("this is nested more than {} deep", limits::NESTING)))
        }
    }

    pub fn error(&self, message: impl Into<String>) -> ParseError {
        ParseError::invalid(self.line, message)
    }

    pub fn expected(&self, what: &str) -> ParseError {
        let found = match self.next {
            Token::Word(text) | Token::Number(text) | Token::Sign(text) => format!("`{}`", text.escape_debug()),
            Token::Directive(text) => format!("`.{text}`"),
            Token::Text(_) => "a string".to_owned(),
            Token::OpenComment => "a comment that never ends".to_owned(),
            Token::End => "the end of the text".to_owned(),
        };
        self.error(format!("syntax error: expected {what}, but found {found}"))
    }

    fn skip_space_and_comments(&mut self) {
        loop {
            let len = match self.rest.as_bytes() {
                [b'/', b'/', ..] => self.rest.find('\n').unwrap_or(self.rest.len()),
                [b'/', b'*', ..] => match self.rest[2..].find("*/") {
                    Some(inside) => inside + 4,
                    None => return,
                },
                [first, ..] if first.is_ascii_whitespace() => run_of(self.rest, |byte| byte.is_ascii_whitespace()),
                _ => return,
            };
            let (skipped, rest) = self.rest.split_at(len);
            self.rest = rest;
            // The end of the text counts as part of its last line.
            if !rest.is_empty() {
                self.line += skipped.bytes().filter(|&byte| byte == b'\n').count() as u32;
            }
        }
    }
}

/// How many bytes at the start of the text pass the test.
fn run_of(text: &str, test: impl Fn(u8) -> bool) -> usize {
    text.bytes().position(|byte| !test(byte)).unwrap_or(text.len())
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$'
}

/// The token at the start of the text, and its length.
fn first_token(text: &str) -> (Token<'_>, usize) {
    match text.as_bytes() {
        [] => (Token::End, 0),
        [b'/', b'*', ..] => (Token::OpenComment, text.len()),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
            let len = number_len(text);
            (Token::Number(&text[..len]), len)
        }
        [b'.', next, ..] if is_in_name(*next) => {
            let len = 1 + run_of(&text[1..], is_in_name);
            (Token::Directive(&text[1..len]), len)
        }
        [b'%', first, ..] | [first, ..] if is_in_name(*first) => {
            let len = word_len(text);
            (Token::Word(&text[..len]), len)
        }
        [b'"', ..] => match text[1..].find(['"', '\n']).filter(|&len| text.as_bytes()[1 + len] == b'"') {
            Some(len) => (Token::Text(&text[1..1 + len]), len + 2),
            None => (Token::Sign("\""), 1),
        },
        _ => {
            let is_double = DOUBLE_SIGNS.iter().any(|sign| text.starts_with(sign));
            let len = if is_double { 2 } else { text.chars().next().map_or(0, char::len_utf8) };
            (Token::Sign(&text[..len]), len)
        }
    }
}

fn word_len(text: &str) -> usize {
    let mut len = 1;
    loop {
        len += run_of(&text[len..], |byte| is_in_name(byte) || byte == b'.');
        if !text[len..].starts_with("::") {
            return len;
        }
        len += 2;
    }
}

fn number_len(text: &str) -> usize {
    let len = run_of(text, |byte| byte.is_ascii_alphanumeric() || byte == b'.');
    // In `1.5e-3` the sign belongs to the number, but in `0x1e-3` it does not.
    let decimal_len = run_of(text, |byte| byte.is_ascii_digit() || byte == b'.');
    match text.as_bytes()[decimal_len..] {
        [b'e' | b'E', b'+' | b'-', ..] => len + 1 + run_of(&text[len + 1..], |byte| byte.is_ascii_digit()),
        _ => len,
    }
}
