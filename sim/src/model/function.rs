//! What the driver says of a kernel: its attributes, and how many of its blocks fit on a multiprocessor.
//!
//! The simulator makes no machine code, so it cannot know how many registers a kernel needs. It answers the most that
//! never limit occupancy. For local memory it answers what the kernel declares.

use super::hardware::{MAX_SHARED_MEMORY, MAX_THREADS, Multiprocessor, WARP};
use super::kernel::Entry;
use crate::code::{Answer, Code, require};

const REGISTERS: u64 = 32;

// `CUfunction_attribute`.
const MAX_THREADS_PER_BLOCK: i32 = 0;
const SHARED_SIZE: i32 = 1;
const CONST_SIZE: i32 = 2;
const LOCAL_SIZE: i32 = 3;
const NUM_REGS: i32 = 4;
const PTX_VERSION: i32 = 5;
const BINARY_VERSION: i32 = 6;
const CACHE_MODE_CA: i32 = 7;
const MAX_DYNAMIC_SHARED_SIZE: i32 = 8;
const PREFERRED_SHARED_CARVEOUT: i32 = 9;
const CLUSTER_SIZE_MUST_BE_SET: i32 = 10;
pub(super) const CLUSTER_SETTINGS: std::ops::RangeInclusive<i32> = 11..=15;

/// The attributes that the program has set.
#[derive(Clone, Copy, Default)]
pub(super) struct Choices {
    max_dynamic_shared: Option<u32>,
    /// A hint, as a percentage or -1 for the default.
    shared_carveout: Option<i32>,
}

impl Choices {
    /// These, and where they have none, the others.
    pub fn or(self, others: Self) -> Self {
        Self {
            max_dynamic_shared: self.max_dynamic_shared.or(others.max_dynamic_shared),
            shared_carveout: self.shared_carveout.or(others.shared_carveout),
        }
    }
}

/// A kernel on a device.
#[derive(Clone)]
pub(crate) struct Profile {
    pub(super) entry: Entry,
    pub(super) choices: Choices,
    pub(super) capability: u32,
}

impl Profile {
    pub fn parameters(&self) -> &[cuscope_ptx::Parameter] {
        self.entry.kernel().parameters()
    }

    pub fn max_threads(&self) -> u32 {
        self.entry.kernel().max_threads().unwrap_or(MAX_THREADS).min(MAX_THREADS)
    }

    pub(super) fn max_dynamic_shared(&self) -> u64 {
        let by_default = u64::from(MAX_SHARED_MEMORY).saturating_sub(self.entry.shared_bytes());
        self.choices.max_dynamic_shared.map_or(by_default, u64::from)
    }

    pub fn attribute(&self, attribute: i32) -> Answer<i32> {
        let module = &self.entry.module;
        let value = match attribute {
            MAX_THREADS_PER_BLOCK => self.max_threads().into(),
            SHARED_SIZE => self.entry.shared_bytes(),
            CONST_SIZE => module.constant_bytes(),
            LOCAL_SIZE => module.local_bytes(self.entry.kernel()),
            NUM_REGS => REGISTERS,
            PTX_VERSION => module.target().capability.into(),
            BINARY_VERSION => self.capability.into(),
            MAX_DYNAMIC_SHARED_SIZE => self.max_dynamic_shared(),
            PREFERRED_SHARED_CARVEOUT => return Ok(self.choices.shared_carveout.unwrap_or(-1)),
            CACHE_MODE_CA | CLUSTER_SIZE_MUST_BE_SET => 0,
            _ if CLUSTER_SETTINGS.contains(&attribute) => 0,
            _ => return Err(Code::INVALID_VALUE),
        };
        Ok(value as i32)
    }

    /// Checks an attribute that is to be set, and gives it as a choice.
    pub(super) fn choose(&self, attribute: i32, value: i32) -> Answer<Choices> {
        match attribute {
            MAX_DYNAMIC_SHARED_SIZE => {
                let bytes = u32::try_from(value).or(Err(Code::INVALID_VALUE))?;
                let most = Multiprocessor::of(self.capability).max_shared_bytes_of_a_block();
                require(self.entry.shared_bytes() + u64::from(bytes) <= most.into(), Code::INVALID_VALUE)?;
                Ok(Choices { max_dynamic_shared: Some(bytes), ..Choices::default() })
            }
            PREFERRED_SHARED_CARVEOUT if (-1..=100).contains(&value) => {
                Ok(Choices { shared_carveout: Some(value), ..Choices::default() })
            }
            _ => Err(Code::INVALID_VALUE),
        }
    }

    /// How many blocks one multiprocessor holds at once. `threads` is not 0. As in the driver, `.maxntid` is ignored.
    pub fn resident_blocks(&self, threads: u32, dynamic_shared: u64) -> u32 {
        if threads > MAX_THREADS || dynamic_shared > self.max_dynamic_shared() {
            return 0;
        }
        Multiprocessor::of(self.capability).resident_blocks(threads, self.entry.shared_bytes() + dynamic_shared)
    }

    /// The largest block, of up to `most` threads, with which a multiprocessor holds the most threads, and how many
    /// such blocks it holds.
    pub fn best_block(&self, most: u32, dynamic_shared: impl Fn(u32) -> u64) -> (u32, u32) {
        let sizes = (1..=most.div_ceil(WARP)).map(|warps| most.min(warps * WARP));
        let candidates = sizes.map(|threads| (threads, self.resident_blocks(threads, dynamic_shared(threads))));
        candidates.filter(|&(_, blocks)| blocks > 0).max_by_key(|&(threads, blocks)| threads * blocks).unwrap_or((0, 0))
    }

    /// The most dynamic shared memory with which a multiprocessor still holds so many blocks. Neither number is 0.
    /// Like the driver, it does not subtract what is reserved for each block.
    pub fn available_shared(&self, blocks: u32, threads: u32) -> Answer<u64> {
        require(blocks <= self.resident_blocks(threads, 0), Code::INVALID_VALUE)?;
        let for_each = Multiprocessor::of(self.capability).shared_bytes_for_each(blocks);
        Ok(u64::from(for_each).saturating_sub(self.entry.shared_bytes()).min(self.max_dynamic_shared()))
    }
}
