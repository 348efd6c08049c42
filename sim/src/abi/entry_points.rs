//! The functions that programs call, made from the table, and their lookup by name.

use super::pointer::{HostFn, Opaque, Ptr, StreamCallback};
use super::{contexts, copies, devices, events, graphs, launches, lookup, memory, modules, pools, streams};
use crate::model::*;
use std::collections::HashMap;
use std::ffi::{c_char, c_void};
use std::sync::LazyLock;

/// One symbol of `libcuda`.
pub(super) struct EntryPoint {
    /// The name that `cuGetProcAddress` takes, such as `cuMemAlloc`.
    function: &'static str,
    /// The name that the library exports, such as `cuMemAlloc_v2`.
    pub symbol: &'static str,
    /// The version that brought it.
    pub since: i32,
    /// In this form, the null stream means the thread's own default stream.
    pub is_per_thread: bool,
    /// Gives the function's address. `None` if it is not simulated.
    implementation: Option<fn() -> *const c_void>,
}

impl EntryPoint {
    pub fn address(&self) -> Option<*const c_void> {
        self.implementation.map(|address| address())
    }
}

macro_rules! implementation {
    ($function:ident $symbol:ident) => {
        None
    };
    ($function:ident $symbol:ident ($($arg:ident: $type:ty),*) $body:path) => {{
        unsafe extern "C" fn entry($($arg: $type),*) -> i32 {
            dispatch(stringify!($function), stringify!($symbol), |call| $body(call $(, $arg)*))
        }
        Some(|| entry as *const c_void)
    }};
}

/// The symbol of a form that is simulated.
macro_rules! simulated_symbol {
    ($symbol:ident $body:path) => {
        stringify!($symbol)
    };
}

macro_rules! define {
    ($($function:ident {
        $($symbol:ident $since:literal $(, per_thread $variant:ident $variant_since:literal)? $(($($arguments:tt)*) = $body:path)?;)*
    })*) => {
        static ALL: &[EntryPoint] = &[$($(
            EntryPoint {
                function: stringify!($function),
                symbol: stringify!($symbol),
                since: $since,
                is_per_thread: false,
                implementation: implementation!($function $symbol $(($($arguments)*) $body)?),
            },
            $(EntryPoint {
                function: stringify!($function),
                symbol: stringify!($variant),
                since: $variant_since,
                is_per_thread: true,
                implementation: None,
            },)?
        )*)*];

        /// The symbols that the simulator implements.
        pub const ENTRY_POINTS: &[&str] = &[$($($(simulated_symbol!($symbol $body),)?)*)*];
    };
}

crate::with_entry_points!(define);

/// A function's forms, oldest first.
pub(super) fn forms_of(function: &str) -> impl Iterator<Item = &'static EntryPoint> {
    ALL.iter().filter(move |form| form.function == function)
}

/// The name without a version of a simulated function, given by that name or by one of its symbols.
pub(crate) fn simulated_function(name: &str) -> Option<&'static str> {
    let function = ALL.iter().find(|form| form.function == name || form.symbol == name)?.function;
    forms_of(function).any(|form| form.implementation.is_some()).then_some(function)
}

/// The address of a driver function, by its symbol in `libcuda`, such as `cuMemAlloc_v2`.
///
/// It has the signature and the requirements that `cuda.h` gives it. The answer is `None`
/// for a function that is not simulated, or is newer than the simulated driver's version.
pub fn symbol(name: &str) -> Option<*const c_void> {
    static BY_SYMBOL: LazyLock<HashMap<&str, &EntryPoint>> =
        LazyLock::new(|| ALL.iter().map(|form| (form.symbol, form)).collect());
    BY_SYMBOL.get(name).filter(|form| form.since <= driver_version())?.address()
}
