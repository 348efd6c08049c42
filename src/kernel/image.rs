//! Checks a module's image before the driver sees it.
//!
//! The driver takes no length. It reads PTX up to a NUL, and a binary as far as its headers say.

use crate::error::{Error, Result};

const ELF: &[u8] = b"\x7fELF";
const FATBIN: &[u8] = &0xBA55_ED50_u32.to_le_bytes();
/// The host-side wrapper of a fatbin holds a pointer, which the driver would follow.
const FATBIN_WRAPPER: &[u8] = &0x4662_43B1_u32.to_le_bytes();

/// An image that the driver can read without passing its end: aligned, and followed by zeros.
pub(super) struct Image(Vec<u64>);

impl Image {
    pub fn new(bytes: &[u8]) -> Result<Self> {
        let text;
        let bytes = if bytes.starts_with(ELF) {
            check_elf(bytes).map(|()| bytes).ok_or_else(|| truncated("cubin", bytes))?
        } else if bytes.starts_with(FATBIN) {
            check_fatbin(bytes).map(|()| bytes).ok_or_else(|| truncated("fatbin", bytes))?
        } else {
            text = ptx_text(bytes)?;
            text.as_bytes()
        };
        let mut words = vec![0u64; bytes.len() / 8 + 2];
        bytemuck::cast_slice_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
        Ok(Self(words))
    }

    pub fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }
}

fn invalid(reason: &str) -> Error {
    Error::InvalidModule { reason: reason.to_owned() }
}

fn truncated(kind: &str, bytes: &[u8]) -> Error {
    invalid(&format!(
        "the {kind} is truncated or damaged: its headers point outside its {} bytes; build or copy it again",
        bytes.len()
    ))
}

/// PTX as the compiler wants it, however an editor or a shell saved it.
fn ptx_text(bytes: &[u8]) -> Result<String> {
    // It follows a byte-order mark, UTF-16's included, and replaces what is not valid.
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    // At the end, that can be a single NUL after UTF-16. Some editors end a file with 0x1a.
    let text =
        text.trim_end_matches(|c: char| matches!(c, '\0' | '\x1a' | char::REPLACEMENT_CHARACTER) || c.is_whitespace());
    if text.is_empty() {
        return Err(invalid("the image is empty; check the step that built it"));
    }
    // The driver tells formats by their first bytes, so nothing but text may get through as PTX.
    if bytes.starts_with(FATBIN_WRAPPER) || !text.contains(".version") {
        return Err(invalid("the image is not PTX, a cubin or a fatbin; compile CUDA source with `nvcc -ptx` first"));
    }
    if let Some(at) = text.find(|c: char| c.is_ascii_control() && !c.is_ascii_whitespace()) {
        let (line, byte) = (text[..at].matches('\n').count() + 1, text.as_bytes()[at]);
        return Err(invalid(&format!(
            "line {line} has the control character {byte:#04x}, which PTX cannot; remove it, or build the image again"
        )));
    }
    // The compiler refuses any other than ASCII, even in a comment.
    Ok(text.replace("\r\n", "\n").replace('\r', "\n").replace(|c: char| !c.is_ascii(), "?") + "\n")
}

/// The little-endian number of `size` bytes at `at`.
fn field(bytes: &[u8], at: usize, size: usize) -> Option<usize> {
    let digits = bytes.get(at..)?.get(..size)?.iter().rev();
    digits.fold(0u64, |number, &digit| number << 8 | u64::from(digit)).try_into().ok()
}

fn range(bytes: &[u8], at: usize, size: usize) -> Option<&[u8]> {
    bytes.get(at..)?.get(..size)
}

/// Checks that both header tables of a 64-bit ELF file, and all they describe, are inside it.
fn check_elf(bytes: &[u8]) -> Option<()> {
    const NO_BITS: usize = 8;
    // NVIDIA's own types for variables, shared memory and so on also take no room in the file.
    const CUDA_NO_BITS: [usize; 4] = [0x7000_0007, 0x7000_0009, 0x7000_000A, 0x7000_0015];
    (range(bytes, 0, 64)?[4..6] == [2, 1]).then_some(())?;
    let table = |start: usize, entry_size: usize, count: usize, least: usize| {
        let size = if count == 0 { least } else { field(bytes, entry_size, 2).filter(|&size| size >= least)? };
        Some(range(bytes, field(bytes, start, 8)?, size.checked_mul(count)?)?.chunks_exact(size))
    };
    for segment in table(32, 54, field(bytes, 56, 2)?, 56)? {
        range(bytes, field(segment, 8, 8)?, field(segment, 32, 8)?)?;
    }
    // A count that does not fit the header is in the first section's size.
    let sections = match field(bytes, 60, 2)? {
        0 => field(bytes.get(field(bytes, 40, 8)?..)?, 32, 8)?,
        count => count,
    };
    for section in table(40, 58, sections, 64)?.skip(1) {
        let kind = field(section, 4, 4)?;
        if kind != NO_BITS && !CUDA_NO_BITS.contains(&kind) {
            range(bytes, field(section, 24, 8)?, field(section, 32, 8)?)?;
        }
    }
    Some(())
}

/// Checks that a fatbin's header, and each of its entries, is inside it.
fn check_fatbin(bytes: &[u8]) -> Option<()> {
    let mut entries = range(bytes, field(bytes, 6, 2).filter(|&size| size >= 16)?, field(bytes, 8, 8)?)?;
    while !entries.is_empty() {
        let header = field(entries, 4, 4).filter(|&size| size >= 16)?;
        entries = entries.get(header.checked_add(field(entries, 8, 8)?)?..)?;
    }
    Some(())
}
