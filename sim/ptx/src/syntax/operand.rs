//! The operands of an instruction, as they are written.

use super::{Number, Parsed, Token, Tokens};

#[derive(Clone, Debug)]
pub enum Operand<'a> {
    /// A register, a variable, a function or a label, and the offset that is added to it.
    Name(&'a str, u64),
    /// `array[3]`, or with `None`, `array[register]`.
    Element(&'a str, Option<u64>),
    /// `!p`.
    Not(&'a str),
    /// `-a`, which only `vmad` has.
    Minus(&'a str),
    Number(Number),
    /// `d|p`, the two results of one instruction.
    Pair(&'a str, &'a str),
    /// `{a, b}`.
    Vector(Vec<Self>),
    /// `[a + 4]`.
    Address(Box<Self>),
    /// `(a, b)`, which only `call` has.
    List(Vec<Self>),
}

impl<'a> Tokens<'a> {
    /// Reads an instruction's operands, and its semicolon.
    pub fn operands(&mut self, is_call: bool) -> Parsed<Vec<Operand<'a>>> {
        self.list(";", |tokens| {
            if is_call && tokens.take_sign("(") {
                tokens.list(")", Self::scalar).map(Operand::List)
            } else if tokens.take_sign("{") {
                tokens.list("}", Self::scalar).map(Operand::Vector)
            } else if tokens.take_sign("[") {
                let address = tokens.scalar()?;
                tokens.expect("]").map(|()| Operand::Address(Box::new(address)))
            } else {
                tokens.scalar()
            }
        })
    }

    fn scalar(&mut self) -> Parsed<Operand<'a>> {
        if let Some(name) = self.take_name() {
            return if self.take_sign("|") {
                Ok(Operand::Pair(name, self.name()?))
            } else if self.take_sign("[") {
                let index = if self.take_name().is_some() {
                    self.offset().map(|_| None)?
                } else {
                    self.expression(0)?.integer()
                };
                self.expect("]").map(|()| Operand::Element(name, index))
            } else {
                Ok(Operand::Name(name, self.offset()?))
            };
        }
        let Token::Sign(sign @ ("!" | "-")) = self.peek() else { return self.expression(0).map(Operand::Number) };
        self.take();
        if let Some(name) = self.take_name() {
            return Ok(if sign == "!" { Operand::Not(name) } else { Operand::Minus(name) });
        }
        let first = self.term(0)?.unary(sign).ok_or_else(|| self.no_value(sign))?;
        self.expression_from(first, 0).map(Operand::Number)
    }

    /// Takes the next token if it is a name. `WARP_SZ` is a number.
    pub fn take_name(&mut self) -> Option<&'a str> {
        let Token::Word(name) = self.peek() else { return None };
        (name != "WARP_SZ").then(|| {
            self.take();
            name
        })
    }
}
