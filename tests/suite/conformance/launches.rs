//! The other ways to launch: with a configuration, and with the arguments in one buffer.

use super::*;
use crate::support::cu::LaunchConfig;

// `CUlaunchAttributeID`.
const IGNORED: u64 = 0;
const COOPERATIVE: u64 = 2;
const PRIORITY: u64 = 8;
const COMPLETION_EVENT: u64 = 12;

// The keys of `extra`.
const END: usize = 0;
const BUFFER_POINTER: usize = 1;
const BUFFER_SIZE: usize = 2;

/// Launches blocks of one thread, with attributes that have one word each.
fn launch_with(function: Handle, blocks: u32, attributes: &[(u64, u64)], args: &[u64]) -> i32 {
    let attributes: Vec<[u64; 9]> = attributes.iter().map(|&(id, value)| [id, value, 0, 0, 0, 0, 0, 0, 0]).collect();
    let (grid, count) = ([blocks, 1, 1], attributes.len() as u32);
    let config = LaunchConfig { grid, block: [1; 3], shared: 0, stream: 0, attributes: attributes.as_ptr(), count };
    let mut pointers: Vec<_> = args.iter().map(|arg| std::ptr::from_ref(arg).cast()).collect();
    code!(cuLaunchKernelEx(&config, function, pointers.as_mut_ptr(), null_mut()))
}

conformance! {
    fn a_launch_with_attributes() {
        create();
        let (poke, memory) = (function(c"poke"), zeros(4));
        same!(launch_with(poke, 1, &[(IGNORED, 99), (PRIORITY, 0), (COOPERATIVE, 1)], &[memory, 7]), SUCCESS);
        same!(foreign::read(memory, 1), vec![7]);
        same!(launch_with(poke, 100_000, &[(COOPERATIVE, 1)], &[memory, 8]), COOPERATIVE_LAUNCH_TOO_LARGE);
        same!(launch_with(poke, 0, &[], &[memory, 8]), INVALID_VALUE);
        same!(launch_with(poke, 1, &[(99, 0)], &[memory, 8]), INVALID_VALUE);
        answers!(cuLaunchKernelEx(std::ptr::null(), poke, null_mut(), null_mut()) => INVALID_VALUE;);
    }

    fn a_launch_can_record_an_event() {
        create();
        let (poke, memory, started) = (function(c"poke"), zeros(4), event(2));
        let gate = hold(function(c"hold"), 0);
        same!(launch_with(poke, 1, &[(COMPLETION_EVENT, started as u64)], &[memory, 7]), SUCCESS);
        answers!(cuEventQuery(started) => NOT_READY;);
        gate.open();
        answers!(cuEventSynchronize(started) => SUCCESS;);
    }

    fn arguments_in_one_buffer() {
        create();
        let (poke, memory) = (function(c"poke"), zeros(4));
        let buffer = [memory, 9, 0];
        let launch = |size: usize, key: usize, args: *mut *const std::ffi::c_void| {
            let mut extra = [BUFFER_POINTER, buffer.as_ptr() as usize, key, &raw const size as usize, END];
            code!(cuLaunchKernel(poke, 1, 1, 1, 1, 1, 1, 0, 0, args, extra.as_mut_ptr().cast()))
        };
        same!(launch(12, BUFFER_SIZE, null_mut()), SUCCESS);
        same!(foreign::read(memory, 4), vec![9, 0, 0, 0]);
        same!([8, 16, 24].map(|size| launch(size, BUFFER_SIZE, null_mut())), [SUCCESS, LAUNCH_OUT_OF_RESOURCES, LAUNCH_OUT_OF_RESOURCES]);
        same!(launch(12, 99, null_mut()), INVALID_VALUE);
        same!(launch(12, BUFFER_SIZE, [buffer.as_ptr().cast(), buffer[1..].as_ptr().cast()].as_mut_ptr()), INVALID_VALUE);
    }
}
