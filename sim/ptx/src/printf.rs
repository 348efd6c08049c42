//! `vprintf`, the function that a kernel's `printf` calls.
//!
//! It takes the address of a format and the address of the arguments. Each argument lies at its natural alignment,
//! after C's promotions: a `char` or `short` is an `int`, and a `float` is a `double`.

use fish_printf::Arg;

/// Reads 1 to 8 bytes of the calling thread's memory at a generic address, as a little-endian number.
pub type Read<'a, E> = &'a mut dyn FnMut(u64, usize) -> Result<u64, E>;

/// CUDA takes no more arguments than this, and prints later specifiers as they are written.
const MAX_ARGUMENTS: i32 = 32;
/// A larger width or precision counts as this one.
const MAX_WIDTH: usize = 1 << 16;
/// Text is cut off at this length, which is the default size of a GPU's whole `printf` buffer.
const MAX_TEXT_LEN: usize = 1 << 20;

/// The text at `address`, up to its NUL.
pub fn read_text<E>(address: u64, read: Read<'_, E>) -> Result<String, E> {
    Ok(String::from_utf8_lossy(&read_bytes(address, MAX_TEXT_LEN, read)?).into_owned())
}

/// The text, and what `vprintf` returns on a GPU: the number of arguments, or -1 for a null format.
pub fn format<E>(format: u64, arguments: u64, read: Read<'_, E>) -> Result<(String, i32), E> {
    if format == 0 {
        return Ok((String::new(), -1));
    }
    let format = read_bytes(format, MAX_TEXT_LEN, read)?;
    let mut arguments = Arguments { start: arguments, offset: 0, taken: 0, read };
    // The output is bytes until the end, since several `%c` can make up one character.
    let mut output = Vec::new();
    let mut rest = format.as_slice();
    while let Some((&byte, after)) = rest.split_first() {
        rest = after;
        if byte != b'%' {
            output.push(byte);
        } else if let Some((specifier, after)) = Specifier::parse(rest)
            && arguments.taken + specifier.argument_count() <= MAX_ARGUMENTS
        {
            output.extend(specifier.print(&mut arguments)?);
            rest = after;
        } else {
            output.push(b'%');
        }
    }
    Ok((String::from_utf8_lossy(&output).into_owned(), arguments.taken))
}

/// Reads one byte at a time, since the memory after the NUL may not be the thread's to read.
fn read_bytes<E>(address: u64, limit: usize, read: Read<'_, E>) -> Result<Vec<u8>, E> {
    let mut bytes = Vec::new();
    while bytes.len() < limit {
        match read(address.wrapping_add(bytes.len() as u64), 1)? as u8 {
            0 => break,
            byte => bytes.push(byte),
        }
    }
    Ok(bytes)
}

struct Arguments<'a, E> {
    start: u64,
    offset: u64,
    taken: i32,
    read: Read<'a, E>,
}

impl<E> Arguments<'_, E> {
    fn take(&mut self, size: usize) -> Result<u64, E> {
        let offset = self.offset.next_multiple_of(size as u64);
        self.offset = offset + size as u64;
        self.taken += 1;
        (self.read)(self.start.wrapping_add(offset), size)
    }

    /// The value of a width or a precision.
    fn resolve(&mut self, amount: Amount) -> Result<isize, E> {
        let value = match amount {
            Amount::Written(value) => value,
            Amount::Star => self.take(4)? as i32 as isize,
        };
        Ok(value.clamp(-(MAX_WIDTH as isize), MAX_WIDTH as isize))
    }
}

/// A width or a precision.
#[derive(Clone, Copy, PartialEq)]
enum Amount {
    Written(isize),
    Star,
}

impl Amount {
    fn parse(rest: &mut &[u8]) -> Self {
        if skip(rest, b'*') {
            return Self::Star;
        }
        let append = |value: isize, digit: &u8| value.saturating_mul(10).saturating_add(isize::from(digit - b'0'));
        Self::Written(take_run(rest, b"0123456789").iter().fold(0, append))
    }
}

/// What follows a `%`.
struct Specifier<'a> {
    flags: &'a [u8],
    width: Amount,
    precision: Option<Amount>,
    /// The width of an integer, from `h`, `l` and the like.
    bits: u32,
    letter: u8,
}

impl<'a> Specifier<'a> {
    /// The specifier at the start of `rest`, and what comes after it.
    fn parse(mut rest: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let flags = take_run(&mut rest, b"#0+- ");
        let width = Amount::parse(&mut rest);
        let precision = skip(&mut rest, b'.').then(|| Amount::parse(&mut rest));
        let bits = match take_run(&mut rest, b"hl") {
            b"hh" => 8,
            b"h" => 16,
            b"" => 32,
            b"l" | b"ll" => 64,
            _ => return None,
        };
        let (&letter, rest) = rest.split_first()?;
        b"%cdiouxXpeEfFgGaAs".contains(&letter).then_some((Self { flags, width, precision, bits, letter }, rest))
    }

    fn argument_count(&self) -> i32 {
        i32::from(self.width == Amount::Star)
            + i32::from(self.precision == Some(Amount::Star))
            + i32::from(self.letter != b'%')
    }

    fn print<E>(&self, arguments: &mut Arguments<'_, E>) -> Result<Vec<u8>, E> {
        let width = arguments.resolve(self.width)?;
        // A negative precision means that there is none.
        let precision = self.precision.map_or(Ok(-1), |precision| arguments.resolve(precision))?;
        let number = |value| self.number(width, precision, value);
        let integer_size = if self.bits == 64 { 8 } else { 4 };
        let unused = 64 - self.bits;
        Ok(match self.letter {
            b'%' => vec![b'%'],
            b'c' => self.pad(width, &[arguments.take(4)? as u8]),
            b's' => {
                let limit = usize::try_from(precision).unwrap_or(MAX_TEXT_LEN);
                match arguments.take(8)? {
                    0 => self.pad(width, if limit < 6 { b"" } else { b"(null)" }),
                    address => self.pad(width, &read_bytes(address, limit, arguments.read)?),
                }
            }
            b'p' => match arguments.take(8)? {
                0 => self.pad(width, b"(nil)"),
                address => number(Arg::UInt(address)),
            },
            b'd' | b'i' => number(Arg::SInt((arguments.take(integer_size)? << unused) as i64 >> unused, 64)),
            b'o' | b'u' | b'x' | b'X' => number(Arg::UInt(arguments.take(integer_size)? << unused >> unused)),
            _ => number(Arg::Float(f64::from_bits(arguments.take(8)?))),
        })
    }

    fn number(&self, width: isize, precision: isize, value: Arg<'_>) -> Vec<u8> {
        let format = format!("%{}*.*{}", String::from_utf8_lossy(self.flags), char::from(self.letter));
        let mut values = [Arg::SInt(width as i64, 64), Arg::SInt(precision as i64, 64), value];
        let mut text = String::new();
        // This fails only for a bad format or a huge width, and it is given neither.
        let _ = fish_printf::printf_c_locale(&mut text, format.as_str(), &mut values);
        text.into_bytes()
    }

    fn pad(&self, width: isize, text: &[u8]) -> Vec<u8> {
        let spaces = vec![b' '; width.unsigned_abs().saturating_sub(text.len())];
        if width < 0 || self.flags.contains(&b'-') { [text, &spaces].concat() } else { [&spaces, text].concat() }
    }
}

/// Takes `byte` from the start of `rest`, and says whether it was there.
fn skip(rest: &mut &[u8], byte: u8) -> bool {
    rest.strip_prefix(&[byte]).map(|after| *rest = after).is_some()
}

/// Takes bytes from the start of `rest` for as long as they are among `allowed`.
fn take_run<'a>(rest: &mut &'a [u8], allowed: &[u8]) -> &'a [u8] {
    let (run, after) = rest.split_at(rest.iter().take_while(|byte| allowed.contains(byte)).count());
    *rest = after;
    run
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The address of the text `héllo` in the memory that `print` sets up.
    const HELLO: u64 = 1;

    /// Each argument is a size and a value.
    fn print(text: &str, arguments: &[(usize, u64)]) -> Result<(String, i32), u64> {
        let mut memory = format!("\0héllo\0{text}\0").into_bytes();
        let start = memory.len().next_multiple_of(8);
        memory.resize(start, 0);
        for &(size, value) in arguments {
            memory.resize(memory.len().next_multiple_of(size), 0xff);
            memory.extend(&value.to_le_bytes()[..size]);
        }
        format(8, start as u64, &mut |address, size| {
            let bytes = memory.get(address as usize..).and_then(|rest| rest.get(..size)).ok_or(address)?;
            Ok(bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
        })
    }

    fn int(value: i32) -> (usize, u64) {
        (4, value as u64)
    }

    fn double(value: f64) -> (usize, u64) {
        (8, value.to_bits())
    }

    #[track_caller]
    fn check(text: &str, arguments: &[(usize, u64)], expected: &str) {
        assert_eq!(print(text, arguments), Ok((expected.to_owned(), arguments.len() as i32)));
    }

    #[test]
    fn numbers_print_as_in_c() {
        check("%d %lld %u", &[int(-1), (8, 1 << 40), int(-1)], "-1 1099511627776 4294967295");
        check("%hd %hhx %#o %#06X", &[int(0xffff), int(-1), int(8), int(255)], "-1 ff 010 0X00FF");
        check("%+.3i|%-4d|% d|%.0d", &[int(5); 4], "+005|5   | 5|5");
        check("%f %.2e %g %a", &[double(1.5); 4], "1.500000 1.50e+00 1.5 0x1.8p+0");
        check("%5f %G", &[double(f64::NEG_INFINITY), double(f64::NAN)], " -inf NAN");
        check("%*.*f|%*d|", &[int(6), int(1), double(0.25), int(-3), int(7)], "   0.2|7  |");
        check("%p %p", &[(8, 0xab), (8, 0)], "0xab (nil)");
    }

    #[test]
    fn text_is_counted_in_bytes() {
        check("%8s|%-3.1s|%.2s|%s", &[(8, HELLO), (8, HELLO), (8, HELLO), (8, 0)], "  héllo|h  |h\u{fffd}|(null)");
        check("%c%c%2c", &[int(0xc3), int(0xa9), int(65)], "é A");
    }

    #[test]
    fn what_is_no_specifier_prints_as_written() {
        check("100%% %y %n %5", &[], "100% %y %n %5");
        assert_eq!(print(&"%d".repeat(33), &[int(1); 33]), Ok(("1".repeat(32) + "%d", 32)));
    }

    #[test]
    fn bad_addresses_are_reported() {
        assert_eq!(format(0, 0, &mut |address, _| Err(address)), Ok((String::new(), -1)));
        assert_eq!(print("%s", &[(8, 999)]), Err(999));
    }

    #[test]
    fn no_format_panics_or_fills_memory() {
        assert_eq!(print("%99999999999999999999999d", &[int(1)]).unwrap().0.len(), MAX_WIDTH);
        let mut random = fastrand::Rng::with_seed(1);
        let alphabet: Vec<char> = "%%%%%%..**#0+- 0129hlcdiouxXpeEfgGaAsé".chars().collect();
        for _ in 0..20_000 {
            let text: String = (0..8).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
            let arguments: Vec<_> =
                (0..8).map(|_| (8, random.u64(..) >> random.choice([0, 12, 60]).unwrap())).collect();
            let _ = print(&text, &arguments);
        }
    }
}
