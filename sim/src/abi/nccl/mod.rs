//! NCCL's C interface: the functions that programs call, made from the table, and their lookup by name.

mod collectives;
mod communicators;
mod table;

use super::pointer::Ptr;
use crate::model::{Address, CommunicatorHandle as Comm, Status, StreamHandle, dispatch_nccl};
use collectives::*;
use communicators::*;
use std::ffi::{CStr, c_char, c_void};

macro_rules! define {
    (
        texts { $($text:ident = $text_body:path;)* }
        simulated { $($symbol:ident($($arg:ident: $type:ty),*) = $body:path;)* }
        stubs { $($stub:ident)* }
    ) => {
        /// The functions of NCCL that the simulator implements.
        pub const NCCL_ENTRY_POINTS: &[&str] = &[$(stringify!($text),)* $(stringify!($symbol),)*];

        pub(super) fn symbol(name: &str) -> Option<*const c_void> {
            match name {
                $(stringify!($text) => Some($text_body as *const c_void),)*
                $(stringify!($symbol) => {
                    unsafe extern "C" fn entry($($arg: $type),*) -> i32 {
                        dispatch_nccl(stringify!($symbol), |call| $body(call $(, $arg)*))
                    }
                    Some(entry as *const c_void)
                })*
                _ => None,
            }
        }

        /// A function that fails by name, in place of one that is not simulated.
        pub(super) fn stub(name: &str) -> Option<*const c_void> {
            match name {
                $(stringify!($stub) => {
                    // In the C calling convention, a function may ignore its arguments.
                    extern "C" fn stub() -> i32 {
                        dispatch_nccl(stringify!($stub), |call| {
                            call.not_simulated(stringify!($stub));
                            Err(Status::INVALID_USAGE)
                        })
                    }
                    Some(stub as *const c_void)
                })*
                _ => None,
            }
        }
    };
}

crate::with_nccl_entry_points!(define);

extern "C" fn error_text(status: i32) -> *const c_char {
    let text: &CStr = match status {
        0 => c"no error",
        1 => c"unhandled cuda error",
        2 => c"unhandled system error",
        3 => c"internal error",
        4 => c"invalid argument",
        5 => c"invalid usage (see the simulator's violations)",
        6 => c"remote process exited",
        7 => c"NCCL operation in progress",
        _ => c"unknown result code",
    };
    text.as_ptr()
}

/// The simulator's details are in its violations.
extern "C" fn last_error(_: Comm) -> *const c_char {
    c"".as_ptr()
}
