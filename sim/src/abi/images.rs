//! The arguments of the calls that load code: an image or a file, and options for the compiler.

use super::pointer::Ptr;
use crate::code::{Answer, Code};
use crate::model::{ELF_HEADER_LEN, ELF_MAGIC};
use cuscope_ptx::fatbin;
use std::collections::BTreeMap;
use std::ffi::c_char;

/// Reads an image as the driver does: PTX up to its NUL, and a binary as far as its header says.
pub fn read_image(image: Ptr<c_char>) -> Answer<Vec<u8>> {
    // Neither magic number has a zero byte.
    let start = image.c_string()?;
    // SAFETY: `cuda.h` asks for a whole image, and a binary one has its header and the length that is in that.
    let read = |len| unsafe { image.to_vec(len) }.map(|bytes| bytemuck::cast_slice(&bytes).to_vec());
    if start.starts_with(ELF_MAGIC) {
        read(ELF_HEADER_LEN)
    } else if fatbin::has_magic(&start) {
        read(fatbin::total_len(&read(fatbin::HEADER_LEN)?).ok_or(Code::INVALID_IMAGE)?)
    } else {
        Ok(start)
    }
}

pub fn read_file(path: Ptr<c_char>) -> Answer<Vec<u8>> {
    let mut image = std::fs::read(path.text()?).map_err(|_| Code::FILE_NOT_FOUND)?;
    // PTX may have been saved with its NUL.
    if !image.starts_with(ELF_MAGIC) && !fatbin::has_magic(&image) {
        image.truncate(image.iter().position(|&byte| byte == 0).unwrap_or(image.len()));
    }
    Ok(image)
}

/// Runs `load`, and copies its log to the buffer for errors, if the `CUjit_option`s name one.
///
/// # Safety
/// The call's other arguments must say that `count` is the length of both arrays.
pub unsafe fn with_options<T>(
    count: u32,
    options: Ptr<i32>,
    values: Ptr<Ptr<c_char>>,
    load: impl FnOnce(&mut String) -> Answer<T>,
) -> Answer<T> {
    const ERROR_LOG: i32 = 5;
    const ERROR_LOG_SIZE: i32 = 6;
    let mut given = BTreeMap::new();
    for index in 0..count as usize {
        // SAFETY: the caller's promise.
        let (option, value) = unsafe { (options.at(index), values.at(index)) };
        given.insert(option.get()?, value.get()?);
    }
    let mut log = String::new();
    let loaded = load(&mut log);
    if let (Some(buffer), Some(size)) = (given.get(&ERROR_LOG), given.get(&ERROR_LOG_SIZE)) {
        // SAFETY: the second option is the size of the buffer in the first.
        let _ = unsafe { buffer.put_text(&log, size.address() as u32 as usize) };
    }
    loaded
}
