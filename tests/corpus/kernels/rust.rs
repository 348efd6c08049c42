//! Kernels for rustc's target `nvptx64-nvidia-cuda`. They cannot panic, because nothing links them with `core`.
#![no_std]
#![feature(abi_ptx, stdarch_nvptx)]

use core::arch::nvptx::{_block_dim_x, _block_idx_x, _thread_idx_x};
use core::slice;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

fn global_index() -> usize {
    // SAFETY: these only read special registers.
    unsafe { (_block_idx_x() * _block_dim_x() + _thread_idx_x()) as usize }
}

#[repr(C)]
pub struct Line {
    slope: f32,
    offset: i16,
}

/// # Safety
/// `input` and `output` have `n` elements.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn saturate_line(line: Line, input: *const f32, output: *mut u8, n: usize) {
    let i = global_index();
    if i < n {
        // SAFETY: `i` is in bounds, and no other thread has it.
        unsafe { *output.add(i) = (*input.add(i) * line.slope + f32::from(line.offset)) as u8 };
    }
}

/// # Safety
/// `input` has 16 elements for each thread.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn count_bits(input: *const u64, counts: &[AtomicU32; 65]) {
    // SAFETY: the caller promises this row.
    let row = unsafe { slice::from_raw_parts(input.add(16 * global_index()), 16) };
    for count in row.iter().filter_map(|word| counts.get(word.count_ones() as usize)) {
        count.fetch_add(1, Relaxed);
    }
}

static STEPS: [fn(u64) -> Option<u64>; 4] = [
    |x| x.checked_mul(x >> 30),
    |x| Some(x.rotate_left(13).swap_bytes()),
    |x| x.checked_div(x & 7),
    |x| Some(x.reverse_bits().saturating_add(x) >> (x.leading_zeros() % 64)),
];

/// # Safety
/// `input` and `output` have an element for each thread.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn checked_steps(input: *const u64, output: *mut u64) {
    let i = global_index();
    // SAFETY: `i` is in bounds.
    let start = unsafe { *input.add(i) };
    let end = (i..i + 3).try_fold(start, |x, step| STEPS[step % 4](x));
    // SAFETY: `i` is in bounds, and no other thread has it.
    unsafe { *output.add(i) = end.unwrap_or(0) };
}
