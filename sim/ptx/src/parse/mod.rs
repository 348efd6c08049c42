//! Reads a module's text from top to bottom, once. Each instruction is handed to `decode`.

mod body;
mod function;
mod header;
mod variable;

use crate::decode::{Builder, Symbol};
use crate::limits;
use crate::program::{Layout, Module, SHARED_VARIABLES_START};
use crate::syntax::{ParseError, Parsed, Token, Tokens};

struct Parser<'a> {
    tokens: Tokens<'a>,
    builder: Builder<'a>,
    inlined_calls: body::InlinedCalls,
}

impl Module {
    /// Parses PTX text.
    ///
    /// # Errors
    /// If it is not valid, or exceeds one of the [`limits`]. What is valid but not simulated is no error: see
    /// [`unsupported`](Self::unsupported).
    pub fn parse(text: &str) -> Result<Self, ParseError> {
        if text.len() > limits::TEXT_BYTES {
            return Err(ParseError::invalid(1, format!("the text is longer than {} bytes", limits::TEXT_BYTES)));
        }
        let mut tokens = Tokens::new(text);
        let (version, target) = header::parse(&mut tokens)?;
        if let Some(at) = text.bytes().position(|byte| !byte.is_ascii()) {
            let line = text[..at].matches('\n').count() as u32 + 1;
            return Err(ParseError::invalid(line, "PTX must be ASCII, even in a comment"));
        }
        let shared = Layout::starting_at(SHARED_VARIABLES_START);
        let builder = Builder::new(Module { version, target, shared, ..Module::default() });
        let mut parser = Parser { tokens, builder, inlined_calls: Default::default() };
        while parser.tokens.peek() != Token::End {
            parser.item()?;
        }
        parser.builder.finish()
    }
}

impl Parser<'_> {
    /// Reads one thing outside any function.
    fn item(&mut self) -> Parsed {
        let mut is_extern = false;
        while let Token::Directive(linkage @ ("extern" | "visible" | "weak" | "common")) = self.tokens.peek() {
            is_extern |= linkage == "extern";
            self.tokens.take();
        }
        match self.tokens.peek() {
            Token::Directive("entry") => self.kernel(),
            Token::Directive("func") => self.function(),
            Token::Directive("global" | "const" | "shared") => self.variables(is_extern),
            Token::Directive("file") => self.file(),
            Token::Directive("alias") => self.alias(),
            Token::Directive("pragma") => self.tokens.skip_past(";"),
            // Debug information, of which only `.file` and `.loc` are used.
            Token::Directive("section") => self.tokens.skip_past("}"),
            _ => Err(self.tokens.expected("a function or a variable")),
        }
    }

    /// `.file 1 "a.cu"`, which may have a folder before the name, or a time and a size after it.
    fn file(&mut self) -> Parsed {
        self.tokens.take();
        let number = self.tokens.count()? as u32;
        let mut parts = Vec::new();
        while let Token::Text(part) = self.tokens.peek() {
            parts.push(part);
            self.tokens.take();
        }
        while self.tokens.take_sign(",") {
            self.tokens.count()?;
        }
        self.builder.module.files.insert(number, parts.join("/"));
        Ok(())
    }

    /// `.alias name, original;`
    fn alias(&mut self) -> Parsed {
        self.tokens.take();
        let line = self.tokens.line();
        let names = self.tokens.list(";", Tokens::name)?;
        match names.iter().map(|name| self.builder.find(name)).collect::<Vec<_>>()[..] {
            [Some(Symbol::Function(alias)), Some(Symbol::Function(original))] => {
                self.builder.add_alias(alias, original);
                Ok(())
            }
            _ => Err(ParseError::invalid(line, "`.alias` takes two functions that are declared")),
        }
    }
}
