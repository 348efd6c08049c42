//! The flags, limits and preferences of the current context.

use super::contexts::check_flags;
use super::pointer::Ptr;
use crate::code::{Answer, Code, require};
use crate::model::Call;

pub fn flags(call: &mut Call, out: Ptr<u32>) -> Answer {
    let context = call.current_context()?;
    out.put(call.settings(context).flags)
}

pub fn set_flags(call: &mut Call, flags: u32) -> Answer {
    let context = call.working_context()?;
    check_flags(flags).map(|()| call.settings(context).set_flags(flags))
}

pub fn limit(call: &mut Call, out: Ptr<usize>, limit: u32) -> Answer {
    let (context, capability) = (call.working_context()?, call.config().compute_capability);
    out.put(call.settings(context).limit(limit as usize, capability)?)
}

pub fn set_limit(call: &mut Call, limit: u32, value: usize) -> Answer {
    let (context, capability) = (call.working_context()?, call.config().compute_capability);
    call.settings(context).set_limit(limit as usize, value, capability)
}

/// Checks a `CUfunc_cache`.
pub(super) fn check_cache_preference(preference: i32) -> Answer {
    require((0..=3).contains(&preference), Code::INVALID_VALUE)
}

/// Checks a `CUsharedconfig`.
pub(super) fn check_bank_size(size: i32) -> Answer {
    require((0..=2).contains(&size), Code::INVALID_VALUE)
}

pub fn cache_preference(call: &mut Call, out: Ptr<i32>) -> Answer {
    let context = call.working_context()?;
    out.put(call.settings(context).cache_preference)
}

pub fn set_cache_preference(call: &mut Call, preference: i32) -> Answer {
    let context = call.working_context()?;
    check_cache_preference(preference).map(|()| call.settings(context).cache_preference = preference)
}

/// Only devices of compute capability 3 could change the width of shared memory's banks.
pub fn bank_size(call: &mut Call, out: Ptr<i32>) -> Answer {
    const FOUR_BYTES: i32 = 1;
    call.working_context()?;
    out.put(FOUR_BYTES)
}

pub fn set_bank_size(call: &mut Call, size: i32) -> Answer {
    call.working_context()?;
    check_bank_size(size)
}

/// For the calls that speak only to a profiler or to a cache, neither of which is there.
pub fn nothing_to_do(call: &mut Call) -> Answer {
    call.working_context().map(drop)
}
