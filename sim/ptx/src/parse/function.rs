//! The heads of kernels and of other functions.

use super::Parser;
use crate::decode::Symbol;
use crate::program::{Kernel, PARAMETERS_START, Parameter, Slot, Source, Version};
use crate::syntax::{ParseError, Parsed, Token};

impl Parser<'_> {
    /// `.func (results) name (parameters)`, and a body or a semicolon.
    pub(super) fn function(&mut self) -> Parsed {
        self.tokens.take();
        if self.tokens.take_if(Token::Directive("attribute")) {
            self.tokens.attributes()?;
        }
        self.builder.begin_function();
        self.builder.function.results = self.bracketed(Self::slot)?;
        let line = self.tokens.line();
        self.builder.line = line;
        let index = self.builder.declare_function(self.tokens.name()?)?;
        self.builder.function.parameters = self.bracketed(Self::slot)?;
        self.directives(&mut Kernel::default())?;
        self.body_or_semicolon(index, line).map(drop)
    }

    /// `.entry name (parameters)`, and a body or a semicolon.
    pub(super) fn kernel(&mut self) -> Parsed {
        self.tokens.take();
        self.builder.begin_function();
        let line = self.tokens.line();
        self.builder.line = line;
        let name = self.tokens.name()?;
        let function = self.builder.declare_function(name)?;
        let mut kernel = Kernel { name: name.to_owned(), function, ..Kernel::default() };
        self.bracketed(|parser| parser.kernel_parameter(&mut kernel))?;
        self.directives(&mut kernel)?;
        if kernel.required_block.is_some() && kernel.max_threads.is_some() {
            return Err(ParseError::invalid(line, "a kernel cannot have both `.maxntid` and `.reqntid`"));
        }
        if self.body_or_semicolon(function, line)? {
            self.builder.module.unsupported.extend(kernel.unsupported.clone());
            self.builder.module.kernels.push(kernel);
        }
        Ok(())
    }

    /// Says whether there was a body. `line` is that of the function's name.
    fn body_or_semicolon(&mut self, function: usize, line: u32) -> Parsed<bool> {
        let has_body = self.tokens.peek() == Token::Sign("{");
        let earlier = &self.builder.module.functions[function];
        if has_body && !earlier.code.is_empty() {
            return Err(ParseError::invalid(line, format!("`{}` is defined twice", earlier.name)));
        }
        if has_body {
            self.body()?;
        } else {
            self.tokens.expect(";")?;
        }
        self.builder.end_function(function).map(|()| has_body)
    }

    /// Reads a list in round brackets, if there is one.
    fn bracketed<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        if self.tokens.take_sign("(") {
            while !self.tokens.take_sign(")") {
                if !items.is_empty() {
                    self.tokens.expect(",")?;
                }
                items.push(item(self)?);
            }
        }
        Ok(items)
    }

    fn slot(&mut self) -> Parsed<Slot> {
        let is_allowed = matches!(self.tokens.peek(), Token::Directive("param" | "reg"));
        let head =
            if is_allowed { self.tokens.head()? } else { return Err(self.tokens.expected("`.param` or `.reg`")) };
        match self.declare(head, false)? {
            Symbol::Variable(_, index) => Ok(Slot::Variable(index)),
            Symbol::Register(register) if register.len == 1 => Ok(Slot::Value(Source::Register(register.first))),
            _ => Err(self.tokens.error("a parameter of this type must be a `.param` array")),
        }
    }

    fn kernel_parameter(&mut self, kernel: &mut Kernel) -> Parsed {
        if self.tokens.peek() != Token::Directive("param") {
            return Err(self.tokens.expected("`.param`"));
        }
        let head = self.tokens.head()?;
        self.builder.line = self.tokens.line();
        let name = self.tokens.name()?;
        let dimensions = self.tokens.dimensions()?;
        if dimensions.len() == 1 {
            self.builder.note_array(name, head.size());
        }
        let size = self.tokens.array_size(head.size(), &dimensions)?;
        let offset = (kernel.parameter_bytes() as u64).next_multiple_of(head.alignment());
        let most = if self.builder.module.version >= Version(8, 1) { 32764 } else { 4352 };
        if offset + size > most {
            return Err(self.tokens.error(format!("the parameters of `{}` have more than {most} bytes", kernel.name)));
        }
        kernel.parameters.push(Parameter { offset: offset as usize, size: size as usize });
        let symbol = head.element.map_or(Symbol::Texture, |_| Symbol::KernelParameter(PARAMETERS_START + offset));
        self.builder.define(name, symbol).map(drop)
    }

    /// Reads the directives between the parameters and the body.
    fn directives(&mut self, kernel: &mut Kernel) -> Parsed {
        while let Token::Directive(name) = self.tokens.peek() {
            self.builder.line = self.tokens.line();
            self.tokens.take();
            match name {
                "reqntid" => kernel.required_block = Some(self.sizes()?),
                "maxntid" => kernel.max_threads = Some(self.sizes()?.into_iter().fold(1, u32::saturating_mul)),
                "pragma" => self.tokens.skip_past(";")?,
                "minnctapersm"
                | "maxnctapersm"
                | "maxnreg"
                | "maxclusterrank"
                | "noreturn"
                | "abi_preserve"
                | "abi_preserve_control" => _ = self.sizes()?,
                "reqnctapercluster" | "explicitcluster" | "blocksareclusters" => {
                    kernel.unsupported = Some(self.builder.unsupported(format!("`.{name}`")));
                    self.sizes()?;
                }
                _ => return Err(self.builder.error(format!("syntax error: unexpected `.{name}`"))),
            }
        }
        Ok(())
    }

    /// Reads up to three sizes. Those that are left out are 1.
    fn sizes(&mut self) -> Parsed<[u32; 3]> {
        let mut sizes = [1; 3];
        for (axis, size) in sizes.iter_mut().enumerate() {
            let has_more =
                if axis == 0 { matches!(self.tokens.peek(), Token::Number(_)) } else { self.tokens.take_sign(",") };
            if has_more {
                *size = self.tokens.count()?.try_into().unwrap_or(u32::MAX);
            }
        }
        Ok(sizes)
    }
}
