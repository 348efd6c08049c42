//! Declarations of variables and registers, and initializers.

use super::Parser;
use crate::decode::Symbol;
use crate::limits;
use crate::program::{InitialValue, Space, function_address};
use crate::syntax::{Number, ParseError, Parsed, Token, Tokens};
use crate::types::Type;

/// What comes before the names in a declaration, such as `.shared .align 16 .v2 .f32`.
#[derive(Clone, Copy)]
pub struct Head {
    /// `None` for registers.
    pub space: Option<Space>,
    /// `None` for a texture, a sampler or a surface.
    pub element: Option<Type>,
    pub vector_len: u64,
    alignment: Option<u64>,
    is_managed: bool,
}

impl Head {
    pub fn size(&self) -> u64 {
        self.element.map_or(8, Type::bytes) as u64 * self.vector_len
    }

    pub fn alignment(&self) -> u64 {
        self.alignment.unwrap_or(self.size())
    }
}

impl Tokens<'_> {
    pub(super) fn head(&mut self) -> Parsed<Head> {
        let space = match self.peek() {
            Token::Directive("reg") => None,
            Token::Directive(word) if Space::named(word).is_some() => Space::named(word),
            _ => return Err(self.expected("a declaration")),
        };
        self.take();
        let mut head = Head { space, element: None, vector_len: 1, alignment: None, is_managed: false };
        let (mut has_type, mut is_pointer) = (false, false);
        while let Token::Directive(word) = self.peek() {
            let line = self.line();
            self.take();
            match word {
                // What follows `.ptr` describes the memory that is pointed to.
                "ptr" => is_pointer = true,
                "global" | "const" | "shared" | "local" if is_pointer => {}
                "align" if is_pointer => _ = self.alignment()?,
                "align" => head.alignment = Some(self.alignment()?),
                "attribute" => head.is_managed = self.attributes()?.contains(&true),
                "v2" => head.vector_len = 2,
                "v4" => head.vector_len = 4,
                "texref" | "samplerref" | "surfref" => has_type = true,
                _ if !has_type && Type::named(word).is_some() => (head.element, has_type) = (Type::named(word), true),
                _ => return Err(ParseError::invalid(line, format!("syntax error: unexpected `.{word}`"))),
            }
        }
        if has_type { Ok(head) } else { Err(self.expected("a type")) }
    }

    fn alignment(&mut self) -> Parsed<u64> {
        let alignment = self.count()?;
        if alignment.is_power_of_two() && alignment <= 1 << 20 {
            Ok(alignment)
        } else {
            Err(self.error(format!("{alignment} is not an alignment: it must be a power of two, up to 2^20")))
        }
    }

    /// Reads the brackets after `.attribute`, and says of each attribute whether it is `.managed`.
    pub(super) fn attributes(&mut self) -> Parsed<Vec<bool>> {
        self.expect("(")?;
        self.list(")", |tokens| {
            let is_managed = tokens.peek() == Token::Directive("managed");
            tokens.take();
            if tokens.take_sign("(") {
                tokens.skip_past(")")?;
            }
            Ok(is_managed)
        })
    }

    /// Reads `[2][3]`. The first may be empty, and is then 0.
    pub(super) fn dimensions(&mut self) -> Parsed<Vec<u64>> {
        let mut dimensions = Vec::new();
        while self.take_sign("[") {
            self.deeper(dimensions.len())?;
            let is_open = dimensions.is_empty() && self.peek() == Token::Sign("]");
            let len = if is_open { Some(0) } else { self.expression(0)?.integer() };
            dimensions.push(len.ok_or_else(|| self.error("the length of an array must be an integer"))?);
            self.expect("]")?;
        }
        Ok(dimensions)
    }

    pub(super) fn array_size(&self, element_size: u64, dimensions: &[u64]) -> Parsed<u64> {
        let size = dimensions.iter().try_fold(element_size, |size, &len| size.checked_mul(len));
        size.filter(|&size| size <= limits::VARIABLE_BYTES)
            .ok_or_else(|| self.error(format!("a variable may have at most {} bytes", limits::VARIABLE_BYTES)))
    }
}

impl Parser<'_> {
    /// Reads a declaration of one or more names, up to its semicolon.
    pub(super) fn variables(&mut self, is_extern: bool) -> Parsed {
        let head = self.tokens.head()?;
        loop {
            self.declare(head, is_extern)?;
            if !self.tokens.take_sign(",") {
                return self.tokens.expect(";");
            }
        }
    }

    /// Reads one name of a declaration with all that follows it, and gives its meaning.
    pub(super) fn declare(&mut self, head: Head, is_extern: bool) -> Parsed<Symbol> {
        self.builder.line = self.tokens.line();
        let name = self.tokens.name()?;
        let Some(element) = head.element else {
            if self.tokens.take_sign("=") {
                self.tokens.skip_past("}")?;
            }
            return self.builder.define(name, Symbol::Texture);
        };
        let Some(space) = head.space else {
            if !self.tokens.take_sign("<") {
                return self.builder.declare_register(name, element, head.vector_len);
            }
            let count = self.tokens.count()?;
            self.tokens.expect(">")?;
            return Ok(self.builder.declare_registers(name, element, head.vector_len, count));
        };
        if head.is_managed {
            self.builder.module.managed_variables.push(name.to_owned());
        }
        let mut dimensions = self.tokens.dimensions()?;
        if dimensions.len() == 1 {
            self.builder.note_array(name, head.size());
        }
        if head.vector_len > 1 {
            dimensions.push(head.vector_len);
        }
        if is_extern
            && self.builder.is_in_module_scope()
            && let Some(known @ Symbol::Variable(..)) = self.builder.find(name)
        {
            return Ok(known);
        }
        let size = self.tokens.array_size(element.bytes() as u64, &dimensions)?;
        if !self.tokens.take_sign("=") {
            return self.builder.declare_variable(name, space, size, head.alignment(), is_extern);
        }
        if !matches!(space, Space::Global | Space::Const) {
            return Err(self.tokens.error("only a global or a const variable can have an initializer"));
        }
        // An initializer may name its own variable, unless it also decides the variable's size.
        let declare =
            |parser: &mut Self, size| parser.builder.declare_variable(name, space, size, head.alignment(), false);
        let declared = if size > 0 { Some(declare(self, size)?) } else { None };
        let mut values = Vec::new();
        let end = self.initializer(element, &dimensions, 0, &mut values)?;
        let symbol = declared.map_or_else(|| declare(self, end), Ok)?;
        if let Symbol::Variable(_, index) = symbol {
            let start = self.builder.module.data.variables[index].address;
            let placed = values.into_iter().map(|value| InitialValue { offset: start + value.offset, ..value });
            self.builder.module.initial_values.extend(placed);
        }
        Ok(symbol)
    }

    /// Reads the initializer of the array or the element at `offset`, and gives the offset after its last value.
    fn initializer(
        &mut self,
        ty: Type,
        dimensions: &[u64],
        offset: u64,
        values: &mut Vec<InitialValue>,
    ) -> Parsed<u64> {
        let Some((&len, inner)) = dimensions.split_first() else {
            let value = self.initial_value(ty, offset)?;
            if value.value != 0 || value.is_address {
                values.push(value);
            }
            return Ok(offset + ty.bytes() as u64);
        };
        let step = self.tokens.array_size(ty.bytes() as u64, inner)?;
        if step == 0 {
            return Err(self.tokens.error("an array of empty arrays cannot have an initializer"));
        }
        self.tokens.expect("{")?;
        let mut count = 0;
        while !self.tokens.take_sign("}") {
            if count > 0 {
                self.tokens.expect(",")?;
            }
            if count == len && len > 0 {
                return Err(self.tokens.error(format!("the initializer has more than the array's {len} elements")));
            }
            self.initializer(ty, inner, offset + count * step, values)?;
            count += 1;
            self.tokens.array_size(step, &[count])?;
        }
        Ok(offset + count * step)
    }

    /// Reads a number, an address, or one byte of either, which is written as `0xFF00(name)`.
    fn initial_value(&mut self, ty: Type, offset: u64) -> Parsed<InitialValue> {
        let plain = InitialValue { offset, size: ty.bytes().min(8) as u8, value: 0, is_address: false, shift: 0 };
        if let Some((value, is_address)) = self.initial_address()? {
            return Ok(InitialValue { value, is_address, ..plain });
        }
        let encode = |tokens: &Tokens<'_>, number: Number| {
            number.encode(ty).ok_or_else(|| tokens.error("this number does not have the variable's type"))
        };
        let number = self.tokens.expression(0)?;
        let value = encode(&self.tokens, number)?;
        if !self.tokens.take_sign("(") {
            return Ok(InitialValue { value, ..plain });
        }
        let shift = (0..64).step_by(8).find(|shift| value == 0xFF << shift);
        let shift = shift.ok_or_else(|| self.tokens.error("a mask must select one byte"))?;
        let (value, is_address) = match self.initial_address()? {
            Some(address) => address,
            None => (self.tokens.expression(0).and_then(|number| encode(&self.tokens, number))?, false),
        };
        self.tokens.expect(")")?;
        Ok(InitialValue { value, is_address, shift, size: 1, offset })
    }

    /// Reads `name + 4` or `generic(name) + 4` if one is next. The flag says that the value is in the module's data.
    fn initial_address(&mut self) -> Parsed<Option<(u64, bool)>> {
        let Some(mut name) = self.tokens.take_name() else { return Ok(None) };
        let is_generic = name == "generic" && self.tokens.take_sign("(");
        if is_generic {
            name = self.tokens.name()?;
            self.tokens.expect(")")?;
        }
        let (address, is_in_data) = match self.builder.find(name) {
            Some(Symbol::Function(index)) => {
                self.builder.module.functions[index].is_address_taken = true;
                (function_address(index), false)
            }
            Some(Symbol::Variable(space @ (Space::Global | Space::Const), index)) => {
                (self.builder.module.data.variables[index].address, is_generic || space == Space::Global)
            }
            _ => return Err(self.tokens.error(format!("`{name}` is not a function, or a global or const variable"))),
        };
        Ok(Some((address.wrapping_add(self.tokens.offset()?), is_in_data)))
    }
}
