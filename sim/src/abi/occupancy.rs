//! How many blocks of a kernel fit on a multiprocessor.

use super::pointer::Ptr;
use crate::code::{Answer, Code, require};
use crate::model::{Call, FunctionHandle, Profile};

/// `CUoccupancyB2DSize`: the dynamic shared memory that a block of so many threads needs.
pub type SharedForBlock = Option<unsafe extern "C" fn(i32) -> usize>;

fn profile(call: &mut Call, function: FunctionHandle) -> Answer<Profile> {
    call.function_or_kernel(function).map(|function| call.profile(function))
}

fn positive(number: i32) -> Answer<u32> {
    u32::try_from(number).ok().filter(|&number| number > 0).ok_or(Code::INVALID_VALUE)
}

/// The one flag concerns a cache that is not simulated.
fn check_flags(flags: u32) -> Answer {
    require(flags <= 1, Code::INVALID_VALUE)
}

pub fn blocks(call: &mut Call, out: Ptr<i32>, function: FunctionHandle, threads: i32, shared_bytes: usize) -> Answer {
    out.put(profile(call, function)?.resident_blocks(positive(threads)?, shared_bytes as u64) as i32)
}

pub fn blocks_with_flags(
    call: &mut Call,
    out: Ptr<i32>,
    function: FunctionHandle,
    threads: i32,
    shared_bytes: usize,
    flags: u32,
) -> Answer {
    check_flags(flags)?;
    blocks(call, out, function, threads, shared_bytes)
}

/// `limit` is 0 for as many threads as the kernel allows.
pub fn best_block(
    call: &mut Call,
    grid: Ptr<i32>,
    block: Ptr<i32>,
    function: FunctionHandle,
    shared_for_block: SharedForBlock,
    shared_bytes: usize,
    limit: i32,
) -> Answer {
    let profile = profile(call, function)?;
    let multiprocessors = call.multiprocessors(call.current_green()).len() as u32;
    let most = if limit == 0 { profile.max_threads() } else { positive(limit)?.min(profile.max_threads()) };
    // SAFETY: the caller has passed this function to be called with the size of a block.
    let needed = |threads: u32| shared_for_block.map_or(shared_bytes, |ask| unsafe { ask(threads as i32) }) as u64;
    let (threads, blocks) = call.without_lock(|| profile.best_block(most, needed));
    grid.put((blocks * multiprocessors) as i32)?;
    block.put(threads as i32)
}

#[expect(clippy::too_many_arguments, reason = "the signature of cuOccupancyMaxPotentialBlockSizeWithFlags")]
pub fn best_block_with_flags(
    call: &mut Call,
    grid: Ptr<i32>,
    block: Ptr<i32>,
    function: FunctionHandle,
    shared_for_block: SharedForBlock,
    shared_bytes: usize,
    limit: i32,
    flags: u32,
) -> Answer {
    check_flags(flags)?;
    best_block(call, grid, block, function, shared_for_block, shared_bytes, limit)
}

pub fn available_shared(
    call: &mut Call,
    out: Ptr<usize>,
    function: FunctionHandle,
    blocks: i32,
    threads: i32,
) -> Answer {
    out.put(profile(call, function)?.available_shared(positive(blocks)?, positive(threads)?)? as usize)
}
