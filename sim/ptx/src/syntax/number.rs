//! Numbers, and the constant expressions that PTX takes from C.

use super::{Parsed, Token, Tokens};
use crate::types::Type;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Signed(i64),
    Unsigned(u64),
    /// Written as `0f3F800000`, which keeps a NaN's exact bits.
    Single(f32),
    Double(f64),
}

use Number::*;

/// The binary operators, from those that bind least to those that bind most.
const OPERATORS: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", ">", "<=", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

impl Number {
    pub fn integer(self) -> Option<u64> {
        match self {
            Signed(value) => Some(value as u64),
            Unsigned(value) => Some(value),
            Single(_) | Double(_) => None,
        }
    }

    fn as_f64(self) -> f64 {
        match self {
            Signed(value) => value as f64,
            Unsigned(value) => value as f64,
            Single(value) => value.into(),
            Double(value) => value,
        }
    }

    /// Its bits as a value of a type, or `None` if it cannot be one.
    pub fn encode(self, ty: Type) -> Option<u64> {
        match (self, ty) {
            (Single(value), Type::F32 | Type::B32 | Type::Tf32) => Some(value.to_bits().into()),
            (Double(value), Type::B32) => Some((value as f32).to_bits().into()),
            (_, Type::F32) => Some((self.as_f64() as f32).to_bits().into()),
            (_, Type::F64) | (Double(_), Type::B64) => Some(self.as_f64().to_bits()),
            (Single(_) | Double(_), Type::F16) => Some(half::f16::from_f64(self.as_f64()).to_bits().into()),
            (_, Type::Pred) => Some((self.integer()? != 0).into()),
            _ => self.integer(),
        }
    }

    fn literal(text: &str) -> Option<Self> {
        let digits = text.strip_suffix('U').unwrap_or(text);
        let value = match digits.as_bytes() {
            [b'0', b'f' | b'F', hex @ ..] if hex.len() == 8 => {
                return u32::from_str_radix(&digits[2..], 16).ok().map(|bits| Single(f32::from_bits(bits)));
            }
            [b'0', b'd' | b'D', hex @ ..] if hex.len() == 16 => {
                return u64::from_str_radix(&digits[2..], 16).ok().map(|bits| Double(f64::from_bits(bits)));
            }
            [b'0', b'x' | b'X', ..] => u64::from_str_radix(&digits[2..], 16),
            [b'0', b'b' | b'B', ..] => u64::from_str_radix(&digits[2..], 2),
            _ if text.contains(['.', 'e', 'E']) => return text.parse().ok().map(Double),
            [b'0', ..] => u64::from_str_radix(digits, 8),
            _ => digits.parse(),
        };
        let value = value.ok()?;
        Some(i64::try_from(value).ok().filter(|_| digits == text).map_or(Unsigned(value), Signed))
    }

    pub fn unary(self, operator: &str) -> Option<Self> {
        Some(match (operator, self) {
            ("+", _) => self,
            ("-", Signed(value)) => Signed(value.wrapping_neg()),
            ("-", Unsigned(value)) => Unsigned(value.wrapping_neg()),
            ("-", Single(value)) => Single(-value),
            ("-", Double(value)) => Double(-value),
            ("!", _) => Signed((self.integer()? == 0).into()),
            ("~", _) => Unsigned(!self.integer()?),
            ("s64", _) => Signed(self.integer()? as i64),
            ("u64", _) => Unsigned(self.integer()?),
            _ => return None,
        })
    }

    fn binary(self, operator: &str, other: Self) -> Option<Self> {
        let order = match (self, other, self.integer().zip(other.integer())) {
            (Signed(a), Signed(b), _) => a.partial_cmp(&b),
            (_, _, Some((a, b))) => a.partial_cmp(&b),
            _ => self.as_f64().partial_cmp(&other.as_f64()),
        };
        let truth = match operator {
            "==" => order?.is_eq(),
            "!=" => order?.is_ne(),
            "<" => order?.is_lt(),
            ">" => order?.is_gt(),
            "<=" => order?.is_le(),
            ">=" => order?.is_ge(),
            "&&" => self.integer()? != 0 && other.integer()? != 0,
            "||" => self.integer()? != 0 || other.integer()? != 0,
            _ => return self.arithmetic(operator, other),
        };
        Some(Signed(truth.into()))
    }

    fn arithmetic(self, operator: &str, other: Self) -> Option<Self> {
        let Some((a, b)) = self.integer().zip(other.integer()) else {
            let (a, b) = (self.as_f64(), other.as_f64());
            return match operator {
                "+" => Some(Double(a + b)),
                "-" => Some(Double(a - b)),
                "*" => Some(Double(a * b)),
                "/" => Some(Double(a / b)),
                _ => None,
            };
        };
        let is_signed = matches!(self, Signed(_)) && (matches!(other, Signed(_)) || matches!(operator, "<<" | ">>"));
        let bits = match operator {
            "+" => a.wrapping_add(b),
            "-" => a.wrapping_sub(b),
            "*" => a.wrapping_mul(b),
            "/" if is_signed => (a as i64).checked_div(b as i64)? as u64,
            "/" => a.checked_div(b)?,
            "%" => a.checked_rem(b)?,
            "&" => a & b,
            "|" => a | b,
            "^" => a ^ b,
            "<<" => a.checked_shl(b.try_into().ok()?)?,
            ">>" if is_signed => (a as i64).checked_shr(b.try_into().ok()?)? as u64,
            _ => a.checked_shr(b.try_into().ok()?)?,
        };
        Some(if is_signed { Signed(bits as i64) } else { Unsigned(bits) })
    }
}

impl Tokens<'_> {
    /// One integer with no operator, as sizes, counts and line numbers are written.
    pub fn count(&mut self) -> Parsed<u64> {
        let Token::Number(text) = self.peek() else { return Err(self.expected("an integer")) };
        let value = Number::literal(text).and_then(Number::integer).ok_or_else(|| self.expected("an integer"))?;
        self.take();
        Ok(value)
    }

    /// The `+ 8` or `+ -8` after a name, or 0 if there is none.
    pub fn offset(&mut self) -> Parsed<u64> {
        if !matches!(self.peek(), Token::Sign("+" | "-")) {
            return Ok(0);
        }
        self.expression(0)?.integer().ok_or_else(|| self.error("an offset must be an integer"))
    }

    pub fn expression(&mut self, depth: usize) -> Parsed<Number> {
        let first = self.term(depth)?;
        self.expression_from(first, depth)
    }

    /// The rest of an expression whose first term has been read.
    pub fn expression_from(&mut self, first: Number, depth: usize) -> Parsed<Number> {
        let value = self.operators(first, 0, depth)?;
        if !self.take_sign("?") {
            return Ok(value);
        }
        let depth = self.deeper(depth)?;
        let if_true = self.expression(depth)?;
        self.expect(":")?;
        let if_false = self.expression(depth)?;
        Ok(if value.as_f64() != 0.0 { if_true } else { if_false })
    }

    /// Applies the operators that follow, as long as they are at `lowest_level` of `OPERATORS` or later.
    fn operators(&mut self, mut left: Number, lowest_level: usize, depth: usize) -> Parsed<Number> {
        while let Token::Sign(sign) = self.peek()
            && let Some(level) = (lowest_level..OPERATORS.len()).find(|&level| OPERATORS[level].contains(&sign))
        {
            self.take();
            let right = self.term(depth)?;
            let right = self.operators(right, level + 1, self.deeper(depth)?)?;
            left = left.binary(sign, right).ok_or_else(|| self.no_value(sign))?;
        }
        Ok(left)
    }

    /// A number or a bracketed expression, with the unary operators before it.
    pub fn term(&mut self, depth: usize) -> Parsed<Number> {
        let operator = match self.peek() {
            Token::Number(text) => {
                let number = Number::literal(text).ok_or_else(|| self.expected("a number"))?;
                self.take();
                return Ok(number);
            }
            Token::Word("WARP_SZ") => {
                self.take();
                return Ok(Signed(32));
            }
            Token::Sign(sign @ ("+" | "-" | "!" | "~")) => {
                self.take();
                sign
            }
            Token::Sign("(") => {
                self.take();
                let Token::Directive(cast) = self.peek() else {
                    let value = self.expression(self.deeper(depth)?)?;
                    return self.expect(")").map(|()| value);
                };
                self.take();
                self.expect(")")?;
                cast
            }
            _ => return Err(self.expected("an operand")),
        };
        self.term(self.deeper(depth)?)?.unary(operator).ok_or_else(|| self.no_value(operator))
    }

    pub(super) fn no_value(&self, operator: &str) -> super::ParseError {
        self.error(format!("`{operator}` has no value for these operands"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expressions_follow_c() {
        for (text, value) in [
            ("0x1e-3", Signed(27)),
            ("010 + 0b11 * 2", Signed(14)),
            ("1 - 2 - 3", Signed(-4)),
            ("1 << 2 + 1 | 1", Signed(9)),
            ("-8 >> 1", Signed(-4)),
            ("(.u64)-8 >> 60", Unsigned(15)),
            ("-1 < 1U ? 5 : WARP_SZ", Signed(32)),
            ("18446744073709551615", Unsigned(u64::MAX)),
            ("1.5e-1 * 2", Double(0.3)),
            ("-0f3F800000", Single(-1.0)),
        ] {
            assert_eq!(Tokens::new(text).expression(0), Ok(value), "{text}");
        }
    }

    #[test]
    fn a_division_by_zero_is_an_error() {
        assert!(Tokens::new("1 / 0").expression(0).unwrap_err().message.contains("`/` has no value"));
    }
}
