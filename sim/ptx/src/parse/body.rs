//! The statements of a function.

use super::Parser;
use crate::decode::{Symbol, is_never_simulated};
use crate::program::{Location, Op, SourceLine};
use crate::syntax::{Parsed, Token, Tokens};
use rustc_hash::FxHashMap;
use std::borrow::Cow;

/// For each line and column that was last seen inlined, the outermost call that it was inlined into.
pub type InlinedCalls = FxHashMap<(SourceLine, u64), SourceLine>;

impl<'a> Parser<'a> {
    /// Reads from a function's opening brace to its closing one.
    pub(super) fn body(&mut self) -> Parsed {
        self.tokens.expect("{")?;
        self.builder.open_scope();
        let mut depth = 1;
        while depth > 0 {
            self.builder.line = self.tokens.line();
            if self.tokens.take_sign("{") {
                depth = self.tokens.deeper(depth)?;
                self.builder.open_scope();
            } else if self.tokens.take_sign("}") {
                depth -= 1;
                self.builder.close_scope();
            } else {
                self.statement()?;
            }
        }
        self.builder.guard = None;
        self.builder.emit(Op::Return);
        Ok(())
    }

    fn statement(&mut self) -> Parsed {
        self.builder.guard = None;
        match self.tokens.peek() {
            Token::Directive("loc") => self.location(),
            Token::Directive("pragma") => self.pragma(),
            Token::Directive(linkage @ ("extern" | "visible" | "weak")) => {
                self.tokens.take();
                self.variables(linkage == "extern")
            }
            Token::Directive(_) => self.variables(false),
            Token::Sign("@") => {
                self.tokens.take();
                let runs_if = !self.tokens.take_sign("!");
                self.builder.set_guard(self.tokens.name()?, runs_if)?;
                let opcode = self.tokens.name()?;
                self.instruction(opcode)
            }
            Token::Word(word) => {
                self.tokens.take();
                if self.tokens.take_sign(":") { self.label(word) } else { self.instruction(word) }
            }
            _ => Err(self.tokens.expected("an instruction")),
        }
    }

    /// nvcc marks the padding in its next load with `.pragma "used_bytes_mask 15"`. Other pragmas are only hints.
    fn pragma(&mut self) -> Parsed {
        self.tokens.take();
        if let Token::Text(text) = self.tokens.peek()
            && let Some(mask) = text.strip_prefix("used_bytes_mask ")
        {
            let used = mask.strip_prefix("0x").map_or_else(|| mask.parse(), |hex| u32::from_str_radix(hex, 16));
            self.builder.padding = used.map_or(0, |used| !used as u16);
        }
        self.tokens.skip_past(";")
    }

    fn label(&mut self, name: &'a str) -> Parsed {
        match self.tokens.peek() {
            Token::Directive("branchtargets") => {
                self.tokens.take();
                let labels = self.tokens.list(";", Tokens::name)?;
                self.builder.declare_branch_targets(name, &labels)
            }
            // A call is checked against the function that it reaches, when it runs.
            Token::Directive("callprototype" | "calltargets") => {
                self.tokens.skip_past(";")?;
                self.builder.define(name, Symbol::Prototype).map(drop)
            }
            _ => self.builder.declare_label(name),
        }
    }

    fn instruction(&mut self, first_word: &'a str) -> Parsed {
        // There may be space before a modifier.
        let mut opcode = Cow::Borrowed(first_word);
        while let Token::Directive(modifier) = self.tokens.peek() {
            opcode.to_mut().extend([".", modifier]);
            self.tokens.take();
        }
        if is_never_simulated(&opcode) {
            self.builder.emit_unsupported(format!("`{opcode}`"));
            return self.tokens.skip_past(";");
        }
        let operands = self.tokens.operands(opcode.split('.').next() == Some("call"))?;
        self.builder.add_instruction(&opcode, &operands)
    }

    /// `.loc 1 20 5`, which may go on with `, function_name label, inlined_at 1 30 9`.
    fn location(&mut self) -> Parsed {
        self.tokens.take();
        let own = self.line_and_column()?;
        let mut inlined_at = SourceLine::default();
        while self.tokens.take_sign(",") {
            if self.tokens.name()? == "inlined_at" {
                let call = self.line_and_column()?;
                inlined_at = self.inlined_calls.get(&call).copied().filter(|outer| outer.line > 0).unwrap_or(call.0);
            } else {
                self.tokens.take();
                self.tokens.offset()?;
            }
        }
        self.inlined_calls.insert(own, inlined_at);
        self.builder.location = Location { own: own.0, inlined_at };
        Ok(())
    }

    fn line_and_column(&mut self) -> Parsed<(SourceLine, u64)> {
        let (file, line) = (self.tokens.count()? as u32, self.tokens.count()? as u32);
        Ok((SourceLine { file, line }, self.tokens.count()?))
    }
}
