//! What a program can set for a context. Most of it is advice to the hardware, and is only read back here.

use crate::code::{Answer, Code, require};

/// `CU_CTX_SYNC_MEMOPS`: every copy and fill that has no stream argument waits until it is done.
pub(super) const SYNCHRONOUS_COPIES: u32 = 0x80;

/// `CU_CTX_MAP_HOST`. A primary context always has it, and no context can change it.
pub(super) const MAP_HOST: u32 = 8;

// `CUlimit`.
const STACK_SIZE: usize = 0;
const PRINTF_FIFO_SIZE: usize = 1;
const MALLOC_HEAP_SIZE: usize = 2;
const SYNC_DEPTH: usize = 3;
const MAX_L2_FETCH_GRANULARITY: usize = 5;
const SHARED_MEMORY_SIZE: usize = 7;
const IS_IN_GRAPHICS: usize = 8;
const FALLBACK_IN_GRAPHICS: usize = 9;
const LIMITS: usize = 9;

/// An H200's, by `CUlimit`.
const DEFAULT_LIMITS: [usize; LIMITS] = [1024, 8_650_752, 8 << 20, 2, 2048, 64, 11_796_480, 232_448, 0];
const MAX_STACK_SIZE: usize = 512 << 10;

pub(crate) struct Settings {
    /// `CUctx_flags`.
    pub flags: u32,
    /// `CUfunc_cache`.
    pub cache_preference: i32,
    limits: [usize; LIMITS],
}

impl Settings {
    pub fn new(flags: u32) -> Self {
        Self { flags, cache_preference: 0, limits: DEFAULT_LIMITS }
    }

    pub fn set_flags(&mut self, flags: u32) {
        self.flags = (flags & !MAP_HOST) | (self.flags & MAP_HOST);
    }

    pub fn limit(&self, limit: usize, capability: u32) -> Answer<usize> {
        require(limit != SYNC_DEPTH || capability < 90, Code::UNSUPPORTED_LIMIT)?;
        require(limit != FALLBACK_IN_GRAPHICS, Code::UNSUPPORTED_LIMIT)?;
        self.limits.get(limit).copied().ok_or(Code::INVALID_VALUE)
    }

    pub fn set_limit(&mut self, limit: usize, value: usize, capability: u32) -> Answer {
        self.limit(limit, capability)?;
        let rounded = match limit {
            STACK_SIZE => (value <= MAX_STACK_SIZE).then(|| value.next_multiple_of(16)),
            PRINTF_FIFO_SIZE | MALLOC_HEAP_SIZE => value.checked_next_multiple_of(64 << 10),
            MAX_L2_FETCH_GRANULARITY => (value <= 128).then_some(value),
            SHARED_MEMORY_SIZE | IS_IN_GRAPHICS => return Err(Code::NOT_PERMITTED),
            _ => Some(value),
        };
        self.limits[limit] = rounded.ok_or(Code::INVALID_VALUE)?;
        Ok(())
    }
}
